"""Every minimal FD or key of a large relation: the usual search, on a sample that grows by its counterexamples.

What a sample refutes is false, so a dependency that is minimal in the sample and holds in the table is minimal there.
Once all of the sample's hold, none is missing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.complete import bitsets
from unjoin.discovery.complete.fds import search
from unjoin.discovery.complete.found import Found
from unjoin.discovery.complete.hitting import ROW
from unjoin.discovery.large.relation import LargeRelation
from unjoin.discovery.large.store import Names
from unjoin.discovery.limits import Limits
from unjoin.discovery.masks import members

_LEAST_ROOM = 1 << 18
"""The rows to which a sample may grow whatever the memory limit."""
_BATCH = 16
_PAIRS = 256
"""Of rows, for each candidate that fails. Each also refutes candidates that were never tested."""

Candidate = tuple[Names, Names]


@search.register
def _search(relation: LargeRelation, right_sides: Sequence[int], limits: Limits, kind: str, sets: str) -> Found[Any]:
    drawn = relation.drawn
    if ROW in right_sides and relation.distinct(range(len(relation.names))) < relation.rows:
        return search(drawn.relation.take(np.array([0, 0])), right_sides, limits, kind, sets)
    while True:
        found = search(drawn.relation, right_sides, limits, kind, sets)
        failed = list(islice(_failing(relation, found, limits), _BATCH))
        if limits.expired:
            note = f"{kind} of any size were not all searched and proved: the time limit was reached"
            return _proved(relation, found, right_sides, note)
        if not failed:
            return found
        rows = {*drawn.digests.tolist(), *_counterexamples(relation, failed)}
        if len(rows) == len(drawn.digests):
            raise relation.store.changed()
        if len(rows) > max(relation.store.capacity(relation.names, relation.rows), _LEAST_ROOM):
            note = f"{kind} of any size were not all searched: the rows that refute the others exceed --memory-limit"
            return _proved(relation, found, right_sides, note)
        drawn = relation.sampler.named(rows)


def _sides(relation: LargeRelation, lhs: int, rhs: int) -> Candidate:
    return frozenset(relation.named(members(lhs))), frozenset(relation.names if rhs == ROW else [relation.names[rhs]])


def _failing(relation: LargeRelation, found: Found[Any], limits: Limits) -> Iterator[Candidate]:
    """Test each left side with all its right sides. The short come first, since they may imply the long."""
    store = relation.store
    candidates: dict[Names, Names] = defaultdict(frozenset)
    for lhs, rhs in sorted(found.masks(), key=lambda each: each[0].bit_count()):
        left, right = _sides(relation, lhs, rhs)
        candidates[left] |= right
    unproved = ((lhs, rhs) for lhs, rhs in candidates.items() if not rhs <= store.known_closure(lhs))
    while not limits.expired and (batch := list(islice(unproved, _BATCH))):
        yield from (candidate for candidate, holds in zip(batch, store.hold(batch), strict=True) if not holds)


def _counterexamples(relation: LargeRelation, failed: Sequence[Candidate]) -> Iterator[int]:
    """The digests of some pairs of rows that agree on a left side and differ on its right."""
    store, grouping = relation.store, relation.store.grouping
    row = grouping.spare("row")
    queries = []
    for lhs, rhs in failed:
        left = store.ordered(lhs)
        first = sql.aliased(exp.Min(this=relation.sampler.row_digest()), row)
        variants = grouping.grouped(store.source(), store.ordered(lhs | store.reduced(lhs | rhs)), first, keep=left)
        ends = (sql.aliased(end(this=sql.column(row, "t")), end.key) for end in (exp.Min, exp.Max))
        pairs = grouping.grouped(sql.subquery(variants, "t"), left, *ends, keep=()).having(sql.count() > 1)
        queries.append(pairs.order_by(sql.name(exp.Min.key)).limit(_PAIRS))
    return (digest for pairs in store.batched(queries) for pair in pairs for digest in pair)


def _proved(relation: LargeRelation, found: Found[Any], right_sides: Sequence[int], unsearched: str) -> Found[Any]:
    width = len(relation.names)
    flags: dict[int, list[list[bool]]] = {rhs: [] for rhs in right_sides}
    for lhs, rhs in found.masks():
        left, right = _sides(relation, lhs, rhs)
        if right <= relation.store.known_closure(left):
            flags[rhs].append([name in left for name in relation.names])
    sets = {rhs: bitsets.pack(np.array(own, np.bool_).reshape(len(own), width)) for rhs, own in flags.items()}
    return Found(relation.names, np.arange(width), sets, -1, unsearched)
