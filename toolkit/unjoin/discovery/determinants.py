"""The left sides that look like an entity's key, found without listing every FD.

A sample of rows nominates them. The whole table is asked only to group by a nominee and to say which of the
nominated columns it determines.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.evidence import Evidence, Repeats
from unjoin.discovery.limits import Limits
from unjoin.discovery.relation import Groups, Relation
from unjoin.discovery.shapes import Shape, spread, stem
from unjoin.discovery.traits import Traits
from unjoin.text import listed
from unjoin.words import words

Names = frozenset[str]

MARGIN = 7.0
"""The bits asked for beyond those that the number of candidates explains: one coincidence in 128 tables."""

_ROW_COST = 1.5
"""The bits of repetition that each row of a new table must save."""
_LABEL_ROW_COST = 3.0
"""The same where its key is free text."""
_COLUMN_BITS = 4.0
_COMBINATIONS = 400
_PAIRS = 256
_FEW_REPEATS = 8
_WIDEST = 12


@dataclass(frozen=True)
class Determinant:
    """A left side that repeats, and what it determines in every row."""

    lhs: Names
    determined: Names
    dependents: Names
    """The determined columns that it has evidence for."""
    equivalents: Names
    """The determined columns that determine it in turn."""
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
        return self.evidence_for(self.dependents)

    def evidence_for(self, names: Names) -> Evidence:
        surprise = min(max((bits.get(name, 0.0) for name in names), default=0.0) for _, bits in self.parts)
        return replace(self.repeats, repeated_cells=self.repeats.repeated_cells * len(names), surprise=surprise)

    def only(self, names: Iterable[str]) -> "Determinant":
        kept = self.dependents.intersection(names)
        return self if kept == self.dependents else replace(self, dependents=kept)

    @cached_property
    def doubt(self) -> str | None:
        """Why the dependents should not be taken for an entity's attributes."""
        traits = self.traits
        for name in traits.ordered(self.lhs):
            if unfit := traits.unfit_for_key(name, alone=len(self.lhs) == 1):
                return f"{name} {unfit}"
        if self.rival:
            return f"{self.rival} looks like the key, but a few rows keep it from determining {listed(self.lhs)}"
        if not self._telling:
            return "the right side is only a copy or a calculation"
        if not self.is_significant:
            return "too few rows repeat to rule out coincidence"
        if self._named_alike:
            return None
        if all(traits.shapes[name] == Shape.FLAG for name in self._telling):
            return "a flag alone makes no entity"
        labelled = any(traits.shapes[name] == Shape.LABEL and not traits.is_identifier(name) for name in self.lhs)
        cost = _LABEL_ROW_COST if labelled else _ROW_COST
        if any(sum(bits[name] for name in self._telling) < cost * (self.count - count) for count, bits in self.parts):
            return "it repeats too little to be worth a table"
        return None

    @property
    def is_significant(self) -> bool:
        """Whether chance is ruled out, for the left side as a whole and for each column's place in it."""
        for count, bits in self.parts:
            # Each column that is one to one with the left side would be a coincidence of its own.
            together = sum(bits[name] for name in self._telling if name in self.equivalents)
            surprise = max([together, *(bits[name] for name in self._telling)])
            if surprise < (1 if self._named_alike and self.repeats.share >= 0.25 else self.needed[count > 0]):
                return False
        return True

    @cached_property
    def _telling(self) -> list[str]:
        """The dependents that count. A copy or a calculation adds nothing to what its sources say."""
        known = set(self.lhs)
        telling = []
        for name in self.traits.ordered(self.dependents):
            if self.traits.twins[name].isdisjoint(known) and not self._computes(name):
                telling.append(name)
            known.add(name)
        return telling

    def _computes(self, name: str) -> bool:
        formulas = ({target, *formula.inputs} for target, formula in self.traits.computed.items())
        return any(columns - self.lhs == {name} for columns in formulas)

    @cached_property
    def _named_alike(self) -> bool:
        """`customer_id -> customer_name` is believed on little evidence, and worth a table however little it saves."""
        key, *others = self.lhs
        subject = stem(key) if not others and self.traits.is_identifier(key) else ()
        return bool(subject) and any(words(name)[: len(subject)] == subject for name in self._telling)


