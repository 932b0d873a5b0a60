"""The fixed window and the sliding window counter of `limits`, as pure rules on stored bytes."""

import struct
from typing import NamedTuple

from ._errors import CorruptValueError

_FIXED = struct.Struct("<qq")
_SLIDING = struct.Struct("<qqq")


def _unpack(layout: struct.Struct, data: bytes) -> tuple[int, ...]:
    if len(data) != layout.size:
        raise CorruptValueError("the stored value is not a window of caskit.limits")
    return layout.unpack(data)


def _pack(layout: struct.Struct, *numbers: int) -> bytes:
    try:
        return layout.pack(*numbers)
    except struct.error:
        raise ValueError("amount must be an integer that keeps the count within 63 bits") from None


class FixedWindow(NamedTuple):
    """A window that begins with its first hit."""

    hits: int
    ends_at_ms: int

    @classmethod
    def read(cls, data: bytes | None, now_ms: int) -> "FixedWindow":
        """One that is missing or over is empty, and ends now."""
        window = cls(0, now_ms) if data is None else cls(*_unpack(_FIXED, data))
        return window if window.ends_at_ms > now_ms else cls(0, now_ms)

    def add(self, amount: int, length_ms: int, now_ms: int, *, elastic: bool) -> "FixedWindow":
        begins_anew = elastic or self.ends_at_ms <= now_ms
        return FixedWindow(
            self.hits + amount, now_ms + length_ms if begins_anew else self.ends_at_ms
        )

    def pack(self) -> bytes:
        return _pack(_FIXED, *self)


class SlidingWindow(NamedTuple):
    """The counts of two windows in a row, which end at multiples of their length."""

    previous: int
    current: int
    ends_at_ms: int

    @classmethod
    def read(cls, data: bytes | None, length_ms: int, now_ms: int) -> "SlidingWindow":
        ends_at_ms = (now_ms // length_ms + 1) * length_ms
        stored = cls(0, 0, ends_at_ms) if data is None else cls(*_unpack(_SLIDING, data))
        # A client whose clock is behind must not undo the step that another has made.
        if stored.ends_at_ms >= ends_at_ms:
            return stored
        is_next = stored.ends_at_ms + length_ms >= ends_at_ms
        return cls(stored.current if is_next else 0, 0, ends_at_ms)

    def left_ms(self, length_ms: int, now_ms: int) -> int:
        return min(self.ends_at_ms - now_ms, length_ms)

    def weighted_count(self, length_ms: int, now_ms: int) -> int:
        return self.previous * self.left_ms(length_ms, now_ms) // length_ms + self.current

    def pack(self) -> bytes:
        return _pack(_SLIDING, *self)
