"""`counter sync` as a service: signals, outages, reports, and its password."""

import itertools
import json
import re
import signal
import time
import unittest
from pathlib import Path

from sync_case import ON_MARIADB, ON_POSTGRESQL, ON_SQLITE, SyncCase, database_server


class Service(SyncCase):
    def test_sigterm_at_any_step_finishes_the_transaction_and_begins_no_other(self) -> None:
        self.sync()
        for moment in itertools.count():
            self.add("a")
            syncer = self.start_stepped(moment, signal.SIGTERM)
            warnings = syncer.communicate()[1]
            steps = self.steps()
            if "signal" not in steps:
                break
            self.assertNotIn("BEGIN", steps[steps.index("signal"):])
            self.assertEqual(steps.count("BEGIN"), steps.count("COMMIT"))
            if syncer.returncode == 0:
                self.assertEqual(self.rows(), self.expected)
            else:
                self.assertEqual(syncer.returncode, 3)
                self.assertIn("stopped before the table was up to date", warnings)
        self.assertGreater(moment, 25)
        self.assert_all_agree()

    def test_a_signal_ends_a_long_pause(self) -> None:
        self.add("a")
        service = self.start("sync", *self.place(), "--interval=1h", "--json")
        assert service.stdout
        self.assertEqual(json.loads(service.stdout.readline())["written"], 1)
        service.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(service), "")

    def test_the_lag_is_the_age_of_the_oldest_change(self) -> None:
        self.sync()
        began = time.monotonic()
        self.add("a")
        time.sleep(0.3)
        self.add("b")
        report = self.sync()
        self.assertTrue(299 <= report.pop("lag_ms") <= (time.monotonic() - began) * 1000 + 1)
        self.assertEqual(report, {"changed": 2, "swept": 0, "written": 2, "lost": 0, "refused": 0,
                                  "left_out": 0, "missed": False})
        self.assertEqual(self.counter("sync", *self.place(), "--once"), "")
        self.assertEqual(self.warnings,
                         "caskit: 0 changed, 0 swept, 0 written, 0 lost, 0 refused, lag 0 ms\n")

    def test_it_backs_off_until_memcached_is_back(self) -> None:
        self.add("a", 5)
        self.sync()
        for server in self.servers:
            server.kill()
        self.sync(code=3)
        service = self.start_service()
        self.await_log("next try in 400 ms")
        self.assertEqual(re.findall(r"next try in (\d+)", self.log())[:3], ["100", "200", "400"])
        for server in self.servers:
            server.start()
        self.await_log("syncing again")
        self.add("a")
        self.await_rows()
        self.await_log("1 lost")
        self.stop(service)
        self.sync()
        self.assert_all_agree()

    def test_it_outlasts_a_lock(self) -> None:
        self.sync()
        self.add("a")
        self.sql("BEGIN")
        self.sql("UPDATE likes_sync SET state = state")
        self.sync("--database-timeout=50ms", code=3)
        self.assertRegex(self.warnings, "is locked|longer than --database-timeout|Lost connection")
        service = self.start_service("--database-timeout=50ms")
        patient = self.start("sync", *self.place(), "--once", "--database-timeout=1m")
        self.await_log("next try in 200 ms")
        self.sql("COMMIT")
        self.finish(patient)
        self.await_log("syncing again")
        self.stop(service)
        self.assert_all_agree()

    def test_a_table_that_vanishes_is_not_made_again(self) -> None:
        self.add("a")
        service = self.start_service()
        self.await_log("1 written")
        self.sql("ALTER TABLE likes RENAME TO away")
        self.add("a")
        self.await_log("next try in 200 ms")
        self.sql("ALTER TABLE away RENAME TO likes")
        self.await_rows()
        self.stop(service)

    @unittest.skipIf(ON_SQLITE, "SQLite has no server")
    def test_it_outlasts_a_crash_of_the_database(self) -> None:
        self.add("a")
        service = self.start_service()
        self.await_log("1 written")
        database_server().crash()
        try:
            self.feed("a", "b")
            self.await_log("next try in 200 ms")
        finally:
            database_server().start()
        self.reconnect()
        self.await_rows()
        self.stop(service)
        self.assert_all_agree()
        self.assertNotIn("sesame", self.log())

    @unittest.skipIf(ON_SQLITE, "SQLite has no password")
    def test_the_password_can_come_from_the_environment_and_can_be_wrong(self) -> None:
        self.url = database_server().url("")
        self.environment["MYSQL_PWD" if ON_MARIADB else "PGPASSWORD"] = "open@sesame"
        self.sync()
        self.url = database_server().url("hunter2")
        self.sync(code=3)
        self.assertRegex(self.warnings, "authentication failed|Access denied")
        self.assertNotIn("hunter2", self.warnings)

    def test_the_password_leaves_the_process_list(self) -> None:
        self.url = f"postgresql://site:hunter2@/site?host={self.directory}&password=hunter2"
        if ON_MARIADB:
            self.url = f"mysql://site:hunter2@localhost/site?socket={self.directory}/none"
        service = self.start_service()
        self.await_log("next try")
        arguments = Path(f"/proc/{service.pid}/cmdline").read_text()
        self.stop(service)
        self.assertIn("--table", arguments)
        self.assertNotIn("hunter2", arguments + self.log())

    def test_no_part_of_a_malformed_url_is_printed(self) -> None:
        """Each names a socket that is not there, so that nothing is reached if it is taken."""
        host = f"host={self.directory}"
        socket = f"socket={self.directory}/none"
        for self.url in (f"mysql://site:hunter2%zz@localhost/site?{socket}",
                         f"mysql://site:pass@hunter2@localhost/site?{socket}",
                         f"mysql://site:hunter2/pass@localhost/site?{socket}",
                         f"mysql://site:hunter2@[::1/site?{socket}",
                         f"mysql://localhost:hunter2?{socket}",
                         f"mysql://localhost/site&password=hunter2?{socket}",
                         f"mysql://localhost/site?{socket}&password=hunter2",
                         f"postgresql://site:hunter2%zz@/site?{host}",
                         f"postgresql://site:pass@hunter2@/site?{host}",
                         f"postgresql://site:hunter2/pass@/site?{host}",
                         f"postgresql://site:hunter2@[::1/site?{host}",
                         f"postgresql://site:hunter2?{host}",
                         f"postgresql://?password=pass@hunter2?{host}",
                         f"postgresql:///site?{host}&password=pass&hunter2",
                         f"postgresql:///site?{host}&password=pass&hunter2=x",
                         f"postgresql:///site&password=hunter2?{host}",
                         f"postgresql:/site:hunter2@/site?{host}",
                         f"mysql://site:hunter2@/site?{host}",
                         f"{host} password=hunter2"):
            for command in (["sync", "--once"], ["get", "a"]):
                self.counter(*command, *self.place(), code=2)
                self.assertIn("--database: ", self.warnings)
                self.assertNotIn("hunter2", self.warnings)

    def test_wrong_usage_makes_no_file(self) -> None:
        for arguments, cause in (
                ("sync --table=t", "--database"),
                ("sync --database=sqlite:new.db", "--table"),
                ("sync --database=sqlite: --table=t", "path"),
                ("sync --database=sqlite::memory: --table=t", "path"),
                ("sync --database=sqlite:new.db --table=t --interval=0s", "--interval"),
                ("get a --table=t", "--database"),
                ("get a --database=sqlite:new.db --table=t --merged", "--merged")):
            self.counter(*arguments.split(), code=2)
            self.assertIn(cause, self.warnings)
        self.assertEqual(self.counter("get", "a", "--database=sqlite:new.db", "--table=t", code=3),
                         "")
        self.assertFalse((self.directory / "new.db").exists())
        self.counter("sync", "--database=sqlite:nowhere/new.db", "--table=t", code=3)
        self.assertIn("nowhere/new.db: unable to open", self.warnings)

    def test_a_build_without_the_driver_says_so(self) -> None:
        self.finish(self.start("sync", *self.place(), program="caskit_without_features"), 2)
        option = "libpq" if ON_POSTGRESQL else "mariadb" if ON_MARIADB else "sqlite"
        self.assertIn(f"-D{option}=enabled", self.warnings)
