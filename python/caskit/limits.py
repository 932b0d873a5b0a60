"""Storages for the `limits` library, as under Flask-Limiter and slowapi, with every strategy.

Importing this module registers caskit:// and caskit+tls://, and both with async+ before them:

    caskit://[user:password@]cache1:11211,cache2:11211[?namespace=shop&timeout=0.3]

Storage options are the keyword arguments of caskit.Client.
"""

from typing import Any

from limits.aio.storage import base as async_base
from limits.storage import base

from . import RateLimiter, Values, asyncio
from ._forms import Awaited, Blocking
from ._storage import StorageBase

__all__ = ["AsyncStorage", "Storage"]


def _interfaces(module: object) -> Any:
    """The base classes that this version of `limits` has: the last two came with version 4.1."""
    places = {
        "Storage": module,
        "MovingWindowSupport": module,
        "SlidingWindowCounterSupport": module,
        # It says that the sliding windows end at multiples of their length.
        "TimestampedSlidingWindow": base,
    }
    return [getattr(place, name) for name, place in places.items() if hasattr(place, name)]


class Storage(Blocking, StorageBase, *_interfaces(base)):  # type: ignore[misc]
    """The storage under caskit://. Its `client` is the caskit.Client."""

    STORAGE_SCHEME = ("caskit", "caskit+tls")
    _limiter_type = RateLimiter
    _values_type = Values


class AsyncStorage(Awaited, StorageBase, *_interfaces(async_base)):  # type: ignore[misc]
    """The storage under async+caskit://, for limits.aio."""

    STORAGE_SCHEME = ("async+caskit", "async+caskit+tls")
    _limiter_type = asyncio.RateLimiter
    _values_type = asyncio.Values
