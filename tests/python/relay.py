"""A relay on loopback before a memcached, which can delay replies and let connections die."""

import asyncio
import threading
from contextlib import suppress


def _write_if_open(sink: asyncio.StreamWriter, data: bytes) -> None:
    if not sink.is_closing():
        sink.write(data)


class Relay:
    def __init__(self, target_port: int) -> None:
        self.delay_s = 0.0
        self._target_port = target_port
        self._generation = 0
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)
        self._thread.start()
        self._ready.wait()

    def silence_open_connections(self) -> None:
        """They stay open and carry nothing, as when a firewall has forgotten them."""
        self._generation += 1

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _run(self) -> None:
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        listener = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        self._ready.set()
        await self._stop.wait()
        listener.close()

    async def _serve(self, requests: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        replies, server = await asyncio.open_connection("127.0.0.1", self._target_port)
        with suppress(asyncio.CancelledError):
            await asyncio.gather(self._carry(requests, server), self._carry(replies, client, True))

    async def _carry(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, is_delayed: bool = False
    ) -> None:
        """Replies wait side by side, as on a long wire."""
        generation, due = self._generation, 0.0
        try:
            with suppress(ConnectionError):
                while data := await source.read(65536):
                    due = max(due + 1e-6, self._loop.time() + self.delay_s * is_delayed)
                    if generation == self._generation:
                        self._loop.call_at(due, _write_if_open, sink, data)
        finally:
            sink.close()
