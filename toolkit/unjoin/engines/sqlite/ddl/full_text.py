"""Full-text indexes that keep no text of their own, and read it from a table that loses columns."""

from collections.abc import Iterator
from dataclasses import replace

from unjoin.engines import lexing
from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.dialect import Tables
from unjoin.engines.sqlite.ddl.tables import cannot_create
from unjoin.schema import Table, TableName
from unjoin.schema.lineage import Carried, Fate, Lineage, blocking
from unjoin.text import listed

_KIND = "full-text index"


def carry(ddl: Ddl, tables: Tables, lineage: Lineage) -> Iterator[Carried]:
    """One reads the table while that has its columns, and else the flat view, if a column gives its row ids."""
    source = lineage.source
    for index in [table for table in tables.values() if table.type == "virtual"]:
        options = {each[0].name.lower(): each[2] for each in lexing.first_list(ddl.tokens(index.sql)) if len(each) == 3}
        content, key = options.get("content"), options.get("content_rowid")
        if not content or not rewriting.is_name(content, source.name.name):
            continue
        keys = [name for name in source.column_names if key and rewriting.is_name(key, name)]
        used = {*map(lexing.folded, (*index.column_names, *keys))}
        moved = [name for name in lineage.moved if lexing.folded(name) in used]
        is_served = keys and lineage.flat == source.name and not set(keys) & set(lineage.dropped)
        target = lineage.flat if is_served or (keys and moved) else None if moved else lineage.main
        if target == source.name:
            yield Carried(_KIND, index.name.name, Fate.KEPT)
        elif target is None:
            why = f"finds its text by the rowid of {source.name}, which {listed(moved) or 'its rows'} would leave"
            yield blocking(_KIND, index.name, f"{why}; give it a content_rowid column")
        elif why_not := _cannot_rebuild(ddl, source, index):
            yield blocking(_KIND, index.name, f"would have to be rebuilt, and {why_not}")
        else:
            edit = content.start, content.end, ddl.literal(target.name)
            tables[index.name] = replace(index, sql=rewriting.edited(index.sql, [edit]))
            yield Carried(_KIND, index.name.name, Fate.MOVED, target.name, "is rebuilt to read it")


def _cannot_rebuild(ddl: Ddl, source: Table, index: Table) -> str | None:
    known = ddl.engine.catalog.by_name
    settings = known.get(TableName(f"{index.name.name}_config"))
    if settings and ddl.engine.count(settings) > 1:
        return "would lose its settings"
    why = cannot_create(known[source.name], known[index.name])
    return why and f"only its own application can do that ({why})"
