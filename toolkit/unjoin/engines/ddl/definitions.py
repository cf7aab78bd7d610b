"""The definition of a new table: its columns, its keys, what it inherits, and the indexes that its joins need."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Stored
from unjoin.engines.ddl.placement import Placement
from unjoin.schema import Check, Column, ForeignKey, Index, UniqueKey
from unjoin.theory.dependencies import Columns

if TYPE_CHECKING:
    from unjoin.engines.ddl.base import Ddl


def items(ddl: Ddl, change: Change, placement: Placement, table: Stored) -> Iterator[str]:
    """What stands between the parentheses of CREATE TABLE."""
    layout = placement.layout
    if table.part.surrogate:
        yield f"{ddl.quote(table.part.surrogate)} {ddl.surrogate_definition}"
    for name in table.columns:
        yield ddl.column_definition(layout, table, layout.source.column(name))
    for entity in layout.references(table):
        if entity.part.surrogate:
            definition = f"{ddl.quote(entity.part.surrogate)} {ddl.surrogate_type}"
            yield definition if entity.part.optional else f"{definition} NOT NULL"
    if table.primary_key and not table.part.surrogate and not ddl.has_inline_key(layout, table):
        yield f"PRIMARY KEY {ddl.column_list(table.primary_key)}"
    for key in placement.on(table, UniqueKey):
        if clause := ddl.declared_key(layout.source, key):
            yield _named(ddl, key.name, clause)
    for columns in table.uniques:
        yield f"UNIQUE {ddl.column_list(columns)}"
    for check in placement.on(table, Check):
        yield _named(ddl, check.name, f"CHECK ({check.expression})")
    for reference in foreign_keys(ddl, placement, table):
        yield _named(ddl, reference.name, foreign_key_clause(ddl, change.repointed(reference)))


def standard_column(ddl: Ddl, column: Column, default: str | None, *, is_required: bool) -> str:
    """A column's definition from the catalog's facts about it. `default` is a whole clause."""
    words = [ddl.quote(column.name), column.type]
    if column.collation:
        words.append(f"COLLATE {column.collation}")
    if column.generated:
        words.append(f"GENERATED ALWAYS AS ({column.generated}){' STORED' if column.stored else ''}")
    elif default:
        words.append(default)
    return " ".join([*words, "NOT NULL"] if is_required else words)


def _named(ddl: Ddl, name: str | None, clause: str) -> str:
    return f"CONSTRAINT {ddl.quote(name)} {clause}" if name else clause


def foreign_key_clause(ddl: Ddl, key: ForeignKey) -> str:
    words = [f"FOREIGN KEY {ddl.column_list(key.columns)} REFERENCES {ddl.table_name(key.parent)}"]
    if key.parent_columns:
        words.append(ddl.column_list(key.parent_columns))
    actions = (("DELETE", key.on_delete), ("UPDATE", key.on_update))
    words += (f"ON {event} {action}" for event, action in actions if action != "NO ACTION")
    return " ".join([*words, "DEFERRABLE INITIALLY DEFERRED"] if key.deferred else words)


def foreign_keys(ddl: Ddl, placement: Placement, table: Stored) -> list[ForeignKey]:
    """Those that it inherits, then one to each entity that it refers to."""
    inherited = placement.on(table, ForeignKey)
    declared = {(frozenset(key.columns), key.parent) for key in inherited}
    links = (_link(ddl, placement, entity) for entity in placement.layout.references(table))
    return [*inherited, *(link for link in links if (frozenset(link.columns), link.parent) not in declared)]


def _link(ddl: Ddl, placement: Placement, entity: Stored) -> ForeignKey:
    """A delete that cascades to an entity must go on to the rows that have it, as it did when they were one row."""
    beyond = (key for table in placement.layout.reach(entity) for key in placement.on(table, ForeignKey))
    columns = entity.handle if entity.part.surrogate else _in_parent_order(ddl, entity)
    return ForeignKey(
        columns,
        entity.name,
        columns if entity.part.surrogate else tuple(map(entity.spelling, columns)),
        on_delete="CASCADE" if any(key.on_delete == "CASCADE" for key in beyond) else "NO ACTION",
        on_update="CASCADE" if ddl.cascades and not entity.part.surrogate else "NO ACTION",
    )


def _in_parent_order(ddl: Ddl, entity: Stored) -> Columns:
    ours = {entity.spelling(name): name for name in entity.part.key}
    declared = ddl.engine.catalog.by_name[entity.name].keys if entity.is_foreign else ()
    return next((tuple(ours[name] for name in key) for key in declared if set(key) == set(ours)), entity.part.key)


def new_indexes(ddl: Ddl, placement: Placement, table: Stored) -> Iterator[str]:
    """Those that the view's joins and triggers need."""
    for columns, is_exact in _lookups(ddl, placement, table) if ddl.engine.has_btrees else ():
        if terms := ddl.index_terms(placement.layout, table, columns, is_exact=is_exact):
            yield ddl.create_index(ddl.spare_name(f"{table.alias}_by_{'_'.join(columns)}"), table.name, terms)


def _lookups(ddl: Ddl, placement: Placement, table: Stored) -> Iterator[tuple[Columns, bool]]:
    """The columns by which rows are looked up and that no key or index begins with, and whether exactly."""
    layout = placement.layout
    keys = (key.columns for key in placement.on(table, UniqueKey))
    indexes = (index.columns for index in placement.on(table, Index) if not index.where)
    served: list[tuple[str | None, ...]] = [table.primary_key, *table.uniques, *keys, *indexes]
    wanted = [(entity.handle, False) for entity in layout.references(table)]
    if not table.is_entity:
        wanted.append((layout.shared(table) if layout.factors else (), True))
    elif not table.part.enforceable:
        wanted.append((table.part.key, True))
    for columns, is_exact in sorted(wanted, key=lambda each: -len(each[0])):
        is_exact = is_exact and not all(ddl.is_plain(layout.source.column(name)) for name in columns)
        if columns and (is_exact or not any(set(other[: len(columns)]) == set(columns) for other in served)):
            served.append(columns)
            yield columns, is_exact
