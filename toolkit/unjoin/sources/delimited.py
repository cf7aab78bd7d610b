"""Loads the cells of a delimited file into DuckDB as text, or says which line is at fault."""

import re

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.errors import QueryError, UnjoinError
from unjoin.sources.layout import Layout

_LONGEST_LINE = 2**24
_MOST_REJECTS = 10_000
_TOTAL = re.compile(r"(?i)\s*(grand )?totals?:?\s*")
_ASTRAY = "its line endings are mixed, or a quote is astray"

_FIRST_FAULT = rf"""
SELECT line, error_type, regexp_full_match(csv_line, '[\s{{separator}}]*') AS is_blank FROM temp.reject_errors
WHERE NOT is_blank OR (SELECT count(*) >= {_MOST_REJECTS} FROM temp.reject_errors)
ORDER BY is_blank, line LIMIT 1
"""
"""A line of blanks is no fault, unless so many were rejected that a real one may have gone unrecorded."""

_FAULTS = {
    "MISSING COLUMNS": "has fewer cells than the header; mend or remove that line",
    "TOO MANY COLUMNS": "has more cells than the header; put quotes round any value that holds the separator",
    "UNQUOTED VALUE": "has a quote that is not closed or not doubled; mend that line",
    "INVALID ENCODING": "is not UTF-8 text; save the file again as CSV in UTF-8",
    "LINE SIZE OVER MAXIMUM": f"is longer than {_LONGEST_LINE >> 20} MB; look for a quote that is not closed",
}


def load_cells(engine: Engine, file: exp.Expr, layout: Layout, table: str) -> list[exp.Column]:
    """Create a table of the rows below the header, and return its columns, as those of `t`.

    An empty cell is NULL, and a row of them is no row.
    """
    cells = [sql.column(str(i), "t") for i in range(len(layout.header.cells))]
    rows = sql.select(exp.Star()).from_(_reader(file, layout, cells))
    rows = rows.where(sql.any_of(sql.is_null(cell).not_() for cell in cells))
    try:
        engine.execute(sql.create_as("TABLE", sql.table(table), rows))
    except QueryError as error:
        raise _unreadable(engine, _ASTRAY if "invalid state" in error.reason else error.reason) from error
    for line, fault, _ in engine.query(_FIRST_FAULT.format(separator=layout.separator)):
        remedy = _FAULTS.get(fault, "cannot be read as CSV; mend or remove that line")
        raise UnjoinError(f"{engine.label}, line {line}, {remedy}")
    place = sql.column("rowid", "t")
    one_row = sql.select(*cells).from_(sql.table(table, "t")).limit(1)
    # Where DuckDB counts rows otherwise than we did, it skips too many and says nothing.
    if [tuple((cell or "").strip() for cell in row) for row in engine.query(one_row)] != [layout.header.cells]:
        raise _unreadable(engine, _ASTRAY)
    engine.execute(exp.Delete(this=sql.table(table, "t"), where=exp.Where(this=place.eq(0))))
    for last in engine.query(one_row.order_by(place.desc())):
        if None in last and _TOTAL.fullmatch(last[0] or ""):
            raise UnjoinError(f'{engine.label} ends with a "{last[0]}" row, which is not data; remove that line')
    return cells


def _reader(file: exp.Expr, layout: Layout, cells: list[exp.Column]) -> exp.Table:
    """With `strict_mode` off it would take mixed line endings, but also drop surplus cells and merge rows."""
    columns = [exp.PropertyEQ(this=sql.literal(cell.name), expression=sql.literal("VARCHAR")) for cell in cells]
    options: dict[str, exp.Expr | str | int] = {
        "auto_detect": False,
        "header": False,
        "hive_partitioning": False,
        "store_rejects": True,
        "rejects_limit": _MOST_REJECTS,
        "delim": layout.separator,
        "quote": '"',
        "escape": '"',
        # Left to itself it takes the first line break for the ending, even one inside quotes.
        "new_line": (layout.header.ending or "\n").encode("unicode_escape").decode(),
        "skip": layout.header.rows_above,
        "compression": "gzip" if layout.compressed else "none",
        "max_line_size": _LONGEST_LINE,
        "columns": exp.Struct(expressions=columns),
    }
    reader = sql.call("read_csv", file, *map(sql.option, options, options.values()))
    return exp.Table(this=reader, alias=exp.TableAlias(this=sql.name("t")))


def _unreadable(engine: Engine, reason: str) -> UnjoinError:
    return UnjoinError(f"{engine.label} cannot be read as CSV ({reason}); save it again as CSV")
