"""PostgreSQL as an engine."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.base import DIGESTS, Engine, Row
from unjoin.engines.postgresql import catalog, identity
from unjoin.engines.postgresql.connection import PostgresqlConnection
from unjoin.engines.postgresql.identity import LONGEST_KEY, bytewise
from unjoin.schema import Column, Family, Kind, Table

if TYPE_CHECKING:
    from unjoin.engines.coded import CodedTable
    from unjoin.engines.postgresql.analytics import PostgresqlAnalytics


class PostgresqlEngine(PostgresqlConnection, Engine):
    count_type = "bigint"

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

    def _introspect(self) -> Sequence[Table]:
        with self.reading():
            return catalog.introspect(self)

    def read(self, table: Table, columns: Sequence[str] | None = None, rows: exp.Query | None = None) -> CodedTable:
        from unjoin.engines.postgresql.reading import read

        return read(self, table, table.columns if columns is None else tuple(map(table.column, columns)), rows)

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]:
        return identity.identity(column, value)

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr:
        return identity.representative(column, value)

    def can_refer(self, child: Column, parent: Column) -> bool:
        families = {child.datatype.family, parent.datatype.family}
        return child.type == parent.type or families == {Family.INTEGER} or families <= {Family.TEXT, Family.VARCHAR}

    def not_distinct(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        # IS NOT DISTINCT FROM can only be a nested loop. Arrays hash and sort, and their NULLs are equal.
        return exp.EQ(this=exp.Array(expressions=[left]), expression=exp.Array(expressions=[right]))

    def digest(self, terms: Sequence[exp.Expr]) -> exp.Expr:
        text = bytewise(sql.as_text(sql.call("ROW", *terms)))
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
    def analytics(self) -> PostgresqlAnalytics:
        from unjoin.engines.postgresql.analytics import PostgresqlAnalytics

        return PostgresqlAnalytics(self)
