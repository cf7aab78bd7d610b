"""From a design to the sample of each of its groups."""

import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Array, Codebook, Columns, batch_rows, double, present, real
from unjoin.errors import UnjoinError
from unjoin.regression.reading.pushdown import Pushed
from unjoin.regression.reading.samples import Sample
from unjoin.regression.reading.streaming import CellLayout, Held, Streamed
from unjoin.regression.terms.coding import Line, Value
from unjoin.regression.terms.design import ModelDesign, Variable
from unjoin.regression.terms.rows import cell, named, over, product
from unjoin.schema import Kind

_HELD_CELLS = 8_000_000
"""A larger group is read by a scan of its own."""
_UNSTEADY = "the source gave other rows when it was read again; copy them to a table first"
_LABEL = cell("label")


@dataclass(frozen=True)
class CodedValue:
    """A value that leaves the engine as a code: by a codebook, unless it is a small whole number already."""

    value: exp.Expr
    codebook: Codebook | None
    known: Any = None
    """For a foreign key, whether each code has a complete parent. Rows with any other are left out."""

    @classmethod
    def of(cls, design: ModelDesign, variable: Variable) -> "CodedValue":
        value = variable.expression.tree if variable.kind is Kind.INTEGER else variable.value
        return cls(value, design.engine.analytics.codebook())

    def admits(self, codes: Array) -> Any:
        """Which rows have a complete parent, or None if all do."""
        is_inside = codes.min() >= 0 and codes.max() < len(self.known)
        if is_inside and self._is_whole:
            return None
        inside = (codes >= 0) & (codes < len(self.known))
        return inside & self.known[np.where(inside, codes, 0).astype(np.intp)]

    @cached_property
    def _is_whole(self) -> bool:
        return bool(self.known.all())


