"""Before version 3.46, SQLite's parser has a stack of 100 symbols. What is named in a WITH clause takes few of them."""

import itertools
from collections.abc import Iterator

from sqlglot import exp

from unjoin import sql

_DEEPEST = 5
"""Queries inside one another, which leaves room for the expressions around them."""
_QUERIES = (exp.Select, exp.SetOperation)
_FULLEST, _TALLEST = 50, 20
"""Symbols around a concatenation that make a statement deep, and inside one of its operands that get it a name."""
_OF_ROWS = ("group_concat", "json_group_object", "json_group_array", "json_each")
"""The functions that take several rows, or give them."""
_VALUES = (exp.DPipe, exp.Case, exp.If, exp.Cast, exp.Coalesce, exp.Substring, exp.Paren, exp.Anonymous)


def shallow(statement: exp.Expr) -> exp.Expr:
    """Changes a deep tree. Queries in FROM and long texts go to WITH clauses, from which they see the same names."""
    found = list(statement.find_all(*_QUERIES, exp.DPipe))
    queries = [each for each in found if isinstance(each, _QUERIES)]
    texts = [each for each in found if isinstance(each, exp.DPipe) and not isinstance(each.parent, exp.DPipe)]
    is_crowded = any(_symbols_around(text) > _FULLEST for text in texts)
    if not is_crowded and (len(queries) <= _DEEPEST or all(_depth(query) <= _DEEPEST for query in queries)):
        return statement
    numbers = itertools.count(1)
    for query in [query for query in queries if query.args.get("with_") or not _is_inner(query)]:
        named = list(_named(query, numbers))
        own = query.args["with_"].expressions if query.args.get("with_") else []
        query.set("with_", exp.With(expressions=[*own, *named]) if own or named else None)
    for value in {id(each): each for each in map(_whole_value, texts if is_crowded else ())}.values():
        _name_operands(value, numbers)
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
            named = _numbered(source.this, numbers)
            clause.set("this", sql.table(named.alias, source.alias))
            yield named


def _numbered(query: exp.Expr, numbers: Iterator[int]) -> exp.CTE:
    return exp.CTE(this=query, alias=exp.TableAlias(this=exp.Identifier(this=f"unjoin_rows_{next(numbers)}")))


def _symbols(node: exp.Expr) -> int:
    """About as many as its parent has put on the stack when the parser comes to it."""
    if isinstance(node.parent, exp.Binary):
        return 2 * (node.arg_key != "this")
    return 1 if isinstance(node.parent, exp.Alias | exp.Paren | exp.Subquery | exp.Where | exp.From) else 4


def _symbols_around(node: exp.Expr) -> int:
    total = 0
    while node.parent:
        total, node = total + _symbols(node), node.parent
    return total


def _whole_value(text: exp.Expr) -> exp.Expr:
    """The largest expression around a text that a subquery can stand for: it is one value, and no comparison."""
    while isinstance(text.parent, _VALUES) and text.parent.name.lower() not in _OF_ROWS:
        text = text.parent
    return text


def _sourceless_cte(value: exp.Expr) -> exp.CTE | None:
    """The named query that selects a value from no table, so that its neighbours see the same names as the value."""
    query = value.parent_select
    owner = query and (query.parent.parent if isinstance(query.parent, exp.SetOperation) else query.parent)
    return owner if query and isinstance(owner, exp.CTE) and not query.args.get("from_") else None


def _name_operands(value: exp.Expr, numbers: Iterator[int]) -> None:
    """Make a value a subquery, whose WITH clause has its own subqueries and its tall operands of `||`."""
    named, heights = list[exp.CTE](), dict[int, int]()
    for node in reversed(list(value.walk(bfs=False, prune=lambda each: isinstance(each, exp.Subquery)))):
        inner = (_symbols(each) + heights.get(id(each), 0) for each in node.iter_expressions())
        heights[id(node)] = height = max(inner, default=0)
        is_tall = height > _TALLEST and isinstance(node.parent, exp.DPipe) and not isinstance(node, exp.DPipe)
        if is_tall or isinstance(node, exp.Subquery):
            stand_in = node.replace(exp.Subquery())
            query = node.this if isinstance(node, exp.Subquery) else sql.select(node)
            named += (*query.ctes, _numbered(query, numbers))
            query.set("with_", None)
            stand_in.set("this", sql.rows_of(sql.table(named[-1].alias), None, exp.Star()))
            heights[id(stand_in)] = 0
    if named and (beside := _sourceless_cte(value)):
        assert beside.parent and beside.index is not None
        beside.parent.set("expressions", [*named, beside], index=beside.index)
    elif named:
        whole = value.replace(exp.Subquery())
        whole.set("this", exp.Select(expressions=[value], with_=exp.With(expressions=named)))
