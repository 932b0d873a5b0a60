import asyncio
import queue
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any
from unittest import mock

import pytest

import caskit
import caskit.asyncio
from caskit import Client, LeaseState, LockState
from private_servers import wait_until
from servers import Memcached


def test_with_holds_and_releases(form: Any, client: Client) -> None:
    lock = form.Lock(client, "job", lease=timedelta(minutes=1), label="worker é")
    with lock as lease:
        info = lock.inspect()
        assert (info.state, info.label, info.fence) == (LockState.HELD, "worker é", lease.fence)
        assert info.incarnation == lease.incarnation
        assert lock.acquire(wait=0) is None and not lock.forget()
        with pytest.raises(caskit.LockBusyError), form.Lock(client, "job", wait=0.02):
            pytest.fail("two holders")
        lease.renew(600)
        assert lease.remaining > timedelta(minutes=9)
    assert lease.remaining == timedelta(0)
    with lock as later:
        assert later.fence > lease.fence
        later.release()
    assert lock.forget() and lock.inspect().state is LockState.ABSENT


def test_an_exception_releases(form: Any, client: Client) -> None:
    lock = form.Lock(client, "job")
    with pytest.raises(KeyError), lock:
        raise KeyError
    assert lock.inspect().state is LockState.FREE


def test_a_lost_lock_is_reported(form: Any, client: Client, server: Memcached) -> None:
    lock = form.Lock(client, "job")
    with pytest.raises(caskit.StateLostError), lock:
        server.delete(*server.keys())
    with pytest.raises(KeyError), lock:
        server.delete(*server.keys())
        raise KeyError


def test_hold_and_guard(form: Any, client: Client) -> None:
    lock = form.Lock(client, "job", guard=True, lease=0.3, hold=60, wait=0)
    with lock:
        assert lock.inspect().max_lease == timedelta(seconds=0.3)
    assert lock.inspect().state is LockState.KEPT
    with pytest.raises(caskit.MismatchError):
        form.Lock(client, "job").acquire()


def test_entering_twice_is_an_error_and_no_deadlock(client: Client) -> None:
    lock = caskit.Lock(client, "job")
    with lock, pytest.raises(RuntimeError, match="re-entrant"), lock:
        pytest.fail("entered twice")


def test_threads_share_one_lock_object(client: Client) -> None:
    lock = caskit.Lock(client, "job")
    count = 0

    def increase(_: int) -> None:
        nonlocal count
        with lock:
            before = count
            time.sleep(0.001)
            count = before + 1

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(increase, range(40)))
    assert count == 40


def queue_bytes(server: Memcached) -> int:
    """Each ticket takes over 20 of them."""
    reply = server.ask("mg ck::lockwait:default:job s").split()
    return int(reply[1].removeprefix("s")) if reply[0] == "HD" else 0


def test_fair_tasks_are_served_in_order_past_one_that_is_cancelled(
    client: Client, server: Memcached
) -> None:
    lock = caskit.asyncio.Lock(client, "job", fair=True)
    served = []

    async def take_turn(number: int) -> None:
        async with lock:
            served.append(number)

    async def main() -> None:
        waiters = []
        async with lock:
            for number in range(6):
                before = queue_bytes(server)
                waiters.append(asyncio.create_task(take_turn(number)))
                while queue_bytes(server) < before + 20:
                    await asyncio.sleep(0.002)
            waiters.pop(2).cancel()
        await asyncio.gather(*waiters)

    asyncio.run(asyncio.wait_for(main(), 60))
    assert served == [0, 1, 3, 4, 5]


def test_a_fair_thread_that_asks_again_goes_behind_a_waiter(
    client: Client, server: Memcached
) -> None:
    lock = caskit.Lock(client, "job", fair=True)
    with ThreadPoolExecutor(1) as threads:
        with lock:
            waiter = threads.submit(lock.acquire)
            wait_until(lambda: queue_bytes(server) > 0, "a ticket")
        assert lock.acquire(wait=0) is None and waiter.result()


def test_a_lease_renews_itself_until_it_is_released(form: Any, client: Client) -> None:
    changes: list[object] = []
    lock = form.Lock(
        client, "job", lease=1.5, auto_renew=True, on_change=lambda *change: changes.append(change)
    )
    with lock as lease:
        assert form.Lock(client, "job").acquire(wait=2) is None
        inside = lease.state
    assert (inside, lease.state, changes) == (LeaseState.VALID, LeaseState.RELEASED, [])
    wait_until(lambda: all(each.name != "caskit" for each in threading.enumerate()), "the end")


def test_the_holder_hears_of_doubt_its_end_and_a_loss(
    server: Memcached, caplog: pytest.LogCaptureFixture
) -> None:
    changes: queue.Queue[tuple[LeaseState, Exception | None]] = queue.Queue()

    def on_change(state: LeaseState, cause: Exception | None) -> None:
        changes.put((state, cause))
        raise KeyError("a fault of the program")

    client = Client(server.address, timeout=0.5)
    lease = caskit.Lock(client, "job", lease=6, auto_renew=True, on_change=on_change).acquire()
    with server.paused():
        state, cause = changes.get(timeout=30)
        assert state is LeaseState.IN_DOUBT and isinstance(cause, caskit.Error)
    assert changes.get(timeout=30) == (LeaseState.VALID, None)
    server.delete(*server.keys())
    state, cause = changes.get(timeout=30)
    assert state is LeaseState.LOST and isinstance(cause, caskit.StateLostError)
    assert lease and lease.state is LeaseState.LOST and "a fault of the program" in caplog.text


