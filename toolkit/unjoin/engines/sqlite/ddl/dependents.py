"""What depends on a table in ways of SQLite's own: full-text indexes, the application's functions, and limits."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING

from unjoin.engines import lexing
from unjoin.engines.ddl.layout import Layout
from unjoin.engines.ddl.placement import Carried, Fate, blocking
from unjoin.engines.sqlite.ddl import triggers
from unjoin.engines.sqlite.ddl.columns import ROW_IDS
from unjoin.schema import Table

if TYPE_CHECKING:
    from unjoin.engines.ddl import Ddl

_MOST_JOINED = 63
"""SQLite joins 64 tables, and the proof adds the source."""


def dependents(ddl: Ddl, layout: Layout) -> Iterator[Carried]:
    source = layout.source
    yield from triggers.of_other_tables(ddl, layout)
    yield from _full_text(ddl, layout)
    for table in (source, *ddl.rebuilt_with(source)):
        if why := _cannot_create(table):
            yield blocking("table", str(table.name), f"can be created only by its own application ({why})")
    if len(layout.tables) > _MOST_JOINED:
        yield blocking("view", str(source.name), f"would join {len(layout.tables)} tables; the limit is {_MOST_JOINED}")
    if layout.main and not ddl.row_key(layout) and not ddl.main_row_id(layout):
        yield blocking("view", str(source.name), "could not find a row to update: columns hide every name of the rowid")
    for option in source.options:
        heirs = layout.built if option == "STRICT" else filter(None, [layout.main])
        yield from (Carried("table option", option, Fate.MOVED, table.alias) for table in heirs)


def _cannot_create(table: Table) -> str | None:
    with closing(sqlite3.connect(":memory:")) as rehearsal:
        try:
            for statement in (table.sql, *(index.sql for index in table.indexes)):
                rehearsal.execute(statement)
        except sqlite3.Error as error:
            return str(error)
    return None


def _full_text(ddl: Ddl, layout: Layout) -> Iterator[Carried]:
    name = layout.source.name.name
    for table in ddl.engine.catalog.tables:
        if table.type == "virtual":
            arguments = lexing.first_list(ddl.tokens(table.sql))
            options = {each[0].name.lower(): each[2].name for each in arguments if len(each) == 3}
            if options.get("content", "").lower() != name.lower():
                continue
            row_id = options.get("content_rowid", ROW_IDS[0]).lower()
            if row_id in map(str.lower, layout.columns):
                yield Carried("full-text index", table.name.name, Fate.KEPT, note="reads its text through the view")
            else:
                why = f"finds its text by the rowid of {name}, which a view lacks; give it a content_rowid column"
                yield blocking("full-text index", table.name.name, why)
