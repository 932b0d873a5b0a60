"""What a sync could not bring into the table is said again by each later one, while it is so."""

from sync_case import SyncCase


class Arrears(SyncCase):
    def test_a_refused_row_is_tried_until_it_is_written(self) -> None:
        self.sql("CREATE TABLE likes (name TEXT PRIMARY KEY, total BIGINT CHECK (total < 10))")
        self.feed("a", "b")
        self.sync()
        self.sql("UPDATE likes SET total = 9 WHERE name = 'a'")
        self.feed("a", "b")
        for _ in range(3):
            self.assertEqual(self.sync(code=1)["refused"], 1)
            self.assertIn("refused a: ", self.warnings)
        self.sql("UPDATE likes SET total = 1 WHERE name = 'a'")
        self.assertEqual(self.sync()["written"], 1)
        self.assert_all_agree()
        self.assertEqual(self.sync()["written"], 0)

    def test_more_are_refused_than_the_cursor_holds(self) -> None:
        self.sql("CREATE TABLE likes (name TEXT PRIMARY KEY, total BIGINT, title TEXT NOT NULL)")
        self.sync()
        self.feed(*(f"{number:060}" for number in range(300)))
        self.assertEqual(self.sync(code=1)["refused"], 300)
        self.assertEqual(self.sync(code=1)["swept"], 0)
        self.assertLess(self.sql("SELECT length(state) FROM likes_sync")[0][0], 9000)
        last = f"{299:060}"
        self.sql(f"INSERT INTO likes (name, total, title) VALUES ('{last}', 0, '')")
        # The time of the sweep for the unlisted ones has 18 digits, and 42 more follow it.
        state = self.sql("SELECT state FROM likes_sync")[0][0]
        self.sql(f"UPDATE likes_sync SET state = '{state[:-60]}01{state[-42:]}'")
        self.sync(code=1)
        self.assertEqual(self.rows(), {last: 1})
        self.sql("ALTER TABLE likes DROP COLUMN title")
        self.sync()
        self.assert_all_agree()

    def test_a_service_names_a_refusal_once_and_writes_the_mended_row(self) -> None:
        self.sql("CREATE TABLE likes (name TEXT PRIMARY KEY, total BIGINT, title TEXT NOT NULL)")
        self.sql("INSERT INTO likes VALUES ('a', 0, 'A')")
        self.feed("new")
        service = self.start_service()
        self.await_log("refused new: ")
        self.feed("a")
        self.sql("INSERT INTO likes (name, total, title) VALUES ('new', 0, 'N')")
        self.await_rows()
        self.stop(service)
        self.assertEqual(self.log().count("refused new: "), 1)

    def test_missed_counters_are_reported_until_that_is_accepted(self) -> None:
        blind = self.start_server("-X")
        self.use(blind)
        self.feed("old")
        self.sync(code=4)
        self.assertIn("--accept-missed", self.warnings)
        self.sync("--accept-missed")
        self.feed("old")
        self.assertFalse(self.sync()["missed"])
        self.feed("old", "new")
        self.lose_notices()
        # The option accepts what has been reported, and not what this run finds.
        for options in (["--accept-missed"], [], []):
            self.assertTrue(self.sync(*options, code=4)["missed"])
            self.assertRegex(self.warnings, f"may be missing from the table.*{blind.address}")
        self.assertEqual(self.rows(), {"old": 3})
        self.sync("--accept-missed")
        self.sync()

    def test_a_full_search_ends_the_report_of_missed_counters(self) -> None:
        self.use(self.start_server("-X"))
        self.sync(code=4)
        self.sync(code=4)
        self.use(self.servers[0])
        self.assertFalse(self.sync()["missed"])
