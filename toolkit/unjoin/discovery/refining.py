"""The kernel that tests candidate FDs on the rows, refining one partition for all that share their first columns.

A partition is *stripped*: it lists only the rows that agree with some other, group after group, with the first of
each group marked. Row numbers and codes are unsigned, which spares compiled code a test for negative indices.
"""

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.bitsets import Sets
from unjoin.kernels import Kernel, helper

Unsigned = NDArray[np.uint32]
Numbers = NDArray[np.int64]

UNTESTED = -1

_FIRST = 1 << 31
_ROW = _FIRST - 1


def violations(
    codes: Unsigned,
    rows: int,
    bound: int,
    columns: Numbers,
    lhs: Sets,
    rhs: Numbers,
    counts: Numbers,
    pairs: NDArray[np.uint32],
    stop: NDArray[np.bool_],
) -> None:
    """Test each `lhs[i] -> rhs[i]` on the first `rows` rows, whose codes are below `bound`.

    Bit b of a left side is column `columns[b]`, and the highest bit is taken first. A negative right side asks for a
    key. Some pairs of rows that break the candidate go into `pairs[i]`, and their number into `counts[i]`.
    """
    levels = 1
    for candidate in range(len(lhs)):
        size = 0
        for bit in range(len(columns)):
            size += (lhs[candidate, bit >> 6] >> (bit & 63)) & 1
        levels = max(levels, size + 1)
    # Row d of `partitions` groups the rows by path[1 : d + 1], for each d up to `known`.
    partitions = np.empty((levels, rows + 1), np.uint32)
    values = np.empty((1, rows), np.uint32)
    tally = np.empty((1, bound), np.uint32)
    sizes = np.empty(levels, np.int64)
    path = np.empty(levels, np.int64)
    for code in range(bound):
        tally[0, code] = 0
    for row in range(rows):
        partitions[0, row] = row
    partitions[0, 0] = partitions[0, rows] = _FIRST
    sizes[0], known = rows, 0

    for candidate in range(len(lhs)):
        depth, bit = 0, len(columns) - 1
        while bit >= 0 and sizes[depth] > 0:
            if stop[0]:
                return
            if (lhs[candidate, bit >> 6] >> (bit & 63)) & 1:
                depth += 1
                if depth > known or path[depth] != bit:
                    column = codes[columns[bit]]
                    sizes[depth] = _refine(
                        partitions[depth - 1], sizes[depth - 1], column, partitions[depth], values[0], tally[0]
                    )
                    path[depth], known = bit, depth
            bit -= 1
        counts[candidate] = _disagreeing(partitions[depth], sizes[depth], codes, rhs[candidate], pairs[candidate])


VIOLATIONS = Kernel(
    violations,
    "(uint32[:, ::1], int64, int64, int64[::1], int64[:, ::1], int64[::1], int64[::1], uint32[:, :, ::1], boolean[::1])",
)


@helper
def _refine(coarse: Unsigned, size: int, column: Unsigned, fine: Unsigned, values: Unsigned, tally: Unsigned) -> int:
    """Split each group by one column, and return the rows left. `tally` is all zeros before and after."""
    for place in range(size):  # apart from the rest, so that the cache misses overlap
        values[place] = column[coarse[place] & _ROW]
    start = filled = 0
    while start < size:
        if coarse[start + 2] & _FIRST:
            fine[filled], fine[filled + 1] = coarse[start], coarse[start + 1]
            filled += 2 * int(values[start] == values[start + 1])
            start += 2
            continue
        end = start + 1
        tally[values[start]] = 1
        while not coarse[end] & _FIRST:
            tally[values[end]] += 1
            end += 1
        # Once a value has its place in `fine`, its tally turns into a marked cursor.
        for place in range(start, end):
            value = values[place]
            state = tally[value]
            if state & _FIRST:
                fine[state & _ROW] = coarse[place]
                tally[value] = state + 1
            elif state > 1:
                fine[filled] = coarse[place] | _FIRST
                tally[value] = (filled + 1) | _FIRST
                filled += int(state)
        for place in range(start, end):
            tally[values[place]] = 0
        start = end
    fine[filled] = _FIRST
    return filled


@helper
def _disagreeing(partition: Unsigned, size: int, codes: Unsigned, rhs: int, pairs: NDArray[np.uint32]) -> int:
    """Fill `pairs` with neighbours in a group that differ in `rhs`, from all over the partition."""
    column = codes[max(rhs, 0)]
    stride = size // len(pairs) + 1
    count, place = 0, 1
    while place < size and count < len(pairs):
        row, previous = partition[place], partition[place - 1] & _ROW
        if not row & _FIRST and (rhs < 0 or column[row] != column[previous]):
            pairs[count, 0], pairs[count, 1] = previous, row
            count += 1
            place = max(place, count * stride)
        place += 1
    return count
