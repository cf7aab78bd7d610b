"""The kernel that lists minimal hitting sets (MMCS; Murakami and Uno 2014).

An *edge* is the set of columns in which two rows differ. A left side determines a column exactly when it hits every
edge that has that column, and is a key when it hits them all. Sets of columns, and of edges, are rows of int64 words.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.complete.bitsets import Sets
from unjoin.runtime.kernels import Kernel, bit_count, helper

ROW = -1
"""The right side of a key: the row itself, in which any two rows differ."""

_RIVALS = 1024
"""An edge is dropped if it contains one of this many smallest edges. Any others are idle, but do no harm."""
_FEW_RIVALS = 16
"""A search for one or two columns is over before more would pay."""
_CHOICES = 24
"""The search branches on the best of this many edges."""


def hitting_sets(
    edges: Sets,
    rhs: int,
    most_columns: int,
    most_sets: int,
    room: int,
    held: NDArray[np.int64],
    needed: NDArray[np.bool_],
    stop: NDArray[np.bool_],
) -> tuple[Sets, bool]:
    """The minimal left sides of `rhs` that `edges`, smallest first, allow; and whether any larger may exist.

    It marks the edges that it `needed`. It gives up past `most_sets`, or when the searches of all right sides, which
    count their sets in `held`, have more than `room` between them.
    """
    edges = _minimal_edges(edges, rhs, _RIVALS if most_columns > 2 else _FEW_RIVALS, needed, stop)
    count, words = edges.shape
    hit_by = _edges_by_column(edges)
    spans = hit_by.shape[1]
    levels = min(most_columns, count) + 1

    # Row d of each array belongs to the node whose set is path[:d].
    path = np.zeros((1, levels), np.int64)
    unhit = np.zeros((levels, spans), np.int64)
    hit_once = np.zeros((levels, spans), np.int64)
    allowed = np.zeros((levels, words), np.int64)
    branches = np.zeros((levels, words), np.int64)
    chosen = np.zeros((levels, words), np.int64)
    found = np.zeros((64, words), np.int64)
    if stop[0] or (most_columns == 0 and count > 0):
        return found[:0], True
    if count == 0:
        return found[:1], False

    for edge in range(count):
        _add(unhit, 0, edge)
    for word in range(words):
        allowed[0, word] = -1
    _branch(edges, unhit, allowed, branches, 0)
    total, depth, truncated = 0, 0, False
    while depth >= 0 and total <= most_sets and not stop[0]:
        column = _pop(branches, depth)
        if column < 0:
            depth -= 1
            continue
        if not _stays_minimal(hit_by, hit_once, path, depth, column):
            continue
        if _hits_the_rest(hit_by, unhit, depth, column):
            if total == len(found):
                held[rhs] = total
                if _sum(held) > room:
                    break
                found = _doubled(found)
            for word in range(words):
                found[total, word] = chosen[depth, word]
            _add(found, total, column)
            total += 1
        elif depth + 1 == most_columns:
            truncated = True
        else:
            path[0, depth] = column
            for span in range(spans):
                hit, missed = hit_by[column, span], unhit[depth, span]
                hit_once[depth + 1, span] = (hit_once[depth, span] & ~hit) | (missed & hit)
                unhit[depth + 1, span] = missed & ~hit
            for word in range(words):
                allowed[depth + 1, word] = allowed[depth, word]
                chosen[depth + 1, word] = chosen[depth, word]
            _add(chosen, depth + 1, column)
            _add(allowed, depth, column)  # to its later siblings only, so that no set is met twice
            depth += 1
            _branch(edges, unhit, allowed, branches, depth)
    return found[:total], truncated


HITTING_SETS = Kernel(
    hitting_sets, "(int64[:, ::1], int64, int64, int64, int64, int64[::1], boolean[::1], boolean[::1])"
)


@helper
def _minimal_edges(edges: Sets, rhs: int, most_rivals: int, needed: NDArray[np.bool_], stop: NDArray[np.bool_]) -> Sets:
    """The edges that have `rhs`, without it, less those that contain another."""
    count, words = edges.shape
    kept = np.zeros((64, words), np.int64)
    rivals = np.zeros((1, most_rivals), np.int64)
    total = 0
    for edge in range(count):
        if stop[0]:
            break
        if rhs != ROW and not (edges[edge, rhs >> 6] >> (rhs & 63)) & 1:
            continue
        if _contains_any(edges, edge, kept, rivals, min(total, most_rivals)):
            continue
        needed[edge] = True
        if total == len(kept):
            kept = _doubled(kept)
        for word in range(words):
            kept[total, word] = edges[edge, word]
        if rhs != ROW:
            kept[total, rhs >> 6] ^= np.int64(1) << (rhs & 63)
        if total < most_rivals:
            rivals[0, total] = total
        total += 1
    return kept[:total]


@helper
def _contains_any(edges: Sets, edge: int, kept: Sets, rivals: Sets, count: int) -> bool:
    """Whether an edge contains one of its rivals. That one moves forward, since it is likely to serve again."""
    absent = ~edges[edge, -1]
    last = edges.shape[1] - 1
    for place in range(count):
        rival = rivals[0, place]
        if kept[rival, last] & absent:
            continue
        word = 0
        while word < last and not kept[rival, word] & ~edges[edge, word]:
            word += 1
        if word == last:
            rivals[0, place] = rivals[0, place >> 1]
            rivals[0, place >> 1] = rival
            return True
    return False


@helper
def _edges_by_column(edges: Sets) -> Sets:
    count, words = edges.shape
    hit_by = np.zeros((64 * words, (count + 63) >> 6), np.int64)
    for edge in range(count):
        for word in range(words):
            columns = edges[edge, word]
            while columns:
                _add(hit_by, 64 * word + _lowest(columns), edge)
                columns &= columns - 1
    return hit_by


@helper
def _branch(edges: Sets, unhit: Sets, allowed: Sets, branches: Sets, depth: int) -> None:
    """Take as this node's branches the allowed columns of an unhit edge that has few of them."""
    words = edges.shape[1]
    best, fewest, tried = 0, 64 * words + 1, 0
    for span in range(unhit.shape[1]):
        rest = unhit[depth, span]
        while rest and tried < _CHOICES and fewest > 1:
            edge = 64 * span + _lowest(rest)
            rest &= rest - 1
            tried += 1
            size = bit_count(edges[edge, 0] & allowed[depth, 0])
            word = 1
            while word < words:
                size += bit_count(edges[edge, word] & allowed[depth, word])
                word += 1
            if size < fewest:
                best, fewest = edge, size
        if rest:
            break
    for word in range(words):
        branches[depth, word] = edges[best, word] & allowed[depth, word]
        allowed[depth, word] &= ~edges[best, word]


