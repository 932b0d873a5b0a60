"""The benchmark's rows for `caskit serve`: its decisions beside its own health check, under wrk."""

import json
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from http_load import Run, load, report
from options import is_chosen, reach, read_options
from private_servers import Memcached
from private_service import Service

# No limit is ever reached, and a failure cannot pass for a fast admission.
CONFIG = "limits: {api: {rules: 1000000000/1m, subject: header X-Key, on_failure: refuse}}"
BODY = json.dumps({"limit": "api", "subject": "KEY"})


@dataclass
class Row:
    name: str
    path: str
    body: str = ""
    keys: int = 1000
    distant: bool = False
    aim: float | None = None


PEER = Row("serve, health check", "/healthz")
ROWS = [
    PEER,
    Row("serve, /auth, 1,000 keys", "/auth/api", aim=0.5),
    Row("serve, /auth, one key", "/auth/api", keys=1, aim=0.5),
    Row("serve, /v1/hit, 1,000 keys", "/v1/hit", BODY, aim=0.5),
    Row("serve, /auth, 1,000 keys, at 500 µs", "/auth/api", distant=True),
]


def measure(row: Row, seconds: int) -> Run:
    with ExitStack() as cleanup:
        directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        memcached = Memcached(directory)
        cleanup.callback(memcached.kill)
        address = cleanup.enter_context(reach(memcached.port, row.distant))
        (directory / "limits.yaml").write_text(CONFIG)
        service = Service(directory, address, "--config", str(directory / "limits.yaml"),
                          "--timeout", "10s")
        cleanup.callback(service.stop)
        run = load(f"http://{service.address}{row.path}", row.keys, seconds, service.log, row.body)
    return run


def main() -> None:
    options = read_options()
    chosen = [row for row in ROWS if is_chosen(options, row.name, row.distant, row.aim)]
    if not chosen:
        return
    measured = [row for row in ROWS if row in chosen or row is PEER]
    rounds = [{row.name: measure(row, -(-options.ms // 1000)) for row in measured}
              for _ in range(options.runs)]
    report("caskit serve", "its health check", {row.name: row.aim for row in chosen}, PEER.name,
           rounds, options.json)


if __name__ == "__main__":
    main()
