"""The usual value of a column in each group of rows, and the cells that differ from it."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from unjoin.discovery.columns.texts import DIGIT
from unjoin.discovery.groups import labelled, numbered
from unjoin.discovery.memory import MemoryRelation

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

_LETTERS_PER_SLIP = 5
_MOST_SLIPS = 3
_RAREST, _COMMONEST = 64, 2048
"""The values that are compared, to see whether a column is worth a search."""
_RARER = 3
"""A typo is at least so many times rarer than the column's commonest value."""
_RUNS_PER_CHANCE = 1 / 3
"""Values come in runs if they make at most this share of the needless changes that chance would."""


def is_respelling(one: Any, other: Any) -> bool:
    """Whether two values differ by a slip of the hand, or only in case, spacing and punctuation.

    >>> is_respelling("Berlni", "Berlin"), is_respelling("P.J. DOZIER", "PJ Dozier"), is_respelling("Bonn", "Bern")
    (True, True, False)
    """
    if not all(isinstance(value, str | int) for value in (one, other)):
        return False
    ours, theirs = ("".join(filter(str.isalnum, str(value).casefold())) for value in (one, other))
    if len(ours) == len(theirs) > 2 and len({(a, b) for a, b in zip(ours, theirs, strict=True) if a != b}) == 1:
        return True  # one key struck for another throughout, as O for 0
    is_renumbered = DIGIT.sub("", ours) == DIGIT.sub("", theirs)
    most = 1 if is_renumbered else max(1, min(_MOST_SLIPS, max(len(ours), len(theirs)) // _LETTERS_PER_SLIP))
    return OSA.distance(ours, theirs, score_cutoff=most) <= most


def has_respellings(relation: MemoryRelation, column: int) -> bool:
    """Whether one of a column's rarest texts is a slip away from a commoner one, and not just in a digit."""
    typed, meant = _rare_and_common(relation, column)
    pairs = zip(*np.nonzero(process.cdist(typed, meant, scorer=OSA.distance, score_cutoff=1) == 1), strict=True)
    return any(DIGIT.sub("0", typed[i]) != DIGIT.sub("0", meant[j]) for i, j in pairs)


def has_malformed_codes(relation: MemoryRelation, column: int) -> bool:
    """Whether one of a column's rarest texts has a length or a case that none of the others has."""
    typed, meant = _rare_and_common(relation, column)
    forms = {(len(text), text.isupper()) for text in {*meant} - {*typed}}
    return any((len(text), text.isupper()) not in forms for text in typed)


def _rare_and_common(relation: MemoryRelation, column: int) -> tuple[list[str], list[str]]:
    """The texts that may be typos, and those that they may be typos of."""
    sizes = np.bincount(relation.codes[column])
    order = np.argsort(sizes, kind="stable").astype(np.int32)
    rare = order[:_RAREST][sizes[order[:_RAREST]] * _RARER <= sizes.max()]
    common = order[-_COMMONEST:][sizes[order[-_COMMONEST:]] > 1]
    dictionary = relation.columns[column].dictionary
    typed, meant = ([v for v in dictionary.values(codes) if type(v) is str] for codes in (rare, common))
    return typed, meant


class Vote:
    """One column, within the groups of a left side.

    The usual value is the commonest that is not blank. A tie goes to the commoner in the whole column, then to the
    least, which is the order that a migration uses. Rows that are NULL in all the left side belong to
    nothing, so for them NULL is usual. A *variant* is one value in one group that has several.
    """

    def __init__(self, relation: MemoryRelation, by: Sequence[int], column: int) -> None:
        self.relation, self.by, self.column = relation, tuple(by), column
        self.groups = groups = relation.groups(by)
        self._known = relation.known(by, groups)
        codes, self._dictionary = relation.codes[column], relation.columns[column].dictionary
        is_split = np.zeros(groups.count, np.bool_)
        is_split[groups.of_row[codes != codes.take(groups.first_rows).take(groups.of_row)]] = True
        self.rows: Rows = np.flatnonzero(is_split.take(groups.of_row))
        """Those in the groups that have several values."""
        digits = [(groups.of_row.take(self.rows), groups.count), (codes.take(self.rows), len(self._dictionary))]
        variants = numbered(*labelled(digits))
        self.variant_of, self.sizes = variants.of_row, variants.sizes
        self.first_rows: Rows = self.rows.take(variants.first_rows)
        """Of each variant."""
        self.group, self.code = groups.of_row.take(self.first_rows), codes.take(self.first_rows)

    @cached_property
    def _distinct(self) -> tuple[list[Any], Rows]:
        """The different values of the variants, and each variant's place among them."""
        codes, places = np.unique(self.code, return_inverse=True)
        return self._dictionary.values(codes), places

    def by_value(self, function: Callable[[Any], Any]) -> NDArray[Any]:
        """A function of each variant's value, which is called once for each different one."""
        values, places = self._distinct
        return np.array(list(map(function, values)), None if values else np.bool_).take(places)

    @cached_property
    def values(self) -> list[Any]:
        """Of each variant."""
        values, places = self._distinct
        return list(map(values.__getitem__, places.tolist()))

    @cached_property
    def is_blank(self) -> Mask:
        return self.by_value(lambda value: value is None or value == "")

    @cached_property
    def _overall(self) -> Rows:
        return np.bincount(self.relation.codes[self.column], minlength=len(self._dictionary))

    @cached_property
    def usual(self) -> Rows:
        """For each variant, the usual one of its group."""
        keys = [(str(type(v)), v if isinstance(v, str | int | float) else str(v)) for v in self._distinct[0]]
        place = np.argsort(sorted(range(len(keys)), key=keys.__getitem__)).take(self._distinct[1])
        columns, leaders = self.relation.columns, self.groups.first_rows[self.group]
        is_keyless = np.all([self.relation.codes[c][leaders] == columns[c].null for c in self.by], axis=0)
        loses = np.where(is_keyless, self.code != columns[self.column].null, self.is_blank)
        order = np.lexsort((place, -self._overall[self.code], -self.sizes, loses, self.group))
        winners = order[np.diff(self.group[order], prepend=-1) > 0]
        return np.asarray(winners[np.searchsorted(self.group[winners], self.group)])

    @cached_property
    def is_odd(self) -> Mask:
        return np.asarray(self.usual != np.arange(len(self.usual)))

    @cached_property
    def is_tied(self) -> Mask:
        """The odd variants that are as common as the usual one, in their group and in the whole column."""
        overall = self._overall[self.code]
        is_even = (self.sizes == self.sizes[self.usual]) & (overall == overall[self.usual])
        return np.asarray(self.is_odd & ~self.is_blank & is_even)

    @cached_property
    def is_outvoted(self) -> Mask:
        """The odd variants that have at most half the rows of the usual one."""
        return np.asarray(self.is_odd & (2 * self.sizes <= self.sizes[self.usual]))

    @cached_property
    def is_stray(self) -> Mask:
        """The odd variants whose value is odd in most of the rows that have it."""
        odd = np.bincount(self.code, self.sizes * self.is_odd, len(self._overall))
        return np.asarray(self.is_odd & (2 * odd >= self._overall)[self.code])

    @cached_property
    def is_respelt(self) -> Mask:
        """The odd variants that are spelt nearly as the usual one."""
        (values, places), odd = self._distinct, np.flatnonzero(self.is_odd)
        is_near = cache(lambda one, other: is_respelling(values[one], values[other]))
        found = np.zeros(len(self.usual), np.bool_)
        found[odd] = list(map(is_near, places[odd].tolist(), places[self.usual[odd]].tolist()))
        return found

    def count(self, variants: Mask) -> int:
        """The rows of some variants."""
        return int(self.sizes[variants].sum())

    def rows_of(self, variants: Mask) -> Rows:
        return self.rows[variants[self.variant_of]]

    def usual_codes(self, variants: Mask) -> NDArray[np.int32]:
        """For each of the rows of some variants, the usual value."""
        return np.asarray(self.code[self.usual[self.variant_of[variants[self.variant_of]]]])

    @cached_property
    def repeats(self) -> int:
        """The rows after each group's first, which put the dependency to the test."""
        return int((self.groups.sizes[self._known] - 1).sum())

    @cached_property
    def least_odd(self) -> int:
        """A bound on the odd rows that takes no look at the values."""
        starts = np.flatnonzero(np.diff(self.group, prepend=-1))
        filled = self.sizes * ((self.code != self.relation.columns[self.column].null) | ~self._known[self.group])
        return len(self.rows) - int(np.maximum.reduceat(filled, starts).sum()) if len(starts) else 0

    def follows(self, clock: NDArray[Any], among: Mask) -> float:
        """How many fewer changes among some variants there are, in the order of a clock, than chance would make.

        It is 0 unless the values come in runs.
        """
        filled = among[self.variant_of]
        variant, time = self.variant_of[filled], clock[self.rows[filled]]
        group, time, variant = np.unique(np.stack([self.group[variant], time, variant]), axis=1)
        sizes, rows = np.bincount(variant), np.bincount(group)
        present = np.flatnonzero(sizes)
        needed = len(present) - np.count_nonzero(rows)
        by_chance = len(variant) - (sizes[present] ** 2 / rows[self.group[present]]).sum() - needed
        changes = (np.diff(variant) != 0) & (np.diff(group) == 0)
        seen = np.count_nonzero(changes) + np.count_nonzero(changes & (np.diff(time) == 0)) - needed
        return float(by_chance - seen) if seen <= _RUNS_PER_CHANCE * by_chance else 0.0
