"""Rectangles of rows, of which every real product is made.

A row in one has two neighbours that differ from it in disjoint columns, and a fourth row with both differences.
"""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import spread

Rectangle = tuple[tuple[int, ...], tuple[int, ...]]
"""The columns that change along each side."""

_SAMPLED_ROWS = 48
_SAMPLED_ROWS_OF_BOX = 768
"""Many of its rows come from pairs that lie in no product."""
_ENOUGH_RECTANGLES = 24
_NEIGHBOURS = 3
_COMPARED_ROWS = 4096


def rectangles(relation: Relation, columns: Sequence[int]) -> list[Rectangle]:
    """Some rectangles around a few rows, in these columns, of which the first is the most selective."""
    part, found = relation.covering(columns), list[Rectangle]()
    box = part.boxes()[0]
    codes, order = box.codes, np.array(box.positions(relation.names[column] for column in columns))
    rows = spread(box.rows, _SAMPLED_ROWS if box.rows == part.rows else _SAMPLED_ROWS_OF_BOX).tolist()
    for row in (row for start in range(6) for row in rows[start::6]):
        found += ((tuple(compress(columns, a)), tuple(compress(columns, b))) for a, b in _around(codes, row, order))
        if len(found) >= _ENOUGH_RECTANGLES:
            break
    return found


def _around(codes: NDArray[np.int32], row: int, columns: NDArray[np.intp]) -> Iterator[tuple[list[bool], list[bool]]]:
    own = codes[columns, row]
    # One of the two neighbours agrees with the row in its most selective column, whichever block that is in.
    for first, across in _nearest(codes, columns, own, np.arange(len(columns)) == 0):
        for second, down in _nearest(codes, columns, own, across):
            corner = np.where(across, first, second)
            if len(_matching(codes, columns, corner)):
                yield across.tolist(), down.tolist()


def _nearest(
    codes: NDArray[np.int32], columns: NDArray[np.intp], own: NDArray[np.int32], fixed: NDArray[np.bool_]
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.bool_]]]:
    """A few of the rows that agree with `own` in the fixed columns and differ minimally, and where they differ."""
    rows = _matching(codes, columns[fixed], own[fixed])[:_COMPARED_ROWS]
    if len(rows) < 2:
        return
    values = codes[columns[:, None], rows].T
    differs = values != own
    distance = differs.sum(axis=1)
    for _ in range(_NEIGHBOURS):
        left = np.flatnonzero(distance)
        if not len(left):
            return
        nearest = left[distance[left].argmin()]
        yield values[nearest], differs[nearest]
        distance[differs[:, differs[nearest]].all(axis=1)] = 0


def _matching(codes: NDArray[np.int32], columns: NDArray[np.intp], values: NDArray[np.int32]) -> NDArray[np.intp]:
    rows = np.flatnonzero(codes[columns[0]] == values[0])
    for column, value in zip(columns[1:3], values[1:3], strict=True):
        rows = rows[codes[column][rows] == value]
    return np.asarray(rows[(codes[columns[3:, None], rows] == values[3:, None]).all(axis=0)])
