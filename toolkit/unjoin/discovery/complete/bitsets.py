"""Many sets of columns at once: each is a row of int64 words, and bit b of the row stands for column b."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.engines.coded import Codes

Sets = NDArray[np.int64]

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def words_for(columns: int) -> int:
    return max(1, (columns + 63) >> 6)


def none(columns: int) -> Sets:
    return np.zeros((0, words_for(columns)), np.int64)


def pack(members: NDArray[Any]) -> Sets:
    """From a matrix of flags, one row a set."""
    padded = np.zeros((len(members), 64 * words_for(members.shape[1])), np.bool_)
    padded[:, : members.shape[1]] = members
    return np.packbits(padded, axis=1, bitorder="little").view("<i8")


def unpack(sets: Sets, columns: int) -> NDArray[np.bool_]:
    return np.unpackbits(sets.view(np.uint8), axis=1, count=columns, bitorder="little").view(np.bool_)


def sizes(sets: Sets) -> NDArray[np.uint16]:
    total = np.zeros(len(sets), np.uint16)
    for word in sets.view(np.uint64).T:
        total += np.bitwise_count(word)
    return total


def highest(sets: Sets) -> NDArray[np.int64]:
    """Each set's highest member, or -1."""
    top = np.full(len(sets), -1, np.int64)
    for number, word in enumerate(sets.view(np.uint64).T):
        for shift in (1, 2, 4, 8, 16, 32):
            word = word | word >> shift
        top = np.where(word, np.bitwise_count(word) + np.int64(64 * number - 1), top)
    return top


def smallest_first(sets: Sets) -> Sets:
    return sets.take(np.argsort(sizes(sets), kind="stable"), axis=0)


def differences(left: Codes, right: Codes) -> Sets:
    """The columns in which rows differ. Each argument is indexed by column first, and the rest is broadcast."""
    shape = np.broadcast_shapes(left.shape[1:], right.shape[1:])
    planes = np.zeros((8 * words_for(len(left)), *shape), np.uint8)
    for bit in reversed(range(8)):
        differs = left[bit::8] != right[bit::8]
        used = planes[: len(differs)]
        used += used
        used += differs.view(np.uint8)
    return np.ascontiguousarray(planes.reshape(len(planes), planes[0].size).T).view("<i8")


def thinned(sets: Sets) -> Sets:
    """The same sets with nearly all repeats gone, at far less cost than a sort."""
    bits = len(sets).bit_length() + 1
    slots = (_fingerprints(sets) >> np.uint64(64 - bits)).view(np.int64)
    numbers = np.arange(len(sets), dtype=np.int32)
    holder = np.empty(1 << bits, np.int32)
    holder[slots] = numbers
    holders = holder.take(slots)
    return sets.compress((holders == numbers) | ~_equal(sets, sets.take(holders, axis=0)), axis=0)


def without(sets: Sets, others: Sets) -> Sets:
    """The sets that are not among `others`."""
    if not len(sets) or not len(others):
        return sets
    theirs = _fingerprints(others)
    order = np.argsort(theirs)
    theirs, ours = theirs[order], _fingerprints(sets)
    places = np.searchsorted(theirs, ours)
    known = np.zeros(len(sets), np.bool_)
    while (alike := ~known & (places < len(order)) & (theirs.take(places, mode="clip") == ours)).any():
        known |= alike & _equal(sets, others.take(order.take(places, mode="clip"), axis=0))
        places += 1
    return sets.compress(~known, axis=0)


def _equal(ours: Sets, theirs: Sets) -> NDArray[np.bool_]:
    equal: NDArray[np.bool_] = ours[:, 0] == theirs[:, 0]
    for word in range(1, ours.shape[1]):
        equal &= ours[:, word] == theirs[:, word]
    return equal


def _fingerprints(sets: Sets) -> NDArray[np.uint64]:
    first, *rest = sets.view(np.uint64).T
    mixed: NDArray[np.uint64] = first * _MIXER
    for word in rest:
        mixed = (mixed ^ (mixed >> np.uint64(29)) ^ word) * _MIXER
    return mixed
