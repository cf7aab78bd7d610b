"""From designs to the changes that carry them out, with the names that each leaves."""

from unjoin.changes import Move, Reshape, Split
from unjoin.changes.reshape import Child, Exceptions, Level
from unjoin.changes.split.layout import lay_out
from unjoin.engines.ddl import Ddl
from unjoin.planning.design import Design, Designs
from unjoin.planning.steering import OldName
from unjoin.schema import TableName


def move_of(ddl: Ddl, design: Design, designs: Designs, old_name: OldName) -> Move:
    """`old_name` applies unless the user has chosen, or has given the main table a name."""
    name = design.source.name
    move = with_view_named(_reshape(ddl, design, designs) if design.reshaping else _split(ddl, design, designs))
    if not ddl.is_transactional:
        return move.named(move.spare_name, _beside(ddl, name, "joined"))
    is_named = move.spare_name is not None and move.spare_name.name in design.chosen
    wish = designs.old_name or (OldName.VIEW if is_named else old_name)
    keeps_name = not move.lineage.moved or wish is OldName.TABLE
    return move.named(name, _beside(ddl, name, "flat")) if move.spare_name and keeps_name else move


def with_view_named(move: Move) -> Move:
    """The same change, with the old name on the view. A table that loses no column needs none."""
    return move.named(move.spare_name, move.source.name) if move.lineage.moved else move


def level_of(ddl: Ddl, design: Design, designs: Designs | None = None) -> Level:
    reshaping, split = design.reshaping, _split(ddl, design, designs)
    assert reshaping
    children = tuple(Child(b.extraction, b.owner, level_of(ddl, b.design, designs)) for b in reshaping.branches)
    split = split.named(split.source.name, split.flat)
    return Level(reshaping.source, reshaping.conversions, children, reshaping.key, split)


def _split(ddl: Ddl, design: Design, designs: Designs | None) -> Split:
    layout, borrowers = lay_out(design.decomposition, ddl.engine.catalog), designs.borrowers if designs else {}
    sharers = {table.name: tuple(borrowers[table.name]) for table in layout.built if table.name in borrowers}
    return Split(design.source, layout, None, design.source.name, sharers)


def _reshape(ddl: Ddl, design: Design, designs: Designs) -> Reshape:
    level = level_of(ddl, design, designs)
    if not (design.odd or design.irregular):
        return Reshape(level.source, level.for_regular_cells(ddl))
    kept = {*level.doubtful, *level.origins(design.decomposition.odd)}
    columns = tuple(name for name in level.source.column_names if name in kept)
    name = level.source.name
    is_second = any(child.holds_odd_cells for child, _ in ddl.engine.catalog.inbound(name))
    exceptions = _beside(ddl, name, "value_exceptions" if is_second else "exceptions")
    return Reshape(level.source, level, Exceptions(exceptions, columns, level.key))


def _beside(ddl: Ddl, name: TableName, ending: str) -> TableName:
    stem = name.name.encode()[: (ddl.longest_name or 10**6) - len(ending) - 5].decode(errors="ignore")
    return TableName(ddl.spare_name(f"{stem}_{ending}"), name.schema)
