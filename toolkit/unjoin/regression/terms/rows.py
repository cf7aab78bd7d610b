"""Queries in layers: an inner one names some values of each row, and an outer one reads them by those names."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, reduce

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.analytics import real_text

_ALIAS = "row"


def named(values: Mapping[str, exp.Expr]) -> list[exp.Expr]:
    return [sql.aliased(value, name) for name, value in values.items()]


def over(inner: exp.Expr, *items: exp.Expr) -> exp.Select:
    """A query of the inner one's rows."""
    return sql.select(*items).from_(sql.subquery(inner, _ALIAS), copy=False)


def cell(name: str) -> exp.Column:
    """The inner query's value of that name."""
    return sql.column(name, _ALIAS)


def listed_rows(engine: Engine, rows: Iterable[Sequence[str | float | None]]) -> exp.Values:
    """VALUES, written out at once: a tree of very many literals is slow to build and to copy."""

    @lru_cache(maxsize=1024, typed=True)
    def literal(value: str | float | None) -> str:
        if isinstance(value, str):
            return engine.render(sql.literal(value), copy=False)
        return real_text(value) if value is not None and math.isfinite(value) else "NULL"

    return exp.Values(expressions=[sql.verbatim(", ".join(f"({', '.join(map(literal, row))})" for row in rows))])


def product(factors: Iterable[exp.Expr]) -> exp.Expr:
    return reduce(lambda left, right: exp.Mul(this=left, expression=right), factors)


def log1p(value: exp.Expr) -> exp.Expr:
    """ln(1 + value), exact for tiny values too. Not every engine has it by name."""
    return 2 * sql.call("atanh", exp.Div(this=value, expression=exp.Paren(this=2 + value), typed=True))
