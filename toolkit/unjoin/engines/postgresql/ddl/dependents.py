"""What depends on a table in ways of PostgreSQL's own."""

import re
from collections.abc import Iterator, Sequence

from unjoin.engines import lexing
from unjoin.engines.ddl import dependents, rewriting
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.dialect import Tables
from unjoin.engines.lexing import Token
from unjoin.engines.postgresql.engine import PostgresqlEngine
from unjoin.schema import Identity, Table, TableName, Trigger
from unjoin.schema.lineage import Carried, Fate, Lineage, blocking
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

# Whatever depends on some columns, on whole rows or their type, or on a table that goes, and is not carried along.
_DEPENDENTS = """
WITH lost AS (
  SELECT d.*, r.rulename, v.relkind, v.oid AS reader, v.relnamespace, v.reloptions
  FROM pg_depend d LEFT JOIN pg_rewrite r ON (classid, objid) = (r.tableoid, r.oid)
    LEFT JOIN pg_class v ON v.oid = ev_class
  WHERE deptype <> 'i' AND (refclassid = 'pg_class'::regclass AND refobjid = {table} AND ({whole} OR refobjsubid IN (
      SELECT attnum FROM pg_attribute WHERE attrelid = {table} AND attname = ANY ({columns})))
    OR refclassid = 'pg_class'::regclass AND refobjid = {table} AND r.ev_action::text LIKE (
      SELECT '%:varattno 0 :vartype ' || reltype || ' %' FROM pg_class WHERE oid = {table})
    OR refclassid = 'pg_type'::regclass AND refobjid IN (
      SELECT unnest(ARRAY[oid, typarray]) FROM pg_type WHERE typrelid = {table}))
)
SELECT DISTINCT o.type, coalesce(CASE WHEN objsubid = 0 THEN o.name END, o.identity) COLLATE "C",
  CASE WHEN relkind IS DISTINCT FROM 'v' OR rulename <> '_RETURN' OR refclassid <> 'pg_class'::regclass
    THEN 'cannot be carried over'
  WHEN EXISTS (SELECT FROM pg_depend u WHERE (u.classid, u.objid) = (lost.classid, lost.objid) AND (
    u.refobjid = {table} AND u.refobjsubid < 0
    OR u.refobjid IN (SELECT oid FROM pg_constraint WHERE conrelid = {table})))
    THEN 'needs a real table: it uses a system column, or the primary key in its GROUP BY'
  WHEN pg_get_viewdef(reader) ~ '\\m(TABLESAMPLE|FOR (NO KEY |KEY )?(UPDATE|SHARE))\\M'
    THEN 'samples or locks rows, which needs a real table'
  WHEN (SELECT relrowsecurity FROM pg_class WHERE oid = {table}) AND NOT EXISTS (
    SELECT FROM pg_options_to_table(reloptions)
    WHERE CASE option_name WHEN 'security_invoker' THEN option_value::bool END)
    THEN 'reads with its owner''s rights, which the flat view over row-level security would not keep' END
FROM lost, pg_identify_object(CASE rulename WHEN '_RETURN' THEN 'pg_class'::regclass ELSE classid END,
  CASE rulename WHEN '_RETURN' THEN reader ELSE objid END, objsubid) o
WHERE o.type NOT IN ('index', 'sequence', 'trigger', 'table column', 'default value', 'table constraint', 'table')
  OR o.type = 'table column' AND objid <> {table}
  OR o.type = 'default value' AND objid NOT IN (SELECT oid FROM pg_attrdef WHERE adrelid = {table})
  OR o.type = 'table constraint' AND objid IN (SELECT oid FROM pg_constraint WHERE contype = 'x'
    OR contype IN ('p', 'u') AND pg_get_constraintdef(oid) ~ ' INCLUDE \\(')
ORDER BY 1, 2
"""
_TRAITS = """
SELECT kind, name FROM pg_class c, LATERAL (
  SELECT 'forced row-level', 'security' WHERE relforcerowsecurity AND {moves}
  UNION ALL SELECT 'row-level', 'security' WHERE relrowsecurity AND {whole}
  UNION ALL SELECT 'partitioning by', pg_get_partkeydef(c.oid) WHERE relkind = 'p'
  UNION ALL SELECT CASE WHEN relispartition THEN 'being a partition of' ELSE 'inheritance from' END,
    inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid
  UNION ALL SELECT 'inheritance by', inhrelid::regclass::text FROM pg_inherits WHERE inhparent = c.oid AND relkind = 'r'
  UNION ALL SELECT 'being of the type', reloftype::regtype::text WHERE reloftype <> 0 AND {moves}
  UNION ALL SELECT 'membership of the extension', extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
  UNION ALL SELECT 'security label', label FROM pg_seclabel WHERE (classoid, objoid) = (c.tableoid, c.oid) AND {moves}
  UNION ALL SELECT 'subscription', (pg_identify_object('pg_subscription'::regclass, srsubid, 0)).identity
    FROM pg_subscription_rel WHERE srrelid = c.oid AND {moves}
  UNION ALL SELECT 'publication', pubname FROM pg_publication_tables
    WHERE format('%I.%I', schemaname, tablename) = format('%s.%I', relnamespace::regnamespace, relname) AND {moves}
) traits (kind, name) WHERE c.oid = {table} ORDER BY 1, 2
"""
LETS_WRITE = "relrowsecurity AND polpermissive AND polcmd IN ('*', 'a', 'w')"
_WRITE_POLICIES = f"""
SELECT polname FROM pg_policy JOIN pg_class c ON c.oid = polrelid WHERE {LETS_WRITE} AND polrelid = {{table}} ORDER BY 1
"""
_TRIGGER = """
SELECT t.tgtype & 1 = 1, t.tgtype & 16 > 0, l.lanname, p.prosrc, encode(t.tgargs, 'escape'),
  ARRAY(SELECT attname::text FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE (classid, objid, refobjid) = (t.tableoid, t.oid, t.tgrelid)), coalesce(t.tgoldtable, t.tgnewtable) IS NOT NULL
FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang
WHERE t.tgrelid = {table} AND t.tgname = {name}
"""
_ROUTINES = """
SELECT oid::regprocedure::text, prosrc FROM pg_proc WHERE pronamespace <> 'pg_catalog'::regnamespace
  AND proname NOT LIKE 'unjoin\\_%' AND strpos(lower(prosrc), lower({name})) > 0 ORDER BY 1
"""
_TAKE_COLUMN_NAMES = re.compile(r"tsvector_update_trigger_by(id|column)|moddatetime|suppress_redundant_updates_trigger")
_RETURN = re.compile(r"(?i)\bRETURN\s+(NEW|OLD|COALESCE\s*\(\s*(NEW|OLD)\s*,\s*(NEW|OLD)\s*\))\s*;")
_WHOLE_ROW = ("NEW", "OLD")


