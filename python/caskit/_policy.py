"""A rate limiter's rules, and its decisions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any, Literal

from ._convert import NO_END, Duration, batch, choice, milliseconds, to_timedelta
from ._errors import Outcome, exception_for, run, unwrap

HeaderStyle = Literal["ietf", "x", "both"]
HEADER_STYLES = {"ietf": 1, "x": 2, "both": 3}

_NO_WAIT = timedelta(0)


@dataclass(frozen=True, slots=True, init=False)
class Rule:
    """At most `limit` in any span of `window`. A shadow rule is reported, but never refuses."""

    limit: int
    window: timedelta
    label: str
    shadow: bool

    def __init__(
        self, limit: int, window: Duration, label: str | None = None, *, shadow: bool = False
    ) -> None:
        window_ms = milliseconds(window, "window")
        if label is None:
            label = (
                f"{limit}/{window_ms}ms" if window_ms % 1000 else f"{limit}/{window_ms // 1000}s"
            )
        object.__setattr__(self, "limit", limit)
        object.__setattr__(self, "window", to_timedelta(window_ms))
        object.__setattr__(self, "label", label)
        object.__setattr__(self, "shadow", shadow)


class Policy:
    """Up to 8 rules that are spent as one step.

    Give Rule objects, or text such as "burst=5/1s,100/minute", "3 per hour" or "50/1m shadow".
    """

    def __init__(self, rules: str | Rule | Iterable[Rule]) -> None:
        if isinstance(rules, str):
            self._handle = run("ratelimit_policy_parse", rules)
        else:
            self._handle = run("ratelimit_policy_new")
            for rule in (rules,) if isinstance(rules, Rule) else batch(rules, "rules"):
                self._add(rule)
        self._rules = tuple(Rule(**each) for each in run("policy_rules", self._handle))
        if not self._rules:
            raise ValueError("a policy needs at least one rule")

    def _add(self, rule: Rule) -> None:
        if not isinstance(rule, Rule):
            raise TypeError(f"each rule must be a caskit.Rule, not {type(rule).__name__}")
        operation = "ratelimit_policy_add_shadow" if rule.shadow else "ratelimit_policy_add"
        run(operation, self._handle, rule.label, rule.limit, milliseconds(rule.window, "window"))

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

    def __bool__(self) -> bool:
        return self.allowed

    @property
    def degraded(self) -> bool:
        """Whether `on_failure` gave this answer, because memcached could not."""
        return self.failure is not None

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
    fields = unwrap(outcome)
    wait_ms, failure = fields["retry_after_ms"], fields["degraded"]
    return Decision(
        fields["allowed"],
        fields["remaining"],
        _NO_WAIT if not wait_ms else None if wait_ms == NO_END else to_timedelta(wait_ms),
        exception_for(failure, outcome[1]) if failure else None,
        policies[fields["part"]],
        fields,
    )
