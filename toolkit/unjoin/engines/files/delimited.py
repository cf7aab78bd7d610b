"""Loads delimited text into DuckDB so that every value reads back as it was typed."""

import re
from collections.abc import Sequence

from sqlglot import exp

from unjoin.engines import Engine, sql
from unjoin.engines.files.layout import Layout
from unjoin.errors import QueryError, UnjoinError
from unjoin.schema import Kind
from unjoin.text import fresh

_LONGEST_LINE = 2**24
_CELLS = "unjoin/cells"  # no file's stem has a slash
_SAMPLE_ROWS = 200
_TOTAL = re.compile(r"(?i)\s*(grand )?totals?:?\s*")

_FIRST_FAULT = r"""
SELECT line, error_type FROM temp.reject_errors
WHERE NOT regexp_full_match(csv_line, '[\s,;|]*') OR (SELECT count(*) >= 10000 FROM temp.reject_errors)
ORDER BY regexp_full_match(csv_line, '[\s,;|]*'), line LIMIT 1
"""
"""A line of blanks is no fault, unless so many were rejected that a real one may have gone unrecorded."""

_FAULTS = {
    "MISSING COLUMNS": "has fewer cells than the header; mend or remove that line",
    "TOO MANY COLUMNS": "has more cells than the header; put quotes round any value that holds the separator",
    "UNQUOTED VALUE": "has a quote that is not closed or not doubled; mend that line",
    "INVALID ENCODING": "is not UTF-8 text; save the file again as CSV in UTF-8",
    "LINE SIZE OVER MAXIMUM": f"is longer than {_LONGEST_LINE >> 20} MB; look for a quote that is not closed",
}

_TYPES = {
    "BIGINT": r"-?\d+",
    "DOUBLE": r"-?\d+(\.\d+)?(e[-+]\d+)?",
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?",
}
"""What a column becomes if its first values look so and all of them survive the round trip."""

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_KINDS = {
    Kind.FLOAT: r" *[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)? *",
    Kind.TEMPORAL: (
        rf" *(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
        rf"|(\d\d?[- ]{_MONTH}|{_MONTH} \d\d?,?)[- ]\d\d(\d\d)?)([ T]\d\d?:\d\d.*)? *"
    ),
}
"""What a column that stays text may still mean: `22` beside `14.60` reads back from no one type."""


def load(engine: Engine, file: exp.Expr, layout: Layout, table: str) -> dict[str, Kind]:
    """Create the table. Returns the kinds of the text columns that hold only numbers or only dates."""
    cells = [sql.column(str(i), "t") for i in range(len(layout.header))]
    _read_cells(engine, file, layout, cells)
    source = sql.table(_CELLS, "t")
    sample = engine.query(sql.select(*cells).from_(source).limit(_SAMPLE_ROWS))
    samples = ([row[i] for row in sample if row[i] is not None] for i in range(len(cells)))
    tests = [_tests(cell, own, layout.separator) for cell, own in zip(cells, samples, strict=True)]
    questions = [sql.call("bool_and", test) for own in tests for test in own.values()]
    [answers] = engine.query(sql.select(*(exp.Count(this=cell) for cell in cells), *questions).from_(source))
    passed = iter(answers[len(cells) :])
    values: dict[str, exp.Expr] = {}
    kinds = {}
    for number, (title, cell, own, filled) in enumerate(zip(layout.header, cells, tests, answers, strict=False), 1):
        outcomes = [outcome for outcome in own if next(passed) and filled]
        if not title.strip() and not filled:  # a separator at the end of each line
            continue
        name = fresh(title.strip() or f"column_{number}", values)
        values[name] = cell
        if outcomes and isinstance(outcomes[0], Kind):
            kinds[name] = outcomes[0]
        elif outcomes:
            values[name] = exp.Cast(this=cell, to=sql.declared_type(outcomes[0]))
    typed = sql.select(*map(sql.aliased, values.values(), values)).from_(source)
    engine.execute(sql.create_as("TABLE", sql.table(table), typed))
    engine.execute(exp.Drop(kind="TABLE", tables=[sql.table(_CELLS)]))
    return kinds


def _read_cells(engine: Engine, file: exp.Expr, layout: Layout, cells: Sequence[exp.Column]) -> None:
    """Read every cell as text. An empty cell is NULL, and a row of them is no row."""
    columns = [exp.PropertyEQ(this=sql.literal(cell.name), expression=sql.literal("VARCHAR")) for cell in cells]
    options: dict[str, exp.Expr | str | int] = {
        "auto_detect": False,
        "header": True,
        "hive_partitioning": False,
        "store_rejects": True,
        "rejects_limit": 10_000,
        "delim": layout.separator,
        "quote": '"',
        "escape": '"',
        "skip": layout.title_lines,
        "compression": "gzip" if layout.compressed else "none",
        "max_line_size": _LONGEST_LINE,
        "columns": exp.Struct(expressions=columns),
    }
    reader = sql.call("read_csv", file, *map(sql.option, options, options.values()))
    rows = sql.select(exp.Star()).from_(exp.Table(this=reader, alias=exp.TableAlias(this=sql.name("t"))))
    rows = rows.where(sql.any_of(sql.is_null(cell).not_() for cell in cells))
    try:
        engine.execute(sql.create_as("TABLE", sql.table(_CELLS), rows))
    except QueryError as error:
        reason = "its line endings are mixed, or a quote is astray" if "invalid state" in error.reason else error.reason
        raise UnjoinError(f"{engine.label} cannot be read as CSV ({reason}); save it again as CSV") from error
    for line, fault in engine.query(_FIRST_FAULT):
        remedy = _FAULTS.get(fault, "cannot be read as CSV; mend or remove that line")
        raise UnjoinError(f"{engine.label}, line {line}, {remedy}")
    last = sql.select(*cells).from_(sql.table(_CELLS, "t")).order_by(sql.column("rowid", "t").desc()).limit(1)
    for row in engine.query(last):
        if None in row and _TOTAL.fullmatch(row[0] or ""):
            raise UnjoinError(f'{engine.label} ends with a "{row[0]}" row, which is not data; remove that line')


def _tests(cell: exp.Expr, sample: Sequence[str], separator: str) -> dict[str | Kind, exp.Expr]:
    """The types and kinds that the sample allows, best first, each with the condition that a cell must meet."""

    def allows(pattern: str) -> bool:
        return all(map(re.compile(pattern).fullmatch, sample))

    types = [declared for declared, pattern in _TYPES.items() if allows(pattern)]
    if sample and allows(r"-?\d+\.\d{1,18}") and len(scales := {len(text.partition(".")[2]) for text in sample}) == 1:
        scale = scales.pop()
        types += [f"DECIMAL({digits},{scale})" for digits in (18, 38) if digits > scale]
    tests: dict[str | Kind, exp.Expr] = {}
    for declared in types:
        read_back = sql.as_text(exp.TryCast(this=cell.copy(), to=sql.declared_type(declared)))
        tests[declared] = sql.any_of([sql.is_null(cell.copy()), exp.NullSafeEQ(this=read_back, expression=cell.copy())])
    for kind, pattern in _KINDS.items():
        if separator == ";":  # the separator of those who write a decimal comma
            pattern = pattern.replace(r"\.", "[.,]")
        if allows(pattern):
            tests[kind] = sql.call("regexp_full_match", cell.copy(), sql.literal(pattern))
    return tests
