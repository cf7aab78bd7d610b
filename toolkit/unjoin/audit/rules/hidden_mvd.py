"""Independent lists that a surrogate key hides.

A table with an `id` on every row passes the test for fourth normal form, whatever its other columns do. If those hold
every combination of two lists, it is as redundant as it would be without the `id`.

If nothing refers to the surrogate, `unjoin plan --drop-surrogate` splits the table. That loses the surrogate's values
for good, so it is never the default.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.audit.splits import combinations, independence
from unjoin.discovery.ranked.hidden import hidden_mvds
from unjoin.text import counted, listed


@rule(Subject, Severity.WARNING, explains=("missing-combination",), least_rows=FEW)
def hidden_mvd(subject: Subject) -> Iterator[Finding]:
    for found in hidden_mvds(subject.relation, subject.table)[:1] if subject.rows else ():
        if subject.is_rejected(found.dependency):
            return
        is_referred_to = subject.remedies.engine.catalog.inbound(subject.table.name)
        yield Finding(
            subject.table.name,
            found.dependency.columns,
            independence(found.dependency),
            (f"Its {counted(subject.rows, 'row')} hold every combination, which only {listed(found.behind)} hides.",),
            f"If nothing needs {listed(found.behind)}, drop it and give each list a table of its own.",
            command=None if is_referred_to else subject.remedies.plan(subject.table, "--drop-surrogate"),
            examples=combinations(subject.relation, found.dependency),
            rows=subject.rows,
            dependency=str(found.dependency),
        )
