"""Reads a long table by ranges of rowids, on several connections at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines.connection import Row
from unjoin.engines.sqlite.cells import CellCoder
from unjoin.engines.sqlite.connection import SqliteConnection
from unjoin.engines.sqlite.functions import packed
from unjoin.engines.sqlite.numbers import NumberCoder
from unjoin.engines.sqlite.tokens import TokenCoder
from unjoin.engines.sqlite.types import affinity, converts
from unjoin.errors import QueryError
from unjoin.runtime.parallel import Workers
from unjoin.runtime.progress import Advance
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    import sqlite3


Coder = CellCoder | NumberCoder | TokenCoder

_RANGE_BYTES = 1 << 21
_RANGES_AT_ONCE = 6
_USUAL_TYPES: dict[str, type] = {"TEXT": str, "INTEGER": int, "REAL": float}
_SAMPLED_ROWS = 64
_MOST_ARGUMENTS = 100
"""Of a function. Before SQLite 3.48 it could take 127."""
_LONG_TEXT = 4096
"""Above this length, the cost of a Python object no longer matters."""


@dataclass(frozen=True)
class _Range:
    first: int
    last: int
    rows: int


class RangeReader:
    """A sample chooses each column's coder. Each is exact for any value, and fast for those like the sample's."""

    def __init__(
        self, engine: SqliteConnection, table: Table, columns: Sequence[Column], rowid: str, count: int
    ) -> None:
        self._engine, self._table, self._columns, self._count = engine, table, columns, count
        self._rowid = sql.column(rowid, "t")
        self._connections: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._least = engine.scalar(self._select([exp.Min(this=self._rowid.copy())]))
        self._greatest = engine.scalar(self._select([exp.Max(this=self._rowid.copy())]))
        sample = self._sample()
        self._range_rows = max(1, _RANGE_BYTES * len(sample) // sum(map(_size, chain.from_iterable(sample))))
        self.coders = list(map(_coder_for, columns, zip(*sample, strict=True)))
        self._tokens = {i: coder for i, coder in enumerate(self.coders) if isinstance(coder, TokenCoder)}
        self._numbers = {i: coder for i, coder in enumerate(self.coders) if isinstance(coder, NumberCoder)}
        self._objects = {i: coder for i, coder in enumerate(self.coders) if isinstance(coder, CellCoder)}

    def read(self, workers: Workers, advance: Advance) -> None:
        """Feed every row to the coders."""
        aggregates = [coder.aggregate(self._bare(position)) for position, coder in self._tokens.items()]
        tokens_query = self._engine.render(self._in_range(aggregates))
        coding: list[Callable[[], None]] = []  # of one batch, which goes on while the next is read
        ranges = self._ranges()
        with self._engine.readers(min(workers.threads, _RANGES_AT_ONCE)) as connections:
            for connection in connections:
                self._connections.put(connection)
            numbers_query = self._numbers_query(connections)
            while batch := list(islice(ranges, _RANGES_AT_ONCE)):
                # Only one thread makes Python objects: two would spend their time handing over the GIL.
                reads = [partial(self._read_tokens, tokens_query, one) for one in batch if self._tokens]
                done = workers.run([partial(self._read_objects, numbers_query, batch), *coding, *reads])
                by_column = zip(self._tokens.values(), zip(*done[1 + len(coding) :], strict=True), strict=True)
                coding = [partial(coder.add, own) for coder, own in by_column]
                coding += [partial(coder.code, coder.take_waiting()) for coder in self._numbers.values()]
                advance(sum(one.rows for one in batch))
        workers.run(coding)

    def _read_objects(self, numbers_query: str, batch: Sequence[_Range]) -> None:
        for one in batch:
            coders = self._objects | self._read_numbers(numbers_query, one)
            for position, cells in self._cells(list(coders), one).items():
                coders[position].add(cells)

    def _read_numbers(self, query: str, one: _Range) -> dict[int, NumberCoder]:
        """Feed the coders of numbers, and return those that need the cells themselves."""
        try:
            blobs = self._fetch(query, one) if self._numbers else []
        except QueryError:  # a float among integers; any other cause is met again
            return self._numbers
        columns = chain.from_iterable(np.frombuffer(blob, np.int64).reshape(one.rows, -1).T for blob in blobs)
        pairs = zip(self._numbers.items(), columns, strict=True)
        return {position: coder for (position, coder), words in pairs if not coder.add_packed(words)}

    def _read_tokens(self, query: str, one: _Range) -> list[bytes]:
        try:
            joined = zip(self._tokens, (tokens or b"" for tokens in self._fetch(query, one)), strict=True)
            spelt = {i: tokens for i, tokens in joined if self._tokens[i].is_whole(tokens, one.rows)}
        except QueryError as error:
            if "too big" not in error.reason:
                raise
            spelt = {}
        rest = [position for position in self._tokens if position not in spelt]
        spelt |= {i: self._tokens[i].spell(cells) for i, cells in self._cells(rest, one).items()}
        return [spelt[position] for position in self._tokens]

    def _cells(self, positions: Sequence[int], one: _Range) -> dict[int, list[Any]]:
        cells = self._fetch(self._cells_query(positions), one) if positions else []
        return {position: cells[number :: len(positions)] for number, position in enumerate(positions)}

    def _fetch(self, query: str, one: _Range) -> list[Any]:
        """A query's cells, row after row. No row is kept, so the garbage collector never wakes."""
        connection = self._connections.get()
        try:
            with self._engine.translating():
                return list(chain.from_iterable(connection.execute(query, (one.first, one.last))))
        finally:
            self._connections.put(connection)

    def _ranges(self) -> Iterator[_Range]:
        has_gaps = self._greatest - self._least + 1 != self._count
        rowids = self._in_range([self._rowid.copy()]).order_by(self._rowid.copy())
        skip = self._engine.render(rowids.limit(1).offset(self._range_rows - 1))
        first = self._least
        for done in range(0, self._count, self._range_rows):
            rest = _Range(first, self._greatest, self._count - done)
            if rest.rows <= self._range_rows:
                yield rest
            else:
                last = self._fetch(skip, rest)[0] if has_gaps else first + self._range_rows - 1
                yield _Range(first, last, self._range_rows)
                first = last + 1

    def _sample(self) -> list[Row]:
        """Some rows from each end and from the middle."""
        rows = self._select([sql.column(column.name, "t") for column in self._columns]).limit(_SAMPLED_ROWS)
        middle = rows.where(self._rowid >= sql.literal((self._least + self._greatest) // 2))
        return [row for query in (rows, middle, rows.order_by(self._rowid.desc())) for row in self._engine.query(query)]

    def _bare(self, position: int) -> exp.Expr:
        """A column without its affinity and collation."""
        column = self._columns[position]
        value = sql.call("+", sql.column(column.name, "t"))
        return exp.Collate(this=value, expression=exp.var("BINARY")) if column.collation else value

    def _numbers_query(self, connections: Sequence[sqlite3.Connection]) -> str:
        values = [coder.packable(self._bare(position)) for position, coder in self._numbers.items()]
        formats = "".join(coder.format for coder in self._numbers.values())
        parts = (slice(start, start + _MOST_ARGUMENTS) for start in range(0, len(values), _MOST_ARGUMENTS))
        return self._engine.render(self._in_range([packed(connections, values[part], formats[part]) for part in parts]))

    def _cells_query(self, positions: Sequence[int]) -> str:
        query = self._in_range([sql.column(self._columns[position].name, "t") for position in positions])
        return self._engine.render(query.order_by(self._rowid.copy(), copy=False))

    def _in_range(self, values: Sequence[exp.Expr]) -> exp.Select:
        between = exp.Between(this=self._rowid.copy(), low=exp.Placeholder(), high=exp.Placeholder())
        return self._select(values).where(between, copy=False)

    def _select(self, values: Sequence[exp.Expr]) -> exp.Select:
        source = sql.table(self._table.name, "t")
        source.set("indexed", False)  # NOT INDEXED: a covering index would give the aggregates another order
        return sql.select(*values).from_(source, copy=False)


def _coder_for(column: Column, sample: Sequence[Any]) -> Coder:
    types = {type(cell) for cell in sample if cell is not None and cell != ""}
    declared = affinity(column)
    types = types or {_USUAL_TYPES.get(declared, bytes)}
    if types == {int}:
        return NumberCoder(int)
    if types == {str} and sum(map(_size, sample)) <= _LONG_TEXT * len(sample):
        return TokenCoder(may_hold_numbers=declared != "TEXT")
    if types <= {int, float} and converts(column):
        return NumberCoder(float) if declared == "REAL" else NumberCoder(int, float)
    return CellCoder(column)


def _size(cell: Any) -> int:
    return 8 + (len(cell) if isinstance(cell, str | bytes) else 0)
