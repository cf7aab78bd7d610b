"""The queries that a split's checks run. They pair or count rows, and never hash or sample them."""

from collections import Counter
from functools import partial

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Condition
from unjoin.changes.split.layout import Stored
from unjoin.changes.split.queries import Queries, row
from unjoin.schema import TableName
from unjoin.sql import count_of, exists, filtered, negated, rows_of
from unjoin.sql.dialect import Written
from unjoin.sql.proof import differences, unpaired
from unjoin.theory.dependencies import Columns

PLACE = "place"


class Proofs(Queries):
    def unproved(self, share: Condition | None = None) -> exp.Select:
        layout, main = self.layout, self.layout.main
        if main and layout.source.name not in self.places.old:
            return self._looked_up()
        beside = main and self.dialect.pairing(layout.source, self._row_key(main), self.old(), main.alias)
        return self._paired(beside, share or (lambda alias: exp.true())) if beside else self._counted()

    def _is_kept(self, tables: tuple[Stored, ...]) -> exp.Expr:
        """That each of some tables has an old row's values."""
        cells = ((table, name) for table in tables for name in table.columns)
        return self.dialect.alike([(self.column(n, t), self.old_value(n), self.value(n, t)) for t, n in cells])

    def _looked_up(self) -> exp.Select:
        """The main table is the source itself, so each row is compared with the entities that it leads to."""
        place = self.dialect.row_id(self.layout.source, self.old_alias) if self.dialect.takes_new_writes else None
        items = [sql.aliased(place, PLACE)] if place else []
        return filtered(
            self.joined(*items, has_surrogates=self.places.is_assigned), negated(self._is_kept(self.layout.entities))
        )

    def _row_key(self, main: Stored) -> Columns:
        """Source columns that are never NULL and that the main table keeps unique."""
        source = self.layout.source
        if main.primary_key and main.holds(main.primary_key):
            return main.primary_key
        keys = (key.columns for key in (source.primary_key, *source.uniques) if key)
        return next((key for key in keys if all(source.column(name).not_null for name in key)), ())

    def _paired(self, beside: exp.Join, within: Condition) -> exp.Select:
        """Each source row is paired with one row of the main table, so no row need be sorted or hashed whole."""
        main, home = self.layout.tables[0], self.layout.home
        pairs = [
            (self.column(name, home(name)), self.old_value(name), self.value(name)) for name in self.layout.columns
        ]
        counts = [count_of(self.old(), within(self.old_alias)), count_of(self.table(main), within(main.alias))]
        return unpaired(self.dialect, filtered(self.joined(beside=beside), within(main.alias)), pairs, counts)

    def _counted(self) -> exp.Select:
        """Each distinct row occurs as often on both sides or, where duplicates are dropped, once in the join."""
        layout = self.layout
        columns = [self.column(name, layout.home(name)) for name in layout.columns]
        old = rows_of(self.old(), None, *map(self.old_value, layout.columns))
        if layout.decomposition.drops_duplicates:
            old = self.once_each(old, layout.columns)
        return differences(self.dialect.equality, columns, old, self.view(), shown=self.dialect.takes_new_writes)

    def once_each(self, query: exp.Select, columns: Columns) -> exp.Select:
        """Change a query of some of the source's columns to give each set of identical values once."""
        equality, cells = self.dialect.equality, [(self.column(name), self.old_value(name)) for name in columns]
        query.set("expressions", [sql.named(equality.representative(c, value.copy()), c.name) for c, value in cells])
        return query.group_by(*equality.identities(cells), copy=False)

    # While an application writes

    def suspects(self, written: Written) -> exp.Expr:
        """The rows that were written, or that lead to an entity that was, or share an MVD's group with one.

        Where no index would find those, any write to the table makes every row a suspect.
        """
        layout, source = self.layout, self.layout.source
        if layout.main is None:
            return self._in_written_groups(written)
        place = self.dialect.row_id(source, self.old_alias)
        assert place
        places = [written.places(source.name)]
        for entity in layout.entities:
            keys = written.values(entity.name, self.value(entity.handle[0], entity).name) if entity.handle else None
            condition = keys and self.leading_to(entity, partial(written.among, query=keys), written.among)
            places.append(rows_of(self.old(), condition or exists(written.places(entity.name)), place.copy()))
        return written.among(exp.column(PLACE), sql.union_all(places))

    def _in_written_groups(self, written: Written) -> exp.Expr:
        """A written row of a factor can change only the rows that have its value in a column on which it joins."""
        layout, holders = self.layout, dict[str | None, list[TableName]]()
        times = Counter(name for factor in layout.factors for name in layout.shared(factor))
        plain = [name for name, _ in times.most_common() if self.dialect.is_plain(self.column(name))]
        holders[next(iter(plain), None)] = [layout.source.name]
        for factor in layout.factors:
            holders.setdefault(next((name for name in plain if factor.holds([name])), None), []).append(factor.name)
        elsewhere = [*(entity.name for entity in layout.entities), *holders.get(None, ())]
        conditions = [exists(written.places(table)) for table in elsewhere]
        for name in filter(None, holders):
            value, values = exp.Column(this=sql.name(name)), [written.values(table, name) for table in holders[name]]
            conditions.append(written.among(value, sql.union_all(values)))
            conditions += [] if self.column(name).not_null else [sql.is_null(value.copy())]
        return sql.any_of(conditions)

    def is_joined(self, factor: Stored) -> exp.Expr:
        """That a row of a factor is in some row of the join. In a cycle, a partner in each other one is not enough."""
        layout, others = self.layout, [other for other in self.layout.factors if other is not factor]
        if layout.is_product:
            links = (rows_of(self.table(o), sql.all_of(self.agree(layout.shared(o), o, factor))) for o in others)
            return sql.all_of(map(exists, links))
        homes = {name: table for table in reversed([factor, *others]) for name in layout.shared(table)}
        terms = (self.agree([n], o, homes[n]) for o in others for n in layout.shared(o) if homes[n] is not o)
        query = rows_of(self.table(others[0]), sql.all_of(term for each in terms for term in each))
        query.set("joins", [exp.Join(this=self.table(other)) for other in others[1:]])
        return exists(query)

    # What going back would lose

    def is_used(self, table: Stored, *, by_old_rows: bool) -> exp.Expr:
        if not table.is_entity:
            if by_old_rows and table.holds(table.identifying):
                cells = ((self.column(n), self.old_value(n), self.value(n, table)) for n in table.identifying)
                return exists(rows_of(self.old(), sql.all_of(self.dialect.equality.same(*cell) for cell in cells)))
            return self.is_joined(table)
        referrer = next(iter(self.layout.referrers(table)), None)
        if by_old_rows:
            return exists(rows_of(self.old(), self.has_key(table, self.old_value)))
        if referrer:
            return exists(rows_of(self.table(referrer), self.refers(referrer, table)))
        return exists(rows_of(sql.subquery(self.view(), "flat"), self.has_key(table, row("flat"))))

    def disagreement(self) -> exp.Select | None:
        """A column may be in two tables that do not join on it."""
        layout, copies = self.layout, []
        for table in layout.entities:
            referrers = layout.referrers(table)
            is_present = negated(sql.all_of(sql.is_null(self.value(name, table)) for name in table.columns))
            for name in table.columns:
                is_joined_on = name in table.handle and layout.home(name) in (referrers[:1] or layout.tables)
                if layout.home(name) is not table and not is_joined_on:
                    same = self.dialect.alike([(self.column(name, table), self.value(name, table), self.value(name))])
                    copies.append(sql.all_of([is_present.copy(), negated(same)]))
            if table.part.surrogate:
                ours = self.value(table.part.surrogate, table)
                copies += (self.value(table.part.surrogate, other).neq(ours) for other in referrers[1:])
        return filtered(self.joined(), sql.any_of(copies)) if copies else None
