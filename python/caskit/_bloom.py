"""The Bloom filter."""

import logging
import time
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import Enum
from inspect import iscoroutinefunction
from typing import Any, Literal

from . import _native
from ._channel import Stop
from ._client import Client, Path
from ._convert import (
    Duration,
    Name,
    batch,
    check_function,
    check_iterable,
    choice,
    optional_milliseconds,
    positive,
    to_bytes,
)
from ._errors import Error, MismatchError, StateLostError, run, unwrap
from ._forms import Blocking, Call
from ._structure import Structure
from ._thread import blocking

_KINDS = {"growing": 0, "fixed": 1, "windowed": 2}
_REPAIR_BATCH_ITEMS = 10_000
_REPAIR_BATCH_S = 0.5
_FILL_PAUSE_S = 1.0

Items = Iterable[Name] | AsyncIterable[Name]


class Answer(Enum):
    """What a filter says of an item. Only ABSENT and NEW are certain.

    PRESENT and NEW are true, and ABSENT and SEEN are false. UNKNOWN is neither: `if` and `not`
    raise StateLostError on it, so that it cannot pass for a no.
    """

    UNKNOWN = 0
    ABSENT = 1
    PRESENT = 2
    NEW = 3
    SEEN = 4

    def __bool__(self) -> bool:
        if self is Answer.UNKNOWN:
            raise StateLostError(
                "the answer is unknown: the item's page was not read, or is lost until a repair"
            )
        return self is Answer.PRESENT or self is Answer.NEW


_ANSWERS = tuple(Answer)


def _answers(numbers: list[int]) -> list[Answer]:
    return [_ANSWERS[number] for number in numbers]


@dataclass(frozen=True, slots=True)
class BloomInfo:
    """A filter's settings, and how full and how sound it is."""

    capacity: int
    error_rate: float
    kind: str
    window: timedelta | None
    incarnation: int
    pages: int
    lost_pages: int
    bytes: int
    estimated_items: int
    fill: float
    current_error_rate: float
    over_full: bool


def _to_info(fields: dict[str, Any]) -> BloomInfo:
    fields["kind"] = list(_KINDS)[fields["kind"]]
    return BloomInfo(**fields)


@dataclass(frozen=True, slots=True)
class RepairReport:
    """How many items a repair was given, and how many pages it healed and left lost.

    Attributes:
        checked_pages: The sound pages that the items were compared with.
        max_unnoticed: How many items can have been missing, and be ABSENT now, with a chance of 1%
            or more that the check overlooked them. None if there was no check, as with `force`.
    """

    items: int
    pages: int
    healed_pages: int
    lost_pages: int
    checked_pages: int
    max_unnoticed: int | None


def _repair_report(fields: dict[str, int]) -> RepairReport:
    report = RepairReport(**fields)
    return replace(report, max_unnoticed=None) if report.max_unnoticed == 2**64 - 1 else report


class _Batch:
    """Items on their way to a repair. A fill keeps its claim only while batches come."""

    def __init__(self) -> None:
        self.items: list[Name] = []
        self._due_s = time.monotonic() + _REPAIR_BATCH_S

    def is_ready_with(self, item: Name) -> bool:
        self.items.append(item)
        return len(self.items) == _REPAIR_BATCH_ITEMS or time.monotonic() >= self._due_s


async def _in_batches(items: Items) -> AsyncIterator[list[Name]]:
    held = _Batch()
    if isinstance(items, AsyncIterable):
        async for item in items:
            if held.is_ready_with(item):
                yield held.items
                held = _Batch()
    else:
        for item in items:
            if held.is_ready_with(item):
                yield held.items
                held = _Batch()
    if held.items:
        yield held.items


