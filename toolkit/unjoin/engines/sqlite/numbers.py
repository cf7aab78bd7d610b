"""Codes a column of mostly numbers by their 64 bits, without making a Python object that outlives its row.

Any other value gets a *stand-in*: a word that is a NaN as a float, which SQLite never stores, and huge as an integer.
"""

from array import array
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.engines import arrow
from unjoin.engines.coded import Codes, Dictionary
from unjoin.engines.sqlite.cells import as_numbers

Words = NDArray[np.int64]

_UNPACKED = 0x7FF8 << 48
"""The least stand-in. SQL gives it for a value that has to be fetched."""
_STEP = 1 << 10
"""Between stand-ins, so that a float can hold each of them exactly."""
_EXACT = 1 << 53
_PACKED_OTHERS = (None, "")


class NumberCoder:
    def __init__(self, *usual: type) -> None:
        """`usual` is `int`, `float`, or both for a column whose affinity makes an integer of every whole number."""
        self._usual = usual
        self.has_reals = float in usual
        self.format = "d" if float in usual else "q"
        """As `struct` has it."""
        self._coder = arrow.Coder()
        self.buffer = self._coder.buffer
        self._others: dict[int, Any] = {}
        self._stand_ins: dict[Any, int] = {}
        self._waiting: list[Words] = []

    def packable(self, value: exp.Expr) -> exp.Expr:
        """A number for each row. `value` must be free of affinity and collation."""
        # Text and blobs sort after every number.
        cases = [exp.If(this=value < sql.literal(_UNPACKED), true=value.copy())]
        for other in _PACKED_OTHERS:
            is_it = exp.Is(this=value.copy(), expression=sql.literal(other))
            cases.append(exp.If(this=is_it, true=sql.literal(self._stand_in(other))))
        return exp.Case(ifs=cases, default=sql.literal(_UNPACKED))

    def add_packed(self, words: Words) -> bool:
        """Add some rows' `packable` numbers and return True, unless they leave a value in doubt."""
        words = words.copy()
        if float in self._usual:
            floats = words.view(np.float64)
            stands_in = floats >= _UNPACKED
            if int in self._usual and np.abs(floats).max(where=~stands_in, initial=0) >= _EXACT:
                return False
            words[stands_in] = floats[stands_in]
        if (words == _UNPACKED).any():
            return False
        self._waiting.append(words)
        return True

    def add(self, cells: Sequence[Any]) -> None:
        self._waiting.append(self._words(cells))

    def _words(self, cells: Sequence[Any]) -> Words:
        takes_floats = float in self._usual
        with suppress(TypeError):
            if len(self._usual) == 1 and (words := self._as_words(cells)).max() < _UNPACKED:
                return words
        least, limit = (1 - _EXACT, _EXACT) if takes_floats else (-(1 << 63), _UNPACKED)
        fits = [least <= c < limit if type(c) is int else takes_floats and type(c) is float for c in cells]
        words = self._as_words([cell if fit else 0 for cell, fit in zip(cells, fits, strict=True)])
        others = np.flatnonzero(np.logical_not(fits))
        words[others] = [self._stand_in(cells[row]) for row in others.tolist()]
        return words

    def _as_words(self, numbers: Sequence[Any]) -> Words:
        return np.frombuffer(array(self.format, numbers), np.int64)

    def _stand_in(self, value: Any) -> int:
        key = value
        if type(value) is float:  # Python equates 0.0 with -0.0, and both with 0
            key, self.has_reals = (value.hex(),), True
        word = self._stand_ins.setdefault(key, _UNPACKED + _STEP * (len(self._stand_ins) + 1))
        self._others[word] = value
        return word

    def take_waiting(self) -> list[Words]:
        """What was added since the last call, for `code`."""
        waiting, self._waiting = self._waiting, []
        return waiting

    def code(self, waiting: Sequence[Words]) -> None:
        """Code some words, which needs no GIL, while another thread adds more."""
        words = np.concatenate(waiting)
        self._coder.add(pa.Array.from_buffers(pa.int64(), len(words), [None, pa.py_buffer(words)]))

    def finish(self) -> tuple[Dictionary, int]:
        """The distinct values, and the code of NULL."""
        words = arrow.view(self._coder.distinct(), np.int64)
        nulls = np.flatnonzero(words == self._stand_in(None))
        return _Numbers(words, self._others, self._usual), int(nulls[0]) if len(nulls) else -1


class _Numbers(Dictionary):
    def __init__(self, words: Words, others: dict[int, Any], usual: Sequence[type]) -> None:
        self._words = words
        self._others = others
        self._usual = usual
        self._type = np.float64 if float in usual else np.int64

    def __len__(self) -> int:
        return len(self._words)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        words = self._words if codes is None else self._words[np.asarray(codes, np.intp)]
        values: list[Any] = words.view(self._type).tolist()
        if len(self._usual) > 1:
            values = [int(value) if value.is_integer() and abs(value) < _EXACT else value for value in values]
        for place in np.flatnonzero(words >= _UNPACKED).tolist():
            values[place] = self._others[int(words[place])]
        return values

    def numbers(self) -> NDArray[np.float64]:
        numbers = self._words.view(self._type).astype(np.float64)
        others = np.flatnonzero(self._words >= _UNPACKED)
        numbers[others] = as_numbers(self.values(others.tolist()))
        return numbers
