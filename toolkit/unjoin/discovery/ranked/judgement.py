"""Whether a left side that repeats is an entity's key: a short table of tests, of which the first to fail says why not.

The thresholds were fitted on joins of six sample databases, and on 19 real flat files with model-labelled designs.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from unjoin.discovery.columns.shapes import NUMERIC, Shape, is_calendar, is_part_of_date
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import TELLING, Evidence
from unjoin.text import listed

Names = frozenset[str]
Parts = tuple[tuple[int, Mapping[str, float]], ...]

_ROW_COST = 1.5
"""The bits of repetition that each row of a new table must save."""
_LABEL_ROW_COST = 3.0
"""The same where its key is free text, which the main table goes on repeating."""
_NAMED_SHARE = 0.25
"""Of the rows, that must repeat for names to stand in for evidence."""
_FEW_CHOICES = 4
_PASSING = (Shape.MEASUREMENT, Shape.MOMENT, Shape.FLAG)
"""What is true of a moment, such as the price at which something sold."""
_TEXTS = (Shape.EMAIL, Shape.LABEL, Shape.CONTACT, Shape.PROSE)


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
    """The determined columns that it only spells, or that follow from it by arithmetic."""
    count: int
    """Its distinct values."""
    values: Mapping[str, int]
    """Those of each determined column."""
    repeats: Evidence
    """With one cell for each repeated row, and no surprise."""
    parts: Parts
    """For the empty set and each left side one column shorter: its distinct values, and each column's surprise."""
    needed: tuple[float, float]
    """The surprise that rules out chance, against the empty set and against a shorter left side."""
    rival: str | None
    """A determined column that is a likelier key, and would determine it but for a few odd rows."""
    has_lines: bool
    """Whether another column numbers the rows of each of its values from 1, as the lines of an order."""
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
        return next(filter(None, (test(self) for test in _TESTS)), None)

    @cached_property
    def telling(self) -> list[str]:
        """The dependents that count. A copy, a calculation or a column that is all but empty says nothing new."""
        traits, known, telling = self.traits, set(self.lhs), []
        for name in traits.ordered(self.dependents):
            if traits.twins[name].isdisjoint(known) and name not in self.calculated and name not in traits.sparse:
                telling.append(name)
            known.add(name)
        return telling

    @cached_property
    def is_named(self) -> bool:
        """Whether the names show an entity, as in `customer_id -> customer_name` or `staff_no -> dentist_name`."""
        traits, (key, *others) = self.traits, self.lhs
        if others or not traits.is_identifier(key):
            return False
        return any(
            traits.is_named_for(name, key)
            or (self.repeats.rows < TELLING and name == traits.after(key) and traits.shapes[name] is Shape.LABEL)
            for name in self.telling
        )

    def has_shape(self, names: Iterable[str], *shapes: Shape) -> bool:
        return all(self.traits.shapes[name] in shapes for name in names)


def _cannot_identify(one: Determinant) -> str | None:
    traits, is_alone = one.traits, len(one.lhs) == 1
    if is_alone and one.has_shape(one.lhs, Shape.PROSE) and is_heavily_repeated(one.count, one.repeats.rows):
        return None
    for name in traits.ordered(one.lhs - traits.place(one.lhs)):
        if unfit := traits.unfit_for_key(name, alone=is_alone):
            return f"{name} {unfit}"
    return None


def is_heavily_repeated(values: int, rows: int) -> bool:
    return rows >= max(3 * values, TELLING)


def _has_likelier_key(one: Determinant) -> str | None:
    if one.rival:
        return f"{one.rival} looks like the key, but a few rows keep it from determining {listed(one.lhs)}"
    return None


def _is_record(one: Determinant) -> str | None:
    """An order's shipping street determines the customer only because few others have it sent there."""
    traits = one.traits
    for name in traits.ordered(one.lhs):
        originals = traits.twins[name] & one.determined - one.equivalents
        if originals and not traits.is_identifier(name) and one.has_shape([name], *_TEXTS):
            return f"{name} is mostly a copy of {traits.ordered(originals)[0]}, and may be the row's own"
    return None


def _says_nothing(one: Determinant) -> str | None:
    if one.telling:
        return None
    if one.dependents <= one.traits.sparse:
        return "the right side is all but empty"
    return "the right side is only a copy or a calculation"


