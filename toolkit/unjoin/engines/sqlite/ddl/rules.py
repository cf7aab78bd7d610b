"""Where SQLite's DDL departs from the standard."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from sqlglot import exp

from unjoin.engines import lexing, sql
from unjoin.engines.base import Engine
from unjoin.engines.ddl import Ddl, fingerprints, steps
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.placement import Carried
from unjoin.engines.ddl.queries import Places, equal, rows_of
from unjoin.engines.ddl.running import run
from unjoin.engines.ddl.script import Action, Guard, Script, Step, headed, verbatim
from unjoin.engines.ddl.writes import Refusal, Write, Writes
from unjoin.engines.sqlite.ddl import columns, dependents, guards, triggers
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.paths import create_like
from unjoin.schema import Column, Table, TableName, Trigger, UniqueKey
from unjoin.theory.dependencies import Columns


class SqliteDdl(Ddl):
    lexicon = lexing.SQLITE
    surrogate_type = "INTEGER"
    surrogate_definition = "INTEGER PRIMARY KEY"
    revision_runner = guards.REVISION_RUNNER
    _renames_all: ClassVar[bool] = True

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._probed: tuple[Layout, set[str]] | None = None

    def temporary(self, name: str) -> exp.Table:
        return sql.table(TableName(name, "temp"))

    def is_complete(self, statement: str) -> bool:
        return sqlite3.complete_statement(statement)

    # Rows

    def exact_index_term(self, column: Column) -> str:
        return f"{self.quote(column.name)} COLLATE BINARY"

    def any_value(self, value: exp.Expr) -> exp.Expr:
        return value

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        name = columns.row_id_name(table)
        return sql.column(name, alias) if name else None

    def hidden_columns(self, table: Table) -> Columns:
        name = columns.row_id_name(table)
        return (name,) if name and not columns.row_id_alias(table) else ()

    def kept_row_id(self, layout: Layout) -> str | None:
        if layout.tables[0].alias in self._row_id_keys(layout):
            return None
        return next(iter(self.hidden_columns(layout.source)), None)

    def row_key(self, layout: Layout) -> Columns:
        alias = columns.row_id_alias(layout.source)
        return (alias,) if alias else super().row_key(layout)

    def pairing(self, layout: Layout, old: exp.Table) -> exp.Join | None:
        if kept := self.kept_row_id(layout):
            ids = sql.column(kept, old.alias_or_name), sql.column(kept, layout.tables[0].alias)
            return exp.Join(this=old, on=equal(*ids))
        return super().pairing(layout, old)

    def _row_id_keys(self, layout: Layout) -> set[str]:
        """The new tables whose key can be their row id: it holds only integers and, in the main table, the old ids."""
        if self._probed is None or self._probed[0] is not layout:
            tests = {}
            for table in filter(lambda table: _has_integer_key(layout, table), layout.built):
                key = sql.column(table.primary_key[0], "t")
                row_id = self.row_id(layout.source, "t") if table is layout.main else None
                storage = sql.call("typeof", key)
                fits = exp.Is(this=key, expression=row_id) if row_id else storage.isin("integer", "null")
                tests[table.alias] = exp.Min(this=fits)
            source = sql.table(layout.source.name, "t")
            [results] = self.engine.query(rows_of(source, None, *tests.values())) if tests else [()]
            self._probed = layout, {name for name, result in zip(tests, results, strict=True) if result != 0}
        return self._probed[1]

    # Definitions

    def column_definition(self, layout: Layout, table: Stored, column: Column) -> str:
        keys = () if table is layout.main else ("PRIMARY", "UNIQUE")
        definition = columns.definition_without(column, ("CHECK", "REFERENCES", *keys))
        if column.name in table.primary_key and not column.not_null:
            definition += " NOT NULL"
        if table.primary_key == (column.name,) and self.has_inline_key(layout, table):
            # DESC keeps an INTEGER key from becoming the row id, which would refuse other values or renumber rows.
            definition += " PRIMARY KEY" if table.alias in self._row_id_keys(layout) else " PRIMARY KEY DESC"
        return definition

    def has_inline_key(self, layout: Layout, table: Stored) -> bool:
        return _has_integer_key(layout, table)

    def declared_key(self, source: Table, key: UniqueKey) -> str | None:
        is_own = any(key is own for own in (source.primary_key, *source.uniques))
        return key.clause or None if is_own else super().declared_key(source, key)

    def table_options(self, layout: Layout, table: Stored) -> str:
        wanted = ("STRICT", "WITHOUT ROWID") if table is layout.main else ("STRICT",)
        return ", ".join(option for option in layout.source.options if option in wanted)

    def create_temporary(self, table: exp.Table, query: exp.Expr) -> exp.Expr:
        return sql.create_as("TABLE", table, query)

    # Dependent objects

    def carry_trigger(self, layout: Layout, trigger: Trigger) -> Carried:
        return triggers.carry(self, layout, trigger)

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        return triggers.Reading(trigger, table).pinned

    def needs_table(self, text: str, layout: Layout) -> str | None:
        source = layout.source
        if any(triggers.uses_row_id(statement, source) for statement in lexing.split(self.tokens(text), ";")):
            return f"uses the rowid of {source.name}, which a view lacks"
        if self.mentions(text, "indexed") and any(self.mentions(text, index.name) for index in source.indexes):
            return f"names an index of {source.name}, which a view cannot have"
        return super().needs_table(text, layout)

    def other_dependents(self, layout: Layout) -> Iterable[Carried]:
        return dependents.dependents(self, layout)

    def rebuilt_with(self, source: Table) -> Iterable[Table]:
        children = {child.name: child for child, _ in self.engine.catalog.inbound(source.name)}
        return [child for child in children.values() if child.name != source.name]

    def limits(self, layout: Layout) -> Iterable[str]:
        name = layout.source.name
        refused = "a shared value" if layout.main else "one side of the MVD"
        yield (
            f"The view {name} takes INSERT, UPDATE and DELETE, but refuses a write that would change its other rows: "
            f"change {refused} in its new table."
        )
        yield "It has no rowid and no UPSERT, and changes() and last_insert_rowid() give 0, which an ORM may rely on."
        if any(columns.default_value(column) for column in layout.source.columns):
            yield "An INSERT through it cannot tell NULL from a value left out: both get the column's default."

    # Writes through the view

    def view_triggers(self, writes: Writes) -> Iterable[Step]:
        name = writes.layout.source.name
        bodies = {"INSERT": writes.on_insert(), "UPDATE": writes.on_update(), "DELETE": writes.on_delete()}
        for event, body in bodies.items():
            trigger = self.quote(self.spare_name(f"{name}_{event.lower()}"))
            head = f"CREATE TRIGGER {trigger} INSTEAD OF {event} ON {self.table_name(name)}"
            if event == "UPDATE" and not writes.layout.main:
                head += f"\nWHEN {self.engine.render(writes.is_changed(), pretty=True)}"
            statements = "".join(f"{self.engine.render(_statement(write), pretty=True)};\n" for write in body)
            yield Step(f"{head}\nBEGIN\n{statements}END", f"{event} through the view.")

    def inserted_value(self, column: Column, given: exp.Expr) -> exp.Expr:
        default = columns.default_value(column)
        return exp.Coalesce(this=given, expressions=[verbatim(default)]) if default else given

    def wrote_rows(self) -> exp.Expr:
        return sql.call("changes") > 0

    # Scripts

    def places(self, change: Change, outgoing: Sequence[TableName]) -> Places:
        rebuilt = {table.name for table in change.rebuilt}
        return {name: sql.table(guards.ASIDE + name.name) for name in outgoing if self._renames_all or name in rebuilt}

    def set_aside(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Step]:
        renames = (f"ALTER TABLE {self.table_name(n)} RENAME TO {self.engine.render(to)}" for n, to in places.items())
        return headed("Set the outgoing tables aside, under names that exist only inside this transaction.", renames)

    def hand_over(self, source: Table, old: exp.Table, heir: TableName) -> Iterator[Action]:
        if "AUTOINCREMENT" in source.options:
            ours, theirs = self.text(heir.name), self.text(old.name)
            yield Step(f"DELETE FROM sqlite_sequence WHERE name = {ours}", "Keep AUTOINCREMENT's high-water mark.")
            yield Step(f"INSERT INTO sqlite_sequence SELECT {ours}, seq FROM sqlite_sequence WHERE name = {theirs}")
            marks = (f"(SELECT group_concat(seq) FROM sqlite_sequence WHERE name = {name})" for name in (ours, theirs))
            yield Guard(" IS ".join(marks), f"the AUTOINCREMENT mark of {source.name} was not copied; see the error")

    def up(self, change: Change) -> Script:
        actions = list(steps.up(self, change))
        before = fingerprints.as_planned(change, guards.as_planned(self, change))
        after = fingerprints.finished(guards.counted(self, change, self._created(actions)))
        return self.script(self.heading("Splits", change), [guards.SETTINGS, before, *actions, after])

    def before_down(self, change: Change) -> Iterator[Action]:
        yield guards.SETTINGS
        created = self._created(steps.up(self, change))
        yield fingerprints.as_migrated(change, [guards.as_migrated(self, change, created)])

    def after_down(self, change: Change) -> Iterator[Action]:
        yield fingerprints.finished(guards.restored(self, change))

    def _created(self, actions: Iterable[Action]) -> list[str]:
        """The statements that leave an object behind. SQLite stores each just as it is written."""
        found = (action.statement for action in actions if isinstance(action, Step))
        lasting = (s for s in found if isinstance(s, str) or (isinstance(s, exp.Create) and s.kind == "VIEW"))
        return [text for text in (self.engine.render(s, pretty=True) for s in lasting) if text.startswith("CREATE")]

    def script(self, heading: str, actions: Sequence[Action]) -> Script:
        return guards.script(self, heading, actions)

    def write_migrated(self, change: Change, path: Path) -> None:
        draft = path.with_name(f"draft-{path.name}")
        with self.engine.snapshot():
            statements = _PrivateDdl(self.engine).up(change).statements if change.placements else ()
            journal = self.engine.scalar("PRAGMA journal_mode")
            self.engine.copy_to(draft)
        create_like(path, draft)
        with SqliteEngine(draft) as copy, copy.writing():
            copy.label = self.engine.label
            for setting in ("journal_mode = OFF", "synchronous = OFF", "secure_delete = OFF", f"mmap_size = {1 << 40}"):
                copy.execute(f"PRAGMA {setting}")
            run(copy, statements, "Migrating and verifying")
            run(copy, [f"VACUUM INTO {self.text(str(path.resolve()))}"], "Compacting")
        if journal == "wal":
            with SqliteEngine(path) as result, result.writing():
                result.execute("PRAGMA journal_mode = WAL")


class _PrivateDdl(SqliteDdl):
    """For a copy that is thrown away if anything fails. Each RENAME reads the whole schema again."""

    _renames_all = False


def _has_integer_key(layout: Layout, table: Stored) -> bool:
    key = table.primary_key
    return len(key) == 1 and table.holds(key) and layout.source.column(key[0]).type.upper() == "INTEGER"


def _statement(write: Write) -> exp.Expr:
    if isinstance(write, Refusal):
        return sql.select(sql.call("RAISE", exp.var("ABORT"), sql.literal(write.message))).where(
            write.condition, copy=False
        )
    return write
