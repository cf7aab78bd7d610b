"""Every dependency that keeps a piece from its normal form, coincidences included."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from unjoin.discovery.cover import mvd_cover
from unjoin.discovery.determinants import Names
from unjoin.discovery.evidence import mvd_evidence
from unjoin.discovery.fds import minimal_fds
from unjoin.discovery.limits import Limits
from unjoin.discovery.products import Product
from unjoin.discovery.relation import Relation
from unjoin.discovery.traits import Traits


def violating_fds(relation: Relation, traits: Traits) -> Iterator[tuple[Names, Names]]:
    """Left sides that are no key and all that they determine: the narrowest first, then the most repetitive."""
    if relation.rows < 2:
        return
    for width in range(len(relation.names) - 1):
        left_sides: dict[Names, set[str]] = defaultdict(set)
        for fd in minimal_fds(relation, Limits(max_lhs=width)):
            if len(fd.lhs) == width:
                left_sides[frozenset(fd.lhs)].update(fd.rhs)
        repeats = {lhs: relation.rows - relation.distinct(relation.positions(lhs)) for lhs in left_sides}
        order = sorted(left_sides, key=lambda lhs: (-repeats[lhs] * len(left_sides[lhs]), sorted(map(traits.rank, lhs))))
        for lhs in filter(repeats.__getitem__, order):
            yield lhs, frozenset(relation.named(relation.closure(relation.positions(lhs)))) - lhs


def violating_mvds(relation: Relation) -> Iterator[Product]:
    """The MVDs beyond the FDs. The whole cover is sought only if the first one will not do."""
    first = mvd_cover(relation, first_only=True).bases
    rest = (basis for _ in first[:1] for basis in mvd_cover(relation).bases)
    for basis in itertools.chain(first, rest):
        blocks = tuple(frozenset(relation.named(block)) for block in basis.blocks)
        evidence = mvd_evidence(relation, basis.lhs, basis.blocks)
        yield Product(frozenset(relation.named(basis.lhs)), blocks, evidence, None)
