"""Metrics that are summed over processes, each of which adds its gains to one file."""

import atexit
import fcntl
import logging
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from . import _native
from ._errors import FileError, run
from ._thread import ThreadChannel

_INTERVAL_S = 1.0
_FAMILY = re.compile(r"(# HELP caskit_.*\n# TYPE .*\n)((?:caskit_.* \d+(?:\.\d+)?\n)*)")

# The value of each series, under its family's heading.
Families = dict[str, dict[str, Decimal]]


def _parse(text: str) -> Families:
    if _FAMILY.sub("", text):
        raise ValueError("it holds something else")
    families: Families = {}
    for heading, lines in _FAMILY.findall(text):
        pairs = (line.rsplit(" ", 1) for line in lines.split("\n") if line)
        families[heading] = {series: Decimal(value) for series, value in pairs}
    return families


def _render(families: Families) -> str:
    return "".join(
        heading + "".join(f"{series} {value:f}\n" for series, value in values.items())
        for heading, values in families.items()
    )


def _add_gains(totals: Families, before: Families, now: Families) -> None:
    for heading, values in now.items():
        sums, earlier = totals.setdefault(heading, {}), before.get(heading, {})
        for series, value in values.items():
            sums[series] = sums.get(series, 0) + value - earlier.get(series, 0)


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    """The file itself is replaced by each write, so that a crash never leaves half of one."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        # A child that was forked meanwhile would keep the lock through a mere close.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


class MetricsFile:
    """What one client adds in one process. It begins at the counts that a fork has copied."""

    def __init__(self, path: Path, client: _native.Handle) -> None:
        self._path, self._client, self._process = path, client, os.getpid()
        self._added = self._counts()
        self._has_complained = False

    def _counts(self) -> Families:
        return _parse(run("client_metrics", self._client))

    def sum_up(self) -> str:
        """Adds what this process has gained, and returns the totals of all."""
        try:
            with _locked(self._path.parent):
                totals = _parse(self._path.read_text("utf-8") if self._path.exists() else "")
                now = self._counts()
                _add_gains(totals, self._added, now)
                text = _render(totals)
                draft = self._path.with_name(f".{self._path.name}.new")
                draft.unlink(missing_ok=True)
                with draft.open("x", encoding="utf-8") as file:
                    file.write(text)
                draft.replace(self._path)
                self._added = now
                return text
        except (OSError, ValueError) as error:
            raise FileError(f"cannot keep the metrics in {self._path}: {error}") from error

    def _add_if_changed(self) -> None:
        try:
            if self._process == os.getpid() and self._counts() != self._added:
                self.sum_up()
        except FileError as error:
            if not self._has_complained:
                logging.getLogger("caskit").error("%s", error)
            self._has_complained = True

    def keep_adding(self, owner: object) -> None:
        """Every second, and a last time when the owner or the process ends."""
        find_owner = weakref.ref(owner)

        async def step() -> float | None:
            is_last = find_owner() is None
            self._add_if_changed()
            if is_last:
                atexit.unregister(self._add_if_changed)
            return None if is_last else _INTERVAL_S

        atexit.register(self._add_if_changed)
        ThreadChannel.repeat(step)
