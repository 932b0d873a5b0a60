"""The benchmark's nginx rows: no limit, limit_req and caskit_limit, under wrk."""

import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from http_load import Run, load, report
from options import is_chosen, reach, read_options
from private_servers import Memcached, Nginx

WORKERS = 2
ROOT = Path(__file__).resolve().parent.parent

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
    Row("nginx, caskit_limit, 1,000 keys", LIMIT, aim=0.7),
    Row("nginx, caskit_limit, one key", LIMIT, keys=1, aim=0.6),
    Row("nginx, caskit_limit, 1,000 keys, at 500 µs", LIMIT, distant=True),
    Row("nginx, caskit_limit, one key, at 500 µs", LIMIT, keys=1, distant=True),
    Row("nginx, caskit_limit, 1,000 keys and one for all",
        LIMIT + "caskit_limit name=all key=all rules=1000000000/1m;"),
]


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
        run = load(f"http://127.0.0.1:{nginx.port}/", row.keys, seconds, nginx.errors)
    return run


def main() -> None:
    options = read_options()
    chosen = [row for row in ROWS if is_chosen(options, row.name, row.distant, row.aim)]
    if not chosen:
        return
    seconds = -(-options.ms // 1000)  # wrk runs for whole seconds.
    module = Path(subprocess.check_output([ROOT / "run", "nginx"], text=True).strip())

    measured = [row for row in ROWS if row in chosen or row is PEER]
    rounds = [{row.name: measure(row, module, seconds) for row in measured}
              for _ in range(options.runs)]
    report("nginx", "limit_req", {row.name: row.aim for row in chosen}, PEER.name, rounds,
           options.json)


if __name__ == "__main__":
    main()
