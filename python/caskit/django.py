"""Rate limits for Django's views, on the memcached of CACHES.

The setting CASKIT is optional, and may have these entries:

    CACHE: The alias in CACHES. By default the only memcached there, or else "default".
    CLIENT: Keyword arguments of caskit.Client. They go before what CACHES says.
    ON_FAILURE: As for caskit.RateLimiter, but by default "allow".
    TRUSTED_PROXIES: Their number or their networks. By default X-Forwarded-For is ignored.
"""

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, cast

from asgiref import sync
from django.http import HttpResponse

from . import RateLimiter, _django
from ._convert import batch, choice
from ._django import client
from ._http import Gate, OfRequest, refusal, with_fields
from ._policy import HeaderStyle, Rules
from ._reservation import Reservation
from ._thread import blocking
from .asyncio import RateLimiter as AwaitedLimiter

__all__ = ["client", "rate_limit"]

View = TypeVar("View", bound=Callable[..., Any])

# Only asgiref's own function sees the mark that Django puts on an async class-based view.
_is_coroutine_function = getattr(sync, "iscoroutinefunction", None) or asyncio.iscoroutinefunction


def _user_or_visitor(request: Any) -> str:
    return f"user {request.user.pk}" if request.user.is_authenticated else _django.visitor(request)


def _class_of(view: Any) -> type | None:
    """That of a class-based view, or of a method that method_decorator has bound."""
    inner = inspect.unwrap(view, stop=lambda each: isinstance(each, functools.partial))
    owner = getattr(getattr(inner, "func", None), "__self__", None)
    return getattr(view, "view_class", None) if owner is None else type(owner)


def _name_of(view: Any, depth: int) -> str:
    """Each view has a quota of its own, and so has each decorator on it."""
    kind = _class_of(view)
    if kind is None and not hasattr(view, "__qualname__"):
        raise TypeError(f"rate_limit needs a name= for {view!r}")
    name = f"{(kind or view).__module__}.{(kind or view).__qualname__}"
    if kind and not hasattr(view, "view_class"):
        name += f".{getattr(view, '__name__', 'method')}"
    return f"{name} {depth}" if depth > 1 else name


def rate_limit(
    rules: Rules | OfRequest,
    *,
    key: Literal["address", "user"] | OfRequest = "address",
    cost: int | OfRequest = 1,
    methods: Iterable[str] | None = None,
    name: str | None = None,
    headers: HeaderStyle = "both",
) -> Callable[[View], View]:
    """Makes a view, blocking or async, answer 429 past the limit.

    `rules`, `key` and `cost` may be functions of the request, for an async view also async ones.
    The view finds the Decision in `request.rate_limit`.

    Args:
        key: "user" is the user who is logged in, or else the address. A function returns the
            subject, or None for no limit.
        cost: A request of cost 0 is not limited.
        methods: Limit only these, such as ["POST"].
        name: Views of one name share their quotas. By default each has its own.
        headers: Which fields to send, as in Decision.headers.
    """
    known_keys: dict[str, OfRequest] = {"address": _django.visitor, "user": _user_or_visitor}
    find_key = key if callable(key) else choice(key, known_keys, "key")
    limited = None if methods is None else {each.upper() for each in batch(methods, "methods")}
    blocking_gate = Gate(find_key, rules, cost, headers)
    # The user comes from the database, which Django keeps off the event loop.
    async_gate = Gate(sync.sync_to_async(find_key), rules, cost, headers) if key == "user" else None

    def decorate(view: View) -> View:
        depth = getattr(view, "_rate_limits", 0) + 1
        limiter_name = name or _name_of(view, depth)
        is_async = _is_coroutine_function(view) or getattr(_class_of(view), "view_is_async", False)
        gate = async_gate if is_async and async_gate else blocking_gate

        async def serve(request: Any, *arguments: Any, **keywords: Any) -> Any:
            limiter = _django.limiter(AwaitedLimiter if is_async else RateLimiter, limiter_name)
            decision = reservation = None
            if limited is None or request.method in limited:
                decision, reservation = await gate.ask(limiter, request)
            if decision is not None:
                _django.warn_if_degraded(decision)
                if not decision.allowed:
                    status, fields, body = refusal(limiter, decision, headers, request.method)
                    return HttpResponse(body, status=status.value, headers=dict(fields))
                request.rate_limit = decision
            response = None
            try:
                answer = view(request, *arguments, **keywords)
                response = await answer if is_async else answer
            finally:
                if reservation:
                    await _end_with(response, reservation)
            if decision is not None and response is not None:
                _set_fields(response, with_fields([*response.items()], decision, headers))
            return response

        wrapper: Any = functools.wraps(view)(serve if is_async else blocking(serve))
        wrapper._rate_limits = depth
        return cast(View, wrapper)

    return decorate


async def _end_with(response: Any, reservation: Reservation) -> None:
    """A response that streams keeps the slot until Django closes it, which it does in a thread."""
    if getattr(response, "streaming", False):
        response._resource_closers.append(reservation._release_slot)
    else:
        await reservation._end()


def _set_fields(response: Any, fields: list[tuple[str, str]]) -> None:
    """Django keeps one value for each name, so those of a list are joined."""
    values: dict[str, list[str]] = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    for name, each in values.items():
        response[name] = ", ".join(each)
