"""The result of inspect."""

from collections.abc import Iterator

from unjoin.checks.inspection import InspectedTable, Inspection
from unjoin.engines import lexing
from unjoin.reports.terminal import Screen
from unjoin.schema import Column, ForeignKey
from unjoin.schema.tables import IDENTITIES
from unjoin.text import counted, listed


def show_inspection(screen: Screen, result: Inspection) -> None:
    contents = f"{counted(len(result.tables), 'table')}, {counted(len(result.views), 'view')}"
    screen.paragraph(f"{result.database} ({result.engine}): {contents}")
    for each in (*result.tables, *result.views):
        table = each.table
        traits = [
            *([] if table.type == "table" else [table.type]),
            *(["internal"] if table.internal else []),
            *([] if each.rows is None else [counted(each.rows, "row")]),
            *table.options,
        ]
        screen.line()
        screen.line((str(table.name), "bold"), f" ({', '.join(traits)})" if traits else "")
        if table.type == "view" and each.rows is None and table.columns:
            screen.paragraph(f"columns: {', '.join(table.column_names)}", indent=2, hang=2)
        elif table.columns:
            rows = [(column.name, column.type, ", ".join(_traits(column))) for column in table.columns]
            screen.table(["column", "type", ""], rows, indent=2)
        for fact in _facts(each):
            screen.paragraph(fact, indent=2, hang=2)


def _traits(column: Column) -> Iterator[str]:
    if column.not_null:
        yield "not null"
    if column.default in IDENTITIES:
        yield column.default.lower()
    elif column.default is not None:
        yield f"default {_one_line(column.default)}"
    if column.collation:
        yield f"collate {column.collation}"
    if column.generated:
        yield f"generated as {_one_line(column.generated)}{' (stored)' if column.stored else ''}"
    if column.comment:
        yield f"comment: {column.comment}"


def _facts(inspected: InspectedTable) -> Iterator[str]:
    table = inspected.table
    if table.unreadable:
        yield f"cannot be read: {table.unreadable}"
    if table.comment:
        yield f"comment: {table.comment}"
    if table.primary_key:
        yield f"primary key ({', '.join(table.primary_key.columns)})"
    for key in table.uniques:
        yield f"unique ({', '.join(key.columns)})"
    yield from map(_foreign_key, table.foreign_keys)
    for check in table.checks:
        yield f"check {_in_parentheses(_one_line(check.expression))}"
    for index in table.indexes:
        condition = f" where {index.where}" if index.where else ""
        yield _one_line(f"{'unique ' if index.unique else ''}index {index.name} ({', '.join(index.terms)}){condition}")
    for trigger in (*table.triggers, *table.cascades):
        yield f"trigger {trigger.name}"
    if inspected.referenced_by:
        yield f"referenced by {listed(inspected.referenced_by)}"


def _foreign_key(key: ForeignKey) -> str:
    actions = {"delete": key.on_delete, "update": key.on_update}
    return (
        f"foreign key ({', '.join(key.columns)}) references {key.parent} ({', '.join(key.parent_columns)})"
        + "".join(f" on {event} {action.lower()}" for event, action in actions.items() if action != "NO ACTION")
        + (" deferred" if key.deferred else "")
    )


def _in_parentheses(sql: str) -> str:
    is_enclosed = [token.kind for token in lexing.tokenize(sql)] == ["group"]
    return sql if is_enclosed else f"({sql})"


def _one_line(sql: str) -> str:
    return " ".join(sql.split())
