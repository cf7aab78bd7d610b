"""Numbered columns that hold the same kind of thing, such as `phone1` and `phone2`.

They are a list laid sideways: there is a fixed most, each query must name every column, and one more needs a change of
schema. Columns count when they are numbered from 0 or 1, or by consecutive letters, years or months, and their values
are alike. Address lines, levels of a hierarchy, coordinates, and names that are only a letter and a number do not. A
pair of numbers that are never NULL, such as the two sides of a match, is only a note.

Move them to a child table, with one row for each number.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, NormalForm, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.discovery.repeating import repeating_groups
from unjoin.text import counted, listed


@rule(
    Subject,
    Severity.WARNING,
    explains=("empty-column", "constant-column", "copied-column", "computed-column", "near-dependency"),
    least_rows=FEW,
)
def repeating_group(subject: Subject) -> Iterator[Finding]:
    for group in repeating_groups(subject.values.values()):
        names = {name for own in group.series for name in own}
        spans = (f"{own[0]}{' to ' if len(own) > 2 else '/'}{own[-1]}" for own in group.series)
        evidence = f"There is room for {len(group.numbers)} and no more"
        if group.null_cells:
            evidence += f", and {group.null_cells:,} of the {counted(len(names) * subject.rows, 'cell')} are NULL"
        yield Finding(
            subject.table.name,
            tuple(name for name in subject.table.column_names if name in names),
            f"{listed(spans, 3)} are {'repeating groups' if group.series[1:] else 'a repeating group'}",
            (evidence + ".",),
            "Move them to a child table, with one row for each number.",
            rows=subject.rows,
            form=NormalForm.FIFTH if group.has_two_sides else NormalForm.NONE,
            severity=Severity.NOTE if group.has_two_sides else Severity.WARNING,
        )
