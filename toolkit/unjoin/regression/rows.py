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
