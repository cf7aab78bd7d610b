"""A short cut to proving two long, wide tables identical: pair their rows by a key, and compare the pairs."""

from sqlglot import exp

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.theory.dependencies import Columns

_FEWEST_ROWS = 10_000
_COLUMNS_PER_KEY_COLUMN = 3
"""In a narrower table, grouping whole rows costs less than showing that the key is one."""
_SAMPLED_ROWS = 2_000
_GUESSED_COLUMNS = 4


def match_by_key(grouping: Grouping, ours: exp.Expr, theirs: exp.Expr, rows: int) -> bool:
    """True proves that `theirs` has exactly the `rows` rows of `ours`. False says nothing.

    If their rows all differ, are as many as ours and each equal one of ours, the pairs are one to one.
    """
    if rows < _FEWEST_ROWS:
        return False
    key = _likely_key(grouping, ours)
    if not key or grouping.distinct(theirs, key) != rows:
        return False
    # As an inner join it could be moved among the joins of a view, where only a part of the key is known.
    is_paired = sql.any_of(sql.is_null(sql.column(name, "o")).not_() for name in key)
    is_identical = sql.all_of([is_paired, _identical(grouping)])
    query = sql.rows_of(theirs, None, sql.count(), sql.count_if(is_identical))
    sql.left_join(query, _realiased(ours, "o"), grouping.same(key, "o", "t"))
    return grouping.engine.query(query) == [(rows, rows)]


def _likely_key(grouping: Grouping, source: exp.Expr) -> Columns:
    """The declared key, or else the leading columns if they tell the first rows apart. Other keys cost too much."""
    table = grouping.table
    room = len(table.columns) // _COLUMNS_PER_KEY_COLUMN
    if table.keys:
        return table.keys[0] if len(table.keys[0]) <= room else ()
    leading = table.column_names[: min(room, _GUESSED_COLUMNS)]
    sample = sql.subquery(sql.select(exp.Star()).from_(source).limit(_SAMPLED_ROWS), "s")
    guesses = (leading[:1], leading) if leading else ()
    return next((key for key in guesses if grouping.distinct(sample, key) == _SAMPLED_ROWS), ())


def _identical(grouping: Grouping) -> exp.Expr:
    engine = grouping.engine
    return sql.all_of(
        engine.same(column, *(engine.unconverted(sql.column(column.name, alias)) for alias in "ot"))
        for column in grouping.table.columns
    )


def _realiased(source: exp.Expr, alias: str) -> exp.Expr:
    source = source.copy()
    source.set("alias", exp.TableAlias(this=sql.name(alias)))
    return source
