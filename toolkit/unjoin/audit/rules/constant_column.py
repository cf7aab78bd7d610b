"""A column with the same value in every row.

It may be a default that nobody overrides, a leftover of a filter, or a fact about the whole table. Tables of fewer
than 30 rows are not judged, nor are foreign keys, which may simply have one parent so far.

Drop it, or store the value once, unless other values are still to come.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.samples import rows_at
from unjoin.audit.scopes import Subject
from unjoin.discovery.evidence import TELLING


@rule(Subject, Severity.NOTE, together="{columns} never vary", least_rows=TELLING)
def constant_column(subject: Subject) -> Iterator[Finding]:
    referring = {name for key in subject.table.foreign_keys for name in key.columns}
    for name, values in subject.values.items():
        if subject.rows >= TELLING and values.distinct == 1 and not values.nulls and name not in referring:
            yield Finding(
                subject.table.name,
                (name,),
                f"{name} never varies",
                (f"All {subject.rows:,} rows of {subject.table.name} agree.",),
                "Store the value once, unless others are still to come.",
                examples=({"column": name, "value": rows_at(subject.relation, [0], (name,))[0][name]},),
                ways=subject.remedies.dropping(subject.table, name, "If it says nothing that you need, drop it."),
                rows=subject.rows,
            )
