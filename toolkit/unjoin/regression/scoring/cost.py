"""The cost of given coefficients, worked out by one query."""

import math
from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import real
from unjoin.errors import UnjoinError
from unjoin.regression.results import Cost, Fit
from unjoin.regression.scoring import model_sql
from unjoin.regression.terms.coding import find_levels, given_fit, terms_of, with_references
from unjoin.regression.terms.design import ModelDesign
from unjoin.regression.terms.rows import cell, named, over
from unjoin.text import fresh

_SCORE, _TARGET, _WEIGHT = map(cell, ("score", "target", "weight"))


def given(design: ModelDesign, theta: Sequence[float]) -> Fit:
    if design.absorbed:
        raise UnjoinError("given coefficients have no fixed effects; leave out the | and what follows it")
    levels = with_references(design.specification, find_levels(design))[""]
    return given_fit(terms_of(design, levels), theta, levels)


def cost(design: ModelDesign, theta: Sequence[float], rows: int) -> Cost:
    """J, with the working for the first `rows` rows."""
    left_out = design.rows_left_out
    fit = given(design, theta)
    summing, query = cost_query(design, fit), rows_query(design, fit)
    with design.engine.analytics.repeatable(summing):
        [(value, total, count, *wrong)] = design.engine.query(summing)
        working = design.engine.query(query.limit(rows)) if rows else []
    if not count:
        raise design.no_rows()
    table = tuple(dict(zip(query.named_selects, row, strict=True)) for row in working)
    value, total = (math.inf if sum_ is None else float(sum_) for sum_ in (value, total))
    return Cost(
        fit.coefficients, value, total, count, left_out, wrong[0] if wrong else None, table, design.specification
    )


def cost_query(design: ModelDesign, fit: Fit) -> exp.Select:
    specification = design.specification
    loss = cell("loss")
    total = exp.Sum(this=_WEIGHT * loss if design.weight else loss)
    size = exp.Sum(this=_WEIGHT) if design.weight else sql.count()
    penalised: exp.Expr = total
    if specification.l2:
        squares = math.fsum(e.coefficient * e.coefficient for e in fit.estimates if e.term.feature)
        penalised = total + real(min(specification.l2 * squares, 1e308) / (2 if specification.logistic else 1))
    divisor = exp.Nullif(this=size if specification.logistic else 2 * size, expression=real(0))
    mean = exp.Div(this=exp.Paren(this=penalised) if specification.l2 else total, expression=divisor, typed=True)
    figures = {"cost": mean, "total": total, "rows": sql.count()}
    if specification.logistic:
        figures["misclassified"] = exp.Count(this=sql.case(model_sql.is_wrong(_SCORE, _TARGET), real(1)))
    losses = _scored(design, fit).select(exp.Star(), sql.aliased(_loss(design), "loss"), copy=False)
    return over(losses, *named(figures))


def rows_query(design: ModelDesign, fit: Fit) -> exp.Select:
    """A row for each point: its features and target, then the working."""
    features = {f"x{i}": feature.value for i, feature in enumerate(design.features)}
    shown: dict[str, exp.Expr] = dict(zip(design.specification.features, map(cell, features), strict=True))
    shown[design.specification.target] = _TARGET
    working: dict[str, exp.Expr] = {"weight": _WEIGHT} if design.weight else {}
    if design.specification.logistic:
        working |= {"score": _SCORE, "h": model_sql.probability(_SCORE), "cost": _loss(design)}
    else:
        working |= {"h": _SCORE, "error": _SCORE - _TARGET, "squared_error": _loss(design)}
    shown |= {fresh(name, shown): value for name, value in working.items()}
    return _scored(design, fit, **features).select(*named(shown), copy=False)


def _scored(design: ModelDesign, fit: Fit, **more: exp.Expr) -> exp.Select:
    return design.complete(**more, score=model_sql.score(design, [fit]), **design.outcome)


def _loss(design: ModelDesign) -> exp.Expr:
    if design.specification.logistic:
        return model_sql.log_loss(_SCORE, _TARGET)
    return (_SCORE - _TARGET) * (_SCORE - _TARGET)
