"""Whether a decomposition keeps a scheme's rows, and its dependencies."""

import itertools
from collections.abc import Iterable

from unjoin.theory.dependencies import FD, MVD
from unjoin.theory.inference import closure, implies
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
    merged = _merged(scheme, [scheme.subset(part) for part in parts])
    rows = {tuple(0 if name in part else row for name in scheme.columns) for row, part in enumerate(merged, 1)}
    while all(map(any, rows)):
        chased = _equate(scheme, rows) or _extend(scheme, rows)
        if not chased:
            return False
        rows = chased
    return True


def _merged(scheme: Scheme, parts: list[frozenset[str]]) -> list[frozenset[str]]:
    """Two parts that join without loss are as good as their union, and a tableau grows exponentially with parts."""
    merged: list[frozenset[str]] = []
    while parts:
        part = parts.pop()
        for other in merged:
            if implies(scheme, MVD(tuple(part & other), (tuple(part - other), tuple(other - part)))):
                merged.remove(other)
                parts.append(part | other)
                break
        else:
            merged.append(part)
    return merged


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
