"""A column's values move to a table of their own, and rows refer to them by number. It happens only on request."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from unjoin.discovery.relation import Relation
from unjoin.errors import UnjoinError
from unjoin.planning.parts import UNNAMED
from unjoin.schema import Decomposition, Part, Role, Table


def with_lookup(table: Table, relation: Relation, parts: Sequence[Part], column: str) -> tuple[Part, ...]:
    """The parts from `draw_parts`, with a lookup for one column. An entity that has it as its key serves as one."""
    if reason := _obstacle(table, parts, column):
        raise UnjoinError(f"{column} of {table.name} cannot become a lookup: {reason}; choose another column")
    if own := next((part for part in parts if part.role is Role.ENTITY and part.key == (column,)), None):
        return tuple(replace(part, surrogate=UNNAMED) if part is own else part for part in parts)
    position = relation.positions([column])
    values = relation.distinct(position) - bool(relation.null_rows(position))
    lookup = Part(
        f"lookup {len(parts)}",
        (column,),
        (column,),
        Role.ENTITY,
        values,
        enforceable=relation.is_exact(position),
        surrogate=UNNAMED,
        optional=True,
        odd=(column,) * any(column in part.odd for part in parts),
    )

    def referring(part: Part) -> Part:
        uniques = tuple(key for key in part.uniques if column not in key)
        return replace(part, references=(*part.references, lookup.name), uniques=uniques)

    return (*(referring(part) if column in part.columns else part for part in parts), lookup)


def _obstacle(table: Table, parts: Sequence[Part], column: str) -> str | None:
    """Why the column would have to stay where it is, beside its number."""
    if any(column in key for key in table.keys):
        return "it is in a declared key"
    if table.column(column).generated:
        return "it is generated"
    if not any(column in part.columns for part in parts):
        return "it is dropped"
    if sum(part.role is Role.FACTOR and column in part.columns for part in parts) > 1:
        return "the sides of an MVD are joined on it"
    if any(part.role is Role.ENTITY and column in part.key and len(part.key) > 1 for part in parts):
        return "it is part of a new table's key"
    return None


def lookup_notes(decomposition: Decomposition) -> Iterator[str]:
    for part in (part for part in decomposition.parts if part.is_lookup):
        column = decomposition.source.column(part.key[0])
        holder = next(other for other in decomposition.parts if part.name in other.references)
        reference = holder.spelling(part.surrogate or "")
        yield f"{part.table} lists each {column.name}, and {reference} refers to it."
        if column.default is not None:
            yield f"{reference} has no default, as {column.name} had: give it in each INSERT."
