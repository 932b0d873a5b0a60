"""Sharded counters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ._blocking import BlockingChannel, blocking
from ._client import Client
from ._convert import (
    Duration,
    Name,
    batch,
    check_function,
    optional_milliseconds,
    positive,
    to_datetime,
    to_text,
)
from ._errors import Status, exception_for, run, unwrap
from ._structure import Structure

_LOST_SHARD, _LOST_BASE = 1, 2


@dataclass(frozen=True, slots=True)
class Total:
    """A counter's total. Of two merged totals, the later has the higher (epoch, n)."""

    total: int
    epoch: int
    """That of the last restore; 0 without one."""
    n: int
    """The merges in this epoch."""
    incarnation: int
    shards: int
    expires_at: datetime | None
    lost_shard: bool
    lost_base: bool

    @property
    def lost(self) -> bool:
        """Whether memcached has lost a part, so that `total` is only what is left."""
        return self.lost_shard or self.lost_base


@dataclass(frozen=True, slots=True)
class Flushed:
    """How many counters' buffered sums were sent, kept for later, and dropped with no reply."""

    sent: int
    kept: int
    unknown: int


def _total(fields: dict[str, Any]) -> Total | None:
    if fields["status"] not in (Status.OK, Status.STATE_LOST):
        return None
    return Total(
        fields["total"],
        fields["epoch"],
        fields["n"],
        fields["incarnation"],
        fields["shards"],
        to_datetime(fields["expires_at_ms"]) if fields["expires_at_ms"] else None,
        bool(fields["lost"] & _LOST_SHARD),
        bool(fields["lost"] & _LOST_BASE),
    )


def _total_or_failure(fields: dict[str, Any], message: str) -> Total | Exception | None:
    if fields["status"] in (Status.OK, Status.STATE_LOST, Status.NOT_FOUND):
        return _total(fields)
    return exception_for(fields["status"], message)


class CountersBase(Structure):
    def __init__(
        self,
        client: Client,
        family: str = "default",
        *,
        shards: int | None = None,
        max_shards: int | None = None,
        hot_adds_per_second: int | None = None,
        lifetime: Duration | None = None,
        buffer_age: Duration | None = None,
        buffer_counters: int | None = None,
        max_touched: int | None = None,
    ) -> None:
        """Makes no round trip.

        Args:
            family: Families of different names share nothing.
            shards: The least number of shards for a counter. Default 1.
            max_shards: Heat raises the number up to this. Default 16.
            hot_adds_per_second: What makes a shard hot. Default 10,000.
            lifetime: A counter ends this long after its first add. Give all writers the same.
            buffer_age: The age at which a buffered add flushes the buffer. Default 1 s.
            buffer_counters: The buffer's room. Default 16,384.
            max_touched: How many counters to keep track of for `merge_touched`.
        """
        super().__init__(client)
        options = {
            "shards": positive(shards, "shards"),
            "max_shards": positive(max_shards, "max_shards"),
            "hot_adds_per_s": positive(hot_adds_per_second, "hot_adds_per_second"),
            "lifetime_ms": optional_milliseconds(lifetime, "lifetime"),
            "buffer_ms": optional_milliseconds(buffer_age, "buffer_age"),
            "buffer_counters": positive(buffer_counters, "buffer_counters"),
            "max_touched": positive(max_touched, "max_touched"),
        }
        self._handle = run("counter_open", client._handle, family, options)

    async def _add(self, name: Name, delta: int = 1) -> None:
        """Adds to the counter, which it creates if need be. `delta` may be negative."""
        await self._call("counter_add", self._handle, name, delta)

    async def _add_buffered(self, name: Name, delta: int = 1) -> None:
        """Adds in the process, and flushes if the buffer is old or full. Flush before you exit."""
        await self._call("counter_add_buffered", self._handle, name, delta)

    async def _flush(self) -> Flushed:
        """Sends what is buffered. An Error has the Flushed in `partial`."""
        outcome = await self._attempt("counter_flush", self._handle)
        flushed: Flushed = unwrap(outcome, lambda fields: Flushed(**fields))
        return flushed

    async def _grow(self, name: Name, shards: int) -> None:
        """Creates the counter if need be, and raises its number of shards."""
        await self._call("counter_grow", self._handle, name, shards)

    async def _one_total(self, operation: str, *arguments: object) -> Total:
        total: Total = unwrap(await self._attempt(operation, self._handle, *arguments), _total)
        return total

    async def _get(self, name: Name) -> Total:
        """The live total. After a loss, StateLostError has what is left in `partial`."""
        return await self._one_total("counter_get", name)

    async def _merge(self, name: Name) -> Total:
        """Like `get`, and records the total under the next `n`, for a database to store."""
        return await self._one_total("counter_merge", name)

    async def _restore(self, name: Name, seed: int, *, epoch: int, incarnation: int = 0) -> Total:
        """Seeds a counter with a database's total under a higher epoch, and clears its losses.

        `incarnation` is that of the merge that gave `seed`. It is safe to repeat.
        """
        return await self._one_total("counter_restore", name, seed, epoch, incarnation)

    async def _many_totals(self, operation: str, names: Iterable[Name]) -> list[Total | None]:
        outcome = await self._attempt(operation, self._handle, batch(names, "names"))
        return list(
            unwrap(outcome, lambda found: [_total_or_failure(each, outcome[1]) for each in found])
        )

    async def _get_many(self, names: Iterable[Name]) -> list[Total | None]:
        """The live totals, with None for a counter that is not found.

        A loss or failure raises. `partial` then has the list, with an Error for each that failed.
        """
        return await self._many_totals("counter_get_many", names)

    async def _merge_many(self, names: Iterable[Name]) -> list[Total | None]:
        """Merges each counter, and answers like `get_many`."""
        return await self._many_totals("counter_merge_many", names)

    async def _get_merged(self, names: Iterable[Name]) -> list[Total | None]:
        """Like `get_many`, as of each counter's last merge or restore."""
        return await self._many_totals("counter_get_merged", names)

    async def _merge_touched(self, on_merged: Callable[[str, Total | None], object]) -> None:
        """Merges the counters that this process has added to, and passes on each name and total.

        A total may be `lost`, or None. If `on_merged` raises, its counter stays touched.
        """
        check_function(on_merged, "on_merged")
        await self._call(
            "counter_merge_touched",
            self._handle,
            lambda name, fields: on_merged(to_text(name), _total(fields)),
        )


class Counters(CountersBase):
    """A family of signed 64-bit counters that take adds at any rate."""

    _channel = BlockingChannel
    add = blocking(CountersBase._add)
    add_buffered = blocking(CountersBase._add_buffered)
    flush = blocking(CountersBase._flush)
    grow = blocking(CountersBase._grow)
    get = blocking(CountersBase._get)
    merge = blocking(CountersBase._merge)
    restore = blocking(CountersBase._restore)
    get_many = blocking(CountersBase._get_many)
    merge_many = blocking(CountersBase._merge_many)
    get_merged = blocking(CountersBase._get_merged)
    merge_touched = blocking(CountersBase._merge_touched)
