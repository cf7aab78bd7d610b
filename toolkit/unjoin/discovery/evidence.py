"""How much the rows say for a dependency that holds in them.

Every exact dependency fits its table perfectly, so fit cannot tell design from accident. Surprise can: the bits that
it would take to get the repeated values by luck, drawing each from its column's own frequencies.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.relation import Groups, Relation, values_per_group
from unjoin.text import counted

MARGIN = 7.0
"""The bits asked for beyond those that the number of candidates explains: one coincidence in 128 tables."""
TELLING = 30
"""Rows from which a pattern in all of them says something about the design."""


@dataclass(frozen=True)
class Evidence:
    rows: int
    """The rows that it was judged on."""
    groups: int
    """The values of the left side that put it to the test: those that repeat or, for an MVD, make a real product."""
    supporting_rows: int
    """The rows in those groups."""
    repeated_cells: int
    """The cells that only repeat others."""
    surprise: float
    """In bits: a coincidence would have one chance in `2 ** surprise`."""

    @property
    def chance(self) -> float:
        """That shuffled columns would agree so well."""
        return math.exp2(-self.surprise)

    @property
    def share(self) -> float:
        return self.supporting_rows / self.rows if self.rows else 0.0

    def __str__(self) -> str:
        if not self.groups:
            return "no rows put it to the test"
        tested = (
            f"{self.supporting_rows:,} of {counted(self.rows, 'row')} in {counted(self.groups, 'group')} bear it out"
        )
        if self.surprise < 10:
            return tested
        odds = f"{10 ** int(self.surprise * math.log10(2)):,}" if self.surprise < 30 else "a billion"
        return f"{tested}; the chance of a coincidence is under 1 in {odds}"


def fd_evidence(relation: Relation, lhs: Iterable[int], rhs: Iterable[int]) -> Evidence:
    """The evidence for an FD that holds. A composite left side gets credit only for what no part of it explains."""
    left = frozenset(lhs)
    repeats = repeats_of(relation, left, relation.held.groups(left))
    right = sorted(set(rhs) - left)
    return repeats.evidence(len(right), min(max(bits, default=0.0) for _, bits in repeats.by_part(right)))


@singledispatch
def repeats_of(relation: Relation, lhs: Iterable[int], groups: Groups) -> "Repeats":
    """`groups` are those of the left side in the rows held."""
    return Repeats(relation, lhs, groups)


def surprise_of(repeats: NDArray[Any], frequency: NDArray[Any], largest: NDArray[Any] | None) -> float:
    """The bits in so many repeats of values so frequent, less the most that one group, of `largest` repeats, gives."""
    bits = -np.log2(frequency)
    # Rounded, so that the order of the sum cannot show.
    return abs(round(float((repeats * bits).sum() - (0 if largest is None else (largest * bits).max())), 3))


class Repeats:
    """The groups in which a left side repeats. Rows with a NULL in it identify nothing, and are left out."""

    def __init__(self, relation: Relation, lhs: Iterable[int], groups: Groups) -> None:
        self.lhs = frozenset(lhs)
        known = np.ones(groups.count, np.bool_)
        for column in self.lhs:
            known &= relation.codes[column][groups.first_rows] != relation.columns[column].null
        self._relation = relation
        self._leaders = groups.first_rows[known]
        self._sizes = groups.sizes[known]
        self.count = len(self._sizes)
        self.values = groups.count
        """Of the left side, those with a NULL too."""

    def surprise(self, column: int, given: Groups | None = None) -> float:
        """The bits in a determined column's repeats, were it shuffled within the `given` groups of left sides.

        Without `given` the most surprising group is left out: one placeholder that goes with another proves nothing.
        """
        if self.count < 2:
            return 0.0
        values = self._relation.codes[column][self._leaders]
        if given is None:
            frequency = np.bincount(values, self._sizes)[values] / self._sizes.sum()
        else:
            own = Groups(values, len(self._relation.columns[column].dictionary))
            frequency = self._rows_with(given.refined(own)) / self._rows_with(given)
        repeats = self._sizes - 1
        return surprise_of(repeats, frequency, None if given else repeats)

    def by_part(self, columns: Sequence[int]) -> list[tuple[int, list[float]]]:
        """For the empty set and each left side one column shorter: its number of values, and each column's surprise."""
        parts = [(0, [self.surprise(column) for column in columns])]
        if len(self.lhs) > 1:
            left = sorted(self.lhs)
            codes = np.stack([self._relation.codes[column][self._leaders] for column in left])
            values = Relation(tuple(self._relation.columns[column] for column in left), codes)
            for left_out in range(len(left)):
                given = values.groups(set(range(len(left))) - {left_out})
                parts.append((given.count, [self.surprise(column, given) for column in columns]))
        return parts

    def evidence(self, width: int, surprise: float) -> Evidence:
        """The evidence for an FD with `width` columns on its right side."""
        repeating = self._sizes[self._sizes > 1]
        rows = int(repeating.sum())
        return Evidence(self._relation.rows, len(repeating), rows, (rows - len(repeating)) * width, surprise)

    def _rows_with(self, groups: Groups) -> NDArray[np.float64]:
        return np.asarray(np.bincount(groups.of_row, self._sizes)[groups.of_row], np.float64)


def mvd_evidence(relation: Relation, lhs: Iterable[int], blocks: Iterable[Iterable[int]]) -> Evidence:
    """The evidence for an MVD that holds, in the distinct rows of its columns.

    Only a real product, at least 2 by 2, tests it. Each row beyond those that list the blocks' values once is a
    prediction come true, worth the bits of one value of the least varied block.
    """
    columns = [tuple(block) for block in blocks]
    if not relation.rows or len(columns) < 2:
        return Evidence(relation.rows, 0, 0, 0, 0.0)
    sides, counts = product_sides(relation, tuple(lhs), columns)
    sizes = sides.prod(axis=0)
    real = (sides > 1).sum(axis=0) > 1
    predicted = int(counts @ (sizes - (sides - 1).sum(axis=0) - 1))
    repeated = sum(len(block) * int(counts @ (sizes - side)) for block, side in zip(columns, sides, strict=True))
    surprise = round(predicted * math.log2(max(2, min(map(relation.distinct, columns)))), 3)
    return Evidence(int(counts @ sizes), int(counts @ real), int(counts @ (sizes * real)), repeated, surprise)


@singledispatch
def product_sides(
    relation: Relation, lhs: Sequence[int], blocks: Sequence[Sequence[int]]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The number of values by block and group, and how many groups each of those groups stands for."""
    groups = relation.groups(lhs)
    sides = [values_per_group(groups, groups.refined(relation.groups(block))) for block in blocks]
    return np.array(sides), np.ones(groups.count, np.intp)


def same_groups(relation: Relation, one: Sequence[int], other: Sequence[int]) -> bool:
    """Whether each of two sets of columns determines the other."""
    return relation.distinct(one) == relation.distinct(other) == relation.distinct([*one, *other])


def key_surprise(relation: Relation, columns: Iterable[int]) -> float:
    """The bits against some columns being unique together by luck."""
    return uniqueness_surprise(relation.rows, (collision_chance(relation, column) for column in columns))


def collision_chance(relation: Relation, column: int) -> float:
    """That two different rows agree in a column."""
    return relation.agreeing_pairs(column) / max(1, relation.rows * (relation.rows - 1))


def uniqueness_surprise(rows: int, chances: Iterable[float]) -> float:
    """The bits against no two rows agreeing in all of some shuffled columns, given each one's collision chance."""
    return round(rows * (rows - 1) / 2 * math.prod(chances) * math.log2(math.e), 3)
