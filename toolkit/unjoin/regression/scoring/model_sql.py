"""A model as plain SQL, which any client of the database can run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import case, double, real
from unjoin.regression.results import Fit, Levels, TermPart
from unjoin.regression.specification import MOST_INTERVAL_TERMS, Specification
from unjoin.regression.terms.coding import looked_up
from unjoin.regression.terms.design import GROUP_SEPARATOR, ModelDesign
from unjoin.regression.terms.rows import cell, listed_rows, log1p, named, over, product
from unjoin.regression.terms.sources import SOURCE
from unjoin.schema.tables import MODEL_TABLES
from unjoin.text import fresh

_LONGEST_SUM = 32
_EFFECT_COLUMNS = ("fit", "level", "coefficient")
_UNDERFLOW = 700  # PostgreSQL refuses an exp() that rounds to 0


def with_effects(design: ModelDesign, fits: Sequence[Fit], kept: str | None = None) -> ModelDesign:
    """Join each row to its fixed effects: those of a kept model in its table, and others as a list of values."""
    joins = []
    for way, variable in enumerate(design.absorbed):
        alias = f"effect{way}"
        effects = _kept_effects(kept, variable.name) if kept else _listed_effects(design, alias, variable.name, fits)
        # A label's affinity would keep SQLite from indexing the effects, and a concatenation has none.
        level = exp.DPipe(this=exp.Paren(this=variable.value), expression=sql.literal(""))
        on = [sql.equal(sql.column("level", alias), level)]
        if design.by:
            on.append(sql.equal(sql.column("fit", alias), _by_group(design, fits, [*map(real, range(len(fits)))])))
        joins.append(exp.Join(this=sql.subquery(effects, alias), on=sql.all_of(on), side="LEFT"))
    return replace(design, source=replace(design.source, joins=tuple(joins)))


def _kept_effects(model: str, name: str) -> exp.Select:
    mine = [sql.column("model", "t").eq(sql.literal(model)), sql.column("feature", "t").eq(sql.literal(name))]
    columns = (sql.column(column, "t") for column in _EFFECT_COLUMNS)
    return sql.rows_of(sql.table(MODEL_TABLES[1], "t"), sql.all_of(mine), *columns)


def _listed_effects(design: ModelDesign, alias: str, name: str, fits: Sequence[Fit]) -> exp.Select:
    rows = ((number, *effect) for number, fit in enumerate(fits) for effect in fit.effects[name].items())
    values = listed_rows(design.engine, rows)
    values.set("alias", exp.TableAlias(this=sql.name("v")))
    table = exp.TableAlias(this=sql.name(f"{alias}s"), columns=[*map(sql.name, _EFFECT_COLUMNS)])
    return sql.rows_of(sql.table(f"{alias}s"), None, exp.Star()).with_(table, sql.rows_of(values, None, exp.Star()))


def score(design: ModelDesign, fits: Sequence[Fit]) -> exp.Expr:
    """The coefficients times a row's features. NULL if one is missing, or is a level or group that was never seen.

    A design with fixed effects must be `with_effects`.
    """
    effects = (sql.column("coefficient", f"effect{way}") for way in range(len(design.absorbed)))
    return double(_sum([_by_group(design, fits, [_linear_form(design, fit) for fit in fits]), *effects]))


def _by_group(
    design: ModelDesign, fits: Sequence[Fit], values: Sequence[exp.Expr], label: exp.Expr | None = None
) -> exp.Expr:
    if not design.by:
        return values[0]
    labels = (GROUP_SEPARATOR.join(fit.group) for fit in fits)
    return looked_up(label or design.group, dict(zip(labels, values, strict=True)))


def _linear_form(design: ModelDesign, fit: Fit) -> exp.Expr:
    """A sum with one part for each product of features, in which the coefficient is looked up by the levels."""
    values = {feature.name: feature.value for feature in design.features}
    blocks: dict[tuple[str, ...], dict[tuple[str, ...], float]] = {}
    for estimate in fit.estimates:
        levels = tuple(level for _, level in estimate.term.parts if level is not None)
        blocks.setdefault(tuple(name for name, _ in estimate.term.parts), {})[levels] = estimate.coefficient
    categorical = design.specification.categorical
    blocks |= {(name,): {} for name in categorical if (name,) not in blocks}  # so that an unseen level gives NULL
    parts = []
    for names, coefficients in blocks.items():
        found = _coefficient([name for name in names if name in categorical], coefficients, fit.levels, values)
        parts.append(product([found, *(values[name] for name in names if name not in categorical)]))
    return _sum(parts)


def _coefficient(
    names: Sequence[str], coefficients: Mapping[tuple[str, ...], float], levels: Levels, values: Mapping[str, exp.Expr]
) -> exp.Expr:
    if not names:
        return real(coefficients.get((), 0))
    inner: dict[str, dict[tuple[str, ...], float]] = {level: {} for level in levels.get(names[0], ())}
    for (level, *rest), coefficient in coefficients.items():
        inner[level][tuple(rest)] = coefficient
    found = {level: _coefficient(names[1:], some, levels, values) if some else real(0) for level, some in inner.items()}
    return looked_up(values[names[0]], found)


def _sum(parts: Sequence[exp.Expr]) -> exp.Expr:
    while len(parts) > _LONGEST_SUM:  # engines limit the depth of an expression
        parts = [exp.Paren(this=_sum(parts[i : i + _LONGEST_SUM])) for i in range(0, len(parts), _LONGEST_SUM)]
    return reduce(lambda left, right: exp.Add(this=left, expression=right), parts)


def why_no_intervals(specification: Specification, fits: Sequence[Fit], *, has_weight: bool) -> str | None:
    """What keeps a linear model from giving prediction intervals, if anything does."""
    is_large = sum(len(fit.estimates) ** 2 for fit in fits) > MOST_INTERVAL_TERMS**2
    reasons = {
        "absorbed effects have no standard errors; write them as C() terms": bool(specification.absorbed),
        f"their SQL is limited to that of one fit of {MOST_INTERVAL_TERMS} terms; use fewer terms or groups": is_large,
        "the model has no standard errors": not any(fit.estimates[0].standard_error for fit in fits),
        "the model was kept without them; fit it again": not any(fit.spread for fit in fits),
        f"they need each row's weight, {specification.weight}": bool(specification.weight) and not has_weight,
    }
    reason = next((reason for reason, holds in reasons.items() if holds and not specification.logistic), None)
    return reason and f"There are no prediction intervals: {reason}."


def _with_margin(design: ModelDesign, fits: Sequence[Fit], rows: exp.Select, name: str) -> exp.Select:
    """Some rows of the source, and half the prediction interval under that name, with which no other begins.

    One layer names the terms and the next their rotations, so that no text is repeated.
    """
    passed, values = rows.named_selects, {feature.name: feature.value for feature in design.features}
    places, group, weight = range(max(len(fit.estimates) for fit in fits)), f"{name}group", f"{name}weight"
    shared = {group: design.group} if design.by else {}
    shared |= {weight: design.weight.value} if design.weight else {}

    def part(of: TermPart) -> exp.Expr:
        value = values[of.feature]
        return value if of.level is None else sql.case(sql.equal(value, sql.literal(of.level)), real(1), real(0))

    def term(fit: Fit, place: int) -> exp.Expr:
        return double(product([*map(part, fit.estimates[place].term.parts)] or [real(1)]))

    def rotation(fit: Fit, place: int) -> exp.Expr:
        sizes = enumerate(fit.spread.root[place] if fit.spread else [0.0], place)
        return _sum([product([real(size), cell(f"{name}{at}")]) for at, size in sizes])

    def layer(line: Callable[[Fit, int], exp.Expr], label: exp.Expr | None) -> list[exp.Expr]:
        lines = ([line(fit, place) if place < len(fit.estimates) else real(0) for fit in fits] for place in places)
        return named({f"{name}{place}": _by_group(design, fits, each, label) for place, each in enumerate(lines)})

    rows = rows.select(*named(shared), *layer(term, None), copy=False)
    rows = over(rows, *map(cell, [*passed, *shared]), *layer(rotation, cell(group)))
    noise = exp.Div(this=real(1), expression=cell(weight), typed=True) if design.weight else real(1)
    squares = (product([cell(f"{name}{place}"), cell(f"{name}{place}")]) for place in places)
    reaches = [real(fit.spread.reach * fit.spread.deviation) if fit.spread else exp.Null() for fit in fits]
    root = design.engine.analytics.square_root(double(_sum([noise, *squares])))
    margin = product([_by_group(design, fits, reaches, cell(group)), root])
    return over(rows, *map(cell, passed), sql.aliased(margin, name))


def _decay(value: exp.Expr) -> exp.Expr:
    size = exp.Abs(this=value)
    return sql.case(size > _UNDERFLOW, real(0), sql.call("exp", -size))


def probability(value: exp.Expr) -> exp.Expr:
    """The sigmoid, in the form that cannot overflow."""
    decay = _decay(value)
    return exp.Div(this=sql.case(value >= 0, real(1), decay), expression=exp.Paren(this=1 + decay), typed=True)


def log_loss(value: exp.Expr, target: exp.Expr) -> exp.Expr:
    return sql.case(is_wrong(value, target), exp.Abs(this=value), real(0)) + log1p(_decay(value))


def is_wrong(value: exp.Expr, target: exp.Expr) -> exp.Expr:
    return exp.NEQ(this=exp.Paren(this=value >= 0), expression=exp.Paren(this=target.eq(1)))


def predictions(design: ModelDesign, fits: Sequence[Fit], *, portable: bool = False) -> exp.Select:
    """The source's columns with `prediction`, `probability` or, given the target, `residual`, and any interval."""
    columns = design.source.columns
    names = [column.name for column in columns]
    scored, actual = fresh("score", names), fresh("actual", names)
    inner = {name: sql.column(name, SOURCE) for name in names} | {scored: score(design, fits)}
    value = cell(scored)
    added: dict[str, exp.Expr] = {"prediction": value}
    if design.specification.logistic:
        added = {"prediction": case([(value >= 0, real(1)), (value < 0, real(0))]), "probability": probability(value)}
    elif design.target:
        inner[actual] = design.target.value
        added["residual"] = cell(actual) - value
    rows = design.source.select(*named(inner))
    specification = design.specification
    if not specification.logistic and not why_no_intervals(specification, fits, has_weight=bool(design.weight)):
        prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))
        rows = _with_margin(design, fits, rows, prefix)
        added |= {"prediction_lower": value - cell(prefix), "prediction_upper": value + cell(prefix)}
    shown = {c.name: design.engine.portable(c, cell(c.name)) if portable else cell(c.name) for c in columns}
    shown |= {fresh(name, names): computed for name, computed in added.items()}
    return over(rows, *named(shown))


def hypothesis(design: ModelDesign, fits: Sequence[Fit]) -> exp.Expr:
    """h(x) over bare column names, as the body of a function."""
    value = score(design, fits).copy()
    for column in list(value.find_all(exp.Column)):
        column.set("table", None)
    return probability(value) if design.specification.logistic else value
