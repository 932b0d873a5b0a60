"""Rate limiting for any WSGI application, such as Flask's or Django's."""

from collections.abc import Callable, Iterable
from typing import Any

from . import RateLimiter
from ._convert import Name
from ._http import check_settings, peer_subject, refusal, with_fields
from ._policy import HeaderStyle

__all__ = ["RateLimitMiddleware"]

Environ = dict[str, Any]
Application = Callable[[Environ, Callable[..., Any]], Iterable[bytes]]


def _remote_address(environ: Environ) -> str:
    return peer_subject(environ.get("REMOTE_ADDR"))


class RateLimitMiddleware:
    """Answers 429 for a request that the limiter refuses, and adds its headers to all others.

    Args:
        key: Gives a request's subject, or None to let it pass unlimited. By default it is
            caskit.address_subject() of the peer, which behind a proxy is the proxy. A peer with no
            address raises ValueError.
        headers: Which fields to send, as in Decision.headers.

    The application finds the Decision in environ["caskit.decision"].
    """

    def __init__(
        self,
        app: Application,
        limiter: RateLimiter,
        *,
        key: Callable[[Environ], Name | None] = _remote_address,
        headers: HeaderStyle = "both",
    ) -> None:
        if not isinstance(limiter, RateLimiter):
            raise TypeError(f"limiter must be a caskit.RateLimiter, not {type(limiter)}")
        check_settings(limiter, key, headers)
        self._app, self._limiter, self._key, self._style = app, limiter, key, headers

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        subject = self._key(environ)
        if subject is None:
            return self._app(environ, start_response)
        decision = environ["caskit.decision"] = self._limiter.hit(subject)
        if not decision.allowed:
            status, headers, body = refusal(decision, self._style, environ.get("REQUEST_METHOD"))
            start_response(f"{status.value} {status.phrase}", headers)
            return [body]

        def start_with_headers(
            status: str, headers: list[tuple[str, str]], exc_info: Any = None
        ) -> Any:
            return start_response(status, with_fields([*headers], decision, self._style), exc_info)

        return self._app(environ, start_with_headers)
