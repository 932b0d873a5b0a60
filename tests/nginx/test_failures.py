"""memcached stops or restarts, clients hang up, and nginx reloads or ends in mid-call."""

import resource
import select
import signal
import socket
import struct
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

from nginx_case import (NGINX_ENVIRONMENT, NginxCase, Response, get, get_all, send, statuses,
                        worker_of)
from private_servers import Nginx, free_port, wait_until

LOCATIONS = """
    add_header Outcome $caskit_limit_status always;
    set $rules 1000000/1h;
    caskit_limit name=key key=$arg_key rules=$rules;
    caskit_limit name=all key=all rules=1000000/1h;
    location /open { empty_gif; }
    location /closed { caskit_limit_on_failure closed; empty_gif; }
    location /free { caskit_limit off; empty_gif; }
"""
ONE = "location /one { caskit_limit name=one key=k rules=1/1h; empty_gif; }"
REQUEST = b"GET /open?key=k HTTP/1.0\r\n\r\n"


def outcomes(responses: list[Response]) -> set[tuple[int, str]]:
    return {(response.status, response.fields["Outcome"]) for response in responses}


def await_recovery(nginx: Nginx) -> None:
    wait_until(lambda: get(nginx, "/open").fields["Outcome"] == "PASSED", "memcached's return")


def http2_frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


def http2_requests(count: int, resets: int = 0) -> bytes:
    headers, reset, settings, whole_request = 1, 3, 4, 5
    fields = b"\x82\x86\x04\x0b/open?key=k\x01\x01x"  # GET, http, the path and a host, in HPACK.
    streams = range(1, 2 * count, 2)
    return b"".join([b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", http2_frame(settings, 0, 0, b""),
                     *(http2_frame(headers, whole_request, each, fields) for each in streams),
                     *(http2_frame(reset, 0, each, b"\0\0\0\x08") for each in streams[:resets])])


def await_more(responses: list[Response]) -> None:
    wanted = len(responses) + 100
    wait_until(lambda: len(responses) >= wanted, "more responses")


@contextmanager
def load(nginx: Nginx) -> Iterator[list[Response]]:
    """16 clients keep asking until the block ends, or for 30 s."""
    responses: list[Response] = []
    ended = threading.Event()
    deadline = time.monotonic() + 30

    def keep_asking(client: int) -> None:
        while not ended.is_set() and time.monotonic() < deadline:
            # A worker that is told to quit closes connections whose request it has not yet read.
            with suppress(ConnectionResetError):
                responses.append(get(nginx, f"/open?key={client % 4}"))

    with ThreadPoolExecutor(16) as pool:
        clients = pool.map(keep_asking, range(16))
        try:
            await_more(responses)
            yield responses
        finally:
            ended.set()
        list(clients)


