"""The changes that move no value, each made for the catalog that the changes before it leave."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from unjoin.changes import AddIndex, AddKey, AddLink, Change, DropIndex, Move, Tables
from unjoin.discovery.indexes import LARGE, is_indexed, redundant_indexes
from unjoin.engines.ddl import Ddl
from unjoin.errors import UnjoinError
from unjoin.planning.design import Designs, NewKey, NewLink, Skipped
from unjoin.planning.link_obstacles import has_as_stored
from unjoin.planning.parts import is_declared
from unjoin.planning.steering import TableSteering
from unjoin.schema import Decomposition, Index, Table, TableName
from unjoin.text import listed, resolve
from unjoin.theory import Request
from unjoin.theory.dependencies import Columns
from unjoin.theory.requests import DROP_INDEX


@dataclass
class Declaring:
    ddl: Ddl
    designs: Designs
    moves: Sequence[Move]
    tables: Tables
    """The catalog as it is by now. The caller sets it after making each change, before it asks for the next."""
    _named: set[tuple[TableName, str]] = field(default_factory=set)

    def changes(self) -> Iterator[Change | Skipped]:
        """Keys first, since a foreign key may need one, and indexes last, since either may bring one."""
        designs = self.designs
        for name, keys in (*((each.table, each.new_keys) for each in designs.unsplit), *designs.keys.items()):
            for key in keys:
                yield from self._key(self._source(name), key)
        yield from self._keys_from_reading()
        for link in designs.links:
            yield from self._links(link)
        for name, count in designs.rows.items() if "index" in designs.kinds else ():
            yield from self._indexes(self._source(name), count)
        yield from self._unused_names()

    def _source(self, name: TableName) -> Table:
        return self.ddl.engine.catalog.by_name[name]

    def _decided(self, source: Table) -> TableSteering:
        return self.designs.decided.get(source.name, TableSteering())

    def _successors(self, source: Table) -> list[Table]:
        """What is left of a table, and then the tables that are made of it."""
        created = (name for move in self.moves if move.source.name == source.name for name in reversed(move.created))
        return list(filter(None, map(self.tables.get, (source.name, *created))))

    def _holders(self, source: Table, columns: Columns) -> list[Table]:
        return [table for table in self._successors(source) if table.has(columns)]

    def _name(self, source: Table, kind: str, columns: Columns) -> str | None:
        name = self._decided(source).name_of(kind, columns)
        if name is None or (source.name, name) in self._named:
            return None
        if self.ddl.spare_name(name) != name:
            raise UnjoinError(f'{Request(kind, columns)} cannot be called "{name}", which is taken or too long')
        self._named.add((source.name, name))
        return name

    def _unused_names(self) -> Iterator[Skipped]:
        for table, decided in self.designs.decided.items():
            for name, each in decided.labels:
                is_pending = name.casefold() not in self.ddl.engine.catalog.object_names
                if (
                    each.kind in self.designs.kinds
                    and each.kind != "retype"
                    and (table, name) not in self._named
                    and is_pending
                ):
                    yield Skipped(table, f"the plan adds no {each}", change=f"the name {name}")

    # Keys

    def _key(self, source: Table, key: NewKey) -> Iterator[AddKey]:
        table, columns = self.tables.get(source.name), key.columns
        if table is None or not table.has(columns):
            return
        is_primary = key.is_primary and (not table.primary_key or table.primary_key.columns == columns)
        is_nullable = not all(table.column(name).not_null for name in columns)
        if (is_primary and (is_nullable or not table.primary_key)) or not is_declared(table, columns):
            name = self._name(source, "key", columns)
            yield AddKey(source, columns, is_primary, name, is_referred_to=self._is_referred_to(source.name, columns))

    def _keys_from_reading(self) -> Iterator[AddKey]:
        """A file with odd cells got a key for them as it was read. To the user that key is as new as any other."""
        engine = self.ddl.engine
        for each in () if engine.is_database else self.designs.unsplit:
            for child, reference in engine.catalog.inbound(each.table):
                if child.holds_odd_cells:
                    as_given = replace(self._source(each.table), primary_key=None)
                    yield AddKey(as_given, reference.parent_columns, True, None, is_referred_to=True)

    def _is_referred_to(self, parent: TableName, columns: Columns) -> bool:
        declared = [key.parent_columns for _, key in self.ddl.engine.catalog.inbound(parent)]
        planned = [link.parent_columns for link in self.designs.links if link.parent == parent]
        return {*columns} in map(set, declared + planned)

    # Foreign keys

    def _links(self, link: NewLink) -> Iterator[AddLink]:
        """One for each table that has the columns, unless they reach the parent through another foreign key."""
        design, root = self.designs.levels.get(link.table, (None, None))
        source = root.table if root else self.ddl.engine.catalog.by_name.get(link.table)
        if source is None or (link.entity and link.entity not in self.tables):
            return
        parent, is_stored = link.entity or link.parent, source.name == link.table and source.has(link.columns)
        rows = design.source if design and not has_as_stored(source, design.source, link.columns) else None
        level = {link.table.name, *(part.table for part in (design.decomposition.parts if design else ()))}
        for table in (each for each in self._holders(source, link.columns) if each.name.name in level):
            covering = (key for key in table.foreign_keys if {*link.columns} <= {*key.columns})
            successors = {each.name for each in self._successors(source)} - {table.name}
            if not any(key.parent in successors or {*key.columns} == {*link.columns} for key in covering):
                name = self._name(source, "link", link.columns)
                own = AddLink(
                    source, link.columns, parent, link.parent_columns, table.name, link.parent, name, link.like
                )
                yield replace(own, new_parent_columns=link.entity_columns, rows=rows)
        if design and is_stored and not link.entity:
            yield from self._link_of_roles(source, design.decomposition, link)

    def _link_of_roles(self, source: Table, decomposition: Decomposition, link: NewLink) -> Iterator[AddLink]:
        """A table that serves several roles has its own names. It refers to a parent if each of its roles does."""
        part = next((each for each in decomposition.parts if each.shared and each.key == link.columns), None)
        holder = self.tables.get(TableName(part.table, source.name.schema)) if part else None
        if not part or not holder or holder.has(link.columns):
            return
        designs = (each for design in self.designs.split for each in design.walk())
        roles = [(each.source.name, role.key) for each in designs for role in each.decomposition.roles(part.table)]
        alike = [replace(link, table=table, columns=key) for table, key in roles]
        if link == alike[0] and all(each in self.designs.links for each in alike):
            own = AddLink(source, link.columns, link.parent, link.parent_columns, holder.name, link.parent)
            yield replace(own, like=link.like, new_columns=tuple(map(part.spelling, link.columns)))

    # Indexes

    def _indexes(self, source: Table, rows: int) -> Iterator[Change | Skipped]:
        decided, has_btrees = self._decided(source), self.ddl.engine.has_btrees
        added, dropped = decided.asks("index"), decided.asks(DROP_INDEX)
        for each in added:
            holders = self._holders(source, each.columns)
            if not holders:
                yield Skipped(source.name, "its columns go to different tables", change=str(each))
            elif not holders[0].has_index_on(each.columns):
                yield self._index(source, holders[0], each.columns)
        for name in (name for each in dropped for name in each.columns):
            yield from self._dropped(source, name)
        if (added or dropped) if "index" in self.designs.insisted else rows < LARGE:
            return
        for position, successor in enumerate(self._successors(source)):
            for key in sorted(successor.foreign_keys, key=lambda key: -len(key.columns)) if has_btrees else ():
                is_missing = key.parent in self.tables and not is_indexed(self.tables[successor.name], key)
                if is_missing and not key.is_new and not key.period and not decided.declines("index", key.columns):
                    yield self._index(source, successor, key.columns)
            yield from self._redundant(source, self._successors(source)[position], decided)

    def _index(self, source: Table, holder: Table, columns: Columns) -> AddIndex | Skipped:
        ddl = self.ddl
        if ddl.engine.has_btrees and len(ddl.index_terms(source, columns, is_exact=False)) < len(columns):
            return Skipped(source.name, "it has values too long for an index", change=str(Request("index", columns)))
        name = self._name(source, "index", columns) or ddl.spare_name(f"{holder.name.name}_by_{'_'.join(columns)}")
        return AddIndex(source, Index(name, tuple(map(ddl.quote, columns)), columns, columns), holder.name)

    def _redundant(self, source: Table, successor: Table, decided: TableSteering) -> Iterator[DropIndex]:
        kept = {name.casefold() for each in decided.declined if each.kind == DROP_INDEX for name in each.columns}
        for found in redundant_indexes(successor, has_btrees=self.ddl.engine.has_btrees):
            index = found.index
            if index.sql and index.name.casefold() not in kept and not self._may_gain_children(source, index):
                yield DropIndex(source, index, successor.name, f"which {found.relation}", found.covering_index)

    def _may_gain_children(self, source: Table, index: Index) -> bool:
        """PostgreSQL ties a foreign key to the oldest unique index that suits it."""
        return self.ddl.alters and index.unique and self._is_referred_to(source.name, index.mentions)

    def _dropped(self, source: Table, typed: str) -> Iterator[DropIndex | Skipped]:
        """One that is gone already needs no change, so that unjoin.toml can go on naming it."""
        homes: Mapping[str, tuple[Table, Index]] = {i.name: (t, i) for t in self._successors(source) for i in t.indexes}
        try:
            successor, index = homes[resolve(typed, list(homes), "index", str(source.name))]
        except UnjoinError:
            others = f"; it has {listed(homes, 8)}" * bool(homes)
            yield Skipped(source.name, f"it has no such index{others}", change=str(Request(DROP_INDEX, (typed,))))
            return
        covers = redundant_indexes(successor, has_btrees=self.ddl.engine.has_btrees)
        found = next((each for each in covers if each.index == index), None)
        if index.unique and (not found or self._may_gain_children(source, index)):
            yield Skipped(
                source.name, "it is needed to keep its rows unique", change=str(Request(DROP_INDEX, (index.name,)))
            )
        else:
            yield DropIndex(source, index, successor.name, "as you asked", found.covering_index if found else None)
