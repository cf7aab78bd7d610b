"""Which rows of a large table to read. Digests of values choose them, so every run and row order gives the same."""

import itertools
from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.large.store import Names, Store
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.scatter import spread
from unjoin.theory.dependencies import Columns

_MOST_ROWS = 1 << 16
_MOST_CELLS = 1 << 22
_SCATTERED_ROWS = 8192
_ROWS_PER_COLUMN = 1024
_FEW_VALUES = 64
"""Scattered rows are enough to fill the groups of a column that has no more."""
_LEAST_GROUPS = 4
_SEEDS = 128
_PAIRED_COLUMNS = 10
_LIKELY_CONDITIONS = 16
"""So many nearly always keep a box small, and an engine plans many more in the square of their number."""


def among(digest: exp.Expr, values: Iterable[int]) -> exp.Expr:
    literals = [sql.literal(value) for value in sorted(set(values))]
    return exp.In(this=digest, expressions=literals) if literals else exp.false()


@dataclass(frozen=True)
class Drawn:
    relation: MemoryRelation
    digests: NDArray[np.intp]
    """Of each row, by which a query can name it."""
    cells: NDArray[np.intp] | None = None
    """The digest of each value, by column and row, where a scan to find them would cost more than reading them."""

    def only(self, columns: Sequence[int]) -> "Drawn":
        return Drawn(self.relation.only(columns), self.digests, None if self.cells is None else self.cells[[*columns]])


@dataclass(frozen=True)
class Sampler:
    """Draws from the distinct rows of some columns, which those in `identifying` tell apart."""

    store: Store
    names: Columns
    identifying: Names

    @cached_property
    def most_rows(self) -> int:
        return self.store.sample_rows(self.names, min(_MOST_CELLS // len(self.names), _MOST_ROWS))

    def row_digest(self) -> exp.Expr:
        return self.store.digest(self.identifying)

    def draw(self, where: exp.Expr, most: int, *, with_cells: bool = False) -> Drawn:
        """The distinct rows that meet a condition, in the order of their digests."""
        store, grouping = self.store, self.store.grouping
        values = [self.row_digest(), *(self._cell_digests() if with_cells else ())]
        numbers = [grouping.spare(f"digest_{i}") for i in range(len(values))]
        totals = (sql.aliased(exp.Min(this=value), number) for value, number in zip(values, numbers, strict=True))
        rows = grouping.grouped(store.chosen(where, self.identifying.union(self.names)), self.names, *totals)
        query = sql.ordered(rows, [sql.name(numbers[0])]).limit(most, copy=False)
        relation, [digests, *cells] = store.read_with(numbers, self.names, query)
        return Drawn(relation, digests, np.array(cells) if with_cells else None)

    def _cell_digests(self) -> list[exp.Expr]:
        return [self.store.digest([name]) for name in self.names]

    def named(self, digests: Collection[int]) -> Drawn:
        return self.draw(among(self.row_digest(), digests), 2 * len(digests))

    def general(self, others: Iterable[exp.Expr] = ()) -> Drawn:
        """Scattered rows, some groups of each column, and the rows that meet some other conditions.

        Scattered rows alone would never show two lines of one order among millions.
        """
        store, rows = self.store, self.store.distinct(self.identifying)
        scattered = min(_SCATTERED_ROWS, self.most_rows // 2)
        grouped = [name for name in self.names if _FEW_VALUES < store.distinct([name]) < rows]
        each = min(_ROWS_PER_COLUMN, (self.most_rows - scattered) // max(1, len(grouped)))
        choices = [
            store.by_chance(self.identifying, scattered / rows),
            *(self._groups([name], each) for name in grouped),
        ]
        drawn = self.draw(sql.any_of([*choices, *others]), 2 * self.most_rows, with_cells=store.engine.shares_scans)
        return drawn if drawn.relation.rows else self.draw(exp.true(), self.most_rows)

    def groups(self, lhs: Names, rhs: Names) -> MemoryRelation:
        """Some groups of a left side, in only the columns of an FD. A wide table is asked for many."""
        where = self._groups(lhs, min(2 * _ROWS_PER_COLUMN, self.most_rows))
        return replace(self, names=self.store.ordered(lhs | rhs)).draw(where, self.most_rows).relation

    def _groups(self, lhs: Collection[str], wanted: int) -> exp.Expr:
        """About so many rows, in whole groups if those are small, or else thinned."""
        share = wanted / self.store.distinct(self.identifying)
        whole = min(1.0, max(share, _LEAST_GROUPS / self.store.distinct(lhs)))
        return self.thinned(self.store.by_chance(lhs, whole), share / whole)

    def thinned(self, groups: exp.Expr, share: float) -> exp.Expr:
        """A share of the rows in some groups."""
        return sql.all_of([groups, self.store.by_chance(self.identifying, share)])

    def seeds(self, drawn: Drawn) -> list[tuple[int, int]]:
        """Pairs of drawn rows that share a group of some column, or of two. If that is a product, their box is one."""
        columns = sorted(range(len(self.names)), key=lambda column: -self.store.distinct([self.names[column]]))
        found = []
        for side in [*zip(columns), *itertools.combinations(columns[:_PAIRED_COLUMNS], 2)][:_SEEDS]:
            leaders = drawn.relation.groups(side).leaders
            rows = np.flatnonzero(leaders != np.arange(len(leaders)))
            rows = rows[spread(len(rows), 8 if len(side) == 1 else 2)]
            found.append(list(zip(drawn.digests[leaders[rows]].tolist(), drawn.digests[rows].tolist(), strict=True)))
        in_turn = (pair for turn in itertools.zip_longest(*found) for pair in turn if pair)
        return list(dict.fromkeys(in_turn))[:_SEEDS]

    def box(self, pairs: Sequence[tuple[int, int]], drawn: Drawn | None = None) -> MemoryRelation:
        """Every row made only of values from some pairs of rows: as many of the first pairs as there is room for.

        Conditions on single columns keep every MVD of the table, so a row that such a sample lacks is really missing.
        """
        store, found = self.store, self._with_cells({row for pair in pairs for row in pair}, drawn)
        finest_first = sorted(enumerate(self.names, 1), key=lambda each: -store.distinct([each[1]]))
        most_conditions = _LIKELY_CONDITIONS
        while True:
            wanted = {row for pair in pairs for row in pair}
            rows = [row for row in found if row[0] in wanted]
            chosen = ((name, {row[i] for row in rows}) for i, name in finest_first)
            narrowing = [(name, values) for name, values in chosen if len(values) < store.distinct([name])]
            inside = sql.all_of(among(store.digest([name]), values) for name, values in narrowing[:most_conditions])
            is_whole = len(narrowing) <= most_conditions
            most = store.rows if is_whole and len(pairs) <= 1 else self.most_rows
            box = self.draw(inside, most + 1).relation
            if box.rows <= most:
                return box
            if is_whole:
                pairs = pairs[: max(1, len(pairs) // 4)]
            most_conditions = len(self.names)

    def _with_cells(self, rows: Set[int], drawn: Drawn | None) -> Sequence[Sequence[int]]:
        """The digests of some rows, each followed by those of its values."""
        if drawn and drawn.cells is not None and rows <= set(drawn.digests.tolist()):
            return list(np.vstack([drawn.digests, drawn.cells]).T[np.isin(drawn.digests, [*rows])].tolist())
        digests = sql.rows_of(
            self.store.source(), among(self.row_digest(), rows), self.row_digest(), *self._cell_digests()
        )
        return self.store.query(digests.distinct(copy=False))
