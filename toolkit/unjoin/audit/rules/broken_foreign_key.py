"""A foreign key whose target is missing, or is not a key.

SQLite accepts a reference to a table or column that does not exist, to a view, or to columns that are not unique. Once
enforcement is on, every write to the child fails. The usual cause is a parent that was renamed or dropped.

Declare the target unique, create the missing parent from the values in use, point the key at another that has those
values, or drop it. The finding has the steps for each of these that the rows allow.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from rapidfuzz.fuzz import ratio

from unjoin.audit.findings import Finding, Severity
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.audit.ways import Way
from unjoin.checks.dependency import check
from unjoin.checks.references import check_link, link_to
from unjoin.errors import QueryError
from unjoin.migration.amending import Amendment
from unjoin.schema import ForeignKey, Table
from unjoin.theory import Key
from unjoin.theory.dependencies import Columns, spell

_ALIKE = 60
"""Of 100: how like the lost parent's name, or the column's, another table's must be. A round figure."""
_TRIED = 3


@rule(Survey, Severity.ERROR, explains=("orphan-rows", "unindexed-foreign-key"))
def broken_foreign_key(survey: Survey) -> Iterator[Finding]:
    for table in survey.tables:
        for key in table.foreign_keys:
            parent = survey.engine.catalog.by_name.get(key.parent)
            if fault := _fault(key, parent):
                yield Finding(
                    table.name,
                    key.columns,
                    f"{spell(key.columns)} refers to {fault}",
                    ("With foreign keys enforced, writes to this table fail.",),
                    "Point the foreign key at a primary or unique key that exists, or drop it.",
                    ways=tuple(_ways(survey, table, key, parent)),
                    related=str(key.parent),
                )


def _fault(key: ForeignKey, parent: Table | None) -> str | None:
    if parent is None:
        return f"{key.parent}, which does not exist"
    if parent.type != "table":
        return f"{key.parent}, which is not an ordinary table"
    if len(key.parent_columns) != len(key.columns):
        return f"{key.parent}, which has no matching primary key"
    target = f"{key.parent} ({spell(key.parent_columns)})"
    if not {*key.parent_columns} <= {*parent.column_names}:
        return f"{target}, which does not exist"
    return None if {*key.parent_columns} in map(set, parent.keys) else f"{target}, which is not declared unique"


def _ways(survey: Survey, table: Table, key: ForeignKey, parent: Table | None) -> Iterator[Way]:
    remedies, theirs = survey.remedies, key.parent_columns or key.columns
    if parent and _can_be_key(survey, parent, key, theirs):
        declaring = remedies.planning((parent.name, Key(theirs)))
        yield from remedies.way(
            f"({spell(theirs)}) is unique in {parent.name}. If it stays so, declare that.", declaring
        )
    for other, columns in _likely_keys(survey, table, key, parent):
        pointed = replace(key, parent=other.name, parent_columns=columns, is_new=True, is_named=bool(key.name))
        when = f"If {other.name} ({spell(columns)}) is meant, which has every value in use, point the key there."
        yield from remedies.way(when, Amendment(table.name, key, pointed))
    if parent is None:
        creating = remedies.statements.create_parent(table, key.columns, key.parent, theirs)
        yield from remedies.way(f"If {key.parent} should exist, create it from the values in use.", creating)
    yield from remedies.way("If it refers to nothing any more, drop the key.", Amendment(table.name, key))


def _can_be_key(survey: Survey, parent: Table, key: ForeignKey, columns: Columns) -> bool:
    """A foreign key that names no columns needs the primary key, which the first key of a plan becomes."""
    is_free = bool(key.parent_columns) or not parent.primary_key
    if parent.type != "table" or len(columns) != len(key.columns) or not parent.has(columns) or not is_free:
        return False
    try:
        return check(survey.engine, parent, Key(columns), witnesses=0).holds
    except QueryError:
        return False


def _likely_keys(
    survey: Survey, table: Table, key: ForeignKey, parent: Table | None
) -> Iterator[tuple[Table, Columns]]:
    """The keys that have every value in use: the parent's own or, where it is no table, those of one named like it."""
    catalog = survey.engine.catalog

    def likeness(other: Table) -> float:
        return max(ratio(other.name.name.lower(), name.lower()) for name in (key.parent.name, key.columns[0]))

    alike = sorted((t for t in catalog.select() if t.name != table.name and likeness(t) >= _ALIKE), key=likeness)[::-1]
    others = [parent] if parent and parent.type == "table" else alike
    keys = [(other, columns) for other in others for columns in other.keys if len(columns) == len(key.columns)]
    for other, columns in keys[:_TRIED]:
        link = link_to(catalog, key.columns, other, columns)
        with suppress(QueryError):
            if check_link(survey.engine, table, link, witnesses=0).holds:
                yield other, columns
