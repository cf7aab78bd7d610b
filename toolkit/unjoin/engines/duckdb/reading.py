"""Codes DuckDB's columns, a batch of rows at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import duckdb
import numpy as np
import pyarrow as pa
from sqlglot import exp

from unjoin import progress
from unjoin.engines import arrow, sql
from unjoin.engines.coded import CodedColumn, CodedTable
from unjoin.parallel import Crew
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    from unjoin.engines.duckdb.engine import DuckdbEngine

_WHOLE_IN_ARROW = re.compile(
    r"U?(TINY|SMALL|BIG)INT|U?INTEGER|BOOLEAN|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)|VARCHAR|BLOB|DATE|TIME|TIMESTAMP.*[^\]]"
)
_CAUSES = {
    "INTERRUPT": duckdb.InterruptException,
    "OUT OF MEMORY": duckdb.OutOfMemoryException,
    "IO": duckdb.IOException,
}
_BATCH_CELLS = 1 << 20
_LEAST_BATCH_ROWS = 1 << 13
_WORTH_THREADS = 1 << 16


def read(engine: DuckdbEngine, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    source = sql.subquery(rows, "t") if rows else sql.table(table.name, "t")
    values = [_flat(engine, column) for column in columns]
    query = engine.render(sql.select(*values or [sql.literal(1)]).from_(source))
    expected = engine.count(table) if table.type == "table" and not rows else None
    coders = [arrow.Coder() for _ in columns]
    is_small = expected is not None and expected * len(columns) < _WORTH_THREADS
    total = 0
    with Crew(1 if is_small else None) as crew, progress.task(f"Reading {table.name}", expected) as advance:
        for batch in _batches(engine, query, max(_LEAST_BATCH_ROWS, _BATCH_CELLS // (len(columns) + 1))):
            crew.map(lambda pair: pair[0].add(arrow.hashable(pair[1])), list(zip(coders, batch.columns, strict=False)))
            total += batch.num_rows
            advance(batch.num_rows)
        codes = np.empty((len(columns), total), np.int32)
        types = batch.schema.types

        def finish(position: int) -> CodedColumn:
            column, coder = columns[position], coders[position]
            distinct = coder.distinct()
            coder.tape.unwind(codes[position])
            value = sql.column(column.name, "t")
            return arrow.described(column, distinct, types[position], exact=value in engine.identity(column, value))

        return CodedTable(tuple(crew.map(finish, range(len(columns)))), codes)


def _batches(engine: DuckdbEngine, query: str, size: int) -> Iterator[pa.RecordBatch]:
    """A query's rows, in one batch at least."""
    with engine.translating(), engine.driver.sql(query).to_arrow_reader(size) as reader:
        batch = None
        try:
            for batch in reader:
                yield batch
        except OSError as error:  # how Arrow passes on whatever went wrong in DuckDB
            raise _CAUSES.get(str(error).partition(" Error")[0].upper(), duckdb.Error)(str(error)) from error
        if batch is None:
            yield pa.record_batch([pa.nulls(0, field.type) for field in reader.schema], schema=reader.schema)


def _flat(engine: DuckdbEngine, column: Column) -> exp.Expr:
    """The column as it is where Arrow holds it whole, or else its identity as text."""
    value = sql.column(column.name, "t")
    if _WHOLE_IN_ARROW.fullmatch(column.type):
        return value
    terms = engine.identity(column, value)
    return sql.as_text(terms[0] if len(terms) == 1 else exp.Array(expressions=terms))
