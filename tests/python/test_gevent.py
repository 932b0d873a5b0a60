"""Blocking calls under gevent. Each test is a program, since its patches cannot be undone."""

import subprocess
import sys
import textwrap
from collections.abc import Callable

import pytest

import caskit
from servers import Memcached

Run = Callable[[str], None]

START = """
import gevent, gevent.monkey
if {patched}:
    gevent.monkey.patch_all()
import multiprocessing, os, pathlib, signal, sqlite3, caskit
client = caskit.Client("localhost:{port}", timeout=10)
server = {server}

def together(*jobs):
    greenlets = [gevent.spawn(job) for job in jobs]
    gevent.joinall(greenlets, raise_error=True)
    return [each.value for each in greenlets]
"""


@pytest.fixture(params=[True, False], ids=["patched", "unpatched"])
def run(request: pytest.FixtureRequest, server: Memcached) -> Run:
    start = START.format(patched=request.param, port=server.port, server=server.process.pid)

    def run_program(program: str) -> None:
        command = [sys.executable, "-c", start + textwrap.dedent(program)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0 and not done.stderr, done.stderr

    return run_program


def test_greenlets_take_turns_at_a_lock(run: Run) -> None:
    run("""
        lock, events = caskit.Lock(client, "job", lease=3, wait=10), []
        def work():
            with lock:
                events.append("in")
                gevent.sleep(0.2)
                events.append("out")
        together(work, work)
        assert events == ["in", "out", "in", "out"], events
    """)


def test_no_structure_holds_up_other_greenlets(run: Run) -> None:
    run("""
        likes, table = caskit.Counters(client), caskit.Table(sqlite3.connect(":memory:"), "likes")
        table.set_up()
        threads = list(pathlib.Path(f"/proc/{server}/task").glob("*/stat"))
        def show_cluster():
            try:
                caskit.Cluster(client).show()
            except caskit.NotFoundError:
                pass
        for call in [
            lambda: caskit.RateLimiter(client, "api", "5/1h").hit("ann"),
            lambda: caskit.BloomFilter(client, "seen", capacity=100, error_rate=0.01).add("a"),
            lambda: (likes.add_buffered("a"), likes.flush()),
            lambda: likes.get_or_load(["b"], table),
            lambda: caskit.Carts(client).add("ann", "tea"),
            lambda: caskit.IdGenerator(client, "ids", max_skew=0.01).next(),
            lambda: caskit.Lock(client, "job").acquire(),
            lambda: caskit.Values(client).update("a", lambda _: "b"),
            show_cluster,
        ]:
            os.kill(server, signal.SIGSTOP)
            while any(each.read_text().split()[2] != "T" for each in threads):
                gevent.sleep(0.001)
            waiting = gevent.spawn(call)
            gevent.sleep(0.03)
            assert not waiting.ready()
            os.kill(server, signal.SIGCONT)
            waiting.get()
    """)


def test_a_crowd_shares_few_connections_and_its_functions_may_switch(run: Run) -> None:
    run("""
        values = caskit.Values(client, share_writes=True)
        likes = caskit.Counters(client)
        def append(value):
            gevent.sleep(0)
            likes.get_many(["a"])
            return (value.data or b"") + b"x"
        def work():
            values.update("a", append)
            likes.add_buffered("a")
            likes.flush()
            return len(os.listdir("/proc/self/fd"))
        assert max(together(*[work] * 300)) < 200
        assert (values.get("a").data, likes.get("a").total) == (b"x" * 300, 300)
    """)


def test_a_timeout_leaves_no_lock_held_and_a_lease_renews_itself(run: Run) -> None:
    run("""
        lock = caskit.Lock(client, "job", lease=1, auto_renew=True)
        def wait_a_while():
            with gevent.Timeout(1.3, False), lock:
                raise AssertionError("two holders")
        with lock:
            together(wait_a_while)
        with gevent.Timeout(0.05, False), lock:
            gevent.sleep(10)
        assert lock.inspect().state is caskit.LockState.FREE
    """)


def test_a_worker_that_is_terminated_flushes(run: Run, client: caskit.Client) -> None:
    run("""
        likes = caskit.Counters(client, buffer_age=600)
        def work():
            likes.add_buffered("a")
            os.kill(os.getpid(), signal.SIGTERM)
            gevent.sleep(30)
        worker = multiprocessing.get_context("fork").Process(target=work)
        worker.start()
        worker.join()
        assert worker.exitcode == -signal.SIGTERM
    """)
    assert caskit.Counters(client).get("a").total == 1


def test_reservations_are_renewed_and_survive_a_timeout(run: Run) -> None:
    run("""
        def restore(period):
            gevent.sleep(0.01)
            return 10
        rules = "100/calendar-month,1 concurrent lease 900ms"
        api = caskit.RateLimiter(client, "api", rules, restore=restore)
        with gevent.Timeout(1.5, False), api.reserve("ann", 50) as call:
            call.cost = 5
            gevent.sleep(1.1)
            assert not api.peek("ann")
            gevent.sleep(30)
        assert [quota.remaining for quota in api.peek("ann").quotas] == [85, 1]
    """)
