"""What each plot shows, as numbers. Drawing them is the reports' job."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from unjoin.regression.terms.binding import rebind
from unjoin.regression.terms.coding import given_fit
from unjoin.regression.terms.coercion import casts_to_number
from unjoin.regression.terms.design import GROUP_SEPARATOR, Design
from unjoin.regression.terms.rows import cell, named, over
from unjoin.regression.terms.sources import SOURCE, query_source
from unjoin.schema import Column, Kind
from unjoin.text import listed

_NEEDS = {
    "line": "a linear model whose features come from one numeric column",
    "residuals": "a linear model",
    "cost": "a model fitted in steps, by gradient descent or Newton's method",
    "sigmoid": "a logistic model",
    "boundary": "a logistic model whose features come from two numeric columns, without --by",
}
_MOST_POINTS = 20_000
_MOST_GROUPS = 8
_CURVE_STEPS = 200
_GRID_STEPS = 100
_MARGIN = 0.08


@dataclass(frozen=True)
class Series:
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
    series: tuple[Series, ...]
    whole_x: bool = False


@dataclass(frozen=True)
class _Points:
    """Some complete rows, spread evenly over the source."""

    axes: Array
    scores: Array
    targets: Array
    groups: list[str]
    caption: str


def sketch(
    engine: Engine, model: Model, kind: str | None, source: str | None, thetas: Sequence[Sequence[float]]
) -> Sketch:
    if kind not in (None, *_NEEDS):
        raise UnjoinError(f"there is no {kind} plot; choose from {listed(_NEEDS)}")
    if kind == "cost" and model.fits[0].history and not thetas:
        return _cost(model)
    design = design_on(engine, model, source, labelled=True)
    possible = _possible(model, len(_axes(design)))
    kind = kind or possible[0]
    if kind not in possible:
        raise UnjoinError(f"a {kind} plot needs {_NEEDS[kind]}; this one has {listed(possible)}")
    if thetas and (kind not in ("line", "boundary") or model.specification.by):
        raise UnjoinError("--theta adds a line to a line or boundary plot of one model; leave it out")
    design.require_valid()
    if kind in ("residuals", "sigmoid"):
        return (_residuals if kind == "residuals" else _sigmoid)(model, _points(design, model, ()))
    terms = [estimate.term for estimate in model.fits[0].estimates]
    fits = [*model.fits[:_MOST_GROUPS], *(given_fit(terms, theta, {}) for theta in thetas)]
    return (_line if kind == "line" else _boundary)(design, model, _points(design, model, _axes(design)), fits)


def _axes(design: Design) -> tuple[Column, ...]:
    """The columns that the features are made from, if all hold numbers."""
    columns: dict[Column, None] = {}
    for feature in design.features:
        expression = feature.expression
        tree = expression.tree.unnest()
        is_cast = casts_to_number(tree) and isinstance(tree.this, exp.Column)
        numeric = (column.kind.numeric or (is_cast and column.kind is Kind.TEXT) for column in expression.inputs)
        if feature.categorical or not (expression.operands or all(numeric)):
            return ()
        columns |= dict.fromkeys(expression.inputs)
    return tuple(columns)


def _possible(model: Model, axes: int) -> list[str]:
    if model.specification.logistic:
        kinds = ["boundary", "sigmoid"] if axes == 2 and not model.specification.by else ["sigmoid"]
    else:
        kinds = ["line", "residuals"] if axes == 1 else ["residuals"]
    return [*kinds, "cost"] if model.fits[0].history else kinds


def _points(design: Design, model: Model, axes: Sequence[Column]) -> _Points:
    engine, analytics = design.engine, design.engine.analytics
    values = {f"a{i}": analytics.number(sql.column(c.name, SOURCE), c.kind) for i, c in enumerate(axes)}
    values |= {"score": model_sql.score(design, model.fits), "target": design.outcome["target"]}
    rows = design.complete(**values, label=design.group if design.by else sql.literal(""))
    rows = rows.where(sql.all_of(present(cell(name)) for name in values))
    if not (total := engine.scalar(rows.select(sql.count()))):
        raise UnjoinError(f"{design.source.table.name} has no complete row with numbers to plot; name another table")
    shown = {name: cell(name) for name in (*values, "label")}
    query = rows.select(*named(shown))
    if total > _MOST_POINTS:
        place = exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=[cell("score")]), over="OVER")
        is_chosen = (cell("place") % -(-total // _MOST_POINTS)).eq(0)
        query = over(query.select(sql.aliased(place, "place")), *shown.values()).where(is_chosen)
    with analytics.repeatable(query):
        found = engine.query(query)
    numbers = np.array([row[:-1] for row in found], dtype=np.float64).T
    caption = f" ({len(found):,} of {total:,} rows)" if len(found) < total else ""
    return _Points(numbers[:-2], numbers[-2], numbers[-1], [row[-1] for row in found], caption)


def _scores_on_grid(design: Design, fits: Sequence[Fit], ticks: Sequence[Array]) -> Array:
    """Each fit's score at every combination of ticks. The engine works it out, since features are its SQL."""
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
    gridded = rebind(replace(design.specification, by=()), source, labelled=False)
    order = [sql.column(column.name, SOURCE) for column in reversed(_axes(design))]
    found = design.engine.query(source.select(*(model_sql.score(gridded, [fit]) for fit in fits)).order_by(*order))
    return np.array(found, dtype=np.float64).T


