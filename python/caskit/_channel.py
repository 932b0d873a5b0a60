"""How a call reaches the servers: all that blocking and asyncio calls share, but the waiting."""

import ipaddress
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from . import _native
from ._errors import Outcome, Status

Tidy = Callable[[Any], Awaitable[None]]

Step = Callable[[], Coroutine[Any, Any, float | None]]
"""Returns the seconds until it is to run again, or None if it is finished."""

Stop = Callable[[], object]
"""Ends the repetition, and does not wait. Call it once at most."""

Report = Callable[[Any], object]
"""Hears how far a long call has come. An exception from it stops the call."""

# On a loop that many callers share, further calls queue. Those on locks do not, or waiters could
# keep their holder from releasing.
MAX_CALLS_IN_FLIGHT = 2048
# How long an interrupted wait for a lock may go on, so that a write on its way can be undone.
_GRACE_S = 0.05
# These carry the adds of other callers too.
_FLUSHES = frozenset({"shardcounter_add_buffered", "shardcounter_flush"})
# These take or free a slot, or record a cost. One that took a slot is undone when it has finished.
_SETTLEMENTS = frozenset(
    f"ratelimit_{each}" for each in ("reserve", "reserve_all", "settle", "release", "charge")
)
# Interrupted calls that go on for up to the client's time-out, since they would leave harm behind.
_TO_FINISH = (
    _FLUSHES | {"lock_release", "lock_renew", "lock_renew_if_due", "once_done_many"} | _SETTLEMENTS
)
_LOOKUP_INTERVAL_S = 1.0
_MAX_ADDRESSES = 6
# A degraded decision is OK, with the message of its failure.
_MAY_HAVE_MOVED = (Status.OK, Status.UNAVAILABLE, Status.OUTCOME_UNKNOWN)


async def nothing_to_undo(result: object) -> None:
    """Giving a call this as `tidy` keeps it from queueing behind callers that wait."""


def _host_name(server: str) -> str | None:
    if server.startswith("/"):
        return None
    host = server.rpartition(":")[0].strip("[]")
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host
    return None


class Pool:
    """The channels that one process has for one client."""

    def __init__(self, client: _native.Handle, servers: Iterable[str], timeout_s: float) -> None:
        self.process = os.getpid()
        self.client = client
        self.timeout_s = timeout_s
        names = enumerate(map(_host_name, servers))
        self.host_names = {index: name for index, name in names if name}
        self.idle: list[Channel] = []
        self.by_event_loop: dict[Any, Channel] = {}
        self.by_hub: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def __del__(self) -> None:
        """An event loop refers to its channel too, and would keep the connections for a while."""
        if self.process == os.getpid():
            for channel in self.by_event_loop.values():
                channel.retire()


_flushes_in_flight: dict[_native.Call, "Channel"] = {}


def finish_stranded_flushes() -> None:
    """A flush on an event loop that has stopped would hold up every later flush for ever."""
    for call, channel in _flushes_in_flight.copy().items():
        while channel._process == os.getpid() and channel._is_stopped() and not call.done:
            call.wait(round(_GRACE_S * 1000))


class Channel(ABC):
    """One loop of the C library, with a connection to each server, and a way to wait for it."""

    def __init__(self, pool: Pool, *, for_event_loop: bool) -> None:
        self._loop = _native.Loop(pool.client, for_event_loop)
        self._process = pool.process
        self._timeout_s = pool.timeout_s
        self._host_names = dict(pool.host_names)
        self._needs_lookup = bool(pool.host_names)
        # 0 until the names of the client's own list have been looked up.
        self._next_lookup_at = 0.0 if pool.host_names else time.monotonic()

    @classmethod
    @abstractmethod
    async def call(
        cls, pool: Pool, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        """Performs the operation on one of the pool's channels."""

    @staticmethod
    @abstractmethod
    async def sleep(seconds: float) -> None:
        """Lets other threads or tasks run."""

    @staticmethod
    @abstractmethod
    def caller() -> object:
        """What stands for the calling thread or task."""

    @staticmethod
    @abstractmethod
    def repeat(step: Step, may_wait_s: float = 0) -> Stop:
        """Runs the step again and again beside the caller, in a thread or a task.

        The first run may be put off by up to `may_wait_s`, in the hope that it is never needed.
        """

    @staticmethod
    @abstractmethod
    async def run_long(work: Callable[[Report], Outcome], report: Report) -> Outcome:
        """Runs work that blocks its thread for seconds, and holds up no other caller."""

    def retire(self) -> None:  # noqa: B027
        """Says that the pool is gone. Any thread may call it."""

    @abstractmethod
    async def _wait(self, call: _native.Call, timeout_s: float | None) -> None:
        """Returns when the call is done or the time is over. With a time, cancels are ignored."""

    @abstractmethod
    async def _look_up(self) -> None:
        """Gives the loop the addresses of the host names. A name that fails keeps what it had."""

    def _progress_soon(self) -> None:  # noqa: B027
        """For a channel that callers share. Calls that start in one turn go out together."""

    def _is_stopped(self) -> bool:
        """Whether nothing drives its calls any more."""
        return False

    def _take_wanted_members(self) -> Iterator[int]:
        """The servers that a cluster's record has named, and whose addresses calls wait for."""
        while wanted := self._loop.take_lookup():
            index, server = wanted
            if name := _host_name(server):
                self._host_names[index] = name
                yield index

    def _set_addresses(self, index: int, found: Iterable[tuple[Any, ...]]) -> None:
        addresses = list(dict.fromkeys(entry[4][0] for entry in found))
        self._loop.set_addresses(index, ",".join(addresses[:_MAX_ADDRESSES]))

    def _looked_up(self) -> None:
        self._needs_lookup = False
        self._next_lookup_at = time.monotonic() + _LOOKUP_INTERVAL_S

    async def _perform(
        self, operation: str, arguments: tuple[object, ...], tidy: Tidy | None
    ) -> Outcome:
        """If the wait is interrupted, `tidy` gets the result that the caller will never see."""
        if self._needs_lookup and time.monotonic() >= self._next_lookup_at:
            await self._look_up()
        call = _native.start(operation, arguments, self._loop)
        if isinstance(call, tuple):
            return call
        if operation in _FLUSHES:
            _flushes_in_flight[call] = self
        try:
            await self._wait(call, None)
        except GeneratorExit:
            call.end()
            raise
        except BaseException:
            grace_s = self._timeout_s if operation in _TO_FINISH else _GRACE_S if tidy else 0
            await self._abandon(call, grace_s, tidy)
            raise
        finally:
            _flushes_in_flight.pop(call, None)
        outcome = call.end()
        if outcome[1] and outcome[0] in _MAY_HAVE_MOVED:
            self._needs_lookup = bool(self._host_names)
        return outcome

    async def _abandon(self, call: _native.Call, grace_s: float, tidy: Tidy | None) -> None:
        try:
            if grace_s:
                await self._wait(call, grace_s)
        finally:
            result = call.end()[2]
            # The calls that were queued behind this one can go on now.
            self._progress_soon()
        if tidy:
            await tidy(result)
