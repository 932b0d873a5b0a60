"""What the module's tests share. scripts/check-nginx sets the variables that it reads."""

import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable

from private_servers import Memcached, Nginx

ROOT = Path(__file__).resolve().parents[2]
MODULE = Path(os.environ["CASKIT_NGINX_MODULE"])

# nginx itself is not instrumented, so the sanitizer's runtime must be loaded ahead of it.
NGINX_ENVIRONMENT = {
    **os.environ,
    "LD_PRELOAD": os.environ.get("SANITIZER_RUNTIME", ""),
    "LSAN_OPTIONS": f"suppressions='{ROOT}/tests/nginx/nginx_leaks.txt':print_suppressions=0",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}
SIGNS_OF_HARM = r"\[(alert|emerg|crit)\]|Sanitizer|runtime error|exited (on|with code [^0])"


@dataclass
class Response:
    status: int
    fields: http.client.HTTPMessage
    body: bytes
    seconds: float


def get(nginx: Nginx, path: str = "/", **fields: str) -> Response:
    began = time.monotonic()
    connection = http.client.HTTPConnection("127.0.0.1", nginx.port, timeout=30)
    try:
        connection.request("GET", path, headers=fields)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read(),
                        time.monotonic() - began)
    finally:
        connection.close()


def statuses(nginx: Nginx, count: int, path: str = "/", **fields: str) -> list[int]:
    return [get(nginx, path, **fields).status for _ in range(count)]


def get_all(requests: Iterable[tuple[Nginx, str]]) -> list[Response]:
    """Sends 32 at a time."""
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(lambda request: get(*request), requests))


def tally(responses: Iterable[Response]) -> dict[int, int]:
    return dict(Counter(response.status for response in responses))


def worker_of(nginx: Nginx) -> int:
    """The process ID of its first worker."""
    return int(nginx.errors().split("start worker process ")[1].split()[0])


def send(port: int, data: bytes) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sendall(data)
    return connection


def make_certificate(directory: Path, name: str) -> str:
    """Signs it with its own key. Returns the path of both, less ".pem" and ".key"."""
    path = f"{directory}/{name}"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-addext",
                    f"subjectAltName=DNS:{name}", "-keyout", f"{path}.key", "-out", f"{path}.pem"],
                   check=True, capture_output=True)
    return path


class NginxCase(unittest.TestCase):
    """Each test has a memcached, and fails if an nginx crashes, leaks or raises an alert."""

    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.directory = Path(temporary.name)
        self.memcached = self.start_memcached()
        self.servers = self.memcached.address

    def start_memcached(self, *flags: str, host: str = "127.0.0.1", port: int = 0) -> Memcached:
        memcached = Memcached(self.directory, *flags, host=host, port=port)
        self.addCleanup(memcached.kill)
        return memcached

    def configure(self, server: str, http: str = "", main: str = "", workers: int = 1) -> Nginx:
        return Nginx(self.directory, MODULE, server, http, main, workers, NGINX_ENVIRONMENT)

    def start(self, server: str, http: str = "", main: str = "", workers: int = 1,
              timeout: str = "20s") -> Nginx:
        """The default time-out is one that a busy machine does not reach."""
        settings = f"caskit_servers {self.servers}; caskit_timeout {timeout};"
        nginx = self.configure(server, settings + http, main, workers)
        nginx.start()
        self.addCleanup(self.stop_and_inspect, nginx)
        return nginx

    def stop_and_inspect(self, nginx: Nginx) -> None:
        nginx.stop()
        harm = re.search(SIGNS_OF_HARM, nginx.errors())
        self.assertIsNone(harm, harm and nginx.errors()[max(harm.start() - 100, 0):][:6000])

    def spent(self, name: str, subject: str | bytes, *options: str) -> int:
        """What the `caskit` command finds in the last hour."""
        # A cost that is refused, so that what remains is without it.
        done = subprocess.run(["caskit", "--servers", self.servers, "--timeout", "20s", "--json",
                               *options, "limit", "peek", "--rule", "1000000/1h",
                               "--cost", "1000001", "--", name, subject], capture_output=True)
        self.assertEqual(done.stderr, b"")
        return 1000000 - int(json.loads(done.stdout)["remaining"])
