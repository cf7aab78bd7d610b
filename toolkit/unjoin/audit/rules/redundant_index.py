"""An index that another index, or a key, already covers.

It repeats the other's columns, or is their first few, so it slows every write and speeds up almost no read. An index
that enforces a uniqueness of its own, or differs in condition, method, collation or direction, is left alone. This is
a warning from 1,000 rows and a note below.

Drop it, unless a query names it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import LARGE, Survey
from unjoin.schema import Index, Table
from unjoin.theory.dependencies import spell


@dataclass(frozen=True)
class _Ordering:
    label: str
    terms: tuple[str, ...]
    unique: bool = True
    where: str | None = None
    method: str = "btree"


@rule(Survey, Severity.WARNING, together="the indexes on {columns} are redundant")
def redundant_index(survey: Survey) -> Iterator[Finding]:
    for table in survey.tables:
        kept = list(_constraints(table))
        for index in sorted(table.indexes, key=lambda index: (-len(index.terms), not index.unique, index.name)):
            ours = _ordering(index)
            cover = next((other for other in kept if _covers(other, ours, survey.engine.has_btrees)), None)
            if cover is None:
                kept.append(ours)
                continue
            shown = index.mentions if None in index.columns else tuple(filter(None, index.columns))
            relation = "repeats" if cover.terms == ours.terms else "is the start of"
            yield Finding(
                table.name,
                index.mentions,
                f"the index {index.name} is redundant",
                (f"{index.name} ({spell(shown)}) {relation} {cover.label}.",),
                "Drop it: writes pay for it and reads do not need it.",
                sql=survey.remedies.drop_index(table, index.name),
                rows=survey.rows[table.name],
                related=index.name,
                severity=Severity.WARNING if survey.rows[table.name] >= LARGE else Severity.NOTE,
            )


def _constraints(table: Table) -> Iterator[_Ordering]:
    for key in filter(None, (table.primary_key, *table.uniques)):
        if not re.search(r"(?i)\s(COLLATE|DESC)\b", key.clause):  # then it is ordered as a plain index is
            label = "the primary key" if key is table.primary_key else f"the unique key ({spell(key.columns)})"
            yield _Ordering(label, key.columns)


def _ordering(index: Index) -> _Ordering:
    terms = (
        column if column and re.sub(r"(?i)\s+asc$", "", term).strip("\"`[]'").lower() == column.lower() else term
        for term, column in zip(index.terms, index.columns, strict=True)
    )
    method = re.search(r"(?i)\sUSING\s+(\w+)", index.sql)
    return _Ordering(index.name, tuple(terms), index.unique, index.where, method[1].lower() if method else "btree")


def _covers(other: _Ordering, ours: _Ordering, has_btrees: bool) -> bool:
    if (other.where, other.method) != (ours.where, ours.method):
        return False
    if other.terms == ours.terms:
        return other.unique or not ours.unique
    return has_btrees and ours.method == "btree" and not ours.unique and other.terms[: len(ours.terms)] == ours.terms
