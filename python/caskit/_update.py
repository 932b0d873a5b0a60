"""The update loop, for a structure of your own."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum

from ._client import Client
from ._convert import (
    Duration,
    Name,
    batch,
    check_function,
    optional_milliseconds,
    to_bytes,
    to_datetime,
)
from ._errors import exception_for, run, unwrap
from ._forms import Blocking, Call
from ._structure import Structure


@dataclass(frozen=True, slots=True)
class Value:
    """A stored value. One that is missing has `data` None, and version and incarnation 0."""

    name: Name
    data: bytes | None
    version: int
    """Rises with each write."""
    incarnation: int
    """Differs for each creation."""
    _now_ms: int = field(repr=False, compare=False)

    @property
    def now(self) -> datetime:
        """The wall clock, read after the value."""
        return to_datetime(self._now_ms)


@dataclass(frozen=True, slots=True)
class Write:
    """New data with a lifetime of its own. None has no end."""

    data: Name
    lifetime: Duration | None


class Action(Enum):
    """The answers of an update function that are not new data."""

    KEEP = "keep"
    DELETE = "delete"


KEEP = Action.KEEP
DELETE = Action.DELETE

UpdateFunction = Callable[[Value], Name | Write | Action]


class _Updater:
    """Calls the user's function for the library, and remembers its last run."""

    def __init__(self, names: tuple[Name, ...], function: UpdateFunction, lifetime_ms: int) -> None:
        check_function(function, "function")
        self._names = names
        self._function = function
        self._lifetime_ms = lifetime_ms
        self.seen: Value
        self.data: bytes | None

    def __call__(
        self, index: int, data: bytes, incarnation: int, version: int, now_ms: int
    ) -> tuple[bytes | None, int] | None:
        self.data = data if incarnation else None
        self.seen = Value(self._names[index], self.data, version, incarnation, now_ms)
        answer = self._function(self.seen)
        if answer is KEEP:
            return None
        if isinstance(answer, Write):
            self.data = to_bytes(answer.data, "data")
            return self.data, optional_milliseconds(answer.lifetime, "lifetime")
        if isinstance(answer, Action):
            self.data = None
        else:
            self.data = to_bytes(answer, "an answer other than KEEP, DELETE or a Write")
        return self.data, self._lifetime_ms


class ValuesBase(Structure):
    def __init__(
        self,
        client: Client,
        family: str = "default",
        *,
        lifetime: Duration | None = None,
        share_writes: bool = False,
        repeat_after_loss: bool = False,
    ) -> None:
        """Makes no round trip.

        Args:
            family: Families of different names share nothing.
            lifetime: How long a value lasts after each write. By default it has no end.
            share_writes: Let threads, or the tasks of an event loop, that update one value share
                one write. The function may then run on another of those threads.
            repeat_after_loss: Says that a change has no effect outside its value. If memcached
                loses the value meanwhile, the function runs again in place of an unknown outcome.
        """
        super().__init__(client)
        self._lifetime_ms = optional_milliseconds(lifetime, "lifetime")
        options = {"share_writes": bool(share_writes), "repeat_after_loss": bool(repeat_after_loss)}
        self._handle = run("values_open", client._handle, family, options)

    @Call
    async def get(self, name: Name) -> Value:
        """Reads a value. A failed read raises, and is never a missing value."""
        return await ValuesBase.update(self, name, lambda _: KEEP)

    @Call
    async def update(self, name: Name, function: UpdateFunction) -> Value:
        """Applies `function` to the value exactly once, and returns the value that results.

        The function gets a Value, and returns bytes, str, a Write, KEEP or DELETE. It runs again
        whenever another writer came first, so it should have no other effect. If it raises,
        nothing is written.
        """
        updater = _Updater((name,), function, self._lifetime_ms)
        fields = await self._call("update", self._handle, name, updater)
        return Value(name, updater.data, **fields, _now_ms=updater.seen._now_ms)

    @Call
    async def update_many(self, names: Iterable[Name], function: UpdateFunction) -> None:
        """Updates different names, each atomically and apart from the others.

        After an exception the others are updated all the same. An Error has a list in `partial`,
        with None for each name that succeeded, and else its Error.
        """
        asked = batch(names, "names")
        updater = _Updater(asked, function, self._lifetime_ms)
        outcome = await self._attempt("update_many", self._handle, asked, updater)
        unwrap(
            outcome,
            lambda found: [exception_for(each, outcome[1]) if each else None for each in found],
        )


class Values(Blocking, ValuesBase):
    """A family of named values of up to 1,000,000 bytes, changed by your own function."""
