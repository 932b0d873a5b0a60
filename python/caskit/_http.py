"""What the WSGI and the ASGI middleware share."""

import math
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Generic, NamedTuple, TypeVar

from ._convert import Name, check_function, choice
from ._errors import run
from ._policy import HEADER_STYLES, Decision, HeaderStyle
from ._ratelimit import RateLimiterBase

Application = TypeVar("Application")
Limiter = TypeVar("Limiter", bound=RateLimiterBase)
Headers = list[tuple[str, str]]

_X_FIELDS = ("x-ratelimit-remaining", "x-ratelimit-reset", "x-ratelimit-limit")


def address_subject(address: str) -> str:
    """The subject by which to limit an IP address. Other text raises ValueError.

    An IPv6 client can choose any address of its /64, so the subject is that network, as in
    "2001:db8::/64". An IPv4 address has one subject, however it is spelled.
    """
    return str(run("address_subject", address))


def peer_subject(address: str | None) -> str:
    if address == "testclient":  # Starlette's and FastAPI's tests give this.
        return address
    try:
        return address_subject(address or "")
    except ValueError:
        raise ValueError(
            f"the request's peer is {address!r} and has no IP address, as on a unix socket, so all"
            " visitors would share one quota: give the middleware a key= that returns"
            " caskit.address_subject() of the address that your proxy forwards"
        ) from None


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


class Middleware(Generic[Application, Limiter]):
    _limiter_type: type[Limiter]

    def __init__(
        self,
        app: Application,
        limiter: Limiter,
        *,
        key: Callable[[Any], Name | None] | None = None,
        headers: HeaderStyle = "both",
    ) -> None:
        """Checks the settings now, so that a mistake does not fail each request.

        Args:
            key: Gives a request's subject, or None to let it pass unlimited. By default it is
                caskit.address_subject() of the peer, which behind a proxy is the proxy. A peer with
                no address raises ValueError.
            headers: Which fields to send, as in Decision.headers.
        """
        if not isinstance(limiter, self._limiter_type):
            raise TypeError(f"limiter must be a {self._limiter_type}, not {type(limiter)}")
        if limiter._policy is None:
            raise TypeError("the middleware needs a limiter that has rules")
        self._key = self._peer if key is None else key
        check_function(self._key, "key")
        choice(headers, HEADER_STYLES, "headers")
        self._app, self._limiter, self._style = app, limiter, headers

    @staticmethod
    def _peer(request: Any) -> str:
        raise NotImplementedError


class Refusal(NamedTuple):
    status: HTTPStatus
    headers: Headers
    body: bytes


def refusal(decision: Decision, style: HeaderStyle, method: str | None) -> Refusal:
    """A refusal for want of memcached is not the caller's fault, so it is 503 and not 429."""
    status = HTTPStatus.SERVICE_UNAVAILABLE if decision.degraded else HTTPStatus.TOO_MANY_REQUESTS
    body = f"{status.phrase}\n".encode()
    headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
    return Refusal(status, headers + decision.headers(style), b"" if method == "HEAD" else body)
