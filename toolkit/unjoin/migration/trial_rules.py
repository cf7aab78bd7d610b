"""What must hold before `finish`, once the new tables stand beside the old ones.

An entity outlives its last old row. So a new table may have a parent that the old ones no longer name, and an unused
row may break a constraint that only `finish` declares.
"""

from collections.abc import Iterator

from sqlglot import exp

from unjoin import sql
from unjoin.changes import Places
from unjoin.changes.base import Rule, alias_of
from unjoin.migration.stages import Life
from unjoin.schema import ForeignKey, Table, TableName
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns, spell


def trial_rules(life: Life) -> Iterator[Rule]:
    yield from life.rules_once_built
    for name in life.created:
        now, then = life.applied.tables[name], life.finished.tables[name]
        for key in then.foreign_keys:
            if key not in now.foreign_keys and _is_as_it_will_be(life, key.parent, key.parent_columns):
                yield from _parent_is_there(life, now, key)
        for unique in then.uniques:
            if unique not in now.uniques:
                yield from _is_not_repeated(life, now, unique.columns)


def _is_as_it_will_be(life: Life, table: TableName, columns: Columns) -> bool:
    now, then = (stage.tables.get(table) for stage in (life.applied, life.finished))
    if not (now and then and columns and now.has(columns) and then.has(columns)):
        return False
    return all(now.column(name).kind is then.column(name).kind for name in columns)


def _parent_is_there(life: Life, table: Table, key: ForeignKey) -> Iterator[Rule]:
    own, parent = alias_of(table.name), fresh("parent", [alias_of(table.name)])
    match = sql.all_of(
        sql.equal(sql.column(theirs, parent), life.ddl.equality.unconverted(sql.column(ours, own)))
        for theirs, ours in zip(key.parent_columns, key.columns, strict=True)
    )
    is_filled = (sql.not_null(sql.column(name, own)) for name in key.columns)
    is_orphan = sql.all_of([*is_filled, sql.is_null(sql.column(key.parent_columns[0], parent))])
    for rows in _unused(life, table, key.columns, is_orphan):
        yield Rule(table.name, f"the link to {key.parent}", sql.left_join(rows, sql.table(key.parent, parent), match))


def _is_not_repeated(life: Life, table: Table, columns: Columns) -> Iterator[Rule]:
    own, other = alias_of(table.name), fresh("repeated", [alias_of(table.name)])
    repeated = sql.rows_of(sql.table(table.name, "t"), None, *(sql.column(name, "t") for name in columns))
    repeated = repeated.group_by(*(sql.column(name, "t") for name in columns)).having(sql.count() > 1)
    match = sql.all_of(sql.equal(sql.column(name, other), sql.column(name, own)) for name in columns)
    for rows in _unused(life, table, columns, sql.not_null(sql.column(columns[0], other))):
        yield Rule(table.name, f"the key {spell(columns)}", sql.left_join(rows, sql.subquery(repeated, other), match))


def _unused(life: Life, table: Table, columns: Columns, is_wrong: exp.Expr) -> Iterator[exp.Select]:
    """The wrong rows that no old row uses, if there can be any. CASE keeps the search of the old rows to those."""
    uses = [move.is_used(life.ddl, Places(), table.name, by_old_rows=True) for move in life.users(table.name)]
    if not any(map(sql.is_true, uses)):
        own, shown = alias_of(table.name), tuple(dict.fromkeys([*next(iter(table.keys), ()), *columns]))
        items = (*(sql.column(name, own) for name in shown), sql.aliased(sql.literal(1), fresh("rows", shown)))
        yield sql.rows_of(sql.table(table.name, own), sql.case(is_wrong, sql.all_of(map(sql.negated, uses))), *items)
