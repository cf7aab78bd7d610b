"""Rows whose declared foreign key matches no parent row.

Inner joins drop these rows without a word, and the constraint cannot be validated until they are mended. They come
from writes made while enforcement was off, which in SQLite is the default. Keys are compared as the engine compares
them, and a key with a NULL in it refers to nothing.

Restore the parents, or repoint or delete the children. The finding's query lists them. Below it, commented out, is a
statement that sets their reference to NULL or, where it cannot be NULL, deletes them.
"""

from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import sound_keys
from unjoin.audit.rule import rule
from unjoin.audit.scopes import EXAMPLES, Survey
from unjoin.checks.references import check_link, link_to, orphans
from unjoin.errors import QueryError
from unjoin.text import counted, fresh
from unjoin.theory.dependencies import spell


@rule(Survey, Severity.ERROR, least_rows=1)
def orphan_rows(survey: Survey) -> Iterator[Finding]:
    for table, key, parent in sound_keys(survey):
        if not survey.rows[table.name]:
            continue
        link = link_to(survey.engine.catalog, key.columns, parent, key.parent_columns)
        try:
            found = check_link(survey.engine, table, link, witnesses=EXAMPLES)
        except QueryError:
            yield Finding(
                table.name,
                key.columns,
                f"{spell(key.columns)} could not be checked against {parent.name}",
                ("The engine refused the query, as it does where an application defines the key's collation.",),
                "Run this query from the application.",
                sql=survey.remedies.query(orphans(survey.engine, table, link)),
                related=str(parent.name),
                severity=Severity.NOTE,
            )
            continue
        if not found.holds:
            rows, values, tally = found.conflicting_rows, found.failing_groups, fresh("rows", table.column_names)
            remedy, statements = survey.remedies.for_orphans(table, link)
            yield Finding(
                table.name,
                key.columns,
                f"{spell(key.columns)} has no match in {parent.name} in {counted(rows, 'row')}",
                (f"The foreign key is declared, yet {parent.name} lacks {counted(values, 'value')} in use.",),
                remedy,
                sql=statements,
                examples=tuple({**row, tally: n} for row, n in zip(found.witnesses, found.witness_counts, strict=True)),
                offenders=offenders.selected(survey.engine, table, orphans(survey.engine, table, link), key.columns),
                rows=rows,
                related=str(parent.name),
            )
