"""A site that serves each address one request at a time, as `wsgi` and as `asgi`."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any

import caskit.asgi
import caskit.asyncio
import caskit.wsgi

RULES = "1 concurrent lease 1h"
client = caskit.Client(timeout=10)


def stream() -> Iterator[bytes]:
    for _ in range(3000):
        yield b"a"
        time.sleep(0.01)


def short() -> Iterator[bytes]:
    yield from (b"a", b"b")
    time.sleep(0.01)


def wsgi_routes(environ: Any, start_response: Any) -> Iterator[bytes]:
    make = {"/endless": stream, "/short": short}[environ["PATH_INFO"]]
    start_response("200 OK", [("Content-Length", "2")] if make is short else [])
    return make()


async def asgi_routes(scope: Any, receive: Any, send: Any) -> None:
    is_short = {"/endless": False, "/short": True}[scope["path"]]
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"a", "more_body": True})
    while not is_short and (await receive())["type"] != "http.disconnect":
        pass
    await send({"type": "http.response.body", "body": b"b"})
    await asyncio.sleep(0.01)


wsgi = caskit.wsgi.RateLimitMiddleware(wsgi_routes, caskit.RateLimiter(client, "web", RULES))
asgi = caskit.asgi.RateLimitMiddleware(
    asgi_routes, caskit.asyncio.RateLimiter(client, "web", RULES)
)
