"""What the rows of nginx and of `caskit serve` share: a run of wrk, and their table."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

CONNECTIONS = 64


@dataclass
class Run:
    per_second: float
    p99_us: float


def load(url: str, keys: int, seconds: int, log: Callable[[], str], body: str = "") -> Run:
    """With a body it posts that, with each key in place of KEY."""
    output = subprocess.check_output(
        ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "20s", "-s",
         Path(__file__).with_suffix(".lua"), url, "--", str(keys), body], text=True)
    requests, faults, duration_us, p99_us = map(int, output.splitlines()[-1].split())
    if faults > 0 or requests == 0:
        raise SystemExit(f"{url}: {faults} of {requests} failed\n{log()}")
    return Run(requests * 1e6 / duration_us, p99_us)


def report(title: str, peer_title: str, aims: dict[str, float | None], peer: str,
           rounds: list[dict[str, Run]], as_json: bool) -> None:
    """Prints the rows that `aims` names. Each round has one run of them and of the peer."""
    if not as_json:
        print(f"\n### {title}\n\n| Work | Requests/s | p99 µs | Ratio to {peer_title} | Aim |")
        print("|---|--:|--:|--:|--:|")
    for name, aim in aims.items():
        per_second = median(runs[name].per_second for runs in rounds)
        p99_us = median(runs[name].p99_us for runs in rounds)
        ratio = median(runs[name].per_second / runs[peer].per_second for runs in rounds)
        if as_json:
            figures = {"work": name, "per_second": round(per_second, 1), "p99_us": p99_us,
                       "ratio": round(ratio, 3), **({"aim": aim} if aim else {})}
            print(json.dumps(figures, separators=(",", ":")))
        else:
            verdict = f"{aim}{', missed' if ratio < aim else ''}" if aim else ""
            print(f"| {name} | {per_second / 1000:.1f}k | {p99_us:.0f} | {ratio:.2f} | {verdict} |")
