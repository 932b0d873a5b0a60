"""Waiting on an asyncio event loop."""

import asyncio
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context, copy_context
from typing import Any

from . import _native
from ._channel import MAX_CALLS_IN_FLIGHT, Channel, Pool, Report, Step, Stop, Tidy
from ._errors import Outcome

# An idle channel leaves the event loop after this long, so that it can be collected.
_IDLE_S = 1.0


async def wait_despite_cancels(done: asyncio.Future[Any], timeout_s: float | None) -> None:
    """For clean-up after a cancel: a cancel scope of anyio goes on to cancel every later await."""
    until = None if timeout_s is None else time.monotonic() + timeout_s
    while not done.done() and (until is None or time.monotonic() < until):
        with suppress(asyncio.CancelledError):
            await asyncio.wait([done], timeout=until and until - time.monotonic())


class EventLoopChannel(Channel):
    """Serves all the calls that one event loop makes through one client."""

    def __init__(self, pool: Pool, event_loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(pool, for_event_loop=True)
        self._event_loop = event_loop
        # An asyncio.Semaphore would pass over all whom it has just woken, for each that it wakes.
        self._room = MAX_CALLS_IN_FLIGHT
        self._queue: deque[asyncio.Future[None]] = deque()
        self._waiters: dict[_native.Call, asyncio.Future[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = 0.0
        self._is_watched = False
        self._progress_is_due = False
        self._lookups: dict[int, asyncio.Future[None]] = {}

    @classmethod
    async def call(
        cls, pool: Pool, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        event_loop = asyncio.get_running_loop()
        channel = pool.by_event_loop.get(event_loop)
        if not isinstance(channel, EventLoopChannel):
            cls._drop_those_of_closed_loops(pool)
            channel = pool.by_event_loop[event_loop] = cls(pool, event_loop)
        if tidy:
            return await channel._perform(operation, arguments, tidy)
        if channel._room:
            channel._room -= 1
        else:
            await channel._wait_for_room()
        try:
            return await channel._perform(operation, arguments, tidy)
        finally:
            channel._pass_room_on()

    async def _wait_for_room(self) -> None:
        turn = self._event_loop.create_future()
        self._queue.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._pass_room_on()
            raise

    def _pass_room_on(self) -> None:
        while self._queue:
            turn = self._queue.popleft()
            if not turn.cancelled():
                turn.set_result(None)
                return
        self._room += 1

    @classmethod
    def _drop_those_of_closed_loops(cls, pool: Pool) -> None:
        for event_loop, channel in list(pool.by_event_loop.items()):
            if event_loop.is_closed():
                channel.retire()
                pool.by_event_loop.pop(event_loop, None)

    @staticmethod
    async def sleep(seconds: float) -> None:
        await asyncio.sleep(seconds)

    @staticmethod
    def caller() -> object:
        return asyncio.current_task()

    @staticmethod
    def repeat(step: Step, may_wait_s: float = 0) -> Stop:
        async def run() -> None:
            while (pause_s := await step()) is not None:
                await asyncio.sleep(pause_s)

        return asyncio.create_task(run(), name="caskit").cancel

    @staticmethod
    async def run_long(work: Callable[[Report], Outcome], report: Report) -> Outcome:
        """`report` runs on the event loop. Its exception, or a cancel, soon stops the work."""
        event_loop, context = asyncio.get_running_loop(), copy_context()
        reasons_to_stop: list[BaseException] = []

        def deliver(progress: object) -> None:
            try:
                if not reasons_to_stop:
                    report(progress)
            except Exception as error:
                reasons_to_stop.append(error)

        def pass_on(progress: object) -> None:
            if reasons_to_stop:
                raise reasons_to_stop[0]
            event_loop.call_soon_threadsafe(deliver, progress, context=context)

        # Not a task, which asyncio.run would cancel at its end while the thread went on.
        running = event_loop.run_in_executor(None, work, pass_on)
        try:
            outcome = await asyncio.shield(running)
        except asyncio.CancelledError as cancelled:
            reasons_to_stop.append(cancelled)
            await wait_despite_cancels(running, None)
            raise
        if reasons_to_stop:
            raise reasons_to_stop[0]
        return outcome

    def retire(self) -> None:
        """Leaves the event loop at its next turn."""
        try:
            self._event_loop.call_soon_threadsafe(self._wake_within, 0, context=Context())
        except RuntimeError:  # The event loop is closed.
            # The timer refers back, and would keep the connections open until a collection.
            self._timer = None

    async def _wait(self, call: _native.Call, timeout_s: float | None) -> None:
        if call.done:
            return
        done = self._waiters[call] = self._event_loop.create_future()
        try:
            self._progress_soon()
            await (done if timeout_s is None else wait_despite_cancels(done, timeout_s))
        finally:
            del self._waiters[call]

    def _is_stopped(self) -> bool:
        return not self._event_loop.is_running()

    def _progress_soon(self) -> None:
        if not self._progress_is_due:
            self._progress_is_due = True
            # Progress serves every task, so it must not see this one's context variables.
            self._event_loop.call_soon(self._progress, context=Context())

    def _progress(self) -> None:
        self._progress_is_due = False
        for call in self._loop.progress():
            done = self._waiters.get(call)
            if done is not None and not done.done():
                done.set_result(None)
        for index in self._take_wanted_members():
            self._start_lookup(index)
        if not self._is_watched:
            self._event_loop.add_reader(self._loop.fileno(), self._progress)
            self._is_watched = True
        timeout_ms = self._loop.timeout_ms()
        self._wake_within(_IDLE_S if timeout_ms < 0 else timeout_ms / 1000)

    def _wake_within(self, seconds: float) -> None:
        """A timer that is early does no harm, so most calls need none of their own."""
        when = self._event_loop.time() + seconds
        if self._timer is None or when < self._timer_at:
            if self._timer is not None:
                self._timer.cancel()
            # uvloop's handle has no when() if the time is near.
            self._timer_at = when
            self._timer = self._event_loop.call_at(when, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        if self._waiters or self._loop.timeout_ms() >= 0:
            self._progress()
        else:
            self._event_loop.remove_reader(self._loop.fileno())
            self._is_watched = False

    async def _look_up(self) -> None:
        """Calls wait for the first look-up, up to their time-out. Later ones run beside them."""
        for index in self._host_names:
            self._start_lookup(index)
        if not self._next_lookup_at:
            await asyncio.wait(self._lookups.values(), timeout=self._timeout_s)
            self._looked_up()

    def _start_lookup(self, index: int) -> None:
        if index not in self._lookups:
            self._lookups[index] = asyncio.ensure_future(self._look_up_one(index))

    async def _look_up_one(self, index: int) -> None:
        name = self._host_names[index]
        with suppress(OSError, UnicodeError):
            found = await self._event_loop.getaddrinfo(name, None, type=socket.SOCK_STREAM)
            self._set_addresses(index, found)
        del self._lookups[index]
        if not self._lookups:
            self._looked_up()
