"""The fit of one sample: its coefficients, their tests, and its quality."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.inference.covariance import Covariance, covariance
from unjoin.regression.inference.distributions import f_tail, t_quantile
from unjoin.regression.inference.quality import linear_quality, logistic_quality, measure, with_criteria, with_tests
from unjoin.regression.reading.samples import Sample
from unjoin.regression.reading.streaming import Held
from unjoin.regression.results import Estimate, Fit, NoFit, PredictionSpread, Term
from unjoin.regression.solving import linear
from unjoin.regression.solving.absorbing import Predictor
from unjoin.regression.solving.descent import descend
from unjoin.regression.solving.logistic import maximum_likelihood
from unjoin.regression.solving.problem import Problem, Solution
from unjoin.regression.solving.qr import Collinear, Factors, aliased, collinearity_notes, factor
from unjoin.regression.solving.reweighting import Solved, reweighted, with_both_classes
from unjoin.regression.specification import MOST_INTERVAL_TERMS, Descent, Method, Procedure
from unjoin.regression.terms.design import ModelDesign
from unjoin.text import counted, listed

_REACHED = 1e-6
"""How near to the exact fit's scores, beside the target's spread, descent must end to have converged."""
_FEW_CLUSTERS = 30


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    predictor: Predictor
    """Its coefficient is 0 for a term that was left out."""


def estimate(
    design: ModelDesign, sample: Sample, terms: Sequence[Term], procedure: Procedure, *, is_part: bool
) -> Fitted:
    """A dummy that others span is left out if it is an interaction or, where the sample `is_part` of the rows, any."""
    specification, names, notes = design.specification, [variable.name for variable in design.absorbed], []
    if names and specification.logistic:
        assert isinstance(sample, Held)
        whole, sample = sample, with_both_classes(sample, names, specification.target)
        if certain := whole.rows - sample.rows:
            is_part = True
            notes.append(
                f"Left out: {counted(certain, 'row')} whose {listed(names, last='or')} has only one class, "
                "and so an infinite effect."
            )
    problem = Problem(sample, terms, specification.target, specification.l2, specification.logistic)
    kept = list(range(len(terms)))
    try:
        fitted = _fit(design, problem, procedure)
    except Collinear:
        spare = {i for i, term in enumerate(terms) if term.level is not None and (is_part or len(term.parts) > 1)}
        if not (spare := spare and spare.intersection(aliased(problem.absorbing(names)))) or len(spare) == len(terms):
            raise
        kept = [index for index in kept if index not in spare]
        fewer = sample.derive(lambda batch: batch.with_terms(batch.x[kept]))
        fitted = _fit(design, replace(problem, sample=fewer, terms=[terms[i] for i in kept]), procedure)
        spanned = listed([terms[index].name for index in sorted(spare)], 6)
        notes.append(f"Left out, since no row tells them from the other terms: {spanned}.")
    coefficients = np.zeros(len(terms))
    coefficients[kept] = list(fitted.fit.coefficients.values())
    fit = replace(fitted.fit, notes=(*notes, *fitted.fit.notes))
    return Fitted(fit, Predictor(coefficients, fitted.predictor.effects))


def _fit(design: ModelDesign, problem: Problem, procedure: Procedure) -> Fitted:
    sample = problem.sample
    problem, factors, solution, predictor = _solve(problem, [variable.name for variable in design.absorbed])
    rows, estimates = problem.sample.rows, _estimates(problem, solution.coefficients)
    notes, found = collinearity_notes(problem, factors), None
    if problem.l2:
        notes += ("A penalty biases the coefficients on purpose, so they have no standard errors or p-values.",)
    elif problem.freedom <= 0:
        notes += ("Too few rows for standard errors: with one row a coefficient, any data would fit exactly.",)
    else:
        places = {variable.name: place for place, variable in enumerate(design.keys)}
        clusters = {variable.name: places[variable.name] for variable in design.clusters}
        found = covariance(problem, factors, solution, design.specification.errors, clusters)
        estimates = with_tests(estimates, found.errors, found.freedom, procedure.confidence)
        notes += _cluster_notes(found)
    if problem.logistic:
        scored = sample.derive(predictor.scored) if design.absorbed else sample
        quality = logistic_quality(scored, np.ones(1) if design.absorbed else solution.coefficients, solution.loss)
        quality = with_criteria(quality, -solution.loss, rows - problem.freedom, rows) if found else quality
        fit = Fit(estimates, rows, solution.history[-1], quality, solution.history)
    else:
        fit = _linear(Fit(estimates, rows, None), problem, factors, solution, found, procedure.confidence)
    if procedure.method is Method.GRADIENT_DESCENT:
        fit = _descended(problem, factors, fit, procedure.descent)
    return Fitted(replace(fit, notes=notes + fit.notes, clusters=found.clusters if found else {}), predictor)


def _solve(problem: Problem, absorbed: Sequence[str]) -> Solved:
    if problem.logistic and absorbed:
        return reweighted(problem, absorbed)
    if problem.logistic:
        solution, factors = maximum_likelihood(problem)
    else:
        problem = problem.absorbing(absorbed)
        solution = _least_squares(problem, factors := factor(problem))
    effects = problem.absorption.effects(solution.coefficients) if problem.absorption else ()
    return Solved(problem, factors, solution, Predictor(solution.coefficients, effects))


def _least_squares(problem: Problem, factors: Factors) -> Solution:
    if problem.absorption and math.sqrt(factors.sums[-1, -1]) <= 1e-14 * problem.absorption.sizes[-1]:
        raise NoFit(
            f"the fixed effects of {listed(problem.absorption.names)} leave nothing of {problem.target} to explain; "
            "absorb fewer"
        )
    return linear.least_squares(problem, factors)


def _cluster_notes(found: Covariance) -> tuple[str, ...]:
    notes = [
        f"{name} makes only {counted(count, 'cluster')}, and with so few the errors tend to be too small."
        for name, count in found.clusters.items()
        if count < _FEW_CLUSTERS
    ]
    if found.singletons:
        notes.append(f"Clustering does not count {counted(found.singletons, 'row')} that the effects fit exactly.")
    if np.isnan(found.errors).any():
        notes.append("Clustering two ways gives some terms a negative variance, so they have no standard error.")
    return tuple(notes)


def _linear(
    fit: Fit, problem: Problem, factors: Factors, solution: Solution, found: Covariance | None, confidence: float
) -> Fit:
    loss, within, absorption = solution.loss, linear.variation(problem, factors), problem.absorption
    variation = absorption.variation if absorption else within
    quality = linear_quality(loss, variation, factors.weight)
    quality = replace(quality, within_r_squared=1 - loss / within if absorption else None)
    fit = replace(fit, cost=_cost(problem, loss / 2, factors.weight, solution.coefficients), quality=quality)
    if not found:
        return fit
    deviation, constants = math.sqrt(loss / problem.freedom), problem.intercept or bool(absorption)
    adjusted = 1 - deviation**2 / (variation / (fit.rows - constants))
    quality = replace(quality, adjusted_r_squared=adjusted, residual_standard_error=deviation)
    if not loss:
        return replace(fit, quality=quality)
    if (statistic := found.wald(factors.triangle @ solution.centred, problem.intercept)) is not None:
        chance = f_tail(statistic, len(problem.terms) - problem.intercept, found.freedom)
        quality = replace(quality, f_statistic=statistic, f_p_value=chance)
    likelihood = (factors.log_weight - fit.rows * (math.log(2 * math.pi * loss / fit.rows) + 1)) / 2
    fit = replace(fit, quality=with_criteria(quality, likelihood, fit.rows - problem.freedom, fit.rows))
    if absorption or len(problem.terms) > MOST_INTERVAL_TERMS:
        return fit
    root = tuple(tuple(row[place:]) for place, row in enumerate((found.triangle / deviation).tolist()))
    return replace(fit, spread=PredictionSpread(t_quantile((1 + confidence) / 2, found.freedom), deviation, root))


def _descended(problem: Problem, factors: Factors, best: Fit, options: Descent) -> Fit:
    """Where descent gets to. The exact fit says whether that is the minimum, and lends its tests if so."""
    if problem.logistic:  # Newton's method may have factored only the first rows
        factors = factor(problem)
    path = descend(problem, factors, options)
    reached = replace(measured(problem, path.coefficients), history=path.history, learning_rate=path.learning_rate)
    gap = np.linalg.solve(factors.uncentring, path.coefficients - list(best.coefficients.values()))
    if np.linalg.norm(factors.triangle @ gap) <= _REACHED * math.sqrt(factors.sums[-1, -1]):
        estimates = tuple(
            replace(tested, coefficient=ours.coefficient, odds_ratio=ours.odds_ratio)
            for tested, ours in zip(best.estimates, reached.estimates, strict=True)
        )
        return replace(reached, estimates=estimates, quality=best.quality, spread=best.spread)
    note = (
        f"Gradient descent had not converged after {counted(len(path.history) - 1, 'step')}: the least cost is "
        f"{best.cost:.10g}. Raise --iterations or --learning-rate, or leave out --method."
    )
    return replace(reached, converged=False, notes=(note,))


def measured(problem: Problem, coefficients: Array) -> Fit:
    """Any coefficients, with their cost and quality."""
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
