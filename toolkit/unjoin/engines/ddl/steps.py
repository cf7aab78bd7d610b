"""The order of a migration, in each direction.

Both have one shape: check the schema, set the outgoing tables aside, build and prove the incoming ones, drop the
outgoing ones, then create the objects whose names that has freed.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.copies import Copies
from unjoin.engines.ddl.definitions import items, new_indexes
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.placement import Placement
from unjoin.engines.ddl.proofs import Proofs
from unjoin.engines.ddl.queries import Places, Queries, located
from unjoin.engines.ddl.script import Action, Guard, Step, headed
from unjoin.schema import Index, Role, Table, Trigger
from unjoin.sql import count_of, equal, exists, insert, negated, rows_of
from unjoin.text import listed

if TYPE_CHECKING:
    from unjoin.engines.ddl.base import Ddl


def up(ddl: Ddl, change: Change) -> Iterator[Action]:
    outgoing = change.old_names
    places = ddl.places(change, outgoing)
    yield from ddl.before_up(change)
    yield from ddl.set_aside(outgoing, places)
    for unit in change.units:
        if isinstance(unit, Table):
            yield from _rebuild(ddl, unit, ddl.repointed(unit, change), places)
        else:
            yield from split(ddl, change, unit, places)
    yield from headed("Every row is accounted for, so the old tables can go.", ddl.discard(outgoing, places))
    for placement in change.placements:
        yield from _finish(ddl, change, placement)
    for table in change.rebuilt:
        yield from _restore_objects(ddl, table)
    yield from ddl.after_up(change)


def down(ddl: Ddl, change: Change) -> Iterator[Action]:
    outgoing = change.new_names
    places = ddl.places(change, outgoing)
    yield from ddl.before_down(change)
    for source in change.sources:
        yield from headed(f"The view {source.name} makes way for the table.", ddl.drop_view(source))
    yield from ddl.set_aside(outgoing, places)
    for unit in change.units:
        if isinstance(unit, Table):
            yield from _rebuild(ddl, unit, ddl.original(unit), places)
        else:
            yield from rejoin(ddl, unit.layout, places)
    for layout in change.layouts:
        yield from nothing_left_behind(ddl, change, layout, places)
    yield from headed("Every row is accounted for, so the new tables can go.", ddl.discard(outgoing, places))
    for table in (*change.sources, *change.rebuilt):
        yield from _restore_objects(ddl, table)
    yield from ddl.after_down(change)


def describe(table: Stored) -> str:
    if table.part.role is Role.MAIN:
        return f"{table.alias}: one row for each old row."
    if table.is_entity and not table.part.key:
        return f"{table.alias}: the values that all rows share."
    return f"{table.alias}: one row for each {listed(table.part.key or table.part.columns)}."


def split(ddl: Ddl, change: Change, placement: Placement, places: Places) -> Iterator[Action]:
    layout = placement.layout
    copies, source = Copies(ddl, layout, places), layout.source
    for table in layout.built:
        yield Step(ddl.create_table(layout, table, list(items(ddl, change, placement, table))), describe(table))

    def fill(table: Stored) -> Iterator[Step]:
        yield from headed(f"Fill {table.alias}.", ddl.filling(source, table, copies.fill(table)))
        yield from map(Step, new_indexes(ddl, placement, table))

    first = layout.tables[:1] if copies.fills_main_first() else ()
    for table in first:
        yield from fill(table)
    for entity in copies.staged():
        stage = ddl.create_temporary(copies.stage_of(entity), copies.choice(entity))
        yield Step(stage, f"Choose one old row for each row of {entity.alias}.")
    for table in layout.built:
        if table not in first:
            yield from fill(table)
    yield from (Step(ddl.drop("TABLE", copies.stage_of(entity))) for entity in copies.staged())
    if layout.main:
        yield from ddl.hand_over(source, located(places, source.name, source.name.name), layout.main.name)
    for proof in ddl.proofs(Proofs(ddl, layout, places)):
        yield Guard(
            proof,
            f"the rows of {source.name} no longer fit the plan; plan again",
            f"Prove that the join of the new tables is {source.name}, value for value.",
        )


def _finish(ddl: Ddl, change: Change, placement: Placement) -> Iterator[Step]:
    layout = placement.layout
    source = layout.source
    view = sql.create_as("VIEW", sql.table(source.name), Queries(ddl, layout).view())
    yield Step(view, f"{source.name} lives on as a view with the same columns and rows.")
    yield from ddl.view_triggers(change, layout)
    inherited: list[str] = []
    for table in layout.tables:
        inherited += ddl.attachments(table.name, placement.on(table, Index), placement.on(table, Trigger))
    inherited += ddl.comments("VIEW", source.name, source, layout.columns)
    for table in layout.built:
        inherited += ddl.comments("TABLE" if table is layout.main else None, table.name, source, table.columns)
    yield from headed(f"What else belonged to {source.name} goes with its columns.", inherited)


def _rebuild(ddl: Ddl, table: Table, definition: str, places: Places) -> Iterator[Action]:
    old = located(places, table.name, "old")
    columns = list(filter(None, [ddl.hidden_id(table), *(each.name for each in table.columns if not each.generated)]))
    rows = rows_of(old, None, *(sql.column(name, "old") for name in columns))
    yield Step(definition, f"Build {table.name} again, so that its foreign keys follow.")
    yield from map(Step, ddl.filling(table, None, insert(table.name, columns, rows)))
    yield from ddl.hand_over(table, old, table.name)
    yield Guard(equal(count_of(old), count_of(sql.table(table.name))), f"{table.name} could not be copied; plan again")


def rejoin(ddl: Ddl, layout: Layout, places: Places) -> Iterator[Action]:
    copies, source = Copies(ddl, layout, places), layout.source
    yield Step(ddl.original(source), f"{source.name} as it was defined, with the rows that the view has now.")
    yield from map(Step, ddl.filling(source, None, insert(source.name, *copies.restored_rows())))
    if layout.main:
        yield from ddl.hand_over(source, copies.table(layout.main), source.name)
    yield Guard(
        Proofs(ddl, layout, places).identical(),
        f"{source.name} cannot hold the rows that the view has now; correct them and revert again",
        f"Prove that {source.name} is the join of the new tables, value for value.",
    )


def nothing_left_behind(ddl: Ddl, change: Change, layout: Layout, places: Places) -> Iterator[Guard]:
    proofs, source = Proofs(ddl, layout, places), layout.source.name
    for table in layout.built:
        users = change.sharers(table) if table.is_entity else [(layout, table)]
        unused = sql.all_of(Proofs(ddl, user, places).unused(twin) for user, twin in users)
        yield Guard(
            negated(exists(rows_of(proofs.table(table), unused))),
            f"{table.alias} has rows that are in no row of {source}, and reverting would lose them; "
            f"delete them, or add rows to {source} that use them",
            f"{source} has no place for a row of {table.alias} that the view does not show.",
        )
    if disagreement := proofs.disagreement():
        yield Guard(
            negated(disagreement),
            f"the tables behind {source} disagree about a column that they both store; make them agree first",
        )


def _restore_objects(ddl: Ddl, table: Table) -> list[Step]:
    statements: list[exp.Expr | str] = [
        *ddl.attachments(table.name, table.indexes, table.triggers),
        *ddl.comments("TABLE", table.name, table, table.column_names),
    ]
    return headed(f"Restore what belongs to {table.name}.", statements)
