"""A cover of all the MVDs of a table, given its FDs.

Left sides are visited by size, as in TANE. The basis of each is no coarser than those of its subsets, and no finer
than the known ties allow (see `basis`). The rows are consulted only where those two bounds differ, and each
consultation adds ties. An MVD must cut every key in two (Date and Fagin 1992), so a left side that is one column
short of a key ends its branch. A search that grows large turns to the minimal separators of the `zones` instead.
"""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

from unjoin.discovery.basis import Basis, corner_ties, factor, nearest_ties
from unjoin.discovery.complete.zones import Zone, disjoint_pairs, minimal_differences
from unjoin.discovery.groups import Groups
from unjoin.discovery.limits import Limits
from unjoin.discovery.masks import SetIndex, joined, meet, members
from unjoin.discovery.relation import Relation, distinct_rows
from unjoin.runtime import progress
from unjoin.text import counted

MOST_STEPS = 1_000_000
"""A left side is one step, and a look at the rows 10 to 200, by their number."""
MOST_TIMED_STEPS = 20_000_000
"""With a time limit, only memory needs a bound."""

_SMALL_LEVEL = 300
_FEW_CELLS = 10_000_000
"""Left sides of one size, and those times the rows, up to which the zones cost more to find than they save."""

Blocks = tuple[int, ...]
Sizes = Generator[int, None, None]
"""A search under way. Before each piece of work it gives the size of left side below which it has missed nothing."""


@dataclass(frozen=True)
class MvdCover:
    """An MVD holds exactly when it follows from these and the table's FDs, and none follows from those before it."""

    bases: tuple[Basis, ...]
    unsearched: str | None = None
    """What a search that was cut short left, and why."""


def mvd_cover(relation: Relation, limits: Limits | None = None, *, first_only: bool = False) -> MvdCover:
    """Search the relation's distinct rows. The order is by size of left side, then by column.

    With `first_only` it ends at the first MVD, which is enough to show that a table is not in 4NF.
    """
    limits = limits or Limits()
    search = Search(distinct_rows(relation))
    with closing(_by_levels(search, limits)) as sizes:
        for size in sizes:
            if first_only and search.found:
                break
            if cause := _obstacle(size, search.steps, limits):
                left = f"MVDs with {size} or more columns on the left were not all searched: {cause}"
                return MvdCover(tuple(search.found), left)
    return MvdCover(tuple(search.found))


def _obstacle(size: int, steps: int, limits: Limits) -> str | None:
    if limits.max_lhs is not None and size > limits.max_lhs:
        return "--max-lhs excludes them"
    if limits.deadline is None:
        return f"the search stops at {MOST_STEPS:,} steps, unless it has a --time-limit" if steps > MOST_STEPS else None
    if steps > MOST_TIMED_STEPS:
        return f"the search stops at {MOST_TIMED_STEPS:,} steps"
    return "the time limit was reached" if limits.expired else None


def _by_levels(search: "Search", limits: Limits) -> Sizes:
    level = {0: blocks} if (blocks := search.visit(0, (search.everything,))) else {}
    size, may_zone = 0, limits.max_lhs is None or limits.max_lhs > 2
    while level:
        size += 1
        yield size
        if may_zone and (len(level) > _SMALL_LEVEL or len(level) * search.relation.rows > _FEW_CELLS):
            may_zone = False
            if (pairs := search.possible_zones(limits)) is not None:
                yield from _by_zones(search, pairs, size)
                return
        above: dict[int, Blocks] = {}
        with progress.task(_title(size), len(level)) as advance:
            for parent in level:
                for lhs, bound in _extensions(parent, level):
                    yield size
                    if blocks := search.visit(lhs, bound):
                        above[lhs] = blocks
                advance(1)
        level = above


def _by_zones(search: "Search", pairs: Sequence[tuple[int, int]], searched: int) -> Sizes:
    """Left sides of fewer than `searched` columns have been visited already."""
    level: dict[int, list[Zone]] = defaultdict(list)
    for pair in pairs:
        yield searched
        zone = Zone(*pair, len(search.relation.names))
        if search.parts(zone):
            level[0].append(zone)
    size = 0
    while level:
        above: dict[int, list[Zone]] = defaultdict(list)
        with progress.task(_title(size), len(level)) as advance:
            for lhs in sorted(level, key=members):
                yield max(size, searched)
                search.test_separator(lhs, [zone for zone in level[lhs] if not zone.links.avoiding(lhs)])
                for zone in level[lhs]:
                    for wider in zone.extensions(lhs):
                        above[wider].append(zone)
                        search.steps += 1
                advance(1)
        level, size = above, size + 1


def _title(size: int) -> str:
    return f"MVDs with {counted(size, 'column')} on the left"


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
            bound = (bound[0] & blocks[0],) if len(bound) == len(blocks) == 1 else meet(bound, blocks)
        else:
            yield lhs, bound


