"""The names of caskit, with calls that are awaited.

All the calls of an event loop share one connection to each server, and no thread. Cancelling a
task harms no other call; its own change is then applied once or not at all.
"""

from collections.abc import Iterable

from . import __all__ as __all__
from ._bloom import BloomFilterBase
from ._cart import CartsBase
from ._channel import Channel
from ._cluster import ClusterBase
from ._counter import CountersBase
from ._event_loop import EventLoopChannel
from ._forms import Awaited
from ._idgen import IdGeneratorBase
from ._lease import LeaseBase
from ._lock import LockBase
from ._once import OnceBase
from ._ratelimit import RateLimiterBase, hit_all_on
from ._shared import *
from ._update import ValuesBase


class _OnEventLoop(Awaited):
    @staticmethod
    def _channel() -> type[Channel]:
        return EventLoopChannel


class RateLimiter(_OnEventLoop, RateLimiterBase):
    """caskit.RateLimiter with calls that are awaited."""


async def hit_all(parts: Iterable[Part]) -> Decision:
    """caskit.hit_all, awaited."""
    return await hit_all_on(EventLoopChannel, parts)


class BloomFilter(_OnEventLoop, BloomFilterBase):
    """caskit.BloomFilter with calls that are awaited."""


class Counters(_OnEventLoop, CountersBase):
    """caskit.Counters with calls that are awaited."""


class Lease(_OnEventLoop, LeaseBase):
    """caskit.Lease with calls that are awaited."""


class Lock(_OnEventLoop, LockBase[Lease]):
    """caskit.Lock with calls that are awaited, for `async with`."""

    _lease_type = Lease
    __aenter__ = LockBase._enter
    __aexit__ = LockBase._exit


class Once(_OnEventLoop, OnceBase):
    """caskit.Once with calls that are awaited, and claims for `async with`."""


class IdGenerator(_OnEventLoop, IdGeneratorBase):
    """caskit.IdGenerator with calls that are awaited."""


class Carts(_OnEventLoop, CartsBase):
    """caskit.Carts with calls that are awaited."""


class Cluster(_OnEventLoop, ClusterBase):
    """caskit.Cluster with calls that are awaited.

    Each runs in a thread of the event loop's executor, and `on_progress` runs on the event loop.
    A cancelled call raises once its thread has stopped.
    """


class Values(_OnEventLoop, ValuesBase):
    """caskit.Values with calls that are awaited."""
