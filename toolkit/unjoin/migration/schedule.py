"""The order of a migration's operations, for each step of its life. It is written once, for every engine."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from sqlglot import exp

from unjoin import sql
from unjoin.changes import Move, Places
from unjoin.changes.base import Condition, Guard, alias_of
from unjoin.migration import checks
from unjoin.migration.altering import Altering, Difference
from unjoin.migration.rebuilding import Rebuilding, headed, parents_first
from unjoin.migration.stages import Life, Stage
from unjoin.schema import Index, Table, TableName
from unjoin.sql import operations as ops
from unjoin.sql.operations import Done, Operation, Phase, Sign
from unjoin.text import listed

_SHARED_FROM = 50_000
"""The rows from which the proof of a copy is worth sharing between two threads."""


@dataclass(frozen=True)
class Schedule:
    life: Life

    @cached_property
    def _altering(self) -> Altering:
        return Altering(self.life)

    @cached_property
    def _trial(self) -> ops.Trial:
        life, ddl = self.life, self.life.ddl
        reaches = (m.reach(ddl, life.applied.tables[name]) for name in life.created for m in life.users(name))
        follows = tuple(move.follow(ddl) for move in life.moves)
        if not ddl.alters:
            return ops.Trial(follows, tuple(reaches), (), comment="Until finish, the new tables follow the old ones.")
        proofs = (
            ops.Proof(
                m.source.name,
                m.unproved(ddl, Places()),
                checks.misfit(m),
                partial(m.fill, ddl),
                tuple(m.mend(ddl)),
                m in self._overtaken,
            )
            for m in life.moves
        )
        return ops.Trial(follows, tuple(reaches), self._altering.locked, tuple(proofs))

    @cached_property
    def _overtaken(self) -> list[Move]:
        """The changes whose proof a later one can undo as it catches up, by giving a shared entity its own values."""
        life = self.life
        shared = {move.source.name for name in life.created for move in life.users(name)[:-1]}
        return [move for move in life.moves if move.source.name in shared]

    def _on_trial(self, *operations: Operation) -> Sequence[Operation]:
        return operations if self.life.moves and self.life.ddl.follows else ()

    def _mark(self) -> Operation:
        return ops.Mark(comment="This table shows that the migration is applied.")

    def _trial_indexes(self, move: Move) -> tuple[Index, ...]:
        """Those that its source gains at `apply`."""
        name = move.source.name
        return Difference(self.life.pending.tables[name], self.life.applied.tables[name]).indexes

    # The steps

    def up(self, *, is_proved: bool = True) -> list[Operation]:
        life = self.life
        if life.ddl.alters:
            return list(self._up_online(is_proved=is_proved))
        if not life.ddl.follows:
            return list(self._whole(life.applied))
        indexes = Rebuilding(self._with_new_tables(life.applied), life.applied).objects()
        relied_on = checks.relied_on(life, life.pending, checks.PLAN_AGAIN)
        return [relied_on, self._mark(), *self._new_tables(life.applied), *indexes, *self._on_trial(self._trial)]

    def finish(self) -> list[Operation]:
        life = self.life
        if life.ddl.alters:
            return list(self._finish_online())
        rebuilding = Rebuilding(life.applied, life.finished)
        operations: list[Operation] = [
            checks.relied_on(life, life.applied, checks.UNDO_OR_REVERT, *rebuilding.expected())
        ]
        if life.ddl.follows:
            operations += headed("The trial ends.", [*self._on_trial(ops.EndTrial(self._trial)), ops.Unmark()])
            operations += (*self._proofs(Places(), catches_up=True), *checks.rules(life, Guard.NOTHING))
        else:
            operations.append(ops.Unmark())
        return [*operations, *rebuilding.operations(), rebuilding.result()]

    def up_and_finish(self) -> list[Operation]:
        """No trigger is needed where nothing else can write meanwhile, and one proof is enough anywhere."""
        if self.life.ddl.alters:
            return [*self.up(is_proved=False), *self.finish()]
        return list(self._whole(self.life.finished))

    def unfinish(self) -> list[Operation]:
        """From finished back to applied."""
        life = self.life
        if life.ddl.alters:
            return list(self._unfinish_online())
        rebuilding = Rebuilding(life.finished, life.applied)
        return [
            self._mark(),
            checks.relied_on(life, life.finished, checks.UNDO_FIRST, *self._to_be_dropped(life.finished, rebuilding)),
            *checks.nothing_left_behind(life, life.finished.places),
            *rebuilding.operations(),
            *self._on_trial(self._trial),
            rebuilding.result(is_marked=True),
        ]

    def down(self) -> list[Operation]:
        """From applied back to pending."""
        life = self.life
        if life.ddl.alters:
            return list(self._down_online())
        rebuilding = Rebuilding(life.applied, life.pending)
        return [
            checks.relied_on(life, life.applied, checks.UNDO_FIRST, *rebuilding.expected()),
            *(() if life.ddl.follows else checks.nothing_left_behind(life, life.applied.places)),
            *self._on_trial(ops.EndTrial(self._trial)),
            ops.Unmark(),
            *rebuilding.operations(),
            rebuilding.result(),
        ]

    def _to_be_dropped(self, stage: Stage, rebuilding: Rebuilding) -> list[ops.Expected]:
        """With the new tables, so that what was added to one stops a revert before its first part."""
        expected = list(rebuilding.expected())
        known = {each.table.name for each in expected}
        tables = (stage.defined[name] for name in self.life.created if name not in known)
        return [*expected, *(ops.Expected(t, t.column_names, t.column_names, True, True) for t in tables)]

    # Their parts

    def _with_new_tables(self, stage: Stage) -> Stage:
        """The old tables as they are, and the new ones with the indexes whose names are free."""
        life = self.life
        new = {name: stage.tables[name] for name in life.created}
        own = {name: replace(t, indexes=tuple(i for i in t.indexes if not i.sql)) for name, t in new.items()}
        return Stage(life.ddl, life.pending.tables | own)

    def _new_tables(self, stage: Stage) -> Iterator[Operation]:
        life, ddl, tables = self.life, self.life.ddl, self._with_new_tables(stage).tables
        for move in life.moves:
            for table in map(tables.__getitem__, move.created):
                yield ops.CreateTable(table, comment=_described(table))
                yield ops.Fill(table, move.forward(ddl, Places(), table.name))
                yield from (ops.CreateIndex(table, index) for index in table.indexes)
        yield from self._proofs(Places())

    def _proofs(self, places: Places, *, catches_up: bool = False) -> Iterator[ops.Refuse]:
        ddl = self.life.ddl
        for move in self.life.moves:
            yield from checks.is_sighted(ddl.equality, move)
            yield checks.proof(
                move, move.unproved(ddl, places), catch_up=(*move.fill(ddl), *move.mend(ddl)) if catches_up else ()
            )
        yield from (checks.proof(move, move.unproved(ddl, places)) for move in self._overtaken if catches_up)

    def _whole(self, goal: Stage) -> Iterator[Operation]:
        """From pending to a stage at which the columns have moved."""
        life = self.life
        ours = set(life.created)

        def is_free(table: Table) -> bool:  # of the tables that are about to be dropped
            keys = (key for key in table.foreign_keys if key.parent not in ours)
            return not any(
                key.parent in goal.names or (not life.ddl.drops_parents and key.parent in doomed) for key in keys
            )

        doomed = set(Rebuilding(life.pending, goal).replaced)
        moves = {name: move for move in life.moves for name in move.created}
        early = {n: t if is_free(t) else moves[n].on_trial(t) for n, t in goal.tables.items() if n in ours}
        middle = self._with_new_tables(Stage(life.ddl, early))
        rebuilding = Rebuilding(middle, goal)
        expected = (each for each in rebuilding.expected() if each.table.name not in ours)
        yield checks.relied_on(life, life.pending, checks.PLAN_AGAIN, *expected)
        yield from self._new_tables(middle)
        yield from checks.rules(life, Guard.NOTHING)
        yield from rebuilding.operations()
        yield from [self._mark()] * (goal is life.applied)
        yield rebuilding.result(is_marked=goal is life.applied)

    # Beside an application

    def _shared(self, table: TableName, *, has_policy: bool) -> Operation:
        """With the policy, a role sees the rows of a new table that its own lead to."""
        users = self.life.users(table)
        uses = (move.is_used(self.life.ddl, Places(is_assigned=True), table, by_old_rows=False) for move in users)
        return ops.ShareAccess(table, tuple(m.source.name for m in users), sql.any_of(uses) if has_policy else None)

    def _guarded(self, *, at_finish: bool) -> list[TableName]:
        """The new tables that get a policy at one step. It must wait for the surrogates that a source gains."""
        life = self.life
        return [
            name
            for name in life.created
            if any("ROW LEVEL SECURITY" in move.source.options for move in life.users(name))
            and any(move.assignments(life.ddl, "NEW") for move in life.users(name)) == at_finish
        ]

    def _without_policies(self, tables: Iterable[TableName]) -> Iterator[Operation]:
        return (ops.Run(f"DROP POLICY IF EXISTS visible ON {self.life.ddl.table_name(name)}") for name in tables)

    def _begin_trial(self) -> Iterator[Operation]:
        owners = tuple(dict.fromkeys(change.source.name for change in self.life.changes))
        yield self._mark()
        yield ops.ShareAccess(self.life.ddl.work_table, owners[:1], is_private=True)

    def _up_online(self, *, is_proved: bool) -> Iterator[Operation]:
        life, ddl = self.life, self.life.ddl
        relied_on = checks.relied_on(life, life.pending, checks.PLAN_AGAIN)
        yield replace(relied_on, tables=(*relied_on.tables, *self._altering.gained()))
        tables = [life.applied.tables[name] for name in life.created]
        beginning = list(self._begin_trial())
        for table in tables:
            beginning += (ops.CreateTable(table), *(ops.CreateIndex(table, index) for index in table.indexes))
        beginning += (self._shared(name, has_policy=name in self._guarded(at_finish=False)) for name in life.created)
        sources = tuple(dict.fromkeys(change.source.name for change in life.changes))
        about = "Create the new tables, empty, with all that keeps them following the old ones."
        yield Phase((*beginning, *self._on_trial(self._trial)), sources, Done(Sign.BEGUN), comment=about)
        for move in life.moves:
            name = move.source.name
            yield ops.InBatches(name, comment=f"Fill the new tables from {name}, in batches.")
            yield from (ops.CreateIndex(move.source, index, concurrently=True) for index in self._trial_indexes(move))
        if tables:
            yield ops.Run(f"ANALYZE {', '.join(ddl.table_name(table.name) for table in tables)}")
        yield from self._on_trial(ops.Prove()) if is_proved else ()
        yield ops.Mark("applied")

    def _finish_online(self) -> Iterator[Operation]:
        life, ddl, altering = self.life, self.life.ddl, self._altering
        places = Places(is_assigned=True)
        steps: list[Operation] = [
            checks.relied_on(life, life.applied, checks.UNDO_OR_REVERT, *altering.dropped_columns()),
            *checks.rules(life, Guard.NOTHING, Guard.KEY),
        ]
        steps += altering.prepare()
        policies = (self._shared(name, has_policy=True) for name in self._guarded(at_finish=True))
        switch = (*self._on_trial(ops.EndTrial(self._trial)), *policies, *altering.switch(), ops.Mark("finished"))
        if life.moves:
            suspects = {move.source.name: move.suspects(ddl, places, ddl.written) for move in life.moves}
            steps.append(ops.Switch(suspects, altering.locked, switch))
        else:
            steps.append(Phase(switch, tuple(dict.fromkeys(change.source.name for change in life.changes))))
        yield ops.Refuse(ddl.is_unapplied(), "this migration is not applied, or is finished; see unjoin status")
        yield Phase(tuple(steps), unless=Done(Sign.SWITCHED))
        about = "Check the new foreign keys, which stops no write."
        yield Phase((*altering.validate(), ops.Unmark()), unless=Done(Sign.ON_TRIAL), comment=about)

    def _unfinish_online(self) -> Iterator[Operation]:
        life, altering, stage = self.life, self._altering, self.life.finished
        guards = [
            checks.relied_on(life, stage, checks.UNDO_FIRST, *altering.dropped_tables(), *altering.remainders()),
            *checks.nothing_left_behind(life, stage.places),
        ]
        names = [*(change.source.name for change in life.changes), *life.created]
        locked = tuple(dict.fromkeys(stage.names.get(name, name) for name in names if name in stage.tables))
        restoring = (
            ops.Run(f"LOCK {', '.join(map(life.ddl.table_name, locked))} IN ACCESS EXCLUSIVE MODE"),
            *guards[1:],
            ops.Unmark(if_exists=True),
            *self._begin_trial(),
            *self._without_policies(self._guarded(at_finish=True)),
            *altering.restore(),
            *self._on_trial(self._trial, ops.Prove()),
            ops.Mark("applied"),
        )
        about = "Bring the columns back. This rewrites their tables, and locks them meanwhile."
        yield Phase((guards[0], Phase(restoring, locked, comment=about)), unless=Done(Sign.ON_TRIAL))

    def _down_online(self) -> Iterator[Operation]:
        life, ddl, altering = self.life, self.life.ddl, self._altering
        yield replace(checks.relied_on(life, life.applied, checks.UNDO_FIRST, *altering.dropped_tables()), split=())
        gained = (
            TableName(index.name, move.source.name.schema) for move in life.moves for index in self._trial_indexes(move)
        )
        locked = tuple(dict.fromkeys([*(change.source.name for change in life.changes), *life.created]))
        dropping = (
            *self._on_trial(ops.EndTrial(self._trial)),
            *checks.nothing_left_behind(life, Places(), only_if=ddl.was_written_directly),
            *altering.undo_gains(),
            *(ops.Drop("INDEX", name, if_exists=True) for name in gained),
            *self._without_policies(self._guarded(at_finish=False)),
            *(ops.Drop("TABLE", name) for name in reversed(life.created)),
            ops.Unmark(),
        )
        yield Phase(dropping, locked, comment="The old tables have every row, so the new ones can go.")

    # Without a trial

    def beside(self) -> Iterator[Operation]:
        """Build the new tables and the view beside each source, where nothing can be undone."""
        ddl, stage = self.life.ddl, self.life.finished
        for move, view in stage.flat_views:
            places = self._beside(move)
            for name in (*move.created, *[move.source.name] * bool(move.lineage.main)):
                table = stage.defined[name]
                yield ops.Fill(table, move.forward(ddl, places, name), comment=_described(table))
            yield checks.proof(move, move.unproved(ddl, places), "drop the new tables and plan again")
            yield ops.CreateView(
                view, move.backward(ddl, places), comment=f"A view with the rows of {move.source.name}."
            )

    def _beside(self, move: Move) -> Places:
        return replace(self.life.finished.places, old={move.source.name: sql.table(move.source.name)})

    def not_beside(self) -> Iterator[Operation]:
        stage = self.life.finished
        for move in stage.moves:
            yield checks.proof(move, move.unproved(self.life.ddl, self._beside(move)), "dropping them could lose rows")
        drops = [ops.Drop("VIEW", view.name, if_exists=True) for _, view in stage.flat_views]
        drops += (ops.Drop("TABLE", name) for name in (*stage.names.values(), *self.life.created))
        yield from headed("The sources have every row, so the new tables can go.", drops)

    def copy(self, originals: Mapping[TableName, exp.Table], is_empty: bool) -> list[Operation]:
        """Fill a new database from the old one, or else drop what changes from a copy of it and fill that again."""
        life, ddl, goal = self.life, self.life.ddl, self.life.finished
        start = Stage(ddl, {n: t for n, t in life.pending.tables.items() if not is_empty})
        rebuilding = Rebuilding(start, goal)
        operations = rebuilding.clearing()
        places, moves = replace(goal.places, old=originals), {move.source.name: move for move in life.moves}
        makers = {name: move.source.name for move in life.moves for name in move.created}
        parents: dict[TableName, list[TableName]] = {}
        for name in rebuilding.built:
            own = (makers.get(key.parent, key.parent) for key in goal.tables[name].foreign_keys)
            parents.setdefault(makers.get(name, name), []).extend(own)
        for move in life.moves:
            parents[move.source.name] += (makers.get(name, name) for name in move.used)
        for name in parents_first(parents):
            operations += self._copied(name, moves.get(name), places)
        operations += (each for each in rebuilding.objects() if not isinstance(each, ops.CreateIndex))
        for move in life.moves:
            shares = self._shares(move)
            operations += (checks.proof(move, move.unproved(ddl, places, share), "plan again") for share in shares)
        return [*operations, *checks.rules(life, Guard.NOTHING, originals=originals)]

    def _copied(self, name: TableName, move: Move | None, places: Places) -> Iterator[Operation]:
        ddl, goal, old, alias = self.life.ddl, self.life.finished, self.life.pending.tables[name], alias_of(name)
        names = [each for each in (*(move.created if move else ()), name) if each in goal.defined]
        yield from (ops.CreateTable(goal.defined[each]) for each in names)
        if move:
            fills = move.copies(ddl, places, goal.defined)
        else:
            columns = (sql.column(column.name, alias) for column in old.columns if not column.generated)
            fills = iter(
                [ops.Fill(goal.defined[name], sql.rows_of(sql.located(places.old[name], alias), None, *columns), old)]
            )
        for operation in fills:
            if isinstance(operation, ops.Fill) and operation.origin and (hidden := ddl.hidden_id(old, operation.table)):
                rows = operation.rows
                rows.set("expressions", [sql.column(hidden, rows.args["from_"].this.alias_or_name), *rows.expressions])
            yield operation
            if isinstance(operation, ops.Fill):
                yield from (ops.CreateIndex(operation.table, index) for index in operation.table.indexes)
        if name in goal.defined:
            yield from (
                each for part in ddl.hand_over(old, goal.defined[name].name, places.old[name].db) for each in part
            )
        if not move:
            ours, theirs = (sql.count_of(each) for each in (sql.table(name), places.old[name].copy()))
            yield ops.Refuse(sql.filtered(sql.select(sql.literal(1)), ours.neq(theirs)), f"{name} could not be copied")

    def _shares(self, move: Move) -> Iterable[Condition | None]:
        """Two halves by row id, where the engine runs a query on one thread."""
        ddl, source = self.life.ddl, move.source
        row_id = ddl.row_id(source, "t") if ddl.keeps_row_ids and move.lineage.main else None
        if row_id is None or ddl.engine.count(source) < _SHARED_FROM:
            return [None]
        ends = (sql.rows_of(sql.table(source.name, "t"), None, end(this=row_id.copy())) for end in (exp.Min, exp.Max))
        middle = sum(map(ddl.engine.scalar, ends)) // 2
        return [
            lambda alias: sql.column(row_id.name, alias) <= middle,
            lambda alias: sql.column(row_id.name, alias) > middle,
        ]


def _described(table: Table) -> str:
    key = next((key for key in table.keys if key != table.column_names[:1] or len(table.keys) == 1), ())
    return f"{table.name}: one row for each {listed(key)}." if key else f"The new table {table.name}."
