"""The SQL and the commands in the docs work as they say."""

import re
import shlex
from pathlib import Path
from typing import Any

from sync_case import ON_POSTGRESQL, SyncCase

ROOT = Path(__file__).resolve().parents[2]
PAGES = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
STATEMENTS = [statement.strip() for block in re.findall(r"```sql\n(.*?)```", PAGES, re.S)
              for statement in block.split(";") if statement.strip()]


class Manual(SyncCase):
    def run_statement(self, start: str, **values: object) -> list[Any]:
        [statement] = [each for each in STATEMENTS if each.startswith(start)]
        self.unused.discard(statement)
        return self.sql(re.sub(r":(\w+)", r"%(\1)s", statement) if ON_POSTGRESQL else statement,
                        values)

    def check_the_table_and_a_sweep(self) -> None:
        self.run_statement("CREATE TABLE likes")
        self.feed("a", "b", "b")
        self.sync()
        self.assertEqual(self.run_statement("SELECT name, total FROM likes"), [("b", 2), ("a", 1)])
        self.run_statement("UPDATE likes_sync")
        self.assertEqual(self.sync()["swept"], 2)
        self.assert_all_agree()

    def check_merging_by_hand_and_the_upgrade(self) -> None:
        self.run_statement("CREATE TABLE views")
        for total, epoch, n, incarnation, stored in (
                (5, 0, 1, "f" * 16, 5), (9, 0, 3, "f" * 16, 9), (7, 0, 2, "f" * 16, 9),
                (1, 0, 4, "1" * 16, 9), (10, 1, 0, "1" * 16, 10)):
            self.run_statement("INSERT INTO views", post="a", total=total, epoch=epoch, n=n,
                               incarnation=incarnation)
            self.assertEqual(self.sql("SELECT total FROM views"), [(stored,)])
        self.counter("add", "a", "10", "--family=views")
        self.run_statement("ALTER TABLE views")
        self.table = "views"
        for name in "ab":
            self.counter("add", name, "--family=views2", "--track-changes")
        self.sync("--family=views2")
        self.assertEqual(self.rows(), {"a": 11, "b": 1})

    def test_every_sql_statement_runs(self) -> None:
        self.unused = set(STATEMENTS)
        self.check_the_table_and_a_sweep()
        self.check_merging_by_hand_and_the_upgrade()
        # One in a Python snippet.
        [query] = re.findall(r'f"(SELECT .*)"', PAGES)
        self.assertEqual(self.sql(query.format(marks="'b', 'c'"))[0][:2], ("b", 2))
        self.assertEqual(self.unused, set(), "add a check for each new statement")

    def test_the_first_commands_run(self) -> None:
        page = (ROOT / "docs/counter-sync.md").read_text()
        lines = re.findall(r"(?m)^caskit counter (.*)", page.replace("sqlite:site.db", self.url))
        self.assertEqual([self.counter(*shlex.split(line)) for line in lines], ["", "", "1\n0\n"])
