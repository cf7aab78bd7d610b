"""Logistic regression by Newton's method, which also tells when the classes are separated."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch
from unjoin.regression.results import NoFit
from unjoin.regression.solving.problem import Problem, Solution
from unjoin.regression.solving.qr import Factors, factor

_MOST_STEPS = 200
_SETTLED = 1e-7
"""A change in the scores after which the next, being about its square, is lost in rounding."""
_EXACT = 1e-9
_FLAT = 1e-9
_STEADY_STEPS = 3


@dataclass(frozen=True)
class _Point:
    """The penalised loss and its derivatives at some coefficients of the centred, and perhaps rotated, terms."""

    position: Array
    loss: float
    objective: float
    slope: Array
    curvature: Array
    wrong: float
    """How far, in all, rows lie on the wrong side."""
    weight: float


def losses(margins: Array) -> Array:
    """ln(1 + exp(-margin)), with no overflow and no cancellation. A margin is the score, negated for class 0."""
    sizes = np.abs(margins)
    return np.asarray(np.log1p(np.exp(-sizes)) + (sizes - margins) * 0.5)


def loss_and_slope(batch: Batch, lines: Array, position: Array) -> list[Any]:
    """The summed log loss, and its gradient negated."""
    signs = 2 * batch.y - 1
    margins = signs * (position @ lines)
    loss = losses(margins)
    return [batch.total(loss), lines @ batch.weigh(signs * np.exp(-loss - margins)), margins]


def maximum_likelihood(problem: Problem) -> tuple[Solution, Factors]:
    """Start from the fit to the first rows if they have one: more rows cannot bring collinearity or separation."""
    identity = np.eye(len(problem.terms))
    if head := _fit_of_head(problem):
        solution, factors = head
        point = _visit(problem, factors, identity, np.linalg.solve(factors.uncentring, solution.coefficients))
        if point.objective <= point.weight * math.log(2):  # sorted rows can make it a worse start than zeros
            return _newton(problem, factors, identity, point), factors
    factors = factor(problem)
    [ones, zeros] = problem.sample.sums(lambda batch: (batch.total(batch.y), batch.total(1 - batch.y)))
    if not ones or not zeros:
        raise problem.constant_target(bool(ones))
    basis = identity if factors.well_conditioned else factors.inverse
    return _newton(problem, factors, basis, _visit(problem, factors, basis, np.zeros(len(basis)))), factors


def _fit_of_head(problem: Problem) -> tuple[Solution, Factors] | None:
    if head := problem.sample.head():
        with suppress(NoFit):
            solution, factors = maximum_likelihood(replace(problem, sample=head))
            return (solution, factors) if factors.well_conditioned else None
    return None


def _newton(problem: Problem, factors: Factors, basis: Array, point: _Point) -> Solution:
    history, steady, last = [point.objective / point.weight], 0, math.inf
    spread = factors.triangle @ basis / math.sqrt(factors.weight)  # a position's scores have its length
    for _ in range(_MOST_STEPS):
        if not problem.l2 and not point.wrong and point.position.any():
            raise _separated(problem, basis @ point.position * factors.lengths, "separate")
        root = _inverse_root(point.curvature)
        step = root @ (root.T @ point.slope)
        change = float(np.linalg.norm(spread @ step))
        if change < _SETTLED * max(1.0, float(np.linalg.norm(spread @ point.position))):
            centred = basis @ (point.position + step)
            if change > _EXACT:  # the standard errors need the curvature at the very end
                root = _inverse_root(_visit(problem, factors, basis, point.position + step).curvature)
            return Solution(factors.uncentring @ centred, point.loss, centred, basis @ root, tuple(history))
        # Towards an infinite coefficient the steps keep their length while the gain vanishes.
        is_flat = step @ point.slope < _FLAT * point.weight * min(change**2, 100 / problem.sample.rows)
        steady, last = steady + 1 if change > 0.7 * last else 0, change
        if is_flat and steady >= _STEADY_STEPS and not problem.l2:
            raise _separated(problem, basis @ step * factors.lengths, "partly separate")
        point = _downhill(problem, factors, basis, point, step)
        history.append(point.objective / point.weight)
    raise NoFit(
        f"Newton's method did not settle in {_MOST_STEPS} steps: the classes are all but separated by "
        f"{problem.names(basis @ point.position * factors.lengths, 0.15)}; give a larger penalty with --l2"
    )


def _visit(problem: Problem, factors: Factors, basis: Array, position: Array) -> _Point:
    def summands(batch: Batch) -> list[Any]:
        lines = batch.x - factors.centre[:-1, None]
        if not factors.well_conditioned:
            lines = basis.T @ lines
        loss, slope, margins = loss_and_slope(batch, lines, position)
        sizes = np.abs(margins)
        odds = np.exp(sizes * -0.5)
        roots = odds / (1 + odds * odds)  # the square root of h(1 - h)
        lines *= roots * np.sqrt(batch.cells[-1]) if batch.weighted else roots
        return [loss, slope, lines @ lines.T, (sizes - margins).sum(), batch.weight]

    loss, slope, curvature, wrong, weight = problem.sample.sums(summands)
    penalty = basis.T @ (problem.penalty[:, None] * basis)
    objective = float(loss + position @ penalty @ position / 2)
    return _Point(
        position, float(loss), objective, slope - penalty @ position, curvature + penalty, wrong, float(weight)
    )


def _downhill(problem: Problem, factors: Factors, basis: Array, point: _Point, step: Array) -> _Point:
    """Halve the step until it does not raise the cost."""
    for halvings in range(60):
        reached = _visit(problem, factors, basis, point.position + step / 2**halvings)
        if reached.objective <= point.objective * (1 + 1e-10):
            return reached
    return point


def _inverse_root(curvature: Array) -> Array:
    """A matrix whose product with its transpose is the inverse, with flat directions kept finite."""
    lengths = np.sqrt(np.maximum(np.diag(curvature), 1e-300))
    values, vectors = np.linalg.eigh(curvature / np.outer(lengths, lengths))
    return np.asarray(vectors / np.sqrt(np.maximum(values, 1e-15)) / lengths[:, None])


def _separated(problem: Problem, direction: Array, verb: str) -> NoFit:
    return NoFit(
        f"the classes of {problem.target} are {verb}d by {problem.names(direction, 0.15)}, and under separation the "
        "best coefficients are infinite; give a penalty, such as --l2 1, or leave a feature out"
    )
