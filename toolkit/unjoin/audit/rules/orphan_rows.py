"""Rows whose declared foreign key matches no parent row.

Inner joins drop these rows without a word, and the constraint cannot be validated until they are mended. They come
from writes made while enforcement was off, which in SQLite is the default. Keys are compared as the engine compares
them, and a key with a NULL in it refers to nothing.

The finding's query lists them. One choice adds the missing parents, with a filler in each other column that needs a
value. The other sets the references to NULL. Neither deletes a row.
"""

from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import for_orphans, sound_keys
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
            yield Finding(
                table.name,
                key.columns,
                f"{spell(key.columns)} has no match in {parent.name} in {counted(rows, 'row')}",
                (f"The foreign key is declared, yet {parent.name} lacks {counted(values, 'value')} in use.",),
                "Give the rows that the query lists a parent, or no reference.",
                sql=survey.remedies.query(orphans(survey.engine, table, link)),
                ways=for_orphans(survey.remedies, table, link),
                examples=tuple({**row, tally: n} for row, n in zip(found.witnesses, found.witness_counts, strict=True)),
                offenders=offenders.selected(survey.engine, table, orphans(survey.engine, table, link), key.columns),
                rows=rows,
                related=str(parent.name),
            )
