"""Columns that identify every row, with no constraint to keep it so.

A surrogate primary key does not stop the same customer from being entered twice; a unique key on the natural one does.
A key needs the same evidence as the planner asks of its own, so measurements and columns that are unique by chance are
not reported.

Declare the key, if it is meant to be one.
"""

from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import FEW, Subject
from unjoin.discovery.keys import KeyGround
from unjoin.text import listed
from unjoin.theory import Key
from unjoin.theory.dependencies import spell


@rule(Subject, Severity.NOTE, least_rows=FEW)
def undeclared_key(subject: Subject) -> Iterator[Finding]:
    primary = [found.columns for found in subject.keys_to_declare if found.is_primary]
    for found in subject.keys_to_declare:
        if found.ground is KeyGround.EVIDENCE:
            key = found.columns
            yield Finding(
                subject.table.name,
                key,
                f"{listed(key)} {'looks' if len(key) == 1 else 'together look'} like an undeclared key",
                (f"No two of the {subject.rows:,} rows agree in ({spell(key)}).",),
                "Declare it, if it is meant to stay unique.",
                changes=tuple((subject.table.name, Key(each)) for each in dict.fromkeys([*primary, key])),
                rows=subject.rows,
            )
