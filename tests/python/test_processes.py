"""Fork, threads, signals and the garbage collector."""

import asyncio
import gc
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

import caskit
import caskit.asyncio
from caskit import Client
from private_servers import wait_until
from servers import Memcached


def in_children(count: int, work: Callable[[], Any]) -> list[Any]:
    forking = multiprocessing.get_context("fork")
    results = forking.Queue()
    start = forking.Barrier(count)

    def child() -> None:
        start.wait()
        results.put(work())

    children = [forking.Process(target=child, daemon=True) for _ in range(count)]
    for each in children:
        each.start()
    found = [results.get(timeout=60) for _ in children]
    for each in children:
        each.join()
    assert [each.exitcode for each in children] == [0] * count
    return found


def test_8_processes_admit_exactly_the_limit(client: Client) -> None:
    api = caskit.RateLimiter(client, "api", "500/1h")
    assert api.hit("ann")
    assert sum(in_children(8, lambda: sum(api.hit("ann").allowed for _ in range(150)))) == 499
    assert not api.hit("ann")


def test_children_share_no_id_and_no_event_loop(
    client: Client, loop: asyncio.AbstractEventLoop
) -> None:
    ids = caskit.asyncio.IdGenerator(client, "events", max_skew=0.01)
    taken = loop.run_until_complete(ids.next_many(5))
    for some in in_children(3, lambda: asyncio.run(ids.next_many(1000))):
        taken += some
    taken += loop.run_until_complete(ids.next_many(100000))
    assert len(set(taken)) == 103005


def test_a_child_renews_its_own_lock_and_not_its_parents(client: Client) -> None:
    parents = caskit.Lock(client, "parent's", lease=60, auto_renew=True).acquire()

    def hold() -> list[str]:
        with caskit.Lock(client, "child's", lease=4) as lease:
            time.sleep(1)
            wait_until(lambda: lease.remaining.total_seconds() > 3, "a renewal")
            return [each.name for each in threading.enumerate()]

    assert in_children(1, hold)[0].count("caskit") == 1
    assert parents
    parents.release()


def test_a_child_leaves_its_parents_lock_alone(client: Client) -> None:
    lock = caskit.Lock(client, "job")
    with lock:
        assert in_children(1, lambda: lock.__exit__(None, None, None)) == [None]
        assert lock.inspect().state is caskit.LockState.HELD


def test_threads_lose_no_update(client: Client) -> None:
    values = caskit.Values(client)
    with ThreadPoolExecutor(8) as threads:
        list(
            threads.map(lambda _: values.update("a", lambda v: (v.data or b"") + b"x"), range(400))
        )
    assert values.get("a").data == b"x" * 400


def test_closing_lets_go_of_the_connections_of_threads(client: Client, server: Memcached) -> None:
    api = caskit.RateLimiter(client, "api", "1000/1h")
    with ThreadPoolExecutor(8) as threads:
        for _ in range(2):
            assert api.hit("ann") and all(threads.map(api.hit, ["ann"] * 100))
            client.close()
            server.await_connections(0)


def test_threads_share_a_callback_that_fails(client: Client) -> None:
    def take_range(count: int) -> int:
        raise KeyError(count)

    ids = caskit.IdGenerator(client, "ids", take_range=take_range)

    def fail(_: int) -> None:
        with pytest.raises((KeyError, caskit.Error)):
            ids.next()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(fail, range(400)))


def test_a_waiting_call_lets_other_threads_run(client: Client, server: Memcached) -> None:
    api = caskit.RateLimiter(client, "api", "5/1h")
    api.hit("ann")
    with ThreadPoolExecutor(1) as threads:
        with server.paused():
            hit = threads.submit(api.hit, "ann")
            wait_until(hit.running, "the call to begin")
            # With the GIL held through the wait, this would outlast the deadline.
            for _ in range(400):
                threading.Event().wait(0.0001)
        assert hit.result().remaining == 3


def test_ctrl_c_ends_a_wait_without_end(client: Client) -> None:
    lock = caskit.Lock(client, "job", lease=600)
    with lock:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            lock.acquire()
    assert lock.inspect().state is caskit.LockState.FREE


def test_objects_can_be_collected_in_any_order(server: Memcached) -> None:
    for number, order in enumerate(itertools.permutations(range(4))):
        client = Client(server.address)
        lock = caskit.Lock(client, str(number))
        objects: list[Any] = [client, lock, lock.acquire(), caskit.Counters(client)]
        objects[3].add_buffered("a")
        del client, lock
        for index in order:
            if index == 2:
                objects[2].release()
            objects[index] = None
    server.await_connections(0)
    assert caskit.Counters(Client(server.address)).get("a").total == 24


def test_a_cycle_through_a_callback_is_collected(server: Memcached) -> None:
    class Shop:
        def __init__(self) -> None:
            self.ids = caskit.IdGenerator(Client(server.address), "a", take_range=self.take_range)

        def take_range(self, count: int) -> int:
            return 1

    shop = Shop()
    assert shop.ids.next() == 1
    alive = weakref.ref(shop)
    del shop
    gc.collect()
    assert alive() is None
    server.await_connections(0)


def test_the_interpreter_ends_cleanly_with_calls_in_flight(server: Memcached) -> None:
    program = f"""
import asyncio, threading, caskit, caskit.asyncio
client = caskit.Client({server.address!r})
lease = caskit.Lock(client, "job").acquire()
threading.Thread(target=caskit.Lock(client, "job").acquire, daemon=True).start()
loop = asyncio.new_event_loop()
loop.set_exception_handler(lambda *_: None)
task = loop.create_task(caskit.asyncio.Lock(client, "job").acquire())
loop.run_until_complete(asyncio.sleep(0.05))
loop.close()
"""
    ended = subprocess.run([sys.executable, "-X", "dev", "-c", program], capture_output=True)
    assert (ended.returncode, ended.stderr) == (0, b"")
