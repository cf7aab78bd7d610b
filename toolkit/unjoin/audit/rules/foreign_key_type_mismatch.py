"""A foreign key column whose type differs from its parent's.

Where one side is text and the other a number, joins convert on every row, may miss an index, and can match `'01'` with
`1`: that is a warning. A child of the same kind but declared narrower cannot refer to every parent: a note.

Give the child the parent's type.
"""

import re
from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity, type_name
from unjoin.audit.references import sound_keys
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.migration.amending import retyped
from unjoin.schema import Column, Kind

_INTEGER_BYTES = {"TINY": 1, "SMALL": 2, "BIG": 8, "HUGE": 16}


@rule(Survey, Severity.WARNING, explains=("inconsistent-type",))
def foreign_key_type_mismatch(survey: Survey) -> Iterator[Finding]:
    for table, key, parent in sound_keys(survey):
        for ours, theirs in zip(map(table.column, key.columns), map(parent.column, key.parent_columns), strict=True):
            differs = ours.kind is not theirs.kind and Kind.ANY not in (ours.kind, theirs.kind)
            if differs or 0 < _width(ours) < _width(theirs):
                yield Finding(
                    table.name,
                    (ours.name,),
                    f"{ours.name} is {type_name(ours)} but refers to {parent.name}.{theirs.name}, {type_name(theirs)}",
                    ("Joins must convert one side." if differs else "Some parent keys would not fit in it.",),
                    f"Change {ours.name} to {type_name(theirs)}.",
                    ways=survey.remedies.way(
                        "Every value fits that type, so this changes it.", retyped(table, ours, theirs)
                    ),
                    related=str(parent.name),
                    severity=Severity.WARNING if differs else Severity.NOTE,
                )


def _width(column: Column) -> int:
    """In units of its own kind, or 0 where none is declared."""
    if column.kind is Kind.INTEGER:
        return next((size for word, size in _INTEGER_BYTES.items() if word in column.type.upper()), 4)
    length = re.search(r"\(\s*(\d{1,9})", column.type)
    return int(length[1]) if length else 0
