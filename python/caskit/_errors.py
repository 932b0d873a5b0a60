"""The exceptions, and how a status of the C library becomes one."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from . import _native


class Error(Exception):
    """A call could not give its answer. Bad input is TypeError or ValueError instead."""

    partial: Any = None
    """What a batch did achieve, or what is left after a loss. The call's docstring has its form."""


class UnavailableError(Error):
    """A server failed. The change was certainly not applied, so it is safe to try again."""


class ContentionError(UnavailableError):
    """Other writers won every attempt."""


class ServerFullError(UnavailableError):
    """The server has no memory for the value."""


class OutcomeUnknownError(Error):
    """The change was applied once or not at all. Repeat only what is safe to repeat."""


class NotFoundError(Error, LookupError):
    """It never existed, has expired, or was lost whole."""


class StateLostError(Error):
    """Something that the answer needs is gone: a page, a shard, or the hold on a lock."""


class MismatchError(Error):
    """The settings differ from the stored ones."""


class CorruptValueError(Error):
    """The stored value is foreign, damaged or of a newer format, and was left as it is."""


class OverLimitError(Error, ValueError):
    """A size or a sum would pass its limit. Nothing was changed."""


class FileError(Error, OSError):
    """A local file could not be read or written."""


class LockBusyError(Error):
    """`with lock:` did not get the lock within its wait."""


class Status(IntEnum):
    OK = 0
    INVALID_ARGUMENT = 1
    UNAVAILABLE = 2
    OUTCOME_UNKNOWN = 3
    CONTENTION = 4
    NOT_FOUND = 5
    STATE_LOST = 6
    MISMATCH = 7
    CORRUPT_VALUE = 8
    SERVER_FULL = 9
    OVER_LIMIT = 10
    NO_MEMORY = 11
    IO_ERROR = 12


_EXCEPTIONS: dict[int, type[Exception]] = {
    Status.INVALID_ARGUMENT: ValueError,
    Status.UNAVAILABLE: UnavailableError,
    Status.OUTCOME_UNKNOWN: OutcomeUnknownError,
    Status.CONTENTION: ContentionError,
    Status.NOT_FOUND: NotFoundError,
    Status.STATE_LOST: StateLostError,
    Status.MISMATCH: MismatchError,
    Status.CORRUPT_VALUE: CorruptValueError,
    Status.SERVER_FULL: ServerFullError,
    Status.OVER_LIMIT: OverLimitError,
    Status.NO_MEMORY: MemoryError,
    Status.IO_ERROR: FileError,
}

# The status, its message, the result, and the exception of a callback.
Outcome = tuple[int, str, Any, BaseException | None]


def exception_for(status: int, message: str) -> Exception:
    return _EXCEPTIONS.get(status, Error)(message)


def unwrap(outcome: Outcome, convert: Callable[[Any], Any] | None = None) -> Any:
    """Returns the result or raises. With `convert`, an Error carries the result as `partial`."""
    status, message, value, raised = outcome
    # A caller who handles its own function's exception must still learn of an unknown outcome.
    if raised is not None and not (
        status == Status.OUTCOME_UNKNOWN and isinstance(raised, Exception)
    ):
        raise raised
    if not status:
        return convert(value) if convert else value
    error = exception_for(status, message)
    if convert and isinstance(error, Error):
        error.partial = convert(value)
    if raised is not None:
        raise error from raised
    raise error


def run(operation: str, *arguments: object) -> Any:
    """Performs an operation that needs no server."""
    return unwrap(_native.run(operation, arguments))
