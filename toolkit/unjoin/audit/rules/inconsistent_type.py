"""One column name with different kinds of type in different tables.

A name that is text here and a number or a date there suggests a join that must convert, or two meanings under one
name. It is a warning where the name is some table's primary key, and a note otherwise. Lengths and widths are not
compared, nor are names too general to mean one thing, such as `id` and `value`.

Agree on one type, or rename the column that means something else.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from unjoin.audit.findings import Finding, Severity, type_name
from unjoin.audit.remedies import Remedies
from unjoin.audit.rule import rule
from unjoin.audit.scopes import Survey
from unjoin.audit.ways import Command, Way
from unjoin.migration.amending import retyped
from unjoin.schema import Column, Kind, Table
from unjoin.text import listed

_GENERAL = {"id", "key", "code", "value", "val", "data", "type", "kind", "status", "state", "name", "content"}
_GENERAL |= {"version", "level", "size", "number", "source", "result", "priority", "category"}

Use = tuple[Table, Column]


@rule(Survey, Severity.WARNING, together="{columns} have another type in other tables")
def inconsistent_type(survey: Survey) -> Iterator[Finding]:
    uses: dict[str, list[Use]] = defaultdict(list)
    for table in survey.engine.catalog.select():
        for column in table.columns:
            if column.kind is not Kind.ANY and column.name.casefold() not in _GENERAL:
                uses[column.name.casefold()].append((table, column))
    for same_name in uses.values():
        families: dict[Kind, list[Use]] = defaultdict(list)
        for use in same_name:
            families[Kind.DECIMAL if use[1].kind.numeric else use[1].kind].append(use)
        usual, *others = sorted(families.values(), key=lambda family: (not any(map(_is_key, family)), -len(family)))
        places = listed((table.name for table, _ in usual), 3)
        for table, column in itertools.chain(*others):
            if table.name in survey.rows:
                yield Finding(
                    table.name,
                    (column.name,),
                    f"{column.name} is {type_name(column)} here but {type_name(usual[0][1])} in {places}",
                    (f"A comparison with {column.name} in {places} must convert one side.",),
                    "Agree on one type, or rename the column that means something else.",
                    ways=_ways(survey.remedies, (table, column), usual[0][1]),
                    severity=Severity.WARNING if any(map(_is_key, usual)) else Severity.NOTE,
                )


def _ways(remedies: Remedies, use: Use, usual: Column) -> tuple[Way, ...]:
    table, column = use
    if not remedies.engine.is_database:
        as_text = Command("plan", (), (("--type", f"{column.name}=text"),))
        return remedies.way("If they mean the same, read them all as text. Every command takes this option.", as_text)
    same = remedies.way("If they mean the same, change the type here.", retyped(table, column, usual))
    return same + remedies.way("If not, rename it here.", remedies.statements.rename(table, column.name))


def _is_key(use: Use) -> bool:
    table, column = use
    return table.primary_key is not None and table.primary_key.columns == (column.name,)
