"""What follows from a scheme in polynomial time: its FDs and MVDs (Beeri 1980; Maier, Sagiv and Yannakakis 1981)."""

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
    return (block.intersection(side), block.difference(side)) if block.isdisjoint(lhs) else (block,)


def is_independent(scheme: Scheme, mvd: MVD) -> bool:
    """Whether an MVD, embedded or not, holds in every instance of the scheme."""
    sides, blocks = mvd.spelled_out(scheme.columns).blocks, free_blocks(scheme, frozenset(mvd.lhs))
    return all(sum(not block.isdisjoint(side) for side in sides) < 2 for block in blocks)


def minimal_cover(scheme: Scheme) -> tuple[FD, ...]:
    """FDs equivalent to the scheme's FDs and keys, with no column to spare on either side. MVDs play no part.

    >>> [str(fd) for fd in minimal_cover(Scheme.of("a, b, c", ["a -> b, c", "a, b -> c", "b -> c"]))]
    ['a -> b', 'b -> c']
    """
    functional = Scheme(scheme.columns, scheme.fds)
    cover: dict[Columns, frozenset[str]] = {}
    for fd in scheme.fds:
        for name in scheme.ordered(set(fd.rhs).difference(fd.lhs)):
            lhs = scheme.ordered(least_determinant(functional, frozenset(fd.lhs), frozenset([name])))
            cover[lhs] = cover.get(lhs, frozenset()) | {name}
    for lhs in list(cover):
        for name in scheme.ordered(cover[lhs]):
            fewer = cover | {lhs: cover[lhs] - {name}}
            if name in closure(Scheme(scheme.columns, tuple(FD(x, tuple(y)) for x, y in fewer.items())), lhs):
                cover = fewer
    return tuple(FD(lhs, scheme.ordered(rhs)) for lhs, rhs in cover.items() if rhs)


def least_determinant(scheme: Scheme, lhs: frozenset[str], rhs: frozenset[str]) -> frozenset[str]:
    """A minimal subset of `lhs` that still determines `rhs`. Earlier columns are kept before later ones."""
    for name in reversed(scheme.ordered(lhs)):
        if rhs <= closure(scheme, lhs - {name}):
            lhs -= {name}
    return lhs
