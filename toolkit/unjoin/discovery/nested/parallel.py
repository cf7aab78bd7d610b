"""Lists whose items pair up by position, as those of `skus` and `quantities` do."""

import re
from collections.abc import Iterator, Mapping, Sequence

from unjoin.discovery.nested.cells import Cells
from unjoin.discovery.nested.delimited import cut_by, described, items_of, spellings
from unjoin.discovery.nested.documents import holds_json, parsed
from unjoin.discovery.nested.lists import is_prose
from unjoin.schema.nesting import Delimited, Items, Json, Nest, Nested, Record

_NEARLY_ALL = 0.95
"""Of the rows in which either list has several items, the share in which both must have as many."""
_LEAST_ROWS = 3
"""With another number of items than the usual."""
_QUOTED = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|(?<=[\[ ])'[^'\\]*(?:\\.[^'\\]*)*'""")

Lengths = Sequence[int]


def paired(found: Sequence[Nested], table: Mapping[str, Cells]) -> Iterator[Nest]:
    """Each of the nested columns that were found, with those that run parallel to it.

    Those may be lists that show no sign of it alone, as prices do.
    """
    lists = {part.column: part for part in found if is_flat_list(part)}
    yield from (Nest((part,)) for part in found if part.column not in lists)
    if not lists:
        return
    lengths = {name: lengths_of(part.spelling, table[name]) for name, part in lists.items()}
    unknown = {name: cells for name, cells in table.items() if all(name != part.column for part in found)}
    while lists:
        leader = lists.pop(next(iter(lists)))
        own = lengths[leader.column]
        parts = [leader, *(lists.pop(name) for name in list(lists) if _agree(own, lengths[name]))]
        for name, cells in list(unknown.items()):
            if spelling := _parallel_spelling(cells, own, leader):
                parts.append(described(unknown.pop(name), spelling))
        yield Nest(tuple(sorted(parts, key=lambda part: table[part.column].position)))


def is_flat_list(part: Nested) -> bool:
    return isinstance(part.shape, Items) and not isinstance(part.shape.item, Items | Record)


def lengths_of(spelling: Delimited | Json | None, cells: Cells) -> Lengths:
    """The number of items in each of some rows."""
    known = {value: length_of(value, spelling) for value in set(cells.by_row)}
    return [known[value] for value in cells.by_row]


def length_of(value: object, spelling: Delimited | Json | None) -> int:
    if not isinstance(value, str):
        return int(value is not None)
    if isinstance(spelling, Delimited):
        return len(items_of(value, spelling))
    if isinstance(spelling, Json):
        return len(items) if isinstance(items := parsed(value), list) else 0
    return 0 if value in ("[]", "{}") else _QUOTED.sub("", value).count(",") + 1


def _parallel_spelling(cells: Cells, lengths: Lengths, leader: Nested) -> Delimited | None:
    if not cells.is_text or not isinstance(leader.spelling, Delimited) or holds_json(cells):
        return None
    fitting = (own for own in spellings(cells.sample) if _agree(lengths, lengths_of(own, cells)))
    return next((own for own in fitting if not is_prose(cut_by(own, cells.sample))), None)


def _agree(ours: Lengths, theirs: Lengths) -> bool:
    pairs = [(a, b) for a, b in zip(ours, theirs, strict=True) if a or b]
    several = [a == b for a, b in pairs if max(a, b) > 1]
    shared = [a for a, b in pairs if a == b]
    unusual = len(shared) - max(map(shared.count, set(shared)), default=0)
    is_usual = sum(several) >= _NEARLY_ALL * len(several) and len(shared) >= _NEARLY_ALL * len(pairs)
    return is_usual and unusual >= _LEAST_ROWS
