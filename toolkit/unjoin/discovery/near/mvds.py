"""MVDs that would hold if a few missing rows were added.

Most tables have no rectangle of rows, and the search ends there. Otherwise the commonest rectangles start two blocks,
the columns that they leave alone suggest left sides, and each remaining column joins the block that it harms least.
"""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unjoin.discovery.counts import Shapes
from unjoin.discovery.groups import Groups, shapes_of
from unjoin.discovery.limits import Limits
from unjoin.discovery.memory import MemoryRelation, whole_groups
from unjoin.discovery.ranked.rectangles import Rectangle, rectangles
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import some_groups
from unjoin.theory.dependencies import MVD, Columns

MOST_ERROR = 0.05

_SEEDS = 3
_MOST_LEFT_SIDES = 60
_SAMPLED_ROWS = 4096
_FEW_ROWS = 5
_MOST_ERROR_OF_FEW = 0.25
_WITNESSES = 5

Side = tuple[int, ...]


@dataclass(frozen=True)
class NearMVD:
    lhs: Columns
    blocks: tuple[Columns, ...]
    """Two. The columns that the left side determines are in neither."""
    missing_rows: int
    error: float
    """The missing rows, as a share of the distinct rows that there would be with them."""
    groups: int
    """The values of the left side that lack rows."""
    witnesses: tuple[Mapping[str, Any], ...]
    """A few of the missing rows."""
    behind: Columns = ()
    """The surrogate keys that hide it, and were left out."""

    @property
    def dependency(self) -> MVD:
        return MVD(self.lhs, self.blocks)


def near_mvds(relation: Relation, limits: Limits | None = None) -> tuple[NearMVD, ...]:
    """The near misses with up to two columns on the left, closest first, and one for each left side."""
    if not _may_be_product(relation):
        return ()
    whole = relation.covering(range(len(relation.names)))
    found = filter(None, (split.counted_in(whole) for split in _splits(whole.widest_box(), limits or Limits())))
    return tuple(sorted(found, key=lambda near: (near.error, near.lhs)))


def _may_be_product(relation: Relation) -> bool:
    """Every value in a real product repeats."""
    return sum(count > 1 for count in relation.counts) > 1 and max(relation.counts) <= 0.75 * relation.rows


def _splits(relation: MemoryRelation, limits: Limits) -> "list[_Split]":
    """The near misses of a box. A row that it lacks is missing from its table."""
    if not _may_be_product(relation):
        return []
    columns = relation.finest_first(range(len(relation.names)))
    found: dict[Side, _Split] = {}
    for seed, idle in _seeds(relation, columns):
        sizes = range(3 if limits.max_lhs is None else min(3, limits.max_lhs + 1))
        candidates = itertools.chain.from_iterable(itertools.combinations(idle, size) for size in sizes)
        for lhs in itertools.islice(candidates, _MOST_LEFT_SIDES):
            if limits.expired or any(split.explains(lhs) for other, split in found.items() if other != lhs):
                continue
            split = _grown(relation, lhs, seed, columns)
            if split and (lhs not in found or split.gaps.cost < found[lhs].gaps.cost):
                found[lhs] = split
    return [split for split in found.values() if split.gaps.missing]


def near_mvds_behind(relation: Relation, surrogates: Columns, limits: Limits) -> tuple[NearMVD, ...]:
    """The near misses among the other columns, if the surrogates are about all that tells their rows apart.

    Where the other columns repeat too, any grid of them fills up by chance.
    """
    others = [column for column, name in enumerate(relation.names) if name not in surrogates]
    order = relation.finest_first(others)
    if len(order) < 2 or not rectangles(relation, order) or relation.distinct(others) < 0.9 * relation.rows:
        return ()
    return tuple(replace(near, behind=surrogates) for near in near_mvds(relation.project(others), limits))


def _seeds(relation: MemoryRelation, columns: Sequence[int]) -> Iterator[tuple[Rectangle, list[int]]]:
    """The commonest pairs of rectangle sides, each with the columns outside it, those that vary least often first."""
    found = [(min(sides), max(sides)) for sides in rectangles(relation, columns)]
    varied = Counter(column for one, other in found for column in one + other)
    for (one, other), _ in Counter(found).most_common(_SEEDS):
        yield (one, other), sorted((c for c in columns if c not in one + other), key=varied.__getitem__)


