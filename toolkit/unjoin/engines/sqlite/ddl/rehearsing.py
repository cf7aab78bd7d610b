"""Whether this process can create an object again. Its definition may need the application's own functions."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

from unjoin.schema import Table


def cannot_create(*tables: Table) -> str | None:
    """SQLite's reason, if it refuses to create these tables and their indexes in an empty database."""
    with closing(sqlite3.connect(":memory:")) as rehearsal:
        try:
            for table in tables:
                for statement in (table.sql, *(index.sql for index in table.indexes)):
                    rehearsal.execute(statement)
        except sqlite3.Error as error:
            return str(error)
    return None


def cannot_rename(tables: Iterable[Table]) -> str | None:
    """Why no table can be renamed here: RENAME reads every index of the database again, and needs its collations."""
    for table in tables:
        if table.indexes or any(key and key.clause for key in (table.primary_key, *table.uniques)):
            is_collated = any("COLLATE" in text.upper() for text in (table.sql, *(i.sql for i in table.indexes)))
            if is_collated and (why := cannot_create(table)) and "collation" in why:
                return f"{table.name} has an index that only its application can read ({why})"
    return None
