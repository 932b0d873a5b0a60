"""What the tests of `counter sync` share: three memcached servers, a database, and the command."""

import atexit
import functools
import json
import os
import signal
import socket
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path
from typing import Any, Mapping

from private_servers import Memcached, wait_until

ON_POSTGRESQL = os.environ.get("TEST_DATABASE") == "postgresql"
ON_MARIADB = os.environ.get("TEST_DATABASE") == "mariadb"
ON_SQLITE = not ON_POSTGRESQL and not ON_MARIADB
# The first moment of stepped.c after the looks at a table that is set up already.
AFTER_SET_UP = 8 if ON_MARIADB else 10


@functools.cache
def database_server() -> Any:
    """Only this needs the drivers."""
    if ON_MARIADB:
        from private_mariadb import MariaDB as Server
    else:
        from private_postgresql import PostgreSQL as Server
    server = Server()
    atexit.register(server.remove)
    return server


def quoted(table: str) -> str:
    return '"' + table.replace('"', '""') + '"'


class SyncCase(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.servers: list[Memcached] = []
        self.environment = dict(os.environ)
        self.use(*[self.start_server() for _ in range(3)])
        self.url = "sqlite:site.db" if ON_SQLITE else database_server().url()
        self.table = "likes"
        self.expected: dict[str, int] = {}
        if not ON_SQLITE:
            database_server().clear()
        self.reconnect()

    def start_server(self, *flags: str, port: int = 0) -> Memcached:
        self.servers.append(Memcached(self.directory, *flags, port=port))
        self.addCleanup(self.servers[-1].kill)
        return self.servers[-1]

    def use(self, *servers: Memcached) -> None:
        self.environment["CASKIT_SERVERS"] = ",".join(each.address for each in servers)

    def connect(self) -> Any:
        """Each statement commits by itself."""
        if ON_SQLITE:
            return sqlite3.connect(self.directory / "site.db", timeout=30, isolation_level=None)
        connection = database_server().connect()
        if ON_MARIADB:
            connection.autocommit(True)
        else:
            connection.autocommit = True
        return connection

    def reconnect(self) -> None:
        self.connection = self.connect()
        self.addCleanup(self.connection.close)

    def sql(self, statement: str, *parameters: Any) -> list[Any]:
        if ON_MARIADB:  # There a key needs a length.
            statement = statement.replace(" TEXT PRIMARY", " VARCHAR(255) BINARY PRIMARY")
        with closing(self.connection.cursor()) as cursor:
            cursor.execute(statement, *parameters)
            return list(cursor.fetchall()) if cursor.description else []

    def rows(self) -> dict[str, int]:
        found = self.sql(f"SELECT name, total FROM {quoted(self.table)}")
        return {str(name): total for name, total in found}

    def start(self, *arguments: str, program: str = "caskit", environment: Mapping[str, str] = {},
              **streams: Any) -> "subprocess.Popen[str]":
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        process = subprocess.Popen(
            [program, "counter", arguments[0], "--timeout=10s", *arguments[1:]], cwd=self.directory,
            env={**self.environment, **environment}, encoding="utf-8", errors="surrogateescape",
            **streams)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process: "subprocess.Popen[str]", code: int = 0,
               given: "str | None" = None) -> str:
        """Returns the output, and keeps the warnings."""
        output, self.warnings = process.communicate(given, timeout=120)
        self.assertEqual(process.returncode, code, self.warnings)
        return output

    def counter(self, *arguments: str, code: int = 0) -> str:
        return self.finish(self.start(*arguments), code)

    def add(self, name: str, delta: int = 1) -> None:
        self.counter("add", "--track-changes", "--", name, str(delta))
        self.expected[name] = self.expected.get(name, 0) + delta

    def feed(self, *names: str) -> None:
        process = self.start("feed", "--track-changes", stdin=subprocess.PIPE)
        self.finish(process, given="\n".join(names))
        self.expect(*names)

    def expect(self, *names: str) -> None:
        for name in names:
            self.expected[name] = self.expected.get(name, 0) + 1

    def place(self) -> list[str]:
        return ["--database", self.url, "--table", self.table]

    def sync(self, *options: str, code: int = 0) -> Any:
        """Returns the report, if there is one."""
        output = self.counter("sync", *self.place(), "--once", "--json", *options, code=code)
        return json.loads(output or "null")

    def start_stepped(self, moment: int = -1, strike: int = 0) -> "subprocess.Popen[str]":
        return self.start("sync", *self.place(), "--once", program=os.environ["STEPPED_CASKIT"],
                          environment={"STEP_AT": str(moment), "STEP_SIGNAL": str(int(strike))})

    def steps(self) -> list[str]:
        return (self.directory / "steps").read_text().split()

    def start_service(self, *options: str) -> "subprocess.Popen[str]":
        with (self.directory / "service.log").open("a") as log:
            return self.start("sync", *self.place(), "--interval=20ms", *options,
                              stdout=log, stderr=log)

    def log(self) -> str:
        return (self.directory / "service.log").read_text()

    def await_log(self, part: str) -> None:
        wait_until(lambda: part in self.log(), f"'{part}' in the log")

    def await_rows(self) -> None:
        wait_until(lambda: self.rows() == self.expected, "the totals")

    def stop(self, service: "subprocess.Popen[str]") -> None:
        service.send_signal(signal.SIGTERM)
        self.assertEqual(service.wait(60), 0, self.log())

    def live(self, *options: str) -> dict[str, int]:
        totals = self.counter("get", *options, "--", *self.expected).split()
        return dict(zip(self.expected, map(int, totals)))

    def assert_all_agree(self) -> None:
        # A dict's own comparison would take minutes to show 10,000 differences.
        self.assertEqual(set(self.rows().items()), set(self.expected.items()))
        self.assertEqual(set(self.live().items()), set(self.expected.items()))

    def send(self, server: Memcached, request: str) -> bytes:
        """Returns the start of the reply."""
        with socket.create_connection((server.host, server.port)) as connection:
            connection.sendall(f"{request}\r\n".encode())
            return connection.recv(100)

    def flush(self, *servers: Memcached) -> None:
        for server in servers or self.servers:
            self.assertEqual(self.send(server, "flush_all"), b"OK\r\n")

    def lose_notices(self) -> None:
        for server in self.servers:
            for number in range(8):
                self.send(server, f"delete ck::feed:default:{number}")
