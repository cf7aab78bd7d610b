"""The counts behind an FD's evidence, taken from all the rows of a large relation."""

from collections.abc import Callable, Iterable, Sequence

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
        self._name = store.grouping.spare("groups")

    def repeats(self, names: Sequence[str]) -> Repeats:
        left = self._left
        givens = [(), *(tuple(name for name in left if name != out) for out in left if len(left) > 1 and names)]
        arms = [(given, name) for given in givens for name in (None, *names)]
        found: list[list[Row]] = []
        for some in (arms[i : i + _MOST_ARMS] for i in range(0, len(arms), _MOST_ARMS)):
            columns = self._store.ordered({*left, *(name for _, name in some if name)})
            queries = [self._pooled(given, name) if name else self._totals(given) for given, name in some]
            found += self._store.together(queries, **{self._name: self._groups(columns)})
        answers = dict(zip(arms, found, strict=True))
        [(_, count, repeating, rows)] = [[int(n or 0) for n in row] for row in answers[(), None]]
        parts = [
            (int(answers[given, None][0][0]) if given else 0, [_frequencies(answers[given, name]) for name in names])
            for given in givens
        ]
        return Repeats(count, repeating, rows, parts)

    def _groups(self, names: Columns) -> exp.Select:
        """The size of each group, with the terms of its identity in place of its values.

        Every arm then needs the same grouping, which Spark does once. A value would be an aggregate that some drop.
        """
        terms = {alias: term for name in names for alias, term in self._terms(name).items()}
        is_known = sql.all_of(sql.not_null(sql.column(name, "t")) for name in self._left)
        groups = sql.rows_of(self._source(names), is_known, *sql.items(terms | {"size": sql.count()}))
        return _by(groups, [term.copy() for term in terms.values()])

    def _terms(self, name: str) -> dict[str, exp.Expr]:
        number = self._store.names.index(name)
        return {f"c{number}_{i}": term for i, term in enumerate(self._store.grouping.identities([name], "t"))}

    def _identity(self, names: Iterable[str]) -> list[exp.Expr]:
        """Of some columns in the groups."""
        return [sql.column(alias, "t") for name in names for alias in self._terms(name)]

    def _totals(self, given: Columns) -> exp.Select:
        """The values of `given`, the groups, those that repeat, and the rows in those."""
        size = sql.column("size", "t")
        repeating = (exp.Sum(this=exp.case().when(size > 1, value)) for value in (sql.literal(1), size))
        totals = (sql.aliased(value, f"c{i}") for i, value in enumerate([sql.count(), *repeating]))
        values = _by(sql.rows_of(sql.table(self._name, "t"), None, *totals), self._identity(given))
        return _numbers(sql.count(), *(total(f"c{i}", "v") for i in range(3))).from_(sql.subquery(values, "v"))

    def _pooled(self, given: Columns, name: str) -> exp.Select:
        """By a value's rows and the rows that it is among: the repeats with such a value, and the largest group."""
        totals = {
            "own": total("size", "t"),
            "repeats": total("size", "t") - sql.count(),
            "largest": exp.Max(this=sql.column("size", "t")),
        }
        values = sql.rows_of(sql.table(self._name, "t"), None, *self._identity(given), *sql.items(totals))
        if given:
            rows: exp.Expr = exp.Window(this=total("own", "t"), partition_by=self._identity(given))
        else:
            rows = sql.select(total("size", "a")).from_(sql.table(self._name, "a")).subquery()
        source = sql.subquery(_by(values, self._identity([*given, name])), "t")
        placed = sql.rows_of(source, None, *(sql.column(n, "t") for n in totals), sql.aliased(rows, "among"))
        by = [sql.column("own", "v"), sql.column("among", "v")]
        pools = _numbers(*by, total("repeats", "v"), exp.Max(this=sql.column("largest", "v")))
        return pools.from_(sql.subquery(placed, "v"), copy=False).group_by(*by, copy=False)


def _by(query: exp.Select, terms: Sequence[exp.Expr]) -> exp.Select:
    return query.group_by(*terms, copy=False) if terms else query


def _frequencies(pools: list[Row]) -> Frequencies:
    rows, among, repeats, largest = np.array(pools, np.float64).reshape(-1, 4).T
    return Frequencies(rows / among, repeats, largest - 1)


def _numbers(*values: exp.Expr) -> exp.Select:
    return sql.select(*(sql.aliased(exp.cast(value, "bigint", copy=False), f"n{i}") for i, value in enumerate(values)))
