"""The FDs and MVDs that the rows give real evidence for, found without the complete set."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import Evidence
from unjoin.discovery.limits import Limits
from unjoin.discovery.ranked.determinants import Determinants
from unjoin.discovery.ranked.judgement import Determinant
from unjoin.discovery.ranked.products import Product, products
from unjoin.discovery.relation import Relation, distinct_rows
from unjoin.theory.dependencies import FD, MVD


@dataclass(frozen=True)
class Judged:
    """A dependency that holds in every row."""

    dependency: FD | MVD
    evidence: Evidence


def supported_fds(relation: Relation, traits: Traits, limits: Limits | None = None) -> list[Judged]:
    """One FD for each entity, those that repeat the most cells first.

    An entity within another is judged on the outer one's distinct rows.
    """
    found = (Judged(fd_of(one), one.evidence) for one in _nested(distinct_rows(relation), traits, limits, set()))
    return sorted(found, key=lambda judged: -judged.evidence.repeated_cells)


def supported_mvds(relation: Relation, traits: Traits, without: Iterable[str] = ()) -> list[Judged]:
    """The MVDs with real products, in the distinct rows of all columns but `without`, the outermost first.

    Columns that the left side determines are in no block.
    """
    found = products(relation, traits, frozenset(relation.names).difference(without))
    return [Judged(mvd_of(one, traits), one.evidence) for one in found if not one.doubt]


def fd_of(determinant: Determinant) -> FD:
    return FD(determinant.traits.ordered(determinant.lhs), determinant.traits.ordered(determinant.dependents))


def mvd_of(product: Product, traits: Traits) -> MVD:
    return MVD(traits.ordered(product.lhs), tuple(map(traits.ordered, product.blocks)))


def _nested(
    relation: Relation, traits: Traits, limits: Limits | None, seen: set[frozenset[str]]
) -> Iterator[Determinant]:
    search = Determinants(relation, traits, limits)
    for determinant in search.outermost(frozenset(relation.names)):
        if determinant.lhs not in seen:
            seen.add(determinant.lhs)
            yield determinant
            entity = search.entity(determinant.lhs, determinant.lhs | determinant.dependents)
            yield from _nested(entity, traits, limits, seen)
