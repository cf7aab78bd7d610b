"""The indexes that a table lacks, and those that it has twice. The catalog alone shows both."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from unjoin.schema import ForeignKey, Index, Table
from unjoin.theory.dependencies import spell

LARGE = 1000
"""Rows from which the speed of a table is worth a warning, and so a change."""


@dataclass(frozen=True)
class RedundantIndex:
    index: Index
    relation: str
    """To what does its work, such as `repeats the primary key`."""
    covering_index: Index | None
    """None where a key does."""


@dataclass(frozen=True)
class _Ordering:
    label: str
    terms: tuple[str, ...]
    unique: bool = True
    where: str | None = None
    method: str = "btree"
    extras: str = ""
    """The columns that it includes, and how it treats NULLs."""
    index: Index | None = None


def is_indexed(table: Table, key: ForeignKey) -> bool:
    """Whether some key or index begins with one of the foreign key's columns."""
    usable = (i.columns for i in table.indexes if i.is_valid and (not i.where or {*i.mentions} <= {*i.columns}))
    return any(indexed and indexed[0] in key.columns for indexed in (*table.keys, *usable))


def redundant_indexes(table: Table, *, has_btrees: bool) -> Iterator[RedundantIndex]:
    """No cover is itself redundant, so all of these can go together."""
    kept = list(_constraints(table))
    for index in sorted(table.indexes, key=lambda i: (-len(i.terms), not i.unique, not i.sql, i.name)):
        ours = _ordering(index)
        if cover := next((other for other in kept if _covers(other, ours, has_btrees)), None):
            verb = "repeats" if cover.terms == ours.terms else "is the start of"
            yield RedundantIndex(index, f"{verb} {cover.label}", cover.index)
        elif index.is_valid:
            kept.append(ours)


def _constraints(table: Table) -> Iterator[_Ordering]:
    for key in filter(None, (table.primary_key, *table.uniques)):
        if not re.search(r"(?i)\s(COLLATE|DESC|DEFERRABLE)\b", key.clause):  # else it is not what a plain index is
            label = "the primary key" if key is table.primary_key else f"the unique key ({spell(key.columns)})"
            yield _Ordering(label, key.columns)


def _ordering(index: Index) -> _Ordering:
    terms = (
        column if column and re.sub(r"(?i)\s+asc$", "", term).strip("\"`[]'").lower() == column.lower() else term
        for term, column in zip(index.terms, index.columns, strict=True)
    )
    using = re.search(r"(?i)\sUSING\s+(\w+)", index.sql)
    extras = re.search(r"\) (INCLUDE \(|NULLS NOT DISTINCT).*", index.sql, re.DOTALL)
    method = using[1].lower() if using else "btree"
    return _Ordering(index.name, tuple(terms), index.unique, index.where, method, extras[0] if extras else "", index)


def _covers(other: _Ordering, ours: _Ordering, has_btrees: bool) -> bool:
    if (other.where, other.method) != (ours.where, ours.method) or ours.extras not in ("", other.extras):
        return False
    if other.terms == ours.terms:
        return other.unique or not ours.unique
    return has_btrees and ours.method == "btree" and not ours.unique and other.terms[: len(ours.terms)] == ours.terms
