"""The rate limiter."""

import warnings
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from ._channel import Channel, Tidy, nothing_to_undo
from ._client import Client
from ._convert import (
    Duration,
    Name,
    batch,
    choice,
    milliseconds,
    optional_milliseconds,
    positive,
    to_bytes,
)
from ._errors import Error, Outcome, Status, run
from ._forms import Blocking, Call
from ._policy import Decision, Policy, Rules, as_policy, decision_from
from ._reservation import Reservation, TicketCalls
from ._restore import Period, Restore, Restorer
from ._thread import blocking
from ._usage import Usage, usage_from

# Each attempt restores one rule of each subject, and one that races with others may need more.
_MAX_RESTORING_ATTEMPTS = 32
_FAILURE_MODES = {"raise": 0, "allow": 1, "refuse": 2}


class RateLimiterBase(TicketCalls):
    def __init__(
        self,
        client: Client,
        name: str,
        rules: Rules | None = None,
        *,
        on_failure: Literal["raise", "allow", "refuse"] = "raise",
        local_subjects: int | None = None,
        restore: Restore | None = None,
        journal: bool = True,
        history: Duration | None = None,
        reserve_permits: int | None = None,
        reserve_for: Duration | None = None,
        remember_refusal: Duration | None = None,
    ) -> None:
        """Makes no round trip.

        Args:
            name: Limiters of different names share nothing.
            rules: Such as "100/1h". Without them, each call needs its own.
            on_failure: What a hit or peek does when memcached fails. With "allow", this object
                judges by the history that it last read and what it has admitted since.
            local_subjects: How many subjects it keeps for that. Default 10,000.
            restore: Gets a Period, and returns what its subject has used in it, from your own
                records. It is asked at a subject's first hit or charge in each calendar period,
                and after a loss. Racing hits may each ask, and one answer counts. Under asyncio it
                may be async.
            journal: Has no effect.
            history: Keep a subject's history at least this long, for a later, longer window.
            reserve_permits: Take up to this many permits at once for a hot subject, and hand
                them out with no round trip. One that goes unused is spent.
            reserve_for: How long a reservation lasts. Default 0.1 s.
            remember_refusal: Repeat a refusal for up to this long with no round trip.
        """
        super().__init__(client)
        self._policy = None if rules is None else as_policy(rules)
        self._on_failure = on_failure
        options = {
            "on_failure": choice(on_failure, _FAILURE_MODES, "on_failure"),
            "local_subjects": positive(local_subjects, "local_subjects"),
            "history_ms": optional_milliseconds(history, "history"),
            "reserve_permits": positive(reserve_permits, "reserve_permits"),
            "reserve_ms": optional_milliseconds(reserve_for, "reserve_for"),
            "remember_refusal_ms": optional_milliseconds(remember_refusal, "remember_refusal"),
        }
        self._restorer = None if restore is None else Restorer(restore, client._timeout_ms / 1000)
        self._handle = run("ratelimit_open", client._handle, name, options, self._restorer)
        self._plain_handle = (
            run("ratelimit_open", client._handle, name, {}, None)
            if on_failure == "allow"
            else self._handle
        )

    def _policy_for(self, rules: Rules | None) -> Policy:
        policy = self._policy if rules is None else as_policy(rules)
        if policy is None:
            raise TypeError("give rules to the limiter or to the call")
        return policy

    @Call
    async def hit(
        self,
        subject: Name,
        cost: int = 1,
        *,
        rules: Rules | None = None,
        admission: Name | None = None,
        wait: Duration = 0,
        ticket: bool = False,
    ) -> Decision:
        """Spends `cost` if every rule has room for it. A refusal spends nothing.

        Args:
            rules: A subject has one history, whichever rules judge it.
            admission: A name of the hit's own, such as a request ID, by which to refund it.
            wait: Book a turn up to this far ahead, and return when it has come. One that is
                further away is refused at once. Not with a concurrency rule.
            ticket: Give the decision a ticket, to settle the hit later or from another process. A
                concurrency rule needs one. `reserve` does all that for a block of code.
        """
        request = (rules, subject, cost)
        wait_ms = 0 if wait == 0 else milliseconds(wait, "wait", may_be_zero=True)
        if not wait_ms and not ticket:
            if admission is None:
                return await self._decide("ratelimit_hit", *request)
            return await self._decide("ratelimit_hit_named", *request, admission)
        if admission is not None:
            raise TypeError("a hit with wait or ticket takes no admission: settle it at 0 instead")
        give_back = partial(_give_back, [Part(self, subject)])
        if not wait_ms:
            return await self._decide("ratelimit_reserve", *request, tidy=give_back)
        return await self._decide("ratelimit_wait", *request, wait_ms, tidy=give_back)

    async def _decide(
        self, operation: str, rules: Rules | None, *arguments: Any, tidy: Tidy | None = None
    ) -> Decision:
        policy = self._policy_for(rules)
        request = (self._handle, policy._handle, *arguments)
        if self._restorer is None:
            return decision_from(await self._attempt(operation, *request, tidy=tidy), policy)
        parts = [Part(self, arguments[0])]
        outcome = await _restoring(parts, lambda: self._attempt(operation, *request, tidy=tidy))
        return decision_from(outcome, policy)

    def reserve(
        self, subject: Name, estimate: int = 1, *, rules: Rules | None = None, wait: Duration = 0
    ) -> Reservation:
        """For a call whose cost is known afterwards, or that a concurrency rule counts.

            with limiter.reserve(customer, 4000) as call:
                call.cost = ask_the_model().tokens

        A refusal raises RefusedError. If the block sets no cost, the estimate stays spent.
        """

        def hit() -> Awaitable[Decision]:
            return RateLimiterBase.hit(self, subject, estimate, rules=rules, wait=wait, ticket=True)

        return Reservation(self, subject, estimate, hit)

    @Call
    async def peek(self, subject: Name, cost: int = 1, *, rules: Rules | None = None) -> Decision:
        """Whether a hit would pass. It spends nothing."""
        return await self._decide("ratelimit_peek", rules, subject, cost)

    @Call
    async def charge(self, subject: Name, cost: int, *, rules: Rules | None = None) -> Decision:
        """Records work that was done, also past a limit. Later hits wait it off."""
        return await self._decide("ratelimit_charge", rules, subject, cost, tidy=nothing_to_undo)

    @Call
    async def block(self, subject: Name, duration: Duration) -> None:
        """Refuses the subject for this long, in place of any earlier ban. `reset` lifts it."""
        await self._call(
            "ratelimit_block", self._handle, subject, milliseconds(duration, "duration")
        )

    @Call
    async def refund(self, subject: Name, admission: Name) -> int:
        """Gives back one of the last 32 named admissions, once. Returns its cost, or else 0.

        Raises StateLostError if the name may be an older one that still counts.
        """
        return int(await self._call("ratelimit_refund", self._handle, subject, admission))

    @Call
    async def reset(self, subject: Name) -> bool:
        """Forgets the subject's history. False if nothing counted against it."""
        return bool(await self._call("ratelimit_forget", self._handle, subject))

    @Call
    async def list_subjects(self, top: int = 20, *, refused: bool = False) -> list[Usage]:
        """The heaviest subjects, or with `refused` the heaviest of those that are refused now.

        Each server lists all its keys for this. One that cannot raises MismatchError.
        """
        options = {"top": positive(top, "top"), "only_refused": bool(refused)}
        totals, rows = await self._call_long("ratelimit_list", self._handle, options)
        if count := totals["unreadable"]:
            message = f"{count} left out, whose values are foreign, damaged or of a newer format"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return [usage_from(row) for row in rows]


