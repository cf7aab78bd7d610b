"""The rows that a fit sums over, in passes that hold one batch at a time.

Every method is written once, as NumPy on a `Batch`. A streamed sample runs that code on batches of numbers; a
sample that stays in its engine runs it on one row of symbols, and sums the resulting formulas in SQL.
"""

import io
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from unjoin.engines.analytics import Array

Result = TypeVar("Result")

_HEAD_CELLS = 1_500_000
_THREADS = 2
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


class Held(Sample):
    """Batches in memory."""

    exactly_ranked = 1_000_000

    def __init__(self, batches: list[Array], *, weighted: bool) -> None:
        self._head, self._weighted = batches, weighted
        self.rows = sum(cells.shape[1] for cells in batches)

    def sums(self, summands: Summands) -> list[Any]:
        totals: list[Any] = []
        for part in self._map(summands):
            totals = [total + more for total, more in zip(totals, part, strict=True)] if totals else list(part)
        return totals

    def tally(self, keys: Scores, cells: int | None) -> tuple[Array, Array]:
        return _tallied(self._map(lambda b: (keys(b), b.y.copy(), b.weigh(np.ones(len(b.y))))), cells)

    def _map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        return (function(Batch(cells, self._weighted)) for cells in self._head)


class Streamed(Held):
    """Batches from the engine. Those that are wanted again are kept: the first in memory, the rest in a file."""

    def __init__(self, read: Callable[[], Iterator[Array]], *, weighted: bool, keep: bool) -> None:
        super().__init__([], weighted=weighted)
        self._read, self._keep = read, keep
        self._unread: Iterator[Array] | None = read()
        self._leading = self._head  # what a pass has in memory: nothing after a second scan, whose order may differ
        self._spool: io.BytesIO | io.FileIO = io.BytesIO()
        self._spooled: list[tuple[int, ...]] | None = None
        for cells in self._unread:
            self._head.append(cells)
            self.rows += cells.shape[1]
            if self.rows * len(cells) >= _HEAD_CELLS:
                self._spool = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by close()
                np.empty(_HEAD_CELLS)  # once glibc has freed a large block, it stops unmapping each batch's memory
                return
        self._unread, self._spooled = None, []

    def close(self) -> None:
        self._spool.close()
        getattr(self._unread, "close", lambda: None)()

    def head(self) -> Sample | None:
        return None if self._spooled == [] else Held(self._head, weighted=self._weighted)

    def centre(self) -> Array:
        return Held(self._head[:1], weighted=self._weighted).centre()

    def _map(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """Results come in the order of the rows, so that no sum depends on the threads."""
        batches = (Batch(cells, self._weighted) for cells in self._batches())
        if not self._spooled:  # the rows are few, or the engine has the other processors busy
            yield from map(function, batches)
            return
        pending: deque[Future[Result]] = deque()
        with ThreadPoolExecutor(_THREADS, initializer=lambda: np.seterr(all="ignore")) as pool:
            for batch in batches:
                pending.append(pool.submit(function, batch))
                if len(pending) > 2 * _THREADS:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)

    def _batches(self) -> Iterator[Array]:
        if self._spooled is not None:
            yield from self._leading
            self._spool.seek(0)
            for shape in self._spooled:
                kept = np.empty(shape)
                self._spool.readinto(kept.data)
                yield kept
            return
        if self._unread is None:
            self._unread, self._leading = self._read(), []
        yield from self._leading
        self.rows = sum(cells.shape[1] for cells in self._leading)
        room = shutil.disk_usage(tempfile.gettempdir()).free // 2 if self._keep else 0
        shapes = []
        for cells in self._unread:
            self.rows += cells.shape[1]
            room -= cells.nbytes
            if room >= 0:
                cells.tofile(self._spool)
                shapes.append(cells.shape)
            yield cells
        self._unread, self._keep = None, True
        if room >= 0:
            self._spooled = shapes
        else:
            self._spool.seek(0)


def inner_products(left: Array, right: Array) -> Any:
    """Each line of one times each of the other. BLAS does a few lines twice as fast in short, unshared pieces."""
    if len(left) > _FEW_LINES:
        return left @ right.T
    pieces = (slice(start, start + _SHORT_PIECE) for start in range(0, left.shape[1], _SHORT_PIECE))
    return sum(left[:, piece].copy() @ right[:, piece].T for piece in pieces)


def _tallied(parts: Iterable[tuple[Array, Array, Array]], cells: int | None) -> tuple[Array, Array]:
    if cells is None:
        scores, classes, weights = map(np.concatenate, zip(*parts, strict=True))
        keys, positions = np.unique(scores, return_inverse=True)
        parts = [(positions.astype(np.float64), classes, weights)]
    else:
        keys = np.arange(cells, dtype=np.float64)
    totals = np.zeros(2 * len(keys))
    for places, classes, weights in parts:
        np.add.at(totals, (2 * places + classes).astype(np.intp), weights)
    return keys, totals.reshape(-1, 2).T
