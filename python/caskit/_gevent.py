"""Waiting in a greenlet of gevent, with or without its monkey patches."""

import math
import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import gevent
import gevent.event
import gevent.lock
import gevent.select
import gevent.socket

from . import _native
from ._channel import MAX_CALLS_IN_FLIGHT, Pool, Report, Step, Stop, Tidy
from ._errors import Outcome
from ._thread import ThreadChannel, blocking

# For calls that need connections of their own: how many run at once, and how many keep theirs.
_MAX_CALLS_ALONE = 32
_MAX_IDLE = 4
_LONGEST_WAIT_MS = 1000


class GreenletChannel(ThreadChannel):
    """Runs in its caller's greenlet, so that the caller's own functions may switch greenlets."""

    @classmethod
    async def call(
        cls, pool: Pool, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        hub = gevent.get_hub()
        shared: HubChannel | None = pool.by_hub.get(hub)
        if shared is None:
            shared = pool.by_hub[hub] = HubChannel(pool)
        # A limiter's only callback is the package's own, which never switches.
        if not operation.startswith("ratelimit_") and _native.calls_back(operation, arguments):
            return await shared.perform_alone(pool, operation, arguments, tidy)
        with nullcontext() if tidy else shared.room:
            return await shared._perform(operation, arguments, tidy)

    @staticmethod
    async def sleep(seconds: float) -> None:
        gevent.sleep(seconds)

    @staticmethod
    def caller() -> object:
        return id(gevent.getcurrent())

    @staticmethod
    def repeat(step: Step, may_wait_s: float = 0) -> Stop:
        """With monkey patches, a thread that stands by could be a greenlet of another hub."""
        return ThreadChannel.repeat(step)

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
            wait_s = min(left_s, (wait_ms if wait_ms >= 0 else _LONGEST_WAIT_MS) / 1000)
            gevent.select.select([self._loop.fileno()], [], [], wait_s)
            self._loop.progress()


class HubChannel(GreenletChannel):
    """Serves all of a hub's calls that run no function of the caller's, on one loop."""

    def __init__(self, pool: Pool) -> None:
        super().__init__(pool, for_event_loop=True)
        self.room = gevent.lock.Semaphore(MAX_CALLS_IN_FLIGHT)
        self._waiters: dict[_native.Call, Any] = {}
        self._reader: Any = None
        self._timer: Any = None
        self._progress_is_due = False
        self._lookup: Any = None
        self._room_alone = gevent.lock.Semaphore(_MAX_CALLS_ALONE)
        self._callers_alone: list[object] = []
        self._idle: list[GreenletChannel] = []

    async def perform_alone(
        self, pool: Pool, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        """A function that switched greenlets would stop a shared loop for all its callers."""
        caller = gevent.getcurrent()
        # A call from inside an update function must not queue behind its own.
        with nullcontext() if tidy or caller in self._callers_alone else self._room_alone:
            channel = self._idle.pop() if self._idle else GreenletChannel(pool, for_event_loop=True)
            self._callers_alone.append(caller)
            try:
                return await channel._perform(operation, arguments, tidy)
            finally:
                self._callers_alone.remove(caller)
                if len(self._idle) < _MAX_IDLE:
                    self._idle.append(channel)

    async def _look_up(self) -> None:
        """Calls wait for the first look-up, up to their time-out. Later ones run beside them."""
        if not self._lookup:
            self._lookup = gevent.spawn(blocking(super()._look_up))
        if not self._next_lookup_at:
            self._lookup.join(self._timeout_s)
            self._looked_up()

    async def _wait(self, call: _native.Call, timeout_s: float | None) -> None:
        if call.done:
            return
        done = self._waiters[call] = gevent.event.Event()
        try:
            self._progress_soon()
            done.wait(timeout_s)
        finally:
            del self._waiters[call]

    def _progress_soon(self) -> None:
        if not self._progress_is_due:
            self._progress_is_due = True
            gevent.get_hub().loop.run_callback(self._progress)

    def _progress(self) -> None:
        self._progress_is_due = False
        # A forked child inherits the hub's watchers, but must leave its parent's calls alone.
        if self._process != os.getpid():
            self._watch(-1)
            return
        for call in self._loop.progress():
            if call in self._waiters:
                self._waiters[call].set()
        for index in self._take_wanted_members():
            gevent.spawn(self._look_up_one, index)
        timeout_ms = self._loop.timeout_ms()
        is_awaited = not all(call.done for call in self._waiters)
        self._watch(_LONGEST_WAIT_MS if is_awaited and timeout_ms < 0 else timeout_ms)

    def _watch(self, timeout_ms: int) -> None:
        """With nothing to wait for, the channel leaves the hub, so that it can be collected."""
        hub_loop = gevent.get_hub().loop
        if self._timer:
            self._timer.close()
        if timeout_ms < 0:
            if self._reader:
                self._reader.close()
            self._reader = self._timer = None
            return
        if not self._reader:
            self._reader = hub_loop.io(self._loop.fileno(), 1, ref=False)
            self._reader.start(self._progress)
        self._timer = hub_loop.timer(timeout_ms / 1000, ref=bool(self._waiters))
        self._timer.start(self._progress, update=True)
