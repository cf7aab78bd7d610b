"""Foreign keys: which are well formed, and which rows break one."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from unjoin import sql
from unjoin.audit.findings import Example
from unjoin.audit.scopes import EXAMPLES, Survey
from unjoin.checks.grouping import Grouping
from unjoin.engines import Engine
from unjoin.schema import ForeignKey, Table
from unjoin.sql import total
from unjoin.theory.dependencies import Columns


def sound_keys(survey: Survey) -> Iterator[tuple[Table, ForeignKey, Table]]:
    """Each declared foreign key whose parent has the columns that it names, between its table and that parent."""
    for table in survey.tables:
        for key in table.foreign_keys:
            parent = survey.engine.catalog.by_name.get(key.parent)
            if (
                parent
                and not key.period
                and len(key.parent_columns) == len(key.columns)
                and {*key.parent_columns} <= {*parent.column_names}
            ):
                yield table, key, parent


@dataclass(frozen=True)
class Orphans:
    rows: int
    values: int
    examples: tuple[Example, ...]
    query: exp.Select
    """Lists the rows."""


def unmatched(engine: Engine, table: Table, columns: Columns, parent: Table, theirs: Columns) -> exp.Select:
    """The rows that match no parent, by the engine's own `=`, as a foreign key would judge them."""
    matches = (
        exp.EQ(this=sql.column(their, "p"), expression=engine.unconverted(sql.column(our, "c")))
        for our, their in zip(columns, theirs, strict=True)
    )
    conditions = [exp.Not(this=sql.is_null(sql.column(name, "c"))) for name in columns]
    rows = sql.select(exp.Column(this=exp.Star(), table=sql.name("c"))).from_(sql.table(table.name, "c"), copy=False)
    sql.left_join(rows, sql.table(parent.name, "p"), sql.all_of(matches))
    return rows.where(sql.all_of([*conditions, sql.is_null(sql.column(theirs[0], "p"))]), copy=False)


def orphans(engine: Engine, table: Table, columns: Columns, parent: Table, theirs: Columns) -> Orphans | None:
    query = unmatched(engine, table, columns, parent, theirs)
    if not engine.query(query.limit(1)):
        return None
    grouping = Grouping(engine, table)
    rows = grouping.spare("rows")
    groups = sql.subquery(
        grouping.grouped(sql.subquery(query.copy(), "o"), columns, sql.aliased(sql.count(), rows)), "g"
    )
    [(values, count)] = engine.query(sql.select(sql.count(), total(rows, "g")).from_(groups))
    shown = sql.select(*grouping.shown(columns, "g"), sql.column(rows, "g")).from_(groups)
    first = engine.query(grouping.first(shown, [-sql.column(rows, "g"), *grouping.identities(columns, "g")], EXAMPLES))
    return Orphans(
        int(count), int(values), tuple(dict(zip((*columns, rows), row, strict=True)) for row in first), query
    )
