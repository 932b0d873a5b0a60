"""Python's `limits` on caskit, beside `limits` on Redis."""

import getpass
import json
import multiprocessing
import os
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import limits
import limits.strategies

import caskit.limits  # noqa: F401 (It registers caskit://.)
from options import is_chosen, reach, read_options
from private_servers import free_port, start_server


@dataclass(frozen=True)
class Row:
    name: str
    strategy: str = "moving-window"
    processes: int = 1
    subjects: int = 1000
    limit: str = "100/minute"
    new_subjects: bool = False
    reads_stats: bool = False
    distant: bool = False
    aim: float | None = None


ROWS = [
    Row("Python limits, moving window, 1 process", aim=1.5),
    Row("Python limits, moving window, 4 processes", processes=4, aim=1.5),
    Row("Python limits, moving window, 4 processes, at 500 µs", processes=4, distant=True),
    Row(
        "Python limits, moving window, 4 processes, one subject",
        processes=4,
        subjects=1,
        limit="10000000/minute",
    ),
    Row("Python limits, moving window, a new subject each time", new_subjects=True, aim=0.9),
    Row("Python limits, moving window, with stats for headers", reads_stats=True),
    Row("Python limits, fixed window, 1 process", strategy="fixed-window"),
    Row(
        "Python limits, fixed window (Flask-Limiter's default), 4 processes, one subject",
        strategy="fixed-window",
        processes=4,
        subjects=1,
        limit="10000000/minute",
        aim=1.0,
    ),
]


@contextmanager
def server(command: list[str], distant: bool) -> Iterator[str]:
    """Starts the command with a free port after it, and gives its address."""
    port = free_port()
    with start_server([*command, str(port)], "127.0.0.1", port, Path(os.devnull)) as process:
        try:
            with reach(port, distant) as address:
                yield address
        finally:
            process.kill()


def work(row: Row, uri: str, index: int, start: Any, seconds: float) -> list[float]:
    """Returns the time of each step. Before the first, it hits its share of the subjects."""
    storage: Any = limits.storage.storage_from_string(uri)
    limiter = limits.strategies.STRATEGIES[row.strategy](storage)
    item = limits.parse(row.limit)
    subjects = [f"user-{number}" for number in range(row.subjects)]
    for number in range(index % row.subjects, row.subjects, row.processes):
        limiter.hit(item, subjects[number])
    start.wait()
    durations: list[float] = []
    offset = index * len(subjects) // row.processes
    now = time.perf_counter()
    end = now + seconds
    while now < end:
        subject = subjects[(offset + len(durations)) % len(subjects)]
        if row.new_subjects:
            subject = f"visitor-{index}-{len(durations)}"
        if not limiter.hit(item, subject):
            raise RuntimeError("a hit was refused: use a shorter run")
        if row.reads_stats:
            limiter.get_window_stats(item, subject)
        before, now = now, time.perf_counter()
        durations.append(now - before)
    return durations


def measure(row: Row, scheme: str, command: list[str], seconds: float) -> dict[str, float]:
    forking = multiprocessing.get_context("fork")
    manager: Any = forking.Manager()
    with manager, forking.Pool(row.processes) as pool, server(command, row.distant) as address:
        start = manager.Barrier(row.processes, timeout=60)
        jobs = [(row, f"{scheme}://{address}", n, start, seconds) for n in range(row.processes)]
        results = pool.starmap(work, jobs, chunksize=1)
    durations = [duration for each in results for duration in each]
    return figures(durations, sum(len(each) / sum(each) for each in results))


def figures(durations: list[float], per_second: float) -> dict[str, float]:
    ordered = sorted(durations)
    return {
        "per_second": per_second,
        "p50_us": ordered[len(ordered) // 2] * 1e6,
        "p99_us": ordered[len(ordered) * 99 // 100] * 1e6,
    }


def server_commands(redis_program: str) -> tuple[list[str], list[str]]:
    """memcached's and Redis's, each up to the port."""
    return (
        ["memcached", "-u", getpass.getuser(), "-t", "2", "-l", "127.0.0.1", "-p"],
        [redis_program, "--bind", "127.0.0.1", "--appendonly", "no", "--save", "", "--port"],
    )


def summarize(pairs: Sequence[Sequence[dict[str, float]]], peer_name: str) -> dict[str, Any]:
    """Each pair has one run of caskit, and one of the peer."""
    ours, peer = (
        {name: round(statistics.median(run[name] for run in side), 1) for name in side[0]}
        for side in zip(*pairs, strict=True)
    )
    ratio = statistics.median(first["per_second"] / second["per_second"] for first, second in pairs)
    return {**ours, "peer": {"name": peer_name, **peer}, "ratio": round(ratio, 3)}


def compare(row: Row, redis_program: str, runs: int, seconds: float) -> dict[str, Any]:
    memcached, redis = server_commands(redis_program)
    pairs = [
        (measure(row, "caskit", memcached, seconds), measure(row, "redis", redis, seconds))
        for _ in range(runs)
    ]
    report = {"work": row.name, **summarize(pairs, "limits on Redis")}
    return report | ({"aim": row.aim} if row.aim else {})


def table_line(report: dict[str, Any]) -> str:
    peer, aim = report["peer"], report.get("aim", 0)
    cells = [
        report["work"],
        *(f"{report[name]:.0f}" for name in ("per_second", "p50_us", "p99_us")),
        *(f"{peer[name]:.0f}" for name in ("per_second", "p99_us")),
        f"{report['ratio']:.2f}",
        f"{aim or ''}{', missed' if report['ratio'] < aim else ''}",
    ]
    return f"| {' | '.join(cells)} |"


def print_reports(title: str, reports: Iterable[dict[str, Any]], as_json: bool) -> None:
    for number, report in enumerate(reports):
        if number == 0 and not as_json:
            print(f"\n### {title}\n")
            print("| Work | Ops/s | p50 µs | p99 µs | Redis's ops/s | Its p99 µs | Ratio | Aim |")
            print("|---|--:|--:|--:|--:|--:|--:|--:|")
        line = json.dumps(report, separators=(",", ":")) if as_json else table_line(report)
        print(line, flush=True)


def main() -> None:
    options = read_options()
    rows = [row for row in ROWS if is_chosen(options, row.name, row.distant, row.aim)]
    reports = (compare(row, options.redis, options.runs, options.ms / 1000) for row in rows)
    title = f"Python\n\nWith limits {limits.__version__}:"
    print_reports(title, reports, options.json)


if __name__ == "__main__":
    main()
