"""What the WSGI and the ASGI middleware share."""

from http import HTTPStatus
from typing import NamedTuple

from ._convert import check_function, choice
from ._policy import HEADER_STYLES, Decision, HeaderStyle
from ._ratelimit import RateLimiterBase


def check_settings(limiter: RateLimiterBase, key: object, headers: HeaderStyle) -> None:
    """At the start, so that a mistake does not fail each request."""
    if limiter._policy is None:
        raise TypeError("the middleware needs a limiter that has rules")
    check_function(key, "key")
    choice(headers, HEADER_STYLES, "headers")


class Refusal(NamedTuple):
    status: HTTPStatus
    headers: list[tuple[str, str]]
    body: bytes


def refusal(decision: Decision, style: HeaderStyle, method: str | None) -> Refusal:
    """A refusal for want of memcached is not the caller's fault, so it is 503 and not 429."""
    status = HTTPStatus.SERVICE_UNAVAILABLE if decision.degraded else HTTPStatus.TOO_MANY_REQUESTS
    body = f"{status.phrase}\n".encode()
    headers = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))]
    return Refusal(status, headers + decision.headers(style), b"" if method == "HEAD" else body)
