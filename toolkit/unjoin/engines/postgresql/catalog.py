"""PostgreSQL's catalog: SQLAlchemy reflects the unique keys, and pg_catalog gives what reflection would change."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import sqlalchemy

from unjoin.engines import lexing
from unjoin.engines.connection import Row
from unjoin.engines.postgresql.connection import PostgresqlConnection
from unjoin.engines.postgresql.types import Types
from unjoin.schema import Check, Column, ForeignKey, Identity, Index, Table, TableName, Trigger, UniqueKey
from unjoin.schema.tables import IDENTITIES, is_unjoins

_USERS_RELATIONS = """
SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
"""
_RELATIONS = """
SELECT c.oid, c.relname, n.nspname, c.relkind, obj_description(c.oid, 'pg_class'),
  CASE WHEN c.relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END,
  array_remove(ARRAY[
    CASE WHEN c.relkind = 'm' THEN 'MATERIALIZED' END,
    CASE WHEN c.relpersistence = 'u' THEN 'UNLOGGED' END,
    CASE WHEN c.relrowsecurity THEN 'ROW LEVEL SECURITY' END,
    'PARTITION BY ' || pg_get_partkeydef(c.oid),
    (SELECT CASE WHEN c.relispartition THEN 'PARTITION OF ' ELSE 'INHERITS ' END
       || string_agg(inhparent::regclass::text, ', ' ORDER BY inhseqno) FROM pg_inherits WHERE inhrelid = c.oid)
  ], NULL),
  c.relispartition OR c.oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e'),
  CASE
    WHEN NOT has_schema_privilege(n.oid, 'USAGE') THEN format('the role %s lacks USAGE on its schema', current_user)
    WHEN NOT has_table_privilege(c.oid, 'SELECT') THEN format('the role %s lacks SELECT on it', current_user)
    WHEN row_security_active(c.oid) THEN format('row-level security hides rows from the role %s', current_user)
    WHEN NOT c.relispopulated THEN 'it has never been refreshed'
  END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid IN ({})
