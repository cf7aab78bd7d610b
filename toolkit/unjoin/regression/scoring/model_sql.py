"""A model as plain SQL, which any client of the database can run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import case, double, real, when
from unjoin.regression.results import Fit, Levels, Part
from unjoin.regression.specification import MOST_INTERVAL_TERMS
from unjoin.regression.terms.coding import looked_up
from unjoin.regression.terms.design import GROUP_SEPARATOR, Design
from unjoin.regression.terms.rows import cell, listed_rows, log1p, named, over
from unjoin.regression.terms.sources import SOURCE
from unjoin.schema.tables import MODEL_TABLES
from unjoin.text import fresh

_LONGEST_SUM = 32
_EFFECT_COLUMNS = ("fit", "level", "coefficient")
_UNDERFLOW = 700  # PostgreSQL refuses an exp() that rounds to 0


def with_effects(design: Design, fits: Sequence[Fit], kept: str | None = None) -> Design:
    """Join each row to its fixed effects: those of a kept model in its table, and others as a list of values."""
    joins = []
    for way, variable in enumerate(design.absorbed):
        alias = f"effect{way}"
        effects = _kept_effects(kept, variable.name) if kept else _listed_effects(design, alias, variable.name, fits)
        # The concatenation has no affinity, which would keep SQLite from indexing the effects.
        on = [
            sql.equal(
                sql.column("level", alias), exp.DPipe(this=exp.Paren(this=variable.value), expression=sql.literal(""))
            )
        ]
        on += [sql.equal(sql.column("fit", alias), _by_group(design, fits, [*map(real, range(len(fits)))]))] * bool(
            design.by
        )
        joins.append(exp.Join(this=sql.subquery(effects, alias), on=sql.all_of(on), side="LEFT"))
    return replace(design, source=replace(design.source, joins=tuple(joins)))


def _kept_effects(model: str, name: str) -> exp.Select:
    mine = [sql.column("model", "t").eq(sql.literal(model)), sql.column("feature", "t").eq(sql.literal(name))]
    columns = (sql.column(column, "t") for column in _EFFECT_COLUMNS)
    return sql.rows_of(sql.table(MODEL_TABLES[1], "t"), sql.all_of(mine), *columns)


def _listed_effects(design: Design, alias: str, name: str, fits: Sequence[Fit]) -> exp.Select:
    rows = ((number, *effect) for number, fit in enumerate(fits) for effect in fit.effects[name].items())
    values = listed_rows(design.engine, rows)
    values.set("alias", exp.TableAlias(this=sql.name("v")))
    table = exp.TableAlias(this=sql.name(f"{alias}s"), columns=[*map(sql.name, _EFFECT_COLUMNS)])
    return sql.rows_of(sql.table(f"{alias}s"), None, exp.Star()).with_(table, sql.rows_of(values, None, exp.Star()))


def score(design: Design, fits: Sequence[Fit]) -> exp.Expr:
    """The coefficients times a row's features. NULL if one is missing, or is a level or group that was never seen.

    A design with fixed effects must be `with_effects`.
    """
    effects = (sql.column("coefficient", f"effect{way}") for way in range(len(design.absorbed)))
    return double(_sum([_by_group(design, fits, [_linear_form(design, fit) for fit in fits]), *effects]))


def _by_group(
    design: Design, fits: Sequence[Fit], values: Sequence[exp.Expr], label: exp.Expr | None = None
) -> exp.Expr:
    if not design.by:
        return values[0]
    labels = (GROUP_SEPARATOR.join(fit.group) for fit in fits)
    return looked_up(label or design.group, dict(zip(labels, values, strict=True)))


def _linear_form(design: Design, fit: Fit) -> exp.Expr:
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
        parts.append(_product([found, *(values[name] for name in names if name not in categorical)]))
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


def _product(parts: Sequence[exp.Expr]) -> exp.Expr:
    return reduce(lambda left, right: exp.Mul(this=left, expression=right), parts)


def has_intervals(fits: Sequence[Fit]) -> bool:
    return any(fit.spread for fit in fits) and sum(len(fit.estimates) ** 2 for fit in fits) <= MOST_INTERVAL_TERMS**2


def _margin(design: Design, fits: Sequence[Fit], prefix: str) -> tuple[dict[str, exp.Expr], exp.Expr]:
    """Some values of the source under names with that prefix, and half the prediction interval in terms of them."""
    names = {feature.name: f"{prefix}{place}" for place, feature in enumerate(design.features)}
    values = {names[feature.name]: feature.value for feature in design.features}
    values |= {f"{prefix}group": design.group} if design.by else {}
    noise = real(1)
    if design.weight:
        values[f"{prefix}weight"] = design.weight.value
        noise = exp.Div(this=real(1), expression=cell(f"{prefix}weight"), typed=True)

    def part(of: Part) -> exp.Expr:
        value = cell(names[of.feature])
        return value if of.level is None else when(sql.equal(value, sql.literal(of.level)), real(1), real(0))

    def margin(fit: Fit) -> exp.Expr:
        if not fit.spread:
            return exp.Null()
        squares = []
        for place, row in enumerate(fit.spread.root):
            pairs = zip(row, fit.estimates[place:], strict=True)
            line = exp.Paren(this=_sum([_product([real(size), *map(part, each.term.parts)]) for size, each in pairs]))
            squares.append(_product([line, line]))
        root = design.engine.analytics.square_root(double(_sum([noise, *squares])))
        return _product([real(fit.spread.reach * fit.spread.deviation), root])

    return values, _by_group(design, fits, [*map(margin, fits)], cell(f"{prefix}group"))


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
    if has_intervals(fits) and bool(design.weight) == bool(design.specification.weight):
        prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in names))
        values, margin = _margin(design, fits, prefix)
        rows = over(rows.select(*named(values), copy=False), *map(cell, inner), sql.aliased(margin, prefix))
        added |= {"prediction_lower": value - cell(prefix), "prediction_upper": value + cell(prefix)}
    shown = {c.name: design.engine.portable(c, cell(c.name)) if portable else cell(c.name) for c in columns}
    shown |= {fresh(name, names): computed for name, computed in added.items()}
    return over(rows, *named(shown))


def hypothesis(design: Design, fits: Sequence[Fit]) -> exp.Expr:
    """h(x) over bare column names, as the body of a function."""
    value = score(design, fits).copy()
    for column in list(value.find_all(exp.Column)):
        column.set("table", None)
    return probability(value) if design.specification.logistic else value
