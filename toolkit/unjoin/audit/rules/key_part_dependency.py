"""Part of a key that depends on columns which are no key, which breaks Boyce-Codd normal form.

If a student has one tutor for each subject, and each tutor teaches one subject, then the tutor's subject is stored
again for every student. The table is in third normal form and still repeats itself.

A split costs the old key, so the planner makes none that cuts a declared one. Otherwise `unjoin plan` shows it, and
says if a rule of the old key would no longer be enforced. To keep such tables, set the form to 3NF in `unjoin.toml`.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.audit.splits import violations
from unjoin.theory import Form


@rule(Subject, Severity.WARNING, least_rows=FEW)
def key_part_dependency(subject: Subject) -> Iterator[Finding]:
    return violations(subject, Form.BOYCE_CODD)
