"""What a plan leaves, as a reader sees it: tables, with neither rows nor a connection."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from unjoin.migration.plan import Plan
from unjoin.planning.listing import PlannedTable
from unjoin.schema import Role, Table, TableName


@dataclass(frozen=True)
class Proposal:
    tables: Mapping[TableName, Table]
    """The whole catalog afterwards. An old table is found by its old name, even if it has another by then."""
    made: Mapping[TableName, tuple[PlannedTable, ...]]
    """For each table that changes, those that hold its values afterwards."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        return cls(plan.life.finished.defined, {each.design.source.name: each.tables for each in plan.plans})

    def name_of(self, table: TableName) -> str:
        return str(self.tables[table].name)

    def owners(self, source: TableName) -> dict[str, PlannedTable]:
        """The table to which each old column belongs: the last entity that has it, or else the first table."""
        found: dict[str, PlannedTable] = {}
        for table in (table for table in self.made[source] if table.role != "exceptions"):
            found |= {name: table for name in table.columns if table.role is Role.ENTITY or name not in found}
        return found

    def divides(self, source: TableName) -> bool:
        return len(self.made.get(source, ())) > 1
