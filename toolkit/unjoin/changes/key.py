"""key: a unique set of columns becomes the primary key, or a UNIQUE constraint. No value changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Change, Guard, Rule, Tables, altered
from unjoin.schema import Identity, Table, TableName, UniqueKey
from unjoin.schema.lineage import Carried
from unjoin.sql.dialect import Dialect
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns, spell


@dataclass(frozen=True)
class Key(Change):
    kind = "key"
    columns: Columns
    is_primary: bool

    def after(self, dialect: Dialect, tables: Tables) -> Iterator[Carried]:
        table = tables[self.source.name]
        tables[table.name] = keyed(dialect, table, self.source, self.columns, is_primary=self.is_primary)
        yield from ()

    def relies_on(self) -> Iterator[tuple[TableName, Columns]]:
        yield self.source.name, self.columns

    def rules(self, dialect: Dialect) -> Iterator[Rule]:
        yield uniqueness(dialect, self.source, self.columns, is_primary=self.is_primary)

    def sign(self) -> dict[str, Any]:
        return {"subject": self.columns, "tables": []}

    def to_document(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": self.columns, "primary": self.is_primary}

    def __str__(self) -> str:
        return f"{'PRIMARY KEY' if self.is_primary else 'UNIQUE'} ({spell(self.columns)})"


def keyed(dialect: Dialect, table: Table, source: Table, columns: Columns, *, is_primary: bool) -> Table:
    """A table that has some of the source's columns, with one more key."""
    if not is_primary:
        key = UniqueKey(columns, dialect.spare_name(f"{table.name.name}_{'_'.join(columns)}_key"), is_new=True)
        return altered(table, uniques=(*table.uniques, key))
    own = {name: table.column(name) for name in columns}
    if len(columns) == 1 and columns[0] in source.column_names:
        is_row_id = dialect.is_row_id(source, columns[0], keeps_row_ids=table.name == source.name)
        own |= {name: replace(column, identity=Identity.ROWID) for name, column in own.items() if is_row_id}
    return altered(
        table,
        columns=tuple(replace(own[c.name], not_null=True) if c.name in own else c for c in table.columns),
        primary_key=UniqueKey(columns, dialect.spare_name(f"{table.name.name}_pkey"), is_new=True),
    )


def uniqueness(dialect: Dialect, table: Table, columns: Columns, *, is_primary: bool) -> Rule:
    """All but one of the rows that share a value must change, and for a primary key all that have a NULL."""

    def values() -> list[exp.Expr]:
        return [sql.column(name, "t") for name in columns]

    def is_whole() -> exp.Expr:
        return sql.all_of(map(sql.not_null, values()))

    terms = [dialect.key_term(table.column(name), value) for name, value in zip(columns, values(), strict=True)]
    spare = exp.Max(this=exp.Case(ifs=[exp.If(this=is_whole(), true=sql.literal(1))], default=sql.literal(0)))
    wrong = exp.Sub(this=sql.count(), expression=spare if is_primary else sql.literal(1))
    shown = (sql.named(term.copy(), name) for term, name in zip(terms, columns, strict=True))
    rows = sql.aliased(wrong, fresh("rows", columns))
    groups = sql.rows_of(sql.source(table, "t"), None if is_primary else is_whole(), *shown, rows)
    offenders = groups.group_by(*terms, copy=False).having(wrong.copy() > 0, copy=False)
    return Rule(table.name, f"key({spell(columns)})", offenders, Guard.KEY)
