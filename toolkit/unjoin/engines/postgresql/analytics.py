"""Regression on PostgreSQL, where a cast that fails is an error and not a NULL."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Analytics, double, everything
from unjoin.engines.postgresql.connection import PostgresqlConnection
from unjoin.schema import Column, Kind
from unjoin.sql import cast

_NUMBER = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})? *$"
_ONE_ORDER = (
    "SELECT set_config('max_parallel_workers_per_gather', '0', true), set_config('synchronize_seqscans', 'off', true)"
)


class PostgresqlAnalytics(Analytics):
    engine: PostgresqlConnection
    writing_functions = (
        r"nextval|setval|set_config|lo_\w+|lowrite|dblink\w*|\w+_to_xml\w*|ts_stat|ts_rewrite"
        r"|pg_(?!typeof|column_size|input_is_valid)\w+"
    )
    cast_example = "CAST({} AS float8)"

    def describe(self, query: exp.Expr) -> Sequence[Column]:
        nothing = everything(query).limit(0)
        with self.engine.reading():
            described = self.engine.driver.execute(self.engine.render(nothing).encode()).description or ()
        names = (sql.call("format_type", sql.literal(column.type_code), exp.Null()) for column in described)
        [types] = self.engine.query(sql.select(*names))
        return [
            Column(column.name, declared, datatype.kind, datatype=datatype)
            for column, declared, datatype in zip(described, types, map(self.engine.datatype, types), strict=True)
        ]

    def number(self, value: exp.Expr, kind: Kind) -> exp.Expr:
        if kind is Kind.TEXT:
            text = self.label(value)
            return sql.case(exp.RegexpLike(this=exp.Paren(this=text), expression=sql.literal(_NUMBER)), double(text))
        # Neither a boolean nor money can be cast straight to a double.
        steps = {Kind.BOOLEAN: "integer", Kind.DECIMAL: "numeric"}
        return double(cast(value, steps[kind]) if kind in steps else value)

    def level(self, value: exp.Expr, kind: Kind) -> exp.Expr:
        # Money has no arithmetic of its own.
        return super().level(cast(value, "numeric") if kind is Kind.DECIMAL else value, kind)

    @contextmanager
    def repeatable(self, query: exp.Select) -> Iterator[None]:
        """Until the snapshot ends, no scan has workers, or starts where another has got to."""
        self.engine.query(_ONE_ORDER)
        yield

    def label(self, value: exp.Expr) -> exp.Expr:
        return exp.Collate(this=sql.as_text(value), expression=sql.name("C"))
