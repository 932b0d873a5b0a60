"""Sharded counters."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from ._client import Client
from ._convert import (
    Duration,
    Name,
    batch,
    check_function,
    optional_milliseconds,
    positive,
    to_bytes,
    to_text,
)
from ._errors import Outcome, Status, exception_for, run, unwrap
from ._exit import flush_at_exit, is_ending
from ._forms import Blocking, Call
from ._structure import Structure
from ._table import Statements, Table

# How often a page is loaded again if memcached loses its counters meanwhile.
_MAX_LOADS = 4

Rows = Mapping[str, tuple[int, str | None] | int]
"""For each name that has a row: (total, caskit_checkpoint), or a total that was never synced."""

Loader = Callable[[list[str]], Rows | Awaitable[Rows]]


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
    behind: bool = False
    """A server is down, so this is its row's total, which may lack the latest adds."""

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


@dataclass(frozen=True, slots=True)
class Synced:
    """What one step of a syncer did."""

    changed: int
    """Counters that the change feed named."""
    swept: int
    """Rows that a sweep looked at."""
    written: int
    lost: int
    """Counters of which memcached had lost all or part."""
    refused: dict[str, str]
    """The counters that cannot be synced, each with the cause. Later steps try them again."""
    lag: timedelta
    """The age of the oldest change that the step found."""
    more: bool
    """Work is left, so take the next step at once."""
    left_out: int = 0
    """Vanished counters that memcached had no room for. `get_or_load` brings each back."""
    missed: str | None = None
    """Why the table may lack adds. Later steps say so too, until `accept_missed`."""
    locked: int = 0
    """Rows that somebody else has locked. Later steps try them again."""
    postponed: int = 0
    """Large totals that were recounted too lately to be recounted again. Later steps do it."""


def _synced(fields: dict[str, Any], refusals: list[tuple[bytes, bytes]]) -> Synced:
    fields["missed"] = fields.pop("missed.message") or None
    refused = {to_text(name): cause.decode(errors="replace") for name, cause in refusals}
    return Synced(**fields, refused=refused)


def _total(answer: Total | int | None) -> Total | None:
    """The extension gives a status in place of a total that could not be read."""
    return None if isinstance(answer, int) else answer


def _totals(outcome: Outcome, check: Callable[..., Any] = unwrap) -> list[Any]:
    def with_failures(answers: list[Any]) -> list[Any]:
        return [exception_for(it, outcome[1]) if isinstance(it, int) else it for it in answers]

    totals: list[Any] = check(outcome, with_failures if outcome[0] else None)
    return totals


