"""What the WSGI and the ASGI middleware answer."""

from http import HTTPStatus
from typing import NamedTuple

from ._policy import Decision, HeaderStyle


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
