"""Waiting by blocking the thread, without the GIL."""

import functools
import socket
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, ParamSpec, TypeVar

from . import _native
from ._channel import Channel, Pool, Report, Step, Stop, Tidy
from ._errors import Outcome
from ._repetition import repeat_in_thread

P = ParamSpec("P")
T = TypeVar("T")

# Signal handlers and look-ups run between two waits, whose length doubles from one to the other.
_FIRST_SLICE_MS = 4
_LONGEST_SLICE_MS = 50


class ThreadChannel(Channel):
    """Serves one call at a time. Its coroutines never suspend."""

    @classmethod
    async def call(
        cls, pool: Pool, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        # Only the main thread gets signals, and so needs a loop from which it can return for them.
        # The others share the client's own few connections, and their writes.
        if threading.get_ident() != threading.main_thread().ident:
            return _native.run_without_gil(operation, arguments)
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

    @staticmethod
    def repeat(step: Step, may_wait_s: float = 0) -> Stop:
        return repeat_in_thread(lambda: blocking(step)(), may_wait_s)

    @staticmethod
    async def run_long(work: Callable[[Report], Outcome], report: Report) -> Outcome:
        return work(report)

    async def _wait(self, call: _native.Call, timeout_s: float | None) -> None:
        until = None if timeout_s is None else time.monotonic() + timeout_s
        slice_ms = _FIRST_SLICE_MS
        while not call.done and not call.wait(slice_ms) and (not until or time.monotonic() < until):
            for index in self._take_wanted_members():
                self._look_up_one(index)
            slice_ms = min(2 * slice_ms, _LONGEST_SLICE_MS)

    async def _look_up(self) -> None:
        for index in self._host_names:
            self._look_up_one(index)
        self._looked_up()

    def _look_up_one(self, index: int) -> None:
        name = self._host_names[index]
        with suppress(OSError, UnicodeError):
            self._set_addresses(index, self._resolve(name))

    @staticmethod
    def _resolve(name: str) -> Any:
        return socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)


def blocking(method: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    """The plain form of a coroutine function that waits only on a ThreadChannel."""

    @functools.wraps(method)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            method(*arguments, **keywords).send(None)
        except StopIteration as end:
            result: T = end.value
            return result
        raise RuntimeError("a blocking call tried to wait for an event loop")

    return call
