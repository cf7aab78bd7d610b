"""Columns that refer to another table, with no foreign key to say so.

Their names point at that table's key, or their values fit it too well for chance. Nothing stops a parent from being
deleted from under them. Where a few rows have already lost their parent, the finding says so and lists them. It is
only a note where a trigger enforces the reference, or where there is [a doubt](discovery.md#foreign-keys) that the
parent is the right one. A table with no rows gets a note for a column that is named after just one table's primary
key, as `team_id` is. Eight or more to one parent share a finding.

Declare the foreign key. A plan does, with an index, once no row lacks its parent.
"""

from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import for_orphans
from unjoin.audit.rule import rule
from unjoin.audit.scopes import EXAMPLES, FEW, Survey
from unjoin.audit.ways import Way
from unjoin.checks.references import link_to, orphans
from unjoin.discovery.foreign.undeclared import named_as_references
from unjoin.text import counted
from unjoin.theory.dependencies import spell


@rule(
    Survey,
    Severity.WARNING,
    crowd=("{count} columns refer to {related} with no foreign key", "Declare each of them."),
    least_rows=FEW,
)
def undeclared_foreign_key(survey: Survey) -> Iterator[Finding]:
    tables = survey.engine.catalog.by_name
    empty = [table for table in survey.tables if survey.rows.get(table.name) == 0]
    for found in (*survey.undeclared_references, *named_as_references(empty, tables)):
        table, parent = tables[found.table], tables[found.parent]
        target = f"{found.parent} ({spell(found.parent_columns)})"
        key = f"FOREIGN KEY ({spell(found.columns)}) REFERENCES {target}"
        link, listing = link_to(survey.engine.catalog, found.columns, parent, found.parent_columns), None
        evidence = f"Its values ({found.values:,} different) are all in {found.parent}, but nothing keeps it so."
        ways: tuple[Way, ...] = ()
        if not found.values:
            evidence = "It has no rows yet, so only the names say so."
        elif found.is_guarded:
            evidence = f"Its values are all in {found.parent}, and a trigger seems to keep it so."
        elif found.orphan_rows:
            lost = counted(found.orphan_rows, "row has", "rows have")
            evidence = f"{counted(found.values, 'value')} match, but {lost} no parent."
            listing = survey.remedies.query(orphans(survey.engine, table, link))
            ways = for_orphans(
                survey.remedies, table, link, *filter(None, [survey.remedies.planning((table.name, link))])
            )
        yield Finding(
            found.table,
            found.columns,
            f"{spell(found.columns)} refers to {target} with no foreign key",
            (
                evidence,
                *([f"A plan does not declare it, since {found.doubt}."] if found.doubt and found.values else []),
            ),
            f"Give the rows that the query lists a parent, or no reference. Then declare {key}."
            if listing
            else f"Declare {key}.",
            sql=listing,
            changes=() if ways else ((table.name, link),),
            ways=ways,
            examples=found.orphans[:EXAMPLES],
            offenders=offenders.selected(survey.engine, table, orphans(survey.engine, table, link), found.columns)
            if listing
            else (),
            rows=found.orphan_rows,
            related=str(found.parent),
            severity=Severity.WARNING if found.is_sure and not found.is_guarded else Severity.NOTE,
        )