def _row_finder(rows: Any) -> Callable[[bytes], object]:
    if not isinstance(rows, Mapping):
        raise TypeError(f"a loader must return a mapping such as a dict, not {type(rows).__name__}")
    # A key such as 42 in place of "42" would pass for a name with no row, and zero its counter.
    if not all(isinstance(name, str) for name in rows):
        raise TypeError("the keys that a loader returns must be str, as the names that it got")

    def find(name: bytes) -> object:
        row = rows.get(to_text(name))
        return row if row is None else tuple(row) if isinstance(row, Iterable) else (row, None)

    return find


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
        track_changes: bool = False,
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
            track_changes: Announce adds even before the family's first `sync`.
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
            "track_changes": bool(track_changes),
        }
        self._handle = run("shardcounter_open", client._handle, family, options)

    @Call
    async def add(self, name: Name, delta: int = 1) -> None:
        """Adds to the counter, which it creates if need be. `delta` may be negative."""
        await self._call("shardcounter_add", self._handle, name, delta)

    @Call
    async def add_buffered(self, name: Name, delta: int = 1) -> None:
        """Adds in the process, and flushes if the buffer is old or full, and at exit."""
        flush_at_exit(self, self._client, self._handle)
        await self._call("shardcounter_add_buffered", self._handle, name, delta)
        if is_ending():
            await CountersBase.flush(self)

    @Call
    async def flush(self) -> Flushed:
        """Sends what is buffered. An Error has the Flushed in `partial`."""
        outcome = await self._attempt("shardcounter_flush", self._handle)
        flushed: Flushed = unwrap(outcome, lambda fields: Flushed(**fields))
        return flushed

    @Call
    async def grow(self, name: Name, shards: int) -> None:
        """Creates the counter if need be, and raises its number of shards."""
        await self._call("shardcounter_grow", self._handle, name, shards)

    async def _one_total(self, operation: str, *arguments: object) -> Total:
        total: Total = unwrap(await self._attempt(operation, self._handle, *arguments), _total)
        return total

    @Call
    async def get(self, name: Name) -> Total:
        """The live total. After a loss, StateLostError has what is left in `partial`."""
        return await self._one_total("shardcounter_get", name)

    @Call
    async def merge(self, name: Name) -> Total:
        """Like `get`, and records the total under the next `n`, for a database to store."""
        return await self._one_total("shardcounter_merge", name)

    @Call
    async def restore(self, name: Name, seed: int, *, epoch: int, incarnation: int = 0) -> Total:
        """Seeds a counter with a database's total under a higher epoch, and clears its losses.

        `incarnation` is that of the merge that gave `seed`. It is safe to repeat.
        """
        return await self._one_total("shardcounter_restore", name, seed, epoch, incarnation)

    async def _many_totals(self, operation: str, names: Iterable[Name]) -> list[Total | None]:
        return _totals(await self._attempt(operation, self._handle, batch(names, "names")))

    @Call
    async def get_many(self, names: Iterable[Name]) -> list[Total | None]:
        """The live totals, with None for a counter that is not found.

        A loss or failure raises. `partial` then has the list, with an Error for each that failed.
        """
        return await self._many_totals("shardcounter_get_many", names)

    @Call
    async def merge_many(self, names: Iterable[Name]) -> list[Total | None]:
        """Merges each counter, and answers like `get_many`."""
        return await self._many_totals("shardcounter_merge_many", names)

    @Call
    async def get_merged(self, names: Iterable[Name]) -> list[Total | None]:
        """Like `get_many`, as of each counter's last merge or restore."""
        return await self._many_totals("shardcounter_get_merged", names)

    @Call
    async def merge_touched(self, on_merged: Callable[[str, Total | None], object]) -> None:
        """Merges the counters that this process has added to, and passes on each name and total.

        A total may be `lost`, or None. If `on_merged` raises, its counter stays touched.
        """
        check_function(on_merged, "on_merged")
        await self._call(
            "shardcounter_merge_touched",
            self._handle,
            lambda name, total: on_merged(to_text(name), total),
        )

    @Call
    async def sync(
        self,
        table: Table,
        *,
        leave_missing: bool = False,
        accept_missed: bool = False,
        sweep: bool = False,
        take_over: bool = False,
    ) -> Synced:
        """One step of a syncer: brings the changed counters into the table. It is safe to repeat.

        The syncer puts back the counters that memcached has lost whole, while it has room, unless
        `leave_missing` leaves them to `get_or_load`. `accept_missed` ends the report in `missed` of
        what earlier steps found. `sweep` begins to compare every row with its counter. `take_over`
        moves the family here from the table that has it. An Error has the Synced in `partial`.
        """
        statements = Statements(table)
        options = {
            "leave_missing": bool(leave_missing),
            "accept_missed": bool(accept_missed),
            "sweep": bool(sweep),
            "take_over": bool(take_over),
        }
        refusals: list[tuple[bytes, bytes]] = []
        outcome = await self._attempt(
            "table_sync", self._handle, *statements.arguments(), options, refusals
        )
        synced: Synced = statements.unwrap(outcome, lambda fields: _synced(fields, refusals))
        return synced

    @Call
    async def delete(self, names: Iterable[Name], table: Table | None = None) -> None:
        """Deletes the counters, so that later adds count from 0. It is safe to repeat.

        Give a synced family's table too, or a counter comes back from its row. The row is then
        deleted, or in a table of your own set to 0.
        """
        page = batch(names, "names")
        if table is None:
            await self._call("shardcounter_delete", self._handle, page)
            return
        statements = Statements(table)
        outcome = await self._attempt("table_delete", self._handle, *statements.arguments(), page)
        statements.unwrap(outcome)

    @Call
    async def get_or_load(self, names: Iterable[Name], loader: Table | Loader) -> list[Total]:
        """Each total is the database's plus later adds, and 0 for a name that is in neither.

        The loader is a Table, or a function that gets all the misses in one list. It returns a
        dict with (total, caskit_checkpoint) for each that has a row. In caskit.asyncio it may be
        async. A counter whose server is down gets its row's total, marked as `behind`. Other
        failures are as for `get_many`.
        """
        page = batch(names, "names")
        if isinstance(loader, Table):
            statements = Statements(loader)
            outcome = await self._attempt(
                "shardcounter_get_or_load", self._handle, *statements.arguments(), page
            )
            return _totals(outcome, statements.unwrap)
        if not callable(loader):
            raise TypeError(f"loader must be a caskit.Table or a function, not {loader!r}")
        if isinstance(self, Blocking):
            check_function(loader, "loader")
        for _ in range(_MAX_LOADS):
            outcome = await self._load_page(page, loader)
            if outcome[0] != Status.CONTENTION:
                break
        return _totals(outcome)

    async def _load_page(self, page: tuple[Name, ...], loader: Loader) -> Outcome:
        """The loader runs between two calls of the library, so it may wait and may use caskit."""
        found = await self._attempt("shardcounter_find_misses", self._handle, page)
        misses = dict.fromkeys(
            to_text(to_bytes(name, "each name"))
            for name, fields in zip(page, found[2], strict=True)
            if fields["status"] == Status.NOT_FOUND
        )
        rows = loader(list(misses)) if misses else {}
        if inspect.isawaitable(rows) and not isinstance(self, Blocking):
            rows = await rows
        loaded = await self._attempt(
            "load_misses", self._handle, page, tuple(found[2]), _row_finder(rows)
        )
        # Only the first half knows why a counter could not be read.
        return (loaded[0], found[1] if found[0] else loaded[1], loaded[2], loaded[3])


class Counters(Blocking, CountersBase):
    """A family of signed 64-bit counters that take adds at any rate."""
