"""Runs the cases of one part on two builds, once with each build going first.

The cases of opt_in run once, with the release first.
"""

import argparse
import signal
import sys
import tempfile
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

import opt_in
import races
import stored
from builds import Build, Site

CASE_TIME_LIMIT_S = 120
PARTS = {"stored": stored, "races": races, "opt_in": opt_in}


def time_out(*_: object) -> None:
    raise TimeoutError(f"the case took over {CASE_TIME_LIMIT_S} s")


def passes(case: Callable[[Build, Build], None], first: Path, second: Path) -> bool:
    signal.alarm(CASE_TIME_LIMIT_S)
    try:
        with tempfile.TemporaryDirectory(prefix="caskit-") as directory, ExitStack() as cleanup:
            site = Site(Path(directory), cleanup)
            case(Build(first, site), Build(second, site))
    except Exception:
        print(f"FAILED: {case.__name__}, first {first}, second {second}")
        print(traceback.format_exc(), flush=True)
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("builds", nargs=2, type=Path, help="a directory with caskit and client")
    parser.add_argument("case", nargs="?", help="the only case to run, less its 'case_'")
    arguments = parser.parse_args()
    cases = [function for name, function in vars(PARTS[arguments.part]).items()
             if name.startswith("case_") and arguments.case in (None, name.removeprefix("case_"))]
    if not cases:
        parser.error(f"there is no case '{arguments.case}'")

    signal.signal(signal.SIGALRM, time_out)
    old, new = (path.resolve() for path in arguments.builds)
    orders = [(old, new)] if arguments.part == "opt_in" else [(old, new), (new, old)]
    results = [passes(case, *order) for case in cases for order in orders]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
