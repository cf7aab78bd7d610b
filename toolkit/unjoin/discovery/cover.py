"""A cover of all the MVDs of a table, given its FDs.

Left sides are visited by size, as in TANE. The basis of each is no coarser than those of its subsets, and no finer
than the known ties allow (see `basis`). The rows are consulted only where those two bounds differ, and each
consultation adds ties. An MVD must cut every key in two (Date and Fagin 1992), so a left side that is one column
short of a key ends its branch. A search that grows large also finds the *zones*, one of which every MVD's left side
must miss, and most tables have none.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from unjoin import progress
from unjoin.discovery import bitsets
from unjoin.discovery.basis import Basis, corner_ties, factor, mask_of, members, nearest_ties
from unjoin.discovery.hitting import ROW
from unjoin.discovery.hypergraph import Ending, Hypergraph
from unjoin.discovery.limits import Limits
from unjoin.discovery.relation import Groups, Relation
from unjoin.parallel import Crew
from unjoin.text import counted

MOST_LEFT_SIDES = 1_000_000
"""Of one size. It bounds the memory of the search."""

_SMALL_LEVEL = 300
_FEW_CELLS = 10_000_000
"""Left sides of one size, and those times the rows, up to which the zones cost more to find than they save."""
_MOST_KEYS = 500_000
_MOST_ZONES = 20_000

Blocks = tuple[int, ...]


@dataclass(frozen=True)
class Cover:
    """An MVD holds exactly when it follows from these and the table's FDs, and none follows from those before it."""

    bases: tuple[Basis, ...]
    unsearched: str | None = None
    """What a search that was cut short left, and why."""


def mvd_cover(relation: Relation, limits: Limits | None = None, *, first_only: bool = False) -> Cover:
    """Search the relation's distinct rows. The order is by size of left side, then by column.

    With `first_only` it ends at the first MVD, which is enough to show that a table is not in 4NF.
    """
    limits = limits or Limits()
    every_column = range(len(relation.names))
    search = _Search(relation if relation.distinct(every_column) == relation.rows else relation.project(every_column))
    everything = (1 << len(every_column)) - 1
    level = {0: blocks} if (blocks := search.visit(0, (everything,))) else {}
    size, zoned = 0, False
    while level:
        size += 1
        if limits.max_lhs is not None and size > limits.max_lhs:
            return search.cut_short(size, "--max-lhs excludes them")
        is_large = len(level) > _SMALL_LEVEL or len(level) * relation.rows > _FEW_CELLS
        if is_large and not zoned and (limits.max_lhs is None or limits.max_lhs > 3):
            zoned = True
            search.find_zones(limits)
        above: dict[int, Blocks] = {}
        with progress.task(f"MVDs with {counted(size, 'column')} on the left", len(level)) as advance:
            for parent in level:
                for lhs, bound in _extensions(parent, level):
                    if limits.expired:
                        return search.cut_short(size, "the time limit was reached")
                    if first_only and search.found:
                        return Cover(tuple(search.found))
                    if blocks := search.visit(lhs, bound):
                        above[lhs] = blocks
                if len(above) > MOST_LEFT_SIDES:
                    return search.cut_short(size, f"there are over {MOST_LEFT_SIDES:,} left sides of one size")
                advance(1)
        level = above
    return Cover(tuple(search.found))


def _extensions(parent: int, level: dict[int, Blocks]) -> Iterator[tuple[int, Blocks]]:
    """The left sides with one later column, none determined by the others, each with what its subsets imply."""
    own = [1 << column for column in members(parent)]
    start = parent.bit_length()
    for column in members(sum(level[parent]) >> start << start):
        lhs = parent | 1 << column
        bound = tuple(block & ~lhs for block in level[parent])
        for dropped in own:
            blocks = level.get(lhs ^ dropped, ())
            if not sum(blocks) & dropped:
                break
            bound = (bound[0] & blocks[0],) if len(bound) == len(blocks) == 1 else _meet(bound, blocks)
        else:
            yield lhs, bound


def _meet(ours: Iterable[int], theirs: Sequence[int]) -> Blocks:
    return tuple(one & other for one in ours for other in theirs if one & other)


class _Family:
    """Column sets, indexed by column: bit `n` of `having[c]` says that the `n`th set has column `c`."""

    def __init__(self, width: int) -> None:
        self.having = [0] * width
        self.size = 0

    def add(self, columns: int) -> None:
        bit = 1 << self.size
        for column in members(columns):
            self.having[column] |= bit
        self.size += 1

    def avoiding(self, columns: int) -> int:
        met = 0
        for column in members(columns):
            met |= self.having[column]
        return (1 << self.size) - 1 ^ met


