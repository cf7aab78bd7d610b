"""Where DuckDB's DDL departs from the standard."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.ddl import Ddl, fingerprints, rewriting
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.placement import Carried, Fate, blocking, move_trigger
from unjoin.engines.ddl.queries import Places
from unjoin.engines.ddl.script import Action, Script, Step, headed
from unjoin.engines.duckdb.ddl import guards, hierarchies
from unjoin.schema import Column, Table, TableName, Trigger
from unjoin.sql import equal, rows_of
from unjoin.text import listed
from unjoin.theory.dependencies import Columns


class DuckdbDdl(Ddl):
    cascades = False

    def temporary(self, name: str) -> exp.Table:
        return exp.Table(this=sql.name(name), db=sql.name("main"), catalog=sql.name("temp"))

    # Rows

    def key_match(self, column: Column, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """A key ignores its column's collation: under NOCASE it accepts both 'a' and 'A', and `=` would find both."""
        if column.collation:
            left, right = (self.engine.identity(column, value)[0] for value in (left, right))
        return equal(left, right)

    def any_value(self, value: exp.Expr) -> exp.Expr:
        return sql.call("first", value)

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        return None if "rowid" in map(str.lower, table.column_names) else sql.column("rowid", alias)

    def pairing(self, layout: Layout, old: exp.Table) -> exp.Join | None:
        if by_key := super().pairing(layout, old):
            # As an inner join it is moved last, and the whole wide join is put in a hash table.
            by_key.set("side", "RIGHT")
            return by_key
        # Rows are copied in order. Out of order they would fail the proof, never pass it.
        return exp.Join(this=old, method="POSITIONAL") if self.main_row_id(layout) else None

    # Dependent objects

    def carry_trigger(self, layout: Layout, trigger: Trigger) -> Carried:
        name = layout.source.name
        _, after_table, _ = rewriting.renamed_after(self.tokens(trigger.sql), "ON", "")
        if self.mentions(trigger.sql[after_table:], name.name):
            return blocking("trigger", trigger.name, f"uses {name} itself, which would be a read-only view")
        return move_trigger(self, layout, trigger, "fires for writes to that table")

    def pinned(self, table: Table, trigger: Trigger) -> Columns:
        if re.search(r"(?i)(SELECT |, |\.)\*", trigger.sql):
            return table.column_names
        return lexing.mentioned(self.tokens(trigger.sql)[3:], table.column_names)

    def needs_table(self, text: str, layout: Layout) -> str | None:
        if self.row_id(layout.source, "") and self.mentions(text, "rowid"):
            return f"uses the rowid of {layout.source.name}, which a view lacks"
        return super().needs_table(text, layout)

    def rebuilt_with(self, source: Table) -> list[Table]:
        """A table cannot be dropped while it has children, so theirs are rebuilt too."""
        found = {source.name: source}
        waiting = [source.name]
        while waiting:
            children = {child.name: child for child, _ in self.engine.catalog.inbound(waiting.pop())}
            waiting += [name for name in children if name not in found]
            found |= children
        return list(found.values())[1:]

    def other_dependents(self, layout: Layout) -> Iterator[Carried]:
        source = layout.source
        replaced = {table.name: table for table in (source, *self.rebuilt_with(source))}
        for table in replaced.values():
            if why := hierarchies.obstacle(self.engine, table):
                yield blocking("table", str(table.name), why)
        for key in hierarchies.self_references(source):
            if layout.owners(key.columns) != (layout.main,):
                yield blocking("foreign key", listed(key.columns), "would make two new tables refer to each other")
        for part in layout.tables:
            if part.name in replaced:
                yield blocking("table", str(part.name), f"and {source.name} would refer to each other")
        for owner in self.engine.catalog.tables:
            for trigger in owner.triggers if owner.name not in replaced else ():
                if used := [name for name in replaced if self.mentions(trigger.sql, name.name)]:
                    yield blocking("trigger", trigger.name, f"uses {listed(used)}, which DuckDB then will not drop")
        for column in source.columns:
            if (
                sequence := re.search(r"nextval\('((?:[^']|'')*)'", column.default or "")
            ) and column.name in layout.columns:
                yield Carried("sequence", sequence[1], Fate.KEPT, layout.home(column.name).alias)

    def limits(self, layout: Layout) -> Iterator[str]:
        yield f"The view {layout.source.name} is read-only, as DuckDB's views are: write to the new tables."
        if any(layout.referrers(entity) for entity in layout.entities):
            yield "DuckDB refuses to update a list, a key or an indexed column of a row that another table refers to."

    # Scripts

    def places(self, change: Change, outgoing: Sequence[TableName]) -> Places:
        """Renaming breaks foreign keys, so where children must be rebuilt, all wait in temporary copies."""
        waiting = outgoing if change.rebuilt else ()
        return {name: self.temporary(f"unjoin old {name}") for name in waiting}

    def set_aside(self, outgoing: Sequence[TableName], places: Places) -> Iterable[Step]:
        statements: list[exp.Expr | str] = []
        for name, place in places.items():
            statements.append(self.create_temporary(place, rows_of(sql.table(name), None, exp.Star())))
            statements.append(self.drop("TABLE", sql.table(name)))
        return headed("Set the outgoing tables aside, children first.", statements)

    def filling(self, source: Table, part: Stored | None, statement: exp.Insert) -> Iterable[exp.Expr]:
        if hierarchies.self_references(source) and not (part and part.is_entity):
            return hierarchies.by_levels(self.engine, source, statement)
        return [statement]

    def before_up(self, change: Change) -> Iterable[Action]:
        yield fingerprints.as_planned(change, guards.as_planned(self, change))

    def after_up(self, change: Change) -> Iterator[Action]:
        yield fingerprints.finished(next(guards.as_migrated(self, change)))

    def before_down(self, change: Change) -> Iterator[Action]:
        yield fingerprints.as_migrated(change, guards.as_migrated(self, change))

    def after_down(self, change: Change) -> Iterator[Action]:
        yield fingerprints.finished(guards.restored(self, change))

    def script(self, heading: str, actions: Sequence[Action]) -> Script:
        return guards.script(self, heading, actions)

    def write_migrated(self, change: Change, path: Path) -> str | None:
        from unjoin.engines.duckdb.ddl.copying import write_migrated

        return write_migrated(self, change, path)
