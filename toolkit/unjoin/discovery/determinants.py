"""The left sides that look like an entity's key, found without listing every FD.

A sample of rows nominates them. The whole table is asked only to group by a nominee and to say which of the
nominated columns it determines.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.evidence import Evidence, Repeats
from unjoin.discovery.relation import Groups, Relation
from unjoin.discovery.shapes import spread, stem, words
from unjoin.discovery.traits import Traits
from unjoin.text import listed

Names = frozenset[str]

MARGIN = 7.0
"""The bits asked for beyond those that the number of candidates explains: one coincidence in 128 tables."""
ROW_COST = 2.0
"""The bits of repetition that each row of a new table must save."""

_COLUMN_BITS = 4.0
_COMBINATIONS = 400
_PAIRS = 256
_WIDEST = 12


@dataclass(frozen=True)
class Determinant:
    """A left side that repeats, and what it determines in every row."""

    lhs: Names
    determined: Names
    dependents: Names
    """The determined columns that it has evidence for."""
    count: int
    """Its distinct values."""
    repeats: Evidence
    """With one cell for each repeated row, and no surprise."""
    parts: tuple[tuple[int, Mapping[str, float]], ...]
    """For the empty set and each left side one column shorter: its distinct values, and each column's surprise."""
    needed: tuple[float, float]
    """The surprise that rules out chance, against the empty set and against a shorter left side."""
    rival: str | None
    """A determined column that is a likelier key, and has nearly as many values."""
    traits: Traits

    @property
    def evidence(self) -> Evidence:
        surprise = min(max((bits[name] for name in self.dependents), default=0.0) for _, bits in self.parts)
        cells = self.repeats.repeated_cells * len(self.dependents)
        return replace(self.repeats, repeated_cells=cells, surprise=surprise)

    def only(self, names: Iterable[str]) -> "Determinant":
        return replace(self, dependents=self.dependents.intersection(names))

    @property
    def doubt(self) -> str | None:
        """Why the dependents should not be taken for an entity's attributes."""
        for name in self.traits.ordered(self.lhs):
            if unfit := self.traits.unfit_for_key(name, alone=len(self.lhs) == 1):
                return f"{name} {unfit}"
        if self.rival:
            return f"{self.rival} looks like the key, but a few rows keep it from determining {listed(self.lhs)}"
        stored = [name for name in self.dependents if not self._computes(name)]
        if self.dependents and not stored:
            return f"{listed(self.traits.ordered(self.dependents))} can be computed"
        if self._named_alike(stored):
            return None
        for count, bits in self.parts:
            if max((bits[name] for name in stored), default=0.0) < self.needed[count > 0]:
                return "too few rows repeat to rule out coincidence"
        for count, bits in self.parts:
            if sum(bits[name] for name in stored) < ROW_COST * (self.count - count):
                return "it repeats too little to be worth a table"
        return None

    def _computes(self, name: str) -> bool:
        formulas = ({target, *formula.inputs} for target, formula in self.traits.computed.items())
        return any(columns - self.lhs == {name} for columns in formulas)

    def _named_alike(self, dependents: Iterable[str]) -> bool:
        """`customer_id -> customer_name` is believed on little evidence."""
        key, *others = self.lhs
        if others or not self.traits.is_identifier(key) or self.repeats.share < 0.25 or not stem(key):
            return False
        return any(words(name)[: len(stem(key))] == stem(key) and self.parts[0][1][name] >= 1 for name in dependents)


