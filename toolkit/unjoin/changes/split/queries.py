"""What the queries of one split are made of: the source, the new tables, and the join that gives the old rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Places, alias_of
from unjoin.changes.split.layout import Layout, Stored
from unjoin.changes.steps import Values
from unjoin.schema import Column
from unjoin.sql import equal, negated, rows_of
from unjoin.sql.dialect import Dialect
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns


def row(alias: str) -> Values:
    """The row of a table in a query or, for `OLD` and `NEW`, that of a trigger."""
    if alias in ("OLD", "NEW"):
        return lambda name: exp.Column(this=sql.name(name), table=exp.Identifier(this=alias))
    return lambda name: sql.column(name, alias)


@dataclass(frozen=True)
class Queries:
    dialect: Dialect
    layout: Layout
    places: Places = field(default_factory=Places)

    # The source

    @cached_property
    def old_alias(self) -> str:
        name = self.layout.source.name
        is_beside = name in self.places.old
        return fresh("source", (table.alias for table in self.layout.tables)) if is_beside else alias_of(name)

    def old(self) -> exp.Expr:
        source, alias = self.layout.source, self.old_alias
        return sql.located(place, alias) if (place := self.places.old.get(source.name)) else sql.source(source, alias)

    def old_value(self, column: str) -> exp.Expr:
        return sql.column(column, self.old_alias)

    def column(self, name: str, table: Stored | None = None) -> Column:
        """One of the source's, or a surrogate. A foreign table's need not compare as the source's does."""
        if name not in self.layout.source.column_names:
            return self.dialect.surrogate(name)
        column = self.layout.source.column(name)
        return replace(column, governed=False) if table and table.is_foreign else column

    def writable(self, columns: Iterable[str]) -> Columns:
        return tuple(name for name in columns if not self.column(name).generated)

    # Keys

    def key_match(self, name: str, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """Compare as a primary key does, so that a lookup finds at most one row."""
        return equal(*(self.dialect.key_term(self.column(name), value) for value in (left, right)))

    def key_terms(self, table: Stored, values: Values) -> list[exp.Expr]:
        """What to group by, for one group to each row of the table."""
        cells = [(self.column(name), values(name)) for name in table.identifying]
        if table.part.enforceable:
            return [self.dialect.key_term(*cell) for cell in cells]
        return self.dialect.equality.identities(cells)

    def admits(self, table: Stored, values: Values) -> exp.Expr:
        """That the table has a place for a row of the source. A row with no such entity needs none."""
        key = table.identifying
        if not table.part.enforceable:
            is_absent = sql.all_of(sql.is_null(values(name)) for name in key)
            return negated(is_absent) if table.part.optional and key else exp.true()
        if self.is_keyed_by_row_id(table):
            return equal(sql.call("typeof", values(key[0])), sql.literal("integer"))
        return sql.all_of(sql.not_null(values(name)) for name in key if not self.column(name).not_null)

    def is_keyed_by_row_id(self, table: Stored) -> bool:
        """Such a key takes only integers."""
        key = table.primary_key
        is_natural = len(key) == 1 and key == table.identifying and not table.is_foreign
        source = self.layout.planned or self.layout.source
        return is_natural and self.dialect.is_row_id(source, key[0], keeps_row_ids=False)

    def has_key(self, entity: Stored, values: Values, *, for_one: bool = False) -> exp.Expr:
        """That a row of an entity has a natural key. `for_one` finds one row, where the other joins many."""
        pairs = ((name, self.value(name, entity), values(name)) for name in entity.part.key)
        if entity.part.enforceable:
            return sql.all_of(self.key_match(*pair) for pair in pairs)
        same = self.dialect.finds if for_one else self.dialect.equality.same
        return sql.all_of(same(self.column(name), ours, theirs) for name, ours, theirs in pairs)

    def is_meant(self, entity: Stored, values: Values) -> exp.Expr:
        """That an old row leads to a row of an entity."""
        if not entity.part.witnesses:
            return self.has_key(entity, values)
        return equal(self.value(entity.handle[0], entity), self.meant(entity, values))

    def meant(self, entity: Stored, values: Values) -> exp.Expr:
        """The surrogate that an old row leads to. A witness overrules a key that it does not bear out."""
        is_unique = entity.is_built and entity.part.enforceable and not entity.part.witnesses

        def first(*conditions: exp.Expr) -> exp.Expr:
            number = self.value(entity.handle[0], entity)
            number = number if is_unique else exp.Min(this=number)
            return exp.Subquery(this=rows_of(self.table(entity), sql.all_of(conditions), number))

        def agrees(witness: Columns) -> Iterator[exp.Expr]:
            return (self.key_match(name, self.value(name, entity), values(name)) for name in witness)

        has_key = partial(self.has_key, entity, values, for_one=True)
        ways = [
            way for each in entity.part.witnesses for way in (first(has_key(), *agrees(each)), first(*agrees(each)))
        ]
        return exp.Coalesce(this=ways[0], expressions=[*ways[1:], first(has_key())]) if ways else first(has_key())

    # The join

    def table(self, table: Stored) -> exp.Expr:
        return sql.located(self.places.new.get(table.name, table.name), table.alias)

    def value(self, column: str, table: Stored | None = None) -> exp.Expr:
        table = table or self.layout.home(column)
        return sql.column(table.spelling(column), table.alias)

    def own(self, table: Stored) -> Values:
        """The row of one of the tables."""
        return lambda name: self.value(name, table)

    def refers(self, referrer: Stored, entity: Stored, values: Values | None = None, *, one: bool = False) -> exp.Expr:
        values = values or (lambda name: self.value(name, referrer))
        if surrogate := entity.part.surrogate:
            return equal(self.value(surrogate, entity), values(surrogate))
        return self.has_key(entity, values, for_one=one)

    def agree(self, columns: Iterable[str], left: Stored, right: Stored) -> Iterator[exp.Expr]:
        for name in columns:
            column, values = self.column(name), (self.value(name, left), self.value(name, right))
            is_simple = self.dialect.is_plain(column) and self.layout.is_required(left, name)
            yield equal(*values) if is_simple else self.dialect.equality.same(column, *values)

    def _link(self, table: Stored, *, has_surrogates: bool) -> exp.Expr:
        home = self.layout.home
        if not table.is_entity:
            earlier = (name for name in self.layout.shared(table) if home(name) is not table)
            return sql.all_of(term for name in earlier for term in self.agree([name], table, home(name)))
        referrer = next(iter(self.layout.referrers(table)), None)
        if referrer is None:
            return self.has_key(table, self.value)
        if referrer is self.layout.main and not has_surrogates:
            return self.is_meant(table, row(referrer.alias))
        return self.refers(referrer, table)

    def joined(self, *items: exp.Expr, has_surrogates: bool = True, beside: exp.Join | None = None) -> exp.Select:
        """Entities are looked up by LEFT JOIN: no row is lost, and a query that needs none of them skips them.

        Until the main table has its surrogates, it still has the columns that they will stand for.
        """
        first, *others = self.layout.tables
        links = ((table, self._link(table, has_surrogates=has_surrogates)) for table in others)
        joins = [exp.Join(this=self.table(t), on=on, side="LEFT" if t.is_entity else None) for t, on in links]
        query = rows_of(self.table(first), None, *items)
        query.set("joins", [*filter(None, [beside]), *joins])
        return query

    def has_row(self, table: Stored, values: Values) -> exp.Expr:
        return sql.exists(rows_of(self.table(table), self.has_key(table, values)))

    def led_from(self, source: exp.Expr) -> exp.Select:
        """Each old row beside its row of each factor, and their entities."""
        query, old = self.joined(), row(source.alias_or_name)
        sides = [exp.Join(this=self.table(side), on=self.has_key(side, old)) for side in self.layout.factors]
        query.set("joins", [*sides, *query.args["joins"][len(sides) - 1 :]])
        return query.from_(source, copy=False)

    def view(self) -> exp.Select:
        return self.joined(*(sql.named(self.value(name), name) for name in self.layout.columns))

    def leading_to(
        self, entity: Stored, is_meant: Callable[[exp.Expr], exp.Expr], among: Callable[[exp.Expr, exp.Expr], exp.Expr]
    ) -> exp.Expr | None:
        """A condition, which an index serves, for the main table's rows that lead to some rows of an entity.

        `is_meant` picks those by the first column of its key, so a few more may come in. None where there is no way.
        """
        condition = None
        while entity.is_entity and (referrers := self.layout.referrers(entity)):
            name, referrer = entity.handle[0], referrers[0]
            if entity.part.surrogate and referrer is self.layout.main and not self.places.is_assigned:
                return None
            value = self.value(name, referrer)
            condition = (
                among(value, rows_of(self.table(entity), condition, self.value(name, entity)))
                if condition
                else is_meant(value)
            )
            entity = referrer
        return condition if entity is self.layout.main else None