@dataclass
class Reader:
    """Reads some values with the target and the weight, and makes the lines of the design matrix from them."""

    design: ModelDesign
    values: Sequence[exp.Expr]
    intercept: bool
    keys: Sequence[CodedValue] = ()
    rows_left_out: int = 0

    @property
    def streams(self) -> bool:
        """Keys and folds need the rows themselves, even from an engine that would rather sum them."""
        return self.design.engine.analytics.streams or bool(self.keys) or self.design.specification.is_validated

    @contextmanager
    def whole(self, lines: Sequence[Line]) -> Iterator[Sample]:
        """All the rows. Clean ones are read once: the query that counts and checks runs only if one is not."""
        with self._sample(self._query(), lines) as sample:
            yield sample

    def columns(self) -> Iterator[Columns]:
        """The values, the outcome and the keys of the complete rows."""
        return self._usable(self._query())

    def _query(self) -> exp.Select:
        design = self.design
        if not self.streams or design.by or any(variable.expression.operands for variable in design.variables):
            self.rows_left_out = design.rows_left_out
            return self._complete()
        return design.source.select(*self._outputs)

    def groups(self, lines: Mapping[str, Sequence[Line]]) -> Generator[tuple[str, Sample]]:
        """Each group's label and rows. The small groups share one sorted scan."""
        design = self.design
        self.rows_left_out = design.rows_left_out
        apart = list(lines)
        if self.streams:
            counts = design.complete(label=design.group).select(_LABEL, sql.count())
            sizes: dict[str, int] = dict(design.engine.query(counts.group_by(_LABEL).order_by(_LABEL)))
            if sizes.keys() != lines.keys():
                raise UnjoinError(_UNSTEADY)
            apart = [name for name in lines if sizes[name] * (len(lines[name]) + 3) > _HELD_CELLS]
            query = self._complete().order_by(_LABEL)
            if apart:
                query = query.where(_LABEL.isin(*map(sql.literal, apart)).not_())
            small = ((name, size) for name, size in sizes.items() if name not in apart)
            with closing(design.engine.analytics.batches(query, self._codebooks)) as batches:
                for name, parts in itertools.groupby(_cut(batches, small), itemgetter(0)):
                    held = list(self._batches((columns for _, columns in parts), lines[name]))
                    yield name, Held(held, self._layout)
        for name in apart:
            with self._sample(self._complete().where(_LABEL.eq(sql.literal(name))), lines[name]) as sample:
                yield name, sample

    @property
    def _outputs(self) -> list[exp.Expr]:
        return [*self.values, *self.design.outcome.values(), *(key.value for key in self.keys)]

    @property
    def _layout(self) -> CellLayout:
        return CellLayout(bool(self.design.weight), len(self.keys))

    @property
    def _codebooks(self) -> dict[int, Codebook]:
        places = enumerate(self.keys, len(self._outputs) - len(self.keys))
        return {place: key.codebook for place, key in places if key.codebook}

    def _complete(self) -> exp.Select:
        outputs = {f"v{i}": output for i, output in enumerate(self._outputs)}
        query = self.design.complete(**outputs, **({"label": self.design.group} if self.design.by else {}))
        return query.select(*named({name: cell(name) for name in outputs}), copy=False)

    @contextmanager
    def _sample(self, query: exp.Select, lines: Sequence[Line]) -> Iterator[Sample]:
        design, weighted = self.design, bool(self.design.weight)
        if self.streams:
            asked = design.specification
            keep = asked.logistic or asked.is_validated or bool(asked.absorbed) or asked.errors != "classical"
            streamed = Streamed(lambda: self._batches(self._usable(query), lines), self._layout, keep=keep)
            with closing(streamed):
                yield streamed
            return
        columns = [cell(name) for name in query.named_selects]
        values = {f"v{i}": _line_value(columns, line) for i, line in enumerate(self._with_outcome(lines))}
        expanded = over(query, *named(values)).where(sql.all_of(map(present, columns)))
        yield Pushed(design.engine, expanded, intercept=self.intercept, weighted=weighted)

    def _with_outcome(self, lines: Sequence[Line]) -> list[Line]:
        return [*lines, *((Value(place),) for place in range(len(self.values), len(self._outputs)))]

    def _usable(self, query: exp.Select) -> Iterator[Columns]:
        is_clean = True
        for columns in self.design.engine.analytics.batches(query, self._codebooks):
            if not np.isfinite(sum(column.sum() for column in columns)):
                usable = np.isfinite(columns).all(axis=0)
                columns, is_clean = [column[usable] for column in columns], False
            for place, key in enumerate(self.keys, len(columns) - len(self.keys)):
                if key.known is not None and len(columns[0]) and (found := key.admits(columns[place])) is not None:
                    columns = [column[found] for column in columns]
            yield columns
        if not is_clean:
            self.rows_left_out = self.design.rows_left_out

    def _batches(self, pieces: Iterable[Columns], lines: Sequence[Line]) -> Iterator[Array]:
        """Batches of one size: where the engine cuts its own depends on its threads, and would change the sums."""
        lines = self._with_outcome(lines)
        size, filled = batch_rows(len(lines)), 0
        cells = np.empty((self.intercept + len(lines), size))
        for columns in pieces:
            start = 0
            while count := min(size - filled, len(columns[0]) - start):
                block = cells[:, filled : filled + count]
                block[0] = 1
                fill(block[self.intercept :], lines, [column[start : start + count] for column in columns])
                start, filled = start + count, filled + count
                if filled == size:
                    yield cells
                    cells, filled = np.empty(cells.shape), 0
        if filled:
            yield cells[:, :filled].copy()


def fill(block: Array, lines: Sequence[Line], columns: Columns) -> None:
    for cells, line in zip(block, lines, strict=True):
        first, *others = (columns[place] if code is None else columns[place] == code for place, code in line)
        cells[:] = first
        for values in others:
            cells *= values


def _line_value(columns: Sequence[exp.Expr], line: Line) -> exp.Expr:
    values = (
        columns[at] if code is None else double(sql.case(columns[at].eq(code), real(1), real(0))) for at, code in line
    )
    return product(values)


def _cut(batches: Iterable[Columns], sizes: Iterator[tuple[str, int]]) -> Iterator[tuple[str, Columns]]:
    """Cut sorted batches where one group ends and the next begins."""
    name, left = "", 0
    for columns in batches:
        start, length = 0, len(columns[0])
        while start < length:
            if not left:
                name, left = next(sizes, ("", 0))
            if not left:
                raise UnjoinError(_UNSTEADY)
            end = min(length, start + left)
            yield name, [column[start:end] for column in columns]
            start, left = end, left - (end - start)
    if left or next(sizes, None):
        raise UnjoinError(_UNSTEADY)
