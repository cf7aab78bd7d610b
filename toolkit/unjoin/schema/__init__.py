"""Immutable descriptions of tables, as they are and as a plan would have them."""

from unjoin.schema.decomposition import Decomposition, Existing, Part, Role, Shared
from unjoin.schema.tables import (
    Catalog,
    Check,
    Column,
    ForeignKey,
    Identity,
    Index,
    Table,
    TableName,
    Trigger,
    UniqueKey,
)
from unjoin.schema.types import DataType, Family, Kind

__all__ = [
    "Catalog",
    "Check",
    "Column",
    "DataType",
    "Decomposition",
    "Existing",
    "Family",
    "ForeignKey",
    "Identity",
    "Index",
    "Kind",
    "Part",
    "Role",
    "Shared",
    "Table",
    "TableName",
    "Trigger",
    "UniqueKey",
]
