"""A rate limiter's rules, and its decisions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal, get_args

from ._convert import (
    NO_END,
    Duration,
    batch,
    choice,
    milliseconds,
    optional_milliseconds,
    to_timedelta,
)
from ._errors import Outcome, exception_for, run, unwrap

HeaderStyle = Literal["ietf", "x", "both"]
HEADER_STYLES = {"ietf": 1, "x": 2, "both": 3}

_NO_WAIT = timedelta(0)


Kind = Literal["sliding", "calendar-day", "calendar-week", "calendar-month", "concurrent"]
_KINDS = {kind: number for number, kind in enumerate(get_args(Kind))}
_DAYS = {"calendar-day": 1, "calendar-week": 7, "calendar-month": 31}
_USUAL_LEASE_S = 60


def _label(limit: int, window_ms: int, kind: Kind, zone: str | None) -> str:
    if kind == "concurrent":
        return f"{limit} concurrent"
    if kind != "sliding":
        return f"{limit}/{kind}@{zone}" if zone else f"{limit}/{kind}"
    return f"{limit}/{window_ms}ms" if window_ms % 1000 else f"{limit}/{window_ms // 1000}s"


@dataclass(frozen=True, slots=True, init=False)
class Rule:
    """At most `limit` in any span of `window`. A shadow rule is reported, but never refuses.

    A calendar rule needs no window, and counts in `zone`, or else in UTC. For "concurrent", the
    window is a slot's lease, by default a minute. With `ban`, a hit that the rule refuses blocks
    the subject for that long.
    """

    limit: int
    window: timedelta
    label: str
    shadow: bool
    kind: Kind
    zone: str | None
    ban: timedelta | None

    def __init__(
        self,
        limit: int,
        window: Duration | None = None,
        label: str | None = None,
        *,
        shadow: bool = False,
        kind: Kind = "sliding",
        zone: str | None = None,
        ban: Duration | None = None,
    ) -> None:
        choice(kind, _KINDS, "kind")
        if kind in _DAYS:
            window = timedelta(days=_DAYS[kind])
        elif window is None:
            if kind == "sliding":
                raise TypeError("window must be a timedelta or seconds, not None")
            window = _USUAL_LEASE_S
        window_ms = milliseconds(window, "window")
        for name, value in {
            "limit": limit,
            "window": to_timedelta(window_ms),
            "label": _label(limit, window_ms, kind, zone) if label is None else label,
            "shadow": shadow,
            "kind": kind,
            "zone": zone,
            "ban": None if ban is None else to_timedelta(milliseconds(ban, "ban")),
        }.items():
            object.__setattr__(self, name, value)


def _rule_from(fields: dict[str, Any]) -> Rule:
    return Rule(**fields | {"kind": get_args(Kind)[fields["kind"]], "zone": fields["zone"] or None})


class Policy:
    """Up to 8 rules that are spent as one step.

    Give Rule objects, or text such as "burst=5/1s,100/minute", "3 per hour", "50/1m shadow",
    "1000/calendar-month@Europe/Paris", "3 concurrent" or "5/1m ban 15m".
    """

    def __init__(self, rules: str | Rule | Iterable[Rule]) -> None:
        if isinstance(rules, str):
            self._handle = run("ratelimit_policy_parse", rules)
        else:
            self._handle = run("ratelimit_policy_new")
            for rule in (rules,) if isinstance(rules, Rule) else batch(rules, "rules"):
                self._add(rule)
        self._rules = tuple(map(_rule_from, run("policy_rules", self._handle)))
        if not self._rules:
            raise ValueError("a policy needs at least one rule")
        leases = [rule.window for rule in self._rules if rule.kind == "concurrent"]
        self._lease = min(leases, default=None)

    def _add(self, rule: Rule) -> None:
        if not isinstance(rule, Rule):
            raise TypeError(f"each rule must be a caskit.Rule, not {type(rule).__name__}")
        fields = {
            "label": rule.label,
            "limit": rule.limit,
            "window_ms": milliseconds(rule.window, "window"),
            "shadow": bool(rule.shadow),
            "kind": _KINDS[rule.kind],
            "zone": rule.zone,
            "ban_ms": optional_milliseconds(rule.ban, "ban"),
        }
        if rule.limit is None:
            raise TypeError("limit must be an integer, not None")
        run("ratelimit_policy_add_rule", self._handle, fields)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The rules, in the order given."""
        return self._rules

    def __reduce__(self) -> tuple[type["Policy"], tuple[tuple[Rule, ...]]]:
        """So that a Decision can be copied and pickled, as dataclasses.asdict needs."""
        return Policy, (self._rules,)

    def __repr__(self) -> str:
        return f"caskit.Policy({list(self._rules)!r})"


