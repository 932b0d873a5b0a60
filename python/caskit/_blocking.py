"""Waiting by blocking the thread, without the GIL."""

import functools
import socket
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from . import _native
from ._channel import Channel, Pool, Tidy
from ._errors import Outcome

P = ParamSpec("P")
T = TypeVar("T")

# Python runs signal handlers between two of these waits.
_SLICE_MS = 50


class BlockingChannel(Channel):
    """Serves one call at a time. Its coroutines never suspend."""

    @classmethod
    async def call(
        cls, pool: Pool, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        try:
            channel = pool.idle.pop()
        except IndexError:
            channel = cls(pool, for_event_loop=False)
        try:
            return await channel._perform(operation, arguments, tidy)
        finally:
            pool.idle.append(channel)

    @staticmethod
    async def sleep(seconds: float) -> None:
        time.sleep(seconds)

    @staticmethod
    def caller() -> object:
        return threading.get_ident()

    async def _wait(self, call: _native.Call, timeout_s: float | None) -> None:
        if timeout_s is not None:
            call.wait(round(timeout_s * 1000))
            return
        while not call.wait(_SLICE_MS):
            pass

    async def _look_up(self) -> None:
        for index, name in self._host_names.items():
            with suppress(OSError, UnicodeError):
                self._set_addresses(index, socket.getaddrinfo(name, None, type=socket.SOCK_STREAM))
        self._looked_up()


def blocking(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The plain form of a coroutine function that waits only on a BlockingChannel."""

    @functools.wraps(method)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            method(*arguments, **keywords).send(None)
        except StopIteration as end:
            result: T = end.value
            return result
        raise RuntimeError("a blocking call tried to wait for an event loop")

    return call
