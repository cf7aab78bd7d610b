"""The search's access to the rows: it tests candidates, and collects the differences of the pairs that break them."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.complete import bitsets
from unjoin.discovery.complete.bitsets import Sets
from unjoin.discovery.complete.hitting import ROW
from unjoin.discovery.complete.refining import VIOLATIONS, Numbers, Unsigned
from unjoin.discovery.memory import MemoryRelation
from unjoin.engines.coded import Codes
from unjoin.runtime.parallel import Workers

_SEED_ROWS = 1 << 13
_SEED_LENGTHS = (1, 2, 3, 5, 8)
_LEAST_PAIRS = 1 << 12
_MOST_PAIRS = 1 << 15
"""To learn from in one round. The longer the table, the more it is worth to be spared another."""
_WORTH_DEDUPLICATING = 16
"""Candidates for each column. Duplicate rows never leave a partition, but finding them costs a pass."""
_BATCH = 1 << 18
"""Candidates that are sorted and tested together."""
_LEAST_PART = 32
_CELLS_AT_ONCE = 1 << 22


class Validator:
    """In its sets, column c is bit `bits[c]`. The columns that split the rows best have the highest, and go first."""

    def __init__(self, relation: MemoryRelation, workers: Workers) -> None:
        self._relation, self._workers = relation, workers
        self._codes = np.ascontiguousarray(relation.codes)
        varieties = [len(column.dictionary) for column in relation.columns]
        self._bound = max(varieties, default=0)
        self._columns = np.lexsort((np.array(varieties), -_agreements(self._codes)))
        self._width = len(varieties)
        self._rows = np.arange(relation.rows, dtype=np.uint32)
        self._may_repeat = True
        self._differences: list[Sets] = []
        self.bits = np.argsort(self._columns)

    def take_differences(self) -> list[Sets]:
        """Those found since the last call."""
        found, self._differences = self._differences, []
        return found

    def holding(self, candidates: Mapping[int, Sets]) -> dict[int, Sets]:
        """Of each right side's candidates, those that were proved before the workers stopped."""
        lhs = np.concatenate(list(candidates.values()))
        lengths = [len(sets) for sets in candidates.values()]
        rhs = np.repeat(list(candidates), lengths)
        if self._may_repeat and ROW not in candidates and len(lhs) > _WORTH_DEDUPLICATING * self._width:
            self._may_repeat = False
            self._rows = np.sort(self._relation.groups(range(self._width)).first_rows).view(np.uint32)
        holds = np.zeros(len(lhs), np.bool_)
        for start in range(0, len(lhs), _BATCH):
            if not self._workers.stopped:
                order = start + np.lexsort(lhs[start : start + _BATCH].T)
                holds[order] = self._test(lhs.take(order, axis=0), rhs[order], self._rows)
        verdicts = np.split(holds, np.cumsum(lengths[:-1], dtype=np.intp))
        return {
            side: sets.compress(own, axis=0) for (side, sets), own in zip(candidates.items(), verdicts, strict=True)
        }

    def sample(self) -> None:
        """Find rows that are much alike, whose small differences rule out most: those that agree in runs of columns."""
        below = np.arange(self._width)[:, None] - np.arange(self._width)
        runs = np.stack([(below >= 0) & (below < length) for length in _SEED_LENGTHS], axis=1)
        lhs = bitsets.pack(runs.reshape(self._width * len(_SEED_LENGTHS), self._width))
        self._test(lhs, np.full(len(lhs), ROW), self._rows[:_SEED_ROWS])

    def compare_every_pair(self) -> None:
        codes = self._codes[self._columns].astype(np.min_scalar_type(self._bound))
        rows = self._relation.rows
        step = max(1, min(_CELLS_AT_ONCE // (rows * max(self._width, 64)), max(rows // 16, 32)))

        def work(start: int) -> Sets:
            ours, theirs = codes[:, start : start + step, None], codes[:, None, start:]
            later = ~np.tri(ours.shape[1], theirs.shape[2], dtype=np.bool_)
            return bitsets.thinned(bitsets.differences(ours, theirs).compress(later.ravel(), axis=0))

        self._differences += self._workers.map(work, range(0, rows, step))

    def _test(self, lhs: Sets, rhs: Numbers, rows: Unsigned) -> NDArray[np.bool_]:
        """Which candidates, sorted by their left sides, hold in some rows."""
        wanted = min(max(len(rows) // 8, _LEAST_PAIRS), _MOST_PAIRS)
        quota = min(len(rows), wanted // max(len(lhs), 1) + 1)
        counts = np.zeros(len(lhs), np.int64)
        pairs = np.empty((len(lhs), quota, 2), np.uint32)
        holds = np.zeros(len(lhs), np.bool_)
        table = (self._codes.view(np.uint32), rows, self._bound, self._columns)

        def work(kernel: Callable[..., Any], part: slice) -> None:
            counts[part] = 0
            if not self._workers.stopped:
                kernel(*table, lhs[part], rhs[part], counts[part], pairs[part], self._workers.stop)
            holds[part] = (counts[part] == 0) & ~self._workers.stop

        parts = self._parts(lhs)
        VIOLATIONS.map(self._workers, work, parts, len(rows) * len(parts))
        broken = pairs[np.arange(quota) < counts[:, None]]
        for some in np.array_split(broken, len(broken) * self._width // _CELLS_AT_ONCE + 1):
            left, right = (self._codes.take(side, axis=1)[self._columns] for side in some.T)
            self._differences.append(bitsets.differences(left, right))
        return holds

    def _parts(self, lhs: Sets) -> list[slice]:
        """Runs of candidates with the same highest bit, cut so that no thread waits long, the longest first."""
        runs = pairwise([*np.flatnonzero(np.diff(bitsets.highest(lhs), prepend=-2)).tolist(), len(lhs)])
        most = max(_LEAST_PART, len(lhs) // (2 * self._workers.threads))
        parts = [slice(at, min(at + most, end)) for start, end in runs for at in range(start, end, most)]
        return sorted(parts, key=lambda part: part.start - part.stop)


def _agreements(codes: Codes) -> NDArray[np.int64]:
    """For each column, how many pairs of a sample of rows agree in it. Unlike its number of values, this sees skew."""
    sample = codes[:, :: codes.shape[1] // _SEED_ROWS + 1]
    return np.array([np.square(np.bincount(column)).sum() for column in sample], np.int64)
