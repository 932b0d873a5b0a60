import asyncio
import time
from typing import Any

import pytest

import caskit
import caskit.asyncio
from caskit import Client
from private_servers import wait_until
from servers import Memcached


def test_the_end_of_the_block_marks_and_an_exception_gives_back(
    server: Memcached, client: Client
) -> None:
    wait_until(lambda: server.stat("uptime") >= 4, "a server that can vouch")
    once = caskit.Once(client, "orders", keep=1, lease=1)
    with pytest.raises(KeyError), once.claim("a") as claim:
        assert claim and not claim.maybe_done
        with pytest.raises(caskit.LockBusyError), once.claim("a", wait=0.06):
            pytest.fail("two at one key")
        raise KeyError
    with pytest.raises(KeyboardInterrupt), once.claim("a") as claim:
        assert claim and not claim.maybe_done
        raise KeyboardInterrupt
    with once.claim("a") as claim:
        assert claim and claim.maybe_done and not once.is_done("a")
    with once.claim("a") as claim:
        assert not claim and once.is_done("a")

    with pytest.raises(KeyError), once.claim_many(["b", "c"]) as batch:
        assert (batch.yours, batch.maybe_done) == (["b", "c"], [])
        batch.give_back("c")
        raise KeyError
    with once.claim("e"), once.claim_many(["a", "b", "c", "c", "d", "e"]) as batch:
        assert (batch.yours, batch.maybe_done) == (["b", "c", "d"], ["b"])
        assert (batch.done, batch.busy) == (["a"], ["e"])
        batch.give_back("d")
    assert [once.is_done(key) for key in "bcd"] == [True, True, False]


def test_a_give_back_that_would_do_nothing_is_refused(client: Client) -> None:
    once = caskit.Once(client, "orders")
    with pytest.raises(ValueError, match="'17'"), once.claim_many(["order-17"]) as batch:
        batch.give_back("17")
    assert not once.is_done("order-17")
    with once.claim_many(["order-17"]) as batch:
        pass
    with pytest.raises(ValueError, match="running block"):
        batch.give_back("order-17")


def test_a_claim_is_renewed_while_its_block_runs(client: Client) -> None:
    once = caskit.Once(client, "orders", lease=0.8)
    with once.claim("a") as claim:
        assert claim.maybe_done
        time.sleep(1.2)
        with once.claim_many(["a"]) as rival:
            assert rival.busy == ["a"]


def test_renewals_go_on_after_one_that_was_slow(server: Memcached, client: Client) -> None:
    with caskit.Once(client, "orders", lease=0.8).claim("a"):
        # The first renewal ends only after the second has fallen due.
        with server.paused():
            time.sleep(0.6)
        time.sleep(0.2)
        reads = server.stat("cmd_get")
        wait_until(lambda: server.stat("cmd_get") > reads, "another renewal")


def test_tasks_that_wait_for_one_key_do_the_work_once(client: Client) -> None:
    once = caskit.asyncio.Once(client, "orders")

    async def consume() -> bool:
        async with once.claim("a", wait=10) as claim:
            await asyncio.sleep(0.01)
            return bool(claim)

    async def race() -> list[bool]:
        return await asyncio.gather(*(consume() for _ in range(20)))

    assert sum(asyncio.run(race())) == 1


def test_misuse_is_refused(client: Client) -> None:
    once: Any = caskit.Once(client, "orders")
    with pytest.raises(TypeError, match="not one key"):
        once.claim_many("abc")
    with pytest.raises(RuntimeError, match="no answer until"):
        bool(once.claim("a"))
    with pytest.raises(TypeError, match="async with"), caskit.asyncio.Once(client, "a").claim("a"):
        pass
    with pytest.raises(ValueError, match="29 days"):
        caskit.Once(client, "orders", keep=30 * 86400)


def test_a_server_that_is_down_claims_nothing(server: Memcached, client: Client) -> None:
    server.kill()
    with pytest.raises(caskit.UnavailableError), caskit.Once(client, "a").claim_many(["a", "b"]):
        pytest.fail("no server has answered")
