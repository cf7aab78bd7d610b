"""Whether two sets of rows are identical, each row as many times in both."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.checks.matching import match_by_key
from unjoin.engines import Engine
from unjoin.errors import QueryError, UnjoinError
from unjoin.results import Result
from unjoin.runtime import progress
from unjoin.schema import Column, Kind, Table, TableName
from unjoin.sql import rows_of, total
from unjoin.sql.proof import differences, surplus_name
from unjoin.text import listed


@dataclass(frozen=True)
class Comparison:
    table: TableName
    identical: bool
    rows: int
    """In the original."""
    lost_rows: int = 0
    """Rows that only the original has, counting each repetition."""
    invented_rows: int = 0
    lost: tuple[Mapping[str, Any], ...] = ()
    """Some of the lost rows."""
    invented: tuple[Mapping[str, Any], ...] = ()
    problem: str | None = None
    """A difference in the table's shape, which makes its rows incomparable."""


@dataclass(frozen=True, repr=False)
class Verification(Result):
    identical: bool
    tables: tuple[Comparison, ...]

    @classmethod
    def of(cls, tables: Sequence[Comparison]) -> "Verification":
        return cls(all(table.identical for table in tables), tuple(tables))


def compare_tables(original: Engine, new: Engine, names: Sequence[str] = (), *, witnesses: int = 5) -> Verification:
    """Compare tables of one database, or all, with the tables or views of the same names in another."""
    with _together(original, new) as both, original.snapshot(), new.snapshot():
        return _compare_all(original, new, names, both, witnesses)


@dataclass(frozen=True)
class _Together:
    """An engine that reads both databases, and the name under which the other is attached to it."""

    engine: Engine
    ours: str = ""
    theirs: str = ""


@contextmanager
def _together(original: Engine, new: Engine) -> Iterator[_Together | None]:
    if new.cost_of_attaching > original.cost_of_attaching and (attaching := new.attach(original)):
        with attaching as prefix:
            yield _Together(new, ours=prefix)
    else:
        with original.attach(new) or nullcontext("") as prefix:
            yield _Together(original, theirs=prefix) if prefix else None


def _within(prefix: str, name: TableName) -> exp.Table:
    table = sql.table(name, "t")
    if prefix:
        table.set("catalog" if name.schema else "db", sql.name(prefix))
    return table


def _compare_all(
    original: Engine, new: Engine, names: Sequence[str], both: _Together | None, most: int
) -> Verification:
    tables = original.catalog.select(names, doubtful=True)
    if not tables:
        raise UnjoinError(f"{original.label} has no tables to compare; name a view, or check the path")
    children = [child for table in tables for child, _ in original.catalog.inbound(table.name)]
    rounded = {table.rounded_name for table in tables}
    children += [table for table in original.catalog.tables if table.name.name in rounded]
    tables += tuple(child for child in children if child.holds_odd_cells and child not in tables)
    original.count_ahead(tables)
    twins = new.catalog.by_name
    comparisons = []
    for table in tables:
        table.require_readable()
        try:
            with progress.task(f"Comparing {table.name}"):
                comparisons.append(_compare_twins(original, new, table, _twin(table, twins), both, most))
        except QueryError as error:
            raise UnjoinError(
                f"{table.name} cannot be compared here ({error.reason}); name the other tables"
            ) from error
    return Verification.of(comparisons)


def _twin(table: Table, twins: Mapping[TableName, Table]) -> Table | None:
    """What has the table's name, less a surrogate key that it has gained. If that has changed, its flat view."""
    twin, name = twins.get(table.name), table.name
    if twin and not table.primary_key and (key := twin.primary_key) and len(key.columns) == 1:
        rest = tuple(column for column in twin.columns if column.name not in key.columns)
        is_numbered = twin.column(key.columns[0]).kind is Kind.INTEGER
        if is_numbered and tuple(column.name for column in rest) == table.column_names:
            twin = replace(twin, columns=rest, primary_key=None)
    if twin is None or [(c.name, c.type) for c in twin.columns] == [(c.name, c.type) for c in table.columns]:
        return twin

    def is_its_view(view: Table) -> bool:
        stem = re.fullmatch(r"(?s)(.+)_flat(_\d+)?", view.name.name)
        is_named = stem and name.name.startswith(stem[1]) and (stem[1] == name.name or len(stem[1].encode()) > 50)
        return bool(is_named) and (view.name.schema, view.column_names) == (name.schema, table.column_names)

    return next((each for each in twins.values() if each.type == "view" and is_its_view(each)), twin)


def _compare_twins(
    original: Engine, new: Engine, table: Table, twin: Table | None, both: _Together | None, most: int
) -> Comparison:
    if twin is None:
        return _unlike(original, table, f"{new.label} has no table or view of that name")
    shares_types = both or original.name == new.name
    if problem := _reshaped(table, twin) or (shares_types and _retyped(original, table, twin.columns)):
        return _unlike(original, table, problem)
    if not both:
        return _compare_copies(original, new, table, twin, most)
    ours = _within(both.ours, table.name), original.count(table)
    return _compare(both.engine, table, _within(both.theirs, twin.name), twin.columns, most, ours)


def _compare_copies(original: Engine, new: Engine, table: Table, twin: Table, most: int) -> Comparison:
    """Where neither engine can read the other's table, copy both to a scratch database."""
    from unjoin.engines.sqlite.loading import scratch_copies

    if original.has_same_rows(table, new, twin):
        return Comparison(table.name, identical=True, rows=original.count(table))
    with scratch_copies([(original, table), (new, twin)]) as (scratch, (ours, theirs)):
        return replace(_compare(scratch, ours, sql.table(theirs.name, "t"), theirs.columns, most), table=table.name)


