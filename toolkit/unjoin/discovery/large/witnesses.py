"""The rows that break a dependency in a large relation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.counts import Violations
from unjoin.discovery.large.samples import Sampler, among
from unjoin.discovery.large.store import Names
from unjoin.discovery.memory import Conflicts
from unjoin.engines.base import Row
from unjoin.sql import total, union_all, with_
from unjoin.theory.dependencies import Columns

_CONFLICTS = 64
_AGREEING = 1024
_VARIANTS = 16
"""The groups in conflict and the other groups that are read to judge a near FD, and the most values from each."""
_PAIRS = 256
"""Of rows, for each FD that fails. Each also refutes candidates that were never tested."""
_VOTING_GROUPS, _VOTERS = 8, 32


def conflicts(sampler: Sampler, source: exp.Expr, left: Columns, rhs: str) -> Conflicts:
    """Count the exceptions, and show some groups: one row for each value, weighted."""
    store, grouping = sampler.store, sampler.store.grouping
    cells, groups, row, size, group = map(grouping.spare, ("cells", "groups", "row", "size", "group"))
    totals = {row: exp.Min(this=sampler.row_digest()), size: sql.count(), group: exp.Min(this=store.digest(left))}
    each_cell = grouping.known(source, left, store.ordered([*left, rhs]), totals)
    own = sql.column(size, "t")
    totals = {
        "size": exp.Sum(this=own),
        "wrong": exp.Sum(this=own) - exp.Max(this=own),
        "squares": exp.Sum(this=exp.cast(own, "double") * own),
        "group": exp.Min(this=sql.column(group, "t")),
    }
    each_group = grouping.grouped(sql.table(cells, "t"), left, *map(sql.aliased, totals.values(), totals), keep=())
    shared: dict[str, exp.Expr] = {cells: each_cell, groups: grouping.having(each_group, exp.Sum(this=own) > 1)}
    rows, wrong = sql.column("size", "g"), sql.column("wrong", "g")
    counts = sql.select(
        total("wrong", "g"),
        sql.count_if(wrong > 0),
        total("size", "g"),
        sql.count(),
        exp.Sum(this=rows - sql.column("squares", "g") / rows),
    )
    [(*whole, differing)] = store.query(with_(counts.from_(sql.table(groups, "g")), shared))
    exceptions, failing, tested_rows, tested_groups = (int(count or 0) for count in whole)
    some = sql.select(sql.column("group", "g")).from_(sql.table(groups, "g"))
    chosen = [
        some.where(wrong > 0).order_by(exp.cast(wrong, "double") / rows, sql.column("group", "g")).limit(_CONFLICTS),
        some.where(wrong.eq(0)).order_by(sql.column("group", "g")).limit(_AGREEING),
    ]
    picked = union_all([sql.select(exp.Star()).from_(sql.subquery(query, "p")) for query in chosen])
    weighted = sql.select(sql.column(row, "t"), own).from_(sql.table(cells, "t"))
    weighted = weighted.where(sql.column(group, "t").isin(query=picked)).order_by(-own, sql.column(row, "t"))
    weights: dict[int, int] = dict(store.query(with_(weighted.limit(_AGREEING + _CONFLICTS * _VARIANTS), shared)))
    drawn = sampler.named(weights)
    violations = Violations(exceptions, failing, tested_rows, tested_groups, float(differing or 0))
    return Conflicts(drawn.relation, np.array([weights[digest] for digest in drawn.digests.tolist()]), violations)


def fd_witnesses(sampler: Sampler, fds: Iterable[tuple[Names, Names]]) -> Iterator[int]:
    """The digests of some pairs of rows that agree on a left side and differ on its right."""
    return (digest for groups in _broken_groups(sampler, fds, _PAIRS) for _, *pair in groups for digest in pair)


def in_conflict(sampler: Sampler, fds: Sequence[tuple[Names, Names]]) -> Iterator[exp.Expr]:
    """Conditions for a few groups that break each FD: two rows that differ, and enough others for a vote."""
    store, by_lhs = sampler.store, defaultdict[Names, list[Row]](list)
    for (lhs, _), groups in zip(fds, _broken_groups(sampler, fds, _VOTING_GROUPS), strict=True):
        by_lhs[lhs] += groups
    yield among(sampler.row_digest(), (row for groups in by_lhs.values() for _, *pair in groups for row in pair))
    for lhs, groups in by_lhs.items():
        share = _VOTERS * store.distinct(lhs) / store.rows
        yield sampler.thinned(among(store.digest(lhs), (group for group, *_ in groups)), share)


def _broken_groups(sampler: Sampler, fds: Iterable[tuple[Names, Names]], most: int) -> list[list[Row]]:
    """For each FD, the digests of some groups that break it, each with those of two rows that differ."""
    store, grouping = sampler.store, sampler.store.grouping
    row = grouping.spare("row")
    queries = []
    for lhs, rhs in fds:
        left = store.ordered(lhs)
        first = sql.aliased(exp.Min(this=sampler.row_digest()), row)
        variants = grouping.grouped(store.source(), store.ordered(lhs | store.reduced(lhs | rhs)), first, keep=left)
        group = sql.aliased(exp.Min(this=store.digest(left)), grouping.spare("group"))
        ends = (sql.aliased(end(this=sql.column(row, "t")), end.key) for end in (exp.Min, exp.Max))
        pairs = grouping.grouped(sql.subquery(variants, "t"), left, group, *ends, keep=())
        queries.append(grouping.having(pairs, sql.count() > 1).order_by(sql.name(exp.Min.key)).limit(most))
    return store.batched(queries)


def mvd_witness(sampler: Sampler, lhs: Columns, block: Columns, rest: Columns) -> tuple[int, int] | None:
    """Two rows of a group, such that no row has the first one's block and the second one's other columns."""
    store, name = sampler.store, sampler.store.grouping.spare("cells")
    sides = {"x": lhs, "a": block, "b": rest}
    digests = [sql.aliased(store.digest(columns), side) for side, columns in sides.items()]
    rows = sql.select(*digests, sql.aliased(sampler.row_digest(), "row")).from_(store.source())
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
