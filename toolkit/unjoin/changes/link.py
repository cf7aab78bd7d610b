"""link: columns whose values are all in another table's key get a foreign key and its index. No value changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Change, Rule, Tables, altered, indexed
from unjoin.schema import Column, ForeignKey, Kind, Table, TableName
from unjoin.schema.lineage import Carried, blocking
from unjoin.sql.dialect import Dialect
from unjoin.text import fresh, listed
from unjoin.theory.dependencies import Columns, spell

MISSING_PARENT = "a reference to a missing row, and deleting a row that is referred to"


@dataclass(frozen=True)
class AddLink(Change):
    kind = "link"
    columns: Columns
    parent: TableName
    parent_columns: Columns
    holder: TableName
    """The table that has the columns by then: the source, unless a split has moved them."""
    old_parent: TableName
    """What has the parent's keys until the migration is finished: the parent, or the table that it is made from."""
    name: str | None = None
    """The user's choice."""
    like: ForeignKey | None = None
    """The source's own foreign key, which a table made from it is to have too."""
    new_parent_columns: Columns = ()
    """The parent's names for `parent_columns`, where they are not those of `old_parent`."""
    rows: Table | None = None
    """The derived table that has the columns, where they come out of the source's cells."""
    new_columns: Columns = ()
    """The holder's names for `columns`, where they are not those of the source."""

    @property
    def _referring(self) -> Columns:
        return self.new_columns or self.columns

    @property
    def _referred_to(self) -> Columns:
        return self.new_parent_columns or self.parent_columns

    def after(self, dialect: Dialect, tables: Tables) -> Iterator[Carried]:
        table, ours = tables[self.holder], dict(zip(self._referred_to, self._referring, strict=True))
        keys = tables[self.parent].keys if self.parent in tables else ()
        theirs = next((key for key in keys if set(key) == set(ours)), None)
        if theirs is None:
            yield blocking("table", self.parent, f"has no key on {spell(self.parent_columns)}")
            return
        columns = tuple(ours[name] for name in theirs)
        for own, other in zip(map(table.column, columns), map(tables[self.parent].column, theirs), strict=True):
            if own.kind is not other.kind and Kind.TEXT in (own.kind, other.kind) and self._is_retyped(own, other):
                yield blocking("column", own.name, f"would differ in type from {other.name} of {self.parent}")
        name = self.name or dialect.spare_name(f"{table.name.name}_{'_'.join(columns)}_fkey")
        key = ForeignKey(columns, self.parent, theirs, name, is_new=True, is_named=bool(self.name))
        if self.like:
            if any("SET" in action for action in (self.like.on_delete, self.like.on_update)):
                yield blocking("foreign key", spell(columns), f"would reset part of the key of {table.name}")
            key = replace(
                key, on_delete=self.like.on_delete, on_update=self.like.on_update, deferred=self.like.deferred
            )
        linked = altered(table, foreign_keys=(*table.foreign_keys, key))
        tables[table.name] = indexed(dialect, linked, self.rows or self.source, [(columns, False)])

    def _is_retyped(self, own: Column, other: Column) -> bool:
        """Whether the plan has made one end differ from the other, given two of which one is text."""
        was = next((column.kind for column in self.source.columns if column.name == own.name), own.kind)
        return was is not own.kind or (was is Kind.TEXT and not other.definition)

    def relies_on(self) -> Iterator[tuple[TableName, Columns]]:
        yield self.source.name, () if self.rows else self.columns
        yield self.old_parent, self.parent_columns

    def rules(self, dialect: Dialect) -> Iterator[Rule]:
        parents: exp.Expr = sql.table(self.old_parent, "parent")
        on_copy = None
        if self.parent != self.old_parent:
            values = sql.rows_of(parents, None, *(sql.column(name, "parent") for name in self.parent_columns))
            parents = sql.subquery(values.distinct(copy=False), "parent")
            if self.holder != self.source.name:
                on_copy = self._orphans(
                    dialect, sql.table(self.holder, "child"), sql.table(self.parent, "parent"), self._referred_to
                )
        orphans = self._orphans(dialect, sql.source(self.rows or self.source, "child"), parents, self.parent_columns)
        yield Rule(self.source.name, f"the link to {self.parent}", orphans, on_copy=on_copy)

    def once_built(self, rule: Rule, dialect: Dialect, tables: Tables) -> Rule:
        """A new parent also has the keys of its other roles, and the rows that no old row uses."""
        parent = tables.get(self.parent)
        if parent and self.parent != self.old_parent:
            pairs = zip(map((self.rows or self.source).column, self.columns), self._referred_to, strict=True)
            if all(own.kind is parent.column(name).kind for own, name in pairs):
                found = sql.rows_of(sql.table(self.parent, "parent"), self._match(dialect, self._referred_to))
                rule = replace(rule, offenders=rule.offenders.where(sql.negated(sql.exists(found))))
        return rule

    def _match(self, dialect: Dialect, key: Columns) -> exp.Expr:
        return sql.all_of(
            sql.equal(sql.column(theirs, "parent"), dialect.equality.unconverted(sql.column(ours, "child")))
            for theirs, ours in zip(key, self.columns, strict=True)
        )

    def _orphans(self, dialect: Dialect, children: exp.Expr, parents: exp.Expr, key: Columns) -> exp.Select:
        """A subquery of parents is joined, since SQLite would run it again for each row that asks if one EXISTS."""
        values, match = [sql.column(name, "child") for name in self.columns], self._match(dialect, key)
        is_joined, first = isinstance(parents, exp.Subquery), sql.column(key[0], "parent")
        has_none = sql.is_null(first) if is_joined else sql.negated(sql.exists(sql.rows_of(parents, match)))
        is_orphan = sql.all_of([*(sql.not_null(value.copy()) for value in values), has_none])
        orphans = sql.rows_of(children, is_orphan, *values, sql.aliased(sql.count(), fresh("rows", self.columns)))
        if is_joined:
            sql.left_join(orphans, parents, match)
        return orphans.group_by(*(value.copy() for value in values), copy=False)

    @property
    def meaning(self) -> str:
        return f"Each value of {listed(self.columns)} is in {self.parent}, as SQL has shown"

    @property
    def refuses(self) -> tuple[str, ...]:
        return (MISSING_PARENT,)

    def sign(self) -> dict[str, Any]:
        return {"subject": self._referring, "tables": []}

    def to_document(self) -> dict[str, Any]:
        ends = {"columns": self.columns, "parent": self.parent, "parent_columns": self._referred_to}
        return {"kind": self.kind} | ends

    def __str__(self) -> str:
        where = f" ON {self.holder}" * (self.holder != self.source.name)
        return f"FOREIGN KEY{where} ({spell(self._referring)}) REFERENCES {self.parent} ({spell(self._referred_to)})"


def is_made(table: Table, subject: Columns, detail: str) -> bool:
    return any(set(key.columns) == set(subject) for key in table.foreign_keys)
