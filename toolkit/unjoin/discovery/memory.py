"""A relation whose rows are all in memory, as integer codes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery import tries
from unjoin.discovery.countable import Countable, Sides
from unjoin.discovery.counts import Frequencies, Profile, Repeats, Shapes, Violations
from unjoin.discovery.groups import Groups, labelled, numbered, roomy, shapes_of
from unjoin.discovery.limits import Limits
from unjoin.discovery.scatter import spread
from unjoin.engines.coded import CodedColumn, CodedTable, Codes
from unjoin.theory.dependencies import Columns

_GLANCES = (16, 2048)
"""Rows looked at first, which refute most false FDs."""
_MANY_COLUMNS = 32
_CELLS_AT_ONCE = 1 << 15
_KEPT_ROWS = 1 << 18
"""In all the groupings that one relation remembers. A small table is asked for the same ones again and again."""
_COLUMNS_OF_A_GROUPING = 12
"""A long table remembers its latest grouping, and one more for so many columns."""
_ROWS_OF_A_KEPT_GROUP = 3
"""On average. Such a column's grouping is always remembered, since it then takes no more room than the column."""


class MemoryRelation(Countable):
    """A `Relation` that is its own sample. A projection or selection keeps its table's codes and dictionaries."""

    def __init__(self, columns: tuple[CodedColumn, ...], codes: Codes, *, dense: bool = False) -> None:
        self.columns = columns
        self.codes = codes
        self.names = tuple(column.name for column in columns)
        self.rows = int(codes.shape[1])
        self._dense = dense
        """Whether each column uses all of its dictionary."""
        self._bounds = [len(column.dictionary) for column in columns]
        self._distinct = {frozenset([column]): bound for column, bound in enumerate(self._bounds) if dense}
        self._groups: dict[frozenset[int], Groups] = {}
        self._repeating = {
            frozenset([column]): Groups(codes[column], bound)
            for column, bound in enumerate(self._bounds)
            if dense and 0 < bound <= self.rows // _ROWS_OF_A_KEPT_GROUP
        }
        self._determines: dict[frozenset[int], dict[int, bool]] = {}
        self._pairs: dict[int, int] = {}

    @classmethod
    def of(cls, table: CodedTable) -> "MemoryRelation":
        return cls(table.columns, table.codes, dense=True)

    @cached_property
    def profiles(self) -> Sequence[Profile]:
        return [Profile(own.name, len(own.dictionary), own.null >= 0, own.dictionary) for own in self.columns]

    def groups(self, columns: Iterable[int]) -> Groups:
        key = frozenset(columns)
        if (groups := self._repeating.get(key) or self._groups.get(key)) is None:
            groups = self._grouped(key)
            if len(self._groups) > max(_KEPT_ROWS // max(self.rows, 256), len(self.names) // _COLUMNS_OF_A_GROUPING):
                del self._groups[next(iter(self._groups))]
            self._groups[key] = groups
        return groups

    def _grouped(self, columns: frozenset[int]) -> Groups:
        order = sorted((c for c in columns if self._bounds[c] > 1), key=lambda c: (-self._bounds[c], c))
        digits = [(self.codes[column], self._bounds[column]) for column in order]
        if not digits:
            return Groups(np.zeros(self.rows, np.int32), min(self.rows, 1))
        if self._dense and (len(digits) == 1 or digits[0][1] == self.rows):
            return Groups(*digits[0])
        checked = 2 * len(order)
        while True:
            fitting, bound = 1, digits[0][1]
            while fitting < len(digits) and (fitting == 1 or bound * digits[fitting][1] <= roomy(self.rows)):
                bound *= digits[fitting][1]
                fitting += 1
            groups = numbered(*labelled(digits[:fitting]))
            if fitting == len(digits) or groups.count == self.rows:
                return groups
            order = order[fitting - len(digits) :]
            if 2 * len(order) <= checked:  # a look at every step would take the square of the width
                constant, checked = set(self.constant_in(groups, order)), len(order)
                if not (order := [column for column in order if column not in constant]):
                    return groups
            digits = [(groups.of_row, groups.count), *((self.codes[c], self._bounds[c]) for c in order)]

    def constant_in(self, groups: Groups, columns: Sequence[int]) -> list[int]:
        """Those of some columns that have one value in each group. A few rows refute most."""
        left, leaders = np.array(columns, np.intp), groups.leaders
        if len(left) * self.rows <= _CELLS_AT_ONCE:
            own = self.codes.take(left, axis=0)
            return list(left[(own == own.take(leaders, axis=1)).all(axis=1)].tolist())
        if len(left) > _MANY_COLUMNS:
            unusual = self._unusual_rows[left]
            left = left[self.codes[left, unusual] == self.codes[left, leaders[unusual]]]
        followers = np.flatnonzero(leaders != np.arange(self.rows, dtype=np.int32))
        for most in _GLANCES:
            glanced = followers[:: len(followers) // most + 1]
            left = left[(self.codes[left[:, None], glanced] == self.codes[left[:, None], leaders[glanced]]).all(axis=1)]
            if len(glanced) == len(followers) or not len(left):
                return list(left.tolist())
        rows = followers if 2 * len(followers) < self.rows else slice(None)
        theirs = leaders[rows].astype(np.intp)
        return [c for c in left.tolist() if np.array_equal(self.codes[c][rows], self.codes[c].take(theirs))]

    @cached_property
    def _unusual_rows(self) -> NDArray[np.intp]:
        """For each column, an early row that differs from the first. A glance at a sparse column sees only NULLs."""
        return np.asarray((self.codes[:, :_CELLS_AT_ONCE] != self.codes[:, :1]).argmax(axis=1))

    def distinct(self, columns: Iterable[int]) -> int:
        key = frozenset(columns)
        if key not in self._distinct:
            self._distinct[key] = self.groups(key).count
        return self._distinct[key]

    def agreeing_pairs(self, column: int) -> int:
        if column not in self._pairs:
            sizes = self.groups([column]).sizes
            self._pairs[column] = int(sizes @ sizes) - self.rows
        return self._pairs[column]

    def commonest(self, column: int) -> int:
        return int(self.groups([column]).sizes.max(initial=0))

    def determined(self, lhs: Iterable[int], columns: Sequence[int]) -> list[int]:
        left = frozenset(lhs)
        known = self._determines.setdefault(left, {})
        if asked := [column for column in columns if column not in known]:
            groups = self.groups(left)
            possible = [c for c in asked if not self._dense or self._bounds[c] <= groups.count]
            constant = asked if groups.count == self.rows else self.constant_in(groups, possible)
            known |= dict.fromkeys(asked, False) | dict.fromkeys(constant, True)
        return [column for column in columns if known[column]]

    def project(self, columns: Iterable[int], key: Iterable[int] | None = None) -> "MemoryRelation":
        kept = sorted(columns)
        groups = self.groups(kept if key is None else key)
        if groups.count == self.rows:
            codes = self.codes if kept == list(range(len(self.names))) else self.codes[kept]
        else:
            rows = np.sort(groups.first_rows).astype(np.intp)
            codes = np.empty((len(kept), len(rows)), np.int32)
            for own, column in zip(codes, kept, strict=True):
                self.codes[column].take(rows, out=own, mode="clip")  # the default mode copies twice
        return MemoryRelation(tuple(self.columns[i] for i in kept), codes, dense=self._dense)

    def only(self, columns: Iterable[int]) -> "MemoryRelation":
        kept = sorted(columns)
        return MemoryRelation(tuple(self.columns[i] for i in kept), self.codes.take(kept, axis=0), dense=self._dense)

    def tally(
        self, columns: Iterable[int], most: int | None = None, weights: NDArray[np.intp] | None = None
    ) -> "Weighted":
        """`weights` are the rows that each row stands for."""
        kept = sorted(columns)
        groups = self.groups(kept) if weights is None else replace(self.groups(kept), weights=weights)
        order = np.lexsort((groups.first_rows, -groups.sizes))[:most] if most else slice(None)
        codes = np.stack([self.codes[column].take(groups.first_rows[order]) for column in kept])
        rows = MemoryRelation(tuple(self.columns[i] for i in kept), codes, dense=self._dense and not most)
        return rows, groups.sizes[order]

    def null_rows(self, columns: Iterable[int]) -> int:
        nulls = {column: self.columns[column].null for column in columns}
        if min(nulls.values(), default=0) < 0:
            return 0
        rows = np.ones(self.rows, np.bool_)
        for column, null in nulls.items():
            rows &= self.codes[column] == null
        return int(np.count_nonzero(rows))

    def is_exact(self, columns: Iterable[int]) -> bool:
        return all(self.columns[column].exact for column in columns)

    def known(self, columns: Iterable[int], groups: Groups) -> NDArray[np.bool_]:
        """Which of some columns' groups have no NULL in them."""
        known = np.ones(groups.count, np.bool_)
        for column in columns:
            if (null := self.columns[column].null) >= 0:
                known &= self.codes[column][groups.first_rows] != null
        return known

    def repeats(
        self, lhs: Iterable[int], determined: Sequence[int] = (), weights: NDArray[np.intp] | None = None
    ) -> Repeats:
        """`weights` are the rows that each row stands for."""
        left = sorted(lhs)
        groups = self.groups(left) if weights is None else replace(self.groups(left), weights=weights)
        known = self.known(left, groups)
        leaders, sizes = groups.first_rows[known], groups.sizes[known]

        def rows_with(pools: Groups) -> NDArray[Any]:
            return np.bincount(pools.of_row, sizes)[pools.of_row]

        def frequencies(given: Groups | None) -> Iterator[Frequencies]:
            among, repeats = rows_with(given) if given else sizes.sum(), sizes - 1
            for column in determined:
                own = Groups(self.codes[column][leaders], self._bounds[column])
                yield Frequencies(rows_with(given.refined(own) if given else own) / among, repeats, repeats)

        parts = [(0, frequencies(None))]
        if len(left) > 1 and determined:
            values = self.only(left).take(leaders)
            shorter = (values.groups(set(range(len(left))) - {out}) for out in range(len(left)))
            parts += [(given.count, frequencies(given)) for given in shorter]
        return Repeats(len(sizes), int(np.count_nonzero(sizes > 1)), int(sizes[sizes > 1].sum()), parts)

    def shapes(self, lhs: Iterable[int], blocks: Iterable[Iterable[int]]) -> Shapes:
        groups = self.groups(lhs)
        return shapes_of(groups, [groups.refined(self.groups(block)) for block in blocks])

    def joined_rows(self, parts: Sequence[frozenset[int]], most: int) -> int:
        return tries.joined_rows(self.codes, parts, most)

    def forced_rows(self, parts: Sequence[frozenset[int]]) -> tuple[int, float]:
        whole = self.project(frozenset[int]().union(*parts))
        chances = np.ones(whole.rows)
        for part in parts:
            groups = whole.groups(whole.positions(self.named(part)))
            chances *= 1 - 1 / groups.sizes[groups.of_row]
        return int(np.count_nonzero(chances)), float(chances.sum())

    def conflicts(self, lhs: Iterable[int], rhs: int) -> "Conflicts":
        return Conflicts(self)

    def sample(self) -> "MemoryRelation":
        """A multiple of the root of all the rows, as with birthdays."""
        rows = spread(self.rows, max(4096, 16 * math.isqrt(self.rows)))
        return self if len(rows) == self.rows else self.take(rows)

    # Every row is at hand, so there are no others to ask.

    @property
    def held(self) -> "MemoryRelation":
        return self

    def covering(self, columns: Iterable[int]) -> "MemoryRelation":
        return self

    def boxes(self) -> "Sequence[MemoryRelation]":
        return [self]

    def widest_box(self) -> "MemoryRelation":
        return self

    def proved_counts(self, sets: Sequence[Columns]) -> dict[Columns, int]:
        return {}

    def unproved(self, fds: Iterable[Sides], limits: Limits) -> Iterator[Sides]:
        return iter(())

    def hold_against(self, fds: Sequence[Sides]) -> bool:
        return True

    def box_against(self, lhs: Iterable[int], blocks: Sequence[Sequence[int]]) -> None:
        return None

    def take(self, rows: NDArray[Any]) -> "MemoryRelation":
        """Some rows, by position."""
        return MemoryRelation(self.columns, self.codes.take(rows, axis=1))

    def row(self, row: int, columns: Iterable[int]) -> dict[str, Any]:
        """One row's values, for showing."""
        return {self.names[i]: self.columns[i].dictionary.values([int(self.codes[i, row])])[0] for i in columns}


Weighted = tuple[MemoryRelation, NDArray[np.intp]]
"""Some rows, and how many each stands for."""


@dataclass(frozen=True)
class Conflicts:
    shown: MemoryRelation
    weights: NDArray[np.intp] | None = None
    """How many rows each shown row stands for, if not one."""
    totals: Violations | None = None
    """The counts for all the groups, if only some are shown."""


def whole_groups(relation: MemoryRelation, groups: Groups, among: NDArray[np.bool_]) -> tuple[MemoryRelation, Groups]:
    """The rows of some whole groups, and those groups numbered afresh."""
    if among.all():
        return relation, groups
    rows = np.flatnonzero(among[groups.of_row])
    numbers = np.cumsum(among, dtype=np.int32) - 1
    return relation.take(rows), Groups(numbers[groups.of_row[rows]], int(among.sum()))
