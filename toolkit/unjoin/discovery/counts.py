"""What a relation answers when it is asked to count. Memory and SQL give the same, and nothing here judges."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.engines.coded import Dictionary


@dataclass(frozen=True)
class Profile:
    """One column's distinct values, NULL among them."""

    name: str
    count: int
    has_nulls: bool
    some: Dictionary
    """The values, or a sample of them."""
    extremes: tuple[float, ...] = ()
    """The least and the greatest number, where a sample may lack them."""

    def numbers(self) -> NDArray[np.float64]:
        return np.union1d(self.some.numbers(), self.extremes) if self.extremes else self.some.numbers()


@dataclass(frozen=True)
class Frequencies:
    """A determined column's values, by group of the left side. Groups whose values are equally common may be pooled."""

    share: NDArray[Any]
    """Of the rows that have the value."""
    repeats: NDArray[Any]
    """The rows after each group's first."""
    most_repeats: NDArray[Any]
    """In a single group."""


@dataclass(frozen=True)
class Repeats:
    """The groups of a left side. Rows with a NULL in it identify nothing, and are left out."""

    groups: int
    repeating: int
    """The groups of several rows, which have `rows` rows in all."""
    rows: int
    parts: Sequence[tuple[int, Iterable[Frequencies]]]
    """For the empty set and each left side one column shorter: its values, and each column's frequencies given it.

    Those may be worked out as they are read, and so can be read only once.
    """


@dataclass(frozen=True)
class Shapes:
    """The sizes of a left side's groups, in distinct values. Groups of one shape may be pooled."""

    groups: NDArray[np.intp]
    """How many have each shape."""
    sides: NDArray[np.intp]
    """By block and shape."""
    present: NDArray[np.intp]
    """The combinations of the blocks that occur."""

    @property
    def lacking(self) -> NDArray[np.intp]:
        return np.asarray(self.sides.prod(axis=0) - self.present)


@dataclass(frozen=True)
class Violations:
    """How far an FD fails, in the groups of its left side that have several rows and no NULL."""

    rows: int
    """The fewest to change for it to hold, in `groups` groups."""
    groups: int
    tested_rows: int
    tested_groups: int
    differing: float
    """The rows that would differ from one drawn from their group."""
