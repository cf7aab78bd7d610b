"""The MVDs of a large relation.

A sample of rows says nothing about an MVD, but a *box* does: all the rows whose every value is among some chosen ones.
Each MVD of the table holds in each box, so columns that a box ties together are tied in the table. What the boxes
leave apart is tested by SQL, and a failure gives the two rows whose box ties more.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.checks.multivalued import MultivaluedTest
from unjoin.discovery.basis import Basis, dependency_basis, factor
from unjoin.discovery.complete.cover import Search, search_of
from unjoin.discovery.evidence import product_sides
from unjoin.discovery.large.relation import LargeRelation
from unjoin.discovery.limits import Limits
from unjoin.discovery.masks import joined, mask_of, members
from unjoin.discovery.ranked.rectangles import Rectangle, rectangles
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import spread
from unjoin.sql import with_
from unjoin.theory.dependencies import MVD

_SEEDS = 128
_PAIRED_COLUMNS = 10
_TRIES = 768
"""Rows of a box to look for rectangles around. Many come from pairs that lie in no product."""


def seeds(relation: LargeRelation) -> list[tuple[int, int]]:
    """Pairs of sampled rows that share a group of some column, or of two. If that is a product, their box is one."""
    sample, digests = relation.held, relation.drawn.digests
    columns = sorted(range(len(relation.names)), key=lambda column: -relation.distinct([column]))
    sides = [*((column,) for column in columns), *itertools.combinations(columns[:_PAIRED_COLUMNS], 2)]
    found = []
    for side in sides[:_SEEDS]:
        groups = sample.groups(side)
        leaders = groups.leaders
        rows = np.flatnonzero(leaders != np.arange(sample.rows))
        rows = rows[spread(len(rows), 8 if len(side) == 1 else 2)]
        found.append(list(zip(digests[leaders[rows]].tolist(), digests[rows].tolist(), strict=True)))
    in_turn = (pair for turn in itertools.zip_longest(*found) for pair in turn if pair)
    return list(dict.fromkeys(in_turn))[:_SEEDS]


def _boxes(relation: LargeRelation) -> list[Relation]:
    if not relation.boxes:
        relation.boxes.append(relation.sampler.box(seeds(relation)))
    return relation.boxes


@rectangles.register
def _rectangles(relation: LargeRelation, columns: Sequence[int], tries: int = _TRIES) -> list[Rectangle]:
    kept, part = sorted(columns), relation.project(columns)
    own = [kept.index(column) for column in columns]
    found = rectangles(_boxes(part)[0], own, tries) if isinstance(part, LargeRelation) else rectangles(part, own)
    return [(tuple(kept[i] for i in across), tuple(kept[i] for i in down)) for across, down in found]


@dependency_basis.register
def _dependency_basis(relation: LargeRelation, lhs: Iterable[int], columns: Iterable[int] | None = None) -> Basis:
    left = frozenset(lhs)
    kept = sorted(left.union(range(len(relation.names)) if columns is None else columns))
    part, own = relation.project(kept), frozenset(map(kept.index, left))
    if isinstance(part, LargeRelation):
        blocks: Iterable[Iterable[int]] = map(members, _factor(part, own, mask_of(set(range(len(kept))) - own))[0])
    else:
        blocks = dependency_basis(part, own).blocks
    return Basis.of(left, kept, (mask_of(kept[i] for i in block) for block in blocks))


def _factor(
    relation: LargeRelation, lhs: frozenset[int], columns: int, known: Iterable[int] = ()
) -> tuple[list[int], set[int]]:
    """As `basis.factor`. `columns` are all that the left side may not determine."""
    ties = set(known)
    for box in _boxes(relation):
        ties.update(*factor(box, box.groups(lhs), columns))
    blocks = joined(sorted(ties))
    untied = members(columns & ~sum(blocks))
    blocks += [1 << column for column in sorted(set(untied).difference(relation.determined(lhs, untied)))]
    while len(blocks) > 1 and not _are_independent(relation, lhs, blocks):
        splits = (_counterexample(relation, lhs, block, sum(blocks) - block) for block in blocks)
        if not (pair := next(filter(None, splits), None)):
            raise relation.store.changed()
        relation.pairs.append(pair)
        relation.boxes.append(box := relation.sampler.box([pair]))
        ties.update(*factor(box, box.groups(lhs), columns))
        before, blocks = blocks, joined([*blocks, *sorted(ties)])
        if len(blocks) == len(before):
            raise relation.store.changed()
    return blocks, ties


def shapes(relation: LargeRelation, lhs: Iterable[int], blocks: Iterable[Iterable[int]]) -> list[list[int]]:
    """As `MultivaluedTest.shapes`, in the distinct rows of these columns."""
    store, left = relation.store, relation.named(lhs)
    own = [frozenset(relation.named(block)) for block in blocks]
    if (key := (frozenset(left), *own)) not in relation.shapes:
        # A block's key makes the same groups as the block.
        keys = tuple(store.ordered(store.reduced(block.union(left)).difference(left) or block) for block in own)
        mvd = MVD(left, keys)
        table = replace(store.table, columns=tuple(map(store.table.column, store.ordered(mvd.columns))))
        relation.shapes[key] = MultivaluedTest(Grouping(store.engine, table), mvd).shapes()
    return relation.shapes[key]


def _are_independent(relation: LargeRelation, lhs: Iterable[int], blocks: Sequence[int]) -> bool:
    found = shapes(relation, lhs, sorted(map(members, blocks)))
    return all(math.prod(sides) == rows for _, *sides, rows in found)


@product_sides.register
def _product_sides(
    relation: LargeRelation, lhs: Sequence[int], blocks: Sequence[Sequence[int]]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    found = np.array(shapes(relation, lhs, blocks), np.intp).T
    return found[1:-1], found[0]


def _counterexample(relation: LargeRelation, lhs: Iterable[int], block: int, rest: int) -> tuple[int, int] | None:
    """Two rows of a group, such that no row has the first one's block and the second one's other columns."""
    store, name = relation.store, relation.store.grouping.spare("cells")
    sides = {"x": lhs, "a": members(block), "b": members(rest)}
    digests = [sql.aliased(store.digest(relation.named(columns)), side) for side, columns in sides.items()]
    rows = sql.select(*digests, sql.aliased(relation.sampler.row_digest(), "row")).from_(store.source())
    x, a, b, row = (partial(sql.column, side, "c") for side in (*sides, "row"))
    cells = sql.select(x(), a(), b(), sql.aliased(exp.Min(this=row()), "row")).from_(sql.subquery(rows, "c"))

    def first(query: exp.Select, *order: exp.Expr) -> Iterator[int]:
        query = query.from_(sql.table(name, "c")).order_by(*order).limit(1)
        return (value for found in store.query(with_(query, {name: cells.group_by(x(), a(), b())})) for value in found)

    ours, theirs = (exp.cast(exp.Count(this=exp.Distinct(expressions=[side()])), "double") for side in (a, b))
    group = next(first(sql.select(x()).group_by(x()).having(ours * theirs > sql.count()), x()), None)
    if group is None:
        return None
    within = sql.select(exp.Min(this=row())).where(x().eq(group))
    one, rarest = first(within.select(a()).group_by(a()), sql.count(), a())
    has_met = exp.Max(this=exp.case().when(a().eq(rarest), sql.literal(1)).else_(sql.literal(0)))
    [other] = first(within.group_by(b()), has_met, b())
    return one, other


@search_of.register(LargeRelation)
class _LargeSearch(Search):
    """The search for a cover, with SQL where that asks the rows."""

    relation: LargeRelation

    def factor(self, lhs: int, others: int, known: Iterable[int]) -> tuple[list[int], set[int]]:
        return _factor(self.relation, frozenset(members(lhs)), others, known)

    def is_key(self, lhs: int, hub: int, others: int) -> bool:
        relation, left = self.relation, [*members(lhs), hub]
        if relation.held.distinct(left) == relation.held.rows and relation.distinct(left) == relation.rows:
            return True
        self.learn(itertools.chain(*self.factor(mask_of(left), others & ~(1 << hub), ())))
        return False

    def corners(self, lone: list[int]) -> Iterable[int]:
        return ()

    def possible_zones(self, limits: Limits) -> None:
        """They would take every key of the table."""
