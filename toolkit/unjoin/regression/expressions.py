"""Users' own SQL: one SELECT as a source, or one expression as a variable, and never anything that writes."""

import re
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from unjoin.engines import Engine, sql
from unjoin.errors import UnjoinError
from unjoin.schema import Column, Table, TableName

SOURCE = "source"
"""The source's alias in every query."""

_LONGEST = 100_000
_QUERY = re.compile(r"(?is)(\s|\(|--[^\n]*\n|/\*((?!\*/).)*\*/)*+(select|with|from|values)[\s(*\"]")
_WRITING = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.Drop, exp.Alter, exp.QueryTransform)
_POLYNOMIAL = (exp.Add, exp.Sub, exp.Mul, exp.Neg, exp.Paren)
_ARITHMETIC = (*_POLYNOMIAL[:-1], exp.Div, exp.Mod, exp.Pow, exp.Abs, exp.Round, exp.Ln, exp.Log, exp.Exp, exp.Sqrt)
_SUMMING = (exp.Sum, exp.Avg)


@dataclass(frozen=True)
class Source:
    table: Table
    """Its name and columns."""
    relation: exp.Expr
    """What follows FROM."""

    def select(self, *items: exp.Expr) -> exp.Select:
        return sql.select(*items).from_(self.relation.copy(), copy=False)


@dataclass(frozen=True)
class Expression:
    name: str
    tree: exp.Expr
    inputs: tuple[Column, ...]
    column: Column | None = None
    """The column, if that is all it is."""
    operands: tuple[exp.Expr, ...] = ()
    """The parts that must be numbers, where the engine would not complain if they were text."""


def find_source(engine: Engine, text: str) -> Source:
    """The table or view of that name, or else the query."""
    try:
        table = engine.catalog.table(text)
    except UnjoinError:
        if not _QUERY.match(text):
            raise
        query = _parse(engine, text, "query")
        if not isinstance(query, exp.Query):
            raise UnjoinError("the query is not a SELECT; give a table, a view or one SELECT") from None
        return query_source(engine, query if engine.is_database else _with_numbers(engine, query))
    table.require_readable()
    return Source(table, sql.table(table.name, SOURCE))


def _with_numbers(engine: Engine, query: exp.Query) -> exp.Query:
    """Let a query of a data file compute with the numbers that the file keeps as text."""
    [table] = engine.catalog.tables
    cells = [sql.aliased(engine.analytics.in_expression(c, sql.column(c.name, "t")), c.name) for c in table.columns]
    defined = {cte.alias.casefold() for cte in query.find_all(exp.CTE)}
    for node in list(query.find_all(exp.Table)):
        if node.name.casefold() in {table.name.name.casefold()} - defined:
            node.replace(sql.subquery(sql.select(*cells).from_(sql.table(table.name, "t")), node.alias_or_name))
    return query


def query_source(engine: Engine, query: exp.Expr) -> Source:
    table = Table(TableName("the query"), tuple(engine.analytics.describe(query)), "view")
    return Source(table, sql.subquery(query, SOURCE))


def read_expression(engine: Engine, source: Source, text: str) -> Expression:
    """The column of exactly that name, or else the SQL expression."""
    table = source.table
    if text in table.column_names or text.casefold() in map(str.casefold, table.column_names):
        return column_expression(table.column(text))
    tree = _parse(engine, text, "expression").unnest() if not re.fullmatch(r"[^\W\d]\w*", text) else exp.column(text)
    if isinstance(tree, exp.Select) and tree.parent:
        tree = tree.parent
    if not isinstance(tree, exp.Condition | exp.Subquery) or tree.is_star:
        table.column(text)  # no column either: this raises, with a suggestion
    if isinstance(tree, exp.Column) and not tree.table:
        return column_expression(table.column(tree.name))
    if any(not node.find_ancestor(exp.Window, exp.Select) for node in tree.find_all(exp.AggFunc) if _is_summary(node)):
        raise UnjoinError(f'"{text}" sums up many rows; add OVER (), or do the grouping in a query')
    if "^" in text and tree.find(exp.BitwiseXor):
        raise UnjoinError(f'in "{text}", ^ is not a power on {engine.name}; write it like power(x, 2)')
    holder = exp.Paren(this=tree)
    inputs = _bind_columns(engine, table, holder)
    operands = _guard_operands(engine, holder) if engine.analytics.coerces_text else ()
    return Expression(text, holder, inputs, operands=operands)


