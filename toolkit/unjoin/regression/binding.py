"""Find a specification's variables in a source, and decide how each becomes a number or a category."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from unjoin.engines import Engine, sql
from unjoin.engines.analytics import double, real, when
from unjoin.errors import QueryError, UnjoinError
from unjoin.regression.design import LARGEST, MOST_TERMS, NUMBER, ROW, Design, Rule, Variable, cite
from unjoin.regression.expressions import Expression, Source, column_expression, find_source, read_expression
from unjoin.regression.specification import Specification
from unjoin.schema import Kind
from unjoin.text import listed

TRUTHS = {"true": 1, "t": 1, "yes": 1, "false": 0, "f": 0, "no": 0}

_DRESSED_NUMBER = re.compile(rf"{NUMBER.pattern}|[-+($€£¥\s]*\d+([.,'\s]\d{{3}})*([.,]\d+)?[)%$€£¥\s]*")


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
        kind = self.kind(expression) if self.engine.is_database else Kind.TEXT  # a file's 1.10 is not its 1.1
        level = self.engine.analytics.level(expression.tree, kind)
        return Variable(expression, level, True, self._operand_rules(expression))

    def feature(self, expression: Expression) -> Variable:
        kind = self.kind(expression)
        if kind is not Kind.TEXT:
            return self.numeric(expression, kind)
        self._require_words(expression)
        return self.category(expression)

    def _require_words(self, expression: Expression) -> None:
        """Refuse text that is mostly numbers, however they are dressed: each price would get a dummy."""
        text = sql.column("text", ROW)
        texts = self.source.select(sql.aliased(self.engine.analytics.label(expression.tree), "text"))
        query = sql.select(text, sql.count()).from_(sql.subquery(texts, ROW)).where(sql.is_null(text).not_())
        commonest = query.group_by(text).order_by(sql.count().desc(), text).limit(MOST_TERMS + 1)
        counts: dict[str, int] = dict(self.engine.query(commonest))
        numbers = [value for value in counts if _DRESSED_NUMBER.fullmatch(value)]
        if 2 * sum(counts[value] for value in numbers) <= sum(counts.values()):
            return
        cleaned, example = self._spelt(expression), next((n for n in numbers if not NUMBER.fullmatch(n)), numbers[0])
        for word in [value for value in counts if value not in numbers][:3]:
            cleaned = f"NULLIF({cleaned}, {cite(word)})"
        remedy = f'cast it with --feature "{self.engine.analytics.cast_example.format(cleaned)}"'
        if not NUMBER.fullmatch(example):
            remedy = "strip all but the digits and a decimal point with replace(), then cast it"
        raise UnjoinError(
            f"{expression.name} is text, but holds mostly numbers, such as {cite(example)}; {remedy}, "
            "or mark it --categorical"
        )

    def _spelt(self, expression: Expression) -> str:
        """As it is written inside a longer expression."""
        return self.engine.render(exp.to_identifier(expression.name)) if expression.column else f"({expression.name})"

    def numeric(self, expression: Expression, kind: Kind | None = None, *, binary: bool = False) -> Variable:
        kind = kind or self.kind(expression)
        name, tree, analytics = expression.name, expression.tree, self.engine.analytics
        if not kind.numeric and kind not in (Kind.BOOLEAN, Kind.TEXT):
            raise self._not_numeric(expression, kind)
        value = analytics.number(analytics.in_expression(expression.column, tree) if expression.column else tree, kind)
        if (binary and kind is Kind.TEXT) or (kind is Kind.BOOLEAN and analytics.coerces_text):
            words = [exp.If(this=sql.literal(word), true=double(real(truth))) for word, truth in TRUTHS.items()]
            value = exp.Coalesce(this=value, expressions=[exp.Case(this=exp.Lower(this=sql.as_text(tree)), ifs=words)])
        finite = Rule(name, tree, exp.Abs(this=value) >= real(LARGEST), "which cannot be summed; filter it out")
        return Variable(
            expression, value, rules=(*self._operand_rules(expression), _text_rule(name, tree, value), finite)
        )

    def _not_numeric(self, expression: Expression, kind: Kind) -> UnjoinError:
        held, remedy = "neither numbers nor text", "make a number of it with an expression"
        if kind is Kind.TEMPORAL:
            value = self._spelt(expression)
            if expression.column and expression.column.type == "VARCHAR":  # a CSV file's, in an order of its own
                value = f"strptime({value}, '%d/%m/%Y')"
            held, remedy = "dates or times", f'count days with "{self.engine.analytics.days_example.format(value)}"'
        return UnjoinError(
            f"{expression.name} holds {held}; {remedy}, mark it --categorical, or name other features with --feature"
        )

    def target(self, specification: Specification) -> Variable:
        target = self.numeric(self.read(specification.target), binary=specification.logistic)
        if not specification.logistic:
            return target
        binary = target.value.isin(0, 1)
        wrong = sql.all_of([sql.is_null(target.expression.tree).not_(), sql.is_null(when(binary, real(1)))])
        condition = f"{self._spelt(target.expression)} = ..."
        complaint = f'but a logistic target is 0 or 1; give a condition, such as --target "{condition}"'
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
