"""Rows that are identical in every column.

They inflate counts and sums, multiply in joins, and cannot be told apart by any statement. The usual cause is an
import that ran twice. A table that has them is no relation, and so is below first normal form.

Remove the copies and declare a key. If each row is a separate event, add a column that says so.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, NormalForm, Severity
from unjoin.audit.rule import rule
from unjoin.audit.samples import most_repeated
from unjoin.audit.scopes import EXAMPLES, Subject
from unjoin.text import counted
from unjoin.theory import Key


@rule(Subject, Severity.WARNING, explains=("no-primary-key",), whole_table=True, least_rows=2)
def duplicate_rows(subject: Subject) -> Iterator[Finding]:
    table, remedies = subject.table, subject.remedies
    if not (repeats := subject.repeats(table.column_names)):
        return
    yield Finding(
        table.name,
        table.column_names,
        f"{counted(repeats, 'row is a copy', 'rows are copies')} of another",
        (f"Only {subject.rows - repeats:,} of its {subject.rows:,} rows are different, and no key prevents it.",),
        "Tell them apart, or remove the copies.",
        command=remedies.check(table, Key(table.column_names)),
        ways=remedies.way("If each row is a separate event, number the rows.", remedies.surrogate(table))
        + remedies.way(
            "If they were stored twice by mistake, delete all but one of each.",
            remedies.statements.delete_repeats(table, table.column_names),
        ),
        examples=most_repeated(subject.relation, table.column_names, EXAMPLES // 2),
        rows=repeats,
        form=NormalForm.NONE,
    )
