"""What a scheme implies, and whether a decomposition keeps its rows and its dependencies."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from unjoin.errors import UnjoinError
from unjoin.theory.dependencies import FD, JD, MVD, Columns, Dependency, Redundancy
from unjoin.theory.hypergraph import cyclic_core, merged
from unjoin.theory.inference import closure, is_independent
from unjoin.theory.scheme import Names, Scheme

Row = tuple[int, ...]
"""A tableau's symbols. 0 is the distinguished symbol of each column."""
MOST_ROWS = 40
"""In a tableau whose working is kept."""


def is_lossless(scheme: Scheme, parts: Iterable[Names]) -> bool:
    """Whether every instance is the natural join of its projections on the parts, by the chase.

    >>> garden = Scheme.of("plant, location, colour", ["plant ->> location"])
    >>> is_lossless(garden, ["plant, location", "plant, colour"])
    True
    >>> is_lossless(garden, ["plant, location", "location, colour"])
    False
    """
    subsets = tuple(scheme.ordered(scheme.subset(part)) for part in parts)
    return _chases(scheme, subsets, scheme.columns)


def implies(scheme: Scheme, dependency: str | Dependency) -> bool:
    """Whether a dependency, embedded or not, holds in every instance of the scheme.

    >>> implies(Scheme.of("a, b, c", ["a ->> b", "c -> b"]), "a -> b")
    True
    """
    dependency = scheme.dependency(dependency)
    if isinstance(dependency, JD):
        return _chases(scheme, dependency.parts, dependency.columns)
    if isinstance(dependency, MVD):
        return is_independent(scheme, dependency)
    if isinstance(dependency, FD):
        return closure(scheme, dependency.lhs).issuperset(dependency.rhs)
    return closure(scheme, dependency.columns).issuperset(scheme.columns)


def _chases(scheme: Scheme, parts: Iterable[Columns], goal: Columns) -> bool:
    """Whether the chase of the parts' tableau reaches a row that is distinguished in some columns."""

    def is_exact(part: frozenset[str], other: frozenset[str]) -> bool:
        return is_independent(scheme, MVD(tuple(part & other), (tuple(part - other), tuple(other - part))))

    # Two parts that join without loss are as good as their union, and a tableau grows exponentially with parts.
    fewer, positions = merged(map(frozenset, parts), is_exact), [scheme.columns.index(name) for name in goal]
    if fewer[1:] and not cyclic_core(fewer):  # had it been lossless, an ear would have merged with its neighbour
        return False
    rows = set(_tableau(scheme, fewer))
    while all(any(row[i] for i in positions) for row in rows):
        if scheme.most_sets and len(rows) > scheme.most_sets:
            raise UnjoinError(f"the chase has more than {scheme.most_sets:,} rows; ask about fewer or larger parts")
        if equated := next(_equated(scheme, list(rows)), None):
            rows = set(equated[1])
        elif added := {row for _, row in _swapped(scheme, rows)} or {row for _, row in _joined(scheme, rows)}:
            rows |= added
        else:
            return False
    return True


@dataclass(frozen=True)
class Chase:
    """The working of the test for a lossless join."""

    parts: tuple[Columns, ...]
    start: tuple[Row, ...]
    steps: tuple[tuple[Redundancy, tuple[Row, ...]], ...]
    """Each dependency that was applied, and the tableau that it left."""
    is_lossless: bool
    is_whole: bool
    """False where the steps stop at `MOST_ROWS` rows. The answer is right all the same."""


