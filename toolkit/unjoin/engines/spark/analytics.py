"""Regression on Spark, which makes every sum itself: only aggregates reach the driver."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Analytics, double, real
from unjoin.engines.spark.connection import SparkConnection
from unjoin.engines.spark.types import column_of
from unjoin.schema import Column
from unjoin.sql import cast


class SparkAnalytics(Analytics):
    engine: SparkConnection
    streams = False
    writing_functions = "(try_)?reflect|java_method"
    days_example = "unix_timestamp({}) / 86400"

    def describe(self, query: exp.Expr) -> Sequence[Column]:
        with self.engine.frame(query) as frame:
            return [column_of(field) for field in frame.schema.fields]

    def days(self, value: exp.Expr) -> exp.Expr:
        origin, moment = (cast(each, "TIMESTAMP_NTZ") for each in (sql.literal("1970-01-01"), value))
        return exp.Paren(this=double(sql.call("timestampdiff", exp.var("MICROSECOND"), origin, moment)) / real(864e8))

    def label(self, value: exp.Expr) -> exp.Expr:
        return sql.call("collate", sql.as_text(value), sql.literal("UTF8_BINARY"))
