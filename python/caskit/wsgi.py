"""Rate limiting for any WSGI application, such as Flask's or Django's."""

from collections.abc import Callable, Iterable
from typing import Any

from . import RateLimiter
from ._http import Middleware, peer_subject, refusal, with_fields

__all__ = ["RateLimitMiddleware"]

Environ = dict[str, Any]
Application = Callable[[Environ, Callable[..., Any]], Iterable[bytes]]


class RateLimitMiddleware(Middleware[Application, RateLimiter]):
    """Answers 429 for a request that the limiter refuses, and adds its headers to all others.

    The application finds the Decision in environ["caskit.decision"].
    """

    _limiter_type = RateLimiter

    @staticmethod
    def _peer(environ: Environ) -> str:
        return peer_subject(environ.get("REMOTE_ADDR"))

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
