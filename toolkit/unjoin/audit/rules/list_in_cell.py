"""A column that holds several values in one cell.

Delimited text and JSON arrays break first normal form: an item cannot be indexed, constrained or joined, and a search
for one needs pattern matching. Text counts as a list when its items recur in different positions, or all look alike.
Prose, `Surname, Given` names, addresses, and numbers with separators do neither, and vectors and geometry are single
values. A column of a native list type is only a note, and so is one with lists in under 5% of its rows.

Move the items to a child table, one to a row.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, NormalForm, Severity, type_name
from unjoin.audit.rule import rule
from unjoin.audit.samples import clipped
from unjoin.audit.scopes import Subject
from unjoin.discovery.lists import list_in

_REMEDY = "Move the items to a child table, one to a row."
_USUAL = 0.05


@rule(Subject, Severity.WARNING, together="{columns} hold lists", least_rows=2)
def list_in_cell(subject: Subject) -> Iterator[Finding]:
    for name, values in subject.values.items():
        if values.column.type.endswith("[]") or values.column.type.upper().startswith("ARRAY"):
            evidence = f"{name} is of the type {type_name(values.column)}, whose items no key can refer to."
            yield Finding(
                subject.table.name, (name,), f"{name} holds lists", (evidence,), _REMEDY, severity=Severity.NOTE
            )
        elif found := list_in(values):
            rows, is_usual = found.rows, found.rows >= _USUAL * found.counted
            yield Finding(
                subject.table.name,
                (name,),
                f"{name} holds lists",
                (f"{name}: {rows:,} of {found.counted:,} values have up to {found.longest} items, {found.spelling}.",),
                _REMEDY,
                examples=({"column": name, "value": clipped(found.example)},),
                rows=rows,
                form=NormalForm.NONE if is_usual else NormalForm.FIFTH,
                severity=Severity.WARNING if is_usual else Severity.NOTE,
            )
