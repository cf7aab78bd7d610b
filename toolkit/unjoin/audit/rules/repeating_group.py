"""Numbered columns that hold the same kind of thing, such as `phone1` and `phone2`.

They are a list laid sideways: there is a fixed most, each query must name every column, and one more needs a change of
schema. Columns count when they are numbered from 0 or 1, lettered, or named by periods such as years, and their values
are alike. Address lines, levels of a hierarchy, coordinates, and names that are only a letter and a number do not. It
is a warning where a plan would turn the columns into rows, and a note where there is
[a doubt](discovery.md#lists-json-and-repeating-groups), as of the two sides of a match.

Move them to a child table, with one row for each number.
"""

from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, NormalForm, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.schema.nesting import RepeatingGroup
from unjoin.text import counted, listed


@rule(
    Subject,
    Severity.WARNING,
    explains=("empty-column", "constant-column", "copied-column", "computed-column", "near-dependency"),
    least_rows=FEW,
)
def repeating_group(subject: Subject) -> Iterator[Finding]:
    for found in subject.nests:
        if not isinstance(group := found.nest, RepeatingGroup):
            continue
        series = [list(filter(None, own)) for own in zip(*(slot.columns for slot in group.slots), strict=True)]
        spans = (f"{own[0]}{' to ' if len(own) > 2 else '/'}{own[-1]}" for own in series)
        names = set(group.columns)
        evidence = f"There is room for {len(group.slots)} and no more"
        if nulls := sum(subject.values[name].nulls for name in names):
            evidence += f", and {nulls:,} of the {counted(len(names) * subject.rows, 'cell')} are NULL"
        asking = subject.remedies.planning((subject.table.name, found.request))
        yield Finding(
            subject.table.name,
            tuple(name for name in subject.table.column_names if name in names),
            f"{listed(spans, 3)} are {'repeating groups' if series[1:] else 'a repeating group'}",
            (evidence + ".", *([f"A plan leaves them, since {found.doubt}."] if found.doubt else [])),
            f"Move them to a child table, with one row for each {group.label}.",
            offenders=offenders.leading(subject, group.columns),
            rows=subject.rows,
            changes=() if found.doubt else ((subject.table.name, found.request),),
            ways=subject.remedies.way("If they are a list all the same, ask for that.", asking) * bool(found.doubt),
            form=NormalForm.FIFTH if found.doubt else NormalForm.NONE,
            severity=Severity.NOTE if found.doubt else Severity.WARNING,
        )
