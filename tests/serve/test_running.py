"""Reloads, failures of memcached, metrics, and the stop."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from private_servers import wait_until
from private_service import Service
from serve_case import ServeCase, ask, connect, post, read_answer, request_text

HIT = request_text("/v1/hit", body=b'{"limit": "api", "subject": "acme"}')


class Running(ServeCase):
    def test_a_reload_raises_one_customer_and_a_bad_file_keeps_the_old(self) -> None:
        service = self.serve(config="limits: {api: 1/1h}")
        self.assertEqual(
            [post(service, "hit", limit="api", subject="acme").status for _ in "12"], [200, 429]
        )
        self.write("limits: {api: {rules: 1/1h, subjects: {acme: 5/1h}}}")
        service.reload()
        self.assertEqual(post(service, "hit", limit="api", subject="acme").json["remaining"], 3)
        self.write("limits: {api: {rules: 9/1h, subjects: {acme: five}}}")
        service.reload()
        self.assertIn("no plan 'five'", service.log())
        self.assertEqual(post(service, "hit", limit="api", subject="acme").json["remaining"], 2)
        self.assertIn(b"reload_failed 1\n", ask(service.address, "/metrics").body)

    def test_a_hit_in_flight_outlasts_a_reload_and_a_stop(self) -> None:
        service = self.serve(config="limits: {api: old=9/1h}")
        self.memcached.pause()
        with connect(service.address) as waiting, connect(service.address) as idle:
            waiting.sendall(HIT)
            idle.sendall(request_text("/healthz"))
            read_answer(idle)
            self.write("limits: {other: 1/1h}")
            service.reload()
            service.process.send_signal(signal.SIGTERM)
            wait_until(lambda: not self.accepts(service), "the port to close")
            self.memcached.resume()
            answer = read_answer(waiting)
            self.assertEqual((answer.json["rule"], answer.headers["Connection"]), ("old", "close"))
            self.assertEqual(service.process.wait(30), 0)

    def test_a_stop_under_load_answers_all_that_it_has_spent(self) -> None:
        def hit_until_closed(address: str, answers: list[int]) -> None:
            with suppress(OSError, HTTPException), connect(address) as connection:
                for _ in range(10000):
                    connection.sendall(HIT)
                    answers.append(read_answer(connection).status)

        answers: list[int] = []
        for _ in range(5):
            service, before = self.serve("--limit", "api=1000000/1h"), len(answers)
            with ThreadPoolExecutor(8) as pool:
                for _ in range(8):
                    pool.submit(hit_until_closed, service.address, answers)
                wait_until(lambda: len(answers) > before + 50, "the load")
                service.stop()
        self.assertLessEqual(set(answers), {200, 503})
        self.assertEqual(self.remaining("api", "acme", "1000000/1h"), 1000000 - answers.count(200))

    def accepts(self, service: Service) -> bool:
        try:
            connect(service.address).close()
        except ConnectionError:
            return False
        return True

    def test_a_second_signal_answers_what_is_in_flight_at_once(self) -> None:
        service = self.serve(config="limits: {api: {rules: 9/1h, on_failure: refuse}}")
        self.memcached.pause()
        with connect(service.address) as waiting:
            waiting.sendall(HIT)
            ask(service.address, "/healthz")
            service.process.send_signal(signal.SIGTERM)
            service.process.send_signal(signal.SIGINT)
            self.assertEqual(read_answer(waiting).status, 503)

    def test_without_memcached_it_fails_open_within_the_limit(self) -> None:
        service = self.serve(
            config="""
            limits:
              api: 3/1h
              login: {rules: 3/1h, on_failure: refuse}
        """
        )
        self.memcached.kill()
        answers = [post(service, "hit", limit="api", subject="ann") for _ in range(3)]
        service.reload()
        answers.append(post(service, "hit", limit="api", subject="ann"))
        self.assertEqual(
            [(each.status, each.json["degraded"]) for each in answers],
            [(200, True)] * 3 + [(429, True)],
        )
        self.assertEqual(ask(service.address, "/auth/api").status, 200)
        closed = ask(service.address, "/auth/login")
        self.assertEqual(closed.status, 503)
        self.assertNotIn(self.memcached.address.encode(), closed.body)
        self.assert_error(
            post(service, "reset", limit="api", subject="bo"), 503, self.memcached.address
        )
        self.assertEqual(ask(service.address, "/healthz").status, 200)
        self.assertEqual(service.log().count(self.memcached.address), 1)
        self.memcached.start()
        wait_until(
            lambda: not post(service, "peek", limit="api", subject="bo").json["degraded"],
            "memcached to be used again",
        )

    def test_a_host_name_and_a_namespace_from_the_environment(self) -> None:
        service = self.serve(
            "--limit",
            "api=9/1h",
            servers=f"localhost:{self.memcached.port}",
            environment={"CASKIT_NAMESPACE": "shop"},
        )
        self.assertEqual(post(service, "hit", limit="api", subject="ann").json["remaining"], 8)
        peek = self.caskit("limit", "peek", "api", "ann", "--rule", "9/1h", "--namespace", "shop")
        self.assertEqual(peek.stdout, "allowed\t8\t0\n")

    def test_metrics_count_decisions_and_responses(self) -> None:
        service = self.serve("--limit", "api=1/1h")
        for path in "/auth/api", "/auth/api", "/auth/api", "/none":
            ask(service.address, path)
        text = ask(service.address, "/metrics").body.decode()
        self.assertIn('decisions_total{limiter="api",rule="1/1h",result="refused"} 2\n', text)
        self.assertIn('caskit_serve_responses_total{code="404"} 1\n', text)
        if "METRICS_DIRECTORY" in os.environ:
            Path(os.environ["METRICS_DIRECTORY"], "serve.prom").write_text(text)

    def test_a_socket_is_taken_over_only_from_the_dead(self) -> None:
        path = self.directory / "socket"
        options = ["--limit", "api=1/1h"]
        killed = Service(self.directory, self.memcached.address, *options, listen=str(path))
        self.assertEqual(self.caskit("serve", *options, "--listen", str(path)).returncode, 3)
        self.assertEqual(ask(killed.address, "/healthz").status, 200)
        killed.process.kill()
        killed.process.wait()
        self.serve(*options, listen=str(path)).stop()
        self.assertFalse(path.exists())
        path.write_text("mine")
        self.assertEqual(self.caskit("serve", *options, "--listen", str(path)).returncode, 3)
        self.assertEqual(path.read_text(), "mine")
