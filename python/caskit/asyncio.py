"""The names of caskit, with calls that are awaited.

All the calls of an event loop share one connection to each server, and no thread. Cancelling a
task harms no other call; its own change is then applied once or not at all.
"""

from collections.abc import Iterable

from . import (
    DELETE,
    KEEP,
    Action,
    Answer,
    BloomInfo,
    Cart,
    CartChange,
    CartLine,
    CartOutcome,
    CartResult,
    CartSummary,
    Client,
    ClusterChange,
    ClusterInfo,
    ClusterLoad,
    ClusterPhase,
    ClusterProgress,
    ClusterServer,
    ContentionError,
    CorruptValueError,
    Counts,
    Decision,
    Error,
    FileError,
    Flushed,
    IdInfo,
    LeaseState,
    LockBusyError,
    LockInfo,
    LockState,
    MismatchError,
    NotFoundError,
    OutcomeUnknownError,
    OverLimitError,
    Part,
    Policy,
    Quota,
    RepairReport,
    Rule,
    ServerFullError,
    StateLostError,
    Synced,
    Table,
    Total,
    UnavailableError,
    Value,
    Write,
    address_subject,
)
from ._background import repeat_in_task, run_in_thread
from ._bloom import BloomFilterBase
from ._cart import CartsBase
from ._cluster import ClusterBase
from ._counter import CountersBase
from ._event_loop import EventLoopChannel
from ._idgen import IdGeneratorBase
from ._lease import LeaseBase
from ._lock import LockBase
from ._ratelimit import RateLimiterBase, hit_all_on
from ._update import ValuesBase

__all__ = [
    "DELETE",
    "KEEP",
    "Action",
    "Answer",
    "BloomFilter",
    "BloomInfo",
    "Cart",
    "CartChange",
    "CartLine",
    "CartOutcome",
    "CartResult",
    "CartSummary",
    "Carts",
    "Client",
    "Cluster",
    "ClusterChange",
    "ClusterInfo",
    "ClusterLoad",
    "ClusterPhase",
    "ClusterProgress",
    "ClusterServer",
    "ContentionError",
    "CorruptValueError",
    "Counters",
    "Counts",
    "Decision",
    "Error",
    "FileError",
    "Flushed",
    "IdGenerator",
    "IdInfo",
    "Lease",
    "LeaseState",
    "Lock",
    "LockBusyError",
    "LockInfo",
    "LockState",
    "MismatchError",
    "NotFoundError",
    "OutcomeUnknownError",
    "OverLimitError",
    "Part",
    "Policy",
    "Quota",
    "RateLimiter",
    "RepairReport",
    "Rule",
    "ServerFullError",
    "StateLostError",
    "Synced",
    "Table",
    "Total",
    "UnavailableError",
    "Value",
    "Values",
    "Write",
    "address_subject",
    "hit_all",
]


class RateLimiter(RateLimiterBase):
    """caskit.RateLimiter with calls that are awaited."""

    _channel = EventLoopChannel
    hit = RateLimiterBase._hit
    peek = RateLimiterBase._peek
    refund = RateLimiterBase._refund
    reset = RateLimiterBase._reset


async def hit_all(parts: Iterable[Part]) -> Decision:
    """caskit.hit_all, awaited."""
    return await hit_all_on(EventLoopChannel, parts)


class BloomFilter(BloomFilterBase):
    """caskit.BloomFilter with calls that are awaited."""

    _channel = EventLoopChannel
    open = BloomFilterBase._open
    add = BloomFilterBase._add
    check = BloomFilterBase._check
    contains = BloomFilterBase._contains
    add_many = BloomFilterBase._add_many
    check_many = BloomFilterBase._check_many
    info = BloomFilterBase._info
    repair = BloomFilterBase._repair
    union = BloomFilterBase._union
    save = BloomFilterBase._save
    load = BloomFilterBase._load
    drop = BloomFilterBase._drop


class Counters(CountersBase):
    """caskit.Counters with calls that are awaited."""

    _channel = EventLoopChannel
    add = CountersBase._add
    add_buffered = CountersBase._add_buffered
    flush = CountersBase._flush
    grow = CountersBase._grow
    get = CountersBase._get
    merge = CountersBase._merge
    restore = CountersBase._restore
    get_many = CountersBase._get_many
    merge_many = CountersBase._merge_many
    get_merged = CountersBase._get_merged
    merge_touched = CountersBase._merge_touched
    sync = CountersBase._sync
    get_or_load = CountersBase._get_or_load


class Lease(LeaseBase):
    """caskit.Lease with calls that are awaited."""

    _channel = EventLoopChannel
    _repeat = repeat_in_task
    renew = LeaseBase._renew
    release = LeaseBase._release


class Lock(LockBase[Lease]):
    """caskit.Lock with calls that are awaited, for `async with`."""

    _channel = EventLoopChannel
    _lease_type = Lease
    acquire = LockBase._acquire
    inspect = LockBase._inspect
    forget = LockBase._forget
    __aenter__ = LockBase._enter
    __aexit__ = LockBase._exit


class IdGenerator(IdGeneratorBase):
    """caskit.IdGenerator with calls that are awaited."""

    _channel = EventLoopChannel
    next = IdGeneratorBase._next
    next_many = IdGeneratorBase._next_many
    inspect = IdGeneratorBase._inspect


class Carts(CartsBase):
    """caskit.Carts with calls that are awaited."""

    _channel = EventLoopChannel
    read = CartsBase._read
    apply = CartsBase._apply
    create = CartsBase._create
    add = CartsBase._add
    update = CartsBase._update
    reprice = CartsBase._reprice
    set = CartsBase._set
    remove = CartsBase._remove
    clear = CartsBase._clear
    checkout = CartsBase._checkout
    complete = CartsBase._complete
    reopen = CartsBase._reopen
    delete = CartsBase._delete
    merge = CartsBase._merge


class Cluster(ClusterBase):
    """caskit.Cluster with calls that are awaited.

    Each runs in a thread of the event loop's executor, and `on_progress` runs on the event loop.
    A cancelled call raises once its thread has stopped.
    """

    _run = staticmethod(run_in_thread)
    init = ClusterBase._init
    show = ClusterBase._show
    change = ClusterBase._change
    abort = ClusterBase._abort
    dissolve = ClusterBase._dissolve


class Values(ValuesBase):
    """caskit.Values with calls that are awaited."""

    _channel = EventLoopChannel
    get = ValuesBase._get
    update = ValuesBase._update
    update_many = ValuesBase._update_many
