"""Least squares: the normal equation, refined with accurate residuals where its sums cancel."""

import math
from functools import partial
from typing import Any

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch
from unjoin.regression.solving.problem import Problem, Solution
from unjoin.regression.solving.qr import Factors

_NEARLY_PERFECT = 1e-6
"""A share of the target's variation below which the residuals' sum is lost in the difference of large sums."""
_MOST_REFINEMENTS = 8
_SETTLED = 1e-13
_SPLITTER = 2.0**27 + 1


def variation(problem: Problem, factors: Factors) -> float:
    """The target's sum of squares: about its mean or, without an intercept, about 0."""
    sums = factors.sums
    return float(sums[-1, -1] - (sums[0, -1] ** 2 / factors.weight if problem.intercept else 0))


def least_squares(problem: Problem, factors: Factors) -> Solution:
    if variation(problem, factors) <= factors.weight * (1e-16 * factors.centre[-1]) ** 2:
        raise problem.constant_target(factors.centre[-1])
    moments, squares = factors.sums[:-1, -1], factors.sums[-1, -1]
    centred = factors.solve(moments)
    loss = float(squares - centred @ moments - problem.penalised(centred))
    coefficients: Array = factors.uncentring @ centred
    coefficients[0] += factors.centre[-1]
    if not factors.well_conditioned or loss < _NEARLY_PERFECT * squares:
        coefficients, loss = _refined(problem, factors, coefficients)
        centred = coefficients.copy()
        if problem.intercept:
            centred[0] = (moments[0] - factors.sums[0, 1:-1] @ centred[1:]) / factors.weight
    return Solution(coefficients, loss, centred, factors.inverse)


def _refined(problem: Problem, factors: Factors, coefficients: Array) -> tuple[Array, float]:
    """Correct the coefficients by the gradient of their residuals, worked in twice the precision."""
    lengths = np.sqrt(np.diag(factors.sums)) + math.sqrt(factors.weight) * np.abs(factors.centre)
    loss, residuals = 0.0, lengths[-1]  # a bound on their length, which each pass tightens
    for _ in range(_MOST_REFINEMENTS):
        bounds = 2.0 ** np.ceil(np.log2(16 * lengths[:-1] * residuals + 1e-300))
        summands = partial(_gradient, coefficients=coefficients, bounds=bounds)
        coarse, fine, squares = problem.sample.sums(summands)
        # The gradient of the centred terms: a difference of nearly equal sums, so it too is worked exactly.
        shift, error = _two_product(factors.centre[:-1], coarse[0])
        gradient = (coarse - shift) + (fine - error - factors.centre[:-1] * fine[0]) - problem.penalty * coefficients
        centred = factors.solve(gradient)
        step = factors.uncentring @ centred
        loss = max(0.0, float(squares - (0 if problem.l2 else centred @ gradient)))
        coefficients = coefficients + step
        residuals = math.sqrt(squares) + np.finfo(float).eps * np.abs(coefficients) @ lengths[:-1]
        if (np.abs(step) <= _SETTLED * np.abs(coefficients) + 1e-24 * lengths[-1] / lengths[:-1]).all():
            break
    return np.where(np.abs(coefficients) * lengths[:-1] < 1e-24 * lengths[-1], 0.0, coefficients), loss


def _gradient(batch: Batch, coefficients: Array, bounds: Array) -> list[Any]:
    """X'Wr as a coarse part, whose sum is exact in any order, and a small remainder; and r'Wr."""
    residual, remainder = _dot(np.append(-coefficients, 1.0), batch.xy)
    weighted, remainder = residual, batch.weigh(remainder)
    if batch.weighted:
        weighted, error = _two_product(residual, batch.cells[-1])
        remainder = remainder + error
    products, errors = _two_product(batch.x, weighted)
    coarse = (products + bounds[:, None]) - bounds[:, None]
    fine = (products - coarse) + (errors + batch.x * remainder)
    return [coarse.sum(axis=1), fine.sum(axis=1), (weighted * residual).sum()]


def _dot(factors: Array, lines: Array) -> tuple[Array, Array]:
    """A dot product, and what rounding took from it."""
    parts, errors = _two_product(factors[:, None], lines)
    remainder = errors.sum(axis=0)
    while half := len(parts) // 2:
        paired, errors = _two_sum(parts[:half], parts[half : 2 * half])
        parts, remainder = np.concatenate([paired, parts[2 * half :]]), remainder + errors.sum(axis=0)
    return _two_sum(parts[0], remainder)


def _two_sum(left: Array, right: Array) -> tuple[Array, Array]:
    """Knuth's sum with its exact rounding error."""
    total = left + right
    share = total - left
    return total, (left - (total - share)) + (right - share)


def _two_product(left: Array, right: Array) -> tuple[Array, Array]:
    """Dekker's product with its exact rounding error."""
    product = left * right
    (left_high, left_low), (right_high, right_low) = _halves(left), _halves(right)
    error = ((left_high * right_high - product) + left_high * right_low + left_low * right_high) + left_low * right_low
    return product, error


def _halves(value: Array) -> tuple[Array, Array]:
    scaled = value * _SPLITTER
    high = scaled - (scaled - value)
    return high, value - high
