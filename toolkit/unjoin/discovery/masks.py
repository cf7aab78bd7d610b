"""Sets of columns as Python integers, of any width: bit c stands for column c."""

from collections.abc import Iterable, Sequence


def mask_of(columns: Iterable[int]) -> int:
    return sum(1 << int(column) for column in columns)


def members(mask: int) -> list[int]:
    columns = []
    while mask:
        lowest = mask & -mask
        columns.append(lowest.bit_length() - 1)
        mask ^= lowest
    return columns


def joined(masks: Iterable[int]) -> list[int]:
    """Merge the sets that overlap."""
    blocks: list[int] = []
    for mask in masks:
        merged = mask
        apart = []
        for block in blocks:
            if block & mask:
                merged |= block
            else:
                apart.append(block)
        blocks = [*apart, merged]
    return blocks


def meet(ours: Iterable[int], theirs: Sequence[int]) -> tuple[int, ...]:
    """The common refinement of two partitions."""
    return tuple(one & other for one in ours for other in theirs if one & other)


class SetIndex:
    """Sets indexed by column: bit `n` of `having[c]` says that `sets[n]` has column `c`."""

    def __init__(self, width: int) -> None:
        self.sets: list[int] = []
        self.having = [0] * width

    def add(self, columns: int) -> None:
        bit = 1 << len(self.sets)
        for column in members(columns):
            self.having[column] |= bit
        self.sets.append(columns)

    def avoiding(self, columns: int) -> int:
        """The sets that have none of some columns, as bits."""
        met = 0
        for column in members(columns):
            met |= self.having[column]
        return (1 << len(self.sets)) - 1 ^ met
