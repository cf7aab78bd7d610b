"""Counts the rows that break an FD, and judges whether it is a near miss.

The measure is mu+ (Parciak et al. 2024): one less the chance that two rows of a group differ on the right side, over
the chance that any two rows do. A raw error would favour left sides that are nearly keys and right sides that are
nearly constant. Rows with NULL on the left are left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.columns.shapes import Shape, shape_of
from unjoin.discovery.counts import Violations
from unjoin.discovery.evidence import collision_chance
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.schema import Kind
from unjoin.theory.dependencies import FD, Columns

MOST_ERROR = 0.08
LEAST_AGREEING = 8
_LEAST_MU = 0.85
_LEAST_MU_OF_ONE_ROW = 0.7
"""In a small table one odd value is enough to bring mu+ down."""
_LEAST_MU_WITH_TYPOS = 0.2
"""Typing errors in a nearly constant column make up most of its spread, and so keep mu+ low."""
_SHOWN = 5


@dataclass(frozen=True)
class Conflict:
    """A value of the left side that has more than one value on the right."""

    lhs: Mapping[str, Any]
    usual: Any
    usual_rows: int
    others: tuple[tuple[Any, int], ...]
    """The most frequent other values, each with its number of rows."""
    offending_row: Mapping[str, Any]
    """A row with the first of those: the FD's columns, and the table's first few, by which to find it."""


@dataclass(frozen=True)
class NearFD:
    lhs: Columns
    rhs: str
    mu: float
    error: float
    """`rows`, as a share of the rows that have a left side in common with another."""
    rows: int
    """The fewest rows to change for the FD to hold."""
    groups: int
    """The values of the left side that are in conflict."""
    suspicious: bool
    """Whether the exceptions look like mistakes, rather than the normal spread of a strong correlation."""
    conflicts: tuple[Conflict, ...]
    """A few of the conflicts, the clearest first."""

    @property
    def dependency(self) -> FD:
        return FD(self.lhs, (self.rhs,))


class Tally:
    """One FD's exceptions. Their share is counted on all the rows, and their look is judged on those shown."""

    def __init__(self, whole: Relation, lhs: tuple[int, ...], rhs: int) -> None:
        conflicts = whole.conflicts(lhs, rhs)
        relation, weights = conflicts.shown, conflicts.weights
        self.relation, self.lhs, self.rhs, self._weights = relation, lhs, rhs, weights
        groups = replace(relation.groups(lhs), weights=weights)
        counted = (groups.sizes > 1) & relation.known(lhs, groups)
        cells = replace(groups.refined(relation.groups([rhs])), weights=weights)
        self._sizes, self._group_of = cells.sizes, groups.of_row[cells.first_rows]
        self._values = relation.codes[rhs][cells.first_rows]
        self._largest = np.zeros(groups.count, np.intp)
        np.maximum.at(self._largest, self._group_of, cells.sizes)
        self._wrong = wrong = (groups.sizes - self._largest) * counted
        self._in_conflict = groups.first_rows[wrong > 0], wrong[wrong > 0] / groups.sizes[wrong > 0]
        tested = groups.sizes[counted]
        self.rows, self.pairs = int(wrong.sum()), int(tested.sum()) - len(tested)
        squares = np.bincount(self._group_of, cells.sizes.astype(np.float64) ** 2, groups.count)[counted]
        self._totals = totals = conflicts.totals or Violations(
            self.rows, int(np.count_nonzero(wrong)), int(tested.sum()), len(tested), (tested - squares / tested).sum()
        )
        self.error = totals.rows / max(totals.tested_rows, 1)
        within = float(totals.differing) / max(totals.tested_rows - totals.tested_groups, 1)
        self.mu = round(max(0.0, 1 - within / (1 - collision_chance(whole, rhs))), 6)
        filled = counted[self._group_of] & (self._values != relation.columns[rhs].null) & (cells.sizes > 1)
        self._agreeing = cells.sizes[filled] - 1

    @property
    def is_near_miss(self) -> bool:
        """Agreement on NULL is no evidence, and neither is one large group."""
        supported = len(self._agreeing) > 1 and self._agreeing.sum() >= max(LEAST_AGREEING, 4 * self.rows)
        if not (supported and self.rows and (self.error <= MOST_ERROR or self.rows == 1)):
            return False
        if self.rows == 1 and self.mu >= _LEAST_MU_OF_ONE_ROW and self._strays(most=1) and self._is_outvoted:
            return True
        return self.mu >= _LEAST_MU or (self.mu >= _LEAST_MU_WITH_TYPOS and self.rows >= 5 and self._are_typos())

    @property
    def suspicious(self) -> bool:
        if not self._is_outvoted:
            return False
        if any(
            shape_of(self.relation.profiles[column], Kind.ANY) in (Shape.PROSE, Shape.NESTED) for column in self.lhs
        ):
            return self._are_typos()
        return self.mu >= 0.99 or self._are_typos() or (self.mu >= 0.975 and self._strays(most=self.rows) >= 0.9)

    @property
    def _is_outvoted(self) -> bool:
        """Whether the usual value has a clear majority in some conflict."""
        return bool(self._in_conflict[1].min() <= 1 / 3)

    def _are_typos(self) -> bool:
        """Whether most exceptions are lone strays. Where mu+ is low, they must be texts, and not all the same."""
        spellings = np.unique(self._values[self._stray & (self._wrong[self._group_of] > 0)])[:2]
        texts = [type(value) for value in self.relation.columns[self.rhs].dictionary.values(spellings)] == [str, str]
        return self.pairs > 20 and (self.mu >= _LEAST_MU or texts) and self._strays(most=2) >= 0.8

    def _strays(self, most: int) -> float:
        """The share of the exceptions whose value is a stray, and is in at most so many rows of its group."""
        stray = self._stray & (self._sizes <= most)
        strays = np.bincount(self._group_of[stray], self._sizes[stray], len(self._wrong))
        return float(np.minimum(strays, self._wrong).sum() / self.rows)

    @cached_property
    def _stray(self) -> NDArray[np.bool_]:
        """For each value in each group, whether it is the usual value of no group."""
        column, group_of = self.relation.columns[self.rhs], self._group_of
        leads = self._sizes == self._largest[group_of]
        outright = leads & (np.bincount(group_of[leads]) == 1)[group_of] & (self._sizes > 1)
        usual = np.zeros(len(column.dictionary), np.bool_)
        usual[self._values[outright]] = True
        return np.asarray(~usual[self._values] & (self._values != column.null))

    def described(self) -> NearFD:
        relation = self.relation
        leaders, shares = self._in_conflict
        contenders = np.flatnonzero(shares <= np.sort(shares)[:_SHOWN][-1])
        spelled = [relation.columns[i].dictionary.values(relation.codes[i][leaders[contenders]]) for i in self.lhs]
        ranked = sorted(zip(shares[contenders], map(str, zip(*spelled, strict=True)), leaders[contenders], strict=True))
        conflicts = tuple(self._conflict(int(leader)) for *_, leader in ranked[:_SHOWN])
        names = relation.named(self.lhs), relation.names[self.rhs]
        return NearFD(*names, self.mu, self.error, self._totals.rows, self._totals.groups, self.suspicious, conflicts)

    def _conflict(self, leader: int) -> Conflict:
        relation, column = self.relation, self.relation.columns[self.rhs]
        rows = _rows_like(relation, leader, self.lhs)
        codes, first, counts = np.unique(relation.codes[self.rhs][rows], return_index=True, return_counts=True)
        if self._weights is not None:
            counts = np.bincount(relation.codes[self.rhs][rows], self._weights[rows])[codes].astype(np.intp)
        found = zip(column.dictionary.values(codes), counts.tolist(), rows[first].tolist(), strict=True)
        usual, *others = sorted(found, key=lambda entry: (-entry[1], str(entry[0])))
        return Conflict(
            relation.row(leader, sorted(self.lhs)),
            *usual[:2],
            others=tuple(other[:2] for other in others[:_SHOWN]),
            offending_row=relation.row(
                others[0][2], sorted({*range(len(relation.names))[:_SHOWN], *self.lhs, self.rhs})
            ),
        )


def _rows_like(relation: MemoryRelation, row: int, columns: Sequence[int]) -> NDArray[np.intp]:
    """The rows that agree with one on some columns."""
    rows = np.flatnonzero(relation.codes[columns[0]] == relation.codes[columns[0], row])
    for column in columns[1:]:
        rows = rows[relation.codes[column][rows] == relation.codes[column, row]]
    return rows
