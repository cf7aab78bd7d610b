"""DuckDB as an engine."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.base import Engine
from unjoin.engines.duckdb import identity
from unjoin.engines.duckdb.catalog import expanded, introspect
from unjoin.engines.duckdb.connection import DuckdbConnection
from unjoin.schema import Catalog, Column, Table
from unjoin.storage.paths import copy_held, create_like

if TYPE_CHECKING:
    from unjoin.engines.coded import CodedTable
    from unjoin.engines.duckdb.analytics import DuckdbAnalytics

_SHARE_WHILE_READING = 0.6
"""Of DuckDB's memory, for a query whose rows are read. It fills that while they wait outside it to be coded."""


class DuckdbEngine(DuckdbConnection, Engine):
    has_btrees = False
    shares_memory = True

    def copy_to(self, path: Path) -> None:
        for suffix in ("", ".wal"):
            source, copy = Path(f"{self._location}{suffix}"), Path(f"{path}{suffix}")
            if source.exists():
                create_like(copy, self.path)
                copy_held(source, copy)
        if Path(f"{path}.wal").exists():
            with DuckdbEngine(path) as engine, engine.writing():
                engine.execute("CHECKPOINT")

    def attach(self, other: Engine) -> AbstractContextManager[str] | None:
        if not isinstance(other, DuckdbEngine) or not other.is_database:
            return None
        if other._location == self._location:
            return nullcontext(self.scalar("SELECT current_database()"))
        return None if other.is_shared else self.attached(sql.literal(other._location), "(READ_ONLY)")

    @property
    def cost_of_attaching(self) -> int:
        """DuckDB opens the file again, and copies a parent's definition for each foreign key that refers to it."""
        return sum(len(table.foreign_keys) for table in self.catalog.tables)

    @property
    def bare_catalog(self) -> Catalog:
        if "catalog" in self.__dict__ or not self.is_database:
            return self.catalog
        # Listing constraints or triggers takes longer than reading a small table, even where there are none.
        return Catalog(self.label, self._current(introspect(self, bare=True)), self.default_schema)

    def _introspect(self) -> Sequence[Table]:
        return self._current(introspect(self))

    def _current(self, tables: Sequence[Table]) -> tuple[Table, ...]:
        """Not while writing, when a broken view would abort the transaction. A data file's view is new."""
        return tuple(expanded(self, table) if self.is_database and not self._is_writing else table for table in tables)

    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        from unjoin.engines.duckdb.reading import read

        chosen = table.columns if columns is None else tuple(map(table.column, columns))
        return self._frugally(lambda: read(self, table, chosen, rows), _SHARE_WHILE_READING if rows else 1)

    def longest_row(self, table: Table, columns: Sequence[Column]) -> float:
        """A stored table's statistics have the longest string of each column, and nothing of a nested value."""
        if table.type != "table" or table.query or not self.is_database:
            return math.inf
        asked = (sql.call("stats", sql.column(column.name, "t")) for column in columns)
        [found] = self.query(sql.rows_of(sql.source(table, "t"), None, *asked).limit(1, copy=False))
        return sum((each or {}).get("max_string_length", math.inf) for each in found)

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        return identity.identity(column, value)

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr:
        return identity.representative(column, value)

    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        mixed = sql.call("hash", sql.call("hash", *terms))  # the inner hash of several terms is not well mixed
        return exp.cast(exp.BitwiseRightShift(this=mixed, expression=sql.literal(2)), "bigint", copy=False)

    @cached_property
    def analytics(self) -> DuckdbAnalytics:
        from unjoin.engines.duckdb.analytics import DuckdbAnalytics

        return DuckdbAnalytics(self)
