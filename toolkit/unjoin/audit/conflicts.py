"""The dependencies that nearly hold in a table, each with the reason to believe that its exceptions are mistakes.

The tests were fitted on the twelve sound databases and the flat files of the public data, by model-labelled findings.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from unjoin.audit.scopes import Subject
from unjoin.discovery.columns.shapes import Shape, stem
from unjoin.discovery.columns.texts import DIGIT, is_sure_placeholder
from unjoin.discovery.dirt.causes import reason_for
from unjoin.discovery.dirt.facts import Cause
from unjoin.discovery.dirt.search import dirt_in
from unjoin.discovery.dirt.votes import Vote, is_respelling
from unjoin.discovery.near.conflicts import NearFD, Tally
from unjoin.discovery.near.fds import near_fds
from unjoin.discovery.ranked.determinants import NEARLY_AS_MANY
from unjoin.planning.choice.mending import bound_columns
from unjoin.planning.design import Design
from unjoin.text.words import words
from unjoin.theory import FD
from unjoin.theory.dependencies import Columns


class ConflictKind(Enum):
    MISSPELT = auto()
    OUTVOTED = auto()
    """A few rows disagree with the rest of their entity's."""
    TWO_VALUES = auto()
    """A thing has a second value for what is plainly its own. It may have changed, or two things may share a key."""
    CORRELATED = auto()
    """Nothing says that the rows are about one thing."""


@dataclass(frozen=True)
class Disagreement:
    near: NearFD
    ground: ConflictKind


def disagreements(subject: Subject) -> Iterator[Disagreement]:
    """One odd value can break the FDs of several left sides. The best ground and key speak for them."""
    relation, traits = subject.relation, subject.traits
    odd: dict[str, tuple[Columns, Cause]] = {}
    for cells in dirt_in(relation.held, traits, bound_columns(subject.table)).found:
        odd.setdefault(cells.column, (cells.by, cells.cause))
    cases = [_Case(subject, near, None) for near in near_fds(relation) if near.rhs not in odd]
    for name, (by, cause) in odd.items():
        tally = Tally(relation, relation.positions(by), relation.names.index(name))
        if cause is not Cause.FILLED_ONCE and tally.rows:
            cases.append(_Case(subject, tally.described(), cause))
    found = [
        Disagreement(case.near, ground)
        for case in cases
        if case.near.rhs not in traits.computed and not subject.is_rejected(case.near.dependency)
        if (ground := next((ground for test, ground in _GROUNDS if test(case)), None))
    ]
    seen = set()
    for each in sorted(found, key=lambda each: (each.ground.value, [*map(traits.rank, each.near.lhs)])):
        if (
            cells_concerned := repr((each.near.rhs, each.near.rows, [c.others for c in each.near.conflicts]))
        ) not in seen:
            seen.add(cells_concerned)
            yield each


@dataclass
class _Case:
    subject: Subject
    near: NearFD
    cause: Cause | None
    """What the planner makes of its odd cells, if it takes them for mistakes."""

    @cached_property
    def _pairs(self) -> list[tuple[object, object]]:
        """Some odd values, each with the usual one. Blanks are a rule of their own."""
        conflicts = (each for each in self.near.conflicts if not any(map(is_sure_placeholder, each.lhs.values())))
        pairs = ((odd, each.usual) for each in conflicts for odd, _ in each.others[:1])
        return [pair for pair in pairs if None not in pair and not any(map(is_sure_placeholder, pair))]

    @cached_property
    def _could_identify(self) -> bool:
        traits, lhs = self.subject.traits, self.near.lhs
        is_part_of_reference = any(not key.isdisjoint(lhs) and not key.issubset(lhs) for key in traits.foreign_keys)
        return not is_part_of_reference and not any(traits.unfit_for_key(name, alone=len(lhs) == 1) for name in lhs)

    def are_namesakes(self) -> bool:
        """Whether the right side is the real key, and a few of its things share the left."""
        traits, relation, near = self.subject.traits, self.subject.relation, self.near
        is_finer = relation.count([near.rhs]) == relation.count([*near.lhs, near.rhs])
        return self.cause is None and is_finer and all(traits.outranks(near.rhs, name) for name in near.lhs)

    def is_circumstantial(self) -> bool:
        """Rows that only share a day need not agree, and one row against one is no evidence of a mistake."""
        near, shapes = self.near, self.subject.traits.shapes
        is_dated = len(near.lhs) > 1 and any(shapes[name] is Shape.MOMENT for name in near.lhs)
        is_even = all(each.usual_rows == each.others[0][1] for each in near.conflicts)
        return self.is_correlated() and (is_dated or is_even)

    def is_misspelt(self) -> bool:
        """A typo can be too rare to be in a sample, or be under a key that makes no entity."""
        slips = [
            is_respelling(odd, usual) and DIGIT.sub("", odd) != DIGIT.sub("", usual)
            for odd, usual in self._pairs
            if isinstance(odd, str) and isinstance(usual, str)
        ]
        is_plain = self.near.suspicious and self._could_identify and 2 * sum(slips) > len(self._pairs)
        return self.cause in (Cause.MISSPELT, Cause.MISSPELT_KEY) or (is_plain and not self._has_a_reason())

    def _has_a_reason(self) -> bool:
        rows = self.subject.relation.held
        vote = Vote(rows, rows.positions(self.near.lhs), rows.names.index(self.near.rhs))
        return len(vote.rows) > 0 and reason_for(vote, vote.is_odd) is not None

    def is_outvoted(self) -> bool:
        return self.cause is Cause.OUTVOTED and bool(self._pairs)

    def has_two_values(self) -> bool:
        """Of text that is named after an entity which the plan makes, or that no two of its rows share."""
        subject, near = self.subject, self.near
        splits = subject.design.splits if isinstance(subject.design, Design) else ()
        is_entity = any(isinstance(s.dependency, FD) and {*s.dependency.lhs} == {*near.lhs} for s in splits)
        is_text = Shape.CODE <= subject.traits.shapes[near.rhs] <= Shape.CONTACT
        is_text = is_text and not subject.traits.is_identifier(near.rhs)  # a reference may change with time
        if not (is_entity and is_text and self._pairs and subject.traits.is_identifier(near.lhs[0])):
            return False
        owner = stem(near.lhs[0])
        is_own = subject.relation.count([near.rhs]) >= NEARLY_AS_MANY * subject.relation.count([*near.lhs, near.rhs])
        return is_own or (bool(owner) and words(near.rhs)[: len(owner)] == owner)

    def is_correlated(self) -> bool:
        return self.cause is not None or self.near.suspicious


_GROUNDS: tuple[tuple[Callable[[_Case], bool], ConflictKind | None], ...] = (
    (_Case.are_namesakes, None),
    (_Case.is_circumstantial, ConflictKind.CORRELATED),
    (_Case.is_misspelt, ConflictKind.MISSPELT),
    (_Case.is_outvoted, ConflictKind.OUTVOTED),
    (_Case.has_two_values, ConflictKind.TWO_VALUES),
    (_Case.is_correlated, ConflictKind.CORRELATED),
)
"""The first that applies. With none, the exceptions are only the spread of a correlation."""
