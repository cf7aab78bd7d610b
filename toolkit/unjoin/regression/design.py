"""A specification bound to a source: each variable as SQL, and the rows that can be used."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from sqlglot import exp

from unjoin.engines import Engine, sql
from unjoin.engines.analytics import real, when
from unjoin.errors import QueryError, UnjoinError
from unjoin.regression.expressions import SOURCE, Expression, Source, column_expression, find_source, read_expression
from unjoin.regression.specification import Specification
from unjoin.schema import Column, Kind
from unjoin.text import listed

ROW = "row"
"""The alias of a query of variables."""
GROUP_SEPARATOR = "\x1f"
MOST_TERMS = 1000

_LARGEST = 1e150  # its square is still a double. Engines sort NaN above it.
_SHOWN_COLUMNS = 8


@dataclass(frozen=True)
class Rule:
    """A way in which a value can be wrong."""

    subject: str
    value: exp.Expr
    broken: exp.Expr
    complaint: str


@dataclass(frozen=True)
class Variable:
    expression: Expression
    value: exp.Expr
    """A double or, if categorical, a label. NULL where it is missing or breaks a rule."""
    categorical: bool = False
    rules: tuple[Rule, ...] = ()

    @property
    def name(self) -> str:
        return self.expression.name

    @property
    def usable(self) -> exp.Expr:
        return sql.is_null(self.value).not_() if self.categorical else exp.Abs(this=self.value) < real(_LARGEST)


@dataclass(frozen=True)
class Design:
    engine: Engine
    specification: Specification
    source: Source
    features: tuple[Variable, ...]
    by: tuple[Variable, ...]
    target: Variable | None
    weight: Variable | None

    @property
    def variables(self) -> list[Variable]:
        return [*self.features, *self.by, *filter(None, [self.target, self.weight])]

    @property
    def inputs(self) -> tuple[Column, ...]:
        return tuple(dict.fromkeys(c for variable in (*self.features, *self.by) for c in variable.expression.inputs))

    @property
    def group(self) -> exp.Expr:
        """One label for all the grouping variables."""
        if len(self.by) == 1:
            return self.by[0].value.copy()
        separator = exp.Chr(expressions=[sql.literal(ord(GROUP_SEPARATOR))])
        labels = [part for variable in self.by for part in (separator.copy(), sql.as_text(variable.expression.tree))]
        return self.engine.analytics.label(reduce(lambda a, b: exp.DPipe(this=a, expression=b), labels[1:]))

    def complete(self, **values: exp.Expr) -> exp.Select:
        """Some named values, as `ROW`, of the rows in which no variable is missing. The caller adds the select list."""
        usable = sql.aliased(sql.all_of(variable.usable for variable in self.variables), "usable")
        inner = self.source.select(*(sql.aliased(value, name) for name, value in values.items()), usable)
        return exp.Select().from_(sql.subquery(inner, ROW), copy=False).where(sql.column("usable", ROW), copy=False)

    def require_valid(self) -> None:
        _ = self.rows_left_out

    @cached_property
    def rows_left_out(self) -> int:
        """Count the rows with a missing value, and refuse any that has a wrong one."""
        rules = [rule for variable in self.variables for rule in variable.rules]
        flags = [sql.all_of(v.usable for v in self.variables), sql.any_of(rule.broken for rule in rules)]
        inner = self.source.select(*(sql.aliased(when(flag, real(1)), f"f{i}") for i, flag in enumerate(flags)))
        counts = [sql.count(), *(exp.Count(this=sql.column(f"f{i}", ROW)) for i in range(2))]
        [(total, usable, wrong)] = self.engine.query(sql.select(*counts).from_(sql.subquery(inner, ROW), copy=False))
        if wrong:
            raise self._first_offence(rules, wrong)
        return int(total - usable)

    def _first_offence(self, rules: Sequence[Rule], rows: int) -> UnjoinError:
        table = self.source.table
        shown = [*map(table.column, table.keys[0] if table.keys else ()), *table.columns]
        shown = list(dict.fromkeys(shown))[:_SHOWN_COLUMNS]
        which = exp.Case(ifs=[exp.If(this=rule.broken, true=real(i)) for i, rule in enumerate(rules)])
        what = exp.Case(ifs=[exp.If(this=rule.broken, true=sql.as_text(rule.value)) for rule in rules])
        cells = [which, what, *(self.engine.portable(column, sql.column(column.name, SOURCE)) for column in shown)]
        inner = self.source.select(*(sql.aliased(cell, f"c{i}") for i, cell in enumerate(cells)))
        found = sql.select(exp.Star()).from_(sql.subquery(inner, ROW)).where(sql.column("c0", ROW) >= 0).limit(1)
        [(index, value, *row)] = self.engine.query(found)
        cited = ", ".join(f"{column.name}={_cite(cell)}" for column, cell in zip(shown, row, strict=True))
        others = f" (one of {rows:,} such rows)" if rows > 1 else ""
        rule = rules[int(index)]
        return UnjoinError(f"{rule.subject} is {_cite(value)} in the row ({cited}){others}, {rule.complaint}")


def bind(engine: Engine, specification: Specification) -> Design:
    """Find each variable in the source, and decide which features are dummy-coded."""
    source = find_source(engine, specification.source)
    binder = _Binder(engine, source)
    target = binder.target(specification)
    weight = binder.weight(specification.weight)
    by = tuple(binder.category(binder.read(text)) for text in specification.by)
    marked = {expression.name: expression for expression in map(binder.read, specification.categorical)}
    chosen = [binder.read(text) for text in specification.features]
    chosen = chosen or list(_other_columns(source, [target, *by, *filter(None, [weight])]))
    names = [expression.name for expression in chosen]
    chosen += [expression for name, expression in marked.items() if name not in names]
    _require_sensible([expression.name for expression in chosen], target.name, specification)
    features = tuple(binder.category(e) if e.name in marked else binder.feature(e) for e in chosen)
    resolved = replace(
        specification,
        source=str(source.table.name) if isinstance(source.relation, exp.Table) else specification.source,
        target=target.name,
        features=tuple(feature.name for feature in features),
        categorical=tuple(feature.name for feature in features if feature.categorical),
        weight=weight.name if weight else None,
        by=tuple(variable.name for variable in by),
    )
    return Design(engine, resolved, source, features, by, target, weight)


def rebind(engine: Engine, specification: Specification, source: Source, *, labelled: bool) -> Design:
    """Find a fitted model's variables in another source: its target and weight too, if `labelled`."""
    binder = _Binder(engine, source)
    features = tuple(
        binder.category(binder.read(text)) if text in specification.categorical else binder.numeric(binder.read(text))
        for text in specification.features
    )
    by = tuple(binder.category(binder.read(text)) for text in specification.by)
    target = binder.target(specification) if labelled else None
    weight = binder.weight(specification.weight) if labelled else None
    return Design(engine, specification, source, features, by, target, weight)