"""
# Before version 15 it is a generated column itself that depends on its inputs, and since then its expression.
_COLUMNS = """
SELECT a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull AND k.convalidated IS NOT FALSE,
  pg_get_expr(d.adbin, d.adrelid),
  CASE WHEN a.attcollation NOT IN (0, 'default'::regcollation::oid) THEN a.attcollation::regcollation::text END,
  a.attgenerated, a.attidentity, col_description(a.attrelid, a.attnum), k.conname,
  CASE WHEN a.attgenerated <> '' THEN ARRAY(
    SELECT attname::text FROM pg_attribute WHERE attrelid = a.attrelid AND attnum NOT IN (0, a.attnum) AND attnum IN (
      SELECT refobjsubid FROM pg_depend
      WHERE refclassid = 'pg_class'::regclass AND refobjid = a.attrelid AND (classid, objid, objsubid) IN (
        ('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, a.attrelid, a.attnum)))
    ORDER BY attnum) END,
  array_remove(ARRAY['SET STATISTICS ' || nullif(a.attstattarget, -1),
    'SET (' || array_to_string(a.attoptions, ', ') || ')',
    'SET STORAGE ' || CASE nullif(a.attstorage, (SELECT typstorage FROM pg_type WHERE oid = a.atttypid))
      WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
    'SET COMPRESSION ' || CASE to_jsonb(a) ->> 'attcompression' WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END], NULL)
FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
  LEFT JOIN pg_constraint k ON k.conrelid = a.attrelid AND k.contype = 'n' AND k.conkey[1] = a.attnum
WHERE a.attrelid IN ({}) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
# Reflection cuts these out of their text, and so breaks a name that holds a comma. conperiod is new in 18.
_FOREIGN_KEYS = """
SELECT k.conrelid, k.conname,
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey)
        ORDER BY array_position(k.conkey, attnum)),
  c.relname, n.nspname,
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey)
        ORDER BY array_position(k.confkey, attnum)),
  k.confdeltype, k.confupdtype, k.condeferred,
  to_jsonb(k) @> '{{"conperiod": true}}', pg_get_constraintdef(k.oid), obj_description(k.oid, 'pg_constraint')
FROM pg_constraint k JOIN pg_class c ON c.oid = k.confrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE k.conrelid IN ({}) AND k.contype = 'f' AND k.conparentid = 0 ORDER BY k.conname
"""
_CHECKS = """
SELECT conrelid, pg_get_expr(conbin, conrelid, true),
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey) ORDER BY attnum),
  conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint')
FROM pg_constraint WHERE conrelid IN ({}) AND contype = 'c' ORDER BY conname
"""
_INDEXES = """
SELECT i.indrelid, c.relname, i.indisunique AND i.indisvalid, pg_get_expr(i.indpred, i.indrelid),
  pg_get_indexdef(i.indexrelid), i.indkey::int2[], i.indnkeyatts,
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = i.indrelid AND attnum > 0 ORDER BY attnum),
  ARRAY(SELECT refobjsubid FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = i.indexrelid AND refobjid = i.indrelid),
  obj_description(i.indexrelid, 'pg_class'), i.indisvalid
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
WHERE i.indrelid IN ({})
  AND i.indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE contype IN ('p', 'u', 'x'))
ORDER BY c.relname
"""
_TRIGGERS = """
SELECT tgrelid, tgname, pg_get_triggerdef(oid), (SELECT prosrc FROM pg_proc p WHERE p.oid = tgfoid) FROM pg_trigger
WHERE tgrelid IN ({}) AND NOT tgisinternal ORDER BY tgname
"""
_ACTIONS = {"a": "NO ACTION", "r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}
_IDENTITIES = {"a": Identity.ALWAYS, "d": Identity.BY_DEFAULT}
_IDENTITY_CLAUSES = dict(zip(_IDENTITIES, IDENTITIES, strict=True))
_NEXT_VALUE = re.compile(r"nextval\('(?:[^']|'')*'::regclass\)")


def introspect(engine: PostgresqlConnection) -> list[Table]:
    def records(query: str) -> dict[int, list[Row]]:
        found = defaultdict(list)
        for relation, *rest in engine.query(query.format(_USERS_RELATIONS)):
            found[relation].append(tuple(rest))
        return found

    default_schema = engine.default_schema
    columns, keys, checks, indexes, triggers = map(records, (_COLUMNS, _FOREIGN_KEYS, _CHECKS, _INDEXES, _TRIGGERS))
    tables = {}
    for oid, [(name, schema, kind, comment, query, options, is_internal, unreadable)] in records(_RELATIONS).items():
        tables[schema, name] = Table(
            _name(name, schema, default_schema),
            tuple(_column(engine.types, *column) for column in columns[oid]),
            "view" if query else "virtual" if kind == "f" else "table",
            foreign_keys=tuple(_foreign_key(key, default_schema) for key in keys[oid]),
            checks=tuple(Check(text, tuple(names), *rest) for text, names, *rest in checks[oid]),
            indexes=tuple(_index(*index) for index in indexes[oid]),
            triggers=tuple(Trigger(*trigger) for trigger in triggers[oid]),
            options=tuple(options),
            comment=comment,
            sql=(query or "").strip(),
            internal=is_internal or is_unjoins(name),
            unreadable=unreadable,
        )
    for key, constraints in _reflected_keys(engine, {schema for schema, _ in tables}):
        if key in tables:
            tables[key] = replace(tables[key], **constraints)
    return list(tables.values())


def _name(name: str, schema: str, default_schema: str) -> TableName:
    return TableName(name, "" if schema == default_schema else schema)


def _reflected_keys(
    engine: PostgresqlConnection, schemas: set[str]
) -> Iterator[tuple[tuple[str | None, str], dict[str, Any]]]:
    inspector = sqlalchemy.inspect(engine.connection)
    for schema in schemas:
        for table, key in inspector.get_multi_pk_constraint(schema).items():
            if key["constrained_columns"]:
                yield table, {"primary_key": _key(key["constrained_columns"], key)}
        for table, uniques in inspector.get_multi_unique_constraints(schema).items():
            yield table, {"uniques": tuple(_key(key["column_names"], key) for key in uniques)}


def _key(columns: list[str], reflected: Mapping[str, Any]) -> UniqueKey:
    return UniqueKey(tuple(columns), reflected["name"], comment=reflected.get("comment"))


def _foreign_key(record: Row, default_schema: str) -> ForeignKey:
    name, columns, parent, schema, parent_columns, on_delete, on_update, deferred, period, clause, comment = record
    return ForeignKey(
        tuple(columns),
        _name(parent, schema, default_schema),
        tuple(parent_columns),
        name,
        on_delete=_ACTIONS[on_delete],
        on_update=_ACTIONS[on_update],
        deferred=deferred,
        period=period,
        clause=clause,
        comment=comment,
    )


def _column(
    types: Types,
    name: str,
    declared: str,
    not_null: bool,
    expression: str | None,
    collation: str | None,
    generated: str,
    identity: str,
    comment: str | None,
    not_null_name: str | None,
    inputs: list[str] | None,
    tuning: list[str],
) -> Column:
    datatype = types.datatype(declared)
    is_serial = not generated and _NEXT_VALUE.fullmatch(expression or "")
    return Column(
        name,
        declared,
        datatype.kind,
        not_null=not_null,
        default=None if generated else _IDENTITY_CLAUSES.get(identity, expression),
        collation=collation,
        generated=expression if generated else None,
        stored=generated == "s",
        comment=comment,
        datatype=datatype,
        identity=Identity.SEQUENCE if is_serial else _IDENTITIES.get(identity),
        inputs=tuple(inputs or ()),
        not_null_name=not_null_name,
        tuning=tuple(tuning),
    )


def _index(
    name: str,
    unique: bool,
    where: str | None,
    text: str,
    numbers: list[int],
    key_count: int,
    names: list[str],
    used: list[int],
    comment: str | None,
    is_valid: bool,
) -> Index:
    return Index(
        name,
        terms=tuple(map(lexing.span, lexing.first_list(lexing.tokenize(text)))),
        columns=tuple(names[number - 1] if number else None for number in numbers[:key_count]),
        mentions=tuple(dict.fromkeys(names[number - 1] for number in [*numbers, *sorted(used)] if number > 0)),
        unique=unique,
        where=where,
        sql=text,
        comment=comment,
        is_valid=is_valid,
    )
