"""Samples whose rows leave the engine, a batch at a time."""

import io
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch, Sample, Scores, Summands, Transform

Item = TypeVar("Item")
Result = TypeVar("Result")

_HEAD_CELLS = 1_500_000
_THREADS = 2


class CellLayout(NamedTuple):
    """What follows the target in an array of cells."""

    weighted: bool
    keys: int = 0

    def batches(self, arrays: Iterable[Array]) -> Iterator[Batch]:
        start = 0
        for cells in arrays:
            end = len(cells) - self.keys
            yield Batch(cells[:end], self.weighted, cells[end:], start)
            start += cells.shape[1]


class Held(Sample):
    """Batches in memory."""

    exactly_ranked = 1_000_000

    def __init__(self, batches: list[Array], layout: CellLayout) -> None:
        self._head, self.layout = batches, layout
        self.rows = sum(cells.shape[1] for cells in batches)

    def sums(self, summands: Summands) -> list[Any]:
        return added_up(self.each(summands))

    def centre(self) -> Array:
        return Sample.centre(self.first())

    def first(self) -> "Held":
        """The first batch alone."""
        return Held(self._head[:1], self.layout)

    def tally(self, keys: Scores, cells: int | None) -> tuple[Array, Array]:
        return _tallied(self.each(lambda b: (keys(b), b.y.copy(), b.weigh(np.ones(len(b.y))))), cells)

    def each(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        """One pass: what a function makes of each batch, in the order of the rows."""
        return map(function, self.layout.batches(self._head))

    def derive(self, transform: Transform) -> "Held":
        return Derived(self, transform, self.rows)

    def count(self) -> int:
        return sum(self.each(lambda batch: len(batch.y)))


class Derived(Held):
    """Another sample's batches, each changed on its way."""

    def __init__(self, origin: Held, transform: Transform, rows: int) -> None:
        self.origin, self.transform, self.rows, self.layout = origin, transform, rows, origin.layout

    def each(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        return self.origin.each(lambda batch: function(self.transform(batch)))

    def centre(self) -> Array:
        return Sample.centre(self)


class Totals:
    """The sums of some lines for each code, however many codes turn up."""

    def __init__(self, lines: int) -> None:
        self._sums, self._size = np.zeros((lines, 0)), 0

    def add(self, codes: Any, lines: Array) -> None:
        self._size = max(self._size, int(codes.max(initial=-1)) + 1)
        if self._size > self._sums.shape[1]:
            self._sums = np.pad(self._sums, [(0, 0), (0, self._size + self._size // 2 - self._sums.shape[1])])
        for sums, line in zip(self._sums, lines, strict=True):
            np.add.at(sums, codes, line)

    @property
    def sums(self) -> Array:
        return self._sums[:, : self._size]


class Streamed(Held):
    """Batches from the engine. Those that are wanted again are kept: the first in memory, the rest in a file."""

    def __init__(self, read: Callable[[], Iterator[Array]], layout: CellLayout, *, keep: bool) -> None:
        super().__init__([], layout)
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
        return None if self._spooled == [] else Held(self._head, self.layout)

    def each(self, function: Callable[[Batch], Result]) -> Iterator[Result]:
        batches = self.layout.batches(self._batches())
        # Before any are spooled, the rows are few, or the engine has the other processors busy.
        return threaded(function, batches) if self._spooled else map(function, batches)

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


def added_up(parts: Iterable[Sequence[Any]]) -> list[Any]:
    """The sum of the first items of the parts, of the second items, and so on."""
    totals: list[Any] = []
    for part in parts:
        totals = [total + more for total, more in zip(totals, part, strict=True)] if totals else list(part)
    return totals


def threaded(function: Callable[[Item], Result], batches: Iterable[Item], threads: int = _THREADS) -> Iterator[Result]:
    """Results come in the order of the rows, so that no sum depends on the threads."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads, initializer=lambda: np.seterr(all="ignore")) as pool:
        for batch in batches:
            pending.append(pool.submit(function, batch))
            if len(pending) > 2 * _THREADS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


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
