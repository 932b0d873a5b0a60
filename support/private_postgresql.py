"""A private PostgreSQL from Debian's package, on a unix socket, for tests."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import psycopg2
from private_servers import LIBC, PR_SET_PDEATHSIG, wait_until

PASSWORD = "open@sesame"


class PostgreSQL:
    """Its user is `site`, who must give the password."""

    def __init__(self) -> None:
        root = os.environ.get("CASKIT_PACKAGE_ROOT", "")
        found = glob.glob("/usr/lib/postgresql/*/bin/postgres")
        found += glob.glob(f"{root}/usr/lib/postgresql/*/bin/postgres")
        self.programs = Path(max(found)).parent
        self.directory = Path(tempfile.mkdtemp(prefix="caskit-postgresql-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.directory, self.user)
        (self.directory / "password").write_text(PASSWORD)
        (self.directory / "password").chmod(0o644)
        made = self._spawn("initdb", "--username=site", "--pwfile=password", "--no-sync",
                           "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C.UTF-8")
        if made.wait() != 0:
            raise RuntimeError((self.directory / "log").read_text())
        self.start()

    def _spawn(self, program: str, *arguments: str) -> "subprocess.Popen[bytes]":
        with (self.directory / "log").open("ab") as log:
            return subprocess.Popen(
                [self.programs / program, "-D", "data", *arguments], cwd=self.directory,
                user=self.user, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                preexec_fn=lambda: LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGQUIT))

    def url(self, password: str = PASSWORD, user: str = "site") -> str:
        return f"postgresql://{user}:{quote(password)}@/postgres?host={self.directory}&port=5432"

    def connect(self) -> Any:
        return psycopg2.connect(self.url())

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError((self.directory / "log").read_text())
        try:
            self.connect().close()
        except psycopg2.OperationalError:
            return False
        return True

    def start(self) -> None:
        self.process = self._spawn("postgres", "-h", "", "-k", str(self.directory), "-p", "5432",
                                   "-c", "fsync=off", "-c", "autovacuum=off")
        wait_until(self._answers, "PostgreSQL")

    def clear(self) -> None:
        connection = self.connect()
        connection.cursor().execute("DROP SCHEMA IF EXISTS public, stats CASCADE; "
                                    "CREATE SCHEMA public")
        connection.commit()
        connection.close()

    def crash(self) -> None:
        """It ends at once, and recovers from its log at the next start."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.directory)
