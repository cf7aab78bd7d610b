"""Puts the members of a column's JSON objects in one order where they come in several, so that a plan can unnest them.

JSON gives that order no meaning, but a flat view can write only one, and would keep every other cell as an exception.
"""

import graphlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from unjoin.engines import Engine
from unjoin.sources.formats.json_records import NumberText, written
from unjoin.sources.raw import COLUMNS_AT_ONCE, Workspace
from unjoin.sources.report import ColumnReading, TableReading
from unjoin.text import in_quotes

_GLANCE = 1000
"""Rows, in which a column must have an object or an array."""
_JUDGED = 500
"""Cells, from all along a column."""
_LONGEST_JUDGED = 100_000
"""Characters."""

MemberPath = tuple[str, ...]
"""The names that lead to an object. An array's items have its path."""
Ranks = Mapping[MemberPath, Mapping[str, int]]


def put_in_order(workspace: Workspace, table: TableReading, columns: Sequence[ColumnReading], kind: str) -> list[str]:
    """The names of those columns that were written again. `kind` is TABLE or VIEW, and a view then becomes a table."""
    engine, name, replaced = workspace.engine, in_quotes(table.table), {}
    for column in _with_json(engine, name, columns):
        cell = in_quotes(column.name)
        numbered = f"SELECT {cell} AS cell, row_number() OVER () AS n FROM {name}"
        is_judged = f"hash(n) % {table.rows // _JUDGED + 1} = 0 AND strlen(cell) <= {_LONGEST_JUDGED}"
        if ranks := _ranks(text for (text,) in engine.query(f"SELECT cell FROM ({numbered}) WHERE {is_judged}")):
            function = workspace.fresh_name().replace("/", "_")
            engine.driver.create_function(function, _rewriter(ranks))
            replaced[column.name] = f"CAST({function}(CAST({cell} AS VARCHAR)) AS {column.type}) AS {cell}"
    if replaced:
        copy = in_quotes(workspace.fresh_name())
        engine.execute(
            f"CREATE TABLE {copy} AS SELECT * REPLACE ({', '.join(replaced.values())}) FROM {name}; "
            f"DROP {kind} {name}; ALTER TABLE {copy} RENAME TO {name}"
        )
    return list(replaced)


def _with_json(engine: Engine, table: str, columns: Sequence[ColumnReading]) -> Iterator[ColumnReading]:
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        some = columns[start : start + COLUMNS_AT_ONCE]
        cells = ", ".join(f"CAST({in_quotes(column.name)} AS VARCHAR)" for column in some)
        first = f"SELECT [{cells}] AS cells FROM {table} LIMIT {_GLANCE}"
        spread = f"SELECT generate_subscripts(cells, 1) AS place, unnest(cells) AS cell FROM ({first})"
        places = engine.query(f"SELECT DISTINCT place FROM ({spread}) WHERE cell[1] IN ('{{', '[') ORDER BY place")
        yield from (some[place - 1] for (place,) in places)


def _ranks(texts: Iterable[str]) -> Ranks:
    """The place of each member, at the paths whose objects are records and disagree on their order."""
    orders: dict[MemberPath, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for text in texts:
        try:
            for path, names in _objects(_decode(text), ()):
                orders[path][names] += 1
        except (ValueError, RecursionError):
            continue
    ranks = {}
    for path, seen in orders.items():
        if _are_records(seen) and _disagree(seen):
            usual = dict.fromkeys(name for order, _ in seen.most_common() for name in order)
            ranks[path] = {name: place for place, name in enumerate(usual)}
    return ranks


def _objects(value: Any, path: MemberPath) -> Iterator[tuple[MemberPath, tuple[str, ...]]]:
    if isinstance(value, dict):
        yield path, tuple(value)
        for name, member in value.items():
            yield from _objects(member, (*path, name))
    elif isinstance(value, list):
        for item in value:
            yield from _objects(item, path)


def _are_records(orders: Counter[tuple[str, ...]]) -> bool:
    """Whether most members are in most objects. Where the names are data, their order may be a ranking."""
    counts, objects = Counter(name for order in orders.elements() for name in order), orders.total()
    return 2 * sum(count for count in counts.values() if 2 * count > objects) > counts.total()


def _disagree(orders: Iterable[tuple[str, ...]]) -> bool:
    sorter = graphlib.TopologicalSorter[str]()
    for earlier, later in {pair for order in orders for pair in pairwise(order)}:
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return True
    return False


def _rewriter(ranks: Ranks) -> Callable[[str], str]:
    """A function for DuckDB. It leaves a text that is no JSON, or that would lose something, as it is."""

    def rewritten(text: str) -> str:
        try:
            is_nested = text.startswith(("{", "["))
            return written(_ordered(_decode(text), (), ranks), 1).encode().decode() if is_nested else text
        except (ValueError, RecursionError):  # encoding refuses half a surrogate pair
            return text

    return rewritten


def _ordered(value: Any, path: MemberPath, ranks: Ranks) -> Any:
    if isinstance(value, list):
        return [_ordered(item, path, ranks) for item in value]
    if not isinstance(value, dict):
        return value
    own = ranks.get(path)
    names = sorted(value, key=lambda name: (own.get(name, len(own)), name)) if own else value
    return {name: _ordered(value[name], (*path, name), ranks) for name in names}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a name comes twice")
    return members


_decode = json.JSONDecoder(
    parse_float=NumberText, parse_int=NumberText, parse_constant=NumberText, object_pairs_hook=_object
).decode