class Determinants:
    """The search in one relation, which must have no duplicate rows."""

    def __init__(self, relation: Relation, traits: Traits, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._relation = relation
        self._traits = traits
        self._sample = sample_of(relation)
        self._position = {name: i for i, name in enumerate(relation.names)}
        self._own = [self._sample.groups([i]) for i in range(len(relation.names))]
        self._varying = np.array([relation.distinct([i]) > 1 for i in range(len(relation.names))])
        # Where nine rows in ten differ, what is left cannot pay for a table with a composite key.
        self._most_values = self._sample.rows - max(2, 0.1 * self._sample.rows**2 / max(1, relation.rows))
        self._judged: dict[Names, Determinant | None] = {}
        self.doubted: dict[Names, Determinant] = {}
        """What was met on the way and not believed."""

    def outermost(self, among: Names, allowed: Callable[[Determinant], Determinant] = lambda d: d) -> list[Determinant]:
        """The believable determinants that no other one determines, those with the likeliest keys first.

        Those within them are to be judged on their distinct rows. `allowed` may take dependents away.
        """
        found: list[Determinant] = []
        inner: set[str] = set()

        def consider(lhs: Names) -> None:
            judged = None if lhs & inner or self._limits.expired else self.judge(lhs)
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
        return sorted(
            found, key=lambda one: (len(one.lhs), max(self._traits.rank(name)[:-1] for name in one.lhs), -one.count)
        )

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
        sampled = self._sample_groups(left)
        right = np.flatnonzero(among).tolist()
        if self._sample is relation or sampled.count <= self._sample.rows - _FEW_REPEATS:
            right = self._nominate(sampled, np.flatnonzero(among))
        elif self._traits.unfit_for_key(min(lhs)) or relation.distinct(left) == relation.rows:
            return None
        groups = relation.groups(left) if right and self._sample is not relation else sampled
        if right and self._sample is not relation:
            right = determined(relation, groups, np.array(right))
        if not right:
            return None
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
        rival = rival_key(relation, self._traits, lhs, names)
        equivalents = frozenset(relation.names[c] for c in right if relation.distinct([c]) == groups.count)
        return Determinant(
            lhs, frozenset(names), dependents, equivalents, repeats.count, evidence, parts, needed, rival, self._traits
        )

    def _positions(self, names: Iterable[str]) -> list[int]:
        return sorted(self._position[name] for name in names)

    def _sample_groups(self, columns: Iterable[int]) -> Groups:
        first, *others = columns
        groups = self._own[first]
        for column in others:
            groups = groups.refined(self._own[column])
        return groups

    def _nominate(self, groups: Groups, columns: NDArray[np.intp]) -> list[int]:
        return determined(self._sample, groups, columns) if groups.count < self._sample.rows else []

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
        most, budget = self._most_values, _COMBINATIONS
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
            agreement = _agreement(self._sample, self._own[target], columns)
            lift = agreement.mean(axis=1) - by_chance
            lifted = (lift > 4 * np.sqrt(by_chance * (1 - by_chance) / agreement.shape[1])) & (columns != target)
            lifted &= agreement.sum(axis=1) >= _FEW_REPEATS
            likely = columns[lifted][np.argsort(-(lift / (1 - by_chance))[lifted], kind="stable")].tolist()
            groups = None
            for width, column in enumerate(likely[:_WIDEST] if len(likely) > 1 else (), 1):
                groups = groups.refined(self._own[column]) if groups else self._own[column]
                if groups.count > self._most_values:
                    break
                if self._nominate(groups, np.array([target])):
                    yield from self._narrowed(likely[:width], target, usable)
                    break

    def _narrowed(self, lhs: list[int], target: int, usable: list[int]) -> Iterator[tuple[tuple[int, ...], int]]:
        """Drop what the target does not need, then spell the same partition with the likeliest key columns."""
        lhs = narrowed(lhs, lambda fewer: fewer and self._nominate(self._sample_groups(fewer), np.array([target])))
        groups = self._sample_groups(lhs)
        key = best_key(self._sample.take(groups.first_rows), self._nominate(groups, np.array(usable)))
        if len(key) > 1:
            yield tuple(key), groups.count


def rival_key(relation: Relation, traits: Traits, lhs: Names, others: Iterable[str]) -> str | None:
    """A likelier key that is nearly one to one with a left side, as a code is with a name that is sometimes misspelt."""
    key, *rest = lhs or [None]
    if key is None or rest or traits.is_identifier(key):
        return None
    ours = relation.distinct(relation.positions([key]))
    for name in others:
        if traits.outranks(name, key):
            theirs, both = (relation.distinct(relation.positions(names)) for names in ([name], [name, key]))
            if ours != theirs and min(ours, theirs) >= 0.8 * both:
                return name
    return None


def narrowed(columns: list[int], suffices: Callable[[list[int]], object]) -> list[int]:
    """Leave out each column that is not needed, the last first."""
    for column in reversed(columns):
        if suffices(fewer := [other for other in columns if other != column]):
            columns = fewer
    return columns


def best_key(relation: Relation, columns: list[int]) -> list[int]:
    """The narrowest key that is soon found among some columns, which are a key together and have the likeliest first."""

    def is_key(some: Iterable[int]) -> bool:
        return relation.distinct(some) == relation.rows

    key = narrowed(columns, is_key)
    narrower = (some for size in range(1, len(key)) for some in itertools.combinations(columns, size))
    return list(next(filter(is_key, itertools.islice(narrower, _COMBINATIONS)), key))


def sample_of(relation: Relation) -> Relation:
    """Enough rows for many to meet another of their group: a multiple of the root of them all, as with birthdays."""
    rows = spread(relation.rows, max(4096, 16 * math.isqrt(relation.rows)))
    return relation if len(rows) == relation.rows else relation.take(rows)


def determined(relation: Relation, groups: Groups, columns: NDArray[np.intp]) -> list[int]:
    """Those of some columns that are constant in every group. A few pairs of rows refute most."""
    codes = relation.codes
    if len(columns) > 4:
        columns = columns[_agreement(relation, groups, columns).all(axis=1)]
    return [c for c in columns.tolist() if np.array_equal(codes[c][groups.first_rows].take(groups.of_row), codes[c])]


def _agreement(relation: Relation, groups: Groups, columns: NDArray[np.intp]) -> NDArray[np.bool_]:
    """For some pairs of rows that share a group: in which of the columns they agree."""
    leaders = groups.first_rows.take(groups.of_row)
    rows = np.flatnonzero(leaders != np.arange(len(leaders), dtype=np.int32))
    rows = rows[:: len(rows) // _PAIRS + 1]
    return np.asarray(relation.codes[columns[:, None], rows] == relation.codes[columns[:, None], leaders[rows]])
