"""Storages for the `limits` library, as under Flask-Limiter and slowapi, with every strategy.

Importing this module registers caskit:// and caskit+tls://, and both with async+ before them:

    caskit://[user:password@]cache1:11211,cache2:11211[?namespace=shop&timeout=0.3]

Storage options are the keyword arguments of caskit.Client.
"""

from typing import Any

from limits.aio.storage import base as async_base
from limits.storage import base

from . import RateLimiter, Values, asyncio
from ._blocking import blocking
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


class Storage(StorageBase, *_interfaces(base)):  # type: ignore[misc]
    """The storage under caskit://. Its `client` is the caskit.Client."""

    STORAGE_SCHEME = ("caskit", "caskit+tls")
    _limiter_type = RateLimiter
    _values_type = Values

    def __init__(self, uri: str, wrap_exceptions: bool = False, **options: Any) -> None:
        self._open(uri, options)
        super().__init__(uri, wrap_exceptions=wrap_exceptions)

    acquire_entry = blocking(StorageBase._acquire_entry)
    get_moving_window = blocking(StorageBase._get_moving_window)
    incr = blocking(StorageBase._incr)
    get = blocking(StorageBase._get)
    get_expiry = blocking(StorageBase._get_expiry)
    acquire_sliding_window_entry = blocking(StorageBase._acquire_sliding_window_entry)
    get_sliding_window = blocking(StorageBase._get_sliding_window)
    clear_sliding_window = blocking(StorageBase._clear_sliding_window)
    clear = blocking(StorageBase._clear)
    check = blocking(StorageBase._check)
    reset = blocking(StorageBase._reset)


class AsyncStorage(StorageBase, *_interfaces(async_base)):  # type: ignore[misc]
    """The storage under async+caskit://, for limits.aio."""

    STORAGE_SCHEME = ("async+caskit", "async+caskit+tls")
    _limiter_type = asyncio.RateLimiter
    _values_type = asyncio.Values

    def __init__(self, uri: str, wrap_exceptions: bool = False, **options: Any) -> None:
        self._open(uri, options)
        super().__init__(uri, wrap_exceptions=wrap_exceptions)

    acquire_entry = StorageBase._acquire_entry
    get_moving_window = StorageBase._get_moving_window
    incr = StorageBase._incr
    get = StorageBase._get
    get_expiry = StorageBase._get_expiry
    acquire_sliding_window_entry = StorageBase._acquire_sliding_window_entry
    get_sliding_window = StorageBase._get_sliding_window
    clear_sliding_window = StorageBase._clear_sliding_window
    clear = StorageBase._clear
    check = StorageBase._check
    reset = StorageBase._reset
