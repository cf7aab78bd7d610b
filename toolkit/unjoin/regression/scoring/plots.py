"""What each plot shows, as numbers. Drawing them is the reports' job."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Literal

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.analytics import Array, double, present, real
from unjoin.errors import UnjoinError
from unjoin.regression.results import Fit, Model
from unjoin.regression.scoring import model_sql
from unjoin.regression.scoring.prediction import design_on
from unjoin.regression.specification import Method
from unjoin.regression.terms.binding import rebind
from unjoin.regression.terms.coding import given_fit, natural_order
from unjoin.regression.terms.coercion import casts_to_number
from unjoin.regression.terms.design import GROUP_SEPARATOR, ModelDesign, Variable, joint_label
from unjoin.regression.terms.rows import cell, named, over
from unjoin.regression.terms.sources import SOURCE, query_source
from unjoin.schema import Column, Kind
from unjoin.text import listed

_NEEDS = {
    "line": "a model whose numeric features come from one column, without fixed effects",
    "residuals": "a linear model",
    "qq": "a linear model",
    "roc": "a logistic model",
    "cost": "a model fitted in steps, by gradient descent or Newton's method",
    "sigmoid": "a logistic model",
    "boundary": "a logistic model whose features come from two numeric columns, without categories or --by",
}
_MOST_POINTS = 20_000
_MOST_GROUPS = 8
_CURVE_STEPS = 200
_GRID_STEPS = 100
_MARGIN = 0.08
_LONGEST_EQUATION = 52


@dataclass(frozen=True)
class PlotSeries:
    style: Literal["points", "line", "guide", "rings", "contour"]
    x: Array
    y: Array
    label: str = ""
    colour: int | None = None
    heights: Array | None = None
    """For a contour, which is drawn where this grid is 0."""


@dataclass(frozen=True)
class Sketch:
    title: str
    x_label: str
    y_label: str
    series: tuple[PlotSeries, ...]
    whole_x: bool = False


@dataclass(frozen=True)
class _Points:
    """Some complete rows, spread evenly over the source."""

    axes: Array
    scores: Array
    targets: Array
    weights: Array
    labels: list[str]
    """Each row's group and levels."""
    caption: str


def sketch(
    engine: Engine, model: Model, kind: str | None, source: str | None, thetas: Sequence[Sequence[float]]
) -> Sketch:
    if kind not in (None, *_NEEDS):
        raise UnjoinError(f"there is no {kind} plot; choose from {listed(_NEEDS)}")
    if kind == "cost" and model.fits[0].history and not thetas:
        return _cost(model)
    design = design_on(engine, model, source, labelled=True)
    possible = _possible(design, model)
    kind = kind or possible[0]
    if kind not in possible:
        raise UnjoinError(f"a {kind} plot needs {_NEEDS[kind]}; this one has {listed(possible)}")
    if thetas and (kind not in ("line", "boundary") or _categories(design)):
        raise UnjoinError(
            "--theta adds a line to a line or boundary plot of one model without categories; leave it out"
        )
    design.require_valid()
    if plain := {"residuals": _residuals, "qq": _qq, "sigmoid": _sigmoid, "roc": _roc}.get(kind):
        return plain(model, _points(design, model, (), by_residual=kind == "qq"))
    terms = [estimate.term for estimate in model.fits[0].estimates]
    fits = [*model.fits, *(given_fit(terms, theta, {}) for theta in thetas)]
    return (_line if kind == "line" else _boundary)(design, model, _points(design, model, _axes(design)), fits)


def _categories(design: ModelDesign) -> list[Variable]:
    return [*design.by, *(feature for feature in design.features if feature.categorical)]


