"""The storage, under each strategy that the installed `limits` has."""

import asyncio
import struct
import time
from typing import Any

import limits
import limits.aio.strategies
import limits.errors
import limits.strategies
import pytest
from limits.storage import storage_from_string

import caskit
import caskit.limits
from caskit._storage_uri import client_arguments
from conftest import Awaited
from servers import Memcached


@pytest.fixture(params=["", "async+"])
def scheme(request: pytest.FixtureRequest) -> str:
    return f"{request.param}caskit"


@pytest.fixture
def storage(scheme: str, server: Memcached) -> Any:
    return storage_from_string(f"{scheme}://{server.address}", timeout=10)


@pytest.fixture(params=sorted(limits.strategies.STRATEGIES))
def limiter(request: pytest.FixtureRequest, storage: Any, loop: asyncio.AbstractEventLoop) -> Any:
    is_async = isinstance(storage, caskit.limits.AsyncStorage)
    module: Any = limits.aio.strategies if is_async else limits.strategies
    return Awaited(module.STRATEGIES[request.param](storage), loop)


@pytest.mark.skipif("sliding-window-counter" not in limits.strategies.STRATEGIES, reason="too old")
def test_it_says_that_its_sliding_windows_follow_the_clock(storage: Any) -> None:
    assert isinstance(storage, limits.storage.base.TimestampedSlidingWindow)


@pytest.mark.parametrize("text", ["3/day", "3/month", "3/year", "3 per 2 years"])
def test_it_admits_the_limit(limiter: Any, text: str) -> None:
    item = limits.parse(text)
    subject = "ann é\r\n" + "x" * 300
    assert limiter.get_window_stats(item, subject)[1] == 3
    assert limiter.hit(item, subject, cost=2) and limiter.hit(item, subject, cost=0)
    assert limiter.test(item, subject) and limiter.get_window_stats(item, subject)[1] == 1
    assert [limiter.hit(item, subject) for _ in range(3)] == [True, False, False]
    reset, remaining = limiter.get_window_stats(item, subject)
    assert remaining == 0 and not limiter.test(item, subject)
    least = 0 if "Sliding" in type(limiter._inner).__name__ else item.get_expiry() - 60
    assert least <= reset - time.time() <= item.get_expiry() + 1
    assert limiter.hit(item, "bob") and not limiter.hit(item, "eve", cost=4)
    limiter.clear(item, subject)
    assert limiter.hit(item, subject, cost=3)


def test_a_limit_of_0_refuses(limiter: Any) -> None:
    item = limits.parse("0/minute")
    assert not limiter.hit(item, "ann") and not limiter.test(item, "ann")


def test_windows_end(server: Memcached) -> None:
    storage = caskit.limits.Storage(f"caskit://{server.address}")
    began = time.time()
    assert storage.acquire_entry("a", 2, 2) and storage.incr("a", 2) == storage.incr("b", 2) == 1
    first_ended = time.time()
    time.sleep(1)
    assert storage.acquire_entry("a", 2, 2) and not storage.acquire_entry("a", 2, 2)
    assert storage.incr("a", 2) == storage.incr("b", 2, elastic_expiry=True) == 2
    oldest, count = storage.get_moving_window("a", 2, 2)
    assert began - 0.1 < oldest < first_ended + 0.1 and count == 2
    time.sleep(storage.get_expiry("a") + 0.01 - time.time())
    assert [storage.acquire_entry("a", 2, 2) for _ in range(2)] == [True, False]
    assert [storage.get("a"), storage.get("b"), storage.incr("a", 2)] == [0, 2, 1]


def test_each_hit_takes_one_round_trip_whoever_else_writes(
    limiter: Any, storage: Any, server: Memcached
) -> None:
    item = limits.parse("50/year")
    rival = storage_from_string(f"caskit://{server.address}", timeout=10)
    rivals = getattr(limits.strategies, type(limiter._inner).__name__)(rival)
    assert limiter.hit(item, "ann")
    before = storage.client.counts()
    admitted = sum(limiter.hit(item, "ann") + rivals.hit(item, "ann") for _ in range(100))
    after = storage.client.counts()
    assert admitted == 49
    assert (after.round_trips - before.round_trips, after.conflicts) == (100, 0)


