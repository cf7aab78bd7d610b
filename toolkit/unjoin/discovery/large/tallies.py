"""The distinct rows that have been read from a large table. They answer any later question about their columns."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.memory import MemoryRelation

Grain = frozenset[str] | None
"""The columns whose distinct values are a relation's rows, or None for the table's own rows."""


@dataclass(frozen=True, eq=False)
class Tally:
    """Every distinct row of some columns, and how many rows of a grain each stands for."""

    rows: MemoryRelation
    weights: NDArray[np.intp]
    grain: Grain
    size: int
    """In bytes."""


class Tallies:
    def __init__(self) -> None:
        self._kept: list[Tally] = []
        """From the least recently used to the most."""

    def __iter__(self) -> Iterator[Tally]:
        """From the fewest rows to the most."""
        return iter(sorted(self._kept, key=lambda tally: tally.rows.rows))

    def keep(self, tally: Tally) -> None:
        self._kept.append(tally)

    def shrink_to(self, room: int) -> None:
        """Forget the least recently used until the rest take no more bytes. Those that free very few go last."""
        excess = sum(tally.size for tally in self._kept) - room
        for tally in sorted(self._kept, key=lambda tally: 100 * tally.size < excess):
            if excess > 0:
                self._kept.remove(tally)
                excess -= tally.size

    def rows_with(self, names: Collection[str]) -> MemoryRelation | None:
        """The fewest rows at hand among which are all the distinct rows of some columns."""
        tally = self._used(next((each for each in self if set(names).issubset(each.rows.names)), None))
        return tally.rows if tally else None

    def weighted(self, names: Collection[str], grain: Grain) -> Tally | None:
        """As `rows_with`, with the weights of one grain."""
        found = (each for each in self if each.grain == grain and set(names).issubset(each.rows.names))
        return self._used(next(found, None))

    def _used(self, tally: Tally | None) -> Tally | None:
        if tally:
            self._kept.remove(tally)
            self._kept.append(tally)
        return tally
