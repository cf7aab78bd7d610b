"""What a plan leaves, as a reader sees it: tables, with neither rows nor a connection."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from unjoin.migration.plan import Plan
from unjoin.schema import Role, Table, TableName
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class PlannedTable:
    table: TableName
    role: Role | str
    columns: Columns
    stored_columns: Columns
    rows: int


@dataclass(frozen=True)
class Proposal:
    tables: Mapping[TableName, Table]
    """The whole catalog afterwards. An old table is found by its old name, even if it has another by then."""
    made: Mapping[TableName, tuple[PlannedTable, ...]]
    """For each table that changes, those that hold its values afterwards."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        made = {
            each.design.source.name: tuple(
                PlannedTable(table.name, part.role, part.columns, table.all_columns, part.rows)
                for table, part in each.layout.wholes
            )
            for each in plan.plans
        }
        return cls(plan.life.finished.defined, made)

    def name_of(self, table: TableName) -> str:
        return str(self.tables[table].name)

    def homes(self, source: TableName) -> dict[str, PlannedTable]:
        """The table to which each old column belongs: the last entity that has it, or else the first table."""
        found: dict[str, PlannedTable] = {}
        for table in (table for table in self.made[source] if table.role != "exceptions"):
            found |= {name: table for name in table.columns if table.role is Role.ENTITY or name not in found}
        return found

    def divides(self, source: TableName) -> bool:
        return len(self.made.get(source, ())) > 1
