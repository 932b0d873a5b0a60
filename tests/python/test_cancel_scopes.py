"""Cancel scopes of anyio, as under Starlette. Once one has fired, it cancels every await in it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import anyio
import pytest

import caskit
from caskit import LockState
from caskit.asyncio import Client, Counters, Lock
from servers import Memcached


@asynccontextmanager
async def far_client(server: Memcached, delay_s: float) -> AsyncIterator[Client]:
    async def pass_on(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.CancelledError):
            while data := await source.read(65536):
                await asyncio.sleep(delay_s)
                sink.write(data)
        sink.close()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection("127.0.0.1", server.port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pass_on(reader, requests), pass_on(replies, writer))

    proxy = await asyncio.start_server(relay, "127.0.0.1")
    yield Client(f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}", timeout=10)
    proxy.close()


async def state_after(
    server: Memcached, work: Callable[[Lock], Awaitable[object]], delay_s: float
) -> LockState:
    async with far_client(server, delay_s) as client:
        lock = Lock(client, "job")
        await lock.inspect()
        await work(lock)
        # It is read past the proxy, so that a release which is still on its way does not count.
        return caskit.Lock(Client(server.address, timeout=10), "job").inspect().state


@pytest.mark.parametrize("fires_s", [0, 0.001, 0.003, 0.005, 0.05])
def test_a_scope_that_fires_on_entry_or_inside_leaves_the_lock_free(
    server: Memcached, fires_s: float, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("caskit._channel._GRACE_S", 10)

    async def work(lock: Lock) -> None:
        with anyio.move_on_after(fires_s):
            async with lock:
                await anyio.sleep(30)
                pytest.fail("the cancel was swallowed")

    assert asyncio.run(state_after(server, work, 0.002)) is LockState.FREE


@pytest.mark.parametrize("amid_renewal", [False, True])
def test_a_release_outlasts_a_slow_server_and_a_renewal(
    server: Memcached, amid_renewal: bool
) -> None:
    async def work(lock: Lock) -> None:
        with anyio.CancelScope() as scope:
            async with lock as lease:
                renewal = asyncio.create_task(lease.renew() if amid_renewal else anyio.sleep(0))
                await asyncio.sleep(0.01)
                scope.cancel()
            await anyio.sleep(30)
            pytest.fail("the cancel was swallowed")
        await renewal

    assert asyncio.run(state_after(server, work, 0.06)) is LockState.FREE


@pytest.mark.parametrize("fires_s", [0.005, 0.025, 0.045])
def test_a_cancelled_flush_loses_no_add(server: Memcached, client: Client, fires_s: float) -> None:
    async def work() -> None:
        async with far_client(server, 0.01) as far:
            likes = Counters(far, buffer_age=600)
            await likes.add("a")
            await likes.add_buffered("a")
            with anyio.move_on_after(fires_s):
                await likes.flush()
            assert caskit.Counters(client).get("a").total == 2

    asyncio.run(work())


def test_a_cancelled_acquire_on_a_slow_server_leaves_the_lock_free(server: Memcached) -> None:
    async def give_up(lock: Lock) -> None:
        near = Lock(Client(server.address, timeout=10), "job")
        acquiring = asyncio.create_task(lock.acquire())
        while (await near.inspect()).state is LockState.ABSENT:
            await asyncio.sleep(0.002)
        acquiring.cancel()
        async with asyncio.timeout(10):
            while (await near.inspect()).state is LockState.HELD:
                await asyncio.sleep(0.02)

    # The server has the write, and its reply takes longer than a cancelled call waits for one.
    assert asyncio.run(state_after(server, give_up, 0.15)) is LockState.FREE
