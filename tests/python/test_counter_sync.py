"""Counters and a table: on sqlite3, and with TEST_POSTGRESQL=1 or TEST_MARIADB=1 on those too."""

import asyncio
import os
import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

import caskit
import caskit.asyncio
from caskit import Client, Table
from servers import Memcached

Connect = Callable[[], Any]
DRIVERS = ["sqlite3", "sqlite3-autocommit"]
if os.environ.get("TEST_POSTGRESQL"):
    DRIVERS += ["psycopg2", "psycopg2-autocommit"]
if os.environ.get("TEST_MARIADB"):
    DRIVERS += ["pymysql"]


@pytest.fixture(scope="module")
def postgresql() -> Iterator[Any]:
    from private_postgresql import PostgreSQL  # Only this needs psycopg2.

    started = PostgreSQL()
    yield started
    started.remove()


@pytest.fixture(scope="module")
def mariadb() -> Iterator[Any]:
    from private_mariadb import MariaDB  # Only this needs PyMySQL.

    started = MariaDB()
    yield started
    started.remove()


@pytest.fixture(params=DRIVERS)
def connect(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Connect]:
    driver, _, autocommit = request.param.partition("-")
    fixture = {"psycopg2": "postgresql", "pymysql": "mariadb"}.get(driver)
    server = request.getfixturevalue(fixture) if fixture else None
    if server:
        server.clear()

    def open_connection() -> Any:
        if server and driver == "pymysql":
            made = server.connect()
        elif server:
            made = server.connect()
            made.autocommit = bool(autocommit)
        else:
            made = sqlite3.connect(tmp_path / "site.db", timeout=30, check_same_thread=False)
            made.isolation_level = None if autocommit else "DEFERRED"
        return opened.enter_context(closing(made))

    with ExitStack() as opened:
        yield open_connection


def sql(connection: Any, statement: str) -> list[Any]:
    cursor = connection.cursor()
    cursor.execute(statement)
    rows = list(cursor.fetchall()) if cursor.description else []
    connection.commit()
    return rows


def stored(connection: Any) -> dict[Any, int]:
    return dict(sql(connection, "SELECT name, total FROM likes"))


def is_idle(connection: Any) -> bool:
    if isinstance(connection, sqlite3.Connection):
        return not connection.in_transaction
    if hasattr(connection, "server_status"):
        return not connection.server_status & 1
    return not connection.info.transaction_status and not connection.notices


def table_on(connection: Any, name: str = "likes", **options: Any) -> Table:
    table = Table(connection, name, **options)
    table.set_up()
    return table


def totals(page: list[caskit.Total]) -> list[int]:
    return [each.total for each in page]


def test_adds_reach_the_table_and_come_back(
    form: Any, client: Client, server: Memcached, connect: Connect
) -> None:
    connection = connect()
    table = table_on(connection)
    writer, syncer = form.Counters(client, track_changes=True), form.Counters(client)
    syncer.sync(table)
    writer.add("a", 5)
    writer.add_buffered("é", -2)
    writer.flush()
    synced = syncer.sync(table)
    assert (synced.changed, synced.written, synced.refused, synced.more) == (2, 2, {}, False)
    assert synced.lag < timedelta(seconds=30)
    assert is_idle(connection)
    assert stored(connect()) == {"a": 5, "é": -2}
    server.ask("flush_all")
    writer.add("a")
    assert totals(syncer.get_or_load(["a", b"none", "a"], table)) == [6, 0, 6]
    assert is_idle(connection)
    assert syncer.sync(table, leave_missing=True).lost == 2
    assert syncer.get_many(["é"]) == [None]
    assert stored(connect()) == {"a": 6, "é": -2}


