"""Keeping the slots of concurrency rules for as long as their calls last.

One thread renews all of a process's, so a slot costs no thread or task of its own, and does not
lapse while an event loop is held up.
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


class Slot:
    """It is renewed until it is let go. If its holder is collected first, it is released."""

    def __init__(
        self,
        holder: object,
        client: Client,
        ticket: tuple[_native.Handle, bytes, str],
        lease_s: float,
    ) -> None:
        self._holder = weakref.ref(holder)
        self._client, self._ticket = client, ticket
        self._interval_s = lease_s / _RENEWALS_IN_A_LEASE
        self.due_at = time.monotonic() + self._interval_s
        self._keeper = _keepers.get(os.getpid()) or _keepers.setdefault(os.getpid(), _Keeper())
        self._keeper.keep(self)

    def let_go(self) -> bool:
        """Ends the renewals. False if they had ended."""
        return self._keeper.slots.pop(self, False)

    def _send(self, operation: str) -> tuple[int, str]:
        pool = self._client._pool_of_this_process()
        return blocking(Blocking._channel().call)(pool, operation, self._ticket, None)[:2]

    def release(self) -> None:
        """Blocks. After a failure the slot lapses with its lease."""
        if self.let_go():
            self._send("ratelimit_release")

    def tend(self) -> None:
        if self._holder() is None:
            self.release()
        elif time.monotonic() >= self.due_at:
            self.due_at = time.monotonic() + self._interval_s
            status, message = self._send("ratelimit_renew")
            if status == Status.NOT_FOUND and self.let_go():
                logging.getLogger("caskit").warning("a call goes on without its slot: %s", message)


class _Keeper:
    def __init__(self) -> None:
        self.slots: dict[Slot, bool] = {}
        self._is_running = False
        self._mutex = threading.Lock()

    def keep(self, slot: Slot) -> None:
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
_keepers: dict[int, _Keeper] = {}
