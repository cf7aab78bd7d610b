"""Every minimal FD and every minimal key of a relation.

The search runs on the rows held, which grow by the counterexamples that the other rows give. What a sample refutes is
false, so a dependency that is minimal in the sample and holds in the table is minimal there. Once all of the sample's
hold, none is missing.
"""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from unjoin.discovery.complete import bitsets
from unjoin.discovery.complete.found import Found
from unjoin.discovery.complete.hitting import ROW
from unjoin.discovery.complete.hypergraph import Ending, Hypergraph
from unjoin.discovery.countable import Sides
from unjoin.discovery.limits import Limits
from unjoin.discovery.masks import members
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.runtime import progress
from unjoin.runtime.parallel import Workers
from unjoin.theory.dependencies import FD, Key

_MOST_WORDS = 32_000_000
_PROBES = 16
_REFUTED_AT_ONCE = 16
_FIRST_TRY = 0.75
"""The share of a time limit given to the whole search. The rest secures the small left sides."""


def minimal_fds(relation: Relation, limits: Limits | None = None) -> Found[FD]:
    """Every FD whose left side has no column to spare. A constant column has an empty left side."""
    return _search(relation, range(len(relation.names)), limits or Limits(), "FDs", "left sides")


def minimal_keys(relation: Relation, limits: Limits | None = None) -> Found[Key]:
    """Every set of columns that tells all the rows apart with none to spare. Duplicate rows leave no key."""
    return _search(relation, [ROW], limits or Limits(), "keys", "keys")


def _search(relation: Relation, right_sides: Sequence[int], limits: Limits, kind: str, sets: str) -> Found[Any]:
    held, width = relation.held, len(relation.names)
    if ROW in right_sides and held.rows < relation.rows and relation.distinct(range(width)) < relation.rows:
        return _search_rows(held.take(np.array([0, 0])), right_sides, limits, kind, sets)  # a sample hides duplicates
    while True:
        found = _search_rows(relation.held, right_sides, limits, kind, sets)
        if not (failed := list(islice(relation.unproved(_by_left_side(found, width), limits), _REFUTED_AT_ONCE))):
            return found
        if limits.expired:
            reason = " and proved: the time limit was reached"
        elif relation.hold_against(failed):
            continue
        else:
            reason = ": the rows that refute the others exceed --memory-limit"
        return _proved(relation, found, right_sides, f"{kind} of any size were not all searched{reason}")


def _sides(lhs: int, rhs: int, width: int) -> Sides:
    return frozenset(members(lhs)), frozenset(range(width) if rhs == ROW else [rhs])


def _by_left_side(found: Found[Any], width: int) -> Iterator[Sides]:
    """Each left side with all its right sides. The short come first, since they may imply the long."""
    merged: dict[frozenset[int], frozenset[int]] = defaultdict(frozenset)
    for lhs, rhs in sorted(found.masks(), key=lambda each: each[0].bit_count()):
        left, right = _sides(lhs, rhs, width)
        merged[left] |= right
    yield from merged.items()


def _proved(relation: Relation, found: Found[Any], right_sides: Sequence[int], unsearched: str) -> Found[Any]:
    """What is known to hold without another test."""
    width, no_time = len(relation.names), Limits(deadline=-math.inf)
    flags: dict[int, list[list[bool]]] = {rhs: [] for rhs in right_sides}
    for lhs, rhs in found.masks():
        if not any(relation.unproved([_sides(lhs, rhs, width)], no_time)):
            flags[rhs].append([bool(lhs >> column & 1) for column in range(width)])
    sets = {rhs: bitsets.pack(np.array(own, np.bool_).reshape(len(own), width)) for rhs, own in flags.items()}
    return Found(relation.names, np.arange(width), sets, -1, unsearched)


def _search_rows(rows: MemoryRelation, right_sides: Sequence[int], limits: Limits, kind: str, sets: str) -> Found[Any]:
    width = len(rows.names)
    most_columns = width if limits.max_lhs is None else min(limits.max_lhs, width)
    room = min(limits.max_results, _MOST_WORDS // bitsets.words_for(width))
    with (
        Workers(limits.threads, watched=True) as workers,
        progress.task(f"Finding {kind}", len(right_sides)) as advance,
    ):
        graph = Hypergraph(rows, right_sides, workers, room, advance)
        ending, settled = _settle(graph, most_columns, math.inf if limits.deadline is None else limits.deadline)
    if not graph.unfinished or settled == width:
        return Found(rows.names, graph.bits, graph.proved)
    reason = {
        Ending.SETTLED: "--max-lhs excludes them",
        Ending.OUT_OF_TIME: "the time limit was reached",
        Ending.OUT_OF_ROOM: f"there are over {room:,} candidates, the most that a search holds",
    }[ending]
    larger = "any size" if settled < 0 else f"more than {settled} column{'s' * (settled != 1)}"
    extent = "not all" if ending is Ending.OUT_OF_TIME else "not"
    return Found(rows.names, graph.bits, graph.proved, settled, f"{sets} of {larger} were {extent} searched: {reason}")


def _settle(graph: Hypergraph, most_columns: int, deadline: float) -> tuple[Ending, int]:
    """Search everything at once or, failing that, one size after another. Return the last size that is complete."""
    start = time.monotonic()
    ending = graph.settle(most_columns, start + _FIRST_TRY * (deadline - start))
    if ending is Ending.SETTLED:
        return ending, most_columns
    if ending is Ending.OUT_OF_ROOM:
        graph.forget_above(-1)
    for size in range(most_columns + 1):
        ending = graph.settle(size, deadline, _PROBES)
        if ending is Ending.OUT_OF_ROOM:
            graph.forget_above(size - 1)
        if ending is not Ending.SETTLED:
            return ending, size - 1
    return ending, most_columns
