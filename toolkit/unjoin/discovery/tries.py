"""Counts the join of a table's projections in memory, a column at a time, without holding it.

Each row of the join takes its next value from whichever part offers the fewest, as in `checks.joining`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.groups import numbered
from unjoin.engines.coded import Codes

_AT_ONCE = 1 << 15
_TRIED_PER_ROW = 100
"""Values that may be tried for each row that is to be counted. A join that takes more is given up."""
_LEAST_TRIED = 1 << 20

Numbers = NDArray[np.intp]
Nodes = Mapping[int, Numbers]
"""For each part, the node of its trie that each unfinished row has reached."""


@dataclass(frozen=True)
class _Level:
    """One column of a part's trie. A node is a position in `keys`."""

    keys: Numbers
    """The parent times `bound`, plus the value, in order."""
    bound: int
    starts: Numbers
    """Where each parent's children begin."""

    def sizes(self, parents: Numbers) -> Numbers:
        return self.starts[parents + 1] - self.starts[parents]

    def children(self, parents: Numbers, values: Numbers) -> Numbers:
        """-1 where a parent has no child with the value."""
        wanted = parents * self.bound + values
        found = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1)
        return np.where(self.keys[found] == wanted, found, -1)


def joined_rows(codes: Codes, parts: Sequence[frozenset[int]], most: int) -> int:
    """The size of the join, or `most` if that is less or if the join takes too long."""
    if not codes.shape[1]:
        return 0
    levels: dict[int, dict[int, _Level]] = {column: {} for column in _connected(parts)}
    for number, part in enumerate(parts):
        nodes, count = np.zeros(codes.shape[1], np.intp), 1
        for column in filter(part.__contains__, levels):
            bound = int(codes[column].max()) + 1
            labels = nodes * bound + codes[column]
            groups = numbered(labels, count * bound)
            keys = labels[groups.first_rows]
            levels[column][number] = _Level(keys, bound, keys.searchsorted(np.arange(count + 1) * bound))
            nodes, count = groups.of_row.astype(np.intp), groups.count
    rows = tried = 0
    for finished, candidates in _walk(list(levels.values()), dict.fromkeys(range(len(parts)), np.zeros(1, np.intp))):
        rows, tried = rows + finished, tried + candidates
        if rows >= most or tried > max(_TRIED_PER_ROW * most, _LEAST_TRIED):
            return most
    return rows


def _connected(parts: Sequence[frozenset[int]]) -> list[int]:
    """The columns, each as tightly bound to those before it as any is."""
    order: list[int] = []
    while waiting := sorted(frozenset[int]().union(*parts).difference(order)):
        order.append(max(waiting, key=lambda c: sum(1 + 2 * len(p.intersection(order)) for p in parts if c in p)))
    return order


def _walk(levels: Sequence[Mapping[int, _Level]], nodes: Nodes) -> Iterator[tuple[int, int]]:
    """For each batch: the rows that it finishes, and the values that it tries."""
    holders, *deeper = levels
    sizes = np.array([level.sizes(nodes[number]) for number, level in holders.items()])
    fewest = sizes.argmin(axis=0)
    for place, (chosen, offering) in enumerate(holders.items()):
        own = np.flatnonzero(fewest == place)
        for batch in _batches(own, sizes[place, own]):
            counts = sizes[place, batch]
            rows = batch.repeat(counts)
            shifts = offering.starts[nodes[chosen][batch]] + counts - counts.cumsum()
            offered = np.arange(len(rows)) + shifts.repeat(counts)
            values = offering.keys[offered] % offering.bound
            found = {n: level.children(nodes[n][rows], values) for n, level in holders.items() if n != chosen}
            found[chosen] = offered
            kept = np.flatnonzero(np.minimum.reduce(list(found.values())) >= 0)
            yield 0 if deeper else len(kept), len(rows)
            if deeper and len(kept):
                yield from _walk(deeper, {n: found[n][kept] if n in found else nodes[n][rows[kept]] for n in nodes})


def _batches(rows: Numbers, sizes: Numbers) -> list[Numbers]:
    """Runs of rows whose sizes add up to about as many as are tried at once."""
    return np.split(rows, np.flatnonzero(np.diff(sizes.cumsum() // _AT_ONCE)) + 1) if len(rows) else []
