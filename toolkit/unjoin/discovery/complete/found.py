"""The result of a complete search: perhaps millions of FDs or keys, held as bits until they are asked for."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.complete import bitsets
from unjoin.discovery.complete.bitsets import Sets
from unjoin.discovery.complete.hitting import ROW
from unjoin.theory.dependencies import FD, Key, spell

Item = TypeVar("Item", FD, Key)

_BATCH = 1 << 14


class Found(Sequence[Item]):
    """Minimal FDs, each with one column on the right, or minimal keys.

    They come in the table's order of right sides, then smallest first, then in the table's order of columns.
    """

    def __init__(
        self,
        names: Sequence[str],
        bits: NDArray[np.intp],
        left_sides: Mapping[int, Sets],
        complete_up_to: int | None = None,
        unsearched: str | None = None,
    ) -> None:
        """`left_sides` maps each right side, in order, to sets in which column c is bit `bits[c]`."""
        self._names = tuple(names)
        self._bits = bits
        self._left_sides = dict(left_sides)
        self._right_sides = list(left_sides)
        self._starts = list(accumulate(map(len, left_sides.values()), initial=0))
        self._sorted: set[int] = set()
        self._complete_up_to = complete_up_to
        self._unsearched = unsearched

    @property
    def complete(self) -> bool:
        return self._unsearched is None

    @property
    def unsearched(self) -> str | None:
        """What a search that was cut short left, and why."""
        return self._unsearched

    @property
    def complete_up_to(self) -> int | None:
        """If the search was cut short, the size up to which no left side is missing: -1 if there is none."""
        return self._complete_up_to

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Item, ...]: ...
    def __getitem__(self, index: int | slice) -> Item | tuple[Item, ...]:
        if isinstance(index, slice):
            return tuple(self[position] for position in range(len(self))[index])
        position = range(len(self))[index]
        part = bisect_right(self._starts, position) - 1
        rhs, offset = self._right_sides[part], position - self._starts[part]
        (lhs,) = _labelled(self._members(self._ordered(rhs)[offset : offset + 1]), self._names)
        return self._item(lhs, rhs)

    def __iter__(self) -> Iterator[Item]:
        for members, rhs in self._batches():
            for lhs in _labelled(members, self._names):
                yield self._item(lhs, rhs)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Found | tuple):
            return NotImplemented
        return len(self) == len(other) and all(ours == theirs for ours, theirs in zip(self, other, strict=True))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        shown = [*map(str, self[:3]), *["..."] * (len(self) > 3)]
        return f"<{len(self):,} found{'' if self.complete else ', cut short'}: {'; '.join(shown) or 'none'}>"

    def masks(self) -> Iterator[tuple[int, int]]:
        """Each left side as a bit mask of column positions, with its right side's position, or `ROW` for a key."""
        for members, rhs in self._batches():
            packed = bitsets.pack(members)
            for lhs in packed.view(f"V{8 * packed.shape[1]}").ravel().tolist():
                yield int.from_bytes(lhs, "little"), rhs

    def to_document(self) -> list[Any]:
        return [
            lhs if rhs == ROW else {"lhs": lhs, "rhs": self._names[rhs]}
            for members, rhs in self._batches()
            for lhs in _labelled(members, self._names)
        ]

    def json_items(self) -> Iterator[str]:
        """The items of `to_document()`, each as one line of JSON."""
        quoted = [json.dumps(name) for name in self._names]
        for members, rhs in self._batches():
            before, after = ("[", "]") if rhs == ROW else ('{"lhs": [', f'], "rhs": {quoted[rhs]}}}')
            yield from [f"{before}{', '.join(lhs)}{after}" for lhs in _labelled(members, quoted)]

    def texts(self) -> Iterator[str]:
        """`str` of each item, with each name spelt only once."""
        spelt = [spell([name]) for name in self._names]
        for members, rhs in self._batches():
            if rhs == ROW:
                yield from (str(self._item(key, rhs)) for key in _labelled(members, self._names))
            else:
                yield from [f"{', '.join(lhs)} -> {spelt[rhs]}".lstrip() for lhs in _labelled(members, spelt)]

    def _item(self, lhs: list[str], rhs: int) -> Item:
        return cast(Item, Key(tuple(lhs)) if rhs == ROW else FD(tuple(lhs), (self._names[rhs],)))

    def _batches(self) -> Iterator[tuple[NDArray[np.bool_], int]]:
        for rhs in self._right_sides:
            sets = self._ordered(rhs)
            for start in range(0, len(sets), _BATCH):
                yield self._members(sets[start : start + _BATCH]), rhs

    def _members(self, sets: Sets) -> NDArray[np.bool_]:
        return bitsets.unpack(sets, len(self._names)).take(self._bits, axis=1)

    def _ordered(self, rhs: int) -> Sets:
        sets = self._left_sides[rhs]
        if rhs not in self._sorted and len(sets) > 1:
            batches = np.array_split(sets, len(sets) // _BATCH + 1)
            backwards: Sets = np.concatenate([bitsets.pack(self._members(batch)[:, ::-1]) for batch in batches])
            order = np.lexsort((*~backwards.view(np.uint64).T, bitsets.sizes(sets)))
            sets = self._left_sides[rhs] = sets.take(order, axis=0)
            self._sorted.add(rhs)
        return sets


def _labelled(members: NDArray[np.bool_], labels: Sequence[str]) -> Iterator[list[str]]:
    """For each row of flags, the labels of its columns."""
    flat = np.array(labels, object).take(np.flatnonzero(members) % max(len(labels), 1)).tolist()
    return (flat[start:end] for start, end in pairwise([0, *members.sum(axis=1).cumsum().tolist()]))
