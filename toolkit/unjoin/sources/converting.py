"""Gives a table's text its types, in one pass over the rows where the sample did not mislead.

A spelling is chosen from a sample. The pass keeps each cell that it does not read, and the choice is made again with
those. So every row has a say, and a cell that the last choice does not read is still there, as an exception.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from unjoin.engines import Engine
from unjoin.engines.connection import Row
from unjoin.sources.cells.choosing import choose
from unjoin.sources.cells.spelling import among, fits
from unjoin.sources.cells.texts import Text, Verbatim
from unjoin.sources.evidence import CellEvidence
from unjoin.sources.raw import COLUMNS_AT_ONCE, Workspace
from unjoin.text import in_quotes

_SAMPLE_ROWS, _SAMPLE_CELLS = 1000, 100_000
_LONGEST_JUDGED = 200
"""Characters. No number or date is as long."""
_MOST_UNREAD = 1000
"""Different cells of one column."""
_MOST_PASSES = 6
_COUNTED_AT_ONCE = 100
"""DuckDB takes quadratic time to plan a query's aggregates."""


@dataclass(frozen=True)
class SampledCells:
    rows: list[Row]
    """The first ones, with NULL for each column that has a type already."""
    is_whole: bool


def _slices(width: int, size: int = COLUMNS_AT_ONCE) -> list[range]:
    return [range(i, min(i + size, width)) for i in range(0, width, size)]


def _sample(engine: Engine, query: str, width: int, judged: Collection[int]) -> SampledCells:
    most = _sample_size(len(judged))
    runs = (", ".join(_shortened(f"c{i}") if i in judged else "NULL" for i in some) for some in _slices(width))
    parts = [engine.query(f"SELECT {run} FROM ({query}) LIMIT {most}") for run in runs]
    rows = [sum(pieces, ()) for pieces in zip(*parts, strict=True)]
    return SampledCells(rows, len(rows) < most)


def _sample_size(width: int) -> int:
    return max(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(width, 1)), 50)


def _shortened(cell: str) -> str:
    return f"left({cell}, {_LONGEST_JUDGED})"


def convert(
    workspace: Workspace, query: str, width: int, columns: Mapping[int, CellEvidence], table: str
) -> SampledCells:
    """Create `table`, with the values as `v0`, `v1`... and the list `unread`, which has a place for each of `columns`.

    The list is NULL for a row in which every cell was read, or is known to be missing.
    """
    engine = workspace.engine
    first = _sample(engine, query, width, columns)
    for i, column in columns.items():
        column.add(row[i] for row in first.rows)
    _choose(columns)
    if not first.is_whole:
        _seek_witnesses(engine, query, columns)
    values = {i: column.value(f"c{i}") for i, column in columns.items()}
    for passes in range(1, _MOST_PASSES + 1):
        # The search for common subexpressions takes quadratic time in the columns, and finds none inside a CASE.
        engine.execute(f"DROP TABLE IF EXISTS {table}; SET disabled_optimizers = 'common_subexpressions'")
        _create(workspace, query, width, columns, values, table)
        engine.execute("RESET disabled_optimizers")
        _take_in_unread(engine, table, columns)
        is_news = any(column.has_odd_cells for column in columns.values())
        if passes == 1 and not first.is_whole:
            is_news |= _look_further(engine, table, columns)
        if not is_news or passes == _MOST_PASSES:
            break
        types = [column.spelling.type for column in columns.values()]
        _choose(columns)
        before, values = values, {i: column.value(f"c{i}") for i, column in columns.items()}
        if values == before and types == [column.spelling.type for column in columns.values()]:
            break
    return first


def _choose(columns: Mapping[int, CellEvidence]) -> None:
    spellings = choose([(column.cells, column.clues) for column in columns.values()])
    for column, spelling in zip(columns.values(), spellings, strict=True):
        column.spelling = spelling
        column.was_typed |= not isinstance(spelling, Text)


def _seek_witnesses(engine: Engine, query: str, columns: Mapping[int, CellEvidence]) -> None:
    """In a file sorted by date, the thirteenth day can be far down."""
    for i, column in columns.items():
        if pattern := column.spelling.witness:
            found = engine.query(
                f"SELECT {_shortened(f'c{i}')} FROM ({query}) WHERE {fits(f'c{i}', pattern)} LIMIT 100"
            )
            column.add(cell for (cell,) in found)
            _choose(columns)


