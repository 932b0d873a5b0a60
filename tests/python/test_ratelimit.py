import dataclasses
import pickle
from dataclasses import FrozenInstanceError
from datetime import timedelta
from typing import Any

import pytest

import caskit
from caskit import Client, Part, Policy, Rule
from servers import Memcached

HOUR = timedelta(hours=1)


def test_it_admits_the_limit_and_says_how_long_to_wait(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api", "burst=3 per hour,day=10/1d")
    assert [api.hit("ann").remaining for _ in range(3)] == [2, 1, 0]
    refused = api.hit(b"ann")
    assert not refused and not refused.allowed and not refused.degraded
    assert HOUR * 0.99 < refused.retry_after <= HOUR
    assert refused.rule == Rule(3, HOUR, "burst")
    assert [quota.remaining for quota in refused.quotas] == [0, 7]
    assert dict(refused.headers("x"))["X-RateLimit-Remaining"] == "0"
    assert dict(refused.headers("ietf")).keys() == {"RateLimit", "RateLimit-Policy", "Retry-After"}
    assert api.hit("bob", cost=3).retry_after == timedelta(0)
    assert api.hit("eve", cost=4).retry_after is None
    with pytest.raises(FrozenInstanceError):
        refused.allowed = True


def test_peek_refund_and_reset(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api", Rule(5, 60))
    assert api.hit("ann", 4, admission="r1")
    assert not api.peek("ann", 2) and api.peek("ann").remaining == 1
    assert [api.refund("ann", "r1"), api.refund("ann", "r1")] == [4, 0]
    assert api.hit("ann", 5)
    assert api.reset("ann") is True
    assert api.reset("ann") is False
    assert api.peek("ann").remaining == 5


def test_rules_for_one_call_share_the_history(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api")
    assert api.hit("ann", 2, rules="2/1h")
    assert api.hit("ann", rules=Policy([Rule(9, HOUR)])).remaining == 6
    assert api.hit("ann", rules="0/1m").retry_after is None


@pytest.mark.parametrize(
    "rules", ["5/1h,new=1/1h shadow", [Rule(5, HOUR), Rule(1, HOUR, "new", shadow=True)]]
)
def test_a_shadow_rule_only_reports(form: Any, client: Client, rules: Any) -> None:
    api = form.RateLimiter(client, "api", rules)
    assert api.hit("ann").shadow_refusals == ()
    second = api.hit("ann")
    assert second and second.shadow_refusals == (Rule(1, HOUR, "new", shadow=True),)


def test_hit_all_spends_nothing_when_a_part_refuses(form: Any, client: Client) -> None:
    users = caskit.RateLimiter(client, "users", "5/1h,1/1h shadow")
    everyone = caskit.RateLimiter(client, "all", "site=4/1h")
    parts = [Part(users, "ann"), Part(everyone, "", cost=2)]
    assert form.hit_all(parts).shadow_parts == ()
    assert form.hit_all(iter(parts)).shadow_parts == (0,)
    refused = form.hit_all(parts)
    assert (refused.allowed, refused.part, refused.rule.label) == (False, 1, "site")
    assert dict(refused.headers())["X-RateLimit-Limit"] == "4"
    assert users.peek("ann").remaining == 3


@pytest.mark.parametrize("options", [{}, {"journal": False}])
def test_a_hit_on_a_known_subject_takes_one_round_trip(server: Memcached, options: Any) -> None:
    first, second = Client(server.address), Client(server.address)
    caskit.RateLimiter(second, "api", "9/1h", **options).hit("bob")
    caskit.RateLimiter(first, "api", "9/1h", **options).hit("ann")
    before = second.counts().round_trips
    caskit.RateLimiter(second, "api", "9/1h", **options).hit("ann")
    assert second.counts().round_trips == before + 1


def test_a_refund_of_a_dropped_name_says_that_it_cannot_tell(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api", "99/1h")
    for number in range(33):
        api.hit("ann", admission=f"r{number}")
    assert api.refund("ann", "r1") == 1
    with pytest.raises(caskit.StateLostError, match="last 32"):
        api.refund("ann", "r0")


def test_a_failure_is_never_a_plain_answer(form: Any, client: Client, server: Memcached) -> None:
    server.kill()
    with pytest.raises(caskit.UnavailableError, match=server.address):
        form.RateLimiter(client, "api", "1/1s").hit("ann")
    for mode, allowed in ("allow", True), ("refuse", False):
        decision = form.RateLimiter(client, "api", "1/1s", on_failure=mode).hit("ann")
        assert (decision.allowed, decision.degraded, decision.quotas) == (allowed, True, ())
        assert isinstance(decision.failure, caskit.UnavailableError)
        assert server.address in str(decision.failure)


def test_metrics_count_decisions(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api", "2/1h")
    for _ in range(5):
        api.hit("ann")
    form.RateLimiter(client, b"\xff", "2/1h").hit("ann")
    lines = [line for line in client.metrics().splitlines() if 'limiter="api"' in line]
    assert {line.split()[-1] for line in lines if '"allowed"' in line} == {"2"}
    assert {line.split()[-1] for line in lines if '"refused"' in line} == {"3"}
    assert client.METRICS_CONTENT_TYPE.startswith("text/plain")


def test_a_decision_can_be_logged_and_sent_to_another_process(client: Client) -> None:
    decision = caskit.RateLimiter(client, "api", "day=5/1d,trial=1/1h shadow").hit("ann", 2)
    assert dataclasses.asdict(decision)["remaining"] == 3
    sent = pickle.loads(pickle.dumps(decision))
    assert (sent, sent.quotas, sent.headers()) == (decision, decision.quotas, decision.headers())
