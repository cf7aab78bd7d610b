"""Whether the cells that break a dependency are dirt, and of what kind. The rest is history, namesakes or chance.

The thresholds were fitted on joins of six sample databases with typos in 0.5% of their text, a table with typos in 3%,
and 19 real flat files. They were then checked on joins of three other databases and on 250 tables from R packages.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.shapes import Shape, is_name, is_period
from unjoin.discovery.columns.texts import pattern_of
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.dirt.facts import Cause
from unjoin.discovery.dirt.votes import Mask, Rows, Vote
from unjoin.discovery.evidence import collision_chance
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.ranked.determinants import NEARLY_AS_MANY
from unjoin.text.words import words

Count = int | np.integer[Any]

MOST_ODD = 0.15
"""Of the rows that repeat a group: how many may be misspelt or blank."""
_MOST_WRONG = 0.03
"""How many may have quite another value, which is weaker evidence of a mistake."""
_MOST_WRONG_OF_CHANCE = 0.05
"""The same, as a share of those that would differ by chance. In a nearly constant column that is the tighter bound."""
_RARELY_WRONG = 0.003
"""The same, where the value could as well be a fact of the row."""
_WRONG_PER_SLIP = 0.05
"""Among typos, so many are too garbled to be known for typos, or happen to spell another value."""
_RUNS = 1.5
"""The changes of value that the order of time must spare. One odd value in a group's last row spares less than 1."""
_RARELY_CHANGED = 0.002
"""Of the entities. If fewer ever change, exceptions serve better than a copy on every row."""
_MANY_ENTITIES = 50
"""Among so many that repeat, the same goes for a single one."""
_SEVERAL = 3
_SHORT = 2
"""Characters."""
_ONE_SPELLING = 2 / 3
"""Of the slips in a column of short codes. If more have one spelling, it is a code of its own."""
_EXPLAINED = 1 / 4
"""Of the odd rows: how many must share a value of another column for it to be their reason."""
_KEYS_OUTVOTED = 2 / 3
"""Of a key's odd rows: how many must be against a majority of their group."""
_KEYS_STRAY = 3 / 4
"""Of those: how many must have a key that is no other thing's."""
_TICKS_PER_GROUP = 2
"""A serial number tells the time only if it has more values than this for each group."""


def is_most(part: Count, whole: Count) -> bool:
    return bool(2 * part > whole)


def is_minority(part: Count, whole: Count) -> bool:
    return bool(2 * part < whole)


