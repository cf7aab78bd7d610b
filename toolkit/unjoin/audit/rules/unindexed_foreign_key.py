"""A foreign key that no index starts with.

Each delete of a parent row, and each look-up of its children, reads the whole child table. This is a warning from
1,000 rows and a note below. DuckDB indexes foreign keys by itself, so the rule is silent there.

Create the index.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import sound_keys
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.discovery.indexes import LARGE, is_indexed
from unjoin.text import counted
from unjoin.theory import Request
from unjoin.theory.dependencies import spell


@rule(Survey, Severity.WARNING, together="the foreign keys on {columns} have no index")
def unindexed_foreign_key(survey: Survey) -> Iterator[Finding]:
    if not survey.engine.has_btrees:
        return
    for table, key, parent in sound_keys(survey):
        if not is_indexed(table, key):
            rows = survey.rows[table.name]
            yield Finding(
                table.name,
                key.columns,
                f"the foreign key on {spell(key.columns)} has no index",
                (f"Deleting a row of {parent.name} reads all of {table.name} ({counted(rows, 'row')}).",),
                "Index it.",
                changes=((table.name, Request("index", key.columns)),),
                rows=rows,
                severity=Severity.WARNING if rows >= LARGE else Severity.NOTE,
            )