def _look_up(ddl: Ddl, query: str, table: TableName, **values: object) -> list[tuple[object, ...]]:
    assert isinstance(ddl.engine, PostgresqlEngine)
    return ddl.engine.look_up(query.format(table=f"{ddl.literal(ddl.table_name(table))}::regclass", **values))[0]


def obstacles(ddl: Ddl, table: TableName, *, moves: bool, is_whole: bool = False) -> Iterator[Carried]:
    for kind, name in _look_up(ddl, _TRAITS, table, moves=moves, whole=is_whole):
        yield blocking(str(kind), name, "cannot be carried over")


def carry(ddl: Ddl, tables: Tables, lineage: Lineage) -> Iterator[Carried]:
    """Views are rebound when the script runs, so the catalog needs no change."""
    source, is_whole = lineage.source, lineage.main is None
    yield from obstacles(ddl, source.name, moves=True, is_whole=is_whole)
    columns = f"ARRAY[{', '.join(map(ddl.literal, lineage.moved))}]::name[]"
    for kind, name, why in _look_up(ddl, _DEPENDENTS, source.name, columns=columns, whole=is_whole):
        view = next((t for t in tables.values() if t.type == "view" and t.name.name == name), None)
        if not why and view and (lost := [column for column in lineage.dropped if ddl.mentions(view.sql, column)]):
            why = f"uses {listed(lost)}, which would be dropped"
        yield blocking(str(kind), name, str(why)) if why else Carried("view", str(name), Fate.KEPT, lineage.flat.name)
    for (name,) in () if is_whole else _look_up(ddl, _WRITE_POLICIES, source.name):
        yield blocking("policy", name, "lets a role write a row that refers to a hidden entity, and so read that")
    for column in map(source.column, lineage.moved):
        if column.identity in (Identity.ALWAYS, Identity.BY_DEFAULT) and not is_whole:
            yield blocking("identity column", column.name, "would lose its sequence")
    for trigger in source.triggers:
        if is_whole:
            yield blocking("trigger", trigger.name, "would have no table to fire on")
        elif gone := [name for name in pinned(ddl, source, trigger) if name in lineage.moved]:
            yield blocking("trigger", trigger.name, f"needs {listed(gone, 6)} to stay in the table where it fires")
        else:
            yield Carried("trigger", trigger.name, Fate.KEPT)
    yield from _routines(ddl, lineage)


def pinned(ddl: Ddl, table: Table, trigger: Trigger) -> Columns:
    """Those that a trigger's definition and function name. All of them, if it uses a whole row or cannot be read."""
    [found] = _look_up(ddl, _TRIGGER, table.name, name=ddl.literal(trigger.name))
    is_for_each_row, _, language, source, arguments, declared, has_transition = found
    assert isinstance(declared, list)
    named = {name.lower() for name in declared} | set(str(arguments).lower().split("\\000"))
    if language == "plpgsql":
        body = lexing.tokenize(_RETURN.sub(";", str(source)))
        named.update(_fields(body) if is_for_each_row else ())
        named.update(token.name.lower() for level in rewriting.levels(body) for token in level if has_transition)
    elif not _TAKE_COLUMN_NAMES.fullmatch(str(source)):
        named.add("*")
    return tuple(name for name in table.column_names if "*" in named or name.lower() in named)


def _fields(tokens: Sequence[Token]) -> Iterator[str]:
    for level in rewriting.levels(tokens):
        for position, token in enumerate(level):
            if token.kind in ("word", "quoted") and token.name.upper() in _WHOLE_ROW:
                is_field = rewriting.keyword_at(level, position + 1) == "." and position + 2 < len(level)
                yield level[position + 2].name.lower() if is_field else "*"


def _routines(ddl: Ddl, lineage: Lineage) -> Iterator[Carried]:
    """PostgreSQL does not record what a function's body uses, so its text is read. None can be rewritten safely."""
    name = lineage.source.name
    for routine, body in _look_up(ddl, _ROUTINES, name, name=ddl.literal(name.name)):
        try:
            statements = lexing.split(lexing.tokenize(str(body)), ";")
            if any(any(dependents.retargeted(statement, lineage, ddl.quote)) for statement in statements):
                raise dependents.Unmovable(f"needs {name} as it is now")
        except dependents.Unmovable as why:
            yield blocking("function", routine, f"{why}; rewrite or drop it first")
