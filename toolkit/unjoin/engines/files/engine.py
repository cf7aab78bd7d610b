"""A data file as a read-only database, and its conversion to a real one."""

import re
import stat
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import duckdb
from sqlglot import exp

from unjoin import progress
from unjoin.engines import sql
from unjoin.engines.base import Engine
from unjoin.engines.duckdb.engine import SETTINGS, DuckdbEngine
from unjoin.engines.files import delimited
from unjoin.engines.files.layout import layout_of
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.engines.sqlite.loading import load
from unjoin.errors import QueryError, UnjoinError
from unjoin.paths import copy_permissions, create_like
from unjoin.schema import Column, Kind, Table
from unjoin.text import listed

_SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3")
_DUCKDB_SUFFIXES = (".duckdb", ".ddb")


class FileEngine(DuckdbEngine):
    """One table, named after the file's stem, in a DuckDB database of its own in memory."""

    is_database = False
    declares_keys = False

    def __init__(self, path: Path, memory_limit: int | None = None) -> None:
        super().__init__(path, memory_limit)
        self._table = Path(re.sub(r"(?i)\.gz$", "", path.name)).stem
        # DuckDB reads *, ? and [ in a path as a pattern.
        self._file = sql.literal(re.sub(r"[*?\[]", r"[\g<0>]", self._location))
        try:
            with progress.task(f"Reading {path.name}"):
                self._load()
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _load(self) -> None: ...

    def _open(self, *, read_only: bool) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(":memory:", config=SETTINGS)

    def writing(self) -> NoReturn:
        raise UnjoinError(f"{self.label} is a data file, which is only read; make a database of it with normalize -o")

    def attach(self, other: Engine) -> None:
        return None

    def copy_to(self, path: Path) -> None:
        """Write a SQLite or a DuckDB file, as the path's extension says."""
        [table] = self.catalog.tables
        if path.suffix.lower() in _SQLITE_SUFFIXES:
            create_like(path, self.path)
            with SqliteEngine(path) as copy, copy.transaction():
                load(copy, self._table, [self._sqlite_type(table, column) for column in table.columns], self, table)
        elif path.suffix.lower() in _DUCKDB_SUFFIXES:
            with self.attached(sql.literal(str(path.resolve()))) as alias:
                copy_permissions(self.path, path, extra=stat.S_IWUSR)
                target = exp.Table(this=sql.name(self._table), db=sql.name(alias))
                self.execute(sql.create_as("TABLE", target, sql.select(exp.Star()).from_(sql.table(table.name))))
        else:
            raise UnjoinError(
                f"the output's extension must say what to make of {self.label}; "
                f"use one of {listed(_SQLITE_SUFFIXES + _DUCKDB_SUFFIXES)}"
            )

    def _sqlite_type(self, table: Table, column: Column) -> str:
        """A declared type under which SQLite changes none of the column's values."""
        if column.type in ("FLOAT", "DOUBLE"):
            is_negative_zero = sql.as_text(sql.column(column.name, "t")).eq(sql.literal("-0.0"))
            found = sql.select(sql.count()).from_(sql.table(table.name, "t")).where(is_negative_zero)
            return "" if self.scalar(found) else "REAL"
        if column.kind is Kind.INTEGER:
            return "" if column.type in ("UBIGINT", "HUGEINT", "UHUGEINT") else "INTEGER"
        return column.type if column.type in ("BOOLEAN", "BLOB", "DATE", "TIMESTAMP") else "TEXT"


class ParquetEngine(FileEngine):
    name = "Parquet"

    def _load(self) -> None:
        reader = sql.call("read_parquet", self._file, sql.option("hive_partitioning", False))
        try:
            self.execute(sql.create_as("VIEW", sql.table(self._table), sql.select(exp.Star()).from_(reader)))
        except QueryError as error:
            raise UnjoinError(f"{self.label} is damaged or truncated ({error.reason}); export it again") from error

    def _introspect(self) -> Sequence[Table]:
        [view] = super()._introspect()
        return [Table(view.name, tuple(replace(column, governed=True) for column in view.columns))]


class CsvEngine(FileEngine):
    name = "CSV"

    def _load(self) -> None:
        self._kinds = delimited.load(self, self._file, layout_of(self.path), self._table)

    def _introspect(self) -> Sequence[Table]:
        [table] = super()._introspect()
        columns = (replace(column, kind=self._kinds.get(column.name, column.kind)) for column in table.columns)
        return [replace(table, columns=tuple(columns))]
