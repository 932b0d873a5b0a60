"""Rate limits, Bloom filters, counters, carts, locks and IDs on stock memcached.

A call gives the right answer, or raises an Error that says why it cannot. Calls block without the
GIL; caskit.asyncio has the same names for an event loop.
"""

from . import _native
from ._bloom import BloomFilter as BloomFilter
from ._cart import Carts as Carts
from ._cluster import Cluster as Cluster
from ._counter import Counters as Counters
from ._idgen import IdGenerator as IdGenerator
from ._lease import Lease as Lease
from ._lock import Lock as Lock
from ._once import Once as Once
from ._ratelimit import RateLimiter as RateLimiter
from ._ratelimit import hit_all as hit_all
from ._shared import *
from ._update import Values as Values

__version__ = _native.VERSION

# A star import must not bring submodules, since `asyncio` and `limits` would hide their namesakes.
__all__ = [name for name in dir() if not name.startswith("_")]
