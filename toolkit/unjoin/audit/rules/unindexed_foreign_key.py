"""A foreign key that no index starts with.

Each delete of a parent row, and each look-up of its children, reads the whole child table. This is a warning from
1,000 rows and a note below. DuckDB indexes foreign keys by itself, so the rule is silent there.

Create the index.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import sound_keys
from unjoin.audit.rule import rule
from unjoin.audit.scopes import LARGE, Survey
from unjoin.schema import Table
from unjoin.text import counted
from unjoin.theory.dependencies import Columns, spell


@rule(Survey, Severity.WARNING, together="the foreign keys on {columns} have no index")
def unindexed_foreign_key(survey: Survey) -> Iterator[Finding]:
    if not survey.engine.has_btrees:
        return
    for table, key, parent in sound_keys(survey):
        if not _is_indexed(table, key.columns):
            rows = survey.rows[table.name]
            yield Finding(
                table.name,
                key.columns,
                f"the foreign key on {spell(key.columns)} has no index",
                (f"Deleting a row of {parent.name} reads all of {table.name} ({counted(rows, 'row')}).",),
                "Index it.",
                sql=survey.remedies.create_index(table, key.columns),
                rows=rows,
                severity=Severity.WARNING if rows >= LARGE else Severity.NOTE,
            )


def _is_indexed(table: Table, columns: Columns) -> bool:
    usable = (index.columns for index in table.indexes if not index.where or {*index.mentions} <= {*index.columns})
    return any(indexed and indexed[0] in columns for indexed in (*table.keys, *usable))
