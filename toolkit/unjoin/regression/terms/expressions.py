"""A user's column or SQL expression, bound to the columns of a source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from unjoin import sql
from unjoin.errors import UnjoinError
from unjoin.regression.terms.coercion import guard_operands, sorted_as_text
from unjoin.regression.terms.sources import SOURCE, ModelSource, parse
from unjoin.schema import Column, Kind

_POLYNOMIAL = (exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Paren)


@dataclass(frozen=True)
class ValueRule:
    """A way in which a value can be wrong."""

    subject: str
    value: exp.Expr
    """NULL where it has none."""
    broken: exp.Expr
    complaint: str


@dataclass(frozen=True)
class Expression:
    name: str
    tree: exp.Expr
    inputs: tuple[Column, ...]
    column: Column | None = None
    """The column, if that is all it is."""
    operands: tuple[exp.Expr, ...] = ()
    """The parts that must be numbers, where the engine would not complain if they were text."""
    sorted_as_text: tuple[Column, ...] = ()
    """The text columns that it orders against each other."""
    is_double: bool = False
    """Whether it is known to be a double or NULL, and NULL wherever one of its inputs is."""
    rules: tuple[ValueRule, ...] = ()
    is_test: bool = False
    """Whether it is a formula's test, which is 1 or 0."""

    @property
    def is_truth(self) -> bool:
        return self.is_test or (self.column is not None and self.column.kind is Kind.BOOLEAN)


def read_expression(source: ModelSource, text: str) -> Expression:
    """The column of exactly that name, or else the SQL expression."""
    engine, table = source.engine, source.table
    if text.casefold() in map(str.casefold, table.column_names) or re.fullmatch(r"[^\W\d]\w*", text):
        return column_expression(source.column(text))
    tree = parse(engine, text, "expression").unnest()
    if isinstance(tree, exp.Select) and tree.parent:
        tree = tree.parent
    if not isinstance(tree, exp.Condition | exp.Subquery) or tree.is_star:
        table.column(text)  # no column either: this raises, with a suggestion
    if isinstance(tree, exp.Column) and not _is_member(source, tree):
        return column_expression(_column_of(source, tree))
    if any(not node.find_ancestor(exp.Window, exp.Select) for node in tree.find_all(exp.AggFunc) if _is_summary(node)):
        raise UnjoinError(f'"{text}" sums up many rows; add OVER (), or do the grouping in a query')
    if "^" in text and tree.find(exp.BitwiseXor):
        raise UnjoinError(f'in "{text}", ^ is not a power on {engine.name}; write it like power(x, 2)')
    holder = exp.Paren(this=tree)
    inputs = _bind_columns(source, holder)
    texts = sorted_as_text(source, holder)
    operands = guard_operands(source, holder) if engine.analytics.coerces_text else ()
    return Expression(text, holder, inputs, operands=operands, sorted_as_text=texts)


def column_expression(column: Column) -> Expression:
    return Expression(column.name, sql.column(column.name, SOURCE), (column,), column)


def _is_member(source: ModelSource, node: exp.Column) -> bool:
    """Whether it is a field of a struct."""
    table = source.table
    is_key = any(node.table in key.columns for key in table.foreign_keys)
    return node.table in table.column_names and node.table != table.name.name and not is_key


def _column_of(source: ModelSource, node: exp.Column) -> Column:
    return source.column(".".join(part.name for part in node.parts))


def require_exact_division(source: ModelSource, expression: Expression) -> None:
    """Refuse a division of whole numbers on an engine that would drop its remainder."""
    for division in expression.tree.find_all(exp.Div):
        is_whole = division.args.get("typed") and not division.find_ancestor(exp.Select)
        if is_whole and source.engine.analytics.gives_integers(source.select(sql.aliased(division.copy(), "value"))):
            written = parse(source.engine, expression.name, "expression")
            for each in written.find_all(exp.Div):
                each.set("this", exp.Mul(this=each.this, expression=exp.Literal.number("1.0")))
            raise UnjoinError(
                f'"{expression.name}" divides whole numbers, and {source.engine.name} would drop the remainder; '
                f'write "{source.engine.render(written)}", inside floor() if you mean to drop it'
            )


def surprises(source: ModelSource, expression: Expression) -> Iterator[str]:
    """Where SQL means something else than the same words do in a formula."""
    tree, name = expression.tree.unnest(), expression.name
    if any(not log.expression for log in tree.find_all(exp.Log)):
        yield f"In {name}, log is to base 10, as in SQL. The natural logarithm is ln."
    elif tree.find(exp.Ln) and re.search(r"(?i)\blog\s*\([^,]*$", name):
        yield f"In {name}, log is the natural logarithm, as it is on {source.engine.name}."
    if isinstance(tree, exp.Add) and len(expression.inputs) > 1 and not tree.find(exp.Literal):
        yield f"{name} is one variable, a sum. For a coefficient each, give each its own --feature, or write a formula."


def _is_summary(node: exp.Expr) -> bool:
    return not (isinstance(node, exp.Max | exp.Min) and node.expressions)  # max(a, b) is of one row


def _bind_columns(source: ModelSource, tree: exp.Expr) -> tuple[Column, ...]:
    """Qualify each column in place, and list them. A polynomial is worked in doubles, where it cannot overflow."""
    analytics, nodes = source.engine.analytics, list(tree.dfs())
    is_polynomial = all(isinstance(node, (*_POLYNOMIAL, exp.Column, exp.Identifier, exp.Literal)) for node in nodes)
    inputs: dict[str, Column] = {}
    for node in nodes:
        if not isinstance(node, exp.Column) or node.find_ancestor(exp.Select):
            continue
        is_member = _is_member(source, node)
        column = source.column(node.table) if is_member else _column_of(source, node)
        inputs[column.name] = column
        value: exp.Expr = sql.column(column.name, SOURCE)
        if is_member:
            value = exp.Dot(this=value, expression=sql.name(node.name))
        elif is_polynomial and column.kind.numeric and not analytics.coerces_text:
            value = analytics.number(value, column.kind)
        node.replace(value)
    return tuple(inputs.values())
