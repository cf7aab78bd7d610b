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
from unjoin.engines.analytics import Array, real
from unjoin.errors import UnjoinError
from unjoin.regression.reading.reader import CodedValue, Reader, fill
from unjoin.regression.reading.samples import Batch
from unjoin.regression.reading.streaming import Derived, Held, added_up, threaded
from unjoin.regression.reading.totalling import totalling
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
_FEW = 4
"""Lines that dot products multiply sooner than a matrix product does."""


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
        parents = sorted(parents, key=lambda parent: -parent.values.shape[1])
        self._design, self._parents, self._rows = design, parents, design.engine.count(design.source.table)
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
            yield _Joined(facts, tables, [*map(order.index, terms)], self._rows, intercept=self._reader.intercept)

    def rows_left_out(self, used: int) -> int:
        return self._rows - used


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
        return sql.case(cast(value, "INTEGER").eq(value), number) if engine.analytics.coerces_text else number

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

    def __init__(
        self, facts: Held, tables: Sequence[Array], order: Sequence[int], most_rows: int, *, intercept: bool
    ) -> None:
        super().__init__(facts, self._looked_up, facts.rows)
        self._tables, self._order, self._most_rows, self._intercept = tables, list(order), most_rows, intercept

    def _codes(self, batch: Batch) -> Array:
        return batch.keys[-len(self._tables) :]

    def _looked_up(self, batch: Batch) -> Batch:
        codes = self._codes(batch).astype(np.intp)
        found = (table.take(own, axis=0).T for table, own in zip(self._tables, codes, strict=True))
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
        parents = totalling(tables, len(own) + (not self._intercept), self._most_rows)

        def prepared(batch: Batch) -> tuple[Array, Array, list[Any]]:
            lines = batch.xy - centre[own, None]
            weighed = batch.weigh(lines if self._intercept else np.concatenate([np.ones((1, len(batch.y))), lines]))
            squares = np.vecdot(weighed[-len(own) :, None], lines) if len(own) <= _FEW else batch.products(lines)
            return weighed, self._codes(batch), [squares, batch.weight, batch.log_weight]

        def added(facts: tuple[Array, Array, list[Any]]) -> list[Any]:
            parents.add(*facts[:2])
            return facts[2]

        # One thread adds the facts up, in their order, while this one reads them.
        summed = added_up(threaded(added, self.origin.each(prepared), 1))
        self.rows = self.origin.rows
        sums = np.zeros((len(centre), len(centre)))

        def put(rows: Any, columns: Any, block: Any) -> None:
            sums[np.ix_(columns, rows)] = np.transpose(block)
            sums[np.ix_(rows, columns)] = block

        put(own, own, summed[0])
        for table, block, totals in zip(tables, blocks, parents.totals, strict=True):
            put(block, block, (table.T * totals[0]) @ table)
            put(own, block, totals[-len(own) :] @ table)
        for first, second in combinations(range(len(tables)), 2):
            put(blocks[first], blocks[second], parents.products(first, second))
        return [sums, *summed[1:]]
