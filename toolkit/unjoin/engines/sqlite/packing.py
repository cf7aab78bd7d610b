"""Reads a table's numbers as packed doubles, a range of rowids at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import Array
from unjoin.engines.sqlite.connection import SqliteConnection
from unjoin.engines.sqlite.functions import packed
from unjoin.engines.sqlite.reading import rowid_name
from unjoin.errors import QueryError

_INFINITY = "9e999"
_CLAUSES = {"expressions", "from_"}


def scanned_rowid(engine: SqliteConnection, query: exp.Select) -> exp.Column | None:
    """The rowid of the query's table, if each row of the query is made from one row of it alone."""
    source = query.args["from_"].this
    is_plain = {name for name, clause in query.args.items() if clause} == _CLAUSES and isinstance(source, exp.Table)
    if not is_plain or query.find(exp.Window, exp.Subquery, exp.AggFunc) or engine.encoding != "UTF-8":
        return None
    table = engine.catalog.table(source.name)
    name = rowid_name(table) if table.type == "table" else None
    return sql.column(name, source.alias) if name else None


def ranges(engine: SqliteConnection, query: exp.Select, rowid: exp.Column, rows: int) -> Iterator[exp.Expr]:
    """Conditions that take the table's rows in order, so many at a time."""
    rowids = query.select(rowid, append=False).order_by(rowid)
    [(first,)] = engine.query(rowids.limit(1)) or [(None,)]
    while first is not None:
        rest = rowid >= sql.literal(first)
        [(first,)] = engine.query(rowids.where(rest).limit(1).offset(rows)) or [(None,)]
        yield rest if first is None else sql.all_of([rest, rowid < sql.literal(first)])


def packer(engine: SqliteConnection, query: exp.Select, values: Sequence[exp.Expr]) -> str:
    """A query of all the rows' values as one blob, to which a WHERE can be added. NULL is packed as infinity."""
    numbers = [sql.call("ifnull", value.copy(), sql.verbatim(_INFINITY)) for value in values]
    return engine.render(query.select(packed([engine.driver], numbers, f"{len(values)}d"), append=False))


def unpacked(engine: SqliteConnection, packer: str, condition: exp.Expr) -> Array | None:
    """The cells, row after row. None if one is text, or if a row has more than a function can take."""
    try:
        return np.frombuffer(engine.scalar(f"{packer} WHERE {engine.render(condition)}"))
    except QueryError:
        return None