def test_a_bare_table_of_numbers_is_taken_over(form: Any, client: Client, connect: Connect) -> None:
    connection = connect()
    sql(
        connection, "CREATE TABLE likes (name INTEGER PRIMARY KEY, total INTEGER CHECK (total > 0))"
    )
    sql(connection, "INSERT INTO likes VALUES (1, 100), (2, 1)")
    table = table_on(connection)
    likes = form.Counters(client, track_changes=True)
    for name, delta in (("1", 1), ("2", -5), ("3", 3), ("x", 1), (b"\xff", 1)):
        likes.add(name, delta)
    assert set(likes.sync(table).refused) == {"2", "x", "\udcff"}
    assert is_idle(connection)
    assert stored(connection) == {1: 101, 2: 1, 3: 3}


def test_names_and_table_names_stay_text(
    client: Client, server: Memcached, connect: Connect
) -> None:
    names = ["'); DROP TABLE likes; --", "%s", "%(a)s", "?", ":p1", "{}", "\\", ""]
    for family, name in enumerate(['a"; --', "100% %s ? :p1 {}"]):
        table = table_on(connect(), name)
        likes = caskit.Counters(client, f"family{family}", track_changes=True)
        for each in names:
            likes.add(each, 2)
        assert likes.sync(table).written == len(names)
        server.ask("flush_all")
        assert totals(likes.get_or_load(names, table)) == [2] * len(names)


@pytest.mark.parametrize("paramstyle", ["qmark", "named"])
@pytest.mark.parametrize("as_dict", [False, True])
def test_other_paramstyles_and_row_types(client: Client, paramstyle: str, as_dict: bool) -> None:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = (lambda _, row: dict(enumerate(row))) if as_dict else sqlite3.Row
        table = table_on(connection, "50%", paramstyle=paramstyle)
        likes = caskit.Counters(client, track_changes=True)
        for expected in (1, 2):
            likes.add("a")
            likes.sync(table)
            assert connection.execute('SELECT total FROM "50%"').fetchone()[0] == expected


def test_threads_share_a_table_beside_a_rival(client: Client, connect: Connect) -> None:
    shared, rival = table_on(connect()), table_on(connect())
    likes = caskit.Counters(client, track_changes=True)

    def work(index: int) -> None:
        for name in random.Random(index).choices("abcdef", k=30):
            likes.add(name)
            likes.sync(shared if index else rival)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
    while likes.sync(shared).more:
        pass
    rows = stored(connect())
    assert sum(rows.values()) == 120
    assert totals(likes.get_or_load(rows, shared)) == list(rows.values())


def test_a_drivers_failure_is_the_cause(form: Any, client: Client, connect: Connect) -> None:
    connection = connect()
    table, likes = Table(connection, "likes"), form.Counters(client)
    with pytest.raises(caskit.MismatchError, match="likes") as raised:
        likes.get_or_load(["a"], table)
    assert isinstance(raised.value.__cause__, connection.DatabaseError)
    assert isinstance(raised.value.partial[0], caskit.MismatchError)
    assert is_idle(connection)
    table.set_up()
    holder = connect().cursor()
    holder.execute("BEGIN")
    holder.execute("UPDATE likes_sync SET state = state")
    impatience = {
        "sqlite3": "PRAGMA busy_timeout = 10",
        "psycopg2.extensions": "SET lock_timeout = 10",
        "pymysql.connections": "SET innodb_lock_wait_timeout = 0",
    }
    sql(connection, impatience[type(connection).__module__])
    with pytest.raises(caskit.UnavailableError, match=r"[Ll]ock"):
        likes.sync(table)
    assert is_idle(connection)
    holder.execute("ROLLBACK")
    likes.sync(table)


def test_the_programs_own_transaction_is_left_alone(client: Client, connect: Connect) -> None:
    connection = connect()
    table = table_on(connection)
    cursor = connection.cursor()
    cursor.execute("BEGIN")
    cursor.execute("INSERT INTO likes (name) VALUES ('mine')")
    with pytest.raises(RuntimeError, match="in a transaction"):
        caskit.Counters(client).sync(table)
    assert stored(connect()) == {}
    cursor.execute("COMMIT")
    assert stored(connect()) == {"mine": 0}


