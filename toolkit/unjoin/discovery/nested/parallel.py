"""Lists whose items pair up by position, as those of `skus` and `quantities` do."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.nested.cells import ColumnCells, evenly
from unjoin.discovery.nested.delimited import cut_by, described, items_of, separators_in, spelling_with
from unjoin.discovery.nested.documents import holds_json, parsed
from unjoin.discovery.nested.lists import is_prose
from unjoin.discovery.nested.native import native_length
from unjoin.schema.nesting import Delimited, Items, Json, Nest, Nested, Record

_NEARLY_ALL = 0.95
"""Of the rows in which either list has several items, the share in which both must have as many."""
_GLANCE = 50
_LEAST_ROWS = 3
"""With another number of items than the usual."""

Lengths = NDArray[np.intp]


def paired(found: Sequence[Nested], table: Mapping[str, ColumnCells]) -> Iterator[Nest]:
    """Each of the nested columns that were found, with those that run parallel to it.

    Those may be lists that show no sign of it alone, as prices do.
    """
    lists = {part.column: part for part in found if is_flat_list(part)}
    yield from (Nest((part,)) for part in found if part.column not in lists)
    if not lists:
        return
    lengths = {name: lengths_of(part.spelling, table[name]) for name, part in lists.items()}
    known = {part.column for part in found}
    unknown = {name: cells for name, cells in table.items() if cells.is_text and name not in known}
    while lists:
        leader = lists.pop(next(iter(lists)))
        own = lengths[leader.column]
        parts = [leader, *(lists.pop(name) for name in list(lists) if _agree(own, lengths[name]))]
        for name, cells in list(unknown.items()):
            if spelling := _parallel_spelling(cells, own):
                parts.append(described(unknown.pop(name), spelling))
        yield Nest(tuple(sorted(parts, key=lambda part: table[part.column].position)))


def is_flat_list(part: Nested) -> bool:
    return isinstance(part.shape, Items) and not part.shape.keys and not isinstance(part.shape.item, Items | Record)


def lengths_of(spelling: Delimited | Json | None, cells: ColumnCells) -> Lengths:
    """The number of items in each of some rows."""
    known = {value: length_of(value, spelling) for value in set(cells.by_row)}
    return np.array([known[value] for value in cells.by_row], np.intp)


def length_of(value: object, spelling: Delimited | Json | None) -> int:
    """The number of items in one cell."""
    if not isinstance(value, str):
        return int(value is not None)
    if isinstance(spelling, Delimited):
        return len(items_of(value, spelling))
    if isinstance(spelling, Json):
        return len(items) if isinstance(items := parsed(value), list | dict) else 0
    return native_length(value)


def _parallel_spelling(cells: ColumnCells, lengths: Lengths) -> Delimited | None:
    rows = list(evenly(np.flatnonzero(lengths > 1).tolist(), _GLANCE))
    glanced = cells.among(rows)
    texts = list(map(str, glanced))
    shared = [mark for mark in separators_in(texts) if 2 * sum(mark in text for text in texts) > len(texts)]
    for spelling in (spelling_with(mark, cells.sample) for mark in shared):
        same = np.count_nonzero(lengths[rows] == [length_of(value, spelling) for value in glanced])
        if 2 * same <= len(rows) or is_prose(cut_by(spelling, evenly(cells.sample, _GLANCE))):
            continue
        if _agree(lengths, lengths_of(spelling, cells)):
            return None if holds_json(cells) else spelling
    return None


def _agree(ours: Lengths, theirs: Lengths) -> bool:
    longer, same = np.maximum(ours, theirs), ours == theirs
    if any(np.count_nonzero(same & rows) < _NEARLY_ALL * np.count_nonzero(rows) for rows in (longer > 0, longer > 1)):
        return False
    shared = ours[same & (ours > 0)]
    return bool(len(shared) - np.bincount(shared).max(initial=0) >= _LEAST_ROWS)
