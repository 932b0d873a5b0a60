"""Runs the module's tests, or those that TEST_FILTER picks, and ends with their count."""

import os
import sys
import unittest
from pathlib import Path

loader = unittest.TestLoader()
loader.testNamePatterns = [f"*{os.environ.get('TEST_FILTER', '')}*"]
result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(
    loader.discover(str(Path(__file__).parent)))
failed = len({case.id().split()[0] for case, _ in result.failures + result.errors})
print(f"{result.testsRun - failed} passed, {failed} failed")
sys.exit(failed > 0 or result.testsRun == 0)
