"""An index that another index, or a key, already covers.

It repeats the other's columns, or is their first few, so it slows every write and speeds up almost no read. An index
that enforces a uniqueness of its own, or differs in condition, method, collation, direction or included columns, is
left alone. This is a warning from 1,000 rows and a note below.

Drop it, unless a query names it.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.discovery.indexes import LARGE, redundant_indexes
from unjoin.theory.dependencies import spell
from unjoin.theory.requests import DROP_INDEX, Request


@rule(Survey, Severity.WARNING, together="the indexes on {columns} are redundant")
def redundant_index(survey: Survey) -> Iterator[Finding]:
    for table in survey.tables:
        for found in redundant_indexes(table, has_btrees=survey.engine.has_btrees):
            index, rows = found.index, survey.rows[table.name]
            shown = index.mentions if None in index.columns else tuple(filter(None, index.columns))
            yield Finding(
                table.name,
                index.mentions,
                f"the index {index.name} is redundant",
                (f"{index.name} ({spell(shown)}) {found.relation}.",),
                "Drop it: writes pay for it and reads do not need it.",
                changes=((table.name, Request(DROP_INDEX, (index.name,))),),
                rows=rows,
                related=index.name,
                severity=Severity.WARNING if rows >= LARGE else Severity.NOTE,
            )
