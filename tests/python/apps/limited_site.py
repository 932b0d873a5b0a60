"""A site that fails open, as `wsgi` and as `asgi`. The servers come from the environment.

A path is /SUBJECT or /ROUTE/SUBJECT, and the body says who decided.
"""

import asyncio
import os
import threading
import time
from typing import Any

import caskit
import caskit.asgi
import caskit.asyncio
import caskit.wsgi

client = caskit.Client(timeout=float(os.environ.get("TIMEOUT", 10)))
crowd = threading.Barrier(int(os.environ.get("CROWD", 1)), timeout=60)
background: list[asyncio.Task[None]] = []


def limiters(form: Any) -> tuple[Any, Any]:
    rules = {"customers": "5/1h", "everyone": "100000/1h"}
    first, second = (form.RateLimiter(client, *each, on_failure="allow") for each in rules.items())
    return first, second


customers, everyone = limiters(caskit)
async_customers, async_everyone = limiters(caskit.asyncio)


def source_of(decision: caskit.Decision) -> bytes:
    return b"local" if decision.degraded else b"memcached"


def subject_in(path: str) -> str | None:
    return path if path.count("/") == 1 else None


def wsgi_routes(environ: Any, start_response: Any) -> list[bytes]:
    path, decision = environ["PATH_INFO"], environ.get("caskit.decision")
    if path.startswith("/metrics/"):
        start_response("200 OK", [("X-Process", str(os.getpid()))])
        return [client.metrics().encode()]
    if decision is None:
        crowd.wait()
        decision = caskit.hit_all([caskit.Part(customers, path), caskit.Part(everyone, "all")])
    start_response("200 OK" if decision else "429 Too Many Requests", [])
    return [source_of(decision)]


async def take_long_turns() -> None:
    while True:
        time.sleep(0.1)
        await asyncio.sleep(0)


async def asgi_routes(scope: Any, receive: Any, send: Any) -> None:
    path, decision = scope["path"], scope.get("caskit.decision")
    status, body = 200, b""
    if path.startswith("/busy/"):
        background.append(asyncio.create_task(take_long_turns()))
    elif path.startswith("/impatient/"):
        try:
            body = source_of(await asyncio.wait_for(async_customers.hit(path), 0.05))
        except asyncio.TimeoutError:
            body = b"nobody"
    else:
        parts = [caskit.Part(async_customers, path), caskit.Part(async_everyone, "all")]
        decision = decision or await caskit.asyncio.hit_all(parts)
        status, body = 200 if decision else 429, source_of(decision)
    await send({"type": "http.response.start", "status": status})
    await send({"type": "http.response.body", "body": body})


wsgi = caskit.wsgi.RateLimitMiddleware(
    wsgi_routes, customers, key=lambda environ: subject_in(environ["PATH_INFO"])
)
asgi = caskit.asgi.RateLimitMiddleware(
    asgi_routes, async_customers, key=lambda scope: subject_in(scope["path"])
)

# gunicorn's --preload runs this before the fork, so each worker inherits the count.
if os.environ.get("HITS_AT_IMPORT"):
    customers.hit("import")