class BloomFilterBase(Structure):
    def __init__(
        self,
        client: Client,
        name: Name,
        *,
        capacity: int | None = None,
        error_rate: float | None = None,
        kind: Literal["growing", "fixed", "windowed"] | None = None,
        window: Duration | None = None,
        local_copy_bytes: int | None = None,
        local_copy_age: Duration | None = None,
        allow_over_full: bool = False,
        large_pages: bool = False,
        source: Callable[[], Items] | None = None,
    ) -> None:
        """Makes no round trip. The first call opens the filter, or creates it if it has settings.

        Args:
            capacity: How many items it is made for. Without it, the filter must exist.
            error_rate: The share of false positives, such as 0.001.
            kind: "growing", the default, keeps its error rate up to 64 times its capacity.
                "fixed" is the smallest. A `window` makes it "windowed".
            window: How long it remembers an item at least.
            local_copy_bytes: Answer checks from up to this many bytes of pages in the process.
            local_copy_age: How far behind that copy may be. Default 1 s.
            allow_over_full: Let adds go on in an over-full filter, where ever more new items are
                SEEN. Otherwise they raise OverLimitError.
            large_pages: Suit large batches and take less memory. Single adds are slower.
            source: Gives all items, such as the keys of a table. A filter that is new or has lost
                pages then answers UNKNOWN, while one worker fills it in the background. The source
                runs in a thread or task of its own, so it needs its own database connection. For
                the asyncio form, make it an async generator.
        """
        super().__init__(client)
        if source is not None and (not callable(source) or iscoroutinefunction(source)):
            raise TypeError(
                "source must be a function that gives the items; an async one must yield them"
            )
        self._source = source
        self._last_scan: Callable[[], object] = lambda: None
        self._has_told_mismatch = False
        self._fill_due_s = 0.0
        self._fills: dict[object, list[Stop]] = {}  # An event loop keeps no task alive.
        self._handle: _native.Handle | None = None
        self._options = {
            "local_copy_bytes": positive(local_copy_bytes, "local_copy_bytes"),
            "local_copy_ms": optional_milliseconds(local_copy_age, "local_copy_age"),
            "allow_over_full": int(allow_over_full),
        }
        self._identity = (client._handle, to_bytes(name, "name"))
        self._settings = None
        if (capacity, error_rate, kind, window) != (None,) * 4:
            if capacity is None or error_rate is None:
                raise TypeError("to create a filter, give both capacity and error_rate")
            self._settings = {
                "capacity": capacity,
                "error_rate": error_rate,
                "kind": choice(kind or ("windowed" if window else "growing"), _KINDS, "kind"),
                "window_ms": optional_milliseconds(window, "window"),
                "large_pages": int(large_pages),
                "has_source": int(source is not None),
            }
            run("bloom_size", self._settings)

    @property
    def size(self) -> int | None:
        """The bytes of server memory to set aside for the settings given, if any were."""
        return int(run("bloom_size", self._settings)) if self._settings else None

    @property
    def over_full(self) -> bool:
        """Whether it holds more than it is made for, by the pages that the last call read."""
        return self._handle is not None and bool(run("bloom_over_full", self._handle))

    def _summary(self, field: str) -> Any:
        return run("bloom_summarize", self._handle)[field] if self._handle else 0

    @property
    def created(self) -> bool:
        """Whether this object has made an empty filter, and not opened one that was there."""
        return bool(self._summary("created"))

    @property
    def false_seen(self) -> float:
        """About how many new items its adds have answered SEEN since it was opened.

        Below 1, it is the chance that any was.
        """
        return float(self._summary("false_seen"))

    @Call
    async def open(self) -> None:
        """Opens or creates the filter now. Only this makes a lost filter again, and empty."""
        if self._settings:
            opening = self._call("bloom_create", *self._identity, self._settings, self._options)
        else:
            opening = self._call("bloom_open", *self._identity, self._options)
        self._take(await opening)

    def _take(self, handle: _native.Handle) -> None:
        if self._source and not run("bloom_summarize", handle)["has_source"]:
            raise MismatchError("the filter was made without a source; drop it, and create it anew")
        self._handle = handle

    async def _opened(self) -> _native.Handle | None:
        if self._handle is None:
            async with self._one_at_a_time():
                if self._handle is None:
                    await BloomFilterBase.open(self)
        return self._handle

    def _answer(self, number: int) -> Answer:
        answer = _ANSWERS[number]
        if answer is Answer.UNKNOWN:
            self._fill_if_needed()
        return answer

    @Call
    async def add(self, item: Name) -> Answer:
        """Adds the item, and answers NEW, SEEN or UNKNOWN. Of racing adds at most one is NEW.

        It raises OverLimitError, and adds nothing, if the filter is over-full.
        """
        return self._answer(await self._call("bloom_add", await self._opened(), item))

    @Call
    async def check(self, item: Name) -> Answer:
        """Answers PRESENT, ABSENT or UNKNOWN."""
        return self._answer(await self._call("bloom_check", await self._opened(), item))

    @Call
    async def contains(self, item: Name) -> bool:
        """Whether the item may have been added. It raises StateLostError if that is unknown."""
        return bool(await BloomFilterBase.check(self, item))

    @Call
    async def may_contain(self, item: Name) -> bool:
        """Whether to ask the database: False only for ABSENT. A failure of memcached gives True."""
        try:
            return await BloomFilterBase.check(self, item) is not Answer.ABSENT
        except Error as error:
            self._tell_if_lasting(error)
            return True

    @Call
    async def may_contain_many(self, items: Iterable[Name]) -> list[bool]:
        """As `may_contain`, for each item."""
        asked = batch(items, "items")
        try:
            answers = await BloomFilterBase.check_many(self, asked)
        except Error as error:
            self._tell_if_lasting(error)
            answers = error.partial or [Answer.UNKNOWN] * len(asked)
        return [answer is not Answer.ABSENT for answer in answers]

    def _tell_if_lasting(self, error: Error) -> None:
        """An outage ends by itself, but with wrong settings the filter never saves a query."""
        if isinstance(error, MismatchError) and not self._has_told_mismatch:
            self._has_told_mismatch = True
            logging.getLogger("caskit").warning("the filter shields nothing: %s", error)

    async def _ask_many(self, operation: str, items: Iterable[Name]) -> list[Answer]:
        asked = batch(items, "items")
        outcome = await self._attempt(operation, await self._opened(), asked)
        self._fill_if_needed()
        return list(unwrap(outcome, _answers))

    @Call
    async def add_many(self, items: Iterable[Name]) -> list[Answer]:
        """An answer for each item. An Error has them in `partial`, UNKNOWN where it struck."""
        return await self._ask_many("bloom_add_many", items)

    @Call
    async def check_many(self, items: Iterable[Name]) -> list[Answer]:
        """An answer for each item. An Error has them in `partial`, UNKNOWN where it struck."""
        return await self._ask_many("bloom_check_many", items)

    @Call
    async def info(self) -> BloomInfo:
        """Reads every page."""
        return _to_info(await self._call("bloom_info", await self._opened()))

    @Call
    async def repair(
        self,
        items: Items,
        *,
        max_missing: int = 0,
        force: bool = False,
        memory_bytes: int | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> RepairReport:
        """Heals the lost pages in place, while other processes go on using the filter.

        It raises StateLostError, with the report in `partial`, if items are missing or
        more pages are lost meanwhile. If `items` raises, nothing is healed.

        Args:
            items: All that was added before this call, in any order. A generator is best: it
                takes no memory, and runs only once the lost pages have been found. The asyncio
                form also takes an async iterable.
            max_missing: How many of the filter's items may be left out, such as deleted rows.
            force: Heal the pages whatever the items are. One that is left out may then be ABSENT.
            memory_bytes: For items that wait to be written. Default 32 MiB.
            progress: Called now and then with the number of items so far.
        """
        if not isinstance(items, AsyncIterable):
            check_iterable(items, "items")
        if progress is not None:
            check_function(progress, "progress")
        options = {
            "force": int(force),
            "memory_bytes": positive(memory_bytes, "memory_bytes"),
            "max_missing": max_missing,
        }
        repair = await self._call("bloom_repair_begin", await self._opened(), options)
        taken = 0
        async for part in _in_batches(items):
            await self._call("bloom_repair_add", repair, tuple(part))
            taken += len(part)
            if progress is not None:
                progress(taken)
        outcome = await self._attempt("bloom_repair_finish", repair)
        report: RepairReport = unwrap(outcome, _repair_report)
        return report

    @Call
    async def fill(self) -> None:
        """Fills the new or lost pages from the source now, and returns when that is done.

        If the source raises, nothing is healed. It raises StateLostError if more pages are lost
        meanwhile.
        """
        if self._source is None:
            raise TypeError("only a filter with a source can be filled; see repair()")
        await self._fill_from(self._source, beside_others=True)

    async def _fill_from(self, source: Callable[[], Items], *, beside_others: bool) -> None:
        options = {"force": int(beside_others)}
        fill = await self._call("bloom_fill_begin", await self._opened(), options)
        if fill is None:
            return
        try:
            async for part in _in_batches(self._begin_scan(source)):
                await self._call("bloom_repair_add", fill, tuple(part))
            await self._call("bloom_repair_finish", fill)
        finally:
            # A traceback that someone keeps must not keep the claim from the next try.
            del fill

    def _begin_scan(self, source: Callable[[], Items]) -> Items:
        items = source()
        if not isinstance(items, AsyncIterable):
            check_iterable(items, "what the source returns")
        if isinstance(items, (Iterator, AsyncIterator)):
            # What an earlier fill has left of it would pass for all the items.
            if items is self._last_scan():
                raise TypeError("the source gave the same iterator again; it must make a new one")
            try:
                # A scan that was left midway must not keep its connection to the database.
                self._last_scan = weakref.ref(items)
            except TypeError:
                self._last_scan = lambda: items
        return items

    def _fill_if_needed(self) -> None:
        """In the background, since the caller may be in a transaction that the source waits for."""
        source = self._source
        if not source or time.monotonic() < self._fill_due_s:
            return
        if run("bloom_needs_fill", self._handle):
            self._fill_due_s = time.monotonic() + _FILL_PAUSE_S
            self._start_fill(source)

    def _start_fill(self, source: Callable[[], Items]) -> None:
        name = object()

        async def fill() -> None:
            try:
                await self._fill_from(source, beside_others=False)
            except Error as error:
                logging.getLogger("caskit").warning("the filter is not filled yet: %s", error)
            except Exception:
                logging.getLogger("caskit").exception("the filter's source failed")
            finally:
                del self._fills[name]

        # The entry comes first, since a thread can end before it has been returned.
        self._fills.setdefault(name, []).append(self._channel().repeat(fill))

    @Call
    async def union(self, source: "BloomFilterBase") -> BloomInfo:
        """Adds all items of `source` to this filter, and returns this filter's info.

        Both need one client and the same settings. Pages that `source` has lost become lost here.
        """
        if not isinstance(source, BloomFilterBase) or source._channel() is not self._channel():
            raise TypeError("source must be a BloomFilter of the same form, blocking or asyncio")
        return _to_info(
            await self._call("bloom_union", await self._opened(), await source._opened())
        )

    @Call
    async def save(self, path: Path) -> None:
        """Writes the filter to a file. With lost pages it raises, and leaves the file as it is."""
        await self._call("bloom_save", await self._opened(), path)

    @Call
    async def load(self, path: Path) -> None:
        """Puts a saved filter in the place of any of this name, in one step."""
        self._take(await self._call("bloom_load", *self._identity, path, self._options))

    @Call
    async def drop(self) -> None:
        """Deletes the filter."""
        await self._call("bloom_drop", *self._identity, self._options)


class BloomFilter(Blocking, BloomFilterBase):
    """A Bloom filter that many processes share: what was added is never ABSENT or NEW again.

    The items of a page that memcached has lost are UNKNOWN, until a repair or a fill. The call
    that finds the filter dropped, replaced or lost whole raises. Later ones go on with a new one.
    """

    __contains__ = blocking(BloomFilterBase.contains)
