"""The change itself, which hands each question to the module that answers it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Change, Condition, Move, Places, Rule, Tables, alias_of, indexed
from unjoin.changes.reshape import following, placement
from unjoin.changes.reshape.checks import Checks
from unjoin.changes.reshape.exceptions import Exceptions
from unjoin.changes.reshape.levels import Child, Level, converted, rows_at
from unjoin.changes.reshape.rebuilding import rebuilt
from unjoin.changes.split import Split
from unjoin.changes.split.queries import Queries, row
from unjoin.changes.steps import CellStep
from unjoin.schema import Table, TableName
from unjoin.schema.lineage import Carried, Lineage
from unjoin.sql.dialect import Dialect, Written
from unjoin.sql.operations import Fill, Follow, Operation, Reach
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class Reshape(Move):
    kind = "reshape"
    level: Level
    exceptions: Exceptions | None = None

    @cached_property
    def lineage(self) -> Lineage:
        split, gone = self.level.split, {*self.level.rebuilt, *self.level.split.layout.moved}
        moved = tuple(name for name in self.source.column_names if name in gone)
        return replace(split.lineage, source=self.source, moved=moved, retyped=self.level.retyped)

    @property
    def parts(self) -> tuple[Change | CellStep, ...]:
        parts: list[Change | CellStep] = []
        for level in self.level.walk():
            parts += (*level.steps, *[level.split] * bool(level.split.used))
        return tuple(parts)

    @cached_property
    def _splits(self) -> dict[TableName, Split]:
        """For each entity, the first split that refers to it."""
        return {name: level.split for level in reversed(list(self.level.walk())) for name in level.split.used}

    @cached_property
    def _children(self) -> dict[TableName, tuple[Level, Child]]:
        return {child.name: (level, child) for level in self.level.walk() for child in level.children}

    @cached_property
    def created(self) -> tuple[TableName, ...]:
        names = (name for level in self.level.walk() for name in (*level.split.created, level.source.name))
        return tuple(name for name in (*names, *self._last) if name != self.source.name)

    @property
    def _last(self) -> tuple[TableName, ...]:
        return (self.exceptions.name,) if self.exceptions else ()

    @cached_property
    def used(self) -> tuple[TableName, ...]:
        names = (name for level in self.level.walk() for name in (*level.split.used, level.source.name))
        return tuple(name for name in dict.fromkeys([*names, *self._last]) if name != self.source.name)

    @property
    def children(self) -> tuple[TableName, ...]:
        return (*(child.name for child in self.level.children), *self._last)

    @property
    def extracted(self) -> tuple[TableName, ...]:
        own = (child for child in self.level.children if not self.level.is_shared(child))
        return tuple(each.source.name for child in own for each in child.level.walk())

    def has_old_columns(self, table: TableName) -> bool:
        return table in self.level.split.used

    @property
    def spare_name(self) -> TableName | None:
        return self.level.split.spare_name

    def named(self, main: TableName | None, flat: TableName) -> "Reshape":
        return replace(self, level=replace(self.level, split=self.level.split.named(main, flat)))

    def after(self, dialect: Dialect, tables: Tables) -> Iterator[Carried]:
        return placement.place(dialect, self.level, self.exceptions, tables)

    def on_trial(self, table: Table) -> Table:
        if table.name in self._splits:
            return self._splits[table.name].on_trial(table)
        key = table.keys[0]
        columns = tuple(column if column.name in key else replace(column, not_null=False) for column in table.columns)
        return replace(table, columns=columns, uniques=(), foreign_keys=())

    def source_on_trial(self, dialect: Dialect, table: Table, finished: Table | None) -> Table:
        level = self.level
        table = table if level.conversions else level.split.source_on_trial(dialect, table, finished)
        is_stored = level.key == level.origins(level.key) and not dialect.takes_new_writes
        voters = (each.part for each in level.split.layout.entities if each.part.odd)
        own = [(part.key, not part.enforceable) for part in voters if part.key == level.origins(part.key)]
        return indexed(dialect, table, table, [*[(level.key, False)] * is_stored, *own])

    def relies_on(self) -> Iterator[tuple[TableName, Columns]]:
        own = (name for table, columns in self.level.split.relies_on() if table == self.source.name for name in columns)
        yield self.source.name, self.level.origins([*own, *self.level.key, *self.level.rebuilt])
        for level in self.level.walk():
            yield from (each for each in level.split.relies_on() if each[0] not in (self.source.name, *self.created))

    def _checks(self, dialect: Dialect) -> Checks:
        return Checks(dialect, self.level, self.exceptions)

    def rules(self, dialect: Dialect) -> Iterator[Rule]:
        return self._checks(dialect).rules()

    def _at(self, dialect: Dialect, places: Places, share: Condition | None = None) -> Level:
        place = places.old.get(self.source.name)
        return self.level.over(dialect, rows_at(dialect, self.source, place, share)) if place or share else self.level

    def forward(self, dialect: Dialect, places: Places, table: TableName) -> exp.Select:
        level = self._at(dialect, places)
        if table in self._last:
            return list(following.owned(dialect, level, self.exceptions))[-1].rows
        split = next(each.split for each in level.walk() if table in (each.source.name, *each.split.created))
        return split.forward(dialect, replace(places, old={}), table)

    def additions(self, dialect: Dialect, places: Places, table: TableName) -> Iterator[exp.Expr]:
        for split in (level.split for level in self._at(dialect, places).walk() if table in level.split.used):
            yield from split.additions(dialect, replace(places, old={}), table)

    def copies(self, dialect: Dialect, places: Places, tables: Tables) -> Iterator[Operation]:
        level = self._at(dialect, places)
        for operation in level.split.copies(dialect, replace(places, old={}), tables):
            yield (
                replace(operation, origin=self.source)
                if isinstance(operation, Fill) and operation.origin
                else operation
            )
        for each in (each for child in level.children for each in child.level.walk()):
            yield from (_as_new(operation) for operation in each.split.copies(dialect, Places(), tables))
        yield from (Fill(tables[name], self.forward(dialect, places, name)) for name in self._last)

    def backward(self, dialect: Dialect, places: Places) -> exp.Select:
        return self._checks(dialect).backward(places)

    def unproved(self, dialect: Dialect, places: Places, share: Condition | None = None) -> exp.Select:
        if not self.level.split.layout.main:
            return self._checks(dialect).counted(places)
        if self.source.name in places.old:
            return self._checks(dialect).paired(places, share)
        return self._checks(dialect).looked_up(places, self.lineage.moved)

    def suspects(self, dialect: Dialect, places: Places, written: Written) -> exp.Expr:
        return self._checks(dialect).suspects(places, written)

    def fill(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        yield from self.level.split.fill(dialect, share)
        yield from following.fill(dialect, self._at(dialect, Places(), share), self.exceptions)

    def mend(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        yield from self.level.split.mend(dialect)
        yield from following.mend(dialect, self.level, self.exceptions, share and self._at(dialect, Places(), share))

    def catch_up(self, dialect: Dialect, share: Condition | None = None) -> Iterator[exp.Expr]:
        """Mending a child adds its rows too."""
        yield from self.level.split.fill(dialect, share)
        yield from self.mend(dialect, share)

    def merge(self, dialect: Dialect) -> Iterator[exp.Expr]:
        return self.level.split.merge(dialect)

    def follow(self, dialect: Dialect) -> Follow:
        return following.follow(dialect, self.level, self.exceptions)

    def assignments(self, dialect: Dialect, alias: str) -> Mapping[str, exp.Expr]:
        level, values = self.level, {}
        wide, main = converted(dialect, level.conversions, row(alias)), level.split.layout.tables[0]
        for column in (column for each in level.conversions for column in each.produced if main.holds([column.name])):
            is_number, name = column is level.surrogate, column.name
            values[name] = dialect.next_number(self.source.name, row(alias)(name)) if is_number else wide(name)
        surrogates = level.split.assignments(dialect, alias).items()
        return values | {name: following.in_wide(dialect, level, value, alias) for name, value in surrogates}

    def lookup(self, dialect: Dialect, alias: str, column: str) -> exp.Expr:
        return self.level.split.lookup(dialect, alias, column)

    def reach(self, dialect: Dialect, table: Table) -> Reach:
        """Only an entity that is made of the source's own columns, with no odd cells, can be written to."""
        layout = self.level.split.layout
        reached = (each for role in layout.roles(table.name) for each in layout.reach(role))
        is_odd = not layout.main or any(each.part.odd for each in reached)
        is_plain = not is_odd and not any(each.consumed for each in self.level.conversions)
        if table.name in self.level.split.used and is_plain:
            return self.level.split_over(None).reach(dialect, table)
        return Reach(table, self.source.name, table.column_names, exp.true(), is_closed=True)

    def is_used(self, dialect: Dialect, places: Places, table: TableName, *, by_old_rows: bool) -> exp.Expr:
        if table in self._splits:
            users = (level.split for level in self.level.walk() if table in level.split.used)
            return sql.any_of(each.is_used(dialect, places, table, by_old_rows=by_old_rows) for each in users)
        if by_old_rows:
            return exp.true()
        level, child = self._children.get(table, (self.level, None))
        names = child.reference if child else self.exceptions.reference if self.exceptions else {}
        queries, own = Queries(dialect, level.split.layout, places), row(alias_of(table))
        if not level.split.layout.main:
            sides = level.split.layout.factors
            return sql.all_of(queries.has_row(side, lambda name: own(names[name])) for side in sides)
        main, *entities = level.split.layout.tables
        holder = next((each for each in entities if each.part.key == tuple(names) and each.holds(names)), main)
        # The owner stands first, so that SQLite compares by its collation, which its key has.
        is_owner = sql.all_of(queries.key_match(n, queries.value(n, holder), own(ours)) for n, ours in names.items())
        has_place = child.extraction.is_read(own(child.extraction.produced[0].name)) if child else exp.true()
        return sql.all_of([sql.exists(sql.rows_of(queries.table(holder), is_owner)), has_place])

    def disagreement(self, dialect: Dialect, places: Places) -> exp.Select | None:
        arms = [each for level in self.level.walk() if (each := level.split.disagreement(dialect, places))]
        return sql.rows_of(sql.subquery(sql.union_all(arms), "t")) if arms[1:] else next(iter(arms), None)

    def overridden(self, dialect: Dialect, places: Places) -> Iterator[Rule]:
        """An update of one part of a list or an object ends its exception, which may have parts that no table has."""
        level, exceptions = self.level, self.exceptions
        nests = level.origins([name for step in level.steps if step.kind == "unnest" for name in step.columns])
        for name in nests:
            if exceptions and name in exceptions.columns:
                found = rebuilt(dialect, level, replace(places, is_assigned=True))
                yield Rule(exceptions.name, name, exceptions.overridden(dialect, level, found, name))

    def sign(self) -> dict[str, Any]:
        if not self.lineage.moved:
            return {"kind": "key", "tables": [], "subject": self.level.key}
        sign, retyped = {"kind": "split", "tables": [name.name for name in self.created]}, self.lineage.retyped
        if gone := tuple(name for name in self.lineage.moved if name not in retyped):
            return sign | {"subject": gone}
        return sign | {"subject": retyped[:1], "detail": f"was {self.source.column(retyped[0]).type}"}

    def to_document(self) -> dict[str, Any]:
        return {"kind": self.kind, "parts": self.parts}


def _as_new(operation: Operation) -> Operation:
    """A child takes no table's place."""
    return replace(operation, origin=None) if isinstance(operation, Fill) else operation
