"""One acquisition of a lock, and its renewals."""

import logging
from collections.abc import Callable
from datetime import timedelta
from enum import Enum
from functools import partial

from . import _native
from ._channel import Stop, nothing_to_undo
from ._client import Client
from ._convert import Duration, optional_milliseconds, to_timedelta
from ._errors import Status, exception_for, run
from ._forms import Blocking, Call
from ._structure import Structure


class LeaseState(Enum):
    """How a lease stands, as far as its holder knows."""

    VALID = 0
    IN_DOUBT = 1
    """Its time is not over, but the last renewal failed."""
    LOST = 2
    """It has run out, or a renewal found the lock gone."""
    RELEASED = 3


OnChange = Callable[[LeaseState, Exception | None], object]


class LeaseBase(Structure):
    def __init__(self, client: Client, handle: _native.Handle) -> None:
        super().__init__(client)
        self._handle = handle
        self._released = False
        self._stop_renewals: Stop | None = None
        self._reported = LeaseState.VALID

    @property
    def fence(self) -> int:
        """Pass it to the resource, which should refuse one below the highest that it has seen."""
        return int(run("lock_lease_fence", self._handle))

    @property
    def incarnation(self) -> int:
        """Changes when the lock starts afresh."""
        return int(run("lock_lease_incarnation", self._handle))

    @property
    def remaining(self) -> timedelta:
        """How long the lease is still valid, by this host's clock; zero once it has ended."""
        return to_timedelta(run("lock_lease_remaining_ms", self._handle))

    @property
    def state(self) -> LeaseState:
        """Makes no round trip."""
        return LeaseState(run("lock_lease_check", self._handle))

    @Call
    async def renew(self, duration: Duration | None = None) -> None:
        """Makes the lease last this long from now, or its own length again.

        StateLostError means that you are not the holder. After another Error, try again.
        """
        lease_ms = optional_milliseconds(duration, "duration")
        async with self._one_at_a_time():
            await self._call("lock_renew", self._handle, lease_ms, tidy=nothing_to_undo)

    @Call
    async def release(self) -> None:
        """Ends the lease, even if it raises. StateLostError means that you were not the holder."""
        async with self._one_at_a_time(even_if_interrupted=True):
            self._released = True
            stop, self._stop_renewals = self._stop_renewals, None
            if stop:
                stop()
            await self._call("lock_release", self._handle, tidy=nothing_to_undo)

    def _start_renewals(self, on_change: OnChange | None) -> None:
        # The first renewal is due after a quarter of the lease, and this is well before that.
        may_wait_s = run("lock_lease_remaining_ms", self._handle) / 1000 / 8
        step = partial(self._renew_if_due, on_change)
        self._stop_renewals = self._channel().repeat(step, may_wait_s)

    async def _renew_if_due(self, on_change: OnChange | None) -> float | None:
        async with self._one_at_a_time():
            if self._released:
                return None
            status, message, next_in_ms, _ = await self._attempt(
                "lock_renew_if_due", self._handle, tidy=nothing_to_undo
            )
        state = self.state
        if state is LeaseState.LOST and status != Status.STATE_LOST:
            # It has run out just now, and the next step gives the cause.
            return 0
        if on_change and state not in (self._reported, LeaseState.RELEASED):
            self._reported = state
            try:
                on_change(state, exception_for(status, message) if status else None)
            except Exception:
                logging.getLogger("caskit").exception("on_change failed; the renewals go on")
        return None if state is LeaseState.LOST else next_in_ms / 1000


class Lease(Blocking, LeaseBase):
    """One acquisition of a Lock. Dropping it neither releases the lock nor ends `auto_renew`."""
