"""The proof that two sources have the same rows, each as many times. It pairs or counts rows, and never hashes them."""

from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.schema import Column, Kind
from unjoin.sql.dialect import Equality
from unjoin.text import fresh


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
