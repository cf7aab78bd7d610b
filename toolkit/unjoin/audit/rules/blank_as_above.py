"""Blanks in a data file that stand for the value above them.

A report or a pivot table writes a group's name once and leaves it out of the rows below. Read as NULLs, those rows
belong to no group, and the dependencies that the blanks hide cannot be found. Only data files are judged, by their
first rows.

Read the file with `--fill-down`, or put `fill_down` under `[read]` in unjoin.toml.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.schema import TableName
from unjoin.sources import reading_of
from unjoin.text import listed


@rule(Survey, Severity.WARNING, whole_table=True)
def blank_as_above(survey: Survey) -> Iterator[Finding]:
    reading = reading_of(survey.engine)
    for table in reading.tables if reading else ():
        if table.as_above and TableName(table.table) in survey.rows:
            yield Finding(
                TableName(table.table),
                table.as_above,
                f'blanks in {listed(table.as_above, 4)} seem to mean "as above"',
                ("They have a value only in the first row of each group.",),
                "Fill them as the file is read. Every command takes this option.",
                command=survey.remedies.plan(
                    survey.engine.catalog.by_name[TableName(table.table)], "--fill-down", ",".join(table.as_above)
                ),
                rows=table.rows,
            )
