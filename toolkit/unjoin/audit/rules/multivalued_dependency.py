"""Independent lists in one table, which breaks fourth normal form.

If each size of a product comes in each of its colours, the table holds every combination. One new colour takes a row
for every size, and a forgotten row implies a restriction that nobody meant. The finding is one of the planner's
splits.

`unjoin plan` gives each list a table of its own, and writes the migration.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.audit.splits import violations
from unjoin.theory import Form


@rule(Subject, Severity.WARNING, explains=("hidden-mvd", "missing-combination"), least_rows=FEW)
def multivalued_dependency(subject: Subject) -> Iterator[Finding]:
    return violations(subject, Form.FOURTH)
