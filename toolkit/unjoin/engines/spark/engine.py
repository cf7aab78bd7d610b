"""Spark as an engine."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.base import DIGESTS, Engine
from unjoin.engines.spark.connection import SparkConnection
from unjoin.engines.spark.identity import identity
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    from unjoin.engines.coded import CodedTable
    from unjoin.engines.spark.analytics import SparkAnalytics


class SparkEngine(SparkConnection, Engine):
    shares_scans = True
    declares_keys = False

    def attach(self, other: Engine) -> AbstractContextManager[str] | None:
        if not isinstance(other, SparkEngine) or self._server != other._server:
            return None
        [(own_catalog, _)], [(catalog, database)] = (
            each.query("SELECT current_catalog(), current_database()") for each in (self, other)
        )
        return nullcontext(database) if own_catalog == catalog else None

    @property
    def _server(self) -> object:
        return self._address.server if self._address else self.session

    def _introspect(self) -> Sequence[Table]:
        from unjoin.engines.spark.catalog import introspect

        return introspect(self)

    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        from unjoin.engines.spark.reading import read

        return read(self, table, table.columns if columns is None else tuple(map(table.column, columns)), rows)

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        return identity(column, value)

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr:
        # Not the grouped column itself: a -0.0 comes out of GROUP BY as 0.0.
        return value if self.identity(column, value) == [value] else sql.call("first", value)

    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        # xxhash64 passes over a NULL, and so could not tell (1, NULL) from (NULL, 1).
        hashed = sql.call("xxhash64", *terms, *(sql.is_null(term.copy()) for term in terms))
        return sql.call("pmod", hashed, sql.literal(DIGESTS))

    @cached_property
    def analytics(self) -> SparkAnalytics:
        from unjoin.engines.spark.analytics import SparkAnalytics

        return SparkAnalytics(self)
