"""Runs the cases in which a release stores a state, and today's build continues it."""

import argparse
import signal
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import counters
import stored
from builds import Build, Case, Site, parse_version

CASE_TIME_LIMIT_S = 120
CASES_AT_ONCE = 4


def time_out(*_: object) -> None:
    raise TimeoutError(f"the case took over {CASE_TIME_LIMIT_S} s")


def passes(old: Path, new: Path, case: Case) -> bool:
    signal.signal(signal.SIGALRM, time_out)
    signal.alarm(CASE_TIME_LIMIT_S)
    try:
        with tempfile.TemporaryDirectory(prefix="caskit-") as directory, ExitStack() as cleanup:
            site = Site(Path(directory), cleanup)
            case(Build(old, site), Build(new, site))
    except Exception:
        print(f"FAILED: {case.__name__}, from {old} to {new}\n{traceback.format_exc()}", flush=True)
        return False
    finally:
        signal.alarm(0)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version", type=parse_version, help="that of the build which stores")
    parser.add_argument("builds", nargs=2, type=Path,
                        help="a directory with caskit, client and python")
    parser.add_argument("case", nargs="?", help="the only case to run, less its 'case_'")
    arguments = parser.parse_args()
    cases = [function for part in (stored, counters) for name, function in vars(part).items()
             if name.startswith("case_") and arguments.case in (None, name.removeprefix("case_"))
             and getattr(function, "since", ()) <= arguments.version]
    if not cases:
        parser.error(f"there is no case '{arguments.case}'")

    old, new = (path.resolve() for path in arguments.builds)
    with ProcessPoolExecutor(CASES_AT_ONCE) as pool:
        results = list(pool.map(partial(passes, old, new), cases))
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
