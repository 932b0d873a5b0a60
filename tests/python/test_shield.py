"""Filters with a source and, with TEST_POSTGRESQL=1, the shield's example on PostgreSQL."""

import asyncio
import multiprocessing
import os
import random
import runpy
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import pytest

import caskit
import caskit.asyncio
from caskit import Answer, Client
from private_servers import wait_until
from servers import ROOT, Memcached

ROWS = [f"row{number}" for number in range(1000)]
SETTINGS: dict[str, Any] = {"capacity": 2000, "error_rate": 1e-9}
CHAOS_S = float(os.environ.get("TEST_SHIELD_SECONDS", "4"))


def test_a_worker_fills_the_filter_again_after_a_restart(client: Client, server: Memcached) -> None:
    rows = caskit.BloomFilter(client, "rows", source=lambda: ROWS, **SETTINGS)
    for _ in range(2):
        assert all(rows.may_contain_many(ROWS))
        wait_until(lambda: not rows.may_contain("stranger"), "the fill")
        assert set(rows.check_many(ROWS)) == {Answer.PRESENT}
        server.kill()
        assert rows.may_contain("stranger") and rows.may_contain_many(["a", "b"]) == [True, True]
        server.start()


def test_one_worker_fills_while_all_go_on(client: Client) -> None:
    scans, may_end = [], threading.Event()

    def source() -> Iterator[str]:
        scans.append(1)
        may_end.wait(30)
        yield from ROWS

    workers = [caskit.BloomFilter(client, "rows", source=source, **SETTINGS) for _ in range(5)]
    assert [each.check("stranger") for each in workers] == [Answer.UNKNOWN] * 5
    wait_until(lambda: scans, "the scan")
    assert workers[0].add("late") is Answer.UNKNOWN
    may_end.set()
    wait_until(lambda: not workers[4].may_contain_many(["stranger", *ROWS])[0], "the fill")
    assert workers[4].check("late") is Answer.PRESENT and len(scans) == 1


def test_a_source_that_fails_heals_nothing_and_is_tried_again(
    client: Client, caplog: pytest.LogCaptureFixture
) -> None:
    failures = [OSError("the database is down")] * 2

    def source() -> Iterator[str]:
        yield from ROWS[:500]
        if failures:
            raise failures.pop()
        yield from ROWS[500:]

    rows = caskit.BloomFilter(client, "rows", source=source, **SETTINGS)
    with pytest.raises(OSError, match="is down"):
        rows.fill()
    wait_until(lambda: not rows.may_contain_many(["stranger", *ROWS])[0], "the fill")
    assert all(rows.may_contain_many(ROWS)) and "the database is down" in caplog.text


def test_an_iterator_that_was_read_before_is_not_taken_for_an_empty_source(client: Client) -> None:
    def scan() -> Iterator[str]:
        yield from ROWS[:500]
        raise OSError("the database is down")

    only_scan = scan()
    rows = caskit.BloomFilter(client, "rows", source=lambda: only_scan, **SETTINGS)
    with pytest.raises(OSError, match="is down"):
        rows.fill()
    for _ in range(2):
        with pytest.raises(TypeError, match="same iterator"):
            rows.fill()
    assert all(rows.may_contain_many(ROWS))


def test_a_source_that_trickles_keeps_its_claim(client: Client, server: Memcached) -> None:
    def count_touches() -> int:
        return int(server.ask("stats", b"END\r\n").split("cmd_touch")[1].split()[0])

    def source() -> Iterator[str]:
        for row in ROWS[:5]:
            time.sleep(0.3)
            yield row
        touches.append(count_touches())

    touches = [count_touches()]
    caskit.BloomFilter(client, "rows", source=source, **SETTINGS).fill()
    assert touches[1] > touches[0]


def test_a_shield_with_the_wrong_settings_says_so_once(
    form: Any, client: Client, caplog: pytest.LogCaptureFixture
) -> None:
    form.BloomFilter(client, "rows", source=lambda: ROWS, **SETTINGS).open()
    for call, asked in ("may_contain", "a"), ("may_contain_many", ["a"]):
        caplog.clear()
        rows = form.BloomFilter(client, "rows", source=lambda: ROWS, capacity=5, error_rate=0.1)
        for _ in range(2):
            assert getattr(rows, call)(asked) in (True, [True])
        assert caplog.text.count("other settings") == 1


def test_a_coroutine_is_told_to_yield_its_items(client: Client) -> None:
    async def fetch_all() -> list[str]:
        return ROWS

    source: Any
    for source in fetch_all, ROWS:
        with pytest.raises(TypeError, match="must yield") as raised:
            caskit.asyncio.BloomFilter(client, "rows", source=source, **SETTINGS)
        assert len(str(raised.value)) < 200


def test_the_asyncio_form_fills_in_a_task(client: Client) -> None:
    async def source() -> AsyncIterator[str]:
        for row in ROWS:
            await asyncio.sleep(0)
            yield row

    async def use() -> None:
        rows = caskit.asyncio.BloomFilter(client, "rows", source=source, **SETTINGS)
        while await rows.may_contain("stranger"):
            await asyncio.sleep(0.01)
        assert set(await rows.check_many(ROWS)) == {Answer.PRESENT}

    asyncio.run(asyncio.wait_for(use(), 30))


def test_a_filter_that_began_empty_is_not_trusted(form: Any, client: Client) -> None:
    form.BloomFilter(client, "rows", **SETTINGS).open()
    for settings in SETTINGS, {}:
        rows = form.BloomFilter(client, "rows", source=lambda: ROWS, **settings)
        assert rows.may_contain(ROWS[0])
        with pytest.raises(caskit.MismatchError, match="without a source"):
            rows.add("a")
    with pytest.raises(TypeError):
        form.BloomFilter(client, "other", source=lambda: "row", **SETTINGS).fill()


