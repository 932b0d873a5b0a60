"""What the rows that are written in Python share: the command line, and the modelled network.

`./run bench` gives them the options that settings.c has already accepted.
"""

import argparse
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    for flag in ("--json", "--quick", "--aims"):
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--ms", type=int, default=100)
    parser.add_argument("--only", action="append")
    parser.add_argument("--redis", default="redis-server")
    for name in ("--redisbloom", "--network", "--transport"):
        parser.add_argument(name)
    options = parser.parse_args()
    if options.quick:
        options.runs, options.ms = 1, 5
    return options


def is_chosen(options: argparse.Namespace, name: str, distant: bool, aim: float | None) -> bool:
    """nginx and the Python package are measured on the pipelined transport only."""
    return (
        any(text in name for text in options.only or [""])
        and options.network != ("loopback" if distant else "distant")
        and options.transport != "libmemcached"
        and (aim is not None or not options.aims)
    )


@contextmanager
def reach(port: int, distant: bool) -> Iterator[str]:
    """Gives the address of a server on loopback, or that of a relay which makes it distant."""
    if not distant:
        yield f"127.0.0.1:{port}"
        return
    command = ["bench-relay", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as relay:
        try:
            assert relay.stdout
            yield relay.stdout.readline().strip()
        finally:
            relay.kill()
