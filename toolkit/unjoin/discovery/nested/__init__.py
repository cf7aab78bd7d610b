"""Lists, JSON, arrays, structs and repeating groups: what keeps a table below first normal form."""

from collections.abc import Sequence

from unjoin.discovery.nested.assumed import as_requested
from unjoin.discovery.nested.found import found_in
from unjoin.discovery.relation import Relation
from unjoin.errors import UnjoinError
from unjoin.schema import Table
from unjoin.schema.nesting import Nest, RepeatingGroup
from unjoin.theory import Request


def nests_of(table: Table, relation: Relation, *, assumed: Sequence[Request] = ()) -> tuple[Nest | RepeatingGroup, ...]:
    """What a plan undoes, in the order of the columns. No column is in two of them.

    Each `unnest` and `unpivot` that is `assumed` is among them, with or without evidence.
    """
    asked = {request: as_requested(table, relation, request) for request in assumed}
    claims: dict[str, Request] = {}
    for request, nest in asked.items():
        for name in nest.columns:
            if asked[claims.setdefault(name, request)] != nest:
                raise UnjoinError(f"{claims[name]} and {request} both take {name} from {table.name}; keep one")
    found = (each.nest for each in found_in(table, relation, apart_from=claims) if not each.doubt)
    nests = dict.fromkeys([*asked.values(), *found])
    return tuple(sorted(nests, key=lambda nest: min(relation.positions(nest.columns))))
