"""Rate limiting for any WSGI application, such as Flask's or Django's."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from . import RateLimiter
from ._http import Gate, Headers, Middleware, refusal, with_fields
from ._reservation import Reservation
from ._thread import blocking

__all__ = ["RateLimitMiddleware"]

Environ = dict[str, Any]
Application = Callable[[Environ, Callable[..., Any]], Iterable[bytes]]

_ask = blocking(Gate.ask)
_end = blocking(Reservation._end)


class _Response:
    """Holds a slot until the last byte is on its way, or the server closes the response.

    Waiting for `close` alone would refuse a client that has its whole answer and asks again.
    """

    def __init__(self, chunks: Iterable[bytes], reservation: Reservation, fields: Headers) -> None:
        self._chunks, self._reservation, self._fields = chunks, reservation, fields

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._chunks:
            size += len(chunk)
            if any(
                name.lower() == "content-length" and value == str(size)
                for name, value in self._fields
            ):
                _end(self._reservation)
            yield chunk
        _end(self._reservation)

    def close(self) -> None:
        try:
            if hasattr(self._chunks, "close"):
                self._chunks.close()
        finally:
            _end(self._reservation)


class RateLimitMiddleware(Middleware[Application, RateLimiter]):
    """Answers 429 for a request that the limiter refuses, and adds its headers to all others.

    The application finds the Decision in environ["caskit.decision"]. Under a concurrency rule, a
    request holds its slot until its response ends.
    """

    _limiter_type = RateLimiter

    def visitor(self, request: Environ) -> str:
        """The subject of the request's address, which is the default key."""
        forwarded_for = request.get("HTTP_X_FORWARDED_FOR", "")
        return self._proxies.subject(request.get("REMOTE_ADDR"), forwarded_for)

    def __call__(self, environ: Environ, start_response: Callable[..., Any]) -> Iterable[bytes]:
        decision, reservation = _ask(self._gate, self._limiter, environ)
        if decision is None:
            return self._app(environ, start_response)
        environ["caskit.decision"] = decision
        if not decision.allowed:
            method = environ.get("REQUEST_METHOD")
            status, headers, body = refusal(self._limiter, decision, self._style, method)
            start_response(f"{status.value} {status.phrase}", headers)
            return [body]
        fields: Headers = []
        add_fields = partial(with_fields, decision=decision, style=self._style)

        def start_with_headers(status: str, headers: Headers, exc_info: Any = None) -> Any:
            fields[:] = headers
            return start_response(status, add_fields(fields), exc_info)

        if reservation is None:
            return self._app(environ, start_with_headers)
        try:
            return _Response(self._app(environ, start_with_headers), reservation, fields)
        except BaseException:
            _end(reservation)
            raise
