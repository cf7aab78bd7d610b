"""Immutable descriptions of tables, as they are and as a plan would have them."""

from unjoin.schema.decomposition import Decomposition, Existing, Part, Role
from unjoin.schema.tables import (
    Catalog,
    Check,
    Column,
    ForeignKey,
    Index,
    Kind,
    Table,
    TableName,
    Trigger,
    UniqueKey,
)

__all__ = [
    "Catalog",
    "Check",
    "Column",
    "Decomposition",
    "Existing",
    "ForeignKey",
    "Index",
    "Kind",
    "Part",
    "Role",
    "Table",
    "TableName",
    "Trigger",
    "UniqueKey",
]
