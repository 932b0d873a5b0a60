"""Doing a thing once for each key."""

import logging
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Generic, TypeVar

from ._channel import Stop, nothing_to_undo
from ._client import Client
from ._convert import Duration, Name, milliseconds, to_bytes
from ._errors import Error, LockBusyError, Status, run, unwrap
from ._forms import Blocking, Call
from ._structure import Structure
from ._thread import blocking

KeyT = TypeVar("KeyT", bound=Name)
ClaimT = TypeVar("ClaimT", bound="_Claimed")

# As in caskit_once_answer.
_YOURS, _MAYBE_DONE, _BUSY, _DONE = range(1, 5)
_RENEWALS_IN_A_LEASE = 4
_POLL_S = 0.05


class _Claimed(Structure):
    """Claims its keys on entering, renews them, and on leaving says how the work went."""

    def __init__(self, once: "OnceBase", keys: tuple[bytes, ...]) -> None:
        super().__init__(once._client)
        self._once = once
        self._channel = once._channel
        self._keys = keys
        self._failed: set[bytes] = set()
        self._answers: list[int] = []
        self._held: tuple[bytes, ...] = ()
        self._ticket = 0
        self._process: int | None = None
        self._renew_at = 0.0
        self._stop_renewals: Stop | None = None

    def _note(self, results: list[int]) -> None:
        self._ticket, *self._answers = results
        answered = zip(self._keys, self._answers, strict=True)
        self._held = tuple(key for key, answer in answered if answer in (_YOURS, _MAYBE_DONE))

    async def _undo(self, results: list[int]) -> None:
        self._note(results)
        await self._give_back(self._held, maybe_done=False)

    async def _claim(self) -> None:
        count = len(self._keys) + 1
        outcome = await self._attempt(
            "once_claim", self._once._handle, self._keys, count, tidy=self._undo
        )
        if outcome[0]:
            await self._undo(outcome[2])
        self._note(unwrap(outcome))

    async def _give_back(self, keys: tuple[bytes, ...], *, maybe_done: bool) -> None:
        """After a failure the claims lapse by themselves."""
        if keys:
            with suppress(Error):
                arguments = (self._once._handle, keys, self._ticket, maybe_done)
                await self._call("once_give_back_many", *arguments, tidy=nothing_to_undo)

    async def _renew_if_due(self) -> float | None:
        async with self._one_at_a_time():
            if not self._held:
                return None
            if time.monotonic() >= self._renew_at:
                self._renew_at = time.monotonic() + self._once._renewal_s
                status, message, *_ = await self._attempt(
                    "once_renew_many",
                    self._once._handle,
                    self._held,
                    self._ticket,
                    tidy=nothing_to_undo,
                )
                if status == Status.STATE_LOST:
                    logging.getLogger("caskit").warning("work may be done twice: %s", message)
        return self._renew_at - time.monotonic()

    async def _enter(self: ClaimT, *, is_blocking: bool) -> ClaimT:
        if is_blocking != isinstance(self._once, Blocking):
            raise TypeError(f"this claim needs `{'async with' if is_blocking else 'with'}`")
        if self._process is not None:
            raise RuntimeError("a claim serves one block: ask for another")
        self._process = os.getpid()
        await self._claim()
        if self._held:
            self._renew_at = time.monotonic() + self._once._renewal_s
            self._stop_renewals = self._channel().repeat(self._renew_if_due, self._once._renewal_s)
        return self

    def _may_be_done_after(self, error: BaseException) -> bool:
        """An ordinary exception means that the work has failed, but an interruption does not."""
        return not isinstance(error, Exception)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._process != os.getpid():
            return
        async with self._one_at_a_time(even_if_interrupted=True):
            held, self._held = self._held, ()
            if self._stop_renewals:
                self._stop_renewals()
            rest = tuple(key for key in held if key not in self._failed)
            await self._give_back(tuple(self._failed), maybe_done=False)
            if error is not None:
                await self._give_back(rest, maybe_done=self._may_be_done_after(error))
            elif rest:
                await self._call("once_done_many", self._once._handle, rest, tidy=nothing_to_undo)

    async def __aenter__(self: ClaimT) -> ClaimT:
        return await self._enter(is_blocking=False)

    def __enter__(self: ClaimT) -> ClaimT:
        blocking(_Claimed._enter)(self, is_blocking=True)
        return self

    __exit__ = blocking(__aexit__)


