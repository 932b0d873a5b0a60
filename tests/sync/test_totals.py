"""Every add gets into the table once, at a cost that follows the changes."""

import os
import random
import subprocess
import time

from private_servers import wait_until
from sync_case import ON_MARIADB, ON_POSTGRESQL, SyncCase


class Totals(SyncCase):
    def start_feeders(self, likes: list[str]) -> list["subprocess.Popen[str]"]:
        self.expect(*likes)
        for index in range(4):
            (self.directory / f"likes{index}").write_text("\n".join(likes[index::4]))
        return [self.start("feed", "--track-changes", f"likes{index}") for index in range(4)]

    def test_four_processes_feed_100000_likes_over_10000_counters(self) -> None:
        posts = [f"post{number}" for number in range(10_000)]
        likes = posts + random.Random(1).choices(posts, k=90_000)
        service = self.start_service()
        for feeder in self.start_feeders(likes):
            self.finish(feeder)
        self.await_rows()
        self.stop(service)
        self.assert_all_agree()
        self.assertEqual(sum(self.rows().values()), 100_000)
        self.assertEqual(self.sync()["written"], 0)

    def test_rival_syncers_go_through_a_restart_and_a_flush(self) -> None:
        chance = random.Random(2)
        posts = [f"post{number}" for number in range(300)]
        self.sync()
        rivals = [self.start_service() for _ in range(3)]
        seen: dict[str, int] = {}

        def is_complete() -> bool:
            rows = self.rows()
            for name, total in rows.items():
                self.assertTrue(seen.get(name, 0) <= total <= self.expected[name], name)
            seen.update(rows)
            return rows == self.expected

        for turn in range(4):
            feeders = self.start_feeders(chance.choices(posts, k=2000))
            wait_until(is_complete, "the totals")
            for feeder in feeders:
                self.finish(feeder)
            # The table has every add, so the loss may cost nothing.
            if turn % 2:
                self.flush(self.servers[turn % 3])
            else:
                self.servers[turn % 3].kill()
                self.servers[turn % 3].start()
        for rival in rivals:
            self.stop(rival)
        self.sync()
        self.assert_all_agree()

    def test_the_loss_of_any_server_starts_a_sweep(self) -> None:
        # The change feed has 8 keys, so at least one of 9 servers holds none.
        for _ in range(6):
            self.start_server()
        self.use(*self.servers)
        self.feed(*(f"post{number}" for number in range(100)))
        self.sync()
        for server in self.servers:
            self.flush(server)
            self.assertEqual(self.sync()["swept"], 100)
            self.assert_all_agree()
            self.assertEqual(self.sync()["swept"], 0)

    def test_lost_counters_come_back_unless_they_are_left_to_readers(self) -> None:
        self.add("a", 7)
        self.sync()
        self.flush()
        self.assertEqual(self.sync("--leave-missing")["lost"], 1)
        self.counter("get", "a", code=1)
        self.assertEqual(self.counter("get", "a", "none", *self.place()), "7\n0\n")
        self.flush()
        self.sync()
        self.assert_all_agree()

    def rows_read_by_postgresql(self) -> int:
        """A session reports its counts as it ends."""
        others = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'caskit'"
        wait_until(lambda: not self.sql(others), "the syncer's session to end")
        time.sleep(0.2)
        return int(self.sql("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables "
                            f"WHERE relname = '{self.table}'")[0][0])

    def cost_of_100_changes(self, size: int, is_sites: bool) -> tuple[int, int, int]:
        """SQL statements, memcached commands, and the database's own work."""
        def commands() -> int:
            """Without the check of the server list each second, which is a touch and 3 reads."""
            return sum(server.stat(name) for server in self.servers
                       for name in ("cmd_get", "cmd_set", "incr_hits", "incr_misses")
                       ) - 3 * sum(server.stat("cmd_touch") for server in self.servers)

        self.table = f"likes{size}"
        self.flush()
        place = self.place()
        if is_sites:
            self.table = f"posts{size}"
            self.sql(f"CREATE TABLE {self.table} (name INTEGER PRIMARY KEY, total INTEGER)")
            place = [*self.place(), "--key-column=name", "--total-column=total"]
        self.counter("sync", *place, "--once")
        self.sql(f"INSERT INTO {self.table} (name, total) WITH RECURSIVE up (n) AS (SELECT 0 UNION "
                 f"ALL SELECT n + 1 FROM up WHERE n < {size - 1}) SELECT 1000000 + n, 5 FROM up")
        self.feed(*(str(1_000_000 + n) for n in range(0, size, size // 100)))
        if ON_MARIADB:
            self.sql("FLUSH TABLE_STATISTICS")
        commands_before = commands()
        self.finish(self.start("sync", *place, "--once", program=os.environ["STEPPED_CASKIT"]))
        spent = commands() - commands_before
        statements = sum(not step.isdigit() for step in self.steps())
        work = (self.rows_read_by_postgresql() if ON_POSTGRESQL
                else int(self.sql("SELECT SUM(rows_read) FROM information_schema.table_statistics")
                         [0][0]) if ON_MARIADB
                else sum(int(step) for step in self.steps() if step.isdigit()))
        self.assertEqual(self.sql(f"SELECT count(*) FROM {self.table} WHERE total = 6"), [(100,)])
        print(f"{size} rows: {statements} statements, {spent} commands, work {work}")
        return statements, spent, work

    def test_100_changes_cost_the_same_with_10000_rows_as_with_a_million(self) -> None:
        for is_sites in (False, True):
            small, large = (self.cost_of_100_changes(size, is_sites) for size in (10**4, 10**6))
            self.assertEqual(large[:2], small[:2])
            self.assertTrue(0 < large[2] <= 1.1 * small[2])
