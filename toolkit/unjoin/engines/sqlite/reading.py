"""Codes SQLite's columns, whose values each carry their own type."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from sqlglot import exp

from unjoin import progress
from unjoin.engines import sql
from unjoin.engines.coded import CodedColumn, CodedTable, Dictionary
from unjoin.engines.sqlite.cells import CellCoder, converts
from unjoin.parallel import Crew
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    from unjoin.engines.sqlite.engine import SqliteEngine
    from unjoin.engines.sqlite.ranges import Coder

_WORTH_RANGES = 600_000
"""Cells. Fewer are read before Arrow could be imported."""
_SETUP_ROWS = 2_000
"""Writing the query for a column takes as long as reading this many of its cells."""
_BATCH_CELLS = 1 << 15


def read(engine: SqliteEngine, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    coders: Sequence[Coder]
    expected = engine.count(table) if table.type == "table" and not rows else None
    rowid = (
        _rowid(engine, table)
        if expected and expected * len(columns) >= _WORTH_RANGES + _SETUP_ROWS * len(columns)
        else None
    )
    with Crew(None if rowid else 1) as crew, progress.task(f"Reading {table.name}", expected) as advance:
        if expected and rowid:
            from unjoin.engines.sqlite.ranges import RangeReader

            reader = RangeReader(engine, table, columns, rowid, expected)
            reader.read(crew, advance)
            coders, total = reader.coders, expected
        else:
            source = sql.subquery(rows, "t") if rows else sql.table(table.name, "t")
            coders = cell_coders = [CellCoder(column) for column in columns]
            total = _read_cells(engine, source, columns, cell_coders, advance)
        codes = np.empty((len(columns), total), np.int32)

        def finish(position: int) -> CodedColumn:
            column, coder = columns[position], coders[position]
            dictionary, null = coder.finish()
            coder.tape.unwind(codes[position])
            return CodedColumn(column.name, dictionary, null, _is_exact(column, dictionary))

        return CodedTable(tuple(crew.map(finish, range(len(columns)))), codes)


def _read_cells(
    engine: SqliteEngine,
    source: exp.Expr,
    columns: Sequence[Column],
    coders: Sequence[CellCoder],
    advance: progress.Advance,
) -> int:
    values: list[exp.Expr] = [sql.column(column.name, "t") for column in columns]
    query = sql.select(*values or [sql.literal(1)]).from_(source, copy=False)
    total = 0
    for batch in engine.stream(query, max(128, _BATCH_CELLS // (len(columns) + 1))):
        for coder, cells in zip(coders, zip(*batch, strict=True), strict=False):
            coder.add(cells)
        total += len(batch)
        advance(len(batch))
    return total


def _rowid(engine: SqliteEngine, table: Table) -> str | None:
    """A name for the table's rowid, if it can be read by ranges."""
    if "WITHOUT ROWID" in table.options or engine.scalar("PRAGMA encoding") != "UTF-8":
        return None
    if sqlite3.sqlite_version_info < (3, 40):  # an older group_concat may stop at a NUL
        return None
    taken = {column.name.lower() for column in table.columns}
    return next((name for name in ("rowid", "_rowid_", "oid") if name not in taken), None)


def _is_exact(column: Column, dictionary: Dictionary) -> bool:
    collation = (column.collation or "BINARY").upper()
    if collation == "BINARY" and converts(column):
        return True
    values = dictionary.values()
    if collation == "NOCASE":
        blurred = {value.lower() if isinstance(value, str) else value for value in values}
    elif collation == "RTRIM":
        blurred = {value.rstrip(" ") if isinstance(value, str) else value for value in values}
    else:
        blurred = set(values) if collation == "BINARY" else set()
    return len(blurred) == len(values)