@dataclass
class NearMiss:
    """A dependency that nearly holds."""

    vote: Vote
    traits: Traits
    entity: Collection[str]
    """The left side with its other columns, if those show that rows which share it are of one thing. Or else empty."""
    others: Sequence[int]
    """The other columns that the left side nearly determines."""
    weights: Rows | None
    """Where a finer entity has both sides, the vote is among its rows. These are the table's rows for each."""
    is_mistyped: bool
    """Whether typos have been found in the column already."""

    @property
    def name(self) -> str:
        return self.vote.relation.names[self.vote.column]

    @property
    def _keys(self) -> tuple[str, ...]:
        return self.vote.relation.named(self.vote.by)

    @property
    def cause(self) -> Cause | None:
        vote = self.vote
        if not len(vote.rows) or vote.count(vote.is_odd) > max(1, MOST_ODD * vote.repeats):
            return None
        cause = Cause.MISSPELT if self._is_misspelt else Cause.OUTVOTED if self._is_outvoted else None
        if self._goes_with_its_family:
            return cause or Cause.OUTVOTED
        return None if cause and (self._is_history or self.reason is not None) else cause

    @cached_property
    def reason(self) -> int | None:
        return reason_for(self.vote, self.vote.is_odd)

    @property
    def is_blank_only(self) -> bool:
        return not self._wrong.any()

    @property
    def is_slight(self) -> bool:
        """Whether so few cells are wrong that the column may itself be the evidence for its entity."""
        return self.vote.count(self._rivals) <= _RARELY_WRONG * self._differing

    @cached_property
    def _differing(self) -> float:
        """The repeated rows that would differ by chance."""
        return self.vote.repeats * (1 - collision_chance(self.vote.relation, self.vote.column))

    @cached_property
    def _slips(self) -> Mask:
        vote = self.vote
        is_text = vote.by_value(lambda value: type(value) is str)
        is_lone = (vote.sizes == 1) & (self.weights is None or self.weights[vote.first_rows] == 1)
        is_long = vote.by_value(lambda value: len(str(value)) > _SHORT)[vote.usual]
        is_rare = vote.is_stray & (is_lone | (is_long & (vote.is_outvoted | (vote.sizes == 1))))
        return np.asarray(is_text & vote.is_respelt & (is_rare | (is_lone & self.is_mistyped)))

    @cached_property
    def _wrong(self) -> Mask:
        return np.asarray(self.vote.is_odd & ~self._slips & ~self.vote.is_blank)

    @cached_property
    def _rivals(self) -> Mask:
        """The wrong values that no slip of the hand would explain. Typos elsewhere in the column do not excuse them."""
        vote, is_lone = self.vote, self.vote.sizes == 1
        is_garbled = (vote.is_respelt & (vote.is_stray | is_lone)) | (vote.is_stray & is_lone)
        return np.asarray(self._wrong & ~is_garbled if self._slips.any() else self._wrong)

    @property
    def _is_misspelt(self) -> bool:
        """Any two short codes are one slip apart, so theirs must also differ from each other, as typos do."""
        vote, slips = self.vote, self.vote.count(self._slips)
        if self.traits.shapes[self.name] is Shape.MEASUREMENT or is_minority(slips, vote.count(vote.is_odd)):
            return False
        spellings = np.bincount(vote.code[self._slips], vote.sizes[self._slips])
        is_short = max(len(str(vote.values[i])) for i in vote.usual[self._slips]) <= _SHORT
        if is_short and not self.is_mistyped and spellings.max() > _ONE_SPELLING * slips:
            return False
        if vote.count(self._wrong) > _MOST_WRONG * vote.repeats:
            return False
        return vote.count(self._rivals) <= max(1, _WRONG_PER_SLIP * slips) or self._is_outvoted

    @property
    def _is_outvoted(self) -> bool:
        vote, traits = self.vote, self.traits
        if frozenset(self._keys) in traits.foreign_keys and not self._is_its_name:
            return False
        differing, wrong = self._differing, vote.count(self._rivals)
        if not (self.entity or self._is_its_name) or vote.count(vote.is_odd) > MOST_ODD * differing:
            return False
        if not wrong:
            return True
        is_few = wrong <= max(1, min(_MOST_WRONG * vote.repeats, _MOST_WRONG_OF_CHANCE * differing))
        if not self._has_majority or (self._is_borne_out and not traits.place(frozenset(self._keys))):
            return False
        return wrong <= _RARELY_WRONG * differing or (is_few and self._is_attribute)

    @property
    def _goes_with_its_family(self) -> bool:
        """Whether the column is named like one that the entity has, and hardly any entity has two values in it."""
        vote, own = self.vote, words(self.name)
        if len(own) < 2 or own[:1] not in (words(name)[:1] for name in self.entity if name not in self._keys):
            return False
        affected = len(np.unique(vote.group[vote.is_odd]))
        is_alone = affected == 1 and np.count_nonzero(vote.groups.sizes > 1) >= _MANY_ENTITIES
        is_rare = is_alone or affected <= _RARELY_CHANGED * vote.groups.count
        return is_rare and vote.count(vote.is_odd) <= _MOST_WRONG_OF_CHANCE * self._differing

    @property
    def _is_attribute(self) -> bool:
        """Whether the column stands with the entity's own, and refers to nothing else."""
        traits = self.traits
        is_reference = traits.is_identifier(self.name) or traits.shapes[self.name] <= Shape.SERIAL
        return self._is_its_name or (
            self.weights is None and not is_reference and traits.adjoins(self.name, self.entity)
        )

    @property
    def _is_borne_out(self) -> bool:
        """Whether most rows with a wrong value differ in another column too, as a second address does."""
        vote = self.vote
        ours, usual = (vote.first_rows[each] for each in (self._wrong, vote.usual[self._wrong]))
        differs = (vote.relation.codes[:, ours] != vote.relation.codes[:, usual])[list(self.others)]
        return is_most(differs.any(axis=0).sum(), len(ours)) and not self._is_its_name

    @property
    def _has_majority(self) -> bool:
        """Where each conflict is even, nothing says that either side is a mistake."""
        return bool((self._wrong & self.vote.is_outvoted).any() or self._slips.any())

    @cached_property
    def _is_its_name(self) -> bool:
        """Whether the column is text that is nearly one to one with an identifier."""
        vote, traits, keys = self.vote, self.traits, self._keys
        if len(keys) > 1 or not (traits.is_identifier(keys[0]) or traits.shapes[keys[0]] <= Shape.EMAIL):
            return False
        is_text = traits.shapes[self.name] in (Shape.LABEL, Shape.PROSE) and not traits.is_identifier(self.name)
        both = vote.relation.distinct([*vote.by, vote.column])
        return is_text and vote.relation.distinct([vote.column]) >= NEARLY_AS_MANY * both

    @property
    def _is_history(self) -> bool:
        """A price or an address that changes stays with its row. A renamed thing is still called by one name."""
        vote = self.vote
        lasting = self._wrong | (self._slips & (vote.sizes > 1))
        if not self._rivals.any() and is_minority(vote.count(lasting), vote.count(vote.is_odd & ~vote.is_blank)):
            return False
        if len(np.unique(vote.group[lasting])) <= _RARELY_CHANGED * vote.groups.count:
            return False
        if self._is_its_name and is_name(self.name):
            return False
        real = ~vote.is_blank & (lasting | ~vote.is_odd)
        return any(vote.follows(clock, real) >= _RUNS for clock in self._clocks())

    def _clocks(self) -> Iterator[NDArray[Any]]:
        """Each row's place in time: by every date, year, and serial number finer than the groups."""
        relation, traits, fewest_ticks = self.vote.relation, self.traits, _TICKS_PER_GROUP * self.vote.groups.count
        for column, name in enumerate(relation.names):
            shape = traits.shapes[name]
            is_counted = shape <= Shape.SERIAL and relation.distinct([column]) > fewest_ticks
            is_clock = shape is Shape.MOMENT or is_counted or name in traits.surrogates
            if (is_clock or is_period(name)) and column not in (self.vote.column, *self.vote.by):
                yield _places(relation, column, self.vote)


