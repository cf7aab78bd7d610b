"""What every relation has, wherever its rows are: named columns, two counts, and what follows from those."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Protocol

from unjoin.theory.dependencies import Columns

Sides = tuple[frozenset[int], frozenset[int]]
"""Of an FD."""


class Countable(Protocol):
    """Columns are addressed by position, and every count is exact."""

    names: Columns
    rows: int
    caveat: str | None = None
    """What a report must say of a table whose samples are not the whole, after its name."""

    def distinct(self, columns: Iterable[int]) -> int:
        """How many different values the columns take together."""

    def determined(self, lhs: Iterable[int], columns: Sequence[int]) -> list[int]:
        """Those of some columns that a left side determines."""

    def positions(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.names.index, names))

    def named(self, columns: Iterable[int]) -> tuple[str, ...]:
        """The names of some columns, in the table's order."""
        return tuple(map(self.names.__getitem__, sorted(columns)))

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

    def closure(self, lhs: Iterable[int]) -> frozenset[int]:
        """Every column that `lhs` determines in these rows, itself included."""
        left = frozenset(lhs)
        return left.union(self.determined(left, [column for column in range(len(self.names)) if column not in left]))
