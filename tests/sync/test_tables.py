"""Tables as applications already have them, and names as users type them."""

import os
import signal
import time
import unittest

from sync_case import (AFTER_SET_UP, ON_MARIADB, ON_POSTGRESQL, ON_SQLITE, SyncCase,
                       database_server)


class Tables(SyncCase):
    def test_bare_totals_are_taken_over(self) -> None:
        self.sql("CREATE TABLE likes (name TEXT, total BIGINT)")
        self.sql("INSERT INTO likes VALUES ('a', 100), ('idle', 7), ('null', NULL), (NULL, 1)")
        self.add("a", 5)
        self.feed("new", "null")
        self.counter("add", "idle", "2")  # Only the first sweep can find this one.
        self.sync()
        self.sql("DELETE FROM likes WHERE name IS NULL")
        self.expected.update(a=105, idle=9)
        self.assert_all_agree()
        self.add("a", -1)
        self.sync()
        self.assert_all_agree()

    def test_a_sweep_goes_through_many_slices(self) -> None:
        self.expected = {f"{'Bbé_'[n % 4]}{n}": n for n in range(2500)}
        self.sql("CREATE TABLE likes (name TEXT PRIMARY KEY, total BIGINT)")
        self.sql("INSERT INTO likes VALUES " + ", ".join(map(str, self.expected.items())))
        self.counter("add", "é2498")
        self.expect("é2498")
        self.assertEqual(self.sync("--max-shards=16")["swept"], 2500)
        self.assertLess(sum(server.stat("cmd_get") for server in self.servers), 2500 * 25)
        self.assertEqual(self.rows(), self.expected)
        self.assertEqual(self.live(*self.place()), self.expected)

    def test_a_long_run_shows_its_progress(self) -> None:
        self.sync()
        self.sql("INSERT INTO likes (name) VALUES " + ", ".join(f"('{n}')" for n in range(1500)))
        self.sql("UPDATE likes_sync SET state = ''")
        syncer = self.start_stepped(AFTER_SET_UP, signal.SIGSTOP)
        os.waitid(os.P_PID, syncer.pid, os.WSTOPPED | os.WNOWAIT)
        time.sleep(1.1)
        syncer.send_signal(signal.SIGCONT)
        self.finish(syncer)
        self.assertRegex(self.warnings, " 1000 swept.*\n.* 1500 swept.*\n$")

    @unittest.skipUnless(ON_SQLITE, "only SQLite mixes types in a column")
    def test_names_that_are_blobs_end_the_sweep(self) -> None:
        self.sql("CREATE TABLE likes (name BLOB PRIMARY KEY, total BIGINT)")
        self.sql("INSERT INTO likes VALUES "
                 + ", ".join(f"(CAST('post{n}' AS BLOB), 1)" for n in range(1000)))
        self.sync("--max-shards=16", code=3)
        self.assertIn("neither text nor numbers", self.warnings)

    def test_two_rows_of_one_name_stop_the_takeover(self) -> None:
        self.sql("CREATE TABLE likes (name TEXT, total BIGINT)")
        self.sql("INSERT INTO likes VALUES ('a', 1), ('a', 2)")
        self.add("a")
        self.counter("sync", *self.place(), code=3)
        self.assertRegex(self.warnings.lower(), "unique|two rows of one name")
        self.assertEqual(self.sql("SELECT name, total FROM likes ORDER BY total"),
                         [("a", 1), ("a", 2)])

    def test_a_table_without_the_columns_is_left_alone(self) -> None:
        self.sql("CREATE TABLE likes (post TEXT, total BIGINT)")
        self.counter("sync", *self.place(), code=3)
        self.assertRegex(self.warnings, "cannot set up the table likes: .*name")

    def test_a_row_that_cannot_be_made_holds_up_no_other(self) -> None:
        self.sql("CREATE TABLE likes (title TEXT NOT NULL, name TEXT PRIMARY KEY, "
                 "total BIGINT NOT NULL CHECK (total >= 0))")
        self.sql("INSERT INTO likes VALUES ('A', 'a', 10), ('B', 'b', 0)")
        self.feed("a", "new")
        self.add("b", -1)
        self.sync(code=1)
        self.assertRegex(self.warnings, "refused new: .*title")
        self.assertIn("refused b: ", self.warnings)
        self.assertEqual(self.rows(), {"a": 11, "b": 0})
        self.sql("INSERT INTO likes (title, name, total) VALUES ('N', 'new', 0)")
        self.add("new", 0)
        self.add("b", 3)
        self.sync()
        self.expected["a"] = 11
        self.assert_all_agree()

    def test_a_total_that_is_no_integer_holds_up_no_other(self) -> None:
        self.sql(f"CREATE TABLE likes (name TEXT PRIMARY KEY, total "
                 f"{'NUMERIC' if ON_POSTGRESQL else 'DOUBLE' if ON_MARIADB else 'BIGINT'})")
        empty = "NaN" if ON_POSTGRESQL else "-0.1" if ON_MARIADB else ""
        self.sql(f"INSERT INTO likes VALUES ('a', 1), ('empty', '{empty}'), ('half', 1.5), "
                 "('huge', 1e30)")
        self.feed("a", "empty", "half", "huge", "new")
        self.sync(code=1)
        for name in ("empty", "half", "huge"):
            self.assertIn(f"refused {name}: the row's total is not a 64-bit integer", self.warnings)
        self.assertEqual([self.rows()[name] for name in ("a", "new")], [2, 1])
        self.assertEqual(self.counter("get", *self.place(), "a", "half", code=3), "2\n")
        self.assertIn("row half: the row's total is not", self.warnings)
        self.sql("UPDATE likes SET total = 10 WHERE name IN ('empty', 'half', 'huge')")
        self.feed("empty", "half", "huge")
        self.sync()
        self.expected.update(a=2, empty=12, half=12, huge=12)
        self.assert_all_agree()

    def test_a_write_that_a_trigger_undoes_is_refused(self) -> None:
        self.feed("a", "skipped", "frozen")
        self.sync()
        if ON_POSTGRESQL:
            self.sql("""CREATE FUNCTION hinder() RETURNS trigger AS $$ BEGIN
                IF NEW.name IN ('skipped', 'unborn') THEN RETURN NULL; END IF;
                IF NEW.name = 'frozen' THEN NEW.total = OLD.total; END IF;
                RETURN NEW; END $$ LANGUAGE plpgsql;
                CREATE TRIGGER hinder BEFORE INSERT OR UPDATE ON likes
                FOR EACH ROW EXECUTE FUNCTION hinder()""")
        elif ON_MARIADB:
            refuse = "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'a trigger objects'"
            for name, event, deed in (("skipped", "UPDATE", refuse), ("unborn", "INSERT", refuse),
                                      ("frozen", "UPDATE", "SET NEW.total = OLD.total")):
                self.sql(f"CREATE TRIGGER {name} BEFORE {event} ON likes FOR EACH ROW "
                         f"IF NEW.name = '{name}' THEN {deed}; END IF")
        else:
            self.connection.executescript("""
                CREATE TRIGGER skipped BEFORE UPDATE ON likes WHEN NEW.name = 'skipped'
                BEGIN SELECT RAISE(IGNORE); END;
                CREATE TRIGGER unborn BEFORE INSERT ON likes WHEN NEW.name = 'unborn'
                BEGIN SELECT RAISE(IGNORE); END;
                CREATE TRIGGER frozen AFTER UPDATE ON likes WHEN NEW.name = 'frozen'
                BEGIN UPDATE likes SET total = OLD.total WHERE name = NEW.name; END""")
        hindered = ("skipped", "frozen", "unborn")
        self.feed("a", *hindered)
        report = self.sync(code=1)
        self.assertEqual((report["written"], report["refused"]), (1, 3))
        for name in hindered:
            self.assertRegex(self.warnings, f"refused {name}: .*trigger")
        for trigger in ["hinder ON likes"] if ON_POSTGRESQL else hindered:
            self.sql(f"DROP TRIGGER {trigger}")
        self.feed(*hindered)
        self.sync()
        self.assert_all_agree()

    @unittest.skipUnless(ON_SQLITE, "only in SQLite can a row end the transaction")
    def test_a_row_that_rolls_the_transaction_back_holds_up_no_other(self) -> None:
        self.sql("CREATE TABLE likes (name TEXT PRIMARY KEY, total BIGINT, "
                 "title TEXT NOT NULL ON CONFLICT ROLLBACK)")
        posts = [f"post{number}" for number in range(250)]
        self.sql("INSERT INTO likes VALUES " + ", ".join(f"('{name}', 0, '')" for name in posts))
        self.sql("CREATE TRIGGER frozen BEFORE UPDATE ON likes WHEN OLD.name LIKE '%77' "
                 "BEGIN SELECT RAISE(ROLLBACK, 'it is frozen'); END")
        self.feed(*posts, "new")
        self.sync(code=1)
        for refusal in ("post77: .*frozen", "post177: .*frozen", "new: .*title"):
            self.assertRegex(self.warnings, f"refused {refusal}")
        self.assertEqual(self.rows(), {name: int(not name.endswith("77")) for name in posts})
        self.sql("DROP TRIGGER frozen")
        self.sql("INSERT INTO likes (name, total, title) VALUES ('new', 0, '')")
        self.sync()
        self.assert_all_agree()

    def test_a_column_with_fractions_holds_whole_totals_exactly(self) -> None:
        for self.table in ("REAL", "DOUBLE PRECISION", "NUMERIC(12, 2)"):
            self.sql(f'CREATE TABLE "{self.table}" (name TEXT PRIMARY KEY, total {self.table})')
            self.flush()
            self.expected = {"a": 5}
            self.sql(f"""INSERT INTO "{self.table}" VALUES ('a', 5)""")
            for delta in (1, -999_000):
                self.add("a", delta)
                self.add("b", -delta)
                self.sync()
                self.assert_all_agree()
            if not ON_SQLITE or self.table != "NUMERIC(12, 2)":  # SQLite keeps integers in that.
                for name in ("a", "new") * 10:
                    self.counter("add", "--track-changes", name, str(10**15 - 1))
                self.sync(code=1)
                self.assertRegex(self.warnings, "(?s)refused a: .*refused new: ")
                self.assertEqual(self.rows(), self.expected)

    def test_a_column_of_numbers_takes_only_numbers(self) -> None:
        self.sql("CREATE TABLE likes (name INTEGER PRIMARY KEY, total INTEGER)")
        self.sql("INSERT INTO likes VALUES (7, 100), (10, 1)")
        self.feed("7", "8", "007", "09", "x", "9" * 30)
        self.sync(code=1)
        for name in ("007", "09", "x", "9" * 30):
            self.assertIn(f"refused {name}: ", self.warnings)
        self.assertEqual(self.rows(), {"7": 101, "8": 1, "10": 1})
        self.flush()
        self.assertEqual(self.counter("get", *self.place(), "7", "007", "x", "10"),
                         "101\n0\n0\n1\n")

    def test_what_the_application_adds_to_a_row_is_kept(self) -> None:
        self.add("a")
        self.sync()
        self.sql("UPDATE likes SET total = total + 100")
        self.add("a")
        self.sync()
        self.expected["a"] = 102
        self.assert_all_agree()

    def sync_with_a_change_between_the_load_and_the_commit(self, statement: str) -> None:
        self.sync()
        self.add("first")
        self.finish(self.start_stepped())
        moment = 2 * [step for step in self.steps() if not step.isdigit()].index("BEGIN")
        self.add("a")
        syncer = self.start_stepped(moment, signal.SIGSTOP)
        os.waitid(os.P_PID, syncer.pid, os.WSTOPPED | os.WNOWAIT)
        self.sql(statement)
        syncer.send_signal(signal.SIGCONT)
        self.finish(syncer)
        self.assertIn("ROLLBACK", self.steps())

    def test_a_row_is_changed_between_the_load_and_the_commit(self) -> None:
        for statement, total in (("INSERT INTO likes (name, total) VALUES ('a', 10)", 11),
                                 ("UPDATE likes SET total = total - 1 WHERE name = 'a'", 11),
                                 ("DELETE FROM likes WHERE name = 'a'", 12)):
            self.sync_with_a_change_between_the_load_and_the_commit(statement)
            self.expected["a"] = total
            self.assert_all_agree()

    def test_names_stay_text(self) -> None:
        for name in ("'); DROP TABLE likes; --", 'a"b', "a\\", "%s", "$1", "?", "{}", "", " a ",
                     "A", "a", "NULL", "1e3", "line\nbreak", "é😀",
                     "x" * (768 if ON_MARIADB else 2000)):
            self.add(name, len(name) + 1)
        self.sync()
        self.flush()
        self.assertEqual(self.live(*self.place()), self.expected)
        self.assert_all_agree()

    def test_names_that_sql_cannot_hold_are_refused(self) -> None:
        self.feed("a", "a\0b", "\udcff\x1b")
        self.assertEqual(self.sync(code=1)["refused"], 2)
        self.assertIn("refused \\xff\\x1b: a name in SQL must be UTF-8", self.warnings)
        self.assertEqual(self.rows(), {"a": 1})

    def test_table_names_stay_text(self) -> None:
        self.sql("CREATE TABLE posts (id INTEGER)")
        self.add("a")
        for self.table in ('x"; DROP TABLE posts; --', "Order", "a`b", "%s ? $1 {}", "é" * 29):
            self.sync("--take-over")
            self.assert_all_agree()
        self.assertEqual(self.sql("SELECT * FROM posts"), [])
        for self.table in ("", "x" * 59, "\udcff", "a.", "a.b.c"):
            self.sync(code=2)
            self.assertIn("1 to 58 bytes of UTF-8", self.warnings)

    def test_a_second_table_is_refused_until_it_takes_the_family_over(self) -> None:
        self.add("a", 5)
        self.sync()
        self.table = "other"
        self.sync(code=3)
        self.assertRegex(self.warnings, "synced into another table.*--take-over")
        self.assertEqual(self.rows(), {})
        self.sync("--take-over")
        self.assert_all_agree()
        self.table = "likes"
        self.sync(code=3)

    def test_a_dot_names_a_schema(self) -> None:
        schema = "main" if ON_SQLITE else "stats"
        if not ON_SQLITE:
            self.sql("CREATE SCHEMA stats")
        self.sql(f"CREATE TABLE {schema}.likes (name TEXT, total BIGINT)")
        self.table = f"{schema}.likes"
        self.add("a")
        self.sync()
        self.assertEqual(self.sql(f"SELECT name, total FROM {schema}.likes"), [("a", 1)])
        self.assertEqual(len(self.sql(f"SELECT state FROM {schema}.likes_sync")), 1)
        self.table = "none.likes"
        self.sync(code=3)

    def test_a_table_with_a_dot_in_its_name_is_not_passed_over(self) -> None:
        self.add("a")
        self.table = '"main.likes"'
        self.sync()
        self.assertEqual(self.sql('SELECT name, total FROM "main.likes"'), [("a", 1)])
        self.table = "main.likes"
        self.sync(code=3)
        self.assertIn('in double quotes, as "main.likes"', self.warnings)

    def test_a_deleted_counter_takes_its_row_with_it(self) -> None:
        self.feed("a", "a", "b")
        self.sync()
        self.feed("a", "unsynced")
        self.counter("delete", "a", "unsynced", "none", *self.place())
        self.sync("--sweep")
        self.counter("get", "a", code=1)
        self.expected = {"b": 1}
        self.add("a", 5)
        self.sync()
        self.assert_all_agree()

    def test_totals_reach_far_either_way(self) -> None:
        self.sql("CREATE TABLE likes (name TEXT PRIMARY KEY, total BIGINT)")
        self.sql(f"INSERT INTO likes VALUES ('full', {2**63 - 1}), ('nearly', {2**63 - 2})")
        self.feed("full", "nearly")
        self.add("low", -10**15)
        self.sync(code=1)
        self.assertIn("refused full: the total does not fit", self.warnings)
        self.assertEqual(self.rows(), {"full": 2**63 - 1, "nearly": 2**63 - 1, "low": -10**15})

    def test_a_table_serves_the_first_family_that_has_adds(self) -> None:
        self.counter("add", "a", "--family=likes")
        self.sync()  # The family was forgotten.
        self.sync("--family=likes")
        self.assertEqual(self.rows(), {"a": 1})
        for command in (["sync"], ["get", "a"], ["delete", "a"]):
            self.counter(*command, *self.place(), code=3)
            self.assertRegex(self.warnings, "another family.*setting state to ''")
        self.sql("UPDATE likes_sync SET state = ''")
        self.counter("add", "a")
        self.sync()
        self.assertEqual(self.rows(), {"a": 2})

    def test_syncers_that_start_together_make_one_table(self) -> None:
        self.add("a")
        for syncer in [self.start("sync", *self.place(), "--once") for _ in range(6)]:
            self.finish(syncer)
        self.assert_all_agree()

    @unittest.skipUnless(ON_POSTGRESQL, "the command leaves SQLite's foreign keys off")
    def test_a_deferred_foreign_key_refuses_only_its_row(self) -> None:
        self.sql("CREATE TABLE posts (id TEXT PRIMARY KEY); INSERT INTO posts VALUES ('a')")
        self.sql("CREATE TABLE likes (total BIGINT, "
                 "name TEXT PRIMARY KEY REFERENCES posts DEFERRABLE INITIALLY DEFERRED)")
        self.feed("a", "deleted", os.urandom(4000).hex())
        self.sync(code=1)
        self.assertRegex(self.warnings, "refused deleted: .*foreign key")
        self.assertEqual(self.rows(), {"a": 1})

    @unittest.skipUnless(ON_POSTGRESQL, "SQLite has no users")
    def test_a_table_that_is_set_up_needs_few_rights(self) -> None:
        self.sync()
        self.sql("CREATE USER syncer PASSWORD 'x'; GRANT USAGE ON SCHEMA public TO syncer; "
                 "GRANT SELECT, INSERT, UPDATE ON likes, likes_sync TO syncer; "
                 "ALTER USER syncer SET default_transaction_isolation = serializable")
        self.url = database_server().url("x", "syncer")
        self.feed(*map(str, range(3000)))
        for syncer in [self.start("sync", *self.place(), "--once") for _ in range(3)]:
            self.finish(syncer)
        self.assert_all_agree()