def test_an_interrupt_rolls_the_transaction_back(form: Any, client: Client) -> None:
    class Cursor(sqlite3.Cursor):
        def execute(self, statement: str, *parameters: Any) -> Any:
            if statement.startswith("RELEASE") and interrupts:
                raise interrupts.pop()
            return super().execute(statement, *parameters)

    class Connection(sqlite3.Connection):
        def cursor(self, factory: Any = Cursor) -> Any:
            return super().cursor(factory)

    interrupts = [ZeroDivisionError()]
    with closing(sqlite3.connect(":memory:", factory=Connection)) as connection:
        table, likes = table_on(connection), form.Counters(client, track_changes=True)
        likes.add("a")
        with pytest.raises(ZeroDivisionError):
            likes.sync(table)
        assert is_idle(connection) and stored(connection) == {}
        likes.sync(table)
        assert stored(connection) == {"a": 1}


def test_a_function_gets_all_misses_in_one_call(form: Any, client: Client) -> None:
    likes, asked = form.Counters(client), []

    def load(names: list[str]) -> dict[str, int]:
        asked.append(names)
        return {name: int(name) for name in names if name != "7"}

    likes.add("5", 100)
    page = [str(number) for number in range(2500)]
    expected = [{5: 105, 7: 0}.get(number, number) for number in range(2500)]
    assert totals(likes.get_or_load([*page, b"5"], load)) == [*expected, 105]
    assert totals(likes.get_or_load([*page, "2500"], load)) == [*expected, 2500]
    assert likes.get_or_load([], load) == []
    assert asked == [page, ["2500"]]


def test_an_async_loader_lets_the_loop_run(client: Client, server: Memcached) -> None:
    likes = caskit.asyncio.Counters(client, track_changes=True)
    connection = sqlite3.connect(":memory:")
    losses = ["flush_all"]

    async def load(names: list[str]) -> dict[str, Any]:
        if losses:
            server.ask(losses.pop())
        await likes.add("a")
        rows = sql(connection, "SELECT name, total, caskit_checkpoint FROM likes")
        return {row[0]: row[1:] for row in rows}

    async def main() -> list[int]:
        await likes.add("a", 10)
        await likes.sync(table_on(connection))
        server.ask("flush_all")
        return totals(await likes.get_or_load(["a"], load))

    with closing(connection):
        assert asyncio.run(main()) == [12]
    with pytest.raises(TypeError, match="not async"):
        caskit.Counters(client).get_or_load(["a"], load)


def test_a_loader_that_fails_seeds_nothing(form: Any, client: Client) -> None:
    likes = form.Counters(client)
    with pytest.raises(ZeroDivisionError):
        likes.get_or_load(["1"], lambda _: 1 / 0)
    for rows in (None, [("1", 5)], {1: 5}, {"1": "5"}, {"1": 5.5}, {"1": (5,)}):
        with pytest.raises(TypeError):
            likes.get_or_load(["1"], lambda _, rows=rows: rows)
    with pytest.raises(caskit.CorruptValueError):
        likes.get_or_load(["1"], lambda _: {"1": (5, "junk")})
    assert totals(likes.get_or_load(["1"], lambda _: {"1": 5})) == [5]


def test_a_failed_read_is_not_a_miss(form: Any, client: Client, server: Memcached) -> None:
    server.kill()
    likes = form.Counters(client)
    with pytest.raises(caskit.UnavailableError, match=server.address):
        likes.get_many(["a"])
    page = likes.get_or_load(["a", "b"], lambda _: {"a": 7})
    assert [(each.total, each.behind) for each in page] == [(7, True), (0, True)]


