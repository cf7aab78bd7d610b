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

from unjoin import progress, sql
from unjoin.engines.base import Engine
from unjoin.engines.duckdb.connection import SETTINGS
from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.engines.sqlite.loading import load
from unjoin.errors import QueryError, UnjoinError
from unjoin.paths import copy_permissions, create_like
from unjoin.schema import Column, Kind, Table
from unjoin.sources.delimited import load_cells
from unjoin.sources.inference import infer, is_plain_number
from unjoin.sources.layout import layout_of
from unjoin.text import fresh, listed

_SQLITE_SUFFIXES = (".sqlite", ".sqlite3", ".db", ".db3")
_DUCKDB_SUFFIXES = (".duckdb", ".ddb")
_CELLS = "unjoin/cells"  # no file's stem has a slash
_NUMBER_OR_TEXT = sql.declared_type("UNION(i BIGINT, r DOUBLE, t VARCHAR)")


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
            columns = tuple(map(self._for_sqlite, table.columns))
            with SqliteEngine(path) as copy, copy.transaction():
                load(copy, self._table, [column.type for column in columns], self, replace(table, columns=columns))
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

    def _for_sqlite(self, column: Column) -> Column:
        """The column with a declared type under which SQLite changes none of its values."""
        declared = column.type if column.type in ("BOOLEAN", "BLOB", "DATE", "TIMESTAMP") else "TEXT"
        if column.type in ("FLOAT", "DOUBLE"):
            is_negative_zero = sql.as_text(sql.column(column.name, "t")).eq(sql.literal("-0.0"))
            declared = "" if self._has_row(is_negative_zero) else "REAL"
        elif column.kind is Kind.INTEGER:
            declared = "" if column.type in ("UBIGINT", "HUGEINT", "UHUGEINT") else "INTEGER"
        return replace(column, type=declared)

    def _has_row(self, condition: exp.Expr) -> bool:
        return bool(self.query(sql.select(sql.literal(1)).from_(sql.table(self._table, "t")).where(condition).limit(1)))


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
        layout = layout_of(self.path)
        cells = load_cells(self, self._file, layout, _CELLS)
        found = zip(layout.header.cells, cells, infer(self, _CELLS, cells, layout.separator), strict=True)
        values: dict[str, exp.Expr] = {}
        self._kinds: dict[str, Kind] = {}
        for number, (title, cell, outcome) in enumerate(found, 1):
            if not title and outcome is None:  # a separator at the end of each line
                continue
            name = fresh(title or f"column_{number}", values)
            values[name] = cell
            if isinstance(outcome, Kind):
                self._kinds[name] = outcome
            elif outcome:
                values[name] = exp.Cast(this=cell, to=sql.declared_type(outcome))
        typed = sql.select(*map(sql.aliased, values.values(), values)).from_(sql.table(_CELLS, "t"))
        self.execute(sql.create_as("TABLE", sql.table(self._table), typed))
        self.execute(exp.Drop(kind="TABLE", tables=[sql.table(_CELLS)]))

    def _introspect(self) -> Sequence[Table]:
        [table] = super()._introspect()
        columns = (replace(column, kind=self._kinds.get(column.name, column.kind)) for column in table.columns)
        return [replace(table, columns=tuple(columns))]

    def _for_sqlite(self, column: Column) -> Column:
        """NUMERIC keeps `22` an integer beside the real `14.6`, as no type of DuckDB's does."""
        is_numerals = self._kinds.get(column.name) is Kind.FLOAT
        if is_numerals and not self._has_row(is_plain_number(sql.column(column.name, "t")).not_()):
            return replace(column, type="NUMERIC", kind=Kind.DECIMAL)
        return super()._for_sqlite(column)

    def portable(self, column: Column, value: exp.Expr) -> exp.Expr:
        """A column of text that is asked for as decimals gives each plain number as the number."""
        if column.kind is not Kind.DECIMAL or column.name not in self._kinds:
            return super().portable(column, value)

        def as_member(declared: str) -> exp.Expr:
            member = exp.Cast(this=value.copy(), to=sql.declared_type(declared))
            return exp.Cast(this=member, to=_NUMBER_OR_TEXT.copy())

        number = exp.case().when(value.like("%.%"), as_member("DOUBLE")).else_(as_member("BIGINT"))
        return exp.case().when(is_plain_number(value), number).else_(as_member("VARCHAR"))
