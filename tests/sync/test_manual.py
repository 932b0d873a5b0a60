"""The SQL and the commands in the docs work as they say."""

import re
import shlex
from pathlib import Path
from typing import Any

from sync_case import ON_MARIADB, ON_POSTGRESQL, SyncCase

ROOT = Path(__file__).resolve().parents[2]
PAGES = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
STATEMENTS = [statement.strip() for block in re.findall(r"```sql\n(.*?)```", PAGES, re.S)
              for statement in block.split(";") if statement.strip()]


class Manual(SyncCase):
    def take_statement(self, start: str) -> str:
        [statement] = [each for each in STATEMENTS if each.startswith(start)]
        self.unused.discard(statement)
        return statement

    def run_statement(self, start: str, **values: object) -> list[Any]:
        statement = self.take_statement(start)
        return self.sql(re.sub(r":(\w+)", r"%(\1)s", statement) if ON_POSTGRESQL else statement,
                        values)

    def check_the_commands_and_their_tables(self) -> None:
        page = (ROOT / "docs/counter-sync.md").read_text()
        page = page.replace("$posts", re.findall(r'(?m)^posts="(.*)"', page)[0])
        lines = re.findall(r"(?m)^caskit counter (.*)", page.replace("sqlite:site.db", self.url))
        *commands, delete = map(shlex.split, lines)
        for start in ("CREATE TABLE posts", "CREATE TABLE post_likes", "INSERT INTO posts",
                      "INSERT INTO post_likes"):
            self.run_statement(start)
        self.assertEqual([self.counter(*each) for each in commands], ["", "", "1\n0\n", "", ""])
        self.assertEqual(self.sql("SELECT * FROM posts"), [(42, 1)])
        self.assertEqual(self.run_statement("SELECT name, total FROM views"), [("home", 1)])
        self.counter(*delete)
        self.assertEqual(self.run_statement("SELECT name, total FROM views"), [])
        self.table = "views"
        self.sync(code=3)
        self.run_statement("UPDATE views_sync")
        self.sync()
        self.sql("DROP TABLE views")

    def check_merging_by_hand(self) -> None:
        self.run_statement("CREATE TABLE views")
        for total, epoch, n, incarnation, stored in (
                (5, 0, 1, "f" * 16, 5), (9, 0, 3, "f" * 16, 9), (7, 0, 2, "f" * 16, 9),
                (1, 0, 4, "1" * 16, 9), (10, 1, 0, "1" * 16, 10)):
            self.run_statement("INSERT INTO views", post="a", total=total, epoch=epoch, n=n,
                               incarnation=incarnation)
            self.assertEqual(self.sql("SELECT total FROM views"), [(stored,)])

    def test_every_sql_statement_runs(self) -> None:
        self.unused = set(STATEMENTS)
        self.check_the_commands_and_their_tables()
        if ON_MARIADB:  # The page says that these are for the other two.
            self.take_statement("CREATE TABLE views")
            self.take_statement("INSERT INTO views")
        else:
            self.check_merging_by_hand()
        self.assertEqual(self.unused, set(), "add a check for each new statement")
