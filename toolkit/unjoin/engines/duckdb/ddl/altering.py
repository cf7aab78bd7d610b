"""The two changes that DuckDB can make without copying a table: a first primary key, and the types of columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.base import Ddl
from unjoin.schema import Table
from unjoin.sql import operations as ops


def alterations(ddl: Ddl, old: Table, new: Table, values: Mapping[str, exp.Expr]) -> Iterator[ops.Operation]:
    """The statements, each with a check for a shell that carries on after an error. Or else nothing."""
    key = None if old.primary_key else new.primary_key
    has_dependents = old.indexes or old.triggers or old.foreign_keys or any(c.generated for c in old.columns)
    if has_dependents or _altered(old, new, values) != replace(new, sql="", origin="", indexes=(), triggers=()):
        return
    name = ddl.table_name(new.name)

    def check(is_wrong: str) -> ops.Refuse:
        found = f"SELECT 1 FROM (DESCRIBE {name}) WHERE {is_wrong}"
        return ops.Refuse(sql.verbatim(found), f"{new.name} was not altered; see the error")

    for column in map(new.column, values):
        using = ddl.line(values[column.name].transform(_unqualified))
        yield ops.Run(f"ALTER TABLE {name} ALTER {ddl.quote(column.name)} TYPE {column.type} USING {using}")
        yield check(f"column_name = {ddl.literal(column.name)} AND column_type <> {ddl.literal(column.type)}")
    if key:
        yield ops.Run(f"ALTER TABLE {name} ADD {ddl.constraint_clause(new, key)}")
        columns = ", ".join(map(ddl.literal, key.columns))
        yield check(f"(column_name IN ({columns})) <> (key IS NOT DISTINCT FROM 'PRI')")


def _unqualified(node: exp.Expr) -> exp.Expr:
    return exp.Column(this=node.this) if isinstance(node, exp.Column) else node


def _altered(old: Table, new: Table, retyped: Mapping[str, exp.Expr]) -> Table:
    """The old table with as much of the new one as those statements would give it."""
    key = old.primary_key or new.primary_key
    columns = []
    for column in old.columns:
        successor = new.column(column.name)
        is_bare = column.default is None and successor.default is None and not column.collation
        if column.name in retyped and is_bare and column.not_null == successor.not_null:
            column = successor
        columns.append(replace(column, not_null=True) if key and column.name in key.columns else column)
    return replace(old, columns=tuple(columns), primary_key=key, sql="", origin="")
