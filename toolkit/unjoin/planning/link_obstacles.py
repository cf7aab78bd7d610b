"""Why a foreign key cannot be declared: the types of its ends, rows without a parent, or a parent that repeats."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unjoin.checks.dependency import check
from unjoin.checks.references import check_link, link_to, needs_retyping
from unjoin.engines import Engine
from unjoin.engines.ddl import ddl_for
from unjoin.errors import QueryError
from unjoin.planning.design import NewLink, Skipped
from unjoin.planning.parts import is_declared
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Column, Kind, Table, TableName
from unjoin.text import counted, listed
from unjoin.theory import Key, Request
from unjoin.theory.dependencies import Columns

_SHOWN_VALUES = 3


def has_as_stored(stored: Table, derived: Table, columns: Columns) -> bool:
    """Whether some columns are the stored table's own, and keep their types in what the plan derives from it."""
    if stored.name != derived.name or not stored.has(columns):
        return False
    return all(derived.column(name).type == stored.column(name).type for name in columns if derived.has([name]))


@dataclass
class LinkObstacles:
    _engine: Engine
    _steering: Steering
    _decided: Mapping[TableName, TableSteering]
    _derived: Mapping[TableName, Table]
    """The tables as they are once their cells are retyped or taken apart, and their children."""
    _prove: bool
    referring: dict[tuple[TableName, str], Column] = field(default_factory=dict)
    """The columns that should be designed again to suit the keys that they refer to, each with its key's."""

    def note(self, link: NewLink, column: str) -> None:
        self.referring[link.table, column] = self._key_of(link, column)

    def repeats(self, link: NewLink, parent: Table) -> Skipped | None:
        """The obstacle of a parent whose columns are not unique."""
        if link.entity or is_declared(parent, link.parent_columns):
            return None
        found = check(self._engine, parent, Key(link.parent_columns), witnesses=_SHOWN_VALUES)
        if found.holds:
            return None
        request = link_to(self._engine.catalog, link.columns, parent, link.parent_columns)
        why = f"{counted(found.conflicting_rows, 'row')} of {parent.name} share their {listed(link.parent_columns)}"
        return Skipped(link.table, why, change=str(request), offenders=found)

    def first(self, link: NewLink) -> Skipped | None:
        """What stands in the way. If that is only a type which the plan could change, it takes note of the column."""
        engine = self._engine
        table, parent = self._holder(link), engine.catalog.by_name[link.parent]
        request = link_to(engine.catalog, link.columns, parent, link.parent_columns)
        if parent.type != "table":
            return Skipped(table.name, f"{parent.name} is not an ordinary table", change=str(request))
        unlike = {} if link.like else self._unlike(link, table, parent)
        if unlike and (refusal := ddl_for(engine).obstacle_to_link(link.table, link.entity or link.parent)):
            return Skipped(table.name, f"it {refusal}", change=str(request))
        if lasting := [why for name, why in unlike.items() if not self._may_be_fitted(link, name)]:
            return Skipped(table.name, lasting[0], change=str(request))
        # The search has seen each value's parent in a new entity, and the migration checks again.
        if (self._prove or not link.entity) and (orphans := self._orphans(table, request)):
            return orphans
        if unlike and (repeats := self.repeats(link, parent)):
            return repeats
        for name in unlike:
            self.note(link, name)
        return next((Skipped(table.name, why, change=str(request)) for why in unlike.values()), None)

    def _unlike(self, link: NewLink, table: Table, parent: Table) -> dict[str, str]:
        """The columns whose types are in the way, and why. As a last resort, SQLite lets text refer to integers."""
        is_asked = any({*each.columns} == {*link.columns} for each in self._decided[link.table].asks("link"))
        is_last_resort = is_asked and bool(self._steering.referring)
        found = {}
        for ours, theirs in zip(map(table.column, link.columns), map(parent.column, link.parent_columns), strict=True):
            is_fittable = needs_retyping(self._engine, ours, theirs)
            if not self._engine.can_refer(ours, theirs) or (is_fittable and not is_last_resort):
                types = f"{ours.name} is {ours.type or 'untyped'} and {theirs.name} is {theirs.type or 'untyped'}"
                how = f", as {Request('retype', (ours.name,))} would" * (
                    is_fittable and not self._steering.allows("retype")
                )
                found[ours.name] = f"{types}; give them one type first{how}"
        return found

    def _may_be_fitted(self, link: NewLink, column: str) -> bool:
        """Whether a plan could give a column its key's type of integer: it is stored as text, or is a new one."""
        stored, key = self._engine.catalog.by_name.get(link.table), self._key_of(link, column)
        if stored and stored.has([column]):
            return needs_retyping(self._engine, stored.column(column), key)
        return key.kind is Kind.INTEGER and self._holder(link).column(column).kind in (Kind.TEXT, Kind.INTEGER)

    def _key_of(self, link: NewLink, column: str) -> Column:
        return self._engine.catalog.by_name[link.parent].column(link.parent_columns[link.columns.index(column)])

    def _orphans(self, table: Table, request: Request) -> Skipped | None:
        try:
            result = check_link(self._engine, table, request, witnesses=_SHOWN_VALUES)
        except QueryError:
            return Skipped(table.name, f"the engine cannot compare {listed(request.columns)} here", change=str(request))
        why = f"{counted(result.conflicting_rows, 'row has', 'rows have')} no parent"
        orphans = None if table.query else result
        return None if result.holds else Skipped(table.name, why, change=str(request), offenders=orphans)

    def _holder(self, link: NewLink) -> Table:
        stored = self._engine.catalog.by_name.get(link.table)
        if stored and has_as_stored(stored, self._derived.get(link.table, stored), link.columns):
            return stored
        return self._derived[link.table]