def test_bad_input_is_refused(client: Client) -> None:
    with closing(sqlite3.connect(":memory:")) as connection:
        for name in ("", "x" * 59, "a\0b"):
            with pytest.raises(ValueError, match="name"):
                Table(connection, name)
        with pytest.raises(ValueError, match="paramstyle"):
            Table(connection, "likes", paramstyle="dollar")
        with pytest.raises(TypeError, match="DB-API"):
            Table("site.db", "likes")
        with pytest.raises(TypeError, match="Table"):
            caskit.Counters(client).sync(connection)  # type: ignore[arg-type]
        with pytest.raises(ValueError, match="lifetime"):
            caskit.Counters(client, lifetime=60).sync(table_on(connection))
        with pytest.raises(ValueError, match="lifetime"):
            caskit.Counters(client, lifetime=60).get_or_load(["a"], lambda _: {})
        with pytest.raises(ValueError, match="lifetime"):
            caskit.Counters(client, lifetime=60, track_changes=True)


def test_a_list_that_is_changed_back_counts_nothing_twice(
    form: Any, client: Client, connect: Connect, tmp_path: Path
) -> None:
    connection = connect()
    table = table_on(connection)
    other = Memcached(tmp_path)
    try:
        for total, each in enumerate((client, Client(other.address), client), 1):
            likes = form.Counters(each, track_changes=True)
            likes.add("a")
            assert likes.sync(table).missed is None
            assert stored(connection) == {"a": total}
            assert likes.get("a").total == total
    finally:
        other.kill()


def test_counters_with_no_notice_and_no_row_are_found(
    form: Any, client: Client, connect: Connect
) -> None:
    connection = connect()
    likes = form.Counters(client)
    likes.add("short")
    likes.add("long" * 20, 2)
    assert likes.sync(table_on(connection)).written == 2
    assert stored(connection) == {"short": 1, "long" * 20: 2}


def test_a_sync_says_what_it_could_not_find_or_put_back(
    form: Any, client: Client, connect: Connect, tmp_path: Path
) -> None:
    table = table_on(connect())
    likes = form.Counters(client, track_changes=True)
    likes.add("a", 5)
    likes.sync(table)
    small = Memcached(tmp_path, "-X", "-m", "4")
    try:
        likes = form.Counters(Client(small.address))
        synced = likes.sync(table)
        assert synced.left_out == 1
        assert small.address in synced.missed
        assert likes.sync(table).missed == synced.missed
        assert likes.sync(table, accept_missed=True).missed is None
        assert likes.sync(table).missed is None
        assert totals(likes.get_or_load(["a"], table)) == [5]
    finally:
        small.kill()


def test_a_second_table_must_take_the_family_over(
    form: Any, client: Client, connect: Connect
) -> None:
    first, second = table_on(connect()), table_on(connect(), "other")
    likes = form.Counters(client)
    likes.add("a", 5)
    likes.sync(first)
    with pytest.raises(caskit.MismatchError, match=r"another table.*take_over"):
        likes.sync(second)
    assert likes.sync(second, take_over=True).written == 1
    with pytest.raises(caskit.MismatchError, match="another table"):
        likes.sync(first)


def test_a_bad_total_holds_up_no_other(form: Any, client: Client, connect: Connect) -> None:
    connection = connect()
    sql(connection, "CREATE TABLE likes (name VARCHAR(9) PRIMARY KEY, total FLOAT)")
    sql(connection, "INSERT INTO likes VALUES ('half', 1.5)")
    table = table_on(connection)
    likes = form.Counters(client, track_changes=True)
    likes.add("a")
    likes.add("half")
    assert likes.sync(table).refused == {"half": "the row's total is not a 64-bit integer"}
    assert stored(connection)["a"] == 1
    with pytest.raises(caskit.CorruptValueError, match="row half"):
        likes.get_or_load(["half"], table)


