"""Runs the tests of `counter sync`, on SQLite or with TEST_DATABASE=postgresql or =mariadb.

Usage: run_cases.py STEPPED_CASKIT MODULE...
"""

import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

sys.path.append(str(HERE.parents[1] / "support"))
os.environ["STEPPED_CASKIT"] = os.path.abspath(sys.argv[1])

import case_runner  # noqa: E402

case_runner.main(sys.argv[2:])
