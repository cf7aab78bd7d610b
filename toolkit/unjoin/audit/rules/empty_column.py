"""A column that is NULL in every row.

Nothing writes to it, or whatever should has been failing quietly. Tables of fewer than 30 rows are not judged.

Drop it if nothing needs it.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.discovery.evidence import TELLING


@rule(
    Subject,
    Severity.NOTE,
    together="{columns} are always NULL",
    explains=("unindexed-foreign-key",),
    least_rows=TELLING,
)
def empty_column(subject: Subject) -> Iterator[Finding]:
    for name, values in subject.values.items():
        if subject.rows >= TELLING and not values.filled:
            yield Finding(
                subject.table.name,
                (name,),
                f"{name} is always NULL",
                (f"None of the {subject.rows:,} rows of {subject.table.name} has a value.",),
                "Find out whether anything should write here.",
                ways=subject.remedies.dropping(subject.table, name, "If nothing should, drop it."),
                rows=subject.rows,
            )
