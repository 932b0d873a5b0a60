"""Keeping the slots of concurrency rules for as long as their calls last.

One thread renews all of a process's, so a slot costs no thread or task of its own, and does not
lapse while an event loop is held up. Another ends the calls whose end memcached has missed.
"""

import logging
import os
import threading
import time
import weakref

from . import _native
from ._client import Client
from ._errors import Status
from ._forms import Blocking
from ._thread import ThreadChannel, blocking

_LONGEST_PAUSE_S = 0.1
_RENEWALS_IN_A_LEASE = 3
_RETRY_AFTER_S = 0.25
_RETRY_FOR_S = 600
_NOT_APPLIED = (Status.UNAVAILABLE, Status.CONTENTION, Status.SERVER_FULL)

# The limiter, the subject, and the ticket's text.
Ticket = tuple[_native.Handle, bytes, str]


def _send(client: Client, operation: str, *arguments: object) -> tuple[int, str]:
    pool = client._pool_of_this_process()
    return blocking(Blocking._channel().call)(pool, operation, arguments, None)[:2]


class Slot:
    """It is renewed until it is let go. If its holder is collected first, it is released."""

    def __init__(self, holder: object, client: Client, ticket: Ticket, lease_s: float) -> None:
        self._holder = weakref.ref(holder)
        self._client, self._ticket = client, ticket
        self._interval_s = lease_s / _RENEWALS_IN_A_LEASE
        self.due_at = time.monotonic() + self._interval_s
        self._keeper = _keeper_of(Slot)
        self._keeper.keep(self)

    def let_go(self) -> bool:
        """Ends the renewals. False if they had ended."""
        return self._keeper.slots.pop(self, False)

    def release(self) -> None:
        """Blocks for the first attempt."""
        if self.let_go() and _send(self._client, "ratelimit_release", *self._ticket)[0]:
            LateEnd(self._client, self._ticket, None)

    def tend(self) -> None:
        if self._holder() is None:
            self.release()
        elif time.monotonic() >= self.due_at:
            self.due_at = time.monotonic() + self._interval_s
            status, message = _send(self._client, "ratelimit_renew", *self._ticket)
            if status == Status.NOT_FOUND and self.let_go():
                logging.getLogger("caskit").warning("a call goes on without its slot: %s", message)


class LateEnd:
    """Settles a call at `cost`, or with None only frees its slot, once memcached answers again."""

    def __init__(self, client: Client, ticket: Ticket, cost: int | None) -> None:
        self._client, self._ticket, self._cost = client, ticket, cost
        self.due_at = time.monotonic()
        self._give_up_at = self.due_at + _RETRY_FOR_S
        _keeper_of(LateEnd).keep(self)

    def tend(self) -> None:
        if time.monotonic() < self.due_at:
            return
        if self._cost is None:
            status, _ = _send(self._client, "ratelimit_release", *self._ticket)
        else:
            status, _ = _send(self._client, "ratelimit_settle", *self._ticket, self._cost)
        self.due_at = time.monotonic() + _RETRY_AFTER_S
        if status == Status.OUTCOME_UNKNOWN:
            # A second settlement could count twice, but a second release does no harm.
            self._cost = None
        if status not in (*_NOT_APPLIED, Status.OUTCOME_UNKNOWN) or self.due_at > self._give_up_at:
            del _keeper_of(LateEnd).slots[self]


class _Keeper:
    def __init__(self) -> None:
        self.slots: dict[Slot | LateEnd, bool] = {}
        self._is_running = False
        self._mutex = threading.Lock()

    def keep(self, slot: Slot | LateEnd) -> None:
        with self._mutex:
            self.slots[slot] = True
            was_running, self._is_running = self._is_running, True
        if not was_running:
            ThreadChannel.repeat(self._step)

    async def _step(self) -> float | None:
        with self._mutex:
            slots = self.slots.copy()
            self._is_running = bool(slots)
        for slot in slots:
            slot.tend()
        if not slots:
            return None
        next_in_s = min(slot.due_at for slot in slots) - time.monotonic()
        return min(max(next_in_s, 0), _LONGEST_PAUSE_S)


# A forked child has no thread, and holds none of its parent's slots.
_keepers: dict[tuple[int, type], _Keeper] = {}


def _keeper_of(kind: type) -> _Keeper:
    """Each kind has its own thread, so that waiting for a silent server delays no renewal."""
    key = os.getpid(), kind
    return _keepers.get(key) or _keepers.setdefault(key, _Keeper())
