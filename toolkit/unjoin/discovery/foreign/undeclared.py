"""The foreign keys that a designer would declare, and has not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from unjoin.discovery.foreign.inclusion import Inclusion
from unjoin.discovery.foreign.references import is_a_copy
from unjoin.schema import Kind, Table, TableName

_SURE = 0.7
_FEW_NUMBERS = 10
"""So few are in any key that counts from 1. Then the name must be the parent's, or every parent must be used."""
_NAMES_ITS_PARENT = 0.85


@dataclass(frozen=True)
class UndeclaredForeignKey(Inclusion):
    is_sure: bool
    """Whether the match is strong and is with a key of the parent. The others are only worth a look."""
    is_guarded: bool
    """Whether a trigger seems to enforce it, and to be succeeding."""


def undeclared_among(
    inclusions: Iterable[Inclusion], tables: Mapping[TableName, Table]
) -> tuple[UndeclaredForeignKey, ...]:
    """The inclusions that no constraint declares, less those that another reference accounts for."""
    ends = [(each, tables[each.table], tables[each.parent]) for each in inclusions if not each.declared]
    linked = {(table.name, key.parent) for _, table, _ in ends for key in table.foreign_keys}
    linked |= {(found.table, found.parent) for found, _, parent in ends if _is_keyed(found, parent)}
    kept = []
    for found, table, parent in ends:
        is_copied_fact = (found.table, found.parent) in linked and not _is_keyed(found, parent)
        is_part_of_declared = any({*found.columns} <= {*key.columns} for key in table.foreign_keys)
        if not is_copied_fact and not is_part_of_declared:
            is_sure, is_guarded = _is_sure(found, table, parent), _is_guarded(found, table)
            kept.append(UndeclaredForeignKey(**vars(found), is_sure=is_sure, is_guarded=is_guarded))
    return tuple(kept)


def _is_sure(found: Inclusion, table: Table, parent: Table) -> bool:
    """Two tables of facts about the same things often share a key, and neither is the other's parent."""
    ours, theirs = (
        {key.parent for key in owner.foreign_keys if {*key.columns} < {*columns}}
        for owner, columns in ((table, found.columns), (parent, found.parent_columns))
    )
    may_be_siblings = ours & theirs or (not parent.keys and len(found.columns) > 2)
    is_lasting = not is_a_copy(parent) and not is_a_copy(table)
    is_strong = found.score >= _SURE and not _may_be_chance(found, table)
    return is_strong and is_lasting and _is_keyed(found, parent) and not may_be_siblings


def _may_be_chance(found: Inclusion, table: Table) -> bool:
    is_numbered = all(table.column(name).kind is Kind.INTEGER for name in found.columns)
    return found.has_rival or (is_numbered and found.values < _FEW_NUMBERS and found.score < _NAMES_ITS_PARENT)


def _is_keyed(found: Inclusion, parent: Table) -> bool:
    return not parent.keys or {*found.parent_columns} in map(set, parent.keys)


def _is_guarded(found: Inclusion, table: Table) -> bool:
    words = [word.casefold() for word in ("raise", found.parent.name, *found.columns)]
    bodies = (trigger.sql.casefold() for trigger in table.triggers)
    return not found.orphan_rows and any(all(word in body for word in words) for body in bodies)
