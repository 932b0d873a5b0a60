"""A private `caskit serve`, for tests and benchmarks."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Mapping

from private_servers import LIBC, PR_SET_PDEATHSIG, wait_until


class Service:
    """It listens on a free port of loopback, unless `listen` is a socket's path."""

    def __init__(self, directory: Path, servers: str, *options: str, listen: str = "127.0.0.1:0",
                 environment: Mapping[str, str] = {}) -> None:
        descriptor, name = tempfile.mkstemp(".log", dir=directory)
        self.log_file = Path(name)
        self.process = subprocess.Popen(
            ["caskit", "serve", "--listen", listen, "--servers", servers, *options],
            env={**os.environ, **environment}, stdin=subprocess.DEVNULL, stderr=descriptor,
            preexec_fn=lambda: LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGTERM))
        os.close(descriptor)
        listening = re.compile(r"listening on (.*)\n")
        wait_until(lambda: listening.search(self.log()) or self.process.poll() is not None,
                   "the service")
        found = listening.search(self.log())
        if not found:
            raise RuntimeError(f"the service has ended: {self.log()}")
        self.address = found[1]

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")

    def reload(self) -> None:
        before = self.log().count("reload")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log().count("reload") > before, "the reload")

    def stop(self) -> None:
        """A sanitizer's report gives another exit code than 0."""
        self.process.terminate()
        if self.process.wait(30) != 0:
            raise RuntimeError(f"the service exited with {self.process.returncode}: {self.log()}")
