"""Arguments as the C library takes them, and its results as Python has them."""

import inspect
import math
import operator
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta, timezone
from typing import TypeVar

from ._native import MAX_DURATION_MS

T = TypeVar("T")

Name = str | bytes
"""A str stands for its UTF-8."""

Duration = timedelta | float
"""A number stands for seconds."""

NO_END = 2**64 - 1

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def milliseconds(duration: Duration, name: str, *, may_be_zero: bool = False) -> int:
    """Rounds up, so that a short duration does not become the 0 that C reads as "default"."""
    if isinstance(duration, timedelta):
        seconds = duration.total_seconds()
    elif isinstance(duration, (int, float)) and not isinstance(duration, bool):
        seconds = duration
    else:
        raise TypeError(f"{name} must be a timedelta or seconds, not {type(duration).__name__}")
    if not 0 <= seconds <= MAX_DURATION_MS / 1000 or (seconds == 0 and not may_be_zero):
        least = "0 or more" if may_be_zero else "above 0"
        raise ValueError(f"{name} must be {least} and at most 100 years, not {duration}")
    # The tenth of a microsecond keeps 1.1 s, which a float cannot hold, from becoming 1,101 ms.
    return max(math.ceil(seconds * 1000 - 0.0001), int(seconds > 0))


def optional_milliseconds(duration: Duration | None, name: str) -> int:
    return 0 if duration is None else milliseconds(duration, name)


def positive(number: int | None, name: str) -> int:
    """For a setting where C reads 0 as "default", which in Python is None."""
    if number is None:
        return 0
    if not hasattr(number, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(number).__name__}")
    if operator.index(number) < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return number


def choice(given: str, choices: Mapping[str, T], name: str) -> T:
    if not isinstance(given, str) or given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {given!r}")
    return choices[given]


def check_iterable(items: object, name: str) -> None:
    if isinstance(items, (str, bytes, bytearray)) or not isinstance(items, Iterable):
        raise TypeError(f"{name} must be an iterable such as a list, not {type(items).__name__}")


def batch(items: Iterable[T], name: str) -> tuple[T, ...]:
    check_iterable(items, name)
    return tuple(items)


def check_function(function: object, name: str) -> None:
    """The library calls back in the middle of its work, where nothing can be awaited."""
    if not callable(function) or inspect.iscoroutinefunction(function):
        raise TypeError(f"{name} must be a function that is not async, not {function!r}")


def to_bytes(data: Name, name: str) -> bytes:
    if isinstance(data, str):
        return data.encode(errors="surrogateescape")
    if isinstance(data, (bytes, bytearray, memoryview)):
        return bytes(data)
    raise TypeError(f"{name} must be str or bytes, not {type(data).__name__}")


def to_text(data: bytes) -> str:
    """Bytes that are not UTF-8 survive the way back through any call."""
    return data.decode(errors="surrogateescape")


def to_timedelta(duration_ms: int) -> timedelta:
    return timedelta(milliseconds=duration_ms)


def to_datetime(time_ms: int) -> datetime:
    return _EPOCH + to_timedelta(time_ms)
