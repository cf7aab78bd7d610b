"""Logistic regression with fixed effects, by iteratively reweighted least squares.

Each step of Newton's method is a weighted linear fit, from which the effects are absorbed as from any other.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch
from unjoin.regression.reading.streaming import Derived, Held
from unjoin.regression.results import NoFit
from unjoin.regression.solving.absorbing import Predictor
from unjoin.regression.solving.logistic import losses
from unjoin.regression.solving.problem import Problem, Solution
from unjoin.regression.solving.qr import Collinear, Factors, factor
from unjoin.text import listed

_MOST_STEPS = 60
_MOST_HALVINGS = 40
_SETTLED = 1e-9
_FLAT = 1e-9
_STEADY_STEPS = 3
_WIDEST_MARGIN = 200.0


class Solved(NamedTuple):
    problem: Problem
    """Less any fixed effects. After reweighting, the last linear fit, which has the likelihood's curvature."""
    factors: Factors
    solution: Solution
    predictor: Predictor


def with_both_classes(sample: Held, names: Sequence[str], target: str) -> Held:
    """The rows less those of each level that has one class only: its effect is infinite, and explains them wholly."""
    ways = len(names)
    *codes, classes = np.concatenate(
        list(sample.each(lambda batch: np.vstack([batch.keys[:ways], batch.y]).astype(np.int32))), axis=1
    )
    sizes = [int(line.max()) + 1 for line in codes]
    while True:
        counts = (np.bincount(2 * line + classes, minlength=2 * size) for line, size in zip(codes, sizes, strict=True))
        mixed = [each.reshape(-1, 2).all(axis=1) for each in counts]
        if (is_kept := _all_marked(mixed, codes)).all():
            break
        codes, classes = [line[is_kept] for line in codes], classes[is_kept]
    if not len(classes):
        raise NoFit(f"the fixed effects of {listed(names)} leave nothing of {target} to explain; absorb fewer")
    return Derived(sample, lambda batch: batch.where(_all_marked(mixed, batch.keys.astype(np.intp))), len(classes))


def _all_marked(marks: Sequence[Any], codes: Any) -> Any:
    return np.logical_and.reduce([marked[line] for marked, line in zip(marks, codes, strict=False)])


def reweighted(problem: Problem, names: Sequence[str]) -> Solved:
    """The sample must be `with_both_classes`."""
    here, steady = Predictor(np.zeros(len(problem.terms))), 0
    loss, _, _, weight = _progress(problem, here, here)
    history = [loss / weight]
    for steps in range(_MOST_STEPS):
        working = replace(problem, sample=problem.sample.derive(partial(_working, here))).absorbing(names)
        try:
            factors = factor(working)
        except Collinear:
            if not steps:
                raise
            break  # the rows that tell a term apart have lost all their weight
        assert working.absorption
        coefficients = factors.solve(factors.sums[:-1, -1])
        there = Predictor(coefficients, working.absorption.effects(coefficients))
        for _ in range(_MOST_HALVINGS):
            loss, change, size, weight = _progress(problem, here, there)
            if (cost := (loss + problem.penalised(there.coefficients) / 2) / weight) <= history[-1] * (1 + 1e-10):
                break
            there = there.halfway(here)
        if change <= _SETTLED**2 * max(size, weight):
            solution = Solution(there.coefficients, loss, there.coefficients, factors.inverse, (*history, cost))
            return Solved(working, factors, solution, there)
        # Towards an infinite coefficient the steps keep their length while the gain vanishes.
        steady = steady + 1 if history[-1] - cost < _FLAT and change * problem.sample.rows > weight / 4 else 0
        if steady >= _STEADY_STEPS:
            break
        here = there
        history.append(cost)
    raise NoFit(
        f"the classes of {problem.target} are separated, wholly or partly, by the terms with the fixed effects of "
        f"{listed(names)}, so the best coefficients are infinite; "
        + ("absorb fewer" if problem.l2 else "give a penalty, such as --l2 1, leave a feature out, or absorb fewer")
    )


def _working(predictor: Predictor, batch: Batch) -> Batch:
    """The linear fit that is one step from here: its target, and h(1 - h) for each row's weight."""
    scores, signs = predictor.scores(batch), 2 * batch.y - 1
    odds = np.exp(-np.clip(signs * scores, -_WIDEST_MARGIN, _WIDEST_MARGIN))
    lines: list[Array] = [batch.x, scores + signs * (1 + odds), batch.weigh(odds / (1 + odds) ** 2)]
    return replace(batch, cells=np.vstack(lines), weighted=True)


def _progress(problem: Problem, here: Predictor, there: Predictor) -> list[float]:
    """Weighted sums: the loss there, the squares of the scores' changes and of the scores, and 1."""

    def summands(batch: Batch) -> list[Any]:
        scores = there.scores(batch)
        lines = (losses((2 * batch.y - 1) * scores), (scores - here.scores(batch)) ** 2, scores**2)
        return [*map(batch.total, lines), batch.weight]

    return [*map(float, problem.sample.sums(summands))]
