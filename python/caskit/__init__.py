"""Rate limits, Bloom filters, counters, carts, locks and IDs on stock memcached.

A call gives the right answer, or raises an Error that says why it cannot. Calls block without the
GIL; caskit.asyncio has the same names for an event loop.
"""

from . import _native
from ._bloom import BloomFilter
from ._cart import Carts
from ._cluster import Cluster
from ._counter import Counters
from ._idgen import IdGenerator
from ._lease import Lease
from ._lock import Lock
from ._ratelimit import RateLimiter, hit_all
from ._shared import *
from ._update import Values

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
