"""Reads a table into memory if it fits, and otherwise leaves it in its database."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sqlglot import exp

from unjoin import progress, sql
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.store import Store
from unjoin.discovery.relation import MemoryRelation, Relation
from unjoin.engines import Engine
from unjoin.memory import footprint, peak_memory
from unjoin.schema import Column, Kind, Table

_PROBED_ROWS = 1000
_UNPROBED_LENGTH = 1 << 14
"""A table is not measured if it would fit with values as long as this."""
_MOST_EXPANSION = 100
"""Bytes in memory for each byte of a file, which may be compressed."""
_VARYING = (Kind.TEXT, Kind.BLOB, Kind.OTHER, Kind.ANY)


def relation_of(engine: Engine, table: Table, columns: Sequence[str] | None = None) -> Relation:
    """Some columns of a table, or all."""
    names = table.column_names if columns is None else tuple(columns)
    rows = engine.count(table)
    lengths = {name: _UNPROBED_LENGTH if table.column(name).kind in _VARYING else 8 for name in names}

    def surely_fits() -> bool:
        return rows < 2 or footprint(rows, [(rows, length) for length in lengths.values()]) <= engine.room

    if not surely_fits() and not _is_in_small_file(engine, table, rows, len(names)):
        lengths |= _lengths(engine, table, [c for c in map(table.column, names) if c.kind in _VARYING])
        if not surely_fits():
            return _on_trial(engine, table, rows, lengths) or _once_counted(engine, table, rows, lengths)
    return MemoryRelation.of(engine.read(table, names))


def _on_trial(engine: Engine, table: Table, rows: int, lengths: Mapping[str, int]) -> Relation | None:
    """A file's table if it fits, read at once: counting its values first would take a scan for each column."""
    room = engine.room

    def require_room() -> None:
        if peak_memory() > room:
            raise MemoryError

    if engine.path and footprint(rows, [(0, 0)] * len(lengths)) <= room:
        with suppress(MemoryError), progress.checked_by(require_room):
            require_room()
            relation = MemoryRelation.of(engine.read(table, tuple(lengths)))
            if footprint(rows, list(zip(relation.counts, lengths.values(), strict=True))) <= room:
                return relation
    return None


def _once_counted(engine: Engine, table: Table, rows: int, lengths: Mapping[str, int]) -> Relation:
    store, names = Store(engine, table, rows, lengths), tuple(lengths)
    return MemoryRelation.of(engine.read(table, names)) if store.fits(names, rows) else SqlRelation(store, names)


def _is_in_small_file(engine: Engine, table: Table, rows: int, width: int) -> bool:
    """Whether there is room for the least that the table needs, and for its whole file unpacked."""
    if engine.memory_limit or not engine.path or table.type != "table" or any(c.generated for c in table.columns):
        return False
    files = (Path(f"{engine.path.resolve()}{log}") for log in ("", "-wal", ".wal"))
    least = footprint(rows, [(rows, 8)] * width)
    return least + _MOST_EXPANSION * sum(file.stat().st_size for file in files if file.exists()) <= engine.room


def _lengths(engine: Engine, table: Table, columns: Sequence[Column]) -> dict[str, int]:
    """Each column's mean length in the first rows."""
    if not columns:
        return {}
    values = [sql.column(column.name, "t") for column in columns]
    first = sql.select(*values).from_(sql.table(table.name, "t")).limit(_PROBED_ROWS)
    means = (exp.Avg(this=engine.length(column, value.copy())) for column, value in zip(columns, values, strict=True))
    [found] = engine.query(sql.select(*means).from_(sql.subquery(first, "t")))
    return {column.name: int(mean or 0) for column, mean in zip(columns, found, strict=True)}
