"""A typed catalog as SQLAlchemy's MetaData, such that Alembic finds nothing between it and the database."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import Dialect
from sqlalchemy.schema import SchemaItem
from sqlalchemy.types import NullType, TypeEngine

from unjoin.engines import lexing
from unjoin.exports.schema import Schema
from unjoin.schema import Column, DataType, Family, ForeignKey, Identity, Index, Table, TableName

_GENERIC: dict[Family, type[TypeEngine[Any]]] = {
    Family.INTEGER: sa.Integer,
    Family.DECIMAL: sa.Numeric,
    Family.FLOAT: sa.Double,
    Family.BOOLEAN: sa.Boolean,
    Family.CHAR: sa.CHAR,
    Family.VARCHAR: sa.String,
    Family.TEXT: sa.String,
    Family.ENUM: sa.String,
    Family.BLOB: sa.LargeBinary,
    Family.DATE: sa.Date,
    Family.TIME: sa.Time,
    Family.TIMESTAMP: sa.DateTime,
    Family.INTERVAL: sa.Interval,
    Family.UUID: sa.Uuid,
    Family.JSON: sa.JSON,
}
_BY_AFFINITY: dict[str, type[TypeEngine[Any]]] = {
    "INTEGER": sa.INTEGER,
    "TEXT": sa.TEXT,
    "REAL": sa.REAL,
    "NUMERIC": sa.NUMERIC,
}
"""What reflection makes of a name that it does not know."""
_DIALECTS: dict[str, Any] = {"sqlite": sqlite.dialect, "postgres": postgresql.dialect}
_PARAMETER = re.compile(r"(?<![:\w]):(?=\w+(?![:\w]))")
_CAST_COLUMN = re.compile(r"""(?<![\w"'])\((\w+|"[^"]+")\)(?=::)""")
"""PostgreSQL's parentheses around a column that is cast. Reflection asks for a text without them."""
_ORDERS = ("ASC", "DESC", "NULLS")


class Declared(sa.types.UserDefinedType[Any]):
    """A type, spelled as the database has it."""

    cache_ok = True

    def __init__(self, text: str) -> None:
        self.text = text

    def get_col_spec(self, **context: object) -> str:
        return self.text


def declared_source() -> str:
    """That class, for a file that runs without unjoin."""
    return inspect.getsource(Declared).replace("[Any]", "")


def dialect_of(name: str) -> Dialect:
    """With `named` parameters no percent sign is doubled."""
    dialect: Dialect = _DIALECTS.get(name, sa.engine.default.StrCompileDialect)(paramstyle="named")
    return dialect


def text(expression: str) -> sa.TextClause:
    """SQLAlchemy would read `:x` as a parameter, even inside quotes."""
    return sa.text(_PARAMETER.sub(r"\\:", expression))


def type_of(column: Column, dialect: str) -> TypeEngine[Any]:
    own = _type(column.datatype, dialect, column.collation and lexing.tokenize(column.collation)[-1].name)
    if isinstance(own, NullType):
        return Declared(column.type)
    if dialect == "postgres" and column.type != column.datatype.text:
        name, schema = _qualified(column.type)
        return postgresql.DOMAIN(name, own, schema=schema, create_type=False)
    return own


def _qualified(declared: str) -> tuple[str, str | None]:
    *schema, name = (token.name for token in lexing.tokenize(declared) if token.text != ".")
    return name, next(iter(schema), None)


def _type(datatype: DataType, dialect: str, collation: str | None = None) -> TypeEngine[Any]:
    if datatype.element:
        element = _type(datatype.element, dialect)
        if isinstance(element, NullType | sa.ARRAY):
            return NullType()
        return postgresql.ARRAY(element) if dialect == "postgres" else sa.ARRAY(element)
    if datatype.family is Family.ENUM and dialect == "postgres":
        name, schema = _qualified(datatype.text)
        return postgresql.ENUM(*datatype.labels, name=name, schema=schema, create_type=False)
    known = _DIALECTS[dialect].ischema_names if dialect in _DIALECTS else {}
    kind = known.get(datatype.name) or known.get(datatype.name.upper())
    if kind is None and datatype.affinity:
        kind = _BY_AFFINITY.get(datatype.affinity, sa.BLOB if datatype.family is Family.BLOB else NullType)
    elif kind is None:
        is_wide = datatype.family is Family.INTEGER and (datatype.bits or 0) + datatype.unsigned > 32
        named = getattr(sa.types, datatype.name.upper(), None) if datatype.name.isalpha() else None
        kind = named or (sa.BigInteger if is_wide else _GENERIC.get(datatype.family, NullType))
    is_real_decimal = datatype.is_decimal and datatype.family is Family.FLOAT
    traits = {
        "length": datatype.length,
        "precision": datatype.precision,
        "scale": datatype.scale,
        "asdecimal": is_real_decimal or None,
        "decimal_return_scale": datatype.scale if is_real_decimal else None,
        "timezone": datatype.time_zone or None,
        "collation": collation,
        "varying": datatype.name.endswith(" varying") or None,
    }
    accepted = inspect.signature(kind).parameters
    made: TypeEngine[Any] = kind(
        **{name: each for name, each in traits.items() if name in accepted and each is not None}
    )
    return made


def column_of(table: Table, column: Column, dialect: str) -> sa.Column[Any]:
    is_key = bool(table.primary_key and column.name in table.primary_key.columns)
    is_only_key = is_key and len(table.keys[0]) == 1 and column.datatype.family is Family.INTEGER
    extras: list[SchemaItem] = []
    default = None
    if column.generated:
        extras.append(sa.Computed(text(column.generated), persisted=column.stored))
    elif column.identity in (Identity.ALWAYS, Identity.BY_DEFAULT):
        extras.append(sa.Identity(always=column.identity is Identity.ALWAYS))
    elif column.default is not None:
        default = text(column.default)
    return sa.Column(
        column.name,
        type_of(column, dialect),
        *extras,
        nullable=not (column.not_null or (is_key and table.type != "table")),
        server_default=default,
        comment=column.comment,
        autoincrement=False if is_only_key and not column.identity and default is None else "auto",
    )


def schema_name(name: TableName) -> str | None:
    return ".".join(name.schemas) or None


def reference_options(key: ForeignKey) -> dict[str, Any]:
    actions = {"ondelete": key.on_delete, "onupdate": key.on_update}
    options: dict[str, Any] = {event: action for event, action in actions.items() if action != "NO ACTION"}
    return options | ({"deferrable": True, "initially": "DEFERRED"} if key.deferred else {})


def table_of(table: Table, dialect: str, metadata: sa.MetaData) -> sa.Table:
    """Without its foreign keys and indexes."""
    items: list[SchemaItem] = [column_of(table, column, dialect) for column in table.columns]
    if key := table.primary_key:
        items.append(
            sa.PrimaryKeyConstraint(*key.columns, name=None if key.name == f"{table.name.name}_pkey" else key.name)
        )
    items += (sa.UniqueConstraint(*each.columns, name=each.name) for each in table.uniques)
    items += (sa.CheckConstraint(text(each.expression), name=each.name) for each in table.checks)
    options: dict[str, Any] = {}
    if "AUTOINCREMENT" in table.options and any(each.identity is Identity.AUTOINCREMENT for each in table.columns):
        options["sqlite_autoincrement"] = True
    if "WITHOUT ROWID" in table.options and key:
        options["sqlite_with_rowid"] = False
    return sa.Table(table.name.name, metadata, *items, schema=schema_name(table.name), comment=table.comment, **options)


def _index(table: sa.Table, index: Index, dialect: str) -> sa.Index:
    options: dict[str, Any] = {}
    prefix = dialect_of(dialect).name
    if index.where and dialect in _DIALECTS:
        options[f"{prefix}_where"] = text(index.where)
    tokens = lexing.tokenize(index.sql)
    if (method := lexing.after(tokens, "USING")) and method[0].name != "btree":
        options[f"{prefix}_using"] = method[0].name
    if included := lexing.after(tokens, "INCLUDE"):
        options[f"{prefix}_include"] = [token.name for token in included[0].children if token.text != ","]
    terms: list[Any] = []
    for term, name in zip(index.terms, index.columns, strict=True):
        _, *rest = lexing.tokenize(term)
        # On SQLite reflection does not see an order, so Alembic would take it for a change.
        if name is None or (dialect == "postgres" and any(token.keyword in _ORDERS for token in rest)):
            terms.append(text(_CAST_COLUMN.sub(r"\1", term)))
        else:
            terms.append(table.c[name])
            if dialect == "postgres" and rest and rest[0].keyword != "COLLATE":
                options.setdefault(f"{prefix}_ops", {})[name] = lexing.span(rest)
    return sa.Index(index.name, *terms, unique=index.unique, **options)


def _references(schema: Schema, table: Table, made: dict[TableName, sa.Table]) -> Iterator[sa.ForeignKeyConstraint]:
    """A foreign key names its parent's column after the last dot, so one with a dot of its own is left out."""
    for key in (key for key in schema.references(table) if not any("." in name for name in key.parent_columns)):
        parents = [made[key.parent].c[name] for name in key.parent_columns]
        yield sa.ForeignKeyConstraint(key.columns, parents, name=key.name, **reference_options(key))


def metadata_of(schema: Schema) -> tuple[sa.MetaData, dict[TableName, sa.Table]]:
    metadata = sa.MetaData(naming_convention={"ix": ""})  # so that no index passes for one that needs no name
    made = {table.name: table_of(table, schema.dialect, metadata) for table in schema.parents_first}
    for name, table in schema.tables.items():
        for constraint in _references(schema, table, made):
            made[name].append_constraint(constraint)
        for index in table.indexes if table.type == "table" else ():
            if (own := _index(made[name], index, schema.dialect)).table is None:
                made[name].append_constraint(own)
    return metadata, made
