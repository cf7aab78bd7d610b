"""Where each of the source's columns is stored, once surrogates stand in for some natural keys."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from unjoin.changes.base import alias_of
from unjoin.schema import Catalog, Decomposition, Part, Role, Table, TableName
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True, eq=False)
class Stored:
    """A part as a table. Its columns go by the source's names, and `spelling` gives the table's own."""

    part: Part
    name: TableName
    """The main table goes by the source's name, whatever it is to be called."""
    columns: Columns
    """The source's columns that it stores."""
    surrogates: Columns
    """Those of the entities that it refers to."""
    primary_key: Columns
    """The one that the split gives it. Empty where it keeps the source's, or has none."""
    uniques: tuple[Columns, ...]
    is_foreign: bool
    """The database had it already, so the view only reads it."""
    is_role: bool = False
    """Other parts of the source have the same table, so a query calls this one by the part's name."""

    @property
    def alias(self) -> str:
        return alias_of(TableName(self.part.name) if self.is_role else self.name)

    @property
    def alone(self) -> "Stored":
        """As a statement on this one table calls it. In a trigger, SQLite lets the written table have no alias."""
        return replace(self, is_role=False) if self.is_role else self

    @property
    def identifying(self) -> Columns:
        """The source's columns that tell its rows apart."""
        return self.part.key if self.is_entity else self.part.key or self.part.columns

    @property
    def is_entity(self) -> bool:
        return self.part.role is Role.ENTITY

    @property
    def is_built(self) -> bool:
        """False for a foreign table, and for one that another table's split builds."""
        return self.part.existing is None

    @property
    def handle(self) -> Columns:
        """The columns by which other parts refer to it."""
        return (self.part.surrogate,) if self.part.surrogate else self.part.key

    @property
    def all_columns(self) -> Columns:
        return (*filter(None, [self.part.surrogate]), *self.columns, *self.surrogates)

    def spelling(self, column: str) -> str:
        return self.part.spelling(column)

    def spelled(self, columns: Iterable[str]) -> Columns:
        return tuple(map(self.spelling, columns))

    def holds(self, columns: Iterable[str]) -> bool:
        return self._held.issuperset(columns)

    @cached_property
    def _held(self) -> frozenset[str]:
        return frozenset(self.columns)


@dataclass(frozen=True)
class Layout:
    decomposition: Decomposition
    tables: tuple[Stored, ...]
    """In the order in which the view joins them."""
    planned: Table | None = None
    """The source as a plan can query it, where its rows are now read from a trigger's row or another database."""

    @property
    def source(self) -> Table:
        return self.decomposition.source

    @cached_property
    def columns(self) -> Columns:
        """The view's."""
        return tuple(name for name in self.source.column_names if name not in self.decomposition.dropped_columns)

    @cached_property
    def main(self) -> Stored | None:
        return self.tables[0] if self.tables[0].part.role is Role.MAIN else None

    @cached_property
    def factors(self) -> tuple[Stored, ...]:
        return tuple(table for table in self.tables if table.part.role is Role.FACTOR)

    @cached_property
    def entities(self) -> tuple[Stored, ...]:
        return tuple(table for table in self.tables if table.is_entity)

    @cached_property
    def built(self) -> tuple[Stored, ...]:
        """The tables to create, each before those that refer to it. The main table is the source itself."""
        return tuple(table for table in self.used if table.is_built)

    @cached_property
    def used(self) -> tuple[Stored, ...]:
        """Each table but the main one, in its first role, before those that refer to it."""

        def parents_first(name: TableName) -> Iterator[TableName]:
            for entity in reversed(self.references(self.table(name))):
                yield from () if entity.name in names else parents_first(entity.name)
            yield name

        names: dict[TableName, None] = {}
        for table in (table for table in reversed(self.tables) if table is not self.main):
            names |= dict.fromkeys(parents_first(table.name))
        return tuple(map(self.table, names))

    @property
    def wholes(self) -> Iterator[tuple[Stored, Part]]:
        """Each table once, with the part that describes it in all its roles."""
        return ((t, self.decomposition.whole(t.part)) for t in self.tables if t is self.table(t.name))

    def roles(self, name: TableName) -> tuple[Stored, ...]:
        """The parts that have a table. The first defines it."""
        found = [table for table in self.tables if table.name == name]
        if len(found) > 1:
            found.sort(key=lambda role: self.decomposition.roles(name.name).index(role.part))
        return tuple(found)

    @cached_property
    def moved(self) -> Columns:
        return tuple(name for name in self.source.column_names if not (self.main and self.main.holds([name])))

    def table(self, name: TableName) -> Stored:
        return self.roles(name)[0]

    @cached_property
    def lookup_columns(self) -> frozenset[str]:
        """The columns that decide which rows of other parts a row joins."""
        keys = frozenset(name for entity in self.entities for name in entity.part.key)
        return keys.union(*map(self.shared, self.factors))

    @cached_property
    def _homes(self) -> dict[str, Stored]:
        return {name: table for table in reversed(self.tables) for name in table.columns}

    def home(self, column: str) -> Stored:
        """The table from which the view reads a column."""
        return self._homes[column]

    def references(self, table: Stored) -> tuple[Stored, ...]:
        return tuple(entity for entity in self.entities if entity.part.name in table.part.references)

    def referrers(self, entity: Stored) -> tuple[Stored, ...]:
        """The view reaches the entity from the first. With none, its key is spread over several tables."""
        return tuple(table for table in self.tables if entity.part.name in table.part.references)

    def reach(self, table: Stored) -> tuple[Stored, ...]:
        """A table and all the entities that it leads to."""
        found = [table]
        for entity in self.entities:
            if any(entity.part.name in other.part.references for other in found):
                found.append(entity)
        return tuple(found)

    def shared(self, factor: Stored) -> Columns:
        return _shared(self.decomposition, factor.part)

    @cached_property
    def is_product(self) -> bool:
        """Whether all the factors join on the same columns, as the sides of one MVD do."""
        return len({frozenset(self.shared(factor)) for factor in self.factors}) < 2

    def owners(self, columns: Columns) -> tuple[Stored, ...]:
        """The tables that hold these columns' values, rather than refer to them. Constraints belong there."""

        def refers(table: Stored) -> bool:
            keys = (entity.handle for entity in self.references(table) if not entity.is_foreign)
            return any(set(columns) <= set(key) for key in keys)

        return tuple(t for t in self.tables if t.holds(columns) and not t.is_foreign and not refers(t))

    def is_required(self, table: Stored, column: str) -> bool:
        """Whether a column is NOT NULL in a new table."""
        return column in table.primary_key or self.source.column(column).not_null