class Claim(_Claimed):
    """One key, from `Once.claim`. Inside its block it is true if the work is yours to do."""

    def __init__(self, once: "OnceBase", key: Name, wait_s: float) -> None:
        super().__init__(once, (to_bytes(key, "key"),))
        self._wait_s = wait_s

    def __bool__(self) -> bool:
        if not self._answers:
            raise RuntimeError("a claim has no answer until `with` has entered it")
        return self._answers[0] != _DONE

    @property
    def maybe_done(self) -> bool:
        """The work is yours, but may have been done before: by one who died, or before a loss."""
        return self._answers == [_MAYBE_DONE]

    async def _claim(self) -> None:
        until = time.monotonic() + self._wait_s
        await super()._claim()
        while self._answers == [_BUSY]:
            if (left_s := until - time.monotonic()) <= 0:
                raise LockBusyError(f"another is at the key {self._keys[0]!r}")
            await self._channel().sleep(min(_POLL_S, left_s))
            await super()._claim()


class Claims(_Claimed, Generic[KeyT]):
    """Many keys, from `Once.claim_many`. Each list has them once, as and where they were given."""

    def __init__(self, once: "OnceBase", keys: Iterable[KeyT]) -> None:
        if isinstance(keys, (str, bytes)):
            raise TypeError("keys must be an iterable of keys, and not one key")
        self._given = {to_bytes(key, "key"): key for key in keys}
        super().__init__(once, tuple(self._given))

    def _answered(self, *wanted: int) -> list[KeyT]:
        answered = zip(self._given.values(), self._answers, strict=True)
        return [key for key, answer in answered if answer in wanted]

    @property
    def yours(self) -> list[KeyT]:
        """The keys to work on."""
        return self._answered(_YOURS, _MAYBE_DONE)

    @property
    def maybe_done(self) -> list[KeyT]:
        """Those of `yours` whose work may have been done before."""
        return self._answered(_MAYBE_DONE)

    @property
    def busy(self) -> list[KeyT]:
        """Another is at these, and may yet fail. Ask again later."""
        return self._answered(_BUSY)

    @property
    def done(self) -> list[KeyT]:
        """These were done before."""
        return self._answered(_DONE)

    def give_back(self, key: KeyT) -> None:
        """Says, inside the block, that the work on one of `yours` has failed or will not be done.

        Raises ValueError for a key that was not asked for, or the one meant would be marked done.
        """
        failed = to_bytes(key, "key")
        if failed not in self._given or not self._held:
            raise ValueError(f"{key!r} is not a key that a running block has claimed")
        self._failed.add(failed)

    def _may_be_done_after(self, error: BaseException) -> bool:
        """Nothing shows how far the block has come."""
        return True


class OnceBase(Structure):
    def __init__(
        self,
        client: Client,
        name: str,
        *,
        keep: Duration = timedelta(days=1),
        lease: Duration = 30,
    ) -> None:
        """Makes no round trip.

        Args:
            keep: How long a key stays done.
            lease: How long the claim of a process that has died keeps others from trying.
        """
        super().__init__(client)
        options = {"keep_ms": milliseconds(keep, "keep"), "lease_ms": milliseconds(lease, "lease")}
        self._renewal_s = options["lease_ms"] / 1000 / _RENEWALS_IN_A_LEASE
        self._handle = run("once_open", client._handle, name, options)

    def claim(self, key: Name, *, wait: Duration = 0) -> Claim:
        """For `with`. The block's end marks the key done, and an exception gives it back.

        Entering raises LockBusyError if another is still at the key after `wait`.
        """
        return Claim(self, key, milliseconds(wait, "wait", may_be_zero=True) / 1000)

    def claim_many(self, keys: Iterable[KeyT]) -> Claims[KeyT]:
        """For `with`. The block's end marks all of `yours` done that were not given back.

        After an exception, the next to claim them is told that they may have been done.
        """
        return Claims(self, keys)

    @Call
    async def is_done(self, key: Name) -> bool:
        """Claims nothing."""
        return bool(await self._call("once_is_done", self._handle, key))


class Once(Blocking, OnceBase):
    """Does a thing once for each key, across processes and hosts. Threads may share the object."""
