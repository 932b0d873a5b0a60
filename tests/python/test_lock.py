import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

import pytest

import caskit
from caskit import Client, LockState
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
