"""Codes columns that arrive as Arrow arrays.

`pa.array`, `pa.scalar` and `to_numpy` import pandas where it is installed, which takes longer than most reads. So
arrays cross to and from NumPy by their buffers here.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unjoin.engines.coded import CodeBuffer, CodedColumn, Codes, Dictionary
from unjoin.schema import Column

Numbers = NDArray[np.intp]

_LEAST_WAIT = 4
_LONGEST_WAIT = 32
"""New values that wait for each known one."""
_MANY_VALUES = 2048
"""For fewer, a hash table is small and nothing else is worth trying."""
_MOST_SLOTS = 8
"""For each value. A hash table takes as much memory."""
_DIGITS_IN_A_WORD = 18
_FEW_VALUES = 256
"""So many are converted once and kept, since each call into Arrow costs as much."""
_INFINITIES = {
    f"<value out of range: {sign}{2**bits - 1}>": f"{sign}infinity" for sign in ("", "-") for bits in (31, 63)
}
"""Arrow's words for the dates and timestamps that stand for infinity."""


class Coder:
    """Numbers one column's values by first appearance, a batch at a time, and keeps only the distinct ones.

    Arrow cannot resume a dictionary, so each pass numbers the known values again. Batches wait, to keep that linear.
    """

    def __init__(self, room: int = 0) -> None:
        """With `room`, so many bytes may wait to spare a further pass."""
        self.buffer = CodeBuffer()
        self._room = room
        self._distinct: pa.Array | None = None
        self._waiting: list[tuple[pa.Array, Numbers | None]] = []
        """Values, and for how many rows in a run each stands, if not for one."""
        self._waiting_values = self._waiting_bytes = 0
        self._may_have_runs = True
        self._may_ascend = False
        """Whether the first values were all different, and those since have risen."""

    def add(self, values: pa.Array, *, borrowed: bool = False) -> None:
        """Take the next rows. `borrowed` values keep more than themselves in memory, so they are copied to wait."""
        known, lengths = len(self._distinct or ()), None
        if self._may_have_runs and min(known, len(values)) >= _MANY_VALUES:
            starts = _run_starts(values)
            self._may_have_runs = 2 * len(starts) <= len(values)
            if self._may_have_runs:
                values, lengths, borrowed = _take(values, starts), np.diff(starts, append=len(values)), False
        self._waiting_values += len(values)
        self._waiting_bytes += values.get_total_buffer_size()
        is_due = self._waiting_values >= known * (_LONGEST_WAIT if self._waiting_bytes < self._room else _LEAST_WAIT)
        self._waiting.append((pa.concat_arrays([values]) if borrowed and not is_due else values, lengths))
        if is_due:
            self._flush()

    def distinct(self) -> pa.Array:
        """Each code's value, once every batch has been added."""
        self._flush()
        return self._distinct

    def _flush(self) -> None:
        waiting, self._waiting, self._waiting_values, self._waiting_bytes = self._waiting, [], 0, 0
        if waiting and self._distinct is None:
            self._distinct = waiting[0][0][:0]
        if waiting := [(values, lengths) for values, lengths in waiting if len(values)]:
            self._distinct, coded = self._numbered(self._distinct, [values for values, _ in waiting])
            for codes, (_, lengths) in zip(coded, waiting, strict=True):
                self.buffer.append(codes if lengths is None else codes.repeat(lengths), len(self._distinct))

    def _numbered(self, known: pa.Array, batches: Sequence[pa.Array]) -> tuple[pa.Array, Sequence[Codes]]:
        """The distinct values, of which the `known` come first, and each batch's codes."""
        chunks = [known, *batches] if len(known) else batches
        ends = list(accumulate(map(len, batches), initial=len(known)))
        if self._may_ascend and all(map(_ascends, _with_seams(chunks))):
            return pa.concat_arrays(chunks), [np.arange(*span, dtype=np.int32) for span in pairwise(ends)]
        distinct, coded = (ends[-1] >= _MANY_VALUES and _by_offset(chunks)) or _by_hash(chunks)
        self._may_ascend = not len(known) and len(distinct) == ends[-1]
        return distinct, coded[-len(batches) :]


