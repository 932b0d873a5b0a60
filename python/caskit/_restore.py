"""Restoring a calendar quota from the program's own records.

The library asks in the middle of a hit, where nothing can be awaited. So a question with no answer
at hand ends that attempt, which has spent nothing. The caller then runs the function, and tries
again.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from inspect import isawaitable
from typing import SupportsIndex

from ._convert import to_datetime, to_text


@dataclass(frozen=True, slots=True)
class Period:
    """A subject's calendar period [start, end) under the rule with that label, in UTC."""

    subject: str
    label: str
    start: datetime
    end: datetime


Restore = Callable[[Period], int | Awaitable[int]]


class Restorer:
    def __init__(self, function: Restore, timeout_s: float) -> None:
        if not callable(function):
            raise TypeError(f"restore must be a function, not {function!r}")
        self._function = function
        self._timeout_s = timeout_s
        self._questions: dict[bytes, Period] = {}
        # Each with the time until which it is good: an old one would miss what was used since.
        self._answers: dict[Period, tuple[int, float]] = {}

    def __call__(self, subject: bytes, label: str, start_ms: int, end_ms: int) -> int | None:
        """For the library."""
        period = Period(to_text(subject), label, to_datetime(start_ms), to_datetime(end_ms))
        used, good_until = self._answers.get(period, (None, 0.0))
        if time.monotonic() < good_until:
            return used
        self._questions[subject] = period
        return None

    async def answer(self, subject: bytes, found: dict[Period, int], *, may_await: bool) -> None:
        """Answers any question about a subject. `found` gathers the answers of one call."""
        if period := self._questions.get(subject):
            try:
                used = self._function(period)
                found[period] = _count(await used if may_await and isawaitable(used) else used)
            finally:
                self._questions.pop(subject, None)
        good_until = time.monotonic() + self._timeout_s
        self._answers.update({each: (used, good_until) for each, used in found.items()})

    def forget(self, found: dict[Period, int]) -> None:
        for period in found:
            self._answers.pop(period, None)


def _count(used: object) -> int:
    # A database gives a sum as a Decimal.
    if not isinstance(used, (SupportsIndex, Decimal)):
        raise TypeError(f"restore must return an integer, not {type(used).__name__}")
    if not 0 <= int(used) < 2**64:
        raise ValueError(f"restore must return a number from 0 to 2**64 - 1, not {used}")
    return int(used)
