"""A catalog in DBML, the language of dbdiagram and dbdocs."""

import re
from collections.abc import Iterable, Iterator

from unjoin.exports.schema import Schema
from unjoin.schema import Column, ForeignKey, Table, TableName
from unjoin.schema.tables import IDENTITIES
from unjoin.text import printable


def dbml(schema: Schema) -> str:
    tables = ("\n".join(_table(table)) for table in schema.parents_first)
    references = "\n".join(_reference(schema, t, key) for t in schema.parents_first for key in schema.references(t))
    return "\n\n".join(filter(None, [*tables, references])) + "\n"


def _name(name: str) -> str:
    """Not every reader of DBML has an escape for a double quote."""
    return '"' + printable(name).replace("\\", "/").replace('"', "'") + '"'


def _qualified(name: TableName) -> str:
    return ".".join(map(_name, filter(None, [".".join(name.schemas), name.name])))


def _text(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", printable(text)) + "'"


def _expression(text: str) -> str:
    return "`" + printable(text).replace("`", '"') + "`"


def _settings(*settings: str | None) -> str:
    return f" [{', '.join(given)}]" if (given := list(filter(None, settings))) else ""


def _listed(terms: Iterable[str]) -> str:
    return f"({', '.join(terms)})"


def _column(table: Table, column: Column) -> str:
    own = (column.name,)
    declared = column.type or "any"
    has_default = column.default is not None and not column.identity and column.default not in IDENTITIES
    note = "; ".join(filter(None, [column.comment, column.generated and f"generated as {column.generated}"]))
    return f"  {_name(column.name)} {declared if re.fullmatch(_PLAIN_TYPE, declared) else _name(declared)}" + _settings(
        "pk" if table.primary_key and table.primary_key.columns == own else None,
        "increment" if column.identity else None,
        "not null" if column.not_null else None,
        "unique" if any(key.columns == own for key in table.uniques) else None,
        f"default: {_expression(column.default or '')}" if has_default else None,
        note and f"note: {_text(note)}",
    )


_PLAIN_TYPE = r"[A-Za-z]\w*(\(\d+(,\d+)?\))?"


def _table(table: Table) -> Iterator[str]:
    yield f"Table {_qualified(table.name)} {{"
    yield from (_column(table, column) for column in table.columns)
    keys = [*((key, "pk") for key in filter(None, [table.primary_key])), *((key, "unique") for key in table.uniques)]
    indexes = [_listed(map(_name, key.columns)) + _settings(kind) for key, kind in keys if key.columns[1:]]
    for index in table.indexes:
        terms = (
            _name(name) if name else _expression(term) for name, term in zip(index.columns, index.terms, strict=True)
        )
        note = index.where and f"note: {_text(f'where {index.where}')}"
        indexes.append(_listed(terms) + _settings("unique" * index.unique, f"name: {_text(index.name)}", note))
    yield from ["  indexes {", *(f"    {index}" for index in indexes), "  }"] * bool(indexes)
    if note := " ".join(filter(None, ["A read-only view." * (table.type == "view"), table.comment])):
        yield f"  Note: {_text(note)}"
    yield "}"


def _reference(schema: Schema, table: Table, key: ForeignKey) -> str:
    def end(name: TableName, columns: tuple[str, ...]) -> str:
        return f"{_qualified(name)}.{_listed(map(_name, columns)) if columns[1:] else _name(columns[0])}"

    actions = (("delete", key.on_delete), ("update", key.on_update))
    settings = _settings(*(f"{event}: {action.lower()}" for event, action in actions if action != "NO ACTION"))
    sign = "-" if schema.is_single(table, key) else ">"
    ours, theirs = end(table.name, key.columns), end(key.parent, key.parent_columns)
    # Of two ends that are both single, the second has the foreign key.
    return f"Ref: {theirs} - {ours}{settings}" if sign == "-" else f"Ref: {ours} > {theirs}{settings}"
