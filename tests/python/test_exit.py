"""Buffered adds arrive however a process ends, short of a crash."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

import caskit
from caskit import Client
from servers import Memcached

PROGRAM = """
import asyncio, atexit, ctypes, multiprocessing, os, signal, threading, time
from concurrent.futures import ProcessPoolExecutor

def add(_=None):
    likes.add_buffered("a")

{before_import}
import caskit, caskit.asyncio
client = caskit.Client({address!r})
likes = caskit.Counters(client, buffer_age=600)

def stay(kept):
    threading.Thread(target=lambda _: time.sleep(600), args=(kept,), daemon=True).start()

def add_and_stay():
    add()
    stay(likes)

def await_add_and_stay():
    awaited = caskit.asyncio.Counters(client, buffer_age=600)
    asyncio.run(awaited.add_buffered("a"))
    stay(awaited)

def stop_amid_a_flush():
    awaited, loop = caskit.asyncio.Counters(client), asyncio.new_event_loop()
    loop.run_until_complete(awaited.add_buffered("a"))
    stay(loop.create_task(awaited.flush()))
    for _ in range(2):
        loop.call_soon(loop.stop)
        loop.run_forever()

def add_now_and_later():
    add()
    threading.Timer(0.1, add).start()

def add_and_hang(added):
    add()
    added.set()
    mutex = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.PyDLL(None).pthread_mutex_lock(mutex)  # It keeps the GIL.

def add_and_handle_sigterm(added):
    signal.signal(signal.SIGTERM, lambda *_: exit(7))
    add()
    added.set()
    while True:
        time.sleep(0.01)

def terminate(target):
    added = multiprocessing.Event()
    worker = multiprocessing.Process(target=target, args=(added,))
    worker.start()
    added.wait()
    worker.terminate()
    worker.join(30)
    print(worker.exitcode)
    worker.kill()

if __name__ == "__main__":
    multiprocessing.set_start_method({method!r})
    {main}
"""


def run(
    server: Memcached, folder: Path, main: str, method: str = "fork", before_import: str = ""
) -> subprocess.CompletedProcess[str]:
    path = folder / "program.py"
    path.write_text(
        PROGRAM.format(
            address=server.address, main=main, method=method, before_import=before_import
        )
    )
    return subprocess.run(
        [sys.executable, path], capture_output=True, text=True, timeout=60, check=True
    )


def total(client: Client) -> int:
    (found,) = caskit.Counters(client).get_many(["a"])
    return found.total if found else 0


@pytest.mark.parametrize("main", ["add_and_stay()", "await_add_and_stay()", "stop_amid_a_flush()"])
def test_a_daemon_thread_holds_no_add_back(
    server: Memcached, client: Client, tmp_path: Path, main: str
) -> None:
    assert run(server, tmp_path, main).stderr == ""
    assert total(client) == 1


def test_an_add_after_the_last_flush_arrives(
    server: Memcached, client: Client, tmp_path: Path
) -> None:
    run(server, tmp_path, "add_and_stay()", before_import="atexit.register(add)")
    assert total(client) == 2


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
@pytest.mark.parametrize(
    ("main", "adds"),
    [
        ("worker = multiprocessing.Process(target=add_now_and_later); worker.start()", 2),
        ("with multiprocessing.Pool(2) as pool: pool.map(add, range(100))", 100),
        ("with multiprocessing.Pool(2, maxtasksperchild=1) as pool: pool.map(add, 'abc')", 3),
        ("with ProcessPoolExecutor(2) as pool: list(pool.map(add, range(100)))", 100),
    ],
)
def test_a_workers_adds_arrive_once(
    server: Memcached, client: Client, tmp_path: Path, method: str, main: str, adds: int
) -> None:
    assert run(server, tmp_path, f"add()\n    {main}", method).stderr == ""
    assert total(client) == 1 + adds


def test_sigterm_still_ends_a_worker_that_hangs(server: Memcached, tmp_path: Path) -> None:
    assert int(run(server, tmp_path, "terminate(add_and_hang)").stdout) == -signal.SIGTERM


def test_a_worker_keeps_its_own_handler(server: Memcached, client: Client, tmp_path: Path) -> None:
    assert int(run(server, tmp_path, "terminate(add_and_handle_sigterm)").stdout) == 7
    assert total(client) == 1


@pytest.mark.parametrize("main", ["add_and_stay()", "add(); del likes"])
def test_adds_that_cannot_be_sent_are_reported(
    server: Memcached, tmp_path: Path, main: str
) -> None:
    server.kill()
    assert "buffered adds may be lost" in run(server, tmp_path, main).stderr
