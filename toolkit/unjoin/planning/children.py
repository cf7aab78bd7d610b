"""An assumed MVD as one row to many: `id ->> street, town` says that a user may have several addresses."""

from contextlib import suppress
from dataclasses import replace

from unjoin.checks.dependency import resolved
from unjoin.discovery.relation import Relation
from unjoin.errors import UnjoinError
from unjoin.planning.parts import is_declared
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Table
from unjoin.theory import FD, MVD, Dependency, Key, Request
from unjoin.theory.dependencies import Columns


def with_children(table: Table, relation: Relation, steering: Steering, decided: TableSteering) -> TableSteering:
    """The decisions, with another change in the place of each MVD whose left side determines all that it leaves out.

    Where each row has a left side of its own, the columns become the first row of a child table. Where the left side
    repeats, the rows are the children already, and the other columns become their parent.
    """
    assumed: list[Dependency] = []
    asked = list(decided.asked)
    for each in decided.assume:
        mvd = _one_sided(table, each)
        lhs, many, rest = (mvd.lhs, *mvd.blocks) if mvd else ((), (), ())
        if mvd and _is_key(table, relation, lhs) and steering.allows("unpivot"):
            asked.append(Request("unpivot", many, is_one_slot=True))
            assumed += [Key(lhs)] * (not table.keys)
        elif rest and relation.count(lhs) == relation.count((*lhs, *rest)) < relation.count((*lhs, *many)):
            assumed.append(FD(lhs, rest))
        else:
            assumed.append(each)
    return replace(decided, assume=tuple(assumed), asked=tuple(asked))


def _one_sided(table: Table, dependency: Dependency) -> MVD | None:
    """An MVD that names one side only, with the other spelled out. `a ->> b | c` says that c may repeat too."""
    if isinstance(dependency, MVD) and dependency.lhs and len(dependency.blocks) == 1:
        with suppress(UnjoinError):  # it may speak of the members of an object
            mvd = resolved(table, dependency)
            assert isinstance(mvd, MVD)
            if many := tuple(name for name in mvd.blocks[0] if name not in mvd.lhs):
                return MVD(mvd.lhs, (many, tuple(name for name in table.column_names if name not in mvd.columns)))
    return None


def _is_key(table: Table, relation: Relation, columns: Columns) -> bool:
    return is_declared(table, columns) or 0 < relation.rows == relation.count(columns)
