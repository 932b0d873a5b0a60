"""What docs/serve.md shows works with the real programs. scripts/check-serve provides them."""

import http.client
import json
import os
import re
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from private_servers import Nginx, free_port, start_server, wait_until
from serve_case import ServeCase, ask, post

PAGE = (Path(__file__).resolve().parents[2] / "docs/serve.md").read_text()


def listing(language: str, index: int = 0) -> str:
    return str(re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)[index])


class Application(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *arguments: object) -> None:
        pass


class ApplicationServer(ThreadingHTTPServer):
    request_queue_size = 64


class Manual(ServeCase):
    def start_service(self) -> str:
        """By the page's first command, with a window that no test outlasts."""
        limit = listing("sh").split()[-2:]
        return self.serve(limit[0], limit[1].replace("/1m", "/1h")).address

    def start_program(self, port: int, *command: str) -> None:
        home = {name: str(self.directory) for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")}
        process = start_server(
            list(command),
            "127.0.0.1",
            port,
            self.directory / f"{port}.log",
            {"PATH": os.environ["PATH"], **home},
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)

    def start_caddy(self, configuration: str) -> int:
        port = free_port()
        file = self.directory / f"{port}.caddyfile"
        file.write_text(
            "{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n}\n"
            + configuration.replace("example.com", f"http://:{port}")
        )
        self.start_program(port, "caddy", "run", "--config", str(file), "--adapter", "caddyfile")
        return port

    def start_traefik(self, configuration: str) -> int:
        port = free_port()
        file = self.directory / f"{port}.yaml"
        file.write_text(configuration)
        self.start_program(
            port,
            "traefik",
            f"--entrypoints.web.address=127.0.0.1:{port}",
            f"--providers.file.filename={file}",
            "--global.checknewversion=false",
            "--global.sendanonymoususage=false",
        )
        # It listens before it has read the file. This asks from an address of its own.
        wait_until(
            lambda: ask(f"127.0.0.1:{port}", "/", body=b"", source="127.0.0.9").status == 204,
            "Traefik's routes",
        )
        return port

    def start_nginx(self, server: str, http: str = "") -> int:
        nginx = Nginx(self.directory, Path(os.environ["CASKIT_NGINX_MODULE"]), server, http)
        nginx.start()
        self.addCleanup(nginx.stop)
        return nginx.port

    def assert_exact_behind(self, start_proxy: Callable[[str], int], configuration: str) -> None:
        """Two hosts, each with its proxy and its service, and a client that lies."""
        application = ApplicationServer(("127.0.0.1", 0), Application)
        threading.Thread(target=application.serve_forever, args=[0.01]).start()
        self.addCleanup(application.server_close)
        self.addCleanup(application.shutdown)
        configuration = configuration.replace(
            "127.0.0.1:3000", f"127.0.0.1:{application.server_port}"
        )
        ports = [
            start_proxy(configuration.replace("127.0.0.1:8081", self.start_service()))
            for _ in range(2)
        ]

        def statuses(client: int) -> list[int]:
            connection = http.client.HTTPConnection(
                "127.0.0.1", ports[client % 2], timeout=30, source_address=("127.0.0.2", 0)
            )
            seen = []
            for turn in range(20):
                lie = f"203.0.{client}.{turn}"
                headers = [
                    {},
                    {"X-Forwarded-For": lie},
                    {"X-Forwarded-For": f"{lie}, 127.0.0.1"},
                    {"X-Real-IP": lie, "Forwarded": f"for={lie}", "X-Forwarded-For": "x"},
                    {"X-Forwarded-For": lie, "Connection": "keep-alive, X-Forwarded-For"},
                ]
                body = b"x" * (100000 if turn == 0 else 1)
                connection.request("POST", f"/page?cost=9&subject={lie}", body, headers[turn % 5])
                with connection.getresponse() as response:
                    response.read()
                    self.assertEqual("Retry-After" in response.headers, response.status == 429)
                    seen.append(response.status)
            connection.close()
            return seen

        with ThreadPoolExecutor(16) as pool:
            self.assertEqual(Counter(sum(pool.map(statuses, range(16)), [])), {204: 100, 429: 220})
        self.assertEqual(self.remaining("api", "127.0.0.2", "1000/1h"), 900)
        self.assertEqual(
            ask(f"127.0.0.1:{ports[0]}", "/", body=b"", source="127.0.0.3").status, 204
        )

    def test_behind_caddy(self) -> None:
        self.assert_exact_behind(self.start_caddy, listing("caddyfile"))

    def test_behind_traefik(self) -> None:
        self.assert_exact_behind(self.start_traefik, listing("yaml"))

    def test_behind_auth_request(self) -> None:
        self.assert_exact_behind(self.start_nginx, listing("nginx"))

    def test_php_node_and_curl_share_a_limit_with_nginx_and_python(self) -> None:
        address = self.start_service()
        port = self.start_nginx(
            "location / { caskit_limit name=api key=ann rules=100/1h; empty_gif; }",
            f"caskit_servers {self.memcached.address}; caskit_timeout 20s;",
        )
        python = f"""import caskit, json
limiter = caskit.RateLimiter(caskit.Client("{self.memcached.address}", timeout=20), "api", "100/1h")
print(json.dumps({{"allowed": limiter.hit("ann").allowed}}))"""
        programs = [
            ["sh", "-c", listing("sh", 1)],
            [
                "node",
                "--input-type=module",
                "-e",
                listing("js") + "console.log(JSON.stringify(decision))",
            ],
            ["php", "-r", listing("php") + "echo json_encode($decision);"],
            [sys.executable, "-c", python],
        ]

        def take_turns() -> list[bool]:
            answers = [
                json.loads(
                    subprocess.check_output(
                        [word.replace("127.0.0.1:8081", address) for word in program], timeout=60
                    )
                )
                for program in programs
            ]
            self.assertLessEqual(json.loads(listing("json")).keys(), answers[0].keys())
            return [each["allowed"] for each in answers] + [
                ask(f"127.0.0.1:{port}", "/").status == 200
            ]

        self.caskit("limit", "hit", "api", "ann", "--rule", "100/1h", "--cost", "95")
        self.assertEqual(take_turns(), [True] * 5)
        self.assertEqual(take_turns(), [False] * 5)

    def test_the_configuration_file_and_the_unit(self) -> None:
        service = self.serve(config=listing("yaml", 1))
        self.assertEqual(
            [
                post(service, "peek", limit="api", subject=name).json["remaining"]
                for name in ("ann", "acme", "globex", "monitor")
            ],
            [10, 5000, 20000, None],
        )
        check = re.findall(r"ExecReload=\S+/caskit (.*)", listing("ini"))[0]
        done = self.caskit(*check.replace("/etc/caskit.yaml", str(self.file)).split())
        self.assertEqual(done.returncode, 0, done.stderr)