def _create(
    workspace: Workspace,
    query: str,
    width: int,
    columns: Mapping[int, CellEvidence],
    values: Mapping[int, str],
    table: str,
) -> None:
    """A wide table is converted a slice of its columns at a time, and then put together."""
    slices = _slices(width)
    passes = [_pass(query, some, columns, values) for some in slices]
    if len(passes) == 1:
        workspace.engine.execute(f"CREATE TABLE {table} AS {passes[0]}")
        return
    parts = [in_quotes(workspace.fresh_name()) for _ in passes]
    for part, each in zip(parts, passes, strict=True):
        workspace.engine.execute(f"CREATE TABLE {part} AS {each}")
    lists, sizes = [f"{part}.unread" for part in parts], (sum(i in columns for i in some) for some in slices)
    filled = (f"coalesce({each}, list_resize([], {size}))" for each, size in zip(lists, sizes, strict=True))
    unread = f"CASE WHEN coalesce({', '.join(lists)}) IS NOT NULL THEN list_concat({', '.join(filled)}) END"
    whole = f"SELECT * EXCLUDE (unread), {unread} AS unread FROM {' POSITIONAL JOIN '.join(parts)}"
    workspace.engine.execute("; ".join([f"CREATE TABLE {table} AS {whole}", *(f"DROP TABLE {part}" for part in parts)]))


def _pass(query: str, places: range, columns: Mapping[int, CellEvidence], values: Mapping[int, str]) -> str:
    columns = {i: columns[i] for i in places if i in columns}
    tests = {}
    for i, column in columns.items():
        if not isinstance(column.spelling, Verbatim):
            tests[i] = f"v{i} IS NULL AND c{i} IS NOT NULL AND NOT {among(f'c{i}', column.missing)}"
    cells = ", ".join(f"CASE WHEN {tests[i]} THEN c{i} END" if i in tests else "NULL" for i in columns)
    unread = f"CASE WHEN {_any(tests.values())} THEN CAST([{cells}] AS VARCHAR[]) END"
    inner = ", ".join(f"{values.get(i, f'c{i}')} AS v{i}" for i in places)
    outer = ", ".join(f"v{i}" for i in places)
    types = {i: column.spelling.type for i, column in columns.items() if column.spelling.is_cast_first}
    casts = "".join(f", TRY_CAST(c{i} AS {type_}) AS c{i}_cast" for i, type_ in types.items())
    return f"SELECT {outer}, {unread} AS unread FROM (SELECT *, {inner} FROM (SELECT *{casts} FROM ({query})))"


def _any(conditions: Iterable[str]) -> str:
    return " OR ".join(f"({each})" for each in conditions) or "false"


def unread_cells(table: str) -> str:
    """A query for each such cell: its `row` from 1, its `place` among the columns from 0, and its `text`."""
    spread = "rowid + 1 AS row, generate_subscripts(unread, 1) - 1 AS place, unnest(unread) AS text"
    return f"FROM (SELECT {spread} FROM {table} WHERE unread IS NOT NULL) WHERE text IS NOT NULL"


def _take_in_unread(engine: Engine, table: str, columns: Mapping[int, CellEvidence]) -> None:
    if not engine.query(f"SELECT 1 FROM {table} WHERE unread IS NOT NULL LIMIT 1"):
        return
    groups = f"SELECT place, {_shortened('text')} AS cell, count(*) AS n FROM ({unread_cells(table)}) GROUP BY ALL"
    commonest = f"min_by([cell, CAST(n AS VARCHAR)], (-n, hash(cell)), {_MOST_UNREAD})"
    places = list(columns)
    for place, total, cells in engine.query(f"SELECT place, sum(n), {commonest} FROM ({groups}) GROUP BY ALL"):
        scale = total / sum(int(count) for _, count in cells)
        read = engine.scalar(f"SELECT count(v{places[place]}) FROM {table}")
        columns[places[place]].reweigh(read, {cell: int(count) * scale for cell, count in cells})


def _look_further(engine: Engine, table: str, columns: Mapping[int, CellEvidence]) -> bool:
    """A column that began with words or blanks may go on with numbers, so take cells from all along it."""
    places = [i for i, column in columns.items() if not column.was_typed]
    counts = counts_of(engine, table, [f"v{i}" for i in places])
    most, by_stride = _sample_size(len(places)) // 4, defaultdict(list)
    for i, count in zip(places, counts, strict=True):
        if count:
            by_stride[1 << (count // most).bit_length()].append(i)
    runs = ((stride, each[s.start : s.stop]) for stride, each in by_stride.items() for s in _slices(len(each)))
    for stride, some in runs:
        cells, is_filled = ", ".join(_shortened(f"v{i}") for i in some), _any([f"v{i} IS NOT NULL" for i in some])
        spread = engine.query(f"SELECT {cells} FROM {table} WHERE hash(rowid) & {stride - 1} = 0 AND ({is_filled})")
        for i, column in zip(some, zip(*spread, strict=True), strict=False):
            columns[i].add(column, stride)
    return bool(by_stride)


def counts_of(engine: Engine, table: str, values: Sequence[str]) -> list[int]:
    runs = (", ".join(f"count({values[i]})" for i in some) for some in _slices(len(values), _COUNTED_AT_ONCE))
    queries = (f"SELECT {run} FROM {table}" for run in runs)
    return [count for query in queries for count in engine.query(query)[0]]
