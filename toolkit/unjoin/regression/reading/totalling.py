"""What a fit needs of the facts: their totals for each row of a parent, and the products of two parents' terms."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from unjoin.engines.analytics import Array
from unjoin.runtime.kernels import add_four, compiled

_WORTH_COMPILING = 2.5e8
"""Facts times the terms that they carry, from which the kernels save the 0.45 s that loading Numba takes.

It was timed on three parents of 10 terms.
"""
_PIECE = 2048
"""Facts whose parents' terms stay in the processor's cache."""


class Totalling(Protocol):
    totals: Sequence[Array]
    """For each parent, the total of each line for each code."""

    def add(self, lines: Array, codes: Array) -> None:
        """The first line is each fact's weight, and the others are weighted. `codes` has a line for each parent."""

    def products(self, first: int, second: int) -> Array:
        """Each term of one parent times each of a later one, summed over the facts."""


def totalling(tables: Sequence[Array], lines: int, facts: int) -> Totalling:
    """`tables` have a row for each code and a column for each term, and the one with most rows comes first."""
    carried = sum(table.shape[1] for table, _ in combinations(tables, 2))
    return (_Carrying if facts * carried >= _WORTH_COMPILING else _Multiplying)(tables, lines)


class _Multiplying:
    """Looks up the terms of each fact's parents, and multiplies them."""

    def __init__(self, tables: Sequence[Array], lines: int) -> None:
        self._tables = tables
        self.totals: Sequence[Array] = [np.zeros((lines, len(table))) for table in tables]
        pairs = combinations(enumerate(table.shape[1] for table in tables), 2)
        self._sums = {(first, second): np.zeros((rows, columns)) for (first, rows), (second, columns) in pairs}

    def add(self, lines: Array, codes: Array) -> None:
        keys, is_weighted = codes.astype(np.intp), (lines[0] != 1).any()
        for totals, own in zip(self.totals, keys, strict=True):
            for total, line in zip(totals, lines, strict=True):
                np.add.at(total, own, line)
        for piece in (slice(start, start + _PIECE) for start in range(0, keys.shape[1] if self._sums else 0, _PIECE)):
            found = [table.take(own[piece], axis=0, mode="clip") for table, own in zip(self._tables, keys, strict=True)]
            for (first, second), sums in self._sums.items():
                sums += (found[first].T * lines[0, piece] if is_weighted else found[first].T) @ found[second]

    def products(self, first: int, second: int) -> Array:
        return self._sums[first, second]


class _Carrying:
    """Totals the larger parent's terms for each row of the smaller, so that a fact costs no product of two terms."""

    def __init__(self, tables: Sequence[Array], lines: int) -> None:
        self._add_lines = compiled(_add_lines, "void(f8[:, ::1], f8[::1], f8[:, ::1])")
        self._add_rows = compiled(_add_rows, "void(f8[:, ::1], f8[::1], f8[:, ::1], f8[::1], f8[::1])")
        self._tables = tables
        self._padded = [np.pad(table, [(0, 0), (0, -table.shape[1] % 4)]) for table in tables[:-1]]
        self.totals: Sequence[Array] = [np.zeros((len(table), lines)).T for table in tables]
        pairs = combinations(range(len(tables)), 2)
        self._sums = {(a, b): np.zeros((len(tables[b]), self._padded[a].shape[1])) for a, b in pairs}

    def add(self, lines: Array, codes: Array) -> None:
        lines, codes = np.ascontiguousarray(lines), np.ascontiguousarray(codes)
        for totals, keys in zip(self.totals, codes, strict=True):
            self._add_lines(totals.T, keys, lines)
        for (first, second), sums in self._sums.items():
            self._add_rows(sums, codes[second], self._padded[first], codes[first], lines[0])

    def products(self, first: int, second: int) -> Array:
        return self._sums[first, second][:, : self._tables[first].shape[1]].T @ self._tables[second]


def _add_lines(totals: Any, keys: Any, lines: Any) -> None:
    for line in range(len(lines)):
        for fact in range(len(keys)):
            totals[np.uint64(np.int64(keys[fact])), line] += lines[line, fact]  # an unsigned index needs no check


def _add_rows(totals: Any, keys: Any, table: Any, rows: Any, weights: Any) -> None:
    width = table.shape[1]
    for fact in range(len(keys)):
        total, row, weight = np.int64(keys[fact]) * width, np.int64(rows[fact]) * width, weights[fact]
        for term in range(0, width, 4):
            add_four(totals, total + term, table, row + term, weight)