def _line(design: Design, model: Model, points: _Points, fits: Sequence[Fit]) -> Sketch:
    [x] = points.axes
    ticks = np.linspace(x.min(), x.max(), _CURVE_STEPS)
    curves = _scores_on_grid(design, fits, [ticks])
    series = [] if design.by else [Series("points", x, points.targets)]
    for number, (fit, curve) in enumerate(zip(fits, curves, strict=True)):
        if design.by:
            mine = np.array(points.groups) == GROUP_SEPARATOR.join(fit.group)
            series.append(Series("points", x[mine], points.targets[mine], colour=number))
        series.append(Series("line", ticks, curve, ", ".join(fit.group) or _formula(fit), number))
    axis, target = _axes(design)[0].name, model.specification.target
    return Sketch(f"{target} against {axis}{points.caption}{_groups_shown(model)}", axis, target, tuple(series))


def _boundary(design: Design, model: Model, points: _Points, fits: Sequence[Fit]) -> Sketch:
    x, y = points.axes
    ticks = [_ticks_around(values) for values in points.axes]
    series = _classes(model, points, x, y)
    for number, (fit, heights) in enumerate(zip(fits, _scores_on_grid(design, fits, ticks), strict=True)):
        grid = heights.reshape(_GRID_STEPS, _GRID_STEPS)
        series.append(Series("contour", ticks[0], ticks[1], f"{_formula(fit)} = 0", number + 2, grid))
    names = [column.name for column in _axes(design)]
    return Sketch(
        f"Decision boundary for {model.specification.target}{points.caption}", names[0], names[1], tuple(series)
    )


def _ticks_around(values: Array) -> Array:
    """A margin on each side, which stops short of 0 for positive values: a feature may be their logarithm."""
    low, high = values.min(), values.max()
    margin = _MARGIN * ((high - low) or 1)
    return np.linspace(max(low - margin, low / 2) if low > 0 else low - margin, high + margin, _GRID_STEPS)


def _classes(model: Model, points: _Points, x: Array, y: Array) -> list[Series]:
    target = model.specification.target
    series = [Series("points", x[points.targets == c], y[points.targets == c], f"{target} = {c}", c) for c in (0, 1)]
    wrong = (points.scores >= 0) != (points.targets == 1)
    return [*series, Series("rings", x[wrong], y[wrong], f"wrong side ({wrong.sum():,})")]


def _sigmoid(model: Model, points: _Points) -> Sketch:
    scores = points.scores
    ticks = np.union1d(np.linspace(-6, 6, _CURVE_STEPS), np.linspace(scores.min(), scores.max(), _CURVE_STEPS))
    series = [
        Series("guide", ticks[[0, -1]], np.full(2, 0.5)),
        Series("guide", np.zeros(2), np.arange(2.0)),
        Series("line", ticks, (1 + np.tanh(ticks / 2)) / 2, "h = 1 / (1 + exp(-score))", 2),
        *_classes(model, points, scores, points.targets),
    ]
    return Sketch(f"Probability of {model.specification.target}{points.caption}", "score", "probability", tuple(series))


def _residuals(model: Model, points: _Points) -> Sketch:
    scores, target = points.scores, model.specification.target
    zero = Series("guide", np.array([scores.min(), scores.max()]), np.zeros(2))
    series = (zero, Series("points", scores, points.targets - scores, colour=0))
    return Sketch(f"Residuals of {target}{points.caption}", "prediction", "residual (actual - prediction)", series)


def _cost(model: Model) -> Sketch:
    series = tuple(
        Series("line", np.arange(float(len(fit.history))), np.array(fit.history), ", ".join(fit.group), number)
        for number, fit in enumerate(model.fits[:_MOST_GROUPS])
    )
    return Sketch(f"Cost by iteration{_groups_shown(model)}", "iteration", "cost J", series, whole_x=True)


def _groups_shown(model: Model) -> str:
    return f", first {_MOST_GROUPS} of {len(model.fits):,} groups" if len(model.fits) > _MOST_GROUPS else ""


def _formula(fit: Fit) -> str:
    parts = [f"{e.coefficient:.4g} {e.term.name if e.term.feature else ''}".rstrip() for e in fit.estimates]
    return " + ".join([*parts[:3], "..."] if len(parts) > 4 else parts).replace("+ -", "- ")
