"""Everything in a table that is below first normal form, with the doubt about each that keeps it out of a plan."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from unjoin.discovery.columns.texts import mostly
from unjoin.discovery.nested.cells import ColumnCells, evenly
from unjoin.discovery.nested.delimited import cut_by, list_in
from unjoin.discovery.nested.documents import holds_json, json_in, parsed
from unjoin.discovery.nested.groups import groups_in
from unjoin.discovery.nested.lists import Cut, is_named_as_list, tears_items
from unjoin.discovery.nested.literals import literals_in, why_miscut
from unjoin.discovery.nested.native import native_in
from unjoin.discovery.nested.parallel import lengths_of, paired
from unjoin.discovery.relation import Relation
from unjoin.schema import Table
from unjoin.schema.nesting import Delimited, Json, Nest, Nested, Record, RepeatingGroup
from unjoin.theory import Request

_USUAL = 0.05
"""Of the rows with a list in text, the least share that have several items."""
_SHARED = 0.25
"""Of a column's objects, the least share that have its commonest member."""
_GLANCE = 100
_KEYED = "a declared key needs it"


@dataclass(frozen=True)
class FoundNest:
    nest: Nest | RepeatingGroup
    doubt: str | None
    """Why a plan leaves it as it is unless asked."""
    is_refused: bool = False
    """It is left even then."""

    @property
    def request(self) -> Request:
        return request_for(self.nest)


def request_for(nest: Nest | RepeatingGroup) -> Request:
    return Request("unnest" if isinstance(nest, Nest) else "unpivot", nest.columns)


def is_among(nest: Nest | RepeatingGroup, requests: Iterable[Request]) -> bool:
    """Whether a request of its kind names any of its columns."""
    own = request_for(nest)
    return any(each.kind == own.kind and not set(each.columns).isdisjoint(own.columns) for each in requests)


_known: WeakKeyDictionary[Relation, tuple[tuple[Table, frozenset[str]], Sequence[FoundNest]]] = WeakKeyDictionary()


def found_in(table: Table, relation: Relation, *, apart_from: Iterable[str] = ()) -> Sequence[FoundNest]:
    """In the order of their columns. No column is in two. The audit and its planner share one search."""
    if table.holds_odd_cells:  # they are kept as they were on purpose
        return ()
    asked = table, frozenset(apart_from)
    if relation not in _known or _known[relation][0] != asked:
        columns = (column for column in table.columns if column.name in relation.names and not column.generated)
        free = {column.name: ColumnCells(column, relation) for column in columns if column.name not in asked[1]}
        _known[relation] = asked, _search(free, {name for key in table.keys for name in key})
    return _known[relation][1]


def _search(table: Mapping[str, ColumnCells], keyed: set[str]) -> Sequence[FoundNest]:
    groups = [FoundNest(group, doubt) for group, doubt in groups_in(table)]
    grouped = {name for each in groups if not each.doubt for name in each.nest.columns}
    parts = [part for name, cells in table.items() if name not in grouped and (part := _nested_in(cells))]
    reasons = ((part, why_miscut(part, table[part.column])) for part in parts)
    miscut = {part.column: FoundNest(Nest((part,)), reason, is_refused=True) for part, reason in reasons if reason}
    free = {name: cells for name, cells in table.items() if name not in grouped and name not in miscut}
    nests = paired([part for part in parts if part.column in free], free)
    found = [*miscut.values(), *(FoundNest(nest, _doubt(nest, table[nest.columns[0]])) for nest in nests)]
    nested = {name for each in found for name in each.nest.columns}
    found += (each for each in groups if nested.isdisjoint(each.nest.columns))
    found = [each if keyed.isdisjoint(each.nest.columns) else FoundNest(each.nest, _KEYED) for each in found]
    return sorted(found, key=lambda each: min(table[name].position for name in each.nest.columns))


def _nested_in(cells: ColumnCells) -> Nested | None:
    if cells.is_native:
        return native_in(cells)
    if not cells.is_text:
        return None
    return json_in(cells) if holds_json(cells) else literals_in(cells) or list_in(cells)


def _doubt(nest: Nest, cells: ColumnCells) -> str | None:
    part, *parallel = nest.parts
    if isinstance(part.spelling, Delimited) and not part.spelling.quote:
        cut, lengths = cut_by(part.spelling, cells.sample), lengths_of(part.spelling, cells)
        if not parallel and tears_items(cut):
            return "some items seem to have the separator inside them, and would be cut in two"
        are_few = (lengths > 1).sum() < _USUAL * (lengths > 0).sum()
        if are_few and not is_named_as_list(cells.name) and not _items_stand_alone(cut):
            return "few rows have more than one item"
    if isinstance(part.spelling, Json):
        if 2 * sum("\n" in text.strip() for text in cells.sample) > len(cells.sample):
            return "most of the JSON is laid out on several lines, so each cell would be kept as an exception too"
        if isinstance(part.shape, Record) and not _share_a_member(cells):
            return "the objects have no member in common, and may be settings"
    return None


def _items_stand_alone(cut: Cut) -> bool:
    """Whether the items of the lists are what other rows hold alone. A slash or a colon may still join two names."""
    alone = {cell[0] for cell in cut.cells if len(cell) == 1}
    return not cut.joins_parts and mostly(alone.__contains__, cut.items)


def _share_a_member(cells: ColumnCells) -> bool:
    objects = [own for text in evenly(cells.sample, _GLANCE) if isinstance(own := parsed(text), dict) and own]
    most = max(Counter(name for own in objects for name in own).values(), default=0)
    return 2 * most > len(objects) or most > max(2, _SHARED * len(objects))