def chase(scheme: Scheme, parts: Iterable[Names]) -> Chase:
    """The chase as it is done by hand: FDs first, and else the one new row with the most distinguished symbols.

    >>> chase(Scheme.of("a, b, c", ["b -> c"]), ["a, b", "b, c"]).steps
    ((FD(lhs=('b',), rhs=('c',)), ((0, 0, 0), (2, 0, 0))),)
    """
    subsets = tuple(scheme.ordered(scheme.subset(part)) for part in parts)
    rows = start = _tableau(scheme, subsets)
    steps: list[tuple[Redundancy, tuple[Row, ...]]] = []
    while all(map(any, rows)) and len(rows) < MOST_ROWS:
        if equated := next(_equated(scheme, rows), None):
            fd, rows = equated
            while again := next(_equated(Scheme(scheme.columns, (fd,)), rows), None):
                rows = again[1]
            steps.append((fd, rows))
        elif demanded := [*_swapped(scheme, set(rows))] or [*_joined(scheme, set(rows))]:
            dependency, row = min(demanded, key=lambda each: (-each[1].count(0), each[1]))
            rows += (row,)
            steps.append((dependency, rows))
        else:
            return Chase(subsets, start, tuple(steps), False, True)
    is_reached = not all(map(any, rows))
    return Chase(subsets, start, tuple(steps), is_reached or is_lossless(scheme, subsets), is_reached)


def _tableau(scheme: Scheme, parts: Iterable[Collection[str]]) -> tuple[Row, ...]:
    return tuple(tuple(0 if name in part else row for name in scheme.columns) for row, part in enumerate(parts, 1))


def _agreeing(scheme: Scheme, rows: Iterable[Row], lhs: Iterable[str]) -> Iterable[tuple[Row, ...]]:
    positions = [scheme.columns.index(name) for name in lhs]
    return (pair for pair in itertools.permutations(rows, 2) if all(pair[0][i] == pair[1][i] for i in positions))


def _equated(scheme: Scheme, rows: Sequence[Row]) -> Iterator[tuple[FD, tuple[Row, ...]]]:
    """Each FD that applies to two rows, with the tableau after that one step."""
    for fd in scheme.fds:
        for ours, theirs in _agreeing(scheme, rows, fd.lhs):
            lower = {i: ours[i] for i in map(scheme.columns.index, fd.rhs) if ours[i] < theirs[i]}
            if lower:
                after = (tuple(lower.get(i, s) if s == theirs[i] else s for i, s in enumerate(row)) for row in rows)
                yield fd, tuple(after)


def _swapped(scheme: Scheme, rows: set[Row]) -> Iterator[tuple[Redundancy, Row]]:
    """The rows that the MVDs call for and the tableau lacks."""
    for mvd in scheme.mvds:
        for (ours, theirs), side in itertools.product(_agreeing(scheme, rows, mvd.lhs), mvd.blocks):
            row = tuple(a if name in side else b for name, a, b in zip(scheme.columns, ours, theirs, strict=True))
            if row not in rows:
                yield mvd, row


def _joined(scheme: Scheme, rows: set[Row]) -> Iterator[tuple[Redundancy, Row]]:
    """The rows that the join dependencies call for and the tableau lacks."""
    for jd in scheme.jds:
        joined: list[dict[int, int]] = [{}]
        for part in jd.parts:
            positions = [scheme.columns.index(name) for name in part]
            sides = [dict(cells) for cells in {tuple((i, row[i]) for i in positions) for row in rows}]
            joined = [row | side for row in joined for side in sides if row | side == side | row]
        yield from ((jd, row) for row in {tuple(cells[i] for i in sorted(cells)) for cells in joined} - rows)


def preserves(scheme: Scheme, parts: Iterable[Names], fd: str | FD) -> bool:
    """Whether an FD follows from those that can be checked inside single parts.

    >>> address = Scheme.of("street, city, zip", ["street, city -> zip", "zip -> city"])
    >>> preserves(address, ["street, zip", "zip, city"], "street, city -> zip")
    False
    """
    (goal,) = Scheme.of(scheme.columns, [fd]).fds
    subsets = [scheme.subset(part) for part in parts]
    known, size = frozenset(goal.lhs), -1
    while len(known) > size:
        size = len(known)
        for part in subsets:
            known |= closure(scheme, known & part) & part
    return known.issuperset(goal.rhs)
