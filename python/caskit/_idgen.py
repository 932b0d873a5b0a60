"""The ID generator."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from ._client import Client, Path
from ._convert import (
    Duration,
    check_function,
    milliseconds,
    optional_milliseconds,
    positive,
    to_datetime,
)
from ._errors import run
from ._forms import Blocking, Call
from ._structure import Structure


@dataclass(frozen=True, slots=True)
class IdInfo:
    """What memcached has for a generator's name."""

    bits: int
    max_skew: timedelta | None
    """None for small IDs from a file or a function."""
    next: int
    """The first ID that nobody has reserved; 0 just after a loss."""
    ahead: timedelta
    """How far the time in `next` is ahead of this host's clock."""


def _checked(take_range: Callable[[int], int]) -> Callable[[int], int]:
    check_function(take_range, "take_range")

    def take(count: int) -> int:
        first = take_range(count)
        if not isinstance(first, int):
            raise TypeError(f"take_range must return an integer, not {type(first).__name__}")
        if not 0 < first < 2**63:
            raise ValueError(f"take_range must return a number from 1 to 2**63 - 1, not {first}")
        return first

    return take


class IdGeneratorBase(Structure):
    def __init__(
        self,
        client: Client,
        name: str,
        *,
        bits: Literal[53, 63] = 63,
        max_skew: Duration | None = None,
        max_block: int | None = None,
        take_range: Callable[[int], int] | None = None,
        state_file: Path | None = None,
        start: int | None = None,
        range_size: int | None = None,
        max_jump: Duration | None = None,
        clock_offset: Duration = 0,
        spare_ids: int = 0,
    ) -> None:
        """Makes no round trip. IDs come from the clock, or with a file or function are small.

        Args:
            bits: 53 keeps IDs exact in JavaScript.
            max_skew: How far wall clocks may differ. A new or lost name gives no clock ID for this
                long. Default 0.5 s.
            max_block: The most IDs that this object reserves at once.
            take_range: Gets a count, records that many numbers for good as used, and returns the
                first. Each range must lie above all earlier ones. It must not use this object.
            state_file: Keeps that record in a file instead, for a single host.
            start: With `state_file`, no ID is below it. Default 1.
            range_size: The least to take from the function or file at once. Default 1,000.
            max_jump: How far this host's clock may be from the server's. Default 5 minutes.
            clock_offset: Is added to the time in each ID, to get past IDs from a wrong clock. Give
                all users of the name the same, and never lower it.
            spare_ids: Keep this many in reserve, to hand out while memcached fails.
        """
        super().__init__(client)
        self._bits = bits
        self._offset_ms = milliseconds(clock_offset, "clock_offset", may_be_zero=True)
        options = {
            "bits": positive(bits, "bits"),
            "max_skew_ms": optional_milliseconds(max_skew, "max_skew"),
            "max_block": positive(max_block, "max_block"),
            "state_file": state_file,
            "start": positive(start, "start"),
            "range_size": positive(range_size, "range_size"),
            "max_jump_ms": optional_milliseconds(max_jump, "max_jump"),
            "clock_offset_ms": self._offset_ms,
            "spare_ids": spare_ids,
        }
        function = None if take_range is None else _checked(take_range)
        self._handle = run("idgen_open", client._handle, name, options, function)

    def time_of(self, clock_id: int) -> datetime:
        """About when a clock ID was taken, if that was with this object's `clock_offset`."""
        return to_datetime(run("idgen_time_ms", clock_id, self._bits) - self._offset_ms)

    @Call
    async def next(self) -> int:
        """An ID that never repeats under this name. After an Error it is safe to try again."""
        return int(await self._call("idgen_next", self._handle))

    @Call
    async def next_many(self, count: int) -> list[int]:
        """So many rising IDs."""
        return list(await self._call("idgen_next_many", self._handle, count))

    @Call
    async def inspect(self) -> IdInfo:
        """Takes no ID. NotFoundError if the name is new or lost."""
        return IdInfo(**await self._call("idgen_inspect", self._handle))


class IdGenerator(Blocking, IdGeneratorBase):
    """Positive IDs that never repeat, through any run of flushes and restarts. There are gaps."""
