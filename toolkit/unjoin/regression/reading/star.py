"""A fit across foreign keys without the join: factorized learning (Schleich, Olteanu and Ciucanu, 2016).

Each parent's rows are read once. The facts are then read with only their own columns and their keys, and the sums of
products are pushed through the joins: a parent's terms meet the others as totals for each of its rows.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Array, real, when
from unjoin.errors import UnjoinError
from unjoin.regression.reading.reader import CodedValue, Reader, fill
from unjoin.regression.reading.samples import Batch
from unjoin.regression.reading.streaming import Derived, Held, Totals
from unjoin.regression.results import Levels, Term
from unjoin.regression.terms.coding import Coding, find_levels
from unjoin.regression.terms.design import ModelDesign, Variable
from unjoin.regression.terms.paths import PathStep
from unjoin.regression.terms.sources import SOURCE
from unjoin.schema import Kind
from unjoin.sql import cast
from unjoin.text import fresh

_DENSE = 4
"""Whole-number keys serve as codes while their range is at most this many times their count."""
_EXACT = 2**53
_PIECE = 2048


@dataclass(frozen=True)
class _Parent:
    design: ModelDesign
    levels: Levels
    coding: Coding
    values: Array
    """A line for each feature, and a column for each code of the key."""
    key: CodedValue
    """As the facts have it."""


class Star:
    def __init__(
        self, design: ModelDesign, facts: ModelDesign, parents: Sequence[_Parent], keys: Sequence[CodedValue]
    ) -> None:
        self._design, self._parents, self._keys = design, parents, keys
        self._levels = find_levels(facts)[""]
        self._coding = Coding(facts, [self._levels])
        self._reader = Reader(
            facts, self._coding.values, design.specification.intercept, [*keys, *(p.key for p in parents)]
        )

    def levels(self) -> Levels:
        """Those of the complete rows of the join, as the flat view would have."""
        if not self._design.specification.categorical:
            return {}
        facts = self._reader.design
        seen = {
            place: np.zeros(len(self._levels.get(f.name, ())), bool)
            for place, f in enumerate(facts.features)
            if f.categorical
        }
        used = [np.zeros(parent.values.shape[1], bool) for parent in self._parents]
        for columns in self._reader.columns():
            for place, marks in [*seen.items(), *enumerate(used, -len(used))]:
                marks[columns[place].astype(np.intp)] = True
        found = {facts.features[place].name: np.flatnonzero(marks) for place, marks in seen.items()}
        levels = dict(self._levels)
        for parent, marks in zip(self._parents, used, strict=True):
            lines = zip(parent.design.features, parent.values, strict=True)
            found |= {f.name: np.unique(line[marks]).astype(np.intp) for f, line in lines if f.categorical}
            levels |= parent.levels
        names = (name for name in self._design.specification.categorical if len(found[name]))
        return {name: tuple(levels[name][code] for code in found[name]) for name in names}

    @contextmanager
    def sample(self, terms: Sequence[Term]) -> Iterator[Held]:
        def own(design: ModelDesign) -> list[Term]:
            return [t for t in terms if t.parts and any(t.parts[0].feature == f.name for f in design.features)]

        tables, order = [], [*(term for term in terms if not term.parts), *own(self._reader.design)]
        for parent in self._parents:
            table = np.empty((parent.values.shape[1], len(mine := own(parent.design))))
            fill(table.T, parent.coding.lines(mine), parent.values)
            tables.append(table)
            order += mine
        with self._reader.whole(self._coding.lines(own(self._reader.design))) as facts:
            assert isinstance(facts, Held)
            yield _Joined(facts, tables, [*map(order.index, terms)], intercept=self._reader.intercept)

    def rows_left_out(self, used: int) -> int:
        return self._design.engine.count(self._design.source.table) - used


def find_star(design: ModelDesign, keys: Sequence[CodedValue]) -> Star | None:
    """The parents, read, if the model is linear and each of its terms is of one table. Otherwise the engine joins."""
    specification, source = design.specification, design.source
    if not source.reached or specification.logistic or design.by or not design.engine.analytics.streams:
        return None

    def homes(*variables: Variable) -> set[PathStep | None]:
        names = {column.name for variable in variables for column in variable.expression.inputs}
        return {source.reached[name].route[0] if name in source.reached else None for name in names}

    features = {feature.name: feature for feature in design.features}
    others = [variable for variable in design.variables if variable.name not in features or variable in design.keys]
    is_row_by_row = all(v.expression.column or specification.formula for v in design.features) and not any(
        variable.expression.tree.find(exp.Window, exp.Select) for variable in others
    )
    is_apart = all(len(homes(*map(features.__getitem__, each))) == 1 for each in specification.products)
    if not is_row_by_row or not is_apart or homes(*others) != {None}:
        return None
    grouped: dict[PathStep | None, list[Variable]] = {None: []}
    for feature in design.features:
        grouped.setdefault(homes(feature).pop(), []).append(feature)
    facts = replace(design, source=replace(source, reached={}), features=tuple(grouped.pop(None)))
    try:
        parents = [_read_parent(design, step, tuple(mine), len(grouped)) for step, mine in grouped.items() if step]
        return Star(design, facts, [*filter(None, parents)], keys) if all(parents) else None
    except UnjoinError:  # a wrong value, or too many levels, matters only if a fact refers to it: the join will tell
        return None


def _read_parent(design: ModelDesign, step: PathStep, features: tuple[Variable, ...], parents: int) -> _Parent | None:
    """None if its key is one that only the engine can compare, or if it is too large to hold."""
    engine, name = design.engine, fresh("key", design.source.reached)
    ours, theirs = design.source.table.column(step.columns[0]), step.table.column(step.far_columns[0])
    is_plain_text = (
        theirs.kind is Kind.TEXT
        and ours.type == theirs.type
        and theirs.type.upper().startswith(("TEXT", "VARCHAR", "CHARACTER VARYING"))
    )
    is_whole = ours.kind is theirs.kind is Kind.INTEGER
    if len(step.columns) > 1 or ours.collation or theirs.collation or not (is_whole or is_plain_text):
        return None
    source, key, foreign = design.source.beyond(step, name), sql.column(name, SOURCE), sql.column(ours.name, SOURCE)
    [(rows, low, high)] = engine.query(source.select(sql.count(), exp.Min(this=key), exp.Max(this=key)))
    parent = ModelDesign(design.specification, source, features, (), None, None)
    levels = find_levels(parent)[""]
    is_dense = is_whole and type(low) is type(high) is int and high - low < _DENSE * rows and max(high, -low) < _EXACT
    size = high - low + 1 if is_dense else rows
    width = len(features) + sum(map(len, levels.values()))
    if not rows or 3 * 8 * size * width * parents > engine.room:
        return None

    def offset(value: exp.Expr) -> exp.Expr:
        number = engine.analytics.number(value, Kind.INTEGER) - exp.Paren(this=real(low))
        return when(cast(value, "INTEGER").eq(value), number) if engine.analytics.coerces_text else number

    codebook, coding = None if is_dense else engine.analytics.codebook(), Coding(parent, [levels])
    values, known = np.zeros((len(features), size)), np.zeros(size, bool)
    for *lines, codes in Reader(
        parent, coding.values, False, [CodedValue(offset(key) if is_dense else key, codebook)]
    ).columns():
        values[:, codes.astype(np.intp)], known[codes.astype(np.intp)] = lines, True
    return _Parent(
        parent, levels, coding, values, CodedValue(offset(foreign) if is_dense else foreign, codebook, known)
    )


class _Joined(Derived):
    """The facts with their parents' terms. Only a pass that needs whole rows looks them up."""

    def __init__(self, facts: Held, tables: Sequence[Array], order: Sequence[int], *, intercept: bool) -> None:
        super().__init__(facts, self._looked_up, facts.rows)
        self._tables, self._order, self._intercept = tables, list(order), intercept

    def _codes(self, batch: Batch) -> Any:
        return batch.keys[-len(self._tables) :].astype(np.intp)

    def _looked_up(self, batch: Batch) -> Batch:
        found = (table.take(codes, axis=0).T for table, codes in zip(self._tables, self._codes(batch), strict=True))
        joined = batch.with_terms(np.concatenate([batch.x, *found])[self._order])
        return replace(joined, keys=batch.keys[: -len(self._tables)])

    def each(self, function: Any) -> Iterator[Any]:
        yield from super().each(function)
        self.rows = self.origin.rows

    def centre(self) -> Array:
        return Derived(self.origin.first(), self._looked_up, 0).centre()

    def products(self, centre: Array) -> list[Any]:
        widths = [table.shape[1] for table in self._tables]
        edges = np.cumsum([len(self._order) - sum(widths), *widths])
        own, *blocks = np.split(np.argsort(self._order), edges[:-1])
        own = np.append(own, len(self._order))  # the target is the facts'
        tables = [table - centre[block] for table, block in zip(self._tables, blocks, strict=True)]
        pairs = list(combinations(range(len(tables)), 2))

        def summands(batch: Batch) -> tuple[Any, Array, list[Any]]:
            lines, codes = batch.xy - centre[own, None], self._codes(batch)
            weighed = batch.weigh(lines if self._intercept else np.concatenate([np.ones((1, len(batch.y))), lines]))
            crossed = _crossed(tables, pairs, codes, weighed[0] if batch.weighted else None)
            return codes, weighed, [batch.products(lines), batch.weight, batch.log_weight, *crossed]

        totals, summed = [Totals(len(own) + (not self._intercept)) for _ in tables], [0.0] * (3 + len(pairs))
        for codes, weighed, parts in self.origin.each(summands):
            for total, line in zip(totals, codes, strict=True):
                total.add(line, weighed)
            summed = [total + more for total, more in zip(summed, parts, strict=True)]
        self.rows = self.origin.rows
        sums = np.zeros((len(centre), len(centre)))

        def put(rows: Any, columns: Any, block: Any) -> None:
            sums[np.ix_(columns, rows)] = np.transpose(block)
            sums[np.ix_(rows, columns)] = block

        put(own, own, summed[0])
        for table, block, total in zip(tables, blocks, totals, strict=True):
            used = table[: total.sums.shape[1]]
            put(block, block, (used.T * total.sums[0]) @ used)
            put(own, block, total.sums[-len(own) :] @ used)
        for (first, second), crossed in zip(pairs, summed[3:], strict=True):
            put(blocks[first], blocks[second], crossed)
        return [sums, *summed[1:3]]


def _crossed(tables: Sequence[Array], pairs: Sequence[tuple[int, int]], codes: Any, weights: Array | None) -> list[Any]:
    """The products of one parent's terms with another's, in pieces that stay in the processor's cache."""
    sums = [np.zeros((tables[first].shape[1], tables[second].shape[1])) for first, second in pairs]
    for piece in (slice(start, start + _PIECE) for start in range(0, codes.shape[1] if pairs else 0, _PIECE)):
        found = [table.take(line[piece], axis=0, mode="clip") for table, line in zip(tables, codes, strict=True)]
        for total, (first, second) in zip(sums, pairs, strict=True):
            total += (found[first].T if weights is None else found[first].T * weights[piece]) @ found[second]
    return sums
