"""TLS, the login, and host names."""

from name_server import NameServer, start_name_server
from nginx_case import NginxCase, get, make_certificate, statuses
from private_servers import wait_until

LIMITED = ("caskit_limit name=api key=$uri rules=1/1h; caskit_limit_on_failure closed; "
           "location / { empty_gif; }")


class Security(NginxCase):
    def test_tls_checks_the_server_and_shows_a_certificate(self) -> None:
        server = make_certificate(self.directory, "cache.test")
        client = make_certificate(self.directory, "proxy.test")
        secured = self.start_memcached("-Z", "-o", f"ssl_chain_cert={server}.pem,ssl_key={server}"
                                       f".key,ssl_ca_cert={client}.pem,ssl_verify_mode=2")
        self.servers = f"tls://{secured.address}"
        identity = "cert=../proxy.test.pem key=../proxy.test.key"
        nginx = self.start(f"""
            {LIMITED}
            caskit_tls ca={server}.pem name=cache.test {identity};
            location /other {{ caskit_tls ca={server}.pem name=other.test {identity}; }}""")
        self.assertEqual(statuses(nginx, 2), [200, 429])
        self.assertEqual(get(nginx, "/other").status, 503)
        self.assertRegex(nginx.errors(), "caskit_limit failed.*certificate")

    def test_a_password_works_as_editors_save_it_and_shows_nowhere(self) -> None:
        (self.directory / "users").write_text("app:sesame\n")
        self.servers = self.start_memcached("-Y", f"{self.directory}/users").address
        files = {"bare": b"sesame", "unix": b"sesame\n", "windows": b"\xef\xbb\xbfsesame\r\n",
                 "wrong": b"sesame2\n"}
        for name, content in files.items():
            (self.directory / name).write_bytes(content)
        nginx = self.start(LIMITED + "".join(
            f"location /{name} {{ caskit_login user=app password_file=../{name}; empty_gif; }}"
            for name in files), main="error_log stderr debug;")
        self.assertEqual([statuses(nginx, 2, f"/{name}") for name in files],
                         [[200, 429]] * 3 + [[503, 503]])
        self.assertRegex(nginx.errors(), "caskit_limit failed.*authentication")
        dump = nginx.check("-T")
        self.assertIn("caskit_login", dump.stdout)
        self.assertNotIn("sesame", dump.stdout + dump.stderr + nginx.errors())


class HostNames(NginxCase):
    def start_name_server(self) -> tuple[NameServer, str]:
        # For its leading dash, the C library refuses this name without asking a name server.
        self.servers = f"-cache.test:{self.memcached.port}"
        return start_name_server(self)

    def test_a_name_is_resolved_with_the_configuration(self) -> None:
        self.servers = f"localhost:{self.memcached.port}"
        self.assertEqual(statuses(self.start(LIMITED), 2), [200, 429])

    def test_a_server_that_moves_is_followed(self) -> None:
        names, resolver = self.start_name_server()
        names.address = "127.0.0.1"
        nginx = self.start(LIMITED, http=resolver, main="error_log stderr debug;")
        wait_until(lambda: get(nginx).status == 429, "the first address")
        self.memcached.kill()
        moved = self.start_memcached(host="127.0.0.2", port=self.memcached.port)
        names.address = moved.host
        wait_until(lambda: get(nginx).status == 429, "the new address")
        self.servers = moved.address
        self.assertEqual(self.spent("api", "/"), 1)

    def test_a_silent_resolver_holds_up_nothing_and_the_address_stays(self) -> None:
        names, resolver = self.start_name_server()
        self.servers = f"localhost:{self.memcached.port}"
        nginx = self.start(LIMITED, http=f"{resolver} resolver_timeout 100ms;")
        wait_until(lambda: "could not be resolved" in nginx.errors(), "the resolver's time-out")
        self.assertGreater(names.questions, 0)
        self.assertEqual(statuses(nginx, 2), [200, 429])

    def test_a_worker_does_not_stay_for_a_lookup(self) -> None:
        names, resolver = self.start_name_server()
        nginx = self.start(LIMITED, http=f"{resolver} resolver_timeout 1h;")
        wait_until(lambda: names.questions, "a question")
        self.assertEqual(get(nginx).status, 503)
        self.assertIn("does not resolve", nginx.errors())
        nginx.stop()
