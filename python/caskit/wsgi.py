"""Rate limiting for any WSGI application, such as Flask's or Django's."""

from collections.abc import Callable, Iterable
from typing import Any

from . import RateLimiter
from ._http import Gate, Middleware, refusal, with_fields
from ._thread import blocking

__all__ = ["RateLimitMiddleware"]

Environ = dict[str, Any]
Application = Callable[[Environ, Callable[..., Any]], Iterable[bytes]]

_ask = blocking(Gate.ask)


class RateLimitMiddleware(Middleware[Application, RateLimiter]):
    """Answers 429 for a request that the limiter refuses, and adds its headers to all others.

    The application finds the Decision in environ["caskit.decision"].
    """

    _limiter_type = RateLimiter

    def visitor(self, request: Environ) -> str:
        """The subject of the request's address, which is the default key."""
        forwarded_for = request.get("HTTP_X_FORWARDED_FOR", "")
        return self._proxies.subject(request.get("REMOTE_ADDR"), forwarded_for)

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        decision = _ask(self._gate, self._limiter, environ)
        if decision is None:
            return self._app(environ, start_response)
        environ["caskit.decision"] = decision
        if not decision.allowed:
            method = environ.get("REQUEST_METHOD")
            status, headers, body = refusal(self._limiter, decision, self._style, method)
            start_response(f"{status.value} {status.phrase}", headers)
            return [body]

        def start_with_headers(
            status: str, headers: list[tuple[str, str]], exc_info: Any = None
        ) -> Any:
            return start_response(status, with_fields([*headers], decision, self._style), exc_info)

        return self._app(environ, start_with_headers)
