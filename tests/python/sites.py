"""Real gunicorn and uvicorn on loopback, and visitors for them."""

import asyncio
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from private_servers import free_port, start_server, wait_until
from servers import ROOT


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Site:
    def __init__(self, port: int, log: Path, process: int) -> None:
        self.port, self.log, self.process = port, log, process

    async def fetch(self, path: str, *headers: str) -> Reply:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write("\r\n".join([f"GET {path} HTTP/1.0", "Host: site", *headers, "\r\n"]).encode())
        try:
            head, _, body = (await asyncio.wait_for(reader.read(), 60)).partition(b"\r\n\r\n")
        finally:
            writer.close()
        status, *lines = head.decode().split("\r\n")
        fields = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        return Reply(int(status.split()[1]), fields, body)

    def get(self, path: str, *headers: str) -> Reply:
        return asyncio.run(self.fetch(path, *headers))

    def get_all(self, paths: Iterable[str], at_once: int, *headers: str) -> list[Reply]:
        """The replies come in no order."""
        waiting, replies = iter(paths), []

        async def visit() -> None:
            for path in waiting:
                reply = await self.fetch(path, *headers)
                replies.append(reply)

        async def crowd() -> None:
            await asyncio.gather(*(visit() for _ in range(at_once)))

        asyncio.run(crowd())
        return replies

    def statuses(self, paths: Iterable[str], at_once: int, *headers: str) -> Counter[int]:
        return Counter(reply.status for reply in self.get_all(paths, at_once, *headers))


@contextmanager
def _serve(directory: Path, command: str, environment: Mapping[str, str]) -> Iterator[Site]:
    port = free_port()
    log = directory / f"site{port}.log"
    arguments = [each.format(port=port, here=directory) for each in command.split()]
    places = [ROOT / "tests/python/apps", ROOT / "examples/python", os.environ.get("PYTHONPATH")]
    path = os.pathsep.join(str(place) for place in places if place)
    variables = {**os.environ, "PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", **environment}
    process = start_server([sys.executable, "-m", *arguments], "127.0.0.1", port, log, variables)
    try:
        yield Site(port, log, process.pid)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def gunicorn(directory: Path, options: str, workers: int, **environment: str) -> Iterator[Site]:
    """Waits for all workers. `options` ends with an application of apps/ or an example."""
    (directory / "hooks.py").write_text("def post_worker_init(worker): worker.log.info('ready')")
    command = "gunicorn -c {here}/hooks.py -b 127.0.0.1:{port} --graceful-timeout 1"
    with _serve(directory, f"{command} -w {workers} {options}", environment) as site:
        wait_until(lambda: site.log.read_text().count("] ready") >= workers, "the workers")
        yield site


@contextmanager
def uvicorn(directory: Path, application: str, **environment: str) -> Iterator[Site]:
    command = "uvicorn --host 127.0.0.1 --port {port} --lifespan off --loop asyncio"
    with _serve(directory, f"{command} --no-proxy-headers {application}", environment) as site:
        yield site
