"""Tables that refer to themselves. DuckDB checks an INSERT only against earlier ones, so they are filled by levels."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.schema import ForeignKey, Table
from unjoin.sql import equal, exists, negated, rows_of
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns

DEEPEST = 100
_SPARE_LEVELS = 5
"""For rows written after planning. Deeper ones fail the proof, and nothing changes."""


def self_references(table: Table) -> list[ForeignKey]:
    return [key for key in table.foreign_keys if key.parent == table.name]


def obstacle(engine: Engine, table: Table) -> str | None:
    keys = self_references(table)
    if keys and not all(table.column(name).not_null for name in keys[0].parent_columns):
        return "refers to itself by a key that may be NULL, and DuckDB cannot copy such rows at once"
    if keys and depth(engine, table) > DEEPEST:
        return f"refers to itself more than {DEEPEST} levels deep, and DuckDB can copy only a level at a time"
    return None


def _match(ours: Columns, alias: str, theirs: Columns, other: str) -> exp.Expr:
    return sql.all_of(equal(sql.column(a, alias), sql.column(b, other)) for a, b in zip(ours, theirs, strict=True))


def depth(engine: Engine, table: Table) -> int:
    """The length of the longest chain of references, or one more than `DEEPEST`."""
    keys = self_references(table)
    held = dict.fromkeys(name for key in keys for name in key.parent_columns)
    columns = ", ".join(engine.render(sql.column(name, "c")) for name in held)
    is_child = engine.render(sql.any_of(_match(key.columns, "c", key.parent_columns, "p") for key in keys))
    rows, level = engine.render(sql.table(table.name, "c")), engine.render(sql.name(fresh("level", held)))
    return int(
        engine.scalar(
            f'WITH RECURSIVE "unjoin chain" AS (SELECT {columns}, 1 AS {level} FROM {rows} UNION '
            f'SELECT {columns}, p.{level} + 1 FROM {rows} JOIN "unjoin chain" AS p ON {is_child} '
            f'WHERE p.{level} <= {DEEPEST}) SELECT coalesce(max({level}), 0) FROM "unjoin chain"'
        )
    )


def by_levels(engine: Engine, table: Table, origin: Table, statement: exp.Insert) -> Iterator[exp.Expr]:
    """Each copy of the INSERT adds the rows that are missing and whose parents are there. `origin` has them now."""
    keys, target = self_references(table), statement.this
    present = target.this.copy()
    present.set("alias", exp.TableAlias(this=sql.name("present")))

    def is_present(ours: Columns, theirs: Columns) -> exp.Expr:
        return exists(rows_of(present.copy(), _match(ours, "waiting", theirs, "present")))

    conditions = [negated(is_present(keys[0].parent_columns, keys[0].parent_columns))]
    for key in keys:
        is_root = (sql.is_null(sql.column(name, "waiting")) for name in key.columns)
        conditions.append(sql.any_of([*is_root, is_present(key.columns, key.parent_columns)]))
    alias = exp.TableAlias(this=sql.name("waiting"), columns=[name.copy() for name in target.expressions])
    rows = rows_of(exp.Subquery(this=statement.expression, alias=alias), sql.all_of(conditions), exp.Star())
    level = exp.Insert(this=target, expression=rows)
    known = replace(origin, foreign_keys=tuple(replace(key, parent=origin.name) for key in keys))
    return (level.copy() for _ in range(depth(engine, known) + _SPARE_LEVELS))
