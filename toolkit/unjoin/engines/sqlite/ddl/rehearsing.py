"""Whether this process can create an object again. Its definition may need the application's own functions."""

import sqlite3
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
