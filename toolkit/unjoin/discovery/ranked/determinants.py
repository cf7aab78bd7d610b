"""The left sides that look like an entity's key, found without listing every FD.

A sample of rows nominates them. The whole table is asked only to group by a nominee and to say which of the
nominated columns it determines.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from itertools import combinations, islice, takewhile

import numpy as np

from unjoin.discovery.columns.formulas import has_usual_value, is_band, is_monotone, is_truncation
from unjoin.discovery.columns.shapes import NUMERIC, Shape, is_period
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.counts import Repeats
from unjoin.discovery.evidence import MARGIN, TELLING, is_unique, repeats_evidence, surprises
from unjoin.discovery.limits import Limits
from unjoin.discovery.ranked.judgement import Determinant, Names, Parts
from unjoin.discovery.ranked.nominees import FEW_REPEATS, SampledRows
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import spread

NEARLY_AS_MANY = 0.8
"""Two columns, of which one determines the other and that has this share of its values, name the same things."""

_COLUMN_BITS = 4.0
"""The surprise that a column needs to join an entity that is believed already."""
_FEW_COLUMNS = 3
"""Only so few columns can all be calculations."""
_PAIRED_COLUMNS = 6
_BAND = 4
"""The fewest values of a number that a band of them has on average."""
_COMPARED_VALUES = 1024


class Determinants:
    """The search in one relation, which must have no duplicate rows."""

    def __init__(self, relation: Relation, traits: Traits, limits: Limits | None = None) -> None:
        self._relation = relation
        self._traits = traits
        self._limits = limits or Limits()
        self._position = {name: i for i, name in enumerate(relation.names)}
        self._counts = relation.counts
        self._commonest = cache(relation.commonest)
        self._judged: dict[Names, Determinant | None] = {}
        self.doubted: dict[Names, Determinant] = {}
        """What was met on the way and not believed."""

    @cached_property
    def _sample(self) -> SampledRows:
        return SampledRows(self._relation)

    def knowing(self, key: Iterable[str]) -> "Determinants":
        """The same search, as if a key were declared."""
        search = Determinants(self._relation, replace(self._traits, declared=self._traits.declared.union(key)))
        search._sample = self._sample
        return search

    def outermost(self, among: Names, allowed: Callable[[Determinant], Determinant] = lambda d: d) -> list[Determinant]:
        """The believable determinants that no other one determines, those with the likeliest keys first.

        Those within them are to be judged on their distinct rows. `allowed` may take dependents away.
        """
        if sum(1 < count < self._relation.rows for count in self._counts) < 2:
            return []
        rank = self._traits.rank
        found: list[Determinant] = []
        inner: set[str] = set()
        believed: dict[Names, Names] = {}

        def consider(lhs: Names) -> None:
            judged = None if lhs & inner or self._limits.expired else self.judge(lhs)
            if not judged or not (judged := judged.only(among)).dependents:
                return
            if judged.doubt:
                self.doubted[lhs] = judged
                return
            # What stops one key of an entity must not hand it to a worse one.
            believed[lhs] = lhs | (judged.determined if len(lhs) > 1 else judged.equivalents)
            if not (judged := allowed(self._completed(judged).only(among))).doubt:
                found.append(judged)
                inner.update(judged.dependents)

        def is_new(lhs: Names) -> bool:
            return not any(lhs <= columns and not lhs < key for key, columns in believed.items())

        ranked = sorted(among, key=rank)
        for name in sorted(ranked, key=lambda name: -self._counts[self._position[name]]):
            for lhs in filter(is_new, self._spellings(name, among)):
                consider(lhs)
        for place in self._traits.places(among - inner):
            if is_new(place):
                consider(place)
        outside = among - inner
        usable = [self._position[n] for n in ranked if n in outside and not self._traits.unfit_for_key(n, alone=False)]
        for side in self._sample.composites(usable, self._positions(outside)):
            lhs = frozenset(self._relation.named(side))
            judged = self.judge(lhs) if is_new(lhs) and not self._limits.expired else None
            if judged and judged.doubt:
                consider(lhs)
            elif judged:
                # On a sample the better spelling may fall short of a key, so the first is kept in reserve.
                for spelling in filter(
                    is_new, [frozenset(self._relation.named(self._sample.respelled(side, usable))), lhs]
                ):
                    consider(spelling)
        outer = [one for one in found if not one.lhs & inner] or found
        return sorted(outer, key=lambda one: (len(one.lhs), max(rank(name)[:-1] for name in one.lhs), -one.count))

    def _spellings(self, name: str, among: Names) -> Iterator[Names]:
        """A column, but first any two identifiers whose pairs it only happens to tell apart, as totals do."""
        traits, lhs = self._traits, frozenset([name])
        is_poor_key = traits.shapes[name] in (Shape.NUMBER, Shape.PROSE) and not traits.is_identifier(name)
        if is_poor_key and (one := self.judge(lhs)):
            named = [n for n in one.determined & among - one.equivalents if traits.is_identifier(n) or is_period(n)]
            pairs = combinations(sorted(named, key=traits.rank)[:_PAIRED_COLUMNS], 2)
            same = (frozenset(pair) for pair in pairs if self._relation.count(pair) == self._relation.count(lhs))
            yield from islice(same, 1)
        yield lhs

    def _completed(self, one: Determinant) -> Determinant:
        """Where few rows repeat, a column of few values shows little. It still follows an entity that goes inside."""
        weak = one.determined - one.dependents
        for name in self._traits.ordered(one.dependents - one.equivalents):
            if weak and (inner := self.judge(frozenset([name]))) and not inner.doubt:
                weak -= inner.dependents
        return replace(one, dependents=one.determined - weak)

    def judge(self, lhs: Names) -> Determinant | None:
        """What a left side determines in every row, if it repeats and determines anything."""
        if lhs not in self._judged:
            confirmed = self._confirmed(lhs)
            self._judged[lhs] = self._weighed(lhs, confirmed) if confirmed else None
        return self._judged[lhs]

    def entity(self, lhs: Names, columns: Names) -> Relation:
        """The distinct rows of some columns that a left side determines, itself included."""
        return self._relation.project(self._positions(columns), self._positions(lhs) if self._judged.get(lhs) else None)

    def _confirmed(self, lhs: Names) -> list[int] | None:
        """The varying columns that only the whole of a left side determines."""
        relation, sample, left = self._relation, self._sample, self._positions(lhs)
        counts = [self._counts[column] for column in left]
        if min(counts) < 2 or max(counts) == relation.rows or lhs & self._traits.ordering:
            return None
        # Only all the columns of a foreign key identify anything, so none of them is a fact about another.
        known = lhs.union(self._traits.ordering, *(key for key in self._traits.foreign_keys if key & lhs))
        for name in lhs if len(lhs) > 1 and not self._traits.place(lhs) else ():
            if part := self.judge(frozenset([name])):
                known |= part.determined
        groups, most = sample.groups(left), math.prod(counts)
        right = [c for name, c in self._position.items() if 1 < self._counts[c] <= most and name not in known]
        if sample.is_whole or groups.count <= sample.relation.rows - FEW_REPEATS:
            right = sample.determined(groups, right)
        elif any(map(self._traits.unfit_for_key, lhs - self._traits.place(lhs))):
            return None
        if right and not sample.is_whole:
            if len(left) > 1 and not self._traits.place(lhs) and not sample.is_promising(left, groups, right):
                return None
            right = relation.determined(left, right)
        return right

    def _weighed(self, lhs: Names, right: list[int]) -> Determinant:
        relation, traits = self._relation, self._traits
        left = self._positions(lhs)
        names, groups = relation.named(right), relation.distinct(left)
        repeats, parts = self._surprises(left, right)
        # The coordinates of a place are one with its name, and need not each earn a place in the key.
        parts, bits = parts[:1] if traits.place(lhs) else parts, parts[0][1]
        enough = min(_COLUMN_BITS, max(bits.values()) / 2)
        width = math.log2(len(relation.names))
        beyond = MARGIN / 2 if all(map(traits.is_identifier, lhs)) else len(lhs) * width + MARGIN
        dependents = frozenset(n for n in names if bits[n] >= enough and all(own[n] for _, own in parts))
        one = Determinant(
            lhs=lhs,
            determined=frozenset(names),
            dependents=dependents,
            equivalents=frozenset(relation.names[c] for c in right if self._counts[c] == groups),
            calculated=self._calculated(lhs, right),
            count=repeats.groups,
            values={relation.names[column]: self._counts[column] for column in right},
            repeats=repeats_evidence(relation, repeats, 1, 0.0),
            parts=parts,
            needed=(width + beyond, width + MARGIN / 2),
            rival=rival_key(relation, traits, lhs, names),
            has_lines=len(lhs) == 1 and len(dependents) > _FEW_COLUMNS and self._has_lines(left),
            traits=traits,
        )
        if relation.rows < TELLING and replace(one, dependents=one.determined).is_named:
            beside = frozenset(self._beside(min(lhs), one.determined))
            return replace(one, dependents=beside | {name for name in dependents if bits[name] >= one.needed[0]})
        return one

    def _surprises(self, left: list[int], right: list[int]) -> tuple[Repeats, Parts]:
        """Columns that group all the rows alike are equally surprising, so one of them is weighed."""
        names = self._relation.names
        alike = self._sample.alike if self._sample.is_whole else range(len(names))
        weighed = sorted({alike[column] for column in right})
        repeats = self._relation.repeats(left, weighed)
        found = ((count, dict(zip(weighed, bits, strict=True))) for count, bits in surprises(repeats))
        return repeats, tuple((count, {names[c]: bits[alike[c]] for c in right}) for count, bits in found)

    def _beside(self, key: str, determined: Names) -> Iterator[str]:
        """Where rows are few, an identifier's attributes are those named for it, and those that follow it directly."""
        traits = self._traits
        following = list(traits.shapes)[traits.position[key] + 1 :]
        yield from takewhile(lambda name: name in determined and not traits.is_identifier(name), following)
        yield from (name for name in determined if traits.is_named_for(name, key))

    def _has_lines(self, left: list[int]) -> bool:
        """Whether some counter tells the rows of each group apart, and starts again in each."""
        relation, groups = self._relation, self._relation.distinct(left)
        return any(
            self._commonest(column) == groups and is_unique(relation, [column, *left])
            for column in self._counters
            if self._counts[column] < groups
        )

    @cached_property
    def _counters(self) -> list[int]:
        return [column for name, column in self._position.items() if self._traits.shapes[name] is Shape.COUNTER]

    def _calculated(self, lhs: Names, right: list[int]) -> Names:
        """A formula counts whether its inputs are in the left side, or in the entities that parts of that identify."""
        relation, traits = self._relation, self._traits
        given = lhs.union(*(part.determined for n in lhs if len(lhs) > 1 and (part := self.judge(frozenset([n])))))
        unknowns = ({target, *formula.inputs} - given for target, formula in traits.computed.items())
        solved = frozenset(min(names) for names in unknowns if len(names) == 1)
        if len(right) > _FEW_COLUMNS or all(map(traits.is_identifier, lhs)):
            return solved
        held, left = relation.held, self._positions(lhs)
        groups = held.groups(left)
        rows = groups.first_rows[spread(groups.count, _COMPARED_VALUES)]
        if len(left) > 1:  # rows that differ in only one column must meet
            rows = groups.first_rows[np.lexsort(held.only(left).codes[:, groups.first_rows])[: 4 * _COMPARED_VALUES]]
        shapes = {column: traits.shapes[held.names[column]] for column in (*left, *right)}
        amounts = {c for c, shape in shapes.items() if shape in NUMERIC and not traits.is_identifier(held.names[c])}

        is_quantity = len(left) == 1 and left[0] in amounts and has_usual_value(relation, left[0])

        def is_calculated(column: int) -> bool:
            if is_quantity and self._counts[column] < self._counts[left[0]] and is_band(held, column, left[0], rows):
                return True
            if column not in amounts or amounts.isdisjoint(left):
                is_amount = len(left) == 1 and left[0] in amounts and shapes[left[0]] is not Shape.COUNTER
                if is_amount and _BAND * self._counts[column] <= self._counts[left[0]]:
                    return is_band(held, column, left[0], rows) or is_truncation(held, column, left[0], rows)
                is_coarser = len(left) == 1 and 2 < self._counts[column] < self._counts[left[0]]
                return is_coarser and is_truncation(held, column, left[0], rows)
            if len(left) == 1:  # things that are numbered in the order of their groups are no quantity
                is_numbering = shapes[column] is shapes[left[0]] is Shape.COUNTER
                return not is_numbering and is_monotone(held, column, left[0], [], rows)
            rises = (is_monotone(held, column, c, [o for o in left if o != c], rows) for c in amounts & {*left})
            return any(rises)

        return solved.union(held.named(filter(is_calculated, right)))

    def _positions(self, names: Iterable[str]) -> list[int]:
        return sorted(self._position[name] for name in names if name in self._position)


