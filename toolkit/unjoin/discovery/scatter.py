"""Choices that are scattered as if at random, but the same on every run and with every version of NumPy."""

import functools

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.groups import Groups


def _noise(count: int) -> NDArray[np.uint64]:
    mixed = np.arange(1, count + 1, dtype=np.uint64)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed


@functools.lru_cache(maxsize=256)
def spread(count: int, most: int) -> NDArray[np.int32]:
    """Up to `most` positions below `count`, in order."""
    if count <= most:
        return np.arange(count, dtype=np.int32)
    positions = np.sort(_noise(most) % np.uint64(count)).astype(np.int32)
    return positions[np.diff(positions, prepend=-1) > 0]


@functools.lru_cache(maxsize=256)
def shuffled(count: int, most: int) -> NDArray[np.int32]:
    """The same positions, in no order."""
    positions = spread(count, most)
    return positions.take(_noise(len(positions)).argsort())


def some_groups(groups: Groups, among: NDArray[np.bool_], rows: int, *, least: int = 1) -> NDArray[np.bool_]:
    """Choose among some groups until they hold about so many rows."""
    candidates = np.flatnonzero(among)
    order = candidates[shuffled(len(candidates), 4 * rows)]
    chosen = np.zeros(groups.count, np.bool_)
    chosen[order[: max(least, int(np.searchsorted(np.cumsum(groups.sizes[order]), rows)) + 1)]] = True
    return chosen
