"""The order beside a running application, where tables are altered and every strong lock is brief."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from unjoin import sql
from unjoin.changes import Move, Places
from unjoin.changes.base import Guard
from unjoin.migration import checks
from unjoin.migration.altering import Altering, Difference
from unjoin.migration.schedule.base import Schedule
from unjoin.schema import Index, TableName
from unjoin.sql import operations as ops
from unjoin.sql.operations import Done, Operation, Phase, PhaseSign


class Online(Schedule):
    def up(self, *, is_proved: bool = True) -> Iterator[Operation]:
        life, ddl = self.life, self.life.ddl
        relied_on = checks.relied_on(life, life.pending, checks.PLAN_AGAIN)
        yield replace(relied_on, tables=(*relied_on.tables, *self._altering.gained()))
        tables = [life.applied.tables[name] for name in life.created]
        beginning = list(self._begin_trial())
        for table in tables:
            beginning += (ops.CreateTable(table), *(ops.CreateIndex(table, index) for index in table.indexes))
        beginning += (self._shared(name, has_policy=name in self._guarded(at_finish=False)) for name in life.created)
        about = "Create the new tables, empty, with all that keeps them following the old ones."
        yield Phase((*beginning, *self._on_trial(self._trial)), life.sources, Done(PhaseSign.BEGUN), comment=about)
        for move in life.moves:
            name = move.source.name
            yield ops.InBatches(name, comment=f"Fill the new tables from {name}, in batches.")
            yield from (ops.CreateIndex(move.source, index, concurrently=True) for index in self._trial_indexes(move))
        if tables:
            yield ops.Run(f"ANALYZE {', '.join(ddl.table_name(table.name) for table in tables)}")
        yield from self._on_trial(ops.Prove()) if is_proved else ()
        yield ops.Mark("applied")

    def finish(self) -> Iterator[Operation]:
        life, ddl, altering = self.life, self.life.ddl, self._altering
        places = Places(is_assigned=True)
        steps: list[Operation] = [
            checks.relied_on(life, life.applied, checks.UNDO_OR_REVERT, *altering.dropped_columns()),
            *checks.rules(life, Guard.NOTHING, Guard.KEY, on_trial=True),
        ]
        steps += altering.prepare()
        policies = (self._shared(name, has_policy=True) for name in self._guarded(at_finish=True))
        switch = (*self._on_trial(ops.EndTrial(self._trial)), *policies, *altering.switch(), ops.Mark("finished"))
        if life.moves:
            suspects = {move.source.name: move.suspects(ddl, places, ddl.written) for move in life.moves}
            steps.append(ops.Switch(suspects, altering.locked, switch))
        else:
            steps.append(Phase(switch, life.sources))
        yield ops.Refuse(ddl.is_unapplied(), "this migration is not applied, or is finished; see unjoin status")
        yield Phase(tuple(steps), unless=Done(PhaseSign.SWITCHED))
        about = "Check the new foreign keys, which stops no write."
        yield Phase((*altering.validate(), ops.Unmark()), unless=Done(PhaseSign.UNSWITCHED), comment=about)

    def up_and_finish(self) -> list[Operation]:
        return [*self.up(is_proved=False), *self.finish()]

    def unfinish(self) -> Iterator[Operation]:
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
            *self._on_trial(self._trial, ops.Prove(is_locked=True)),
            ops.Mark("applied"),
        )
        about = "Bring the columns back. This rewrites their tables, and locks them meanwhile."
        yield Phase(
            (guards[0], *altering.reindex(), Phase(restoring, locked, comment=about)), unless=Done(PhaseSign.ON_TRIAL)
        )

    def down(self) -> Iterator[Operation]:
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

    @cached_property
    def _altering(self) -> Altering:
        return Altering(self.life)

    @cached_property
    def _trial(self) -> ops.Trial:
        ddl = self.life.ddl
        proofs = (
            ops.Proof(
                m.source.name,
                m.unproved(ddl, Places()),
                checks.misfit(m),
                partial(m.fill, ddl),
                partial(m.catch_up if _is_stepwise(m) else m.mend, ddl),
                m in self._overtaken,
                _is_stepwise(m),
                m.extracted,
            )
            for m in self.life.moves
        )
        trial, applied = super()._trial, self.life.applied.tables
        follows = (replace(each, source=applied[each.source.name]) for each in trial.follows)  # with their new indexes
        return replace(trial, follows=tuple(follows), watched=self._altering.locked, proofs=tuple(proofs))

    def _trial_indexes(self, move: Move) -> tuple[Index, ...]:
        """Those that its source gains at `apply`."""
        name = move.source.name
        return Difference(self.life.pending.tables[name], self.life.applied.tables[name]).indexes

    def _shared(self, table: TableName, *, has_policy: bool) -> Operation:
        """With the policy, a role sees the rows of a new table that its own lead to."""
        users = self.life.users(table)
        uses = (move.is_used(self.life.ddl, Places(is_assigned=True), table, by_old_rows=False) for move in users)
        sources, visible = tuple(move.source.name for move in users), sql.any_of(uses) if has_policy else None
        return ops.ShareAccess(table, sources, visible, has_old_columns=all(m.has_old_columns(table) for m in users))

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
        yield self._mark()
        yield ops.ShareAccess(self.life.ddl.work_table, self.life.sources[:1], is_private=True)


def _is_stepwise(move: Move) -> bool:
    """Whether it has children, and a proof that names the rows whose children are wrong. That of an MVD does not."""
    return bool(move.children and move.lineage.main)
