"""Waiting in a greenlet of gevent, with or without its monkey patches."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import gevent
import gevent.lock
import gevent.select
import gevent.socket

from . import _native
from ._channel import Pool, Report, Tidy
from ._errors import Outcome
from ._thread import ThreadChannel

# Each call has its own connections, so further calls queue. Those on locks do not, or waiters could
# keep their holder from releasing.
_MAX_CALLS_IN_FLIGHT = 32


class GreenletChannel(ThreadChannel):
    """Runs in its caller's greenlet, so that the caller's own functions may switch greenlets."""

    @classmethod
    async def call(
        cls, pool: Pool, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        if pool.for_greenlets is None:
            pool.for_greenlets = (gevent.lock.Semaphore(_MAX_CALLS_IN_FLIGHT), [], [])
        room, inside, idle = pool.for_greenlets
        caller = gevent.getcurrent()
        # A call from inside an update function must not queue behind its own.
        queues = not tidy and caller not in inside
        with room if queues else nullcontext():
            channel = idle.pop() if idle else cls(pool, for_event_loop=True)
            inside.append(caller)
            try:
                return await channel._perform(operation, arguments, tidy)
            finally:
                inside.remove(caller)
                if len(idle) < _MAX_CALLS_IN_FLIGHT:
                    idle.append(channel)

    @staticmethod
    async def sleep(seconds: float) -> None:
        gevent.sleep(seconds)

    @staticmethod
    def caller() -> object:
        return id(gevent.getcurrent())

    @staticmethod
    async def run_long(work: Callable[[Report], Outcome], report: Report) -> Outcome:
        """`report` runs in the work's thread. Killing the greenlet stops the work soon after."""
        reasons_to_stop: list[BaseException] = []

        def pass_on(progress: object) -> None:
            if reasons_to_stop:
                raise reasons_to_stop[0]
            report(progress)

        running = gevent.get_hub().threadpool.spawn(work, pass_on)
        try:
            outcome: Outcome = running.get()
        except BaseException as reason:
            reasons_to_stop.append(reason)
            running.wait()
            raise
        return outcome

    @staticmethod
    def _resolve(name: str) -> Any:
        return gevent.socket.getaddrinfo(name, None, type=gevent.socket.SOCK_STREAM)

    async def _wait(self, call: _native.Call, timeout_s: float | None) -> None:
        until = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        self._loop.progress()
        while not call.done and (left_s := until - time.monotonic()) > 0:
            for index in self._take_wanted_members():
                self._look_up_one(index)
            wait_ms = self._loop.timeout_ms()
            wait_s = min(left_s, wait_ms / 1000 if wait_ms >= 0 else 1)
            gevent.select.select([self._loop.fileno()], [], [], wait_s)
            self._loop.progress()
