"""Shields a PostgreSQL table from look-ups of e-mail addresses that it does not have.

The table is `CREATE TABLE users (email text PRIMARY KEY)`. docs/shield.md explains the steps.
"""

from collections.abc import Iterator
from contextlib import closing

import psycopg2

import caskit


class Users:
    def __init__(self, client: caskit.Client, url: str, capacity: int = 1_000_000) -> None:
        self.url = url
        self.database = psycopg2.connect(url)
        self.emails = caskit.BloomFilter(
            client, "users", capacity=capacity, error_rate=0.01, source=self.all_emails
        )

    def all_emails(self) -> Iterator[str]:
        with closing(psycopg2.connect(self.url)) as own:
            with own, own.cursor() as cursor:  # Waits for inserts that have yet to commit.
                cursor.execute("SET LOCAL lock_timeout = '2s'; LOCK TABLE users IN SHARE MODE")
            with own.cursor("scan") as rows:
                rows.execute("SELECT email FROM users")
                yield from (email for (email,) in rows)

    def insert(self, email: str) -> None:
        with self.database, self.database.cursor() as cursor:
            cursor.execute("INSERT INTO users VALUES (%s)", (email,))
            self.emails.add(email)  # If this raises, the insert is rolled back.

    def exists(self, email: str) -> bool:
        if not self.emails.may_contain(email):
            return False
        with self.database, self.database.cursor() as cursor:
            cursor.execute("SELECT 1 FROM users WHERE email = %s", (email,))
            return cursor.fetchone() is not None
