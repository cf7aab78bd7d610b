"""The keys and foreign keys that a plan adds to tables, from the facts that the audit's warnings rest on."""

from collections.abc import Iterator

from unjoin.discovery.foreign.undeclared import UndeclaredForeignKey
from unjoin.discovery.keys import Ground, keys_to_declare
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.planning.design import NewKey
from unjoin.planning.parts import is_declared
from unjoin.planning.reuse import is_a_copy
from unjoin.planning.steering import TableSteering
from unjoin.schema import Kind, Table
from unjoin.theory import Key

_FEW_NUMBERS = 10
"""So few are in any key that counts from 1. Then the name must be the parent's, or every parent must be used."""
_NAMES_ITS_PARENT = 0.85


def new_keys(table: Table, relation: Relation, decided: TableSteering) -> Iterator[NewKey]:
    """Those that the user assumes, or else a primary key that has evidence. The engine's `=` must agree with each."""
    assumed = [
        each.columns for each in decided.assume if isinstance(each, Key) and not is_declared(table, each.columns)
    ]
    rejected = [set(each.columns) for each in decided.reject if isinstance(each, Key)]
    likely = () if table.primary_key or assumed or relation.rows < 2 else keys_to_declare(table, relation)
    found = (key.columns for key in likely if key.is_primary and key.ground is not Ground.CONSTRAINT)
    has_primary = table.primary_key is not None
    for columns in (*assumed, *(key for key in found if set(key) not in rejected)):
        positions = relation.positions(columns)
        if relation.is_exact(positions):
            is_primary = not has_primary and not any(relation.profiles[i].has_nulls for i in positions)
            has_primary |= is_primary
            yield NewKey(columns, is_primary)


def can_declare(engine: Engine, key: UndeclaredForeignKey) -> bool:
    """Whether it is sure, holds in every row, and joins columns that the engine can compare. A backup is left free."""
    child, parent = (engine.catalog.by_name[name] for name in (key.table, key.parent))
    pairs = zip(map(child.column, key.columns), map(parent.column, key.parent_columns), strict=True)
    is_comparable = all(engine.can_refer(ours, theirs) for ours, theirs in pairs)
    is_lasting = parent.type == "table" and not is_a_copy(parent) and not is_a_copy(child)
    is_numbered = all(child.column(name).kind is Kind.INTEGER for name in key.columns)
    may_be_chance = key.has_rival or (is_numbered and key.values < _FEW_NUMBERS and key.score < _NAMES_ITS_PARENT)
    return key.is_sure and not (key.is_guarded or key.orphan_rows or may_be_chance) and is_lasting and is_comparable
