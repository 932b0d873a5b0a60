"""A private MariaDB from Debian's package, on a unix socket, for tests."""

import getpass
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pymysql
from private_servers import LIBC, PR_SET_PDEATHSIG, wait_until

PASSWORD = "open@sesame"


class MariaDB:
    """Its user is `site`, who must give the password."""

    def __init__(self) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="caskit-mariadb-"))
        self.socket = str(self.directory / "socket")
        root = os.environ.get("CASKIT_PACKAGE_ROOT", "")
        base = f"{root}/usr" if Path(f"{root}/usr/sbin/mariadbd").exists() else "/usr"
        # A server that starts deletes the temporary tables that it finds, so each needs its own.
        self.options = ["--no-defaults", f"--basedir={base}", f"--datadir={self.directory}/data",
                        f"--user={getpass.getuser()}", "--innodb-log-file-size=16M",
                        f"--tmpdir={self.directory}"]
        self.program = f"{base}/sbin/mariadbd"
        subprocess.run([f"{base}/bin/mariadb-install-db", *self.options, "--skip-test-db",
                        "--force"], check=True, capture_output=True)
        (self.directory / "start.sql").write_text(
            f"CREATE USER IF NOT EXISTS site@localhost IDENTIFIED BY '{PASSWORD}';\n"
            "GRANT ALL ON *.* TO site@localhost WITH GRANT OPTION;\n"
            "CREATE DATABASE IF NOT EXISTS site;\n")
        self.start()

    def url(self, password: str = PASSWORD, user: str = "site") -> str:
        return f"mysql://{user}:{quote(password)}@localhost/site?socket={self.socket}"

    def connect(self) -> Any:
        """Double quotes make an identifier, and || joins texts, as in the other databases."""
        return pymysql.connect(unix_socket=self.socket, user="site", password=PASSWORD,
                               database="site", sql_mode="ANSI_QUOTES,PIPES_AS_CONCAT,TRADITIONAL")

    def _answers(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError((self.directory / "log").read_text())
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True

    def start(self) -> None:
        with (self.directory / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.program, *self.options, "--skip-networking", f"--socket={self.socket}",
                 f"--init-file={self.directory}/start.sql", "--character-set-server=utf8mb4",
                 "--innodb-flush-log-at-trx-commit=2", "--innodb-file-per-table=0",
                 "--max-recursive-iterations=1000000", "--userstat"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                preexec_fn=lambda: LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGKILL))
        wait_until(self._answers, "MariaDB")

    def clear(self) -> None:
        with self.connect() as connection:
            for statement in ("DROP DATABASE IF EXISTS stats", "DROP DATABASE site",
                              "CREATE DATABASE site"):
                connection.cursor().execute(statement)

    def crash(self) -> None:
        """It ends at once, and recovers from its log at the next start."""
        self.process.kill()
        self.process.wait()

    def remove(self) -> None:
        self.crash()
        shutil.rmtree(self.directory)
