"""Which of a table's lists, objects and repeating groups a plan undoes."""

from unjoin.discovery.nested import nests_of
from unjoin.discovery.nested.found import is_among, request_for
from unjoin.discovery.relation import Relation
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Table
from unjoin.schema.nesting import Nest, RepeatingGroup


def chosen_nests(
    table: Table, relation: Relation, steering: Steering, decided: TableSteering
) -> tuple[Nest | RepeatingGroup, ...]:
    """Those that the user has assumed, and those that the data shows. `decided` spells names as the table does.

    To reject one column of a group, or one of several parallel lists, is to reject them all.
    """
    allowed = list(filter(steering.allows, ("unnest", "unpivot")))
    if not allowed:
        return ()
    # A derived table has only some of the columns that the decisions speak of.
    asked = [each for each in decided.asked if each.kind in allowed and set(each.columns) <= set(table.column_names)]
    return tuple(
        nest
        for nest in nests_of(table, relation, assumed=asked)
        if request_for(nest).kind in allowed and (is_among(nest, asked) or not is_among(nest, decided.declined))
    )
