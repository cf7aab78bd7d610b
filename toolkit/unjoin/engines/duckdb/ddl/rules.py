"""Where DuckDB's DDL departs from the standard."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Row
from unjoin.engines.ddl import drift
from unjoin.engines.ddl.base import Copy, Steps
from unjoin.engines.ddl.dependents import Unmovable
from unjoin.engines.ddl.dialect import Lookup, Tables
from unjoin.engines.ddl.script import Script, Step, waiver
from unjoin.engines.ddl.textual import TextualDdl
from unjoin.engines.duckdb.ddl import altering, checks, copying, hierarchies
from unjoin.engines.duckdb.ddl.cells import DuckdbCells
from unjoin.engines.duckdb.ddl.scalars import DuckdbScalars
from unjoin.schema import Column, Family, Table, TableName, Trigger
from unjoin.schema.lineage import Carried, Lineage, blocking
from unjoin.schema.tables import WORK_TABLE
from unjoin.sql import operations as ops
from unjoin.text import listed, printable
from unjoin.theory.dependencies import Columns

_MACROS = """
SELECT schema_name, function_name, macro_definition FROM duckdb_functions()
WHERE NOT internal AND database_name = current_database() AND macro_definition IS NOT NULL ORDER BY ALL
"""


class DuckdbDdl(TextualDdl):
    follows = False
    cascades = False
    drops_parents = False

    def temporary(self, name: str) -> exp.Table:
        return exp.Table(this=sql.name(name), db=sql.name("main"), catalog=exp.Identifier(this="temp"))

    # Rows

    @property
    def scalars(self) -> DuckdbScalars:
        return DuckdbScalars()

    @property
    def cells(self) -> DuckdbCells:
        return DuckdbCells()

    def key_term(self, column: Column, value: exp.Expr) -> exp.Expr:
        """A key ignores its column's collation: under NOCASE it accepts both 'a' and 'A', and `=` would find both."""
        return self.engine.identity(column, value)[0] if column.collation else value

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        return None if "rowid" in map(str.lower, table.column_names) else sql.column("rowid", alias)

    def pairing(self, source: Table, key: Columns, old: exp.Expr, alias: str) -> exp.Join | None:
        if by_key := super().pairing(source, key, old, alias):
            # As an inner join it is moved last, and the whole wide join is put in a hash table.
            by_key.set("side", "RIGHT")
            return by_key
        # Rows are copied in order. Out of order they would fail the proof, never pass it.
        is_in_order = self.row_id(source, alias) and not hierarchies.self_references(source)
        return exp.Join(this=old, method="POSITIONAL") if is_in_order else None

    # What a change makes of the catalog

    def carry(self, tables: Tables, lineage: Lineage, lookup: Lookup) -> Iterator[Carried]:
        yield from super().carry(tables, lineage, lookup)
        for schema, name, text in self._macros:
            try:
                if any(self.retargeted(self.tokens(text), TableName(name, schema), lineage)):
                    raise Unmovable(f"needs {lineage.source.name} as it is now")
            except Unmovable as why:
                yield blocking("macro", name, f"{why}; rewrite or drop it first")

    @cached_property
    def _macros(self) -> list[Row]:
        return self.engine.query(_MACROS) if self.engine.is_database else []

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        if re.search(r"(?i)(SELECT |, |\.)\*", trigger.sql):
            return table.column_names
        return lexing.mentioned(self.tokens(trigger.sql)[3:], table.column_names)

    def obstacles(self, tables: Tables, changed: Sequence[TableName]) -> Iterator[Carried]:
        """A table cannot be dropped while it has children, so theirs are built again too."""
        known, rebuilt = self.engine.catalog, list(changed)
        for name in (name for name in known.by_name if name.name.startswith(WORK_TABLE) and not self.is_copy):
            # `finish` will give tables other names than this plan would rely on.
            yield blocking("table", name, "shows that a migration is applied; finish or revert that first")
        for name in rebuilt:
            rebuilt += (child.name for child, _ in known.inbound(name) if child.name not in rebuilt)
        for table in filter(None, map(known.by_name.get, rebuilt)):
            if why := hierarchies.obstacle(self.engine, table):
                yield blocking("table", table.name, why)
        own = [tables[name] for name in changed if name in tables]
        for name, key in ((each.name, key) for each in own for key in each.foreign_keys if key.is_new):
            if why := self.obstacle_to_link(name, key.parent):
                yield blocking("foreign key", listed(key.columns), why)
        parents: dict[TableName, set[TableName]] = {}
        for table in own:  # a new circle passes through one of them
            if table.name not in parents:
                parents[table.name] = {key.parent for key in table.foreign_keys} - {table.name}
                own += (tables[name] for name in parents[table.name] if name in tables)
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as cycle:
            yield blocking("tables", listed(dict.fromkeys(cycle.args[1])), "would refer to each other")

    def obstacle_to_link(self, child: TableName, parent: TableName) -> str | None:
        if parent != child and parent.schema == child.schema:
            return None
        elsewhere = "; a SQLite copy gets it" * self.engine.is_from_files
        return f"cannot be added within one table, or across schemas, on DuckDB{elsewhere}"

    def limits(self, before: Tables, after: Tables, changed: Sequence[TableName]) -> Iterator[str]:
        related = dict.fromkeys(
            [*changed, *(key.parent for n in changed if n in after for key in after[n].foreign_keys)]
        )
        for name in (name for name in related if name in after):
            keys = {column for key in after[name].keys for column in key}
            now = [column for column in _frozen(after[name]) if column not in keys]
            if not now or not _has_children(after, name):
                continue
            was = _frozen(before[name]) if name in before and _has_children(before, name) else ()
            if now := [column for column in now if column not in was]:
                yield f"DuckDB will refuse to update {listed(now)} in a row of {name} that another table refers to."

    # Operations

    def alterations(self, old: Table, new: Table, values: Mapping[str, exp.Expr]) -> list[ops.Operation]:
        return list(altering.alterations(self, old, new, values))

    def render(self, operation: ops.Operation) -> Steps:
        match operation:
            case ops.Expect(is_result=True):
                yield checks.result(self, operation)
            case ops.Expect():
                facts = checks.facts(self, operation)
                yield checks.check(drift.differences(facts, self.literal, checks.FUNCTIONS, operation.remedy))
            case ops.Drop("TRIGGER", TableName(name), _, TableName() as owner):
                yield Step(f"DROP TRIGGER {self.quote(name)} ON {self.table_name(owner)}")
            case ops.Refuse(offenders, failure, _, flag):
                step = checks.check(f"SELECT max({self.literal(printable(failure))}) FROM ({self.line(offenders)})")
                yield Step(self.text(step.text), waiver(flag) if flag else "", step.effect)
            case ops.Fill(table, rows, origin) if origin and hierarchies.self_references(table):
                statement = sql.insert(table.name, (item.alias_or_name for item in rows.expressions), rows)
                yield from (
                    Step(self.text(each)) for each in hierarchies.by_levels(self.engine, table, origin, statement)
                )
            case _:
                yield from super().render(operation)

    def script(self, heading: str, operations: Sequence[ops.Operation]) -> Script:
        return checks.script(heading, self.steps(operations))

    def write_migrated(self, path: Path, copy: Copy, in_place: Callable[[], str]) -> str | None:
        return copying.write_migrated(self, path, copy)

    def number_surrogates(self, path: Path, surrogates: Mapping[TableName, str]) -> None:
        if surrogates:
            copying.add_sequences(self, path, surrogates)


def _has_children(tables: Tables, name: TableName) -> bool:
    own = name.name  # strings compare many times faster, and a long plan asks this of every table
    return any(key.parent.name == own and key.parent == name for t in tables.values() for key in t.foreign_keys)


def _frozen(table: Table) -> Columns:
    """DuckDB updates an indexed column or a list by deleting the row and adding it again, which a child forbids."""
    indexed = {column for each in (*table.keys, *(key.columns for key in table.foreign_keys)) for column in each}
    indexed.update(column for index in table.indexes for column in index.mentions)
    return tuple(c.name for c in table.columns if c.name in indexed or c.datatype.holds(Family.ARRAY, Family.MAP))
