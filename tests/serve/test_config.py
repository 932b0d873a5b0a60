"""Reading and checking the settings."""

import textwrap

from serve_case import TOKEN, ServeCase, post

GOOD = textwrap.dedent("""\
    # Café
    limits:
      api:
        rules:
          - burst=5/1s
          - 100/1h
        subjects:
          zoë: 7/1h
          no: 8/1h
          007: 9/1h
""")


class Config(ServeCase):
    def assert_refused(self, cause: str, *options: str) -> None:
        done = self.caskit("serve", "--check", *options)
        self.assertEqual(done.returncode, 2, cause)
        self.assertIn(cause, done.stderr)

    def test_a_file_means_the_same_however_it_was_saved(self) -> None:
        service = self.serve(config=GOOD)
        for saved in (
            GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
            GOOD.encode("utf-16"),
            f"---\n{GOOD.rstrip()}".encode(),
        ):
            self.file.write_bytes(saved)
            self.assertEqual(
                self.caskit("serve", "--check", "--config", str(self.file)).returncode, 0
            )
            service.reload()
            self.assertEqual(
                [
                    post(service, "peek", limit="api", subject=name).json["remaining"]
                    for name in ("ann", "zoë", "no", "007")
                ],
                [5, 7, 8, 9],
            )
        self.assertEqual(service.log().count("reloaded"), 3)

    def test_a_bad_file_names_its_line_and_fault(self) -> None:
        limit = "limits:\n  api:\n    rules: 1/1s\n    "
        for text, cause in [
            ("", ":1: the file has no settings"),
            ("limits:\n", ":1: there are no limits"),
            ("- api", ":1: the file must be lines of"),
            ("limit: {}", ":1: unknown setting 'limit'; here there are limits, listen"),
            ("listen:\u00a08081\nlimits: {api: 1/1s}", "no-break space"),
            ("limits:\n\tapi: 1/1s", "indent with spaces"),
            ("limits:\n  api: 1/1s\n  api: 2/1s", ":3: 'api' is given twice"),
            ("limits: {api: 1/1s}\n---\nlisten: 1", ":2: a second document"),
            ("limits: " + "[" * 100000, "nested too deeply"),
            ("#" * (4 << 20) + "\n", "over 4 MiB"),
            ("limits:\n  a/b: 1/1s", ":2: a limit's name"),
            ("limits:\n  api: fast", ":2: "),
            ("limits:\n  api: {cost: 1}", ":2: 'api' needs rules"),
            ("limits: &a {api: *a}", "unknown setting 'api'"),
            (limit + "rules: 2/1s", ":4: 'rules' is given twice"),
            (limit + "subject: cookie", ":4: subject must be address|all|header NAME"),
            (limit + "subject: header X Key", ":4: subject must name one header"),
            (limit + "cost: 0", ":4: cost must be a whole number from 1"),
            (limit + "allow: [10.0.0.0/33]", ":4: allow: '10.0.0.0/33'"),
            (limit + "subjects: {acme: gold}", ":4: this limit has no plan 'gold'"),
            (limit + 'subjects: {"a\\0b": 1/1s}', ":4: a name has a NUL"),
            (
                limit + "subject: address\n    plans: {pro: 3 concurrent}",
                ":2: forward authentication",
            ),
            (limit + "on_failure: maybe", ":4: on_failure must be allow|refuse"),
            ("token:\nlimits: {api: 1/1s}", "token is empty"),
            ("token: short\nlimits: {api: 1/1s}", "at least 16 characters"),
            ("trusted_proxies: all\nlimits: {api: 1/1s}", ":1: trusted_proxies must be"),
            ("request_timeout: 5\nlimits: {api: 1/1s}", ":1: "),
        ]:
            self.file.write_bytes(text.encode())
            self.assert_refused(cause, "--config", str(self.file))
        self.file.write_bytes(GOOD.encode("cp1252"))
        self.assert_refused("save the file as UTF-8", "--config", str(self.file))
        self.assert_refused("Is a directory", "--config", str(self.directory))

    def test_bad_options(self) -> None:
        self.assert_refused("give a limit")
        self.assert_refused("NAME=RULES", "--limit", "100/1m")
        self.assert_refused("given twice", "--limit", "a=1/1s", "--limit", "a=9/1m")
        for address in "example.org:80", "127.0.0.1", "70000", "::1:80", "http://localhost:80":
            self.assert_refused("must be PORT", "--limit", "a=1/1s", "--listen", address)

    def test_any_address_but_loopback_needs_a_token(self) -> None:
        for address in "0.0.0.0:8081", "[::]:8081", "192.0.2.1:8081":
            self.assert_refused("needs a token", "--limit", "a=1/1s", "--listen", address)
            self.write(f"listen: '{address}'\ntoken: {TOKEN}\nlimits: {{a: 1/1s}}")
            self.assertEqual(
                self.caskit("serve", "--check", "--config", str(self.file)).returncode, 0
            )
        for address in "8081", ":8081", "localhost:8081", "127.0.0.2:1", "[::1]:8081", "unix:a":
            self.assertEqual(
                self.caskit(
                    "serve", "--check", "--limit", "a=1/1s", "--listen", address
                ).returncode,
                0,
            )
