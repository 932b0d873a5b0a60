"""Runs tests that are written with unittest, and reports as cmocka does, for the count of cases.

Usage: case_runner.py FILE. TEST_FILTER picks tests by name.
"""

import os
import sys
import unittest
from pathlib import Path
from typing import Any, cast


class Result(unittest.TextTestResult):
    def addSuccess(self, test: unittest.TestCase) -> None:
        print("[ RUN      ]", test.id())
        print("[       OK ]", test.id(), flush=True)

    def printErrors(self) -> None:
        """A case that is skipped counts as neither passed nor failed."""
        for test, _ in self.errors + self.failures:
            print("[ RUN      ]", test.id())
        super().printErrors()


def main(modules: list[str]) -> None:
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{os.environ.get('TEST_FILTER', '')}*"]
    runner = unittest.TextTestRunner(sys.stdout, verbosity=0, resultclass=cast(Any, Result))
    sys.exit(not runner.run(loader.loadTestsFromNames(modules)).wasSuccessful())


if __name__ == "__main__":
    sys.path.append(str(Path(sys.argv[1]).parent))
    main([Path(sys.argv[1]).stem])
