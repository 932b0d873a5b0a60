"""With no answer from memcached, a subject within its limit passes and a flood does not.

CASKIT_FULL_SIZE=1 gives the floods their full size."""

import http.client
import os
import re
import resource
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Iterable

from nginx_case import NginxCase, get, get_all, make_certificate, statuses, tally, worker_of
from private_servers import Nginx, free_port, wait_until
from relay import Relay

FULL_SIZE = "CASKIT_FULL_SIZE" in os.environ
LIMIT = 100
WORKERS = 2
BOUND = (WORKERS + 1) * LIMIT
COMMON = "add_header Outcome $caskit_limit_status always; caskit_limit_log_level info;"
BY_KEY = f"caskit_limit name=key key=$arg_key rules={LIMIT}/1h;"
ALL = "caskit_limit name=all key=all rules=1000000/1h;"


def await_answers(nginx: Nginx, path: str = "/?key=probe") -> None:
    wait_until(lambda: "FAILURE" not in get(nginx, path).fields["Outcome"], "memcached's answer")


class InnocentSubjects(NginxCase):
    def test_no_delay_up_to_twice_the_time_out_refuses_a_subject_within_its_limit(self) -> None:
        # Each subject uses all of its limit, so a hit that counted twice would show.
        own = "caskit_limit name=key key=$uri$arg_key rules=3/1h;"
        delays_ms = range(0, 601, 20) if FULL_SIZE else (0, 120, 280, 600)
        relays = {delay: Relay(self, self.memcached, delay / 1000) for delay in delays_ms}
        nginx = self.start(COMMON + "".join(f"""
            location /{delay}/ {{
                caskit_servers {relay.address}; caskit_namespace {delay}; {own} empty_gif;
                location /{delay}/all {{
                    {own} caskit_limit name=all key=all rules=450/1h; empty_gif;
                }}
            }}""" for delay, relay in relays.items()), timeout="300ms")
        for delay in delays_ms:
            with self.subTest(delay_ms=delay), ThreadPoolExecutor(150) as pool:
                responses = pool.map(lambda path: get(nginx, path), [
                    f"/{delay}/{kind}?key={customer}"
                    for _ in range(3) for kind in ("own", "all") for customer in range(150)])
                self.assertEqual(tally(responses), {200: 900})
        self.assertIn("caskit_limit failed, judging locally: ", nginx.errors())

    def test_a_silent_server_refuses_nobody_on_a_shared_key(self) -> None:
        nginx = self.start(f"{COMMON} location / {{ {BY_KEY} {ALL} empty_gif; }}"
                           f"location /all {{ {ALL} empty_gif; }}", timeout="300ms")
        await_answers(nginx)
        self.memcached.pause()
        outcomes: Counter[tuple[int, str]] = Counter()
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline:
            outcomes.update((each.status, each.fields["Outcome"]) for each in get_all(
                (nginx, f"{path}?key={outcomes.total() + i}")
                for i in range(100) for path in ("/", "/all")))
        self.assertEqual(set(outcomes), {(200, "PASSED_ON_FAILURE")})


class LocalDecisions(NginxCase):
    def test_a_local_refusal_goes_on_from_the_last_reading_and_is_marked(self) -> None:
        nginx = self.start("add_header Outcome $caskit_limit_status always; location / { "
                           "caskit_limit name=api key=$arg_key rules=3/1h; empty_gif; }")
        self.assertEqual(statuses(nginx, 2, "/?key=ann"), [200, 200])
        self.memcached.kill()
        last, refusal = get(nginx, "/?key=ann"), get(nginx, "/?key=ann")
        self.assertEqual([(each.status, each.fields["Outcome"]) for each in (last, refusal)],
                         [(200, "PASSED_ON_FAILURE"), (429, "REJECTED_ON_FAILURE")])
        self.assertIn(int(refusal.fields["Retry-After"]), range(3500, 3601))
        self.assertEqual(statuses(nginx, 4, "/?key=bob"), [200, 200, 200, 429])
        self.assertEqual(nginx.errors().count(f"failed, judging locally: {self.servers}"), 1)
        self.assertEqual(re.findall(r'"api", key "(\w+)", judged locally', nginx.errors()),
                         ["ann", "bob"])

    def test_a_name_has_one_local_count_in_all_its_blocks(self) -> None:
        self.memcached.kill()
        nginx = self.start("""
            caskit_limit name=api key=k rules=3/1h;
            location /a { empty_gif; }
            location /b { caskit_limit name=api key=k rules=3/1h; empty_gif; }
            location /c { caskit_timeout 5s; empty_gif; }
            location /d { caskit_namespace apart; empty_gif; }""")
        self.assertEqual([get(nginx, f"/{path}").status for path in "abcabcd"],
                         [200, 200, 200, 429, 429, 429, 200])

    def test_a_fault_of_the_set_up_is_logged_with_its_cure_and_lets_no_flood_pass(self) -> None:
        self.servers = self.start_memcached("-C").address
        nginx = self.start("""
            caskit_limit name=api key=k rules=20/1h;
            location /open { empty_gif; }
            location /closed { caskit_limit_on_failure closed; empty_gif; }""")
        self.assertEqual(statuses(nginx, 21, "/open") + statuses(nginx, 1, "/closed"),
                         [200] * 20 + [429, 503])
        self.assertRegex(nginx.errors(), "judging locally: .*without -C")

    def test_a_host_with_another_server_list_judges_locally_and_logs_both_lists(self) -> None:
        locations = """
            add_header Outcome $caskit_limit_status always;
            caskit_limit name=api key=$arg_key rules=2/1h;
            location /open { empty_gif; }
            location /closed { caskit_limit_on_failure closed; empty_gif; }"""
        first = self.start(locations)
        self.assertEqual(get(first, "/open?key=first").fields["Outcome"], "PASSED")
        self.servers += "," + self.start_memcached().address
        second = self.start(locations)
        for key in range(8):
            responses = [get(second, f"/{path}?key={key}") for path in ["open"] * 3 + ["closed"]]
            self.assertEqual([(each.status, each.fields["Outcome"]) for each in responses],
                             [(200, "PASSED_ON_FAILURE")] * 2
                             + [(429, "REJECTED_ON_FAILURE"), (503, "REJECTED_ON_FAILURE")])
        self.assertEqual(get(first, "/open?key=first").fields["Outcome"], "PASSED")
        [line] = re.findall("caskit_limit failed, judging locally: .*", second.errors())
        self.assertIn(f"list {self.memcached.address}, and this one has {self.servers}. "
                      "Give all the same list", line)

    def test_a_worker_with_no_descriptor_for_memcached_still_limits(self) -> None:
        nginx = self.start(f"{COMMON} location / {{ {BY_KEY} empty_gif; }}")
        with closing(http.client.HTTPConnection("127.0.0.1", nginx.port, timeout=30)) as client:
            def ask(path: str) -> int:
                client.request("GET", path)
                with client.getresponse() as response:
                    response.read()
                    return response.status

            ask("/")
            limits = resource.prlimit(worker_of(nginx), resource.RLIMIT_NOFILE)
            resource.prlimit(worker_of(nginx), resource.RLIMIT_NOFILE, (3, limits[1]))
            flood = Counter(ask("/?key=flood") for _ in range(2 * LIMIT))
            self.assertEqual((flood, ask("/?key=ann")), ({200: LIMIT, 429: LIMIT}, 200))
        self.assertRegex(nginx.errors(), "judging locally: .*Too many open files")
        resource.prlimit(worker_of(nginx), resource.RLIMIT_NOFILE, limits)
        await_answers(nginx)


