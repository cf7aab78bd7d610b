"""Codes DuckDB's columns, a batch of rows at a time."""

from __future__ import annotations

import re
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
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
    size = max(_LEAST_BATCH_ROWS, _BATCH_CELLS // (len(columns) + 1))
    batches = _batches(engine, sql.select(*values or [sql.literal(1)]).from_(source, copy=False), size)
    batch = next(batches)
    expected = _count(engine, table) if batch.num_rows >= size and table.type == "table" and not rows else None
    threads = None if batch.num_rows * len(columns) >= _WORTH_THREADS else 1
    coders, types, total = [arrow.Coder() for _ in columns], batch.schema.types, 0
    with closing(batches), Crew(threads) as crew, progress.task(f"Reading {table.name}", expected) as advance:
        while batch is not None:
            crew.map(lambda pair: pair[0].add(arrow.hashable(pair[1])), list(zip(coders, batch.columns, strict=False)))
            total += batch.num_rows
            advance(batch.num_rows)
            batch = next(batches, None)
        codes = np.empty((len(columns), total), np.int32)

        def finish(position: int) -> CodedColumn:
            column, coder = columns[position], coders[position]
            distinct = coder.distinct()
            coder.tape.unwind(codes[position])
            value = sql.column(column.name, "t")
            return arrow.described(column, distinct, types[position], exact=value in engine.identity(column, value))

        coded = tuple(crew.map(finish, range(len(columns))))
    if threads is None:
        arrow.release_memory()
    return CodedTable(coded, codes)


def _count(engine: DuckdbEngine, table: Table) -> int | None:
    """For the progress bar. The engine's own connection is busy, and another may not see the table."""
    with suppress(duckdb.Error), engine.driver.cursor() as other:
        return int(other.execute(engine.render(sql.select(sql.count()).from_(sql.table(table.name)))).fetchall()[0][0])
    return None


def _batches(engine: DuckdbEngine, query: exp.Query, size: int) -> Generator[pa.RecordBatch, None, None]:
    """A query's rows, in one batch at least."""
    with engine.translating(), engine.driver.sql(engine.render(query)).to_arrow_reader(size) as reader:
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
