"""The near misses of a large relation. Samples nominate them, and every figure is then counted on all the rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.columns.shapes import Shape, shape_of
from unjoin.discovery.evidence import collision_chance
from unjoin.discovery.large.mvds import seeds, shapes
from unjoin.discovery.large.relation import LargeRelation
from unjoin.discovery.limits import Limits
from unjoin.discovery.near.conflicts import LEAST_AGREEING, NearFD, Tally, mu_of
from unjoin.discovery.near.fds import near_fds
from unjoin.discovery.near.mvds import MOST_ERROR, NearMVD, near_mvds
from unjoin.schema import Kind
from unjoin.sql import total, union_all, with_

_CONFLICTS = 64
_AGREEING = 1024
_VARIANTS = 16
"""The groups in conflict and the other groups that are read to judge a near FD, and the most values from each."""


@near_fds.register
def _near_fds(relation: LargeRelation, limits: Limits | None = None) -> tuple[NearFD, ...]:
    limits = limits or Limits()
    seen = [(relation.positions(near.lhs), relation.names.index(near.rhs)) for near in near_fds(relation.held, limits)]
    found: dict[tuple[tuple[int, ...], int], NearFD] = {}
    for lhs, rhs in (*seen, *_rarely_broken(relation, limits)):
        known = relation.store.known_closure(frozenset(relation.named(lhs)))
        is_implied = any(near.rhs == relation.names[rhs] and known.issuperset(near.lhs) for near in found.values())
        if not is_implied and not limits.expired and (near := _counted(relation, lhs, rhs)):
            found[lhs, rhs] = near
    return tuple(sorted(found.values(), key=lambda near: (-near.mu, near.lhs, near.rhs)))


def _rarely_broken(relation: LargeRelation, limits: Limits) -> Iterator[tuple[tuple[int, ...], int]]:
    """The FDs that hold in the sample and not in the table, the coarsest left sides first."""
    sample = relation.held
    for column in sorted(range(len(relation.names)), key=lambda column: relation.distinct([column])):
        repeats = 1 < sample.distinct([column]) <= sample.rows - LEAST_AGREEING
        if limits.max_lhs != 0 and not limits.expired and repeats:
            likely = [other for other in sample.closure([column]) if sample.distinct([other]) > 1]
            if shape_of(relation.columns[column], Kind.ANY) != Shape.MEASUREMENT:
                yield from (((column,), rhs) for rhs in sorted({*likely} - {*relation.determined([column], likely)}))


def _counted(relation: LargeRelation, lhs: tuple[int, ...], rhs: int) -> NearFD | None:
    """Count the exceptions by SQL, and judge their look on some groups: one row for each value, weighted."""
    store, grouping, left = relation.store, relation.store.grouping, relation.named(lhs)
    cells, groups, row, size, group = map(grouping.spare, ("cells", "groups", "row", "size", "group"))
    columns = relation.named([*lhs, rhs])
    totals = {
        row: exp.Min(this=relation.sampler.row_digest()),
        size: sql.count(),
        group: exp.Min(this=store.digest(left)),
    }
    each_cell = grouping.grouped(
        relation.source(relation.names), columns, *map(sql.aliased, totals.values(), totals), keep=left
    )
    each_cell = each_cell.where(sql.all_of(sql.is_null(sql.column(name, "t")).not_() for name in left))
    own = sql.column(size, "t")
    totals = {
        "size": exp.Sum(this=own),
        "wrong": exp.Sum(this=own) - exp.Max(this=own),
        "squares": exp.Sum(this=exp.cast(own, "double") * own),
        "group": exp.Min(this=sql.column(group, "t")),
    }
    each_group = grouping.grouped(sql.table(cells, "t"), left, *map(sql.aliased, totals.values(), totals), keep=())
    shared: dict[str, exp.Expr] = {cells: each_cell, groups: each_group.having(exp.Sum(this=own) > 1)}
    rows, wrong = sql.column("size", "g"), sql.column("wrong", "g")
    counts = sql.select(
        total("wrong", "g"),
        sql.count_if(wrong > 0),
        total("size", "g"),
        sql.count(),
        exp.Sum(this=rows - sql.column("squares", "g") / rows),
    )
    [(exceptions, conflicts, tested, count, differing)] = store.query(
        with_(counts.from_(sql.table(groups, "g")), shared)
    )
    if not exceptions:
        return None
    some = sql.select(sql.column("group", "g")).from_(sql.table(groups, "g"))
    chosen = [
        some.where(wrong > 0).order_by(exp.cast(wrong, "double") / rows, sql.column("group", "g")).limit(_CONFLICTS),
        some.where(wrong.eq(0)).order_by(sql.column("group", "g")).limit(_AGREEING),
    ]
    picked = union_all([sql.select(exp.Star()).from_(sql.subquery(query, "p")) for query in chosen])
    weighted = sql.select(sql.column(row, "t"), own).from_(sql.table(cells, "t"))
    weighted = weighted.where(sql.column(group, "t").isin(query=picked)).order_by(-own, sql.column(row, "t"))
    weights: dict[int, int] = dict(store.query(with_(weighted.limit(_AGREEING + _CONFLICTS * _VARIANTS), shared)))
    drawn, spread = relation.sampler.named(weights), 1 - collision_chance(relation, rhs)
    tally = Tally(drawn.relation, lhs, rhs, spread, np.array([weights[digest] for digest in drawn.digests.tolist()]))
    tally.error, tally.mu = int(exceptions) / int(tested), mu_of(float(differing), int(tested - count), spread)
    return replace(tally.described(), rows=int(exceptions), groups=int(conflicts)) if tally.is_near_miss else None


@near_mvds.register
def _near_mvds(relation: LargeRelation, limits: Limits | None = None) -> tuple[NearMVD, ...]:
    """A row that a box lacks is missing from the table. The rows that broke an MVD lead to the rare ones."""
    if max(relation.distinct([column]) for column in range(len(relation.names))) > 0.75 * relation.rows:
        return ()
    part = relation.project(range(len(relation.names)))
    if not isinstance(part, LargeRelation):
        return near_mvds(part, limits)
    nominees = near_mvds(part.sampler.box([*part.pairs, *seeds(part)]), limits)
    found: dict[tuple[str, ...], NearMVD] = {}
    for near in nominees:
        if near.lhs not in found and (counted := _recounted(part, near)):
            found[near.lhs] = counted
    return tuple(sorted(found.values(), key=lambda near: (near.error, near.lhs)))


def _recounted(relation: LargeRelation, near: NearMVD) -> NearMVD | None:
    lhs, blocks = relation.positions(near.lhs), [relation.positions(block) for block in near.blocks]
    others = set(range(len(relation.names))).difference(lhs, *blocks)
    if len(relation.determined(lhs, sorted(others))) < len(others):
        return None
    count, ours, theirs, present = np.array(shapes(relation, lhs, blocks), np.intp).T
    lacking, rows = ours * theirs - present, int(count @ present)
    missing = int(count @ lacking)
    in_products = int(count @ (present * ((ours > 1) & (theirs > 1) & (4 * lacking <= present))))
    if not missing or missing / (rows + missing) > MOST_ERROR or 2 * in_products < rows:
        return None
    return replace(near, missing_rows=missing, error=missing / (rows + missing), groups=int(count @ (lacking > 0)))
