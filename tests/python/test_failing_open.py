"""A site that fails open passes the innocent and stops the flood, on real gunicorn and uvicorn."""

import itertools
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path

import pytest

from private_servers import wait_until
from relay import Relay
from servers import Memcached, tls_flags
from sites import Site, gunicorn, uvicorn

LIMIT = 5
Serve = Callable[..., AbstractContextManager[Site]]

customers = itertools.count()


def newcomers(count: int, route: str = "") -> list[str]:
    return [f"{route}/customer{next(customers)}" for _ in range(count)]


@pytest.fixture
def relay(server: Memcached) -> Iterator[Relay]:
    with closing(Relay(server.port)) as started:
        yield started


@pytest.fixture(params=[2, 1], ids=["gunicorn", "uvicorn"])
def processes(request: pytest.FixtureRequest) -> int:
    return int(request.param)


@pytest.fixture
def serve(processes: int, tmp_path: Path) -> Serve:
    if processes == 1:
        return lambda **variables: uvicorn(tmp_path, "limited_site:asgi", **variables)
    options = "--threads 50 limited_site:wsgi"
    return lambda **variables: gunicorn(tmp_path, options, processes, **variables)


def test_at_every_delay_the_innocent_pass_and_a_flood_does_not(
    serve: Serve, processes: int, relay: Relay
) -> None:
    with serve(CASKIT_SERVERS=relay.address, TIMEOUT="0.1") as site:
        admitted = 0
        for relay.delay_s in 0, 0.02, 0.04, 0.07, 0.1, 0.14, 0.2:
            replies = site.get_all(newcomers(150), 75)
            assert {reply.status for reply in replies} == {200}, relay.delay_s
            assert site.statuses(newcomers(1) * LIMIT, LIMIT) == {200: LIMIT}, relay.delay_s
            flood = site.statuses(newcomers(1) * 60, 60)
            assert LIMIT <= flood[200] == 60 - flood[429] <= (processes + 1) * LIMIT, relay.delay_s
            admitted += site.statuses(["/always"] * 20, 20)[200]
        assert {reply.body for reply in replies} == {b"local"}
        assert admitted <= (processes + 1) * LIMIT


def test_a_silent_server_refuses_nobody_for_a_key_that_all_share(
    serve: Serve, processes: int, server: Memcached
) -> None:
    with serve(CASKIT_SERVERS=server.address, TIMEOUT="0.3") as site:
        assert site.statuses(newcomers(20, "/shared"), 20) == {200: 20}
        with server.paused():
            assert site.statuses(newcomers(300, "/shared"), 100) == {200: 300}
            flood = site.statuses(["/shared/flood"] * 100, 100)
            assert LIMIT <= flood[200] == 100 - flood[429] <= processes * LIMIT


def test_a_worker_with_long_turns_stops_a_flood_and_gets_its_tls_connection(tmp_path: Path) -> None:
    server = Memcached(tmp_path, *tls_flags(tmp_path))
    variables = {
        "CASKIT_SERVERS": f"tls://localhost:{server.port}",
        "CASKIT_TLS_CA": str(tmp_path / "cert.pem"),
        "TIMEOUT": "0.3",
    }
    with closing(server), uvicorn(tmp_path, "limited_site:asgi", **variables) as site:
        site.get("/busy/start")
        assert LIMIT <= site.statuses(["/flood"] * 200, 100)[200] <= 2 * LIMIT

        def memcached_decides() -> bool:
            return site.get(newcomers(1)[0]).body == b"memcached"

        wait_until(memcached_decides, "a decision of memcached's")


def test_a_dead_connection_is_replaced_though_no_call_waits_for_its_time_out(
    relay: Relay, tmp_path: Path
) -> None:
    with uvicorn(tmp_path, "limited_site:asgi", CASKIT_SERVERS=relay.address, TIMEOUT="1") as site:

        def memcached_decides() -> bool:
            return site.get("/impatient/ann").body == b"memcached"

        wait_until(memcached_decides, "the first connection")
        relay.silence_open_connections()
        began = time.monotonic()
        assert site.get("/impatient/ann").body == b"nobody"
        wait_until(memcached_decides, "a new connection")
        assert time.monotonic() - began < 10


@pytest.mark.parametrize(("kind", "most"), [("--threads 1100", 8), ("-k gevent", 1)])
def test_1100_callers_at_once_leave_few_connections(
    kind: str, most: int, server: Memcached, relay: Relay, tmp_path: Path
) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    relay.delay_s = 0.01
    # By default gevent's worker hangs up if a request has not come 2 s after its connection.
    options = f"{kind} --worker-connections 1200 --keep-alive 60 limited_site:wsgi"
    with gunicorn(tmp_path, options, 1, CASKIT_SERVERS=relay.address, CROWD="1100") as site:
        replies = site.get_all(newcomers(1100, "/shared"), 1100)
        assert {(reply.status, reply.body) for reply in replies} == {(200, b"memcached")}
        assert 1 <= server.connections() <= most
