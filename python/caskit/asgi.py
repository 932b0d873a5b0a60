"""Rate limiting for any ASGI application, such as Starlette's, FastAPI's or Django's."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

from ._http import Middleware, peer_subject, refusal, with_fields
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

    The application finds the Decision in scope["caskit.decision"]. WebSockets are not limited.
    """

    _limiter_type = RateLimiter

    @staticmethod
    def _peer(scope: Scope) -> str:
        return peer_subject(scope["client"][0] if scope.get("client") else None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        subject = self._key(scope) if scope["type"] == "http" else None
        if subject is None:
            await self._app(scope, receive, send)
            return
        decision = await self._limiter.hit(subject)
        if not decision.allowed:
            status, headers, body = refusal(decision, self._style, scope.get("method"))
            start = {"type": "http.response.start", "status": status.value}
            await send({**start, "headers": _encoded(headers)})
            await send({"type": "http.response.body", "body": body})
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = with_fields(_decoded(message.get("headers", ())), decision, self._style)
                message = {**message, "headers": _encoded(headers)}
            await send(message)

        await self._app({**scope, "caskit.decision": decision}, receive, send_with_headers)
