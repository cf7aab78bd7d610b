"""The counts behind an FD's evidence, taken from all the rows of a large relation."""

from collections.abc import Iterable, Sequence

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.evidence import Evidence, Repeats, repeats_of, surprise_of
from unjoin.discovery.large.relation import LargeRelation
from unjoin.discovery.relation import Groups
from unjoin.engines.base import Row
from unjoin.sql import total
from unjoin.theory.dependencies import Columns

_MOST_ARMS = 24


@repeats_of.register
def _repeats_of(relation: LargeRelation, lhs: Iterable[int], groups: Groups) -> Repeats:
    return _LargeRepeats(relation, lhs)


class _LargeRepeats(Repeats):
    """SQL pools the groups whose values are equally frequent, so that few rows come back."""

    def __init__(self, relation: LargeRelation, lhs: Iterable[int]) -> None:
        self.lhs = frozenset(lhs)
        self.values = relation.distinct(self.lhs)
        self._large, self._store, self._left = relation, relation.store, relation.named(self.lhs)
        self._name, self._size = map(self._store.grouping.spare, ("groups", "size"))

    def by_part(self, columns: Sequence[int]) -> list[tuple[int, list[float]]]:
        """It also takes the counts for `evidence`, in the same scan."""
        names, left = [self._large.names[column] for column in columns], self._left
        givens = [(), *(tuple(name for name in left if name != out) for out in left if len(left) > 1)]
        arms = [(given, name) for given in givens for name in (None, *names)]
        found: list[list[Row]] = []
        for some in (arms[i : i + _MOST_ARMS] for i in range(0, len(arms), _MOST_ARMS)):
            groups = self._groups({name for _, name in some if name})
            queries = [self._pooled(given, name) if name else self._totals(given) for given, name in some]
            found += self._store.together(queries, **{self._name: groups})
        answers = dict(zip(arms, found, strict=True))
        [(_, self.count, self._repeating, self._rows)] = [[int(n or 0) for n in row] for row in answers[(), None]]
        return [
            (int(answers[given, None][0][0]) if given else 0, [self._bits(answers[given, n], given) for n in names])
            for given in givens
        ]

    def evidence(self, width: int, surprise: float) -> Evidence:
        return Evidence(self._large.rows, self._repeating, self._rows, (self._rows - self._repeating) * width, surprise)

    def _bits(self, pools: list[Row], given: Columns) -> float:
        if self.count < 2 or not pools:
            return 0.0
        rows, among, repeats, largest = np.array(pools, np.float64).T
        return surprise_of(repeats, rows / among, None if given else largest - 1)

    def _groups(self, names: set[str]) -> exp.Select:
        """Each group without a NULL, with its size and some columns that it determines."""
        columns = self._store.ordered(names.union(self._left))
        groups = self._store.grouping.grouped(
            self._large.source(columns), columns, sql.aliased(sql.count(), self._size)
        )
        return groups.where(sql.all_of(sql.is_null(sql.column(name, "t")).not_() for name in self._left))

    def _totals(self, given: Columns) -> exp.Select:
        """The values of `given`, the groups, those that repeat, and the rows in those."""
        size = sql.column(self._size, "t")
        repeating = (exp.Sum(this=exp.case().when(size > 1, value)) for value in (sql.literal(1), size))
        totals = (sql.aliased(value, f"c{i}") for i, value in enumerate([sql.count(), *repeating]))
        values = self._store.grouping.grouped(sql.table(self._name, "t"), given, *totals, keep=())
        return _numbers(sql.count(), *(total(f"c{i}", "v") for i in range(3))).from_(sql.subquery(values, "v"))

    def _pooled(self, given: Columns, name: str) -> exp.Select:
        """By a value's rows and the rows that it is among: the repeats with such a value, and the largest group."""
        grouping = self._store.grouping
        own, among, repeats, largest = map(grouping.spare, ("own", "among", "repeats", "largest"))
        values = grouping.grouped(
            sql.table(self._name, "t"),
            (*given, name),
            sql.aliased(total(self._size, "t"), own),
            sql.aliased(total(self._size, "t") - sql.count(), repeats),
            sql.aliased(exp.Max(this=sql.column(self._size, "t")), largest),
            keep=given,
        )
        if given:
            rows: exp.Expr = exp.Window(this=total(own, "t"), partition_by=grouping.identities(given, "t"))
        else:
            rows = sql.select(total(self._size, "a")).from_(sql.table(self._name, "a")).subquery()
        placed = sql.select(*(sql.column(n, "t") for n in (own, repeats, largest)), sql.aliased(rows, among))
        by = [sql.column(own, "v"), sql.column(among, "v")]
        pools = _numbers(*by, total(repeats, "v"), exp.Max(this=sql.column(largest, "v")))
        placed = placed.from_(sql.subquery(values, "t"), copy=False)
        return pools.from_(sql.subquery(placed, "v"), copy=False).group_by(*by, copy=False)


def _numbers(*values: exp.Expr) -> exp.Select:
    return sql.select(*(sql.aliased(exp.cast(value, "bigint", copy=False), f"n{i}") for i, value in enumerate(values)))
