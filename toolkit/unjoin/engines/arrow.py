"""Codes columns that arrive as Arrow arrays.

`pa.array`, `pa.scalar` and `to_numpy` import pandas where it is installed, which takes longer than most reads. So
arrays cross to and from NumPy by their buffers here.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unjoin.engines.coded import CodeBuffer, CodedColumn, Codes, Dictionary
from unjoin.schema import Column

_FEW_VALUES = 256
"""So many are converted once and kept, since each call into Arrow costs as much."""
_INFINITIES = {
    f"<value out of range: {sign}{2**bits - 1}>": f"{sign}infinity" for sign in ("", "-") for bits in (31, 63)
}
"""Arrow's words for the dates and timestamps that stand for infinity."""


class Coder:
    """Numbers one column's values by first appearance, a batch at a time, and keeps only the distinct ones."""

    def __init__(self) -> None:
        self.buffer = CodeBuffer()
        self._distinct: list[pa.Array] = []
        self._waiting: list[pa.Array] = []
        self._may_ascend = False
        """Whether the first values were all different, and those since have risen."""

    def add(self, values: pa.Array) -> None:
        self._waiting.append(values)
        # Arrow cannot resume a dictionary, so each pass hashes the known values again. Waiting keeps that linear.
        if sum(map(len, self._waiting)) >= 4 * sum(map(len, self._distinct)):
            self._flush()
        else:  # a copy, since one column of an imported batch keeps all the others in memory
            self._waiting[-1] = pa.concat_arrays([values])

    def distinct(self) -> pa.Array:
        """Each code's value, once every batch has been added."""
        self._flush()
        return self._distinct[0]

    def _flush(self) -> None:
        chunks, self._waiting = [*self._distinct, *self._waiting], []
        if len(chunks) == len(self._distinct) or not any(map(len, chunks)):
            self._distinct = chunks[:1]
            return
        known = sum(map(len, self._distinct))
        if self._may_ascend and _ascends(whole := pa.concat_arrays(chunks)):
            self._distinct = [whole]
            self.buffer.append(np.arange(known, len(whole), dtype=np.int32), len(whole))
            return
        encoded = pa.chunked_array(chunks).dictionary_encode("encode").chunks
        self._distinct = [encoded[-1].dictionary]
        self._may_ascend = not known and len(self._distinct[0]) == sum(map(len, chunks))
        for chunk in encoded:
            self.buffer.append(view(chunk.indices, np.int32)[known:], len(self._distinct[0]))
            known = max(0, known - len(chunk))


def _ascends(values: pa.Array) -> bool:
    """Whether the values rise, as an id's do, which proves them distinct without a hash table. Shorter text is less."""
    if values.null_count:
        return False
    if values.type == pa.int64() or values.type == pa.int32():
        return bool(pc.all(pc.less(values[:-1], values[1:])).as_py())
    if values.type == pa.large_binary() or values.type == pa.large_string():
        growth = np.diff(view(pc.binary_length(values), np.int64))
        is_less = view(pc.less(values[:-1], values[1:]).cast(pa.uint8()), np.bool_)
        return bool(((growth > 0) | ((growth == 0) & is_less)).all())
    return False


def release_memory() -> None:
    """Give back the hash tables' memory, which Arrow would keep while the search needs its own."""
    pa.default_memory_pool().release_unused()


def view(values: pa.Array, dtype: Any) -> NDArray[Any]:
    """A flat array's memory, in which NULLs are arbitrary."""
    if not len(values):
        return np.empty(0, dtype)
    return np.frombuffer(values.buffers()[1], dtype, values.offset + len(values))[values.offset :]


def _nulls(values: pa.Array) -> NDArray[np.intp]:
    if not values.null_count:
        return np.empty(0, np.intp)
    return np.flatnonzero(view(values.is_null().cast(pa.uint8()), np.uint8))


class ArrowDictionary(Dictionary):
    def __init__(self, values: pa.Array, *, numeric: bool) -> None:
        self._values = values
        self._numeric = numeric

    def __len__(self) -> int:
        return len(self._values)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        if codes is None:
            return _objects(self._values)
        if len(self) <= _FEW_VALUES:
            return list(map(self._kept.__getitem__, np.asarray(codes).tolist()))
        wanted = pa.py_buffer(np.ascontiguousarray(codes, np.int32))
        return _objects(self._values.take(pa.Array.from_buffers(pa.int32(), len(codes), [None, wanted])))

    @cached_property
    def _kept(self) -> list[Any]:
        return _objects(self._values)

    def numbers(self) -> NDArray[np.float64]:
        return self._numbers

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        if not self._numeric:
            return np.full(len(self), np.nan)
        try:
            numbers = view(self._values.cast(pa.float64(), safe=False), np.float64).copy()
        except pa.ArrowInvalid:  # a CSV column of numbers that is kept as text
            return np.array([_number(text) for text in self.values()], np.float64)
        numbers[_nulls(self._values)] = np.nan
        return numbers


def _objects(values: pa.Array) -> list[Any]:
    if pa.types.is_temporal(values.type):  # Python's own types hold neither nanoseconds nor infinity
        return [_INFINITIES.get(text, text) for text in values.cast(pa.string()).to_pylist()]
    return list(values.to_pylist())


def _number(text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        return math.nan


def hashable(values: pa.Array) -> pa.Array:
    """Values in a form that Arrow tells apart by their bytes, and of which a dictionary may hold over 2 GB."""
    if pa.types.is_floating(values.type):
        return values.cast(pa.float64()).view(pa.int64())
    if pa.types.is_string(values.type):
        return values.cast(pa.large_string())
    return values.cast(pa.large_binary()) if pa.types.is_binary(values.type) else values


def described(column: Column, distinct: pa.Array, original: pa.DataType, *, exact: bool) -> CodedColumn:
    """A column from its distinct `hashable` values. `exact` is as in `CodedColumn`, floats aside."""
    nulls = _nulls(distinct)
    if pa.types.is_floating(original):
        distinct = distinct.view(pa.float64())
        numbers = np.delete(view(distinct, np.float64), nulls)
        exact = exact and bool(np.count_nonzero(numbers == 0) < 2 and np.count_nonzero(np.isnan(numbers)) < 2)
    dictionary = ArrowDictionary(distinct, numeric=column.kind.numeric)
    return CodedColumn(column.name, dictionary, int(nulls[0]) if len(nulls) else -1, exact)


def code(column: Column, values: pa.ChunkedArray, codes: Codes, *, exact: bool) -> CodedColumn:
    """Fill `codes` from a whole column of flat values whose bytes tell them apart."""
    coder = Coder()
    for chunk in values.chunks or [pa.nulls(0, values.type)]:
        coder.add(hashable(chunk))
    distinct = coder.distinct()
    coder.buffer.copy_into(codes)
    return described(column, distinct, values.type, exact=exact)
