"""From one stage to another where a table cannot be altered, but only dropped and built again.

No table is ever renamed: SQLite would read every other definition again, and DuckDB would break its foreign keys.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from sqlglot import exp

from unjoin import sql
from unjoin.changes import Move
from unjoin.changes.base import alias_of
from unjoin.engines.ddl.script import headed
from unjoin.migration.stages import Stage, has_same_definition
from unjoin.schema import Table, TableName
from unjoin.sql import operations as ops
from unjoin.sql.proof import differences, unconverted


def parents_first(parents: Mapping[TableName, Sequence[TableName]]) -> list[TableName]:
    """As far as no cycle forbids it."""
    graph = {name: [each for each in own if each in parents and each != name] for name, own in parents.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError:
        return list(parents)


@dataclass(frozen=True)
class Rebuilding:
    """The new tables of a change are there already. This changes the others."""

    before: Stage
    after: Stage

    @cached_property
    def replaced(self) -> list[TableName]:
        """The tables that are dropped, whether or not they come back. Parents first."""
        old, new = self.before.defined, self.after.defined
        tables = {name: table for name, table in old.items() if table.type != "view"}
        found = [name for name, table in tables.items() if name not in new or not has_same_definition(table, new[name])]
        parents = {name: [key.parent for key in self.before.tables[name].foreign_keys] for name in tables}
        if not self.before.ddl.drops_parents:
            children: dict[TableName, list[TableName]] = {}
            for child, parent in ((child, parent) for child, own in parents.items() for parent in own):
                children.setdefault(parent, []).append(child)
            known = set(found)
            for name in found:
                more = [child for child in dict.fromkeys(children.get(name, ())) if child not in known]
                found += more
                known.update(more)
        return parents_first({name: parents[name] for name in found})

    @cached_property
    def built(self) -> list[TableName]:
        """Parents first."""
        old, replaced = self.before.tables, set(self.replaced)
        tables = {name: table for name, table in self.after.tables.items() if table.type != "view"}
        wanted = (name for name in tables if name in replaced or name not in old)
        return parents_first({name: [key.parent for key in tables[name].foreign_keys] for name in wanted})

    def expected(self) -> Iterator[ops.Expected]:
        """Anything that the script does not know of would be lost with a table, or broken."""
        old, new = self.before.defined, self.after.defined
        views = {view.name for _, view in self._incoming_flat}
        for name in (*self.replaced, *self._changed_views):
            table, successor = old[name], new.get(name)
            lost = tuple(each for each in table.column_names if not successor or each not in successor.column_names)
            is_gone = not successor or successor.name != table.name
            leaves_view = table.name in views
            yield ops.Expected(table, table.column_names, lost, name not in self._alterations, is_gone, leaves_view)
        for name in self._refitted:
            yield ops.Expected(old[name], old[name].column_names, is_replaced=True)
        for _, view in self._outgoing_flat:
            if view.name not in self.after.catalog:
                yield ops.Expected(view, (), is_gone=True)
            elif lost := tuple(n for n in view.column_names if n not in self.after.catalog[view.name].column_names):
                yield ops.Expected(view, (), lost)

    def result(self, *, is_marked: bool = False) -> ops.Expect:
        old, new, built = self.before.defined, self.after.catalog, set(self.built)
        changed = (t for n, t in self.after.defined.items() if n in built or (n in old and t.indexes != old[n].indexes))
        present = [*changed, *(view for _, view in self._incoming_flat)]
        dropped = (*map(old.__getitem__, self.replaced), *(view for _, view in self._outgoing_flat))
        tables = (
            *(ops.Expected(t, (), is_replaced=True) for t in present),
            *(ops.Expected(t, (), is_gone=True) for t in dropped if t.name not in new),
            ops.Expected(Table(self.before.ddl.work_table, ()), (), is_gone=not is_marked),
        )
        return ops.Expect(tables, new, "see the error above", is_result=True, comment="Every object must now be there.")

    @cached_property
    def _changed_views(self) -> list[TableName]:
        new = self.after.tables
        return [name for name, view in self.before.tables.items() if view.type == "view" and view.sql != new[name].sql]

    @cached_property
    def _refitted(self) -> list[TableName]:
        """The others whose triggers are made again, all of them, to keep the order in which they fire."""
        ddl, new, gone = self.before.ddl, self.after.defined, {*self.replaced, *self._changed_views}

        def is_in_the_way(table: Table) -> bool:  # DuckDB drops no table that a trigger uses
            names = () if ddl.drops_parents else (self.before.defined[name].name.name for name in self.replaced)
            return bool(table.triggers) and any(ddl.mentions(t.sql, name) for name in names for t in table.triggers)

        staying = ((name, table) for name, table in self.before.defined.items() if name not in gone)
        return [name for name, table in staying if table.triggers != new[name].triggers or is_in_the_way(table)]

    @cached_property
    def _outgoing_flat(self) -> list[tuple[Move, Table]]:
        return _lacking(self.before, self.after)

    @cached_property
    def _incoming_flat(self) -> list[tuple[Move, Table]]:
        return _lacking(self.after, self.before)

    def _moves(self, name: TableName) -> Iterator[Move | None]:
        """The change that has moved a table's columns before, and the one that has afterwards."""
        return (stage.move_of.get(name) for stage in (self.before, self.after))

    def _rows(self, name: TableName) -> tuple[exp.Select, bool]:
        """The rows that a table is to have, and whether they are the join of others."""
        ddl, table, places = self.before.ddl, self.after.defined[name], self.before.places
        ours, theirs = self._moves(name)
        alias, old = alias_of(name), self.before.defined.get(name)
        wanted = [column.name for column in table.columns if not column.generated]
        if theirs and not ours:
            rows = theirs.forward(ddl, places, name)
        elif ours and not theirs:
            rows = ours.backward(ddl, places)
            numbered = (each for each in ours.lineage.dropped if each in wanted and table.column(each).default is None)
            items = [item for item in rows.expressions if item.alias_or_name in wanted]
            rows.set("expressions", [*items, *(sql.aliased(sql.numbering(), each) for each in numbered)])
            sql.ordered(rows, list(filter(None, [ddl.row_id(old, alias) if old else None])))
        else:
            assert old
            rows = sql.rows_of(sql.located(old.name, alias), None, *(sql.column(each, alias) for each in wanted))
        if hidden := old and ddl.hidden_id(old, table):
            rows.set("expressions", [sql.aliased(sql.column(hidden, alias), hidden), *rows.expressions])
        return rows, bool(ours and not theirs)

    @cached_property
    def _alterations(self) -> dict[TableName, list[ops.Operation]]:
        """For each of the `replaced` tables that the engine can change where it is after all, the way to do so."""
        ddl, old, new = self.before.ddl, self.before.defined, self.after.defined
        parents = {key.parent for table in self.before.tables.values() for key in table.foreign_keys}
        found = {}
        for name in (n for n in self.replaced if n in new and n not in parents):
            ours, theirs = self._moves(name)
            move = None if ours else theirs
            if old[name].column_names != new[name].column_names or (ours and not theirs):
                continue
            if not move or move.lineage.moved == move.lineage.retyped:
                values = move.assignments(ddl, alias_of(name)) if move else {}
                found[name] = ddl.alterations(old[name], new[name], values)
        return {name: own for name, own in found.items() if own}

    def operations(self) -> Iterator[ops.Operation]:
        ddl, old, new = self.before.ddl, self.before.defined, self.after.defined
        yield from self._clear_the_way()
        taken, awaited = {old[name].name for name in self.replaced}, set(self.replaced)
        early: list[ops.Operation] = []
        last: list[ops.Operation] = []
        for name in (name for name in self.built if name not in self._alterations):
            table = new[name]
            waits = table.name in taken or any(key.parent in awaited for key in self.after.tables[name].foreign_keys)
            first, then = self._steps(name, waits=waits or (not ddl.drops_parents and bool(last)))
            is_first_aside = bool(then) and not last
            early += headed("Set aside the rows of the tables that are built again." * is_first_aside, first)
            last += then
            awaited -= set() if then else {name}  # it stands under its new name, and can be referred to
        yield from early
        dropped = [name for name in self.replaced if name not in self._alterations]
        yield from headed("Every row is accounted for, so the old tables can go.", self._drops(dropped))
        for name, alterations in self._alterations.items():
            yield from headed(f"Alter {name}.", alterations)
        yield from last
        yield from self.objects()

    def _clear_the_way(self) -> Iterator[ops.Drop]:
        old = self.before.defined
        yield from (ops.Drop("VIEW", view.name) for _, view in self._outgoing_flat)
        yield from (ops.Drop("VIEW", name) for name in self._changed_views)
        for table in map(old.__getitem__, self._refitted):
            yield from (ops.Drop("TRIGGER", TableName(each.name), owner=table.name) for each in table.triggers)

    def _drops(self, names: Sequence[TableName]) -> list[ops.Drop]:
        return [ops.Drop("TABLE", self.before.defined[name].name) for name in reversed(names)]

    def clearing(self) -> list[ops.Operation]:
        """Drop all that changes, where the rows can be read from another database."""
        return [*self._clear_the_way(), *self._drops(self.replaced)]

    def _steps(self, name: TableName, *, waits: bool) -> tuple[list[ops.Operation], list[ops.Operation]]:
        """What is done for a table before the old ones are dropped, and what afterwards."""
        ddl, table, old = self.before.ddl, self.after.defined[name], self.before.defined.get(name)
        if table.type == "virtual":
            return [], []
        (rows, is_joined), aside = self._rows(name), ddl.temporary(f"unjoin {name}")
        keep, hand_over = ddl.hand_over(old, table.name) if old else ([], [])
        columns = [item.alias_or_name for item in rows.expressions]
        copy = sql.rows_of(sql.located(aside, "kept"), None, *(sql.column(each, "kept") for each in columns))
        source = copy if waits else rows
        offenders: exp.Expr
        if is_joined:
            compared = [table.column(each) for each in columns if each in table.column_names]
            ours, theirs = (
                sql.rows_of(each, None, *(sql.column(column.name, "t") for column in compared))
                for each in (sql.table(table.name, "t"), sql.subquery(source.copy(), "t"))
            )
            offenders = differences(ddl.equality, compared, ours, theirs)
        else:
            counted = (table.name, aside if waits else old.name if old else name)
            counts = (f"(SELECT COUNT(*) FROM {ddl.table_name(each)})" for each in counted)
            offenders = sql.verbatim(f"SELECT 1 WHERE {' <> '.join(counts)}")
        building: list[ops.Operation] = [
            ops.CreateTable(table, comment=f"{table.name}, as it is from now on."),
            ops.Fill(table, source, ddl.engine.catalog.by_name.get(name)),
            ops.Refuse(offenders, f"{table.name} was not filled; see the error"),
            *hand_over,
        ]
        if not waits:
            return [*keep, *building], []
        items = [
            sql.named(unconverted(ddl.equality, table.column(column), item.unalias()), column)
            if column in table.column_names
            else item
            for column, item in zip(columns, rows.expressions, strict=True)
        ]
        rows.set("expressions", items)
        setting_aside = ops.CreateTemporary(aside, rows)
        return [setting_aside, *keep], [*building, ops.Drop("TABLE", aside)]

    def objects(self) -> Iterator[ops.Operation]:
        """The indexes, views and triggers, whose names the old tables have freed."""
        ddl, old, new, built = self.before.ddl, self.before.defined, self.after.defined, set(self.built)
        for name in (
            name for name in new if name in old and name not in built and new[name].indexes != old[name].indexes
        ):
            gone = (index for index in old[name].indexes if index not in new[name].indexes)
            yield from (ops.Drop("INDEX", TableName(index.name, name.schema)) for index in gone)
        for name, table in new.items():
            there = () if name in built or name not in old else old[name].indexes
            yield from (ops.CreateIndex(table, index) for index in table.indexes if index not in there)
        for move, view in self._incoming_flat:
            about = f"{view.name} has the columns and rows that {move.source.name} had, and is read-only."
            yield ops.CreateView(view, move.backward(ddl, self.after.places), comment=about)
        views = [*self._changed_views, *(name for name, view in new.items() if view.type == "view" and name not in old)]
        yield from (ops.CreateView(new[name]) for name in views)
        for table in (new[name] for name in self.built if new[name].type == "virtual"):
            yield ops.CreateTable(table, comment=f"Build the index {table.name} again.")
        for name in (*self.built, *views, *self._refitted):
            yield from map(ops.CreateTrigger, new[name].triggers)


def _lacking(stage: Stage, other: Stage) -> list[tuple[Move, Table]]:
    """The flat views of one stage that another does not have as they are."""
    theirs = {(move.lineage.flat, move.lineage.main) for move, _ in other.flat_views}
    return [(move, view) for move, view in stage.flat_views if (view.name, move.lineage.main) not in theirs]
