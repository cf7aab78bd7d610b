"""Rows whose declared foreign key matches no parent row.

Inner joins drop these rows without a word, and the constraint cannot be validated until they are mended. They come
from writes made while enforcement was off, which in SQLite is the default. Keys are compared as the engine compares
them, and a key with a NULL in it refers to nothing.

Restore the parents, or repoint or delete the children. The finding's query lists them.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import orphans, sound_keys, unmatched
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.errors import QueryError
from unjoin.text import counted
from unjoin.theory.dependencies import spell


@rule(Survey, Severity.ERROR, least_rows=1)
def orphan_rows(survey: Survey) -> Iterator[Finding]:
    for table, key, parent in sound_keys(survey):
        if not survey.rows[table.name]:
            continue
        try:
            found = orphans(survey.engine, table, key.columns, parent, key.parent_columns)
        except QueryError:
            yield Finding(
                table.name,
                key.columns,
                f"{spell(key.columns)} could not be checked against {parent.name}",
                ("The engine refused the query, as it does where an application defines the key's collation.",),
                "Run this query from the application.",
                sql=survey.remedies.query(unmatched(survey.engine, table, key.columns, parent, key.parent_columns)),
                related=str(parent.name),
                severity=Severity.NOTE,
            )
            continue
        if found:
            yield Finding(
                table.name,
                key.columns,
                f"{spell(key.columns)} has no match in {parent.name} in {counted(found.rows, 'row')}",
                (f"The foreign key is declared, yet {parent.name} lacks {counted(found.values, 'value')} in use.",),
                "Restore the parents, or repoint or delete these rows.",
                sql=survey.remedies.query(found.query),
                examples=found.examples,
                rows=found.rows,
                related=str(parent.name),
            )
