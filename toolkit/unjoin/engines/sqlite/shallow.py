"""Before version 3.46, SQLite's parser has room for about a dozen nested queries. Named ones take none of it."""

import itertools
from collections.abc import Iterator

from sqlglot import exp

from unjoin import sql

_DEEPEST = 5
"""Queries inside one another, which leaves room for the expressions around them."""
_QUERIES = (exp.Select, exp.SetOperation)


def shallow(statement: exp.Expr) -> exp.Expr:
    """Changes a deep tree: each query in a FROM clause goes to a WITH clause, from which it sees the same names."""
    queries = list(statement.find_all(*_QUERIES))
    if len(queries) <= _DEEPEST or all(_depth(query) <= _DEEPEST for query in queries):
        return statement
    numbers = itertools.count(1)
    for query in [query for query in queries if query.args.get("with_") or not _is_inner(query)]:
        named = list(_named(query, numbers))
        own = query.args["with_"].expressions if query.args.get("with_") else []
        query.set("with_", exp.With(expressions=[*own, *named]) if own or named else None)
    return statement


def _depth(query: exp.Expr | None) -> int:
    return 1 + _depth(query.parent_select) if query else 0


def _is_inner(query: exp.Expr) -> bool:
    """Whether it is an arm of a union, or a source of another query."""
    parent = query.parent
    clause = parent.parent if isinstance(parent, exp.Subquery) and parent.arg_key == "this" else None
    is_source = isinstance(clause, exp.From | exp.Join) and isinstance(clause.parent, exp.Select)
    return is_source or isinstance(parent, exp.SetOperation)


def _named(query: exp.Expr, numbers: Iterator[int]) -> Iterator[exp.CTE]:
    if isinstance(query, exp.SetOperation):
        yield from (each for arm in (query.this, query.expression) for each in _named(arm, numbers))
        return
    for clause in filter(None, [query.args.get("from_"), *(query.args.get("joins") or ())]):
        source = clause.this
        if isinstance(source, exp.Subquery) and isinstance(source.this, _QUERIES):
            yield from () if source.this.args.get("with_") else _named(source.this, numbers)
            name = f"unjoin_rows_{next(numbers)}"
            clause.set("this", sql.table(name, source.alias))
            yield exp.CTE(this=source.this, alias=exp.TableAlias(this=exp.Identifier(this=name)))
