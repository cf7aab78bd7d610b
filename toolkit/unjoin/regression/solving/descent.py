"""Batch gradient descent from zero, with the cost of every step."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.results import NoFit
from unjoin.regression.solving.logistic import loss_and_slope
from unjoin.regression.solving.problem import Problem
from unjoin.regression.solving.qr import Factors
from unjoin.regression.specification import Descent
from unjoin.runtime import progress

Loss = Callable[[Array], tuple[float, Array]]
"""From coefficients of the centred terms to the summed cost, without the penalty, and its gradient."""

_PATIENCE = 20_000
_SETTLED = 1e-12
_LAST_STEPS = 10


@dataclass(frozen=True)
class Path:
    coefficients: Array
    history: tuple[float, ...]
    learning_rate: float


def descend(problem: Problem, factors: Factors, options: Descent) -> Path:
    loss = _log_loss(problem, factors) if problem.logistic else _squared_loss(factors)
    basis = _standardising(problem, factors) if options.scale else np.linalg.inv(factors.uncentring)
    curvature = basis.T @ (factors.sums[:-1, :-1] / (4 if problem.logistic else 1) + np.diag(problem.penalty)) @ basis
    safe = float(factors.weight / np.linalg.eigvalsh(curvature)[-1])
    rate = options.learning_rate or safe
    position, history = np.zeros(len(basis)), []
    with progress.task("Descending", options.iterations) as advance:
        for steps in itertools.count():
            centred = basis @ position
            cost, gradient = loss(centred)
            history.append(float((cost + problem.penalised(centred) / 2) / factors.weight))
            step = rate * basis.T @ (gradient + problem.penalty * centred) / factors.weight
            is_still = not options.iterations and np.abs(step).max() <= _SETTLED * np.abs(position).max()
            if is_still or steps == (options.iterations or _PATIENCE) or not history[-1] < 1e12 * history[0]:
                break
            position = position - step
            advance(1)
    if not math.isfinite(history[-1]) or np.diff(history[-_LAST_STEPS:]).max(initial=0) > 1e-9 * history[0]:
        remedy = "" if options.scale else ", or leave out --no-scale"
        raise NoFit(
            f"gradient descent diverged: at a learning rate of {rate:g} the cost rises, most steeply along "
            f"{problem.names(np.diag(curvature), 0.5)}; use --learning-rate {safe:.2g} or less{remedy}"
        )
    return Path(factors.uncentring @ basis @ position, tuple(history), rate)


def _standardising(problem: Problem, factors: Factors) -> Array:
    """From coefficients of terms with mean 0 and variance 1 to those of the centred terms."""
    means = factors.sums[0, :-1] / factors.weight * problem.intercept
    means[0] = 0
    deviations = np.sqrt(np.maximum(np.diag(factors.sums)[:-1] / factors.weight - means**2, 0))
    basis = np.eye(len(means))
    basis[0] -= means
    return np.asarray(basis / np.where(deviations > 0, deviations, 1))


def _squared_loss(factors: Factors) -> Loss:
    """The sums of one pass give the cost and its gradient everywhere, so no step reads a row."""

    def loss(centred: Array) -> tuple[float, Array]:
        extended = np.append(centred, -1)
        extended[0] -= factors.centre[-1]
        moments = factors.sums @ extended
        return max(0.0, float(extended @ moments) / 2), moments[:-1]

    return loss


def _log_loss(problem: Problem, factors: Factors) -> Loss:
    def loss(centred: Array) -> tuple[float, Array]:
        centre = factors.centre[:-1, None]
        total, slope = problem.sample.sums(lambda batch: loss_and_slope(batch, batch.x - centre, centred)[:2])
        return total, -slope

    return loss
