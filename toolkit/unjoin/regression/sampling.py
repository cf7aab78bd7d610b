"""From a design to the sample of each of its groups."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np
from sqlglot import exp

from unjoin.engines import sql
from unjoin.engines.analytics import Array, double
from unjoin.regression.design import ROW, Design
from unjoin.regression.pushdown import Pushed
from unjoin.regression.samples import Sample, Streamed

Columns = Sequence[Array] | Array


@dataclass
class Reader:
    """Reads `values`, the terms other than the intercept, with the target and the weight."""

    design: Design
    intercept: bool
    keep: bool
    """Whether more than one pass is likely."""
    rows_left_out: int = 0

    @contextmanager
    def whole(self, values: Sequence[exp.Expr]) -> Iterator[Sample]:
        """All the rows. Clean ones are read once: the query that counts and checks runs only if one is not."""
        design = self.design
        if not design.engine.analytics.streams or self._needs_checking():
            self.rows_left_out = design.rows_left_out
            query = self._complete(values)
        else:
            query = design.source.select(*self._lines(values))
        if not design.engine.analytics.streams:
            yield self._pushed(query)
            return
        with closing(self._streamed(partial(self._read, query))) as sample:
            yield sample

    def groups(self, values: Sequence[exp.Expr], chosen: Mapping[str, list[int]]) -> Iterator[tuple[str, Sample]]:
        """Each group's label and rows, with the values chosen for it, from one sorted scan."""
        design = self.design
        self.rows_left_out = design.rows_left_out
        label = sql.column("label", ROW)

        def alone(name: str) -> exp.Select:
            return self._complete([values[i] for i in chosen[name]]).where(label.eq(sql.literal(name)))

        if not design.engine.analytics.streams:
            yield from ((name, self._pushed(alone(name))) for name in chosen)
            return
        sizes = design.complete(label=design.group).select(label, sql.count()).group_by(label).order_by(label)
        sized = design.engine.query(sizes)
        small = [(name, size) for name, size in sized if size * (len(values) + 3) <= _HELD_CELLS]
        large = [name for name, size in sized if size * (len(values) + 3) > _HELD_CELLS]
        query = self._complete(values).order_by(label)
        if large:
            query = query.where(label.isin(*map(sql.literal, large)).not_())
        ending = list(range(len(values), len(query.expressions)))
        for name, parts in itertools.groupby(_cut(design.engine.analytics.batches(query), small), itemgetter(0)):
            held = [self._cells([columns[i] for i in chosen[name] + ending]) for _, columns in parts]
            with closing(self._streamed(partial(iter, held))) as sample:
                yield name, sample
        for name in large:
            with closing(self._streamed(partial(self._read, alone(name)))) as sample:
                yield name, sample

    def _needs_checking(self) -> bool:
        """Whether a row could be wrong or incomplete and yet arrive with every value."""
        return any(variable.categorical or variable.expression.operands for variable in self.design.variables)

    def _lines(self, values: Sequence[exp.Expr]) -> list[exp.Expr]:
        return [*values, *(variable.value for variable in (self.design.target, self.design.weight) if variable)]

    def _complete(self, values: Sequence[exp.Expr]) -> exp.Select:
        lines = {f"v{i}": line for i, line in enumerate(self._lines(values))}
        query = self.design.complete(**lines, **({"label": self.design.group} if self.design.by else {}))
        return query.select(*(sql.aliased(double(sql.column(name, ROW)), name) for name in lines), copy=False)

    def _pushed(self, query: exp.Select) -> Sample:
        present = sql.all_of(sql.is_null(sql.column(name, ROW)).not_() for name in query.named_selects)
        return Pushed(self.design.engine, query.where(present), intercept=self.intercept, weighted=self._weighted)

    def _streamed(self, read: partial[Iterator[Array]]) -> Streamed:
        return Streamed(read, weighted=self._weighted, keep=self.keep)

    @property
    def _weighted(self) -> bool:
        return self.design.weight is not None

    def _read(self, query: exp.Select) -> Iterator[Array]:
        is_clean = True
        for columns in self.design.engine.analytics.batches(query):
            cells = self._cells(columns)
            if not np.isfinite(cells.sum()):
                cells, is_clean = cells.compress(np.isfinite(cells).all(axis=0), axis=1), False
            if cells.size:
                yield cells
        if not is_clean:
            self.rows_left_out = self.design.rows_left_out

    def _cells(self, columns: Columns) -> Array:
        cells = np.empty((self.intercept + len(columns), len(columns[0])))
        cells[0] = 1
        for line, column in zip(cells[self.intercept :], columns, strict=True):
            line[:] = column
        return cells


_HELD_CELLS = 8_000_000
"""A larger group is read by a scan of its own."""


def _cut(batches: Iterable[Columns], sizes: Sequence[tuple[str, int]]) -> Iterator[tuple[str, Columns]]:
    """Cut sorted batches where one group ends and the next begins."""
    groups = iter(sizes)
    name, left = "", 0
    for columns in batches:
        start, length = 0, len(columns[0])
        while start < length:
            if not left:
                name, left = next(groups)
            end = min(length, start + left)
            yield name, [column[start:end] for column in columns]
            start, left = end, left - (end - start)
