"""Where SQLite's DDL departs from the standard."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Engine
from unjoin.engines.ddl import Ddl, fingerprints, steps
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.placement import Carried
from unjoin.engines.ddl.queries import Places
from unjoin.engines.ddl.script import Action, Guard, Script, Step, headed
from unjoin.engines.sqlite.ddl import dependents, full_text, guards, row_ids, stand_in, triggers
from unjoin.engines.sqlite.ddl.columns import definition_without
from unjoin.engines.sqlite.ddl.rehearsing import cannot_rename
from unjoin.schema import Catalog, Column, Table, TableName, Trigger, UniqueKey
from unjoin.theory.dependencies import Columns

_MOST_RENAMED = 20
"""Each RENAME reads the whole schema again. Past this many tables, only those whose names are needed are set aside."""


class SqliteDdl(Ddl):
    lexicon = lexing.SQLITE
    surrogate_type = "INTEGER"
    surrogate_definition = "INTEGER PRIMARY KEY"
    revision_runner = guards.REVISION_RUNNER

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._probed: tuple[Layout, set[str]] | None = None
        self._written: tuple[Change, list[Action]] | None = None
        self._rehearsed: tuple[Catalog, str | None] | None = None

    def is_complete(self, statement: str) -> bool:
        return sqlite3.complete_statement(statement)

    # Rows

    def any_value(self, value: exp.Expr) -> exp.Expr:
        return value

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        name = row_ids.row_id_name(table)
        return sql.column(name, alias) if name else None

    def hidden_id(self, table: Table) -> str | None:
        return None if row_ids.row_id_alias(table) else row_ids.row_id_name(table)

    def shared_id(self, layout: Layout) -> str | None:
        if layout.tables[0].alias in self._row_id_keys(layout):
            return layout.tables[0].primary_key[0]
        return row_ids.row_id_alias(layout.source) or row_ids.row_id_name(layout.source)

    def row_key(self, layout: Layout) -> Columns:
        alias = row_ids.row_id_alias(layout.source)
        return (alias,) if alias else super().row_key(layout)

    def _row_id_keys(self, layout: Layout) -> set[str]:
        """It takes a scan, and is asked many times for each split."""
        if self._probed is None or self._probed[0] is not layout:
            self._probed = layout, row_ids.keyed_by_row_id(self.engine, layout)
        return self._probed[1]

    # Definitions

    def column_definition(self, layout: Layout, table: Stored, column: Column) -> str:
        keys = () if table is layout.main else ("PRIMARY", "UNIQUE")
        definition = definition_without(column, ("CHECK", "REFERENCES", *keys))
        if column.name in table.primary_key and not column.not_null:
            definition += " NOT NULL"
        if table.primary_key == (column.name,) and self.has_inline_key(layout, table):
            # DESC keeps an INTEGER key from becoming the row id, which would refuse other values or renumber rows.
            definition += " PRIMARY KEY" if table.alias in self._row_id_keys(layout) else " PRIMARY KEY DESC"
        return definition

    def has_inline_key(self, layout: Layout, table: Stored) -> bool:
        return row_ids.has_integer_key(layout, table)

    def declared_key(self, source: Table, key: UniqueKey) -> str | None:
        is_own = any(key is own for own in (source.primary_key, *source.uniques))
        return key.clause or None if is_own else super().declared_key(source, key)

    def table_options(self, layout: Layout, table: Stored) -> str:
        wanted = ("STRICT", "WITHOUT ROWID") if table is layout.main else ("STRICT",)
        return ", ".join(option for option in layout.source.options if option in wanted)

    def index_terms(self, layout: Layout, table: Stored, columns: Columns, *, is_exact: bool) -> list[str]:
        return [f"{self.quote(name)} COLLATE BINARY" if is_exact else self.quote(name) for name in columns]

    # Dependent objects

    def carry_trigger(self, layout: Layout, trigger: Trigger) -> Carried:
        return triggers.carry(self, layout, trigger)

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        return triggers.Reading(trigger, table).pinned

    def needs_table(self, text: str, layout: Layout) -> str | None:
        source = layout.source
        if any(row_ids.uses_row_id(statement, source) for statement in lexing.split(self.tokens(text), ";")):
            return f"uses the rowid of {source.name}, which a view lacks"
        if self.mentions(text, "indexed") and any(self.mentions(text, index.name) for index in source.indexes):
            return f"names an index of {source.name}, which a view cannot have"
        return super().needs_table(text, layout)

    def other_dependents(self, layout: Layout) -> Iterable[Carried]:
        return dependents.dependents(self, layout, self._cannot_rename)

    def rebuilt_with(self, source: Table) -> Iterable[Table]:
        children = {child.name: child for child, _ in self.engine.catalog.inbound(source.name)}
        return [child for child in children.values() if child.name != source.name]

    def limits(self, layout: Layout) -> Iterable[str]:
        return stand_in.limits(self, layout)

    def view_triggers(self, change: Change, layout: Layout) -> Iterable[Step]:
        return stand_in.view_triggers(self, change, layout)

    # Scripts

    @property
    def _cannot_rename(self) -> str | None:
        """It may rehearse every table, and is asked for each split."""
        catalog = self.engine.catalog
        if self._rehearsed is None or self._rehearsed[0] is not catalog:
            self._rehearsed = catalog, cannot_rename(catalog.tables)
        return self._rehearsed[1]

    def places(self, change: Change, outgoing: Sequence[TableName]) -> Places:
        staying = {source.name for source in change.sources if dependents.names_itself(self, source)}
        if len(outgoing) > _MOST_RENAMED or self._cannot_rename:
            staying = set(outgoing) - {table.name for table in change.rebuilt}
        return {name: sql.table(guards.ASIDE + name.name) for name in outgoing if name not in staying}

    def set_aside(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Step]:
        renames = (f"ALTER TABLE {self.table_name(n)} RENAME TO {self.engine.render(to)}" for n, to in places.items())
        return headed("Set the outgoing tables aside, under names that exist only inside this transaction.", renames)

    def hand_over(self, source: Table, old: exp.Table, heir: TableName) -> Iterator[Action]:
        if "AUTOINCREMENT" in source.options:
            counters = self.table_name(TableName("sqlite_sequence", old.db or "main"))
            ours = f"FROM main.sqlite_sequence WHERE name = {self.text(heir.name)}"
            theirs = f"FROM {counters} WHERE name = {self.text(old.name)}"
            yield Step(f"DELETE {ours}", "Keep AUTOINCREMENT's high-water mark.")
            yield Step(f"INSERT INTO main.sqlite_sequence SELECT {self.text(heir.name)}, seq {theirs}")
            marks = (f"(SELECT group_concat(seq) {rows})" for rows in (ours, theirs))
            yield Guard(" IS ".join(marks), f"the AUTOINCREMENT mark of {source.name} was not copied; see the error")

    def up(self, change: Change) -> Script:
        actions = self._up_steps(change)
        before = fingerprints.as_planned(change, guards.as_planned(self, change))
        after = fingerprints.finished(guards.counted(self, change, _created(actions)))
        return self.script(self.heading("Splits", change), [guards.SETTINGS, before, *actions, after])

    def _up_steps(self, change: Change) -> list[Action]:
        """Rendered, and kept for down.sql, which compares the schema with what they create."""
        if self._written is None or self._written[0] is not change:
            self._written = change, list(self.rendered(steps.up(self, change)))
        return self._written[1]

    def after_up(self, change: Change) -> Iterator[Action]:
        for index, definition in full_text.moved(self, change):
            yield from full_text.rebuilding(self, index, definition)

    def before_down(self, change: Change) -> Iterator[Action]:
        yield guards.SETTINGS
        created = _created(self._up_steps(change))
        yield fingerprints.as_migrated(change, [guards.as_migrated(self, change, created)])

    def after_down(self, change: Change) -> Iterator[Action]:
        for index, _ in full_text.moved(self, change):
            yield from full_text.rebuilding(self, index, index.sql)
        yield fingerprints.finished(guards.restored(self, change))

    def script(self, heading: str, actions: Sequence[Action]) -> Script:
        return guards.script(self, heading, actions)

    def write_migrated(self, change: Change, path: Path) -> str | None:
        from unjoin.engines.sqlite.ddl.copying import write_migrated

        return write_migrated(self.engine, change, path)


def _created(actions: Iterable[Action]) -> list[str]:
    """The statements that leave an object behind. SQLite stores each just as it is written."""
    statements = (str(action.statement) for action in actions if isinstance(action, Step))
    return [text for text in statements if text.startswith("CREATE") and not text.startswith("CREATE TEMPORARY")]
