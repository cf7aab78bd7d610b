"""The proof that two sources have the same rows, each as many times. It pairs or counts rows, and never hashes them."""

from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Column, Kind
from unjoin.sql.dialect import Dialect, Equality, Pair
from unjoin.text import fresh

_MOST_AGGREGATED = 900
"""Columns. SQLite lets the aggregates of a query read 2,000, and each is read on both sides."""


def surplus_name(columns: Sequence[Column]) -> str:
    return fresh("surplus", (column.name for column in columns))


def unconverted(equality: Equality, column: Column, value: exp.Expr) -> exp.Expr:
    """A value for a UNION or a temporary table, which would convert it unless its declared type has done so."""
    return value if column.governed and column.kind is not Kind.ANY else equality.unconverted(value)


def differences(
    equality: Equality, columns: Sequence[Column], ours: exp.Select, theirs: exp.Select, *, shown: bool = False
) -> exp.Select:
    """A row for each set of values that one query gives more often, with our surplus of it and, if `shown`, the values.

    Each query selects the columns, in order. Both are changed.
    """
    surplus = surplus_name(columns)
    for query, sign in ((ours, 1), (theirs, -1)):
        values = zip((item.unalias() for item in query.expressions), columns, strict=True)
        items = [sql.named(unconverted(equality, column, value), column.name) for value, column in values]
        items.append(sql.aliased(sql.literal(sign), surplus))
        query.set("expressions", items if query is ours else [item.unalias() for item in items])
    cells = [(column, sql.column(column.name, "sides")) for column in columns]
    kept = [sql.aliased(equality.representative(c, value.copy()), c.name) for c, value in cells] if shown else []
    both = sql.subquery(sql.union_all([ours, theirs]), "sides")
    groups = sql.rows_of(both, None, *kept, sql.aliased(sql.total(surplus, "sides"), surplus))
    groups.set("group", exp.Group(expressions=equality.identities(cells)))
    return groups.having(sql.total(surplus, "sides").neq(0), copy=False)


def unpaired(dialect: Dialect, joined: exp.Select, pairs: Sequence[Pair], counts: Sequence[exp.Expr]) -> exp.Select:
    """A row, unless a join of old rows to new has as many as each of `counts`, all with identical values in `pairs`."""
    is_alike = dialect.alike(pairs)
    if len(pairs) > _MOST_AGGREGATED:  # the LIMIT keeps the subquery from being merged back
        joined.set("expressions", [sql.aliased(is_alike, "is_alike")])
        joined, is_alike = sql.rows_of(sql.subquery(joined.limit(2**62, copy=False), "t")), sql.column("is_alike", "t")
    joined.set("expressions", [sql.aliased(sql.count(), "rows"), sql.aliased(sql.count_if(is_alike), "matches")])
    totals = (*counts, sql.column("matches", "pairs"))
    is_whole = sql.all_of(sql.equal(sql.column("rows", "pairs"), total) for total in totals)
    return sql.rows_of(sql.subquery(joined, "pairs"), sql.negated(is_whole))
