"""Writes a column's objects as JSON of one form, so that a plan can unnest them.

The order of a record's members means nothing, and a null member means what an absent one does. But a flat view can
write only one form, and would keep every other cell as an exception. Other notations become JSON too.
"""

import graphlib
import json
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from unjoin.engines import Engine
from unjoin.sources.formats.json_records import DEEPEST, NumberText, written
from unjoin.sources.raw import COLUMNS_AT_ONCE, Workspace
from unjoin.sources.report import ColumnReading, TableReading
from unjoin.text import in_quotes
from unjoin.text.literals import Notation, notation_of
from unjoin.text.members import are_maps

_GLANCE = 1000
"""Rows, in which a column must have an object or an array."""
_JUDGED = 500
"""Cells, from all along a column."""
_LONGEST_JUDGED = 100_000
"""Characters."""

_ORDERED = "Put the members of the JSON objects in one order"
_NULLS = "Wrote null for the absent members of the JSON objects"


@dataclass(frozen=True)
class _Form:
    """That of the objects at one path. An array's items have its path."""

    ranks: Mapping[str, int] = field(default_factory=dict)
    """The usual place of each member."""
    disagree: bool = False
    """On the order of their members."""
    optional: tuple[str, ...] = ()
    """The members that are null in some objects and absent from others."""
    members: Mapping[str, "_Form"] = field(default_factory=dict)
    values: "_Form | None" = None
    """Of a map, whose own entries stay as they are: their order may be a ranking."""

    def changes(self) -> Iterator[str]:
        yield from [_ORDERED] * self.disagree + [_NULLS] * bool(self.optional)
        for inner in filter(None, (*self.members.values(), self.values)):
            yield from inner.changes()


def respell(
    workspace: Workspace, table: TableReading, columns: Sequence[ColumnReading], kind: str
) -> dict[str, list[str]]:
    """Each thing that was done, with its columns. `kind` is TABLE or VIEW, and a view then becomes a table."""
    engine, name, replaced = workspace.engine, in_quotes(table.table), {}
    done: dict[str, list[str]] = {}
    for column in _with_json(engine, name, columns):
        cell = in_quotes(column.name)
        numbered = f"SELECT {cell} AS cell, row_number() OVER () AS n FROM {name} WHERE {cell} IS NOT NULL"
        filled = engine.scalar(f"SELECT count({cell}) FROM {name}")
        is_judged = f"hash(n) % {filled // _JUDGED + 1} = 0 AND strlen(cell) <= {_LONGEST_JUDGED}"
        texts = [text for (text,) in engine.query(f"SELECT cell FROM ({numbered}) WHERE {is_judged}")]
        notation = notation_of(texts)
        form = _form([_decoded(text, notation) for text in texts])
        for change in dict.fromkeys([*([f"Read {notation.name} as JSON"] if notation else []), *form.changes()]):
            done.setdefault(change, []).append(column.name)
        if notation or any(form.changes()):
            function = workspace.fresh_name().replace("/", "_")
            engine.driver.create_function(function, _rewriter(form, notation))
            replaced[column.name] = f"CAST({function}(CAST({cell} AS VARCHAR)) AS {column.type}) AS {cell}"
    if replaced:
        copy = in_quotes(workspace.fresh_name())
        engine.execute(
            f"CREATE TABLE {copy} AS SELECT * REPLACE ({', '.join(replaced.values())}) FROM {name}; "
            f"DROP {kind} {name}; ALTER TABLE {copy} RENAME TO {name}"
        )
    return done


def _with_json(engine: Engine, table: str, columns: Sequence[ColumnReading]) -> Iterator[ColumnReading]:
    for start in range(0, len(columns), COLUMNS_AT_ONCE):
        some = columns[start : start + COLUMNS_AT_ONCE]
        cells = ", ".join(f"CAST({in_quotes(column.name)} AS VARCHAR)" for column in some)
        first = f"SELECT [{cells}] AS cells FROM {table} LIMIT {_GLANCE}"
        spread = f"SELECT generate_subscripts(cells, 1) AS place, unnest(cells) AS cell FROM ({first})"
        places = engine.query(f"SELECT DISTINCT place FROM ({spread}) WHERE cell[1] IN ('{{', '[') ORDER BY place")
        yield from (some[place - 1] for (place,) in places)


def _form(values: Iterable[Any], depth: int = 0) -> _Form:
    objects = list(_objects(values))
    if not objects or depth > DEEPEST:
        return _Form()
    if are_maps(objects):
        return _Form(values=_form([value for each in objects for value in each.values()], depth + 1))
    orders = Counter(map(tuple, objects))
    names = dict.fromkeys(name for order, _ in orders.most_common() for name in order)
    seen = {name: [each[name] for each in objects if name in each] for name in names}
    return _Form(
        {name: place for place, name in enumerate(names)},
        _disagree(orders),
        tuple(name for name, own in seen.items() if len(own) < len(objects) and None in own),
        {name: _form(own, depth + 1) for name, own in seen.items()},
    )


def _objects(values: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Those among some values, or in their arrays at any depth."""
    waiting = deque(values)
    while waiting:
        if isinstance(value := waiting.popleft(), list):
            waiting += value
        elif isinstance(value, dict):
            yield value


def _disagree(orders: Iterable[tuple[str, ...]]) -> bool:
    sorter = graphlib.TopologicalSorter[str]()
    for earlier, later in {pair for order in orders for pair in pairwise(order)}:
        sorter.add(later, earlier)
    try:
        sorter.prepare()
    except graphlib.CycleError:
        return True
    return False


def _rewriter(form: _Form, notation: Notation | None) -> Callable[[str], str]:
    """A function for DuckDB. It leaves a text that is no JSON, or that would lose something, as it is."""

    def rewritten(text: str) -> str:
        try:
            value = _decoded(text, notation)
            return text if value is None else written(_in_form(value, form), 1).encode().decode()
        except (ValueError, RecursionError):  # encoding refuses half a surrogate pair
            return text

    return rewritten


def _in_form(value: Any, form: _Form | None) -> Any:
    if form and isinstance(value, list):
        return [_in_form(item, form) for item in value]
    if not form or not isinstance(value, dict):
        return value
    names, ranks = list(value), form.ranks
    if form.disagree or form.optional:
        names = sorted({*names, *form.optional}, key=lambda name: (ranks.get(name, len(ranks)), name))
    return {name: _in_form(value.get(name), form.members.get(name, form.values)) for name in names}


def _decoded(text: str, notation: Notation | None) -> Any:
    """An array or an object, or else None."""
    try:
        return _decode((notation and notation.as_json(text)) or text) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a name comes twice")
    return members


_decode = json.JSONDecoder(
    parse_float=NumberText, parse_int=NumberText, parse_constant=NumberText, object_pairs_hook=_object
).decode
