"""A foreign key whose target is missing, or is not a key.

SQLite accepts a reference to a table or column that does not exist, to a view, or to columns that are not unique. Once
enforcement is on, every write to the child fails. The usual cause is a parent that was renamed or dropped.

Point the key at the parent's primary key, or make the target unique.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.schema import ForeignKey, Table
from unjoin.theory.dependencies import spell


@rule(Survey, Severity.ERROR, explains=("orphan-rows", "unindexed-foreign-key"))
def broken_foreign_key(survey: Survey) -> Iterator[Finding]:
    for table in survey.tables:
        for key in table.foreign_keys:
            parent = survey.engine.catalog.by_name.get(key.parent)
            if fault := _fault(key, parent):
                yield Finding(
                    table.name,
                    key.columns,
                    f"{spell(key.columns)} refers to {fault}",
                    ("With foreign keys enforced, writes to this table fail.",),
                    "Point the foreign key at a primary or unique key that exists, or drop it.",
                    related=str(key.parent),
                )


def _fault(key: ForeignKey, parent: Table | None) -> str | None:
    if parent is None:
        return f"{key.parent}, which does not exist"
    if parent.type != "table":
        return f"{key.parent}, which is not an ordinary table"
    if len(key.parent_columns) != len(key.columns):
        return f"{key.parent}, which has no matching primary key"
    target = f"{key.parent} ({spell(key.parent_columns)})"
    if not {*key.parent_columns} <= {*parent.column_names}:
        return f"{target}, which does not exist"
    return None if {*key.parent_columns} in map(set, parent.keys) else f"{target}, which is not declared unique"
