"""Bad input raises TypeError or ValueError with the cause, and never crashes."""

import inspect
import math
import sqlite3
from contextlib import suppress
from datetime import timedelta
from typing import Any

import pytest

import caskit
import caskit.asyncio
from caskit import Client

CASES = [
    ("Client(None)", TypeError, "servers"),
    ("Client('a:0')", ValueError, "port"),
    ("Client('a\\0b')", ValueError, "NUL"),
    ("Client(timeout='1s')", TypeError, "timeout must be a timedelta or seconds"),
    ("Client(timeout=0)", ValueError, "timeout must be above 0"),
    ("Client(timeout=float('nan'))", ValueError, "timeout"),
    ("Client(user=1, password='a')", TypeError, "user"),
    ("RateLimiter('cache1', 'api')", TypeError, "caskit.Client"),
    ("RateLimiter(client, 'api', '3/fortnight')", ValueError, "fortnight"),
    ("RateLimiter(client, 'api', [])", ValueError, "one rule"),
    ("RateLimiter(client, 'api', on_failure='open')", ValueError, "'allow'"),
    ("RateLimiter(client, 'api').hit('a')", TypeError, "rules"),
    ("RateLimiter(client, 'api', '1/1s').hit(42)", TypeError, "subject must be str or bytes"),
    ("RateLimiter(client, 'api', '1/1s').hit('\\ud800')", ValueError, "surrogate"),
    ("RateLimiter(client, 'api', '1/1s').hit('a' * 65537)", ValueError, "subject"),
    ("RateLimiter(client, 'api', '1/1s').hit('a', 0)", ValueError, "cost"),
    ("RateLimiter(client, 'api', '1/1s').hit('a', -1)", ValueError, "cost"),
    ("RateLimiter(client, 'api', '1/1s').hit('a', 2**64 + 1)", ValueError, "cost"),
    ("RateLimiter(client, 'api', '1/1s').hit('a', 1.5)", TypeError, "cost"),
    ("hit_all([Part(RateLimiter(client, 'api', '1/1s'), 'a', 0)])", ValueError, "cost"),
    (
        "hit_all([Part(RateLimiter(c, 'a', '1/1s'), '') for c in (client, Client())])",
        ValueError,
        "client",
    ),
    ("BloomFilter(client, 'a', capacity=10)", TypeError, "error_rate"),
    ("BloomFilter(client, 'a', capacity=10, error_rate=2)", ValueError, "error rate"),
    ("BloomFilter(client, 'a').add_many('abc')", TypeError, "iterable"),
    ("Counters(client).add('a', 2**63)", ValueError, "delta"),
    ("Counters(client).get_many(['a', None])", TypeError, "each name"),
    ("Counters(client, shards=0)", ValueError, "shards"),
    ("Carts(client).add('a', 'b', unit_price=-1)", ValueError, "price"),
    ("Carts(client).add('a', 'b', if_version=(0, 0))", ValueError, "if_version"),
    ("Lock(client, 'a', lease=-1)", ValueError, "lease"),
    ("IdGenerator(client, 'a', bits=32)", ValueError, "bits"),
    ("Values(client).update('a', caskit.asyncio.hit_all)", TypeError, "not async"),
]


@pytest.mark.parametrize(("source", "expected", "cause"), CASES)
def test_the_cause_is_named(
    client: Client, source: str, expected: type[Exception], cause: str
) -> None:
    with pytest.raises(expected, match=cause):
        eval(source, {**vars(caskit), "caskit": caskit, "client": client})


ODD_VALUES: list[object] = [
    None,
    -1,
    0,
    2**64,
    10**400,
    math.nan,
    "",
    "\0",
    b"\xff",
    "x" * 70000,
    [None],
    {},
    int,
]

NO_TABLES = sqlite3.connect(":memory:")


def sound_arguments(client: Client) -> dict[str, Any]:
    return {
        **dict.fromkeys(["name", "subject", "admission", "item", "cart", "sku", "source"], "a"),
        **dict.fromkeys(["quantity", "count", "shards", "seed", "epoch", "clock_id"], 1),
        **dict.fromkeys(["cost", "duration"], 1),
        "ticket": "a",
        **dict.fromkeys(["names", "items"], ("a",)),
        "client": client,
        "into": "b",
        "checkout_id": "a",
        "prices": {"a": 1},
        "path": "saved",
        "changes": [caskit.CartChange("add", "a")],
        "function": lambda _: "a",
        "on_merged": print,
        "loader": lambda _: {},
        "table": caskit.Table(NO_TABLES, "a"),
    }


def call_with_each_odd_argument(function: Any, client: Client, **fixed: Any) -> int:
    parameters = inspect.signature(function).parameters
    needed = [name for name, each in parameters.items() if each.default is each.empty]
    arguments = {name: sound_arguments(client)[name] for name in needed} | fixed
    refused = 0
    for name in parameters:
        for odd in ODD_VALUES:
            try:
                with suppress(caskit.Error):
                    function(**arguments | {name: odd})
            except (TypeError, ValueError):
                refused += 1
    return refused


@pytest.mark.parametrize(
    ("structure", "settings"),
    [
        (caskit.RateLimiter, {"name": "a", "rules": "5/1s"}),
        (caskit.BloomFilter, {"name": "a", "capacity": 10, "error_rate": 0.1}),
        (caskit.Counters, {"max_touched": 100}),
        (caskit.Lock, {"name": "a", "wait": 0}),
        (caskit.IdGenerator, {"name": "a", "max_skew": 0.001}),
        (caskit.Carts, {}),
        (caskit.Values, {}),
    ],
)
def test_no_argument_of_any_call_raises_anything_else(
    client: Client, structure: Any, settings: Any, tmp_path: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    assert call_with_each_odd_argument(Client, client)
    assert call_with_each_odd_argument(structure, client, **settings)
    methods = inspect.getmembers(structure(client, **settings), inspect.ismethod)
    public = [method for name, method in methods if not name.startswith("_")]
    assert sum(call_with_each_odd_argument(method, client) for method in public)


def test_both_forms_have_the_same_documented_names() -> None:
    assert caskit.__all__ == caskit.asyncio.__all__
    for name in caskit.__all__:
        blocking, awaited = getattr(caskit, name), getattr(caskit.asyncio, name)
        assert blocking.__doc__ and awaited.__doc__
        if inspect.isclass(blocking) and blocking is not awaited:
            calls = {each for each in vars(blocking) if not each.startswith("_")}
            assert calls == {each for each in vars(awaited) if not each.startswith("_")}
            for call in calls:
                assert getattr(blocking, call).__wrapped__ is getattr(awaited, call)
                assert getattr(blocking, call).__doc__


@pytest.mark.parametrize(
    ("given", "expected_ms"),
    [
        (1.1, 1100),
        (1e-9, 1),
        (timedelta(microseconds=1001), 2),
        (timedelta(days=36525), 3155760000000),
    ],
)
def test_durations_round_up_to_milliseconds(given: Any, expected_ms: int) -> None:
    assert caskit.Rule(1, given).window == timedelta(milliseconds=expected_ms)
