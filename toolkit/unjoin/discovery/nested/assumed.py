"""What the user has asked to take apart, which is described whether or not the data suggests it."""

from collections.abc import Sequence

from unjoin.discovery.nested.cells import ColumnCells
from unjoin.discovery.nested.delimited import SEPARATORS, cut_by, described, list_in, separators_in, spelling_with
from unjoin.discovery.nested.documents import holds_json, json_in
from unjoin.discovery.nested.found import found_in
from unjoin.discovery.nested.groups import assumed_group
from unjoin.discovery.nested.literals import literals_in, why_miscut
from unjoin.discovery.nested.native import native_in
from unjoin.discovery.nested.parallel import is_flat_list, lengths_of
from unjoin.discovery.relation import Relation
from unjoin.errors import UnjoinError
from unjoin.schema import Table
from unjoin.schema.nesting import Nest, Nested, RepeatingGroup, Slot
from unjoin.text import listed
from unjoin.theory import Request


def as_requested(table: Table, relation: Relation, request: Request) -> Nest | RepeatingGroup:
    """The answer to an `unnest` or an `unpivot`, or an error that says why there is none."""
    if request.is_one_slot:
        return RepeatingGroup("position", request.columns, (Slot(1, request.columns),))
    for found in () if request.separator else found_in(table, relation):
        is_same = (found.request.kind, set(found.request.columns)) == (request.kind, set(request.columns))
        if is_same and not found.doubt:
            return found.nest
    named = [ColumnCells(table.column(name), relation) for name in request.columns]
    try:
        if generated := next((cells for cells in named if cells.column.generated), None):
            raise UnjoinError(f"{generated.name} is a generated column; name the columns that it is made from")
        if request.kind == "unpivot":
            return assumed_group({cells.name: cells for cells in named})
        return _nest(sorted(named, key=lambda cells: cells.position), request.separator)
    except UnjoinError as error:
        raise UnjoinError(f"cannot {request} in {table.name}: {error}") from None


def _nest(named: Sequence[ColumnCells], separator: str) -> Nest:
    parts = tuple(_nested(cells, separator) for cells in named)
    if len(parts) > 1:
        if not all(map(is_flat_list, parts)):
            raise UnjoinError("only lists of plain values pair up; unnest each column by itself")
        lengths = (lengths_of(part.spelling, cells) for part, cells in zip(parts, named, strict=True))
        rows = [set(row) for row in zip(*lengths, strict=True) if any(row)]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            raise UnjoinError("in most rows they have different numbers of items; unnest each column by itself")
    return Nest(parts)


def _nested(cells: ColumnCells, separator: str) -> Nested:
    name = cells.name
    if cells.is_native and separator:
        raise UnjoinError(f"{name} is of the type {cells.column.type}, which has no separator; give none")
    if cells.is_native and (native := native_in(cells, is_assumed=True)):
        return native
    if cells.is_native:
        raise UnjoinError(f"{name} has several dimensions, a union, nested keys or unnamed members; leave it whole")
    if not cells.is_text:
        raise UnjoinError(f"{name} holds no text, JSON, arrays or structs; name a column that does")
    if separator:
        if cells.sample and not any(separator in text for text in cells.texts):
            raise UnjoinError(f"no value of {name} has that separator; give the one that stands between its items")
        return described(cells, spelling_with(separator, cells.sample))
    if not holds_json(cells):
        part = literals_in(cells) or list_in(cells) or _by_commonest_separator(cells)
        if reason := why_miscut(part, cells):
            raise UnjoinError(reason)
        return part
    if documents := json_in(cells, is_assumed=True):
        return documents
    raise UnjoinError(f"the JSON in {name} has no one shape, or is a geometry; leave it as it is")


def _by_commonest_separator(cells: ColumnCells) -> Nested:
    texts = cells.sample if separators_in(cells.sample) else list(cells.texts)
    spellings = (spelling_with(separator, texts) for separator in separators_in(texts))
    if spelling := max(spellings, key=lambda own: len(cut_by(own, texts).several), default=None):
        return described(cells, spelling)
    example = Request("unnest", (cells.name,), separator="+")
    raise UnjoinError(
        f'{cells.name} has no {listed(SEPARATORS.values(), last="or")}; give its separator, as in "{example}"'
    )
