"""Counters that have no row reach the table although their notices are gone."""

import subprocess
from hashlib import sha256

from sync_case import SyncCase

NAMES = ["", "a:0", "100%", "#1", "é", "x" * 65, "y" * 66, "é" * 11, "z" * 2000]


def small_chunks() -> str:
    """A small item size needs this flag, whose unit is kilobytes from memcached 1.6.24 on."""
    version = subprocess.check_output(["memcached", "-V"], text=True).split()[1]
    in_kilobytes = tuple(map(int, version.split("."))) >= (1, 6, 24)
    return f"slab_chunk_max={16 if in_kilobytes else 16384}"


class Search(SyncCase):
    def test_new_counters_overflow_the_feed(self) -> None:
        small_items = self.start_server("-I", "128k", "-o", small_chunks())
        self.use(small_items)
        self.sync()
        self.feed(*(f"{'post' * (number % 200)}{number}" for number in range(4000)))
        self.assertLess(self.sync()["changed"], 4000)
        self.assertEqual(set(self.rows().items()), set(self.expected.items()))

    def test_names_come_back_from_keys_as_they_were(self) -> None:
        self.sync()
        for name in NAMES:
            self.add(name, len(name) + 1)
        self.counter("add", "other", "--family=default2")
        self.lose_notices()
        self.sync()
        self.assert_all_agree()

    def test_the_database_is_restored_from_a_backup(self) -> None:
        self.feed("old")
        self.sync()
        for table in ("likes", "likes_sync"):
            self.sql(f"CREATE TABLE {table}_backup AS SELECT * FROM {table}")
        self.feed("old", *(f"post{number}" for number in range(1500)), "y" * 66)
        self.sync()
        self.sync()  # This one trims the feed.
        for table in ("likes", "likes_sync"):
            self.sql(f"DELETE FROM {table}")
            self.sql(f"INSERT INTO {table} SELECT * FROM {table}_backup")
        self.sync()
        self.assert_all_agree()

    def test_the_counters_that_release_1_1_has_missed_arrive(self) -> None:
        self.sync()
        self.add("missed")
        # The cursor passes the notice, and the table gets no row.
        self.sync()
        self.sql("DELETE FROM likes")
        self.assertEqual(self.sync()["written"], 0)
        # The fourth byte of this cursor is its format.
        self.sql("UPDATE likes_sync SET state = substr(state, 1, 6) || '01' || substr(state, 9)")
        self.sync()
        self.assert_all_agree()
        self.assertEqual(self.sync()["swept"], 0)

    def test_a_name_that_was_only_read_gets_no_row(self) -> None:
        self.sync()
        self.assertEqual(self.counter("get", *self.place(), "a", "y" * 66), "0\n0\n")
        self.lose_notices()
        self.sync()
        self.assertEqual(self.rows(), {})

    def test_a_counter_is_found_by_a_shard_alone(self) -> None:
        self.sync()
        self.add("a", 5)
        for server in self.servers:
            self.send(server, "delete ck::count:default:a")
        self.lose_notices()
        self.sync()
        self.assert_all_agree()

    def test_a_long_name_that_is_lost_with_its_base_is_reported(self) -> None:
        kept, lost = "k" * 100, "l" * 100
        self.add(kept)
        self.sync()
        self.feed(kept, lost, "short")
        for server in self.servers:
            for name in (kept, lost):
                self.send(server, f"delete ck::count:default:#{sha256(name.encode()).hexdigest()}")
        self.lose_notices()
        self.assertTrue(self.sync(code=4)["missed"])
        self.assertIn(sha256(lost.encode()).hexdigest(), self.warnings)
        self.assertEqual(self.rows(), {kept: 2, "short": 1})
        self.add(lost, 0)
        self.sync(code=4)  # Only another search shows that no name is lacking.
        self.lose_notices()
        self.sync()
        self.assert_all_agree()
