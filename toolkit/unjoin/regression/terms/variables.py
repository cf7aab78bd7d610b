"""How an expression becomes a number or a category, and what is said when it cannot."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import case, double, present, real
from unjoin.errors import QueryError, UnjoinError
from unjoin.regression.specification import Specification
from unjoin.regression.terms.design import LARGEST, MOST_TERMS, NUMBER, Variable, cite, joint_label
from unjoin.regression.terms.expressions import Expression, ValueRule, column_expression, read_expression
from unjoin.regression.terms.rows import cell, over
from unjoin.regression.terms.sources import ModelSource
from unjoin.schema import Column, Kind

TRUTHS = {"true": 1, "t": 1, "yes": 1, "1": 1, "false": 0, "f": 0, "no": 0, "0": 0}

_DRESSED_NUMBER = re.compile(rf"{NUMBER.pattern}|[-+($€£¥\s]*\d+([.,'\s]\d{{3}})*([.,]\d+)?[)%$€£¥\s]*")


def read(source: ModelSource, text: str) -> Expression:
    expression = read_expression(source, text)
    if remedy := _cast_remedy(source, expression.sorted_as_text):
        raise UnjoinError(f'"{text}" would compare numbers letter by letter; {remedy}')
    return expression


def feature(source: ModelSource, expression: Expression, *, in_formula: bool) -> Variable:
    """Text is dummy-coded, unless it is mostly numbers: each price would get a dummy."""
    kind = _kind(source, expression)
    if kind is not Kind.TEXT:
        return numeric(source, expression, kind, in_formula=in_formula)
    if not (found := _numbers_in_text(source, expression)):
        return category(source, expression)
    example, cast = found
    name = in_backticks(expression.name)
    remedy = f"write I({name})" if in_formula else f"cast it with --feature {_argument(cast)}"
    if not NUMBER.fullmatch(example):
        remedy = (
            f"strip all but the digits and a decimal point with replace(), then cast it{' in a SELECT' * in_formula}"
        )
    raise UnjoinError(
        f"{expression.name} is text, but holds mostly numbers, such as {cite(example)}; {remedy}, "
        + (f"or C({name}) for a category" if in_formula else "or mark it --categorical")
    )


def category(source: ModelSource, expression: Expression) -> Variable:
    kind = _kind(source, expression)
    level = source.engine.analytics.level(expression.tree, kind)
    return Variable(expression, level, categorical=True, rules=_operand_rules(source, expression), kind=kind)


def truth_category(source: ModelSource, expression: Expression) -> Variable:
    """A category with the levels false and true, also where they are stored as 0 and 1, or as no and yes."""
    variable = category(source, expression)
    words = ((sql.literal(text), sql.literal("true" if truth else "false")) for text, truth in TRUTHS.items())
    level = case(words, variable.value, of=exp.Lower(this=variable.value.copy()))
    if expression.is_test:
        level = case([(real(0), sql.literal("false")), (real(1), sql.literal("true"))], of=expression.tree.copy())
    return replace(variable, value=source.engine.analytics.label(level), kind=Kind.BOOLEAN)


def combination(source: ModelSource, parts: Sequence[Variable]) -> Variable:
    """A category for each combination of some categories' levels."""
    if len(parts) == 1:
        return parts[0]
    label, inputs = joint_label(source.engine, parts), tuple(c for part in parts for c in part.expression.inputs)
    expression = Expression(":".join(part.name for part in parts), label, inputs)
    return Variable(expression, label, categorical=True, rules=tuple(rule for part in parts for rule in part.rules))


def numeric(
    source: ModelSource,
    expression: Expression,
    kind: Kind | None = None,
    *,
    binary: bool = False,
    in_formula: bool = False,
) -> Variable:
    kind = kind or _kind(source, expression)
    name, tree, analytics = expression.name, expression.tree, source.engine.analytics
    if not kind.numeric and kind not in (Kind.BOOLEAN, Kind.TEXT):
        raise _not_numeric(source, expression, kind, in_formula=in_formula)
    value = tree if expression.is_double else analytics.number(tree, kind)
    if (binary and kind is Kind.TEXT) or (kind is Kind.BOOLEAN and analytics.coerces_text):
        words = ((sql.literal(word), double(real(truth))) for word, truth in TRUTHS.items())
        value = exp.Coalesce(this=value, expressions=[case(words, of=exp.Lower(this=sql.as_text(tree)))])
    finite = ValueRule(name, tree, exp.Abs(this=value) >= real(LARGEST), "which cannot be summed; filter it out")
    is_text = () if expression.is_double else (_text_rule(name, tree, value),)
    return Variable(expression, value, rules=(*_operand_rules(source, expression), *is_text, finite))


