"""Restarts, host names, TLS and logins."""

import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from limits.storage import storage_from_string

import caskit
import caskit.limits
from caskit import Client
from servers import Memcached, tls_flags


def test_it_reconnects_after_a_restart(form: Any, client: Client, server: Memcached) -> None:
    api = form.RateLimiter(client, "api", "1/1h")
    assert api.hit("ann")
    server.kill()
    server.start()
    assert api.hit("bob")


@pytest.mark.parametrize("failure", [socket.gaierror, OSError])
def test_a_name_is_looked_up_again_after_a_failure(
    form: Any, failure: type[OSError], server: Memcached, monkeypatch: pytest.MonkeyPatch
) -> None:
    addresses: list[str] = []

    def look_up(name: str, *_: object, **__: object) -> list[Any]:
        assert name == "cache.invalid"
        if not addresses:
            raise failure
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (addresses[-1], 0))]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr("caskit._channel._LOOKUP_INTERVAL_S", 0)
    api = form.RateLimiter(
        Client(f"cache.invalid:{server.port}"), "api", "1/1h", on_failure="refuse"
    )
    assert "cache.invalid" in str(api.hit("ann").failure)
    addresses.append("127.0.0.1")
    # An event loop looks up beside its calls, so the first few may still fail.
    assert any(api.hit("ann") for _ in range(1000))


@pytest.fixture
def secure_server(tmp_path: Path) -> Iterator[Memcached]:
    (tmp_path / "users").write_text("ann:s3cr@t/?\n")
    started = Memcached(tmp_path, *tls_flags(tmp_path), "-Y", str(tmp_path / "users"))
    yield started
    started.kill()


def test_tls_and_a_login(form: Any, secure_server: Memcached, tmp_path: Path) -> None:
    def hit(**options: Any) -> Any:
        client = Client(f"tls://localhost:{secure_server.port}", user="ann", **options)
        return form.RateLimiter(client, "api", "2/1h").hit("ann")

    assert hit(tls_ca_file=tmp_path / "cert.pem", password="s3cr@t/?").remaining == 1
    with pytest.raises(caskit.UnavailableError, match="certificate"):
        hit(password="s3cr@t/?")
    with pytest.raises(caskit.UnavailableError, match="authentication"):
        hit(tls_ca_file=tmp_path / "cert.pem", password="wrong")


def test_what_is_not_given_comes_from_the_commands_variables(
    secure_server: Memcached, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name, value in {
        "SERVERS": f"tls://127.0.0.1:{secure_server.port}",
        "NAMESPACE": "shop",
        "TLS_CA": str(tmp_path / "cert.pem"),
        "TLS_NAME": "localhost",
        "USER": "ann",
        "PASSWORD": "s3cr@t/?",
        "CLUSTER": "",
    }.items():
        monkeypatch.setenv(f"CASKIT_{name}", value)

    def remaining(**options: Any) -> int:
        return caskit.RateLimiter(Client(timeout=10, **options), "api", "9/1h").hit("a").remaining

    assert [remaining(), remaining(namespace="shop"), remaining(namespace="")] == [8, 7, 8]
    assert storage_from_string("caskit://", timeout=10).check()
    assert Client("/run/a.sock").servers == ("/run/a.sock",)
    monkeypatch.setenv("CASKIT_CLUSTER", "1")
    with pytest.raises(caskit.Error, match="cluster"):
        remaining()
    monkeypatch.setenv("CASKIT_CLUSTER", "yes")
    with pytest.raises(ValueError, match="CASKIT_CLUSTER"):
        Client()


def test_tls_and_a_login_in_a_storage_uri(secure_server: Memcached, tmp_path: Path) -> None:
    place = f"localhost:{secure_server.port}/?tls_ca_file={tmp_path}/cert.pem&timeout=5"
    assert storage_from_string(f"caskit+tls://ann:s3cr%40t%2F%3F@{place}").check()
    assert not storage_from_string(f"caskit+tls://ann:wrong@{place}").check()


@pytest.mark.parametrize(
    "name", ["tls_ca_file", "tls_cert_file", "tls_key_file", "tls_server_name"]
)
def test_a_tls_option_does_not_pass_for_tls(name: str) -> None:
    option: dict[str, Any] = {name: "x"}
    with pytest.raises(ValueError, match=f"{name}.*tls://"):
        Client("127.0.0.1,/run/a.sock", **option)


def test_a_list_may_mix_plain_and_tls_servers() -> None:
    assert len(Client(["127.0.0.1:1", "tls://127.0.0.1:2"], tls_server_name="x").servers) == 2


@pytest.mark.parametrize("servers", [("127.0.0.1", 11211), [("127.0.0.1", 11211)]])
def test_a_host_and_a_port_apart_are_refused(servers: Any) -> None:
    with pytest.raises(TypeError, match="host:port"):
        Client(servers)


@pytest.mark.parametrize("servers", ["unix:/a;unix:/b,unix:1", ["unix:/a", "/b", "unix:1"]])
def test_sockets_can_be_written_as_django_does(servers: str | list[str]) -> None:
    assert Client(servers).servers == ("/a", "/b", "unix:1")
