"""Rate limiting for any ASGI application, such as Starlette's, FastAPI's or Django's."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from typing import Any

from ._convert import Name
from ._http import check_settings, peer_subject, refusal, with_fields
from ._policy import HeaderStyle
from .asyncio import RateLimiter

__all__ = ["RateLimitMiddleware"]

Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Scope, Receive, Send], Awaitable[None]]


def _remote_address(scope: Scope) -> str:
    return peer_subject(scope["client"][0] if scope.get("client") else None)


def _encoded(headers: list[tuple[str, str]]) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1").lower(), value.encode("latin-1")) for name, value in headers]


def _decoded(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[str, str]]:
    return [(str(name, "latin-1"), str(value, "latin-1")) for name, value in headers]


class RateLimitMiddleware:
    """Answers 429 for an HTTP request that the limiter refuses, and adds its headers to all others.

    Args:
        key: Gives a request's subject, or None to let it pass unlimited. By default it is
            caskit.address_subject() of the peer, which behind a proxy is the proxy. A peer with no
            address raises ValueError.
        headers: Which fields to send, as in Decision.headers.

    The application finds the Decision in scope["caskit.decision"]. WebSockets are not limited.
    """

    def __init__(
        self,
        app: Application,
        limiter: RateLimiter,
        *,
        key: Callable[[Scope], Name | None] = _remote_address,
        headers: HeaderStyle = "both",
    ) -> None:
        if not isinstance(limiter, RateLimiter):
            raise TypeError(f"limiter must be a caskit.asyncio.RateLimiter, not {type(limiter)}")
        check_settings(limiter, key, headers)
        self._app, self._limiter, self._key, self._style = app, limiter, key, headers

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
