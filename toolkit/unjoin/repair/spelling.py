"""Corrections from one column: a rare spelling beside a far commoner one, where few other values are rare.

Numbers are taken out of the values first, so `61 paxients` is a rare spelling of what `7 patients` and `12 patients`
share. The thresholds were fitted as those of `voting` were.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA, Levenshtein

from unjoin.discovery.dirt.votes import Rows, is_respelling
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.scatter import spread
from unjoin.repair.corrections import Correction, Verdict
from unjoin.repair.voting import is_blank

MOST_WORDS = 2000
"""The common spellings that a column may have. With more, it holds names, among which near neighbours are usual."""
_COMMON = 8
"""Rows that establish a spelling."""
_RARER = 8
"""Times as many rows must the right spelling have."""
_MOST_RARE = 0.15
"""Of a column's rows."""
_MOST_SLIPS = 6
_GLANCE = 100
_SHORTEST_WORD, _SHORTEST_ALONE = 3, 6
"""Letters in a word that is mended; and in one that is mended with no other typo in its table. Iran is not Iraq."""
_SEVERAL, _MANY = 3, 10
"""Typos in a table."""
_LONG = 10
"""Characters, from which two real values are seldom one slip apart."""
_NEARLY_ALWAYS = 0.9

_NUMBER, _MARK = re.compile(r"\d+"), "\0"
_WORD = re.compile(r"[^\W\d_]+")


def respelt(relation: MemoryRelation, column: int, typos: int) -> Iterator[Correction]:
    """`typos` is the number that are known in the table already."""
    vocabulary = _Vocabulary(relation, column)
    found = [(typed, meant) for typed in vocabulary.suspects(typos) if (meant := vocabulary.meant_by(typed))]
    for typed, meant in found:
        is_long = _folded(typed) == _folded(meant[0]) or _shortest_changed(typed, meant[0]) >= _SHORTEST_ALONE
        is_plain = (is_long or typos + len(found) >= _SEVERAL) and not vocabulary.has_kin(typed, meant[0])
        verdict = Verdict.TIED if meant[1:] else Verdict.MISSPELT if is_plain else Verdict.DIFFERENT
        for old, rows in vocabulary.values_of(typed):
            numbers = iter(_NUMBER.findall(old))
            new = "".join(next(numbers) if letter == _MARK else letter for letter in meant[0])
            yield Correction(relation.names[column], {}, old, new, verdict, len(rows), vocabulary.rows[meant[0]], rows)


