"""What is particular to an event loop. The tests of each structure run on both forms."""

import asyncio
import random
import threading
from contextlib import closing
from contextvars import ContextVar

import pytest

import caskit
from caskit import LockState
from caskit.asyncio import Client, Counters, IdGenerator, Lock, RateLimiter, Values
from servers import Memcached


def test_many_tasks_share_one_connection_and_no_thread(client: Client, server: Memcached) -> None:
    api = RateLimiter(client, "api", "100/1h")

    async def race() -> None:
        threads = threading.active_count()
        decisions = await asyncio.gather(*(api.hit(str(n % 50)) for n in range(17000)))
        assert sum(map(bool, decisions)) == 5000
        assert threading.active_count() <= threads
        server.await_connections(1)

    asyncio.run(race())


def test_queued_calls_that_are_cancelled_give_their_room_back(
    client: Client, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("caskit._event_loop.MAX_CALLS_IN_FLIGHT", 1)
    likes = Counters(client)

    async def main() -> None:
        tasks: list[asyncio.Task[None]] = []

        async def first() -> None:
            tasks[2].cancel()
            await likes.add("a")
            # This one has just been given the room, and has not yet run.
            tasks[1].cancel()

        tasks += map(asyncio.create_task, [first(), *(likes.add("a", 10) for _ in range(4))])
        asyncio.get_running_loop().call_soon(tasks[3].cancel)
        await asyncio.wait(tasks)
        assert [task.cancelled() for task in tasks] == [False, True, True, True, False]
        assert (await likes.get("a")).total == 11

    asyncio.run(asyncio.wait_for(main(), 60))


def test_a_silent_server_does_not_stall_the_loop(client: Client, server: Memcached) -> None:
    async def wait_beside() -> None:
        with server.paused():
            hit = asyncio.create_task(RateLimiter(client, "api", "5/1h").hit("ann"))
            await asyncio.sleep(0.05)
            assert not hit.done()
        assert await hit

    asyncio.run(wait_beside())


def test_cancelled_tasks_harm_no_others(client: Client) -> None:
    values = Values(client, share_writes=True)
    chance = random.Random(1)

    async def append(mark: bytes) -> None:
        await values.update("a", lambda value: (value.data or b"") + mark + b" ")

    async def storm() -> None:
        tasks = {b"%d" % n: asyncio.create_task(append(b"%d" % n)) for n in range(600)}
        victims = chance.sample(list(tasks), 300)
        for mark in victims:
            tasks[mark].cancel()
            if chance.random() < 0.1:
                await asyncio.sleep(0)
        await asyncio.wait(tasks.values())
        finished = {
            mark for mark, task in tasks.items() if not task.cancelled() and not task.result()
        }
        stored = ((await values.get("a")).data or b"").split()
        assert len(stored) == len(set(stored))
        assert tasks.keys() - victims <= finished <= set(stored) and len(finished) < 600

    asyncio.run(storm())


@pytest.mark.parametrize("turns", range(1, 24))
def test_a_task_cancelled_at_any_moment_leaves_no_lock_held(
    client: Client, turns: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("caskit._channel._GRACE_S", 10)
    lock = Lock(client, "job")

    async def work() -> None:
        for _ in range(100):
            async with lock:
                await asyncio.sleep(0)

    async def cancel() -> None:
        await lock.inspect()
        task = asyncio.create_task(work())
        for _ in range(turns):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()
        assert (await lock.inspect()).state is LockState.FREE

    asyncio.run(cancel())


def test_a_waiter_can_be_given_up(client: Client) -> None:
    lock = Lock(client, "job", lease=600)

    async def give_up() -> None:
        async with lock as lease:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(lock.acquire(), 0.05)
            await asyncio.gather(lease.renew(), lease.renew(), lease.release())
        await asyncio.sleep(0.15)
        assert (await lock.inspect()).state is LockState.FREE

    asyncio.run(give_up())


def test_one_client_serves_loop_after_loop(client: Client, server: Memcached) -> None:
    likes = Counters(client)
    for _ in range(5):
        asyncio.run(likes.add("a"))
    server.await_connections(1)
    assert caskit.Counters(client).get("a").total == 5


def test_a_running_loop_lets_go_of_a_closed_client(client: Client, server: Memcached) -> None:
    async def close() -> None:
        await Counters(client).add("a")
        client.close()
        while server.connections():
            await asyncio.sleep(0.05)

    asyncio.run(asyncio.wait_for(close(), 20))


def test_a_client_for_each_request_piles_up_no_connections(
    server: Memcached, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("caskit._event_loop._IDLE_S", 600)

    async def serve() -> None:
        for _ in range(20):
            with Client(server.address, timeout=600) as client:
                await RateLimiter(client, "api", "5/1h").hit("ann")
            await RateLimiter(Client(server.address, timeout=600), "api", "5/1h").hit("ann")
        while server.connections():
            await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(serve(), 20))


def test_no_function_sees_the_context_of_another_task(client: Client) -> None:
    user = ContextVar("user", default="nobody")
    users = ["ann", "bob", "eve"]
    range_takers = []

    def take_range(count: int) -> int:
        range_takers.append(user.get())
        return 1

    ids = IdGenerator(client, "ids", take_range=take_range)

    async def sign(name: str) -> bytes | None:
        user.set(name)
        signed = await Values(client).update(name, lambda _: user.get())
        if name == "eve":
            await ids.next()
        return signed.data

    async def sign_all() -> list[bytes | None]:
        return await asyncio.gather(*map(sign, users))

    assert asyncio.run(sign_all()) == [name.encode() for name in users]
    assert range_takers == ["nobody"]


def test_it_runs_on_uvloop(client: Client) -> None:
    loop = pytest.importorskip("uvloop").new_event_loop()
    faults: list[object] = []
    loop.set_exception_handler(lambda _, fault: faults.append(fault))
    lock = Lock(client, "job")

    # Waiters sleep for less than a millisecond, where uvloop's timers differ from asyncio's.
    async def take_turns() -> None:
        for _ in range(20):
            async with lock:
                await asyncio.sleep(0)

    async def race() -> None:
        await asyncio.wait_for(asyncio.gather(*(take_turns() for _ in range(20))), 60)

    with closing(loop):
        loop.run_until_complete(race())
    assert faults == []
