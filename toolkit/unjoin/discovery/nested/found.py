"""Everything in a table that is below first normal form, with the doubt about each that keeps it out of a plan."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from unjoin.discovery.nested.cells import Cells
from unjoin.discovery.nested.delimited import list_in
from unjoin.discovery.nested.documents import holds_json, json_in
from unjoin.discovery.nested.groups import groups_in
from unjoin.discovery.nested.native import native_in
from unjoin.discovery.nested.parallel import lengths_of, paired
from unjoin.discovery.relation import Relation
from unjoin.schema import Table
from unjoin.schema.nesting import Delimited, Group, Nest, Nested

_USUAL = 0.05
"""Of the rows with a list in text, the least share that have several items."""


@dataclass(frozen=True)
class Found:
    nest: Nest | Group
    doubt: str | None
    """Why a plan leaves it as it is unless asked."""


def found_in(table: Table, relation: Relation, *, apart_from: Collection[str] = ()) -> list[Found]:
    """In the order of their columns. No column is in two."""
    columns = (column for column in table.columns if column.name in relation.names and not column.generated)
    free = {column.name: Cells(column, relation) for column in columns if column.name not in apart_from}
    groups = [Found(group, doubt) for group, doubt in groups_in(free)]
    nests = list(_nests({name: cells for name, cells in free.items() if name not in _columns(groups, sure=True)}))
    found = [*nests, *(each for each in groups if _columns(nests).isdisjoint(each.nest.columns))]
    found = [Found(each.nest, each.doubt or _is_needed(each.nest, table)) for each in found]
    return sorted(found, key=lambda each: min(free[name].position for name in each.nest.columns))


def nested_in(cells: Cells) -> Nested | None:
    if cells.is_native:
        return native_in(cells)
    if not cells.is_text:
        return None
    return json_in(cells) if holds_json(cells) else list_in(cells)


def _columns(found: Collection[Found], *, sure: bool = False) -> set[str]:
    return {name for each in found if not (sure and each.doubt) for name in each.nest.columns}


def _nests(table: Mapping[str, Cells]) -> Iterator[Found]:
    for nest in paired([part for cells in table.values() if (part := nested_in(cells))], table):
        yield Found(nest, _is_rare(nest.parts[0], table[nest.columns[0]]))


def _is_rare(part: Nested, cells: Cells) -> str | None:
    if isinstance(part.spelling, Delimited):
        lengths = list(filter(None, lengths_of(part.spelling, cells)))
        if sum(length > 1 for length in lengths) < _USUAL * len(lengths):
            return "few rows have more than one item"
    return None


def _is_needed(nest: Nest | Group, table: Table) -> str | None:
    keyed = {name for key in table.keys for name in key}
    return "a key is declared on it" if keyed.intersection(nest.columns) else None
