"""What the queries of one split are made of: the source, the new tables, and the join that is the view."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.schema import Column, TableName
from unjoin.sql import equal, negated, rows_of
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns

if TYPE_CHECKING:
    from unjoin.engines.ddl.base import Ddl

Places = Mapping[TableName, exp.Table]
"""Where tables are to be read that are not under their own names."""


def located(places: Places, name: TableName, alias: str) -> exp.Table:
    table = places[name].copy() if name in places else sql.table(name)
    if table.name != alias:
        table.set("alias", exp.TableAlias(this=sql.name(alias)))
    return table


@dataclass(frozen=True)
class Queries:
    ddl: Ddl
    layout: Layout
    places: Places = field(default_factory=dict)

    # The source

    @cached_property
    def old_alias(self) -> str:
        return fresh(self.layout.source.name.name, [table.alias for table in self.layout.tables])

    def old(self) -> exp.Table:
        return located(self.places, self.layout.source.name, self.old_alias)

    def old_value(self, column: str) -> exp.Expr:
        return sql.column(column, self.old_alias)

    def writable(self, columns: Iterable[str]) -> Columns:
        return tuple(name for name in columns if not self.layout.source.column(name).generated)

    def identifying(self, table: Stored) -> Columns:
        return table.part.key if table.is_entity else table.part.key or table.part.columns

    def identities(self, columns: Columns) -> list[exp.Expr]:
        identity = self.ddl.engine.identity
        return [term for name in columns for term in identity(self.layout.source.column(name), self.old_value(name))]

    def distinct(self, table: Stored, *items: exp.Expr, among: exp.Expr | None = None) -> exp.Select:
        """One row for each value of a table's key. Nothing here checks the other columns: the proof does."""
        conditions = list(filter(None, [among]))
        if table.is_entity and (table.part.optional or (table.part.enforceable and not table.part.surrogate)):
            conditions.append(negated(sql.all_of(sql.is_null(self.old_value(name)) for name in table.part.key)))
        query = rows_of(self.old(), sql.all_of(conditions), *items)
        terms = self.identities(self.identifying(table))
        return query.group_by(*terms, copy=False) if terms else query.limit(1, copy=False)

    def grouped(self, table: Stored, columns: Columns) -> exp.Expr:
        """The source cut down to one row a key, where rows have no ids."""
        engine, column, key = self.ddl.engine, self.layout.source.column, self.identifying(table)

        def one_value(name: str) -> exp.Expr:
            if name in key:
                return engine.representative(column(name), self.old_value(name))
            return self.ddl.any_value(self.old_value(name)) if key else self.old_value(name)

        items = (sql.aliased(one_value(name), name) for name in columns)
        return sql.subquery(self.distinct(table, *items), self.old_alias)

    # The join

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

    def agree(self, columns: Iterable[str], left: Stored, right: Stored) -> Iterator[exp.Expr]:
        for name in columns:
            is_simple = self.ddl.is_plain(self.column(name)) and self.layout.is_required(left, name)
            values = self.value(name, left), self.value(name, right)
            yield equal(*values) if is_simple else self.same(name, *values)

    def common(self, factor: Stored, other: Stored) -> Columns:
        return tuple(name for name in self.layout.shared(factor) if other.holds([name]))

    def _link(self, table: Stored) -> exp.Expr:
        home = self.layout.home
        if not table.is_entity:
            earlier = (name for name in self.layout.shared(table) if home(name) is not table)
            return sql.all_of(term for name in earlier for term in self.agree([name], table, home(name)))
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
            links = (self.agree(self.common(factor, other), factor, other) for other in factors[:position])
            query.append("joins", exp.Join(this=self.table(factor), on=sql.all_of(itertools.chain(*links))))
        return query

    def view(self) -> exp.Select:
        return self.joined(*(sql.aliased(self.value(name), name) for name in self.layout.columns))
