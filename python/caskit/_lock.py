"""The lease lock."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import Generic, TypeVar, cast

from . import _native
from ._client import Client
from ._convert import (
    Duration,
    Name,
    check_function,
    milliseconds,
    optional_milliseconds,
    to_bytes,
)
from ._errors import Error, LockBusyError, run
from ._forms import Blocking, Call
from ._lease import Lease, LeaseBase, LeaseState, OnChange
from ._structure import Structure
from ._thread import blocking


class LockState(Enum):
    """How a lock stands in memcached."""

    ABSENT = 0
    """No history: never used, long idle, or lost."""
    FREE = 1
    HELD = 2
    """Not released. The holder may have died."""
    KEPT = 3
    """Released before the end of `hold`."""
    RECOVERING = 4
    """The guard found no history, and a lease may still be valid."""


@dataclass(frozen=True, slots=True)
class LockInfo:
    """Who holds a lock, and with which settings."""

    state: LockState
    fence: int
    label: str
    lease: timedelta
    max_lease: timedelta | None
    incarnation: int


# As in caskit_lock_guard.
_DEFAULT_GUARD, _STRICT_GUARD, _NO_GUARD = range(3)


def _chosen_guard(guard: bool | None) -> int:
    if guard is not None:
        return _STRICT_GUARD if guard else _NO_GUARD
    setting = os.environ.get("CASKIT_LOCK_GUARD") or "on"
    if setting not in ("on", "off"):
        raise ValueError("CASKIT_LOCK_GUARD must be 'on' or 'off'")
    return _DEFAULT_GUARD if setting == "on" else _NO_GUARD


def _announce_wait(message: bytes) -> None:
    logging.getLogger("caskit").warning("%s", message.decode(errors="replace"))


def _log_loss(state: LeaseState, cause: Exception | None) -> None:
    if state is LeaseState.LOST:
        logging.getLogger("caskit").error("a lock has been lost inside its block: %s", cause)


LeaseT = TypeVar("LeaseT", bound=LeaseBase)
# mypy 1.0 follows a type variable of the method through `blocking`, but not one of the class.
AnyLease = TypeVar("AnyLease", bound=LeaseBase)


class LockBase(Structure, Generic[LeaseT]):
    _lease_type: type[LeaseT]

    def __init__(
        self,
        client: Client,
        name: Name,
        *,
        lease: Duration | None = None,
        wait: Duration | None = None,
        hold: Duration | None = None,
        label: str = "",
        family: str = "default",
        guard: bool | None = None,
        max_lease: Duration | None = None,
        fair: bool = False,
        auto_renew: bool | None = None,
        on_change: OnChange | None = None,
    ) -> None:
        """Makes no round trip.

        Args:
            lease: How long you hold the lock unless you renew. Default 30 s.
            wait: How long to wait for a busy lock: None for ever, and 0 for a single try.
            hold: The least time for which the lock stays taken, also after a release. A
                `with` block that raises keeps no hold.
            label: Tells others who holds the lock.
            guard: By default, a lock that memcached may have lost is granted only after a lease.
                That wait is logged, and a shorter `wait` raises UnavailableError. False takes it
                at once, as does CASKIT_LOCK_GUARD=off. True is the strict guard: any lock with no
                history is taken only after `max_lease`, which a single try also waits out.
            max_lease: The longest lease of any user. Default `lease`. Under the strict guard, all
                users must agree.
            fair: Wait behind the fair waiters that came earlier. OverLimitError if 256 wait.
            auto_renew: Renew each lease until it is released or lost, in a thread, or under
                asyncio in a task. By default `with` does, and `acquire` does not.
            on_change: While a lease is renewed, is called there with the LeaseState and its cause
                when it comes into doubt, is valid again, or is lost. It holds up the next renewal.
                Giving one implies `auto_renew`.
        """
        super().__init__(client)
        if on_change is not None:
            check_function(on_change, "on_change")
            if auto_renew is False:
                raise ValueError("on_change applies only with auto_renew")
        self._auto_renew = True if on_change else auto_renew
        self._on_change = on_change
        self._name = to_bytes(name, "name")
        self._guard = _chosen_guard(guard)
        self._request = {
            "label": label,
            "lease_ms": optional_milliseconds(lease, "lease"),
            "hold_ms": optional_milliseconds(hold, "hold"),
            "fair": bool(fair),
            "wait_ms": _native.MAX_DURATION_MS,
            **self._waiting(wait),
        }
        longest = lease if guard and max_lease is None else max_lease
        options = {
            "guard": self._guard,
            "max_lease_ms": optional_milliseconds(longest, "max_lease"),
        }
        self._handle = run("lock_open", client._handle, family, options)
        self._entered: dict[tuple[int, object], LeaseT] = {}

    def _waiting(self, wait: Duration | None) -> dict[str, int]:
        if wait is None:
            return {}
        wait_ms = milliseconds(wait, "wait", may_be_zero=True)
        return {"wait_ms": wait_ms, "take_over": self._guard == _STRICT_GUARD and wait_ms == 0}

    @Call
    async def acquire(self, *, wait: Duration | None = None) -> LeaseT | None:
        """The lease, or None if the lock stayed busy. `wait` takes the place of the lock's own."""
        request = self._request | self._waiting(wait)
        handle = await self._call(
            "lock_acquire", self._handle, self._name, request, _announce_wait, tidy=self._give_back
        )
        if handle is None:
            return None
        lease = self._lease_type(self._client, handle)
        if self._auto_renew:
            lease._start_renewals(self._on_change)
        return lease

    async def _give_back(self, handle: _native.Handle | None) -> None:
        if handle is not None:
            run("lock_drop_hold", handle)
            with suppress(Error):
                await LeaseBase.release(self._lease_type(self._client, handle))

    @Call
    async def inspect(self) -> LockInfo:
        """Who holds the lock, and with which settings."""
        fields = await self._call("lock_inspect", self._handle, self._name)
        fields["state"] = LockState(fields["state"])
        return LockInfo(**fields)

    @Call
    async def forget(self) -> bool:
        """Drops the lock's history and settings. False if it is taken, and was left as it is."""
        return bool(await self._call("lock_forget", self._handle, self._name))

    async def _enter(self: "LockBase[AnyLease]") -> AnyLease:
        caller = (os.getpid(), self._channel().caller())
        if caller in self._entered:
            raise RuntimeError("the lock is not re-entrant, and this caller is inside it already")
        lease = cast("AnyLease | None", await LockBase.acquire(self))
        if lease is None:
            raise LockBusyError(f"the lock {self._name!r} is busy")
        self._entered[caller] = lease
        if self._auto_renew is None:
            lease._start_renewals(_log_loss)
        return lease

    def _leaving_lease(self) -> LeaseT | None:
        """A generator may leave in another thread or task than it entered, and a child has none."""
        process = os.getpid()
        ours = [caller for caller in list(self._entered) if caller[0] == process]
        caller = (process, self._channel().caller())
        return self._entered.pop(ours[0] if ours and caller not in ours else caller, None)

    async def _exit(self, kind: object, error: BaseException | None, traceback: object) -> None:
        lease = self._leaving_lease()
        if lease is None or lease._released:
            return
        if error is not None:
            run("lock_drop_hold", lease._handle)
        try:
            await LeaseBase.release(lease)
        except Error:
            # The block's own exception matters more, and the lease ends by itself.
            if error is None:
                raise


class Lock(Blocking, LockBase[Lease]):
    """A lock with one holder across processes and hosts, for as long as its lease lasts.

    `with lock as lease:` renews the lease while the block runs. It raises LockBusyError if the wait
    runs out, and StateLostError at its end if the lock was lost meanwhile. Threads may share the
    object.
    """

    _lease_type = Lease
    __enter__ = blocking(LockBase._enter)
    __exit__ = blocking(LockBase._exit)
