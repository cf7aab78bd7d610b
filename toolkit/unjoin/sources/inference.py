"""Gives a column of text a type only if every value then reads back as it was typed."""

import re
from collections.abc import Sequence

from sqlglot import exp

from unjoin import sql
from unjoin.engines import Engine
from unjoin.schema import Kind

_SAMPLE_ROWS = 200
_COLUMNS_A_QUERY = 64
"""DuckDB takes quadratic time to plan a query's aggregates."""

_TYPES = {
    "BIGINT": r"-?\d+",
    "DOUBLE": r"-?\d+(\.\d+)?(e[-+]\d+)?",
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?",
}
"""What a column becomes if its first values look so and all of them survive the round trip."""
_WITH_WORDS = ("DOUBLE", "DATE", "TIMESTAMP")
_WORDS = ("nan", "-nan", "inf", "-inf", "infinity", "-infinity")
"""They survive it in DuckDB, but SQLite has no such values, or spells them otherwise."""

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_KINDS = {
    Kind.FLOAT: r" *[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)? *",
    Kind.TEMPORAL: (
        rf" *(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
        rf"|(\d\d?[- ]{_MONTH}|{_MONTH} \d\d?,?)[- ]\d\d(\d\d)?)([ T]\d\d?:\d\d.*)? *"
    ),
}
"""What a column that stays text may still mean: `22` beside `14.60` reads back from no one type."""

_PLAIN_NUMBER = r"0|-?[1-9]\d*(\.\d*[1-9])?|-?0\.0{0,3}[1-9](\d*[1-9])?"
_LONGEST_PLAIN_NUMBER = 16
"""A point and the 15 digits that a double always keeps."""


def infer(engine: Engine, table: str, cells: Sequence[exp.Column], separator: str) -> list[str | Kind | None]:
    """For each column of `t`: its type, or else the kind of its text, or None if it has no values."""
    source = sql.table(table, "t")
    sample = engine.query(sql.select(*cells).from_(source).limit(_SAMPLE_ROWS))
    untried = {i: _tests(cell, [row[i] for row in sample if row[i]], separator) for i, cell in enumerate(cells)}
    found: list[str | Kind | None] = [Kind.TEXT] * len(cells)
    while batch := [(i, next(iter(tests))) for i, tests in untried.items() if tests][:_COLUMNS_A_QUERY]:
        questions = (sql.call("bool_and", untried[i].pop(outcome)) for i, outcome in batch)
        [answers] = engine.query(sql.select(*questions).from_(source))
        for (i, outcome), answer in zip(batch, answers, strict=True):
            if answer is not False:  # NULL, for a column of NULLs
                found[i] = outcome if answer else None
                del untried[i]
    return found


def _tests(cell: exp.Expr, sample: Sequence[str], separator: str) -> dict[str | Kind, exp.Expr]:
    """The types and kinds that the sample allows, best first, each with a condition that is NULL for a NULL cell."""

    def allows(pattern: str) -> bool:
        return all(map(re.compile(pattern).fullmatch, sample))

    types = [declared for declared, pattern in _TYPES.items() if allows(pattern)]
    if allows(r"-?\d+\.\d{1,18}") and len(scales := {len(text.partition(".")[2]) for text in sample}) == 1:
        scale = scales.pop()
        types += [f"DECIMAL({digits},{scale})" for digits in (18, 38) if digits > scale]
    tests: dict[str | Kind, exp.Expr] = {}
    for declared in types:
        read_back = sql.as_text(exp.TryCast(this=cell.copy(), to=sql.declared_type(declared)))
        survives: exp.Expr = exp.NullSafeEQ(this=read_back, expression=cell.copy())
        if declared in _WITH_WORDS:
            survives = sql.all_of([survives, cell.isin(*_WORDS).not_()])
        tests[declared] = exp.case().when(sql.is_null(cell).not_(), survives)
    for kind, pattern in _KINDS.items():
        if separator == ";":  # the separator of those who write a decimal comma
            pattern = pattern.replace(r"\.", "[.,]")
        if allows(pattern):
            tests[kind] = _matches(cell, pattern)
    return tests


def is_plain_number(cell: exp.Expr) -> exp.Expr:
    """Whether text is written as SQLite prints an integer or a real: `22` and `14.6`, but not `14.60` or `22.0`."""
    return sql.all_of([_matches(cell, _PLAIN_NUMBER), exp.Length(this=cell.copy()) <= _LONGEST_PLAIN_NUMBER])


def _matches(cell: exp.Expr, pattern: str) -> exp.Expr:
    return sql.call("regexp_full_match", cell.copy(), sql.literal(pattern))
