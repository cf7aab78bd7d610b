"""Codes DuckDB's columns, one at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from sqlglot import exp

from unjoin import progress
from unjoin.engines import arrow, sql
from unjoin.engines.coded import CodedTable
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    from unjoin.engines.duckdb.engine import DuckdbEngine

_WHOLE_IN_ARROW = re.compile(
    r"U?(TINY|SMALL|BIG)INT|U?INTEGER|BOOLEAN|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|VARCHAR|BLOB|DATE|TIME|TIMESTAMP.*[^\]]"
)


def read(engine: DuckdbEngine, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    source = sql.subquery(rows, "t") if rows else sql.table(table.name, "t")
    query = sql.select(*(_flat(engine, column) for column in columns) if columns else [sql.literal(1)]).from_(source)
    with progress.task(f"Reading {table.name}", len(columns)) as advance, engine.translating():
        data = engine.driver.sql(engine.render(query)).to_arrow_table()
        codes = np.empty((len(columns), data.num_rows), np.int32)
        coded = []
        for column, values, own_codes in zip(columns, data.columns, codes, strict=False):
            value = sql.column(column.name, "t")
            exact = value in engine.identity(column, value)
            coded.append(arrow.code(column, values, own_codes, exact=exact))
            advance(1)
    return CodedTable(tuple(coded), codes)


def _flat(engine: DuckdbEngine, column: Column) -> exp.Expr:
    """The column as it is where Arrow holds it whole, or else its identity as text."""
    value = sql.column(column.name, "t")
    if _WHOLE_IN_ARROW.fullmatch(column.type):
        return value
    terms = engine.identity(column, value)
    return sql.as_text(terms[0] if len(terms) == 1 else exp.Array(expressions=terms))