def test_a_loss_can_cancel_the_task_that_works(client: Client, server: Memcached) -> None:
    async def main() -> None:
        work = asyncio.create_task(asyncio.sleep(30))
        lock = caskit.asyncio.Lock(
            client, "job", lease=1, auto_renew=True, on_change=lambda *_: work.cancel()
        )
        with pytest.raises(asyncio.CancelledError):
            async with lock:
                server.delete(*server.keys())
                await work
        assert len(asyncio.all_tasks()) == 1

    asyncio.run(main())


def test_renewals_do_not_keep_a_program_from_ending(server: Memcached) -> None:
    program = (
        f"import caskit; client = caskit.Client({server.address!r}, timeout=10);"
        "assert caskit.Lock(client, 'job', auto_renew=True).acquire()"
    )
    ended = subprocess.run([sys.executable, "-I", "-c", program], capture_output=True, timeout=30)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_on_change_needs_auto_renew_and_a_plain_function(client: Client) -> None:
    with pytest.raises(ValueError, match="only with auto_renew"):
        caskit.Lock(client, "job", auto_renew=False, on_change=print)
    with pytest.raises(TypeError, match="not async"):
        caskit.Lock(client, "job", auto_renew=True, on_change=asyncio.sleep)  # type: ignore


@pytest.fixture
def default_guard(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("CASKIT_LOCK_GUARD")


@pytest.mark.usefixtures("default_guard")
def test_a_new_server_makes_a_lock_wait_and_say_why(
    form: Any, client: Client, caplog: pytest.LogCaptureFixture
) -> None:
    with pytest.raises(caskit.UnavailableError, match=r"has only just started.*guard=False"):
        form.Lock(client, "job").acquire(wait=0)
    assert form.Lock(client, "job", guard=False).acquire(wait=0)
    assert not caplog.text
    began = time.monotonic()
    with form.Lock(client, "other", lease=0.5):
        assert time.monotonic() - began >= 0.5
    assert caplog.text.count("the lock has to wait 1 s") == 1


@pytest.mark.usefixtures("default_guard")
def test_a_block_outlasts_its_lease_and_a_restart(server: Memcached, client: Client) -> None:
    def enter() -> float:
        with caskit.Lock(Client(server.address, timeout=10), "job", lease=1.5):
            return time.monotonic()

    with ThreadPoolExecutor() as pool:
        with caskit.Lock(client, "job", lease=1.5):
            server.kill()
            server.start()
            rival = pool.submit(enter)
            time.sleep(2)
            ended = time.monotonic()
        assert rival.result() > ended


def test_a_block_that_loses_its_lock_is_told_at_once(
    server: Memcached, client: Client, caplog: pytest.LogCaptureFixture
) -> None:
    with pytest.raises(caskit.StateLostError), caskit.Lock(client, "job", lease=0.4):
        server.ask("flush_all")
        wait_until(lambda: "has been lost" in caplog.text, "the report")


def test_a_block_that_raises_keeps_no_hold(form: Any, client: Client) -> None:
    lock = form.Lock(client, "job", hold=3600, wait=0)
    with pytest.raises(KeyError), lock:
        raise KeyError
    with lock:
        pass
    assert lock.inspect().state is LockState.KEPT


def test_the_variable_takes_only_on_and_off(
    client: Client, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("CASKIT_LOCK_GUARD", "0")
    with pytest.raises(ValueError, match="'on' or 'off'"):
        caskit.Lock(client, "job")


def test_short_blocks_share_a_thread(client: Client, monkeypatch: pytest.MonkeyPatch) -> None:
    start = mock.create_autospec(threading.Thread.start, side_effect=threading.Thread.start)
    monkeypatch.setattr(threading.Thread, "start", start)
    lock, once = caskit.Lock(client, "job"), caskit.Once(client, "orders")
    began = time.monotonic()
    for number in range(500):
        with lock, once.claim(str(number)):
            pass
    # Two threads stand by, for 0.2 s each. One that is slow to run can let a few more start.
    assert start.call_count < 50 + 10 * (time.monotonic() - began)


def test_a_renewal_that_is_held_up_delays_no_other_lock(client: Client, server: Memcached) -> None:
    held_up, go_on = threading.Semaphore(0), threading.Event()

    def on_change(*change: object) -> None:
        held_up.release()
        go_on.wait(60)

    for name in "abc":
        with caskit.Lock(client, name):
            pass
        assert caskit.Lock(client, name, lease=3, on_change=on_change).acquire()
    server.delete(*server.keys())
    try:
        assert all(held_up.acquire(timeout=30) for _ in "abc")
    finally:
        go_on.set()
