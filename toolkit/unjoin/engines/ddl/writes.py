"""What a write to one row of the view does to the new tables. It never changes another row of the view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin.engines import sql
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.queries import Queries, equal, exists, insert, negated, rows_of
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

if TYPE_CHECKING:
    from unjoin.engines.ddl.base import Ddl

MOST_SHARERS = 8
"""An entity that more splits share is changed and deleted only in its own table: each view would have to search all
the others, and the script would grow with the square of their number."""

Row = Callable[[str], exp.Expr]
"""The value of each column in the row that is written."""


@dataclass(frozen=True)
class Refusal:
    """Abort the user's whole statement if the condition holds."""

    condition: exp.Expr
    message: str


Write = exp.Expr | Refusal


def old(column: str) -> exp.Expr:
    return exp.Column(this=sql.name(column), table=exp.Identifier(this="OLD", quoted=False))


def new(column: str) -> exp.Expr:
    return exp.Column(this=sql.name(column), table=exp.Identifier(this="NEW", quoted=False))


@dataclass(frozen=True)
class Writes:
    """The bodies of the view's three INSTEAD OF triggers."""

    ddl: Ddl
    change: Change
    layout: Layout

    def on_insert(self) -> Iterator[Write]:
        yield from self._add(self._defaulted)

    def on_update(self) -> Iterator[Write]:
        main = self.layout.main
        if main is None:
            yield from self.on_delete()
            yield from self._add(new)
            return
        for entity in reversed(self.layout.entities):
            yield from self._ensure(entity, new, self._amend(entity))
        yield _update(main, self._values(main, new), self._is_old_row(main))
        yield from self._sweep()

    def on_delete(self) -> Iterator[Write]:
        if main := self.layout.main:
            yield _delete(main, self._is_old_row(main))
        else:
            shared = {factor: exists(self._other_rows(factor, old)) for factor in self.layout.factors}
            yield Refusal(sql.all_of(shared.values()), self._one_side("remove"))
            for factor, is_shared in shared.items():
                yield _delete(factor, sql.all_of([self._is(factor, old), negated(is_shared.copy())]))
        yield from self._sweep()

    def is_changed(self) -> exp.Expr:
        """That an UPDATE changes anything. Without a main table, one that does not must be skipped."""
        columns = self._queries.writable(self.layout.columns)
        return negated(sql.all_of(self._queries.same(name, old(name), new(name)) for name in columns))

    @cached_property
    def _queries(self) -> Queries:
        return Queries(self.ddl, self.layout)

    def _defaulted(self, column: str) -> exp.Expr:
        return self.ddl.inserted_value(self.layout.source.column(column), new(column))

    def _one_side(self, verb: str) -> str:
        factors = " or ".join(factor.alias for factor in self.layout.factors)
        return f"this would {verb} other rows of {self.layout.source.name} too; write to {factors} instead"

    # Rows of the new tables

    def _key(self, entity: Stored, row: Row) -> Mapping[str, exp.Expr]:
        return {name: row(name) for name in entity.part.key}

    def _has_key(self, entity: Stored, row: Row) -> exp.Expr:
        return self._queries.has_key(entity, self._key(entity, row))

    def _surrogate(self, entity: Stored, row: Row) -> exp.Expr:
        lookup = rows_of(self._queries.table(entity), self._has_key(entity, row), self._id(entity, entity))
        return exp.Subquery(this=lookup.limit(1, copy=False))

    def _id(self, entity: Stored, table: Stored) -> exp.Expr:
        return sql.column(entity.handle[0], table.alias)

    def _lookups(self, table: Stored) -> list[Stored]:
        return [entity for entity in self.layout.references(table) if entity.part.surrogate]

    def _values(self, table: Stored, row: Row) -> dict[str, exp.Expr]:
        values = {name: row(name) for name in self._queries.writable(table.columns)}
        return values | {entity.handle[0]: self._surrogate(entity, row) for entity in self._lookups(table)}

    def _is(self, table: Stored, row: Row, apart_from: Iterable[str] = ()) -> exp.Expr:
        """That a table's row has the values that `row` has."""
        queries = self._queries
        columns = [name for name in queries.writable(table.columns) if name not in apart_from]
        terms = [queries.same(name, queries.value(name, table), row(name)) for name in columns]
        for entity in self._lookups(table):
            terms.append(self.ddl.engine.not_distinct(self._id(entity, table), self._surrogate(entity, row)))
        return sql.all_of(terms)

    def _is_old_row(self, main: Stored) -> exp.Expr:
        """By key, or else the first of the rows that are the same: the trigger fires once for each of them."""
        if key := self.ddl.row_key(self.layout):
            return sql.all_of(equal(self._queries.value(name, main), old(name)) for name in key)
        row_id = self.ddl.main_row_id(self.layout)
        assert row_id
        first = rows_of(self._queries.table(main), self._is(main, old), row_id.copy()).limit(1, copy=False)
        return equal(row_id, exp.Subquery(this=first))

    def _view_rows(self, columns: Iterable[str], row: Row) -> exp.Select:
        queries = self._queries
        return queries.joined().where(
            sql.all_of(queries.same(name, queries.value(name), row(name)) for name in columns), copy=False
        )

    def _other_rows(self, factor: Stored, row: Row) -> exp.Select:
        """The view's rows, other than `row`, that are made with its row of a factor."""
        others = sql.all_of(self._is(other, row) for other in self.layout.factors if other is not factor)
        return self._queries.joined().where(sql.all_of([self._is(factor, row), negated(others)]), copy=False)

    # Adding

    def _add(self, row: Row) -> Iterator[Write]:
        for entity in reversed(self.layout.entities):
            yield from self._ensure(entity, row)
        if main := self.layout.main:
            values = self._values(main, row)
            yield insert(main.name, values, sql.select(*values.values()))
            return
        present = {f: exists(rows_of(self._queries.table(f), self._is(f, row))) for f in self.layout.factors}
        source = self.layout.source.name
        yield Refusal(sql.all_of(present.values()), f"{source} has this row already, and cannot hold duplicates")
        for factor, is_present in present.items():
            keys = [key for key in (factor.primary_key, *factor.uniques) if set(key) != set(factor.all_columns)]
            yield from self._refuse_clashes(factor, row, keys, self._is(factor, row))
            yield self._insert(factor, row, negated(is_present.copy()))
            spreads = sql.all_of([self.ddl.wrote_rows(), exists(self._other_rows(factor, row))])
            yield Refusal(spreads, self._one_side("add"))

    def _insert(self, table: Stored, row: Row, condition: exp.Expr) -> exp.Expr:
        values = self._values(table, row)
        return insert(table.name, values, sql.select(*values.values()).where(condition, copy=False))

    def _refuse_clashes(self, table: Stored, row: Row, keys: Iterable[Columns], itself: exp.Expr) -> Iterator[Write]:
        """Under OR REPLACE, a clash of keys would delete the other row rather than fail."""
        values = self._values(table, row)
        for key in keys:
            if key and all(name in values for name in key):
                clash = (equal(sql.column(name, table.alias), values[name].copy()) for name in key)
                other = rows_of(self._queries.table(table), sql.all_of([*clash, negated(itself.copy())]))
                yield Refusal(exists(other), f"another row of {table.alias} has this {listed(key)}; change it there")

    def _may_be_absent(self, entity: Stored) -> bool:
        """Whether a row may have a NULL key and no entity, and so escape that table's constraints."""
        if entity.part.optional or entity.part.surrogate or not entity.part.enforceable:
            return entity.part.optional
        names = {name for table in self.layout.reach(entity) for name in table.columns}
        source = self.layout.source
        is_checked = any(names.issuperset(check.columns) for check in source.checks)
        return not is_checked and not any(c.not_null or c.generated for c in map(source.column, names))

    def _ensure(self, entity: Stored, row: Row, amendment: Iterable[Write] = ()) -> Iterator[Write]:
        """Add the entity if it is new. Refuse a row that disagrees with it if it is not."""
        queries, key, name = self._queries, entity.part.key, entity.alias
        wanted: list[exp.Expr] = []
        if self._may_be_absent(entity):
            columns = queries.writable(dict.fromkeys(n for t in self.layout.reach(entity) for n in t.part.columns))
            wanted.append(negated(sql.all_of(sql.is_null(row(column)) for column in columns)))
        if entity.part.enforceable or entity.part.optional:
            # An optional entity with no key at all would be found by every row that has no entity.
            quantifier = sql.any_of if entity.part.enforceable else sql.all_of
            lacks_key = quantifier(sql.is_null(row(column)) for column in key)
            yield Refusal(sql.all_of([*wanted, lacks_key]), f"{listed(key)} cannot be NULL here: it identifies {name}")
        is_new = sql.all_of([*wanted, negated(exists(rows_of(queries.table(entity), self._has_key(entity, row))))])
        if entity.is_foreign:
            yield Refusal(is_new, f"{name} has no row with this {listed(key)}; add it there first")
        else:
            alternates = [unique for unique in entity.uniques if unique != key]
            yield from self._refuse_clashes(entity, row, alternates, self._has_key(entity, row))
            yield from amendment
            yield self._insert(entity, row, is_new)
        agrees = sql.all_of([self._has_key(entity, row), self._is(entity, row, apart_from=key)])
        facts = listed((column for column in queries.writable(entity.part.columns) if column not in key), 4)
        holder = f"rows with the same {listed(key)}" if key else "all rows"
        yield Refusal(
            sql.all_of([*wanted, negated(exists(rows_of(queries.table(entity), agrees)))]),
            f"{holder} share {facts or name}; give the values that {name} has, or update {name} instead",
        )

    # Changing and removing

    def _is_communal(self, entity: Stored) -> bool:
        return sum(1 for _ in self.change.sharers(entity)) > MOST_SHARERS

    def _users(self, entity: Stored) -> Iterator[tuple[bool, exp.Select]]:
        """The rows that refer to OLD's entity, in this split and in any that shares the table."""
        for layout, twin in self.change.sharers(entity):
            theirs = Writes(self.ddl, self.change, layout)
            referrers = layout.referrers(twin)
            for referrer in referrers:
                if twin.part.surrogate:
                    refers = equal(self._id(twin, referrer), self._surrogate(entity, old))
                else:
                    refers = self._queries.has_key(twin, self._key(entity, old), held_by=referrer)
                yield layout is self.layout, rows_of(self._queries.table(referrer), refers)
            if not referrers:
                yield layout is self.layout, theirs._view_rows(twin.part.key, old)

    def _amend(self, entity: Stored) -> Iterator[Write]:
        """Change an entity in place, where this row is the only one that has it."""
        key = entity.part.key
        values = {name: value for name, value in self._values(entity, new).items() if name not in key}
        upstream = [other for other in self.layout.entities if entity in self.layout.reach(other)]
        if not values or any(map(self._is_communal, upstream)):
            return
        is_changed = [self._has_key(entity, old), self._has_key(entity, new), negated(self._is(entity, new, key))]
        is_sole = [
            negated(exists(rows.limit(1, copy=False).offset(1, copy=False) if is_ours else rows))
            for other in upstream
            for is_ours, rows in self._users(other)
        ]
        yield _update(entity, values, sql.all_of([*is_changed, *is_sole]))

    def _sweep(self) -> Iterator[Write]:
        """An entity goes with its last row."""
        for entity in self.layout.entities:
            if not entity.is_foreign and not self._is_communal(entity):
                unused = (negated(exists(rows)) for _, rows in self._users(entity))
                yield _delete(entity, sql.all_of([self._has_key(entity, old), *unused]))


def _update(table: Stored, values: Mapping[str, exp.Expr], condition: exp.Expr) -> exp.Expr:
    assignments = [equal(exp.Column(this=sql.name(name)), value) for name, value in values.items()]
    return exp.Update(this=sql.table(table.name), expressions=assignments, where=exp.Where(this=condition))


def _delete(table: Stored, condition: exp.Expr) -> exp.Expr:
    return exp.Delete(this=sql.table(table.name), where=exp.Where(this=condition))
