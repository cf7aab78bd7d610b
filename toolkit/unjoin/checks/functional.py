"""Tests of FDs and keys: which groups of rows agree on the left side and should not differ, or not repeat."""

from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.sql import rows_of, total, with_
from unjoin.theory import FD, Key


class FunctionalTest:
    """An FD fails in a group with two right sides; a key, in a group with two rows."""

    def __init__(self, grouping: Grouping, dependency: FD | Key) -> None:
        self._grouping = grouping
        self._lhs = dependency.lhs if isinstance(dependency, FD) else dependency.columns
        self._is_key = isinstance(dependency, Key)
        self.columns = dependency.columns
        self._variants, self._failing, self._rows = map(grouping.spare, ("variants", "failing", "rows"))

    def _variants_query(self) -> exp.Select:
        source = sql.source(self._grouping.table, "t")
        return self._grouping.grouped(source, self.columns, sql.aliased(sql.count(), self._rows))

    def _failing_query(self, variants: exp.Expr, *totals: exp.Expr, keep: tuple[str, ...]) -> exp.Select:
        groups = self._grouping.grouped(variants, self._lhs, *totals, keep=keep)
        return self._grouping.having(groups, (total(self._rows, "v") if self._is_key else sql.count()) > 1)

    def failing_groups(self, most: int | None = None, variants: exp.Expr | None = None) -> exp.Select:
        """The left sides for which it fails, or the first few. `variants` is a table `v` that has them already."""
        variants = variants or sql.subquery(self._variants_query(), "v")
        groups = self._failing_query(variants, sql.aliased(sql.count(), self._rows), keep=self._lhs)
        return groups if most is None else self._grouping.first(groups, self._grouping.identities(self._lhs, "v"), most)

    def count(self) -> tuple[int, int, int]:
        """The failing groups, their rows, and the fewest rows that would have to change."""
        largest = sql.literal(1) if self._is_key else exp.Max(this=sql.column(self._rows, "v"))
        sizes = sql.aliased(total(self._rows, "v"), "n"), sql.aliased(largest, "kept")
        groups = self._failing_query(sql.subquery(self._variants_query(), "v"), *sizes, keep=())
        query = rows_of(sql.subquery(groups, "g"), None, sql.count(), total("n", "g"), total("kept", "g"))
        [(failing, rows, kept)] = self._grouping.engine.query(query)
        return int(failing), int(rows or 0), int((rows or 0) - (kept or 0))

    def query(self, most: int | None = None) -> exp.Select:
        """Each variant in a failing group, with its number of rows. Empty where the dependency holds."""
        grouping = self._grouping
        shown = (*grouping.shown(self.columns, "v"), sql.column(self._rows, "v"))
        query = rows_of(sql.table(self._failing, "f"), None, *shown)
        query.join(sql.table(self._variants, "v"), on=grouping.same(self._lhs, "f", "v"), copy=False)
        if most is not None:
            order = [*grouping.identities(self._lhs, "v"), -sql.column(self._rows, "v")]
            query = grouping.first(query, [*order, *grouping.identities(self.columns[len(self._lhs) :], "v")], most)
        failing = self.failing_groups(most, sql.table(self._variants, "v"))
        return with_(query, {self._variants: self._variants_query(), self._failing: failing})
