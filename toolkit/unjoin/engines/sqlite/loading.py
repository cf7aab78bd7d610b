"""Copies another engine's rows into SQLite without changing a value."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlglot import exp

from unjoin import progress, sql
from unjoin.engines import Engine
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.schema import Table
from unjoin.scratch import Scratch


def load(target: SqliteEngine, name: str, types: Sequence[str], source: Engine, table: Table) -> None:
    """Create a table with these declared types ("" for none) and fill it. Call it inside a transaction."""
    definitions = [
        exp.ColumnDef(this=sql.name(column), kind=sql.declared_type(declared) if declared else None)
        for column, declared in zip(table.column_names, types, strict=True)
    ]
    target.execute(exp.Create(kind="TABLE", this=exp.Schema(this=sql.table(name), expressions=definitions)))
    insert = target.render(exp.insert(exp.values([tuple(exp.Placeholder() for _ in types)]), sql.table(name)))
    values = (source.portable(column, sql.column(column.name, "t")) for column in table.columns)
    with progress.task(f"Copying {table.name}", source.count(table)) as advance, target.translating():
        for batch in source.stream(sql.select(*values).from_(sql.table(table.name, "t"))):
            target.driver.executemany(insert, ([_storable(value) for value in row] for row in batch))
            advance(len(batch))


def _storable(value: Any) -> Any:
    """SQLite has no decimals, no NaN and no integers past 64 bits, so those go as their text."""
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    if value is None or isinstance(value, str | bytes):
        return value
    return format(value, "f") if hasattr(value, "as_tuple") else str(value)


@contextmanager
def scratch_copies(tables: Sequence[tuple[Engine, Table]]) -> Iterator[tuple[Engine, list[Table]]]:
    """A private, temporary database with an untyped copy of each table."""
    with Scratch() as folder:
        path = Path(folder, "scratch.sqlite")
        path.touch()
        with SqliteEngine(path) as scratch:
            with scratch.transaction():
                for number, (engine, table) in enumerate(tables):
                    load(scratch, f"copy_{number}", [""] * len(table.columns), engine, table)
            yield scratch, [scratch.catalog.table(f"copy_{number}") for number in range(len(tables))]
