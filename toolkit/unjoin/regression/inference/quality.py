"""How sure each coefficient is, and how well some coefficients fit."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.inference.distributions import t_quantile, t_tails
from unjoin.regression.reading.samples import Batch, Sample
from unjoin.regression.results import Confusion, Estimate, LinearQuality, LogisticQuality, Quality
from unjoin.regression.solving.logistic import losses

Measured = TypeVar("Measured", LinearQuality, LogisticQuality)

_CELLS = 2**17


def with_tests(estimates: Sequence[Estimate], errors: Array, freedom: float, confidence: float) -> tuple[Estimate, ...]:
    """Add t tests or, with infinite degrees of freedom, z tests."""
    reach = t_quantile((1 + confidence) / 2, freedom)
    return tuple(
        replace(
            estimate,
            standard_error=error,
            statistic=estimate.coefficient / error if error else None,
            p_value=t_tails(estimate.coefficient / error, freedom) if error else None,
            lower=estimate.coefficient - reach * error,
            upper=estimate.coefficient + reach * error,
        )
        if math.isfinite(error)
        else estimate
        for estimate, error in zip(estimates, errors.tolist(), strict=True)
    )


def linear_quality(loss: float, variation: float, weight: float) -> LinearQuality:
    return LinearQuality(math.sqrt(loss / weight), 1 - loss / variation if variation > 0 else None)


def with_criteria(quality: Measured, log_likelihood: float, coefficients: int, rows: int) -> Measured:
    """Add Akaike's and Schwarz's. As in statsmodels, the variance does not count as a coefficient."""
    aic, bic = (price * coefficients - 2 * log_likelihood for price in (2, math.log(rows)))
    return replace(quality, log_likelihood=log_likelihood, aic=aic, bic=bic)


def logistic_quality(sample: Sample, coefficients: Array, loss: float) -> LogisticQuality:
    """Rank the rows by score: exactly or, past what memory should hold, on a fine grid with an edge at 0."""
    is_exact = sample.rows <= sample.exactly_ranked

    def keys(batch: Batch) -> Array:
        # Not a matrix product, which rounds equal rows differently according to their place in the batch.
        scores: Array = (coefficients[:, None] * batch.x).sum(axis=0) if is_exact else coefficients @ batch.x
        return scores if is_exact else np.floor(scores / (2 + np.abs(scores)) * (_CELLS / 2 - 1)) + _CELLS / 2

    found, (zeros, ones) = sample.tally(keys, None if is_exact else _CELLS)
    said_one = found >= (0 if is_exact else _CELLS / 2)
    cells = [float(weights[side].sum()) for weights in (zeros, ones) for side in (~said_one, said_one)]
    confusion = Confusion(*(int(cell) if cell.is_integer() else cell for cell in cells))
    accuracy = (confusion.true_negative + confusion.true_positive) / sum(cells)
    if not (pairs := float(zeros.sum() * ones.sum())):
        return LogisticQuality(-loss, accuracy, confusion, None)
    tied = float((ones * zeros).sum()) / 2 / pairs
    auc = float((ones * np.cumsum(zeros)).sum()) / pairs - tied
    return LogisticQuality(-loss, accuracy, confusion, auc, 0.0 if is_exact else tied)


def measure(sample: Sample, coefficients: Array, *, logistic: bool, centred: bool) -> tuple[float, float, Quality]:
    """The summed cost of any coefficients, the summed weight, and their quality. `centred` is for R squared."""
    if logistic:
        loss, weight = sample.sums(lambda b: (b.total(losses((2 * b.y - 1) * (coefficients @ b.x))), b.weight))
        return float(loss), float(weight), logistic_quality(sample, coefficients, float(loss))
    centre = sample.centre()[-1] if centred else 0.0

    def summands(batch: Batch) -> list[Any]:
        errors, target = coefficients @ batch.x - batch.y, batch.y - centre
        return [batch.total(errors * errors), batch.total(target), batch.total(target * target), batch.weight]

    loss, offset, squares, weight = map(float, sample.sums(summands))
    return loss / 2, weight, linear_quality(loss, squares - centred * offset**2 / weight, weight)
