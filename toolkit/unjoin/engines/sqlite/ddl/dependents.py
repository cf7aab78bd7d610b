"""What depends on a table in ways of SQLite's own: full-text indexes, the application's functions, and limits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.layout import Layout
from unjoin.engines.ddl.placement import Carried, Fate, blocking
from unjoin.engines.sqlite.ddl import full_text, triggers
from unjoin.engines.sqlite.ddl.rehearsing import cannot_create
from unjoin.schema import Table

if TYPE_CHECKING:
    from unjoin.engines.ddl import Ddl

_MOST_JOINED = 63
"""SQLite joins 64 tables, and the proof adds the source."""


def dependents(ddl: Ddl, layout: Layout, cannot_rename: str | None) -> Iterator[Carried]:
    source = layout.source
    yield from triggers.of_other_tables(ddl, layout)
    yield from full_text.fates(ddl, layout)
    for table in (source, *ddl.rebuilt_with(source)):
        if why := cannot_create(table):
            yield blocking("table", str(table.name), f"can be created only by its own application ({why})")
        elif table is not source and names_itself(ddl, table):
            yield blocking("table", str(table.name), "qualifies a column with its own name, so it cannot be set aside")
        elif table is not source and cannot_rename:
            yield blocking("table", str(table.name), f"cannot be set aside, since {cannot_rename}")
    if len(layout.tables) > _MOST_JOINED:
        yield blocking("view", str(source.name), f"would join {len(layout.tables)} tables; the limit is {_MOST_JOINED}")
    if layout.main and not ddl.row_key(layout) and not ddl.main_row_id(layout):
        yield blocking("view", str(source.name), "could not find a row to update: columns hide every name of the rowid")
    for option in source.options:
        heirs = layout.built if option == "STRICT" else filter(None, [layout.main])
        yield from (Carried("table option", option, Fate.MOVED, table.alias) for table in heirs)


def names_itself(ddl: Ddl, table: Table) -> bool:
    """Whether a CHECK or an index says `table.column`, which the RENAME that we need does not follow."""
    texts = (table.sql, *(index.sql for index in table.indexes))
    return any(any(rewriting.qualifiers(ddl.tokens(text), table.name.name)) for text in texts)
