"""The shape of JSON values, from all that were seen at each path."""

import graphlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

from unjoin.schema.nesting import Items, Member, Number, Record, Scalar, Shape

DEEPEST = 16
"""Levels of arrays and objects that are taken apart. What lies deeper stays JSON."""
MOST_MEMBERS = 250
"""An object with more is taken for a map."""
_COMMON = 2 / 3
_RARE = 0.01
"""The share of the objects in which a key is common, and below which it is rare."""
_FEW_RARE_KEYS = 8

_NAME = re.compile(r"[@$#_]{0,2}[^\W\d][\w .:/()%#?-]{0,62}")
_IDENTIFIER = re.compile(r"\d{5}|(\d+[^\W\d_]+){3}|\d[-/.:]\d")


class Fraction(str):
    """A number with a point or an exponent, as it was written."""


_SCALARS: dict[frozenset[type], Scalar] = {
    frozenset(): Scalar.TEXT,
    frozenset({str}): Scalar.TEXT,
    frozenset({bool}): Scalar.BOOLEAN,
    frozenset({int}): Scalar.INTEGER,
}
_NUMBERS = frozenset({int, Fraction})


class Place:
    """All the values that were seen at one path."""

    def __init__(self) -> None:
        self.types: Counter[type] = Counter()
        self.nulls = 0
        self.fractions: list[str] = []
        self.lengths: Counter[int] = Counter()
        self.item: Place | None = None
        self.orders: Counter[tuple[str, ...]] = Counter()
        self.members: dict[str, Place] = defaultdict(Place)

    @property
    def count(self) -> int:
        return self.types.total() + self.nulls

    def add(self, value: Any, depth: int = 0) -> None:
        kind = type(value)
        if value is None:
            self.nulls += 1
            return
        if (kind is int and abs(value) >= 1 << 63) or (depth == DEEPEST and kind in (list, dict)):
            kind = object
        self.types[kind] += 1
        if kind is Fraction:
            self.fractions.append(value)
        elif kind is list:
            self.lengths[len(value)] += 1
            self.item = self.item or Place()
            for item in value:
                self.item.add(item, depth + 1)
        elif kind is dict and len(self.members) <= MOST_MEMBERS:
            self.orders[tuple(value)] += 1
            for name, member in islice(value.items(), MOST_MEMBERS + 1):
                self.members[name].add(member, depth + 1)

    def shape(self, absent: int = 0) -> Shape:
        """`absent` counts the objects that lack this member."""
        types = frozenset(self.types)
        if types == {list} and self.item and self.item.types and not self._is_vector():
            item = self.item.shape()
            return Scalar.JSON if item is Scalar.JSON else Items(item, self.nulls + absent > self.lengths[0])
        if types == {dict} and self.members and not self._is_map() and not self._is_geometry():
            return Record(tuple(map(self._member, _usual_order(self.orders))))
        return self._number() if self.fractions and types <= _NUMBERS else _SCALARS.get(types, Scalar.JSON)

    def _member(self, name: str) -> Member:
        own = self.members[name]
        absent = self.types[dict] - own.count
        return Member(name, own.shape(absent), is_omitted=absent > own.nulls)

    def _number(self) -> Shape:
        """The spelling that gives back the most of these numbers."""
        votes = Counter[Shape]({Scalar.NUMBER: 0, Number(): self.types[int]})
        for text, count in Counter(self.fractions).items():
            votes.update(dict.fromkeys(_spellings(text), count))
        return max(votes, key=votes.__getitem__)

    def _is_vector(self) -> bool:
        """Whether these are numbers of one length, or arrays of such at any depth: a point, a matrix or a line."""
        if not self.item or not self.item.types:
            return False
        if self.item.types.keys() == {list}:
            return self.item._is_vector()
        lengths = self.lengths.keys() - {0}
        return self.item.types.keys() <= _NUMBERS and len(lengths) == 1 and lengths != {1}

    def _is_geometry(self) -> bool:
        return "type" in self.members and not {"coordinates", "geometries"}.isdisjoint(self.members)

    def _is_map(self) -> bool:
        """Whether the keys are data: they look like it, most are rare, or they vary while the values are alike."""
        names, objects = self.members.keys(), self.types[dict]
        if len(names) > MOST_MEMBERS or not all(map(is_name, names)):
            return True
        counts = [own.count for own in self.members.values()]
        rare = sum(count <= max(1, _RARE * objects) and count < _COMMON * objects for count in counts)
        if rare > max(_FEW_RARE_KEYS, len(names) - rare):
            return True
        kinds = {int if kind is Fraction else kind for own in self.members.values() for kind in own.types}
        are_numbered = len(names) > 2 and len({re.sub(r"\d+", "", name) for name in names}) == 1
        come_and_go = 2 * sum(count for count in counts if count < _COMMON * objects) > sum(counts)
        return len(kinds) <= 1 and len(names) > 1 and (are_numbered or come_and_go)


def is_name(key: str) -> bool:
    """
    >>> [is_name(key) for key in ("iso_639_1", "@type", "2024-01-31", "ann@example.org", "u104233")]
    [True, True, False, False, False]
    """
    return bool(_NAME.fullmatch(key)) and not _IDENTIFIER.search(key)


def _spellings(text: str) -> Iterator[Shape]:
    if repr(float(text)) == text:
        yield from (Scalar.NUMBER,) if text.endswith(".0") else (Scalar.NUMBER, Number())
    if (digits := text.partition(".")[2]).isdigit():
        yield Number(len(digits))


def _usual_order(orders: Counter[tuple[str, ...]]) -> Sequence[str]:
    """An order of all the names that agrees with the commonest orders, and with as many others as it can."""
    before: dict[str, tuple[str, ...]] = {name: () for order in orders for name in order}
    for order, _ in orders.most_common(MOST_MEMBERS) + list(orders.items())[-MOST_MEMBERS:]:
        if new := {name: (*before[name], last) for last, name in pairwise(order) if last not in before[name]}:
            try:
                graphlib.TopologicalSorter(before | new).prepare()
            except graphlib.CycleError:
                continue
            before |= new
    return list(graphlib.TopologicalSorter(before).static_order())
