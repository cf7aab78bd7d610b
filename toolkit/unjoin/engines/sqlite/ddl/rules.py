"""Where SQLite's DDL departs from the standard."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.ddl import drift, rewriting
from unjoin.engines.ddl.base import Copy, Steps
from unjoin.engines.ddl.dialect import Lookup, Tables
from unjoin.engines.ddl.script import Effect, Script, Step, waiver
from unjoin.engines.ddl.textual import TextualDdl
from unjoin.engines.sqlite.ddl import cascades, checks, copying, following, full_text, tables, triggers
from unjoin.engines.sqlite.ddl.cells import SqliteCells
from unjoin.engines.sqlite.ddl.scalars import SqliteScalars
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.schema import Column, DataType, Family, Identity, Table, TableName, Trigger, UniqueKey
from unjoin.schema.lineage import Carried, Lineage, blocking
from unjoin.sql import operations as ops
from unjoin.sql.dialect import Pair
from unjoin.text import printable
from unjoin.theory.dependencies import Columns

_MOST_JOINED = 63
"""SQLite joins 64 tables, and a proof adds the source."""
_MOST_CLUSTERED = 2
"""Columns beside the key. Such a table is smaller and faster WITHOUT ROWID, and one with long rows is not."""
_ROW_IDS = (Identity.ROWID, Identity.AUTOINCREMENT)


class SqliteDdl(TextualDdl):
    lexicon = lexing.SQLITE
    keeps_row_ids = True
    integer = DataType(Family.INTEGER, "integer", "INTEGER", bits=64, affinity="INTEGER")
    settings = ("foreign_keys", "cache_size", "legacy_alter_table")
    step_prefix = checks.SAVEPOINT
    _written: tuple[ops.Trial | None, list[Trigger]] = None, []

    @property
    def cleanup(self) -> str:
        return f"DROP TABLE IF EXISTS temp.{checks.CHECKS}"

    def is_complete(self, statement: str) -> bool:
        return sqlite3.complete_statement(statement)

    def temporary(self, name: str) -> exp.Table:
        return sql.table(TableName(name, "temp"))

    # Rows

    @property
    def scalars(self) -> SqliteScalars:
        return SqliteScalars()

    @property
    def cells(self) -> SqliteCells:
        return SqliteCells()

    def alike(self, pairs: Sequence[Pair]) -> exp.Expr:
        return super().alike(pairs) if self.is_copy else self.as_rows(pairs, exp.Is)

    def any_value(self, column: Column, value: exp.Expr) -> exp.Expr:
        return value

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        name = tables.row_id_name(table)
        return sql.column(name, alias) if name else None

    def hidden_id(self, old: Table, new: Table) -> str | None:
        return None if any(column.identity in _ROW_IDS for column in new.columns) else tables.row_id_name(old, new)

    def pairing(self, source: Table, key: Columns, old: exp.Expr, alias: str) -> exp.Join | None:
        if name := tables.row_id_name(source):
            return exp.Join(this=old, on=sql.equal(sql.column(name, old.alias_or_name), sql.column(name, alias)))
        return super().pairing(source, key, old, alias)

    # What a change makes of the catalog

    def surrogate(self, name: str) -> Column:
        return replace(super().surrogate(name), identity=Identity.ROWID)

    @cached_property
    def _probes(self) -> dict[tuple[TableName, str, bool], bool]:
        return {}

    def is_row_id(self, source: Table, name: str, *, keeps_row_ids: bool) -> bool:
        """It must hold only integers. Rows that keep their ids must have them as values, which only a copy can know."""
        row_id, key = self.row_id(source, "t"), sql.column(name, "t")
        if source.column(name).type.upper() != "INTEGER" or (keeps_row_ids and not (self.is_copy and row_id)):
            return False
        assert isinstance(self.engine, SqliteEngine)
        if not keeps_row_ids and self.engine.has_seen_only_integers(source, name):
            return True
        if (source.name, name, keeps_row_ids) not in self._probes:
            is_typed = sql.call("typeof", key).isin("integer", "null")
            misfit = sql.negated(exp.Is(this=key, expression=row_id) if keeps_row_ids else is_typed)
            found = self.engine.query(sql.rows_of(sql.source(source, "t"), misfit).limit(1, copy=False))
            self._probes[source.name, name, keeps_row_ids] = not found
        return self._probes[source.name, name, keeps_row_ids]

    def as_child(self, table: Table) -> Table:
        is_narrow = len(table.columns) - len(table.keys[0]) <= _MOST_CLUSTERED
        return replace(table, options=(*table.options, "WITHOUT ROWID")) if is_narrow else table

    def index_terms(self, source: Table, columns: Columns, *, is_exact: bool) -> tuple[str, ...]:
        return tuple(self.quote(name) + " COLLATE BINARY" * is_exact for name in columns)

    def use_of_index(self, table: Table, name: str) -> str | None:
        for owner in self.engine.catalog.tables:
            texts = [("view", owner.name.name, owner.sql)] * (owner.type == "view")
            for kind, user, text in (*texts, *(("trigger", each.name, each.sql) for each in owner.triggers)):
                if "INDEXED" in text.upper() and self.mentions(text, name):
                    return f"is named by the {kind} {user}"
        return None

    def use_of_key(self, table: Table, key: UniqueKey) -> str | None:
        written = key.clause or table.column(key.columns[0]).definition
        is_special = re.search(r"(?i)\bON\s+CONFLICT\b", written) or re.search(r"(?i)\bCOLLATE\b", key.clause)
        return "has a collation, or a way with conflicts, of its own" if is_special else None

    def reworded(self, old: Table, new: Table) -> Table:
        return replace(new, origin=rewriting.edited(old.sql, tables.differences(self, old, new)))

    def renamed(self, table: Table, names: Mapping[TableName, TableName]) -> Table:
        table = super().renamed(table, names)
        parents = {lexing.folded(old.name): self.quote(new.name) for old, new in names.items()}
        edits = rewriting.repointed(self.tokens(table.origin), parents)
        return replace(table, origin=rewriting.edited(table.origin, edits))

    def carry(self, tables: Tables, lineage: Lineage, lookup: Lookup) -> Iterator[Carried]:
        yield from super().carry(tables, lineage, lookup)
        yield from full_text.carry(self, tables, lineage)
        if lineage.joined > _MOST_JOINED:
            yield blocking("view", lineage.flat, f"would join {lineage.joined} tables; the limit is {_MOST_JOINED}")

    @cached_property
    def _cascades(self) -> Mapping[TableName, tuple[Trigger, ...]]:
        return cascades.triggers(self, self.engine.catalog.tables)

    def with_cascades(self, tables: Tables, *, is_finished: bool) -> Tables:
        """A table keeps those that it has while it needs the same. A new table needs none while it is on trial."""
        present = self.engine.catalog.by_name
        needed = cascades.triggers(self, (table for name, table in tables.items() if is_finished or name in present))

        def completed(table: Table) -> Table:
            own, now = needed.get(table.name, ()), present.get(table.name)
            own = now.cascades if now and own == self._cascades.get(table.name, ()) else own
            return replace(table, triggers=(*table.triggers, *own)) if own else table  # the last made fires first

        return {name: completed(table) for name, table in tables.items()}

    def row_edits(self, trigger: Sequence[lexing.Token], lineage: Lineage, lookup: Lookup) -> Iterable[rewriting.Edit]:
        return triggers.lookups(self, trigger, lineage, lookup)

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        return triggers.pinned(self.tokens(trigger.sql), table)

    def obstacles(self, after: Tables, changed: Sequence[TableName]) -> Iterator[Carried]:
        for table in filter(None, map(self.engine.catalog.by_name.get, changed)):
            if why := tables.cannot_create(table):
                yield blocking("table", table.name, f"can be built again only by its own application ({why})")

    def hand_over(
        self, old: Table, successor: TableName, schema: str = ""
    ) -> tuple[list[ops.Operation], list[ops.Operation]]:
        if "AUTOINCREMENT" not in old.options:
            return [], []
        kept, name = self.temporary(f"unjoin counter {old.name}"), self.literal(successor.name)
        counters = self.table_name(TableName("sqlite_sequence", schema or "main"))
        mark = sql.verbatim(f"SELECT seq FROM {counters} WHERE name = {self.literal(old.name.name)}")
        ours, theirs = f"FROM main.sqlite_sequence WHERE name = {name}", f"FROM {self.line(kept)}"
        is_lost = sql.verbatim(f"SELECT sum(seq) {theirs} EXCEPT SELECT sum(seq) {ours}")
        return [ops.CreateTemporary(kept, mark)], [
            ops.Run(f"DELETE {ours}", comment="Keep AUTOINCREMENT's high-water mark."),
            ops.Run(f"INSERT INTO main.sqlite_sequence SELECT {name}, seq {theirs}"),
            *[ops.Refuse(is_lost, f"the AUTOINCREMENT mark of {old.name} was not copied; see the error")]
            * (not schema),
            ops.Drop("TABLE", kept),
        ]

    # Operations

    def definition(self, table: Table, prefix: str = "") -> str:
        return tables.definition(self, table)

    def render(self, operation: ops.Operation) -> Steps:
        match operation:
            case ops.Expect(is_result=False):
                facts = checks.facts(self, operation)
                yield checks.check(drift.differences(facts, self.literal, checks.FUNCTIONS, operation.remedy))
            case ops.Expect():
                pass  # the script's last check counts the changes to the schema
            case ops.Refuse(offenders, failure, catch_up, flag):
                yield from (Step(self.text(statement)) for statement in catch_up)
                step = checks.check(f"SELECT max({self.literal(printable(failure))}) FROM ({self.line(offenders)})")
                yield replace(step, text=self.text(step.text), comment=waiver(flag) if flag else "")
            case ops.Trial():
                yield from (Step(each.sql, effect=Effect.SCHEMA) for each in self._triggers(operation))
            case ops.EndTrial(trial):
                names = (TableName(trigger.name) for trigger in self._triggers(trial))
                yield from self.steps(ops.Drop("TRIGGER", name) for name in names)
            case ops.CreateTable(table) if table.type == "virtual":
                name = self.table_name(table.name)
                yield Step(table.sql, effect=Effect.SCHEMA)
                # This sets changes() to 0, so that the check sees whether the next statement ran.
                yield Step(f"DELETE FROM {name} WHERE 0")
                yield Step(f"INSERT INTO {name} ({name}) VALUES ('rebuild')")
                failure = f"the full-text index {table.name} was not rebuilt; see the error"
                yield from self.render(ops.Refuse(sql.verbatim("SELECT 1 WHERE changes() <> 1"), failure))
            case _:
                yield from super().render(operation)

    def _triggers(self, trial: ops.Trial) -> list[Trigger]:
        """Four scripts create or drop them, and they take longer to write than all the rest."""
        if self._written[0] is not trial:
            self._written = trial, list(following.triggers(self, trial))
        return self._written[1]

    def script(self, heading: str, operations: Sequence[ops.Operation]) -> Script:
        drops = any(isinstance(o, ops.Drop) and o.kind == "TABLE" for o in operations)
        return checks.script(self, heading, self.steps(operations), drops_tables=drops)

    def write_migrated(self, path: Path, copy: Copy, in_place: Callable[[], str]) -> str | None:
        return copying.write_migrated(self, path, copy, in_place)
