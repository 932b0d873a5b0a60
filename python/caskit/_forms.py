"""How one method becomes both a blocking call and one that is awaited.

A call is written once, as a coroutine of a base class such as RateLimiterBase, under `@Call`. A
class that adds Blocking to that base gets a plain method for it, and one that adds Awaited gets the
coroutine as it is. Inside the package, `await RateLimiterBase.hit(limiter, ...)` serves both.
"""

import inspect
import sys
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from ._channel import Channel
from ._thread import ThreadChannel, blocking

P = ParamSpec("P")
T = TypeVar("T")


def _offer_calls(cls: type, make_method: Callable[[Any], object]) -> None:
    for name in dir(cls):
        member = inspect.getattr_static(cls, name, None)
        if isinstance(member, Call):
            setattr(cls, name, make_method(member.coroutine))


class Blocking:
    """Gives a class its calls as plain methods."""

    def __init_subclass__(cls, **options: Any) -> None:
        _offer_calls(cls, blocking)
        super().__init_subclass__(**options)

    @staticmethod
    def _channel() -> type[Channel]:
        """A thread that runs greenlets must not block. The hub's own callbacks have no choice."""
        hubs = sys.modules.get("gevent._hub_local")
        hub = hubs.get_hub_if_exists() if hubs else None
        if hub is None or sys.modules["gevent"].getcurrent() is hub:
            return ThreadChannel
        from ._gevent import GreenletChannel

        return GreenletChannel


class Awaited:
    """Gives a class its calls as coroutine methods."""

    def __init_subclass__(cls, **options: Any) -> None:
        _offer_calls(cls, lambda coroutine: coroutine)
        super().__init_subclass__(**options)


class Call(Generic[P, T]):
    """Marks a coroutine method as a call. The overloads tell a type checker what each form gets."""

    def __init__(self, coroutine: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]) -> None:
        self.coroutine = coroutine

    @overload
    def __get__(self, instance: Blocking, owner: type) -> Callable[P, T]: ...

    @overload
    def __get__(self, instance: Awaited, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...

    @overload
    def __get__(
        self, instance: None, owner: type[Blocking]
    ) -> Callable[Concatenate[Any, P], T]: ...

    @overload
    def __get__(
        self, instance: None, owner: type
    ) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]: ...

    def __get__(self, instance: object, owner: type) -> Any:
        """Only a base class comes here, since the others have methods in its place."""
        return self.coroutine