def test_a_row_that_rolls_back_is_tried_until_it_is_written(form: Any, client: Client) -> None:
    with closing(sqlite3.connect(":memory:", check_same_thread=False)) as connection:
        table = table_on(connection)
        sql(
            connection,
            "CREATE TRIGGER closed BEFORE INSERT ON likes WHEN NEW.name = 'b' "
            "BEGIN SELECT RAISE(ROLLBACK, 'it is closed'); END",
        )
        likes = form.Counters(client, track_changes=True)
        for name in "abc":
            likes.add(name)
        for _ in range(2):
            assert likes.sync(table).refused == {"b": "it is closed"}
            assert is_idle(connection)
            assert stored(connection) == {"a": 1, "c": 1}
        sql(connection, "DROP TRIGGER closed")
        assert likes.sync(table).refused == {}
        assert stored(connection) == {"a": 1, "b": 1, "c": 1}


def test_a_float_column_takes_only_exact_totals(client: Client, connect: Connect) -> None:
    connection = connect()
    sql(connection, "CREATE TABLE likes (name VARCHAR(9) PRIMARY KEY, total REAL)")
    sql(connection, f"INSERT INTO likes VALUES ('a', 5), ('large', {2**53})")
    table = table_on(connection)
    likes = caskit.Counters(client, track_changes=True)
    likes.add("a")
    likes.add("large", 3)
    assert set(likes.sync(table).refused) == {"large"}
    assert stored(connection)["a"] == 6


def test_a_sites_own_table_is_recounted(
    form: Any, client: Client, server: Memcached, connect: Connect
) -> None:
    site = connect()
    sql(site, "CREATE TABLE posts (id INTEGER PRIMARY KEY, like_count INTEGER)")
    sql(site, "CREATE TABLE post_likes (post_id INTEGER, user_id INTEGER)")
    sql(site, "INSERT INTO posts VALUES (1, 0), (2, 9)")
    columns = {"key_column": "id", "total_column": "like_count"}
    table = table_on(connect(), "posts", **columns, recount_from="post_likes.post_id")
    likes = form.Counters(client)
    likes.sync(table)
    sql(site, "INSERT INTO post_likes VALUES (1, 1), (1, 2)")
    likes.add("1")
    likes.add("deleted")
    assert likes.sync(table).refused == {}
    assert sql(site, "SELECT * FROM posts ORDER BY id") == [(1, 2), (2, 0)]
    assert [(it.total, it.behind) for it in likes.get_or_load(["1"], table)] == [(2, False)]
    server.kill()
    for loader in (table, lambda names: {"1": 2}):
        assert [(it.total, it.behind) for it in likes.get_or_load(["1"], loader)] == [(2, True)]


def test_a_large_total_is_recounted_less_often(client: Client) -> None:
    with closing(sqlite3.connect(":memory:")) as site:
        sql(site, "CREATE TABLE post_likes (post_id TEXT)")
        site.executemany("INSERT INTO post_likes VALUES (?)", [("viral",)] * 300_000 + [("a",)])
        site.commit()
        table = table_on(site, recount_from="post_likes.post_id")
        likes = caskit.Counters(client)
        while likes.sync(table).more:
            pass
        sql(site, "INSERT INTO post_likes VALUES ('viral'), ('a')")
        likes.add("viral")
        likes.add("a")
        synced = likes.sync(table)
        assert (synced.postponed, synced.more) == (1, False)
        assert stored(site) == {"viral": 300_000, "a": 2}
        assert totals(likes.get_or_load(["viral"], table)) == [300_001]
        while likes.sync(table).postponed:
            time.sleep(0.1)
        assert stored(site) == {"viral": 300_001, "a": 2}


def test_a_counter_is_deleted_with_its_row(form: Any, client: Client, connect: Connect) -> None:
    connection = connect()
    table = table_on(connection)
    likes = form.Counters(client)
    for name in "abc":
        likes.add(name, 5)
    likes.delete(["c"])
    likes.sync(table)
    likes.delete(["a"], table)
    likes.sync(table, sweep=True)
    assert likes.get_many(["a", "c"]) == [None, None]
    assert stored(connection) == {"b": 5}
    assert is_idle(connection)
