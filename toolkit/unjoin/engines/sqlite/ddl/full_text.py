"""Full-text indexes that keep no text of their own, and read it from the source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unjoin.engines import lexing
from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout
from unjoin.engines.ddl.placement import Carried, Fate, blocking
from unjoin.engines.ddl.script import Action, Guard, Step
from unjoin.engines.lexing import Token
from unjoin.engines.sqlite.ddl.rehearsing import cannot_create
from unjoin.schema import Table, TableName
from unjoin.text import listed

if TYPE_CHECKING:
    from unjoin.engines.ddl import Ddl

_KIND = "full-text index"


@dataclass(frozen=True)
class _Reader:
    table: Table
    content: Token
    """The source's name in its definition."""
    uses_row_id: bool
    """Rather than a column, which the view would have too."""


def _readers(ddl: Ddl, layout: Layout) -> Iterator[_Reader]:
    for table in ddl.engine.catalog.tables:
        if table.type == "virtual":
            arguments = lexing.first_list(ddl.tokens(table.sql))
            options = {each[0].name.lower(): each[2] for each in arguments if len(each) == 3}
            content, key = options.get("content"), options.get("content_rowid")
            if content and rewriting.is_name(content, layout.source.name.name):
                yield _Reader(table, content, not (key and any(rewriting.is_name(key, n) for n in layout.columns)))


def fates(ddl: Ddl, layout: Layout) -> Iterator[Carried]:
    for reader in _readers(ddl, layout):
        name = reader.table.name.name
        if not reader.uses_row_id:
            yield Carried(_KIND, name, Fate.KEPT, note="reads its text through the view")
        elif why := _obstacle(ddl, layout, reader.table):
            yield blocking(_KIND, name, f"finds its text by the rowid of {layout.source.name}, and {why}")
        else:
            yield Carried(_KIND, name, Fate.MOVED, layout.tables[0].alias, "is rebuilt there, with the same rowids")


def _obstacle(ddl: Ddl, layout: Layout, index: Table) -> str | None:
    if layout.main is None:
        return "no new table would have it"
    held = {name.lower() for name in layout.main.columns}
    if gone := [name for name in index.column_names if name.lower() not in held]:
        return f"{listed(gone)} would leave the table that has it; give the index a content_rowid column"
    settings = TableName(f"{index.name.name}_config")
    catalog = ddl.engine.catalog
    if settings in catalog.by_name and ddl.engine.count(catalog.by_name[settings]) > 1:
        return "rebuilding it would lose its settings; give it a content_rowid column"
    if why := cannot_create(layout.source, index):
        return f"only its own application can rebuild it ({why})"
    return None


def moved(ddl: Ddl, change: Change) -> Iterator[tuple[Table, str]]:
    """Each index that must read from a main table, with its definition for that."""
    for layout in change.layouts:
        for reader in _readers(ddl, layout):
            if reader.uses_row_id:
                edit = reader.content.start, reader.content.end, ddl.quote(layout.tables[0].alias)
                yield reader.table, rewriting.edited(reader.table.sql, [edit])


def rebuilding(ddl: Ddl, index: Table, definition: str) -> Iterator[Action]:
    name = ddl.table_name(index.name)
    yield Step(f"DROP TABLE {name}", f"Point the full-text index {index.name} at the table that has its rowids.")
    yield Step(definition)
    # This sets changes() to 0, so that the check sees whether the next statement ran.
    yield Step(f"DELETE FROM {name} WHERE 0")
    yield Step(f"INSERT INTO {name} ({name}) VALUES ('rebuild')")
    yield Guard("changes() = 1", f"the full-text index {index.name} was not rebuilt; see the error")
