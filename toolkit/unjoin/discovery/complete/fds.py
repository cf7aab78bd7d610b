"""Every minimal FD and every minimal key of a relation."""

import math
import time
from collections.abc import Sequence
from functools import singledispatch
from typing import Any

from unjoin import progress
from unjoin.discovery.complete import bitsets
from unjoin.discovery.complete.found import Found
from unjoin.discovery.complete.hitting import ROW
from unjoin.discovery.complete.hypergraph import Ending, Hypergraph
from unjoin.discovery.limits import Limits
from unjoin.discovery.relation import Relation
from unjoin.parallel import Crew
from unjoin.theory.dependencies import FD, Key

_MOST_WORDS = 32_000_000
_PROBES = 16
_FIRST_TRY = 0.75
"""The share of a time limit given to the whole search. The rest secures the small left sides."""


def minimal_fds(relation: Relation, limits: Limits | None = None) -> Found[FD]:
    """Every FD whose left side has no column to spare. A constant column has an empty left side."""
    return search(relation, range(len(relation.names)), limits or Limits(), "FDs", "left sides")


def minimal_keys(relation: Relation, limits: Limits | None = None) -> Found[Key]:
    """Every set of columns that tells all the rows apart with none to spare. Duplicate rows leave no key."""
    return search(relation, [ROW], limits or Limits(), "keys", "keys")


@singledispatch
def search(relation: Relation, right_sides: Sequence[int], limits: Limits, kind: str, sets: str) -> Found[Any]:
    width = len(relation.names)
    most_columns = width if limits.max_lhs is None else min(limits.max_lhs, width)
    room = min(limits.max_results, _MOST_WORDS // bitsets.words_for(width))
    with Crew(limits.threads, watched=True) as crew, progress.task(f"Finding {kind}", len(right_sides)) as advance:
        graph = Hypergraph(relation, right_sides, crew, room, advance)
        ending, settled = _settle(graph, most_columns, math.inf if limits.deadline is None else limits.deadline)
    if not graph.unfinished or settled == width:
        return Found(relation.names, graph.bits, graph.proved)
    reason = {
        Ending.SETTLED: "--max-lhs excludes them",
        Ending.OUT_OF_TIME: "the time limit was reached",
        Ending.OUT_OF_ROOM: f"there are over {room:,} candidates, the most that a search holds",
    }[ending]
    larger = "any size" if settled < 0 else f"more than {settled} column{'s' * (settled != 1)}"
    extent = "not all" if ending is Ending.OUT_OF_TIME else "not"
    return Found(
        relation.names, graph.bits, graph.proved, settled, f"{sets} of {larger} were {extent} searched: {reason}"
    )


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
