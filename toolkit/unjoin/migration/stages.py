"""The catalog at each stage of a migration's life, as typed values."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from unjoin.changes import Change, Move, Places, Tables
from unjoin.changes.base import Rule
from unjoin.engines.ddl import Ddl
from unjoin.schema import Table, TableName
from unjoin.schema.lineage import Carried, Fate, blocking
from unjoin.sql import table as table_of


@dataclass(frozen=True)
class Stage:
    ddl: Ddl
    tables: Tables
    """Under the names that they had at planning, as are the parents of their foreign keys."""
    moves: tuple[Move, ...] = ()
    """Those whose columns have left their sources."""

    @cached_property
    def names(self) -> Mapping[TableName, TableName]:
        """The tables that have another name by now."""
        lineages = (move.lineage for move in self.moves)
        return {each.source.name: each.main for each in lineages if each.main and each.main != each.source.name}

    @cached_property
    def move_of(self) -> Mapping[TableName, Move]:
        return {move.source.name: move for move in self.moves}

    @cached_property
    def places(self) -> Places:
        return Places(new={name: table_of(now) for name, now in self.names.items()}, is_assigned=True)

    @cached_property
    def defined(self) -> Tables:
        """The tables as the database would have them, found by their old names."""

        def is_concerned(table: Table) -> bool:
            return table.name in self.names or any(key.parent in self.names for key in table.foreign_keys)

        tables = {name: self.ddl.renamed(t, self.names) if is_concerned(t) else t for name, t in self.tables.items()}
        return self.ddl.with_cascades(tables, is_finished=bool(self.moves))

    @cached_property
    def flat_views(self) -> tuple[tuple[Move, Table], ...]:
        return tuple((move, _flat(move)) for move in self.moves if move.lineage.moved)

    @cached_property
    def catalog(self) -> Tables:
        """Everything, by the name that it has now."""
        ddl = self.ddl
        views = (replace(v, sql=ddl.view_definition(v.name, m.backward(ddl, self.places))) for m, v in self.flat_views)
        return {table.name: table for table in (*self.defined.values(), *views)}

    def with_views_named(self, rename: Callable[[Move], Move], pending: "Stage", changes: Sequence[Change]) -> "Stage":
        """The same tables, with the views and triggers that they need if each old name is on its view."""
        stage = pending
        for change in changes:
            stage = stage.after(rename(change)).stage if isinstance(change, Move) else stage
        own = {
            name: replace(t, triggers=stage.tables[name].triggers)
            for name, t in self.tables.items()
            if t.type == "table"
        }
        return Stage(self.ddl, stage.tables | own, stage.moves)

    def after(self, change: Change) -> "Transition":
        """The stage that follows a change, and the fate of each object that it concerns."""
        ddl, tables, source = self.ddl, dict(self.tables), change.source
        if source.type != "table":
            kind = "view" if source.type == "view" else "virtual table"
            return Transition(self, (blocking(kind, source.name, "is not an ordinary table"),), ())
        fates = list(change.after(ddl, tables))
        changed = _changed(self.tables, tables)
        if isinstance(change, Move) and change.lineage.moved:
            fates += ddl.carry(tables, change.lineage, partial(change.lookup, ddl))
        stage = Stage(ddl, tables, (*self.moves, change) if isinstance(change, Move) else self.moves)
        renamed = {name for name in stage.names if name not in self.names}
        children = (t.name for t in tables.values() if renamed and any(key.parent in renamed for key in t.foreign_keys))
        is_rebuilt = not ddl.alters and change.alters_table
        concerned = changed if ddl.alters else (*changed, *children) if is_rebuilt else ()
        fates += ddl.obstacles(tables, tuple(dict.fromkeys(concerned)))
        return Transition(stage, tuple(dict.fromkeys(fates)), tuple(ddl.limits(self.tables, tables, changed)))


@dataclass(frozen=True)
class Transition:
    stage: Stage
    fates: tuple[Carried, ...]
    limits: tuple[str, ...]

    @cached_property
    def obstacles(self) -> tuple[Carried, ...]:
        return tuple(each for each in self.fates if each.fate is Fate.BLOCKING)


@dataclass(frozen=True)
class Life:
    """A migration's changes, and the stages that they take a database through."""

    changes: tuple[Change, ...]
    pending: Stage
    finished: Stage
    at_once: Stage | None = None
    """Where nothing follows an old table: the whole change, with each old name on its view."""

    @property
    def ddl(self) -> Ddl:
        return self.pending.ddl

    @property
    def moves(self) -> tuple[Move, ...]:
        return self.finished.moves

    @property
    def sources(self) -> tuple[TableName, ...]:
        """The old tables that change."""
        return tuple(dict.fromkeys(change.source.name for change in self.changes))

    @cached_property
    def applied(self) -> Stage:
        return self.at_once or Stage(self.ddl, dict(self._on_trial()))

    def _on_trial(self) -> Iterator[tuple[TableName, Table]]:
        old, new = self.pending.tables, self.finished.tables
        yield from old.items()
        for move in self.moves:
            name = move.source.name
            yield name, move.source_on_trial(self.ddl, old[name], new.get(name))
            yield from ((each, move.on_trial(new[each])) for each in move.created)

    def users(self, table: TableName) -> Sequence[Move]:
        """The changes whose old rows are read from a table."""
        return self._users.get(table, ())

    @cached_property
    def _users(self) -> dict[TableName, list[Move]]:
        users: dict[TableName, list[Move]] = {}
        for move in self.moves:
            for table in move.used:
                users.setdefault(table, []).append(move)
        return users

    @property
    def created(self) -> list[TableName]:
        """Parents first."""
        return [name for move in self.moves for name in move.created]

    @cached_property
    def rules(self) -> list[tuple[Change, Rule]]:
        """Several scripts share these, so their queries must not be changed."""
        return [(change, rule) for change in self.changes for rule in change.rules(self.ddl)]

    @cached_property
    def rules_once_built(self) -> list[Rule]:
        return [change.once_built(rule, self.ddl, self.finished.tables) for change, rule in self.rules]


def _changed(before: Tables, after: Tables) -> tuple[TableName, ...]:
    """In their order. Tables are found by identity, since to look each name up would make a long plan slow."""
    same = set(map(id, before.values())).intersection(map(id, after.values()))
    return tuple(dict.fromkeys(name for each in (before, after) for name, t in each.items() if id(t) not in same))


def _flat(move: Move) -> Table:
    lineage = move.lineage
    columns = tuple(column for column in lineage.source.columns if column.name not in lineage.dropped)
    return Table(lineage.flat, columns, "view", comment=lineage.source.comment)


def has_same_definition(one: Table, other: Table) -> bool:
    """Indexes and triggers apart."""
    bare: Iterable[Table] = (replace(t, indexes=(), triggers=(), origin="") for t in (one, other))
    return one is other or len(set(bare)) == 1
