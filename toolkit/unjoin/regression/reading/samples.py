"""The rows that a fit sums over, in passes that hold one batch at a time.

Every method is written once, as NumPy on a `Batch`. A streamed sample runs that code on batches of numbers; a
sample that stays in its engine runs it on one row of symbols, and sums the resulting formulas in SQL.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from unjoin.engines.analytics import Array

_FEW_LINES, _SHORT_PIECE = 20, 2048


@contextmanager
def arithmetic() -> Iterator[None]:
    """A block for fitting. Overflow is judged from the results, and BLAS's threads would reorder the sums."""
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        yield


@dataclass(frozen=True)
class Batch:
    cells: Array
    """A line for each term, then the target, then any weight; a column for each row of the source."""
    weighted: bool
    keys: Array = field(default_factory=lambda: np.empty((0, 0)))
    """A line of codes for each fixed effect, cluster or foreign key."""
    start: int = 0
    """How many rows the engine gave before these."""

    @property
    def x(self) -> Array:
        return self.cells[: -1 - self.weighted]

    @property
    def xy(self) -> Array:
        return self.cells[: len(self.cells) - self.weighted]

    @property
    def y(self) -> Array:
        return self.cells[-1 - self.weighted]  # type: ignore[no-any-return]

    def weigh(self, values: Array) -> Array:
        return values * self.cells[-1] if self.weighted else values

    def total(self, values: Array) -> Any:
        """The weighted sum over rows."""
        return self.weigh(values).sum(axis=-1)

    @property
    def weight(self) -> Any:
        return self.cells[-1].sum() if self.weighted else self.cells.shape[1]

    @property
    def log_weight(self) -> Any:
        return np.log(self.cells[-1]).sum() if self.weighted else 0.0

    def products(self, lines: Array) -> Any:
        """Each line times each, weighted. BLAS does a few lines twice as fast in short, unshared pieces."""
        weighed = self.weigh(lines)
        if len(lines) > _FEW_LINES:
            return weighed @ lines.T
        pieces = (slice(start, start + _SHORT_PIECE) for start in range(0, lines.shape[1], _SHORT_PIECE))
        return sum(weighed[:, piece].copy() @ lines[:, piece].T for piece in pieces)

    def with_terms(self, lines: Array) -> "Batch":
        return replace(self, cells=np.concatenate([lines, self.cells[len(self.x) :]]))

    def where(self, chosen: Any) -> "Batch":
        return replace(self, cells=self.cells[:, chosen], keys=self.keys[:, chosen] if len(self.keys) else self.keys)


Transform = Callable[[Batch], Batch]
Summands = Callable[[Batch], Sequence[Any]]
Scores = Callable[[Batch], Array]


class Sample(ABC):
    rows: int
    """Known after the first pass."""
    exactly_ranked: int
    """The most rows whose scores are held one by one."""

    @abstractmethod
    def sums(self, summands: Summands) -> list[Any]:
        """One pass: add up each of the numbers or arrays that `summands` makes of a batch."""

    @abstractmethod
    def tally(self, keys: Scores, cells: int | None) -> tuple[Array, Array]:
        """One pass: the keys in order, and the weight of class 0 and of class 1 at each.

        Given `cells`, the keys are whole numbers below it.
        """

    @abstractmethod
    def derive(self, transform: Transform) -> "Sample":
        """The same rows with other lines."""

    def products(self, centre: Array) -> list[Any]:
        """One pass: the weighted products of the centred terms and target, the weight, and its summed logarithm."""
        return self.sums(lambda batch: (batch.products(batch.xy - centre[:, None]), batch.weight, batch.log_weight))

    def head(self) -> "Sample | None":
        """The first rows, if they are at hand and there are many more."""
        return None

    def centre(self) -> Array:
        """A value near the mean of each term and of the target."""
        total, weight = self.sums(lambda batch: (batch.total(batch.xy), batch.weight))
        return np.asarray(total / weight)
