"""The benchmark's nginx rows: no limit, limit_req and caskit_limit, under wrk."""

import json
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from options import is_chosen, reach, read_options
from private_servers import Memcached, Nginx

CONNECTIONS = 64
WORKERS = 2
ROOT = Path(__file__).resolve().parent.parent
WRK_SCRIPT = ROOT / "bench/nginx_load.lua"

# No limit is ever reached, so every request does the work of an admission.
LIMIT = "caskit_limit name=key key=$arg_key rules=1000000000/1m;"
ZONE = "limit_req_zone $arg_key zone=keys:10m rate=1000000r/s;"
LIMIT_REQ = "limit_req zone=keys burst=1000000 nodelay;"


@dataclass
class Row:
    name: str
    directives: str
    keys: int = 1000
    distant: bool = False
    aim: float | None = None


PEER = Row("nginx, limit_req, 1,000 keys", LIMIT_REQ)
ROWS = [
    Row("nginx, no limit", ""),
    PEER,
    Row("nginx, caskit_limit, 1,000 keys", LIMIT, aim=0.5),
    Row("nginx, caskit_limit, one key", LIMIT, keys=1, aim=0.5),
    Row("nginx, caskit_limit, 1,000 keys, at 500 µs", LIMIT, distant=True),
    Row("nginx, caskit_limit, one key, at 500 µs", LIMIT, keys=1, distant=True),
    Row("nginx, caskit_limit, 1,000 keys and one for all",
        LIMIT + "caskit_limit name=all key=all rules=1000000000/1m;"),
]


@dataclass
class Run:
    per_second: float
    p99_us: float


def measure(row: Row, module: Path, seconds: int) -> Run:
    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        memcached = Memcached(directory)
        cleanup.callback(memcached.kill)
        address = cleanup.enter_context(reach(memcached.port, row.distant))
        # Closed, so that a failure cannot pass for a fast admission.
        nginx = Nginx(directory, module, f"location / {{ {row.directives} empty_gif; }}",
                      f"caskit_servers {address}; caskit_timeout 10s; {ZONE} "
                      "caskit_limit_on_failure closed; keepalive_requests 1000000;",
                      workers=WORKERS)
        nginx.start()
        cleanup.callback(nginx.stop)
        output = subprocess.check_output(
            ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--timeout", "20s", "-s",
             WRK_SCRIPT, f"http://127.0.0.1:{nginx.port}", "--", str(row.keys)], text=True)
        requests, faults, duration_us, p99_us = map(int, output.splitlines()[-1].split())
        if faults > 0 or requests == 0:
            raise SystemExit(f"{row.name}: {faults} of {requests} failed\n{nginx.errors()}")
    return Run(requests * 1e6 / duration_us, p99_us)


def report(row: Row, runs: list[Run], peer_runs: list[Run], as_json: bool) -> None:
    per_second = median(run.per_second for run in runs)
    p99_us = median(run.p99_us for run in runs)
    ratio = median(ours.per_second / theirs.per_second for ours, theirs in zip(runs, peer_runs))
    if as_json:
        figures = {"work": row.name, "per_second": round(per_second, 1), "p99_us": p99_us,
                   "ratio": round(ratio, 3), **({"aim": row.aim} if row.aim else {})}
        print(json.dumps(figures, separators=(",", ":")))
    else:
        aim = f"{row.aim}{', missed' if ratio < row.aim else ''}" if row.aim else ""
        print(f"| {row.name} | {per_second / 1000:.1f}k | {p99_us:.0f} | {ratio:.2f} | {aim} |")


def main() -> None:
    options = read_options()
    chosen = [row for row in ROWS if is_chosen(options, row.name, row.distant, row.aim)]
    if not chosen:
        return
    seconds = -(-options.ms // 1000)  # wrk runs for whole seconds.
    module = Path(subprocess.check_output([ROOT / "run", "nginx"], text=True).strip())

    runs: dict[str, list[Run]] = {row.name: [] for row in [*chosen, PEER]}
    for _ in range(options.runs):
        for row in ROWS:
            if row.name in runs:
                runs[row.name].append(measure(row, module, seconds))
    if not options.json:
        print("\n### nginx\n")
        print("| Work | Requests/s | p99 µs | Ratio to limit_req | Aim |\n|---|--:|--:|--:|--:|")
    for row in chosen:
        report(row, runs[row.name], runs[PEER.name], options.json)


if __name__ == "__main__":
    main()
