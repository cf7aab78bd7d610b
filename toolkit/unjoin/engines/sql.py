"""Short builders for sqlglot syntax trees. Names are always quoted and never parsed."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlglot import exp

from unjoin.schema import TableName


def name(text: str) -> exp.Identifier:
    return exp.Identifier(this=text, quoted=True)


def column(text: str, table: str) -> exp.Column:
    """Always qualified: SQLite reads an unknown bare `"name"` as a string."""
    return exp.Column(this=name(text), table=name(table))


def table(table_name: TableName | str, alias: str = "") -> exp.Table:
    if isinstance(table_name, str):
        table_name = TableName(table_name)
    return exp.Table(
        this=name(table_name.name),
        db=name(table_name.schema) if table_name.schema else None,
        alias=exp.TableAlias(this=name(alias)) if alias else None,
    )


def subquery(query: exp.Expr, alias: str) -> exp.Subquery:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=name(alias)))


def select(*items: exp.Expr) -> exp.Select:
    return exp.Select(expressions=list(items))


def aliased(value: exp.Expr, alias: str) -> exp.Alias:
    return exp.Alias(this=value, alias=name(alias))


def literal(value: str | int | None) -> exp.Expr:
    if value is None:
        return exp.Null()
    return exp.Literal.string(value) if isinstance(value, str) else exp.Literal.number(value)


def call(function: str, *arguments: exp.Expr) -> exp.Expr:
    """A call of one engine's function, which sqlglot leaves as it is."""
    return exp.Anonymous(this=function, expressions=list(arguments))


def verbatim(text: str) -> exp.Expr:
    """An expression from the engine's own catalog, untouched: a round trip through sqlglot can change its meaning."""
    return exp.Var(this=text)


def declared_type(text: str) -> exp.DataType:
    """A type from the engine's own catalog, untouched."""
    return exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=text)


def count() -> exp.Expr:
    return exp.Count(this=exp.Star())


def is_null(value: exp.Expr) -> exp.Expr:
    return exp.Is(this=value, expression=exp.Null())


def all_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return _chain(exp.And, list(conditions)) or exp.true()


def any_of(conditions: Iterable[exp.Expr]) -> exp.Expr:
    return _chain(exp.Or, list(conditions)) or exp.false()


_LONGEST_CHAIN = 64


def _chain(operator: Any, terms: Sequence[exp.Expr]) -> exp.Expr | None:
    """Join terms with AND or OR. Long chains are nested, since engines limit the depth of an expression."""
    if len(terms) > _LONGEST_CHAIN:
        runs = range(0, len(terms), _LONGEST_CHAIN)
        return _chain(operator, [exp.Paren(this=_chain(operator, terms[i : i + _LONGEST_CHAIN])) for i in runs])
    chain: exp.Expr | None = None
    for term in terms:
        if isinstance(term, exp.Connector) and not isinstance(term, operator):
            term = exp.Paren(this=term)
        chain = term if chain is None else operator(this=chain, expression=term)
    return chain


def as_text(value: exp.Expr) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType(this=exp.DataType.Type.TEXT))


def option(key: str, value: exp.Expr | str | int) -> exp.Expr:
    """A named argument of a table function."""
    return exp.EQ(this=exp.var(key), expression=exp.convert(value))


def create_as(kind: str, target: exp.Table, query: exp.Expr) -> exp.Create:
    return exp.Create(kind=kind, this=target, expression=query)
