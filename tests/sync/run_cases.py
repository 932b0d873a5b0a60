"""Runs the tests of `counter sync`, on SQLite or with TEST_DATABASE=postgresql on PostgreSQL.

Usage: run_cases.py STEPPED_CASKIT MODULE... It reports as cmocka does, for the count of cases.
"""

import os
import sys
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent


class Result(unittest.TextTestResult):
    def addSuccess(self, test: unittest.TestCase) -> None:
        print("[ RUN      ]", test.id())
        print("[       OK ]", test.id(), flush=True)

    def printErrors(self) -> None:
        """A case that is skipped counts as neither passed nor failed."""
        for test, _ in self.errors + self.failures:
            print("[ RUN      ]", test.id())
        super().printErrors()


sys.path.append(str(HERE.parents[1] / "support"))
os.environ["STEPPED_CASKIT"] = os.path.abspath(sys.argv[1])
loader = unittest.TestLoader()
loader.testNamePatterns = [f"*{os.environ.get('TEST_FILTER', '')}*"]
runner = unittest.TextTestRunner(sys.stdout, verbosity=0, resultclass=Result)
sys.exit(not runner.run(loader.loadTestsFromNames(sys.argv[2:])).wasSuccessful())
