"""A coded table, and the counting questions that discovery and planning ask of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.engines.coded import CodedColumn, CodedTable, Codes


@dataclass(frozen=True, eq=False)
class Groups:
    """The rows, partitioned by their values in some columns."""

    of_row: Codes
    count: int

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.of_row, minlength=self.count)

    @cached_property
    def first_rows(self) -> Codes:
        first = np.empty(self.count, np.int32)
        first[self.of_row[::-1]] = np.arange(len(self.of_row) - 1, -1, -1, dtype=np.int32)
        return first

    def refined(self, other: "Groups") -> "Groups":
        """The partition by both sets of columns."""
        return _numbered(self.of_row.astype(np.int64) * other.count + other.of_row, self.count * other.count)


def _numbered(labels: NDArray[Any], bound: int) -> Groups:
    """Number the distinct labels, all below `bound`, from 0."""
    if bound <= 4 * len(labels) + 1024:
        used = np.zeros(bound, np.bool_)
        used[labels] = True
        return Groups((np.cumsum(used, dtype=np.int32) - 1)[labels], int(used.sum()))
    distinct, of_row = np.unique(labels, return_inverse=True)
    return Groups(of_row.astype(np.int32), len(distinct))


class Relation:
    """Rows as integer codes. Columns are addressed by position.

    A projection or selection keeps the codes and dictionaries of the table that it came from.
    """

    def __init__(self, columns: tuple[CodedColumn, ...], codes: Codes, *, dense: bool = False) -> None:
        self.columns = columns
        self.codes = codes
        self.names = tuple(column.name for column in columns)
        self.rows = int(codes.shape[1])
        self._dense = dense
        self._distinct: dict[frozenset[int], int] = {}

    @classmethod
    def of(cls, table: CodedTable) -> "Relation":
        return cls(table.columns, table.codes, dense=True)

    def positions(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.names.index, names))

    def named(self, columns: Iterable[int]) -> tuple[str, ...]:
        """The names of some columns, in the table's order."""
        return tuple(self.names[column] for column in sorted(columns))

    def groups(self, columns: Iterable[int]) -> Groups:
        groups = None
        for column in sorted(columns):
            codes, bound = self.codes[column], len(self.columns[column].dictionary)
            own = Groups(codes, bound) if self._dense else _numbered(codes, bound)
            groups = own if groups is None else groups.refined(own)
            if groups.count == self.rows:
                break
        return groups or Groups(np.zeros(self.rows, np.int32), min(self.rows, 1))

    def distinct(self, columns: Iterable[int]) -> int:
        """How many different values the columns take together."""
        key = frozenset(columns)
        if key not in self._distinct:
            self._distinct[key] = self.groups(key).count
        return self._distinct[key]

    def closure(self, lhs: Iterable[int]) -> frozenset[int]:
        """Every column that `lhs` determines in these rows, itself included."""
        groups = self.groups(lhs)
        leaders = groups.first_rows[groups.of_row]
        return frozenset(i for i, codes in enumerate(self.codes) if np.array_equal(codes, codes[leaders]))

    def project(self, columns: Iterable[int]) -> "Relation":
        """The distinct rows of some columns, which keep their order."""
        kept = sorted(columns)
        rows = np.sort(self.groups(kept).first_rows)
        return Relation(tuple(self.columns[i] for i in kept), self.codes[np.ix_(kept, rows)], dense=self._dense)

    def take(self, rows: NDArray[Any]) -> "Relation":
        """Some rows, by position."""
        return Relation(self.columns, self.codes.take(rows, axis=1))

    def row(self, row: int, columns: Iterable[int]) -> dict[str, Any]:
        """One row's values, for showing."""
        return {self.names[i]: self.columns[i].dictionary.values([int(self.codes[i, row])])[0] for i in columns}
