"""The shape of JSON values, from all that were seen at each path."""

import graphlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

from unjoin.discovery.nested.keys import keys_like
from unjoin.schema.nesting import Items, Member, Number, Record, Scalar, Shape
from unjoin.text.members import MOST_MEMBERS, NOT_FINITE, are_maps

DEEPEST = 16
"""Levels of arrays and objects that are taken apart. What lies deeper stays JSON."""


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

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self.types: Counter[type] = Counter()
        self.nulls = self.not_finite = 0
        self.fractions: list[str] = []
        self.lengths: Counter[int] = Counter()
        self.item: Place | None = None
        self.objects: list[dict[str, Any]] = []
        self.members: dict[str, Place] = defaultdict(lambda: Place(depth + 1))

    @property
    def count(self) -> int:
        return self.types.total() + self.nulls

    @property
    def _kinds(self) -> frozenset[type]:
        """A NaN among numbers makes its cell an exception, and leaves them numbers."""
        return frozenset(self.types) - ({str} if self.fractions and self.types[str] == self.not_finite else set())

    def add(self, value: Any) -> None:
        kind = type(value)
        if value is None:
            self.nulls += 1
            return
        if (kind is int and abs(value) >= 1 << 63) or (self.depth == DEEPEST and kind in (list, dict)):
            kind = object
        self.types[kind] += 1
        if kind is str:
            self.not_finite += value in NOT_FINITE
        elif kind is Fraction:
            self.fractions.append(value)
        elif kind is list:
            self.lengths[len(value)] += 1
            self.item = self.item or Place(self.depth + 1)
            for item in value:
                self.item.add(item)
        elif kind is dict:
            self.objects.append(value)
            if len(self.members) <= MOST_MEMBERS:
                for name, member in islice(value.items(), MOST_MEMBERS + 1):
                    self.members[name].add(member)

    def shape(self, absent: int = 0, *, is_assumed: bool = False) -> Shape:
        """`absent` counts the objects that lack this member. A list of what stays JSON is one only if it is assumed."""
        types = self._kinds
        if types == {list} and self.item and (is_assumed or (self.item.types and not self._is_vector())):
            items = Items(self.item.shape(), self.nulls + absent > self.lengths[0])
        elif types != {dict} or not self.members or self._is_geometry():
            return self._number() if self.fractions and types <= _NUMBERS else _SCALARS.get(types, Scalar.JSON)
        elif are_maps(self.objects):
            keys = keys_like(chain.from_iterable(self.objects))
            items = Items(self._values().shape(), self.nulls + absent > self.objects.count({}), keys)
        else:
            return Record(tuple(map(self._member, _usual_order(Counter(map(tuple, self.objects))))))
        return Scalar.JSON if items.item is Scalar.JSON and not is_assumed else items

    def _values(self) -> "Place":
        """Those of the objects, under whatever key."""
        values = Place(self.depth + 1)
        for each in self.objects:
            for value in each.values():
                values.add(value)
        return values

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
        return self.item._kinds <= _NUMBERS and len(lengths) == 1 and lengths != {1}

    def _is_geometry(self) -> bool:
        return "type" in self.members and not {"coordinates", "geometries"}.isdisjoint(self.members)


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
