"""Codes DuckDB's columns: those of a long table one by one, and any others a batch of rows at a time."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
from sqlglot import exp

from unjoin import sql
from unjoin.engines import arrow
from unjoin.engines.coded import CodedColumn, CodedTable, Codes
from unjoin.engines.connection import Statement
from unjoin.engines.duckdb.connection import DuckdbConnection
from unjoin.engines.duckdb.identity import identity
from unjoin.runtime import progress
from unjoin.runtime.parallel import Workers
from unjoin.schema import Column, Family, Table

_WHOLE_IN_ARROW = (
    *(Family.INTEGER, Family.DECIMAL, Family.FLOAT, Family.BOOLEAN),
    *(Family.TEXT, Family.BLOB, Family.DATE, Family.TIMESTAMP),
)
_CAUSES = {
    "INTERRUPT": duckdb.InterruptException,
    "OUT OF MEMORY": duckdb.OutOfMemoryException,
    "IO": duckdb.IOException,
}
_BATCH_CELLS = 1 << 20
_LEAST_BATCH_ROWS = 1 << 13
_WORTH_THREADS = 1 << 17
"""Cells."""
_WORTH_A_QUERY = 1 << 16
"""Rows. A column of so many takes about as long to read as its query does to start."""
_COLUMN_BATCH_ROWS = 1 << 15
_COLUMN_BYTES = 1 << 25
"""Of the column that a thread is reading, what may wait to be coded."""


def read(engine: DuckdbConnection, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    count = engine.count(table) if table.type == "table" and not table.query and not rows else None
    is_long = count is not None and count >= _WORTH_A_QUERY
    if count and is_long and (database := engine.steady_database()):
        return _read_by_columns(engine, table, columns, count, database)
    return _read_by_rows(engine, table, columns, rows, count if is_long else None)


def _read_by_columns(
    engine: DuckdbConnection, table: Table, columns: Sequence[Column], count: int, database: str
) -> CodedTable:
    """Each thread takes a whole column at a time, so none waits for another and few values are held uncoded."""
    codes = np.empty((len(columns), count), np.int32)
    queries = [engine.render(_query(engine, table, [column], None)) for column in columns]
    use = f"USE {engine.render(sql.name(database))}"

    def code(position: int) -> CodedColumn:
        coder = arrow.Coder(_COLUMN_BYTES)
        with engine.translating(), engine.driver.cursor() as cursor:
            for batch in _batches(engine, cursor.execute(use), queries[position], _COLUMN_BATCH_ROWS):
                if workers.stopped:
                    raise CancelledError
                coder.add(arrow.hashable(batch.column(0)))
                advance(batch.num_rows / len(columns))
        return _finish(columns[position], coder, batch.schema.types[0], codes[position])

    slowest_first = sorted(range(len(columns)), key=lambda position: columns[position].kind.numeric)
    threads = engine.scalar("SELECT current_setting('threads')")  # which a limit on threads or on memory has lowered
    with progress.task(f"Reading {table.name}", count) as advance, Workers(threads) as workers:
        coded = dict(zip(slowest_first, workers.map(code, slowest_first), strict=True))
    arrow.release_memory()
    return CodedTable(tuple(coded[position] for position in range(len(columns))), codes)


def _read_by_rows(
    engine: DuckdbConnection, table: Table, columns: Sequence[Column], rows: exp.Query | None, expected: int | None
) -> CodedTable:
    size = max(_LEAST_BATCH_ROWS, _BATCH_CELLS // (len(columns) + 1))
    batches = _batches(engine, engine.driver, engine.render(_query(engine, table, columns, rows)), size)
    first = next(batches)
    is_long = first.num_rows >= size
    threads = engine.threads if first.num_rows * len(columns) >= _WORTH_THREADS else 1
    coders, types, total = [arrow.Coder() for _ in columns], first.schema.types, 0

    def code(batch: pa.RecordBatch, position: int) -> None:
        coders[position].add(arrow.hashable(batch.column(position)), borrowed=True)

    def finish(position: int) -> CodedColumn:
        return _finish(columns[position], coders[position], types[position], codes[position])

    with closing(batches), Workers(threads) as workers, progress.task(f"Reading {table.name}", expected) as advance:
        batch, fetch = first, partial(next, batches, None)
        while batch is not None:
            total += batch.num_rows
            advance(batch.num_rows)
            jobs = [partial(code, batch, position) for position in range(len(columns))]
            if expected:  # a stored table's next batch comes soon, so it need not be fetched where Ctrl-C is heard
                batch, *_ = workers.run([fetch, *jobs])
            else:
                workers.run(jobs)
                batch = fetch()
        codes = np.empty((len(columns), total), np.int32)
        coded = tuple((workers if is_long else Workers(1)).map(finish, range(len(columns))))
    if is_long:
        arrow.release_memory()
    return CodedTable(coded, codes)


def _finish(column: Column, coder: arrow.Coder, original: pa.DataType, codes: Codes) -> CodedColumn:
    distinct, value = coder.distinct(), exp.Column()
    coder.buffer.copy_into(codes)
    return arrow.described(column, distinct, original, exact=value in identity(column, value))


def _query(engine: DuckdbConnection, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> Statement:
    is_whole = not rows and table.type == "table" and columns == table.columns
    if is_whole and all(_is_whole_in_arrow(column) for column in columns):
        return engine.every_row(table)
    values = [_flat(column) for column in columns] or [sql.literal(1)]
    return sql.select(*values).from_(sql.subquery(rows, "t") if rows else sql.source(table, "t"), copy=False)


def _batches(
    engine: DuckdbConnection, driver: duckdb.DuckDBPyConnection, query: str, size: int
) -> Generator[pa.RecordBatch, None, None]:
    """A query's rows, in one batch at least."""
    with engine.translating(), driver.sql(query).to_arrow_reader(size) as reader:
        batch = None
        try:
            for batch in reader:
                yield batch
        except OSError as error:  # how Arrow passes on whatever went wrong in DuckDB
            raise _CAUSES.get(str(error).partition(" Error")[0].upper(), duckdb.Error)(str(error)) from error
        if batch is None:
            yield pa.record_batch([pa.nulls(0, field.type) for field in reader.schema], schema=reader.schema)


def _is_whole_in_arrow(column: Column) -> bool:
    datatype = column.datatype
    return (datatype.family in _WHOLE_IN_ARROW and datatype.bits != 128) or datatype.name == "time"


def _flat(column: Column) -> exp.Expr:
    """The column as it is where Arrow holds it whole, or else its identity as text."""
    value = sql.column(column.name, "t")
    if _is_whole_in_arrow(column):
        return value
    terms = identity(column, value)
    if len(terms) == 1:
        return sql.as_text(terms[0])
    return exp.Case(ifs=[exp.If(this=sql.is_null(value.copy()).not_(), true=sql.as_text(exp.Array(expressions=terms)))])
