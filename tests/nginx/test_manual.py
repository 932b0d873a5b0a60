"""What docs/nginx.md shows does work."""

import os
import re
import subprocess

from nginx_case import ROOT, NginxCase, make_certificate
from private_servers import free_port

PAGE = (ROOT / "docs/nginx.md").read_text()


def listings(language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


class Manual(NginxCase):
    def test_the_first_commands_lead_to_a_429(self) -> None:
        # Run as they stand, but on ports that are free.
        commands, configuration = listings("sh")[0], listings("nginx")[0]
        for shown in "8080", "11311":
            port = str(free_port())
            commands = commands.replace(shown, port)
            configuration = configuration.replace(shown, port)
        (self.directory / "examples/nginx").mkdir(parents=True)
        (self.directory / "examples/nginx/nginx.conf").write_text(configuration)
        commands = commands.replace("./run", '"$ROOT/run"')
        done = subprocess.run(["bash", "-c", commands], cwd=self.directory, text=True,
                              env={**os.environ, "ROOT": str(ROOT), "TMPDIR": str(self.directory)},
                              capture_output=True, timeout=600)
        self.assertEqual(re.findall(r"HTTP/1.1 (\d+)", done.stdout), ["200", "200", "200", "429"],
                         done.stderr)
        self.assertRegex(done.stdout, re.sub(r"60\b", r"(60|5\\d)", listings("http")[0]) + "$")

    def test_each_further_configuration_is_accepted(self) -> None:
        for listing in listings("nginx")[1:]:
            with self.subTest(listing):
                listing = listing.replace("cache1", "127.0.0.1").replace("cache2", "127.0.0.2")
                servers = "" if "caskit_servers" in listing else "caskit_servers 127.0.0.1;"
                nginx = self.configure("", servers + listing.replace(
                    "server {", f"server {{ listen 127.0.0.1:{free_port()};"))
                make_certificate(nginx.directory, "memcached-ca")
                (nginx.directory / "memcached.password").write_text("sesame\n")
                done = nginx.check()
                self.assertEqual(done.returncode, 0, done.stderr)
