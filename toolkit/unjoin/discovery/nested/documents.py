"""JSON in a column: the shape that its documents share, and how they are spelled.

A sample is parsed here. Where there are more documents, DuckDB reads them all for what the sample lacks.
"""

import graphlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

from unjoin.discovery.nested.cells import Cells
from unjoin.schema.nesting import Items, Json, Member, Nested, Record, Scalar, Shape

DEEPEST = 16
"""Levels of arrays and objects that are taken apart. What lies deeper stays JSON."""
MOST_MEMBERS = 250
"""An object with more is taken for a map."""
_NEARLY_ALL = 0.9
"""The share of a column's texts that must be arrays, or objects."""
_GLANCE = 16
_EXAMPLES = 8
"""Documents that are read to place a member which the sample lacks."""
_MOST_RARE_KEYS = 24
"""Keys that are in under one object in a hundred."""
_FEW_KEYS = 3

_NAME = re.compile(r"[@$#_]{0,2}[^\W\d][\w .:/()%#?-]{0,62}")
_IDENTIFIER = re.compile(r"\d{5}|(\d+[^\W\d_]+){3}|\d[-/.:]\d")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_SCALARS: dict[frozenset[type], Scalar] = {
    frozenset(): Scalar.TEXT,
    frozenset({str}): Scalar.TEXT,
    frozenset({bool}): Scalar.BOOLEAN,
    frozenset({int}): Scalar.INTEGER,
    frozenset({float}): Scalar.NUMBER,
    frozenset({int, float}): Scalar.NUMBER,
}
_STAND_INS = {"VARCHAR": "", "BIGINT": 0, "UBIGINT": 0, "HUGEINT": 0, "DOUBLE": 0.5, "BOOLEAN": True, "NULL": None}
"""A value of each of the types that DuckDB finds."""


class Place:
    """All the values that were seen at one path."""

    def __init__(self) -> None:
        self.types: Counter[type] = Counter()
        self.nulls = 0
        self.lengths: Counter[int] = Counter()
        self.orders: Counter[tuple[str, ...]] = Counter()
        self.members: dict[str, Place] = defaultdict(Place)
        self.item: Place | None = None

    @property
    def count(self) -> int:
        return self.types.total() + self.nulls

    def add(self, value: Any, depth: int = 0) -> None:
        if value is None:
            self.nulls += 1
        elif depth == DEEPEST and isinstance(value, list | dict):
            self.types[object] += 1
        else:
            self.types[object if type(value) is int and abs(value) >= 1 << 63 else type(value)] += 1
            if type(value) is list:
                self.lengths[len(value)] += 1
                self.item = self.item or Place()
                for item in value[:100]:
                    self.item.add(item, depth + 1)
            elif type(value) is dict and len(self.members) <= MOST_MEMBERS:
                self.orders[tuple(value)] += 1
                for name, member in islice(value.items(), MOST_MEMBERS + 1):
                    self.members[name].add(member, depth + 1)

    def shape(self, absent: int = 0) -> Shape:
        types = frozenset(self.types)
        if types == {list} and self.item and self.item.types and not self._is_vector():
            item = self.item.shape()
            is_null_if_empty = self.nulls + absent > self.lengths[0]
            return Scalar.JSON if item is Scalar.JSON else Items(item, is_null_if_empty)
        if types == {dict} and self.members and not self._is_map() and not self._is_geometry():
            return Record(tuple(map(self._member, _usual_order(self.orders, self.members))))
        return _SCALARS.get(types, Scalar.JSON)

    def _member(self, name: str) -> Member:
        own = self.members[name]
        absent = self.types[dict] - own.count
        return Member(name, own.shape(absent), is_omitted=absent > own.nulls)

    def _holds_numbers(self) -> bool:
        return self.item is not None and bool(self.item.types) and set(self.item.types) <= {int, float}

    def _is_vector(self) -> bool:
        """Whether these are numbers of one length, or arrays of numbers in arrays: a point, a matrix or a line."""
        if self.item and set(self.item.types) == {list}:
            return self.item._holds_numbers() and self.item._is_vector()
        lengths = set(self.lengths) - {0}
        return self._holds_numbers() and len(lengths) == 1 and lengths != {1}

    def _is_geometry(self) -> bool:
        return "type" in self.members and not {"coordinates", "geometries"}.isdisjoint(self.members)

    def _is_map(self) -> bool:
        """Whether the keys are data: they look like it, or differ from object to object while the values are alike."""
        names, objects = self.members.keys(), self.types[dict]
        if len(names) > MOST_MEMBERS or not all(map(is_name, names)):
            return True
        counts = [own.count for own in self.members.values()]
        if sum(100 * count < objects for count in counts) > _MOST_RARE_KEYS:
            return True
        kinds = {float if kind is int else kind for own in self.members.values() for kind in own.types}
        are_numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
        come_and_go = 2 * sum(count for count in counts if 3 * count < 2 * objects) > sum(counts)
        return len(kinds) <= 1 and len(names) >= _FEW_KEYS and (are_numbered or come_and_go)