class _Search:
    def __init__(self, relation: Relation) -> None:
        self.relation = relation
        self.found: list[Basis] = []
        self._found_lhs = _Family(len(relation.names))
        self._found_blocks: list[Blocks] = []
        self._ties = _Family(len(relation.names))
        self._seen_ties: set[int] = set()
        self._lone: list[int] = []
        """The columns in which alone two rows are known to differ."""
        self._cornered = 0
        self._zones: _Family | None = None
        self._prefixes: list[tuple[int, Groups]] = []

    def visit(self, lhs: int, bound: Blocks) -> Blocks:
        """Record the MVD of a left side if it is new. Return its blocks, or nothing if no superset can have one."""
        if self._zones and not self._zones.avoiding(lhs):
            return ()
        bound = tuple(filter(None, bound))
        others = sum(bound)
        reach = self._reach(lhs, others)
        if len(bound) < 2 and self._is_next_to_key(lhs, others, reach):
            return ()
        blocks = _components(reach)
        if len(blocks) == len(bound) and sum(blocks) == others:
            return bound
        if sum(blocks) != others or len(self._implied(bound)) < len(blocks):
            blocks, ties = factor(self.relation, self._groups(lhs), others, blocks)
            self._learn([*ties, *blocks])
            if len(blocks) > 1 and len(self._implied(_meet(bound, [sum(blocks)]))) < len(blocks):
                self._record(lhs, blocks)
        return tuple(blocks)

    def find_zones(self, limits: Limits) -> None:
        """Each block of an MVD holds a minimal difference between rows. A zone is two that some MVD keeps apart."""
        differences = _minimal_differences(self.relation, limits)
        if differences is None:
            return
        width = len(self.relation.names)
        self._learn(differences)
        family, zones, pairs = _Family(width), _Family(width), []
        for one in differences:
            pairs += [one | differences[other] for other in members(family.avoiding(one))]
            family.add(one)
            if len(pairs) > _MOST_ZONES:
                return
        for zone in dict.fromkeys(pairs):
            lhs = (1 << width) - 1 ^ zone
            if limits.expired:
                return
            if len(_components(self._reach(lhs, zone))) > 1:
                blocks, ties = factor(self.relation, self.relation.groups(members(lhs)), zone)
                self._learn([*ties, *blocks])
                if len(blocks) > 1:
                    zones.add(zone)
        self._zones = zones

    def cut_short(self, size: int, cause: str) -> Cover:
        return Cover(tuple(self.found), f"MVDs with {size} or more columns on the left were not all searched: {cause}")

    def _reach(self, lhs: int, others: int) -> dict[int, int]:
        """For each other column, the known ties that have it and miss the left side."""
        alive, having = self._ties.avoiding(lhs), self._ties.having
        return {column: having[column] & alive for column in members(others)}

    def _is_next_to_key(self, lhs: int, others: int, reach: dict[int, int]) -> bool:
        """Whether one more column makes a key. It would be in every tie. Ties learnt here are added to `reach`."""
        while others & (others - 1):
            alive = self._ties.avoiding(lhs)
            hub = next((column for column, ties in reach.items() if ties == alive), None)
            if hub is None:
                return False
            groups = self._groups(lhs).refined(self.relation.groups([hub]))
            if groups.count == self.relation.rows:
                break
            self._learn(nearest_ties(self.relation, groups, groups.sizes > 1, others))
            reach.update(self._reach(lhs, others))
        return True

    def _groups(self, lhs: int) -> Groups:
        """Left sides come in order, so each shares most of its columns with the last."""
        groups = self.relation.groups(()) if not lhs else None
        for depth, column in enumerate(members(lhs)):
            if depth >= len(self._prefixes) or self._prefixes[depth][0] != column:
                own = self.relation.groups([column])
                self._prefixes[depth:] = [(column, groups.refined(own) if groups else own)]
            groups = self._prefixes[depth][1]
        assert groups
        return groups

    def _learn(self, ties: Iterable[int]) -> None:
        for tie in set(ties) - self._seen_ties:
            self._seen_ties.add(tie)
            self._ties.add(tie)
            if tie.bit_count() == 1:
                self._lone.append(tie.bit_length() - 1)
        if len(self._lone) > max(self._cornered, 2):
            self._cornered = len(self._lone)
            self._learn(corner_ties(self.relation, self._lone))

    def _implied(self, blocks: Blocks) -> list[int]:
        """Split blocks by each recorded MVD whose left side misses them (Beeri 1980)."""
        waiting, settled = list(blocks), []
        while waiting:
            block = waiting.pop()
            splits = (_meet([block], self._found_blocks[n]) for n in members(self._found_lhs.avoiding(block)))
            if pieces := next((pieces for pieces in splits if len(pieces) > 1), None):
                waiting += pieces
            else:
                settled.append(block)
        return settled

    def _record(self, lhs: int, blocks: list[int]) -> None:
        self._found_lhs.add(lhs)
        self._found_blocks.append(tuple(blocks))
        self.found.append(Basis.of(members(lhs), range(len(self.relation.names)), blocks))


def _minimal_differences(relation: Relation, limits: Limits) -> list[int] | None:
    """The least sets of columns in which two rows differ, which the search for keys learns, if that search ends."""
    width = len(relation.names)
    with Crew(limits.threads) as crew, progress.task("Comparing rows") as advance:
        graph = Hypergraph(relation, [ROW], crew, _MOST_KEYS, advance)
        if graph.settle(width, limits.deadline or math.inf) is not Ending.SETTLED:
            return None
    flags = bitsets.unpack(bitsets.smallest_first(graph.edges), width)[:, graph.bits]
    family, minimal = _Family(width), []
    for difference in (mask_of(np.flatnonzero(row)) for row in flags):
        if not family.avoiding((1 << width) - 1 ^ difference):
            family.add(difference)
            minimal.append(difference)
    return minimal


def _components(reach: dict[int, int]) -> list[int]:
    """The sets of columns that ties connect. A column in no tie is in none."""
    waiting = [column for column, ties in reach.items() if ties]
    components = []
    while waiting:
        component, ties, grown = 0, reach[waiting[0]], True
        while grown and waiting:
            apart = []
            for column in waiting:
                if reach[column] & ties:
                    component |= 1 << column
                    ties |= reach[column]
                else:
                    apart.append(column)
            grown, waiting = len(apart) < len(waiting), apart
        components.append(component)
    return components
