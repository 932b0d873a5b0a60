"""A relay before memcached that holds back each reply, as a distant or busy server does."""

import asyncio
import threading
import unittest
from contextlib import suppress

from private_servers import Memcached, free_port


class Relay:
    """Replies wait side by side, so a pipeline pays the delay once. `delay` may be changed."""

    def __init__(self, case: unittest.TestCase, target: Memcached, delay: float = 0) -> None:
        self.delay = delay
        self.target = target
        self.loop = asyncio.new_event_loop()
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self.server = self.loop.run_until_complete(
            asyncio.start_server(self.serve, "127.0.0.1", port))
        self.thread = threading.Thread(target=self.loop.run_forever)
        self.thread.start()
        case.addCleanup(self.stop)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        replies, requests = await asyncio.open_connection(self.target.host, self.target.port)
        await asyncio.gather(self.copy(reader, requests, False), self.copy(replies, writer, True))

    async def copy(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter,
                   delayed: bool) -> None:
        def deliver(data: bytes) -> None:
            if not sink.is_closing():
                sink.write(data)

        due = 0.0
        with suppress(ConnectionError):
            while data := await source.read(1 << 16):
                # Never before the bytes ahead of it, also when the delay has just been shortened.
                due = max(due + 1e-6, self.loop.time() + (self.delay if delayed else 0))
                self.loop.call_at(due, deliver, data)
        await asyncio.sleep(due + 0.001 - self.loop.time())
        sink.close()

    async def finish(self) -> None:
        self.server.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    def stop(self) -> None:
        """Its clients must have hung up."""
        asyncio.run_coroutine_threadsafe(self.finish(), self.loop).result(30)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
