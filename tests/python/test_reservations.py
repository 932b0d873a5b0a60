"""Settled costs, slots, waiting, bans and calendar quotas, and the examples that use them."""

import asyncio
import gc
import pickle
import runpy
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, suppress
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import anyio
import pytest

import caskit
import caskit.asyncio
from caskit import Client, Part, Policy, Rule
from private_servers import wait_until
from relay import Relay
from servers import ROOT, Memcached
from sites import uvicorn


def left(client: Client, rules: str) -> list[int]:
    quotas = caskit.RateLimiter(client, "api", rules).peek("ann").quotas
    return [quota.remaining for quota in quotas]


def test_leaving_the_block_settles_and_frees_the_slot(form: Any, client: Client) -> None:
    rules = "1000/1h,1 concurrent"
    api = form.RateLimiter(client, "api", rules)
    with api.reserve("ann", 400) as call:
        assert left(client, rules) == [600, 0] and call.decision.allowed
        with (
            pytest.raises(caskit.RefusedError, match="1 concurrent") as refusal,
            api.reserve("ann"),
        ):
            pytest.fail("the block ran")
        call.cost = 100
    assert left(client, rules) == [900, 1]
    assert pickle.loads(pickle.dumps(refusal.value)).decision.rule.kind == "concurrent"
    with pytest.raises(KeyError), api.reserve("ann", 50):
        raise KeyError
    assert left(client, rules) == [850, 1]
    with pytest.raises(ValueError, match="cost"), api.reserve("ann", 1) as call:
        call.cost = 5000
        call.cost = -1
    assert left(client, rules) == [0, 1]


def test_200_calls_in_flight_spend_exactly_what_they_used(client: Client) -> None:
    api = caskit.asyncio.RateLimiter(client, "api", "1000000/1h")

    async def main() -> None:
        inside: list[None] = []
        all_inside = asyncio.Event()

        async def work() -> None:
            async with api.reserve("ann", 4000) as call:
                inside.append(None)
                if len(inside) == 200:
                    assert left(client, "1000000/1h") == [200000]
                    all_inside.set()
                await all_inside.wait()
                call.cost = 100

        await asyncio.gather(*(work() for _ in range(200)))

    asyncio.run(main())
    assert left(client, "1000000/1h") == [1000000 - 20000]


@pytest.mark.parametrize("fires_s", [0, 0.03, 0.3])
@pytest.mark.parametrize("by_scope", [False, True])
def test_a_cancel_on_entry_or_inside_leaves_no_slot(
    server: Memcached, client: Client, fires_s: float, by_scope: bool
) -> None:
    async def work() -> None:
        async with api.reserve("ann", 10) as call:
            call.cost = 0
            await asyncio.sleep(30)

    async def main() -> None:
        async with api.reserve("ann", 1):
            relay.delay_s = 0.08
        if by_scope:
            with anyio.move_on_after(fires_s):
                await work()
        else:
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(work(), fires_s)

    with closing(Relay(server.port)) as relay:
        api = caskit.asyncio.RateLimiter(
            Client(relay.address, timeout=10), "api", "99/1h,1 concurrent"
        )
        asyncio.run(main())
        assert left(client, "99/1h,1 concurrent") == [98, 1]


def test_a_slot_outlasts_its_lease_while_the_block_runs(form: Any, client: Client) -> None:
    rules = "1 concurrent lease 900ms"
    with form.RateLimiter(client, "api", rules).reserve("ann"):
        time.sleep(1.2)
        assert left(client, rules) == [0]
    assert left(client, rules) == [1]


def test_a_reservation_that_is_dropped_frees_its_slot(client: Client) -> None:
    caskit.RateLimiter(client, "api", "1 concurrent lease 1h").reserve("ann").__enter__()
    gc.collect()
    wait_until(lambda: left(client, "1 concurrent") == [1], "the slot")


def test_a_failed_settlement_is_raised_or_logged(
    form: Any, client: Client, server: Memcached, caplog: pytest.LogCaptureFixture
) -> None:
    strict = form.RateLimiter(client, "strict", "1 concurrent")
    lenient = form.RateLimiter(client, "lenient", "1 concurrent", on_failure="allow")
    with pytest.raises(caskit.Error), lenient.reserve("ann"), strict.reserve("ann"):
        server.kill()
    assert caplog.text.count("unsettled") == 1
    with lenient.reserve("bob") as call:
        assert call.decision.degraded and not lenient.hit("bob", ticket=True)
    assert lenient.hit("bob", ticket=True)


