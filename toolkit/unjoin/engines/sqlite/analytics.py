"""Regression on SQLite, where any column can hold text and arithmetic reads that text as 0."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Analytics, cast, double, everything, present, when
from unjoin.engines.sqlite.connection import SqliteConnection
from unjoin.schema import Column, Kind

_GLANCE = 1000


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
        return when(_is_number(value), double(value))

    def operand(self, value: exp.Expr) -> exp.Expr:
        return when(_is_number(value), value)

    def settled(self, values: exp.Select) -> Kind:
        value = sql.column(values.named_selects[0], "t")
        types = [type(cell) for (cell,) in self.engine.query(everything(values).where(present(value)).limit(_GLANCE))]
        if 2 * types.count(str) > len(types):
            return Kind.TEXT
        return Kind.DECIMAL if int in types else Kind.FLOAT

    def label(self, value: exp.Expr) -> exp.Expr:
        return exp.Collate(this=sql.as_text(value), expression=exp.var("BINARY"))

    def level(self, value: exp.Expr, kind: Kind) -> exp.Expr:
        if kind in (Kind.TEXT, Kind.INTEGER):
            return self.label(value)
        whole = cast(value, "INTEGER")
        is_real = sql.call("typeof", value).eq(sql.literal("real"))
        return self.label(when(sql.all_of([is_real, whole.eq(value)]), whole, value))

    def typed(self, column: Column, text: str) -> exp.Expr:
        value = sql.literal(text)
        return when(_is_number(value), cast(value, "NUMERIC"), value)


def _is_number(value: exp.Expr) -> exp.Expr:
    """Comparing with a NUMERIC converts text only if all of it is a number, whereas CAST converts anything."""
    return cast(value.copy(), "NUMERIC").eq(value)
