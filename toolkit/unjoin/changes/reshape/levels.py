"""A table and its children as a tree, and the derived tables that stand between the old rows and the new.

At each level the conversions give a wide table, the children are extracted from that, and the rest of it is split.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import Condition, alias_of
from unjoin.changes.key import Surrogate
from unjoin.changes.split import Split
from unjoin.changes.split.queries import row
from unjoin.changes.steps import CellStep, Conversion, Extraction, Values
from unjoin.schema import Column, Index, Table, TableName, UniqueKey
from unjoin.sql.cells import Named
from unjoin.sql.dialect import Dialect
from unjoin.sql.pruning import pruned
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class Child:
    extraction: Extraction
    owner: Columns
    """The columns of the wide table that say whose the child rows are: the row's key, or an entity's."""
    level: "Level"

    @property
    def name(self) -> TableName:
        return self.level.source.name

    @property
    def reference(self) -> dict[str, str]:
        """Its own name for each column of `owner`."""
        return dict(zip(self.owner, self.level.source.column_names, strict=False))


@dataclass(frozen=True)
class Level:
    source: Table
    """The old table, or a child's rows as they are extracted."""
    conversions: tuple[Conversion, ...]
    children: tuple[Child, ...]
    key: Columns
    """The columns of the wide table by which other tables refer to a row. Empty if none does."""
    split: Split

    def walk(self) -> Iterator["Level"]:
        """Parents first."""
        yield self
        for child in self.children:
            yield from child.level.walk()

    @property
    def height(self) -> int:
        return max((1 + child.level.height for child in self.children), default=0)

    @property
    def steps(self) -> tuple[CellStep, ...]:
        return (*self.conversions, *(child.extraction for child in self.children))

    @cached_property
    def rebuilt(self) -> Columns:
        """The source's columns that no table stores as they are."""
        consumed = {name for step in self.steps for name in step.columns}
        return tuple(name for name in self.source.column_names if name in consumed)

    @property
    def retyped(self) -> Columns:
        """Those of them in whose place the main table has a column of the same name."""
        made = {column.name for conversion in self.conversions for column in conversion.produced}
        return tuple(name for name in self.rebuilt if name in made and self.split.layout.tables[0].holds([name]))

    @cached_property
    def doubtful(self) -> Columns:
        """Those of them whose cells may not come back."""
        steps: list[CellStep] = [conversion for conversion in self.conversions if not conversion.is_exact]
        for child in self.children:
            steps += [child.extraction] * bool(
                not child.extraction.is_exact or self.is_shared(child) or child.level.doubtful
            )
        return self.origins([name for step in steps for name in step.columns])

    @property
    def surrogate(self) -> Column | None:
        """The column that numbers its rows, if it gains one."""
        return next((each.column for each in self.conversions if isinstance(each, Surrogate)), None)

    def is_shared(self, child: Child) -> bool:
        return child.owner != self.key

    def is_owner(self, dialect: Dialect, wide: Values, stored: Values, names: Mapping[str, str]) -> exp.Expr:
        """That a row of the wide table owns a stored row, given the stored row's name for each column of the key."""
        term, column = dialect.key_term, self.split.source.column
        pairs = ((column(theirs), stored(ours), wide(theirs)) for theirs, ours in names.items())
        return sql.all_of(sql.equal(term(c, ours), term(c, theirs)) for c, ours, theirs in pairs)

    def origins(self, columns: Sequence[str]) -> Columns:
        return origins(self.source, self.conversions, columns)

    def wide(self, dialect: Dialect) -> Table:
        return widened(dialect, self.source, self.conversions)

    def over(self, dialect: Dialect, query: exp.Select | None, *, is_one_row: bool = False) -> "Level":
        """The same, with the source's rows read from a query or, given None, from the table of its name."""
        source = derived(self.source, query)
        wide = widened(dialect, source, self.conversions)
        children = []
        for child in self.children:
            repeats = self.is_shared(child) and not is_one_row
            parents = usual(dialect, wide, child.extraction, child.owner) if repeats else wide
            owner = {ours: theirs for theirs, ours in child.reference.items()}
            rows = extracted(dialect, parents, child.extraction, owner)
            children.append(replace(child, level=child.level.over(dialect, rows.query)))
        return replace(self, source=source, children=tuple(children), split=self.split_over(wide.query))

    def for_regular_cells(self, dialect: Dialect) -> "Level":
        """The same, where no exceptions are kept, so that the proof refuses any cell that would not come back.

        Until then nothing is stored for a column that stays in the main table alone, so it can be read with less care.
        """
        others = (*self.split.layout.tables[1:], *self.split.layout.factors)
        keys = {*self.key, *(name for child in self.children for name in child.owner)}
        alone = {name for name in self.retyped if name not in keys and not any(t.holds([name]) for t in others)}
        own = tuple(each.for_regular_cells() if alone.issuperset(each.columns) else each for each in self.conversions)
        return self if own == self.conversions else replace(self, conversions=own).over(dialect, self.source.query)

    def split_over(self, query: exp.Select | None) -> Split:
        layout = self.split.layout
        source = derived(layout.source, query)
        decomposition = replace(layout.decomposition, source=source)
        layout = replace(layout, decomposition=decomposition, planned=layout.planned or layout.source)
        return replace(self.split, source=source, layout=layout)


