"""Codes the rows that Spark sends to the driver as Arrow."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines import arrow
from unjoin.engines.coded import CodedTable
from unjoin.engines.spark.connection import SparkConnection
from unjoin.engines.spark.identity import identity
from unjoin.runtime import progress
from unjoin.schema import Column, Kind, Table

# JSON keeps only milliseconds unless it is told otherwise.
_JSON_OPTIONS = (
    *("timestampFormat", "yyyy-MM-dd HH:mm:ss.SSSSSSXXX"),
    *("timestampNTZFormat", "yyyy-MM-dd HH:mm:ss.SSSSSS"),
    *("ignoreNullFields", "false"),
)


def read(engine: SparkConnection, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    source = sql.subquery(rows, "t") if rows else sql.source(table, "t")
    values: list[exp.Expr] = [sql.aliased(_flat(column), f"c{number}") for number, column in enumerate(columns)]
    query = sql.select(*values or [sql.literal(1)]).from_(source)
    with progress.task(f"Reading {table.name}"), engine.frame(query) as frame:
        data = frame.toArrow()
    codes = np.empty((len(columns), data.num_rows), np.int32)
    coded = []
    for column, own_values, own_codes in zip(columns, data.columns, codes, strict=False):
        value = sql.column(column.name, "t")
        coded.append(arrow.code(column, own_values, own_codes, exact=value in identity(column, value)))
    return CodedTable(tuple(coded), codes)


def _flat(column: Column) -> exp.Expr:
    """The column as it is where Arrow holds it flat, or else its identity as JSON."""
    value = sql.column(column.name, "t")
    if column.kind is not Kind.OTHER:
        return value
    terms = exp.Array(expressions=identity(column, value.copy()))
    listed = sql.call("to_json", terms, sql.call("map", *map(sql.literal, _JSON_OPTIONS)))
    # to_json takes no scalar, hence the array. Its brackets would show in reports.
    text = sql.call("regexp_extract", listed, sql.literal("(?s).(.*)."), sql.literal(1))
    return exp.case().when(sql.is_null(value), exp.Null()).else_(text)
