"""The rate limiter."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ._channel import Channel
from ._client import Client
from ._convert import Duration, Name, batch, choice, optional_milliseconds, positive, to_bytes
from ._errors import run
from ._forms import Blocking, Call
from ._policy import Decision, Policy, Rules, as_policy, decision_from
from ._structure import Structure
from ._thread import blocking

_FAILURE_MODES = {"raise": 0, "allow": 1, "refuse": 2}


class RateLimiterBase(Structure):
    def __init__(
        self,
        client: Client,
        name: str,
        rules: Rules | None = None,
        *,
        on_failure: Literal["raise", "allow", "refuse"] = "raise",
        local_subjects: int | None = None,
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
        self._handle = run("ratelimit_open", client._handle, name, options)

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
    ) -> Decision:
        """Spends `cost` if every rule has room for it. A refusal spends nothing.

        A subject has one history, whichever `rules` judge it. With `admission`, a name of its own
        such as a request ID, the hit can be refunded.
        """
        policy = self._policy_for(rules)
        request = (self._handle, policy._handle, subject, cost)
        if admission is None:
            return decision_from(await self._attempt("ratelimit_hit", *request), policy)
        outcome = await self._attempt("ratelimit_hit_named", *request, admission)
        return decision_from(outcome, policy)

    @Call
    async def peek(self, subject: Name, cost: int = 1, *, rules: Rules | None = None) -> Decision:
        """Whether a hit would pass. It spends nothing."""
        policy = self._policy_for(rules)
        outcome = await self._attempt("ratelimit_peek", self._handle, policy._handle, subject, cost)
        return decision_from(outcome, policy)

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


@dataclass(frozen=True, slots=True)
class Part:
    """One of the subjects of `hit_all`. Without `rules`, those of its limiter judge it."""

    limiter: RateLimiterBase
    subject: Name
    cost: int = 1
    rules: Rules | None = None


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
    return decision_from(await channel.call(pool, "ratelimit_hit_all", (fields,), None), *policies)


@blocking
async def hit_all(parts: Iterable[Part]) -> Decision:
    """Hits up to 16 subjects of one client, such as a user, an address and everyone.

    If any part refuses, the others are given back. The decision is that of the part with the
    longest wait, or else the least remaining.
    """
    return await hit_all_on(Blocking._channel(), parts)


class RateLimiter(Blocking, RateLimiterBase):
    """An exact sliding-window rate limiter: no span of a window ever holds more than the limit.

    A subject that memcached has lost starts afresh.
    """
