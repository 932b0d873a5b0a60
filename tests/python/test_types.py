"""Each call is written once, and both forms must show its types, signature and docstring.

mypy checks the functions that are no tests. Under --strict, an ignore that is not needed fails.
"""

import inspect
import pydoc
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from typing import TYPE_CHECKING

import caskit
import caskit.asyncio

if TYPE_CHECKING:
    from typing_extensions import assert_type


def blocking_types(client: caskit.Client) -> None:
    api = caskit.RateLimiter(client, "api")
    assert_type(api.hit("ann", cost=2, rules="5/1s"), caskit.Decision)
    assert_type(caskit.RateLimiter.reset(api, "ann"), bool)
    assert_type(caskit.hit_all([caskit.Part(api, "ann")]), caskit.Decision)
    assert_type(caskit.Counters(client).get_many(["a"]), list[caskit.Total | None])
    assert_type(caskit.Carts(client).add("ann", "tea", unit_price=1), caskit.CartResult)
    assert_type("a" in caskit.BloomFilter(client, "seen"), bool)
    lock = caskit.Lock(client, "job")
    assert_type(lock.acquire(wait=0), caskit.Lease | None)
    assert_type(ExitStack().enter_context(lock), caskit.Lease)
    with lock as lease:
        assert_type(lease, caskit.Lease)
    hit: Callable[[str], caskit.Decision] = api.hit
    hit("ann")
    api.hit(42)  # type: ignore[arg-type]
    api.hit("ann", price=2)  # type: ignore[call-arg]


async def awaited_types(client: caskit.asyncio.Client) -> None:
    api = caskit.asyncio.RateLimiter(client, "api")
    assert_type(await api.hit("ann", cost=2, rules="5/1s"), caskit.asyncio.Decision)
    assert_type(await caskit.asyncio.RateLimiter.reset(api, "ann"), bool)
    assert_type(await caskit.asyncio.hit_all([caskit.Part(api, "ann")]), caskit.Decision)
    assert_type(await caskit.asyncio.Counters(client).get_many(["a"]), list[caskit.Total | None])
    lock = caskit.asyncio.Lock(client, "job")
    assert_type(await lock.acquire(wait=0), caskit.asyncio.Lease | None)
    assert_type(await AsyncExitStack().enter_async_context(lock), caskit.asyncio.Lease)
    async with lock as lease:
        assert_type(lease, caskit.asyncio.Lease)
    await api.hit(42)  # type: ignore[arg-type]
    api.hit("ann")  # type: ignore[unused-coroutine]
    await caskit.RateLimiter(client, "api").hit("ann")  # type: ignore[misc]


def test_help_shows_each_form_as_it_is_called() -> None:
    for form, prefix in (caskit, ""), (caskit.asyncio, "async "):
        text = pydoc.plain(pydoc.render_doc(form.RateLimiter))
        assert f"|  {prefix}reset(self, subject: str | bytes) -> bool" in text
        assert "Forgets the subject's history." in text
        assert inspect.iscoroutinefunction(form.RateLimiter.reset) == bool(prefix)


def test_a_subclass_keeps_its_own_methods(client: caskit.Client) -> None:
    class Logins(caskit.RateLimiter):
        async def report(self) -> None:
            pass

    assert inspect.iscoroutinefunction(Logins.report)
    assert Logins(client, "logins", "5/1h").hit("ann").remaining == 4
