"""index: a table gains an index that it lacks, or loses one that it has no need of. No value changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from unjoin.changes.base import Change, Rule, Tables
from unjoin.schema import Index, Table, TableName
from unjoin.schema.lineage import Carried, blocking
from unjoin.sql.dialect import Dialect
from unjoin.text import listed
from unjoin.theory.dependencies import Columns, spell


@dataclass(frozen=True)
class _Indexing(Change):
    kind = "index"
    alters_table = False
    index: Index
    holder: TableName
    """The table that has the columns by then: the source, unless an earlier change has moved them."""

    @property
    def columns(self) -> Columns:
        return self.index.mentions

    def relies_on(self) -> Iterator[tuple[TableName, Columns]]:
        yield self.source.name, tuple(name for name in self.index.mentions if name in self.source.column_names)

    def rules(self, dialect: Dialect) -> Iterator[Rule]:
        yield from ()

    def to_document(self) -> dict[str, Any]:
        named = {"name": self.index.name, "columns": self.index.mentions, "table": self.holder}
        return {"kind": self.kind, **named, "dropped": isinstance(self, DropIndex)}


@dataclass(frozen=True)
class AddIndex(_Indexing):
    def after(self, dialect: Dialect, tables: Tables) -> Iterator[Carried]:
        table = tables[self.holder]
        tables[table.name] = replace(table, indexes=(*table.indexes, self.index))
        yield from ()

    @property
    def meaning(self) -> str:
        return f"Without it, a search by {listed(self.columns)} reads the whole table"

    def sign(self) -> dict[str, Any]:
        return {"subject": self.index.mentions, "tables": []}

    def __str__(self) -> str:
        where = f" ON {self.holder}" * (self.holder != self.source.name)
        return f"INDEX {self.index.name}{where} ({spell(self.index.mentions)})"


@dataclass(frozen=True)
class DropIndex(_Indexing):
    reason: str
    covering_index: Index | None = None
    """What does its work from then on, unless a key does."""

    def after(self, dialect: Dialect, tables: Tables) -> Iterator[Carried]:
        table = tables[self.holder]
        if use := dialect.use_of_index(self.source, self.index.name):
            yield blocking("index", self.index.name, use)
        tables[table.name] = replace(table, indexes=tuple(each for each in table.indexes if each != self.index))

    def relied_indexes(self) -> Iterator[Index]:
        yield from (each for each in self.source.indexes if each in (self.index, self.covering_index))

    @property
    def meaning(self) -> str:
        return "An index takes space, and slows each write"

    def sign(self) -> dict[str, Any]:
        return {"subject": [self.index.name], "tables": [], "detail": "dropped"}

    def __str__(self) -> str:
        return f"DROP INDEX {self.index.name}, {self.reason}"


def is_made(table: Table, subject: Columns, detail: str) -> bool:
    return table.has_index_on(subject)
