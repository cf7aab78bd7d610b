"""Codes PostgreSQL's columns. COPY is its fastest way out, and Arrow parses the CSV a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv
from sqlglot import exp

from unjoin import progress
from unjoin.engines import arrow, sql
from unjoin.engines.coded import CodedColumn, CodedTable, Codes, Dictionary
from unjoin.engines.postgresql.engine import LONGEST_KEY
from unjoin.schema import Column, Kind, Table

if TYPE_CHECKING:
    from unjoin.engines.postgresql.engine import PostgresqlEngine

_BATCH_BYTES = 1 << 23
_ARROW_TYPES = {Kind.INTEGER: pa.int64(), Kind.FLOAT: pa.float64(), Kind.BOOLEAN: pa.bool_()}
_PARSERS: dict[Kind, Callable[[str], Any]] = {Kind.DECIMAL: Decimal, Kind.BLOB: lambda text: bytes.fromhex(text[2:])}


@dataclass(frozen=True)
class _Parsed(Dictionary):
    """Values that were coded by their text."""

    texts: Dictionary
    parse: Callable[[str], Any]

    def __len__(self) -> int:
        return len(self.texts)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        return [None if text is None else self.parse(text) for text in self.texts.values(codes)]

    def numbers(self) -> NDArray[np.float64]:
        return self.texts.numbers()


def read(engine: PostgresqlEngine, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    source = sql.subquery(rows, "t") if rows else sql.table(table.name, "t")
    # With a constant in front, no line is empty and none starts with what Arrow takes for a byte order mark.
    query = sql.select(sql.literal(1), *(sql.column(column.name, "t") for column in columns)).from_(source)
    types = [pa.int8(), *map(_arrow_type, columns)]
    schema = pa.schema([(str(number), declared) for number, declared in enumerate(types)])
    coders, total = [arrow.Coder() for _ in columns], 0
    with progress.task(f"Reading {table.name}") as advance, engine.reading():
        for text in _copy(engine, query):
            batch = _parse(text, schema)
            for coder, values in zip(coders, batch.columns[1:], strict=True):
                for chunk in values.chunks:
                    coder.add(arrow.hashable(chunk))
            total += batch.num_rows
            advance(batch.num_rows)
        codes = np.empty((len(columns), total), np.int32)
        coded = [_coded(engine, source, *each) for each in zip(columns, coders, codes, strict=True)]
    return CodedTable(tuple(coded), codes)


def _copy(engine: PostgresqlEngine, query: exp.Select) -> Iterator[bytearray]:
    """The rows as CSV, in batches of whole rows."""
    batch = bytearray()
    with engine.driver.cursor().copy(f"COPY ({engine.render(query)}) TO STDOUT (FORMAT csv)".encode()) as rows:
        for row in rows:
            batch += row
            if len(batch) > _BATCH_BYTES:
                yield batch
                batch = bytearray()
    if batch:
        yield batch


def _parse(text: bytearray, schema: pa.Schema) -> pa.Table:
    return csv.read_csv(
        pa.py_buffer(text),
        csv.ReadOptions(column_names=schema.names, block_size=len(text), use_threads=False),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _arrow_type(column: Column) -> pa.DataType:
    return _ARROW_TYPES.get(column.kind, pa.large_string())


def _coded(engine: PostgresqlEngine, source: exp.Expr, column: Column, coder: arrow.Coder, codes: Codes) -> CodedColumn:
    coder.add(arrow.hashable(pa.nulls(0, _arrow_type(column))))  # in case there were no rows
    distinct = coder.distinct()
    coder.tape.unwind(codes)
    is_short = column.kind in _ARROW_TYPES or (pc.max(pc.binary_length(distinct)).as_py() or 0) <= LONGEST_KEY
    has_equality = column.kind is not Kind.OTHER or engine.equals_exactly(column)
    coded = arrow.described(column, distinct, _arrow_type(column), exact=is_short and has_equality)
    if coded.exact and column.kind is not Kind.FLOAT and not engine.equals_exactly(column):
        distinct = exp.Count(this=exp.Distinct(expressions=[sql.column(column.name, "t")]))
        told_apart = engine.scalar(sql.select(distinct).from_(source))
        coded = replace(coded, exact=told_apart == len(coded.dictionary) - (coded.null >= 0))
    parse = _PARSERS.get(column.kind)
    return replace(coded, dictionary=_Parsed(coded.dictionary, parse)) if parse else coded
