"""What a scheme implies, and whether a decomposition keeps its rows and its dependencies."""

import itertools
from collections.abc import Iterable

from unjoin.theory.dependencies import FD, JD, MVD, Columns, Dependency
from unjoin.theory.hypergraph import merged
from unjoin.theory.inference import closure, is_independent
from unjoin.theory.scheme import Names, Scheme

Tableau = set[tuple[int, ...]]
"""Rows of symbols. 0 is the distinguished symbol of each column."""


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
    rows = {tuple(0 if name in part else row for name in scheme.columns) for row, part in enumerate(fewer, 1)}
    while all(any(row[i] for i in positions) for row in rows):
        chased = _equate(scheme, rows) or _extend(scheme, rows) or _join(scheme, rows)
        if not chased:
            return False
        rows = chased
    return True


def _agreeing(scheme: Scheme, rows: Tableau, lhs: Iterable[str]) -> Iterable[tuple[tuple[int, ...], ...]]:
    positions = [scheme.columns.index(name) for name in lhs]
    return (pair for pair in itertools.permutations(rows, 2) if all(pair[0][i] == pair[1][i] for i in positions))


def _equate(scheme: Scheme, rows: Tableau) -> Tableau | None:
    """The tableau after one step with an FD, if any applies."""
    for fd in scheme.fds:
        for ours, theirs in _agreeing(scheme, rows, fd.lhs):
            lower = {i: ours[i] for i in map(scheme.columns.index, fd.rhs) if ours[i] < theirs[i]}
            if lower:
                return {tuple(lower.get(i, s) if s == theirs[i] else s for i, s in enumerate(row)) for row in rows}
    return None


def _extend(scheme: Scheme, rows: Tableau) -> Tableau | None:
    """The tableau with the rows that the MVDs call for, if it lacks any."""
    swapped = {
        tuple(a if name in side else b for name, a, b in zip(scheme.columns, ours, theirs, strict=True))
        for mvd in scheme.mvds
        for ours, theirs in _agreeing(scheme, rows, mvd.lhs)
        for side in mvd.blocks
    }
    return None if swapped <= rows else rows | swapped


def _join(scheme: Scheme, rows: Tableau) -> Tableau | None:
    """The tableau with the rows that a join dependency calls for, if it lacks any."""
    for jd in scheme.jds:
        joined: list[dict[int, int]] = [{}]
        for part in jd.parts:
            positions = [scheme.columns.index(name) for name in part]
            sides = [dict(cells) for cells in {tuple((i, row[i]) for i in positions) for row in rows}]
            joined = [row | side for row in joined for side in sides if row | side == side | row]
        if len(joined) > len(rows):
            return {tuple(row[i] for i in range(len(scheme.columns))) for row in joined}
    return None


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