def _axes(design: ModelDesign) -> tuple[Column, ...]:
    """The columns that the numeric features are made from, if all hold numbers."""
    columns: dict[Column, None] = {}
    for expression in (feature.expression for feature in design.features if not feature.categorical):
        tree = expression.tree.unnest()
        is_cast = casts_to_number(tree) and isinstance(tree.this, exp.Column)
        checked = {rule.subject for rule in expression.rules}  # those that a formula reads as numbers
        numeric = (
            c.kind.numeric or (c.kind is Kind.TEXT and (is_cast or c.name in checked)) for c in expression.inputs
        )
        if design.absorbed or not (expression.operands or all(numeric)):
            return ()
        columns |= dict.fromkeys(expression.inputs)
    return tuple(columns)


def _possible(design: ModelDesign, model: Model) -> list[str]:
    axes = len(_axes(design))
    if model.specification.logistic:
        kinds = [*["boundary"] * (axes == 2 and not _categories(design)), "sigmoid", "roc", *["line"] * (axes == 1)]
    else:
        kinds = [*["line"] * (axes == 1), "residuals", "qq"]
    return [*kinds, "cost"] if model.fits[0].history else kinds


def _points(design: ModelDesign, model: Model, axes: Sequence[Column], *, by_residual: bool = False) -> _Points:
    engine, analytics = design.engine, design.engine.analytics
    values = {f"a{i}": analytics.number(sql.column(c.name, SOURCE), c.kind) for i, c in enumerate(axes)}
    values |= {"score": model_sql.score(design, model.fits), "target": design.outcome["target"]}
    values["weight"] = design.outcome.get("weight", real(1))
    categories = _categories(design) if axes else []
    rows = design.complete(**values, label=joint_label(engine, categories) if categories else sql.literal(""))
    rows = rows.where(sql.all_of(present(cell(name)) for name in values))
    if not (total := engine.scalar(rows.select(sql.count()))):
        raise UnjoinError(f"{design.source.table.name} has no complete row with numbers to plot; name another table")
    shown = {name: cell(name) for name in (*values, "label")}
    query = rows.select(*named(shown))
    if total > _MOST_POINTS:
        place = sql.numbering([cell("target") - cell("score") if by_residual else cell("score")])
        is_chosen = (cell("place") % (step := -(-total // _MOST_POINTS))).eq(step // 2)
        query = over(query.select(sql.aliased(place, "place")), *shown.values()).where(is_chosen)
    with analytics.repeatable(query):
        found = engine.query(query)
    numbers = np.array([row[:-1] for row in found], dtype=np.float64).T
    caption = f" ({len(found):,} of {total:,} rows)" if len(found) < total else ""
    return _Points(numbers[:-3], numbers[-3], numbers[-2], numbers[-1], [row[-1] for row in found], caption)


def _scores_on_grid(design: ModelDesign, curves: Sequence[tuple[Fit, Sequence[str]]], ticks: Sequence[Array]) -> Array:
    """The score of each fit, at its levels, for each combination of ticks.

    The engine works it out, since features are its SQL.
    """
    grid = exp.Select()
    for i, (column, values) in enumerate(zip(_axes(design), ticks, strict=True)):
        rows = [exp.Tuple(expressions=[double(real(value))]) for value in values]
        axis = sql.table(f"axis{i}")
        grid = grid.with_(
            exp.TableAlias(this=axis.this, columns=[sql.name("tick")]),
            sql.select(exp.Star()).from_(exp.Values(expressions=rows, alias=exp.TableAlias(this=sql.name("v")))),
        )
        grid = grid.join(axis, join_type="cross") if i else grid.from_(axis)
        grid = grid.select(sql.aliased(sql.column("tick", axis.name), column.name))
    source = query_source(design.engine, grid)
    specification, categories = design.specification, [f for f in design.features if f.categorical]
    numeric = tuple(name for name in specification.features if name not in specification.categorical)
    gridded = rebind(replace(specification, features=numeric, by=()), source, labelled=False)
    scores = []
    for fit, levels in curves:
        fixed = (replace(each, value=sql.literal(level)) for each, level in zip(categories, levels, strict=True))
        scores.append(model_sql.score(replace(gridded, features=(*gridded.features, *fixed)), [fit]))
    order = [sql.column(column.name, SOURCE) for column in reversed(_axes(design))]
    return np.array(design.engine.query(source.select(*scores).order_by(*order)), dtype=np.float64).T


def _line(design: ModelDesign, model: Model, points: _Points, fits: Sequence[Fit]) -> Sketch:
    [x], axis, target = points.axes, _axes(design)[0].name, model.specification.target
    ticks, title = np.linspace(x.min(), x.max(), _CURVE_STEPS), f"{target} against {axis}{points.caption}"
    is_logistic = model.specification.logistic
    y_label, equation = (f"probability of {target}", "log odds = {}") if is_logistic else (target, f"{target} = {{}}")

    def heights(curves: Sequence[tuple[Fit, Sequence[str]]]) -> Array:
        scores = _scores_on_grid(design, curves, [ticks])
        return _chances(scores) if is_logistic else scores

    if not (names := [each.name for each in _categories(design)]):
        series = [PlotSeries("points", x, points.targets)]
        curves = heights([(fit, ()) for fit in fits])
        for number, (fit, curve) in enumerate(zip(fits, curves, strict=True)):
            series.append(PlotSeries("line", ticks, curve, _legend(model, fit, "line", equation), number))
        return Sketch(title, axis, y_label, tuple(series))
    counts, groups, ways = Counter(points.labels), {fit.group: fit for fit in fits}, len(design.by)
    labels = sorted((label for label, _ in counts.most_common(_MOST_GROUPS)), key=natural_order)
    levels = [label.split(GROUP_SEPARATOR, len(names) - 1) for label in labels]
    curves = heights([(groups[tuple(each[:ways])], each[ways:]) for each in levels])
    series, everyones = [], np.array(points.labels)
    for number, (label, each, curve) in enumerate(zip(labels, levels, curves, strict=True)):
        mine = everyones == label
        words = ", ".join(f"{name} is {level}" for name, level in zip(names, each, strict=True))
        near = slice(max(0, int(ticks.searchsorted(x[mine].min())) - 1), int(ticks.searchsorted(x[mine].max())) + 1)
        series += [PlotSeries("points", x[mine], points.targets[mine], colour=number)]
        series += [PlotSeries("line", ticks[near], curve[near], words, number)]
    shown = f", the {len(labels)} largest of {len(counts):,} groups" if len(counts) > len(labels) else ""
    return Sketch(title + shown, axis, y_label, tuple(series))


def _boundary(design: ModelDesign, model: Model, points: _Points, fits: Sequence[Fit]) -> Sketch:
    x, y = points.axes
    ticks = [_ticks_around(values) for values in points.axes]
    series = _classes(model, points, x, y)
    grids = _scores_on_grid(design, [(fit, ()) for fit in fits], ticks)
    for number, (fit, heights) in enumerate(zip(fits, grids, strict=True)):
        grid = heights.reshape(_GRID_STEPS, _GRID_STEPS)
        series.append(
            PlotSeries("contour", ticks[0], ticks[1], _legend(model, fit, "boundary", "{} = 0"), number + 2, grid)
        )
    names = [column.name for column in _axes(design)]
    return Sketch(
        f"Decision boundary for {model.specification.target}{points.caption}", names[0], names[1], tuple(series)
    )


def _ticks_around(values: Array) -> Array:
    """A margin on each side, which stops short of 0 for positive values: a feature may be their logarithm."""
    low, high = values.min(), values.max()
    margin = _MARGIN * ((high - low) or 1)
    return np.linspace(max(low - margin, low / 2) if low > 0 else low - margin, high + margin, _GRID_STEPS)


def _classes(model: Model, points: _Points, x: Array, y: Array) -> list[PlotSeries]:
    target = model.specification.target
    series = [
        PlotSeries("points", x[points.targets == c], y[points.targets == c], f"{target} is {truth}", c)
        for c, truth in enumerate(("false", "true"))
    ]
    wrong = (points.scores >= 0) != (points.targets == 1)
    return [*series, PlotSeries("rings", x[wrong], y[wrong], f"predicted wrongly ({wrong.sum():,})")]


def _sigmoid(model: Model, points: _Points) -> Sketch:
    scores = points.scores
    ticks = np.union1d(np.linspace(-6, 6, _CURVE_STEPS), np.linspace(scores.min(), scores.max(), _CURVE_STEPS))
    series = [
        PlotSeries("guide", ticks[[0, -1]], np.full(2, 0.5)),
        PlotSeries("guide", np.zeros(2), np.arange(2.0)),
        PlotSeries("line", ticks, _chances(ticks), "predicted probability", 2),
        *_classes(model, points, scores, points.targets),
    ]
    return Sketch(
        f"Probability of {model.specification.target}{points.caption}", "score (log odds)", "probability", tuple(series)
    )


def _chances(scores: Array) -> Array:
    return np.asarray((1 + np.tanh(scores / 2)) / 2)


def _residuals(model: Model, points: _Points) -> Sketch:
    scores, target = points.scores, model.specification.target
    zero = PlotSeries("guide", np.array([scores.min(), scores.max()]), np.zeros(2))
    series = (zero, PlotSeries("points", scores, points.targets - scores, colour=0))
    return Sketch(f"Residuals of {target}{points.caption}", "prediction", "residual (actual - prediction)", series)


def _qq(model: Model, points: _Points) -> Sketch:
    residuals = np.sort((points.targets - points.scores) * np.sqrt(points.weights))
    residuals /= np.sqrt(np.mean(residuals**2)) or 1
    normal = np.array([NormalDist().inv_cdf((place + 0.5) / len(residuals)) for place in range(len(residuals))])
    series = (
        PlotSeries("points", normal, residuals, "residuals, in order of size", 0),
        PlotSeries("guide", normal[[0, -1]], normal[[0, -1]], "where normal residuals would lie"),
    )
    title = f"Residuals of {model.specification.target} against the normal distribution{points.caption}"
    return Sketch(title, "quantile of the normal distribution", "residual, in standard deviations", series)


def _roc(model: Model, points: _Points) -> Sketch:
    _, ranks = np.unique(-points.scores, return_inverse=True)
    false, true = (np.append(0, np.bincount(ranks, points.weights * (points.targets == c)).cumsum()) for c in (0, 1))
    if not false[-1] or not true[-1]:
        raise UnjoinError("a roc plot needs rows of both classes; name another table")
    false, true = false / false[-1], true / true[-1]
    series = (
        PlotSeries("line", false, true, f"the model (area under the curve {np.trapezoid(true, false):.3f})", 0),
        PlotSeries("guide", np.arange(2.0), np.arange(2.0), "guessing"),
    )
    title = f"ROC curve for {model.specification.target}{points.caption}"
    return Sketch(title, "false positive rate", "true positive rate", series)


def _cost(model: Model) -> Sketch:
    series = tuple(
        PlotSeries(
            "line",
            np.arange(float(len(fit.history))),
            np.array(fit.history),
            model.specification.group_name(fit.group),
            number,
        )
        for number, fit in enumerate(model.fits[:_MOST_GROUPS])
    )
    return Sketch(f"Cost by iteration{_groups_shown(model)}", "iteration", "cost J", series, whole_x=True)


def _groups_shown(model: Model) -> str:
    return f", first {_MOST_GROUPS} of {len(model.fits):,} groups" if len(model.fits) > _MOST_GROUPS else ""


def _legend(model: Model, fit: Fit, noun: str, equation: str) -> str:
    """Whose line it is and, if that is short, its equation."""
    is_fitted = fit is model.fits[0] and model.method is not Method.GIVEN
    parts = [f"{e.coefficient:.4g} {e.term.name if e.term.feature else ''}".rstrip() for e in fit.estimates]
    text = equation.replace("{}", " + ".join(parts).replace("+ -", "- "))
    return f"{'fitted' if is_fitted else 'given'} {noun}" + (f": {text}" if len(text) <= _LONGEST_EQUATION else "")
