"""An open PostgreSQL database: its transactions and its statements."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, cast

from sqlalchemy.exc import DBAPIError

from unjoin.engines.connection import Connection, Row, Statement
from unjoin.engines.postgresql import login
from unjoin.engines.postgresql.types import Types, user_types
from unjoin.engines.versions import OLDEST, require_version
from unjoin.errors import UnjoinError
from unjoin.schema import DataType

if TYPE_CHECKING:
    import psycopg


SETTINGS = {
    "standard_conforming_strings": "on",
    # Text must tell values apart, and read back as the same value.
    "extra_float_digits": "3",
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "bytea_output": "hex",
    # Fail, rather than draw conclusions from the rows that a policy lets through.
    "row_security": "off",
    # The planner expects one row from a join on many columns, and would then loop over all of them.
    "enable_nestloop": "off",
    "jit": "off",
    # Or a scan would begin where another session's last ended, and examples would change from run to run.
    "synchronize_seqscans": "off",
}
"""Set for each transaction, never for the session, which a pooler may hand to someone else."""

_SET_LOCAL = "; ".join(f"SET LOCAL {name} = {value}" for name, value in SETTINGS.items())


class PostgresqlConnection(Connection):
    name = "PostgreSQL"
    dialect = "postgres"
    _begin = f"BEGIN; {_SET_LOCAL}"

    def __init__(self, url: str, memory_limit: int | None = None) -> None:
        self.memory_limit = memory_limit
        parsed = login.parse(url)
        self.label = login.label_of(parsed)
        self.connection = login.connect(parsed)
        self.driver = cast("psycopg.Connection[Row]", self.connection.connection.driver_connection)
        self._is_reading = self._is_writing = False
        self._cursors = itertools.count()
        try:
            found = (self.driver.info.parameter_status("server_version") or "").partition(" ")[0]
            require_version(f"{self.label} runs PostgreSQL", found, OLDEST["PostgreSQL"], "upgrade the server")
        except UnjoinError:
            self.close()
            raise

    def close(self) -> None:
        self.connection.invalidate()  # unlike close(), this says nothing to a server that may be gone

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the driver's errors into ours."""
        import psycopg

        try:
            yield
        except (psycopg.Error, DBAPIError) as error:
            cause = cast(psycopg.Error, error.orig) if isinstance(error, DBAPIError) else error
            if self._is_reading:  # an error aborts the transaction; this revives it, with its snapshot
                with suppress(psycopg.Error):
                    self.driver.execute("ROLLBACK TO unjoin")
            if self.connection.invalidated and not self.driver.broken:
                raise UnjoinError(f"{self.label} has been closed; keep it open until the work is done") from None
            raise login.failure(self.label, cause, is_lost=self.driver.closed, is_writing=self._is_writing) from cause

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Run inside the open transaction, or else in a read-only one."""
        if self._is_reading or self._is_writing:
            with self.translating():
                yield
            return
        try:
            with self.translating():
                self.driver.execute(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SET_LOCAL}; SAVEPOINT unjoin")
                self._is_reading = True
                yield
        finally:
            self._is_reading = False
            self.rollback()

    @contextmanager
    def _snapshot(self) -> Iterator[None]:
        self.forget_catalog()
        with self.reading():
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        was_writing, self._is_writing = self._is_writing, True
        try:
            yield
        finally:
            self._is_writing = was_writing
            self.forget_catalog()

    def rollback(self) -> None:
        with suppress(UnjoinError), self.translating():  # a lost connection has rolled back already
            self.driver.rollback()

    @property
    def default_schema(self) -> str:
        return str(self.scalar("SELECT current_schema()"))

    def forget_catalog(self) -> None:
        super().forget_catalog()
        self.__dict__.pop("types", None)

    @cached_property
    def types(self) -> Types:
        return user_types(self)

    def datatype(self, declared: str) -> DataType:
        return self.types.datatype(declared)

    def query(self, query: Statement) -> list[Row]:
        with self.reading():  # not through a cursor, for which the server would use only one process
            return self.driver.execute(self.render(query).encode()).fetchall()

    def look_up(self, *queries: str) -> list[list[Row]]:
        """The rows of some queries on one table's entries in the catalog, in one round trip.

        Without nested loops, each of their joins would read the entries of every table.
        """
        statements = ["SET LOCAL enable_nestloop = on", *queries, "SET LOCAL enable_nestloop = off"]
        with self.reading():
            cursor = self.driver.execute(";".join(statements).encode())
            return [cursor.fetchall() for _ in queries if cursor.nextset()]

    def stream(self, query: Statement, size: int = 4096) -> Generator[list[Row]]:
        name = f"unjoin_{next(self._cursors)}"
        with self.reading(), self.driver.cursor(name, withhold=self._is_writing) as cursor:
            cursor.execute(self.render(query).encode())
            while batch := cursor.fetchmany(size):
                yield batch

    def execute(self, statement: Statement) -> None:
        with self.reading():
            self.driver.execute(self.render(statement).encode())
