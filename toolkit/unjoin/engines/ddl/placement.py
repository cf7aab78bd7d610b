"""Where each object that depends on the source goes, or why it can go nowhere."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from unjoin.documents import HIDDEN
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.rewriting import Edit, edited, renamed_after
from unjoin.schema import Check, Column, ForeignKey, Index, Table, Trigger, UniqueKey
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

if TYPE_CHECKING:
    from unjoin.engines.ddl.base import Ddl

Item = TypeVar("Item", Check, ForeignKey, Index, Trigger, UniqueKey)


class Fate(StrEnum):
    KEPT = "kept"
    MOVED = "moved"
    BLOCKING = "blocking"


@dataclass(frozen=True)
class Carried:
    """What becomes of one object."""

    kind: str
    name: str
    fate: Fate
    to: str | None = None
    """The table that has it afterwards, or that it refers to."""
    note: str = ""
    item: Check | ForeignKey | Index | Trigger | UniqueKey | None = field(default=None, metadata=HIDDEN)
    """What to create there."""

    @property
    def reason(self) -> str:
        return f"{self.kind} {self.name} {self.note}"


def blocking(kind: str, name: str, why: str) -> Carried:
    return Carried(kind, name, Fate.BLOCKING, note=why)


@dataclass(frozen=True)
class Placement:
    layout: Layout
    objects: tuple[Carried, ...]

    @cached_property
    def obstacles(self) -> tuple[Carried, ...]:
        return tuple(each for each in self.objects if each.fate is Fate.BLOCKING)

    def on(self, table: Stored, kind: type[Item]) -> list[Item]:
        return [each.item for each in self.objects if each.to == table.alias and isinstance(each.item, kind)]


def place(ddl: Ddl, layout: Layout) -> Placement:
    source = layout.source
    found = [
        *(_declared_key(ddl, layout, "primary key", key) for key in filter(None, [source.primary_key])),
        *(_declared_key(ddl, layout, "unique constraint", key) for key in source.uniques),
        *(_check(ddl, layout, check) for check in source.checks),
        *(_outbound(layout, key) for key in source.foreign_keys),
        *(_generated(ddl, layout, column) for column in source.columns if column.generated),
        *(_index(ddl, layout, index) for index in source.indexes),
        *(_inbound(ddl, layout, *inbound) for inbound in ddl.engine.catalog.inbound(source.name)),
        (ddl.carry_trigger(layout, trigger) for trigger in source.triggers),
        _views(ddl, layout),
        ddl.other_dependents(layout),
    ]
    return Placement(layout, tuple(each for some in found for each in some))


def _label(name: str | None, columns: Columns) -> str:
    return name or f"({', '.join(columns)})"


def _scattered(layout: Layout, kind: str, name: str, columns: Columns) -> Carried:
    if lost := [column for column in columns if column not in layout.columns]:
        return blocking(kind, name, f"needs {listed(lost)}, which would be dropped")
    homes = dict.fromkeys(layout.home(column).alias for column in columns)
    if len(homes) == 1:
        return blocking(kind, name, f"would have to be added to the existing table {listed(homes)}")
    return blocking(kind, name, f"needs {listed(columns, 6)} in one table, and they would be in {listed(homes)}")


def _is_lost(layout: Layout, columns: Columns) -> bool:
    return bool(columns) and set(columns) <= set(layout.decomposition.dropped_columns)


def _declared_key(ddl: Ddl, layout: Layout, kind: str, key: UniqueKey) -> Iterator[Carried]:
    name = _label(key.name, key.columns)
    if _is_lost(layout, key.columns):
        return
    if layout.main and layout.main.holds(key.columns):
        yield Carried(kind, name, Fate.MOVED, layout.main.alias, item=key)
    elif layout.factors and all(_implies(ddl, layout, factor, key.columns) for factor in layout.factors):
        for factor in layout.factors:
            item = None if factor.primary_key else UniqueKey(factor.part.key)
            yield Carried(kind, name, Fate.MOVED, factor.alias, f"as its key {_label(None, factor.part.key)}", item)
    else:
        yield _unenforceable(layout, kind, name, key.columns)


def _implies(ddl: Ddl, layout: Layout, factor: Stored, key: Columns) -> bool:
    """Keys of all the factors that lie within `key` make their join unique in it."""
    own = factor.part.key
    can_enforce = factor.part.enforceable or all(ddl.is_plain(layout.source.column(name)) for name in own)
    return bool(own) and set(own) <= set(key) and factor.holds(own) and can_enforce


def _unenforceable(layout: Layout, kind: str, name: str, columns: Columns) -> Carried:
    if not set(columns) <= set(layout.columns):
        return _scattered(layout, kind, name, columns)
    return blocking(kind, name, "could not be enforced: no new table has its columns and one row for each old row")


def _check(ddl: Ddl, layout: Layout, check: Check) -> Iterator[Carried]:
    name = _label(check.name, check.columns)
    owners = layout.owners(check.columns) if check.columns else layout.tables[:1]
    for table in owners:
        moved = replace(check, expression=ddl.requalified(check.expression, layout.source, table))
        yield Carried("check", name, Fate.MOVED, table.alias, item=moved)
    if not owners and not _is_lost(layout, check.columns):
        yield _scattered(layout, "check", name, check.columns)


def _outbound(layout: Layout, key: ForeignKey) -> Iterator[Carried]:
    name = _label(key.name, key.columns)
    owners = layout.owners(key.columns)
    resets = [action for action in (key.on_delete, key.on_update) if action.startswith("SET")]
    if not owners:
        yield _scattered(layout, "foreign key", name, key.columns)
    elif resets and (joined := sorted(layout.lookup_columns & set(key.columns))):
        yield blocking("foreign key", name, f"would {resets[0]} {listed(joined)}, on which the new tables join")
    else:
        yield from (Carried("foreign key", name, Fate.MOVED, table.alias, item=key) for table in owners)


def _generated(ddl: Ddl, layout: Layout, column: Column) -> Iterator[Carried]:
    kind, needs = "generated column", (column.name, *ddl.inputs(layout.source, column))
    holders = [table for table in layout.tables if table.holds([column.name])]
    if column.name in layout.lookup_columns:
        yield blocking(kind, column.name, "would become a column on which the new tables join")
    elif all(table.holds(needs) and not table.is_foreign for table in holders):
        yield from (Carried(kind, column.name, Fate.MOVED, table.alias) for table in holders)
    else:
        yield _scattered(layout, kind, column.name, needs)


def _is_divisible(index: Index) -> bool:
    return not index.unique and not index.where and None not in index.columns


def _index(ddl: Ddl, layout: Layout, index: Index) -> Iterator[Carried]:
    holders = [table for table in layout.tables if table.holds(index.mentions) and not table.is_foreign]
    if _is_lost(layout, index.mentions):
        return
    if index.unique and layout.main not in holders:
        key = UniqueKey(index.mentions, index.name)
        if layout.factors and not index.where and all(len(term.split()) == 1 for term in index.terms):
            yield from _declared_key(ddl, layout, "unique index", key)
        else:
            yield _unenforceable(layout, "unique index", index.name, index.mentions)
    elif holders:
        moved = replace(index, sql=ddl.moved_index(index, layout.source, holders[0]))
        yield Carried("index", index.name, Fate.MOVED, holders[0].alias, item=moved)
    elif _is_divisible(index) and set(index.mentions) <= set(layout.columns):
        yield from _divided(ddl, layout, index)
    else:
        yield _scattered(layout, "index", index.name, index.mentions)


def _divided(ddl: Ddl, layout: Layout, index: Index) -> Iterator[Carried]:
    """An index that only serves speed becomes one on each table that has some of its columns."""
    shares: dict[Stored, list[tuple[str, str]]] = {}
    for column, term in zip(index.columns, index.terms, strict=True):
        assert column is not None
        shares.setdefault(layout.home(column), []).append((column, term))
    for number, (table, share) in enumerate(shares.items()):
        columns, terms = zip(*share, strict=True)
        if table.is_foreign:
            yield _scattered(layout, "index", index.name, columns)
            continue
        name = ddl.spare_name(f"{index.name}_{table.alias}") if number else index.name
        text = ddl.create_index(name, table.name, terms)
        item = Index(name, terms, columns, columns, sql=text, comment=index.comment)
        note = f"for {listed(columns)}" + (f", as {name}" if number else "")
        yield Carried("index", index.name, Fate.MOVED, table.alias, note, item)


def _inbound(ddl: Ddl, layout: Layout, child: Table, key: ForeignKey) -> Iterator[Carried]:
    kind, name = "inbound key", f"{child.name} {_label(key.name, key.columns)}"
    if not layout.main or not layout.main.holds(key.parent_columns):
        yield blocking(kind, name, "would have no table to refer to: none has its columns and a row for each old row")
    elif child.name != layout.source.name:
        yield Carried(kind, name, Fate.MOVED, layout.main.alias, ddl.repointing_note.format(child.name))


def move_trigger(ddl: Ddl, layout: Layout, trigger: Trigger, note: str, edits: Iterable[Edit] = ()) -> Carried:
    """Put a row trigger on the main table, with the engine's own edits to it, unless it would lack a column there."""
    if layout.main is None:
        return blocking("trigger", trigger.name, "fires for each row, and no new table would have one for each")
    main = layout.main
    if gone := [name for name in ddl.pinned(layout.source, trigger) if not main.holds([name])]:
        return blocking("trigger", trigger.name, f"needs {listed(gone, 6)} to stay in {main.alias}, where it fires")
    target = renamed_after(ddl.tokens(trigger.sql), "ON", ddl.table_name(main.name))
    moved = Trigger(trigger.name, edited(trigger.sql, [target, *edits]))
    return Carried("trigger", trigger.name, Fate.MOVED, main.alias, note, moved)


def _views(ddl: Ddl, layout: Layout) -> Iterator[Carried]:
    for view in ddl.engine.catalog.tables:
        if view.type == "view" and ddl.mentions(view.sql, layout.source.name.name):
            if why := ddl.needs_table(view.sql, layout):
                yield blocking("view", str(view.name), why)
            else:
                yield Carried("view", str(view.name), Fate.KEPT)