def _is_calendar(one: Determinant) -> str | None:
    is_date = one.has_shape(one.lhs, Shape.MOMENT) or all(map(is_calendar, one.lhs))
    is_of_date = is_date and all(map(is_part_of_date, one.telling))
    is_calendar_only = is_of_date or all(map(is_calendar, [*one.lhs, *one.telling]))
    return "the parts of a date follow from the calendar" if is_calendar_only else None


def _is_rule(one: Determinant) -> str | None:
    """Such as the winner's league with the round, which leave the loser one of two."""
    is_choice = len(one.telling) == 1 and one.values[one.telling[0]] <= _FEW_CHOICES
    if is_choice and len(one.lhs) > 1 and not all(map(one.traits.is_identifier, one.lhs)):
        return "several columns that settle one small choice are a rule, and identify nothing"
    return None


def _may_be_chance(one: Determinant) -> str | None:
    """Chance must be ruled out for the left side as a whole, and for each column's place in it."""
    is_excused = one.is_named and one.repeats.share >= _NAMED_SHARE
    if is_excused and one.repeats.rows < TELLING:
        return None
    is_excused = is_excused and not one.has_shape(one.telling, *NUMERIC)
    for count, bits in one.parts:
        # Each column that is one to one with the left side would be a coincidence of its own.
        together = sum(bits[name] for name in one.telling if name in one.equivalents)
        if max([together, *(bits[name] for name in one.telling)]) < (1 if is_excused else one.needed[count > 0]):
            return "too few rows repeat to rule out coincidence"
    return None


def _has_only_flags(one: Determinant) -> str | None:
    """Several flags do describe each of many identified things. Beside a few values, they only say which it is."""
    is_identifier = len(one.lhs) == 1 and one.traits.is_identifier(min(one.lhs))
    describes = is_identifier and len(one.telling) > 1 and one.count >= TELLING
    if one.has_shape(one.telling, Shape.FLAG) and not one.is_named and not describes:
        return "a flag alone makes no entity"
    return None


def _is_spelt_flag(one: Determinant) -> str | None:
    is_word = one.has_shape(one.lhs, Shape.CODE, Shape.LABEL) and not any(map(one.traits.is_identifier, one.lhs))
    if is_word and one.count == 2 and len(one.telling) == 1:
        return "two words that go with two others are one flag, spelt twice"
    return None


def _has_table(one: Determinant) -> str | None:
    if one.lhs in one.traits.foreign_keys and one.has_shape(one.telling, *_PASSING) and not one.is_named:
        return "the left side has a table already, and amounts or dates kept apart from it are the row's own"
    return None


def _is_bare_number(one: Determinant) -> str | None:
    """Whoever declared a key has designed the table, and one more table for one number would not improve it."""
    is_bare = len(one.telling) == 1 and one.has_shape(one.telling, *NUMERIC)
    if is_bare and one.traits.declared and not all(map(one.traits.is_identifier, one.lhs)):
        return "one number beside a column that is no identifier is not worth a table"
    return None


def _only_refers(one: Determinant) -> str | None:
    traits = one.traits
    refers = all(map(traits.is_identifier, one.telling)) and not traits.referring.isdisjoint(one.telling)
    if refers and not all(map(traits.is_identifier, one.lhs)):
        return "it would only put a table in the way of a foreign key"
    return None


def _repeats_too_little(one: Determinant) -> str | None:
    if one.is_named or one.has_lines:
        return None
    is_text = any(one.has_shape([name], *_TEXTS) and not one.traits.is_identifier(name) for name in one.lhs)
    cost = _LABEL_ROW_COST if is_text and not one.has_shape(one.lhs, Shape.PROSE) else _ROW_COST
    if any(sum(bits[name] for name in one.telling) < cost * (one.count - count) for count, bits in one.parts):
        return "it repeats too little to be worth a table"
    return None


_TESTS: tuple[Callable[[Determinant], str | None], ...] = (
    _cannot_identify,
    _has_likelier_key,
    _is_record,
    _says_nothing,
    _is_calendar,
    _is_rule,
    _may_be_chance,
    _has_only_flags,
    _is_spelt_flag,
    _has_table,
    _is_bare_number,
    _only_refers,
    _repeats_too_little,
)
