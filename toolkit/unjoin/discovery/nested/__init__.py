"""Lists, JSON, arrays, structs and repeating groups: what keeps a table below first normal form."""

from collections.abc import Sequence

from unjoin.discovery.nested.found import found_in
from unjoin.discovery.relation import Relation
from unjoin.schema import Table
from unjoin.schema.nesting import Group, Nest
from unjoin.theory.dependencies import Columns


def nests_of(table: Table, relation: Relation, *, assumed: Sequence[Columns] = ()) -> tuple[Nest | Group, ...]:
    """What a plan undoes by default. No column is in two of them."""
    return tuple(each.nest for each in found_in(table, relation) if not each.doubt)
