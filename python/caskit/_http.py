"""What the middleware and Django's decorator share."""

import inspect
import math
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID

from ._addresses import Proxies, TrustedProxies
from ._convert import check_function, choice, positive
from ._forms import Blocking
from ._policy import HEADER_STYLES, Decision, HeaderStyle, Rules, as_policy
from ._ratelimit import RateLimiterBase
from ._reservation import Reservation

Application = TypeVar("Application")
Limiter = TypeVar("Limiter", bound=RateLimiterBase)
Headers = list[tuple[str, str]]
OfRequest = Callable[[Any], Any]
Asked = tuple[Decision | None, Reservation | None]

_X_FIELDS = ("x-ratelimit-remaining", "x-ratelimit-reset", "x-ratelimit-limit")


def _looseness(headers: Headers) -> tuple[float, ...]:
    """The tighter limit has less left, or else the later reset, or else is lower."""
    values = {name.lower(): value.strip() for name, value in headers}
    remaining, reset, limit = (
        float(values[name]) if values.get(name, "").isdecimal() else math.inf for name in _X_FIELDS
    )
    return remaining, -reset, limit


def with_fields(headers: Headers, decision: Decision, style: HeaderStyle) -> Headers:
    """RateLimit fields are lists, and add up. Of X-RateLimit fields, the tighter set stays."""
    theirs = [field for field in headers if field[0].lower() in _X_FIELDS]
    if not theirs:
        return headers + decision.headers(style)
    others = [field for field in headers if field not in theirs]
    lists = [] if style == "x" else decision.headers("ietf")
    ours = decision.headers("x")
    return others + lists + (min(theirs, ours, key=_looseness) if ours else theirs)


async def _value_for(request: object, setting: object, limiter: RateLimiterBase) -> Any:
    value = setting(request) if callable(setting) else setting
    if not inspect.isawaitable(value):
        return value
    if isinstance(limiter, Blocking):
        raise TypeError(f"{setting!r} must not be async where the application is not")
    return await value


class Gate:
    """Finds a request's subject, rules and cost, and asks a limiter."""

    def __init__(
        self,
        key: OfRequest,
        rules: Rules | OfRequest | None,
        cost: int | OfRequest,
        style: HeaderStyle,
    ) -> None:
        """Checks the settings now, so that a mistake does not fail each request."""
        if not callable(key):
            raise TypeError(f"key must be a function, not {key!r}")
        choice(style, HEADER_STYLES, "headers")
        self._key = key
        self._rules = rules if rules is None or callable(rules) else as_policy(rules)
        self._cost = cost if callable(cost) or cost == 0 else positive(cost, "cost")

    async def ask(self, limiter: RateLimiterBase, request: object) -> Asked:
        """A request that is not limited gets no decision. The caller ends any reservation."""
        subject = await _value_for(request, self._key, limiter)
        cost = 0 if subject is None else await _value_for(request, self._cost, limiter)
        if cost == 0:
            return None, None
        # Primary keys are subjects as they are.
        subject = str(subject) if isinstance(subject, (int, UUID)) else subject
        policy = limiter._policy_for(await _value_for(request, self._rules, limiter))
        if policy._lease is None:
            return await RateLimiterBase.hit(limiter, subject, cost, rules=policy), None
        reservation = limiter.reserve(subject, cost, rules=policy)
        return await reservation._begin(), reservation


class Middleware(Generic[Application, Limiter]):
    _limiter_type: type[Limiter]

    def __init__(
        self,
        app: Application,
        limiter: Limiter,
        *,
        key: OfRequest | None = None,
        rules: Rules | OfRequest | None = None,
        cost: int | OfRequest = 1,
        trusted_proxies: TrustedProxies = 0,
        headers: HeaderStyle = "both",
    ) -> None:
        """`key`, `rules` and `cost` may be functions of the request, under ASGI also async ones.

        Args:
            key: Gives the subject, or None for no limit. By default it is caskit.address_subject()
                of the visitor. One with no address raises ValueError.
            rules: Such as the customer's plan. For None, those of the limiter apply.
            cost: A request of cost 0 is not limited.
            trusted_proxies: How many stand in front, or their networks, as in "10.0.0.0/8". The
                visitor is the last in X-Forwarded-For that one of them wrote, or else the peer.
            headers: Which fields to send, as in Decision.headers.
        """
        if not isinstance(limiter, self._limiter_type):
            kind = "caskit" if issubclass(self._limiter_type, Blocking) else "caskit.asyncio"
            raise TypeError(f"limiter must be a {kind}.RateLimiter, not {type(limiter)}")
        if limiter._policy is None and rules is None:
            raise TypeError("give rules to the limiter or to the middleware")
        for name, setting in ("key", key), ("rules", rules), ("cost", cost):
            if callable(setting) and isinstance(limiter, Blocking):
                check_function(setting, name)
        self._proxies = Proxies(trusted_proxies)
        self._gate = Gate(self.visitor if key is None else key, rules, cost, headers)
        self._app, self._limiter, self._style = app, limiter, headers

    def visitor(self, request: Any) -> str:
        """The subject of the request's address, which is the default key."""
        raise NotImplementedError


class Refusal(NamedTuple):
    status: HTTPStatus
    headers: Headers
    body: bytes


def refusal_status(limiter: RateLimiterBase, decision: Decision) -> HTTPStatus:
    """A refusal for want of memcached is not the caller's fault, so it is 503 and not 429."""
    is_unjudged = decision.degraded and limiter._on_failure == "refuse"
    return HTTPStatus.SERVICE_UNAVAILABLE if is_unjudged else HTTPStatus.TOO_MANY_REQUESTS


def refusal(
    limiter: RateLimiterBase, decision: Decision, style: HeaderStyle, method: str | None
) -> Refusal:
    status = refusal_status(limiter, decision)
    body = f"{status.phrase}\n".encode()
    headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
    return Refusal(status, headers + decision.headers(style), b"" if method == "HEAD" else body)
