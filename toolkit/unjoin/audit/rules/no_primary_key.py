"""A table with no primary key.

Nothing stops a row from being stored twice, and no statement, ORM or replica can address exactly one row. Where the
rows suggest a key, the finding names it. It is only a note for a table of one row or none, or with a unique key
that forbids NULL. Files, views and engines without keys are not reported.

Declare the natural key, or add a surrogate.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.discovery.keys import KeyGround
from unjoin.text import counted
from unjoin.theory import Key
from unjoin.theory.dependencies import spell


@rule(Subject, Severity.WARNING, explains=("undeclared-key",), whole_table=True)
def no_primary_key(subject: Subject) -> Iterator[Finding]:
    table = subject.table
    if table.primary_key or not subject.can_declare_keys:
        return
    found = next((key for key in subject.keys_to_declare if key.is_primary), None)
    key = found.columns if found else ()
    if found and found.ground is KeyGround.CONSTRAINT:
        evidence = f"The unique key ({spell(key)}) " + ("allows NULL." if found.is_urgent else "already does the job.")
        remedy = "Make it the primary key."
    elif key:
        evidence = f"({spell(key)}) is unique in all {counted(subject.rows, 'row')}, but nothing keeps it so."
        remedy = "Declare it, if it is meant to be the key."
    else:
        evidence = "Its rows suggest no natural key." if subject.rows else "It has no rows yet."
        remedy = "Add a surrogate, or declare the columns that identify a row."
    is_urgent = found.is_urgent if found else subject.rows > 1
    yield Finding(
        table.name,
        key,
        "there is no primary key",
        (evidence,),
        remedy,
        changes=((table.name, Key(key)),) if key else (),
        command=None if key else subject.remedies.line(subject.remedies.surrogate(table)),
        rows=subject.rows,
        severity=Severity.WARNING if is_urgent else Severity.NOTE,
    )
