"""From designs to the changes that carry them out, with the names that each leaves."""

from dataclasses import replace

from unjoin.changes import Split
from unjoin.changes.split.layout import Layout, lay_out
from unjoin.engines.ddl import Ddl
from unjoin.planning.design import Design, Designs
from unjoin.planning.steering import OldName
from unjoin.schema import Part, Table, TableName


def split_of(ddl: Ddl, design: Design, designs: Designs, old_name: OldName) -> Split:
    """`old_name` applies unless the user has chosen, or has given the main table a name."""
    layout, name = lay_out(design.decomposition, ddl.engine.catalog), design.source.name
    ddl.reserve(part.table for part in design.decomposition.parts)
    is_named = layout.main is not None and layout.main.part.name in design.chosen
    keeps_name = not layout.moved or (designs.old_name or (OldName.VIEW if is_named else old_name)) is OldName.TABLE
    split = with_view_named(Split(design.source, layout, None, name, _sharers(layout, designs)))
    if not ddl.is_transactional:
        return replace(with_view_named(split, always=True), flat=_beside(ddl, name, "joined"))
    return replace(split, main=name, flat=_beside(ddl, name, "flat")) if layout.main and keeps_name else split


def with_view_named(split: Split, *, always: bool = False) -> Split:
    """The same split, with the old name on the view. A table that loses no column needs none."""
    name, main = split.source.name, split.layout.main
    if not (split.layout.moved or always):
        return split
    return replace(split, main=TableName(main.part.name, name.schema) if main else None, flat=name)


def _beside(ddl: Ddl, name: TableName, ending: str) -> TableName:
    stem = name.name.encode()[: (ddl.longest_name or 10**6) - len(ending) - 5].decode(errors="ignore")
    return TableName(ddl.spare_name(f"{stem}_{ending}"), name.schema)


def _sharers(layout: Layout, designs: Designs) -> dict[TableName, tuple[tuple[Table, Part], ...]]:
    return {
        table.name: tuple(designs.borrowers[table.name]) for table in layout.built if table.name in designs.borrowers
    }