def is_name(key: str) -> bool:
    """
    >>> [is_name(key) for key in ("iso_639_1", "@type", "2024-01-31", "ann@example.org", "u104233")]
    [True, True, False, False, False]
    """
    return bool(_NAME.fullmatch(key)) and not _IDENTIFIER.search(key)


def holds_json(cells: Cells) -> bool:
    """Whether most of a column's texts are arrays or objects."""
    glanced = cells.sample[:: len(cells.sample) // _GLANCE + 1]
    return 2 * sum(isinstance(parsed(text), list | dict) for text in glanced) > len(glanced)


def json_in(cells: Cells, *, is_assumed: bool = False) -> Nested | None:
    """The shape of a column's documents, unless they have none that is worth taking apart."""
    documents = {text: parsed(text) for text in cells.sample if text != "null"}
    kind = max((list, dict), key=[type(document) for document in documents.values()].count)
    fitting = [text for text, document in documents.items() if type(document) is kind]
    if len(fitting) < _NEARLY_ALL * len(documents):
        return None
    root = Place()
    for text in fitting:
        root.add(documents[text])
    if root.shape() is not Scalar.JSON and len(cells.texts) > len(cells.sample) + 1:
        _add_the_rest(root, cells.texts.keys(), "[" if kind is list else "{")
    shape = root.shape()
    if is_assumed and shape is Scalar.JSON and root.item:
        shape = Items(root.item.shape())
    if isinstance(shape, Items):
        shape = Items(shape.item, cells.is_null_if_empty("[]"))
    return Nested(cells.name, shape, _spelling(fitting)) if isinstance(shape, Items | Record) else None


def parsed(text: str) -> object:
    """An array or an object, or else None."""
    try:
        return json.loads(text) if text.lstrip().startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def _add_the_rest(root: Place, texts: Collection[str], opening: str) -> None:
    """Add the members and the types that all the documents have between them."""
    import duckdb

    from unjoin.engines.duckdb.connection import SETTINGS

    with duckdb.connect(":memory:", config=SETTINGS) as connection:
        connection.register("documents", _as_table(texts))
        query = "SELECT json_group_structure(text) FROM documents WHERE starts_with(text, ?) AND json_valid(text)"
        [(structure,)] = connection.execute(query, [opening]).fetchall()
    whole = parsed(structure or "")
    for name in islice(dict.fromkeys(_new_names(root, whole)), _MOST_RARE_KEYS):
        quoted = json.dumps(name, ensure_ascii=False)
        for text in islice((text for text in texts if quoted in text and text.startswith(opening)), _EXAMPLES):
            root.add(parsed(text))
    _widen(root, whole)


def _as_table(texts: Collection[str]) -> object:
    import pyarrow as pa

    return pa.table(
        {"text": pa.array([text.encode(errors="replace") for text in texts], pa.large_binary()).cast(pa.large_string())}
    )


def _new_names(place: Place | None, structure: object) -> Iterator[str]:
    if place and isinstance(structure, list):
        yield from _new_names(place.item, structure[0])
    elif place and isinstance(structure, dict) and not place._is_map():
        for name, inner in structure.items():
            yield from _new_names(place.members[name], inner) if name in place.members else [name]


def _widen(place: Place, structure: object, depth: int = 0) -> None:
    """Note each type in a structure as if it had been seen once, unless it has been."""
    if isinstance(structure, str):
        if (value := _STAND_INS.get(structure, object())) is not None:
            place.types[type(value)] += not place.types[type(value)]
    elif depth == DEEPEST:
        place.types[object] += 1
    elif isinstance(structure, list):
        place.types[list] += not place.types[list]
        place.item = place.item or Place()
        _widen(place.item, structure[0], depth + 1)
    elif isinstance(structure, dict):
        place.types[dict] += not place.types[dict]
        for name, inner in islice(structure.items(), MOST_MEMBERS + 1):
            _widen(place.members[name], inner, depth + 1)


def _usual_order(orders: Counter[tuple[str, ...]], names: Collection[str]) -> Sequence[str]:
    """An order of all the names that agrees with the commonest orders, and with as many others as it can."""
    before: dict[str, tuple[str, ...]] = {}
    for order, _ in orders.most_common():
        new = {
            name: (*before.get(name, ()), last) for last, name in pairwise(order) if last not in before.get(name, ())
        }
        try:
            graphlib.TopologicalSorter(before | new if new else {}).prepare()
        except graphlib.CycleError:
            continue
        before |= new
    placed = list(graphlib.TopologicalSorter(before).static_order())
    return [name for name in dict.fromkeys([*placed, *names]) if name in names]


def _spelling(texts: Sequence[str]) -> Json:
    bare = [_STRING.sub('""', text) for text in texts[:: len(texts) // 200 + 1]]
    commas, colons = (
        Counter(found[0] for text in bare if (found := re.search(mark, text))) for mark in (" ?, ?", " ?: ?")
    )
    comma = max(commas, key=commas.__getitem__, default=", " if colons[": "] else ",")
    return Json(comma, max(colons, key=colons.__getitem__, default=": " if comma == ", " else ":"))