@dataclass(frozen=True, slots=True)
class Part:
    """One of the subjects of `hit_all`. Without `rules`, those of its limiter judge it."""

    limiter: RateLimiterBase
    subject: Name
    cost: int = 1
    rules: Rules | None = None
    ticket: bool = False


async def _give_back(parts: Sequence[Part], results: list[dict[str, Any]]) -> None:
    """For a hit that was allowed, but whose caller was interrupted before it could know."""
    for part, result in zip(parts, results, strict=True):
        if result["ticket"]:
            with suppress(Error):
                await TicketCalls.settle(part.limiter, part.subject, result["ticket"], 0)


async def _restoring(parts: Sequence[Part], attempt: Callable[[], Awaitable[Outcome]]) -> Outcome:
    """Repeats an attempt that ends because a quota must first be restored."""
    restorers = [
        (part, part.limiter._restorer, dict[Period, int]())
        for part in parts
        if part.limiter._restorer
    ]
    try:
        for _ in range(_MAX_RESTORING_ATTEMPTS):
            outcome = await attempt()
            if outcome[0] != Status.NOT_FOUND or not restorers:
                break
            for part, restorer, found in restorers:
                may_await = not isinstance(part.limiter, Blocking)
                await restorer.answer(to_bytes(part.subject, "subject"), found, may_await=may_await)
        return outcome
    finally:
        for _, restorer, found in restorers:
            restorer.forget(found)


async def hit_all_on(channel: type[Channel], parts: Iterable[Part]) -> Decision:
    given = batch(parts, "parts")
    if not all(isinstance(p, Part) and isinstance(p.limiter, RateLimiterBase) for p in given):
        raise TypeError("each part must be a caskit.Part with a RateLimiter")
    if not given:
        raise ValueError("parts must not be empty")
    policies = [part.limiter._policy_for(part.rules) for part in given]
    fields = tuple(
        {
            "limiter": part.limiter._handle,
            "policy": policy._handle,
            "subject": to_bytes(part.subject, "subject"),
            "cost": positive(part.cost, "cost"),
        }
        for part, policy in zip(given, policies, strict=True)
    )
    pool = given[0].limiter._client._pool_of_this_process()
    wanted = tuple(bool(part.ticket) for part in given)

    def attempt() -> Awaitable[Outcome]:
        if any(wanted):
            give_back = partial(_give_back, given)
            return channel.call(pool, "ratelimit_reserve_all", (fields, wanted), give_back)
        return channel.call(pool, "ratelimit_hit_all", (fields,), None)

    return decision_from(await _restoring(given, attempt), *policies)


@blocking
async def hit_all(parts: Iterable[Part]) -> Decision:
    """Hits up to 16 subjects of one client, such as a user, an address and everyone.

    If any part refuses, the others are given back. The decision is that of the part with the
    longest wait, or else the least remaining.
    """
    return await hit_all_on(Blocking._channel(), parts)


class RateLimiter(Blocking, RateLimiterBase):
    """An exact rate limiter: no span of a window ever holds more than the limit.

    A subject that memcached has lost starts afresh.
    """
