"""The syncer beside other users of memcached's memory, and counters that have gone to flash."""

from private_servers import wait_until
from sync_case import SyncCase


class Memory(SyncCase):
    def refill_without_evictions(self) -> int:
        """Returns the number of counters that were left out."""
        evictions = self.servers[-1].stat("evictions")
        report = self.sync("--max-shards=16")
        self.assertEqual(self.servers[-1].stat("evictions"), evictions)
        self.assertIn(f"no room for {report['left_out']} counters", self.warnings)
        return int(report["left_out"])

    def fill_table(self, count: int) -> None:
        """Copies a synced row, which is quicker than counting."""
        self.add("a", 5)
        self.sync()
        self.sql(f"WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up "
                 f"WHERE n < {count - 1}) INSERT INTO likes "
                 f"SELECT '{'post' * 20}' || n, total, caskit_checkpoint FROM up, likes")

    def test_a_refill_puts_back_only_what_fits(self) -> None:
        self.fill_table(40_000)
        self.use(self.start_server("-m", "12"))
        self.assertTrue(0 < self.refill_without_evictions() < 40_000)
        self.assertEqual(self.counter("get", "a"), "5\n")
        self.assertEqual(self.counter("get", *self.place(), "post" * 20 + "9999"), "5\n")

    def test_a_refill_leaves_a_full_cache_alone(self) -> None:
        self.fill_table(8000)
        full = self.start_server("-m", "8")
        self.use(full)
        pages = (f"set page{n} 0 0 1000 noreply\r\n{'x' * 1000}" for n in range(10_000))
        self.send(full, "\r\n".join([*pages, "version"]))
        self.assertEqual(self.refill_without_evictions(), 8000)

    def test_counters_and_the_feed_go_to_flash(self) -> None:
        flash = self.start_server("-o", "ext_page_size=8,ext_wbuf_size=2,ext_item_size=64,"
                                  f"ext_item_age=0,ext_path={self.directory}/flash:64m")
        self.use(flash)
        self.sync()
        self.feed("a", "b", *(f"post{number}" for number in range(100)))
        wait_until(lambda: flash.stat("extstore_objects_written") > 204, "the move to flash")
        self.add("a", 5)
        self.feed("b", "post0")
        self.assertEqual(self.sync()["swept"], 0)
        self.assert_all_agree()