def target(source: ModelSource, expression: Expression, specification: Specification) -> Variable:
    variable = numeric(source, expression, binary=specification.logistic, in_formula=bool(specification.formula))
    if not specification.logistic:
        return variable
    binary = variable.value.isin(0, 1)
    wrong = sql.all_of([present(expression.tree), sql.is_null(sql.case(binary, real(1)))])
    condition = "--target " + _argument(f"{_spelt(source, expression)} = ...")
    if specification.formula:
        condition = f"{in_backticks(expression.name) if expression.column else expression.name} == ... ~"
    complaint = f"but a logistic target is 0 or 1; give a condition, such as {condition}"
    return _restricted(variable, binary, ValueRule(expression.name, expression.tree, wrong, complaint))


def weight(source: ModelSource, specification: Specification) -> Variable | None:
    if specification.weight is None:
        return None
    variable = numeric(source, read(source, specification.weight))
    value, complaint = variable.value, "but a weight cannot be negative; correct it or filter it out"
    return _restricted(variable, value > 0, ValueRule(variable.name, value, value < 0, complaint))


def _restricted(variable: Variable, allowed: exp.Expr, rule: ValueRule) -> Variable:
    return replace(variable, value=sql.case(allowed, variable.value), rules=(rule, *variable.rules))


def _operand_rules(source: ModelSource, expression: Expression) -> tuple[ValueRule, ...]:
    operand = source.engine.analytics.operand
    return expression.rules + tuple(
        _text_rule(part.name if isinstance(part, exp.Column) else f"a part of {expression.name}", part, operand(part))
        for part in expression.operands
    )


def _text_rule(subject: str, value: exp.Expr, number: exp.Expr) -> ValueRule:
    broken = sql.all_of([present(value), sql.is_null(number)])
    return ValueRule(subject, value, broken, "which is not a number; correct it, or leave such rows out with NULLIF")


def _kind(source: ModelSource, expression: Expression) -> Kind:
    if expression.column:
        return expression.column.kind
    if expression.is_double:
        return Kind.FLOAT
    try:
        return source.kind(expression.tree)
    except QueryError as error:
        remedy = _cast_remedy(source, expression.inputs) or "correct it"
        raise UnjoinError(f'"{expression.name}" cannot be computed ({error.reason}); {remedy}') from error


def _cast_remedy(source: ModelSource, columns: tuple[Column, ...]) -> str | None:
    for column in columns:
        if column.kind is Kind.TEXT and (found := _numbers_in_text(source, column_expression(column))):
            return f"{column.name} is text, so write {found[1]} in its place"
    return None


def _numbers_in_text(source: ModelSource, expression: Expression) -> tuple[str, str] | None:
    """If some text is mostly numbers, however they are dressed: one of them, and SQL that casts the plain ones."""
    engine, text = source.engine, cell("text")
    texts = source.holder(expression.column).select(sql.aliased(engine.analytics.label(expression.tree), "text"))
    commonest = over(texts, text, sql.count()).where(present(text)).group_by(text).order_by(sql.count().desc(), text)
    counts: dict[str, int] = dict(engine.query(commonest.limit(MOST_TERMS + 1)))
    numbers = [value for value in counts if _DRESSED_NUMBER.fullmatch(value)]
    if 2 * sum(counts[value] for value in numbers) <= sum(counts.values()):
        return None
    cleaned = _spelt(source, expression)
    for word in [value for value in counts if value not in numbers][:3]:
        cleaned = f"NULLIF({cleaned}, {cite(word)})"
    example = next((number for number in numbers if not NUMBER.fullmatch(number)), numbers[0])
    return example, engine.analytics.cast_example.format(cleaned)


def _not_numeric(source: ModelSource, expression: Expression, kind: Kind, *, in_formula: bool) -> UnjoinError:
    if in_formula:
        name = in_backticks(expression.name)
        if kind is Kind.TEMPORAL:
            return UnjoinError(f"{expression.name} holds dates or times; write days({name}), year({name}) or C({name})")
        return UnjoinError(f"{expression.name} holds neither numbers nor text; write C({name}), or leave it out")
    held, remedy = "neither numbers nor text", "make a number of it with an expression"
    if kind is Kind.TEMPORAL:
        value, note = _spelt(source, expression), ""
        if expression.column and expression.column.type == "VARCHAR":  # a CSV file's, in an order of its own
            value, note = f"strptime({value}, 'ORDER')", " (ORDER is the file's, such as %m/%d/%Y or %d/%m/%Y)"
        days = source.engine.analytics.days_example.format(value)
        held, remedy = "dates or times", f"count days with {_argument(days)}{note} or with a formula's days()"
    return UnjoinError(
        f"{expression.name} holds {held}; {remedy}, mark it --categorical, or name other features with --feature"
    )


def in_backticks(name: str) -> str:
    """A column's name as a formula has it."""
    return name if all(map(str.isidentifier, name.split("."))) else f"`{name}`"


def _spelt(source: ModelSource, expression: Expression) -> str:
    """As it is written inside a longer expression."""
    return source.engine.render(exp.to_identifier(expression.name)) if expression.column else f"({expression.name})"


def _argument(text: str) -> str:
    """As a shell reads it back. SQL is full of single quotes, which `shlex.quote` would make unreadable."""
    return '"' + re.sub(r'["$`\\]', r"\\\g<0>", text) + '"'
