"""The test of an MVD: join the table's projections to each other, and look for rows that the table lacks.

A false MVD can imply billions of rows, so counts decide first: a group of the left side is whole when the
product of its blocks' sizes is its number of distinct rows. Only the other groups are joined.
"""

import functools
import math

from sqlglot import exp

from unjoin import sql
from unjoin.checks.functional import FunctionalTest
from unjoin.checks.grouping import Grouping
from unjoin.engines.base import Row
from unjoin.sql import rows_of, total, union_all, with_
from unjoin.theory import FD, MVD

Subqueries = dict[str, exp.Expr]


class MultivaluedTest:
    def __init__(self, grouping: Grouping, dependency: MVD) -> None:
        dependency = dependency.spelled_out(grouping.table.column_names)
        self._grouping = grouping
        self._lhs, self._blocks = dependency.lhs, dependency.blocks or ((),)
        named = set(dependency.columns)
        self.columns = tuple(name for name in grouping.table.column_names if name in named)
        self._present, self._failing, self._rows = map(grouping.spare, ("present", "failing", "rows"))
        self._sides = [grouping.spare(f"side_{number}") for number in range(1, len(self._blocks) + 1)]

    def _projections(self, groups: exp.Select | None = None) -> Subqueries:
        """The distinct rows, and each block with the left side and the number of distinct rows that have it."""
        grouping, rows = self._grouping, sql.aliased(sql.count(), self._rows)
        present = grouping.grouped(sql.source(grouping.table, "t"), self.columns, rows)
        if groups:
            # SQLite would run an inner join, or one that it can reduce to that, as a scan of the table for each group.
            sql.left_join(present, sql.subquery(groups, "g"), grouping.same(self._lhs, "g", "t"))
            sql.filtered(present, exp.Coalesce(this=sql.column(self._rows, "g"), expressions=[sql.literal(0)]) > 0)
        sides = (grouping.grouped(sql.table(self._present, "t"), self._lhs + b, rows.copy()) for b in self._blocks)
        return {self._present: present, **dict(zip(self._sides, sides, strict=True))}

    def _suspects(self, most: int | None = None) -> exp.Select | None:
        """The groups in which the narrower of two blocks varies, or the first few. Any other group is whole."""
        if len(self._blocks) != 2 or not self._lhs:
            return None
        return FunctionalTest(self._grouping, FD(self._lhs, min(self._blocks, key=len))).failing_groups(most)

    def _groups_query(self) -> exp.Select:
        """Each group, with the size of each block and its number of distinct rows."""
        tallies = [
            rows_of(
                sql.table(side, "s"),
                None,
                *(sql.column(name, "s") for name in self._lhs),
                *(sql.aliased(sql.literal(int(other == side)), other) for other in self._sides),
                sql.aliased(sql.column(self._rows, "s") if side == self._sides[0] else sql.literal(0), self._rows),
            )
            for side in self._sides
        ]
        totals = (sql.aliased(total(name, "u"), name) for name in (*self._sides, self._rows))
        return self._grouping.grouped(sql.subquery(union_all(tallies), "u"), self._lhs, *totals)

    def _failing_query(self) -> exp.Select:
        """The groups that are not full products."""
        # In floating point a product cannot overflow, and it is exact wherever it could equal a row count.
        sizes: list[exp.Expr] = [exp.cast(total(side, "u"), "double") for side in self._sides]
        product = functools.reduce(lambda left, right: left * right, sizes)
        return self._grouping.having(self._groups_query(), product.neq(total(self._rows, "u")))

    def shapes(self) -> list[list[int]]:
        """For each shape that groups have: how many have it, the size of each block, and the distinct rows."""
        return self._shapes(self._groups_query(), self._projections())

    def _shapes(self, groups: exp.Select, projections: Subqueries) -> list[list[int]]:
        shape = [sql.column(name, "f") for name in (*self._sides, self._rows)]
        query = rows_of(sql.subquery(groups, "f"), None, sql.count(), *shape).group_by(*shape, copy=False)
        return [list(map(int, row)) for row in self._grouping.engine.query(with_(query, projections))]

    def count(self) -> tuple[int, int]:
        """The failing groups, and the rows that they lack."""
        shapes = self._shapes(self._failing_query(), self._projections(self._suspects()))
        missing = sum(groups * (math.prod(sizes) - rows) for groups, *sizes, rows in shapes)
        return sum(groups for groups, *_ in shapes), missing

    def query(self) -> exp.Select:
        """Every missing row. Empty where the MVD holds."""
        start = self._joined_to_failing(self._sides[0])
        return with_(self._missing(start), self._projections() | {self._failing: self._failing_query()})

    def witnesses(self, most: int) -> list[Row]:
        """A few missing rows, found without building the whole join."""
        if len(self._blocks) == 2:
            # An MVD that fails widely, and so is costly to search, has enough in its first groups.
            early = self._first_missing(most, self._suspects(most))
            return early if len(early) == most or not self._lhs else self._first_missing(most, self._suspects())
        # Where the blocks are not all independent, some one block depends on the rest.
        found: dict[str, Row] = {}
        for block in self._blocks:
            rest = tuple(name for name in self.columns if name not in block + self._lhs)
            rows = MultivaluedTest(self._grouping, MVD(self._lhs, (block, rest))).witnesses(most)
            found |= {repr(row): row for row in rows}
            if len(found) >= most:
                break
        return list(found.values())[:most]

    def _first_missing(self, most: int, groups: exp.Select | None) -> list[Row]:
        """Join only the first few values of the first block that lack a partner in the second."""
        grouping, columns, short = self._grouping, self._lhs + self._blocks[0], self._grouping.spare("short")
        lacking = self._joined_to_failing(self._sides[0]).select(*(sql.column(name, "s1") for name in columns))
        lacking = sql.filtered(lacking, sql.column(self._rows, "s1") < sql.column(self._sides[1], "f"))
        query = self._missing(rows_of(sql.table(short, "s1")))
        order = [*grouping.identities(columns, "s1"), *grouping.identities(self._blocks[1], "s2")]
        lacking = grouping.first(lacking, grouping.identities(columns, "s1"), most)
        subqueries = self._projections(groups) | {self._failing: self._failing_query(), short: lacking}
        return grouping.engine.query(with_(grouping.first(query, order, most), subqueries))

    def _joined_to_failing(self, side: str) -> exp.Select:
        start = sql.select().from_(sql.table(self._failing, "f"), copy=False)
        return start.join(sql.table(side, "s1"), on=self._grouping.same(self._lhs, "f", "s1"), copy=False)

    def _missing(self, query: exp.Select) -> exp.Select:
        """Join the other blocks to the first, `s1`, and keep the rows that are not present."""
        grouping = self._grouping
        for number, side in enumerate(self._sides[1:], 2):
            query.join(sql.table(side, f"s{number}"), on=grouping.same(self._lhs, "s1", f"s{number}"), copy=False)
        homes = {name: f"s{number}" for number, block in enumerate(self._blocks, 1) for name in block}
        homes = {name: homes.get(name, "s1") for name in self.columns}
        matches = sql.all_of(grouping.same([name], home, "p") for name, home in homes.items())
        sql.left_join(query, sql.table(self._present, "p"), matches)
        query.set("expressions", [value for name, home in homes.items() for value in grouping.shown([name], home)])
        return sql.filtered(query, sql.is_null(sql.column(self._rows, "p")))
