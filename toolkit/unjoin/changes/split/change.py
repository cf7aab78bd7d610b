"""The change itself, which hands each question to the module that answers it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Condition, Move, Places, Rule, Tables, indexed
from unjoin.changes.split import placement, queries
from unjoin.changes.split.copies import Copies
from unjoin.changes.split.following import Following
from unjoin.changes.split.layout import Layout
from unjoin.changes.split.proofs import Proofs
from unjoin.changes.split.queries import Queries
from unjoin.changes.split.rules import Rules
from unjoin.schema import Part, Table, TableName
from unjoin.schema.lineage import Carried, Lineage
from unjoin.sql.dialect import Dialect, Written
from unjoin.sql.operations import Follow, Operation, Reach
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class Split(Move):
    kind = "split"
    layout: Layout
    main: TableName | None
    """What the main table is to be called."""
    flat: TableName
    sharers: Mapping[TableName, tuple[tuple[Table, Part], ...]] = field(default_factory=dict)
    """For an entity that it builds, the parts of other sources that use it."""

    @cached_property
    def lineage(self) -> Lineage:
        layout = self.layout
        dropped = layout.decomposition.dropped_columns
        return Lineage(self.source, self.main, self.flat, layout.moved, dropped, len(layout.tables))

    @property
    def created(self) -> tuple[TableName, ...]:
        return tuple(table.name for table in self.layout.built)

    @property
    def used(self) -> tuple[TableName, ...]:
        return tuple(table.name for table in self.layout.used)

    @property
    def spare_name(self) -> TableName | None:
        return TableName(main.part.name, self.source.name.schema) if (main := self.layout.main) else None

    def named(self, main: TableName | None, flat: TableName) -> "Split":
        return replace(self, main=main, flat=flat)

    def after(self, dialect: Dialect, tables: Tables) -> Iterator[Carried]:
        return placement.place(dialect, self.layout, tables, self.main)

    def on_trial(self, table: Table) -> Table:
        stored = self.layout.table(table.name)
        entities = (entity for entity in self.layout.references(stored) if not entity.is_foreign)
        ours = {(entity.name, frozenset(stored.spelled(entity.handle))) for entity in entities}
        key = set(stored.spelled(stored.identifying))
        return replace(
            table,
            uniques=tuple(each for each in table.uniques if set(each.columns) == key),
            foreign_keys=tuple(
                each for each in table.foreign_keys if each.is_new and (each.parent, frozenset(each.columns)) in ours
            ),
            indexes=tuple(index for index in table.indexes if not index.sql),
        )

    def source_on_trial(self, dialect: Dialect, table: Table, finished: Table | None) -> Table:
        if finished and dialect.takes_new_writes:
            keys = [set(entity.handle) for entity in self.layout.entities if not entity.part.surrogate]
            wanted = (index for index in finished.indexes if not index.sql and set(index.columns) in keys)
            return replace(table, indexes=(*table.indexes, *wanted))
        leading = {columns[0] for columns in (*table.keys, *(i.columns for i in table.indexes if not i.where))}
        sides = (side for side in self.layout.factors if leading.isdisjoint(side.identifying))
        return indexed(dialect, table, table, [(side.identifying, not side.part.enforceable) for side in sides])

    def relies_on(self) -> Iterator[tuple[TableName, Columns]]:
        layout = self.layout
        read = {
            name for table in layout.tables for name in (table.part.key if table is layout.main else table.part.columns)
        }
        yield self.source.name, tuple(name for name in self.source.column_names if name in read)
        yield from ((t.name, t.part.existing.columns) for t in layout.entities if t.is_foreign and t.part.existing)

    def rules(self, dialect: Dialect) -> Iterator[Rule]:
        return Rules(dialect, self.layout).all(self.sharers)

    def forward(self, dialect: Dialect, places: Places, table: TableName) -> exp.Select:
        return Copies(dialect, self.layout, places).forward(self.layout.table(table))

    def additions(self, dialect: Dialect, places: Places, table: TableName) -> Iterator[exp.Expr]:
        return Copies(dialect, self.layout, places).additions(table)

    def copies(self, dialect: Dialect, places: Places, tables: Tables) -> Iterator[Operation]:
        return Copies(dialect, self.layout, places).staged(tables)

    def backward(self, dialect: Dialect, places: Places) -> exp.Select:
        return Queries(dialect, self.layout, places).view()

    def unproved(self, dialect: Dialect, places: Places, share: Condition | None = None) -> exp.Select:
        return Proofs(dialect, self.layout, places).unproved(share)

    def suspects(self, dialect: Dialect, places: Places, written: Written) -> exp.Expr:
        return Proofs(dialect, self.layout, places).suspects(written)

    def fill(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        return Following(dialect, self.layout).fill(share)

    def mend(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        return Following(dialect, self.layout).mend()

    def merge(self, dialect: Dialect) -> Iterator[exp.Expr]:
        return Following(dialect, self.layout).merge()

    def follow(self, dialect: Dialect) -> Follow:
        return Following(dialect, self.layout).follow()

    def assignments(self, dialect: Dialect, row: str) -> Mapping[str, exp.Expr]:
        return Following(dialect, self.layout).assignments(row)

    def lookup(self, dialect: Dialect, row: str, column: str) -> exp.Expr:
        return Following(dialect, self.layout).natural(self.layout.tables[0], queries.row(row))(column)

    def reach(self, dialect: Dialect, table: Table) -> Reach:
        return Following(dialect, self.layout).reach(table)

    def is_used(self, dialect: Dialect, places: Places, table: TableName, *, by_old_rows: bool) -> exp.Expr:
        proofs = Proofs(dialect, self.layout, places)
        return sql.any_of(proofs.is_used(role.alone, by_old_rows=by_old_rows) for role in self.layout.roles(table))

    def disagreement(self, dialect: Dialect, places: Places) -> exp.Select | None:
        return Proofs(dialect, self.layout, places).disagreement()

    def sign(self) -> dict[str, Any]:
        return {"tables": [name.name for name in self.created], "subject": self.layout.moved}

    def to_document(self) -> dict[str, Any]:
        view = self.flat.name if self.layout.moved else None
        return {"kind": self.kind, "moved": self.layout.moved, "view": view}
