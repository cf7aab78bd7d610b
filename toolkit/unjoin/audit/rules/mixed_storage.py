"""A column that stores some values as numbers and others as text or blobs.

SQLite keeps whatever it is given. Numbers sort before all text, `1` and `'1'` differ, and `AVG` reads text as 0, so
comparisons and totals go wrong without an error. Integers beside reals are not reported. It is only a note where the
mix may be meant: the column has no type, or one that names both, or a CHECK on its `typeof`.

Mend the odd values, then make the table STRICT or add a CHECK on `typeof`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.audit import offenders
from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Subject
from unjoin.audit.ways import Action, Way
from unjoin.discovery.columns.values import Values, commonest
from unjoin.migration.amending import retyped
from unjoin.schema import Column, DataType, Family, Kind, Table
from unjoin.text import clipped, counted, listed

_STORAGE = {"numbers": ("integer", "real"), "text": ("text",), "blobs": ("blob",)}
_TEXT = Column.of("", DataType(Family.TEXT, "text", "TEXT"))


@rule(Subject, Severity.WARNING, together="{columns} mix storage classes", least_rows=2)
def mixed_storage(subject: Subject) -> Iterator[Finding]:
    for name, values in subject.values.items():
        classes = _classes(values, subject.stand_ins.get(name, []))
        if len(classes) < 2:
            continue
        rows = {noun: sum(counts.values()) for noun, counts in classes.items()}
        order = sorted(classes, key=lambda noun: -rows[noun])
        shares = listed(f"{noun} in {counted(rows[noun], 'row')}" for noun in order)
        yield Finding(
            subject.table.name,
            (name,),
            f"{name} mixes {listed(order)}",
            (f"{name} has {shares}.",),
            "Mend the odd values that the query lists. A STRICT table, or a CHECK on typeof(), keeps new ones out.",
            sql=subject.remedies.rows_where(subject.table, _stored_otherwise(name, order[0], "t")),
            ways=_ways(subject, values.column, order),
            examples=tuple(
                {"column": name, "value": clipped(value), "rows": classes[noun][value]}
                for noun in order[1:]
                for value in commonest(classes[noun], 3)
            ),
            offenders=offenders.having(
                subject, ({name: value} for noun in order[1:] for value in commonest(classes[noun], 3)), (name,)
            ),
            rows=sum(rows.values()) - rows[order[0]],
            severity=Severity.NOTE if _may_be_meant(subject.table, values.column) else Severity.WARNING,
        )


def _ways(subject: Subject, column: Column, order: list[str]) -> tuple[Way, ...]:
    table, remedies, name = subject.table, subject.remedies, column.name
    own, update = table.name.name, remedies.statements.update
    as_text: list[Action | None] = [retyped(table, column, _TEXT)] * ("numbers" in order)
    if "blobs" in order:  # one that is no UTF-8 would not survive a cast
        is_blob = exp.Typeof(this=sql.column(name, own)).eq(sql.literal("blob"))
        as_text.append(update(table, {name: sql.call("hex", sql.column(name, own))}, is_blob))
    clearing = update(table, {name: exp.Null()}, _stored_otherwise(name, order[0], own))
    keeping = remedies.way("If all the values are meant, store them as text, with any blob in hexadecimal.", *as_text)
    allowing = remedies.allowing_null(table, name)
    return keeping + remedies.way("If the odd ones mean nothing, set them to NULL.", *allowing, clearing)


def _may_be_meant(table: Table, column: Column) -> bool:
    if column.kind is Kind.ANY or all(word in column.type.upper() for word in ("INT", "TEXT")):
        return True
    return any(column.name in check.columns and "typeof" in check.expression.lower() for check in table.checks)


def _stored_otherwise(name: str, usual: str, alias: str) -> exp.Expr:
    expected = [sql.literal(storage) for storage in (*_STORAGE[usual], "null")]
    return exp.Not(this=exp.In(this=exp.Typeof(this=sql.column(name, alias)), expressions=expected))


def _classes(values: Values, stand_ins: list[str]) -> dict[str, Mapping[Any, int]]:
    if values.column.kind is Kind.OTHER:  # a type made to mix them
        return {}
    if bool(values.number_rows) + bool(values.texts) + bool(values.blobs) < 2:
        return {}
    texts = {text: rows for text, rows in values.texts.items() if text not in stand_ins}
    classes: dict[str, Mapping[Any, int]] = {"numbers": values.numbers, "text": texts, "blobs": values.blobs}
    return {noun: counts for noun, counts in classes.items() if counts}
