"""Codes SQLite's values as Python objects: the way for small tables, views, blobs and mixtures."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.engines.coded import CodeBuffer, Codes, Dictionary
from unjoin.engines.sqlite.types import affinity
from unjoin.schema import Column


class ListDictionary(Dictionary):
    def __init__(self, values: list[Any]) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        values = self._values
        return list(values) if codes is None else [values[code] for code in np.asarray(codes).tolist()]

    def numbers(self) -> NDArray[np.float64]:
        return self._numbers

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        return as_numbers(self._values)


def as_numbers(values: list[Any]) -> NDArray[np.float64]:
    types = set(map(type, values))
    if types.isdisjoint((int, float)):
        return np.full(len(values), np.nan)
    if types.isdisjoint((str, bytes)):
        return np.array(values, np.float64)  # None becomes NaN
    return np.array([value if type(value) in (int, float) else math.nan for value in values], np.float64)


class CellCoder:
    """Numbers one column's values by first appearance."""

    def __init__(self, column: Column, hex_of: str | None = None) -> None:
        """With `hex_of`, text arrives as the hexadecimal digits of its bytes in that encoding."""
        self.buffer = CodeBuffer()
        self._hex_of = hex_of
        self._never_mixes = affinity(column) in ("REAL", "TEXT")
        self.has_reals = False
        """Whether a real has been seen in a column that may also hold integers."""
        self._seen: dict[Any, int] = defaultdict(itertools.count().__next__)

    def add(self, cells: Sequence[Any]) -> None:
        if not self._never_mixes and float in set(map(type, cells)):
            # Python equates 1 with 1.0, and 0.0 with -0.0, so whole floats are keyed with their sign.
            self.has_reals = True
            cells = [(c, math.copysign(1, c)) if type(c) is float and c.is_integer() else c for c in cells]
        self.buffer.append(np.fromiter(map(self._seen.__getitem__, cells), np.int32, len(cells)), len(self._seen))

    def finish(self) -> tuple[Dictionary, int]:
        """The distinct values, and the code of NULL."""
        seen, self._seen = self._seen, {}
        values = [key[0] if type(key) is tuple else key for key in seen] if self.has_reals else list(seen)
        if self._hex_of:
            values = [_text(value, self._hex_of) if type(value) is str else value for value in values]
        return ListDictionary(values), seen.get(None, -1)


def _text(digits: str, encoding: str) -> str:
    """An unpaired surrogate comes out as it would from a UTF-8 file: as invalid bytes."""
    text = bytes.fromhex(digits).decode(encoding, "surrogatepass")
    return text.encode(errors="surrogatepass").decode(errors="surrogateescape")