def origins(source: Table, conversions: Sequence[Conversion], columns: Sequence[str]) -> Columns:
    """The source's columns from which some of the wide table's come."""
    names = set(columns)
    for conversion in reversed(conversions):
        if made := names.intersection(column.name for column in conversion.produced):
            names = (names - made) | set(conversion.columns)
    return tuple(name for name in source.column_names if name in names)


def derived(table: Table, query: exp.Select | None) -> Table:
    return replace(table, query=query, type="view" if query else "table")


def rows_at(dialect: Dialect, table: Table, place: exp.Table | None, share: Condition | None = None) -> exp.Select:
    """A stored table's rows with their ids, perhaps from another database, or some share of them."""
    alias = alias_of(table.name)
    items = (*filter(None, [dialect.row_id(table, alias)]), *map(row(alias), table.column_names))
    return sql.rows_of(sql.located(place or table.name, alias), share(alias) if share else None, *items)


def converted(dialect: Dialect, conversions: Sequence[Conversion], source: Values) -> Values:
    """A row of the wide table."""
    values: dict[str, exp.Expr] = {}

    def value(name: str) -> exp.Expr:
        return values[name].copy() if name in values else source(name)

    for conversion in conversions:
        values |= conversion.forward(dialect, value)
    return value


def original(source: Table, conversions: Sequence[Conversion], column: str) -> str:
    """The name under which the wide table's query still gives one of the source's columns."""
    is_converted = any(column in conversion.columns for conversion in conversions)
    return fresh(f"old {source.column_names.index(column)}", source.column_names) if is_converted else column


def widened(dialect: Dialect, source: Table, conversions: Sequence[Conversion]) -> Table:
    """The table after its conversions. Each column that is produced stands where the first that it comes from stood."""
    if not conversions:
        return source
    columns = list(source.columns)
    for conversion in conversions:
        place = next((i for i, column in enumerate(columns) if column.name in conversion.columns), len(columns))
        place = 0 if isinstance(conversion, Surrogate) and conversion.is_first else place
        rest = [column for column in columns[place:] if column.name not in conversion.columns]
        columns[place:] = [*conversion.produced, *rest]
    alias = alias_of(source.name)
    value, row_id = converted(dialect, conversions, row(alias)), dialect.row_id(source, alias)
    values = {row_id.name: row_id} if row_id and (not source.query or row_id.name in source.query.named_selects) else {}
    values |= originals(dialect, source, conversions)
    values |= {column.name: value(column.name) for column in columns}
    query = sql.rows_of(sql.source(source, alias), None, *sql.items(values))
    kept = without(source, {name for conversion in conversions for name in conversion.columns})
    kept = replace(kept, indexes=tuple(i for i in source.indexes if i in kept.indexes or is_carried(i, conversions)))
    if source.item_order:  # a map's keys stay distinct in another type
        kept = replace(kept, uniques=tuple(key for key in source.uniques if key in kept.uniques or key.is_new))
    for conversion in conversions:
        kept = conversion.carried(dialect, kept)
    return derived(replace(kept, columns=tuple(columns)), query)


