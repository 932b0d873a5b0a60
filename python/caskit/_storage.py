"""What a storage of `limits` must do, on the limiter and the update loop."""

import time
from functools import lru_cache
from typing import Any, ClassVar

from ._client import Client
from ._convert import milliseconds
from ._errors import Error, unwrap
from ._forms import Call
from ._policy import Policy, Rule
from ._ratelimit import RateLimiterBase
from ._storage_uri import client_arguments
from ._update import DELETE, KEEP, Action, Value, ValuesBase, Write
from ._windows import FixedWindow, SlidingWindow

# Names hash to servers, so this many for each leave none out but by a rare chance.
_PROBES_FOR_EACH_SERVER = 16


@lru_cache(maxsize=1024)
def _policy(limit: int, expiry: int) -> Policy:
    return Policy(Rule(limit, expiry))


def _delete_if_there(value: Value) -> Action:
    return KEEP if value.data is None else DELETE


class StorageBase:
    _limiter_type: ClassVar[type[RateLimiterBase]]
    _values_type: ClassVar[type[ValuesBase]]

    def __init__(self, uri: str, wrap_exceptions: bool = False, **options: Any) -> None:
        client = self.client = Client(**client_arguments(uri) | options)
        self._moving = self._limiter_type(client, "limits")
        self._fixed, self._sliding = (
            self._values_type(client, family, share_writes=True, repeat_after_loss=True)
            for family in ("limits-fixed", "limits-sliding")
        )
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
        request = (self._moving._handle, _policy(limit, expiry)._handle, key, amount)
        return bool(unwrap(await self._moving._attempt("ratelimit_hit", *request))["allowed"])

    @Call
    async def get_moving_window(self, key: str, limit: int, expiry: int) -> tuple[float, int]:
        """The time of the moving window's oldest entry, and how much it holds."""
        request = (self._moving._handle, _policy(limit, expiry)._handle, key, 1)
        fields = unwrap(await self._moving._attempt("ratelimit_peek", *request))
        spent = limit - fields["remaining"]
        return time.time() + (fields["rule_reset_ms"][0] / 1000 - expiry if spent else 0), spent

    @Call
    async def incr(
        self, key: str, expiry: int, amount: int = 1, *, elastic_expiry: bool = False
    ) -> int:
        """Adds to the fixed window, and returns its count."""
        length_ms = milliseconds(expiry, "expiry")

        def add(value: Value) -> Write:
            now_ms = value._now_ms
            window = FixedWindow.read(value.data, now_ms)
            window = window.add(amount, length_ms, now_ms, elastic=elastic_expiry)
            return Write(window.pack(), (window.ends_at_ms - now_ms) / 1000)

        written = await ValuesBase.update(self._fixed, key, add)
        return FixedWindow.read(written.data, written._now_ms).hits

    async def _read_fixed(self, key: str) -> FixedWindow:
        value = await ValuesBase.get(self._fixed, key)
        return FixedWindow.read(value.data, value._now_ms)

    @Call
    async def get(self, key: str) -> int:
        """The count of the fixed window."""
        return (await self._read_fixed(key)).hits

    @Call
    async def get_expiry(self, key: str) -> float:
        """When the fixed window ends."""
        return (await self._read_fixed(key)).ends_at_ms / 1000

    @Call
    async def acquire_sliding_window_entry(
        self, key: str, limit: int, expiry: int, amount: int = 1
    ) -> bool:
        """Spends `amount` if the weighted count of the last two windows has room."""
        length_ms = milliseconds(expiry, "expiry")
        admitted = False

        def spend(value: Value) -> Write | Action:
            nonlocal admitted
            now_ms = value._now_ms
            window = SlidingWindow.read(value.data, length_ms, now_ms)
            admitted = window.weighted_count(length_ms, now_ms) + amount <= limit
            if not admitted:
                return KEEP
            lifetime_ms = window.ends_at_ms + length_ms - now_ms
            return Write(
                window._replace(current=window.current + amount).pack(), lifetime_ms / 1000
            )

        await ValuesBase.update(self._sliding, key, spend)
        return admitted

    @Call
    async def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        """The previous window's count and seconds to live, and then the current one's."""
        length_ms = milliseconds(expiry, "expiry")
        value = await ValuesBase.get(self._sliding, key)
        window = SlidingWindow.read(value.data, length_ms, value._now_ms)
        left = window.left_ms(length_ms, value._now_ms) / 1000
        return window.previous, left if window.previous else 0.0, window.current, left + expiry

    @Call
    async def clear_sliding_window(self, key: str, expiry: int) -> None:
        """Forgets both windows."""
        await ValuesBase.update(self._sliding, key, _delete_if_there)

    @Call
    async def clear(self, key: str) -> None:
        """Forgets the key under every strategy."""
        await RateLimiterBase.reset(self._moving, key)
        await ValuesBase.update(self._fixed, key, _delete_if_there)
        await ValuesBase.update(self._sliding, key, _delete_if_there)

    @Call
    async def check(self) -> bool:
        """Whether the servers answer."""
        probes = 0
        try:
            # The first probes can teach the client of a cluster's other members.
            while probes < (needed := _PROBES_FOR_EACH_SERVER * len(self.client.servers)):
                await ValuesBase.update_many(
                    self._fixed, map(str, range(probes, needed)), lambda _: KEEP
                )
                probes = needed
        except Error:
            return False
        return True

    @Call
    async def reset(self) -> int | None:
        """Not supported, as with the memcached storage of `limits`."""
        raise NotImplementedError("memcached cannot list keys: use another namespace instead")
