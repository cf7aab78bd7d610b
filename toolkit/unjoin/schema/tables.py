"""What a database's catalog says. Types and expressions are kept verbatim, in the engine's own dialect."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Literal

from unjoin.documents import HIDDEN
from unjoin.errors import UnjoinError
from unjoin.text import resolve
from unjoin.theory.dependencies import Columns

MODEL_TABLES = ("unjoin_models", "unjoin_coefficients", "unjoin_history")
"""Where regression keeps its models. Audits and plans leave these alone."""


class Kind(StrEnum):
    """What a declared type holds, in terms that every engine shares."""

    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    BOOLEAN = "boolean"
    TEXT = "text"
    BLOB = "blob"
    TEMPORAL = "temporal"
    OTHER = "other"
    """Nested types, JSON, UUIDs and the like."""
    ANY = "any"
    """No declared type: only the values can tell."""

    @property
    def numeric(self) -> bool:
        return self in (Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT)


@dataclass(frozen=True, order=True)
class TableName:
    name: str
    schema: str = ""
    """Empty for the connection's default schema."""

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    def to_document(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    kind: Kind
    not_null: bool = False
    default: str | None = None
    collation: str | None = None
    generated: str | None = None
    """The expression of a generated column."""
    stored: bool = False
    """Whether a generated column is stored."""
    comment: str | None = None
    definition: str = field(default="", metadata=HIDDEN)
    """The column's whole definition as written, where the engine keeps it."""
    governed: bool = field(default=True, metadata=HIDDEN)
    """Whether `type` and `collation` tell all about its values and their comparison. A view's need not."""


@dataclass(frozen=True)
class UniqueKey:
    """A PRIMARY KEY or UNIQUE constraint."""

    columns: Columns
    name: str | None = None
    clause: str = field(default="", compare=False, metadata=HIDDEN)
    """As written, where the engine keeps it and it stands apart from the columns' definitions."""


@dataclass(frozen=True)
class ForeignKey:
    columns: Columns
    parent: TableName
    parent_columns: Columns
    """Empty only where the parent, or the primary key that is meant, does not exist."""
    name: str | None = None
    on_delete: str = "NO ACTION"
    on_update: str = "NO ACTION"
    deferred: bool = False


@dataclass(frozen=True)
class Check:
    expression: str
    columns: Columns
    name: str | None = None


@dataclass(frozen=True)
class Index:
    """An index made by CREATE INDEX; those behind constraints are not listed."""

    name: str
    terms: tuple[str, ...]
    """Each indexed term as written, with its collation and direction."""
    columns: tuple[str | None, ...]
    """The column of each term, or None for an expression."""
    mentions: Columns
    """Every column that the terms and the condition use."""
    unique: bool = False
    where: str | None = None
    sql: str = ""
    comment: str | None = None


@dataclass(frozen=True)
class Trigger:
    name: str
    sql: str


@dataclass(frozen=True)
class Table:
    """A table or a view."""

    name: TableName
    columns: tuple[Column, ...]
    type: Literal["table", "view", "virtual"] = "table"
    primary_key: UniqueKey | None = None
    uniques: tuple[UniqueKey, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    checks: tuple[Check, ...] = ()
    indexes: tuple[Index, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    options: tuple[str, ...] = ()
    """The engine's own words for the table's traits, such as STRICT or WITHOUT ROWID."""
    comment: str | None = None
    sql: str = ""
    internal: bool = False
    """Bookkeeping of the engine or of unjoin, such as a full-text shadow table or a model table."""
    unreadable: str | None = None
    """Why its rows cannot be read here, where the catalog already shows it."""

    @cached_property
    def column_names(self) -> Columns:
        return tuple(column.name for column in self.columns)

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def column(self, name: str) -> Column:
        """Find a column by the name that a user typed, or raise with a suggestion."""
        return self._by_name.get(name) or self._by_name[resolve(name, self.column_names, "column", str(self.name))]

    def require_readable(self) -> None:
        if self.unreadable:
            raise UnjoinError(f"{self.name} cannot be read here ({self.unreadable}); name another table")

    @property
    def keys(self) -> tuple[Columns, ...]:
        """The column sets that the catalog declares unique, the primary key first."""
        declared = [key.columns for key in (self.primary_key, *self.uniques) if key]
        for index in self.indexes:
            if index.unique and not index.where and None not in index.columns:
                declared.append(tuple(name for name in index.columns if name is not None))
        return tuple(dict.fromkeys(declared))


@dataclass(frozen=True)
class Catalog:
    """Every table and view of one database, in name order."""

    label: str
    tables: tuple[Table, ...]
    default_schema: str = ""
    """What users may write before the name of a table that has no schema here."""

    @cached_property
    def by_name(self) -> dict[TableName, Table]:
        return {table.name: table for table in self.tables}

    @cached_property
    def object_names(self) -> frozenset[str]:
        """Those of tables, views, indexes and triggers, case-folded."""
        indexes = (index.name for table in self.tables for index in table.indexes)
        triggers = (trigger.name for table in self.tables for trigger in table.triggers)
        return frozenset(map(str.casefold, (*(table.name.name for table in self.tables), *indexes, *triggers)))

    @cached_property
    def _by_text(self) -> dict[str, Table]:
        # A bare name reaches into another schema only where nothing else answers to it.
        bare: dict[str, list[Table]] = {}
        for table in self.tables:
            bare.setdefault(table.name.name, []).append(table)
        unambiguous = {name: tables[0] for name, tables in bare.items() if len(tables) == 1}
        return unambiguous | {str(table.name): table for table in self.tables}

    def table(self, name: str) -> Table:
        """Find a table or view by the name that a user typed, or raise with a suggestion."""
        found = self._by_text.get(name) or self.by_name.get(TableName(name.removeprefix(f"{self.default_schema}.")))
        return found or self._by_text[resolve(name, list(self._by_text), "table", self.label)]

    def select(self, names: Iterable[str] = ()) -> tuple[Table, ...]:
        """The tables named or, given no names, all the user's ordinary tables."""
        named = {table.name: table for table in map(self.table, names)}
        return tuple(named.values() or (t for t in self.tables if t.type == "table" and not t.internal))

    def inbound(self, name: TableName) -> tuple[tuple[Table, ForeignKey], ...]:
        """The foreign keys that point at a table, its own included, each with the table that declares it."""
        return tuple(self._inbound.get(name, ()))

    @cached_property
    def _inbound(self) -> dict[TableName, list[tuple[Table, ForeignKey]]]:
        inbound: dict[TableName, list[tuple[Table, ForeignKey]]] = {}
        for table in self.tables:
            for key in table.foreign_keys:
                inbound.setdefault(key.parent, []).append((table, key))
        return inbound
