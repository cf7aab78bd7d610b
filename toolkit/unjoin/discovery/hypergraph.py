"""The search for minimal left sides: hit the differences seen so far, test the hitting sets, learn from the failures.

A minimal hitting set of some of the rows' differences that holds on all the rows is a minimal left side; one that fails
yields pairs of rows whose differences it does not hit. When none fails, all are known. This is the idea of HPIValid
(Birnick et al. 2020) and FDHits (Bleifuss et al. 2024), run in rounds, so that one partition serves the candidates of
every right side and no round depends on which thread did what.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery import bitsets
from unjoin.discovery.bitsets import Sets
from unjoin.discovery.hitting import HITTING_SETS, ROW
from unjoin.discovery.refining import VIOLATIONS
from unjoin.discovery.relation import Relation
from unjoin.parallel import Crew
from unjoin.progress import Advance

_FEW_ROWS = 200
"""Up to here, comparing every pair of rows is the quickest way to start."""
_PAIRS_PER_CANDIDATE = 32
"""Every pair is compared once the candidates would cost more to test."""
_PAIR_WORDS = 1 << 24
"""Nor is that done if the differences could take more words than this."""
_LEAST_PART = 32
_WORTH_DEDUPLICATING = 16
_SEED_LENGTHS = (1, 2, 3, 5, 8)
_SEED_ROWS = 1 << 13
_PAIRS_PER_ROUND = 1 << 12
_BATCH = 1 << 18
"""Candidates that are sorted and tested together."""


class Ending(Enum):
    SETTLED = auto()
    OUT_OF_TIME = auto()
    OUT_OF_ROOM = auto()


class Hypergraph:
    """What is known of a relation's differences and left sides. Columns are bits here, in order of their variety."""

    def __init__(self, relation: Relation, right_sides: Sequence[int], crew: Crew, room: int, advance: Advance) -> None:
        self._codes = np.ascontiguousarray(relation.codes)
        self._width, self._rows = self._codes.shape
        varieties = [len(column.dictionary) for column in relation.columns]
        self._bound = max(varieties, default=0)
        self._columns = np.argsort(varieties, kind="stable")
        self._relation = relation
        self._tested = np.arange(self._rows, dtype=np.uint32)
        self._may_repeat = ROW not in right_sides
        self._crew, self._room, self._advance = crew, room, advance
        self._deadline: float | None = None
        self._edges = bitsets.none(self._width)
        self._news: list[Sets] = []
        self._has_every_edge = self._rows < 2
        self.bits = np.argsort(self._columns)
        self.proved = dict.fromkeys(right_sides, self._edges)
        self.unfinished = list(right_sides)
        """The right sides that may have more left sides than are proved."""

    def settle(self, most_columns: int, deadline: float | None) -> Ending:
        """Prove every minimal left side of up to so many columns."""
        self._deadline = deadline
        if not (self._has_every_edge or len(self._edges) or self._news):
            self._seed()
        doubtful = list(self.unfinished)
        while doubtful:
            room = self._room - sum(map(len, self.proved.values())) + sum(len(self.proved[rhs]) for rhs in doubtful)
            worth_testing = min(room, self._worth_testing(most_columns))
            listed = self._enumerate(doubtful, most_columns, worth_testing)
            stopped = bool(self._crew.stop[0])
            if listed is None and worth_testing == room:
                return Ending.OUT_OF_ROOM
            if listed is None:
                self._compare_every_pair()
                continue
            fresh = {rhs: bitsets.without(sets, self.proved[rhs]) for rhs, (sets, _) in listed.items()}
            valid = fresh if self._has_every_edge else self._validate(fresh)
            for rhs, sets in valid.items():
                self.proved[rhs] = np.concatenate([self.proved[rhs], sets]) if len(self.proved[rhs]) else sets
            if stopped or self._crew.stop[0]:
                return Ending.OUT_OF_TIME
            doubtful = [rhs for rhs in doubtful if len(valid[rhs]) < len(fresh[rhs])]
            finished = {rhs for rhs, (_, truncated) in listed.items() if not truncated}.difference(doubtful)
            self.unfinished = [rhs for rhs in self.unfinished if rhs not in finished]
            self._advance(len(finished))
        return Ending.SETTLED

    def forget_above(self, most_columns: int) -> None:
        """Drop the larger left sides."""
        for rhs, sets in self.proved.items():
            self.proved[rhs] = sets.compress(bitsets.sizes(sets) < most_columns + 1, axis=0)
            if len(self.proved[rhs]) < len(sets) and rhs not in self.unfinished:
                self.unfinished.append(rhs)
                self._advance(-1)

    def _enumerate(self, right_sides: list[int], most_columns: int, room: int) -> dict[int, tuple[Sets, bool]] | None:
        """Each right side's hitting sets, and whether larger ones may exist. None if they do not fit in `room`."""
        edges = bitsets.smallest_first(bitsets.thinned(np.concatenate([self._edges, *self._news])))
        needed = np.zeros(len(edges), np.bool_)
        counts = dict.fromkeys(right_sides, 0)

        def work(kernel: Callable[..., Any], rhs: int) -> Any:
            counts[rhs] = 0
            left = room - sum(counts.values())
            if left < 0:
                return edges[:0], True
            sets, truncated = kernel(edges, self._bit(rhs), most_columns, left, needed, self._crew.stop)
            counts[rhs] = len(sets)
            return sets, truncated

        listed = HITTING_SETS.map(self._crew, work, right_sides, self._deadline, len(edges) * len(right_sides))
        if sum(counts.values()) > room:
            self._edges, self._news = edges, []
            return None
        # Once every edge is known none is learnt again, so it may go only if no right side at all needs it.
        if not self._crew.stop[0] and (not self._has_every_edge or len(right_sides) == len(self.proved)):
            self._edges, self._news = edges.compress(needed, axis=0), []
        return dict(zip(right_sides, listed, strict=True))

    def _bit(self, rhs: int) -> int:
        return ROW if rhs == ROW else int(self.bits[rhs])

    def _validate(self, candidates: dict[int, Sets]) -> dict[int, Sets]:
        """The candidates that hold."""
        lhs = np.concatenate(list(candidates.values()))
        lengths = [len(sets) for sets in candidates.values()]
        rhs = np.repeat(list(candidates), lengths)
        if self._may_repeat and len(lhs) > _WORTH_DEDUPLICATING * self._width:
            self._may_repeat = False
            self._tested = np.sort(self._relation.groups(range(self._width)).first_rows).view(np.uint32)
        holds = np.zeros(len(lhs), np.bool_)
        for start in range(0, len(lhs), _BATCH):
            if not self._crew.stop[0]:
                order = start + np.lexsort(lhs[start : start + _BATCH].T)
                holds[order] = self._test(lhs.take(order, axis=0), rhs[order], self._tested)
        verdicts = np.split(holds, np.cumsum(lengths[:-1], dtype=np.intp))
        return {rhs: sets.compress(own, axis=0) for (rhs, sets), own in zip(candidates.items(), verdicts, strict=True)}

    def _test(self, lhs: Sets, rhs: NDArray[np.int64], rows: NDArray[np.uint32]) -> NDArray[np.bool_]:
        """Which candidates hold in some rows. The differences that break the others become news."""
        quota = min(len(rows), _PAIRS_PER_ROUND // len(lhs) + 1)
        counts = np.zeros(len(lhs), np.int64)
        pairs = np.empty((len(lhs), quota, 2), np.uint32)
        table = (self._codes.view(np.uint32), rows, self._bound, self._columns)

        holds = np.zeros(len(lhs), np.bool_)

        def work(kernel: Callable[..., Any], part: slice) -> None:
            kernel(*table, lhs[part], rhs[part], counts[part], pairs[part], self._crew.stop)
            holds[part] = (counts[part] == 0) & ~self._crew.stop

        runs = pairwise([*np.flatnonzero(np.diff(bitsets.highest(lhs), prepend=-2)).tolist(), len(lhs)])
        most = max(_LEAST_PART, len(lhs) // (2 * self._crew.threads))
        parts = [slice(at, min(at + most, end)) for start, end in runs for at in range(start, end, most)]
        parts.sort(key=lambda part: part.start - part.stop)
        VIOLATIONS.map(self._crew, work, parts, self._deadline, len(rows) * len(parts))
        broken = pairs[np.arange(quota) < counts[:, None]]
        for some in np.array_split(broken, len(broken) * self._width // (1 << 22) + 1):
            left, right = (self._codes.take(side, axis=1)[self._columns] for side in some.T)
            self._news.append(bitsets.differences(left, right))
        return holds

    def _seed(self) -> None:
        """Start from the differences of some rows that agree in each column."""
        if self._rows <= _FEW_ROWS:
            self._compare_every_pair()
        elif self._width:
            below = np.arange(self._width)[:, None] - np.arange(self._width)
            runs = np.stack([(below >= 0) & (below < length) for length in _SEED_LENGTHS], axis=1)
            lhs = bitsets.pack(runs.reshape(-1, self._width))
            self._test(lhs, np.full(len(lhs), ROW), self._tested[:_SEED_ROWS])

    def _worth_testing(self, most_columns: int) -> int:
        """How many candidates it is better to test than to compare every pair of rows."""
        pairs = self._rows * (self._rows - 1) // 2
        if self._has_every_edge or most_columns < 5 or pairs * self._edges.shape[1] > _PAIR_WORDS:
            return self._room
        return pairs // _PAIRS_PER_CANDIDATE

    def _compare_every_pair(self) -> None:
        codes = self._codes[self._columns].astype(np.min_scalar_type(self._bound))

        def work(block: slice) -> Sets:
            ours, theirs = codes[:, block, None], codes[:, None, block.start :]
            later = ~np.tri(ours.shape[1], theirs.shape[2], dtype=np.bool_)
            return bitsets.thinned(bitsets.differences(ours, theirs).compress(later.ravel(), axis=0))

        self._news += self._crew.map(work, bitsets.row_blocks(self._rows, self._width))
        self._has_every_edge = True
