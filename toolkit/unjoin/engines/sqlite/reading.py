"""Codes SQLite's columns, whose values each carry their own type."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines.coded import CodedColumn, CodedTable, Dictionary
from unjoin.engines.connection import Statement
from unjoin.engines.sqlite.cells import CellCoder
from unjoin.engines.sqlite.connection import SqliteConnection
from unjoin.engines.sqlite.identity import LEAST_INTEGER, mixes_types
from unjoin.engines.sqlite.types import converts
from unjoin.runtime import progress
from unjoin.runtime.parallel import Workers
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    from unjoin.engines.sqlite.ranges import Coder

_WORTH_RANGES = 600_000
"""Cells. Fewer are read before Arrow could be imported."""
_SETUP_ROWS = 2_000
"""Writing the query for a column takes as long as reading this many of its cells."""
_BATCH_CELLS = 1 << 13


def read(engine: SqliteConnection, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    utf16 = None if engine.encoding == "UTF-8" else engine.encoding
    query: Statement = engine.every_row(table)
    if rows or table.query or utf16 or columns != table.columns:
        values: list[exp.Expr] = [sql.column(column.name, "t") for column in columns]
        values = list(map(_text_as_hex, values)) if utf16 else values
        source = sql.subquery(rows, "t") if rows else sql.source(table, "t")
        query = sql.select(*values or [sql.literal(1)]).from_(source, copy=False)
    size = max(128, _BATCH_CELLS // (len(columns) + 1))
    batches = engine.stream(query, size)
    first = list(islice(batches, 1))
    expected = engine.count(table) if sum(map(len, first)) == size and table.type == "table" and not rows else None
    with progress.task(f"Reading {table.name}", expected) as advance:
        is_long = expected and (expected - _SETUP_ROWS) * len(columns) >= _WORTH_RANGES
        if expected and is_long and not utf16 and (rowid := rowid_name(table)):
            return _read_ranges(engine, table, columns, rowid, expected, advance)
        coders, total = [CellCoder(column, utf16) for column in columns], 0
        for batch in chain(first, batches):
            for coder, cells in zip(coders, zip(*batch, strict=True), strict=False):
                coder.add(cells)
            total += len(batch)
            advance(len(batch))
        return _finish(columns, coders, total, Workers(1))


def _text_as_hex(value: exp.Expr) -> exp.Expr:
    """SQLite's own conversion of UTF-16 merges an unpaired surrogate with whatever follows it."""
    is_text = sql.call("typeof", value.copy()).eq(sql.literal("text"))
    digits = sql.call("hex", sql.cast(value.copy(), "BLOB"))
    return exp.Case(ifs=[exp.If(this=is_text, true=digits)], default=value)


def _read_ranges(
    engine: SqliteConnection, table: Table, columns: Sequence[Column], rowid: str, count: int, advance: progress.Advance
) -> CodedTable:
    from unjoin.engines.arrow import release_memory
    from unjoin.engines.sqlite.ranges import RangeReader

    reader = RangeReader(engine, table, columns, rowid, count)
    with Workers(engine.threads) as workers:
        reader.read(workers, advance)
        coded = _finish(columns, reader.coders, count, workers)
    release_memory()
    return coded


def _finish(columns: Sequence[Column], coders: Sequence[Coder], rows: int, workers: Workers) -> CodedTable:
    codes = np.empty((len(columns), rows), np.int32)

    def finish(position: int) -> CodedColumn:
        column, coder = columns[position], coders[position]
        dictionary, null = coder.finish()
        coder.buffer.copy_into(codes[position])
        return CodedColumn(column.name, dictionary, null, _is_exact(column, dictionary, coder))

    return CodedTable(tuple(workers.map(finish, range(len(columns)))), codes)


def rowid_name(table: Table) -> str | None:
    """A name for the table's rowid, if it can be read by ranges."""
    if "WITHOUT ROWID" in table.options:
        return None
    if sqlite3.sqlite_version_info < (3, 40):  # an older group_concat may stop at a NUL
        return None
    taken = {column.name.lower() for column in table.columns}
    return next((name for name in ("rowid", "_rowid_", "oid") if name not in taken), None)


def _is_exact(column: Column, dictionary: Dictionary, coder: Coder) -> bool:
    collation = (column.collation or "BINARY").upper()
    if collation == "BINARY" and converts(column):
        if not (mixes_types(column) and coder.has_reals):
            return True
        return (
            dictionary.values(np.flatnonzero(dictionary.numbers() == LEAST_INTEGER).tolist()).count(LEAST_INTEGER) < 2
        )
    values = dictionary.values()
    if collation == "NOCASE":
        blurred = {value.lower() if isinstance(value, str) else value for value in values}
    elif collation == "RTRIM":
        blurred = {value.rstrip(" ") if isinstance(value, str) else value for value in values}
    else:
        blurred = set(values) if collation == "BINARY" else set()
    return len(blurred) == len(values)
