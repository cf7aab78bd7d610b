"""An open database: its transactions, its catalog and its statements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

from sqlglot import ErrorLevel, Generator, exp

from unjoin import sql
from unjoin.errors import QueryError, UnjoinError
from unjoin.runtime.memory import machine_memory
from unjoin.schema import Catalog, DataType, Table, TableName

Row = tuple[Any, ...]
Statement = exp.Expr | str

_COUNTED_AT_ONCE = 50
_LIBRARIES = 200 * 10**6
"""Bytes, with what their allocators keep after it is freed."""


class Connection(ABC):
    """One open database. It is read-only except inside `writing()`, and every failure is an `UnjoinError`."""

    name: str
    """The class's, in lower case, is that of its package. A source goes by its format instead."""
    dialect: ClassVar[str]
    """sqlglot's name for it."""

    label: str
    """The database as messages name it. Never holds a password."""
    path: Path | None = None
    """The file, for an engine that keeps a database in one."""
    is_database: ClassVar[bool] = True
    """False for a source such as a CSV file, which no script can migrate: `copy_to` makes a database of it."""
    is_loaded: bool = False
    """Whether it is a database that has just been made of such a source."""
    is_shared: bool = False
    """Whether the program's own connection holds the file, which no other database can then attach."""
    memory_limit: int | None = None
    """In bytes, for the whole process, if the user has set one."""
    threads: int | None = None
    """The most threads that read it, if not one for each processor."""

    _counts: dict[TableName | exp.Expr, int] | None = None
    """The tables counted in this snapshot; None outside one."""

    @property
    def arguments(self) -> tuple[str, ...]:
        """What a command is given to open it."""
        return (self.label,)

    @property
    def files(self) -> tuple[Path, ...]:
        """The user's files that it reads: none for a server, or for tables in Python."""
        return (self.path,) if self.path else ()

    @property
    def room(self) -> int:
        """The bytes that rows read from here may take. As many are left for an engine in this process."""
        return int(0.4 * (self.memory_limit or machine_memory()))

    @property
    def room_to_search(self) -> int:
        """As `room`, less what a low limit cannot spare: Python and its libraries take as much under any."""
        limit = self.memory_limit
        return min(self.room, max(limit // 5, (limit - _LIBRARIES) // 2)) if limit else self.room

    # Transactions

    @abstractmethod
    def close(self) -> None: ...

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """See one state of the catalog and the rows throughout. Each verb runs in one; they nest."""
        if self._counts is not None:
            yield
            return
        with self._snapshot():
            self._counts = {}
            try:
                yield
            finally:
                self._counts = None

    @abstractmethod
    def _snapshot(self) -> AbstractContextManager[None]:
        """Hold a read transaction, and forget the catalog if it may have changed."""

    @contextmanager
    def limited_to(self, threads: int | None) -> Iterator[None]:
        """Work on at most so many threads of this process."""
        before, self.threads = self.threads, threads
        try:
            yield
        finally:
            self.threads = before

    def writing(self) -> AbstractContextManager[None]:
        """Allow writes, in autocommit mode, and forget the catalog afterwards. Not inside a snapshot."""
        raise UnjoinError(f"unjoin only reads {self.label}; use a SQLite, DuckDB or PostgreSQL database to write")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write everything inside, DDL included, or nothing."""
        with self.writing():
            self.execute(self._begin)
            try:
                yield
            except BaseException:
                self.rollback()
                raise
            self.execute("COMMIT")

    _begin: ClassVar[str] = "BEGIN"

    def rollback(self) -> None:
        """End the open transaction, if there is one."""
        self.execute("ROLLBACK")

    @contextmanager
    def attached(self, location: exp.Expr, options: str = "") -> Iterator[str]:
        """The ATTACH statement that the file engines share."""
        alias = "unjoin attached"
        self.execute(f"ATTACH {self.render(location)} AS {self.render(sql.name(alias))} {options}")
        try:
            yield alias
        finally:
            self.execute(f"DETACH {self.render(sql.name(alias))}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Catalog

    @cached_property
    def catalog(self) -> Catalog:
        tables = sorted(self._introspect(), key=lambda table: (table.name.schema, table.name.name))
        tables = [replace(table, internal=True) if table.holds_odd_cells else table for table in tables]
        return Catalog(self.label, tuple(tables), self.default_schema)

    @property
    def default_schema(self) -> str:
        return "main"

    @property
    def bare_catalog(self) -> Catalog:
        """For reading rows only: its tables may lack their constraints, indexes and triggers."""
        return self.catalog

    @abstractmethod
    def _introspect(self) -> Sequence[Table]: ...

    @abstractmethod
    def datatype(self, declared: str) -> DataType:
        """A type, given as the catalog would spell it."""

    def forget_catalog(self) -> None:
        self.__dict__.pop("catalog", None)

    def provide_row_ids(self, table: Table) -> None:  # noqa: B027
        """Make sure that a query can name the ids of a table's rows. A stored table has them already."""

    # Statements

    @property
    def is_from_files(self) -> bool:
        """Whether its tables are new, so that no program reads them yet and nobody has chosen their names."""
        return self.is_loaded or not self.is_database

    def render(self, statement: Statement, *, pretty: bool = False, copy: bool = True) -> str:
        """Write a syntax tree in this engine's dialect. That changes it, so only a tree that is spent needs no copy."""
        if isinstance(statement, str):
            return statement
        statement = statement.copy() if copy else statement
        for text in statement.find_all(exp.Var) if pretty else ():  # or a quoted line break in it would be indented
            text.set("this", text.name.replace("\n", Generator.SENTINEL_LINE_BREAK))
        return statement.sql(self.dialect, copy=False, pretty=pretty, unsupported_level=ErrorLevel.RAISE)

    def quoted(self, table: TableName) -> str:
        return _quoted(table, self.dialect)

    def every_row(self, table: Table, values: str = "*") -> str:
        """As text, since building and writing a tree takes longer than reading a small table."""
        return f"SELECT {values} FROM {self.render(sql.source(table, 't')) if table.query else self.quoted(table.name)}"

    @abstractmethod
    def stream(self, query: Statement, size: int = 4096) -> Iterator[list[Row]]:
        """Run a query and give its rows in batches."""

    @abstractmethod
    def execute(self, statement: Statement) -> None:
        """Run one statement for its effect."""

    def query(self, query: Statement) -> list[Row]:
        return [row for batch in self.stream(query) for row in batch]

    def scalar(self, query: Statement) -> Any:
        return self.query(query)[0][0]

    def count(self, table: Table) -> int:
        """A table's rows. Counting can take a full scan, so a snapshot does it once."""
        known, which = {} if self._counts is None else self._counts, table.query or table.name
        if which not in known:
            known[which] = int(self.scalar(self.every_row(table, "count(*)")))
        return known[which]

    def count_ahead(self, tables: Iterable[Table]) -> None:
        """In a snapshot, count many tables to a query: one query each would cost more than small tables do."""
        assert self._counts is not None
        waiting = [t for t in tables if t.type == "table" and not t.unreadable and t.name not in self._counts]
        for some in (waiting[i : i + _COUNTED_AT_ONCE] for i in range(0, len(waiting), _COUNTED_AT_ONCE)):
            with suppress(QueryError):  # `count` will tell which table fails
                [counts] = self.query("SELECT " + ", ".join(f"({self.every_row(t, 'count(*)')})" for t in some))
                self._counts |= {table.name: int(count) for table, count in zip(some, counts, strict=True)}


@lru_cache(maxsize=4096)
def _quoted(table: TableName, dialect: str) -> str:
    return ".".join(sql.name(part).sql(dialect, copy=False) for part in (*table.schemas, table.name))
