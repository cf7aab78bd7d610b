"""Regression on SQLite, where any column can hold text and arithmetic reads that text as 0."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sqlglot
from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Analytics, Codebooks, Columns, batch_rows, double, everything, present, real
from unjoin.engines.sqlite import packing
from unjoin.engines.sqlite.connection import SqliteConnection
from unjoin.schema import Column, Kind
from unjoin.sql import cast

_GLANCE = 1000
_JULIAN_1970 = 2440587.5
_HERON = """(
WITH RECURSIVE heron(square, root) AS (
    SELECT square, (1 + square) / 2 FROM (SELECT ? AS square)
    UNION ALL SELECT square, (root + square / root) / 2 FROM heron WHERE (root + square / root) / 2 < root
) SELECT min(root) FROM heron)"""


class SqliteAnalytics(Analytics):
    engine: SqliteConnection
    coerces_text = True
    writing_functions = "writefile|edit|load_extension"
    fetched_rows = 512  # so few stay in the cache, and are freed before they wake the garbage collector
    cast_example = "CAST({} AS REAL)"
    days_example = "julianday({})"

    def describe(self, query: exp.Expr) -> Sequence[Column]:
        with self.engine.translating():
            description = self.engine.driver.execute(self.engine.render(everything(query).limit(0))).description
        return [Column(name, "", Kind.ANY) for name, *_ in description]

    def number(self, value: exp.Expr, kind: Kind) -> exp.Expr:
        return sql.case(_is_number(value), double(value))

    def operand(self, value: exp.Expr) -> exp.Expr:
        return sql.case(_is_number(value), value)

    def settled(self, values: exp.Select) -> Kind:
        value = sql.column(values.named_selects[0], "t")
        types = [type(cell) for (cell,) in self.engine.query(everything(values).where(present(value)).limit(_GLANCE))]
        if 2 * types.count(str) > len(types):
            return Kind.TEXT
        return Kind.DECIMAL if int in types else Kind.FLOAT

    def gives_integers(self, values: exp.Select) -> bool:
        is_integer = sql.call("typeof", sql.column(values.named_selects[0], "t")).eq(sql.literal("integer"))
        return bool(self.engine.query(everything(values).where(is_integer).limit(1)))

    def days(self, value: exp.Expr) -> exp.Expr:
        is_text = sql.call("typeof", value).eq(sql.literal("text"))  # or a number would be read as a Julian day
        return sql.case(is_text, sql.call("julianday", value) - real(_JULIAN_1970))

    def square_root(self, value: exp.Expr) -> exp.Expr:
        """By Heron's method, since a client built without the math functions could not read a view that has sqrt."""
        root = sqlglot.parse_one(_HERON, self.engine.dialect)
        next(root.find_all(exp.Placeholder)).replace(value)
        return root

    def label(self, value: exp.Expr) -> exp.Expr:
        return exp.Collate(this=sql.as_text(value), expression=exp.var("BINARY"))

    def level(self, value: exp.Expr, kind: Kind) -> exp.Expr:
        if kind in (Kind.TEXT, Kind.INTEGER):
            return self.label(value)
        whole = cast(value, "INTEGER")
        is_real = sql.call("typeof", value).eq(sql.literal("real"))
        return self.label(sql.case(sql.all_of([is_real, whole.eq(value)]), whole, value))

    def typed(self, column: Column, text: str) -> exp.Expr:
        value = sql.literal(text)
        return sql.case(_is_number(value), cast(value, "NUMERIC"), value)

    def _batches(self, query: exp.Select, codebooks: Codebooks) -> Iterator[Columns]:
        if (rowid := packing.scanned_rowid(self.engine, query)) is None or codebooks:
            yield from super()._batches(query if rowid is None else query.order_by(rowid), codebooks)
            return
        width = len(query.expressions)
        packer = packing.packer(self.engine, query, [*map(self._unchecked, query.expressions)])
        for condition in packing.ranges(self.engine, query, rowid, 4 * batch_rows(width)):
            if (cells := packing.unpacked(self.engine, packer, condition)) is None:
                yield from super()._batches(query.where(condition).order_by(rowid), codebooks)
            else:
                yield cells.reshape(-1, width).T

    def _unchecked(self, value: exp.Expr) -> exp.Expr:
        """A column without the check that it holds a number, which packing makes itself."""
        column = value.find(exp.Column)
        return column if column and value == self.number(column.copy(), Kind.ANY) else value


def _is_number(value: exp.Expr) -> exp.Expr:
    """Comparing with a NUMERIC converts text only if all of it is a number, whereas CAST converts anything."""
    return cast(value.copy(), "NUMERIC").eq(value)
