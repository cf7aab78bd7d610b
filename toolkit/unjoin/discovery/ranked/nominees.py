"""A sample of rows, which refutes most FDs and nominates the left sides that are worth asking the whole table about."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.evidence import MARGIN
from unjoin.discovery.groups import Groups
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation

Side = tuple[int, ...]

FEW_REPEATS = 8

_COMBINATIONS = 400
_PAIRS = 128


class SampledRows:
    def __init__(self, whole: Relation) -> None:
        self.relation = whole.sample()
        self.is_whole = self.relation is whole
        self._own = [self.relation.groups([column]) for column in range(len(whole.names))]
        firsts: dict[bytes, int] = {}
        self.alike = [firsts.setdefault(own.leaders.tobytes(), column) for column, own in enumerate(self._own)]
        """For each column, the first that groups the sampled rows as it does, and so can answer for it."""
        self._counts = [own.count for own in self._own]
        rows = self.relation.rows
        # Where nine rows in ten differ, what is left cannot pay for a table with a composite key.
        self._most_values = rows - max(2, 0.1 * rows**2 / max(1, whole.rows))

    def groups(self, columns: Iterable[int]) -> Groups:
        first, *others = columns
        groups = self._own[first]
        for column in others:
            groups = groups.refined(self._own[column])
        return groups

    def determined(self, groups: Groups, columns: Sequence[int]) -> list[int]:
        """Nothing, if no rows repeat."""
        alike, counts, most = self.alike, self._counts, groups.count
        possible = {alike[column] for column in columns if counts[column] <= most}
        if not possible or most == self.relation.rows:
            return []
        constant = set(self.relation.constant_in(groups, list(possible)))
        return [column for column in columns if alike[column] in constant] if constant else []

    def is_promising(self, lhs: Sequence[int], groups: Groups, rhs: Sequence[int]) -> bool:
        """Whether a composite's repeats agree more than those of each shorter left side lead one to expect."""
        parts = (self.groups(part) for part in itertools.combinations(lhs, len(lhs) - 1))
        expected = np.max([_agreement(self.relation, part, rhs).mean(axis=1) for part in parts], axis=0)
        return bool((expected ** (self.relation.rows - groups.count) < 2**-MARGIN).any())

    def composites(self, usable: Sequence[int], targets: Sequence[int]) -> list[Side]:
        """Composite left sides that determine a target, the finest first.

        `usable` has the likeliest key columns first.
        """
        repeating = {column for column in targets if 1 < self._own[column].count <= self._most_values}
        usable, targets = [column for column in usable if column in repeating], sorted(repeating)
        if len(usable) < 2 or len(targets) < 3:
            return []
        counts, is_complete = self._combined(usable, targets)
        counts.update(() if is_complete else self._suggested(usable, targets))
        return sorted(counts, key=lambda lhs: (-counts[lhs], len(lhs), sum(map(usable.index, lhs))))

    def _combined(self, usable: list[int], targets: list[int]) -> tuple[dict[Side, int], bool]:
        """Try every pair of the likeliest columns, then every three, while they are few. Was that all of them?"""
        budget, found = _COMBINATIONS, {}
        usable, others = usable[: math.isqrt(2 * budget)], usable[math.isqrt(2 * budget) :]
        level: dict[Side, tuple[Groups, set[int]]] = {
            (column,): (self._own[column], set(self.determined(self._own[column], targets))) for column in usable
        }
        while level:
            wider = [(*lhs, column) for lhs in level for column in usable[usable.index(lhs[-1]) + 1 :]]
            wider = [lhs for lhs in wider if all(part in level for part in itertools.combinations(lhs, len(lhs) - 1))]
            budget -= len(wider)
            shorter, level = level, {}
            for lhs in wider if budget >= 0 else ():
                parts = [shorter[part] for part in itertools.combinations(lhs, len(lhs) - 1)]
                groups = parts[0][0].refined(self._own[lhs[-1]])
                if max(part.count for part, _ in parts) < groups.count <= self._most_values:
                    known = set[int]().union(*(closure for _, closure in parts))
                    own = self.determined(groups, [column for column in targets if column not in known])
                    level[lhs] = groups, known.union(own)
                    if own:
                        found[lhs] = groups.count
        return found, budget >= 0 and not others

    def _suggested(self, usable: list[int], targets: list[int]) -> Iterator[tuple[Side, int]]:
        """Reach any width: rows that agree on an attribute tend to agree on the columns of its key."""
        columns = np.array(usable)
        rows = self.relation.rows
        by_chance = np.array([(self.relation.agreeing_pairs(column) + rows) / rows**2 for column in usable])
        deviation = np.sqrt(by_chance * (1 - by_chance))
        for target in targets:
            agreement = _agreement(self.relation, self._own[target], usable)
            agreeing, pairs = agreement.sum(axis=1), agreement.shape[1]
            lift = agreeing / pairs - by_chance
            lifted = (lift > 4 * deviation / math.sqrt(pairs)) & (agreeing >= FEW_REPEATS) & (columns != target)
            if np.count_nonzero(lifted) > 1:
                order = np.argsort(-(lift / (1 - by_chance))[lifted], kind="stable")
                yield from self._determining(columns[lifted][order].tolist(), target)

    def _determining(self, likely: list[int], target: int) -> Iterator[tuple[Side, int]]:
        """Take likely columns until they determine the target, then drop the needless."""
        lhs, groups = likely[:1], self._own[likely[0]]
        if self.determined(groups, [target]):
            return
        for column in likely[1:]:
            finer = groups.refined(self._own[column])
            if finer.count > self._most_values:
                return
            if finer.count > groups.count:
                lhs, groups = [*lhs, column], finer
                if self.determined(groups, [target]):
                    break
        else:
            return
        lhs = narrowed(lhs, lambda fewer: fewer and self.determined(self.groups(fewer), [target]))
        if len(lhs) > 1:
            yield tuple(lhs), self.groups(lhs).count

    def respelled(self, lhs: Side, usable: Sequence[int]) -> list[int]:
        """The best composite key for the same groups. A column that is a key alone has had its turn."""
        groups = self.groups(lhs)
        coarser = [column for column in usable if self._own[column].count < groups.count]
        return best_key(self.relation.take(groups.first_rows), self.determined(groups, coarser))


