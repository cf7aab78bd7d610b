"""What a written row means for the other tables, while old and new stand side by side.

The old table is the truth. An entity takes the newest values and is never deleted; a side of an MVD has just the
values that some old row has. No statement here can break a constraint of a table on trial.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Condition
from unjoin.changes.split.copies import Copies
from unjoin.changes.split.layout import Stored
from unjoin.changes.split.proofs import Proofs
from unjoin.changes.split.queries import row
from unjoin.changes.steps import Values
from unjoin.schema import Table
from unjoin.sql import exists, negated, rows_of
from unjoin.sql.operations import Follow, Reach
from unjoin.theory.dependencies import Columns

OLD, NEW = row("OLD"), row("NEW")


class Following(Copies, Proofs):
    @property
    def _followers(self) -> list[Stored]:
        """Parents first."""
        layout = self.layout
        return [role.alone for table in layout.used if not table.is_foreign for role in layout.roles(table.name)]

    def _key(self, table: Stored) -> Columns:
        """The stored columns that tell its rows apart: a surrogate may stand for some of the source's."""
        absent = {name for name in table.identifying if not table.holds([name])}
        standing_in = (
            e.handle[0] for e in self.layout.references(table) if e.part.surrogate and absent & {*e.part.key}
        )
        return (*(name for name in table.identifying if name not in absent), *standing_in)

    def _filled(self, table: Stored) -> Columns:
        return self.writable((*table.columns, *table.surrogates))

    def _stored(self, table: Stored, values: Values) -> Values:
        """An old row, with the surrogates that the table stores for it."""
        entities = {entity.handle[0]: entity for entity in self.layout.references(table) if entity.part.surrogate}

        def value(name: str) -> exp.Expr:
            return self.meant(entities[name], values) if name in entities else values(name)

        return value

    def _is_row(self, table: Stored, stored: Values, *, for_one: bool = True) -> exp.Expr:
        ours = self.own(table)
        if table.part.enforceable:
            return sql.all_of(self.key_match(name, ours(name), stored(name)) for name in self._key(table))
        same = self.dialect.finds if for_one else self.dialect.equality.same
        return sql.all_of(same(self.column(name), ours(name), stored(name)) for name in self._key(table))

    def _alike(self, columns: Columns, left: Values, right: Values) -> exp.Expr:
        return self.dialect.alike([(self.column(name), left(name), right(name)) for name in columns])

    def _rest(self, table: Stored) -> Columns:
        """What a row with the same key can differ in. A key that `=` finds may be spelt anew, as 'A' for 'a'."""
        fixed = {n for n in self._key(table) if not table.part.enforceable or self.dialect.is_plain(self.column(n))}
        return tuple(name for name in self._filled(table) if name not in fixed)

    def _update(self, table: Stored, stored: Values, *conditions: exp.Expr, source: exp.Expr | None = None) -> exp.Expr:
        differs = negated(self._alike(self._rest(table), self.own(table), stored))
        found = sql.all_of([self._is_row(table, stored, for_one=source is None), differs, *conditions])
        return sql.update(self.table(table), {table.spelling(n): stored(n) for n in self._rest(table)}, found, source)

    def _insert(self, table: Stored, rows: exp.Expr) -> exp.Expr:
        return sql.insert(table.name, table.spelled(self._filled(table)), rows)

    def _is_absent(self, table: Stored, stored: Values, *, for_one: bool = True) -> exp.Expr:
        found = [self._is_row(table, stored, for_one=for_one)]
        key = self._key(table)
        if not table.part.enforceable and table.uniques and not all(self.dialect.is_plain(self.column(n)) for n in key):
            found.append(sql.all_of(self.key_match(name, self.value(name, table), stored(name)) for name in key))
        return sql.all_of(negated(exists(rows_of(self.table(table), each))) for each in found)

    def _has_parents(self, table: Stored) -> Iterator[exp.Expr]:
        """An entity that had no place for the row is not there to be referred to."""
        stored = self._stored(table, NEW)
        for entity in (entity for entity in self.layout.references(table) if not entity.is_foreign):
            if entity.part.surrogate and not entity.part.optional:
                yield sql.not_null(stored(entity.handle[0]))
            elif not entity.part.surrogate and any(map(self._can_reject, self.layout.reach(entity))):
                is_there = exists(rows_of(self.table(entity), self.has_key(entity, NEW, for_one=True)))
                yield sql.any_of([*(sql.is_null(NEW(name)) for name in entity.part.key), is_there])

    def _can_reject(self, table: Stored) -> bool:
        """Whether it can turn away a row whose key is not NULL."""
        return bool(table.surrogates) or self.is_keyed_by_row_id(table)

    # From the old table to the new ones

    def follow(self, is_known_typo: Values = lambda column: exp.false()) -> Follow:
        """A key that is newly written is taken at its word. `is_known_typo` says that the row's is an exception."""
        layout, add = self.layout, []
        for table in self._followers:
            stored, parents = self._stored(table, NEW), list(self._has_parents(table))
            if self._rest(table):
                add.append(self._unless_usual(table, stored, *(each.copy() for each in parents)))
            is_wanted = sql.all_of([self.admits(table, NEW), *parents, self._is_absent(table, stored)])
            is_wanted = sql.all_of([is_wanted, self._is_no_typo(table, is_known_typo)])
            values = sql.filtered(sql.select(*map(stored, self._filled(table))), is_wanted)
            add.append(self._insert(table, values))
        followed = [n for n in layout.columns if any(n in table.part.columns for table in self._followers)]
        return Follow(
            layout.source,
            is_changed=negated(self._alike(self.writable(followed), OLD, NEW)),
            is_held=self._is_held,
            add=tuple(add),
            remove=tuple(self._remove(factor) for factor in layout.factors),
            clear=tuple(exp.Delete(this=sql.table(factor.name)) for factor in layout.factors),
            lookup=self._lookup(),
            sources_of_lookup=tuple(
                rows_of(self.table(e), self.has_key(e, NEW, for_one=True)) for e in layout.entities
            ),
        )

    def _is_no_typo(self, table: Stored, is_known_typo: Values) -> exp.Expr:
        """That something will refer to an entity by the written row's key."""
        key, referrers = table.part.key, self.layout.referrers(table)
        if table.part.witnesses:
            return negated(sql.all_of([is_known_typo(key[0]), sql.not_null(self.meant(table, NEW))]))
        if set(key).isdisjoint(table.part.odd) or not referrers or not all(each.is_entity for each in referrers):
            return exp.true()
        return sql.any_of(self._will_take(each.alone, key, is_known_typo) for each in referrers)

    def _will_take(self, table: Stored, columns: Columns, is_known_typo: Values) -> exp.Expr:
        """That an entity will get the written row's values for some columns, in a new row or in the one that it has."""
        own = self.has_key(table, NEW, for_one=True)
        is_kept = exists(rows_of(self.table(table), sql.all_of([own.copy(), self._is_usual(table, columns)])))
        is_there = exists(rows_of(self.table(table), own))
        return sql.case(is_there, negated(is_kept), self._is_no_typo(table, is_known_typo))

    def _is_usual(self, table: Stored, columns: Columns) -> exp.Expr:
        """That some old row with the written row's key has what the entity has."""
        same = self._alike(columns, self.old_value, self.natural(table, self.own(table)))
        return exists(rows_of(self.old(), sql.all_of([self._old_rows(table, NEW), same])))

    def _unless_usual(self, table: Stored, stored: Values, *conditions: exp.Expr) -> exp.Expr:
        """The UPDATE in which an odd column keeps its value while some old row has that, so no typo displaces it."""
        parents = {entity.part.surrogate: entity.part.key for entity in self.layout.references(table)}
        own, odd = self.own(table), set(table.part.odd).difference(table.part.key)
        voted = {name: parents.get(name, (name,)) for name in self._rest(table)}
        usual = {name: self._is_usual(table, columns) for name, columns in voted.items() if not odd.isdisjoint(columns)}

        def value(name: str) -> exp.Expr:
            if name not in usual:
                return stored(name)
            is_kept = sql.any_of([self._alike((name,), own, stored), usual[name].copy()])
            return sql.case(is_kept, own(name), stored(name))

        if len(voted) == 1:
            return self._update(table, stored, *conditions, *map(negated, usual.values()))
        return self._update(table, value, *conditions)

    def _is_held(self, alias: str) -> exp.Expr:
        def has(table: Stored) -> exp.Expr:
            stored = self._stored(table, row(alias))
            same = [self._alike(self._rest(table), self.own(table), stored)] if self._rest(table) else []
            return exists(rows_of(self.table(table), sql.all_of([self._is_row(table, stored), *same])))

        return sql.all_of(map(has, self._followers))

    def _old_rows(self, table: Stored, values: Values) -> exp.Expr:
        """That an old row has some row's values for the table's key."""
        cells = ((name, self.old_value(name), values(name)) for name in table.identifying)
        if table.part.enforceable:
            return sql.all_of(self.key_match(*cell) for cell in cells)
        return sql.all_of(self.dialect.finds(self.column(name), ours, theirs) for name, ours, theirs in cells)

    def _remove(self, factor: Stored) -> exp.Expr:
        is_last = negated(exists(rows_of(self.old(), self._old_rows(factor, OLD))))
        return sql.delete(self.table(factor), sql.all_of([self._is_row(factor, self._stored(factor, OLD)), is_last]))

    def fill(self, share: Condition | None) -> Iterator[exp.Expr]:
        return (self._insert(table, self._missing(table, share)) for table in self._followers)

    def _missing(self, table: Stored, share: Condition | None) -> exp.Select:
        is_absent = self._is_absent(table, self.old_value, for_one=False)
        if share and table.part.odd:  # the first batch takes the vote, and most later ones need none
            is_lost = negated(exists(rows_of(self.table(table), self.is_meant(table, self.old_value))))
            lost = rows_of(self.old(), sql.all_of([share(self.old_alias), self.admits(table, self.old_value), is_lost]))
            return self._missing(table, None).where(exists(lost), copy=False)
        if share and self._is_all_key(table):  # only the distinct rows are looked up, by ON CONFLICT
            return self.rows(table, share=share)
        if share and not table.surrogates:  # most rows of a later batch add nothing, and need not be grouped
            return self.rows(table, share=lambda alias: sql.all_of([share(alias), is_absent]), numbered=False)
        rows = self.rows(table, share=share, numbered=False)
        rows = rows_of(sql.subquery(rows, self.old_alias), None, exp.Star()) if table.surrogates else rows
        return rows.where(is_absent, copy=False)

    def mend(self) -> Iterator[exp.Expr]:
        if self.dialect.takes_new_writes and self.layout.main is None:  # a main table may refer to both of two twins
            yield from self.merge()
            # A row written to a factor ahead of its partners may since have got them from the old table.
            yield self._combinations(sql.any_of(self.dialect.is_direct(f.name, f.alias) for f in self.layout.factors))
        for table in self._followers:
            is_derived = table.surrogates or table.part.odd
            origin = sql.subquery(self.rows(table, numbered=False), self.old_alias) if is_derived else self.old()
            if self._rest(table):
                yield self._update(table, self.old_value, source=origin.copy())
            if not table.is_entity:
                is_used = exists(rows_of(origin, self._is_row(table, self.old_value, for_one=False)))
                # A row that is in no row of the join may have been written to the factor ahead of its partners.
                is_joined = self.is_joined(table) if self.dialect.takes_new_writes else exp.true()
                yield sql.delete(self.table(table), sql.all_of([negated(is_used), is_joined]))

    def merge(self) -> Iterator[exp.Expr]:
        layout = self.layout
        for table in (table.alone for table in layout.used if not table.is_foreign and not table.part.enforceable):
            surrogate, values = table.part.surrogate, self.own(table)
            own = values(surrogate) if surrogate else self.dialect.row_id(self.layout.source, table.alias)
            assert own
            terms = self.dialect.equality.identities([(self.column(name), values(name)) for name in self._key(table)])
            first = exp.Window(this=exp.Min(this=own.copy()), partition_by=terms, over="OVER")
            twins = rows_of(self.table(table), None, sql.aliased(own.copy(), "own"), sql.aliased(first, "first"))
            source, spare, kept = sql.subquery(twins, "twins"), sql.column("own", "twins"), sql.column("first", "twins")
            spares = rows_of(source, spare.neq(kept), spare.copy())
            handles = {role.part.surrogate for role in layout.roles(table.name)}
            for other, name in ((o, name) for o in self._followers for name in o.surrogates if name in handles):
                held = self.value(name, other)
                if other.is_entity:
                    is_stale = sql.all_of([sql.equal(held, spare.copy()), spare.neq(kept)])
                    yield sql.update(self.table(other), {held.name: kept.copy()}, is_stale, source.copy())
                else:  # the next fill adds it again
                    yield sql.delete(self.table(other), held.isin(query=spares))
            yield sql.delete(self.table(table), own.isin(query=spares))

    def assignments(self, alias: str) -> dict[str, exp.Expr]:
        main = self.layout.main
        return {name: self._stored(main, row(alias))(name) for name in main.surrogates} if main else {}

    # From the new tables to the old one

    def _lookup(self) -> exp.Select | None:
        """None where the main table will refer to an entity by a column that it does not have yet."""
        layout, main = self.layout, self.layout.main
        if main is None or main.surrogates or not (moved := self.writable(layout.moved)):
            return None
        query = self.joined(*(sql.named(self.value(name), name) for name in moved))
        keys = [name for name in main.columns if name in layout.lookup_columns]
        own = sql.select(*(sql.aliased(NEW(name), name) for name in keys) if keys else [sql.literal(1)])
        query.set("from_", exp.From(this=sql.subquery(own, main.alias)))
        is_found = (
            sql.any_of([sql.not_null(self.value(e.handle[0], e)), *(sql.is_null(NEW(name)) for name in e.handle)])
            for e in layout.references(main)
        )
        return sql.filtered(query, sql.all_of(is_found))

    def natural(self, table: Stored, stored: Values) -> Values:
        """A row of one of the tables, with the values of the entities that it leads to."""
        layout = self.layout

        def value(name: str, holder: Stored = table, values: Values = stored) -> exp.Expr:
            if holder.holds([name]):
                return values(name)
            ways = (e for e in layout.references(holder) if any(t.holds([name]) for t in layout.reach(e)))
            if entity := next(ways, None):
                link = self.refers(holder, entity, values, one=True)
            else:  # its key is spread over several tables
                entity = layout.home(name)
                link = self.has_key(entity, value, for_one=True)
            found = value(name, entity, partial(self.value, table=entity))
            return exp.Subquery(this=rows_of(self.table(entity), link, found))

        return value

    def reach(self, defined: Table) -> Reach:
        first, *others = (self._reach(defined, role) for role in self.layout.roles(defined.name))
        if not others:
            return first
        return replace(
            first,
            is_used=sql.any_of(each.is_used for each in (first, *others)),
            update=tuple(statement for each in (first, *others) for statement in each.update),
            is_unreached=sql.any_of(each.is_unreached for each in (first, *others) if each.is_unreached),
        )

    def _reach(self, defined: Table, table: Stored) -> Reach:
        def was(name: str) -> exp.Expr:
            return OLD(table.spelling(name))

        before, now = self.natural(table, was), self.natural(table, lambda name: NEW(table.spelling(name)))
        leading = None
        if table.handle and self.layout.main and self.layout.main not in self.layout.referrers(table):
            key = was(table.handle[0])
            leading = self.leading_to(
                table, lambda value: sql.equal(value, key), lambda value, keys: value.isin(query=keys)
            )

        def is_reached(*more: exp.Expr) -> exp.Expr:
            return sql.all_of([self._old_rows(table, before), leading.copy() if leading else exp.true(), *more])

        is_used, own = exists(rows_of(self.old(), is_reached())), table.spelled(self.writable(table.all_columns))
        if not table.is_entity:
            add, remove = self._combinations(self._is_row(table, NEW)), sql.delete(self.old(), is_reached())
            return Reach(
                defined,
                self.layout.source.name,
                own,
                is_used,
                insert=(add,),
                update=(remove.copy(), add.copy()),
                delete=(remove,),
            )
        reached = [name for name in self.layout.columns if any(t.holds([name]) for t in self.layout.reach(table))]
        columns = self.writable(name for name in reached if name not in table.part.key)
        differs = negated(self._alike((*table.part.key, *columns), self.old_value, now))
        update = sql.update(self.old(), {name: now(name) for name in columns}, is_reached(differs.copy()))
        is_unreached = exists(rows_of(self.old(), is_reached(differs)))
        return Reach(
            defined,
            self.layout.source.name,
            own,
            is_used,
            update=(update,) if columns else (),
            is_unreached=is_unreached,
        )

    def _combinations(self, is_meant: exp.Expr) -> exp.Expr:
        """Add the old rows that some rows of the factors make with the other factors."""
        columns = self.writable(self.layout.columns)
        key = [name for side in self.layout.factors for name in side.identifying]
        pairs = ((self.column(name), self.old_value(name), self.value(name)) for name in dict.fromkeys(key))
        is_there = exists(rows_of(self.old(), sql.all_of(self.dialect.finds(*pair) for pair in pairs)))
        rows = self.joined(*map(self.value, columns))
        is_new = sql.all_of([is_meant, negated(is_there)])
        return sql.insert(self.layout.source.name, columns, sql.filtered(rows, is_new))
