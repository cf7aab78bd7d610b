"""Which left sides can put two sets of columns in different blocks.

Each block of an MVD holds a minimal difference between rows, so every MVD parts two of those: a *zone*. A left side
that parts a zone still does with more columns from outside it. So a cover needs only each zone's minimal *separators*,
and most tables have no zone at all. A *link* is a set of columns whose ties (see `basis`) join the two halves. The
separators are the minimal hitting sets of the links, which are learnt from the left sides that fail.
"""

import math
from collections.abc import Iterator

import numpy as np

from unjoin.discovery.complete import bitsets
from unjoin.discovery.complete.hitting import ROW
from unjoin.discovery.complete.hypergraph import Ending, Hypergraph
from unjoin.discovery.limits import Limits
from unjoin.discovery.masks import SetIndex, mask_of, members
from unjoin.discovery.memory import MemoryRelation
from unjoin.runtime import progress
from unjoin.runtime.parallel import Workers

_MOST_KEYS = 500_000
_MOST_ZONES = 50_000


class Zone:
    def __init__(self, one: int, other: int, width: int) -> None:
        self.outside = (1 << width) - 1 ^ one ^ other
        self._ends = members(one)[0], members(other)[0]
        self._columns = members(one | other)
        self.links = SetIndex(width)

    def is_joined(self, ties: SetIndex, lhs: int) -> bool:
        """Whether the known ties that miss a left side join the halves."""
        return self._joins(ties, ties.avoiding(lhs), [*self._columns, *members(self.outside ^ lhs)])

    def learn_link(self, ties: SetIndex, lhs: int) -> None:
        """Add a minimal link that misses a left side under which the zone is joined."""
        alive, having = ties.avoiding(lhs), ties.having
        link = members(self.outside ^ lhs)
        for column in sorted(link, key=lambda column: -(having[column] & alive).bit_count()):
            fewer = alive ^ (alive & having[column])
            if self._joins(ties, fewer, self._columns + link):
                alive = fewer
                link.remove(column)
        self.links.add(mask_of(link))

    def _joins(self, ties: SetIndex, alive: int, columns: list[int]) -> bool:
        having = ties.having
        reached, goal = having[self._ends[0]] & alive, having[self._ends[1]]
        while not reached & goal:
            apart = []
            for column in columns:
                if having[column] & reached:
                    reached |= having[column] & alive
                else:
                    apart.append(column)
            if len(apart) == len(columns):
                return False
            columns = apart
        return True

    def extensions(self, lhs: int) -> Iterator[int]:
        """Hit the first link that a left side misses, leaving each of its columns an earlier link that it alone hits.

        This reaches every minimal hitting set once, however many links are added later (Murakami and Uno 2014).
        """
        missed, having = self.links.avoiding(lhs), self.links.having
        if not missed:
            return
        first = (missed & -missed).bit_length() - 1
        hits = [having[column] & (1 << first) - 1 for column in members(lhs)]
        hit = shared = 0
        for links in hits:
            shared |= hit & links
            hit |= links
        alone = [links & ~shared for links in hits]
        for column in members(self.links.sets[first]):
            if all(map((~having[column]).__and__, alone)):
                yield lhs | 1 << column


def minimal_differences(relation: MemoryRelation, limits: Limits) -> list[int] | None:
    """The least sets of columns in which two rows differ, which the search for keys learns, if that search ends."""
    width = len(relation.names)
    with Workers(limits.threads, watched=True) as workers, progress.task("Comparing rows") as advance:
        graph = Hypergraph(relation, [ROW], workers, _MOST_KEYS, advance)
        if graph.settle(width, limits.deadline or math.inf) is not Ending.SETTLED:
            return None
    flags = bitsets.unpack(bitsets.smallest_first(graph.edges), width)[:, graph.bits]
    minimal = SetIndex(width)
    for difference in (mask_of(np.flatnonzero(row)) for row in flags):
        if not minimal.avoiding((1 << width) - 1 ^ difference):
            minimal.add(difference)
    return minimal.sets


def disjoint_pairs(differences: list[int], width: int) -> list[tuple[int, int]] | None:
    """Those that may be zones, unless they are too many."""
    earlier, pairs = SetIndex(width), []
    for one in differences:
        pairs += [(one, differences[other]) for other in members(earlier.avoiding(one))]
        earlier.add(one)
        if len(pairs) > _MOST_ZONES:
            return None
    return pairs