class _Vocabulary:
    """A column's spellings: its texts, each number in them replaced by one mark."""

    def __init__(self, relation: MemoryRelation, column: int) -> None:
        self._relation, self._column = relation, column
        self._values = relation.columns[column].dictionary.values()
        self._sizes = np.bincount(relation.codes[column], minlength=len(self._values))
        self._codes: dict[str, list[int]] = {}
        for code, value in enumerate(self._values):
            if type(value) is str and self._sizes[code] and _MARK not in value and not is_blank(value):
                self._codes.setdefault(_NUMBER.sub(_MARK, value), []).append(code)
        sizes = self._sizes.tolist()
        self.rows: Mapping[str, int] = {text: sum(sizes[c] for c in codes) for text, codes in self._codes.items()}
        least = max(_COMMON, sum(self.rows.values()) // MOST_WORDS // _RARER)
        self._common = sorted(text for text, rows in self.rows.items() if rows >= least)
        self._folded = [*map(_folded, self._common)]
        self.rare = sorted(text for text, rows in self.rows.items() if rows < least)

    def suspects(self, typos: int) -> list[str]:
        """The rare spellings, if most are near a common one. Otherwise they are just rare, unless typos abound."""
        rare_rows = sum(map(self.rows.__getitem__, self.rare))
        if not 0 < len(self._common) <= MOST_WORDS or rare_rows > _MOST_RARE * sum(self.rows.values()):
            return []
        some = [self.rare[i] for i in spread(len(self.rare), _GLANCE)]
        if 2 * sum(bool(self._near(text)) for text in some) > len(some):
            return self.rare
        return [text for text in self.rare if typos >= _MANY and self.rows[text] == 1 and len(text) >= _LONG]

    def _near(self, typed: str) -> list[tuple[str, int]]:
        found = process.extract(_folded(typed), self._folded, scorer=OSA.distance, score_cutoff=_MOST_SLIPS)
        near = ((self._common[place], slips) for _, slips, place in found)
        return [(text, slips) for text, slips in near if text != typed and is_respelling(typed, text)]

    def meant_by(self, typed: str) -> list[str]:
        """The nearest common spellings that fit its rows, the commonest first."""
        fitting = [
            (slips, text)
            for text, slips in self._near(typed)
            if self.rows[text] >= _RARER * self.rows[typed] and _is_slip(typed, text) and self._agree(typed, text)
        ]
        nearest = (text for slips, text in fitting if slips == min(fitting)[0])
        return sorted(nearest, key=lambda text: (-self.rows[text], text))

    def has_kin(self, typed: str, meant: str) -> bool:
        """Whether a common spelling differs from the right one in the same word, as `kyear` does from `year`."""
        changed = _changed(typed, meant)
        return any(changed & _changed(other, meant) for other, slips in self._near(meant) if slips == 1)

    def values_of(self, text: str) -> Iterator[tuple[str, Rows]]:
        """Each value that is spelt so, with its rows."""
        for code in sorted(self._codes[text], key=self._values.__getitem__):
            yield self._values[code], self._rows_by_code[code]

    @cached_property
    def _rows_by_code(self) -> Sequence[Rows]:
        return np.split(np.argsort(self._relation.codes[self._column], kind="stable"), np.cumsum(self._sizes))

    def _agree(self, typed: str, meant: str) -> bool:
        """Whether the rows say the same of both. A Jon with a number of his own is no John."""
        if _MARK in typed:
            return True
        ours, theirs = (self._rows_by_code[self._codes[text][0]] for text in (typed, meant))
        codes = self._relation.codes
        return all(np.isin(codes[column][ours], codes[column][theirs]).all() for column in self._attributes)

    @cached_property
    def _attributes(self) -> list[int]:
        """The other columns in which the rows of a common value nearly always agree."""
        relation = self._relation
        rows = np.flatnonzero(self._sizes[relation.codes[self._column]] >= _COMMON)
        rows = rows[spread(len(rows), _GLANCE * _GLANCE)]
        leaders = relation.groups([self._column]).leaders[rows]
        agreement = (relation.codes[:, rows] == relation.codes[:, leaders]).sum(axis=1)
        return [
            c for c, own in enumerate(agreement.tolist()) if own >= _NEARLY_ALWAYS * len(rows) and c != self._column
        ]


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _is_slip(typed: str, meant: str) -> bool:
    """Whether they differ only in case and spacing, or else inside words. `B-` is no `B+`, nor `5 kg` any `5 mg`."""
    if typed.count(_MARK) != meant.count(_MARK):
        return False
    if _folded(typed) == _folded(meant):
        return _MARK not in typed or sum(map(len, _WORD.findall(meant))) > _SHORTEST_WORD  # mW and MW
    if _MARK in typed and _folded(typed).removesuffix("s") == _folded(meant).removesuffix("s"):
        return False  # 1 day, and 2 days
    for edit in Levenshtein.editops(typed, meant):
        if edit.tag != "replace" and _MARK in typed[max(edit.src_pos - 1, 0) : edit.src_pos + 2]:
            return False  # the stray letter may stand for a digit
    if _MARK in typed and (meant.isupper() or _shortest_changed(typed, meant) <= _SHORTEST_WORD):
        return False  # a code, a formula or a unit
    return not (meant.isupper() and len(meant) < _SHORTEST_ALONE) and _shortest_changed(typed, meant) >= _SHORTEST_WORD


def _changed(typed: str, meant: str) -> set[str]:
    """The words that would be put in."""
    return {*_WORD.findall(meant.casefold())} - {*_WORD.findall(typed.casefold())}


def _shortest_changed(typed: str, meant: str) -> int:
    """The letters of the shortest word that would be put in, or else taken out. Words that are run together are one."""
    changed = _changed(typed, meant)
    is_run_together = len(_WORD.findall(typed)) < len(_WORD.findall(meant))
    lengths = [*map(len, changed or _changed(meant, typed))]
    return (max if is_run_together else min)(lengths, default=0)
