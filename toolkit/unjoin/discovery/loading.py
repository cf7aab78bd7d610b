"""Reads a table into memory if it fits, and otherwise leaves it in its database."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sqlglot import exp

from unjoin import sql
from unjoin.discovery.large.relation import SqlRelation
from unjoin.discovery.large.store import COLUMNS_AT_ONCE, Store
from unjoin.discovery.large.summaries import VARYING
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.runtime import progress
from unjoin.runtime.memory import Lengths, footprint, peak_memory
from unjoin.schema import Column, Table

_LONGEST_UNMEASURED = 1 << 20
"""Without a memory limit, a table is not measured if it would fit with values as long as this."""
_MOST_COMPRESSION = 100
_ROOM_TO_COUNT = 1.5
"""Columns that are read only to be counted may have more than the room for a search, since none follows."""


def relation_of(engine: Engine, table: Table, columns: Sequence[str] | None = None) -> Relation:
    """Some columns of a table, or all."""
    names = table.column_names if columns is None else tuple(columns)
    rows = engine.count(table)
    varying = [column for column in map(table.column, names) if column.kind in VARYING]
    lengths = dict.fromkeys(names, Lengths(8 * rows, 8))

    def spare_room(values: int) -> int:
        """Had each column so many values."""
        return engine.room_to_search - footprint(rows, ((values, own) for own in lengths.values()))

    def surely_fits() -> bool:
        room = spare_room(rows) / 2
        if room >= _most_text(engine, table, rows * len(varying)):
            return True
        return room > 0 and room >= rows * engine.longest_row(table, varying)

    if rows > 1 and not surely_fits():
        if spare_room(0) >= 0 or engine.groups_by_sorting:
            lengths.update(_measured(engine, table, varying))
        if spare_room(rows) < 0:
            on_trial = _on_trial(engine, table, rows, lengths) if engine.path and spare_room(0) >= 0 else None
            return on_trial or _once_counted(engine, table, rows, lengths)
    return MemoryRelation.of(engine.read(table, names))


def _most_text(engine: Engine, table: Table, cells: int) -> float:
    """A bound, which takes no query, on the bytes in some cells of varying length."""
    most = math.inf if engine.memory_limit and cells else cells * _LONGEST_UNMEASURED
    is_stored = (table.type == "table" or table.query) and not any(column.generated for column in table.columns)
    if not engine.files or not is_stored or (engine.compresses and engine.memory_limit):
        return most
    files = (Path(f"{file.resolve()}{log}") for file in engine.files for log in ("", "-wal", ".wal"))
    size = sum(file.stat().st_size for file in files if file.exists())
    return min(most, size * (_MOST_COMPRESSION if engine.compresses else 1))


def _measured(engine: Engine, table: Table, columns: Sequence[Column]) -> Iterator[tuple[str, Lengths]]:
    """On all the rows, since the long values may come last."""
    for some in (columns[i : i + COLUMNS_AT_ONCE] for i in range(0, len(columns), COLUMNS_AT_ONCE)):
        lengths = (engine.length(column, sql.column(column.name, "t")) for column in some)
        totals = (total(this=length.copy()) for length in lengths for total in (exp.Sum, exp.Max))
        with progress.task("Scanning the columns"):
            [row] = engine.query(sql.select(*totals).from_(sql.source(table, "t")))
        for column, total, longest in zip(some, row[::2], row[1::2], strict=True):
            yield column.name, Lengths(int(total or 0), int(longest or 0))


def _on_trial(engine: Engine, table: Table, rows: int, lengths: Mapping[str, Lengths]) -> Relation | None:
    """A file's table if it fits, read at once: counting its values first would take a scan for each column."""
    room = engine.room_to_search

    def require_room() -> None:
        if peak_memory() > room:
            raise MemoryError

    with suppress(MemoryError), progress.checked_by(require_room):
        require_room()
        relation = MemoryRelation.of(engine.read(table, tuple(lengths)))
        if footprint(rows, zip(relation.counts, lengths.values(), strict=True)) <= room:
            return relation
    return None


def _once_counted(engine: Engine, table: Table, rows: int, lengths: Mapping[str, Lengths]) -> Relation:
    names = tuple(lengths)
    store = Store(engine, table, rows, names)
    for some in _runs_that_fit(rows, lengths, int(_ROOM_TO_COUNT * store.room)) if engine.groups_by_sorting else ():
        store.summarize(MemoryRelation.of(engine.read(table, some)), lengths)
    return MemoryRelation.of(engine.read(table, names)) if store.fits(names, rows) else SqlRelation(store, names)


def _runs_that_fit(rows: int, lengths: Mapping[str, Lengths], room: int) -> list[list[str]]:
    """Sets of columns that can be read whole, were all their values different. One too large alone is in none."""
    runs: list[list[str]] = []
    spare, for_rows = 0, footprint(rows, ())
    # That puts the numbers together, which SQLite reads by another scan than text.
    for name, own in sorted(lengths.items(), key=lambda each: each[1].total):
        if (size := footprint(rows, [(rows, own)]) - for_rows) <= room - for_rows:
            if size > spare:
                runs.append([])
                spare = room - for_rows
            runs[-1].append(name)
            spare -= size
    return runs