def rival_key(relation: Relation, traits: Traits, lhs: Names, others: Iterable[str]) -> str | None:
    """A likelier key that only a few outvoted rows, such as misspelt ones, keep from matching a left side."""
    if len(lhs) != 1 or traits.is_identifier(key := min(lhs)):
        return None
    ours = relation.count(lhs)
    for name in (name for name in others if traits.outranks(name, key)):
        theirs = relation.count([name])
        is_near = ours != theirs and min(ours, theirs) >= NEARLY_AS_MANY * max(ours, theirs)
        if not is_near and theirs < ours and traits.is_identifier(name) and traits.shapes[key] is Shape.LABEL:
            # Typos swell a column's values, and few of them occur twice.
            repeats = relation.repeats(relation.positions(lhs))
            is_near = NEARLY_AS_MANY * repeats.repeating <= theirs and repeats.rows >= NEARLY_AS_MANY * relation.rows
        if is_near:
            if theirs > ours:
                return name
            is_code = traits.shapes[name] <= Shape.EMAIL or traits.is_identifier(name)
            if is_code and _has_clear_majority(relation, name, key):
                return name
    return None


def _has_clear_majority(relation: Relation, key: str, name: str) -> bool:
    """Whether, for some key with several values of a column, one of them has two thirds of the rows."""
    pairs, sizes = relation.tally(relation.positions([key, name]))
    groups = pairs.groups(pairs.positions([key])).of_row
    rows = np.bincount(groups, sizes)[groups]
    return bool(((sizes < rows) & (3 * sizes >= 2 * rows)).any())
