"""The conditions that a split's guards test. They pair or count rows, and never hash or sample them."""

from collections.abc import Callable

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.layout import Stored
from unjoin.engines.ddl.queries import Queries
from unjoin.sql import count_of, equal, exists, filtered, negated, rows_of
from unjoin.text import fresh

Share = Callable[[str], exp.Expr]
"""A condition on the rows of the source or of the main table, given its alias."""


class Proofs(Queries):
    def identical(self, within: Share = lambda alias: exp.true()) -> exp.Expr:
        """That the join has exactly the source's rows or, where there is a main table, some share of them."""
        beside = self.ddl.pairing(self.layout, self.old()) if self.layout.main else None
        return self._paired(beside, within) if beside else self._counted()

    def _paired(self, beside: exp.Join, within: Share) -> exp.Expr:
        """Each source row is paired with one row of the main table, so no row need be sorted or hashed whole."""
        main = self.layout.tables[0]
        same = sql.all_of(self.same(name, self.old_value(name), self.value(name)) for name in self.layout.columns)
        matches = sql.count_if(same)
        totals = self.joined(sql.aliased(sql.count(), "rows"), sql.aliased(matches, "matches"), beside=beside)
        rows = sql.column("rows", "pairs")
        counts = [count_of(self.old(), within(self.old_alias)), count_of(self.table(main), within(main.alias))]
        counts.append(sql.column("matches", "pairs"))
        verdict = sql.all_of(equal(rows.copy(), count) for count in counts)
        return exp.Subquery(this=rows_of(sql.subquery(filtered(totals, within(main.alias)), "pairs"), None, verdict))

    def _counted(self) -> exp.Expr:
        """Each distinct row occurs as often on both sides or, where duplicates are dropped, once in the join."""
        columns = self.layout.columns
        side = fresh("side", columns)
        old = rows_of(self.old(), None, *map(self.old_value, columns), sql.aliased(sql.literal(0), side))
        new = self.joined(*map(self.value, columns), sql.literal(1))
        identity = self.ddl.engine.identity
        terms = [term for name in columns for term in identity(self.column(name), sql.column(name, "both"))]
        in_new = exp.Sum(this=sql.column(side, "both"))
        if self.layout.decomposition.drops_duplicates:
            differs = sql.any_of([in_new.neq(1), sql.count().eq(1)])
        else:
            differs = (in_new * 2).neq(sql.count())
        both = sql.subquery(sql.union_all([old, new]), "both")
        return negated(exists(rows_of(both).group_by(*terms, copy=False).having(differs, copy=False)))

    # What going back would lose

    def unused(self, table: Stored) -> exp.Expr:
        """That a row of a new table is in no row of the view."""
        if not table.is_entity:
            partners = (
                rows_of(self.table(other), sql.all_of(self.agree(self.common(table, other), other, table)))
                for other in self.layout.factors
                if other is not table
            )
            return sql.any_of(negated(exists(partner)) for partner in partners)
        if referrers := self.layout.referrers(table):
            return negated(exists(rows_of(self.table(referrers[0]), self.refers(referrers[0], table))))
        has_key = self.has_key(table, {name: self.old_value(name) for name in table.part.key})
        return negated(exists(rows_of(self.grouped(table, table.part.key), has_key)))

    def disagreement(self) -> exp.Expr | None:
        """That some row's copies of a column differ, where a column is in two tables that do not join on it."""
        layout, copies = self.layout, []
        for table in layout.entities:
            referrers = layout.referrers(table)
            is_present = negated(sql.all_of(sql.is_null(self.value(name, table)) for name in table.columns))
            for name in table.columns:
                is_joined_on = name in table.handle and layout.home(name) in (referrers[:1] or layout.tables)
                if layout.home(name) is not table and not is_joined_on:
                    differs = negated(self._copy_matches(table, name))
                    copies.append(sql.all_of([is_present.copy(), differs]))
            if table.part.surrogate:
                ours = sql.column(table.part.surrogate, table.alias)
                copies += (sql.column(table.part.surrogate, other.alias).neq(ours) for other in referrers[1:])
        return exists(self.joined().where(sql.any_of(copies), copy=False)) if copies else None

    def _copy_matches(self, table: Stored, name: str) -> exp.Expr:
        values = self.value(name, table), self.value(name)
        if name in table.handle and table.part.enforceable:
            return self.ddl.key_match(self.column(name), *values)
        return self.same(name, *values)
