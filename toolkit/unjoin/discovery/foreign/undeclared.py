"""The foreign keys that a designer would declare, and has not."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from unjoin.discovery.foreign import references
from unjoin.discovery.foreign.inclusion import Inclusion
from unjoin.discovery.foreign.reasons import LEAST_SCORE, Reason
from unjoin.schema import Table, TableName


@dataclass(frozen=True)
class UndeclaredForeignKey(Inclusion):
    is_guarded: bool
    """Whether a trigger seems to enforce it, and to be succeeding."""

    @property
    def is_sure(self) -> bool:
        """The others are only worth a look."""
        return self.doubt is None


def undeclared_among(
    inclusions: Iterable[Inclusion], tables: Mapping[TableName, Table]
) -> tuple[UndeclaredForeignKey, ...]:
    """The inclusions that no constraint declares, less those that another reference accounts for."""
    ends = [(each, tables[each.table], tables[each.parent]) for each in inclusions if not each.declared]
    linked = {(table.name, key.parent) for _, table, _ in ends for key in table.foreign_keys}
    linked |= {(found.table, found.parent) for found, _, parent in ends if _is_keyed(found, parent)}
    kept = []
    for found, table, parent in ends:
        is_copied_fact = found.doubt and (found.table, found.parent) in linked and not _is_keyed(found, parent)
        is_part_of_declared = any({*found.columns} <= {*key.columns} for key in table.foreign_keys)
        if not is_copied_fact and not is_part_of_declared and not _is_own_position(found, table):
            kept.append(UndeclaredForeignKey(**vars(found), is_guarded=_is_guarded(found, table)))
    return tuple(kept)


def named_as_references(empty: Sequence[Table], tables: Mapping[TableName, Table]) -> tuple[UndeclaredForeignKey, ...]:
    """The columns of some empty tables that have the name of one table with that of its primary key."""
    named: dict[tuple[str, str], list[tuple[Table, str]]] = defaultdict(list)
    for parent in tables.values() if empty else ():
        if parent.primary_key and len(parent.primary_key.columns) == 1:
            [key] = parent.primary_key.columns
            endings = references.names_for(references.table_words(parent.name.name), references.singular_words(key))
            for ending in (ending for ending, reason in endings.items() if reason is Reason.NAMES_PARENT):
                named[parent.name.schema, ending].append((parent, key))
    found = []
    for table, column in ((each, column) for each in empty if each.type == "table" for column in each.columns):
        words = references.singular_words(column.name)
        parents = named.get((table.name.schema, "".join(words)), [])
        if len(parents) == 1 and references.is_identifier(words):
            [(parent, key)] = parents
            if parent.name != table.name and parent.column(key).kind is column.kind:
                ends = table.name, (column.name,), parent.name, (key,)
                found.append(Inclusion(*ends, LEAST_SCORE, (), False, 0, 0, 0, (), doubt="no row bears it out"))
    return undeclared_among(found, tables)


def _is_own_position(found: Inclusion, table: Table) -> bool:
    """A child numbers its rows from 1 within each parent, so its positions are likely to be among any others."""
    return not set(table.item_order).isdisjoint(found.columns)


def _is_keyed(found: Inclusion, parent: Table) -> bool:
    return not parent.keys or found.parent_repeats > 0 or {*found.parent_columns} in map(set, parent.keys)


def _is_guarded(found: Inclusion, table: Table) -> bool:
    words = [word.casefold() for word in ("raise", found.parent.name, *found.columns)]
    bodies = (trigger.sql.casefold() for trigger in table.triggers)
    return not found.orphan_rows and any(all(word in body for word in words) for body in bodies)
