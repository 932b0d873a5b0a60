"""Calendar rules, bans and concurrency in `rules=`."""

import signal
import socket
import struct
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from nginx_case import NginxCase, get, send, statuses
from private_servers import Nginx, free_port, wait_until
from relay import Relay
from test_failures import http2_frame, http2_requests


class CalendarsAndBans(NginxCase):
    def test_a_quota_ends_at_its_boundary_in_its_zone(self) -> None:
        nginx = self.start("location / { caskit_limit name=api key=$args rules=$arg_rules; "
                           "caskit_limit_headers both; empty_gif; }")
        for zone in "UTC", "Asia/Kolkata", "America/St_Johns":
            today = datetime.now(ZoneInfo(zone)).replace(hour=0, minute=0, second=0, microsecond=0)
            ends = {"day": today + timedelta(1), "week": today + timedelta(7 - today.weekday()),
                    "month": (today.replace(day=1) + timedelta(31)).replace(day=1)}
            for period, end in ends.items():
                path = f"/?rules=q=2/calendar-{period}@{zone}"
                began = time.time()
                first, _, refusal = (get(nginx, path) for _ in range(3))
                if time.time() >= end.timestamp():
                    continue  # Midnight has just passed.
                self.assertEqual((first.status, refusal.status), (200, 429), path)
                wait = int(refusal.fields["Retry-After"])
                self.assertLessEqual(end.timestamp() - time.time(), wait, path)
                self.assertLess(wait, end.timestamp() - began + 1.01, path)
                self.assertEqual(refusal.fields["RateLimit"], f'"q";r=0;t={wait};a=0;w={wait}')
                self.assertEqual(refusal.fields["X-RateLimit-Reset"], str(wait))
                self.assertEqual(first.fields["X-RateLimit-Remaining"], "1")

    def test_a_ban_outlasts_the_window_and_is_not_prolonged(self) -> None:
        nginx = self.start('location / { caskit_limit name=login key=$arg_user '
                           '"rules=login=2/1s ban 15m"; empty_gif; }')
        wait_until(lambda: get(nginx, "/?user=ann").status == 429, "a ban")
        time.sleep(1.1)
        for refusal in get(nginx, "/?user=ann"), get(nginx, "/?user=ann"):
            wait = int(refusal.fields["Retry-After"])
            self.assertIn(wait, range(870, 900))
            self.assertEqual((refusal.status, refusal.fields["RateLimit"]),
                             (429, f'"login";r=0;t={wait};a=0;w={wait}'))
        self.assertEqual(get(nginx, "/?user=bob").status, 200)
        self.assertIn('by caskit_limit "login", key "ann", blocked', nginx.errors())


