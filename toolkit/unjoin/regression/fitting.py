"""Fit a model: one sample for each group, one method for all."""

import math
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace

import numpy as np

from unjoin import progress
from unjoin.engines.analytics import Array
from unjoin.regression.inference.quality import linear_quality, logistic_quality, measure, with_f_test, with_tests
from unjoin.regression.reading.reader import Reader
from unjoin.regression.reading.samples import Sample, arithmetic
from unjoin.regression.results import Estimate, Fit, Levels, Model, NoFit, Skipped
from unjoin.regression.solving import linear
from unjoin.regression.solving.descent import descend
from unjoin.regression.solving.logistic import maximum_likelihood
from unjoin.regression.solving.problem import Problem
from unjoin.regression.solving.qr import Factors, collinearity_notes, factor
from unjoin.regression.specification import Descent, Method, Procedure
from unjoin.regression.terms.coding import Coding, find_levels, given_fit, terms_of
from unjoin.regression.terms.design import GROUP_SEPARATOR, Design
from unjoin.text import counted

_REACHED = 1e-6
"""How near to the exact fit's scores, beside the target's spread, descent must end to have converged."""


def fit(design: Design, procedure: Procedure) -> Model:
    specification = design.specification
    with progress.task("Fitting"), arithmetic():
        levels = find_levels(design)
        coding = Coding(design, levels.values())
        lines = {label: coding.lines(terms_of(design, found)) for label, found in levels.items()}
        reader = Reader(design, coding.values, specification.intercept)
        if design.by:
            with closing(reader.groups(lines)) as samples:
                fits, skipped = _fit_groups(design, samples, levels, procedure)
        else:
            with reader.whole(lines[""]) as sample:
                fits, skipped = (_fit_sample(design, sample, levels[""], procedure),), ()
    left_out = reader.rows_left_out
    return Model(specification, procedure.method, fits, left_out, procedure.confidence, design.inputs, skipped)


def _fit_groups(
    design: Design, samples: Iterable[tuple[str, Sample]], levels: Mapping[str, Levels], procedure: Procedure
) -> tuple[tuple[Fit, ...], tuple[Skipped, ...]]:
    """A group that has no honest answer is set aside with the reason, unless none has one."""
    fits, skipped = {}, {}
    for label, sample in samples:
        group = tuple(label.split(GROUP_SEPARATOR, len(design.by) - 1))
        try:
            fits[label] = replace(_fit_sample(design, sample, levels[label], procedure), group=group)
        except NoFit as error:
            skipped[label] = Skipped(group, sample.rows, str(error))
    reasons = tuple(skipped[label] for label in levels if label in skipped)
    if not fits and not reasons:
        raise design.no_rows()
    if not fits:
        where = design.specification.group_name(reasons[0].group)
        raise NoFit(f"no group can be fitted: where {where}, {reasons[0].reason}")
    return tuple(fits[label] for label in levels if label in fits), reasons


def _fit_sample(design: Design, sample: Sample, levels: Levels, procedure: Procedure) -> Fit:
    specification = design.specification
    terms = terms_of(design, levels)
    problem = Problem(sample, terms, specification.target, specification.l2, specification.logistic)
    if procedure.theta is not None:
        given = given_fit(terms, procedure.theta, levels)
        return replace(_measured(problem, np.array([e.coefficient for e in given.estimates])), levels=levels)
    if not sample.rows:
        raise design.no_rows()
    if not design.by and (single := [name for name, found in levels.items() if len(found) == 1]):
        raise NoFit(f"{single[0]} is constant ({levels[single[0]][0]}), so it has no effect; leave it out")
    fitted, factors = (_logistic if specification.logistic else _linear)(problem, procedure.confidence)
    notes = collinearity_notes(problem, factors)
    if problem.l2:
        notes += ("A penalty biases the coefficients on purpose, so they have no standard errors or p-values.",)
    if procedure.method is Method.GRADIENT_DESCENT:
        fitted = _descended(problem, factors, fitted, procedure.descent)
    return replace(fitted, levels=levels, notes=notes + fitted.notes)


def _linear(problem: Problem, confidence: float) -> tuple[Fit, Factors]:
    factors = factor(problem)
    solution = linear.least_squares(problem, factors)
    variation = linear.variation(problem, factors)
    estimates = _estimates(problem, solution.coefficients)
    quality = linear_quality(solution.loss, variation, factors.weight)
    freedom = problem.sample.rows - len(problem.terms)
    notes: tuple[str, ...] = ()
    if not problem.l2 and freedom:
        errors = solution.errors * math.sqrt(solution.loss / freedom)
        estimates = with_tests(estimates, errors, freedom, confidence)
        slopes = len(problem.terms) - problem.intercept
        quality = with_f_test(quality, solution.loss, variation, slopes, freedom)
    elif not problem.l2:
        notes = ("Too few rows for standard errors: with one row a coefficient, any data would fit exactly.",)
    cost = _cost(problem, solution.loss / 2, factors.weight, solution.coefficients)
    return Fit(estimates, problem.sample.rows, cost, quality, notes=notes), factors


def _logistic(problem: Problem, confidence: float) -> tuple[Fit, Factors]:
    solution, factors = maximum_likelihood(problem)
    estimates = _estimates(problem, solution.coefficients)
    if not problem.l2:
        estimates = with_tests(estimates, solution.errors, math.inf, confidence)
    quality = logistic_quality(problem.sample, solution.coefficients, solution.loss)
    return Fit(estimates, problem.sample.rows, solution.history[-1], quality, solution.history), factors


def _descended(problem: Problem, factors: Factors, best: Fit, options: Descent) -> Fit:
    """Where descent gets to. The exact fit says whether that is the minimum, and lends its tests if so."""
    if problem.logistic:  # Newton's method may have factored only the first rows
        factors = factor(problem)
    path = descend(problem, factors, options)
    reached = _measured(problem, path.coefficients)
    reached = replace(reached, history=path.history, learning_rate=path.learning_rate)
    gap = np.linalg.solve(factors.uncentring, path.coefficients - list(best.coefficients.values()))
    if np.linalg.norm(factors.triangle @ gap) <= _REACHED * math.sqrt(factors.sums[-1, -1]):
        estimates = tuple(
            replace(tested, coefficient=ours.coefficient, odds_ratio=ours.odds_ratio)
            for tested, ours in zip(best.estimates, reached.estimates, strict=True)
        )
        return replace(reached, estimates=estimates, quality=best.quality, notes=best.notes)
    note = (
        f"Gradient descent had not converged after {counted(len(path.history) - 1, 'step')}: the least cost is "
        f"{best.cost:.10g}. Raise --iterations or --learning-rate, or leave out --method."
    )
    return replace(reached, converged=False, notes=(note,))


def _measured(problem: Problem, coefficients: Array) -> Fit:
    estimates, sample = _estimates(problem, coefficients), problem.sample
    if not sample.rows:
        return Fit(estimates, 0, None)
    loss, weight, quality = measure(sample, coefficients, logistic=problem.logistic, centred=problem.intercept)
    return Fit(estimates, sample.rows, _cost(problem, loss, weight, coefficients), quality)


def _estimates(problem: Problem, coefficients: Array) -> tuple[Estimate, ...]:
    return tuple(
        Estimate(term, float(value), odds_ratio=float(np.exp(value)) if problem.logistic else None)
        for term, value in zip(problem.terms, coefficients, strict=True)
    )


def _cost(problem: Problem, loss: float, weight: float, coefficients: Array) -> float:
    return float((loss + problem.penalised(coefficients) / 2) / weight)
