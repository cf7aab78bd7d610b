"""A key whose columns allow NULL.

NULL equals nothing, so a key does not stop rows that hold one from repeating. SQLite allows NULL even in a primary
key, unless that is a lone INTEGER or the table is STRICT or WITHOUT ROWID. NULLs in a primary key are an error, and
the mere possibility is a note. A unique key is reported, as a warning, only once rows have repeated through the gap.

Fill in the missing values and declare the columns NOT NULL.
"""

from collections.abc import Iterator

from unjoin import sql
from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.discovery.keys import nullable_in_primary_key
from unjoin.text import counted
from unjoin.theory import Key
from unjoin.theory.dependencies import Columns, spell


@rule(
    Subject,
    Severity.ERROR,
    together="the key columns {columns} allow NULL",
    least_rows={Severity.ERROR: 1, Severity.WARNING: 2},
)
def nullable_key(subject: Subject) -> Iterator[Finding]:
    table, remedies = subject.table, subject.remedies
    is_referred_to = bool(remedies.catalog.inbound(table.name))
    for key in table.keys:
        nullable = tuple(name for name in key if not table.column(name).not_null)
        if table.primary_key and key == table.primary_key.columns:
            if nullable_in_primary_key(table):
                yield _primary(subject, nullable)
        elif len(nullable) < len(key) and (repeats := subject.repeats(key)):
            yield Finding(
                table.name,
                nullable,
                f"NULLs let rows repeat the unique key ({spell(key)})",
                (f"The key is repeated by {counted(repeats, 'row')}.",),
                f"Merge the repeats, then declare {spell(nullable)} NOT NULL.",
                command=remedies.check(table, Key(key)),
                ways=remedies.way(
                    "If the first row of each has all that matters, delete the others.",
                    None if is_referred_to else remedies.statements.delete_repeats(table, key),
                ),
                offenders=offenders.repeating(subject, key, ()),
                rows=repeats,
                severity=Severity.WARNING,
            )


def _primary(subject: Subject, nullable: Columns) -> Finding:
    table, remedies = subject.table, subject.remedies
    holding = [subject.values[name] for name in nullable if subject.values[name].nulls]
    if not holding:
        return Finding(
            table.name,
            nullable,
            f"the primary key allows NULL in {spell(nullable)}",
            ("No row has one yet, but nothing stops it.",),
            "Declare the key's columns NOT NULL.",
            changes=((table.name, Key(table.keys[0])),),
            severity=Severity.NOTE,
        )
    condition = sql.any_of(sql.is_null(sql.column(values.name, "t")) for values in holding)
    return Finding(
        table.name,
        tuple(values.name for values in holding),
        f"the primary key has NULLs in {spell(values.name for values in holding)}",
        tuple(f"{values.name} is NULL in {counted(values.nulls, 'row')}." for values in holding),
        "Give these rows a key, then declare its columns NOT NULL.",
        sql=remedies.rows_where(table, condition),
        ways=remedies.way(
            "If any unused value will do, number them, and plan the NOT NULL.",
            *(remedies.statements.number_nulls(table, values.column) for values in holding),
            remedies.planning((table.name, Key(table.keys[0]))),
        ),
        offenders=offenders.having(subject, ({each.name: None} for each in holding), tuple(v.name for v in holding)),
        rows=max(values.nulls for values in holding),
    )
