"""Samples whose rows leave the engine, a batch at a time."""

import io
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.regression.reading.samples import Batch, Sample, Scores, Summands

Result = TypeVar("Result")

_HEAD_CELLS = 1_500_000
_THREADS = 2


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

    def centre(self) -> Array:
        return Sample.centre(Held(self._head[:1], weighted=self._weighted))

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
