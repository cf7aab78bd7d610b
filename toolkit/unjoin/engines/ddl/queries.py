"""The queries of one split: the view's join, the copies in both directions, and the proofs."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin.engines import sql
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.sql import count_of, equal, exists, filtered, insert, negated, ordered, rows_of
from unjoin.schema import Column, TableName
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns

if TYPE_CHECKING:
    from unjoin.engines.ddl.base import Ddl

Places = Mapping[TableName, exp.Table]
"""Where tables are to be read that are not under their own names."""

Share = Callable[[str], exp.Expr]
"""A condition on the rows of the source or of the main table, given its alias."""

_ID = "id"


def located(places: Places, name: TableName, alias: str) -> exp.Table:
    table = places[name].copy() if name in places else sql.table(name)
    if table.name != alias:
        table.set("alias", exp.TableAlias(this=sql.name(alias)))
    return table


def _numbering(terms: Sequence[exp.Expr]) -> exp.Expr:
    return exp.Window(this=exp.RowNumber(), order=exp.Order(expressions=list(terms) or [sql.literal(1)]), over="OVER")


@dataclass(frozen=True)
class Queries:
    ddl: Ddl
    layout: Layout
    places: Places = field(default_factory=dict)

    # The join

    @property
    def _old_alias(self) -> str:
        return fresh(self.layout.source.name.name, [table.alias for table in self.layout.tables])

    def _old(self) -> exp.Table:
        return located(self.places, self.layout.source.name, self._old_alias)

    def _old_value(self, column: str) -> exp.Expr:
        return sql.column(column, self._old_alias)

    def table(self, table: Stored) -> exp.Table:
        return located(self.places, table.name, table.alias)

    def value(self, column: str, table: Stored | None = None) -> exp.Expr:
        table = table or self.layout.home(column)
        return sql.column(table.spelling(column), table.alias)

    def column(self, name: str) -> Column:
        """A foreign table's column need not compare as the source's does."""
        column = self.layout.source.column(name)
        return replace(column, governed=False) if self.layout.home(name).is_foreign else column

    def same(self, name: str, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        return self.ddl.engine.same(self.column(name), left, right)

    def has_key(self, entity: Stored, values: Mapping[str, exp.Expr], held_by: Stored | None = None) -> exp.Expr:
        """That a row of an entity, or of a table that refers to it, has a natural key."""
        column, table = self.layout.source.column, held_by or entity
        match = self.ddl.key_match if entity.part.enforceable else self.ddl.engine.same
        return sql.all_of(match(column(name), self.value(name, table), values[name]) for name in entity.part.key)

    def refers(self, referrer: Stored, entity: Stored) -> exp.Expr:
        if surrogate := entity.part.surrogate:
            return equal(sql.column(surrogate, entity.alias), sql.column(surrogate, referrer.alias))
        return self.has_key(entity, {name: self.value(name, referrer) for name in entity.part.key})

    def _agree(self, columns: Iterable[str], left: Stored, right: Stored) -> Iterator[exp.Expr]:
        for name in columns:
            is_simple = self.ddl.is_plain(self.column(name)) and self.layout.is_required(left, name)
            values = self.value(name, left), self.value(name, right)
            yield equal(*values) if is_simple else self.same(name, *values)

    def _link(self, table: Stored) -> exp.Expr:
        home = self.layout.home
        if not table.is_entity:
            earlier = (name for name in self.layout.shared(table) if home(name) is not table)
            return sql.all_of(term for name in earlier for term in self._agree([name], table, home(name)))
        if referrers := self.layout.referrers(table):
            return self.refers(referrers[0], table)
        return self.has_key(table, {name: self.value(name) for name in table.part.key})

    def joined(self, *items: exp.Expr, beside: exp.Join | None = None) -> exp.Select:
        """Entities are looked up by LEFT JOIN: no row is lost, and a query that needs none of them skips them."""
        first, *others = self.layout.tables
        joins = [exp.Join(this=self.table(t), on=self._link(t), side="LEFT" if t.is_entity else None) for t in others]
        query = rows_of(self.table(first), None, *items)
        query.set("joins", [*filter(None, [beside]), *joins])
        return query

    def product(self, factors: Sequence[Stored]) -> exp.Select:
        """The natural join of some of the factors."""
        query = rows_of(self.table(factors[0]))
        for position, factor in enumerate(factors[1:], 1):
            links = (self._agree(self._common(factor, other), factor, other) for other in factors[:position])
            query.append("joins", exp.Join(this=self.table(factor), on=sql.all_of(itertools.chain(*links))))
        return query

    def view(self) -> exp.Select:
        return self.joined(*(sql.aliased(self.value(name), name) for name in self.layout.columns))

    # Filling the new tables

    def writable(self, columns: Iterable[str]) -> Columns:
        return tuple(name for name in columns if not self.layout.source.column(name).generated)

    def fill_query(self, table: Stored) -> exp.Select:
        """A new table's rows, with its own column names. It reads the entities that have surrogates."""
        row_id = self.ddl.row_id(self.layout.source, self._old_alias)
        columns = self.writable(table.columns)
        lookups = [entity for entity in self.layout.references(table) if entity.part.surrogate]
        if table is self.layout.main:
            query, order = rows_of(self._old()), [row_id] if row_id and lookups else []
        elif row_id:
            query, order = rows_of(self._old(), row_id.isin(query=self._chosen(table), copy=True)), [row_id]
        else:
            query, order = rows_of(self._grouped(table, table.part.columns)), self._identities(self._identifying(table))
        items: list[exp.Expr] = [
            sql.aliased(_numbering([t.copy() for t in order]), name) for name in filter(None, [table.part.surrogate])
        ]
        items += map(self._old_value, columns)
        items += (sql.column(entity.handle[0], entity.alias) for entity in lookups)
        for entity in lookups:
            condition = self.has_key(entity, {name: self._old_value(name) for name in entity.part.key})
            query.append("joins", exp.Join(this=self.table(entity), on=condition, side="LEFT"))
        query.set("expressions", items)
        return ordered(query, order)

    def fill(self, table: Stored) -> exp.Insert:
        query = self.fill_query(table)
        columns = [item.alias_or_name for item in query.expressions]
        for hidden in self.ddl.hidden_columns(self.layout.source) if table is self.layout.main else ():
            if hidden == self.ddl.shared_id(self.layout):  # otherwise the new key is the row id
                columns.insert(0, hidden)
                query.set("expressions", [self._old_value(hidden), *query.expressions])
        return insert(table.name, columns, query)

    def _identifying(self, table: Stored) -> Columns:
        return table.part.key if table.is_entity else table.part.key or table.part.columns

    def _identities(self, columns: Columns) -> list[exp.Expr]:
        identity = self.ddl.engine.identity
        return [term for name in columns for term in identity(self.layout.source.column(name), self._old_value(name))]

    def _distinct(self, table: Stored, *items: exp.Expr, among: exp.Expr | None = None) -> exp.Select:
        """One row for each value of a table's key. Nothing here checks the other columns: the proof does."""
        conditions = list(filter(None, [among]))
        if table.is_entity and (table.part.optional or (table.part.enforceable and not table.part.surrogate)):
            conditions.append(negated(sql.all_of(sql.is_null(self._old_value(name)) for name in table.part.key)))
        query = rows_of(self._old(), sql.all_of(conditions), *items)
        terms = self._identities(self._identifying(table))
        return query.group_by(*terms, copy=False) if terms else query.limit(1, copy=False)

    def _grouped(self, table: Stored, columns: Columns) -> exp.Expr:
        """The source cut down to one row a key, where rows have no ids."""
        engine, column, key = self.ddl.engine, self.layout.source.column, self._identifying(table)

        def one_value(name: str) -> exp.Expr:
            if name in key:
                return engine.representative(column(name), self._old_value(name))
            return self.ddl.any_value(self._old_value(name)) if key else self._old_value(name)

        items = (sql.aliased(one_value(name), name) for name in columns)
        return sql.subquery(self._distinct(table, *items), self._old_alias)

    def _wider(self, table: Stored) -> Stored | None:
        """The smallest entity among whose rows are all of this one's."""
        referrers = self.layout.referrers(table) if table.is_entity else ()
        usable = (r for r in referrers if r.is_entity and r.is_built and (table.part.optional or not r.part.optional))
        return min(usable, key=lambda referrer: referrer.part.rows, default=None)

    def staged(self) -> list[Stored]:
        """The entities whose chosen rows are kept for a while, since others choose among them."""
        if not self.ddl.row_id(self.layout.source, ""):
            return []
        wider = [self._wider(table) for table in self.layout.built]
        return [entity for entity in self.layout.entities if any(entity is other for other in wider)]

    def stage_of(self, table: Stored) -> exp.Table:
        return self.ddl.temporary(f"unjoin rows {self.layout.tables.index(table)}")

    def fills_main_first(self) -> bool:
        """Its indexes then have the entities' keys in order, which spares sorting the source by each."""
        main = self.layout.main
        return bool(main and not main.surrogates and self.ddl.shared_id(self.layout))

    def choice(self, table: Stored) -> exp.Select:
        """The id of the first source row for each value of a table's key."""
        row_id = self.ddl.row_id(self.layout.source, self._old_alias)
        assert row_id
        wider = self._wider(table)
        among = row_id.isin(query=self._chosen(wider), copy=True) if wider else None
        main = self.layout.tables[0]
        if wider or not self.fills_main_first() or not main.holds(table.part.key):
            return self._distinct(table, sql.aliased(exp.Min(this=row_id), _ID), among=among)
        shared = self._old_value(self.ddl.shared_id(self.layout) or "")
        firsts = self._distinct(table, exp.Min(this=shared))
        firsts.set("from_", exp.From(this=located(self.places, main.name, self._old_alias)))
        return rows_of(self._old(), shared.isin(query=firsts, copy=True), sql.aliased(row_id, _ID))

    def _chosen(self, table: Stored) -> exp.Select:
        if table not in self.staged():
            return self.choice(table)
        stage = self.stage_of(table)
        return rows_of(stage, None, sql.column(_ID, stage.name))

    # Restoring the source

    def restored_rows(self) -> tuple[Columns, exp.Select]:
        """Some of the source's columns, and their values. A dropped surrogate is numbered afresh."""
        layout = self.layout
        columns = self.writable(layout.columns)
        items = [self.value(name) for name in columns]
        order = [self.ddl.main_row_id(layout)] if layout.main else []
        for hidden in self.ddl.hidden_columns(layout.source) if layout.main else ():
            columns, items = (hidden, *columns), [sql.column(hidden, layout.tables[0].alias), *items]
        for name in self.writable(layout.decomposition.dropped_columns):
            if layout.source.column(name).default is None:
                columns, items = (*columns, name), [*items, _numbering([])]
        return columns, ordered(self.joined(*items), list(filter(None, order)))

    def unused(self, table: Stored) -> exp.Expr:
        """That a row of a new table is in no row of the view."""
        if not table.is_entity:
            partners = (
                rows_of(self.table(other), sql.all_of(self._agree(self._common(table, other), other, table)))
                for other in self.layout.factors
                if other is not table
            )
            return sql.any_of(negated(exists(partner)) for partner in partners)
        if referrers := self.layout.referrers(table):
            return negated(exists(rows_of(self.table(referrers[0]), self.refers(referrers[0], table))))
        has_key = self.has_key(table, {name: self._old_value(name) for name in table.part.key})
        return negated(exists(rows_of(self._grouped(table, table.part.key), has_key)))

    def _common(self, factor: Stored, other: Stored) -> Columns:
        return tuple(name for name in self.layout.shared(factor) if other.holds([name]))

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

    # The proof

    def identical(self, within: Share = lambda alias: exp.true()) -> exp.Expr:
        """That the join has exactly the source's rows or, where there is a main table, some share of them."""
        beside = self.ddl.pairing(self.layout, self._old()) if self.layout.main else None
        return self._paired(beside, within) if beside else self._counted()

    def _paired(self, beside: exp.Join, within: Share) -> exp.Expr:
        """Each source row is paired with one row of the main table, so no row need be sorted or hashed whole."""
        main = self.layout.tables[0]
        same = sql.all_of(self.same(name, self._old_value(name), self.value(name)) for name in self.layout.columns)
        matches = sql.count_if(same)
        totals = self.joined(sql.aliased(sql.count(), "rows"), sql.aliased(matches, "matches"), beside=beside)
        rows = sql.column("rows", "pairs")
        counts = [count_of(self._old(), within(self._old_alias)), count_of(self.table(main), within(main.alias))]
        counts.append(sql.column("matches", "pairs"))
        verdict = sql.all_of(equal(rows.copy(), count) for count in counts)
        return exp.Subquery(this=rows_of(sql.subquery(filtered(totals, within(main.alias)), "pairs"), None, verdict))

    def _counted(self) -> exp.Expr:
        """Each distinct row occurs as often on both sides or, where duplicates are dropped, once in the join."""
        columns = self.layout.columns
        side = fresh("side", columns)
        old = rows_of(self._old(), None, *map(self._old_value, columns), sql.aliased(sql.literal(0), side))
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
