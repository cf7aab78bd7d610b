"""Figures from rows that a fit did not see: a holdout, and k folds.

The rows are shuffled by their places in the source and the seed, so the same source always gives the same parts.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from unjoin.regression.estimating import Fitted
from unjoin.regression.inference.quality import measure
from unjoin.regression.reading.streaming import Derived, Held
from unjoin.regression.results import Holdout, NoFit
from unjoin.regression.specification import Specification
from unjoin.runtime import progress
from unjoin.text import counted

_HELD_OUT = -1


def validated(sample: Held, specification: Specification, estimate: Callable[[Held], Fitted]) -> Fitted:
    """The fit to all the rows but those held out. The folds divide those same rows."""
    parts = _parts(sample.count(), specification)
    is_used = parts != _HELD_OUT
    fitted = estimate(_subset(sample, is_used) if specification.holdout else sample)
    held_out = _trial(_subset(sample, ~is_used), fitted, specification) if specification.holdout else None
    trials = []
    with progress.task("Cross-validating", specification.folds) as advance:
        for fold in range(specification.folds or 0):
            try:
                others = estimate(_subset(sample, is_used & (parts != fold)))
            except NoFit as error:
                raise NoFit(f"without fold {fold + 1} of {specification.folds}, {error}") from None
            trials.append(_trial(_subset(sample, parts == fold), others, specification))
            advance(1)
    return replace(fitted, fit=replace(fitted.fit, held_out=held_out, cross_validation=tuple(trials)))


def _parts(rows: int, specification: Specification) -> Any:
    """Each row's fold. The folds differ in size by one row at most."""
    held, folds = max(1, round(rows * specification.holdout)) if specification.holdout else 0, specification.folds or 1
    if rows - held < folds:
        raise NoFit(
            f"too few rows: {counted(rows, 'complete row')} cannot be divided so; hold out less, or use fewer folds"
        )
    parts = np.concatenate([np.full(held, _HELD_OUT, np.int8), np.resize(np.arange(folds, dtype=np.int8), rows - held)])
    np.random.RandomState(specification.seed).shuffle(parts)  # the generator that NumPy promises never to change
    return parts


def _subset(sample: Held, chosen: Any) -> Held:
    return Derived(
        sample, lambda batch: batch.where(chosen[batch.start : batch.start + len(batch.y)]), int(chosen.sum())
    )


def _trial(sample: Held, fitted: Fitted, specification: Specification) -> Holdout:
    known = sample.derive(fitted.predictor.scored)
    known.rows = known.count() if fitted.predictor.effects else sample.rows
    if not known.rows:
        raise NoFit("no row that was set aside has a level of the fixed effects that the fit saw; absorb fewer")
    loss, weight, quality = measure(
        known, np.ones(1), logistic=specification.logistic, centred=specification.has_constant
    )
    return Holdout(known.rows, sample.rows - known.rows, loss / weight, quality)