@helper
def _stays_minimal(hit_by: Sets, hit_once: Sets, path: Sets, depth: int, column: int) -> bool:
    """Whether each column on the path would still have an edge that it alone hits."""
    spans = hit_by.shape[1]
    for level in range(depth - 1, -1, -1):
        earlier = path[0, level]
        span = 0
        while not hit_once[depth, span] & hit_by[earlier, span] & ~hit_by[column, span]:
            span += 1
            if span == spans:
                return False
    return True


@helper
def _hits_the_rest(hit_by: Sets, unhit: Sets, depth: int, column: int) -> bool:
    span = 0
    while span < hit_by.shape[1] and not unhit[depth, span] & ~hit_by[column, span]:
        span += 1
    return bool(span == hit_by.shape[1])


@helper
def _add(sets: Sets, row: int, member: int) -> None:
    sets[row, member >> 6] |= np.int64(1) << (member & 63)


@helper
def _pop(sets: Sets, row: int) -> int:
    """Remove a set's lowest member and return it, or -1."""
    for word in range(sets.shape[1]):
        bits = sets[row, word]
        if bits:
            sets[row, word] = bits & (bits - 1)
            return 64 * word + _lowest(bits)
    return -1


@helper
def _lowest(bits: Any) -> int:
    return bit_count(~bits & (bits - 1))


@helper
def _sum(numbers: NDArray[np.int64]) -> int:
    total = 0
    for number in numbers:
        total += number
    return total


@helper
def _doubled(sets: Sets) -> Sets:
    larger = np.empty((2 * len(sets), sets.shape[1]), np.int64)
    for row in range(len(sets)):
        for word in range(sets.shape[1]):
            larger[row, word] = sets[row, word]
    return larger
