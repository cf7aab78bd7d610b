"""A model as plain SQL, which any client of the database can run."""

from collections.abc import Sequence
from functools import reduce

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import case, double, real, when
from unjoin.regression.results import Fit
from unjoin.regression.terms.coding import looked_up
from unjoin.regression.terms.design import GROUP_SEPARATOR, Design
from unjoin.regression.terms.rows import cell, log1p, named, over
from unjoin.regression.terms.sources import SOURCE
from unjoin.text import fresh

_LONGEST_SUM = 32
_UNDERFLOW = 700  # PostgreSQL refuses an exp() that rounds to 0


def score(design: Design, fits: Sequence[Fit]) -> exp.Expr:
    """The coefficients times a row's features. NULL if one is missing, or is a level or group that was never seen."""
    if not design.by:
        return double(_linear_form(design, fits[0]))
    return double(looked_up(design.group, {GROUP_SEPARATOR.join(f.group): _linear_form(design, f) for f in fits}))


def _linear_form(design: Design, fit: Fit) -> exp.Expr:
    found = {(estimate.term.feature, estimate.term.level): real(estimate.coefficient) for estimate in fit.estimates}
    parts = [found[None, None]] if design.specification.intercept else []
    for feature in design.features:
        if feature.categorical:
            effects = {level: found.get((feature.name, level), real(0)) for level in fit.levels.get(feature.name, ())}
            parts.append(looked_up(feature.value, effects))
        else:
            parts.append(exp.Mul(this=found[feature.name, None], expression=feature.value))
    while len(parts) > _LONGEST_SUM:  # engines limit the depth of an expression
        parts = [exp.Paren(this=_sum(parts[i : i + _LONGEST_SUM])) for i in range(0, len(parts), _LONGEST_SUM)]
    return _sum(parts)


def _sum(parts: Sequence[exp.Expr]) -> exp.Expr:
    return reduce(lambda left, right: exp.Add(this=left, expression=right), parts)


def _decay(value: exp.Expr) -> exp.Expr:
    size = exp.Abs(this=value)
    return when(size > _UNDERFLOW, real(0), sql.call("exp", -size))


def probability(value: exp.Expr) -> exp.Expr:
    """The sigmoid, in the form that cannot overflow."""
    decay = _decay(value)
    return exp.Div(this=when(value >= 0, real(1), decay), expression=exp.Paren(this=1 + decay), typed=True)


def log_loss(value: exp.Expr, target: exp.Expr) -> exp.Expr:
    return when(is_wrong(value, target), exp.Abs(this=value), real(0)) + log1p(_decay(value))


def is_wrong(value: exp.Expr, target: exp.Expr) -> exp.Expr:
    return exp.NEQ(this=exp.Paren(this=value >= 0), expression=exp.Paren(this=target.eq(1)))


def predictions(design: Design, fits: Sequence[Fit], *, portable: bool = False) -> exp.Select:
    """The source's columns with `prediction`, and `probability` or, given the target, `residual`."""
    table = design.source.table
    names = table.column_names
    scored, actual = fresh("score", names), fresh("actual", names)
    inner = {name: sql.column(name, SOURCE) for name in names} | {scored: score(design, fits)}
    value = cell(scored)
    added: dict[str, exp.Expr] = {"prediction": value}
    if design.specification.logistic:
        added = {"prediction": case([(value >= 0, real(1)), (value < 0, real(0))]), "probability": probability(value)}
    elif design.target:
        inner[actual] = design.target.value
        added["residual"] = cell(actual) - value
    shown = {c.name: design.engine.portable(c, cell(c.name)) if portable else cell(c.name) for c in table.columns}
    shown |= {fresh(name, names): computed for name, computed in added.items()}
    return over(design.source.select(*named(inner)), *named(shown))


def hypothesis(design: Design, fits: Sequence[Fit]) -> exp.Expr:
    """h(x) over bare column names, as the body of a function."""
    value = score(design, fits).copy()
    for column in list(value.find_all(exp.Column)):
        column.set("table", None)
    return probability(value) if design.specification.logistic else value
