"""Rate limits, Bloom filters, counters, carts, locks and IDs on stock memcached.

A call gives the right answer, or raises an Error that says why it cannot. Calls block without the
GIL; caskit.asyncio has the same names for an event loop.
"""

from . import _native
from ._bloom import Answer, BloomFilter, BloomInfo, RepairReport
from ._cart import Carts
from ._cart_types import Cart, CartChange, CartLine, CartOutcome, CartResult, CartSummary
from ._client import Client, Counts
from ._cluster import (
    Cluster,
    ClusterChange,
    ClusterInfo,
    ClusterLoad,
    ClusterPhase,
    ClusterProgress,
    ClusterServer,
)
from ._counter import Counters, Flushed, Synced, Total
from ._errors import (
    ContentionError,
    CorruptValueError,
    Error,
    FileError,
    LockBusyError,
    MismatchError,
    NotFoundError,
    OutcomeUnknownError,
    OverLimitError,
    ServerFullError,
    StateLostError,
    UnavailableError,
)
from ._http import address_subject
from ._idgen import IdGenerator, IdInfo
from ._lease import Lease, LeaseState
from ._lock import Lock, LockInfo, LockState
from ._policy import Decision, Policy, Quota, Rule
from ._ratelimit import Part, RateLimiter, hit_all
from ._table import Table
from ._update import DELETE, KEEP, Action, Value, Values, Write

__version__ = _native.VERSION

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
