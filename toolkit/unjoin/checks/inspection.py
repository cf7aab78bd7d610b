"""The catalog's description of tables, with their row counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from unjoin.documents import fields
from unjoin.engines import Engine
from unjoin.errors import QueryError
from unjoin.results import Result
from unjoin.schema import Table, TableName


@dataclass(frozen=True)
class InspectedTable:
    table: Table
    rows: int | None
    """None for a table that cannot be read, and for a view that was not asked for by name."""
    referenced_by: tuple[TableName, ...]

    def to_document(self) -> dict[str, Any]:
        return fields(self.table) | {"rows": self.rows, "referenced_by": self.referenced_by}


@dataclass(frozen=True, repr=False)
class Inspection(Result):
    database: str
    engine: str
    tables: tuple[InspectedTable, ...]
    views: tuple[InspectedTable, ...]


def inspect(engine: Engine, names: Sequence[str] = ()) -> Inspection:
    """Describe some tables and views, or all of them. A view may be slow to run, so it is counted only if named."""
    catalog = engine.catalog
    tables = catalog.select(names) if names else catalog.tables
    engine.count_ahead(tables)
    found = [_inspected(engine, table, counted=bool(names) or table.type != "view") for table in tables]
    return Inspection(
        engine.label,
        engine.name,
        tables=tuple(each for each in found if each.table.type != "view"),
        views=tuple(each for each in found if each.table.type == "view"),
    )


def _inspected(engine: Engine, table: Table, *, counted: bool) -> InspectedTable:
    rows = None
    if counted and not table.unreadable:
        try:
            rows = engine.count(table)
        except QueryError as error:
            table = replace(table, unreadable=error.reason)
    children = tuple(dict.fromkeys(child.name for child, _ in engine.catalog.inbound(table.name)))
    return InspectedTable(table, rows, children)
