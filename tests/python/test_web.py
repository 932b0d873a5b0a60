"""The middleware, and Flask-Limiter under gunicorn."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from wsgiref.util import setup_testing_defaults
from wsgiref.validate import validator

import limits.strategies
import pytest

import caskit
import caskit.asgi
import caskit.asyncio
import caskit.wsgi
from caskit import Client
from private_servers import wait_until
from servers import Memcached
from sites import gunicorn, uvicorn

Reply = tuple[int, dict[str, str], bytes]
Get = Callable[..., Reply]


def joined(fields: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, list[str]] = {}
    for name, value in fields:
        found.setdefault(name.lower(), []).append(value)
    return {name: ", ".join(values) for name, values in found.items()}


def wsgi_site(client: Client, *layers: str, **options: Any) -> Get:
    def app(environ: Any, start_response: Any) -> list[bytes]:
        start_response("200 OK", [("Content-Type", "text/plain")])
        return [
            b"%d" % environ["caskit.decision"].remaining if "caskit.decision" in environ else b""
        ]

    inner: Any = app
    for depth, rules in enumerate(layers or ["2/1h"]):
        limiter = caskit.RateLimiter(client, f"web{depth}", rules, on_failure="refuse")
        inner = caskit.wsgi.RateLimitMiddleware(inner, limiter, **options)
    site = validator(inner)

    def get(address: str, *forwarded: str) -> Reply:
        environ = {"REMOTE_ADDR": address, "QUERY_STRING": ""}
        if forwarded:
            environ["HTTP_X_FORWARDED_FOR"] = ",".join(forwarded)
        setup_testing_defaults(environ)
        started: list[Any] = []
        chunks: Any = site(environ, lambda *head: started.extend(head))  # type: ignore[arg-type]
        body = b"".join(chunks)
        chunks.close()
        return int(started[0][:3]), joined(started[1]), body

    return get


def asgi_site(client: Client, *layers: str, **options: Any) -> Get:
    async def app(scope: Any, receive: Any, send: Any) -> None:
        headers = [(b"content-type", b"text/plain")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        body = b"%d" % scope["caskit.decision"].remaining if "caskit.decision" in scope else b""
        await send({"type": "http.response.body", "body": body})

    site: Any = app
    for depth, rules in enumerate(layers or ["2/1h"]):
        limiter = caskit.asyncio.RateLimiter(client, f"web{depth}", rules, on_failure="refuse")
        site = caskit.asgi.RateLimitMiddleware(site, limiter, **options)

    async def get(address: str, *forwarded: str) -> Reply:
        sent: asyncio.Queue[Any] = asyncio.Queue()
        peer = (address, 1) if address else None
        lines = [(b"x-forwarded-for", line.encode("latin-1")) for line in forwarded]
        scope = {"type": "http", "method": "GET", "client": peer, "headers": lines}
        await site(scope, sent.get, sent.put)
        start, body = sent.get_nowait(), sent.get_nowait()
        headers = joined((name.decode(), value.decode()) for name, value in start["headers"])
        return start["status"], headers, body["body"]

    return lambda *request: asyncio.run(get(*request))


@pytest.mark.parametrize("site", [wsgi_site, asgi_site])
def test_middleware(site: Any, client: Client, server: Memcached) -> None:
    get = site(client)
    status, headers, body = get("192.0.2.1")
    assert (status, body, headers["content-type"]) == (200, b"1", "text/plain")
    assert headers["x-ratelimit-remaining"] == "1" and "retry-after" not in headers
    get("192.0.2.1")
    status, headers, body = get("192.0.2.1")
    assert (status, body, headers["content-length"]) == (429, b"Too Many Requests\n", "18")
    assert 3590 < int(headers["retry-after"]) <= 3600 and "r=0" in headers["ratelimit"]
    assert get("192.0.2.2")[0] == 200
    assert "ratelimit" not in site(client, headers="x")("192.0.2.1")[1]
    assert site(client, key=lambda _: None)("192.0.2.1") == (
        200,
        {"content-type": "text/plain"},
        b"",
    )
    server.kill()
    status, headers, _ = get("192.0.2.3")
    assert (status, headers["retry-after"]) == (503, "1")


@pytest.mark.parametrize("site", [wsgi_site, asgi_site])
def test_a_network_has_one_quota_and_so_has_each_spelling(site: Any, client: Client) -> None:
    get = site(client)
    assert [get(f"2001:db8::{host}")[0] for host in "123"] == [200, 200, 429]
    assert get("2001:db8:0:1::1")[0] == get("testclient")[0] == 200
    assert [get(f"{mark}192.0.2.7")[0] for mark in ("", "::ffff:", "")] == [200, 200, 429]


@pytest.mark.parametrize("site", [wsgi_site, asgi_site])
@pytest.mark.parametrize("peer", ["", "unix:", "localhost"])
def test_a_peer_without_an_address_is_an_error(site: Any, client: Client, peer: str) -> None:
    with pytest.raises(ValueError, match=r"unix socket.*key="):
        site(client)(peer)
    assert site(client, key=lambda _: caskit.address_subject("192.0.2.7"))(peer)[0] == 200


@pytest.mark.parametrize("site", [wsgi_site, asgi_site])
@pytest.mark.parametrize(
    ("inner", "outer", "status", "limit", "remaining"),
    [
        ("1/1h", "100/1h", 429, "1", "0"),
        ("100/1h", "3/1h", 200, "3", "1"),
        ("3/1m", "3/1h", 200, "3", "1"),
        ("3/1h", "3/1m", 200, "3", "1"),
    ],
)
def test_each_x_field_comes_once_and_from_the_tighter_limit(
    site: Any, client: Client, inner: str, outer: str, status: int, limit: str, remaining: str
) -> None:
    get = site(client, inner, outer)
    get("192.0.2.1")
    got, headers, _ = get("192.0.2.1")
    assert (got, headers["x-ratelimit-limit"]) == (status, limit)
    assert headers["x-ratelimit-remaining"] == remaining
    assert int(headers["x-ratelimit-reset"]) > 60
    assert inner in headers["ratelimit"] and outer in headers["ratelimit"]


@pytest.mark.parametrize("site", [wsgi_site, asgi_site])
@pytest.mark.parametrize(
    ("trusted", "peer", "written"),
    [
        (0, "192.0.2.7", []),
        (1, "198.51.100.1", ["192.0.2.7"]),
        (1, "", ["192.0.2.7:4711"]),
        (2, "198.51.100.1", ["192.0.2.7", "198.51.100.2"]),
        (["10.0.0.0/8", "::1"], "::1", ["192.0.2.7, 10.1.2.3"]),
        ("10.0.0.0/8", "192.0.2.7", []),
    ],
)
def test_only_what_a_trusted_proxy_wrote_is_believed(
    site: Any, client: Client, trusted: Any, peer: str, written: list[str]
) -> None:
    get = site(client, trusted_proxies=trusted)
    claims = "203.0.113.1", "10.0.0.9", '\xff", ,'
    assert [get(peer, claim, *written)[0] for claim in claims] == [200, 200, 429]
    assert site(client)("192.0.2.7")[0] == 429


@pytest.mark.parametrize("site", [wsgi_site, asgi_site])
def test_each_request_has_its_own_rules_and_cost(site: Any, client: Client) -> None:
    plans, costs = iter(["10/1h", "10/1h", None]), iter([4, 0, 4, 1])
    get = site(client, rules=lambda _: next(plans), cost=lambda _: next(costs))
    assert [get("::1")[2] for _ in range(4)] == [b"6", b"", b"2", b"Too Many Requests\n"]


@pytest.mark.parametrize("site", [wsgi_site, asgi_site])
def test_calendar_rules_and_bans_say_when_to_come_back(site: Any, client: Client) -> None:
    daily, banning = site(client, "1/calendar-day"), site(client, "1/1m ban 2h")
    assert daily("::1")[0] == banning("192.0.2.1")[0] == 200
    until_midnight = 86400 - time.time() % 86400
    assert abs(int(daily("::1")[1]["retry-after"]) - until_midnight) < 10
    assert 7190 < int(banning("192.0.2.1")[1]["retry-after"]) <= 7200


@pytest.mark.parametrize("kind", ["wsgi", "asgi"])
def test_a_slot_is_held_until_the_response_ends(
    kind: str, server: Memcached, tmp_path: Path
) -> None:
    if kind == "wsgi":
        running = gunicorn(tmp_path, "--threads 8 slow_site:wsgi", 2, CASKIT_SERVERS=server.address)
    else:
        running = uvicorn(tmp_path, "slow_site:asgi", CASKIT_SERVERS=server.address)
    with running as site:
        with socket.create_connection(("127.0.0.1", site.port), timeout=60) as visitor:
            visitor.sendall(b"GET /endless HTTP/1.0\r\n\r\n")
            assert b" 200 " in visitor.recv(20)
            assert site.statuses(["/short"] * 5, 5) == {429: 5}
        wait_until(lambda: site.get("/short").status == 200, "the slot after a hang-up")
        assert site.get("/broken").status == 500
        # This client asks again as soon as it has the last byte.
        for _ in range(50):
            with closing(HTTPConnection("127.0.0.1", site.port, timeout=60)) as connection:
                connection.request("GET", "/short")
                assert connection.getresponse().read() == b"ab"


def test_only_asgi_takes_async_functions(client: Client) -> None:
    async def plan(request: Any) -> str:
        return "7/1h"

    assert asgi_site(client, rules=plan)("::1")[2] == b"6"
    with pytest.raises(TypeError, match=r"rules.*not async"):
        wsgi_site(client, rules=plan)


def test_gunicorn_on_a_unix_socket_names_the_cause(server: Memcached, tmp_path: Path) -> None:
    (tmp_path / "site_app.py").write_text(
        "import caskit.wsgi, wsgiref.simple_server\n"
        f"limiter = caskit.RateLimiter(caskit.Client({server.address!r}), 'web', '2/1h')\n"
        "app = caskit.wsgi.RateLimitMiddleware(wsgiref.simple_server.demo_app, limiter)\n"
    )
    path = str(tmp_path / "site.sock")
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as visitor:
        listener.bind(path)
        listener.listen()
        command = f"-m gunicorn --bind fd://{listener.fileno()} site_app:app".split()
        process = subprocess.Popen(
            [sys.executable, *command],
            cwd=tmp_path,
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
        )
        try:
            visitor.settimeout(60)
            visitor.connect(path)
            visitor.sendall(b"GET / HTTP/1.0\r\n\r\n")
            assert b" 500 " in visitor.recv(20)
        finally:
            visitor.close()
            process.terminate()
            log = process.communicate()[1]
    assert b"has no IP address" in log


@pytest.mark.parametrize(("kind", "form"), [(caskit.wsgi, caskit), (caskit.asgi, caskit.asyncio)])
def test_a_limiter_without_rules_is_refused_at_the_start(kind: Any, form: Any) -> None:
    with pytest.raises(TypeError, match="rules"):
        kind.RateLimitMiddleware(print, form.RateLimiter(Client(), "web"))


@pytest.mark.parametrize("strategy", sorted(limits.strategies.STRATEGIES))
def test_flask_limiter_admits_exactly_its_limit_on_4_workers_of_50_threads(
    strategy: str, server: Memcached, tmp_path: Path
) -> None:
    """With swallow_errors, each hit that lost too many races would be one admission too many."""
    with gunicorn(
        tmp_path,
        "--preload --threads 50 flask_app:app",
        4,
        FLASK_RATELIMIT_STORAGE_URI=f"caskit://{server.address}?timeout=10",
        FLASK_RATELIMIT_STRATEGY=strategy,
        FLASK_RATELIMIT_SWALLOW_ERRORS="true",
    ) as site:
        searches = site.get_all(["/search"] * int(os.environ.get("FLOOD_REQUESTS", 800)), 200)
        admitted = [reply.body for reply in searches if reply.status != 429]
        assert len(admitted) == 200 and len(set(admitted)) > 1
        assert site.statuses(["/export"] * 12, 12) == {200: 3, 429: 9}
        assert 0 < int(site.get("/export").headers["retry-after"]) <= 30 * 86400 + 1
        assert "Traceback" not in site.log.read_text()
