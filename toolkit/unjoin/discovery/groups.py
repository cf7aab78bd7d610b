"""Rows partitioned by their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.counts import Shapes
from unjoin.engines.coded import Codes


@dataclass(frozen=True, eq=False)
class Groups:
    """The rows, partitioned by their values in some columns."""

    of_row: Codes
    count: int
    weights: NDArray[np.intp] | None = None
    """How many rows each row stands for, if not one."""

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.of_row, self.weights, self.count).astype(np.intp, copy=False)

    @cached_property
    def first_rows(self) -> Codes:
        first = np.empty(self.count, np.int32)
        first[self.of_row[::-1]] = np.arange(len(self.of_row) - 1, -1, -1, dtype=np.int32)
        return first

    @property
    def leaders(self) -> Codes:
        """For each row, the first row of its group."""
        return self.first_rows.take(self.of_row)

    def refined(self, other: "Groups") -> "Groups":
        """The partition by both sets of columns."""
        if other.count <= 1 or self.count == len(self.of_row):
            return self
        if self.count <= 1:
            return other
        return numbered(*labelled([(self.of_row, self.count), (other.of_row, other.count)]))


def labelled(digits: list[tuple[Codes, int]]) -> tuple[NDArray[Any], int]:
    """One number a row from several codes, each with its bound; and the bound of those numbers."""
    labels, bound = digits[0]
    if len(digits) > 1:
        labels = labels.astype(np.int64)
    for codes, base in digits[1:]:
        labels *= base
        labels += codes
        bound *= base
    return labels, bound


def numbered(labels: NDArray[Any], bound: int) -> Groups:
    """Number the distinct labels, all below `bound`, from 0 and in their order."""
    rows = len(labels)
    if bound <= 2 * rows + 1024:
        used = np.zeros(bound, np.bool_)
        used[labels] = True
        present = used.nonzero()[0]
        numbers = np.empty(bound, np.int32)
        numbers[present] = np.arange(len(present), dtype=np.int32)
        return Groups(numbers.take(labels), len(present))
    shift = rows.bit_length()
    if bound <= roomy(rows):  # sorting plain integers is several times faster than argsort
        ordered = np.left_shift(labels, shift, dtype=np.int64)
        ordered |= np.arange(rows, dtype=np.int32)
        ordered.sort()
        order = ordered & ((1 << shift) - 1)
        ordered >>= shift
    else:
        order = np.argsort(labels)
        ordered = labels.take(order)
    of_row = np.zeros(rows, np.int32)
    numbers = (ordered[1:] != ordered[:-1]).cumsum(dtype=np.int32)
    of_row[order[1:]] = numbers
    return Groups(of_row, int(numbers[-1]) + 1 if rows > 1 else rows)


def roomy(rows: int) -> int:
    """The bound up to which a label and a row number fit in one int64."""
    return 1 << (63 - rows.bit_length())


def values_per_group(groups: Groups, finer: Groups) -> NDArray[np.intp]:
    """Into how many of the finer groups each group falls."""
    return np.bincount(groups.of_row[finer.first_rows], minlength=groups.count)


def shapes_of(groups: Groups, parts: Sequence[Groups]) -> Shapes:
    """`parts` are the groups refined by each block."""
    sides = np.array([values_per_group(groups, part) for part in parts])
    return Shapes(np.ones(groups.count, np.intp), sides, values_per_group(groups, reduce(Groups.refined, parts)))
