"""A table of totals behind a DB-API connection. The C library writes the SQL, and this runs it."""

import re
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any

from . import _native
from ._convert import choice, to_bytes
from ._errors import Outcome, Status, run, unwrap

_Cells = tuple[bytes | None, ...]

# Each takes the number of a parameter, from 1.
_PLACEHOLDERS = {
    "qmark": "?",
    "numeric": ":{}",
    "named": ":p{}",
    "format": "%s",
    "pyformat": "%s",
}

_DIALECTS = {"sqlite": 1, "postgresql": 2, "mysql": 3}
_DIALECT_OF_DRIVER = {
    **dict.fromkeys(["sqlite3", "pysqlite3"], "sqlite"),
    **dict.fromkeys(["psycopg", "psycopg2", "pg8000", "pgdb"], "postgresql"),
    **dict.fromkeys(["pymysql", "MySQLdb", "mysql", "mariadb"], "mysql"),
}

# A status, and the SQLSTATE or the error number, which tell more if there is one.
_Verdict = tuple[int, str | None, int]

_STATUS_OF_CLASS = {
    "DataError": Status.INVALID_ARGUMENT,
    "IntegrityError": Status.INVALID_ARGUMENT,
    "NotSupportedError": Status.MISMATCH,
    "ProgrammingError": Status.MISMATCH,
    "DatabaseError": Status.UNAVAILABLE,
    "InterfaceError": Status.UNAVAILABLE,
}
# sqlite3 raises OperationalError for these as for a lock, and before Python 3.11 gives no code.
_SQLITE_SCHEMA_FAULT = re.compile(
    "no such |has no column|ON CONFLICT clause|already exists|duplicate column|syntax error"
    "|readonly database|unknown database"
)


def _verdict_on(failure: Exception, dialect: str | None) -> _Verdict | None:
    """None if it is no DB-API error. Each driver has classes of its own, with the same names."""
    names = [each.__name__ for each in type(failure).__mro__]
    status = next((_STATUS_OF_CLASS[name] for name in names if name in _STATUS_OF_CLASS), None)
    if status is None:
        return None
    if dialect == "mysql":
        number = getattr(failure, "errno", None) or next(iter(failure.args), 0)
        return Status.UNAVAILABLE, None, number if isinstance(number, int) else 0
    state = getattr(failure, "pgcode", None) or getattr(failure, "sqlstate", None)
    is_schema_fault = "OperationalError" in names and _SQLITE_SCHEMA_FAULT.search(str(failure))
    return Status.MISMATCH if is_schema_fault else status, state or None, 0


def _driver_of(connection: object) -> str | None:
    """The name of the DB-API module that has made it."""
    modules = (each.__module__.partition(".")[0] for each in type(connection).__mro__)
    return next((name for name in modules if _paramstyle_of(name)), None)


def _paramstyle_of(driver: str | None) -> str | None:
    module = sys.modules.get("mysql.connector" if driver == "mysql" else driver or "")
    return getattr(module, "paramstyle", None)


def _cells(row: Any) -> _Cells:
    return tuple(
        cell if cell is None or isinstance(cell, bytes) else to_bytes(str(cell), "a cell")
        for cell in (row.values() if isinstance(row, Mapping) else row)
    )


