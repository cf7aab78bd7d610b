"""A coded table, and the counting questions that discovery and planning ask of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.engines.coded import CodedColumn, CodedTable, Codes

_GLANCES = (16, 2048)
"""Rows looked at first, which refute most false FDs."""
_CELLS_AT_ONCE = 1 << 15
_KEPT_ROWS = 1 << 18
"""In all the groupings that one relation remembers. A small table is asked for the same ones again and again."""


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
        return _numbered(*_labels([(self.of_row, self.count), (other.of_row, other.count)]))


def _labels(digits: list[tuple[Codes, int]]) -> tuple[NDArray[Any], int]:
    """One number a row from several codes, each with its bound; and the bound of those numbers."""
    labels, bound = digits[0]
    if len(digits) > 1:
        labels = labels.astype(np.int64)
    for codes, base in digits[1:]:
        labels *= base
        labels += codes
        bound *= base
    return labels, bound


def _numbered(labels: NDArray[Any], bound: int) -> Groups:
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
    if bound <= _roomy(rows):  # sorting plain integers is several times faster than argsort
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


def _roomy(rows: int) -> int:
    """The bound up to which a label and a row number fit in one int64."""
    return 1 << (63 - rows.bit_length())


class Relation:
    """Rows as integer codes. Columns are addressed by position.

    A projection or selection keeps the codes and dictionaries of the table that it came from.
    """

    is_sampled = False
    """Whether it is too large to read, so that `held` is only a sample."""

    def __init__(self, columns: tuple[CodedColumn, ...], codes: Codes, *, dense: bool = False) -> None:
        self.columns = columns
        self.codes = codes
        self.names = tuple(column.name for column in columns)
        self.rows = int(codes.shape[1])
        self._dense = dense
        """Whether each column uses all of its dictionary."""
        self._bounds = [len(column.dictionary) for column in columns]
        self._distinct = {frozenset([column]): bound for column, bound in enumerate(self._bounds) if dense}
        self._groups: dict[frozenset[int], Groups] = {}
        self._pairs: dict[int, int] = {}

    @classmethod
    def of(cls, table: CodedTable) -> "Relation":
        return cls(table.columns, table.codes, dense=True)

    @property
    def held(self) -> "Relation":
        """The rows that can be looked at: all of these, but only a sample of a relation that is too large to read."""
        return self

    def positions(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.names.index, names))

    def named(self, columns: Iterable[int]) -> tuple[str, ...]:
        """The names of some columns, in the table's order."""
        return tuple(map(self.names.__getitem__, sorted(columns)))

    def groups(self, columns: Iterable[int]) -> Groups:
        key = frozenset(columns)
        if (groups := self._groups.get(key)) is None:
            groups = self._grouped(key)
            if (len(self._groups) + 1) * max(self.rows, 256) <= _KEPT_ROWS:
                self._groups[key] = groups
        return groups

    def _grouped(self, columns: frozenset[int]) -> Groups:
        order = sorted((c for c in columns if self._bounds[c] > 1), key=lambda c: (-self._bounds[c], c))
        digits = [(self.codes[column], self._bounds[column]) for column in order]
        if not digits:
            return Groups(np.zeros(self.rows, np.int32), min(self.rows, 1))
        if self._dense and (len(digits) == 1 or digits[0][1] == self.rows):
            return Groups(*digits[0])
        while True:
            fitting, bound = 1, digits[0][1]
            while fitting < len(digits) and (fitting == 1 or bound * digits[fitting][1] <= _roomy(self.rows)):
                bound *= digits[fitting][1]
                fitting += 1
            groups = _numbered(*_labels(digits[:fitting]))
            if fitting == len(digits) or groups.count == self.rows:
                return groups
            rest = order[fitting - len(digits) :]
            constant = set(self.constant_in(groups, rest))
            if not (order := [column for column in rest if column not in constant]):
                return groups
            digits = [(groups.of_row, groups.count), *((self.codes[c], self._bounds[c]) for c in order)]

    def constant_in(self, groups: Groups, columns: Sequence[int]) -> list[int]:
        """Those of some columns that have one value in each group. A few rows refute most."""
        left, leaders = np.array(columns, np.intp), groups.leaders
        if len(left) * self.rows <= _CELLS_AT_ONCE:
            own = self.codes.take(left, axis=0)
            return list(left[(own == own.take(leaders, axis=1)).all(axis=1)].tolist())
        followers = np.flatnonzero(leaders != np.arange(self.rows, dtype=np.int32))
        for most in _GLANCES:
            glanced = followers[:: len(followers) // most + 1]
            left = left[(self.codes[left[:, None], glanced] == self.codes[left[:, None], leaders[glanced]]).all(axis=1)]
            if len(glanced) == len(followers) or not len(left):
                return list(left.tolist())
        rows = followers if 2 * len(followers) < self.rows else slice(None)
        theirs = leaders[rows].astype(np.intp)
        return [c for c in left.tolist() if np.array_equal(self.codes[c][rows], self.codes[c].take(theirs))]

    def distinct(self, columns: Iterable[int]) -> int:
        """How many different values the columns take together."""
        key = frozenset(columns)
        if key not in self._distinct:
            self._distinct[key] = self.groups(key).count
        return self._distinct[key]

    def count(self, names: Iterable[str]) -> int:
        """As `distinct`, by name."""
        return self.distinct(self.positions(names))

    @cached_property
    def counts(self) -> list[int]:
        """Each column's number of values."""
        return [self.distinct([column]) for column in range(len(self.names))]

    def finest_first(self, columns: Iterable[int]) -> list[int]:
        """Those of some columns that vary, from the most values to the fewest."""
        return sorted((c for c in columns if self.counts[c] > 1), key=self.counts.__getitem__, reverse=True)

    def agreeing_pairs(self, column: int) -> int:
        """The ordered pairs of rows that agree in a column."""
        if column not in self._pairs:
            sizes = self.groups([column]).sizes
            self._pairs[column] = int(sizes @ sizes) - self.rows
        return self._pairs[column]

    def closure(self, lhs: Iterable[int]) -> frozenset[int]:
        """Every column that `lhs` determines in these rows, itself included."""
        left = frozenset(lhs)
        return left.union(self.determined(left, [column for column in range(len(self.names)) if column not in left]))

    def determined(self, lhs: Iterable[int], columns: Sequence[int], groups: Groups | None = None) -> list[int]:
        """Those of some columns that a left side determines. `groups` are its own in the rows held, if at hand."""
        groups = groups or self.groups(lhs)
        if groups.count == self.rows:
            return list(columns)
        return self.constant_in(groups, [c for c in columns if not self._dense or self._bounds[c] <= groups.count])

    def project(self, columns: Iterable[int]) -> "Relation":
        """The distinct rows of some columns, which keep their order."""
        kept = sorted(columns)
        groups = self.groups(kept)
        if groups.count == self.rows:
            codes = self.codes if kept == list(range(len(self.names))) else self.codes[kept]
        else:
            rows = np.sort(groups.first_rows).astype(np.intp)
            codes = np.empty((len(kept), len(rows)), np.int32)
            for own, column in zip(codes, kept, strict=True):
                self.codes[column].take(rows, out=own, mode="clip")  # the default mode copies twice
        return Relation(tuple(self.columns[i] for i in kept), codes, dense=self._dense)

    def only(self, columns: Iterable[int]) -> "Relation":
        """Some columns, which keep their order, of every row."""
        kept = sorted(columns)
        return Relation(tuple(self.columns[i] for i in kept), self.codes.take(kept, axis=0), dense=self._dense)

    def tally(self, columns: Iterable[int], most: int | None = None) -> tuple["Relation", NDArray[np.intp]]:
        """The distinct rows of some columns, and how often each occurs. `most` keeps the commonest, in that order."""
        kept = sorted(columns)
        groups = self.groups(kept)
        order = np.lexsort((groups.first_rows, -groups.sizes))[:most] if most else slice(None)
        codes = np.stack([self.codes[column].take(groups.first_rows[order]) for column in kept])
        return Relation(tuple(self.columns[i] for i in kept), codes), groups.sizes[order]

    def null_rows(self, columns: Iterable[int]) -> int:
        """How many rows are NULL in all of some columns."""
        nulls = {column: self.columns[column].null for column in columns}
        if min(nulls.values(), default=0) < 0:
            return 0
        rows = np.ones(self.rows, np.bool_)
        for column, null in nulls.items():
            rows &= self.codes[column] == null
        return int(np.count_nonzero(rows))

    def is_exact(self, columns: Iterable[int]) -> bool:
        """Whether a key on some columns would tell all their values apart."""
        return all(self.columns[column].exact for column in columns)

    def take(self, rows: NDArray[Any]) -> "Relation":
        """Some rows, by position."""
        return Relation(self.columns, self.codes.take(rows, axis=1))

    def row(self, row: int, columns: Iterable[int]) -> dict[str, Any]:
        """One row's values, for showing."""
        return {self.names[i]: self.columns[i].dictionary.values([int(self.codes[i, row])])[0] for i in columns}


def whole_groups(relation: Relation, groups: Groups, among: NDArray[np.bool_]) -> tuple[Relation, Groups]:
    """The rows of some whole groups, and those groups numbered afresh."""
    if among.all():
        return relation, groups
    rows = np.flatnonzero(among[groups.of_row])
    numbers = np.cumsum(among, dtype=np.int32) - 1
    return relation.take(rows), Groups(numbers[groups.of_row[rows]], int(among.sum()))


def values_per_group(groups: Groups, finer: Groups) -> NDArray[np.intp]:
    """Into how many of the finer groups each group falls."""
    return np.bincount(groups.of_row[finer.first_rows], minlength=groups.count)


def distinct_rows(relation: Relation) -> Relation:
    everything = range(len(relation.names))
    return relation if relation.distinct(everything) == relation.rows else relation.project(everything)
