"""How much the rows say for a dependency that holds in them.

Every exact dependency fits its table perfectly, so fit cannot tell design from accident. Surprise can: the bits that
it would take to get the repeated values by luck, drawing each from its column's own frequencies.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from unjoin.discovery.counts import Frequencies, Repeats
from unjoin.discovery.relation import Relation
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
    """The values of the left side that put it to the test: those that repeat or, for an MVD, make a real product.

    For a join dependency, those of its smallest part.
    """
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
    right = sorted(set(rhs) - left)
    repeats = relation.repeats(left, right)
    surprise = min(max(bits, default=0.0) for _, bits in surprises(repeats))
    return repeats_evidence(relation, repeats, len(right), surprise)


def repeats_evidence(relation: Relation, repeats: Repeats, width: int, surprise: float) -> Evidence:
    """The evidence for an FD with `width` columns on its right side."""
    return Evidence(
        relation.rows, repeats.repeating, repeats.rows, (repeats.rows - repeats.repeating) * width, surprise
    )


def surprises(repeats: Repeats) -> Iterator[tuple[int, list[float]]]:
    """For each part of a left side: its values, and the bits in each column's repeats, were it shuffled within those.

    For the empty part the most surprising group is left out: one placeholder that goes with another proves nothing.
    """

    def surprise(column: Frequencies, *, spare_one: bool) -> float:
        bits = -np.log2(column.share)
        spared = (column.most_repeats * bits).max() if spare_one else 0
        # Rounded, so that the order of the sum cannot show.
        return abs(round(float((column.repeats * bits).sum() - spared), 3))

    for count, columns in repeats.parts:
        yield count, [surprise(column, spare_one=not count) if repeats.groups > 1 else 0.0 for column in columns]


def mvd_evidence(relation: Relation, lhs: Iterable[int], blocks: Iterable[Iterable[int]]) -> Evidence:
    """The evidence for an MVD that holds, in the distinct rows of its columns.

    Only a real product, at least 2 by 2, tests it. Each row beyond those that list the blocks' values once is a
    prediction come true, worth the bits of one value of the least varied block.
    """
    columns = [tuple(block) for block in blocks]
    if not relation.rows or len(columns) < 2:
        return Evidence(relation.rows, 0, 0, 0, 0.0)
    shapes = relation.shapes(lhs, columns)
    sides, counts, sizes = shapes.sides, shapes.groups, shapes.present
    real = (sides > 1).sum(axis=0) > 1
    predicted = int(counts @ (sizes - (sides - 1).sum(axis=0) - 1))
    repeated = sum(len(block) * int(counts @ (sizes - side)) for block, side in zip(columns, sides, strict=True))
    surprise = round(predicted * math.log2(max(2, min(map(relation.distinct, columns)))), 3)
    return Evidence(int(counts @ sizes), int(counts @ real), int(counts @ (sizes * real)), repeated, surprise)


def same_groups(relation: Relation, one: Sequence[int], other: Sequence[int]) -> bool:
    """Whether each of two sets of columns determines the other."""
    return relation.distinct(one) == relation.distinct(other) and all(
        rows.distinct(one) == rows.distinct([*one, *other]) for rows in (relation.held, relation)
    )


def is_unique(relation: Relation, columns: Sequence[int]) -> bool:
    """Whether no two rows agree in some columns. The rows at hand are asked first."""
    return all(rows.distinct(columns) == rows.rows for rows in (relation.held, relation))


def key_surprise(relation: Relation, columns: Iterable[int]) -> float:
    """The bits against some columns being unique together by luck."""
    return uniqueness_surprise(relation.rows, (collision_chance(relation, column) for column in columns))


def collision_chance(relation: Relation, column: int) -> float:
    """That two different rows agree in a column."""
    return relation.agreeing_pairs(column) / max(1, relation.rows * (relation.rows - 1))


def uniqueness_surprise(rows: int, chances: Iterable[float]) -> float:
    """The bits against no two rows agreeing in all of some shuffled columns, given each one's collision chance."""
    return round(rows * (rows - 1) / 2 * math.prod(chances) * math.log2(math.e), 3)