def column_expression(column: Column) -> Expression:
    return Expression(column.name, sql.column(column.name, SOURCE), (column,), column)


def _is_summary(node: exp.Expr) -> bool:
    return not (isinstance(node, exp.Max | exp.Min) and node.expressions)  # max(a, b) is of one row


def _parse(engine: Engine, text: str, noun: str) -> exp.Expr:
    if len(text) > _LONGEST:
        raise UnjoinError(f"the {noun} is longer than {_LONGEST:,} characters; put it in a view")
    try:
        trees = [tree for tree in sqlglot.parse(text, engine.dialect) if tree and not isinstance(tree, exp.Semicolon)]
        for tree in trees:
            engine.render(tree)
    except (SqlglotError, RecursionError):
        named = "a column" if noun == "expression" else "a table"
        raise UnjoinError(f'"{text}" is neither {named} nor a {engine.dialect} {noun}; check its spelling') from None
    if len(trees) != 1:
        raise UnjoinError(f'"{text}" is not one {noun}; give exactly one, with no semicolon inside')
    for node in trees[0].walk():
        node.comments = None
        called = node.name if isinstance(node, exp.Anonymous) else node.sql_name() if isinstance(node, exp.Func) else ""
        if isinstance(node, _WRITING) or re.fullmatch(engine.analytics.writing_functions, called.lower()):
            raise UnjoinError(f"the {noun} could write ({called or node.key.upper()}); give one that only reads")
        if isinstance(node, exp.Rand | exp.TableSample) and not node.args.get("seed"):
            raise UnjoinError(f"the {noun} is random, and a fit may read its rows twice; copy them to a table first")
    return trees[0]


def _bind_columns(engine: Engine, table: Table, tree: exp.Expr) -> tuple[Column, ...]:
    """Qualify each column in place, and list them. A polynomial is worked in doubles, where it cannot overflow."""
    nodes = list(tree.dfs())
    is_polynomial = all(isinstance(node, (*_POLYNOMIAL, exp.Column, exp.Identifier, exp.Literal)) for node in nodes)
    inputs: dict[str, Column] = {}
    for node in nodes:
        if not isinstance(node, exp.Column) or node.find_ancestor(exp.Select):
            continue
        is_member = node.table in table.column_names and node.table != table.name.name
        column = table.column(node.table if is_member else node.name)
        inputs[column.name] = column
        value: exp.Expr = sql.column(column.name, SOURCE)
        if is_member:
            value = exp.Dot(this=value, expression=sql.name(node.name))
        elif is_polynomial and column.kind.numeric and not engine.analytics.coerces_text:
            value = engine.analytics.number(engine.analytics.in_expression(column, value), column.kind)
        elif not _is_read_as_text(node):
            value = engine.analytics.in_expression(column, value)
        node.replace(value)
    return tuple(inputs.values())


def _is_read_as_text(node: exp.Expr) -> bool:
    parent = node.parent
    if isinstance(parent, exp.Cast):
        return parent.to.is_type(*exp.DataType.TEXT_TYPES)
    return isinstance(parent, exp.Like | exp.DPipe | exp.Substring | exp.Length | exp.Replace | exp.Trim)


def _guard_operands(engine: Engine, tree: exp.Expr) -> tuple[exp.Expr, ...]:
    """Make arithmetic on text give NULL, in place, and list the operands that every row evaluates."""
    operands: dict[exp.Expr, None] = {}
    for node in reversed(list(tree.dfs())):
        parent = node.parent
        is_cast = isinstance(parent, exp.Cast) and parent.to.is_type(*exp.DataType.NUMERIC_TYPES)
        is_number = isinstance(node.unnest(), (*_ARITHMETIC, exp.DataType, exp.Distinct)) or node.is_number
        if (is_cast or isinstance(parent, _ARITHMETIC + _SUMMING)) and not is_number:
            if not node.find_ancestor(exp.Case, exp.If, exp.Select):
                operands[node.copy()] = None
            node.replace(engine.analytics.operand(node.copy()))
    return tuple(operands)
