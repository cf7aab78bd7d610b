"""Codes SQLite's columns, whose values each carry their own type."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import progress
from unjoin.engines import Engine, sql
from unjoin.engines.coded import CodedColumn, CodedTable, Codes, Dictionary
from unjoin.schema import Column, Table


class ListDictionary(Dictionary):
    def __init__(self, values: list[Any]) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        return self._values if codes is None else [self._values[code] for code in codes]

    def numbers(self) -> NDArray[np.float64]:
        return np.array([v if isinstance(v, int | float) else math.nan for v in self._values], np.float64)


def read(engine: Engine, table: Table, columns: Sequence[Column], rows: exp.Query | None) -> CodedTable:
    source = sql.subquery(rows, "t") if rows else sql.table(table.name, "t")
    total = engine.scalar(sql.select(sql.count()).from_(source))
    codes = np.empty((len(columns), total), np.int32)
    seen: list[dict[Any, int]] = [defaultdict(itertools.count().__next__) for _ in columns]
    query = sql.select(*(sql.column(column.name, "t") for column in columns)).from_(source)
    start = 0
    with progress.task(f"Reading {table.name}", total) as advance:
        for batch in engine.stream(query) if columns else ():
            for own_codes, own_seen, cells in zip(codes, seen, zip(*batch, strict=True), strict=True):
                own_codes[start : start + len(batch)] = list(map(own_seen.__getitem__, _keys(cells)))
            start += len(batch)
            advance(len(batch))
    return CodedTable(tuple(map(_coded, columns, seen)), codes)


def _keys(cells: Sequence[Any]) -> Sequence[Any]:
    """Python equates 1 with 1.0, and 0.0 with -0.0, so whole floats are keyed with their sign."""
    if float not in set(map(type, cells)):
        return cells
    return [(c, math.copysign(1, c)) if type(c) is float and c.is_integer() else c for c in cells]


def _coded(column: Column, seen: dict[Any, int]) -> CodedColumn:
    values = [key[0] if type(key) is tuple else key for key in seen]
    collation = (column.collation or "BINARY").upper()
    if collation == "NOCASE":
        blurred = {value.lower() if isinstance(value, str) else value for value in values}
    elif collation == "RTRIM":
        blurred = {value.rstrip(" ") if isinstance(value, str) else value for value in values}
    else:
        blurred = set(values) if collation == "BINARY" else set()
    return CodedColumn(column.name, ListDictionary(values), seen.get(None, -1), exact=len(blurred) == len(values))
