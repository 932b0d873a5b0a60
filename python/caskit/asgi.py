"""Rate limiting for any ASGI application, such as Starlette's, FastAPI's or Django's."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from functools import partial
from typing import Any

from ._addresses import forwarded_in
from ._http import Middleware, refusal, with_fields
from .asyncio import RateLimiter

__all__ = ["RateLimitMiddleware"]

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]


def _encoded(headers: list[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1").lower(), value.encode("latin-1")) for name, value in headers]


def _decoded(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(str(name, "latin-1"), str(value, "latin-1")) for name, value in headers]


class RateLimitMiddleware(Middleware[Application, RateLimiter]):
    """Answers 429 for an HTTP request that the limiter refuses, and adds its headers to all others.

    The application finds the Decision in scope["caskit.decision"]. Under a concurrency rule, a
    request holds its slot until its response ends. WebSockets are not limited.
    """

    _limiter_type = RateLimiter

    def visitor(self, request: Scope) -> str:
        """The subject of the request's address, which is the default key."""
        peer = request["client"][0] if request.get("client") else None
        return self._proxies.subject(peer, forwarded_in(request))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_http = scope["type"] == "http"
        decision, reservation = (
            await self._gate.ask(self._limiter, scope) if is_http else (None, None)
        )
        if decision is None:
            await self._app(scope, receive, send)
            return
        if not decision.allowed:
            method = scope.get("method")
            status, headers, body = refusal(self._limiter, decision, self._style, method)
            start = {"type": "http.response.start", "status": status.value}
            await send({**start, "headers": _encoded(headers)})
            await send({"type": "http.response.body", "body": body})
            return
        add_fields = partial(with_fields, decision=decision, style=self._style)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = add_fields(_decoded(message.get("headers", ())))
                message = {**message, "headers": _encoded(headers)}
            elif (
                reservation
                and message["type"] == "http.response.body"
                and not message.get("more_body")
            ):
                # First, or a client that has its whole answer and asks again could be refused.
                await reservation._end()
            await send(message)

        try:
            await self._app({**scope, "caskit.decision": decision}, receive, send_with_headers)
        finally:
            if reservation:
                await reservation._end()
