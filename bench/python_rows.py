"""Counters, locks and carts from Python, beside redis-py with hiredis."""

import importlib
import itertools
import sqlite3
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import caskit
from limits_rows import figures, print_reports, server, server_commands, summarize
from options import is_chosen, read_options

# Debian's mypy insists on stubs for it, which Debian does not have.
redis: Any = importlib.import_module("redis")

Step = Callable[[], object]
PAGE = [f"post{number}" for number in range(50)]
POSTS = [f"post{number}" for number in range(100)]


def synced_table(likes: caskit.Counters) -> caskit.Table:
    table = caskit.Table(sqlite3.connect(":memory:"), "likes")
    table.set_up()
    likes.sync(table)
    return table


def liked_page(client: caskit.Client, peer: Any) -> tuple[Step, Step]:
    likes = caskit.Counters(client, "likes")
    for name in PAGE:
        likes.add(name, 1000)
        peer.incrby(name, 1000)
    return lambda: likes.get_many(PAGE), lambda: [int(it) for it in peer.mget(PAGE)]


def unliked_page(client: caskit.Client, peer: Any) -> tuple[Step, Step]:
    likes = caskit.Counters(client, "likes")
    return lambda: likes.get_many(PAGE), lambda: [int(it or 0) for it in peer.mget(PAGE)]


def unliked_page_with_table(client: caskit.Client, peer: Any) -> tuple[Step, Step]:
    likes = caskit.Counters(client, "likes")
    table = synced_table(likes)
    return lambda: likes.get_or_load(PAGE, table), unliked_page(client, peer)[1]


def tracked_add(client: caskit.Client, peer: Any) -> tuple[Step, Step]:
    likes = caskit.Counters(client, "likes")
    for name in POSTS:
        likes.add(name)
    synced_table(likes)
    names = itertools.cycle(POSTS)
    return lambda: likes.add(next(names)), lambda: peer.incrby(next(names))


def first_add(client: caskit.Client, peer: Any) -> tuple[Step, Step]:
    likes = caskit.Counters(client, "likes")
    names = map(str, itertools.count())
    return lambda: likes.add(next(names)), lambda: peer.incrby(next(names))


def enter_and_leave(lock: AbstractContextManager[object]) -> None:
    with lock:
        pass


def locked_block(client: caskit.Client, peer: Any) -> tuple[Step, Step]:
    # The server is new, so a lock with no history would first wait for a lease.
    enter_and_leave(caskit.Lock(client, "job", guard=False))
    ours, theirs = caskit.Lock(client, "job"), peer.lock("job", timeout=30)
    return lambda: enter_and_leave(ours), lambda: enter_and_leave(theirs)


def large_cart(client: caskit.Client, peer: Any) -> tuple[Step, Step]:
    """Redis has a hash of quantities, and one of prices."""
    carts, skus = caskit.Carts(client), [f"sku{number}" for number in range(1000)]
    carts.create("ann", [caskit.CartLine(sku, 2, 450) for sku in skus])
    peer.hset("quantities", mapping=dict.fromkeys(skus, 2))
    peer.hset("prices", mapping=dict.fromkeys(skus, 450))

    def read_hashes() -> list[tuple[str, int, int]]:
        quantities, prices = peer.pipeline().hgetall("quantities").hgetall("prices").execute()
        return [(sku.decode(), int(count), int(prices[sku])) for sku, count in quantities.items()]

    return lambda: carts.read("ann"), read_hashes


@dataclass(frozen=True)
class Row:
    name: str
    prepare: Callable[[caskit.Client, Any], tuple[Step, Step]]
    aim: float
    distant: bool = False


ROWS = [
    Row("Python counter read, 50 totals", liked_page, 0.7),
    Row("Python counter read, 50 with no likes, given the table", unliked_page_with_table, 0.6),
    Row("Python counter read, 50 with no likes, without it", unliked_page, 0.6),
    Row("Python counter add, in a family that is synced", tracked_add, 0.85),
    Row("Python counter, first add to a new one, at 500 µs", first_add, 0.45, distant=True),
    Row("Python lock, a `with` block", locked_block, 1.0),
    Row("Python cart read, 1,000 lines", large_cart, 1.0),
]


def measure(step: Step, seconds: float) -> dict[str, float]:
    step()
    times = [time.perf_counter()]
    while times[-1] < times[0] + seconds:
        step()
        times.append(time.perf_counter())
    durations = [after - before for before, after in itertools.pairwise(times)]
    return figures(durations, len(durations) / sum(durations))


def compare(row: Row, redis_program: str, runs: int, seconds: float) -> dict[str, Any]:
    memcached, other = server_commands(redis_program)
    with server(memcached, row.distant) as ours, server(other, row.distant) as theirs:
        steps = row.prepare(caskit.Client(ours), redis.Redis.from_url(f"redis://{theirs}"))
        pairs = [[measure(step, seconds) for step in steps] for _ in range(runs)]
    return {"work": row.name, **summarize(pairs, "redis-py"), "aim": row.aim}


def main() -> None:
    options = read_options()
    rows = [row for row in ROWS if is_chosen(options, row.name, row.distant, row.aim)]
    reports = (compare(row, options.redis, options.runs, options.ms / 1000) for row in rows)
    title = f"Calls from Python\n\nBeside redis-py {redis.__version__}:"
    print_reports(title, reports, options.json)


if __name__ == "__main__":
    main()