class ServerFailures(NginxCase):
    def assert_answers_within(self, seconds: float, run: Callable[[], list[Response]]) -> None:
        """A busy machine can hold up any one run. A real overrun shows every time."""
        for _ in range(3):
            slowest = max(response.seconds for response in run())
            if slowest < seconds:
                break
        self.assertLess(slowest, seconds)

    def test_a_stopped_server_holds_up_only_limited_requests_and_not_for_long(self) -> None:
        self.assert_answers_within(1.5, self.ask_beside_a_stopped_server)

    def ask_beside_a_stopped_server(self) -> list[Response]:
        nginx = self.start(LOCATIONS, timeout="1s")
        await_recovery(nginx)
        self.memcached.pause()
        with send(nginx.port, REQUEST) as waiting:
            self.assertEqual(statuses(nginx, 5, "/free"), [200] * 5)
            self.assertEqual(select.select([waiting], [], [], 0)[0], [])
            responses = get_all((nginx, path) for path in ["/open?key=k", "/closed?key=k"] * 100)
        self.assertEqual(outcomes(responses[0::2]), {(200, "PASSED_ON_FAILURE")})
        self.assertEqual(outcomes(responses[1::2]), {(503, "REJECTED_ON_FAILURE")})
        self.assertEqual(responses[1].fields["Retry-After"], "1")
        self.assertEqual(nginx.errors().count("[error]"), 1)
        self.assertRegex(nginx.errors(), f"caskit_limit failed.*{self.servers}.*timed out")
        self.memcached.resume()
        await_recovery(nginx)
        return responses

    def test_a_server_that_stops_under_load_fails_open(self) -> None:
        self.assert_answers_within(0.9, self.stop_the_server_under_load)

    def stop_the_server_under_load(self) -> list[Response]:
        nginx = self.start(LOCATIONS, timeout="500ms", workers=2)
        with load(nginx) as responses:
            self.memcached.pause()
            time.sleep(2)
            self.memcached.resume()
            await_recovery(nginx)
        self.assertEqual(outcomes(responses), {(200, "PASSED"), (200, "PASSED_ON_FAILURE")})
        return responses

    def test_limits_hold_again_after_restarts_under_load(self) -> None:
        nginx = self.start(LOCATIONS + ONE, workers=2)
        with load(nginx) as responses:
            for _ in range(3):
                self.memcached.kill()
                await_more(responses)
                self.memcached.start()
                await_more(responses)
                self.assertEqual(statuses(nginx, 3, "/one"), [200, 429, 429])
        self.assertEqual(outcomes(responses), {(200, "PASSED"), (200, "PASSED_ON_FAILURE")})

    def test_a_foreign_value_follows_the_failure_setting(self) -> None:
        nginx = self.start(f"{LOCATIONS} {ONE}")
        for name in b"all:all", b"one:k":
            with send(self.memcached.port, b"set ck::limit:%s 0 0 5\r\nhello\r\n" % name) as sent:
                self.assertEqual(sent.recv(100), b"STORED\r\n")
        self.assertEqual(outcomes([get(nginx, "/open"), get(nginx, "/closed")]),
                         {(200, "PASSED_ON_FAILURE"), (503, "REJECTED_ON_FAILURE")})
        self.assertEqual(statuses(nginx, 2, "/one"), [200, 429])
        self.assertRegex(nginx.errors(), "judging locally: .*ck::limit:all:all")

    def test_a_call_past_the_most_in_flight_follows_the_failure_setting_at_once(self) -> None:
        http2_port = free_port()
        nginx = self.start(f"""
            listen 127.0.0.1:{http2_port} http2;
            keepalive_requests 20000; http2_max_concurrent_streams 20000;
            add_header Outcome $caskit_limit_status always;
            caskit_limit name=api key=$request_id rules=1/1h;
            location /open {{ empty_gif; }}
            location /closed {{ caskit_limit_on_failure closed; empty_gif; }}
            location /slot {{ caskit_limit name=slot key=k "rules=1 concurrent"; empty_gif; }}
            {ONE}""", timeout="1h")
        self.memcached.pause()
        with send(http2_port, http2_requests(16384 + 1)):
            wait_until(lambda: "locally: the loop has its most calls in flight, 16384"
                       in nginx.errors(), "a full loop")
            self.assertEqual(statuses(nginx, 3, "/one"), [200, 429, 429])
            self.assertEqual(get(nginx, "/slot").status, 200)
            refusal = get(nginx, "/closed")
            self.assertEqual((refusal.status, refusal.fields["Retry-After"]), (503, "1"))
            self.memcached.resume()
            wait_until(lambda: self.memcached.stat("curr_items") >= 16384, "the calls")
        await_recovery(nginx)
        # The release had to wait for room. Only the worker's own table shows that it was made.
        self.memcached.kill()
        self.assertEqual(outcomes([get(nginx, "/slot")]), {(200, "PASSED_ON_FAILURE")})

    @unittest.skipIf(NGINX_ENVIRONMENT["LD_PRELOAD"], "ASan cannot run short of memory")
    def test_a_worker_with_no_memory_to_judge_admits_nobody(self) -> None:
        nginx = self.start(LOCATIONS)
        statuses(nginx, 3, "/free")
        worker = worker_of(nginx)
        size = int(Path(f"/proc/{worker}/statm").read_text().split()[0]) * resource.getpagesize()
        # Room for the request, but not for the stack of its call, nor for a local table.
        resource.prlimit(worker, resource.RLIMIT_AS, (size + (200 << 10), resource.RLIM_INFINITY))
        self.assertEqual(outcomes([get(nginx, "/open")]), {(503, "REJECTED_ON_FAILURE")})
        self.assertIn("out of memory", nginx.errors())


class EndsInMidCall(NginxCase):
    def test_clients_that_hang_up_spend_of_all_limits_alike(self) -> None:
        http2_port = free_port()
        nginx = self.start(f"listen 127.0.0.1:{http2_port} http2; {LOCATIONS}")
        self.memcached.pause()
        clients = [send(nginx.port, REQUEST) for _ in range(100)]
        clients += [send(http2_port, http2_requests(10, resets=5)) for _ in range(10)]
        statuses(nginx, 20, "/free")  # By now the worker has read them all.
        for index, client in enumerate(clients):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", index % 2, 0))
            client.close()
        statuses(nginx, 3, "/free")
        self.memcached.resume()
        nginx.stop()
        self.assertEqual((self.spent("key", "k"), self.spent("all", "all")), (200, 200))

    def test_reloads_under_load_lose_no_count(self) -> None:
        nginx = self.start(LOCATIONS, workers=2)
        with load(nginx) as responses:
            for _ in range(5):
                nginx.reload()
                await_more(responses)
        self.assertEqual(outcomes(responses), {(200, "PASSED")})
        self.assertEqual(sum(self.spent("key", str(key)) for key in range(4)), len(responses))

    def start_stuck_calls(self, nginx: Nginx) -> list[socket.socket]:
        await_recovery(nginx)
        self.memcached.pause()
        clients = [send(nginx.port, REQUEST) for _ in range(20)]
        for client in clients:
            self.addCleanup(client.close)
        statuses(nginx, 3, "/free")
        return clients

    def test_an_old_worker_stays_for_its_calls(self) -> None:
        nginx = self.start(LOCATIONS)
        clients = self.start_stuck_calls(nginx)
        nginx.reload()
        wait_until(lambda: "gracefully shutting down" in nginx.errors(), "the old worker")
        self.memcached.resume()
        for client in clients:
            self.assertIn(b"Outcome: PASSED\r\n", client.recv(1000))

    def test_the_shutdown_time_out_cancels_calls(self) -> None:
        nginx = self.start(LOCATIONS, main="worker_shutdown_timeout 100ms;", timeout="1h")
        clients = self.start_stuck_calls(nginx)
        nginx.stop()
        self.assertEqual({client.recv(1000) for client in clients}, {b""})

    def test_a_fast_shutdown_frees_calls(self) -> None:
        nginx = self.start(LOCATIONS, timeout="1h")
        self.start_stuck_calls(nginx)
        nginx.stop(signal.SIGTERM)
        self.assertIn("exited with code 0", nginx.errors())