def narrowed(columns: list[int], suffices: Callable[[list[int]], object]) -> list[int]:
    """Leave out each column that is not needed, the last first."""
    for column in reversed(columns):
        if suffices(fewer := [other for other in columns if other != column]):
            columns = fewer
    return columns


def best_key(relation: Relation, columns: list[int]) -> list[int]:
    """Of the keys soon found among some columns, which are a key together, the one least likely to be so by luck.

    That is the one with the fewest combinations of values to spare. `columns` has the likeliest first, and each place
    down the list counts a little against a column.
    """
    counts = relation.counts
    weight = {column: math.log2(counts[column]) + math.log2(place + 1) / 2 for place, column in enumerate(columns)}

    def cost(some: Iterable[int]) -> float:
        return sum(map(weight.__getitem__, some))

    def is_roomy(some: Iterable[int]) -> bool:
        return math.prod(map(counts.__getitem__, some)) >= relation.rows

    def is_key(some: Iterable[int]) -> bool:
        return relation.distinct(some) == relation.rows

    key = narrowed(columns, is_key)
    others = (some for size in range(1, len(columns)) for some in itertools.combinations(columns, size))
    limit = cost(key)
    cheaper = [some for some in itertools.islice(others, 4 * _COMBINATIONS) if cost(some) < limit and is_roomy(some)]
    return list(next(filter(is_key, sorted(cheaper, key=cost)[:_COMBINATIONS]), key))


def _agreement(relation: MemoryRelation, groups: Groups, columns: Sequence[int]) -> NDArray[np.bool_]:
    """For some pairs of rows that share a group: whether they agree, by column and pair."""
    leaders = groups.leaders
    rows = np.flatnonzero(leaders != np.arange(len(leaders), dtype=np.int32))
    rows = rows[:: len(rows) // _PAIRS + 1]
    agree = relation.codes.take(rows, axis=1) == relation.codes.take(leaders[rows], axis=1)
    return np.asarray(agree[np.array(columns, np.intp)])