def lay_out(decomposition: Decomposition, catalog: Catalog) -> Layout:
    return Layout(decomposition, tuple(_stored(decomposition, part, catalog) for part in decomposition.parts))


def _stored(decomposition: Decomposition, part: Part, catalog: Catalog) -> Stored:
    source = decomposition.source
    standing_in = [entity for entity in map(decomposition.part, part.references) if entity.surrogate]
    replaced = {name for entity in standing_in for name in entity.key} - _needed(decomposition, part)
    key = _new_key(source, part)
    for entity in standing_in:
        if entity.surrogate and replaced & set(key) & set(entity.key) and set(entity.key) <= set(part.key):
            key = (*(name for name in key if name not in replaced & set(entity.key)), entity.surrogate)
    replaced -= set(key)
    keeps_declared_key = part.role is Role.MAIN and source.primary_key is not None
    uniques = part.uniques
    if part.surrogate or keeps_declared_key:
        uniques = (*filter(None, [key]), *uniques)
        key = (part.surrogate,) if part.surrogate else ()
    name = part.existing.table if part.existing else TableName(part.table, source.name.schema)
    return Stored(
        part,
        source.name if part.role is Role.MAIN else name,
        columns=tuple(column for column in part.columns if column not in replaced),
        surrogates=tuple(entity.surrogate for entity in standing_in if entity.surrogate),
        primary_key=key,
        uniques=uniques,
        is_foreign=part.existing is not None and name in catalog.by_name,
        is_role=part.role is Role.ENTITY and sum(other.table == part.table for other in decomposition.parts) > 1,
    )


def _new_key(source: Table, part: Part) -> Columns:
    is_declared = part.role is Role.MAIN and set(part.key) in map(set, source.keys)
    return part.key if part.enforceable and not is_declared else ()


def _needed(decomposition: Decomposition, part: Part) -> set[str]:
    """The columns that a part must store although a surrogate stands for them."""
    source = decomposition.source
    referred_to = {name for other in decomposition.parts for name in other.references}
    needed = {name for key in part.uniques for name in key}
    for other in decomposition.parts:
        is_natural_reference = other.name in part.references and not other.surrogate
        if other.role is Role.ENTITY and (other is part or is_natural_reference or other.name not in referred_to):
            needed.update(other.key)
    if part.role is Role.FACTOR:
        needed.update(_shared(decomposition, part))
    return needed.union(*source.keys) if part.role is not Role.ENTITY else needed


def _shared(decomposition: Decomposition, factor: Part) -> Columns:
    others = [part for part in decomposition.parts if part.role is Role.FACTOR and part is not factor]
    return tuple(name for name in factor.columns if any(name in other.columns for other in others))
