"""What a write to one row of the view does to the new tables. It never changes another row of the view."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.queries import Queries
from unjoin.sql import equal, exists, insert, negated, rows_of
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
    """The bodies of the view's three INSTEAD OF triggers. An engine may add checks of its own around each step."""

    ddl: Ddl
    change: Change
    layout: Layout

    def on_insert(self) -> Iterator[Write]:
        yield from self.add(new)

    def on_update(self) -> Iterator[Write]:
        main = self.layout.main
        if main is None:
            yield from self.on_delete()
            yield from self.add(new)
            return
        yield from self._require_old_row(main)
        for entity in reversed(self.layout.entities):
            yield from self._ensure(entity, new, self._amend(entity))
        yield from self.update_main(main)
        yield from self._sweep()

    def on_delete(self) -> Iterator[Write]:
        if main := self.layout.main:
            yield from self._require_old_row(main)
            yield _delete(main, self.is_old_row(main))
        else:
            shared = {factor: exists(self._other_rows(factor, old)) for factor in self.layout.factors}
            yield Refusal(sql.all_of(shared.values()), self._one_side("remove"))
            for factor, is_shared in shared.items():
                yield _delete(factor, sql.all_of([self.matches(factor, old), negated(is_shared.copy())]))
        yield from self._sweep()

    def changes(self, columns: Iterable[str]) -> exp.Expr:
        """That an UPDATE changes any of some columns. Without a main table, one that changes none must be skipped."""
        queries = self.queries
        return negated(sql.all_of(queries.same(name, old(name), new(name)) for name in queries.writable(columns)))

    @cached_property
    def queries(self) -> Queries:
        return Queries(self.ddl, self.layout)

    def _one_side(self, verb: str) -> str:
        factors = " or ".join(factor.alias for factor in self.layout.factors)
        return f"this would {verb} other rows of {self.layout.source.name} too; write to {factors} instead"

    # Rows of the new tables

    def has_row(self, table: Stored, condition: exp.Expr) -> exp.Expr:
        return exists(rows_of(self.queries.table(table), condition))

    def _key(self, entity: Stored, row: Row) -> Mapping[str, exp.Expr]:
        return {name: row(name) for name in entity.part.key}

    def _has_key(self, entity: Stored, row: Row) -> exp.Expr:
        return self.queries.has_key(entity, self._key(entity, row))

    def _surrogate(self, entity: Stored, row: Row) -> exp.Expr:
        lookup = rows_of(self.queries.table(entity), self._has_key(entity, row), self._id(entity, entity))
        return exp.Subquery(this=lookup.limit(1, copy=False))

    def _id(self, entity: Stored, table: Stored) -> exp.Expr:
        return sql.column(entity.handle[0], table.alias)

    def _lookups(self, table: Stored) -> list[Stored]:
        return [entity for entity in self.layout.references(table) if entity.part.surrogate]

    def _values(self, table: Stored, row: Row) -> dict[str, exp.Expr]:
        values = {name: row(name) for name in self.queries.writable(table.columns)}
        return values | {entity.handle[0]: self._surrogate(entity, row) for entity in self._lookups(table)}

    def matches(self, table: Stored, row: Row, apart_from: Iterable[str] = ()) -> exp.Expr:
        """That a table's row has the values that `row` has."""
        queries = self.queries
        columns = [name for name in queries.writable(table.columns) if name not in apart_from]
        terms = [queries.same(name, queries.value(name, table), row(name)) for name in columns]
        for entity in self._lookups(table):
            terms.append(self.ddl.engine.not_distinct(self._id(entity, table), self._surrogate(entity, row)))
        return sql.all_of(terms)

    def is_old_row(self, main: Stored) -> exp.Expr:
        """By key, or else the first of the rows that are the same: the trigger fires once for each of them."""
        if key := self.ddl.row_key(self.layout):
            return sql.all_of(equal(self.queries.value(name, main), old(name)) for name in key)
        row_id = self.ddl.main_row_id(self.layout)
        assert row_id
        first = rows_of(self.queries.table(main), self.matches(main, old), row_id.copy()).limit(1, copy=False)
        return equal(row_id, exp.Subquery(this=first))

    def _require_old_row(self, main: Stored) -> Iterator[Write]:
        """A row without a key is found by its values, which a trigger may have changed since they were read."""
        if self.layout.source.triggers and not self.ddl.row_key(self.layout):
            is_gone = negated(self.has_row(main, self.matches(main, old)))
            yield Refusal(is_gone, f"a trigger changed a row that this statement writes; write to {main.alias} instead")

    def _view_rows(self, columns: Iterable[str], row: Row) -> exp.Select:
        queries = self.queries
        return queries.joined().where(
            sql.all_of(queries.same(name, queries.value(name), row(name)) for name in columns), copy=False
        )

    def _other_rows(self, factor: Stored, row: Row) -> exp.Select:
        """The view's rows, other than `row`, that its row of a factor makes, or would make if it were added."""
        others = [other for other in self.layout.factors if other is not factor]
        joining = ((other, name) for other in others for name in self.layout.shared(other) if factor.holds([name]))
        agree = [self.queries.same(name, self.queries.value(name, other), row(name)) for other, name in joining]
        differs = negated(sql.all_of(self.matches(other, row) for other in others))
        return self.queries.product(others).where(sql.all_of([*agree, differs]), copy=False)

    # Adding

    def add(self, row: Row) -> Iterator[Write]:
        for entity in reversed(self.layout.entities):
            yield from self._ensure(entity, row)
        if main := self.layout.main:
            yield from self.add_to_main(main, row)
        else:
            yield from self.add_to_factors(row)

    def add_to_main(self, main: Stored, row: Row) -> Iterator[Write]:
        yield self._insert(main, row)

    def add_to_factors(self, row: Row) -> Iterator[Write]:
        present = {factor: self.has_row(factor, self.matches(factor, row)) for factor in self.layout.factors}
        source = self.layout.source.name
        yield Refusal(sql.all_of(present.values()), f"{source} has this row already, and cannot hold duplicates")
        for factor, is_present in present.items():
            is_plain = all(self.ddl.is_plain(self.layout.source.column(name)) for name in factor.columns)
            whole = set(factor.all_columns) if is_plain else None
            keys = [key for key in (factor.primary_key, *factor.uniques) if set(key) != whole]
            yield from self.refuse_clashes(factor, row, keys, self.matches(factor, row))
            spreads = sql.all_of([negated(is_present.copy()), exists(self._other_rows(factor, row))])
            yield Refusal(spreads, self._one_side("add"))
            yield self._insert(factor, row, negated(is_present.copy()))

    def _insert(self, table: Stored, row: Row, condition: exp.Expr | None = None) -> exp.Expr:
        values = self._values(table, row)
        return insert(table.name, values, sql.select(*values.values()).where(condition, copy=False))

    def refuse_clashes(
        self, table: Stored, row: Row, keys: Iterable[Columns], itself: exp.Expr | None
    ) -> Iterator[Write]:
        """Under OR REPLACE, a clash of keys would delete the other row rather than fail."""
        for key in filter(None, keys):
            values = self._values(table, row)
            if all(name in values for name in key):
                clash = [equal(sql.column(name, table.alias), values[name]) for name in key]
                clash += [negated(itself.copy())] if itself else []
                message = f"another row of {table.alias} has this {listed(key)}; change it there"
                yield Refusal(self.has_row(table, sql.all_of(clash)), message)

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
        queries, key, name = self.queries, entity.part.key, entity.alias
        wanted: list[exp.Expr] = []
        if self._may_be_absent(entity):
            columns = queries.writable(dict.fromkeys(n for t in self.layout.reach(entity) for n in t.part.columns))
            wanted.append(negated(sql.all_of(sql.is_null(row(column)) for column in columns)))
        if entity.part.enforceable or entity.part.optional:
            # An optional entity with no key at all would be found by every row that has no entity.
            quantifier = sql.any_of if entity.part.enforceable else sql.all_of
            lacks_key = quantifier(sql.is_null(row(column)) for column in key)
            yield Refusal(sql.all_of([*wanted, lacks_key]), f"{listed(key)} cannot be NULL here: it identifies {name}")
        is_new = sql.all_of([*wanted, negated(self.has_row(entity, self._has_key(entity, row)))])
        if entity.is_foreign:
            yield Refusal(is_new, f"{name} has no row with this {listed(key)}; add it there first")
        else:
            alternates = [unique for unique in entity.uniques if unique != key]
            yield from self.refuse_clashes(entity, row, alternates, self._has_key(entity, row))
            yield from amendment
            yield self._insert(entity, row, is_new)
        # Behind a surrogate the view shows the entity's own spelling of its key, which `=` may not tell from the row's.
        spelt_elsewhere = [column for column in key if self.layout.home(column) is not entity]
        agrees = sql.all_of([self._has_key(entity, row), self.matches(entity, row, apart_from=spelt_elsewhere)])
        facts = listed((column for column in queries.writable(entity.part.columns) if column not in key), 4)
        holder = f"rows with the same {listed(key)}" if key else "all rows"
        yield Refusal(
            sql.all_of([*wanted, negated(self.has_row(entity, agrees))]),
            f"{holder} share {facts or name}; give the values that {name} has, or update {name} instead",
        )

    # Changing and removing

    @property
    def has_side_effects(self) -> bool:
        """Whether a write to a row of the main table may change that row again, or others."""
        source = self.layout.source
        return bool(source.triggers) or any(key.parent == source.name for key in source.foreign_keys)

    def update_main(self, main: Stored) -> Iterator[Write]:
        """NEW was read before any row was written, so it must not undo what a trigger or cascade has done since."""
        values = self._values(main, new)
        if self.has_side_effects:
            for name in values.keys() & set(main.columns) - self.layout.lookup_columns:
                if_changed = exp.If(this=self.changes([name]), true=values[name])
                values[name] = exp.Case(ifs=[if_changed], default=self.queries.value(name, main))
        yield _update(main, values, self.is_old_row(main))

    def _is_communal(self, entity: Stored) -> bool:
        return len(self.change.sharers(entity)) > MOST_SHARERS

    def is_swept(self, entity: Stored) -> bool:
        return not entity.is_foreign and not self._is_communal(entity)

    def is_unused(self, entity: Stored, row: Row) -> exp.Expr:
        return sql.all_of(
            [self._has_key(entity, row), *(negated(exists(rows)) for _, rows in self._users(entity, row))]
        )

    def _users(self, entity: Stored, row: Row) -> Iterator[tuple[bool, exp.Select]]:
        """The rows that refer to a row's entity, in this split and in any that shares the table."""
        for layout, twin in self.change.sharers(entity):
            theirs = Writes(self.ddl, self.change, layout)
            referrers = layout.referrers(twin)
            for referrer in referrers:
                if twin.part.surrogate:
                    refers = equal(self._id(twin, referrer), self._surrogate(entity, row))
                else:
                    refers = self.queries.has_key(twin, self._key(entity, row), held_by=referrer)
                yield layout is self.layout, rows_of(self.queries.table(referrer), refers)
            if not referrers:
                yield layout is self.layout, theirs._view_rows(twin.part.key, row)

    def _amend(self, entity: Stored) -> Iterator[Write]:
        """Change an entity in place, where this row is the only one that has it."""
        key = entity.part.key
        values = {name: value for name, value in self._values(entity, new).items() if name not in key}
        upstream = [other for other in self.layout.entities if entity in self.layout.reach(other)]
        if not values or any(map(self._is_communal, upstream)):
            return
        is_changed = [self._has_key(entity, old), self._has_key(entity, new), negated(self.matches(entity, new, key))]
        is_sole = [
            negated(exists(rows.limit(1, copy=False).offset(1, copy=False) if is_ours else rows))
            for other in upstream
            for is_ours, rows in self._users(other, old)
        ]
        yield _update(entity, values, sql.all_of([*is_changed, *is_sole]))

    def _sweep(self) -> Iterator[Write]:
        """An entity goes with its last row."""
        for entity in filter(self.is_swept, self.layout.entities):
            yield _delete(entity, self.is_unused(entity, old))


def _update(table: Stored, values: Mapping[str, exp.Expr], condition: exp.Expr) -> exp.Expr:
    assignments = [equal(exp.Column(this=sql.name(name)), value) for name, value in values.items()]
    return exp.Update(this=sql.table(table.name), expressions=assignments, where=exp.Where(this=condition))


def _delete(table: Stored, condition: exp.Expr) -> exp.Expr:
    return exp.Delete(this=sql.table(table.name), where=exp.Where(this=condition))
