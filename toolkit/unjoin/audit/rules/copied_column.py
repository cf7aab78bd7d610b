"""A column that equals another in every row.

Two copies of a fact can drift apart, and readers cannot tell which to trust. A copy is right where it records the
past, as the billing address of an invoice does, so this is a note and the planner leaves it where it is.

Drop the copy, unless the two are meant to differ one day.
"""

from collections.abc import Iterator

from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.discovery.evidence import TELLING


@rule(Subject, Severity.NOTE, together="{columns} include copies of each other", least_rows=TELLING)
def copied_column(subject: Subject) -> Iterator[Finding]:
    for copy, original in subject.traits.copies.items() if subject.rows >= TELLING else ():
        if subject.values[copy].distinct > 1 and not subject.table.column(copy).generated:
            yield Finding(
                subject.table.name,
                (original, copy),
                f"{copy} is a copy of {original}",
                (f"{copy} equals {original} in all {subject.rows:,} rows.",),
                "Keep only one, unless the copy records the past or is meant to differ one day.",
                offenders=offenders.leading(subject, (original, copy), (copy,)),
                ways=subject.remedies.dropping(subject.table, copy, "If no program names the copy, drop it."),
                rows=subject.rows,
            )