def compare_parts(engine: Engine, table: Table, parts: Sequence[Table], *, witnesses: int = 5) -> Verification:
    """Compare a table with the natural join of some others, in which NULL matches NULL."""
    for each in (table, *parts):
        each.require_readable()
    homes: dict[str, tuple[Column, exp.Expr]] = {}
    join = sql.select()
    for number, part in enumerate(_connected(parts)):
        source, conditions = sql.table(part.name, f"p{number}"), []
        for column in part.columns:
            value = sql.column(column.name, source.alias)
            first, first_value = homes.setdefault(column.name.casefold(), (column, value))
            if not engine.comparable(first, column):
                problem = f"the parts disagree on the type of {column.name}: {first.type} and {column.type}"
                return Verification.of([_unlike(engine, table, problem)])
            if first_value is not value:
                conditions.append(engine.same(_either(first, column), first_value.copy(), value))
        join = join.join(source, on=sql.all_of(conditions)) if number else join.from_(source)
    if absent := [name for name in table.column_names if name.casefold() not in homes]:
        return Verification.of([_unlike(engine, table, f"no part has {listed(absent, 8)}")])
    columns, values = zip(*(homes[name.casefold()] for name in table.column_names), strict=True)
    if retyped := _retyped(engine, table, columns):
        return Verification.of([_unlike(engine, table, retyped)])
    joined = sql.subquery(join.select(*map(sql.aliased, values, table.column_names)), "t")
    with progress.task(f"Comparing {table.name}"):
        return Verification.of([_compare(engine, table, joined, columns, witnesses)])


def _connected(parts: Sequence[Table]) -> list[Table]:
    """Order the parts so that each shares a column with an earlier one, where it can."""
    ordered, waiting = list(parts[:1]), list(parts[1:])
    while waiting:
        known = {name.casefold() for part in ordered for name in part.column_names}
        linked = (i for i, part in enumerate(waiting) if known.intersection(map(str.casefold, part.column_names)))
        ordered.append(waiting.pop(next(linked, 0)))
    return ordered


def _reshaped(table: Table, twin: Table) -> str | None:
    ours, theirs = table.column_names, twin.column_names
    if twin.unreadable:
        return f"the new one cannot be read: {twin.unreadable}"
    if absent := [name for name in ours if name not in theirs]:
        return f"the new one lacks {listed(absent, 8)}"
    if added := [name for name in theirs if name not in ours]:
        return f"the new one also has {listed(added, 8)}"
    return None if ours == theirs else "the columns are in another order"


def _retyped(engine: Engine, table: Table, columns: Sequence[Column]) -> str | None:
    for ours, theirs in zip(table.columns, columns, strict=True):
        if not engine.comparable(ours, theirs):
            return f"{ours.name} has changed from {ours.type} to {theirs.type}"
    return None


def _unlike(engine: Engine, table: Table, problem: str) -> Comparison:
    return Comparison(table.name, identical=False, rows=engine.count(table), problem=problem)


def _either(ours: Column, theirs: Column) -> Column:
    """A column whose identity is exact for the values of both."""
    alike = (ours.type, ours.collation, ours.governed) == (theirs.type, theirs.collation, theirs.governed)
    return ours if alike else replace(ours, governed=False)


def _compare(
    engine: Engine,
    table: Table,
    theirs: exp.Expr,
    their_columns: Sequence[Column],
    most: int,
    original: tuple[exp.Expr, int] | None = None,
) -> Comparison:
    """Count each row once for the original and minus once for the new; any other sum than 0 is a difference.

    `original` is where the table is read and how many rows it has, if it may not be the engine's own.
    """
    names, (ours, rows) = table.column_names, original or (sql.table(table.name, "t"), engine.count(table))
    grouping = Grouping(engine, replace(table, columns=tuple(map(_either, table.columns, their_columns))))
    surplus = surplus_name(table.columns)
    difference = sql.column(surplus, "d")

    def differing(*, shown: bool = False) -> exp.Expr:
        arms = (rows_of(each.copy(), None, *(sql.column(name, "t") for name in names)) for each in (ours, theirs))
        return sql.subquery(differences(engine, grouping.table.columns, *arms, shown=shown), "d")

    def examples(condition: exp.Expr) -> tuple[Mapping[str, Any], ...]:
        query = rows_of(differing(shown=True), condition, *grouping.shown(names, "d"))
        found = engine.query(grouping.first(query, grouping.identities(names, "d"), most))
        return tuple(MappingProxyType(dict(zip(names, row, strict=True))) for row in found)

    if match_by_key(grouping, ours, theirs, rows):
        return Comparison(table.name, identical=True, rows=rows)
    sums = rows_of(differing(), None, exp.Sum(this=exp.Abs(this=difference)), total(surplus, "d"))
    unmatched, balance = (int(value or 0) for value in engine.query(sums)[0])
    lost, invented = (unmatched + balance) // 2, (unmatched - balance) // 2
    return Comparison(
        table.name,
        identical=not unmatched,
        rows=rows,
        lost_rows=lost,
        invented_rows=invented,
        lost=examples(difference > 0) if lost and most else (),
        invented=examples(difference < 0) if invented and most else (),
    )