def reason_for(vote: Vote, variants: Mask) -> int | None:
    """Another column, one of whose values is odd in most of its rows, over several groups. Mistakes are scattered."""
    relation, rows = vote.relation, vote.rows_of(variants & ~vote.is_blank)
    others = {*range(len(relation.names))} - {vote.column, *vote.by} if len(rows) >= _SEVERAL else ()
    explained = {}
    for column in sorted(others):
        codes = relation.codes[column][rows]
        own = codes == (value := np.bincount(codes).argmax())
        is_frequent = own.sum() >= _EXPLAINED * len(rows) and len(set(vote.groups.of_row[rows[own]])) >= _SEVERAL
        if is_frequent and is_most(own.sum(), np.count_nonzero(relation.codes[column] == value)):
            explained[column] = own.sum(), -relation.counts[column]
    return max(explained, key=explained.__getitem__, default=None)


def _places(relation: MemoryRelation, column: int, vote: Vote) -> NDArray[np.intp]:
    codes, own = np.unique(relation.codes[column][vote.rows], return_inverse=True)
    dictionary = relation.columns[column].dictionary
    texts = np.array(list(map(str, dictionary.values(codes))), object)
    order = np.lexsort((np.argsort(np.argsort(texts)), dictionary.numbers()[codes]))
    places = np.zeros(relation.rows, np.intp)
    places[vote.rows] = np.argsort(order)[own]
    return places


def misspelt_keys(vote: Vote, attributes: list[int]) -> Mask | None:
    """The variants of a key that a majority of their group would replace, if every one of them is a typo.

    Two things may share a name, and even have neighbouring numbers, so there is much to ask of a typo.
    """
    replaced = vote.is_odd & (2 * vote.sizes[vote.usual] > vote.groups.sizes[vote.group])
    keys = _ReplacedKeys(vote, replaced, attributes)
    tests = keys.are_outvoted, keys.are_slips, keys.are_scattered, keys.are_long, keys.agree, keys.stand_out
    return replaced if all(test() for test in tests) else None


class _ReplacedKeys:
    """The tests that tell mistyped keys from those of namesakes."""

    def __init__(self, vote: Vote, replaced: Mask, attributes: list[int]) -> None:
        self._vote, self._replaced, self._attributes = vote, replaced, attributes
        self._typed, self._meant = np.flatnonzero(replaced), vote.usual[replaced]

    def are_outvoted(self) -> bool:
        return self._vote.count(self._replaced) >= _KEYS_OUTVOTED * self._vote.count(self._vote.is_odd)

    def are_slips(self) -> bool:
        return not (self._replaced & (self._vote.is_blank | ~self._vote.is_respelt)).any()

    def are_scattered(self) -> bool:
        vote, replaced = self._vote, self._replaced
        are_stray = vote.count(replaced & vote.is_stray) >= _KEYS_STRAY * vote.count(replaced)
        return are_stray and reason_for(vote, replaced) is None

    @property
    def _are_short(self) -> bool:
        """Any short key is a slip away from many others."""
        return min(len(str(self._vote.values[variant])) for variant in self._meant) <= _SHORT

    def are_long(self) -> bool:
        return isinstance(self._vote.values[self._meant[0]], str) or not self._are_short

    def agree(self) -> bool:
        """Whether each has most attributes of the key that was meant, or all of them if it is short."""
        codes, firsts = self._vote.relation.codes, self._vote.first_rows
        ours, theirs = (codes[:, firsts[each]][self._attributes] for each in (self._typed, self._meant))
        differing = (ours != theirs).sum(axis=0).max()
        return not (differing if self._are_short else is_most(differing, len(self._attributes)))

    def stand_out(self) -> bool:
        """Whether they are rarer than real keys are, or have another pattern."""
        vote, typed = self._vote, self._typed
        rare = np.count_nonzero(vote.relation.groups([vote.column]).sizes <= vote.sizes[typed].max())
        if len(vote.by) == 1 and not is_minority(len(np.unique(vote.code[typed])), rare):
            return True
        patterns = vote.by_value(lambda value: pattern_of(str(value)))
        return not is_minority(np.count_nonzero(patterns[typed] != patterns[self._meant]), len(typed))