def test_a_dead_server_raises(limiter: Any, server: Memcached) -> None:
    server.kill()
    with pytest.raises(caskit.UnavailableError):
        limiter.hit(limits.parse("3/day"), "ann")


def test_check_sees_one_dead_server_of_two(
    scheme: str, server: Memcached, loop: asyncio.AbstractEventLoop
) -> None:
    other = Memcached(server.log.parent)
    try:
        storage = Awaited(storage_from_string(f"{scheme}://{server.address},{other.address}"), loop)
        assert storage.check()
    finally:
        other.kill()
    assert not storage.check()
    with pytest.raises(NotImplementedError):
        storage.reset()


@pytest.mark.skipif(not hasattr(limits.errors, "StorageError"), reason="came with limits 3.8")
def test_exceptions_can_be_wrapped(
    scheme: str, server: Memcached, loop: asyncio.AbstractEventLoop
) -> None:
    server.kill()
    uri = f"{scheme}://{server.address}"
    storage = Awaited(storage_from_string(uri, wrap_exceptions=True), loop)
    for call in storage.acquire_entry, storage.acquire_sliding_window_entry, storage.incr:
        with pytest.raises(vars(limits.errors)["StorageError"]):
            call("a", 3, 60)


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("caskit://", {"servers": ["127.0.0.1"]}),
        ("caskit:///run/a.sock,/run/b.sock", {"servers": ["/run/a.sock", "/run/b.sock"]}),
        ("caskit:///run/my%20site/a.sock", {"servers": ["/run/my site/a.sock"]}),
        ("caskit+tls://a%2Cb c", {"servers": ["tls://a", "tls://b", "tls://c"]}),
        ("caskit://a:1, [::1]/?namespace=x", {"servers": ["a:1", "[::1]"], "namespace": "x"}),
        ("caskit+tls://u:p?@:@a", {"servers": ["tls://a"], "user": "u", "password": "p?@:"}),
    ],
)
def test_uris(uri: str, expected: dict[str, Any]) -> None:
    assert client_arguments(uri) == expected


@pytest.mark.parametrize(
    ("uri", "cause"),
    [
        ("caskit:/cache1", "://"),
        ("caskit:cache1", "://"),
        ("caskit://u:sesame@cache1,u:sesame@cache2", "login once"),
        ("caskit://cache1:11211?namespace=a@b", "%40"),
        ("caskit://u:sesame@cache1?timeout=1&namespace=a@b", "%40"),
        ("caskit://cache1?timeout=300ms", "'timeout' must be a number of seconds"),
        ("caskit://u:sesame@cache1?tls_ca_file=ca.pem", "tls_ca_file.*tls://"),
    ],
)
def test_a_uri_that_would_mean_something_else_is_refused(uri: str, cause: str) -> None:
    with pytest.raises(ValueError, match=cause) as refusal:
        storage_from_string(uri)
    assert "sesame" not in str(refusal.value)


def test_an_unknown_option_is_refused() -> None:
    with pytest.raises(ValueError, match="'timout'"):
        storage_from_string("caskit://127.0.0.1?timout=1")
    with pytest.raises(TypeError, match="socket_timeout"):
        storage_from_string("caskit://127.0.0.1", socket_timeout=1)


def test_windows_that_the_update_loop_stored_go_on(server: Memcached) -> None:
    storage = caskit.limits.Storage(f"caskit://{server.address}")
    fixed, sliding = (caskit.Values(storage.client, f"limits-{n}") for n in ("fixed", "sliding"))
    century, ends_at = 100 * 365 * 86400, int(time.time()) + 60
    for name in "a", "deleted":
        fixed.update(name, lambda _: caskit.Write(struct.pack("<qq", 3, ends_at * 1000), 60))
    fixed.update("deleted", lambda _: caskit.DELETE)
    sliding.update("a", lambda _: caskit.Write(struct.pack("<qqq", 0, 4, century * 1000), 60))
    assert [storage.incr("a", 60) for _ in range(40)] == list(range(4, 44))
    assert (storage.get_expiry("a"), storage.incr("deleted", 60)) == (ends_at, 1)
    assert sum(storage.acquire_sliding_window_entry("a", 9, century // 2) for _ in range(40)) == 5
