"""Tests a likely foreign key by SQL, where one of its ends has too many values to read."""

from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.discovery.foreign.leads import Match
from unjoin.discovery.foreign.sides import Side
from unjoin.engines import Engine
from unjoin.errors import QueryError
from unjoin.schema import Kind, Table
from unjoin.sql import total
from unjoin.theory.dependencies import Columns


def matched(engine: Engine, child: Side, key: Side, witnesses: int) -> Match | None:
    """None where the engine cannot compare the two ends."""
    grouping, parent = Grouping(engine, child.table), key.origin or key.table
    rows, marker = grouping.spare("rows"), Grouping(engine, parent).spare("rows")
    conditions = []
    for ours, theirs in zip(map(child.table.column, child.columns), map(key.table.column, key.columns), strict=True):
        left, right = sql.column(ours.name, "c"), sql.column(theirs.name, "k")
        if child.is_parsed:
            conditions.append(left.eq(sql.as_text(right)))
        elif engine.comparable(ours, theirs):
            pairs = zip(engine.identity(ours, left), engine.identity(theirs, right), strict=False)
            conditions += [one.eq(other) for one, other in pairs]
        elif ours.kind is theirs.kind or {ours.kind, theirs.kind} == {Kind.INTEGER, Kind.DECIMAL}:
            conditions.append(left.eq(right))
        else:
            return None
    joined = sql.select().from_(sql.subquery(_values(engine, child.table, child.columns, rows), "c"))
    sql.left_join(joined, sql.subquery(_values(engine, parent, key.columns, marker), "k"), sql.all_of(conditions))
    is_absent = sql.is_null(sql.column(marker, "k"))
    lacking, orphaned = joined.where(is_absent), exp.case().when(is_absent, sql.column(rows, "c"))
    totals = total(rows, "c"), exp.Count(this=orphaned), exp.Sum(this=orphaned.copy())
    try:
        [(known, absent, orphan_rows)] = engine.query(joined.select(*totals))
        first = grouping.first(
            lacking.select(*grouping.shown(child.columns, "c")), grouping.identities(child.columns, "c"), witnesses
        )
        return Match(int(known), int(absent), int(orphan_rows or 0), engine.query(first) if absent else [])
    except QueryError:
        return None


def _values(engine: Engine, table: Table, columns: Columns, rows: str) -> exp.Select:
    """Each value without a NULL, and its number of rows."""
    return Grouping(engine, table).known(sql.source(table, "t"), columns, columns, {rows: sql.count()})
