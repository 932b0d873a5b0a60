"""Hits that are settled later: by a ticket, or at the end of a `with` block."""

import logging
import operator
import os
from collections.abc import Awaitable, Callable

from . import _native
from ._channel import nothing_to_undo
from ._convert import Name, to_bytes
from ._errors import Error, UnavailableError
from ._forms import Blocking, Call
from ._policy import Decision
from ._slots import LateEnd, Slot
from ._structure import Structure
from ._thread import blocking


class RefusedError(Error):
    """`with limiter.reserve(...)` was not allowed, and spent nothing."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision

    def __str__(self) -> str:
        wait = self.decision.retry_after
        advice = "it can never pass" if wait is None else f"retry in {wait.total_seconds():g} s"
        return f"refused by the rule {self.decision.rule.label!r}; {advice}"


class TicketCalls(Structure):
    """A ticket that is damaged or another subject's raises ValueError, and changes nothing."""

    _handle: _native.Handle
    # It has no local table, which would count each repeat of a settlement.
    _plain_handle: _native.Handle
    _on_failure: str

    async def _use_ticket(self, operation: str, *arguments: object) -> None:
        await self._call(operation, self._handle, *arguments, tidy=nothing_to_undo)

    @Call
    async def settle(self, subject: Name, ticket: str, cost: int) -> None:
        """Gives a hit its true cost, which may be 0, and frees its slot.

        An increase is never refused. A repeat does nothing, among the subject's last 32.
        """
        await self._use_ticket("ratelimit_settle", subject, ticket, cost)

    @Call
    async def release(self, subject: Name, ticket: str) -> None:
        """Frees the hit's slot, if it still has one, and leaves its cost."""
        await self._use_ticket("ratelimit_release", subject, ticket)

    @Call
    async def renew(self, subject: Name, ticket: str) -> None:
        """Starts the lease of the hit's slot again. NotFoundError if it has none any more."""
        await self._use_ticket("ratelimit_renew", subject, ticket)


class Reservation:
    """One call under a limiter, from `reserve`, for `with` or under asyncio `async with`.

    Entering spends the estimate and takes any slot, or raises RefusedError. The slot is renewed
    while the block runs. Leaving it in any way frees the slot and settles `cost`.
    """

    decision: Decision
    """The limiter's answer on entering."""

    def __init__(
        self,
        limiter: TicketCalls,
        subject: Name,
        estimate: int,
        hit: Callable[[], Awaitable[Decision]],
    ) -> None:
        self._limiter, self._subject, self._hit = limiter, to_bytes(subject, "subject"), hit
        self._cost = self._estimate = estimate
        self._process: int | None = None
        self._ticket: str | None = None
        self._slot: Slot | None = None

    @property
    def cost(self) -> int:
        """Set it to what the call has really cost. Until then it is the estimate."""
        return self._cost

    @cost.setter
    def cost(self, cost: int) -> None:
        # It is checked now, so that a mistake cannot keep the slot from being freed.
        if not 0 <= operator.index(cost) < 2**64:
            raise ValueError(f"cost is negative or too large: {cost}")
        self._cost = cost

    async def _begin(self) -> Decision:
        if self._process is not None:
            raise RuntimeError("a reservation serves one call: use reserve() again")
        self._process = os.getpid()
        self.decision = await self._hit()
        self._ticket = self.decision.ticket
        if self._ticket and (lease := self.decision._policy._lease):
            ticket = (self._limiter._handle, self._subject, self._ticket)
            self._slot = Slot(self, self._limiter._client, ticket, lease.total_seconds())
        return self.decision

    async def _end(self, *, may_raise: bool = False) -> None:
        """Does nothing the second time, or in a forked child."""
        ticket, self._ticket = self._ticket, None
        if not ticket or self._process != os.getpid():
            return
        if self._slot:
            self._slot.let_go()
        try:
            if self._cost != self._estimate:
                await TicketCalls.settle(self._limiter, self._subject, ticket, self._cost)
            elif self._slot:
                await TicketCalls.release(self._limiter, self._subject, ticket)
        except Error as error:
            raises = may_raise and self._limiter._on_failure == "raise"
            # A caller who is told that it was not applied may settle the ticket itself.
            self._end_later(ticket, may_settle=isinstance(error, UnavailableError) and not raises)
            if raises:
                raise
            logging.getLogger("caskit").warning("a call may be left unsettled: %s", error)

    def _end_later(self, ticket: str, *, may_settle: bool) -> None:
        # A hit that was never sent has left nothing in memcached. So an outage adds no backlog.
        if isinstance(self.decision.failure, UnavailableError):
            return
        cost = self._cost if may_settle and self._cost != self._estimate else None
        if cost is not None or self._slot:
            limiter = self._limiter
            LateEnd(limiter._client, (limiter._plain_handle, self._subject, ticket), cost)

    def _release_slot(self) -> None:
        """Blocks, whatever the limiter's form."""
        if self._slot:
            self._slot.release()

    async def _enter(self, *, is_blocking: bool) -> "Reservation":
        if is_blocking != isinstance(self._limiter, Blocking):
            raise TypeError(f"this limiter needs `{'async with' if is_blocking else 'with'}`")
        if not await self._begin():
            raise RefusedError(self.decision)
        return self

    async def __aenter__(self) -> "Reservation":
        return await self._enter(is_blocking=False)

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        # The block's own exception matters more.
        await self._end(may_raise=error is None)

    def __enter__(self) -> "Reservation":
        return blocking(self._enter)(is_blocking=True)

    __exit__ = blocking(__aexit__)