class Floods(NginxCase):
    def start_workers(self, timeout: str, http: str = "", limits: str = BY_KEY) -> Nginx:
        self.http2_port = free_port()
        return self.start(f"""
            listen 127.0.0.1:{self.http2_port} http2 reuseport; keepalive_requests 100000000;
            {COMMON}
            location / {{ {limits} empty_gif; }}
            location /spray {{ {limits.replace("$arg_key", "$request_id")} empty_gif; }}""",
                          http, workers=WORKERS, timeout=timeout)

    def load(self, path: str, *options: str) -> Counter[int]:
        """Counts the responses by the first digit of their status."""
        done = subprocess.run(["h2load", *options, f"http://127.0.0.1:{self.http2_port}{path}"],
                              capture_output=True, text=True, check=True, timeout=120)
        return +Counter({int(digit): int(count)
                         for count, digit in re.findall(r"(\d+) (\d)xx", done.stdout)})

    def test_an_http2_flood_is_stopped_with_memcached_on_tls(self) -> None:
        server = make_certificate(self.directory, "cache.test")
        self.servers = "tls://" + self.start_memcached(
            "-Z", "-o", f"ssl_chain_cert={server}.pem,ssl_key={server}.key").address
        # A time-out so short that the flood alone makes calls miss it.
        for name, limits, timeout in ("one", BY_KEY, "1s"), ("two", BY_KEY + ALL, "50ms"):
            with self.subTest(name):
                nginx = self.start_workers(timeout, f"caskit_tls ca={server}.pem name=cache.test;",
                                           limits)
                size = ("-c100", "-D6") if FULL_SIZE else ("-c25", "-n20000")
                counts = self.load(f"/?key={name}", "-m128", *size)
                self.assertEqual(set(counts), {2, 4})
                self.assertIn(counts[2], range(LIMIT, BOUND + 1))
                await_answers(nginx)

    def assert_bound_holds(self, phases: Iterable[object]) -> None:
        """There are bursts in each phase. Between those of the first, or at full size of each, come
        more one-off subjects than the workers' tables hold."""
        flood: Counter[int] = Counter()
        for index, _ in enumerate(phases):
            flood += self.load("/?key=flood", "-n1000", "-c20", "-m25")
            if index == 0 or FULL_SIZE:
                self.assertEqual(self.load("/spray", "-n30000", "-c60", "-m50"), {2: 30000})
                flood += self.load("/?key=flood", "-n1000", "-c20", "-m25")
        self.assertEqual(set(flood), {2, 4})
        self.assertIn(flood[2], range(LIMIT, BOUND + 1))

    def test_the_bound_holds_with_memcached_dead(self) -> None:
        self.memcached.kill()
        self.start_workers("300ms", limits=BY_KEY + ALL)
        self.assert_bound_holds(range(10 if FULL_SIZE else 1))

    def test_the_bound_holds_with_memcached_slow(self) -> None:
        relay = Relay(self, self.memcached)
        self.servers = relay.address
        self.start_workers("100ms")

        def speed_up() -> Iterable[None]:
            for relay.delay in (0.2, 0.12, 0.09, 0.06, 0.04) if FULL_SIZE else (0.12, 0.04):
                yield

        self.assert_bound_holds(speed_up())

    def test_the_bound_holds_with_memcached_flapping(self) -> None:
        nginx = self.start_workers("100ms")

        def flap() -> Iterable[None]:
            for _ in range(5 if FULL_SIZE else 3):
                self.memcached.pause()
                yield
                self.memcached.resume()
                await_answers(nginx)
                yield

        self.assert_bound_holds(flap())
