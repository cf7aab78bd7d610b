"""The kernel that tests candidate FDs on the rows, refining one partition for all that share their first columns.

A partition is *stripped*: it lists only the rows that agree with some other, group after group, with the first of
each group marked. Row numbers and codes are unsigned, which spares compiled code a test for negative indices.
"""

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.complete.bitsets import Sets
from unjoin.runtime.kernels import Kernel, bit_count, helper

Unsigned = NDArray[np.uint32]
Numbers = NDArray[np.int64]

_END = -1
_LEAST_BLOCK = 1 << 8
_MOST_BLOCK = 1 << 13
_ENOUGH = 4
"""A candidate drops out when one in so many of its places for pairs is filled."""
_FIRST = 1 << 31
_UNMARKED = _FIRST - 1


def violations(
    codes: Unsigned,
    rows: Unsigned,
    bound: int,
    columns: Numbers,
    lhs: Sets,
    rhs: Numbers,
    counts: Numbers,
    pairs: Unsigned,
    stop: NDArray[np.bool_],
) -> None:
    """Test each `lhs[i] -> rhs[i]` on some `rows`, whose codes are below `bound`.

    Bit b of a left side is column `columns[b]`. They are sorted, and all have the same highest bit, whose groups are
    taken a block at a time, so that a false candidate soon drops out. A negative right side asks for a key. Some pairs
    of rows that break the candidate go into `pairs[i]`, and their number into `counts[i]`. If stopped, a count of 0
    proves nothing.
    """
    steps = _steps(lhs, columns)
    levels, shared = steps.shape[1], _shared_steps(steps, rhs)
    # Row d of `partitions` groups a block's rows by path[: d + 1], for each d up to `known`.
    total = len(rows)
    partitions = np.empty((levels + 1, total + 1), np.uint32)
    values, tally = np.empty((1, total), np.uint32)[0], np.empty((1, bound), np.uint32)[0]
    sizes, path = np.empty((1, levels), np.int64)[0], np.empty((1, levels), np.int64)[0]
    for code in range(bound):
        tally[code] = 0
    whole = partitions[levels]
    for place in range(total):
        whole[place] = rows[place]
    whole[0] |= _FIRST
    whole[total] = _FIRST
    if steps[0, 0] != _END:
        total = _refine(whole, total, codes[steps[0, 0]], partitions[0], values, tally)
        whole = partitions[0]

    start = 0
    while start < total:
        end = min(total, start + min(start + _LEAST_BLOCK, _MOST_BLOCK))
        while not whole[end] & _FIRST:
            end += 1
        sizes[0], known = end - start, 0
        for candidate in range(len(lhs)):
            if counts[candidate] * _ENOUGH >= pairs.shape[1]:
                continue
            partition, depth = whole[start:], 0
            while sizes[depth] > 0 and steps[candidate, depth + 1] != _END:
                if stop[0]:
                    return
                depth += 1
                column = steps[candidate, depth]
                if depth > known or path[depth] != column:
                    sizes[depth] = _refine(partition, sizes[depth - 1], codes[column], partitions[depth], values, tally)
                    path[depth], known = column, depth
                    if depth >= shared[candidate] and rhs[candidate] >= 0 and steps[candidate, depth + 1] != _END:
                        sizes[depth] = _keep_varying(partitions[depth], sizes[depth], codes[rhs[candidate]])
                partition = partitions[depth]
            if sizes[depth] > 0:
                room = pairs[candidate, counts[candidate] :]
                counts[candidate] += _disagreeing(partition, sizes[depth], codes, rhs[candidate], room)
        start = end


VIOLATIONS = Kernel(
    violations,
    "(uint32[:, ::1], uint32[::1], int64, int64[::1], int64[:, ::1], int64[::1], int64[::1],"
    " uint32[:, :, ::1], boolean[::1])",
)


@helper
def _steps(lhs: Sets, columns: Numbers) -> Numbers:
    """Each left side's columns, from its highest bit down, and then `_END`."""
    longest = 1
    for candidate in range(len(lhs)):
        size = 0
        for word in range(lhs.shape[1]):
            size += bit_count(lhs[candidate, word])
        longest = max(longest, size)
    steps = np.empty((len(lhs), longest + 1), np.int64)
    for candidate in range(len(lhs)):
        size = 0
        for bit in range(len(columns) - 1, -1, -1):
            steps[candidate, size] = columns[bit]
            size += (lhs[candidate, bit >> 6] >> (bit & 63)) & 1
        steps[candidate, size] = steps[candidate, max(size, 1)] = _END
    return steps


@helper
def _shared_steps(steps: Numbers, rhs: Numbers) -> Numbers:
    """For each candidate, the most first steps that it shares with a later one of another right side."""
    shared: Numbers = np.empty((1, len(rhs)), np.int64)[0]
    shared[-1] = 0
    for later in range(len(rhs) - 1, 0, -1):
        common = 0
        while steps[later, common] != _END and steps[later, common] == steps[later - 1, common]:
            common += 1
        shared[later - 1] = common if rhs[later] != rhs[later - 1] else min(common, shared[later])
    return shared


@helper
def _keep_varying(partition: Unsigned, size: int, column: Unsigned) -> int:
    """Drop the groups that have one value in a column, which can break no FD for it, and return the rows left.

    It multiplies by flags, since a processor would guess wrongly at a branch for each group.
    """
    kept = filled = varies = 0
    previous = column[0]
    for place in range(size):
        row = partition[place]
        value, is_first = column[row & _UNMARKED], int(row >= _FIRST)
        kept += (filled - kept) * is_first * varies
        filled += (kept - filled) * is_first
        varies = (varies | int(value != previous)) * (1 - is_first)
        partition[filled & _UNMARKED], previous = row, value
        filled += 1
    kept += (filled - kept) * varies
    partition[kept] = _FIRST
    return kept


@helper
def _refine(coarse: Unsigned, size: int, column: Unsigned, fine: Unsigned, values: Unsigned, tally: Unsigned) -> int:
    """Split each group by one column, and return the rows left. `tally` is all zeros before and after."""
    for place in range(size):  # apart from the rest, so that the cache misses overlap
        values[place] = column[coarse[place] & _UNMARKED]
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
                fine[state & _UNMARKED] = coarse[place]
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
def _disagreeing(partition: Unsigned, size: int, codes: Unsigned, rhs: int, pairs: Unsigned) -> int:
    """Fill `pairs` with neighbours in a group that differ in `rhs`, from all over the partition."""
    column = codes[max(rhs, 0)]
    stride = size // len(pairs) + 1
    count, place = 0, 1
    while place < size and count < len(pairs):
        row, previous = partition[place], partition[place - 1] & _UNMARKED
        if not row & _FIRST and (rhs < 0 or column[row] != column[previous]):
            pairs[count, 0], pairs[count, 1] = previous, row
            count += 1
            place = max(place, count * stride)
        place += 1
    return count
