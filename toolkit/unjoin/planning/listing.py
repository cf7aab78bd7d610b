"""The tables that a design ends with, in the words of the table that they come from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from unjoin.changes.key import Surrogate
from unjoin.changes.reshape.exceptions import COLUMN, OWN_COLUMNS, Exceptions
from unjoin.changes.reshape.levels import origins
from unjoin.changes.split.layout import Stored, lay_out
from unjoin.documents import HIDDEN
from unjoin.planning.design import ChildDesign, Design
from unjoin.schema import Catalog, Part, Role, TableName
from unjoin.theory.dependencies import Columns

Origins = Callable[[Sequence[str]], Columns]


@dataclass(frozen=True)
class PlannedTable:
    name: str
    columns: Columns
    """Those of the old table that it takes its values from."""
    key: Columns
    """In the old table's names, where it has them."""
    role: Role | Literal["child", "exceptions"]
    rows: int
    references: tuple[str | TableName, ...]
    """A child's parent comes first."""
    surrogate: str | None
    stored_columns: Columns
    existing: bool
    stored_key: Columns = field(metadata=HIDDEN)
    """Its primary key, as it spells it."""
    table: TableName = field(metadata=HIDDEN)
    """What the changes call it. The main table goes by its old name there."""


def planned_tables(
    design: Design, catalog: Catalog, main: str | None = None, exceptions: Exceptions | None = None
) -> Iterator[PlannedTable]:
    """`main` is what the main table is called in the end."""
    main = main or design.decomposition.parts[0].name
    yield from _level(design, catalog, main, lambda names: tuple(names), None)
    if exceptions:
        reference, rows = exceptions.reference.values(), sum({**design.odd, **design.irregular}.values())
        name, key, stored = exceptions.name, (*reference, COLUMN), (*reference, *OWN_COLUMNS)
        owners = tuple(part.table for part in design.decomposition.parts if part.role is Role.FACTOR) or (main,)
        yield PlannedTable(
            name.name, exceptions.columns, key, "exceptions", rows, owners, None, stored, False, key, name
        )


def _level(design: Design, catalog: Catalog, main: str, above: Origins, parent: str | None) -> Iterator[PlannedTable]:
    layout, conversions = (
        lay_out(design.decomposition, catalog),
        design.reshaping.conversions if design.reshaping else (),
    )

    def traced(names: Sequence[str]) -> Columns:
        return above(origins(design.table, conversions, names) if conversions else names)

    for stored, part in layout.wholes:
        table = _planned(stored, part, traced)
        if stored is layout.main:
            numbers = (each.column.name for each in conversions if isinstance(each, Surrogate))
            table = replace(table, name=main, surrogate=next(numbers, None))
            if parent:
                table = replace(table, role="child", key=table.stored_key, references=(parent, *table.references))
        yield table
    for branch in design.branches:
        owners = (part.table for part in design.decomposition.parts[1:] if part.key == branch.owner)
        child, from_parent = branch.design, partial(_through, branch, traced)
        yield from _level(child, catalog, child.source.name.name, from_parent, next(owners, main))


def _through(branch: ChildDesign, traced: Origins, names: Sequence[str]) -> Columns:
    """The old columns behind some of a child's."""
    reference = zip(branch.design.table.column_names, branch.owner, strict=False)
    is_made = any(column.name in names for column in branch.extraction.produced)
    return traced([*(theirs for ours, theirs in reference if ours in names), *branch.extraction.columns * is_made])


def _planned(stored: Stored, part: Part, traced: Origins) -> PlannedTable:
    own = stored.part
    return PlannedTable(
        part.table,
        traced(part.columns),
        traced(own.key),
        own.role,
        part.rows,
        part.references,
        part.surrogate and part.spelling(part.surrogate),
        stored.spelled(stored.all_columns),
        not stored.is_built,
        stored.spelled(stored.primary_key or (own.key if own.enforceable else ())),
        stored.name,
    )
