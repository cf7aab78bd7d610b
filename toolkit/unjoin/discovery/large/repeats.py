"""The counts behind an FD's evidence, taken from all the rows of a large relation."""

from collections.abc import Callable, Sequence

import numpy as np
from sqlglot import exp

from unjoin import sql
from unjoin.discovery.counts import Frequencies, Repeats
from unjoin.discovery.large.store import Store
from unjoin.engines.base import Row
from unjoin.sql import total
from unjoin.theory.dependencies import Columns

_MOST_ARMS = 24


class RepeatsQuery:
    """SQL pools the groups whose values are equally frequent, so that few rows come back."""

    def __init__(self, store: Store, source: Callable[[Columns], exp.Expr], lhs: Columns) -> None:
        self._store, self._source, self._left = store, source, lhs
        self._name, self._size = map(store.grouping.spare, ("groups", "size"))

    def repeats(self, names: Sequence[str]) -> Repeats:
        left = self._left
        givens = [(), *(tuple(name for name in left if name != out) for out in left if len(left) > 1 and names)]
        arms = [(given, name) for given in givens for name in (None, *names)]
        found: list[list[Row]] = []
        for some in (arms[i : i + _MOST_ARMS] for i in range(0, len(arms), _MOST_ARMS)):
            columns = self._store.ordered({*left, *(name for _, name in some if name)})
            groups = self._store.grouping.known(self._source(columns), left, columns, {self._size: sql.count()})
            queries = [self._pooled(given, name) if name else self._totals(given) for given, name in some]
            found += self._store.together(queries, **{self._name: groups})
        answers = dict(zip(arms, found, strict=True))
        [(_, count, repeating, rows)] = [[int(n or 0) for n in row] for row in answers[(), None]]
        parts = [
            (int(answers[given, None][0][0]) if given else 0, [_frequencies(answers[given, name]) for name in names])
            for given in givens
        ]
        return Repeats(count, repeating, rows, parts)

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


def _frequencies(pools: list[Row]) -> Frequencies:
    rows, among, repeats, largest = np.array(pools, np.float64).reshape(-1, 4).T
    return Frequencies(rows / among, repeats, largest - 1)


def _numbers(*values: exp.Expr) -> exp.Select:
    return sql.select(*(sql.aliased(exp.cast(value, "bigint", copy=False), f"n{i}") for i, value in enumerate(values)))
