"""The covariance of the coefficients: classical, robust to unequal variances, or clustered.

It is worked for terms rotated so that the cost's curvature is the identity, where a sandwich is only its meat.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch
from unjoin.regression.reading.streaming import Held, Totals
from unjoin.regression.results import NoFit
from unjoin.regression.solving.absorbing import Absorption
from unjoin.regression.solving.logistic import losses
from unjoin.regression.solving.problem import Problem, Solution
from unjoin.regression.solving.qr import Factors

_Scores = Callable[[Batch], Array]


@dataclass(frozen=True)
class Covariance:
    meat: Array
    bread: Array
    freedom: float
    """Of its t tests. Infinite for z tests."""
    clusters: Mapping[str, int] = field(default_factory=dict)
    singletons: int = 0
    """The rows that clustering did not count."""

    @property
    def errors(self) -> Array:
        """NaN where clustering two ways gives a negative variance."""
        lengths = np.maximum(np.linalg.norm(self.bread, axis=1), 1e-300)
        rows = self.bread / lengths[:, None]
        return np.asarray(lengths * np.sqrt(((rows @ self.meat) * rows).sum(axis=1)))

    @property
    def triangle(self) -> Array:
        """An upper one whose transpose times itself is the covariance, less any negative part."""
        values, vectors = np.linalg.eigh(self.meat)
        return np.asarray(np.linalg.qr((self.bread @ (vectors * np.sqrt(np.maximum(values, 0)))).T, mode="r"))

    def wald(self, rotated: Array, first: int) -> float | None:
        """F for the rotated coefficients from `first` on, unless there are too few clusters to test so many."""
        values, vectors = np.linalg.eigh(self.meat[first:, first:])
        if not len(values) or values[0] <= 1e-12 * values[-1]:
            return None
        return float(((rotated[first:] @ vectors) ** 2 / values).mean())


def covariance(
    problem: Problem, factors: Factors, solution: Solution, errors: str, clusters: Mapping[str, int]
) -> Covariance:
    """`clusters` gives the place among the sample's keys of each way."""
    rows, bread = problem.sample.rows, factors.uncentring @ solution.root
    freedom = math.inf if problem.logistic else problem.freedom
    if errors == "classical":
        return Covariance(np.eye(len(bread)) * (1 if problem.logistic else solution.loss / freedom), bread, freedom)
    scores = _scores(problem, factors, solution, errors)
    if not clusters:
        [meat] = problem.sample.sums(lambda batch: [_squared(scores(batch))])
        return Covariance(meat * (rows / problem.freedom if errors == "hc1" else 1), bread, freedom)
    meats, counts = _clustered(problem, scores, list(clusters.values()))
    coefficients = len(problem.terms)
    if problem.absorption:
        rows, effects, counts = _as_fixest_counts(problem.absorption, list(clusters.values()))
        coefficients += effects
    if (fewest := min(counts)) < 2:
        raise NoFit(f"{list(clusters)[counts.index(fewest)]} makes only one cluster; cluster by something else")
    counts_used = [fewest] * len(meats) if problem.absorption else counts
    meat = np.sum([each * count / (count - 1) for each, count in zip(meats, counts_used, strict=True)], axis=0)
    meat = meat * (rows - 1) / max(rows - coefficients, 1)
    freedom = freedom if problem.logistic else fewest - 1
    return Covariance(meat, bread, freedom, dict(zip(clusters, counts, strict=False)), problem.sample.rows - rows)


def _as_fixest_counts(absorption: Absorption, places: Sequence[int]) -> tuple[int, int, list[int]]:
    """The rows, the coefficients of the effects, and the clusters each way.

    A row that its own effect fits exactly tells nothing (Correia, 2015), and an effect within a cluster costs nothing.
    """
    codes = absorption.without_singletons()

    def is_nested(way: int, place: int) -> bool:
        homes = np.empty(len(absorption.weights[way]), np.int32)
        homes[codes[way]] = codes[place]
        return bool((homes[codes[way]] == codes[place]).all())

    def levels(place: int) -> int:
        seen = np.zeros(codes[place].max(initial=0) + 1, bool)
        seen[codes[place]] = True
        return int(seen.sum())

    free = [w for w in range(len(absorption.names)) if w not in places and not any(is_nested(w, p) for p in places)]
    return codes.shape[1], 1 + sum(levels(way) - 1 for way in free), [*map(levels, places)]


def _scores(problem: Problem, factors: Factors, solution: Solution, errors: str) -> _Scores:
    """Each row's share of the gradient."""

    def scores(batch: Batch) -> Array:
        lines = batch.x - factors.centre[:-1, None] if problem.intercept else batch.x
        fitted, rotated = solution.centred @ lines, solution.root.T @ lines
        if problem.logistic and not problem.absorption:  # with fixed effects, the sample is a reweighted linear one
            chance = np.exp(-losses(fitted))
            residuals, variances = batch.y - chance, chance * (1 - chance)
        else:
            residuals, variances = batch.y - factors.centre[-1] - fitted, 1.0
        if errors in ("hc2", "hc3"):
            leverage = (rotated * rotated).sum(axis=0) * variances
            if problem.absorption:
                leverage = leverage + problem.absorption.leverage(batch)
            rest = np.abs(1 - batch.weigh(leverage))
            inflation = rest / (rest * rest + 1e-18)  # 1 / rest, but a row that is fitted by itself adds nothing
            residuals = residuals * (inflation if errors == "hc3" else np.sqrt(inflation))
        return np.asarray(rotated * batch.weigh(residuals))

    return scores


def _clustered(problem: Problem, scores: _Scores, places: list[int]) -> tuple[list[Array], list[int]]:
    """The meat and the number of clusters for each way and then, negated, for where two ways cross."""
    sample, width = problem.sample, len(problem.terms)
    assert isinstance(sample, Held)

    def cells(keys: Any) -> Any:
        return keys[places[0]].astype(np.int64) << 32 | keys[places[-1]].astype(np.int64)

    crossings, shared = 0, np.empty(0, np.int64)
    if len(places) == 2:  # most crossings hold one row, and need no total
        found = np.sort(np.concatenate(list(sample.each(lambda batch: cells(batch.keys)))))
        is_repeat = found[1:] == found[:-1]
        crossings, shared = len(found) - int(is_repeat.sum()), np.unique(found[1:][is_repeat])
        del found, is_repeat
    totals, crossed, alone = [Totals(width + 1) for _ in places], Totals(width), np.zeros((width, width))
    for keys, lines in sample.each(lambda batch: (batch.keys, np.vstack([scores(batch), np.ones(len(batch.y))]))):
        for total, place in zip(totals, places, strict=True):
            total.add(keys[place].astype(np.intp), lines)
        if crossings:
            at = np.searchsorted(shared, mine := cells(keys))
            is_shared = shared.take(at, mode="clip") == mine if len(shared) else np.zeros(len(mine), bool)
            crossed.add(at[is_shared], lines[:-1, is_shared])
            alone += _squared(lines[:-1, ~is_shared])
    meats, counts = [_squared(total.sums[:-1]) for total in totals], [int(np.count_nonzero(t.sums[-1])) for t in totals]
    return ([*meats, -alone - _squared(crossed.sums)], [*counts, crossings]) if crossings else (meats, counts)


def _squared(lines: Array) -> Array:
    return lines @ lines.T
