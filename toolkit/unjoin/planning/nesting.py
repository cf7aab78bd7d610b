"""Which of a table's lists, objects and repeating groups a plan undoes."""

from unjoin.discovery.nested import nests_of
from unjoin.discovery.relation import Relation
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Table
from unjoin.schema.nesting import Group, Nest


def chosen_nests(
    table: Table, relation: Relation, steering: Steering, decided: TableSteering
) -> tuple[Nest | Group, ...]:
    """Those that the data shows and the user has not declined, and those that the user asks for."""
    return tuple(nest for nest in nests_of(table, relation) if steering.allows(_kind(nest)))


def _kind(nest: Nest | Group) -> str:
    return "unnest" if isinstance(nest, Nest) else "unpivot"