def _other_columns(source: Source, taken: Sequence[Variable]) -> Iterator[Expression]:
    """Every column that has no other part, less a one-column primary key."""
    used = {column.name for variable in taken for column in variable.expression.inputs}
    others = [column for column in source.table.columns if column.name not in used]
    key = source.table.primary_key
    return map(column_expression, [c for c in others if not key or key.columns != (c.name,)] or others)


def _require_sensible(features: list[str], target: str, specification: Specification) -> None:
    if target in features:
        raise UnjoinError(f"{target} is both the target and a feature; leave it out of the features")
    if len(features) >= MOST_TERMS:
        raise UnjoinError(f"{len(features):,} features are too many; name fewer than {MOST_TERMS:,} with --feature")
    if repeated := sorted({name for name in features if features.count(name) > 1}):
        raise UnjoinError(f"{listed(repeated)} is given twice, so it is collinear with itself; give each feature once")
    if not features and not specification.intercept:
        raise UnjoinError("the model has neither a feature nor an intercept; add a --feature")


@dataclass(frozen=True)
class _Binder:
    engine: Engine
    source: Source

    def read(self, text: str) -> Expression:
        return read_expression(self.engine, self.source, text)

    def kind(self, expression: Expression) -> Kind:
        if expression.column and expression.column.kind is not Kind.ANY:
            return expression.column.kind
        try:
            return self.engine.analytics.settled(self.source.select(sql.aliased(expression.tree, "value")))
        except QueryError as error:
            raise UnjoinError(f'"{expression.name}" cannot be computed ({error.reason}); correct it') from error

    def category(self, expression: Expression) -> Variable:
        return Variable(expression, self.engine.analytics.label(expression.tree), True, self._operand_rules(expression))

    def feature(self, expression: Expression) -> Variable:
        kind = self.kind(expression)
        if kind is not Kind.TEXT:
            return self.numeric(expression, kind)
        values = [expression.tree, self.engine.analytics.number(expression.tree, kind)]
        inner = self.source.select(*(sql.aliased(value, f"v{i}") for i, value in enumerate(values)))
        text, number = sql.column("v0", ROW), sql.column("v1", ROW)
        odd = when(sql.is_null(number), sql.as_text(text))
        counts = sql.select(exp.Count(this=text), exp.Count(this=number), exp.Max(this=odd))
        [(present, numbers, example)] = self.engine.query(counts.from_(sql.subquery(inner, ROW)))
        if 2 * numbers <= present:
            return self.category(expression)
        quoted = self.engine.render(exp.to_identifier(expression.name)) if expression.column else expression.name
        if example is not None:
            quoted = f"NULLIF({quoted}, {_cite(example)})"
        raise UnjoinError(
            f"{expression.name} is text, but {numbers:,} of its {present:,} values are numbers; cast it with "
            f'--feature "{self.engine.analytics.cast_example.format(quoted)}", or mark it --categorical'
        )

    def numeric(self, expression: Expression, kind: Kind | None = None) -> Variable:
        kind = kind or self.kind(expression)
        name, tree = expression.name, expression.tree
        if not kind.numeric and kind not in (Kind.BOOLEAN, Kind.TEXT):
            held = "dates or times" if kind is Kind.TEMPORAL else "neither numbers nor text"
            raise UnjoinError(
                f"{name} holds {held}; make a number of it with an expression, mark it --categorical, "
                "or name other features with --feature"
            )
        analytics = self.engine.analytics
        value = analytics.number(analytics.in_expression(expression.column, tree) if expression.column else tree, kind)
        finite = Rule(name, tree, exp.Abs(this=value) >= real(_LARGEST), "which cannot be summed; filter it out")
        return Variable(
            expression, value, rules=(*self._operand_rules(expression), _text_rule(name, tree, value), finite)
        )

    def target(self, specification: Specification) -> Variable:
        target = self.numeric(self.read(specification.target))
        if not specification.logistic:
            return target
        binary = target.value.isin(0, 1)
        wrong = sql.all_of([sql.is_null(target.expression.tree).not_(), sql.is_null(when(binary, real(1)))])
        complaint = "but a logistic target is 0 or 1; give a condition, such as --target \"outcome = 'yes'\""
        return _restricted(target, binary, Rule(target.name, target.expression.tree, wrong, complaint))

    def weight(self, text: str | None) -> Variable | None:
        if text is None:
            return None
        weight = self.numeric(self.read(text))
        complaint = "but a weight cannot be negative; correct it or filter it out"
        return _restricted(weight, weight.value > 0, Rule(weight.name, weight.value, weight.value < 0, complaint))

    def _operand_rules(self, expression: Expression) -> tuple[Rule, ...]:
        return tuple(
            _text_rule(part.name if isinstance(part, exp.Column) else f"a part of {expression.name}", part, number)
            for part in expression.operands
            for number in [self.engine.analytics.operand(part)]
        )


def _text_rule(subject: str, value: exp.Expr, number: exp.Expr) -> Rule:
    broken = sql.all_of([sql.is_null(value).not_(), sql.is_null(number)])
    return Rule(subject, value, broken, "which is not a number; correct it, or leave such rows out with NULLIF")


def _restricted(variable: Variable, allowed: exp.Expr, rule: Rule) -> Variable:
    return replace(variable, value=when(allowed, variable.value), rules=(rule, *variable.rules))


def _cite(value: object) -> str:
    if value is None:
        return "NULL"
    text = str(value) if len(str(value)) <= 40 else str(value)[:37] + "..."
    return "'" + text.replace("'", "''") + "'" if isinstance(value, str) else text
