"""Clients that send too much, too slowly or nonsense get a clear answer, and harm no other."""

import random
import select
import socket
import struct
from contextlib import suppress

from private_servers import wait_until
from serve_case import ServeCase, ask, connect, post, read_answer, request_text

HIT = request_text("/v1/hit", body=b'{"limit": "api", "subject": "bad"}')


class BadClients(ServeCase):
    def start(self, settings: str = "") -> None:
        self.service = self.serve(config=f"{settings}\nlimits: {{api: 1000/1h}}")
        self.served = 0

    def open(self, sent: bytes = b"") -> socket.socket:
        connection = connect(self.service.address)
        self.addCleanup(connection.close)
        connection.sendall(sent)
        return connection

    def assert_others_are_served(self) -> None:
        self.served += 1
        answer = post(self.service, "hit", limit="api", subject="good")
        self.assertEqual(answer.json.get("remaining"), 1000 - self.served, answer)

    def test_an_oversized_body(self) -> None:
        self.start()
        chunked = request_text("/v1/hit", ["Transfer-Encoding: chunked"], method="POST")
        promised = ["Content-Length: 1000000000000"]
        for sent in (
            request_text("/v1/hit", body=b" " * 65537),
            request_text("/v1/hit", body=b" " * 8_000_000),
            request_text("/v1/hit", promised, method="POST"),
            request_text("/v1/hit", [*promised, "Expect: 100-continue"], method="POST"),
            chunked + (b"8000\r\n" + b" " * 0x8000 + b"\r\n") * 100,
        ):
            self.assert_error(read_answer(self.open(sent)), 413, "over 65536 bytes")
            self.assert_others_are_served()
        body = b'{"limit": "api", "subject": "a"}'.ljust(65536)
        self.assertEqual(
            read_answer(self.open(chunked + b"10000\r\n%s\r\n0\r\n\r\n" % body)).status, 200
        )

    def test_oversized_headers(self) -> None:
        self.start()
        cookies = [f"Cookie: c{i}={'x' * 4000}" for i in range(6)]
        self.assertEqual(ask(self.service.address, "/auth/api", *cookies).status, 200)
        self.assertEqual(ask(self.service.address, "/auth/api", "X-A: " + "x" * 66000).status, 431)
        self.assertEqual(ask(self.service.address, "/auth/" + "x" * 66000).status, 414)
        self.assert_others_are_served()

    def test_stalled_and_dripping_clients(self) -> None:
        self.start("request_timeout: 1s")
        kept = self.open(HIT)
        read_answer(kept)
        stalled = [self.open(HIT[:size]) for size in (0, 5, 30, len(HIT) - 1)]
        dripping = self.open(HIT[:30])
        self.assert_others_are_served()
        for _ in range(600):
            if select.select([dripping], [], [], 0.05)[0]:
                break
            with suppress(OSError):
                dripping.send(b"x")
        else:
            self.fail("the dripping client is still being heard")
        for connection in *stalled, dripping:
            self.assert_error(read_answer(connection), 408, "in time")
        # Waiting between requests is no stall.
        kept.sendall(HIT)
        self.assertEqual(read_answer(kept).json["remaining"], 998)

    def test_stalled_clients_cannot_fill_the_connections(self) -> None:
        self.start("max_connections: 8\nrequest_timeout: 1h")
        stalled = [self.open(HIT[:30] if i else b"") for i in range(100)]
        self.assert_others_are_served()
        self.assert_error(read_answer(stalled[0]), 503, "too many connections")
        self.assertRegex(ask(self.service.address, "/metrics").body, rb"connections [678]\n")
        for connection in stalled:
            connection.close()

    def test_a_client_that_never_reads(self) -> None:
        self.start("request_timeout: 500ms")
        deaf = self.open()
        deaf.setblocking(False)
        with suppress(BlockingIOError):
            deaf.sendall(request_text("/metrics") * 20000)
        self.assert_others_are_served()
        wait_until(
            lambda: b"connections 1\n" in ask(self.service.address, "/metrics").body,
            "the connection to be closed",
        )

    def test_clients_that_hang_up_while_their_hit_is_on_the_way(self) -> None:
        self.start()
        self.assert_others_are_served()
        self.memcached.pause()
        connections = [self.open(HIT) for _ in range(20)]
        self.assertEqual(ask(self.service.address, "/healthz").status, 200)
        for connection in connections:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            connection.close()
        self.memcached.resume()
        self.assert_others_are_served()
        wait_until(
            lambda: b"connections 1\n" in ask(self.service.address, "/metrics").body,
            "the connections to be closed",
        )

    def test_damaged_requests(self) -> None:
        self.start("request_timeout: 500ms")
        chance = random.Random(1)
        connections = []
        for _ in range(300):
            damaged = bytearray(HIT * 2)
            for _ in range(chance.randrange(1, 4)):
                damaged[chance.randrange(len(damaged))] = chance.choice(b'\0\r\n :"{[\\%9\xff')
            connections.append(self.open(bytes(damaged)))
        for connection in connections:
            with suppress(ConnectionResetError):
                self.assertRegex(connection.recv(12), rb"^(HTTP/1.1 (200|4..|505))?$")
            connection.close()
        self.assert_others_are_served()