class Table:
    """The totals of one family of counters, in SQLite, PostgreSQL, MariaDB or MySQL."""

    def __init__(
        self,
        connection: Any,
        name: str,
        *,
        key_column: str | None = None,
        total_column: str | None = None,
        recount_from: str | None = None,
        dialect: str | None = None,
        paramstyle: str | None = None,
    ) -> None:
        """Runs no statement.

        Args:
            connection: Of any DB-API driver, with or without autocommit. The table commits on it,
                so it must not be in a transaction when the table is used.
            name: "table" or "schema.table". A part with a dot in it goes in double quotes.
            key_column: With `total_column`, for a table of your own, whose rows are only updated.
            recount_from: Such as "post_likes.post_id": each total is its number of rows there.
            dialect: "sqlite", "postgresql" or "mysql". By default that of the connection's module.
            paramstyle: By default that of the connection's module.
        """
        driver = _driver_of(connection)
        self._dialect = dialect or _DIALECT_OF_DRIVER.get(driver or "")
        self._options = {
            "name": to_bytes(name, "name"),
            "dialect": self._dialect and choice(self._dialect, _DIALECTS, "dialect"),
            "key_column": key_column,
            "total_column": total_column,
            "recount_from": recount_from,
        }
        run("table_check", self._options, None)
        self._connection = connection
        self._style = paramstyle or _paramstyle_of(driver)
        if self._style is None:
            kind = type(connection).__name__
            raise TypeError(f"give the paramstyle of {kind}, or a DB-API connection")
        self._placeholder = choice(self._style, _PLACEHOLDERS, "paramstyle")
        # Held for each statement, and once more for the length of a transaction.
        self._mutex = threading.RLock()
        self._in_transaction = False

    def set_up(self) -> None:
        """Makes what is missing of caskit's own tables, with their columns and index."""
        statements = Statements(self)
        statements.unwrap(_native.run("shardcounter_table_set_up", statements.arguments()))

    def _driver_begins(self) -> bool:
        """Whether any statement opens a transaction. sqlite3 by default does so only for writes."""
        is_sqlite = hasattr(self._connection, "in_transaction")
        return getattr(self._connection, "autocommit", is_sqlite) is False

    def _check_idle(self) -> None:
        """A commit would take the program's own work with it, and a read could be out of date."""
        info = getattr(self._connection, "info", None)
        is_open = getattr(info, "transaction_status", 0) in (2, 3)
        if self._dialect == "mysql":  # PyMySQL has the server's flags, and Connector/Python this.
            is_open = getattr(self._connection, "server_status", 0) & 1 != 0
        if not self._driver_begins() or self._dialect == "mysql":
            is_open = is_open or getattr(self._connection, "in_transaction", False)
        if is_open:
            raise RuntimeError("the table's connection is in a transaction; commit it first")

    def _query(self, sql: str, parameters: tuple[str, ...] = ()) -> list[_Cells]:
        """The library writes %s for a parameter and %% for a percent sign."""
        numbers = range(1, len(parameters) + 1)
        if self._placeholder != "%s" or not parameters:
            sql %= tuple(map(self._placeholder.format, numbers))
        with closing(self._connection.cursor()) as cursor:
            if not parameters:
                cursor.execute(sql)
            elif self._style == "named":
                cursor.execute(sql, {f"p{number}": parameters[number - 1] for number in numbers})
            else:
                cursor.execute(sql, parameters)
            return list(map(_cells, cursor.fetchall())) if cursor.description else []

    def _query_alone(self, sql: str, parameters: tuple[str, ...]) -> list[_Cells]:
        try:
            rows = self._query(sql, parameters)
            self._connection.commit()
        except BaseException:
            with suppress(Exception):  # The connection is gone, as the first failure says.
                self._connection.rollback()
            raise
        return rows

    def _begin(self) -> None:
        if not self._driver_begins():
            self._query("BEGIN")
        self._mutex.acquire()
        self._in_transaction = True

    def _end(self, sql: str) -> None:
        """The library follows a COMMIT that fails with a ROLLBACK."""
        has_ended = sql == "ROLLBACK"
        try:
            if self._driver_begins():
                getattr(self._connection, sql.lower())()
            else:
                self._query(sql)
            has_ended = True
        finally:
            if has_ended:
                self._in_transaction = False
                self._mutex.release()

    def _execute(self, sql: str, parameters: tuple[str, ...]) -> list[_Cells]:
        with self._mutex:
            if self._in_transaction:
                if sql not in ("COMMIT", "ROLLBACK"):
                    return self._query(sql, parameters)
                self._end(sql)
            else:
                self._check_idle()
                if sql != "BEGIN":
                    return self._query_alone(sql, parameters)
                self._begin()
        return []


class Statements:
    """Runs the statements of one call, and keeps the driver's exception as the cause of its own."""

    def __init__(self, table: Table) -> None:
        if not isinstance(table, Table):
            raise TypeError(f"table must be a caskit.Table, not {type(table).__name__}")
        self._table = table
        self._failures: dict[str, Exception] = {}

    def arguments(self) -> tuple[object, ...]:
        return self._table._options, self._execute

    def _execute(
        self, sql: str, parameters: tuple[str, ...]
    ) -> tuple[_Verdict, bytes, list[_Cells]]:
        try:
            return (Status.OK, None, 0), b"", self._table._execute(sql, parameters)
        except Exception as failure:
            verdict = _verdict_on(failure, self._table._dialect)
            if verdict is None:
                raise
            message = str(failure).partition("\n")[0][:200]
            self._failures[message] = failure
            return verdict, message.encode(errors="backslashreplace"), []

    def unwrap(self, outcome: Outcome, convert: Callable[[Any], Any] | None = None) -> Any:
        failures, self._failures = self._failures, {}
        try:
            return unwrap(outcome, convert)
        except Exception as error:
            cause = next((each for text, each in failures.items() if text in outcome[1]), None)
            if cause is None or outcome[3] is not None:
                raise
            raise error from cause
