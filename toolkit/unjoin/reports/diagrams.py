"""Tables and the references between them, as boxes and arrows that any format can draw."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from unjoin.audit.findings import Audit, TableReview, type_name
from unjoin.schema import Decomposition, Part, Role, Table

MOST_FIELDS = 24
"""In one box. Keys and references are shown first, and the rest are counted."""


@dataclass(frozen=True)
class Field:
    name: str
    type: str
    is_key: bool = False
    refers: bool = False
    part: int = 0
    """Which part of its table's decomposition stores it."""


@dataclass(frozen=True)
class Box:
    name: str
    rows: int
    fields: tuple[Field, ...]
    hidden: int = 0
    """Columns left out."""
    part: int = 0
    is_changed: bool = False


@dataclass(frozen=True)
class Arrow:
    child: str
    column: str
    parent: str
    is_declared: bool = True
    is_join: bool = False
    """Between the factors of an MVD, where neither side is a key."""


@dataclass(frozen=True)
class Diagram:
    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...] = ()

    def components(self) -> list["Diagram"]:
        """The groups of boxes that arrows connect, largest first."""
        groups = {box.name: frozenset([box.name]) for box in self.boxes}
        for arrow in self.arrows:
            joined = groups[arrow.child] | groups[arrow.parent]
            groups |= dict.fromkeys(joined, joined)
        return [
            Diagram(
                tuple(box for box in self.boxes if box.name in names),
                tuple(arrow for arrow in self.arrows if arrow.child in names),
            )
            for names in sorted(dict.fromkeys(groups.values()), key=len, reverse=True)
        ]


def owners(decomposition: Decomposition) -> dict[str, int]:
    """The part to which each column belongs: the last that has it, but the first of an MVD's factors."""
    found: dict[str, int] = {}
    for number, part in enumerate(decomposition.parts):
        found |= {name: number for name in part.columns if part.role is Role.ENTITY or name not in found}
    return found


def before(review: TableReview) -> Diagram:
    return Diagram((_table_box(review, MOST_FIELDS),))


def after(decomposition: Decomposition, *, keys_only: bool = False) -> Diagram:
    boxes: list[Box] = []
    arrows = []
    first = decomposition.parts[0]
    for number, part in enumerate(decomposition.parts):
        name = _part_name(decomposition, part)
        fields = _part_fields(decomposition, part, number)
        if any(box.name == name for box in boxes):
            continue
        if part.shared:
            fields = [replace(field, name=part.spelling(field.name)) for field in fields]
        boxes.append(
            _box(
                name,
                decomposition.whole(part).rows,
                fields,
                0 if keys_only else MOST_FIELDS,
                part=number,
                is_changed=True,
            )
        )
        for parent in map(decomposition.part, part.references):
            column = parent.surrogate or parent.key[0]
            arrows.append(
                Arrow(name, part.spelling(column) if part.shared else column, _part_name(decomposition, parent))
            )
        if part.role is Role.FACTOR and part is not first:
            shared = next((column for column in part.columns if column in first.columns), "")
            arrows.append(Arrow(_part_name(decomposition, first), shared, name, is_join=True))
    return Diagram(tuple(boxes), tuple(arrows))


def overview(audit: Audit, *, planned: bool) -> Diagram:
    """The keys and references of every table, as they are or as the plan would leave them."""
    boxes: dict[str, Box] = {}
    arrows: list[Arrow] = []
    homes = {}
    for review in audit.tables:
        table = review.table
        if planned and review.decomposition:
            parts = after(review.decomposition, keys_only=True)
            boxes = {box.name: box for box in parts.boxes} | boxes
            arrows += parts.arrows
            homes[table.name] = {None: parts.boxes[0].name} | {
                column: _part_name(review.decomposition, part)
                for part in review.decomposition.parts
                for column in part.columns
            }
        else:
            linked = (name for link in audit.links if link.table == table.name for name in link.columns)
            boxes[str(table.name)] = _table_box(review, 0, linked)
            homes[table.name] = {None: str(table.name)}
    for link in audit.links:
        if link.table in homes and link.parent in homes:
            child = homes[link.table].get(link.columns[0]) or homes[link.table][None]
            arrows.append(Arrow(child, link.columns[0], homes[link.parent][None], link.declared))
    distinct = {(arrow.child, arrow.column, arrow.parent): arrow for arrow in reversed(arrows)}
    return Diagram(
        tuple(boxes[name] for name in sorted(boxes)),
        tuple(
            distinct[key] for key in sorted(distinct) if key[0] != key[2] or not planned or distinct[key].is_declared
        ),
    )


def _table_box(review: TableReview, most: int, linked: Iterable[str] = ()) -> Box:
    table = review.table
    key = table.primary_key.columns if table.primary_key else ()
    referring = _referring(table) | {*linked}
    parts = owners(review.decomposition) if review.decomposition else {}
    fields = [
        Field(column.name, type_name(column), column.name in key, column.name in referring, parts.get(column.name, 0))
        for column in table.columns
    ]
    return _box(str(table.name), review.rows, fields, most, is_changed=bool(parts))


def _part_fields(decomposition: Decomposition, part: Part, number: int) -> list[Field]:
    source, parts = decomposition.source, owners(decomposition)
    parents = [decomposition.part(name) for name in part.references]
    referring = _referring(source).union(*(parent.key for parent in parents))
    replaced = {name for parent in parents if parent.surrogate for name in parent.key}
    key = () if part.surrogate else part.key
    fields = [Field(part.surrogate, "INTEGER", is_key=True, part=number)] if part.surrogate else []
    fields += (
        Field(name, type_name(source.column(name)), name in key, name in referring, parts[name])
        for name in part.columns
        if name not in replaced
    )
    return fields + [
        Field(parent.surrogate, "INTEGER", {*parent.key} <= {*key}, True, decomposition.parts.index(parent))
        for parent in parents
        if parent.surrogate
    ]


def _part_name(decomposition: Decomposition, part: Part) -> str:
    schema = decomposition.source.name.schema
    return str(part.existing.table) if part.existing else f"{schema}.{part.table}" if schema else part.table


def _referring(table: Table) -> set[str]:
    return {name for key in table.foreign_keys for name in key.columns}


def _box(name: str, rows: int, fields: list[Field], most: int, *, part: int = 0, is_changed: bool) -> Box:
    by_interest = sorted(fields, key=lambda field: (not field.is_key, not field.refers, not field.part))
    keys = sum(field.is_key or field.refers for field in fields)
    kept = set(by_interest[: min(max(most, keys), MOST_FIELDS)])
    return Box(name, rows, tuple(field for field in fields if field in kept), len(fields) - len(kept), part, is_changed)
