"""The lasting triggers that keep child rows with their owner, since foreign keys are off unless a connection asks.

Where they are on, a key's action comes before any AFTER trigger, which then finds nothing left to do.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from unjoin.engines.ddl.base import Ddl
from unjoin.engines.lexing import folded
from unjoin.engines.sqlite.ddl.following import trigger
from unjoin.schema import ForeignKey, Table, TableName, Trigger
from unjoin.schema.lineage import CASCADE_TRIGGER


def triggers(ddl: Ddl, tables: Iterable[Table]) -> Mapping[TableName, tuple[Trigger, ...]]:
    """Those of each table that has an owner, and of each owner."""
    found: dict[TableName, tuple[Trigger, ...]] = defaultdict(tuple)
    owned: dict[TableName, list[_Ownership]] = defaultdict(list)
    # In a statement on a table called new or old, that word would not mean the trigger's row.
    for child in sorted((t for t in tables if folded(t.name.name) not in ("new", "old")), key=lambda t: t.name):
        for each in (_Ownership(ddl, child, key) for key in child.foreign_keys if key.is_owner):
            owned[each.key.parent].append(each)
            found[child.name] += tuple(_of_child(each) if each.comes_first else ())
    for parent, own in owned.items():
        found[parent] += tuple(_of_parent(ddl, parent, own))
    return dict(found)


@dataclass(frozen=True)
class _Ownership:
    ddl: Ddl
    child: Table
    key: ForeignKey

    @property
    def comes_first(self) -> bool:
        """Whether the owner is always there before its rows. Of two owners, one gets a new key before the other."""
        return not self.key.deferred and sum(key.is_owner for key in self.child.foreign_keys) == 1

    @property
    def _name(self) -> str:
        return self.ddl.table_name(self.child.name)

    def _pairs(self, ours: Sequence[str], row: str, theirs: Sequence[str]) -> list[str]:
        quote = self.ddl.quote
        return [f"{quote(own)} = {row}.{quote(other)}" for own, other in zip(ours, theirs, strict=True)]

    def _is_owned_by(self, row: str) -> str:
        return " AND ".join(self._pairs(self.key.columns, row, self.key.parent_columns))

    def has_owner(self, columns: Sequence[str]) -> str:
        """That a row of the parent has for its key the new values of some columns."""
        match = " AND ".join(self._pairs(self.key.parent_columns, "NEW", columns))
        return f"EXISTS (SELECT 1 FROM {self.ddl.table_name(self.key.parent)} AS t WHERE {match})"

    def is_changed(self, collation: str = "") -> str:
        return " OR ".join(f"OLD.{n} IS NOT NEW.{n}{collation}" for n in map(self.ddl.quote, self.key.parent_columns))

    def deleted(self, row: str) -> str:
        return f"DELETE FROM {self._name} WHERE {self._is_owned_by(row)}"

    def moved(self) -> str:
        values = ", ".join(self._pairs(self.key.columns, "NEW", self.key.parent_columns))
        return f"UPDATE {self._name} SET {values} WHERE {self._is_owned_by('OLD')}"

    def vacated(self) -> Iterator[str]:
        """Delete the rows at a key that an update is about to take, if their owner has gone or is to be replaced.

        A statement's OR REPLACE overrides the OR IGNORE in its triggers, so only then does the copy change a row.
        """
        is_taken = self.has_owner(self.key.parent_columns)
        if self.comes_first:
            yield f"{self.deleted('NEW')} AND NOT {is_taken}"
        if self.child.primary_key:
            stored = [self.ddl.quote(column.name) for column in self.child.columns if not column.generated]
            items = "*" if len(stored) == len(self.child.columns) else ", ".join(stored)  # * outlasts an ADD COLUMN
            rows = f"FROM {self._name} WHERE {self._is_owned_by('NEW')} AND ({self.is_changed()}) AND {is_taken}"
            yield f"INSERT OR IGNORE INTO {self._name} SELECT {items} {rows}"
            yield f"{self.deleted('NEW')} AND changes()"


def _of_parent(ddl: Ddl, table: TableName, own: Sequence[_Ownership]) -> Iterator[Trigger]:
    is_changed, is_respelt = (
        " OR ".join(dict.fromkeys(each.is_changed(collation) for each in own)) for collation in ("", " COLLATE BINARY")
    )
    # REPLACE fires no trigger for the row that it deletes, so what that row left is deleted when its key is taken.
    for role, event, when, body in (
        ("delete", "AFTER DELETE", "", [each.deleted("OLD") for each in own]),
        ("insert", "AFTER INSERT", "", [each.deleted("NEW") for each in own if each.comes_first]),
        ("vacate", "BEFORE UPDATE", is_changed, [statement for each in own for statement in each.vacated()]),
        ("update", "AFTER UPDATE", is_respelt, [each.moved() for each in own]),
    ):
        yield from [trigger(ddl, table, event, when, body, f"{CASCADE_TRIGGER}{table.name} {role}")] if body else ()


def _of_child(own: _Ownership) -> Iterator[Trigger]:
    """A row that came before its owner would pass for one that was left behind, and be deleted. So it is refused."""
    ddl, table, key = own.ddl, own.child.name, own.key
    refusal = f"SELECT RAISE(ABORT, {ddl.literal(f'FOREIGN KEY constraint failed: write to {key.parent} first')})"
    columns = ", ".join(map(ddl.quote, key.columns))
    for role, event in (("orphan", "AFTER INSERT"), ("reparent", f"AFTER UPDATE OF {columns}")):
        name = f"{CASCADE_TRIGGER}{table.name} {role}"
        yield trigger(ddl, table, event, f"NOT {own.has_owner(key.columns)}", [refusal], name)
