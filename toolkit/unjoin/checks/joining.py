"""The test of a join dependency: join the table's projections, and look for rows that the table lacks.

Joining two parts of a cycle can give billions of rows that the third then throws away. So each row takes its next
columns from whichever part offers it the fewest values, and the others only confirm them (Ngo, Ré and Rudra 2013).
The join contains the table, so a count decides, and the counting stops once it has gone well past the table's rows.
"""

import functools
import operator
from collections.abc import Iterable, Iterator, Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.checks.multivalued import MultivaluedTest, Subqueries
from unjoin.engines.base import Row
from unjoin.sql import rows_of, with_
from unjoin.theory import JD, MVD
from unjoin.theory.dependencies import Columns
from unjoin.theory.hypergraph import components, maximal, shared

MOST_COUNTED = 1_000_000
"""Missing rows."""
_GROWTH = 16

Names = frozenset[str]


class JoinTest:
    def __init__(self, grouping: Grouping, dependency: JD) -> None:
        self._grouping, self._parts = grouping, maximal(dependency.parts)
        self.columns = self._ordered(dependency.columns)
        self._rows = grouping.spare("rows")
        self._subqueries: Subqueries = {}
        """Those that the query in hand needs."""
        self._projections: dict[tuple[Names, Names], str] = {}

    def _ordered(self, names: Iterable[str]) -> Columns:
        return tuple(filter(set(names).__contains__, self._grouping.table.column_names))

    def count(self) -> tuple[int, bool]:
        """The rows that the table lacks, and whether there are more than were counted."""
        common = frozenset.intersection(*self._parts)
        if shared(self._parts) <= common:  # a product in each group, whose size needs no join
            test = self._independence(common)
            return test.count()[1] if test else 0, False
        present = self._grouping.distinct(sql.source(self._grouping.table, "t"), self.columns)
        missing = self.joined_rows(present + MOST_COUNTED + 1) - present
        return min(missing, MOST_COUNTED), missing > MOST_COUNTED

    def joined_rows(self, most: int) -> int:
        """The size of the join, or `most` if that is less."""
        some = sql.subquery(rows_of(self._join()).limit(most, copy=False), "some")
        return int(self._grouping.engine.query(self._complete(rows_of(some, None, sql.count())))[0][0])

    def forced_rows(self) -> tuple[int, float]:
        """The distinct rows whose every part is in another row too, and the sum of their chances not to come first."""
        whole, chances = frozenset(self.columns), []
        query = rows_of(self._projection(whole, "p"))
        for number, part in enumerate(self._parts):
            sizes = self._projection(part, f"n{number}", of=whole)
            sql.left_join(query, sizes, self._grouping.same(self._ordered(part), "p", sizes.alias))
            size = exp.cast(sql.column(self._rows, sizes.alias), "double")
            chances.append((size - 1) / size)
        chance = functools.reduce(operator.mul, chances)
        query.set("expressions", [sql.count_if(chance > 0), exp.Sum(this=chance)])
        [(forced, predicted)] = self._grouping.engine.query(self._complete(query))
        return int(forced), float(predicted or 0)

    def query(self) -> exp.Select:
        """Every missing row. Empty where the dependency holds."""
        return self._complete(self._missing())

    def witnesses(self, most: int, *, are_many: bool) -> list[Row]:
        """A few missing rows. Where they are many, the whole join is not built."""
        if not are_many:
            return self._first_missing(most, None)
        for lhs in dict.fromkeys(self._separators()):
            if (test := self._independence(lhs)) and (found := test.witnesses(most)):
                return found
        starts, rows = _GROWTH, self._grouping.engine.count(self._grouping.table)
        while len(found := self._first_missing(most, starts)) < most and starts < rows:
            starts *= _GROWTH
        return found

    def _separators(self) -> Iterator[Names]:
        """Left sides, among which are those of the MVDs that say as much as the ears of the join."""
        yield from (part & other for part in self._parts for other in self._parts if other is not part)
        yield from map(shared(self._parts).intersection, self._parts)

    def _independence(self, lhs: Names) -> MultivaluedTest | None:
        """The test of the MVD on a left side, if one follows. A row that it misses, the dependency misses too."""
        blocks = tuple(map(self._ordered, components(self._parts, frozenset(self.columns) - lhs)))
        return MultivaluedTest(self._grouping, MVD(self._ordered(lhs), blocks)) if len(blocks) > 1 else None

    def _first_missing(self, most: int, starts: int | None) -> list[Row]:
        order = self._grouping.identities(self.columns, "j")
        return self._grouping.engine.query(self._complete(self._grouping.first(self._missing(starts), order, most)))

    def _missing(self, starts: int | None = None) -> exp.Select:
        query = rows_of(self._join(starts), None, *self._grouping.shown(self.columns, "j"))
        present = self._projection(frozenset(self.columns), "p")
        sql.left_join(query, present, self._grouping.same(self.columns, "j", "p"))
        return sql.filtered(query, sql.is_null(sql.column(self._rows, "p")))

    # The join

    def _named(self, stem: str, query: exp.Expr) -> str:
        name = self._grouping.spare(f"{stem}_{len(self._subqueries)}")
        self._subqueries[name] = query
        return name

    def _complete(self, query: exp.Select) -> exp.Select:
        subqueries, self._subqueries, self._projections = self._subqueries, {}, {}
        return with_(query, subqueries)

    def _projection(self, names: Names, alias: str, of: Names = frozenset()) -> exp.Table:
        """The distinct values of some columns, each with its rows in the table or, given `of`, in that projection."""
        if (names, of) not in self._projections:
            source = self._projection(of, "t") if of else sql.source(self._grouping.table, "t")
            groups = self._grouping.grouped(source, self._ordered(names), sql.aliased(sql.count(), self._rows))
            self._projections[names, of] = self._named("sizes" if of else "part", groups)
        return sql.table(self._projections[names, of], alias)

    def _join(self, starts: int | None = None) -> exp.Table:
        """The join as a table `j`, or only what comes of the first few rows of its first part."""
        grouping, known = self._grouping, self._parts[0]
        joined = self._projection(known, "j")
        if starts:
            first = rows_of(joined, None, *(sql.column(name, "j") for name in self._ordered(known)))
            order = grouping.identities(self._ordered(known), "j")
            joined = sql.table(self._named("first", grouping.first(first, order, starts)), "j")
        while waiting := [part for part in self._parts if not part <= known]:
            new = max(waiting, key=lambda part: len(part & known)) - known
            holders = maximal(part & (known | new) for part in waiting if part & new)
            if len(holders) > 1:  # take only columns that all their holders have
                lead = max(self._ordered(new), key=lambda name: sum(name in part for part in waiting))
                new = frozenset(name for name in new if all((name in part) == (lead in part) for part in waiting))
                holders = maximal(part & (known | new) for part in waiting if lead in part)
            arms = [self._extended(joined.copy(), known, new, holders, chosen) for chosen in range(len(holders))]
            joined, known = sql.table(self._named("joined", sql.union_all(arms)), "j"), known | new
        return joined

    def _extended(self, start: exp.Expr, known: Names, new: Names, holders: Sequence[Names], chosen: int) -> exp.Select:
        """The rows for which one holder of the new columns offers the fewest values, with those that all offer.

        Each join is a LEFT JOIN that no engine can reduce to an inner one, so that none can change their order.
        """
        same = self._grouping.same
        if len(holders) > 1:
            start = sql.subquery(self._fewest(start, known, holders, chosen), "j")
        homes = {name: "j" if name in known else f"s{chosen}" for name in self._ordered(known | new)}
        query, are_found = rows_of(start, None, *(sql.aliased(sql.column(n, at), n) for n, at in homes.items())), []
        for number in dict.fromkeys([chosen, *range(len(holders))]):
            alias, holder = f"s{number}", holders[number]
            on = (same([name], homes[name], alias) for name in self._ordered(holder) if homes[name] != alias)
            sql.left_join(query, self._projection(holder, alias), sql.all_of(on))
            are_found.append(self._size(alias) > 0)
        return sql.filtered(query, sql.all_of(are_found))

    def _fewest(self, start: exp.Expr, known: Names, holders: Sequence[Names], chosen: int) -> exp.Select:
        query = rows_of(start, None, *(sql.column(name, "j") for name in self._ordered(known)))
        for number, holder in enumerate(holders):
            sizes = self._projection(holder & known, f"n{number}", of=holder)
            sql.left_join(query, sizes, self._grouping.same(self._ordered(holder & known), "j", sizes.alias))
        own, others = self._size(f"n{chosen}"), [self._size(f"n{number}") for number in range(len(holders))]
        is_least = [*(own < other for other in others[:chosen]), *(own <= other for other in others[chosen + 1 :])]
        return sql.filtered(query, sql.all_of(is_least))

    def _size(self, alias: str) -> exp.Expr:
        return exp.Coalesce(this=sql.column(self._rows, alias), expressions=[sql.literal(0)])