def test_a_worker_goes_on_when_its_filter_is_made_anew(
    form: Any, client: Client, server: Memcached
) -> None:
    worker = form.BloomFilter(client, "seen", **SETTINGS)
    worker.add("a")
    server.ask("flush_all")
    form.BloomFilter(client, "seen", **SETTINGS).add("b")
    with pytest.raises(caskit.StateLostError, match="replaced"):
        worker.add("a")
    assert worker.add_many(["a", "b"]) == [Answer.NEW, Answer.SEEN]


@pytest.fixture(scope="module")
def postgresql() -> Iterator[Any]:
    if not os.environ.get("TEST_POSTGRESQL"):
        pytest.skip("needs TEST_POSTGRESQL=1")
    from private_postgresql import PostgreSQL  # Only this needs psycopg2.

    started = PostgreSQL()
    yield started
    started.remove()


@pytest.fixture
def url(postgresql: Any) -> str:
    with closing(postgresql.connect()) as database, database:
        database.cursor().execute(
            "DROP TABLE IF EXISTS users; CREATE TABLE users (email text PRIMARY KEY);"
            "INSERT INTO users SELECT 'row' || n FROM generate_series(0, 999) n"
        )
    return str(postgresql.url())


def open_users(address: str, url: str) -> Any:
    example = runpy.run_path(str(ROOT / "examples/python/shield.py"))
    return example["Users"](Client(address), url, capacity=60_000)


def test_a_fill_waits_for_a_row_whose_add_was_lost(url: str, server: Memcached) -> None:
    users = open_users(server.address, url)
    users.emails.fill()
    with closing(users.database), users.database, users.database.cursor() as cursor:
        cursor.execute("INSERT INTO users VALUES ('slow')")
        users.emails.add("slow")
        server.ask("flush_all")
        filler = threading.Thread(target=users.emails.fill)
        filler.start()
        filler.join(0.5)
    filler.join()
    assert users.emails.check_many(["slow", "stranger"]) == [Answer.PRESENT, Answer.ABSENT]


def work(address: str, url: str, name: str, stop: Any, tallies: Any) -> None:
    """Inserts rows and looks up those of all workers. It starts anew at times, as on a deploy."""
    inserted = denied = shielded = 0
    users = open_users(address, url)
    while not stop.is_set():
        if random.random() < 0.002:
            users.database.close()
            users = open_users(address, url)
        with suppress(caskit.Error):
            users.insert(f"{name}-{inserted}")
            inserted += 1
        with users.database, users.database.cursor() as cursor:
            cursor.execute("SELECT email FROM users ORDER BY ctid DESC LIMIT 20")
            committed = [email for (email,) in cursor] + random.sample(ROWS, 5)
        denied += users.emails.may_contain_many(committed).count(False)
        denied += not users.exists(committed[0])
        shielded += not users.emails.may_contain(f"stranger-{random.random()}")
    tallies.put((inserted, denied, shielded))


def restart(server: Memcached) -> None:
    server.kill()
    server.start()


def evict_by_flood(server: Memcached) -> None:
    """Another program's items have the size of the pages, and more of them come than fit."""
    flood = "".join(f"set other:{n} 0 0 1500 noreply\r\n{'x' * 1500}\r\n" for n in range(3000))
    server.ask(f"{flood}version")
    assert server.stat("evictions") > 0


def lose_some_keys(server: Memcached) -> None:
    keys = server.keys()
    for key in random.sample(keys, len(keys) // 5):
        server.ask(f"delete {key}")


def test_no_committed_row_is_denied_while_memcached_restarts_and_evicts(
    url: str, tmp_path: Path
) -> None:
    processes = multiprocessing.get_context("fork")
    stop, tallies = processes.Event(), processes.Queue()
    with closing(Memcached(tmp_path, "-m", "2", "-I", "512k")) as server:
        workers = [
            processes.Process(target=work, args=(server.address, url, name, stop, tallies))
            for name in "abcd"
        ]
        for each in workers:
            each.start()
        try:
            # It has no source of its own, so only the workers can fill the filter.
            watcher = caskit.BloomFilter(Client(server.address), "users")
            strangers = [f"stranger{number}" for number in range(1000)]

            def is_filled() -> bool:
                """The fill ends with the workers, so no page may be left to it."""
                try:
                    answers = watcher.check_many(strangers)
                except caskit.Error:
                    return False
                return Answer.UNKNOWN not in answers and answers.count(Answer.PRESENT) < 20

            until = time.monotonic() + CHAOS_S
            while time.monotonic() < until:
                for fault in restart, evict_by_flood, lose_some_keys:
                    fault(server)
                    time.sleep(random.uniform(0, 0.8))
            restart(server)
            wait_until(is_filled, "the fill")
        finally:
            stop.set()
            results = [tallies.get(timeout=30) for _ in workers]
            for each in workers:
                each.join()
        inserted, denied, shielded = map(sum, zip(*results, strict=True))
        print(f"{inserted} rows inserted, {shielded} queries saved")
        assert denied == 0 and inserted > 0 and shielded > 0
        with closing(open_users(server.address, url).database) as database:
            cursor = database.cursor()
            cursor.execute("SELECT email FROM users")
            assert set(watcher.check_many(email for (email,) in cursor)) == {Answer.PRESENT}
