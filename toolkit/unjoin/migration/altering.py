"""From the applied stage to the finished one and back, by ALTER TABLE, beside an application that keeps running.

Whatever reads every row is done first and takes no strong lock. What is left for the switch changes only the catalog.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from unjoin import sql
from unjoin.changes import DropIndex, Move, Places
from unjoin.changes.base import alias_of, spare_columns, with_column_names
from unjoin.migration.stages import Life
from unjoin.schema import Check, Column, ForeignKey, Identity, Index, Table, TableName, UniqueKey
from unjoin.sql import operations as ops
from unjoin.sql.operations import Done, Phase, PhaseSign


@dataclass(frozen=True)
class Difference:
    """What one table has at the later of two stages, and lacks at the earlier."""

    early: Table
    late: Table

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(column for column in self.late.columns if column.name not in self.early.column_names)

    @cached_property
    def required(self) -> tuple[Column, ...]:
        was = {column.name for column in self.early.columns if column.not_null}
        return tuple(column for column in self.late.columns if column.not_null and column.name not in was)

    @cached_property
    def constraints(self) -> tuple[ops.Constraint, ...]:
        return tuple(each for each in self.late.constraints if each not in self.early.constraints)

    @cached_property
    def indexes(self) -> tuple[Index, ...]:
        return tuple(index for index in self.late.indexes if index not in self.early.indexes)


@dataclass(frozen=True)
class Altering:
    life: Life

    @cached_property
    def _gains(self) -> list[Difference]:
        early, late = self.life.applied.tables, self.life.finished.tables
        return [Difference(early[name], self._spared(table)) for name, table in late.items() if table != early[name]]

    @cached_property
    def _spares(self) -> dict[TableName, dict[str, str]]:
        return {move.source.name: spare_columns(move.lineage) for move in self.life.moves if move.lineage.retyped}

    def _spared(self, table: Table) -> Table:
        """A finished table as it is while each retyped column still stands beside the old one."""
        if not self._spares:
            return table

        def spared(key: ForeignKey) -> ForeignKey:
            names = self._spares.get(key.parent, {})
            return replace(key, parent_columns=tuple(names.get(name, name) for name in key.parent_columns))

        table = replace(table, foreign_keys=tuple(map(spared, table.foreign_keys)))
        return with_column_names(self.life.ddl, table, self._spares.get(table.name, {}))

    def _backward(self, move: Move) -> exp.Select:
        """The old rows, from the table as `_spared` has it. A view follows a column that is renamed."""
        rows, spares = move.backward(self.life.ddl, Places(is_assigned=True)), spare_columns(move.lineage)
        for column in rows.find_all(exp.Column) if spares else ():
            if column.table == alias_of(move.source.name) and column.name in spares:
                column.set("this", sql.name(spares[column.name]))
        return rows

    @cached_property
    def _dropped_indexes(self) -> list[DropIndex]:
        return [change for change in self.life.changes if isinstance(change, DropIndex)]

    @cached_property
    def _promoted(self) -> list[tuple[Table, UniqueKey]]:
        """The UNIQUE constraints whose places new primary keys take."""
        gains = (gain for gain in self._gains if gain.late.primary_key in gain.constraints)
        lost = ((gain, key) for gain in gains for key in gain.early.uniques if key not in gain.late.uniques)
        return [(gain.early, key) for gain, key in lost if {*key.columns} == {*gain.late.keys[0]}]

    @cached_property
    def locked(self) -> tuple[TableName, ...]:
        """The sources first, since a write to one goes on to the others."""
        moves = self.life.moves
        return tuple(dict.fromkeys([*(move.source.name for move in moves), *(n for move in moves for n in move.used)]))

    def _passing(self, name: str) -> str:
        """The name of something that is there only while `finish` runs."""
        return self.life.ddl.fitted(f"unjoin {name}")

    def _built_as(self, index: Index) -> Index:
        """An index of the user's is built again under another name, while the old one has its own."""
        return replace(index, name=self._passing(index.name)) if index.sql else index

    def _is_proved(self, table: TableName, constraint: ops.Constraint) -> bool:
        """Whether it is a foreign key that the proof shows to hold."""
        users = self.life.users(constraint.parent) if isinstance(constraint, ForeignKey) and constraint.is_new else ()
        is_child = (
            isinstance(constraint, ForeignKey)
            and constraint.is_new
            and any(constraint.parent == move.source.name and table in move.children for move in self.life.moves)
        )
        return is_child or any(table in (move.source.name, *move.created) for move in users)

    def _not_null_check(self, gain: Difference) -> Check:
        expression = " AND ".join(f"{self.life.ddl.quote(column.name)} IS NOT NULL" for column in gain.required)
        return Check(expression, tuple(column.name for column in gain.required), self._passing("not null"))

    # Forward

    def prepare(self) -> Iterator[ops.Operation]:
        for move in self.life.moves:
            yield from self._assign(move)
        for gain in self._gains:
            for index in gain.indexes:
                yield ops.CreateIndex(gain.late, self._built_as(index), concurrently=True)
            if gain.required:
                yield from self._constrain(gain.late, self._not_null_check(gain))
            for key in (each for each in gain.constraints if isinstance(each, UniqueKey)):
                yield from self._key(gain.late, key)
        for gain in self._gains:
            for each in gain.constraints:
                if not isinstance(each, UniqueKey) and not self._is_proved(gain.late.name, each):
                    yield from self._constrain(gain.late, each)

    def _assign(self, move: Move) -> Iterator[ops.Operation]:
        """Give the source the surrogates that it will refer by."""
        ddl, name = self.life.ddl, move.source.name
        gain = next((gain for gain in self._gains if gain.late.name == name and gain.columns), None)
        if gain is None:
            return
        spares, unproved = spare_columns(move.lineage), move.unproved(ddl, Places(is_assigned=True))

        def values(alias: str) -> dict[str, exp.Expr]:
            return {spares.get(column, column): value for column, value in move.assignments(ddl, alias).items()}

        adding = ops.AddColumns(gain.late, gain.columns), ops.Assign(name, move.follow(ddl), values("NEW"), unproved)
        first = gain.columns[0].name
        about = f"Once the proof holds, {name} gets its new columns, which a trigger fills in each row that is written."
        steps = (*map(ops.Run, move.merge(ddl)), ops.Prove(), Phase(adding, self.locked))
        yield Phase(steps, unless=Done(PhaseSign.HAS_COLUMN, name, first), comment=about)
        yield ops.InBatches(name, values(alias_of(name)), comment="Fill the other rows too.")

    def _constrain(self, table: Table, constraint: ops.Constraint) -> Iterator[ops.Operation]:
        name, parents = constraint.name or "", [constraint.parent] if isinstance(constraint, ForeignKey) else []
        adding, done = (
            (ops.AddConstraint(table, constraint, is_deferred=True),),
            Done(PhaseSign.HAS_CONSTRAINT, table.name, name),
        )
        yield Phase(adding, (table.name, *parents), done, comment=f"Add {name} for new rows, then check the others.")
        if not constraint.clause.endswith(" NOT VALID"):
            yield ops.Validate(table.name, name)

    def _key(self, table: Table, key: UniqueKey) -> Iterator[ops.Operation]:
        name = key.name or ""
        index = Index(name, tuple(map(self.life.ddl.quote, key.columns)), key.columns, key.columns, unique=True)
        yield ops.CreateIndex(table, index, concurrently=True)
        adding = (ops.AddConstraint(table, key, is_deferred=True),)
        yield Phase(adding, (table.name,), Done(PhaseSign.HAS_CONSTRAINT, table.name, name))

    def switch(self) -> Iterator[ops.Operation]:
        for gain in self._gains:
            name = gain.late.name
            if gain.required:
                yield ops.SetNotNull(name, tuple(replace(column, not_null_name=None) for column in gain.required))
                yield ops.DropConstraint(name, self._not_null_check(gain).name or "")
            proved = (each for each in gain.constraints if self._is_proved(name, each))
            yield from (ops.AddConstraint(gain.late, each, is_deferred=True) for each in proved)
        yield from (ops.DropConstraint(table.name, key.name or "") for table, key in self._promoted)
        for move, view in self.life.finished.flat_views:
            yield from self._drop(move, view)
        for gain in self._gains:
            for index in (index for index in gain.indexes if index.sql):
                yield ops.Rename("INDEX", TableName(self._built_as(index).name, gain.late.name.schema), index.name)

    def _drop(self, move: Move, flat: Table) -> Iterator[ops.Operation]:
        lineage, name = move.lineage, move.source.name
        view = replace(flat, name=TableName(self._passing(name.name), name.schema)) if flat.name == name else flat
        about = f"{flat.name} has the columns and rows that {name} had, and is read-only."
        yield ops.CreateView(view, self._backward(move), comment=about)
        yield ops.ShareAccess(view.name, (name,))
        views = (each for each in self.life.pending.tables.values() if each.type == "view")
        if any(self.life.ddl.mentions(each.sql, name.name) for each in views):
            yield ops.Rebind(name, view.name, lineage.moved if lineage.main else ())
        yield ops.DetachSequences(name, _serial(move))
        computed_first = tuple(sorted(lineage.moved, key=lambda each: not lineage.source.column(each).generated))
        yield ops.DropColumns(name, computed_first) if lineage.main else ops.Drop("TABLE", name)
        yield from (ops.RenameColumn(name, spare, column) for column, spare in spare_columns(lineage).items())
        if lineage.main and lineage.main != name:
            yield ops.Rename("TABLE", name, lineage.main.name)
        if view is not flat:
            yield ops.Rename("VIEW", view.name, name.name)

    def validate(self) -> Iterator[ops.Operation]:
        for gain in self._gains:
            name = gain.late.name
            for each in (each for each in gain.constraints if self._is_proved(name, each)):
                yield ops.Validate(self.life.finished.names.get(name, name), each.name or "")
        dropped = [(change.source.name, change.index) for change in self._dropped_indexes]
        for table, index in (*dropped, *self._trial_indexes()):
            spelt = self.life.ddl.table_name(TableName(index.name, table.schema))
            yield ops.Run(f"DROP INDEX CONCURRENTLY IF EXISTS {spelt}", comment=f"Drop {index.name}.")

    def _trial_indexes(self) -> Iterator[tuple[TableName, Index]]:
        """Those that only following needed, and that have not gone with their columns."""
        life = self.life
        for move in (move for move in life.moves if move.source.name in life.finished.tables):
            name = move.source.name
            for index in Difference(life.pending.tables[name], life.applied.tables[name]).indexes:
                if index not in life.finished.tables[name].indexes and {*index.mentions}.isdisjoint(move.lineage.moved):
                    yield name, index

    # Back

    def undo_gains(self) -> Iterator[ops.Operation]:
        """Also after a `finish` that stopped at any point."""
        yield from self._unlink()
        yield from self._unkey(self._gains)
        yield from self._drop_gained_columns()

    def _unlink(self) -> Iterator[ops.Operation]:
        """Drop the gained foreign keys and checks."""
        for gain in self._gains:
            own = (*gain.constraints, *[self._not_null_check(gain)] * bool(gain.required))
            names = (each.name or "" for each in own if not isinstance(each, UniqueKey))
            yield from (ops.DropConstraint(gain.late.name, name) for name in names)

    def _unkey(self, gains: Iterable[Difference]) -> Iterator[ops.Operation]:
        """Drop the gained keys, indexes and NOT NULLs of some tables."""
        for gain in gains:
            name, keys = gain.late.name, [each.name or "" for each in gain.constraints if isinstance(each, UniqueKey)]
            yield from (ops.DropConstraint(name, key) for key in keys)
            indexes = [*(self._built_as(index).name for index in gain.indexes), *keys]
            yield from (ops.Drop("INDEX", TableName(index, name.schema), if_exists=True) for index in indexes)
            if optional := tuple(column for column in gain.required if column not in gain.columns):
                yield ops.SetNotNull(name, optional, is_set=False)

    def _drop_gained_columns(self) -> Iterator[ops.Operation]:
        for gain in (gain for gain in self._gains if gain.columns):
            yield ops.DropColumns(gain.late.name, tuple(column.name for column in gain.columns), if_exists=True)

    def reindex(self) -> Iterator[ops.Operation]:
        """What `restore` would otherwise build under its lock. A table that gets columns back is rewritten anyway."""
        for change in (each for each in self._dropped_indexes if not self._gets_columns_back(each.source)):
            yield ops.CreateIndex(change.source, change.index, concurrently=True)
        for table, key in (each for each in self._promoted if not self._gets_columns_back(each[0])):
            yield from self._key(table, key)

    def _gets_columns_back(self, table: Table) -> bool:
        return any(move.source.name == table.name for move, _ in self.life.finished.flat_views)

    def restore(self) -> Iterator[ops.Operation]:
        life = self.life
        for gain in self._gains:
            moved = (TableName(index.name, gain.late.name.schema) for index in gain.indexes if index.sql)
            yield from (ops.Drop("INDEX", name, if_exists=True) for name in moved)
        for move, flat in life.finished.flat_views:
            yield from self._bring_back(move, flat)
        yield from self._unlink()
        # A table is written faster without its indexes, but those of a table that is looked up must stay until then.
        written = {move.source.name for move, _ in life.finished.flat_views if not life.users(move.source.name)}
        yield from self._unkey(gain for gain in self._gains if gain.late.name in written)
        yield from (self._refill(move) for move, _ in life.finished.flat_views)
        yield from self._unkey(gain for gain in self._gains if gain.late.name not in written)
        yield from self._drop_gained_columns()
        for move, _ in life.finished.flat_views:
            old, new = life.applied.tables[move.source.name], life.finished.tables.get(move.source.name)
            loss = Difference(self._spared(new) if new else replace(old, indexes=()), old)
            if loss.required:
                yield ops.SetNotNull(old.name, loss.required)
            yield from (ops.AddConstraint(old, each) for each in loss.constraints)
            yield from (ops.CreateIndex(old, index) for index in loss.indexes)
            yield ops.DetachSequences(old.name, _serial(move), is_undone=True)

    def _bring_back(self, move: Move, flat: Table) -> Iterator[ops.Operation]:
        """The old table with all its columns, in place of its view. `_refill` gives it the values."""
        lineage, table = move.lineage, self.life.applied.tables[move.source.name]
        name, view = table.name, flat.name
        if view == name:
            view = TableName(self._passing(name.name), name.schema)
            yield ops.Rename("VIEW", name, view.name)
        if lineage.main:
            yield from [ops.Rename("TABLE", lineage.main, name.name)] * (lineage.main != name)
            yield from (ops.RenameColumn(name, column, spare) for column, spare in spare_columns(lineage).items())
            yield ops.AddColumns(
                table, tuple(map(table.column, lineage.moved)), comment=f"{name} gets its columns back."
            )
        else:
            yield ops.CreateTable(table, comment=f"{name}, as it was defined.")
            yield ops.ShareAccess(name, (move.created[-1],))
        yield from (ops.ShareAccess(name, (each,), columns=lineage.moved) for each in move.created)
        yield ops.Rebind(view, name)
        yield ops.Drop("VIEW", view)

    def _refill(self, move: Move) -> ops.Operation:
        lineage, table, rows = move.lineage, self.life.applied.tables[move.source.name], self._backward(move)
        items = [item for item in rows.expressions if not table.column(item.alias_or_name).generated]
        if not lineage.main:
            numbered = (each for each in lineage.dropped if table.column(each).default is None)
            rows.set("expressions", [*items, *(sql.aliased(sql.numbering(), each) for each in numbered)])
            return ops.Fill(table, rows, comment=f"{table.name} gets its rows back.")
        place = sql.aliased(sql.column("ctid", alias_of(table.name)), "unjoin place")
        rows.set("expressions", [place, *(item for item in items if item.alias_or_name in lineage.moved)])
        leaving = tuple(column.name for gain in self._gains if gain.late.name == table.name for column in gain.columns)
        return ops.Restore(table.name, table.column_names, rows, leaving, comment=f"{table.name} gets its values back.")

    def gained(self) -> Iterator[ops.Expected]:
        for gain in (gain for gain in self._gains if gain.late.name not in self.life.created):
            required = (column for column in gain.required if column not in gain.columns)
            own = (each for each in gain.constraints if not self._is_proved(gain.late.name, each))
            yield ops.Expected(gain.early, (), gains=(*required, *own))

    def dropped_columns(self) -> Iterator[ops.Expected]:
        for lineage in (move.lineage for move in self.life.moves):
            old, is_whole = self.life.applied.tables[lineage.source.name], lineage.main is None
            # A view that takes the table's name must have all of its columns.
            columns = old.column_names if lineage.flat == old.name else lineage.moved
            yield ops.Expected(old, columns, lineage.moved, is_replaced=is_whole, is_gone=lineage.flat == old.name)

    def dropped_tables(self) -> Iterator[ops.Expected]:
        """The new tables, with all that `finish` may have given them."""
        passing = {gain.late.name: tuple(map(self._built_as, gain.indexes)) for gain in self._gains}
        checks = {gain.late.name: [self._not_null_check(gain)] for gain in self._gains if gain.required}
        for table in map(self.life.finished.tables.__getitem__, self.life.created):
            known = replace(table, indexes=(*table.indexes, *passing.get(table.name, ())))
            known = replace(known, checks=(*table.checks, *checks.get(table.name, ())))
            yield ops.Expected(known, table.column_names, table.column_names, is_replaced=True, is_gone=True)

    def remainders(self) -> Iterator[ops.Expected]:
        """What is left of each source, to which the columns go back."""
        stage = self.life.finished
        tables = ((stage.defined.get(move.source.name), move.lineage.retyped) for move in stage.moves)
        return (ops.Expected(table, table.column_names, lost) for table, lost in tables if table)


def _serial(move: Move) -> tuple[Column, ...]:
    return tuple(c for c in map(move.source.column, move.lineage.moved) if c.identity is Identity.SEQUENCE)
