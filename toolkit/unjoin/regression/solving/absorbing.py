"""Fixed effects with any number of levels, taken out of the terms and the target (Frisch, Waugh and Lovell).

One pass gives each level's totals, and how the levels of different variables meet. The effects are then solved for
without the rows: those of the largest variable are eliminated, and conjugate gradients find the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch
from unjoin.regression.reading.streaming import Held, Totals
from unjoin.regression.results import NoFit
from unjoin.text import listed

_SETTLED = 1e-13
_MOST_STEPS = 100_000
_NOISE = 1e5
"""How much more rounding absorbing leaves in a term than reading it does."""
_EXACTLY_RANKED = 500
_MOST_DENSE, _MOST_DENSE_CELLS = 2_000, 30_000_000
_GLANCE = 50


@dataclass(frozen=True)
class Predictor:
    coefficients: Array
    """One for each line of the sample."""
    effects: Sequence[Array] = ()
    """For each absorbed variable, by code."""

    def scores(self, batch: Batch) -> Array:
        """NaN for a level that has no effect."""
        total = self.coefficients @ batch.x
        for effects, codes in zip(self.effects, batch.keys.astype(np.intp), strict=False):
            total = total + np.where(codes < len(effects), effects.take(codes, mode="clip"), np.nan)
        return np.asarray(total)

    def scored(self, batch: Batch) -> Batch:
        """The rows that have a score, with it as their one term."""
        scores = self.scores(batch)
        return batch.with_terms(scores[None]).where(np.isfinite(scores))

    def halfway(self, other: "Predictor") -> "Predictor":
        effects = zip_longest(self.effects, other.effects, fillvalue=0)
        return Predictor((self.coefficients + other.coefficients) / 2, [np.add(*pair) / 2 for pair in effects])


class Absorption:
    """The sample's first keys are the absorbed variables, one for each name."""

    def __init__(self, sample: Held, names: Sequence[str]) -> None:
        self.names, self._centre = names, sample.centre()
        totals, squares = self._read(sample)
        self.weights = [total[-1] for total in totals]
        self.levels = [int(np.count_nonzero(weights)) for weights in self.weights]
        self._main, *self._others = sorted(range(len(names)), key=lambda way: -self.levels[way])
        self._starts = np.cumsum([0, *(len(self.weights[way]) for way in self._others)])
        self._inverse = _inverted(self.weights[self._main])
        weight, sums = self.weights[0].sum(), totals[0][:-1].sum(axis=1)
        self.variation = float(squares[-1] - sums[-1] ** 2 / weight)
        self.sizes = _NOISE * np.sqrt(squares) + np.sqrt(weight) * np.abs(self._centre)
        self._effects = self._solve([total[:-1].T for total in totals], squares)
        self.sample = sample.derive(self._demeaned)

    def _read(self, sample: Held) -> tuple[list[Array], Array]:
        def summands(batch: Batch) -> tuple[Any, Array, Array, bool]:
            lines = np.ones((len(self._centre) + 1, len(batch.y)))
            np.subtract(batch.xy, self._centre[:, None], out=lines[:-1])
            weighed = batch.weigh(lines)
            return batch.keys.astype(np.intp), weighed, np.einsum("ij,ij->i", weighed[:-1], lines[:-1]), batch.weighted

        totals, squares = [Totals(len(self._centre) + 1) for _ in self.names], np.zeros(len(self._centre))
        codes, weights = [], []
        for keys, weighed, more, is_weighted in sample.each(summands):
            for total, line in zip(totals, keys, strict=False):
                total.add(line, weighed)
            squares += more
            codes.append(keys.astype(np.int32))
            weights += [weighed[-1].copy()] * is_weighted
        self.codes = np.concatenate(codes, axis=1)
        """Each row's, for every key."""
        self._row_weights = np.concatenate(weights) if weights else None
        return [total.sums for total in totals], squares

    def _meeting(self, first: int, second: int) -> Any:
        """The weight of each level of one variable in each level of another."""
        from scipy import sparse

        weights = np.ones(self.codes.shape[1]) if self._row_weights is None else self._row_weights
        shape = (len(self.weights[first]), len(self.weights[second]))
        table = sparse.coo_array((weights, (self.codes[first], self.codes[second])), shape)
        return table.tocsr() if shape[0] * shape[1] < len(weights) else table  # which adds up the repeated cells

    @cached_property
    def _tables(self) -> tuple[Any, Any]:
        """How the largest variable meets the others, and how those meet each other."""
        from scipy import sparse

        across = [self._meeting(self._main, way) for way in self._others]
        among = [
            [sparse.diags_array(self.weights[a]) if a == b else self._meeting(a, b) for b in self._others]
            for a in self._others
        ]
        return sparse.hstack(across) if len(across) > 1 else across[0], sparse.block_array(among, format="csr")

    def _solve(self, totals: Sequence[Array], squares: Array) -> list[Array]:
        """For each variable, a line of effects for each term and for the target."""
        inverse = self._inverse[:, None]
        effects = {self._main: inverse * totals[self._main]}
        if self._others:
            across, among = self._tables
            back, scales = across.T, _inverted(among.diagonal())[:, None]
            residual = np.concatenate([totals[way] for way in self._others]) - back @ effects[self._main]
            found, direction, last = np.zeros_like(residual), np.zeros_like(residual), np.ones(len(squares))
            for _ in range(_MOST_STEPS):
                size = (residual * residual * scales).sum(axis=0)
                if not (is_open := size > _SETTLED**2 * squares).any():
                    break
                direction = np.where(is_open, scales * residual + direction * size / last, 0)
                image = among @ direction - back @ (inverse * (across @ direction))
                step = np.where(is_open, size / (direction * image).sum(axis=0), 0)
                found, residual, last = found + step * direction, residual - step * image, size
            else:
                raise NoFit(f"the effects of {listed(self.names)} are too weakly connected to settle; leave one out")
            effects[self._main] = effects[self._main] - inverse * (across @ found)
            effects |= dict(zip(self._others, np.split(found, self._starts[1:-1]), strict=True))
        return [np.ascontiguousarray(effects[way]) for way in range(len(self.names))]

    def _demeaned(self, batch: Batch) -> Batch:
        cells = batch.cells - np.append(self._centre, [0] * batch.weighted)[:, None]
        for effects, codes in zip(self._effects, batch.keys, strict=False):
            cells[: len(self._centre)] -= effects.take(codes.astype(np.intp), axis=0).T
        return replace(batch, cells=cells)

    def effects(self, coefficients: Array) -> list[Array]:
        """What each code of each variable adds to a prediction, or NaN. The first variable's hold the intercept."""
        line = np.append(-coefficients, 1)
        found = [
            np.where(weights > 0, each @ line, np.nan)
            for each, weights in zip(self._effects, self.weights, strict=True)
        ]
        for other in found[1:]:  # as with dummies, these are measured against their first level
            first = other[np.isfinite(other)][0]
            found[0] += first
            other -= first
        found[0] += self._centre @ line
        return found

    @cached_property
    def rank(self) -> int:
        """How many coefficients the effects take. With three large variables it may be a few too many."""
        if len(self._others) > 1 and self._starts[-1] <= _EXACTLY_RANKED:
            return self.levels[self._main] + int(self._root.shape[1])
        ways = [self._main, *self._others]
        shared = (max(self._components(earlier, way) for earlier in ways[:at]) for at, way in enumerate(ways) if at)
        return sum(self.levels) - sum(shared)

    def _components(self, larger: int, smaller: int) -> int:
        """The sets of levels that no row links. The first rows usually show that there is only one."""
        for rows in (_GLANCE * self.levels[smaller] + self.levels[larger], self.codes.shape[1]):
            ours, theirs = self.codes[larger, :rows], self.codes[smaller, :rows]
            anchors = np.empty(len(self.weights[larger]), np.int32)
            anchors[ours] = theirs
            roots = _connected(anchors[ours], theirs, len(self.weights[smaller]))
            if (count := len(np.unique(roots[self.weights[smaller] > 0]))) == 1:
                break
        return count

    def without_singletons(self) -> Any:
        """The codes of the rows that share each of their levels with another such row."""
        codes, counts = self.codes, self.weights if self._row_weights is None else None
        while True:
            counts = counts or [np.bincount(line) for line in codes[: len(self.names)]]
            if not (alone := [(count == 1)[line] for count, line in zip(counts, codes, strict=False) if 1 in count]):
                return codes
            codes, counts = codes[:, ~np.logical_or.reduce(alone)], None

    @cached_property
    def _root(self) -> Array:
        """Times its transpose, an inverse of the other variables' products once the largest is taken out of them."""
        across, among = self._tables
        scales = np.sqrt(_inverted(among.diagonal()))
        products = (among - across.T @ across.multiply(self._inverse[:, None])).toarray()
        values, vectors = np.linalg.eigh(products * np.outer(scales, scales))
        return np.asarray(scales[:, None] * vectors[:, values > 1e-10] / np.sqrt(values[values > 1e-10]))

    @cached_property
    def _means(self) -> Array:
        if self._starts[-1] > _MOST_DENSE or self._starts[-1] * len(self._inverse) > _MOST_DENSE_CELLS:
            raise NoFit(
                f"hc2 and hc3 need each row's leverage, and {listed(self.names)} have too many levels together for "
                "that; use --errors hc1, or --cluster"
            )
        return np.asarray(self._inverse[:, None] * (self._tables[0] @ self._root))

    def leverage(self, batch: Batch) -> Array:
        """What the effects add to each row's, at a weight of 1."""
        codes = batch.keys.astype(np.intp)
        if not self._others:
            return np.asarray(self._inverse[codes[self._main]])
        rest = -self._means[codes[self._main]]
        for way, start in zip(self._others, self._starts, strict=False):
            rest += self._root[start + codes[way]]
        return np.asarray(self._inverse[codes[self._main]] + np.einsum("ij,ij->i", rest, rest))


def _inverted(weights: Array) -> Array:
    return np.where(weights > 0, 1 / weights, 0)


def _connected(ends: Any, other_ends: Any, count: int) -> Any:
    """The least node of each node's component. SciPy's graphs take longer to import than this takes to run."""
    roots = np.arange(count)
    while (is_apart := roots[ends] != roots[other_ends]).any():
        ends, other_ends = roots[ends[is_apart]], roots[other_ends[is_apart]]
        np.minimum.at(roots, np.maximum(ends, other_ends), np.minimum(ends, other_ends))
        while (roots != (further := roots[roots])).any():
            roots = further
    return roots
