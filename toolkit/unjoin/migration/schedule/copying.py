"""The order for a finished copy, whose rows are read from the old database."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from unjoin import sql
from unjoin.changes import Move, Places
from unjoin.changes.base import Condition, Guard, alias_of
from unjoin.migration import checks
from unjoin.migration.rebuilding import Rebuilding, parents_first
from unjoin.migration.schedule.ordering import with_parents_first
from unjoin.migration.stages import Life, Stage
from unjoin.schema import TableName
from unjoin.sql import operations as ops
from unjoin.sql.operations import Operation

_SHARED_FROM = 50_000
"""The rows from which the proof of a copy is worth sharing between two threads."""


@dataclass(frozen=True)
class Copying:
    life: Life

    def operations(self, originals: Mapping[TableName, exp.Table], is_empty: bool) -> list[Operation]:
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
        copies = (each for name in parents_first(parents) for each in self._copied(name, moves.get(name), places))
        operations += copies if ddl.drops_parents else with_parents_first(copies)
        indexed = {goal.defined[name].name for name in rebuilding.built}
        operations += (
            o for o in rebuilding.objects() if not (isinstance(o, ops.CreateIndex) and o.table.name in indexed)
        )
        for move in life.moves:
            shares = self._shares(move)
            operations += (checks.proof(move, move.unproved(ddl, places, share), "plan again") for share in shares)
        return [*operations, *checks.rules(life, Guard.NOTHING, originals=originals)]

    def _copied(self, name: TableName, move: Move | None, places: Places) -> Iterator[Operation]:
        ddl, goal, old, alias = self.life.ddl, self.life.finished, self.life.pending.tables[name], alias_of(name)
        names = [each for each in (*(move.created if move else ()), name) if each in goal.defined]
        parents = {each: [key.parent for key in goal.tables[each].foreign_keys] for each in names}
        yield from (ops.CreateTable(goal.defined[each], comment=f"Create {each}.") for each in parents_first(parents))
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
            yield replace(operation, comment=f"Copy the rows of {name}.")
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
