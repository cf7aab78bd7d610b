"""FDs that would hold but for a few rows, which is what an update anomaly looks like.

Sampled pairs of rows nominate them. Every figure reported is counted on the whole table, by `conflicts`.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.shapes import Shape, named_identifier, shape_of
from unjoin.discovery.evidence import collision_chance
from unjoin.discovery.limits import Limits
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.near.conflicts import LEAST_AGREEING, MOST_ERROR, NearFD, Tally
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import shuffled, some_groups
from unjoin.engines.coded import Codes
from unjoin.runtime import progress
from unjoin.schema import Kind

MOST_COLUMN_PAIRS = 400
"""Left sides of two columns are tried for this many pairs, those with the most values first."""

_SAMPLED_ROWS = 4096
_SAMPLED_PAIRS = 384
_COUNTED_CELLS = 1_000_000
_LUCK = 8
"""The pairs by which a sample of them may understate how often a sparse column agrees on a value."""
_FAILURES_PER_COLUMN = 8
_LEAST_FAILURES = 1024
"""Nominees are counted, the likeliest first, until so many have proved neither FDs nor near misses."""


Nominee = tuple[tuple[int, ...], int]


def near_fds(relation: Relation, limits: Limits | None = None) -> tuple[NearFD, ...]:
    """The near misses with one or two columns on the left, best first, less those that follow from the others."""
    limits = limits or Limits()
    if relation.rows <= LEAST_AGREEING or limits.max_lhs == 0:
        return ()
    found: dict[Nominee, NearFD] = {}
    for lhs, rhs in itertools.chain(_seen(relation.held, limits), _rarely_broken(relation, found, limits)):
        if not limits.expired and (tally := Tally(relation, lhs, rhs)).is_near_miss:
            found[lhs, rhs] = tally.described()
    return tuple(sorted(found.values(), key=lambda near: (-near.mu, near.lhs, near.rhs)))


def _seen(held: MemoryRelation, limits: Limits) -> list[Nominee]:
    search = _Search(held)
    with progress.task("Looking for near misses", len(search.determinants)) as advance:
        for column in itertools.takewhile(lambda _: not limits.expired, search.determinants):
            search.try_single(column)
            advance(1)
        needed = search.needed(limits)
        for pair in itertools.islice(search.pairs(), 0 if limits.max_lhs == 1 else MOST_COLUMN_PAIRS):
            if not limits.expired:
                needed += search.try_pair(*pair)
    return needed


def _rarely_broken(relation: Relation, found: Collection[Nominee], limits: Limits) -> Iterator[Nominee]:
    """The FDs that hold in the rows held and not in all, the coarsest first, less those that the `found` imply."""
    held = relation.held
    holding = (
        (frozenset([column]), frozenset(held.finest_first(held.closure([column]))))
        for column in sorted(range(len(relation.names)), key=relation.counts.__getitem__)
        if 1 < held.counts[column] <= held.rows - LEAST_AGREEING
        and shape_of(relation.profiles[column], Kind.ANY) != Shape.MEASUREMENT
    )
    for lhs, likely in itertools.takewhile(lambda _: not limits.expired, relation.unproved(holding, limits)):
        closure = relation.closure(lhs)
        for rhs in sorted(likely - closure):
            if not any(other == rhs and closure.issuperset(left) for left, other in found):
                yield tuple(lhs), rhs


class _Search:
    def __init__(self, relation: MemoryRelation) -> None:
        self.relation = relation
        columns = range(len(relation.names))
        self.spread = np.array([1 - collision_chance(relation, column) for column in columns])
        """For each column, the chance that two rows differ in it."""
        self.determinants = relation.finest_first(
            column for column in columns if relation.counts[column] <= relation.rows - LEAST_AGREEING
        )
        self.single_bounds, self.pair_bounds = self._bounds(0.95), self._bounds(0.1)
        """How often rows of a group may differ in each column, for a left side of one column and of two."""
        self.nulls = np.array([[column.null] for column in relation.columns], np.int32)
        self.shapes: dict[int, Shape] = {}
        self.samples: dict[int, NDArray[np.intp]] = {}
        self.differing: dict[int, NDArray[np.float64]] = {}
        """For a left side of one column, the chance that two rows of a group differ in each column."""
        self.likely: dict[int, set[int]] = defaultdict(set)

    def pairs(self) -> Iterator[tuple[int, int]]:
        """The pairs in which neither column all but determines the other. One of equivalent columns stands for all."""
        columns: list[int] = []
        for column in filter(self.differing.__contains__, self.determinants):
            if all(self.differing[column][other] + self.differing[other][column] > 0.2 for other in columns):
                apart = (o for o in columns if min(self.differing[column][o], self.differing[o][column]) > 0.1)
                yield from ((other, column) for other in apart)
                columns.append(column)

    def try_single(self, column: int) -> None:
        """Estimate from some groups, thinned if they are large, which columns this one nearly determines."""
        groups = self.relation.groups([column])
        chosen = (groups.sizes > 1) & self.relation.known([column], groups)
        if self.relation.rows > _SAMPLED_ROWS:
            chosen = some_groups(groups, chosen, _SAMPLED_ROWS, least=_SAMPLED_PAIRS)
        rows = chosen.take(groups.of_row).nonzero()[0]
        rows = self.samples[column] = rows.take(shuffled(len(rows), _SAMPLED_ROWS))
        ours, theirs = self._paired(rows, groups.of_row.take(rows))
        if (pairs := ours.shape[1]) < LEAST_AGREEING:
            return
        differs = ours != theirs
        differing, agreeing = differs.sum(axis=1), (~differs & (ours != self.nulls)).sum(axis=1)
        self.differing[column] = differing / pairs
        # Agreement on NULL is no evidence, and would nominate every pair of sparse columns.
        luck = 0 if 2 * pairs <= _SAMPLED_PAIRS else _LUCK
        is_filled = agreeing + luck >= np.maximum(differing, LEAST_AGREEING // 2)
        self.likely[column] = set(np.flatnonzero(is_filled & (differing / pairs <= self.single_bounds)).tolist())
        self.likely[column].discard(column)

    def try_pair(self, one: int, other: int) -> Iterator[Nominee]:
        codes, rows = self.relation.codes, self.samples[one]
        if (null := self.relation.columns[other].null) >= 0:
            rows = rows[codes[other].take(rows) != null]
        base = np.int64(len(self.relation.columns[other].dictionary))
        labels = codes[one].take(rows) * base + codes[other].take(rows)
        ours, theirs = self._paired(rows, labels)
        if ours.shape[1] < 4 * LEAST_AGREEING:
            return
        differing = (ours != theirs).sum(axis=1) / ours.shape[1]
        close = (differing <= self.pair_bounds).nonzero()[0].tolist()
        likely = [rhs for rhs in close if min(self.differing[one][rhs], self.differing[other][rhs]) > 0.2]
        entities = (own for column, own in self.differing.items() if differing[column] < 0.3)
        if not likely or Shape.MEASUREMENT in map(self.shape, (one, other)):
            return
        if any(own[one] + own[other] < 0.1 for own in entities):
            return  # the pair is only a worse name for something that one column identifies
        likely.sort(key=lambda column: -self.spread[column])
        for place, rhs in enumerate(likely):
            if not any(rhs in self.likely.get(via, ()) for via in likely[:place]):
                tally = Tally(self.relation, (one, other), rhs)
                if tally.is_near_miss and tally.mu >= 0.95 and 3 * tally.pairs >= self.relation.rows:
                    yield (one, other), rhs

    def _paired(self, rows: NDArray[np.intp], labels: NDArray[Any]) -> tuple[Codes, Codes]:
        """The codes of some rows, and of the next row of each one's group. The rows come in random order."""
        keys = labels.astype(np.int64, copy=False) * _SAMPLED_ROWS + np.arange(len(rows))
        keys.sort()  # several times faster than a stable argsort
        rows, labels = rows.take(keys & (_SAMPLED_ROWS - 1)), keys // _SAMPLED_ROWS
        paired = (labels[1:] == labels[:-1]).nonzero()[0]
        paired = paired[:: -(-len(paired) // _SAMPLED_PAIRS) or 1]
        codes = self.relation.codes
        return codes.take(rows.take(paired), axis=1), codes.take(rows[1:].take(paired), axis=1)

    def _bounds(self, share_of_spread: float) -> NDArray[np.float64]:
        """A constant column has none."""
        return np.where(self.spread > 0, np.minimum(3 * MOST_ERROR, share_of_spread * self.spread + 0.015), -1)

    def shape(self, column: int) -> Shape:
        if column not in self.shapes:
            self.shapes[column] = shape_of(self.relation.profiles[column], Kind.ANY)
        return self.shapes[column]

    def _equivalents(self, column: int) -> Iterator[int]:
        counts, own = self.relation.counts, self.differing[column]
        return (other for other in self.differing if counts[other] == counts[column] and not own[other])

    def _siblings(self, column: int) -> set[int]:
        """If a column is nearly unique among the entities that it describes, their other attributes.

        It nearly determines those only because two entities seldom share a value.
        """
        values, siblings = self.relation.counts[column], set()
        for key in self.likely[column]:
            described = key in self.differing and not self.differing[key][column]
            if described and values < self.relation.counts[key] < 1.25 * values:
                siblings |= set(np.flatnonzero(self.differing[key] == 0).tolist()) - {key}
        return siblings

    def needed(self, limits: Limits) -> list[Nominee]:
        """Count the nominees, keeping those that no chain of other FDs and near misses implies.

        Where there are too many to count, the estimates order them, and most are implied before their turn.
        """
        siblings = {
            lhs: self._siblings(lhs) for lhs, own in self.likely.items() if own and self.shape(lhs) != Shape.MEASUREMENT
        }
        nominees = [
            (lhs, rhs)
            for lhs in siblings
            for rhs in self.likely[lhs]
            if rhs not in siblings[lhs] or not self.differing[lhs][rhs]
        ]
        # Coarse left sides and fine right sides go first, so that a chain soon implies the rest. Then likely keys.
        counts, names = self.relation.counts, self.relation.names
        rank = {c: (not named_identifier(names[c]), self.shape(c), c) for c in set().union(*nominees)}
        nominees.sort(key=lambda pair: (counts[pair[0]], rank[pair[0]], -counts[pair[1]], rank[pair[1]]))
        counted = {}
        if len(nominees) * (self.relation.rows + 2000) <= _COUNTED_CELLS:
            counted = {(lhs, rhs): Tally(self.relation, (lhs,), rhs) for lhs, rhs in nominees}
            nominees.sort(key=lambda pair: -counted[pair].mu)
        else:
            # Equivalent columns share one estimate, and so keep that order.
            estimates = {lhs: self.differing[min(self._equivalents(lhs))] for lhs in siblings}
            nominees.sort(key=lambda pair: estimates[pair[0]][pair[1]] / self.spread[pair[1]])
        reach: dict[int, set[int]] = defaultdict(set)
        misses, patience = {}, _LEAST_FAILURES + _FAILURES_PER_COLUMN * len(names)
        for lhs, rhs in nominees:
            if limits.expired or not patience:
                break
            if _reaches(reach, lhs, rhs):
                continue
            tally = counted.get((lhs, rhs)) or Tally(self.relation, (lhs,), rhs)
            if tally.is_near_miss and rhs not in siblings[lhs]:
                misses[lhs, rhs] = tally.mu
            if (lhs, rhs) in misses or not tally.rows:
                reach[lhs].add(rhs)
            else:
                patience -= 1
        return _without_implied(misses, reach)


def _without_implied(misses: dict[tuple[int, int], float], reach: dict[int, set[int]]) -> list[Nominee]:
    """Drop each near miss that a chain implies whose links are not much looser. `misses` gives each one's mu+."""
    loosest_first = sorted(misses, key=lambda pair: (misses[pair], pair))
    loose = deque(loosest_first)
    kept: list[Nominee] = []
    for lhs, rhs in loosest_first:
        while 1 - misses[loose[0]] > 2 * (1 - misses[lhs, rhs]):
            start, end = loose.popleft()
            reach[start].discard(end)
        reach[lhs].remove(rhs)
        if not _reaches(reach, lhs, rhs):
            reach[lhs].add(rhs)
            kept.append(((lhs,), rhs))
    return kept


def _reaches(edges: Mapping[int, set[int]], start: int, goal: int) -> bool:
    seen, waiting = {start}, [start]
    while waiting and goal not in seen:
        fresh = edges.get(waiting.pop(), set()) - seen
        seen |= fresh
        waiting += fresh
    return goal in seen
