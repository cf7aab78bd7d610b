"""The rows that a fit sums over, in passes that hold one batch at a time.

Every method is written once, as NumPy on a `Batch`. A streamed sample runs that code on batches of numbers; a
sample that stays in its engine runs it on one row of symbols, and sums the resulting formulas in SQL.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from unjoin.engines.analytics import Array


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

    def head(self) -> "Sample | None":
        """The first rows, if they are at hand and there are many more."""
        return None

    def centre(self) -> Array:
        """A value near the mean of each term and of the target."""
        total, weight = self.sums(lambda batch: (batch.total(batch.xy), batch.weight))
        return np.asarray(total / weight)
