"""Grouping, joining and ordering rows by identical values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.schema import Column, Table
from unjoin.text import fresh

Names = Sequence[str]


@dataclass(frozen=True)
class Grouping:
    """Builds queries over one table, and over subqueries that keep its column names."""

    engine: Engine
    table: Table

    def spare(self, name: str) -> str:
        """A name for a helper column or subquery that neither the table nor a column of it has."""
        return fresh(name, [self.table.name.name, *self.table.column_names])

    def _each(self, names: Iterable[str], alias: str) -> list[tuple[Column, exp.Expr]]:
        return [(self.table.column(name), sql.column(name, alias)) for name in names]

    def identities(self, names: Names, alias: str) -> list[exp.Expr]:
        return self.engine.identities(self._each(names, alias))

    def grouped(self, source: exp.Expr, by: Names, *totals: exp.Expr, keep: Names | None = None) -> exp.Select:
        """One row for each value of `by`, with the columns in `keep` (default: `by`) and some totals."""
        alias = source.alias_or_name
        kept = [
            sql.aliased(self.engine.representative(column, value), column.name)
            for column, value in self._each(by if keep is None else keep, alias)
        ]
        query = sql.rows_of(source, None, *kept, *totals)
        query.set("group", exp.Group(expressions=self.identities(by, alias)) if by else None)
        return query

    def known(self, source: exp.Expr, lhs: Names, by: Names, totals: Mapping[str, exp.Expr]) -> exp.Select:
        """As `grouped`, in the rows that have no NULL in `lhs`."""
        groups = self.grouped(source, by, *map(sql.aliased, totals.values(), totals))
        return groups.where(sql.all_of(sql.is_null(sql.column(name, source.alias_or_name)).not_() for name in lhs))

    def having(self, groups: exp.Select, condition: exp.Expr) -> exp.Select:
        """Change a `grouped` query to give only some groups. The condition must not hold of a group with no rows."""
        if not groups.args.get("group") and self.engine.having_needs_group:
            groups.set("group", exp.Group(expressions=[exp.Null()]))
        return groups.having(condition, copy=False)

    def distinct(self, source: exp.Expr, names: Names) -> int:
        return self.distinct_counts(source, [names])[0]

    def distinct_counts(self, source: exp.Expr, sets: Sequence[Names]) -> list[int]:
        """The number of different values of each set of columns, from one statement."""

        def values(names: Names) -> exp.Expr:  # SQLite sorts the rows for a GROUP BY, and not for this
            terms = (sql.aliased(term, f"c{i}") for i, term in enumerate(self.identities(names, source.alias_or_name)))
            return sql.subquery(sql.rows_of(source, None, *terms).distinct(copy=False), "d")

        [counts] = self.engine.query(sql.select(*(sql.count_of(values(names)) for names in sets)))
        return list(map(int, counts))

    def same(self, names: Names, left: str, right: str) -> exp.Expr:
        return sql.all_of(
            self.engine.same(column, value, sql.column(column.name, right)) for column, value in self._each(names, left)
        )

    def shown(self, names: Names, alias: str) -> list[exp.Expr]:
        """The columns in a form that reaches Python whole."""
        return [sql.aliased(self.engine.portable(c, value), c.name) for c, value in self._each(names, alias)]

    def first(self, query: exp.Select, order: Sequence[exp.Expr], count: int) -> exp.Select:
        """Cut a query down to its first rows, in an order that no engine's thread count can change."""
        terms = [exp.Ordered(this=term, nulls_first=True) for term in order]
        return sql.ordered(query, terms).limit(count, copy=False)
