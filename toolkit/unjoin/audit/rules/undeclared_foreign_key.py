"""Columns that refer to another table, with no foreign key to say so.

Their names point at that table's key, or their values fit it too well for chance. Nothing stops a parent from being
deleted from under them. Where a few rows have already lost their parent, the finding says so and lists them. A weak
match is only a note, and so is a reference that a trigger enforces. Eight or more to one parent share a finding.

Declare the foreign key. SQLite and DuckDB can do that only by rebuilding the table.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.references import unmatched
from unjoin.audit.rule import rule
from unjoin.audit.scopes import EXAMPLES, Survey
from unjoin.discovery.foreign.inclusion import Inclusion
from unjoin.schema import Table
from unjoin.text import counted
from unjoin.theory.dependencies import spell

_SURE = 0.7


@rule(
    Survey, Severity.WARNING, crowd=("{count} columns refer to {related} with no foreign key", "Declare each of them.")
)
def undeclared_foreign_key(survey: Survey) -> Iterator[Finding]:
    tables = survey.engine.catalog.by_name
    linked = {(table.name, key.parent) for table in survey.tables for key in table.foreign_keys}
    linked |= {
        (each.table, each.parent) for each in survey.undeclared_references if _is_keyed(each, tables[each.parent])
    }
    for found in survey.undeclared_references:
        table, parent = tables[found.table], tables[found.parent]
        if (found.table, found.parent) in linked and not _is_keyed(found, parent):
            continue  # a copy of something that the table already refers to
        if any({*found.columns} < {*key.columns} for key in table.foreign_keys):
            continue  # the declared key's parent answers for it
        target = f"{found.parent} ({spell(found.parent_columns)})"
        remedy = f"Declare FOREIGN KEY ({spell(found.columns)}) REFERENCES {target}."
        statement = survey.remedies.add_foreign_key(table, found.columns, found.parent, found.parent_columns)
        evidence = f"Its values ({found.values:,} different) are all in {found.parent}, but nothing keeps it so."
        if _is_guarded(found, table):
            evidence = f"Its values are all in {found.parent}, and a trigger seems to keep it so."
        elif found.orphan_rows:
            lost = counted(found.orphan_rows, "row has", "rows have")
            evidence = f"{counted(found.values, 'value')} match, but {lost} no parent."
            remedy = f"Repoint or delete these rows. {remedy}"
            statement = survey.remedies.query(
                unmatched(survey.engine, table, found.columns, parent, found.parent_columns)
            )
        is_urgent = _is_sure(found, table, parent) and not _is_guarded(found, table)
        yield Finding(
            found.table,
            found.columns,
            f"{spell(found.columns)} refers to {target} with no foreign key",
            (evidence,),
            remedy,
            sql=statement,
            examples=found.orphans[:EXAMPLES],
            rows=found.orphan_rows,
            related=str(found.parent),
            severity=Severity.WARNING if is_urgent else Severity.NOTE,
        )


def _is_sure(found: Inclusion, table: Table, parent: Table) -> bool:
    """Two tables of facts about the same things often share a key, and neither is the other's parent."""
    ours, theirs = (
        {key.parent for key in owner.foreign_keys if {*key.columns} < {*columns}}
        for owner, columns in ((table, found.columns), (parent, found.parent_columns))
    )
    may_be_siblings = ours & theirs or (not parent.keys and len(found.columns) > 2)
    return found.score >= _SURE and _is_keyed(found, parent) and not may_be_siblings


def _is_keyed(found: Inclusion, parent: Table) -> bool:
    return not parent.keys or {*found.parent_columns} in map(set, parent.keys)


def _is_guarded(found: Inclusion, table: Table) -> bool:
    """Whether a trigger seems to enforce the reference, and to be succeeding."""
    words = [word.casefold() for word in ("raise", found.parent.name, *found.columns)]
    bodies = (trigger.sql.casefold() for trigger in table.triggers)
    return not found.orphan_rows and any(all(word in body for word in words) for body in bodies)
