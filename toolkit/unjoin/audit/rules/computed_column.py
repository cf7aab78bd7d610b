"""A column that can be calculated from others in its row.

A stored total goes stale when a statement changes the price and forgets it. This is not a reason to split the table,
and the planner makes no lookup table of it. Columns that the engine generates are not reported.

Make it a generated column, or calculate it in a view.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.text import counted, listed


@rule(Subject, Severity.NOTE)
def computed_column(subject: Subject) -> Iterator[Finding]:
    for name, formula in subject.traits.computed.items() if subject.rows else ():
        if not subject.table.column(name).generated:
            yield Finding(
                subject.table.name,
                (*formula.inputs, name),
                f"{name} is computed from {listed(formula.inputs)}",
                (f"It follows {formula.text} in all {counted(subject.rows, 'row')}, but nothing keeps it in step.",),
                "Make it a generated column, or calculate it in a view.",
                rows=subject.rows,
            )