@pytest.mark.parametrize("cost", [100, 400, 700])
def test_a_call_that_ends_while_memcached_is_silent_is_settled_afterwards(
    form: Any, client: Client, server: Memcached, cost: int
) -> None:
    rules = "1000/1h,1 concurrent lease 1h"
    api = form.RateLimiter(Client(server.address, timeout=0.3), "api", rules, on_failure="allow")
    wait_until(lambda: not api.hit("bob", rules="999/1s").degraded, "a connection")
    with api.reserve("ann", 400) as call:
        call.cost = cost
        server.pause()
        assert api.peek("bob").degraded
    time.sleep(0.6)
    # However often it is tried, the process counts it once.
    assert api.peek("ann", 1000 - cost) and not api.peek("ann", 1001 - cost)
    server.resume()
    wait_until(lambda: left(client, rules) == [1000 - cost, 1], "the settlement")


def test_each_form_needs_its_own_statement(client: Client) -> None:
    with pytest.raises(TypeError, match="async with"):
        caskit.asyncio.RateLimiter(client, "api", "1/1s").reserve("ann").__enter__()
    with pytest.raises(TypeError, match="`with`"):
        asyncio.run(caskit.RateLimiter(client, "api", "1/1s").reserve("ann").__aenter__())


def test_tickets_charges_and_blocks(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api", "100/1h,2 concurrent")
    with pytest.raises(ValueError, match="ticket"):
        api.hit("ann")
    first, second, third = (api.hit("ann", 10, ticket=True).ticket for _ in range(3))
    assert third is None
    for subject, ticket in ("bob", first), ("ann", first[:-2]):
        with pytest.raises(ValueError, match="ticket"):
            api.settle(subject, ticket, 1)
    api.renew("ann", first)
    api.settle("ann", first, 3)
    api.settle("ann", first, 3)
    api.release("ann", second)
    with pytest.raises(caskit.NotFoundError):
        api.renew("ann", second)
    assert left(client, "100/1h,2 concurrent") == [87, 2]
    assert api.charge("ann", 500).remaining == 0 and not api.peek("ann")
    api.block("bob", timedelta(minutes=5))
    refused = api.peek("bob")
    assert refused.blocked and 290 < refused.retry_after.total_seconds() <= 300
    assert refused.after_loss and api.reset("bob") and api.peek("bob")


def test_waiters_pass_in_order_and_within_the_limit(client: Client) -> None:
    api = caskit.asyncio.RateLimiter(client, "api", "8/100ms")
    costs, passed = [1, 8, 1, 3, 8, 1, 1, 5], []

    async def wait(number: int) -> None:
        assert await api.hit("ann", costs[number], wait=10)
        passed.append((number, time.monotonic() - began))

    async def main() -> None:
        await asyncio.gather(*map(wait, range(len(costs))))

    began = time.monotonic()
    asyncio.run(main())
    assert [number for number, _ in passed] == list(range(len(costs)))
    assert all(
        after >= 0.099 * turn
        for (_, after), turn in zip(passed, [0, 1, 2, 2, 3, 4, 4, 4], strict=True)
    )


def test_a_turn_is_waited_for_or_refused_at_once(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api", "1/200ms")
    began = time.monotonic()
    assert api.hit("ann") and api.hit("ann", wait=timedelta(seconds=5))
    with api.reserve("ann", wait=5):
        assert time.monotonic() - began >= 0.39
    assert api.hit("bob", rules="1/1h") and not api.hit("bob", rules="1/1h", wait=600)


def test_a_waiter_that_is_cancelled_gives_its_turn_back(client: Client) -> None:
    api = caskit.asyncio.RateLimiter(client, "api", "1/10m")

    async def minutes_to_wait() -> float:
        wait = (await api.peek("ann")).retry_after
        assert wait is not None
        return wait / timedelta(minutes=1)

    async def main() -> None:
        await api.hit("ann")
        waiter = asyncio.create_task(api.hit("ann", wait=3600))
        while await minutes_to_wait() < 11:
            assert not waiter.done()
        waiter.cancel()
        await asyncio.wait([waiter])
        assert await minutes_to_wait() <= 10

    asyncio.run(main())


def test_rules_of_each_kind_are_the_same_as_objects_and_as_text() -> None:
    rules = (
        Rule(50, kind="calendar-day", zone="Europe/Paris"),
        Rule(9, kind="calendar-month"),
        Rule(3, kind="concurrent"),
        Rule(5, 60, "guesses", ban=900),
    )
    text = Policy("50/calendar-day@Europe/Paris,9/calendar-month,3 concurrent,guesses=5/1m ban 15m")
    assert text.rules == Policy(rules).rules == pickle.loads(pickle.dumps(text)).rules == rules
    with pytest.raises(ValueError, match="Mars"):
        Policy(Rule(1, kind="calendar-day", zone="Mars/Olympus"))


def test_a_quota_is_restored_after_a_loss(form: Any, client: Client, server: Memcached) -> None:
    asked: list[caskit.Period] = []
    answers: list[Any] = [KeyError, None, 10, Decimal(20), 30, 40]

    def restore(period: caskit.Period) -> Any:
        asked.append(period)
        if (answer := answers.pop(0)) is KeyError:
            raise KeyError
        return answer

    rules = "day=100/calendar-day,month=1000/calendar-month"
    api = form.RateLimiter(client, "api", rules, restore=restore)
    with pytest.raises(KeyError):
        api.hit("é")
    with pytest.raises(TypeError, match="restore must return"):
        api.hit("é")
    assert [quota.remaining for quota in api.hit("é").quotas] == [89, 979]
    assert api.hit("é").remaining == 88 and len(asked) == 4
    day = asked[2]
    assert (day.subject, day.label, day.end - day.start) == ("é", "day", timedelta(days=1))
    assert day.start <= datetime.now(timezone.utc) < day.end and asked[3].start.day == 1
    server.ask("flush_all")
    other = caskit.RateLimiter(client, "other", "100/1h")
    assert form.hit_all([Part(other, "é"), Part(getattr(api, "_inner", api), "é")]).remaining == 69
    assert other.peek("é").remaining == 99 and client.counts().errors == 0


def test_a_charge_restores_a_quota(form: Any, client: Client) -> None:
    api = form.RateLimiter(client, "api", "100/calendar-month", restore=lambda period: 60)
    assert api.charge("ann", 10).remaining == 30 and api.hit("ann").remaining == 29


def test_racing_callers_restore_a_quota_once(client: Client) -> None:
    async def from_the_database(period: caskit.Period) -> int:
        await asyncio.sleep(0.01)
        return 70

    async def crowd() -> int:
        api = caskit.asyncio.RateLimiter(
            client, "api", "100/calendar-month", restore=from_the_database
        )
        return sum(map(bool, await asyncio.gather(*(api.hit("ann") for _ in range(50)))))

    with ThreadPoolExecutor(3) as threads:
        assert sum(threads.map(lambda _: asyncio.run(crowd()), range(3))) == 30


def test_the_gateway_bills_exactly_through_a_restart(server: Memcached, tmp_path: Path) -> None:
    bill = str(tmp_path / "bill.db")
    variables = {"CASKIT_SERVERS": server.address, "GATEWAY_DATABASE": bill}
    long, ann = f"/?prompt={'a' * 3000}", "X-Customer: ann"
    with uvicorn(tmp_path, "gateway:app", **variables) as site:
        with ThreadPoolExecutor(8) as threads, closing(sqlite3.connect(bill)) as database:
            # No call can end, and free its slot, while the bill is locked.
            database.execute("BEGIN IMMEDIATE")
            crowd = as_completed([threads.submit(site.get, "/?prompt=", ann) for _ in range(8)])
            assert [next(crowd).result().status for _ in range(5)] == [429] * 5
        assert [each.result().status for each in crowd] == [200] * 3
        assert [site.get(long, ann).status for _ in range(2)] == [200, 200]
        assert b"'burst'" in site.get(long, ann).body
        server.kill()
        server.start()
        assert site.get(long, ann).status == 200
        refused = site.get("/?prompt=a", ann)
        assert refused.status == 429 and refused.headers["x-ratelimit-remaining"] == "2000"
        assert site.get("/?prompt=a", "X-Customer: bob").body == b"A\n"


def test_30_parallel_guesses_cannot_pass_the_login_recipe(
    server: Memcached, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("CASKIT_SERVERS", server.address)
    log_in = runpy.run_path(str(ROOT / "examples/python/login.py"))["log_in"]
    assert all(log_in("ann", "192.0.2.1", lambda: True) for _ in range(30))
    start, checked = threading.Barrier(30), []

    def check_slowly() -> bool:
        checked.append(1)
        time.sleep(0.1)
        return False

    def guess(number: int) -> None:
        start.wait()
        with suppress(caskit.RefusedError):
            log_in(" Ann" if number % 2 else "ann", f"198.51.100.{number}", check_slowly)

    with ThreadPoolExecutor(30) as threads:
        list(threads.map(guess, range(30)))
    assert len(checked) == 5
    assert not any(log_in(f"user{number}", "2001:db8::1", lambda: False) for number in range(20))
    with pytest.raises(caskit.RefusedError) as refusal:
        log_in("bob", "2001:db8::2", lambda: True)
    assert refusal.value.decision.blocked
