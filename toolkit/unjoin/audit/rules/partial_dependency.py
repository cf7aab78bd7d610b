"""Columns that depend on only part of a key, which breaks second normal form.

In order lines keyed by order and product, the product's name is stored again on every line. It cannot be recorded
before the product is ordered, and a change must reach every copy. The finding is one of the planner's splits, so it
has evidence against coincidence, and a dependency that `unjoin.toml` rejects is not reported.

`unjoin plan` shows the tables that store each fact once, and writes the migration.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.audit.splits import violations
from unjoin.theory import Form


@rule(Subject, Severity.WARNING, least_rows=FEW)
def partial_dependency(subject: Subject) -> Iterator[Finding]:
    return violations(subject, Form.SECOND)
