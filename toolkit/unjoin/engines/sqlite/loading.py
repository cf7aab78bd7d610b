"""Copies another engine's rows into SQLite without changing a value."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.engines.sqlite.engine import SqliteEngine
from unjoin.runtime import progress
from unjoin.schema import Table, TableName
from unjoin.storage.scratch import Scratch

_MOST_PARAMETERS = 999
"""The limit before SQLite 3.32. Longer statements are no quicker."""


def insert(target: SqliteEngine, table: str, columns: Sequence[Sequence[Any]]) -> None:
    """Add rows that come as columns, many to a statement, which takes half the time of one each."""
    width = len(columns)
    values: list[Any] = [None] * (width * len(columns[0]))
    for place, column in enumerate(columns):
        values[place::width] = column
    size = max(_MOST_PARAMETERS // width, 1) * width
    whole = len(values) - len(values) % size
    start, row = f"INSERT INTO {target.quoted(TableName(table))} VALUES ", f"({', '.join('?' * width)})"
    with target.translating():
        for step, first, last in ((size, 0, whole), (width, whole, len(values))):
            runs = (values[i : i + step] for i in range(first, last, step))
            target.driver.executemany(start + ", ".join([row] * (step // width)), runs)


def storable(value: Any, *, as_number: bool = False) -> Any:
    """SQLite has no decimals, no NaN and no integers past 64 bits, so those go as their text.

    With `as_number`, a number's text goes as the number where that keeps every digit.
    """
    if as_number and isinstance(value, str):
        if "." not in value:
            value = int(value)
        elif Decimal(repr(float(value))) == Decimal(value):
            value = float(value)
    if isinstance(value, float):
        return "NaN" if math.isnan(value) else value
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**63 else str(value)
    if value is None or isinstance(value, str | bytes):
        return value
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def _copy(target: SqliteEngine, name: str, source: Engine, table: Table) -> None:
    definitions = [exp.ColumnDef(this=sql.name(column)) for column in table.column_names]
    target.execute(exp.Create(kind="TABLE", this=exp.Schema(this=sql.table(name), expressions=definitions)))
    values = (source.portable(column, sql.column(column.name, "t")) for column in table.columns)
    with progress.task(f"Copying {table.name}", source.count(table)) as advance:
        for batch in source.stream(sql.select(*values).from_(sql.table(table.name, "t"))):
            insert(target, name, [[*map(storable, column)] for column in zip(*batch, strict=True)])
            advance(len(batch))


@contextmanager
def scratch_copies(tables: Sequence[tuple[Engine, Table]]) -> Iterator[tuple[Engine, list[Table]]]:
    """A private, temporary database with an untyped copy of each table."""
    with Scratch() as folder:
        path = Path(folder, "scratch.sqlite")
        path.touch()
        with SqliteEngine(path) as scratch:
            with scratch.transaction():
                for number, (engine, table) in enumerate(tables):
                    _copy(scratch, f"copy_{number}", engine, table)
            yield scratch, [scratch.catalog.table(f"copy_{number}") for number in range(len(tables))]