class Search:
    """What is known of a relation of distinct rows: its ties, and the MVDs found so far."""

    def __init__(self, relation: Relation) -> None:
        self.relation, self._box = relation, relation.boxes()[0]
        self.everything = (1 << len(relation.names)) - 1
        self.found: list[Basis] = []
        self.steps = 0
        self._steps_a_look = min(10 + relation.rows // 500, 200)
        self._found_lhs = SetIndex(len(relation.names))
        self._found_blocks: list[Blocks] = []
        self._ties = SetIndex(len(relation.names))
        self._seen_ties: set[int] = set()
        self._lone: list[int] = []
        """The columns in which alone two rows are known to differ."""
        self._cornered = 0
        self._prefixes: list[tuple[int, Groups]] = []

    def visit(self, lhs: int, bound: Blocks) -> Blocks:
        """Record the MVD of a left side if it is new. Return its blocks, or nothing if no superset can have one."""
        self.steps += 1
        bound = tuple(filter(None, bound))
        others = sum(bound)
        reach = self._reach(lhs, others)
        if len(bound) < 2 and self._is_next_to_key(lhs, others, reach):
            return ()
        blocks = _components(reach)
        if len(blocks) == len(bound) and sum(blocks) == others:
            return bound
        if sum(blocks) != others or not self._is_implied(bound, blocks):
            blocks = self._consult(lhs, others, blocks)
            self._record_if_new(lhs, meet(bound, [sum(blocks)]), blocks)
        return tuple(blocks)

    def parts(self, zone: Zone) -> bool:
        """Whether any left side does, as then the widest must."""
        if zone.is_joined(self._ties, zone.outside):
            return False
        return len(self._consult(zone.outside, self.everything ^ zone.outside, [])) > 1

    def test_separator(self, lhs: int, zones: Sequence[Zone]) -> None:
        """Record the MVD of a left side that parts some zones, if it is new. Each of the others learns a link."""
        if not all(zone.is_joined(self._ties, lhs) for zone in zones):
            others = self.everything ^ lhs
            blocks = self._consult(lhs, others, _components(self._reach(lhs, others)))
            self._record_if_new(lhs, (sum(blocks),), blocks)
            zones = [zone for zone in zones if zone.is_joined(self._ties, lhs)]
        for zone in zones:
            zone.learn_link(self._ties, lhs)

    def _is_key(self, lhs: int, hub: int, others: int) -> bool:
        """Whether a left side and one more column are a key. If not, learn a tie that misses them."""
        groups = self._groups(lhs).refined(self._box.groups([hub]))
        if groups.count < self._box.rows:
            self.learn(nearest_ties(self._box, groups, groups.sizes > 1, others))
            return False
        left, rest = members(lhs | 1 << hub), others & ~(1 << hub)
        if not any(self.relation.unproved([(frozenset(left), frozenset(members(rest)))], Limits())):
            return True
        self.learn(chain(*factor(self.relation, left, rest)))
        return False

    def possible_zones(self, limits: Limits) -> list[tuple[int, int]] | None:
        """The disjoint pairs of minimal differences, if they can all be had. They take every row."""
        differences = minimal_differences(self._box, limits) if self._box.rows == self.relation.rows else None
        if differences is None:
            return None
        self.learn(differences)
        return disjoint_pairs(differences, len(self.relation.names))

    def _consult(self, lhs: int, others: int, known: list[int]) -> list[int]:
        """The true blocks. Afterwards the known ties join each of them."""
        self.steps += self._steps_a_look
        blocks, ties = factor(self.relation, members(lhs), others, known, self._groups(lhs))
        self.learn([*ties, *set(blocks).difference(joined([*known, *ties]))])
        return blocks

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
            self.steps += self._steps_a_look
            if self._is_key(lhs, hub, others):
                break
            reach.update(self._reach(lhs, others))
        return True

    def _groups(self, lhs: int) -> Groups:
        """Left sides come in order, so each shares most of its columns with the last."""
        groups = self._box.groups(()) if not lhs else None
        for depth, column in enumerate(members(lhs)):
            if depth >= len(self._prefixes) or self._prefixes[depth][0] != column:
                own = self._box.groups([column])
                self._prefixes[depth:] = [(column, groups.refined(own) if groups else own)]
            groups = self._prefixes[depth][1]
        assert groups
        return groups

    def learn(self, ties: Iterable[int]) -> None:
        for tie in set(ties) - self._seen_ties:
            self._seen_ties.add(tie)
            self._ties.add(tie)
            if tie.bit_count() == 1:
                self._lone.append(tie.bit_length() - 1)
        if len(self._lone) > max(self._cornered, 2):
            self._cornered = len(self._lone)
            self.learn(corner_ties(self._box, self._lone))

    def _is_implied(self, coarse: Blocks, fine: list[int]) -> bool:
        """Whether the recorded MVDs split some blocks that far. Each splits those that its left side misses (Beeri)."""
        waiting = list(coarse)
        while waiting:
            block = waiting.pop()
            if block not in fine:
                splits = (meet([block], self._found_blocks[n]) for n in members(self._found_lhs.avoiding(block)))
                if not (pieces := next((pieces for pieces in splits if len(pieces) > 1), None)):
                    return False
                waiting += pieces
        return True

    def _record_if_new(self, lhs: int, bound: Blocks, blocks: list[int]) -> None:
        if len(blocks) > 1 and not self._is_implied(bound, blocks):
            self._found_lhs.add(lhs)
            self._found_blocks.append(tuple(blocks))
            self.found.append(Basis.of(members(lhs), range(len(self.relation.names)), blocks))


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
