"""What the tests of `caskit serve` share: a memcached, services on it, and an HTTP client."""

import http.client
import json
import socket
import subprocess
import tempfile
import textwrap
import unittest
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from private_servers import Memcached
from private_service import Service

TOKEN = "0123456789abcdef"


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


def connect(address: str, source: str = "127.0.0.1") -> socket.socket:
    if address.startswith("/"):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(30)
        connection.connect(address)
        return connection
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), 30, (source, 0))


def request_text(
    path: str, headers: Iterable[str] = (), body: bytes | None = None, method: str = ""
) -> bytes:
    length = [] if body is None else [f"Content-Length: {len(body)}"]
    first = f"{method or ('GET' if body is None else 'POST')} {path} HTTP/1.1"
    return "\r\n".join([first, "Host: localhost", *headers, *length, "", ""]).encode() + (
        body or b""
    )


def read_answer(connection: socket.socket) -> Answer:
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return Answer(response.status, response.headers, response.read())


def ask(
    address: str,
    path: str,
    *headers: str,
    body: bytes | None = None,
    method: str = "",
    source: str = "127.0.0.1",
) -> Answer:
    with connect(address, source) as connection:
        connection.sendall(request_text(path, headers, body, method))
        return read_answer(connection)


def post(service: Service, verb: str, **members: object) -> Answer:
    return ask(service.address, f"/v1/{verb}", body=json.dumps(members).encode())


class ServeCase(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.file = self.directory / "limits.yaml"
        self.memcached = Memcached(self.directory)
        self.addCleanup(self.memcached.kill)

    def write(self, config: str) -> None:
        self.file.write_text(textwrap.dedent(config))

    def serve(
        self,
        *options: str,
        config: str = "",
        listen: str = "127.0.0.1:0",
        servers: str = "",
        environment: Mapping[str, str] = {},
    ) -> Service:
        if config:
            self.write(config)
            options += ("--config", str(self.file))
        if "--timeout" not in options:
            options += ("--timeout", "20s")
        service = Service(
            self.directory,
            servers or self.memcached.address,
            *options,
            listen=listen,
            environment=environment,
        )
        self.addCleanup(service.stop)
        return service

    def caskit(self, *words: str | bytes) -> "subprocess.CompletedProcess[str]":
        return subprocess.run(
            ["caskit", "--servers", self.memcached.address, "--timeout", "20s", *words],
            capture_output=True,
            text=True,
            timeout=60,
        )

    def remaining(self, name: str, subject: str | bytes, rule: str) -> int:
        """As the command sees it."""
        done = self.caskit("limit", "peek", "--json", "--rule", rule, "--", name, subject)
        return int(json.loads(done.stdout)["remaining"])

    def assert_error(self, answer: Answer, status: int, cause: str) -> None:
        self.assertEqual(answer.status, status, answer.body)
        self.assertIn(cause, answer.json["error"])
