"""What a storage of `limits` must do, on the limiter and its counting windows."""

import time
from collections.abc import Awaitable
from functools import lru_cache
from typing import Any, ClassVar

from ._client import Client
from ._convert import milliseconds
from ._errors import Error, run, unwrap
from ._forms import Call
from ._policy import Policy, Rule
from ._ratelimit import RateLimiterBase
from ._storage_uri import client_arguments
from ._update import KEEP, ValuesBase

# Names hash to servers, so this many for each leave none out but by a rare chance.
_PROBES_FOR_EACH_SERVER = 16
_FIXED, _SLIDING = 0, 1


@lru_cache(maxsize=1024)
def _policy(limit: int, expiry: int) -> Policy:
    return Policy(Rule(limit, expiry))


@lru_cache(maxsize=1024, typed=True)
def _length_ms(expiry: int) -> int:
    return milliseconds(expiry, "expiry")


class StorageBase:
    _limiter_type: ClassVar[type[RateLimiterBase]]
    _values_type: ClassVar[type[ValuesBase]]

    def __init__(self, uri: str, wrap_exceptions: bool = False, **options: Any) -> None:
        client = self.client = Client(**client_arguments(uri) | options)
        self._moving = self._limiter_type(client, "limits")
        self._windows = run("ratelimit_windows_open", client._handle)
        self._probes = self._values_type(client, "limits-check")
        # The next base class is the Storage of `limits`.
        super().__init__(uri, wrap_exceptions=wrap_exceptions)  # type: ignore[call-arg]

    @property
    def base_exceptions(self) -> type[Exception]:
        """What `wrap_exceptions` turns into limits.errors.StorageError."""
        return Error

    @Call
    async def acquire_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        """Spends `amount` in the moving window if it has room."""
        if amount == 0 or amount > limit:
            return amount == 0
        # Every request comes here and to the next method, so neither builds a Decision.
        limiter, policy = self._moving, _policy(limit, expiry)._handle
        outcome = await limiter._attempt("ratelimit_allows", limiter._handle, policy, key, amount)
        return bool(unwrap(outcome))

    @Call
    async def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        """The time of the moving window's oldest entry, and how much it holds."""
        request = (self._moving._handle, _policy(limit, expiry)._handle, key, 1)
        fields = unwrap(await self._moving._attempt("ratelimit_peek", *request))
        spent = limit - fields["remaining"]
        return time.time() + (fields["rule_reset_ms"][0] / 1000 - expiry if spent else 0), spent

    def _on_window(self, operation: str, *arguments: object) -> Awaitable[Any]:
        return self._moving._call(operation, self._windows, *arguments)

    @Call
    async def incr(
        self, key: str, expiry: int, amount: int = 1, *, elastic_expiry: bool = False
    ) -> int:
        """Adds to the fixed window, and returns its count."""
        request = (key, _length_ms(expiry), amount, bool(elastic_expiry))
        return int(await self._on_window("ratelimit_fixed_add", *request))

    @Call
    async def get(self, key: str) -> int:
        """The count of the fixed window."""
        return int((await self._on_window("ratelimit_window_read", _FIXED, key, 0))["count"])

    @Call
    async def get_expiry(self, key: str) -> float:
        """When the fixed window ends."""
        window = await self._on_window("ratelimit_window_read", _FIXED, key, 0)
        return float(window["ends_at_ms"] / 1000)

    @Call
    async def acquire_sliding_window_entry(
        self, key: str, limit: int, expiry: int, amount: int = 1
    ) -> bool:
        """Spends `amount` if the weighted count of the last two windows has room."""
        request = (key, _length_ms(expiry), amount, limit)
        return bool(await self._on_window("ratelimit_sliding_add", *request))

    @Call
    async def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        """The previous window's count and seconds to live, and then the current one's."""
        window = await self._on_window("ratelimit_window_read", _SLIDING, key, _length_ms(expiry))
        previous = window["previous"]
        left = min((window["ends_at_ms"] - window["now_ms"]) / 1000, expiry)
        return previous, left if previous else 0.0, window["count"], left + expiry

    @Call
    async def clear_sliding_window(self, key: str, expiry: int) -> None:
        """Forgets both windows."""
        await self._on_window("ratelimit_window_clear", _SLIDING, key)

    @Call
    async def clear(self, key: str) -> None:
        """Forgets the key under every strategy."""
        await RateLimiterBase.reset(self._moving, key)
        for kind in _FIXED, _SLIDING:
            await self._on_window("ratelimit_window_clear", kind, key)

    @Call
    async def check(self) -> bool:
        """Whether the servers answer."""
        probes = 0
        try:
            # The first probes can teach the client of a cluster's other members.
            while probes < (needed := _PROBES_FOR_EACH_SERVER * len(self.client.servers)):
                await ValuesBase.update_many(
                    self._probes, map(str, range(probes, needed)), lambda _: KEEP
                )
                probes = needed
        except Error:
            return False
        return True

    @Call
    async def reset(self) -> int | None:
        """Not supported, as with the memcached storage of `limits`."""
        raise NotImplementedError("memcached cannot list keys: use another namespace instead")
