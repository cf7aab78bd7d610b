"""What follows from a scheme in polynomial time: its FDs and MVDs (Beeri 1980; Maier, Sagiv and Yannakakis 1981)."""

from dataclasses import dataclass

from unjoin.theory.dependencies import FD, MVD, Columns
from unjoin.theory.hypergraph import components
from unjoin.theory.scheme import Names, Scheme


def dependency_basis(scheme: Scheme, lhs: Names) -> tuple[Columns, ...]:
    """The finest partition of the other columns into blocks that `lhs` multidetermines.

    >>> dependency_basis(Scheme.of("plant, location, colour, scent", ["plant ->> location"]), "plant")
    (('location',), ('colour', 'scent'))
    """
    start = scheme.subset(lhs)
    blocks = free_blocks(scheme, start)
    blocks += [frozenset([name]) for name in set(scheme.columns).difference(start, *blocks)]
    return tuple(sorted(map(scheme.ordered, blocks), key=lambda block: scheme.columns.index(block[0])))


def closure(scheme: Scheme, lhs: Names) -> frozenset[str]:
    """Every column that `lhs` determines, itself included.

    >>> sorted(closure(Scheme.of("a, b, c, d", ["a -> b", "b -> c"]), "a"))
    ['a', 'b', 'c']
    """
    return frozenset(scheme.columns).difference(*free_blocks(scheme, scheme.subset(lhs)))


def free_blocks(scheme: Scheme, lhs: frozenset[str]) -> list[frozenset[str]]:
    """The blocks of the dependency basis that `lhs` does not determine.

    A dependency acts on each block that its left side avoids: an FD takes its right side out, an MVD cuts it.
    A join dependency cuts every block into the sets that its parts connect.
    """
    if lhs not in scheme.known_blocks:
        scheme.known_blocks[lhs] = _refined(scheme, lhs)
    return list(scheme.known_blocks[lhs])


def _refined(scheme: Scheme, lhs: frozenset[str]) -> list[frozenset[str]]:
    blocks = [frozenset(scheme.columns) - lhs]
    while True:
        before = blocks
        for fd in scheme.fds:
            blocks = [block.difference(fd.rhs) if block.isdisjoint(fd.lhs) else block for block in blocks]
        for mvd in scheme.mvds:
            for side in mvd.blocks:
                blocks = [part for block in blocks for part in _cut(block, mvd.lhs, side)]
        for jd in scheme.jds:
            blocks = [part for block in blocks for part in components(jd.parts, block)]
        blocks = list(filter(None, blocks))
        if set(blocks) == set(before):
            return blocks


def _cut(block: frozenset[str], lhs: Columns, side: Columns) -> tuple[frozenset[str], ...]:
    is_cut = block.isdisjoint(lhs) and not block.isdisjoint(side) and not block.issubset(side)
    return (block.intersection(side), block.difference(side)) if is_cut else (block,)


def is_independent(scheme: Scheme, mvd: MVD) -> bool:
    """Whether an MVD, embedded or not, holds in every instance of the scheme."""
    sides, blocks = mvd.spelled_out(scheme.columns).blocks, free_blocks(scheme, frozenset(mvd.lhs))
    return all(sum(not block.isdisjoint(side) for side in sides) < 2 for block in blocks)


def minimal_cover(scheme: Scheme) -> tuple[FD, ...]:
    """FDs equivalent to the scheme's FDs and keys, with no column to spare on either side. MVDs play no part.

    >>> [str(fd) for fd in minimal_cover(Scheme.of("a, b, c", ["a -> b, c", "a, b -> c", "b -> c"]))]
    ['a -> b', 'b -> c']
    """
    return cover_of(scheme).fds


@dataclass(frozen=True)
class Cover:
    """A minimal cover, and how it came about. Each FD of the working has one column on its right."""

    fds: tuple[FD, ...]
    single: tuple[FD, ...]
    reduced: tuple[tuple[FD, FD], ...]
    """Those with a column to spare on the left, each with what is left of it."""
    redundant: tuple[FD, ...]
    """Those that follow from the others."""


def cover_of(scheme: Scheme) -> Cover:
    functional = Scheme(scheme.columns, scheme.fds)
    single = (FD(fd.lhs, (name,)) for fd in scheme.fds for name in scheme.ordered(set(fd.rhs).difference(fd.lhs)))
    least = {
        fd: FD(scheme.ordered(least_determinant(functional, frozenset(fd.lhs), frozenset(fd.rhs))), fd.rhs)
        for fd in single
    }
    cover: dict[Columns, frozenset[str]] = {}
    for fd in least.values():
        cover[fd.lhs] = cover.get(fd.lhs, frozenset()).union(fd.rhs)
    redundant = []
    for fd in dict.fromkeys(least.values()):
        fewer = cover | {fd.lhs: cover[fd.lhs].difference(fd.rhs)}
        if fd.rhs[0] in closure(Scheme(scheme.columns, tuple(FD(x, tuple(y)) for x, y in fewer.items())), fd.lhs):
            cover = fewer
            redundant.append(fd)
    return Cover(
        tuple(FD(lhs, scheme.ordered(rhs)) for lhs, rhs in cover.items() if rhs),
        tuple(least),
        tuple((fd, shorter) for fd, shorter in least.items() if len(shorter.lhs) < len(fd.lhs)),
        tuple(redundant),
    )


def least_determinant(scheme: Scheme, lhs: frozenset[str], rhs: frozenset[str]) -> frozenset[str]:
    """A minimal subset of `lhs` that still determines `rhs`. Earlier columns are kept before later ones."""
    for name in reversed(scheme.ordered(lhs)):
        if rhs <= closure(scheme, lhs - {name}):
            lhs -= {name}
    return lhs
