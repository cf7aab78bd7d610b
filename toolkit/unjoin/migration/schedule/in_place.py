"""The order where each step is one transaction, and a table is changed by building it again."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from unjoin.changes import Places
from unjoin.changes.base import Guard
from unjoin.engines.ddl.script import headed
from unjoin.migration import checks
from unjoin.migration.rebuilding import Rebuilding
from unjoin.migration.schedule.base import Schedule, described
from unjoin.migration.schedule.ordering import with_parents_first
from unjoin.migration.stages import Stage
from unjoin.schema import Table
from unjoin.sql import operations as ops
from unjoin.sql.operations import Operation


class InPlace(Schedule):
    def up(self) -> list[Operation]:
        life = self.life
        if not life.ddl.follows:
            return list(self._whole(life.applied))
        indexes = Rebuilding(self._with_new_tables(life.applied), life.applied).objects()
        relied_on = checks.relied_on(life, life.pending, checks.PLAN_AGAIN)
        return [relied_on, self._mark(), *self._new_tables(life.applied), *indexes, *self._begin_trial()]

    def finish(self) -> list[Operation]:
        life = self.life
        rebuilding = Rebuilding(life.applied, life.finished)
        operations: list[Operation] = [
            checks.relied_on(life, life.applied, checks.UNDO_OR_REVERT, *rebuilding.expected())
        ]
        if life.ddl.follows:
            operations += headed("The trial ends.", [*self._on_trial(ops.EndTrial(self._trial)), ops.Unmark()])
            operations += self._proofs(Places(), catches_up=True)
            operations += checks.rules(life, Guard.NOTHING, on_trial=True)
        else:
            operations.append(ops.Unmark())
        return [*operations, *rebuilding.operations(), rebuilding.result()]

    def up_and_finish(self) -> Iterator[Operation]:
        """No trigger is needed, since nothing else can write meanwhile."""
        return self._whole(self.life.finished)

    def unfinish(self) -> list[Operation]:
        life = self.life
        rebuilding = Rebuilding(life.finished, life.applied)
        return [
            self._mark(),
            checks.relied_on(life, life.finished, checks.UNDO_FIRST, *self._to_be_dropped(life.finished, rebuilding)),
            *checks.nothing_left_behind(life, life.finished.places),
            *rebuilding.operations(),
            *self._begin_trial(),
            rebuilding.result(is_marked=True),
        ]

    def down(self) -> list[Operation]:
        return self._down(self.life.applied, *self._on_trial(ops.EndTrial(self._trial)), ops.Unmark())

    def down_from_finished(self) -> list[Operation]:
        """Where `apply` makes the whole change, `unfinish` builds tables that `down` would at once build again."""
        return [] if self.life.ddl.follows else self._down(self.life.finished)

    def _down(self, start: Stage, *ending: Operation) -> list[Operation]:
        life = self.life
        rebuilding = Rebuilding(start, life.pending)
        return [
            checks.relied_on(life, start, checks.UNDO_FIRST, *rebuilding.expected()),
            *(() if life.ddl.follows else checks.nothing_left_behind(life, start.places)),
            *ending,
            *rebuilding.operations(),
            rebuilding.result(),
        ]

    def _begin_trial(self) -> Sequence[Operation]:
        return self._on_trial(replace(self._trial, comment="Until finish, the new tables follow the old ones."))

    def _to_be_dropped(self, stage: Stage, rebuilding: Rebuilding) -> list[ops.Expected]:
        """With the new tables, so that what was added to one stops a revert before its first part."""
        expected = list(rebuilding.expected())
        known = {each.table.name for each in expected}
        tables = (stage.defined[name] for name in self.life.created if name not in known)
        return [*expected, *(ops.Expected(t, t.column_names, t.column_names, True, True) for t in tables)]

    def _with_new_tables(self, stage: Stage) -> Stage:
        """The old tables as they are, and the new ones with the indexes whose names are free."""
        life = self.life
        new = {name: stage.tables[name] for name in life.created}
        own = {name: replace(t, indexes=tuple(i for i in t.indexes if not i.sql)) for name, t in new.items()}
        return Stage(life.ddl, life.pending.tables | own)

    def _new_tables(self, stage: Stage) -> Iterator[Operation]:
        building = self._building(stage)
        yield from building if self.life.ddl.drops_parents else with_parents_first(building)
        yield from self._proofs(Places())

    def _building(self, stage: Stage) -> Iterator[Operation]:
        life, ddl, tables = self.life, self.life.ddl, self._with_new_tables(stage).tables
        for move in life.moves:
            for name in move.used:
                if name in move.created:
                    table = tables[name]
                    yield ops.CreateTable(table, comment=described(table))
                    yield ops.Fill(table, move.forward(ddl, Places(), name))
                    yield from (ops.CreateIndex(table, index) for index in table.indexes)
                yield from map(ops.Run, move.additions(ddl, Places(), name))

    def _proofs(self, places: Places, *, catches_up: bool = False) -> Iterator[ops.Refuse]:
        ddl = self.life.ddl
        for move in self.life.moves:
            yield from checks.is_sighted(ddl.equality, move)
            yield checks.proof(move, move.unproved(ddl, places), catch_up=move.catch_up(ddl) if catches_up else ())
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
        parents = {key.parent for name in ours for key in goal.tables[name].foreign_keys}
        for name in () if life.ddl.drops_parents else {name for m in life.moves for name in m.children} - parents:
            early[name] = replace(early[name], primary_key=None)  # it is built again, and hash joins need no index
        middle = self._with_new_tables(Stage(life.ddl, early))
        rebuilding = Rebuilding(middle, goal)
        expected = (each for each in rebuilding.expected() if each.table.name not in ours)
        yield checks.relied_on(life, life.pending, checks.PLAN_AGAIN, *expected)
        yield from self._new_tables(middle)
        yield from checks.rules(life, Guard.NOTHING)
        yield from rebuilding.operations()
        yield from [self._mark()] * (goal is life.applied)
        yield rebuilding.result(is_marked=goal is life.applied)
