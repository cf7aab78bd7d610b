"""Codes a column of mostly floats by their bits. SQLite's text for a float is inexact, and slower than an object."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from unjoin.engines import arrow
from unjoin.engines.coded import Codes, Dictionary
from unjoin.engines.sqlite.cells import as_numbers

_NAN = 0x7FF8 << 48
"""SQLite stores no NaN, so the bits of a NaN are free to number the values that are not floats."""
_EXACT = 1 << 53


class FloatCoder:
    """For a column whose affinity converts numbers: whole ones are all floats if it `is_real`, or else all integers."""

    has_reals = True

    def __init__(self, *, is_real: bool) -> None:
        self._is_real = is_real
        self._coder = arrow.Coder()
        self.buffer = self._coder.buffer
        self._others: dict[Any, int] = defaultdict(itertools.count(_NAN).__next__)
        self._waiting: list[NDArray[np.int64]] = []

    def add(self, cells: Sequence[Any]) -> None:
        self._waiting.append(self._bits(cells))

    def flush(self) -> None:
        """Hash what was added, which needs no GIL."""
        if self._waiting:
            bits, self._waiting = np.concatenate(self._waiting), []
            self._coder.add(pa.Array.from_buffers(pa.int64(), len(bits), [None, pa.py_buffer(bits)]))

    def _bits(self, cells: Sequence[Any]) -> NDArray[np.int64]:
        with suppress(TypeError):
            floats = np.frombuffer(array("d", cells))
            if self._is_real or np.abs(floats).max() < _EXACT:
                return floats.view(np.int64)
        floats = np.array(
            [c if type(c) is float or (type(c) is int and -_EXACT < c < _EXACT) else np.nan for c in cells], np.float64
        )
        others = np.flatnonzero(np.isnan(floats))
        floats.view(np.int64)[others] = [self._others[cells[row]] for row in others.tolist()]
        return floats.view(np.int64)

    def finish(self) -> tuple[Dictionary, int]:
        """The distinct values, and the code of NULL."""
        bits = arrow.view(self._coder.distinct(), np.int64)
        null = int(np.argmax(bits == self._others[None])) if None in self._others else -1
        return _Floats(bits, {key: value for value, key in self._others.items()}, is_real=self._is_real), null


class _Floats(Dictionary):
    def __init__(self, bits: NDArray[np.int64], others: dict[int, Any], *, is_real: bool) -> None:
        self._bits = bits
        self._others = others
        self._is_real = is_real

    def __len__(self) -> int:
        return len(self._bits)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        bits = self._bits if codes is None else self._bits[np.asarray(codes, np.intp)]
        floats = bits.view(np.float64)
        values: list[Any] = floats.tolist()
        if not self._is_real:
            values = [int(value) if value.is_integer() and abs(value) < _EXACT else value for value in values]
        for place in np.flatnonzero(np.isnan(floats)).tolist():
            values[place] = self._others[int(bits[place])]
        return values

    def numbers(self) -> NDArray[np.float64]:
        numbers = self._bits.view(np.float64).copy()
        others = np.flatnonzero(np.isnan(numbers))
        numbers[others] = as_numbers(self.values(others.tolist()))
        return numbers
