"""One migration as a whole: the tables that it splits, and those that it must rebuild because they refer to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.placement import Placement
from unjoin.schema import ForeignKey, Table, TableName


@dataclass(frozen=True)
class Change:
    placements: tuple[Placement, ...]
    rebuilt: tuple[Table, ...]
    """Not split, but created again so that their foreign keys follow."""

    @cached_property
    def layouts(self) -> tuple[Layout, ...]:
        return tuple(placement.layout for placement in self.placements)

    @cached_property
    def sources(self) -> tuple[Table, ...]:
        return tuple(layout.source for layout in self.layouts)

    @cached_property
    def new_tables(self) -> tuple[Stored, ...]:
        return tuple(table for layout in self.layouts for table in layout.built)

    @cached_property
    def heirs(self) -> dict[TableName, TableName]:
        """The table to which the foreign keys that pointed at each source now point."""
        return {layout.source.name: layout.main.name for layout in self.layouts if layout.main}

    def repointed(self, key: ForeignKey) -> ForeignKey:
        return replace(key, parent=self.heirs.get(key.parent, key.parent))

    @cached_property
    def units(self) -> tuple[Placement | Table, ...]:
        """The splits and the rebuilt tables, parents before children where no cycle forbids it."""
        units: dict[TableName, Placement | Table] = {table.name: table for table in self.rebuilt}
        units |= {placement.layout.source.name: placement for placement in self.placements}
        builders = {table.name: layout.source.name for layout in self.layouts for table in layout.built}
        lenders: dict[TableName, list[TableName]] = {name: [] for name in units}
        for layout in self.layouts:
            borrowed = (builders.get(table.name, table.name) for table in layout.tables if not table.is_built)
            lenders[layout.source.name] = [name for name in borrowed if name in units]
        parents = {
            table.name: [key.parent for key in table.foreign_keys if key.parent in units and key.parent != table.name]
            for table in (*self.rebuilt, *self.sources)
        }
        try:
            order = list(TopologicalSorter({name: lenders[name] + parents[name] for name in units}).static_order())
        except CycleError:
            order = list(units)
        return tuple(units[name] for name in order)

    @property
    def old_names(self) -> list[TableName]:
        """The tables that going up replaces, children first."""
        return [unit.name if isinstance(unit, Table) else unit.layout.source.name for unit in reversed(self.units)]

    @property
    def new_names(self) -> list[TableName]:
        """The tables that going down replaces, children first."""
        groups = ([unit] if isinstance(unit, Table) else unit.layout.built for unit in self.units)
        return [table.name for group in groups for table in group][::-1]

    @property
    def touched(self) -> list[TableName]:
        return [*self.old_names, *(table.name for table in self.new_tables)]

    def sharers(self, entity: Stored) -> list[tuple[Layout, Stored]]:
        """Each split that uses an entity's table, with its own view of it."""
        return self._sharers[entity.name]

    @cached_property
    def _sharers(self) -> dict[TableName, list[tuple[Layout, Stored]]]:
        found: dict[TableName, list[tuple[Layout, Stored]]] = {}
        for layout in self.layouts:
            for entity in layout.entities:
                found.setdefault(entity.name, []).append((layout, entity))
        return found