class _Gaps:
    """What some groups lack of being products of two blocks."""

    def __init__(self, shapes: Shapes) -> None:
        self.lacking, rows = shapes.lacking, shapes.groups * shapes.present
        self.missing, self.rows = int(shapes.groups @ self.lacking), int(rows.sum())
        self.groups = int(shapes.groups[self.lacking > 0].sum())
        self.error = self.missing / (self.rows + self.missing)
        self.cost = int(rows[self.lacking > 0].sum()), self.missing
        products = (shapes.sides > 1).all(axis=0) & (4 * self.lacking <= shapes.present)
        self.share = rows[products].sum() / self.rows
        self.exact_share = rows[products & (self.lacking == 0)].sum() / self.rows

    def is_close(self, slack: float = 1) -> bool:
        """Whether it holds, or nearly, in real products that have at least half the rows."""
        if (
            self.missing <= _FEW_ROWS * slack
            and self.error <= _MOST_ERROR_OF_FEW * slack
            and self.exact_share >= 0.5 / slack
        ):
            return True
        return bool(self.error <= MOST_ERROR * slack and self.share >= 0.5 / slack and self.rows >= 20 / slack**2)


class _Split:
    """Two blocks within the groups of a left side. `parts` are those groups refined by each block."""

    def __init__(
        self, relation: MemoryRelation, lhs: Side, groups: Groups, blocks: Sequence[Side], parts: Sequence[Groups]
    ):
        self.relation, self.lhs, self.groups, self.blocks, self.parts = relation, lhs, groups, blocks, parts
        self.gaps = _Gaps(shapes_of(groups, parts))

    @classmethod
    def of(cls, relation: MemoryRelation, lhs: Side, groups: Groups, blocks: Sequence[Side]) -> "_Split":
        return cls(relation, lhs, groups, blocks, [groups.refined(relation.groups(block)) for block in blocks])

    def joined_by(self, column: int, side: int) -> "_Split":
        blocks, parts = list(self.blocks), list(self.parts)
        blocks[side], parts[side] = (*blocks[side], column), parts[side].refined(self.relation.groups([column]))
        return _Split(self.relation, self.lhs, self.groups, blocks, parts)

    def explains(self, lhs: Iterable[int]) -> bool:
        """Whether another left side determines this one, so that its near miss would be this one again."""
        return self.relation.distinct({*lhs, *self.lhs}) == self.relation.distinct(lhs)

    def counted_in(self, whole: Relation) -> NearMVD | None:
        """The near miss, if it is one in the relation of which this is a box."""
        others = sorted(set(range(len(whole.names))).difference(self.lhs, *self.blocks))
        if len(whole.determined(self.lhs, others)) < len(others):
            return None
        if not (gaps := _Gaps(whole.shapes(self.lhs, self.blocks))).is_close():
            return None
        blocks = tuple(map(whole.named, sorted(self.blocks, key=min)))
        witnesses = tuple(sorted(itertools.islice(self._missing_rows(), 200), key=str)[:_WITNESSES])
        return NearMVD(whole.named(self.lhs), blocks, gaps.missing, gaps.error, gaps.groups, witnesses)

    def _missing_rows(self) -> Iterator[dict[str, Any]]:
        relation, (ours, theirs) = self.relation, self.parts
        for group in np.flatnonzero(self.gaps.lacking):
            rows = np.flatnonzero(self.groups.of_row == group)
            values, partners = ours.of_row[rows].astype(np.int64), theirs.of_row[rows]
            every_partner = np.unique(partners)
            distinct, met = np.unique(np.unique(values * theirs.count + partners) // theirs.count, return_counts=True)
            for value in distinct[met < len(every_partner)]:
                row = relation.row(int(ours.first_rows[value]), range(len(relation.names)))
                for partner in np.setdiff1d(every_partner, partners[values == value]):
                    yield row | relation.row(int(theirs.first_rows[partner]), self.blocks[1])


def _grown(relation: MemoryRelation, lhs: Side, seed: Rectangle, columns: Sequence[int]) -> _Split | None:
    """Assign the columns on a sample of whole groups, then count on the whole table."""
    groups = relation.groups(lhs)
    sample, sampled_groups = whole_groups(relation, groups, some_groups(groups, groups.sizes > 0, _SAMPLED_ROWS))
    split = _Split.of(sample, lhs, sampled_groups, seed)
    undecided = [column for column in columns if column not in lhs + seed[0] + seed[1]]
    for column in undecided:
        if not split.gaps.is_close(slack=3):
            return None
        split = min((split.joined_by(column, side) for side in (0, 1)), key=lambda grown: grown.gaps.cost)
    if not split.gaps.is_close(slack=3):
        return None
    determined = relation.closure(lhs)
    blocks = [tuple(column for column in block if column not in determined) for block in split.blocks]
    split = _Split.of(relation, lhs, groups, blocks)
    return split if split.gaps.is_close() else None
