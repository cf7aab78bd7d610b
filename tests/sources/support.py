"""Reading a source, and looking at what came of it."""

from pathlib import Path

import unjoin
from tests.sites import quote

CASES = Path(__file__).parent / "cases"


def tables(target, **options):
    """Each table's rows, as dictionaries."""
    with unjoin.connect(target, **options) as db:
        return {
            table.name.name: [
                dict(zip(table.column_names, row, strict=True))
                for row in db.engine.query(f"FROM {quote(table.name.name)}")
            ]
            for table in db.engine.catalog.tables
        }


def only(target, **options):
    """The names and the rows of the one table."""
    with unjoin.connect(target, **options) as db:
        [table] = db.engine.catalog.tables
        return table.column_names, db.engine.query(f"FROM {quote(table.name.name)}")


def reading(target, **options):
    with unjoin.connect(target, **options) as db:
        return db.reading


def written(folder, content, name="t.csv"):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
