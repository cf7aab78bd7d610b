"""A few rows that show a dependency at work, for someone who must judge it."""

from typing import Any

from unjoin import sql
from unjoin.checks.grouping import Grouping
from unjoin.engines import Engine
from unjoin.schema import Table
from unjoin.theory import FD, JD
from unjoin.theory.dependencies import Redundancy

_MOST_COLUMNS = 3
"""Of an FD's right side, or of each block of an MVD."""
_FD_ROWS, _PRODUCT_ROWS = 4, 8


def sample_rows(engine: Engine, table: Table, dependency: Redundancy) -> list[dict[str, Any]]:
    """For an FD, the values that repeat most. For the others, the first combinations. Each with its number of rows."""
    grouping, is_functional = Grouping(engine, table), isinstance(dependency, FD)
    if isinstance(dependency, JD):
        names = dependency.columns
    else:
        sides = (dependency.rhs,) if isinstance(dependency, FD) else dependency.blocks
        names = (*dependency.lhs, *(name for side in sides for name in side[:_MOST_COLUMNS]))
    rows = grouping.spare("rows")
    counted = grouping.grouped(sql.source(table, "t"), names, sql.aliased(sql.count(), rows))
    query = sql.select(*grouping.shown(names, "g"), sql.column(rows, "g")).from_(sql.subquery(counted, "g"))
    order = [*([-sql.column(rows, "g")] if is_functional else []), *grouping.identities(names, "g")]
    found = engine.query(grouping.first(query, order, _FD_ROWS if is_functional else _PRODUCT_ROWS))
    return [dict(zip((*names, rows), row, strict=True)) for row in found]