class Determinants:
    """The search in one relation, which must have no duplicate rows."""

    def __init__(self, relation: Relation, traits: Traits) -> None:
        self._relation = relation
        self._traits = traits
        self._sample = sample_of(relation)
        self._position = {name: i for i, name in enumerate(relation.names)}
        self._own = [self._sample.groups([i]) for i in range(len(relation.names))]
        self._varying = np.array([relation.distinct([i]) > 1 for i in range(len(relation.names))])
        self._judged: dict[Names, Determinant | None] = {}
        self.doubted: dict[Names, Determinant] = {}
        """What was met on the way and not believed."""

    def outermost(self, among: Names, allowed: Callable[[Determinant], Determinant] = lambda d: d) -> list[Determinant]:
        """The believable determinants that no other one determines, those that repeat the most cells first.

        Those within them are to be judged on their distinct rows. `allowed` may take dependents away.
        """
        found: list[Determinant] = []
        inner: set[str] = set()

        def consider(lhs: Names) -> None:
            judged = None if lhs & inner else self.judge(lhs)
            if not judged or not (judged := judged.only(among)).dependents:
                return
            if judged.doubt:
                self.doubted[lhs] = judged
            elif (judged := allowed(judged)).dependents and not judged.doubt:
                found.append(judged)
                inner.update(judged.dependents)

        for name in sorted(among, key=lambda n: (-self._relation.distinct([self._position[n]]), self._traits.rank(n))):
            consider(frozenset([name]))
        outer = among - inner
        for lhs in self._composites(outer):
            if not any(lhs <= other.lhs | other.determined for other in found):
                consider(lhs)
        found = [one for one in found if not one.lhs & inner] or found
        return sorted(found, key=lambda one: -one.evidence.repeated_cells)

    def judge(self, lhs: Names) -> Determinant | None:
        """Confirm on every row what a left side determines, if it repeats at all."""
        if lhs not in self._judged:
            self._judged[lhs] = self._judge(lhs)
        return self._judged[lhs]

    def _judge(self, lhs: Names) -> Determinant | None:
        relation, left = self._relation, self._positions(lhs)
        if not self._varying[left].all():
            return None
        among = self._varying.copy()
        among[left] = False
        for name in lhs if len(lhs) > 1 else ():
            if part := self.judge(frozenset([name])):
                among[self._positions(part.determined)] = False
        nominated = self._nominate(self._sample_groups(left), np.flatnonzero(among))
        if not nominated:
            return None
        groups = relation.groups(left)
        right = nominated if self._sample is relation else determined(relation, groups, nominated)
        repeats = Repeats(relation, left, groups)
        names = [relation.names[column] for column in right]
        parts = tuple((count, dict(zip(names, bits, strict=True))) for count, bits in repeats.by_part(right))
        bits = parts[0][1]
        enough = min(_COLUMN_BITS, max(bits.values(), default=0.0) / 2)
        dependents = frozenset(name for name in names if bits[name] >= enough and all(own[name] for _, own in parts))
        width = math.log2(len(relation.names))
        named = all(map(self._traits.is_identifier, lhs))
        needed = width + (MARGIN / 2 if named else len(lhs) * width + MARGIN), width + MARGIN / 2
        evidence = repeats.evidence(1, 0.0)
        rival = self._rival(lhs, names, groups.count)
        return Determinant(lhs, frozenset(names), dependents, repeats.count, evidence, parts, needed, rival, self._traits)

    def _rival(self, lhs: Names, names: list[str], count: int) -> str | None:
        """A misspelt name determines its code, but is not the key."""
        key, *others = lhs
        for name in () if others or self._traits.is_identifier(key) else names:
            likelier = self._traits.rank(name)[:-1] < self._traits.rank(key)[:-1]
            if likelier and 0.8 * count <= self._relation.distinct([self._position[name]]) < count:
                return name
        return None

    def _positions(self, names: Iterable[str]) -> list[int]:
        return sorted(self._position[name] for name in names)

    def _sample_groups(self, columns: Iterable[int]) -> Groups:
        first, *others = columns
        groups = self._own[first]
        for column in others:
            groups = groups.refined(self._own[column])
        return groups

    def _agreement(self, groups: Groups, columns: NDArray[np.intp]) -> NDArray[np.bool_]:
        """For some pairs of sampled rows that share a group: in which of the columns they agree."""
        leaders = groups.first_rows[groups.of_row]
        rows = np.flatnonzero(leaders != np.arange(len(leaders)))
        rows = rows[:: len(rows) // _PAIRS + 1]
        codes = self._sample.codes
        return np.asarray(codes[columns[:, None], rows] == codes[columns[:, None], leaders[rows]])

    def _nominate(self, groups: Groups, columns: NDArray[np.intp]) -> list[int]:
        if groups.count == self._sample.rows:
            return []
        return determined(self._sample, groups, columns[self._agreement(groups, columns).all(axis=1)].tolist())

    def _composites(self, among: Names) -> list[Names]:
        """Composite left sides worth judging, the finest first and, of equivalent ones, the best key."""
        names, traits = self._relation.names, self._traits
        repeating = [c for c in self._positions(among) if 1 < self._own[c].count < self._sample.rows]
        usable = [c for c in repeating if not traits.unfit_for_key(names[c], alone=False)]
        usable.sort(key=lambda column: traits.rank(names[column]))
        if len(usable) < 2 or len(repeating) < 3:
            return []
        nominees = dict([*self._combined(usable, repeating), *self._suggested(usable, repeating)])
        order = sorted(nominees, key=lambda lhs: (-nominees[lhs], len(lhs), sum(map(usable.index, lhs))))
        return [frozenset(names[column] for column in lhs) for lhs in order]

    def _combined(self, usable: list[int], targets: list[int]) -> Iterator[tuple[tuple[int, ...], int]]:
        """Try every pair, then every three, and so on while they are few."""
        rows, budget = self._sample.rows, _COMBINATIONS
        # Nine rows in ten differ: what is left cannot pay for a table.
        most = rows - 0.1 * rows * rows / self._relation.rows
        usable = [column for column in usable if self._own[column].count <= most][: math.isqrt(2 * budget)]
        everything = np.array(targets)
        level = {(c,): (self._own[c], {c, *self._nominate(self._own[c], everything)}) for c in usable}
        while level:
            wider = [(*lhs, column) for lhs in level for column in usable[usable.index(lhs[-1]) + 1 :]]
            wider = [lhs for lhs in wider if all(part in level for part in itertools.combinations(lhs, len(lhs) - 1))]
            budget -= len(wider)
            shorter, level = level, {}
            for lhs in wider if budget >= 0 else ():
                parts = [shorter[part] for part in itertools.combinations(lhs, len(lhs) - 1)]
                groups = parts[0][0].refined(self._own[lhs[-1]])
                if max(part.count for part, _ in parts) < groups.count <= most:
                    known = set().union(*(closure for _, closure in parts))
                    own = self._nominate(groups, np.array([c for c in targets if c not in known], np.intp))
                    level[lhs] = groups, known.union(own)
                    if own:
                        yield lhs, groups.count

    def _suggested(self, usable: list[int], targets: list[int]) -> Iterator[tuple[tuple[int, ...], int]]:
        """Reach any width: rows that agree on an attribute tend to agree on the columns of its key."""
        columns = np.array(usable)
        by_chance = np.array([((self._own[c].sizes / self._sample.rows) ** 2).sum() for c in usable])
        for target in targets:
            agreement = self._agreement(self._own[target], columns)
            lift = agreement.mean(axis=1) - by_chance
            lifted = (lift > 4 * np.sqrt(by_chance * (1 - by_chance) / agreement.shape[1])) & (columns != target)
            likely = columns[lifted][np.argsort(-(lift / (1 - by_chance))[lifted], kind="stable")].tolist()
            groups = None
            for width, column in enumerate(likely[:_WIDEST] if len(likely) > 1 else (), 1):
                groups = groups.refined(self._own[column]) if groups else self._own[column]
                if self._nominate(groups, np.array([target])):
                    yield from self._narrowed(likely[:width], target, usable)
                    break

    def _narrowed(self, lhs: list[int], target: int, usable: list[int]) -> Iterator[tuple[tuple[int, ...], int]]:
        """Drop what the target does not need, then spell the same partition with the likeliest key columns."""

        def least(columns: list[int], suffices: Callable[[Groups], object]) -> list[int]:
            for column in reversed(columns):
                fewer = [other for other in columns if other != column]
                if fewer and suffices(self._sample_groups(fewer)):
                    columns = fewer
            return columns

        groups = self._sample_groups(least(lhs, lambda fewer: self._nominate(fewer, np.array([target]))))
        key = least(self._nominate(groups, np.array(usable)), lambda fewer: fewer.count == groups.count)
        if len(key) > 1:
            yield tuple(key), groups.count


def sample_of(relation: Relation) -> Relation:
    """Enough rows for many to meet another of their group: a multiple of the root of them all, as with birthdays."""
    rows = spread(relation.rows, max(4096, 16 * math.isqrt(relation.rows)))
    return relation if len(rows) == relation.rows else relation.take(rows)


def determined(relation: Relation, groups: Groups, columns: Iterable[int]) -> list[int]:
    """Those of some columns that are constant in every group."""
    codes = relation.codes
    return [c for c in columns if np.array_equal(codes[c][groups.first_rows].take(groups.of_row), codes[c])]
