"""Queries in layers: an inner one names some values of each row, and an outer one reads them by those names."""

from collections.abc import Mapping

from sqlglot import exp

from unjoin import sql

_ALIAS = "row"


def named(values: Mapping[str, exp.Expr]) -> list[exp.Expr]:
    return [sql.aliased(value, name) for name, value in values.items()]


def over(inner: exp.Expr, *items: exp.Expr) -> exp.Select:
    """A query of the inner one's rows."""
    return sql.select(*items).from_(sql.subquery(inner, _ALIAS), copy=False)


def cell(name: str) -> exp.Column:
    """The inner query's value of that name."""
    return sql.column(name, _ALIAS)


def log1p(value: exp.Expr) -> exp.Expr:
    """ln(1 + value), exact for tiny values too. Not every engine has it by name."""
    return 2 * sql.call("atanh", exp.Div(this=value, expression=exp.Paren(this=2 + value), typed=True))
