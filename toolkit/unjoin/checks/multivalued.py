"""The test of an MVD: join the table's projections to each other, and look for rows that the table lacks.

A false MVD can imply billions of rows, so counts decide first: a group of the left side is whole when the
product of its blocks' sizes is its number of distinct rows. Only the other groups are joined.
"""

import functools
import math
import operator

from sqlglot import exp

from unjoin.checks.grouping import Grouping, total, union_all, with_
from unjoin.engines import sql
from unjoin.engines.base import Row
from unjoin.theory import MVD


class MultivaluedTest:
    def __init__(self, grouping: Grouping, dependency: MVD) -> None:
        dependency = dependency.spelled_out(grouping.table.column_names)
        self._grouping = grouping
        self._lhs, self._blocks = dependency.lhs, dependency.blocks or ((),)
        self.columns = tuple(name for name in grouping.table.column_names if name in dependency.columns)
        self._present, self._failing, self._rows = map(grouping.spare, ("present", "failing", "rows"))
        self._sides = [grouping.spare(f"side_{number}") for number in range(1, len(self._blocks) + 1)]

    def _projections(self) -> dict[str, exp.Expr]:
        """The distinct rows, and each block with the left side and the number of distinct rows that have it."""
        grouping, rows = self._grouping, sql.aliased(sql.count(), self._rows)
        present = grouping.grouped(sql.table(grouping.table.name, "t"), self.columns, rows)
        sides = (grouping.grouped(sql.table(self._present, "t"), self._lhs + b, rows.copy()) for b in self._blocks)
        return {self._present: present, **dict(zip(self._sides, sides, strict=True))}

    def _groups_query(self) -> exp.Select:
        """Each group, with the size of each block and its number of distinct rows."""
        tallies = [
            sql.select(
                *(sql.column(name, "s") for name in self._lhs),
                *(sql.aliased(sql.literal(int(other == side)), other) for other in self._sides),
                sql.aliased(sql.column(self._rows, "s") if side == self._sides[0] else sql.literal(0), self._rows),
            ).from_(sql.table(side, "s"))
            for side in self._sides
        ]
        totals = (sql.aliased(total(name, "u"), name) for name in (*self._sides, self._rows))
        return self._grouping.grouped(sql.subquery(union_all(tallies), "u"), self._lhs, *totals)

    def _failing_query(self) -> exp.Select:
        """The groups that are not full products."""
        groups = self._groups_query()
        # In floating point a product cannot overflow, and it is exact wherever it could equal a row count.
        sizes = [exp.cast(total(side, "u"), "double") for side in self._sides]
        return groups.having(functools.reduce(operator.mul, sizes).neq(total(self._rows, "u")), copy=False)

    def shapes(self) -> list[list[int]]:
        """For each shape that groups have: how many have it, the size of each block, and the distinct rows."""
        return self._shapes(self._groups_query())

    def _shapes(self, groups: exp.Select) -> list[list[int]]:
        shape = [sql.column(name, "f") for name in (*self._sides, self._rows)]
        query = sql.select(sql.count(), *shape).from_(sql.subquery(groups, "f")).group_by(*shape)
        return [list(map(int, row)) for row in self._grouping.engine.query(with_(query, self._projections()))]

    def count(self) -> tuple[int, int]:
        """The failing groups, and the rows that they lack."""
        shapes = self._shapes(self._failing_query())
        missing = sum(groups * (math.prod(sizes) - rows) for groups, *sizes, rows in shapes)
        return sum(groups for groups, *_ in shapes), missing

    def query(self) -> exp.Select:
        """Every missing row. Empty where the MVD holds."""
        start = self._joined_to_failing(self._sides[0])
        return with_(self._missing(start), self._projections() | {self._failing: self._failing_query()})

    def witnesses(self, most: int) -> list[Row]:
        """A few missing rows, found without building the whole join."""
        if len(self._blocks) == 2:
            return self._grouping.engine.query(self._first_missing(most))
        # Where the blocks are not all independent, some one block depends on the rest.
        found: dict[str, Row] = {}
        for block in self._blocks:
            rest = tuple(name for name in self.columns if name not in block + self._lhs)
            rows = MultivaluedTest(self._grouping, MVD(self._lhs, (block, rest))).witnesses(most)
            found |= {repr(row): row for row in rows}
            if len(found) >= most:
                break
        return list(found.values())[:most]

    def _first_missing(self, most: int) -> exp.Select:
        """Join only the first few values of the first block that lack a partner in the second."""
        grouping, columns, short = self._grouping, self._lhs + self._blocks[0], self._grouping.spare("short")
        lacking = self._joined_to_failing(self._sides[0]).select(*(sql.column(name, "s1") for name in columns))
        lacking = lacking.where(sql.column(self._rows, "s1") < sql.column(self._sides[1], "f"))
        query = self._missing(sql.select().from_(sql.table(short, "s1")))
        order = [*grouping.identities(columns, "s1"), *grouping.identities(self._blocks[1], "s2")]
        lacking = grouping.first(lacking, grouping.identities(columns, "s1"), most)
        subqueries = self._projections() | {self._failing: self._failing_query(), short: lacking}
        return with_(grouping.first(query, order, most), subqueries)

    def _joined_to_failing(self, side: str) -> exp.Select:
        start = sql.select().from_(sql.table(self._failing, "f"))
        return start.join(sql.table(side, "s1"), on=self._grouping.same(self._lhs, "f", "s1"))

    def _missing(self, start: exp.Select) -> exp.Select:
        """Join the other blocks to the first, `s1`, and keep the rows that are not present."""
        grouping, query = self._grouping, start
        for number, side in enumerate(self._sides[1:], 2):
            query = query.join(sql.table(side, f"s{number}"), on=grouping.same(self._lhs, "s1", f"s{number}"))
        homes = {name: f"s{number}" for number, block in enumerate(self._blocks, 1) for name in block}
        homes = {name: homes.get(name, "s1") for name in self.columns}
        matches = sql.all_of(grouping.same([name], home, "p") for name, home in homes.items())
        query = query.join(sql.table(self._present, "p"), on=matches, join_type="left")
        shown = [value for name, home in homes.items() for value in grouping.shown([name], home)]
        return query.select(*shown).where(sql.is_null(sql.column(self._rows, "p")))