def _by_hash(chunks: Sequence[pa.Array]) -> tuple[pa.Array, list[Codes]]:
    """The distinct values, and each chunk's codes."""
    encoded = pa.chunked_array(chunks).dictionary_encode("encode").chunks
    return encoded[-1].dictionary, [view(chunk.indices, np.int32) for chunk in encoded]


def _by_offset(chunks: Sequence[pa.Array]) -> tuple[pa.Array, list[Codes]] | None:
    """As `_by_hash`, if the values are stored as integers in a range so narrow that an array has a slot for each."""
    if _integers(chunks[0]) is None or all(chunk.null_count == len(chunk) for chunk in chunks):
        return None
    present = [_integers(chunk.drop_null()) for chunk in chunks if chunk.null_count < len(chunk)]
    least, greatest = min(int(own.min()) for own in present), max(int(own.max()) for own in present)
    if greatest - least > _MOST_SLOTS * sum(map(len, present)):
        return None
    code_of = np.full(greatest - least + 2, -1, np.int32)  # the last slot is NULL's
    count, distinct, coded = 0, [], []
    for chunk in chunks:
        slots = np.subtract(_integers(chunk), least, dtype=np.int64)
        slots[_nulls(chunk)] = -1
        coded.append(codes := code_of.take(slots))
        if len(rows := np.flatnonzero(codes < 0)):
            new = slots[rows]
            code_of[new[::-1]] = rows[::-1]  # which leaves each value's first row
            firsts = rows[code_of[new] == rows]
            code_of[slots[firsts]] = np.arange(count, count := count + len(firsts))
            codes[rows] = code_of[new]
            distinct.append(_take(chunk, firsts))
    return pa.concat_arrays(distinct), coded


def _integers(values: pa.Array) -> Any:
    """The integers by which values are stored, or None if they are not."""
    if pa.types.is_decimal128(values.type) and values.type.precision <= _DIGITS_IN_A_WORD:
        return view(values, [("low", "<i8"), ("high", "<i8")])["low"]
    is_integer = pa.types.is_integer(values.type) or pa.types.is_date(values.type) or pa.types.is_timestamp(values.type)
    return view(values, f"i{values.type.byte_width}") if is_integer else None


def _run_starts(values: pa.Array) -> Numbers:
    """The rows that differ from the one before. Each NULL is a run of its own."""
    differs = pc.not_equal(values[1:], values[:-1])
    return np.flatnonzero(np.concatenate([[True], _flags(pc.or_kleene(differs, differs.is_null()))]))


def _with_seams(chunks: Sequence[pa.Array]) -> Iterator[pa.Array]:
    """Each chunk, and each pair of values on either side of a boundary."""
    yield from chunks
    yield from (pa.concat_arrays([before[-1:], after[:1]]) for before, after in pairwise(chunks))


def _ascends(values: pa.Array) -> bool:
    """Whether the values rise, as an id's do, which proves them distinct without a hash table. Shorter text is less."""
    if values.null_count:
        return False
    if values.type == pa.int64() or values.type == pa.int32():
        return bool(_flags(pc.less(values[:-1], values[1:])).all())
    if values.type == pa.large_binary() or values.type == pa.large_string():
        growth = np.diff(view(pc.binary_length(values), np.int64))
        is_less = _flags(pc.less(values[:-1], values[1:]))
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


def _flags(values: pa.Array) -> NDArray[np.bool_]:
    return view(values.cast(pa.uint8()), np.bool_)


def _nulls(values: pa.Array) -> Numbers:
    return np.flatnonzero(_flags(values.is_null())) if values.null_count else np.empty(0, np.intp)


def _take(values: pa.Array, rows: Sequence[int] | NDArray[Any]) -> pa.Array:
    wanted = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return values.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, wanted]))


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
        return _objects(_take(self._values, codes))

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
