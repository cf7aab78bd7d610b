"""Codes PostgreSQL's columns. COPY is its fastest way out, and Arrow parses the CSV a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from psycopg.sql import Identifier
from pyarrow import csv
from sqlglot import exp

from unjoin.engines import arrow
from unjoin.engines.coded import CodedColumn, CodedTable, Codes, Dictionary
from unjoin.engines.postgresql.connection import PostgresqlConnection
from unjoin.engines.postgresql.identity import LONGEST_KEY, equals_exactly
from unjoin.runtime import progress
from unjoin.schema import Column, Kind, Table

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


def read(engine: PostgresqlConnection, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    rows = rows or table.query
    source = f"({engine.render(rows)})" if rows else engine.quoted(table.name)

    def query(values: Iterable[str]) -> str:
        return f"SELECT {', '.join(values)} FROM {source} AS t"

    values = [Identifier("t", column.name).as_string(engine.driver) for column in columns]
    coders, total = [arrow.Coder() for _ in columns], 0
    with progress.task(f"Reading {table.name}") as advance, engine.reading():
        # With a constant in front, no line is empty and none starts with what Arrow takes for a byte order mark.
        for text in _copy(engine, query(["1", *values])):
            batch = _parse(text, [pa.int8(), *map(_arrow_type, columns)])
            for coder, own in zip(coders, batch.columns[1:], strict=True):
                for chunk in own.chunks:
                    coder.add(arrow.hashable(chunk))
            total += batch.num_rows
            advance(batch.num_rows)
        codes = np.empty((len(columns), total), np.int32)
        coded = [_coded(*each) for each in zip(columns, coders, codes, strict=True)]
        if doubtful := [i for i, column in enumerate(columns) if coded[i].exact and _only_server_knows(engine, column)]:
            [counts] = engine.query(query(f"count(DISTINCT {values[i]})" for i in doubtful))
            for i, told_apart in zip(doubtful, counts, strict=True):
                coded[i] = replace(coded[i], exact=told_apart == len(coded[i].dictionary) - (coded[i].null >= 0))
    return CodedTable(tuple(coded), codes)


def _copy(engine: PostgresqlConnection, query: str) -> Iterator[bytearray]:
    """The rows as CSV, in batches of whole rows."""
    batch = bytearray()
    with engine.driver.cursor().copy(f"COPY ({query}) TO STDOUT (FORMAT csv)".encode()) as rows:
        for row in rows:
            batch += row
            if len(batch) > _BATCH_BYTES:
                yield batch
                batch = bytearray()
    if batch:
        yield batch


def _parse(text: bytearray, types: Sequence[pa.DataType]) -> pa.Table:
    schema = pa.schema((str(number), declared) for number, declared in enumerate(types))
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


def _coded(column: Column, coder: arrow.Coder, codes: Codes) -> CodedColumn:
    if not len(codes):
        coder.add(arrow.hashable(pa.nulls(0, _arrow_type(column))))
    distinct = coder.distinct()
    coder.buffer.copy_into(codes)
    coded = arrow.described(column, distinct, _arrow_type(column), exact=_may_be_key(column, distinct))
    parse = _PARSERS.get(column.kind)
    return replace(coded, dictionary=_Parsed(coded.dictionary, parse)) if parse else coded


def _may_be_key(column: Column, distinct: pa.Array) -> bool:
    """Whether a B-tree could hold these values and tell them apart, as far as their text shows."""
    if column.kind in _ARROW_TYPES:
        return True
    if (pc.max(pc.binary_length(distinct)).as_py() or 0) > LONGEST_KEY:
        return False
    if column.kind is Kind.DECIMAL and column.datatype.precision is None:
        unpadded = pc.replace_substring_regex(distinct, r"\.0*$|(\.\d*[1-9])0+$", r"\1")
        return len(unpadded.unique()) == len(distinct)
    return column.kind is not Kind.OTHER or equals_exactly(column)


def _only_server_knows(engine: PostgresqlConnection, column: Column) -> bool:
    """Whether `=` may merge values of different texts by rules of its own, as it does intervals and citext."""
    if column.kind in (Kind.FLOAT, Kind.DECIMAL) or equals_exactly(column):
        return False
    is_loose = column.collation in engine.types.loose_collations
    return is_loose or not equals_exactly(replace(column, collation=None))
