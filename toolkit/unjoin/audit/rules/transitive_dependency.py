"""Columns that depend on something other than a key, which breaks third normal form.

Where `zip` determines `city` in a table of orders, the table hides a second entity and repeats it. A change must reach
every copy, and deleting the last order forgets the town. The finding is one of the planner's splits, so it has
evidence against coincidence, and a dependency that `unjoin.toml` rejects is not reported. In a table named as a star
schema's dimension (`dim_date`) it is only a note.

`unjoin plan` shows the tables that store each fact once, and writes the migration.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.audit.splits import violations
from unjoin.theory import Form


@rule(Subject, Severity.WARNING, least_rows=FEW)
def transitive_dependency(subject: Subject) -> Iterator[Finding]:
    return violations(subject, Form.THIRD)
