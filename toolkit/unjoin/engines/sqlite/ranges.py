"""Reads a large table by ranges of rowids, on several connections at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from sqlglot import exp

from unjoin.engines import sql
from unjoin.engines.base import Row
from unjoin.engines.sqlite.cells import CellCoder
from unjoin.engines.sqlite.tokens import TokenCoder
from unjoin.errors import QueryError
from unjoin.parallel import Crew
from unjoin.progress import Advance
from unjoin.schema import Column, Table

if TYPE_CHECKING:
    import sqlite3

    from unjoin.engines.sqlite.engine import SqliteEngine

_RANGE_BYTES = 1 << 20
_RANGES_AT_ONCE = 32
_LONG_TEXT = 4096
"""Above this, the cost of a Python object no longer matters."""


@dataclass(frozen=True)
class _Range:
    first: int
    last: int
    rows: int


class RangeReader:
    """`coders` begin as cell coders. Those of columns that suit tokens, to judge by a sample, are replaced."""

    def __init__(
        self,
        engine: SqliteEngine,
        table: Table,
        rowid: str,
        count: int,
        columns: Sequence[Column],
        coders: Sequence[CellCoder],
    ) -> None:
        self._engine, self._table = engine, table
        self._rowid = sql.column(rowid, "t")
        self._values = [sql.column(column.name, "t") for column in columns]
        self._connections: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._count = count
        self._least, self._greatest = (
            engine.scalar(self._select([f(this=self._rowid.copy())])) for f in (exp.Min, exp.Max)
        )
        sample = self._sample()
        usual = [_usual_type(cells) for cells in zip(*sample, strict=True)]
        self._range_rows = max(1, _RANGE_BYTES * len(sample) // sum(_size(cell) for row in sample for cell in row))
        self._tokens = {position: TokenCoder(kind) for position, kind in enumerate(usual) if kind}
        self._cells = {position: coder for position, coder in enumerate(coders) if position not in self._tokens}
        self.coders = [self._tokens.get(position) or coder for position, coder in enumerate(coders)]

    def read(self, crew: Crew, advance: Advance) -> None:
        """Feed every row to the coders."""
        aggregates = [coder.aggregate(self._bare(position)) for position, coder in self._tokens.items()]
        tokens_query = self._ranged(aggregates, ordered=False)
        cells_query = self._ranged([self._values[position].copy() for position in self._cells])
        ranges = self._ranges()
        with self._engine.readers(crew.threads) as connections:
            for connection in connections:
                self._connections.put(connection)
            while batch := list(islice(ranges, _RANGES_AT_ONCE)):
                # Only one thread makes Python objects: two would spend their time handing over the GIL.
                jobs: list[Callable[[], Any]] = [partial(self._read_cells, cells_query, batch)]
                jobs += [partial(self._read_tokens, tokens_query, one) for one in batch if self._tokens]
                _, *tokens = crew.map(lambda job: job(), jobs)
                own_tokens = list(zip(self._tokens.values(), zip(*tokens, strict=True), strict=True))
                crew.map(lambda pair: pair[0].add(pair[1]), own_tokens)
                advance(sum(one.rows for one in batch))

    def _read_cells(self, query: str, batch: Sequence[_Range]) -> None:
        for one in batch if self._cells else ():
            for coder, cells in zip(self._cells.values(), zip(*self._fetch(query, one), strict=True), strict=True):
                coder.add(cells)

    def _read_tokens(self, query: str, one: _Range) -> list[bytes]:
        spelt: dict[int, bytes] = {}
        with _unless_too_big():
            for (position, coder), tokens in zip(self._tokens.items(), self._fetch(query, one)[0], strict=True):
                if coder.is_whole(tokens or b"", one.rows):
                    spelt[position] = tokens or b""
        if rest := [position for position in self._tokens if position not in spelt]:
            rows = self._fetch(self._ranged([self._values[position].copy() for position in rest]), one)
            for position, cells in zip(rest, zip(*rows, strict=True), strict=True):
                spelt[position] = self._tokens[position].spell(cells)
        return [spelt[position] for position in self._tokens]

    def _fetch(self, query: str, one: _Range) -> list[Row]:
        connection = self._connections.get()
        try:
            with self._engine.translating():
                return connection.execute(query, (one.first, one.last)).fetchall()
        finally:
            self._connections.put(connection)

    def _ranges(self) -> Iterator[_Range]:
        has_gaps = self._greatest - self._least + 1 != self._count
        skip = self._select([self._rowid.copy()]).order_by(self._rowid.copy()).limit(1).offset(self._range_rows - 1)
        query = self._engine.render(skip.where(self._between()))
        first = self._least
        for done in range(0, self._count, self._range_rows):
            rows = min(self._range_rows, self._count - done)
            last = self._greatest if done + rows == self._count else first + rows - 1
            if has_gaps and done + rows < self._count:
                last = self._fetch(query, _Range(first, self._greatest, rows))[0][0]
            yield _Range(first, last, rows)
            first = last + 1

    def _sample(self) -> list[Row]:
        """Some rows from each end and from the middle."""
        rows = self._select([value.copy() for value in self._values]).limit(64)
        middle = rows.where(self._rowid >= sql.literal((self._least + self._greatest) // 2))
        queries = [rows, middle.order_by(self._rowid.copy()), rows.order_by(self._rowid.desc())]
        return [row for query in queries for row in self._engine.query(query)]

    def _bare(self, position: int) -> exp.Expr:
        return exp.Collate(this=self._engine.unconverted(self._values[position]), expression=exp.var("BINARY"))

    def _ranged(self, values: Sequence[exp.Expr], *, ordered: bool = True) -> str:
        query = self._select(values).where(self._between(), copy=False)
        return self._engine.render(query.order_by(self._rowid.copy(), copy=False) if ordered else query)

    def _between(self) -> exp.Expr:
        return exp.Between(this=self._rowid.copy(), low=exp.Placeholder(), high=exp.Placeholder())

    def _select(self, values: Sequence[exp.Expr]) -> exp.Select:
        source = sql.table(self._table.name, "t")
        source.set("indexed", False)  # NOT INDEXED: a covering index would give the aggregates another order
        return sql.select(*values).from_(source, copy=False)


def _usual_type(cells: Sequence[Any]) -> type | None:
    """`int` or `str`, if tokens suit a column with such values."""
    kinds = Counter(type(cell) for cell in cells if cell is not None and cell != "")
    if len(kinds) > 1 or kinds.keys() - {int, str} or sum(map(_size, cells)) > _LONG_TEXT * len(cells):
        return None
    return int if int in kinds else str if kinds else None


def _size(cell: Any) -> int:
    return 8 + (len(cell) if isinstance(cell, str | bytes) else 0)


@contextmanager
def _unless_too_big() -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        if "too big" not in error.reason:
            raise
