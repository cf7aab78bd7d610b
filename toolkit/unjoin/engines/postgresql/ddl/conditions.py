"""Rewrites conditions into equivalent ones that PostgreSQL runs faster where they stand.

The engine compares two values that may be NULL as one-element arrays, which is best only for joining whole tables.
"""

from collections.abc import Iterator

from sqlglot import exp

from unjoin import sql
from unjoin.engines.postgresql.engine import PostgresqlEngine


def for_one_row(tree: exp.Expr) -> str:
    """As SQL that can find its row by index, which a comparison of arrays cannot use."""
    holder = exp.Paren(this=tree.copy())
    for comparison, *values in _comparisons(holder):
        left, right = map(_written, values)
        are_equal = f"({left} = {right} AND {left} IS NOT NULL AND {right} IS NOT NULL)"
        comparison.replace(sql.verbatim(f"({are_equal} OR ({left} IS NULL AND {right} IS NULL))"))
    return _written(holder.this)


def for_all_rows(condition: exp.Expr) -> exp.Expr:
    """Changes the tree. Nothing joins on the test in a CASE, where building the arrays would double a proof's time."""
    for comparison, left, right in _comparisons(condition):
        if isinstance(comparison.find_ancestor(exp.Case, exp.Select), exp.Case):
            comparison.replace(exp.NullSafeEQ(this=left, expression=right))
    return _as_anti_joins(condition)


def _comparisons(tree: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr, exp.Expr]]:
    """Each comparison of arrays with its two values, the innermost first."""
    for node in reversed(list(tree.find_all(exp.EQ))):
        if isinstance(node.this, exp.Array):
            yield node, node.this.expressions[0], node.expression.expressions[0]


def _written(tree: exp.Expr) -> str:
    return tree.sql(PostgresqlEngine.dialect, copy=False)


def _as_anti_joins(condition: exp.Expr) -> exp.Expr:
    """Under an OR, NOT EXISTS runs once for each row. Split `no row has A or B` into `none has A, and none has B`."""
    if not isinstance(condition, exp.Not) or not isinstance(condition.this, exp.Exists):
        return condition
    where = condition.this.this.args.get("where")
    either = where.this.unnest() if where else None
    if not isinstance(either, exp.Or) or not either.find(exp.Exists):
        return condition
    halves = (condition.this.this.where(term.copy(), append=False) for term in either.flatten())
    return exp.and_(*(exp.Not(this=exp.Exists(this=half)) for half in halves))
