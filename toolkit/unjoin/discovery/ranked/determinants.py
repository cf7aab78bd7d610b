"""The left sides that look like an entity's key, found without listing every FD.

A sample of rows nominates them. The whole table is asked only to group by a nominee and to say which of the
nominated columns it determines.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from unjoin.discovery.columns.formulas import is_monotone, is_truncation
from unjoin.discovery.columns.shapes import NUMERIC, Shape, stem
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import MARGIN, Evidence, repeats_evidence, surprises
from unjoin.discovery.limits import Limits
from unjoin.discovery.ranked.nominees import FEW_REPEATS, Sample
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import spread
from unjoin.text import listed
from unjoin.words import words

Names = frozenset[str]

_ROW_COST = 1.5
"""The bits of repetition that each row of a new table must save."""
_LABEL_ROW_COST = 3.0
"""The same where its key is free text."""
_COLUMN_BITS = 4.0
"""The surprise that a column needs to join an entity that is believed already."""
_PASSING = (Shape.MEASUREMENT, Shape.MOMENT, Shape.FLAG)
"""What is true of a moment, such as the price at which something sold."""
_FEW_COLUMNS = 3
_COMPARED_VALUES = 1024


@dataclass(frozen=True)
class Determinant:
    """A left side that repeats, and what it determines in every row."""

    lhs: Names
    determined: Names
    dependents: Names
    """The determined columns that it has evidence for."""
    equivalents: Names
    """The determined columns that determine it in turn."""
    calculated: Names
    """The determined columns that only spell the start of it, or rise or fall with it."""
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
        if self.lhs in traits.foreign_keys and all(traits.shapes[name] in _PASSING for name in self._telling):
            return "the left side has a table already, and amounts or dates kept apart from it are the row's own"
        only_refers = all(map(traits.is_identifier, self._telling)) and not traits.referring.isdisjoint(self._telling)
        if only_refers and not all(map(traits.is_identifier, self.lhs)):
            return "it would only put a table in the way of a foreign key"
        labelled = any(
            traits.shapes[n] in (Shape.LABEL, Shape.CONTACT) and not traits.is_identifier(n) for n in self.lhs
        )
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
        return name in self.calculated or any(columns - self.lhs == {name} for columns in formulas)

    @cached_property
    def _named_alike(self) -> bool:
        """`customer_id -> customer_name` is believed on little evidence, and worth a table however little it saves."""
        key, *others = self.lhs
        subject = stem(key) if not others and self.traits.is_identifier(key) else ()
        return bool(subject) and any(words(name)[: len(subject)] == subject for name in self._telling)


class Determinants:
    """The search in one relation, which must have no duplicate rows."""

    def __init__(self, relation: Relation, traits: Traits, limits: Limits | None = None) -> None:
        self._relation = relation
        self._traits = traits
        self._limits = limits or Limits()
        self._position = {name: i for i, name in enumerate(relation.names)}
        self._counts = relation.counts
        self._judged: dict[Names, Determinant | None] = {}
        self.doubted: dict[Names, Determinant] = {}
        """What was met on the way and not believed."""

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._relation)

    def outermost(self, among: Names, allowed: Callable[[Determinant], Determinant] = lambda d: d) -> list[Determinant]:
        """The believable determinants that no other one determines, those with the likeliest keys first.

        Those within them are to be judged on their distinct rows. `allowed` may take dependents away.
        """
        if sum(1 < count < self._relation.rows for count in self._counts) < 2:
            return []
        rank = self._traits.rank
        found: list[Determinant] = []
        inner: set[str] = set()
        believed: list[Names] = []

        def consider(lhs: Names) -> None:
            judged = None if lhs & inner or self._limits.expired else self.judge(lhs)
            if not judged or not (judged := judged.only(among)).dependents:
                return
            if judged.doubt:
                self.doubted[lhs] = judged
                return
            # What stops one key of an entity must not hand it to a worse one.
            believed.append(lhs | (judged.determined if len(lhs) > 1 else judged.equivalents))
            if not (judged := allowed(self._completed(judged).only(among))).doubt:
                found.append(judged)
                inner.update(judged.dependents)

        def is_new(lhs: Names) -> bool:
            return not any(lhs <= columns for columns in believed)

        ranked = sorted(among, key=rank)
        for name in sorted(ranked, key=lambda name: -self._counts[self._position[name]]):
            if is_new(lhs := frozenset([name])):
                consider(lhs)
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
        if min(counts) < 2 or max(counts) == relation.rows:
            return None
        # Only all the columns of a foreign key identify anything, so none of them is a fact about another.
        known = lhs.union(*(key for key in self._traits.foreign_keys if key & lhs))
        for name in lhs if len(lhs) > 1 else ():
            if part := self.judge(frozenset([name])):
                known |= part.determined
        groups, most = sample.groups(left), math.prod(counts)
        right = [c for name, c in self._position.items() if 1 < self._counts[c] <= most and name not in known]
        if sample.is_whole or groups.count <= sample.relation.rows - FEW_REPEATS:
            right = sample.determined(groups, right)
        elif any(map(self._traits.unfit_for_key, lhs)):
            return None
        if right and not sample.is_whole:
            if len(left) > 1 and not sample.is_promising(left, groups, right):
                return None
            right = relation.determined(left, right)
        return right

    def _weighed(self, lhs: Names, right: list[int]) -> Determinant:
        relation, traits = self._relation, self._traits
        left = self._positions(lhs)
        repeats = relation.repeats(left, right)
        names = relation.named(right)
        parts = tuple((count, dict(zip(names, bits, strict=True))) for count, bits in surprises(repeats))
        bits = parts[0][1]
        enough = min(_COLUMN_BITS, max(bits.values()) / 2)
        width = math.log2(len(relation.names))
        beyond = MARGIN / 2 if all(map(traits.is_identifier, lhs)) else len(lhs) * width + MARGIN
        return Determinant(
            lhs=lhs,
            determined=frozenset(names),
            dependents=frozenset(n for n in names if bits[n] >= enough and all(own[n] for _, own in parts)),
            equivalents=frozenset(relation.names[c] for c in right if self._counts[c] == relation.distinct(left)),
            calculated=self._calculated(lhs, right),
            count=repeats.groups,
            repeats=repeats_evidence(relation, repeats, 1, 0.0),
            parts=parts,
            needed=(width + beyond, width + MARGIN / 2),
            rival=rival_key(relation, traits, lhs, names),
            traits=traits,
        )

    def _calculated(self, lhs: Names, right: list[int]) -> Names:
        """Only a few columns can all be calculations, and an identifier is no quantity to calculate with."""
        held, traits, left = self._relation.held, self._traits, self._positions(lhs)
        if len(right) > _FEW_COLUMNS or any(map(traits.is_identifier, lhs)):
            return frozenset()
        groups = held.groups(left)
        rows = groups.first_rows[spread(groups.count, _COMPARED_VALUES)]

        def is_calculated(column: int) -> bool:
            if all(traits.shapes[name] in NUMERIC for name in held.named([column, *left])):
                return not traits.is_identifier(held.names[column]) and is_monotone(held, column, left, rows)
            is_coarser = len(left) == 1 and 2 < self._counts[column] < self._counts[left[0]]
            return is_coarser and is_truncation(held, column, left[0], rows)

        return frozenset(held.named(filter(is_calculated, right)))

    def _positions(self, names: Iterable[str]) -> list[int]:
        return sorted(self._position[name] for name in names if name in self._position)


def rival_key(relation: Relation, traits: Traits, lhs: Names, others: Iterable[str]) -> str | None:
    """A likelier key that is nearly one to one with a left side, as a code is with a sometimes misspelt name."""
    if len(lhs) != 1 or traits.is_identifier(key := min(lhs)):
        return None
    ours = relation.count([key])
    for name in others:
        theirs = relation.count([name])
        if ours != theirs and min(ours, theirs) >= 0.8 * max(ours, theirs) and traits.outranks(name, key):
            return name
    return None
