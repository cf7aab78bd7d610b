"""The MVDs that real products bear out, found from rectangles of rows.

The left side lies among the columns in which a rectangle's four rows agree.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

from unjoin.discovery.basis import dependency_basis
from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import MARGIN, Evidence, collision_chance, mvd_evidence, same_groups
from unjoin.discovery.ranked.determinants import rival_key
from unjoin.discovery.ranked.judgement import Names
from unjoin.discovery.ranked.nominees import best_key, narrowed
from unjoin.discovery.ranked.rectangles import rectangles
from unjoin.discovery.relation import Relation

_LEAST_SHARE = 0.1
"""Of the rows, that must lie in real products."""
_MOST_LEFT_SIDES = 48
"""Of one column. In a table of many flags, nearly every column is common to every rectangle."""
_SKEWED = 0.8
_MOST_SKEWED = 4
"""Of the columns in which that share of any two rows agree, so many may be in a left side: the likeliest keys."""


@dataclass(frozen=True)
class Product:
    """`lhs ->> block | block ...`, where the left side determines the other columns."""

    lhs: Names
    blocks: tuple[Names, ...]
    evidence: Evidence
    doubt: str | None


def products(relation: Relation, traits: Traits, among: Names) -> Iterator[Product]:
    """The MVDs of some columns' distinct rows, the outermost first: its left side is shared by the most rectangles."""
    columns = relation.finest_first(i for i, name in enumerate(relation.names) if name in among)
    # Every value in a real product repeats.
    if len(columns) < 2 or relation.counts[columns[0]] > (1 - _LEAST_SHARE / 2) * relation.rows:
        return
    shared = [[c for c in columns if c not in across + down] for across, down in rectangles(relation, columns)]
    if not shared:
        return
    if whole := _product(relation, traits, [], columns):
        yield whole
        return
    rank = {column: traits.rank(relation.names[column]) for column in columns}
    skewed = sorted((c for c in columns if collision_chance(relation.held, c) > _SKEWED), key=rank.__getitem__)
    idle = set(skewed[_MOST_SKEWED:])
    shared = [[column for column in agreeing if column not in idle] for agreeing in shared]
    votes = Counter(column for agreeing in shared for column in agreeing)
    believed: list[Product] = []
    tried: list[int] = []
    for column in sorted(votes, key=lambda column: (-votes[column], rank[column])):
        if len(tried) == _MOST_LEFT_SIDES:
            break
        within = all(any(relation.names[column] in block for block in outer.blocks) for outer in believed)
        if within and 5 * votes[column] >= len(shared) and not any(same_groups(relation, [column], [c]) for c in tried):
            tried.append(column)
            if product := _product(relation, traits, [column], columns):
                believed += [product] * (not product.doubt)
                yield product
    common = [column for column in votes if 2 * votes[column] > len(shared)]
    for lhs in () if believed else dict.fromkeys(map(frozenset, [common, shared[0]])):
        for product in _narrowed(relation, traits, sorted(lhs, key=rank.__getitem__), columns):
            yield product
            if not product.doubt:
                return


def _narrowed(relation: Relation, traits: Traits, lhs: list[int], columns: list[int]) -> Iterator[Product]:
    """Take from a composite left side, the least likely key first, each column that the products do not need."""
    if len(lhs) < 2 or not _product(relation, traits, lhs, columns):
        return

    def spelled(some: list[int]) -> list[int]:
        closure = relation.closure(some)
        kept = sorted(closure.intersection(lhs))
        key = best_key(relation.project(kept), [kept.index(column) for column in lhs if column in closure])
        return [kept[place] for place in key]

    needed = narrowed(spelled(lhs), lambda fewer: _product(relation, traits, fewer, columns))
    yield from filter(None, [_product(relation, traits, spelled(needed), columns)])


def _product(relation: Relation, traits: Traits, lhs: list[int], columns: list[int]) -> Product | None:
    blocks = _tested(relation, lhs, list(dependency_basis(relation, lhs, columns).blocks))
    if len(blocks) < 2 or not (evidence := mvd_evidence(relation, lhs, blocks)).groups:
        return None
    left = relation.named(lhs)
    named = tuple(frozenset(relation.named(block)) for block in sorted(blocks, key=min))
    alone = (min(block) for block in blocks if len(block) == 1)
    namesakes = relation.named(c for c in alone if relation.distinct([c, *lhs]) == relation.counts[c])
    if rival := rival_key(relation, traits, frozenset(left), namesakes):
        return Product(frozenset(left), named, evidence, f"a few values of {rival} share one {left[0]}")
    return Product(frozenset(left), named, evidence, _doubt(traits, left, evidence, len(columns)))


def _tested(relation: Relation, lhs: list[int], blocks: list[frozenset[int]]) -> list[frozenset[int]]:
    """The blocks, of which any that never varies in a group where another does has joined its nearest neighbour."""
    if len(blocks) < 3:
        return blocks
    varies = relation.shapes(lhs, blocks).sides > 1
    is_tested = (varies & (varies.sum(axis=0) > 1)).any(axis=1)
    for block in compress(list(blocks), ~is_tested):
        if block in blocks and len(blocks) > 2:
            others = [other for other in blocks if other != block]
            nearest = min(others, key=lambda other: min(abs(a - b) for a in block for b in other))
            blocks = [other | block if other == nearest else other for other in others]
    return blocks


def _doubt(traits: Traits, lhs: tuple[str, ...], evidence: Evidence, width: int) -> str | None:
    if not lhs:
        return "every combination is present, which may be only today's state"
    for name in lhs:
        if traits.shapes[name] == Shape.MEASUREMENT and name not in traits.declared:
            return f"{name} {traits.unfit_for_key(name)}"
    beyond_chance = evidence.surprise >= (len(lhs) + 1) * math.log2(width) + MARGIN
    if evidence.share >= (_LEAST_SHARE if beyond_chance else 0.5):
        return None
    return "too few rows lie in real products to rule out coincidence"
