"""PostgreSQL: the transactions and the meaning of equality."""

from __future__ import annotations

import itertools
import operator
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, cast

from sqlalchemy.exc import DBAPIError
from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import DIGESTS, Engine, Row, Statement
from unjoin.engines.postgresql import catalog, connection
from unjoin.errors import UnjoinError
from unjoin.schema import Column, Kind, Table

if TYPE_CHECKING:
    import psycopg

    from unjoin.engines.coded import CodedTable
    from unjoin.engines.postgresql.analytics import PostgresqlAnalytics
    from unjoin.engines.postgresql.ddl import PostgresqlDdl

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
LONGEST_KEY = 800
"""In bytes. A B-tree refuses entries past 2,704, and a key may have several columns."""

_SET_LOCAL = "; ".join(f"SET LOCAL {name} = {value}" for name, value in SETTINGS.items())
_TRANSACTION_CONTROL = ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "ABORT")
_EQUAL_IS_IDENTICAL = re.compile(
    r"smallint|integer|bigint|boolean|bytea|uuid|date|numeric\(.*\)|timestamp(\(\d\))? with(out)? time zone"
    r"|time(\(\d\))? with(out)? time zone|inet|cidr|macaddr8?"
)
_STRING = re.compile(r"text|character varying(\(\d+\))?|character\(\d+\)")


class PostgresqlEngine(Engine):
    name = "PostgreSQL"
    dialect = "postgres"
    count_type = "bigint"
    _begin = f"BEGIN; {_SET_LOCAL}"

    def __init__(self, url: str, memory_limit: int | None = None) -> None:
        self.memory_limit = memory_limit
        parsed = connection.parse(url)
        self.label = connection.label_of(parsed)
        self.connection = connection.connect(parsed)
        self.driver = cast("psycopg.Connection[Row]", self.connection.connection.driver_connection)
        self._is_reading = self._is_writing = self._is_rehearsing = False
        self._cursors = itertools.count()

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
            raise connection.failure(
                self.label, cause, is_lost=self.driver.closed, is_writing=self._is_writing
            ) from cause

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

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """There is no file to copy, so scripts run in one transaction that is never committed."""
        with self.transaction():
            self._is_rehearsing = True
            try:
                yield
            finally:
                self._is_rehearsing = False
                self.rollback()

    def rollback(self) -> None:
        if self._is_rehearsing:
            return
        with suppress(UnjoinError), self.translating():  # a lost connection has rolled back already
            self.driver.rollback()

    def has_same_rows(self, table: Table, other: Engine, twin: Table) -> bool:
        """Each server sorts its rows' text, and the two lists are compared here as they arrive."""
        if not isinstance(other, PostgresqlEngine):
            return False
        other._adopt_time_zone(self)
        with closing(self._sorted_texts(table)) as ours, closing(other._sorted_texts(twin)) as theirs:
            return all(itertools.starmap(operator.eq, itertools.zip_longest(ours, theirs)))

    def _adopt_time_zone(self, other: PostgresqlEngine) -> None:
        """Until the snapshot ends. The text of a moment depends on it, at any depth of an array or a range."""
        ours, theirs = (each.driver.info.parameter_status("TimeZone") for each in (self, other))
        if ours != theirs:
            self.query(sql.select(sql.call("set_config", sql.literal("TimeZone"), sql.literal(theirs), exp.true())))

    def _sorted_texts(self, table: Table) -> Generator[list[Row]]:
        return self.stream(f'SELECT ROW(t.*)::text COLLATE "C" FROM {self.quoted(table.name)} AS t ORDER BY 1')

    @property
    def default_schema(self) -> str:
        return str(self.scalar("SELECT current_schema()"))

    def _introspect(self) -> Sequence[Table]:
        with self.reading():
            return catalog.introspect(self)

    def forget_catalog(self) -> None:
        super().forget_catalog()
        self.__dict__.pop("types", None)

    @cached_property
    def types(self) -> catalog.Types:
        return catalog.user_types(self)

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
        text = self.render(statement)
        if self._is_rehearsing and lexing.tokenize(text, self.ddl.lexicon)[0].keyword in _TRANSACTION_CONTROL:
            return
        with self.reading():
            self.driver.execute(text.encode())

    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        from unjoin.engines.postgresql.reading import read

        return read(self, table, table.columns if columns is None else tuple(map(table.column, columns)), rows)

    def equals_exactly(self, column: Column) -> bool:
        """Whether `=` holds only between identical values, whatever the column may come to hold."""
        base = self.types.base(column.type)
        if _STRING.fullmatch(base):
            return column.governed and not column.collation  # only a named collation can be nondeterministic
        return base in self.types.enums or bool(_EQUAL_IS_IDENTICAL.fullmatch(base))

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        base = self.types.base(column.type)
        if base != column.type:  # an array of a domain does not compare with an array of its base type
            value = exp.Cast(this=value, to=sql.declared_type(base))
        if self.equals_exactly(column):
            return [value]
        if _STRING.fullmatch(base):
            return [_bytewise(value)]
        if base == "bpchar":
            return [_bytewise(value), sql.call("octet_length", value.copy())]
        if base == "numeric":
            return [value, sql.call("scale", value.copy())]
        if column.kind is Kind.FLOAT:
            return [value, exp.Paren(this=sql.call("atan2", value.copy(), sql.literal(-1)) < 0)]
        return [_bytewise(sql.as_text(value))]

    @staticmethod
    def is_compared_as_text(term: exp.Expr) -> bool:
        """Whether an identity term is a value's text rather than the value."""
        return isinstance(term.this, exp.Cast) and term.this.is_type("text")

    def not_distinct(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        # IS NOT DISTINCT FROM can only be a nested loop. Arrays hash and sort, and their NULLs are equal.
        return exp.EQ(this=exp.Array(expressions=[left]), expression=exp.Array(expressions=[right]))

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr:
        grouped = self.identity(column, value)[0]
        if self.is_compared_as_text(grouped):
            # There is no any_value() before version 16, but every type reads its own text back.
            return exp.Cast(this=exp.Min(this=grouped), to=sql.declared_type(self.types.base(column.type)))
        return grouped

    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        text = _bytewise(sql.as_text(sql.call("ROW", *terms)))
        return exp.Paren(
            this=exp.BitwiseAnd(
                this=sql.call("hashtextextended", text, sql.literal(0)), expression=sql.literal(DIGESTS - 1)
            )
        )

    def unkeyable(self, column: Column, value: exp.Expr) -> exp.Expr | None:
        if column.kind in (Kind.INTEGER, Kind.FLOAT, Kind.BOOLEAN, Kind.TEMPORAL):
            return None
        return sql.call("octet_length", sql.as_text(value)) > LONGEST_KEY

    @cached_property
    def ddl(self) -> PostgresqlDdl:
        from unjoin.engines.postgresql.ddl import PostgresqlDdl

        return PostgresqlDdl(self)

    @cached_property
    def analytics(self) -> PostgresqlAnalytics:
        from unjoin.engines.postgresql.analytics import PostgresqlAnalytics

        return PostgresqlAnalytics(self)


def _bytewise(text: exp.Expr) -> exp.Expr:
    return exp.Collate(this=text, expression=sql.name("C"))