Rules = Policy | str | Rule | Iterable[Rule]

_parsed = lru_cache(maxsize=256)(Policy)


def as_policy(rules: Rules) -> Policy:
    if isinstance(rules, Policy):
        return rules
    return _parsed(rules) if isinstance(rules, str) else Policy(rules)


@dataclass(frozen=True, slots=True)
class Quota:
    """What remains under one rule, and the time until more does."""

    rule: Rule
    remaining: int
    reset_after: timedelta


@dataclass(frozen=True, slots=True)
class Decision:
    """A limiter's answer. It is true if the hit is allowed."""

    allowed: bool
    remaining: int
    """The least under any rule."""
    retry_after: timedelta | None
    """The shortest wait after which this cost passes: zero if allowed, and None for never."""
    failure: Exception | None
    """The failure that `on_failure` answered for. Nothing is then known of what remains."""
    _policy: Policy = field(repr=False, compare=False)
    _fields: dict[str, Any] = field(repr=False, compare=False)
    tickets: tuple[str, ...] = field(default=(), repr=False, compare=False)
    """After `hit_all`, one for each part. It is empty unless that asked for one and was allowed."""

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def degraded(self) -> bool:
        """Whether `on_failure` gave this answer, because memcached could not."""
        return self.failure is not None

    @property
    def ticket(self) -> str | None:
        """For `settle`, `release` and `renew`, if the hit asked for one and was allowed."""
        return next(filter(None, self.tickets), None)

    @property
    def blocked(self) -> bool:
        """Whether a ban or `block` refuses the subject."""
        return bool(self._fields["blocked"])

    @property
    def after_loss(self) -> bool:
        """Whether the server may have lost some of what the rules count."""
        return bool(self._fields["after_loss"])

    @property
    def rule(self) -> Rule:
        """The rule with the longest wait, or else the least remaining."""
        return self._policy.rules[int(self._fields["tightest_rule"])]

    @property
    def quotas(self) -> tuple[Quota, ...]:
        """One for each rule, in the policy's order; none if the decision is degraded."""
        if self.degraded:
            return ()
        resets = map(to_timedelta, self._fields["rule_reset_ms"])
        return tuple(map(Quota, self._policy.rules, self._fields["rule_remaining"], resets))

    @property
    def shadow_refusals(self) -> tuple[Rule, ...]:
        """The shadow rules that would have refused."""
        bits = self._fields["shadow_refusals"]
        return tuple(rule for index, rule in enumerate(self._policy.rules) if bits >> index & 1)

    @property
    def part(self) -> int:
        """After `hit_all`, the index of the part that the decision is about."""
        return int(self._fields["part"])

    @property
    def shadow_parts(self) -> tuple[int, ...]:
        """After `hit_all`, the indexes of the parts where a shadow rule would have refused."""
        bits = self._fields["shadow_parts"]
        return tuple(index for index in range(bits.bit_length()) if bits >> index & 1)

    @property
    def incarnation(self) -> int:
        """Changes when the subject starts afresh; 0 without history."""
        return int(self._fields["incarnation"])

    def headers(self, style: HeaderStyle = "both") -> list[tuple[str, str]]:
        """HTTP fields: RateLimit ("ietf"), X-RateLimit ("x"), and Retry-After on a refusal."""
        styles = choice(style, HEADER_STYLES, "style")
        headers: list[tuple[str, str]] = []
        run("ratelimit_headers", self._policy._handle, self._fields, styles, headers)
        return headers


def decision_from(outcome: Outcome, *policies: Policy) -> Decision:
    """A call that can give tickets has a result for each part, with the decision in the first."""
    fields = unwrap(outcome)
    tickets: tuple[str, ...] = ()
    if isinstance(fields, list):
        fields, tickets = fields[0]["decision"], tuple(part["ticket"] for part in fields)
    wait_ms, failure = fields["retry_after_ms"], fields["degraded"]
    return Decision(
        fields["allowed"],
        fields["remaining"],
        _NO_WAIT if not wait_ms else None if wait_ms == NO_END else to_timedelta(wait_ms),
        exception_for(failure, outcome[1]) if failure else None,
        policies[fields["part"]],
        fields,
        tickets,
    )
