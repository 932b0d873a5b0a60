"""The ID generator."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from ._blocking import BlockingChannel, blocking
from ._client import Client, Path
from ._convert import Duration, check_function, optional_milliseconds, positive, to_datetime
from ._errors import run
from ._structure import Structure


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
        """
        super().__init__(client)
        self._bits = bits
        options = {
            "bits": positive(bits, "bits"),
            "max_skew_ms": optional_milliseconds(max_skew, "max_skew"),
            "max_block": positive(max_block, "max_block"),
            "state_file": state_file,
            "start": positive(start, "start"),
            "range_size": positive(range_size, "range_size"),
        }
        function = None if take_range is None else _checked(take_range)
        self._handle = run("idgen_open", client._handle, name, options, function)

    def time_of(self, clock_id: int) -> datetime:
        """About when a clock ID was taken."""
        return to_datetime(run("idgen_time_ms", clock_id, self._bits))

    async def _next(self) -> int:
        """An ID that never repeats under this name. After an Error it is safe to try again."""
        return int(await self._call("idgen_next", self._handle))

    async def _next_many(self, count: int) -> list[int]:
        """So many rising IDs."""
        return list(await self._call("idgen_next_many", self._handle, count))


class IdGenerator(IdGeneratorBase):
    """Positive IDs that never repeat, through any run of flushes and restarts. There are gaps."""

    _channel = BlockingChannel
    next = blocking(IdGeneratorBase._next)
    next_many = blocking(IdGeneratorBase._next_many)
