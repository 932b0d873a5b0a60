"""A release stores counters, their change feed and their tables, and today's build goes on."""

import sqlite3
from collections import Counter
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from private_postgresql import PostgreSQL

from builds import Build, agree, expect, since

# Names with bytes that a key escapes, and one that is long enough to be hashed.
ODD_NAMES = ["a:b%c#d", "caf\u00e9 \t", "x" * 66]


def quoted(names: list[str]) -> str:
    return " ".join(f"'{name}'" for name in names)


def case_keys_and_their_servers(old: Build, new: Build) -> None:
    names = [*ODD_NAMES, *(f"name{index}" for index in range(100))]
    where = "--namespace 'shop: 1' --family 'likes%'"
    old.run(f"counter feed {where}", lines=names)
    new.prints(f"counter get {where} {quoted(names)}", "\n".join("1" for _ in names))


def case_counter_shards_and_merges(old: Build, new: Build) -> None:
    old.run("counter add c -1000 --shards 4")
    client = old.start_client()
    for _ in range(50):
        client.ask("count c 2")
    old.prints("counter merge c", "-900 0 1")
    old.run("counter add c 5")
    agree(old, new, "counter get c")
    new.prints("counter get c --merged", "-900")
    new.run("counter add c 2000 --shards 8")
    new.reports("counter merge c", total=1105, n=2, shards=8, lost=False)


def case_a_counter_through_loss_and_restore(old: Build, new: Build) -> None:
    for name in "lost", "restored":
        old.run(f"counter add {name} 7 --shards 2")
        old.prints(f"counter merge {name}", "7 0 1")
        old.site.evict(f"ck::count:default:{name}:1")
        old.prints(f"counter merge {name}", "7 0 2", exits=4)
    old.prints("counter restore restored 100 --epoch 3", "100 3 0")

    new.prints("counter get lost", "7", exits=4)
    new.prints("counter restore lost 100 --epoch 3", "100 3 0")
    new.run("counter restore restored 1 --epoch 2", exits=3)
    new.run("counter add restored")
    new.prints("counter merge restored", "101 3 1")


@since("1.1.0")
def case_a_counter_that_a_loader_has_seeded(old: Build, new: Build) -> None:
    old.run("counter add c 7")
    expect(old.start_client().ask("load c 100"), "107", "the loaded total")
    agree(old, new, "counter get c")
    new.run("counter add c 1 --shards 2")
    expect(new.start_client().ask("load c 100"), "108", "the total, which has its row already")


@since("1.1.0")
def case_a_counter_made_while_a_server_was_down(old: Build, new: Build) -> None:
    site, client = old.site, old.start_client()
    for name in (f"c{index}" for index in count()):
        key = f"ck::count:default:{name}"
        old.run(f"counter add {name} 0 --shards 2")
        client.ask(f"count {name} merge")
        for _ in range(2):
            client.ask(f"count {name} 50")
        distant = Path(site.socket_with(f"{key}:1"))
        if str(distant) not in (site.socket_with(key), site.socket_with(f"{key}:0")):
            break
    site.evict(key)
    site.evict(f"{key}:0")
    hidden = distant.rename(site.directory / "hidden")
    old.run(f"counter add {name} 1")
    hidden.rename(distant)

    new.prints(f"counter get {name}", "51", exits=4)
    new.prints(f"counter merge {name}", "51 0 1", exits=4)


def continue_table(old: Build, new: Build, url: str, connection: Any) -> None:
    """Each family is left in another state, and has a table of its own."""
    names = [*ODD_NAMES, *(f"post{index}" for index in range(20))]
    totals: dict[str, Counter[str]] = {
        family: Counter() for family in ("unsynced", "behind", "seeded", "rebased", "lost")}

    def add(build: Build, family: str, lines: list[str]) -> None:
        build.run(f"counter feed --family {family} --track-changes", lines=lines)
        totals[family].update(lines)

    def place(family: str) -> str:
        return f"--family {family} --database '{url}' --table {family}"

    def sync(build: Build, family: str) -> None:
        build.run(f"counter sync {place(family)} --once")
        with closing(connection.cursor()) as cursor:
            cursor.execute(f"SELECT name, total FROM {family}")
            expect(dict(cursor.fetchall()), dict(totals[family]), f"the rows of {family}")

    # The release has put these back from their rows, after a loss of everything.
    add(old, "seeded", names * 3)
    sync(old, "seeded")
    old.site.tell_servers("flush_all")
    add(old, "seeded", names[:10])
    for family in "behind", "rebased", "lost":
        add(old, family, names * 3)
    for family in "seeded", "behind", "rebased", "lost":
        sync(old, family)
    # A row has these shards already, though it does not know their new base.
    old.site.evict("ck::count:rebased:post1")
    for key in "post1", "post1:0":
        old.site.evict(f"ck::count:lost:{key}")
    # Only the change feed tells of these adds, and of the new counter.
    for family in totals:
        add(old, family, [*names[:5], "post1", "late"])

    for family in totals:
        sync(new, family)
        add(new, family, names[2:8])
        sync(new, family)
        new.prints(f"counter get {place(family)} {quoted(list(totals[family]))}",
                   "\n".join(map(str, totals[family].values())))


@since("1.1.0")
def case_a_server_returns_that_a_row_has_forgotten(old: Build, new: Build) -> None:
    place = "--database sqlite:site.db --table likes"
    first, second = old.site.servers.split(",")[:2]
    for server in first, second:
        old.servers = server
        old.run("counter add c 5 --track-changes")
        old.run(f"counter sync {place} --once")
    for server, exits in (second, 0), (first, 4):
        new.servers = server
        new.run(f"counter sync {place} --once", exits=exits)
        new.prints(f"counter get c {place}", "10")


@since("1.1.0")
def case_tables_in_sqlite(old: Build, new: Build) -> None:
    with closing(sqlite3.connect(old.site.directory / "site.db")) as connection:
        continue_table(old, new, "sqlite:site.db", connection)


@since("1.1.0")
def case_tables_in_postgresql(old: Build, new: Build) -> None:
    server = PostgreSQL()
    old.site.cleanup.callback(server.remove)
    with closing(server.connect()) as connection:
        connection.autocommit = True
        continue_table(old, new, server.url(), connection)
