"""Which of a table's lists, objects and repeating groups a plan undoes."""

from unjoin.discovery.nested import nests_of
from unjoin.discovery.relation import Relation
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Table
from unjoin.schema.nesting import Group, Nest

_KINDS = {Nest: "unnest", Group: "unpivot"}


def chosen_nests(
    table: Table, relation: Relation, steering: Steering, decided: TableSteering
) -> tuple[Nest | Group, ...]:
    """Those that the user has assumed, and those that the data shows. `decided` spells names as the table does.

    To reject one column of a group, or one of several parallel lists, is to reject them all.
    """
    allowed = [kind for kind in _KINDS.values() if steering.allows(kind)]
    if not allowed:
        return ()
    # A derived table has only some of the columns that the decisions speak of.
    asked = [each for each in decided.asked if each.kind in allowed and set(each.columns) <= set(table.column_names)]
    wanted = {name for request in asked for name in request.columns}
    return tuple(
        nest
        for nest in nests_of(table, relation, assumed=asked)
        if _KINDS[type(nest)] in allowed and (wanted.intersection(nest.columns) or not is_declined(nest, decided))
    )


def is_declined(nest: Nest | Group, decided: TableSteering) -> bool:
    declined = (request for request in decided.declined if request.kind == _KINDS[type(nest)])
    return any(set(request.columns).intersection(nest.columns) for request in declined)
