"""The tables that a split leaves, with each constraint and index where its columns go, or why it can go nowhere."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from unjoin.changes.base import Tables, altered, indexed
from unjoin.changes.key import keyed
from unjoin.changes.split.layout import Layout, Stored
from unjoin.changes.split.respelling import respelled
from unjoin.schema import Check, Column, ForeignKey, Identity, Index, Table, TableName, UniqueKey
from unjoin.schema.lineage import Carried, Fate, blocking
from unjoin.sql.dialect import Dialect
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

Item = Check | ForeignKey | Index | UniqueKey
_OF_THE_KEY = ("AUTOINCREMENT", "WITHOUT ROWID")
"""The options of a table that no new table takes."""


def place(dialect: Dialect, layout: Layout, tables: Tables, main: TableName | None) -> Iterator[Carried]:
    """Put the new tables in the catalog, and take the moved columns, or the whole source, out of it."""
    source = tables[layout.source.name]
    placing = _Placing(dialect, layout, source, main)
    yield from placing.fates(tables)
    if not layout.main:
        del tables[source.name]
    for table in (*layout.built, *filter(None, [layout.main])):
        tables[table.name] = placing.defined(table, tables)


def _label(name: str | None, columns: Columns) -> str:
    return name or f"({', '.join(columns)})"


@dataclass(frozen=True)
class _Placing:
    dialect: Dialect
    layout: Layout
    source: Table
    main: TableName | None
    items: list[tuple[Stored, Item]] = field(default_factory=list)

    def fates(self, tables: Tables) -> Iterator[Carried]:
        source = self.source
        for key in filter(None, [source.primary_key, *source.uniques]):
            yield from self._key("primary key" if key is source.primary_key else "unique constraint", key)
        for check in source.checks:
            yield from self._check(check)
        for reference in source.foreign_keys:
            yield from self._outbound(reference)
        for column in (column for column in source.columns if column.generated):
            yield from self._generated(column)
        for index in source.indexes:
            yield from self._index(index)
        for child in tables.values():
            for reference in (key for key in child.foreign_keys if key.parent == source.name):
                yield from self._inbound(child, reference)

    def _name(self, table: Stored) -> str:
        return self.main.name if self.main and table is self.layout.main else table.name.name

    def _put(self, table: Stored, kind: str, name: str, item: Item | None = None, note: str = "") -> Carried:
        self.items.extend([(table, item)] if item else [])
        return Carried(kind, name, Fate.KEPT if table is self.layout.main else Fate.MOVED, self._name(table), note)

    def _scattered(self, kind: str, name: str, columns: Columns) -> Carried:
        if lost := [column for column in columns if column not in self.layout.columns]:
            return blocking(kind, name, f"needs {listed(lost)}, which would be dropped")
        names = dict.fromkeys(self._name(self.layout.home(column)) for column in columns)
        if len(names) == 1:
            return blocking(kind, name, f"would have to be added to the existing table {listed(names)}")
        return blocking(kind, name, f"needs {listed(columns, 6)} in one table, and they would be in {listed(names)}")

    def _is_lost(self, columns: Columns) -> bool:
        return bool(columns) and set(columns) <= set(self.layout.decomposition.dropped_columns)

    def _staying(self, columns: Iterable[str]) -> tuple[Stored, ...]:
        main = self.layout.main
        return (main,) if main and main.holds(columns) else ()

    def _key(self, kind: str, key: UniqueKey) -> Iterator[Carried]:
        name, factors = _label(key.name, key.columns), self.layout.factors
        if self._is_lost(key.columns):
            return
        if staying := self._staying(key.columns):
            yield self._put(staying[0], kind, name, key)
        elif factors and all(self._implies(factor, key.columns) for factor in factors):
            for factor in factors:
                own = None if factor.primary_key else UniqueKey(factor.part.key)
                yield self._put(factor, kind, name, own, f"as its key {_label(None, factor.part.key)}")
        else:
            yield self._unenforceable(kind, name, key.columns)

    def _implies(self, factor: Stored, key: Columns) -> bool:
        """Keys of all the factors that lie within `key` make their join unique in it."""
        own = factor.part.key
        can_enforce = factor.part.enforceable or all(self.dialect.is_plain(self.source.column(name)) for name in own)
        return bool(own) and set(own) <= set(key) and factor.holds(own) and can_enforce

    def _unenforceable(self, kind: str, name: str, columns: Columns) -> Carried:
        if not set(columns) <= set(self.layout.columns):
            return self._scattered(kind, name, columns)
        return blocking(kind, name, "could not be enforced: no table would have its columns and a row for each old row")

    def _check(self, check: Check) -> Iterator[Carried]:
        name = _label(check.name, check.columns)
        owners = self.layout.owners(check.columns) if check.columns else self.layout.tables[:1]
        owners = tuple(dict.fromkeys((*self._staying(check.columns), *owners)))
        fates = [self._put(table, "check", name, check) for table in owners]
        yield from () if check.is_new else fates
        if not owners and not self._is_lost(check.columns):
            yield self._scattered("check", name, check.columns)

    def _outbound(self, key: ForeignKey) -> Iterator[Carried]:
        """One whose columns stay is left where it is, with its actions."""
        name = _label(None if key.is_new else key.name, key.columns)
        owners = self._staying(key.columns) or self.layout.owners(key.columns)
        resets = [action for action in (key.on_delete, key.on_update) if action != "NO ACTION" and "SET" in action]
        if not owners:
            yield self._scattered("foreign key", name, key.columns)
        elif resets and (joined := sorted(self.layout.lookup_columns & set(key.columns))):
            yield blocking("foreign key", name, f"would {resets[0]} {listed(joined)}, on which the new tables join")
        else:
            yield from (self._put(table, "foreign key", name, key) for table in owners)
            for table in self._renamed_with(key, owners):
                yield self._put(table, "foreign key", name, key)

    def _renamed_with(self, key: ForeignKey, owners: tuple[Stored, ...]) -> list[Stored]:
        """An entity keyed on columns that cascade must take the new values too, or its rows would be cut off."""
        entities = self.layout.entities if key.on_update == "CASCADE" else ()
        return [e for e in entities if e.is_built and e not in owners and e.holds(key.columns)]

    def _generated(self, column: Column) -> Iterator[Carried]:
        kind, needs = "generated column", (column.name, *column.inputs)
        holders = [table for table in self.layout.tables if table.holds([column.name])]
        if column.name in self.layout.lookup_columns:
            yield blocking(kind, column.name, "would become a column on which the new tables join")
        elif all(table.holds(needs) and not table.is_foreign for table in holders):
            yield from (self._put(table, kind, column.name) for table in holders)
        else:
            yield self._scattered(kind, column.name, needs)

    def _index(self, index: Index) -> Iterator[Carried]:
        layout = self.layout
        holders = [table for table in layout.tables if table.holds(index.mentions) and not table.is_foreign]
        is_plain = not index.where and None not in index.columns
        if self._is_lost(index.mentions):
            return
        if index.unique and layout.main not in holders:
            if layout.factors and is_plain and all(len(term.split()) == 1 for term in index.terms):
                yield from self._key("unique index", UniqueKey(index.mentions, index.name))
            else:
                yield self._unenforceable("unique index", index.name, index.mentions)
        elif holders:
            yield self._put(holders[0], "index", index.name, index)
        elif is_plain and set(index.mentions) == set(index.columns) <= set(layout.columns):
            yield from self._divided(index)
        else:
            yield self._scattered("index", index.name, index.mentions)

    def _divided(self, index: Index) -> Iterator[Carried]:
        """An index that only serves speed becomes one on each table that has some of its columns."""
        shares: dict[Stored, list[tuple[str, str]]] = {}
        for column, term in zip(index.columns, index.terms, strict=True):
            assert column is not None
            holder = self.layout.home(column)
            if holder.part.is_lookup:  # its number serves the same searches, beside the index's other columns
                holder, column = self.layout.referrers(holder)[0], holder.handle[0]
                term = self.dialect.quote(column)
            shares.setdefault(holder, []).append((column, term))
        for number, (table, share) in enumerate(shares.items()):
            columns, terms = zip(*share, strict=True)
            name = self.dialect.spare_name(f"{index.name}_{self._name(table)}") if number else index.name
            item = replace(index, name=name, terms=terms, columns=columns, mentions=columns)
            note = f"for {listed(columns)}" + (f", as {name}" if number else "")
            if table.is_foreign:
                yield self._scattered("index", index.name, columns)
            else:
                yield self._put(table, "index", index.name, item, note)

    def _inbound(self, child: Table, key: ForeignKey) -> Iterator[Carried]:
        kind, name = "inbound key", f"{child.name} {_label(None if key.is_new else key.name, key.columns)}"
        if not (staying := self._staying(key.parent_columns)):
            yield blocking(kind, name, "would have no table to refer to: none has its columns and a row for each row")
        elif child.name != self.source.name:
            yield self._put(staying[0], kind, name)

    # The tables

    def defined(self, stored: Stored, tables: Tables) -> Table:
        dialect, source = self.dialect, self.source
        own = [item for table, item in self.items if table is stored]
        keys = [key for key in own if isinstance(key, UniqueKey)]
        is_main = stored is self.layout.main
        inherited = tuple(option for option in source.options if option not in _OF_THE_KEY)
        table = altered(source) if is_main else Table(stored.name, (), options=inherited)
        table = replace(
            table,
            columns=tuple(self._columns(stored)),
            uniques=tuple(key for key in keys if key is not source.primary_key and is_main),
            checks=tuple(item for item in own if isinstance(item, Check)),
            foreign_keys=(*(i for i in own if isinstance(i, ForeignKey)), *self._links(stored, own, tables)),
            indexes=tuple(item for item in own if isinstance(item, Index)),
        )
        if stored.primary_key:
            table = keyed(dialect, table, self.layout.source, stored.primary_key, is_primary=True)
        for columns in dict.fromkeys([*stored.uniques, *(key.columns for key in keys if not is_main)]):
            if set(columns) not in map(set, table.keys):
                table = keyed(dialect, table, source, columns, is_primary=False)
        lookups = [(entity.handle, False) for entity in self.layout.references(stored)]
        if not stored.is_entity:
            lookups.append((self.layout.shared(stored) if self.layout.factors else (), True))
        elif not stored.part.enforceable:
            lookups.append((stored.part.key, True))
        lookups += ((witness, False) for witness in stored.part.witnesses)
        table = indexed(dialect, table, self.layout.source, lookups)
        if not stored.part.shared:
            return table
        roles = self.layout.roles(stored.name)[1:]
        indexes = [(role, item) for role, item in self.items if role in roles and isinstance(item, Index)]
        return respelled(dialect, table, stored, indexes)

    def _columns(self, stored: Stored) -> Iterator[Column]:
        if stored.part.surrogate:
            yield self.dialect.surrogate(stored.part.surrogate)
        if stored is self.layout.main:
            yield from (column for column in self.source.columns if stored.holds([column.name]))
        else:
            columns = map(_unnumbered, map(self.source.column, stored.columns))
            yield from map(_as_label, columns) if stored.part.is_lookup and stored.part.optional else columns
        for entity in self.layout.references(stored):
            if entity.part.surrogate:
                column = self.dialect.surrogate(entity.part.surrogate)
                yield replace(column, identity=None, default=None, not_null=self._is_required(stored, entity))

    def _is_required(self, stored: Stored, entity: Stored) -> bool:
        """Whether each row of a table must refer to an entity."""
        if shared := stored.part.shared:
            return any(c.not_null for c in shared.columns if c.name in stored.spelled(entity.part.key))
        return not entity.part.optional or any(self.source.column(name).not_null for name in entity.part.key)

    def _links(self, stored: Stored, own: list[Item], tables: Tables) -> Iterator[ForeignKey]:
        """A foreign key to each entity that it refers to. A delete that cascades into one goes on to its rows."""
        declared = {(frozenset(key.columns), key.parent) for key in own if isinstance(key, ForeignKey)}
        for entity in self.layout.references(stored):
            beyond = (key for table, key in self.items if table in self.layout.reach(entity))
            is_cascaded = any(isinstance(key, ForeignKey) and key.on_delete == "CASCADE" for key in beyond)
            ours = {entity.spelling(name): name for name in entity.handle}
            parent = tables[entity.name].keys if entity.name in tables else ()
            theirs = next((key for key in parent if set(key) == set(ours)), tuple(ours))
            columns = tuple(ours[name] for name in theirs)
            label = "_".join(stored.spelled(columns)) if entity.is_role else entity.name.name
            if (frozenset(columns), entity.name) not in declared:
                yield ForeignKey(
                    columns,
                    entity.name,
                    theirs,
                    self.dialect.spare_name(f"{stored.name.name}_{label}_fkey"),
                    on_delete="CASCADE" if is_cascaded else "NO ACTION",
                    on_update="CASCADE" if self.dialect.cascades and not entity.part.surrogate else "NO ACTION",
                    is_new=True,
                )


def _as_label(column: Column) -> Column:
    """NULL has no row in a lookup."""
    return replace(column, not_null=True)


def _unnumbered(column: Column) -> Column:
    """A copy of a column takes its values from the original, and makes none up."""
    if column.identity in (Identity.ALWAYS, Identity.BY_DEFAULT):
        column = replace(column, default=None)
    return replace(column, identity=None)