class Concurrency(NginxCase):
    """The test is the back end, so it says when each response ends. Leases are long, so that no
    slot is freed by lapsing."""

    def start_proxy(self, rules: str = "1 concurrent lease 1h", main: str = "", workers: int = 1,
                    timeout: str = "20s") -> Nginx:
        self.back_end = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.back_end.settimeout(30)
        self.http2_port = free_port()
        proxy = f"proxy_pass http://127.0.0.1:{self.back_end.getsockname()[1]};"
        limit = f'caskit_limit name=calls key=k "rules={rules}";'
        (self.directory / "ssi.html").write_text('<!--# include virtual="/open" -->')
        return self.start(f"""
            listen 127.0.0.1:{self.http2_port} http2;
            root {self.directory}; proxy_buffering off; {limit}
            add_header Outcome $caskit_limit_status always;
            location /open {{ {proxy} }}
            location /probe {{ empty_gif; }}
            location /two {{ {limit} caskit_limit name=all key=all rules=9999/1h; empty_gif; }}
            location /redirect {{ try_files /missing /open; }}
            location /redirect-off {{ try_files /missing /off; }}
            location /redirect-on {{ caskit_limit off; try_files /missing /open; }}
            location /error {{ error_page 404 = /open; }}
            location /auth {{ auth_request /probe; {proxy} }}
            location /ssi.html {{ ssi on; caskit_limit off; }}
            location /off {{ caskit_limit off; {proxy} }}
            location /refused {{ {limit} caskit_limit name=no key=k rules=0/1h; empty_gif; }}
            location /refused-later {{ try_files /missing /refused; }}
            """, main=main, workers=workers, timeout=timeout)

    def accept(self) -> socket.socket:
        served = self.enterContext(self.back_end.accept()[0])
        served.recv(1000)
        return served

    def begin(self, nginx: Nginx, path: str = "/open") -> tuple[socket.socket, socket.socket]:
        """Returns the client's connection and the back end's, in the middle of the body."""
        client = self.enterContext(send(nginx.port, f"GET {path} HTTP/1.0\r\n\r\n".encode()))
        served = self.accept()
        served.sendall(b"HTTP/1.0 200 OK\r\n\r\nbegun")
        if path != "/ssi.html":
            self.assertIn(b" 200 OK", client.recv(1000))
        return client, served

    def await_free_slot(self, nginx: Nginx) -> None:
        wait_until(lambda: get(nginx, "/probe").fields["Outcome"] == "PASSED", "a free slot")

    def test_a_slot_is_held_until_the_response_ends(self) -> None:
        nginx = self.start_proxy("calls=3 concurrent lease 1h", workers=2)
        calls = [self.begin(nginx) for _ in range(3)]
        self.assertEqual(statuses(nginx, 10, "/probe"), [429] * 10)
        refusal = get(nginx, "/probe")
        self.assertEqual([refusal.fields[name] for name in ("RateLimit-Policy", "Retry-After")],
                         ['"calls";q=3;qu="concurrent-requests"', "1"])
        calls[0][1].close()
        self.await_free_slot(nginx)

    def test_one_request_after_another_needs_one_slot(self) -> None:
        nginx = self.start_proxy(workers=2)
        for path in "/probe", "/two":
            self.assertEqual(statuses(nginx, 400, path), [200] * 400, path)

    def test_it_needs_only_one_however_slow_memcached_is(self) -> None:
        relay = Relay(self, self.memcached)
        self.servers = relay.address
        nginx = self.start_proxy(timeout="100ms")
        for relay.delay in 0.06, 0.09, 0.2:
            for path in "/two", "/probe":
                self.assertEqual(statuses(nginx, 6, path), [200] * 6, (relay.delay, path))
        relay.delay = 0
        self.await_free_slot(nginx)

    def test_redirects_and_subrequests_hold_one_slot_to_the_end(self) -> None:
        nginx = self.start_proxy()
        for path in ("/open", "/redirect", "/redirect-off", "/redirect-on", "/error", "/auth",
                     "/ssi.html"):
            for who, name in enumerate(("the client hangs up", "the back end ends")):
                with self.subTest(name, path=path):
                    ends = self.begin(nginx, path)
                    self.assertEqual(get(nginx, "/probe").status, 429)
                    ends[who].close()
                    self.await_free_slot(nginx)

    def test_a_refusal_by_another_line_leaves_no_slot_taken(self) -> None:
        nginx = self.start_proxy()
        for path in "/refused", "/refused-later":
            self.assertEqual([get(nginx, each).status for each in (path, "/probe")], [429, 200])

    def test_a_reset_stream_frees_its_slot(self) -> None:
        nginx = self.start_proxy()
        with send(self.http2_port, http2_requests(1)) as client:
            self.accept()
            self.assertEqual(get(nginx, "/probe").status, 429)
            client.sendall(http2_frame(3, 0, 1, b"\0\0\0\x08"))
            self.await_free_slot(nginx)

    def test_clients_that_hang_up_before_the_answer_leave_no_slot_taken(self) -> None:
        nginx = self.start_proxy("40 concurrent lease 1h")
        self.memcached.pause()
        clients = [send(nginx.port, b"GET /open HTTP/1.0\r\n\r\n") for _ in range(30)]
        clients.append(send(self.http2_port, http2_requests(10, resets=5)))
        self.begin(nginx, "/off")[1].close()  # By now the worker has read them all.
        for index, client in enumerate(clients):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", index % 2, 0))
            client.close()
        self.memcached.resume()
        wait_until(lambda: ";r=39" in get(nginx, "/probe").fields["RateLimit"], "all slots")

    def test_a_long_response_keeps_its_slot_through_a_reload(self) -> None:
        nginx = self.start_proxy("1 concurrent lease 1500ms")
        _, served = self.begin(nginx)
        nginx.reload()
        wait_until(lambda: "gracefully shutting down" in nginx.errors(), "the old worker")
        deadline = time.monotonic() + 3.5
        while time.monotonic() < deadline:
            self.assertEqual(get(nginx, "/probe").status, 429)
            time.sleep(0.05)
        served.close()
        self.await_free_slot(nginx)

    def test_an_old_worker_frees_its_slots_before_it_exits(self) -> None:
        for main in "", "worker_shutdown_timeout 100ms;":
            with self.subTest(main):
                nginx = self.start_proxy(main=main)
                _, served = self.begin(nginx)
                nginx.reload()
                wait_until(lambda: "gracefully shutting down" in nginx.errors(), "the old worker")
                if not main:
                    served.close()
                wait_until(lambda: "exited with code 0" in nginx.errors(), "its end")
                self.assertEqual(get(nginx, "/probe").status, 200)
                nginx.stop()

    def test_the_slot_of_a_stopped_nginx_lapses(self) -> None:
        nginx = self.start_proxy("1 concurrent lease 1s")
        self.begin(nginx)
        nginx.stop(signal.SIGTERM)
        self.await_free_slot(self.start_proxy("1 concurrent lease 1s"))

    def test_slots_are_counted_and_freed_with_memcached_dead(self) -> None:
        self.memcached.kill()
        nginx = self.start_proxy()
        _, served = self.begin(nginx)
        self.assertEqual(get(nginx, "/probe").status, 429)
        served.close()
        wait_until(lambda: get(nginx, "/probe").status == 200, "a free slot")

    def test_a_release_that_finds_memcached_down_is_made_later(self) -> None:
        nginx = self.start_proxy(timeout="300ms")
        self.await_free_slot(nginx)
        _, served = self.begin(nginx)
        self.memcached.pause()
        wait_until(lambda: get(nginx, "/probe").seconds < 0.1, "the server to count as down")
        served.close()
        wait_until(lambda: "a slot was not freed" in nginx.errors(), "the failed release")
        self.memcached.resume()
        self.await_free_slot(nginx)
