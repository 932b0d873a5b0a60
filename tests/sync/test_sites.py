"""A site's own tables: posts with a like_count, and who liked what."""

import multiprocessing
import os
import random
import signal
import subprocess
import time
import unittest
from typing import Any

from private_servers import wait_until
from sync_case import ON_MARIADB, ON_SQLITE, SyncCase, quoted

RECOUNT = "--recount-from=post_likes.post_id"


class Sites(SyncCase):
    def make_site(self, posts: int = 3, key: str = "BIGINT") -> None:
        self.table = "posts"
        self.sql(f"CREATE TABLE posts (id {key} PRIMARY KEY, title TEXT NOT NULL, "
                 "like_count INTEGER NOT NULL DEFAULT 0)")
        self.sql(f"CREATE TABLE post_likes (post_id {key} NOT NULL, user_id INTEGER NOT NULL, "
                 "PRIMARY KEY (post_id, user_id), FOREIGN KEY (post_id) REFERENCES posts (id))")
        self.sql("INSERT INTO posts (id, title) VALUES "
                 + ", ".join(f"({n}, '')" for n in range(1, posts + 1)))

    def place(self) -> list[str]:
        own = ["--key-column=id", "--total-column=like_count"] if self.table == "posts" else []
        return super().place() + own

    def rows(self) -> dict[str, int]:
        if self.table != "posts":
            return super().rows()
        return {str(key): total for key, total in self.sql("SELECT id, like_count FROM posts")}

    def insert_likes(self, post: int, users: range) -> None:
        self.sql("INSERT INTO post_likes VALUES " + ", ".join(f"({post}, {n})" for n in users))

    def test_rows_are_only_updated_and_the_table_keeps_its_columns(self) -> None:
        self.make_site()
        self.sql("UPDATE posts SET like_count = 100 WHERE id = 1")
        self.sync()
        for name in ("1", "2", "2", "3", "4", "02", "x"):
            self.counter("add", name)
        self.sql("DELETE FROM posts WHERE id = 3")
        for options in ([], ["--sweep"]):
            self.assertEqual(self.sync(*options)["refused"], 0)
            self.assertEqual(self.sql("SELECT * FROM posts ORDER BY id"),
                             [(1, "", 101), (2, "", 2)])
        self.flush()
        self.counter("add", "1")
        self.assertEqual(self.counter("get", "1", "2", "3", *self.place()), "102\n2\n0\n")
        self.sync()
        self.assertEqual(self.rows(), {"1": 102, "2": 2})

    def test_two_columns_of_one_table_serve_two_families(self) -> None:
        self.make_site()
        self.sql("ALTER TABLE posts ADD COLUMN views INTEGER")
        self.counter("add", "1")
        self.counter("add", "1", "7", "--family=views")
        self.sync()
        self.counter("sync", *self.place()[:-1], "--total-column=views", "--family=views", "--once")
        self.assertEqual(self.sql("SELECT like_count, views FROM posts WHERE id = 1"), [(1, 7)])

    def test_large_keys_that_are_neighbours_are_told_apart(self) -> None:
        self.make_site(1)
        self.expected = {"1": 0}
        for number in range(3):
            self.sql(f"INSERT INTO posts VALUES ({2**62 + number}, '', 0)")
            self.add(str(2**62 + number), number)
        self.sync()
        self.assertEqual(self.rows(), self.expected)

    def test_names_of_tables_columns_and_counters_stay_text(self) -> None:
        table, key, total, source = "a'`; --", 'k"%s?', "select {key}", "$1 \\`"
        names = ["'); DROP TABLE x; --", "\\", "%s", "é😀"]
        mark = "?" if ON_SQLITE else "%s"
        self.sql(f"CREATE TABLE {quoted(table)} ({quoted(key)} TEXT PRIMARY KEY, "
                 f"{quoted(total)} INTEGER)")
        self.sql(f"CREATE TABLE {quoted(source)} ({quoted(key)} TEXT)")
        for name in names:
            self.sql(f"INSERT INTO {quoted(table)} VALUES ({mark}, 0)", [name])
            self.sql(f"INSERT INTO {quoted(source)} VALUES ({mark}), ({mark})", [name, name])
            self.add(name)
        self.table = table
        for expected, options in ((1, []), (2, [f"--recount-from={source}.{key}"])):
            self.sync(f"--key-column={key}", f"--total-column={total}", *options)
            self.assertEqual(dict(self.sql(f"SELECT * FROM {quoted(table)}")),
                             dict.fromkeys(names, expected))

    def test_a_misspelt_name_is_named_and_makes_nothing(self) -> None:
        self.make_site()
        for options, code, cause in (
                ("--table=posts --key-column=id --total-column=likes", 3, "likes"),
                ("--table=posts --key-column=idd --total-column=like_count", 3, "idd"),
                ("--table=post --key-column=id --total-column=like_count", 3, "post"),
                ("--table=likes --recount-from=post_likes.post", 3, "post"),
                ("--table=likes --recount-from=post_likes", 2, "TABLE.COLUMN"),
                ("--table=posts --key-column=id --total-column=id", 2, "must differ"),
                ("--table=posts", 3, "give its key column and its total column"),
                ("--table=posts --key-column=id", 2, "total column")):
            self.counter("sync", "--once", "--database", self.url, *options.split(), code=code)
            self.assertIn(cause, self.warnings)
        for table in ("posts_likes_sync", "posts_like_count_rows", "likes"):
            self.sql(f"CREATE TABLE {table} (id INTEGER)")

    def test_a_read_before_the_first_sync_names_the_cure(self) -> None:
        self.make_site()
        self.counter("get", "1", *self.place(), code=3)
        self.assertIn("sync the table first", self.warnings)

    def test_a_syncer_that_forgets_the_recounts_is_refused(self) -> None:
        self.make_site()
        self.insert_likes(1, range(1))
        self.sync(RECOUNT)
        self.counter("add", "1")  # The row has this like already.
        self.sync(code=3)
        self.assertRegex(self.warnings, "kept by recounts.*setting state to ''.*--take-over")
        self.assertEqual(self.rows()["1"], 1)
        self.sync(RECOUNT)
        self.sql("UPDATE posts_like_count_sync SET state = ''")
        self.counter("add", "1", "5")
        self.sync("--take-over")
        self.assertEqual(self.rows()["1"], 6)

    def test_a_renamed_table_is_told_to_bring_its_checkpoints(self) -> None:
        self.make_site(1)
        self.counter("add", "1", "5")
        self.sync()
        self.counter("add", "1")
        self.sql("ALTER TABLE posts RENAME TO articles")
        self.table = "articles"
        columns = "--key-column=id", "--total-column=like_count"
        self.sync(*columns, code=3)
        self.assertRegex(self.warnings, "--take-over.*with their checkpoints.*count twice")
        self.sql("INSERT INTO articles_like_count_rows SELECT * FROM posts_like_count_rows")
        self.sync(*columns, "--take-over")
        self.assertEqual(self.sql("SELECT like_count FROM articles"), [(6,)])

    @unittest.skipUnless(ON_MARIADB, "only there a table can be without transactions")
    def test_a_table_that_cannot_roll_back_is_refused(self) -> None:
        self.make_site()
        self.sql("DROP TABLE post_likes")
        self.counter("add", "1")
        (schema,), = self.sql("SELECT DATABASE()")
        for engine, name in (("MyISAM", "posts"), ("Aria", f"{schema}.posts")):
            self.sql(f"ALTER TABLE posts ENGINE = {engine}")
            self.counter("sync", "--once", "--database", self.url, "--table", name,
                         "--key-column=id", "--total-column=like_count", code=3)
            self.assertRegex(self.warnings, f"{engine}.*ENGINE = InnoDB")
        self.assertEqual(self.rows()["1"], 0)
        self.sql("ALTER TABLE posts ENGINE = InnoDB")
        self.sync()
        self.assertEqual(self.rows()["1"], 1)

    @unittest.skipIf(ON_SQLITE, "SQLite locks the whole file")
    def test_a_locked_row_holds_up_no_other(self) -> None:
        self.make_site()
        self.sync()
        site = self.connect()
        self.addCleanup(site.close)
        site.cursor().execute("BEGIN")
        site.cursor().execute("UPDATE posts SET title = 'new' WHERE id = 2")
        self.feed("1", "2", "3")
        self.sync("--database-timeout=1s", code=1)
        self.assertIn("locked for longer", self.warnings)
        self.assertEqual(self.rows(), {"1": 1, "2": 0, "3": 1})
        self.add("1")
        patient = self.start("sync", *self.place(), "--once", "--database-timeout=1m")
        wait_until(lambda: self.rows()["1"] == 2, "the other row")
        site.cursor().execute("COMMIT")
        self.finish(patient)
        self.assert_all_agree()

    def test_a_read_answers_from_the_table_while_a_server_is_down(self) -> None:
        self.make_site(30)
        self.feed(*map(str, range(1, 31)))
        self.sync()
        self.servers[0].kill()
        self.assertEqual(self.live(*self.place()), self.expected)
        self.assertIn("may be behind", self.warnings)
        self.assertIn('"behind":true', self.counter("get", *self.place(), "--json", *self.expected))

    def test_a_deleted_counter_leaves_its_row_at_0_and_no_checkpoint(self) -> None:
        self.make_site()
        self.feed("1", "2", "3")
        self.sync()
        self.sql("DELETE FROM posts WHERE id = 2")
        self.counter("delete", "1", "2", *self.place())
        self.sync("--sweep")
        self.assertEqual(self.rows(), {"1": 0, "3": 1})
        self.assertEqual(len(self.sql("SELECT name FROM posts_like_count_rows")), 1)

    def test_a_recount_mends_a_loss_and_may_lower_a_row(self) -> None:
        self.make_site()
        self.sql("UPDATE posts SET like_count = 50 WHERE id = 3")
        self.sync(RECOUNT)
        self.insert_likes(1, range(7))
        self.counter("add", "1", "7")
        self.flush()
        self.insert_likes(2, range(2))
        self.counter("add", "2", "5")
        self.sync(RECOUNT)
        self.expected = {"1": 7, "2": 2, "3": 0}
        self.assertEqual(self.rows(), self.expected)
        self.assertEqual(self.live(*self.place()), self.expected)

    def test_a_sweep_takes_names_from_both_tables(self) -> None:
        self.make_site(1200)
        self.sql("INSERT INTO post_likes SELECT id, 1 FROM posts")
        self.table = "likes"
        self.sync()
        self.sql("INSERT INTO likes (name, total) VALUES ('unliked', 3)")
        self.sync(RECOUNT)
        self.assertEqual(self.rows(), {"unliked": 0, **{str(n): 1 for n in range(1, 1201)}})

    @unittest.skipUnless(ON_SQLITE, "only SQLite has columns with no type")
    def test_numbers_in_columns_with_no_type_are_found(self) -> None:
        self.make_site(1200, key="")
        self.sql("INSERT INTO post_likes SELECT id, 1 FROM posts")
        self.sync(RECOUNT)
        self.assertEqual(set(self.rows().values()), {1})

    def click(self, seed: int, stop: Any) -> None:
        """In a process of its own, commits likes and unlikes and then tells memcached."""
        connection, chance = self.connect(), random.Random(seed)
        feed = subprocess.Popen(["caskit", "counter", "feed"], stdin=subprocess.PIPE, bufsize=0,
                                stderr=subprocess.DEVNULL, env=self.environment)
        while not stop.is_set():
            post, user = int(chance.random() ** 3 * 40) + 1, seed * 100 + chance.randrange(20)
            cursor = connection.cursor()
            cursor.execute(f"DELETE FROM post_likes WHERE post_id = {post} AND user_id = {user}")
            if cursor.rowcount:
                subprocess.run(["caskit", "counter", "add", str(post), "-1"], env=self.environment,
                               stderr=subprocess.DEVNULL)
                continue
            cursor.execute(f"INSERT INTO post_likes VALUES ({post}, {user})")
            if seed == 0 and chance.random() < 0.05:
                os.kill(os.getpid(), signal.SIGKILL)
            if feed.poll() is None and feed.stdin:
                feed.stdin.write(b"%d\n" % post)
            time.sleep(0.002)

    def test_every_total_is_its_count_after_restarts_and_kills(self) -> None:
        self.make_site(41)
        if ON_SQLITE:
            self.sql("PRAGMA journal_mode = WAL")
        self.sync(RECOUNT)
        if ON_SQLITE:
            self.connection.close()  # Its locks do not survive a fork.
        forking = multiprocessing.get_context("fork")
        stop = forking.Event()
        users = [forking.Process(target=self.click, args=(seed, stop)) for seed in range(4)]
        for user in users:
            user.start()
            self.addCleanup(user.kill)
        self.reconnect()
        syncers = [self.start_service(RECOUNT) for _ in range(2)]
        for turn in range(6):
            time.sleep(0.3)
            syncers[turn % 2].kill()
            syncers[turn % 2] = self.start_service(RECOUNT)
            if turn % 2:
                self.servers[turn // 2].kill()
                self.servers[turn // 2].start()
        users[0].join(30)
        wait_until(lambda: self.sql("SELECT count(*) FROM post_likes")[0][0] > 80, "more likes")
        stop.set()
        for user in users:
            user.join()
        self.assertEqual(users[0].exitcode, -signal.SIGKILL)
        self.insert_likes(41, range(1))  # Its writer was killed before the add.
        counts = self.sql("SELECT post_id, count(*) FROM post_likes GROUP BY post_id")
        self.expected = dict.fromkeys(self.rows(), 0) | {str(post): n for post, n in counts}
        self.assertGreater(sum(self.expected.values()), 50)
        self.await_rows()
        wait_until(lambda: self.live(*self.place()) == self.expected, "the live totals")
