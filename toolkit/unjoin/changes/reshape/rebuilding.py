"""From the new tables back to the old cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Places, alias_of
from unjoin.changes.reshape.levels import Child, Level, original
from unjoin.changes.split.queries import Queries, row
from unjoin.changes.steps import Values
from unjoin.sql.dialect import Dialect
from unjoin.text import fresh

_MOST_LOOKED_UP = 2
"""Generations of children. Each is a subquery inside the last, and SQLite's parser takes only so many."""


@dataclass
class Rebuilt:
    """A query with a row for each of a level's source, which selects nothing yet."""

    query: exp.Select
    wide: Values
    cell: Values
    """A column of the source, as the new tables give it back."""

    def selecting(self, *items: exp.Expr) -> exp.Select:
        self.query.set("expressions", list(items or [sql.literal(1)]))
        return self.query


def rebuilt(dialect: Dialect, level: Level, places: Places, main: exp.Select | None = None) -> Rebuilt:
    """From the stored tables. `main` gives the main table's rows, still without their surrogates."""
    layout = level.split.layout
    own = replace(places, old={}, new={**places.new, layout.source.name: sql.subquery(main, "t")}) if main else places
    queries = Queries(dialect, layout, own)
    if main and not layout.main:
        query = queries.led_from(sql.subquery(main, alias_of(layout.source.name)))
    else:
        query = queries.joined(has_surrogates=places.is_assigned)
    stored = replace(places, is_assigned=True)

    def rows(child: Child) -> exp.Select:
        return _as_source(child.level, rebuilt(dialect, child.level, stored))

    is_grouped = dialect.cells.groups_children or level.height > _MOST_LOOKED_UP
    return _decoded(dialect, level, query, queries.value, rows, is_grouped=is_grouped)


def round_trip(dialect: Dialect, level: Level) -> Rebuilt:
    """From the source alone: what would come back if each cell were taken apart."""
    wide, alias = level.wide(dialect), alias_of(level.source.name)

    def rows(child: Child) -> exp.Select:
        return _as_source(child.level, round_trip(dialect, child.level))

    return _decoded(dialect, level, sql.rows_of(sql.source(wide, alias)), row(alias), rows, is_grouped=True)


def old_cell(level: Level, column: str) -> exp.Expr:
    """In a query that reads the wide table."""
    return sql.column(original(level.source, level.conversions, column), alias_of(level.source.name))


def is_unlike(dialect: Dialect, level: Level, cell: Values, columns: Sequence[str]) -> exp.Expr:
    """That some cells do not come back as they are."""
    return sql.negated(dialect.alike([(level.source.column(n), old_cell(level, n), cell(n)) for n in columns]))


def _as_source(level: Level, found: Rebuilt) -> exp.Select:
    return found.selecting(*(sql.named(found.cell(name), name) for name in level.source.column_names))


def _decoded(
    dialect: Dialect,
    level: Level,
    query: exp.Select,
    narrow: Values,
    rows: Callable[[Child], exp.Select],
    *,
    is_grouped: bool,
) -> Rebuilt:
    """A child is read only once a cell needs it, which may add a join to the query."""
    extractions = {name: child for child in level.children for name in child.extraction.columns}
    cells: dict[str, exp.Expr] = {}

    def wide(name: str) -> exp.Expr:
        if (child := extractions.get(name)) and name not in cells:
            is_owned = partial(level.is_owner, dialect, narrow, names=child.reference)
            children = (_Grouped if is_grouped else _LookedUp)(dialect, child, rows(child), is_owned, query)
            cells.update(child.extraction.backward(dialect, children))
        return cells[name].copy() if child else narrow(name)

    def before(steps: int) -> Values:
        """A row as it is after so many conversions."""
        if steps == len(level.conversions):
            return wide
        conversion, after = level.conversions[steps], before(steps + 1)
        return lambda name: conversion.backward(dialect, after)[name] if name in conversion.columns else after(name)

    return Rebuilt(query, wide, before(0))


@dataclass
class _Children:
    dialect: Dialect
    child: Child
    rows: exp.Select
    is_owned: Callable[[Values], exp.Expr]
    """That a child row belongs to the parent's."""
    parent: exp.Select

    @property
    def alias(self) -> str:
        return alias_of(self.child.name)

    @property
    def label(self) -> str:
        return self.child.extraction.produced[0].name

    def value(self, column: str) -> exp.Expr:
        return sql.column(column, self.alias)

    def selected(self, name: str) -> exp.Expr:
        """What `rows` selects under a name."""
        item: exp.Expr = next(item for item in self.rows.expressions if item.alias_or_name == name)
        return item.unalias().copy()


@dataclass
class _LookedUp(_Children):
    """A subquery for each value, or a join for each slot, which the child's key serves."""

    slots: dict[exp.Expr, str] = field(default_factory=dict)
    """The alias under which the row with each label is joined."""

    def _own(self) -> exp.Select:
        return self.rows.copy().where(self.is_owned(self.selected), copy=False)

    def aggregated(self, aggregate: exp.Expr) -> exp.Expr:
        rows = self._own()
        read = {column.name for column in aggregate.find_all(exp.Column)}
        rows.set("expressions", [item for item in rows.expressions if item.alias_or_name in read])
        rows = sql.ordered(rows, [self.selected(self.label)])
        return exp.Subquery(this=sql.rows_of(sql.subquery(rows, self.alias), None, aggregate))

    def joined(self, text: exp.Expr, joiner: str) -> exp.Expr:
        return self.aggregated(self.dialect.cells.concatenation(text, joiner))

    def _join(self, label: exp.Expr) -> None:
        sources = (self.parent.args["from_"], *self.parent.args.get("joins", ()))
        alias = self.slots[label] = fresh("slot", [each.this.alias_or_name for each in sources])
        is_slot = sql.all_of([self.is_owned(row(alias)), sql.equal(row(alias)(self.label), label.copy())])
        sql.left_join(self.parent, sql.subquery(self.rows.copy(), alias), is_slot)

    def picked(self, column: str, label: exp.Expr) -> exp.Expr:
        if label not in self.slots and len(self.slots) < self.dialect.cells.joined_slots:
            self._join(label)
        if label in self.slots:
            return row(self.slots[label])(column)
        rows = self._own().where(sql.equal(self.selected(self.label), label), copy=False)
        return exp.Subquery(this=rows.select(self.selected(column), append=False, copy=False))


@dataclass
class _Grouped(_Children):
    """One join to the child's groups for all the values."""

    groups: exp.Select = field(init=False)

    def __post_init__(self) -> None:
        keys = self.child.reference.values()
        self.groups = sql.rows_of(sql.subquery(self.rows, self.alias), None, *map(self.value, keys))
        self.groups.group_by(*map(self.value, keys), copy=False)
        sql.left_join(self.parent, sql.subquery(self.groups, self.alias), self.is_owned(self.value))

    def aggregated(self, aggregate: exp.Expr) -> exp.Expr:
        name = f"cell {len(self.groups.expressions)}"
        self.groups.append("expressions", sql.aliased(aggregate, name))
        return self.value(name)

    def joined(self, text: exp.Expr, joiner: str) -> exp.Expr:
        return self.dialect.cells.joined_in_groups(self.aggregated, text, joiner, self.value(self.label))

    def picked(self, column: str, label: exp.Expr) -> exp.Expr:
        return self.aggregated(self.dialect.cells.only(self.value(column), sql.equal(self.value(self.label), label)))
