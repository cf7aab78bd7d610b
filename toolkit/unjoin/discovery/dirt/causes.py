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
from unjoin.discovery.ranked.determinants import NEARLY_AS_MANY
from unjoin.discovery.relation import MemoryRelation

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
_SEVERAL = 3
_SHORT = 2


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
        return None if cause and (self._is_history or self.reason is not None) else cause

    @cached_property
    def reason(self) -> int | None:
        return _reason(self.vote, self.vote.is_odd)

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
        is_text = np.array([type(value) is str for value in vote.values], np.bool_)
        is_lone = (vote.sizes == 1) & (self.weights is None or self.weights[vote.first_rows] == 1)
        is_long = np.array([len(str(vote.values[usual])) > _SHORT for usual in vote.usual], np.bool_)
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
        if self.traits.shapes[self.name] is Shape.MEASUREMENT or 2 * slips < vote.count(vote.is_odd):
            return False
        spellings = np.bincount(vote.code[self._slips], vote.sizes[self._slips])
        is_short = max(len(str(vote.values[i])) for i in vote.usual[self._slips]) <= _SHORT
        if is_short and not self.is_mistyped and 3 * spellings.max() > 2 * slips:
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
        return bool(2 * differs.any(axis=0).sum() > len(ours)) and not self._is_its_name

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
        if not self._rivals.any() and 2 * vote.count(lasting) < vote.count(vote.is_odd & ~vote.is_blank):
            return False
        if len(np.unique(vote.group[lasting])) <= _RARELY_CHANGED * vote.groups.count:
            return False
        if self._is_its_name and is_name(self.name):
            return False
        real = ~vote.is_blank & (lasting | ~vote.is_odd)
        return any(vote.follows(clock, real) >= _RUNS for clock in self._clocks())

    def _clocks(self) -> Iterator[NDArray[Any]]:
        """Each row's place in time: by every date, year, and serial number finer than the groups."""
        relation, traits = self.vote.relation, self.traits
        for column, name in enumerate(relation.names):
            shape = traits.shapes[name]
            is_counted = shape <= Shape.SERIAL and relation.distinct([column]) > 2 * self.vote.groups.count
            is_clock = shape is Shape.MOMENT or is_counted or name in traits.surrogates
            if (is_clock or is_period(name)) and column not in (self.vote.column, *self.vote.by):
                yield _places(relation, column, self.vote)


def _reason(vote: Vote, variants: Mask) -> int | None:
    """Another column, one of whose values is odd in most of its rows, over several groups. Mistakes are scattered."""
    relation, rows = vote.relation, vote.rows_of(variants & ~vote.is_blank)
    others = {*range(len(relation.names))} - {vote.column, *vote.by} if len(rows) >= _SEVERAL else ()
    explained = {}
    for column in sorted(others):
        codes = relation.codes[column][rows]
        own = codes == (value := np.bincount(codes).argmax())
        is_frequent = 4 * own.sum() >= len(rows) and len(set(vote.groups.of_row[rows[own]])) >= _SEVERAL
        if is_frequent and 2 * own.sum() > np.count_nonzero(relation.codes[column] == value):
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

    Two things may share a name, and even have neighbouring numbers. So a typed key must be spelt nearly as the usual
    one, agree with it in most `attributes`, and either have another pattern or be rarer than real keys are.
    """
    relation, groups = vote.relation, vote.groups
    replaced = vote.is_odd & (2 * vote.sizes[vote.usual] > groups.sizes[vote.group])
    if 3 * vote.count(replaced) < 2 * vote.count(vote.is_odd) or (replaced & (vote.is_blank | ~vote.is_respelt)).any():
        return None
    if 4 * vote.count(replaced & vote.is_stray) < 3 * vote.count(replaced) or _reason(vote, replaced) is not None:
        return None
    typed, meant = np.flatnonzero(replaced), vote.usual[replaced]
    if min(len(str(vote.values[variant])) for variant in meant) <= _SHORT and not isinstance(
        vote.values[meant[0]], str
    ):
        return None
    ours, theirs = (relation.codes[:, vote.first_rows[each]][attributes] for each in (typed, meant))
    if (2 * (ours != theirs).sum(axis=0) > len(attributes)).any():
        return None

    def pattern(variant: np.intp) -> str:
        return pattern_of(str(vote.values[variant]))

    rare = np.count_nonzero(relation.groups([vote.column]).sizes <= vote.sizes[typed].max())
    is_unusual = 2 * len(np.unique(vote.code[typed])) >= rare and len(vote.by) == 1
    breaks_pattern = 2 * sum(pattern(one) != pattern(other) for one, other in zip(typed, meant, strict=True))
    return np.asarray(replaced) if is_unusual or breaks_pattern >= len(typed) else None