def originals(dialect: Dialect, source: Table, conversions: Sequence[Conversion]) -> dict[str, exp.Expr]:
    """The old cells that the new tables must give back."""
    cell = row(alias_of(source.name))
    lossy = {name: value for each in conversions for name, value in each.expected(dialect, cell).items()}
    return {original(source, conversions, name): lossy.get(name) or cell(name) for name in source.column_names}


def is_carried(index: Index, steps: Sequence[CellStep]) -> bool:
    concerned = (step for step in steps if not set(step.columns).isdisjoint(index.mentions))
    return all(isinstance(step, Conversion) and step.carries(index) for step in concerned)


def without(table: Table, columns: set[str]) -> Table:
    """A table less some columns, and less each constraint and index that has one of them."""
    primary = table.primary_key
    return replace(
        table,
        columns=tuple(column for column in table.columns if column.name not in columns),
        primary_key=primary if primary and columns.isdisjoint(primary.columns) else None,
        uniques=tuple(each for each in table.uniques if columns.isdisjoint(each.columns)),
        foreign_keys=tuple(each for each in table.foreign_keys if columns.isdisjoint(each.columns)),
        checks=tuple(each for each in table.checks if columns.isdisjoint(each.columns)),
        indexes=tuple(each for each in table.indexes if columns.isdisjoint(each.mentions)),
    )


def reference(column: Column, name: str) -> Column:
    """A column that refers to another."""
    return Column(name, column.type, column.kind, not_null=True, datatype=column.datatype)


def extracted(dialect: Dialect, wide: Table, extraction: Extraction, owner: Mapping[str, str]) -> Table:
    """The child rows, under the wide table's name. `owner` has the child's names for the columns that it refers by."""
    alias = alias_of(wide.name)
    kept: Named = {ours: row(alias)(theirs) for ours, theirs in owner.items()}
    spread = extraction.forward(dialect, sql.source(wide, alias), row(alias), kept)
    columns = (*(reference(wide.column(theirs), ours) for ours, theirs in owner.items()), *extraction.produced)
    query = spread.query.select(*(sql.named(spread.values[c.name], c.name) for c in columns), append=False, copy=False)
    nullable = (
        ours for ours, theirs in owner.items() if not (wide.column(theirs).not_null or wide.column(theirs).identity)
    )
    if conditions := [sql.not_null(spread.values[name].copy()) for name in nullable]:
        query.where(*conditions, copy=False)
    pruned(query)
    key = UniqueKey(tuple(column.name for column in columns[: len(owner) + 1]), is_new=True)
    return Table(wide.name, columns, "view", primary_key=key, query=query)


def usual(dialect: Dialect, wide: Table, extraction: Extraction, owner: Columns) -> Table:
    """One row for each owner of a child, with the commonest of its cells that are not all NULL."""
    alias, equality, names = alias_of(wide.name), dialect.equality, (*owner, *extraction.columns)
    count, rank = fresh("rows", names), fresh("place", names)

    def cells(some: Columns) -> list[tuple[Column, exp.Expr]]:
        return [(wide.column(name), row(alias)(name)) for name in some]

    values = (sql.named(equality.representative(column, value), column.name) for column, value in cells(names))
    groups = sql.rows_of(sql.source(wide, alias), None, *values, sql.aliased(sql.count(), count))
    groups.group_by(*equality.identities(cells(names)), copy=False)
    is_blank = sql.all_of(sql.is_null(value) for _, value in cells(extraction.columns))
    order = [is_blank, exp.Ordered(this=row(alias)(count), desc=True), *equality.identities(cells(extraction.columns))]
    place = sql.numbering(order)
    place.set("partition_by", [dialect.key_term(*cell) for cell in cells(owner)])
    ranked = sql.rows_of(sql.subquery(groups, alias), None, *map(row(alias), names), sql.aliased(place, rank))
    return derived(wide, sql.rows_of(sql.subquery(ranked, alias), row(alias)(rank).eq(1), *map(row(alias), names)))
