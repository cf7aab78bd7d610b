"""Fit a model: one sample for each group, one method for all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unjoin import progress
from unjoin.errors import UnjoinError
from unjoin.regression import inference, linear
from unjoin.regression.coding import Coding, find_levels, terms_of
from unjoin.regression.descent import descend
from unjoin.regression.design import GROUP_SEPARATOR, Design
from unjoin.regression.factoring import Factors, Problem, collinearity_notes, factor
from unjoin.regression.logistic import maximum_likelihood
from unjoin.regression.results import Fit, Levels, Model, Term
from unjoin.regression.samples import Sample
from unjoin.regression.sampling import Reader
from unjoin.regression.specification import Descent, Method
from unjoin.text import counted, listed

_REACHED = 1e-6
"""How near to the exact fit's scores, beside the target's spread, descent must end to have converged."""


@dataclass(frozen=True)
class Procedure:
    method: Method
    descent: Descent
    confidence: float
    theta: Sequence[float] | None

    def __post_init__(self) -> None:
        if not 0 < self.confidence < 1:
            raise UnjoinError(f"the confidence cannot be {self.confidence}; give a share, such as 0.95")


def fit(design: Design, procedure: Procedure) -> Model:
    specification = design.specification
    with progress.task("Fitting"), np.errstate(all="ignore"):
        levels = find_levels(design)
        coding = Coding(design, levels.values())
        lines = {label: coding.lines(terms_of(design, found)) for label, found in levels.items()}
        reader = Reader(design, coding.values, specification.intercept)
        if design.by:
            fitted = {
                name: _fit_group(design, name, rows, levels[name], procedure) for name, rows in reader.groups(lines)
            }
            fits = tuple(fitted[label] for label in levels)
        else:
            with reader.whole(lines[""]) as sample:
                fits = (_fit_sample(design, sample, levels[""], procedure),)
    if not fits:
        raise no_rows(design)
    return Model(specification, procedure.method, fits, reader.rows_left_out, procedure.confidence, design.inputs)


def no_rows(design: Design) -> UnjoinError:
    if not design.rows_left_out:
        return UnjoinError(f"too few rows: {design.source.table.name} is empty; name a source that has some")
    names = listed([variable.name for variable in design.variables], 8)
    return UnjoinError(f"too few rows: none has a usable value for each of {names}; leave out what is mostly NULL")


def given_coefficients(terms: Sequence[Term], theta: Sequence[float]) -> list[float]:
    if len(theta) != len(terms):
        raise UnjoinError(
            f"--theta has {counted(len(theta), 'value')} but the model has {counted(len(terms), 'term')}; "
            f"give one each for {listed([term.name for term in terms], 12)}"
        )
    if not all(map(math.isfinite, theta)):
        raise UnjoinError("--theta has a value that is not finite; give ordinary numbers")
    return [float(value) for value in theta]


def _fit_group(design: Design, label: str, sample: Sample, levels: Levels, procedure: Procedure) -> Fit:
    group = tuple(label.split(GROUP_SEPARATOR, len(design.by) - 1))
    try:
        return replace(_fit_sample(design, sample, levels, procedure), group=group)
    except UnjoinError as error:
        where = ", ".join(f"{variable.name}={value}" for variable, value in zip(design.by, group, strict=True))
        raise UnjoinError(f"in the group {where}, {error}") from error


def _fit_sample(design: Design, sample: Sample, levels: Levels, procedure: Procedure) -> Fit:
    specification = design.specification
    terms = terms_of(design, levels)
    problem = Problem(sample, terms, specification.target, specification.l2)
    if procedure.theta is not None:
        fitted = _measured(problem, given_coefficients(terms, procedure.theta), logistic=specification.logistic)
        return replace(fitted, levels=levels)
    if not sample.rows:
        raise no_rows(design)
    if not design.by and (single := [name for name, found in levels.items() if len(found) == 1]):
        raise UnjoinError(f"{single[0]} is constant ({levels[single[0]][0]}), so it has no effect; leave it out")
    fitted, factors = (_logistic if specification.logistic else _linear)(problem, procedure.confidence)
    notes = collinearity_notes(problem, factors)
    if problem.l2:
        notes += ("A penalty biases the coefficients on purpose, so they have no standard errors or p-values.",)
    if procedure.method is Method.GRADIENT_DESCENT:
        fitted = _descended(problem, factors, fitted, procedure.descent, logistic=specification.logistic)
    return replace(fitted, levels=levels, notes=notes + fitted.notes)


def _linear(problem: Problem, confidence: float) -> tuple[Fit, Factors]:
    factors = factor(problem)
    solution = linear.least_squares(problem, factors)
    variation = linear.variation(problem, factors)
    estimates = inference.bare_estimates(problem.terms, solution.coefficients, logistic=False)
    quality = inference.linear_quality(solution.loss, variation, factors.weight)
    freedom = problem.sample.rows - len(problem.terms)
    notes: tuple[str, ...] = ()
    if not problem.l2 and freedom:
        errors = solution.errors * math.sqrt(solution.loss / freedom)
        estimates = inference.with_tests(estimates, errors, freedom, confidence)
        slopes = len(problem.terms) - problem.intercept
        quality = inference.with_f_test(quality, solution.loss, variation, slopes, freedom)
    elif not problem.l2:
        notes = ("Too few rows for standard errors: with one row a coefficient, any data would fit exactly.",)
    cost = _cost(problem, solution.loss / 2, factors.weight, solution.coefficients.tolist())
    return Fit(tuple(estimates), problem.sample.rows, cost, quality, notes=notes), factors


def _logistic(problem: Problem, confidence: float) -> tuple[Fit, Factors]:
    solution, factors = maximum_likelihood(problem)
    estimates = inference.bare_estimates(problem.terms, solution.coefficients, logistic=True)
    if not problem.l2:
        estimates = inference.with_tests(estimates, solution.errors, math.inf, confidence)
    quality = inference.logistic_quality(problem.sample, solution.coefficients, solution.loss)
    return Fit(tuple(estimates), problem.sample.rows, solution.history[-1], quality, solution.history), factors


def _descended(problem: Problem, factors: Factors, best: Fit, options: Descent, *, logistic: bool) -> Fit:
    """Where descent gets to. The exact fit says whether that is the minimum, and lends its tests if so."""
    if logistic:  # Newton's method may have factored only the first rows
        factors = factor(problem)
    path = descend(problem, factors, options, logistic=logistic)
    reached = _measured(problem, path.coefficients.tolist(), logistic=logistic)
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


def _measured(problem: Problem, coefficients: list[float], *, logistic: bool) -> Fit:
    estimates = tuple(inference.bare_estimates(problem.terms, coefficients, logistic=logistic))
    sample = problem.sample
    if not sample.rows:
        return Fit(estimates, 0, None)
    loss, weight, quality = inference.measure(
        sample, np.array(coefficients), logistic=logistic, centred=problem.intercept
    )
    return Fit(estimates, sample.rows, _cost(problem, loss, weight, coefficients), quality)


def _cost(problem: Problem, loss: float, weight: float, coefficients: list[float]) -> float:
    return float((loss + (problem.l2 and problem.penalty @ np.square(coefficients) / 2)) / weight)
