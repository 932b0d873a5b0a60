"""A private memcached that a test can pause and look into."""

import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import private_servers
from private_servers import wait_until

ROOT = Path(__file__).resolve().parents[2]


def tls_flags(directory: Path) -> list[str]:
    """Makes cert.pem for the name localhost, and returns what memcached needs to serve it."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
        " -out cert.pem -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    return ["-Z", "-o", f"ssl_chain_cert={directory}/cert.pem,ssl_key={directory}/key.pem"]


class Memcached(private_servers.Memcached):
    def close(self) -> None:
        self.kill()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        threads = list(Path(f"/proc/{self.process.pid}/task").glob("*/stat"))
        wait_until(lambda: all(each.read_text().split()[2] == "T" for each in threads), "a pause")
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def ask(self, command: str, end: bytes = b"\r\n") -> str:
        with socket.create_connection(("127.0.0.1", self.port), timeout=10) as connection:
            connection.sendall(f"{command}\r\n".encode())
            reply = b""
            while not reply.endswith(end) and not reply.startswith(b"BUSY"):
                reply += connection.recv(65536)
        return reply.decode()

    def connections(self) -> int:
        """Not counting the one that asks."""
        return int(self.ask("stats", b"END\r\n").split("curr_connections ")[1].split()[0]) - 1

    def delete(self, *keys: str) -> None:
        for key in keys:
            assert self.ask(f"delete {key}") == "DELETED\r\n"

    def keys(self) -> list[str]:
        # The crawler is busy for a moment after a dump, and during its own rounds.
        while (dump := self.ask("lru_crawler metadump hash", b"END\r\n")).startswith("BUSY"):
            time.sleep(0.01)
        # From memcached 1.6.43 on, the dump begins with this line.
        lines = dump.removeprefix("OK\r\n").splitlines()[:-1]
        keys = (unquote(line.split()[0].removeprefix("key=")) for line in lines)
        # Every client leaves these two notes on its list of servers.
        return [key for key in keys if not key.endswith((":cluster:record:3", ":cluster:record:4"))]

    def await_connections(self, count: int) -> None:
        wait_until(lambda: self.connections() == count, f"{count} connections")
