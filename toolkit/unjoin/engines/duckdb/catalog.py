"""DuckDB's catalog: its table functions, and the stored DDL for collations."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from unjoin.engines import lexing
from unjoin.engines.connection import Connection
from unjoin.engines.duckdb.types import datatype
from unjoin.engines.lexing import Token
from unjoin.errors import QueryError
from unjoin.schema import Check, Column, ForeignKey, Identity, Index, Table, TableName, Trigger, UniqueKey
from unjoin.schema.tables import NESTING, is_unjoins

Records = dict[TableName, list[tuple[Any, ...]]]

_NEXT_VALUE = re.compile(r"nextval\('(?:[^']|'')*'\)")


def introspect(engine: Connection, *, bare: bool = False) -> list[Table]:
    def records(function: str, fields: str, order: str, owner: str = "table_name") -> Records:
        found: Records = defaultdict(list)
        if bare and function not in ("duckdb_columns", "duckdb_tables", "duckdb_views"):
            return found
        query = f"SELECT schema_oid, {owner}, {fields} FROM {function}() WHERE database_name = current_database()"
        for schema, name, *rest in engine.query(f"{query} ORDER BY {order}"):
            found[TableName(name, schemas[schema])].append(tuple(rest))
        return found

    schemas = _schemas(engine)
    columns = records(
        "duckdb_columns", "column_name, data_type, is_nullable, column_default, is_generated, comment", "column_index"
    )
    constraints = records(
        "duckdb_constraints",
        "constraint_type, constraint_column_names, expression, referenced_table, referenced_column_names",
        "constraint_index",
    )
    indexes = records("duckdb_indexes", "index_name, is_unique, sql, comment", "index_name")
    triggers = records("duckdb_triggers", "trigger_name, sql", "trigger_name")
    tables = [
        _table(name, comment, text, columns[name], constraints[name], indexes[name], triggers[name])
        for name, [(comment, text)] in records("duckdb_tables", "comment, sql", "table_name").items()
    ]
    for name, [(comment, text, internal)] in records(
        "duckdb_views", "comment, sql, internal", "1", "view_name"
    ).items():
        if not internal:
            own = tuple(Column.of(c[0], datatype(c[1]), comment=c[5], governed=False) for c in columns[name] if c[0])
            tables.append(Table(name, own, "view", comment=comment, sql=text))
    return tables


def _schemas(engine: Connection) -> dict[int, str]:
    """Each schema as `TableName` has it. The other functions give only the last name of a nested one."""
    query = "SELECT oid, schema_name, parent_schema_oid FROM duckdb_schemas() WHERE database_name = current_database()"
    found = {oid: (name, parent) for oid, name, parent in engine.query(query)}

    def path(oid: int) -> str:
        name, parent = found[oid]
        return str(name) if parent is None else path(parent) + NESTING + str(name)

    return {oid: "" if path(oid) == "main" else path(oid) for oid in found}


def expanded(engine: Connection, view: Table) -> Table:
    """The catalog has a view's columns as they were at its creation, but types and stars follow its tables."""
    if view.type != "view":
        return view
    try:
        found = engine.query(f"DESCRIBE {engine.every_row(view)}")
    except QueryError:  # whoever reads it will say why
        return view
    comments = {column.name: column.comment for column in view.columns}
    columns = (Column.of(c[0], datatype(c[1]), comment=comments.get(c[0]), governed=False) for c in found)
    return replace(view, columns=tuple(columns))


def _table(
    name: TableName,
    comment: str | None,
    text: str,
    columns: list[tuple[Any, ...]],
    constraints: list[tuple[Any, ...]],
    indexes: list[tuple[Any, ...]],
    triggers: list[tuple[Any, ...]],
) -> Table:
    def of_type(wanted: str) -> list[tuple[Any, ...]]:
        return [(tuple(dict.fromkeys(own)), *rest) for kind, own, *rest in constraints if kind == wanted]

    names = [column[0] for column in columns]
    own = tuple(_column(*each, names) for each in zip(columns, _definitions(text), strict=False))
    return Table(
        name,
        own,
        primary_key=next((UniqueKey(key[0]) for key in of_type("PRIMARY KEY")), None),
        uniques=tuple(UniqueKey(key[0]) for key in of_type("UNIQUE")),
        # DuckDB allows a foreign key only within one schema.
        foreign_keys=tuple(
            ForeignKey(key, TableName(parent, name.schema), tuple(theirs))
            for key, _, parent, theirs in of_type("FOREIGN KEY")
        ),
        checks=tuple(Check(check[1], check[0]) for check in of_type("CHECK")),
        indexes=tuple(_index(names, *index) for index in indexes),
        triggers=tuple(Trigger(*trigger) for trigger in triggers),
        comment=comment,
        sql=text,
        internal=is_unjoins(name.name) or name.schema.startswith("fts_"),
    )


def _definitions(text: str) -> list[list[Token]]:
    """The items of a CREATE TABLE. Commas inside square brackets and braces belong to a default value."""
    body = next((token.children for token in lexing.tokenize(text) if token.kind == "group"), ())
    items: list[list[Token]] = [[]]
    depth = 0
    for token in body:
        depth += (token.keyword in ("[", "{")) - (token.keyword in ("]", "}"))
        if token.keyword == "," and not depth:
            items.append([])
        else:
            items[-1].append(token)
    return items


def _column(record: tuple[Any, ...], definition: list[Token], names: list[str]) -> Column:
    name, declared, nullable, default, is_generated, comment = record
    collation = re.match(r'[\w."]+', lexing.span(lexing.after(definition[1:], "COLLATE")))
    expression = lexing.after(definition[1:], "AS")
    generated = (lexing.span(expression[0].children) if expression else default) if is_generated else None
    return Column.of(
        name,
        datatype(declared),
        not_null=not nullable,
        default=None if is_generated else default,
        collation=collation[0] if collation else None,
        generated=generated,
        comment=comment,
        definition=lexing.span(definition),
        identity=Identity.SEQUENCE if not is_generated and _NEXT_VALUE.fullmatch(default or "") else None,
        inputs=lexing.mentioned(lexing.tokenize(generated), names) if generated else (),
    )


def _index(names: list[str], name: str, unique: bool, text: str, comment: str | None) -> Index:
    terms = lexing.first_list(lexing.tokenize(text))
    plain = [lexing.mentioned(term, names) if len(term) == 1 and not term[0].children else () for term in terms]
    return Index(
        name,
        terms=tuple(map(lexing.span, terms)),
        columns=tuple(found[0] if found else None for found in plain),
        mentions=tuple(dict.fromkeys(column for term in terms for column in lexing.mentioned(term, names))),
        unique=unique,
        sql=text,
        comment=comment,
    )
