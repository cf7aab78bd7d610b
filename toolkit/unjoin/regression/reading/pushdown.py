"""Sums made by the engine: NumPy code is run on one row of symbols, and the formulas that come out become SQL."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.analytics import Array, double, real
from unjoin.errors import UnjoinError
from unjoin.regression.reading.samples import Batch, Sample, Scores, Summands, Transform
from unjoin.regression.terms.rows import cell, log1p, named, over

_DEEPEST = 16
_MOST_LINES = 200
_OPERATORS = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "/": exp.Div}


def _operator(sign: str, *, reflected: bool = False) -> Callable[[Symbol, Any], Any]:
    def apply(self: Symbol, other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if not isinstance(other, Symbol):
            other = float(other)
            if (sign, other) in (("*", 1), ("+", 0)) or ((sign, other) == ("-", 0) and not reflected):
                return self
        operands = (other, self) if reflected else (self, other)
        if sign in "+*" and isinstance(other, Symbol) and other.number < self.number:
            operands = (other, self)
        return self.derive(sign, *operands)

    return apply


def _function(name: str) -> Callable[[Symbol], Symbol]:
    return lambda self: self.derive(name, self)


class Symbol:
    """A value of one row. Equal formulas are one object, and NumPy's functions call the methods of their names."""

    def __init__(self, known: dict[object, Symbol], operation: str, *operands: Symbol | float) -> None:
        self.known, self.operation, self.operands, self.number = known, operation, operands, len(known)
        known[operation, operands] = self

    def derive(self, operation: str, *operands: Symbol | float) -> Symbol:
        return self.known.get((operation, operands)) or Symbol(self.known, operation, *operands)

    __add__ = __radd__ = _operator("+")
    __mul__ = __rmul__ = _operator("*")
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __abs__, __floor__ = _function("abs"), _function("floor")
    exp, log1p, sqrt = _function("exp"), _function("log1p"), _function("sqrt")
    log = _function("ln")

    def __neg__(self) -> Any:
        return self * -1


class Pushed(Sample):
    """The rows of a query whose columns are a batch's lines, less the intercept's."""

    exactly_ranked = 10_000

    def __init__(self, engine: Engine, query: exp.Select, *, intercept: bool, weighted: bool) -> None:
        if len(query.expressions) > _MOST_LINES:
            raise UnjoinError(f"{engine.name} sums each pair of terms in one query; use at most {_MOST_LINES} terms")
        self._engine, self._query, self._intercept, self._weighted = engine, query, intercept, weighted
        self._transform: Transform = lambda batch: batch
        self.rows = engine.scalar(over(query, sql.count()))

    def derive(self, transform: Transform) -> Sample:
        derived = copy(self)
        derived._transform = lambda batch: transform(self._transform(batch))
        return derived

    def sums(self, summands: Summands) -> list[Any]:
        known, batch = self._symbols()
        formulas = [np.asarray(part, dtype=object) for part in summands(batch)]
        wanted = list(dict.fromkeys(item for part in formulas for item in part.flat if isinstance(item, Symbol)))
        values, source = self._staged(known, wanted)
        [row] = self._engine.query(over(source, *(exp.Sum(this=value) for value in values)))
        totals = dict(zip(wanted, row, strict=True))
        total = np.vectorize(lambda item: totals[item] if isinstance(item, Symbol) else item * self.rows, [np.float64])
        return [total(part)[()] for part in formulas]

    def tally(self, keys: Scores, cells: int | None) -> tuple[Array, Array]:
        known, batch = self._symbols()
        wanted = [keys(batch)[0], batch.total(1 - batch.y), batch.total(batch.y)]
        values, source = self._staged(known, wanted)
        columns = {f"c{i}": double(value) for i, value in enumerate(values)}
        key, *weights = map(cell, columns)
        query = over(over(source, *named(columns)), key, *(exp.Sum(this=weight) for weight in weights))
        found = np.array(sorted(self._engine.query(query.group_by(key))), dtype=np.float64).T
        return found[0], found[1:]

    def _symbols(self) -> tuple[dict[object, Symbol], Batch]:
        known: dict[object, Symbol] = {}
        lines = [*[1.0] * self._intercept, *(Symbol(known, name) for name in self._query.named_selects)]
        return known, self._transform(Batch(np.array(lines, dtype=object)[:, None], self._weighted))

    def _staged(self, known: dict[object, Symbol], wanted: Sequence[Any]) -> tuple[list[exp.Expr], exp.Expr]:
        """The formulas, and the source that they read: subqueries name what is used twice, so no text is repeated."""
        uses = Counter(wanted)
        for symbol in reversed(known.values()):
            if uses[symbol]:
                uses.update(symbol.operands)
        stages: dict[int, list[exp.Expr]] = {}
        built: dict[Any, tuple[exp.Expr, int, int]] = {}  # the tree, the stage that it reads, and its depth
        for symbol in filter(uses.__getitem__, known.values()):
            parts = [built[part] if isinstance(part, Symbol) else (real(part), 0, 0) for part in symbol.operands]
            tree = _tree(symbol.operation, [part[0] for part in parts])
            stage, depth = max((part[1] for part in parts), default=0), max((part[2] for part in parts), default=0)
            if parts and (uses[symbol] > 1 or depth >= _DEEPEST):
                stages.setdefault(stage, []).append(sql.aliased(tree, f"s{symbol.number}"))
                tree, stage, depth = cell(f"s{symbol.number}"), stage + 1, 0
            built[symbol] = tree, stage, depth + 1
        source = self._query
        for stage in sorted(stages):
            source = over(source, exp.Star(), *stages[stage])
        return [built[part][0] if isinstance(part, Symbol) else real(part) for part in wanted], source


def _tree(operation: str, operands: Sequence[exp.Expr]) -> exp.Expr:
    if not operands:
        return cell(operation)
    if operation in _OPERATORS:
        return exp.Paren(this=_OPERATORS[operation](this=operands[0], expression=operands[1]))
    return log1p(operands[0]) if operation == "log1p" else sql.call(operation, *operands)
