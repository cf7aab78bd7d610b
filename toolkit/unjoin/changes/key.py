"""key: a unique set of columns becomes the primary key or a UNIQUE constraint, or a surrogate numbers the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Change, Guard, Rule, Tables, altered
from unjoin.changes.steps import Conversion, Values
from unjoin.schema import Column, Identity, Table, TableName, UniqueKey
from unjoin.schema.lineage import Carried, Fate
from unjoin.sql.cells import Named
from unjoin.sql.dialect import Dialect
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns, spell


@dataclass(frozen=True)
class AddKey(Change):
    kind = "key"
    columns: Columns
    is_primary: bool
    name: str | None = None
    """The user's choice."""
    is_referred_to: bool = False
    """Whether some foreign key has, or is to have, these columns as its target."""

    def after(self, dialect: Dialect, tables: Tables) -> Iterator[Carried]:
        table = tables[self.source.name]
        if self.is_primary and table.primary_key:
            columns = (replace(c, not_null=True) if c.name in self.columns else c for c in table.columns)
            tables[table.name] = altered(table, columns=tuple(columns))
            return
        tables[table.name] = keyed(
            dialect, table, self.source, self.columns, is_primary=self.is_primary, name=self.name
        )
        for unique in (each for each in table.uniques if self.is_primary and {*each.columns} == {*self.columns}):
            is_tied = dialect.alters and self.is_referred_to
            why = "may be what a foreign key rests on" if is_tied else dialect.use_of_key(self.source, unique)
            if why:
                yield Carried("unique constraint", unique.name or f"({spell(unique.columns)})", Fate.KEPT, note=why)
            else:
                table = tables[table.name]
                tables[table.name] = replace(table, uniques=tuple(each for each in table.uniques if each != unique))

    def relies_on(self) -> Iterator[tuple[TableName, Columns]]:
        yield self.source.name, self.columns

    def rules(self, dialect: Dialect) -> Iterator[Rule]:
        yield uniqueness(dialect, self.source, self.columns, is_primary=self.is_primary)

    @property
    def meaning(self) -> str:
        return "No two of its rows agree in these columns"

    @property
    def refuses(self) -> tuple[str, ...]:
        return (f"in {self.source.name}, a repeated {'or NULL ' * self.is_primary}({spell(self.columns)})",)

    def sign(self) -> dict[str, Any]:
        return {"subject": self.columns, "tables": []} | ({"detail": "primary"} if self.is_primary else {})

    def to_document(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": self.columns, "primary": self.is_primary}

    def __str__(self) -> str:
        if self.is_primary and self.source.primary_key:
            return f"NOT NULL on the primary key ({spell(self.columns)})"
        return f"{'PRIMARY KEY' if self.is_primary else 'UNIQUE'} ({spell(self.columns)})"


@dataclass(frozen=True)
class Surrogate(Conversion):
    """Rows that have no key are numbered, which also keeps those that repeat."""

    kind = "key"
    source: Table
    column: Column
    is_first: bool = False
    """Where no program reads the columns by their positions, it goes before the others."""

    @property
    def is_exact(self) -> bool:
        return True

    @property
    def consumed(self) -> tuple[Column, ...]:
        return ()

    @property
    def produced(self) -> tuple[Column, ...]:
        return (self.column,)

    def forward(self, dialect: Dialect, row: Values) -> Named:
        number = dialect.row_number(self.source, row)
        assert number
        return {self.column.name: number}

    def backward(self, dialect: Dialect, row: Values) -> Named:
        return {}

    def to_document(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": (), "primary": True, "surrogate": self.column.name}

    def __str__(self) -> str:
        return f"PRIMARY KEY ({spell([self.column.name])}), a new column that numbers the rows"


def is_made(table: Table, subject: Columns, detail: str) -> bool:
    if detail != "primary":
        return set(subject) in map(set, table.keys)
    is_required = all(table.column(name).not_null for name in subject)
    return is_required and table.primary_key is not None and {*table.primary_key.columns} == {*subject}


def keyed(
    dialect: Dialect, table: Table, source: Table, columns: Columns, *, is_primary: bool, name: str | None = None
) -> Table:
    """A table that has some of the source's columns, with one more key."""
    usual = f"{table.name.name}_pkey" if is_primary else f"{table.name.name}_{'_'.join(columns)}_key"
    key = UniqueKey(columns, name or dialect.spare_name(usual), is_new=True, is_named=bool(name))
    if not is_primary:
        return altered(table, uniques=(*table.uniques, key))
    own = {each: table.column(each) for each in columns}
    if len(columns) == 1 and columns[0] in source.column_names:
        is_row_id = dialect.is_row_id(source, columns[0], keeps_row_ids=table.name == source.name)
        own |= {each: replace(column, identity=Identity.ROWID) for each, column in own.items() if is_row_id}
    return altered(
        table,
        columns=tuple(replace(own[c.name], not_null=True) if c.name in own else c for c in table.columns),
        primary_key=key,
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
    test = None
    if len(terms) == 1:
        wanted = sql.count() if is_primary else exp.Count(this=terms[0].copy())
        distinct = exp.Count(this=exp.Distinct(expressions=[terms[0].copy()]))
        test = sql.rows_of(sql.source(table, "t"), None, sql.count()).having(distinct < wanted, copy=False)
    return Rule(table.name, f"key({spell(columns)})", offenders, Guard.KEY, test)
