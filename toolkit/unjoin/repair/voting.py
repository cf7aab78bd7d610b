"""Corrections from a dependency that nearly holds: the rows of a group vote on each of its odd values.

A plan may take any usual value, since it keeps the odd one. A repair overwrites it, and so asks for more. The
thresholds were fitted on typos put into six real tables by benchmarks/bench_repair.py, and on clean data.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz.distance import OSA

from unjoin.discovery.columns.texts import DIGIT, PLACEHOLDERS
from unjoin.discovery.dirt.votes import Mask, Rows, Vote
from unjoin.repair.corrections import Correction, Side, Verdict

_CLEAR = 2
"""Times as many rows as a misspelling must the usual value have, in its group or else in the whole column."""
_OVERWHELMING = 5
"""Rows against one, for a number with a wrong digit."""
_ALIKE = 0.6
"""The share of its letters that a badly mistyped value must have right."""
_MOSTLY = 0.8
_SEVERAL = 3


def voted(vote: Vote, among: Mask | None = None, *, majority: bool = False) -> Iterator[Correction]:
    """One for each odd variant, or each of those `among`, unless the group or its usual value is blank.

    With `majority`, a clear majority is reason enough to overwrite a value.
    """
    relation, case = vote.relation, _Case(vote, majority)
    is_known = relation.known(vote.by, vote.groups)[vote.group] & ~case.is_blank[vote.usual]
    verdicts = np.select([test(case) for test, _ in _VERDICTS], range(len(_VERDICTS)), len(_VERDICTS))
    chosen = vote.is_odd & is_known & (True if among is None else among)
    names = [*(verdict for _, verdict in _VERDICTS), Verdict.DIFFERENT]
    return _corrections(vote, chosen, vote.usual, [names[each] for each in verdicts])


def settled(vote: Vote, side: Side) -> Iterator[Correction]:
    """One for every variant but each group's commonest. A blank wins only among blanks, and NULL never."""
    ends = np.full(len(vote.sizes), len(vote.relation.codes[vote.column]))
    np.minimum.at(ends, vote.variant_of, vote.rows if side == "first" else -vote.rows)
    blankness = np.array([is_blank(value) + (value is None) for value in vote.values])
    order = np.lexsort((ends, -vote.sizes, blankness, vote.group))
    leaders = order[np.diff(vote.group[order], prepend=-1) > 0]
    winners = leaders[np.searchsorted(vote.group[leaders], vote.group)]
    chosen = (winners != np.arange(len(winners))) & vote.relation.known(vote.by, vote.groups)[vote.group]
    return _corrections(vote, chosen, winners, [Verdict.SETTLED] * len(winners))


def _corrections(vote: Vote, chosen: Mask, winners: Rows, verdicts: Sequence[Verdict]) -> Iterator[Correction]:
    """Each argument has an entry for every variant."""
    rows = np.split(vote.rows[np.argsort(vote.variant_of, kind="stable")], np.cumsum(vote.sizes))
    for variant in np.flatnonzero(chosen).tolist():
        yield Correction(
            vote.relation.names[vote.column],
            vote.relation.row(rows[variant][0], vote.by),
            vote.values[variant],
            vote.values[winners[variant]],
            verdicts[variant],
            len(rows[variant]),
            len(rows[winners[variant]]),
            rows[variant],
        )


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in PLACEHOLDERS)


@dataclass
class _Case:
    """Each test gives a flag for each variant."""

    vote: Vote
    trusts_majority: bool

    @cached_property
    def is_blank(self) -> Mask:
        return self.vote.by_value(is_blank)

    @cached_property
    def _is_renumbered(self) -> Mask:
        """Where only the digits differ: room 12 is one slip from room 13, and also next door."""
        shapes = np.array([DIGIT.sub("", str(value)) for value in self.vote.values], object)
        return np.asarray(shapes == shapes[self.vote.usual])

    @cached_property
    def _is_slip(self) -> Mask:
        """In a column that is plainly mistyped, a stray may be further from the usual value than a slip is."""
        vote = self.vote
        strays = vote.is_stray & ~self._is_renumbered & ~self.is_blank
        slips = strays & vote.is_respelt
        if vote.count(slips) >= max(_SEVERAL, _MOSTLY * vote.count(strays)):
            for variant in np.flatnonzero(strays & ~slips & (vote.sizes == 1)):
                typed, meant = str(vote.values[variant]), str(vote.values[vote.usual[variant]])
                slips[variant] = OSA.normalized_similarity(typed, meant) >= _ALIKE
        return np.asarray(slips)

    def has_a_reason(self) -> Mask:
        """Where most rows with some value of another column are odd, in several groups. Mistakes are scattered."""
        vote, found = self.vote, np.zeros(len(self.vote.sizes), np.bool_)
        is_odd = (vote.is_odd & ~self.is_blank)[vote.variant_of]
        rows, variants = vote.rows[is_odd], vote.variant_of[is_odd]
        for column in {*range(len(vote.relation.names))} - {vote.column, *vote.by} if len(rows) >= _SEVERAL else ():
            codes = vote.relation.codes[column]
            values, own, odd = np.unique(codes[rows], return_inverse=True, return_counts=True)
            if odd.max() >= _SEVERAL:
                groups = np.bincount(np.unique([own, vote.group[variants]], axis=1)[0])
                found[variants[((groups >= _SEVERAL) & (2 * odd > np.bincount(codes)[values]))[own]]] = True
        return found

    def is_tied(self) -> Mask:
        vote = self.vote
        overall = np.bincount(vote.relation.codes[vote.column])[vote.code]
        is_rarer = self._is_slip & (_CLEAR * overall <= overall[vote.usual])
        is_level = (vote.sizes == vote.sizes[vote.usual]) & (overall == overall[vote.usual])
        has_no_winner = np.isin(vote.group, vote.group[vote.is_odd & is_level & ~self.is_blank])
        return np.asarray(has_no_winner | ((_CLEAR * vote.sizes > vote.sizes[vote.usual]) & ~is_rarer))

    def is_misspelt(self) -> Mask:
        return self._is_slip

    def is_outvoted(self) -> Mask:
        vote = self.vote
        is_lone = (vote.sizes == 1) & (vote.sizes[vote.usual] >= _OVERWHELMING)
        return np.asarray((is_lone & vote.is_stray & vote.is_respelt) | self.trusts_majority)


_VERDICTS: tuple[tuple[Callable[[_Case], Mask], Verdict], ...] = (
    (lambda case: case.is_blank, Verdict.BLANK),
    (_Case.has_a_reason, Verdict.DIFFERENT),
    (_Case.is_tied, Verdict.TIED),
    (_Case.is_misspelt, Verdict.MISSPELT),
    (_Case.is_outvoted, Verdict.OUTVOTED),
)
"""The first that applies. Any other value is just different."""
