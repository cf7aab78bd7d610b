"""The order of a migration on PostgreSQL, where views and foreign keys hold on to a table and not to its name.

The outgoing relation is renamed, the incoming ones are filled and proved, and dependent views are bound to the name's
new bearer. Keys and indexes come last, once their names are free, which is also the fastest way to build them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from unjoin import sql
from unjoin.engines.ddl import definitions, fingerprints, steps
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Stored
from unjoin.engines.ddl.placement import Placement
from unjoin.engines.ddl.queries import Queries
from unjoin.engines.ddl.script import Action, Step, headed
from unjoin.engines.postgresql.ddl import guards
from unjoin.engines.postgresql.ddl.objects import Bequest, add_constraint, outside_keys, without_default_privileges
from unjoin.schema import Check, Index, TableName, Trigger, UniqueKey
from unjoin.schema.tables import IDENTITIES

if TYPE_CHECKING:
    from unjoin.engines.postgresql.ddl import PostgresqlDdl


def up(ddl: PostgresqlDdl, change: Change) -> Iterator[Action]:
    digest, aside = guards.digest(ddl, change), _aside(ddl, change)
    placements = [unit for unit in change.units if isinstance(unit, Placement)]
    yield from guards.locks(ddl, change)
    yield fingerprints.as_planned(change, f"{digest} = {ddl.text(ddl.engine.scalar(digest))}")
    yield from headed("Set the old tables aside.", _set_aside(ddl, change, aside))
    for placement in placements:
        yield from steps.split(ddl, change, placement, {name: sql.table(place) for name, place in aside.items()})
    for placement in placements:
        comment = f"{placement.layout.source.name} lives on as a view with the same columns, rows and owner."
        yield from headed(comment, _view(ddl, placement))
    yield from _let_go(ddl, change, [f"DROP TABLE {_names(ddl, list(aside.values()))}"])
    for placement in placements:
        comment = f"What belonged to {placement.layout.source.name} goes with its columns."
        yield from headed(comment, (each for table in placement.layout.built for each in _own(ddl, placement, table)))
    yield from headed("Keys of the new tables.", (each for p in placements for each in _new_keys(ddl, p)))
    yield from headed("Foreign keys.", _foreign_keys(ddl, change))
    for placement in placements:
        yield from ddl.view_triggers(change, placement.layout)
    yield from headed("Each role may do what it might before, and no more.", _privileges(ddl, change))
    record = f"EXECUTE format('COMMENT ON FUNCTION %s IS %L', {_recorder(ddl, change)}, {digest})"
    yield Step(record, "Note the new definitions' digest, so that down.sql can tell whether they have changed.")


def down(ddl: PostgresqlDdl, change: Change) -> Iterator[Action]:
    aside, new_names = _aside(ddl, change), [table.name for table in change.new_tables]
    recorded = f"obj_description(to_regprocedure({_recorder(ddl, change)}), 'pg_proc')"
    yield fingerprints.as_migrated(change, [f"{recorded} IS NOT NULL"])  # or LOCK would fail first, in its own words
    yield from guards.locks(ddl, change, new_names)
    yield fingerprints.as_migrated(change, [f"{guards.digest(ddl, change)} = {recorded}"])
    yield from headed("Set the views aside.", _set_aside(ddl, change, aside))
    for layout in change.layouts:
        yield from steps.rejoin(ddl, layout, {})
        bequest, name = Bequest(ddl, layout.source), layout.source.name
        yield Step(bequest.owner("TABLE", ddl.table_name(name)))
        yield from map(Step, bequest.sequences(dict.fromkeys(layout.source.column_names, name), layout.columns))
    for layout in change.layouts:
        yield from steps.nothing_left_behind(ddl, change, layout, {})
    drops = [
        f"DROP VIEW {_names(ddl, list(aside.values()))}",
        f"DROP FUNCTION {', '.join(_functions(ddl, change))}",
        f"DROP TABLE {_names(ddl, new_names)}",
    ]
    yield from _let_go(ddl, change, drops)
    yield from _restore(ddl, change)


def _aside(ddl: PostgresqlDdl, change: Change) -> dict[TableName, TableName]:
    names = (source.name for source in change.sources)
    return {name: TableName(ddl.fitted(f"unjoin old {name.name}"), name.schema) for name in names}


def _names(ddl: PostgresqlDdl, names: Sequence[TableName]) -> str:
    return ", ".join(map(ddl.table_name, names))


def _functions(ddl: PostgresqlDdl, change: Change) -> list[str]:
    return [f"{ddl.table_name(ddl.write_function(source))}()" for source in change.sources]


def _recorder(ddl: PostgresqlDdl, change: Change) -> str:
    """The function in whose comment the digest is kept."""
    return ddl.text(_functions(ddl, change)[0])


def _set_aside(ddl: PostgresqlDdl, change: Change, aside: dict[TableName, TableName]) -> Iterator[str]:
    for layout in change.layouts:
        name = layout.source.name
        yield f"ALTER TABLE {ddl.table_name(name)} RENAME TO {ddl.quote(aside[name].name)}"
        yield from Bequest(ddl, layout.source).set_sequences_aside(layout.columns)


def _let_go(ddl: PostgresqlDdl, change: Change, drops: Sequence[str]) -> Iterator[Step]:
    views = (view.replacement for source in change.sources for view in ddl.definition(source).views)
    yield from headed("Other views must follow the name, not the renamed relation.", dict.fromkeys(views))
    keys = (key for _, key in outside_keys(ddl, change))
    unhook = [f"ALTER TABLE {ddl.table_name(key.table)} DROP CONSTRAINT {ddl.quote(key.name)}" for key in keys]
    yield from headed("Every row is accounted for, so what it came from can go.", [*unhook, *drops])


def _view(ddl: PostgresqlDdl, placement: Placement) -> Iterator[str]:
    layout = placement.layout
    source, bequest, name = layout.source, Bequest(ddl, layout.source), ddl.table_name(layout.source.name)
    yield ddl.engine.render(sql.create_as("VIEW", sql.table(source.name), Queries(ddl, layout).view()), pretty=True)
    for column in map(source.column, layout.columns):
        if column.default is not None and column.default not in IDENTITIES:
            yield f"ALTER VIEW {name} ALTER {ddl.quote(column.name)} SET DEFAULT {column.default}"
    yield from ddl.comments("VIEW", source.name, source, layout.columns)
    functions = ddl.definition(source).triggers
    staying = [trigger for trigger in source.triggers if not functions[trigger.name].is_for_each_row]
    yield from (trigger.sql for trigger in staying)
    yield from bequest.settings(source.name, trigger=[trigger.name for trigger in staying])
    yield bequest.owner("VIEW", name)
    yield from (bequest.owner("TABLE", ddl.table_name(table.name)) for table in layout.built)
    yield from bequest.sequences({column: layout.home(column).name for column in layout.columns}, layout.columns)


def _own(ddl: PostgresqlDdl, placement: Placement, table: Stored) -> Iterator[str]:
    """What a new table inherits, foreign keys apart."""
    layout = placement.layout
    bequest, is_main = Bequest(ddl, layout.source), table is layout.main
    names = [each.name for each in placement.on(table, UniqueKey)] + [each.name for each in placement.on(table, Check)]
    constraints = [c for c in bequest.constraints.values() if c.name in names or (c.type == "x" and is_main)]
    indexes, triggers = placement.on(table, Index), placement.on(table, Trigger)
    for constraint in constraints:
        yield from add_constraint(ddl, table.name, constraint)
    yield from ddl.attachments(table.name, indexes, triggers)
    yield from ddl.comments("TABLE" if is_main else None, table.name, layout.source, table.columns)
    yield from bequest.settings(
        table.name,
        table=[""],
        column=table.columns,
        index=[*(each.name for each in constraints), *(index.name for index in indexes)],
        trigger=[trigger.name for trigger in triggers],
    )


def _new_keys(ddl: PostgresqlDdl, placement: Placement) -> Iterator[str]:
    for table in placement.layout.built:
        add = f"ALTER TABLE {ddl.table_name(table.name)} ADD"
        if table.primary_key:
            yield f"{add} PRIMARY KEY {ddl.column_list(table.primary_key)}"
        implied = (key.columns for key in placement.on(table, UniqueKey) if key.name is None)
        yield from (f"{add} UNIQUE {ddl.column_list(columns)}" for columns in (*implied, *table.uniques))


def _foreign_keys(ddl: PostgresqlDdl, change: Change) -> Iterator[str]:
    for placement in change.placements:
        declared = Bequest(ddl, placement.layout.source).constraints
        for table in placement.layout.built:
            for key in definitions.foreign_keys(ddl, placement, table):
                if key.name:
                    yield from add_constraint(ddl, table.name, declared[key.name], change.heirs.get(key.parent))
                else:
                    clause = definitions.foreign_key_clause(ddl, change.repointed(key))
                    yield f"ALTER TABLE {ddl.table_name(table.name)} ADD {clause}"
    for source, inbound in outside_keys(ddl, change):
        yield from add_constraint(ddl, inbound.table, inbound, change.heirs[source.name])


def _privileges(ddl: PostgresqlDdl, change: Change) -> Iterator[str]:
    functions = _functions(ddl, change)
    for source, function in zip(change.sources, functions, strict=True):
        yield Bequest(ddl, source).owner("FUNCTION", function)
    yield without_default_privileges(ddl, guards.touched(change), functions)
    for layout in change.layouts:
        bequest = Bequest(ddl, layout.source)
        yield from bequest.grants(layout.source.name, layout.columns)
        yield from bequest.sequence_grants(layout.columns)
        for table in layout.built:
            yield from bequest.grants(table.name, table.columns)
            sharers = (
                {ddl.definition(other.source).owner for other, _ in change.sharers(table)} if table.is_entity else set()
            )
            for role in sorted(sharers - {ddl.definition(layout.source).owner}):
                yield f"GRANT SELECT, INSERT, UPDATE, DELETE ON {ddl.table_name(table.name)} TO {role}"


def _restore(ddl: PostgresqlDdl, change: Change) -> Iterator[Step]:
    foreign_keys: list[str] = []
    grants = [without_default_privileges(ddl, [source.name for source in change.sources], ())]
    for source in change.sources:
        bequest, statements = Bequest(ddl, source), list[str]()
        for constraint in bequest.constraints.values():
            (foreign_keys if constraint.type == "f" else statements).extend(
                add_constraint(ddl, source.name, constraint)
            )
        statements += ddl.attachments(source.name, source.indexes, source.triggers)
        statements += ddl.comments("TABLE", source.name, source, source.column_names)
        statements += (setting.on(ddl.table_name(source.name)) for setting in ddl.definition(source).settings)
        yield from headed(f"Restore what belongs to {source.name}.", statements)
        grants += [*bequest.grants(source.name, source.column_names), *bequest.sequence_grants(source.column_names)]
    for _, key in outside_keys(ddl, change):
        foreign_keys += add_constraint(ddl, key.table, key)
    yield from headed("Foreign keys.", foreign_keys)
    yield from headed("Each role may do what it might before, and no more.", grants)
