"""What a migration must know of a table beyond the shared schema. PostgreSQL itself writes the SQL for most of it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from itertools import starmap
from typing import TYPE_CHECKING

from unjoin import sql
from unjoin.schema import TableName

if TYPE_CHECKING:
    from unjoin.engines.base import Row
    from unjoin.engines.postgresql.engine import PostgresqlEngine

_TABLE = """
SELECT oid::regclass::text, relowner::regrole::text, relpersistence = 'u',
  coalesce(' USING ' || (SELECT quote_ident(amname) FROM pg_am WHERE oid = relam AND amname <> 'heap'), '')
  || coalesce(' WITH (' || nullif(array_to_string(reloptions || ARRAY(
       SELECT 'toast.' || unnest(toast.reloptions) FROM pg_class toast WHERE toast.oid = c.reltoastrelid), ', '), '')
     || ')', '')
  || coalesce(' TABLESPACE ' || (SELECT quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace), ''),
  ARRAY(SELECT privilege_type FROM aclexplode(acldefault('r', relowner)) WHERE relacl IS NOT NULL
        EXCEPT SELECT privilege_type FROM aclexplode(nullif(relacl, '{{}}')) WHERE grantee = relowner ORDER BY 1),
  ARRAY(SELECT DISTINCT other::regclass::text FROM pg_constraint, unnest(ARRAY[conrelid, confrelid]) other
        WHERE contype = 'f' AND c.oid IN (conrelid, confrelid) AND has_table_privilege(relowner, other, 'UPDATE'))
FROM pg_class c WHERE oid = {table}
"""
_GRANTS = """
SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role, attname, is_grantable,
  array_agg(DISTINCT privilege_type ORDER BY privilege_type)
FROM pg_class c, LATERAL (
    SELECT NULL::text, relacl
    UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid AND NOT attisdropped
  ) acls (attname, acl), aclexplode(nullif(acl, '{{}}'))
WHERE c.oid = {table} AND (grantee <> relowner OR attname IS NOT NULL)
GROUP BY 1, 2, 3 ORDER BY 1, 2 NULLS FIRST, 3
"""
_CONSTRAINTS = """
SELECT k.conname, k.contype, pg_get_constraintdef(k.oid), c.relname,
  CASE WHEN n.nspname = current_schema() THEN '' ELSE n.nspname END, k.confrelid = {table},
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = k.conrelid AND attnum > 0 AND attnum IN (
    SELECT refobjsubid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = k.conrelid
      AND deptype = 'a' AND (objid = k.oid OR objid = k.conindid AND k.contype <> 'f')) ORDER BY attnum),
  obj_description(k.oid, 'pg_constraint')
FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE {table} IN (k.conrelid, k.confrelid) AND k.contype IN ('p', 'u', 'c', 'f', 'x') AND k.conparentid = 0
ORDER BY n.nspname, c.relname, k.conname
"""
_SEQUENCES = """
SELECT a.attname, s.seqrelid::regclass::text, c.relname, a.attidentity,
  format('START WITH %s INCREMENT BY %s MINVALUE %s MAXVALUE %s CACHE %s%s',
    seqstart, seqincrement, seqmin, seqmax, seqcache, CASE WHEN seqcycle THEN ' CYCLE' END),
  obj_description(s.seqrelid, 'pg_class')
FROM pg_depend d JOIN pg_sequence s ON s.seqrelid = d.objid JOIN pg_class c ON c.oid = s.seqrelid
  JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid
WHERE d.classid = 'pg_class'::regclass AND d.refclassid = 'pg_class'::regclass AND d.refobjid = {table}
ORDER BY a.attnum, 2
"""
_VIEWS = """
SELECT c.oid::regclass::text, c.relnamespace::regnamespace::text,
  format(E'CREATE OR REPLACE VIEW %s%s AS\\n%s', c.oid::regclass,
    ' WITH (' || array_to_string(c.reloptions, ', ') || ')', pg_get_viewdef(c.oid, true))
FROM pg_class c WHERE relkind = 'v' AND relpersistence <> 't' AND oid IN (
  SELECT ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid AND classid = 'pg_rewrite'::regclass
  WHERE refclassid = 'pg_class'::regclass AND refobjid = {table} AND rulename = '_RETURN')
ORDER BY 1
"""
_TRIGGERS = """
SELECT t.tgname, t.tgtype & 1 = 1, t.tgtype & 2 = 2,
  t.tgtype & 32 = 32 OR t.tgoldtable IS NOT NULL OR t.tgnewtable IS NOT NULL OR t.tgtype & 1 = 0 AND t.tgenabled <> 'O',
  t.tgattr::text <> '', l.lanname, p.prosrc, encode(t.tgargs, 'escape')
FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang
WHERE t.tgrelid = {table} AND NOT t.tgisinternal
"""
# Each row: the kind and name of an object, and the two halves of a statement between which its table's name goes.
_SETTINGS = """
SELECT * FROM (
  SELECT 'column', attname::text, 'ALTER TABLE ', format(' ALTER %I ', attname) || unnest(ARRAY[
    'SET STATISTICS ' || nullif(attstattarget, -1),
    'SET (' || array_to_string(attoptions, ', ') || ')',
    'SET STORAGE ' || CASE nullif(attstorage, typstorage)
      WHEN 'p' THEN 'PLAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'm' THEN 'MAIN' WHEN 'x' THEN 'EXTENDED' END,
    'SET COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END])
  FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = {table} AND attnum > 0
  UNION ALL
  SELECT 'index', relname, 'ALTER TABLE ', unnest(ARRAY[
    CASE WHEN indisclustered THEN format(' CLUSTER ON %I', relname) END,
    CASE WHEN indisreplident THEN format(' REPLICA IDENTITY USING INDEX %I', relname) END])
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = {table}
  UNION ALL
  SELECT 'index', relname, unnest(ARRAY[
    format('COMMENT ON INDEX %s IS ', indexrelid::regclass) || quote_literal(obj_description(indexrelid, 'pg_class')),
    format('ALTER INDEX %s SET TABLESPACE ', indexrelid::regclass)
      || (SELECT quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace),
    (SELECT format('ALTER INDEX %s SET (', indexrelid::regclass) || array_to_string(reloptions, ', ') || ')'
     FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u'))]), NULL
  FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid = {table}
  UNION ALL
  SELECT 'trigger', tgname, 'ALTER TABLE ',
    CASE tgenabled WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' ELSE ' ENABLE ALWAYS' END
      || format(' TRIGGER %I', tgname)
  FROM pg_trigger WHERE tgrelid = {table} AND NOT tgisinternal AND tgenabled <> 'O'
  UNION ALL
  SELECT 'trigger', tgname, format('COMMENT ON TRIGGER %I ON ', tgname), format(' IS %L', description)
  FROM pg_trigger t JOIN pg_description ON objoid = t.oid AND classoid = 'pg_trigger'::regclass WHERE tgrelid = {table}
  UNION ALL
  SELECT 'table', '', 'ALTER TABLE ', ' REPLICA IDENTITY ' || CASE relreplident WHEN 'f' THEN 'FULL' ELSE 'NOTHING' END
  FROM pg_class WHERE oid = {table} AND relreplident IN ('f', 'n')
) settings (kind, name, before, after)
WHERE before IS NOT NULL AND (after IS NOT NULL OR before <> 'ALTER TABLE ') ORDER BY 1, 2, 3, 4
"""
# Whatever depends on the table, its row type or its constraints, and is not something that we carry.
_OBSTACLES = """
WITH RECURSIVE above (oid) AS (
  SELECT {table}::oid
  UNION SELECT ev_class FROM above JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = above.oid
    JOIN pg_rewrite r ON classid = 'pg_rewrite'::regclass AND objid = r.oid
), own (classid, objid) AS (
  SELECT 'pg_class'::regclass::oid, {table}::oid
  UNION ALL SELECT 'pg_type'::regclass, unnest(ARRAY[oid, typarray]) FROM pg_type
    WHERE oid = (SELECT reltype FROM pg_class WHERE oid = {table})
  UNION ALL SELECT 'pg_constraint'::regclass, oid FROM pg_constraint WHERE conrelid = {table}
  UNION ALL SELECT classid, objid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    WHERE refclassid = 'pg_class'::regclass AND refobjid = {table} AND deptype = 'i'
), dependents AS (
  SELECT d.*, r.rulename = '_RETURN' AS is_view, r.ev_class
  FROM own JOIN pg_depend d ON (d.refclassid, d.refobjid) = (own.classid, own.objid)
    LEFT JOIN pg_rewrite r ON (d.classid, d.objid) = ('pg_rewrite'::regclass, r.oid)
  WHERE d.deptype <> 'i'
)
SELECT o.type, CASE WHEN objsubid = 0 AND o.name IS NOT NULL THEN o.name ELSE o.identity END COLLATE "C", CASE
    WHEN o.type <> 'view' THEN 'cannot be carried over'
    WHEN refclassid = 'pg_constraint'::regclass THEN 'relies on the primary key in its GROUP BY'
    ELSE 'needs a real table: it uses a system column or the row type' END
FROM dependents d LEFT JOIN pg_class c ON c.oid = CASE WHEN classid = 'pg_class'::regclass THEN objid ELSE ev_class END,
  pg_identify_object(CASE WHEN is_view THEN 'pg_class'::regclass ELSE classid END,
    CASE WHEN is_view THEN ev_class ELSE objid END, objsubid) o
WHERE (refobjid = {table} AND refobjsubid >= 0 AND (
  is_view AND c.relkind = 'v'
  OR classid = 'pg_class'::regclass AND (c.relkind IN ('i', 'I', 'S') OR objid = refobjid
    OR objid IN (SELECT inhrelid FROM pg_inherits))
  OR classid = 'pg_attrdef'::regclass AND objid IN (SELECT oid FROM pg_attrdef WHERE adrelid = {table})
  OR classid = 'pg_trigger'::regclass AND objid IN (SELECT oid FROM pg_trigger WHERE tgrelid = {table})
  OR classid = 'pg_publication_rel'::regclass
  OR classid = 'pg_constraint'::regclass AND objid IN (
    SELECT oid FROM pg_constraint WHERE {table} IN (conrelid, confrelid) OR contype = 't'))) IS NOT TRUE
UNION
-- Over a view with INSTEAD OF triggers, PostgreSQL drops such a view's own condition from an UPDATE or a DELETE.
SELECT 'view', relname, 'is an updatable security barrier, which would let writes reach the rows that it hides'
FROM above JOIN pg_class c USING (oid), pg_options_to_table(reloptions)
WHERE CASE option_name WHEN 'security_barrier' THEN option_value::boolean END
  AND pg_relation_is_updatable(c.oid, true) <> 0 AND NOT relhastriggers
UNION
SELECT kind, name, 'cannot be carried over' FROM pg_class c, LATERAL (
  SELECT 'row-level', 'security' WHERE relrowsecurity OR relforcerowsecurity
  UNION ALL SELECT 'partitioning by', pg_get_partkeydef(c.oid) WHERE relkind = 'p'
  UNION ALL SELECT CASE WHEN relispartition THEN 'being a partition of' ELSE 'inheritance from' END,
    inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid
  UNION ALL SELECT 'inheritance by', inhrelid::regclass::text FROM pg_inherits WHERE inhparent = c.oid AND relkind = 'r'
  UNION ALL SELECT 'being of the type', reloftype::regtype::text WHERE reloftype <> 0
  UNION ALL SELECT 'membership of the extension', extname FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
    WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e'
  UNION ALL SELECT 'security label', label FROM pg_seclabel WHERE (classoid, objoid) = (c.tableoid, c.oid)
  UNION ALL SELECT 'subscription', subname FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid
    WHERE srrelid = c.oid
  UNION ALL SELECT 'publication', pubname FROM pg_publication_tables
    WHERE format('%I.%I', schemaname, tablename) = format('%s.%I', relnamespace::regnamespace, relname)
  UNION ALL SELECT 'invalid index', indexrelid::regclass::text FROM pg_index WHERE indrelid = c.oid AND NOT indisvalid
) traits (kind, name) WHERE c.oid = {table}
ORDER BY 1, 2, 3
"""


@dataclass(frozen=True)
class Grant:
    role: str
    column: str | None
    is_grantable: bool
    privileges: list[str]


@dataclass(frozen=True)
class Constraint:
    name: str
    type: str
    """As in pg_constraint: p, u, c, f or x."""
    definition: str
    table: TableName
    is_inbound: bool
    columns: tuple[str, ...]
    """All that it needs of its own table, INCLUDE columns too."""
    comment: str | None


@dataclass(frozen=True)
class Sequence:
    column: str
    reference: str
    """Its name as SQL."""
    name: str
    identity: str
    """`a` for GENERATED ALWAYS, `d` for BY DEFAULT, and empty for a serial column."""
    options: str
    comment: str | None

    @property
    def is_always(self) -> bool:
        return self.identity == "a"


@dataclass(frozen=True)
class View:
    name: str
    schema: str
    replacement: str
    """Binds it to whatever now has the table's name, keeping its own grants, triggers and dependents."""


@dataclass(frozen=True)
class TriggerFunction:
    is_for_each_row: bool
    is_before: bool
    needs_table: bool
    """It fires on TRUNCATE, has transition tables, or is a statement trigger that is not simply enabled."""
    watches_columns: bool
    language: str
    source: str
    arguments: str


@dataclass(frozen=True)
class Setting:
    kind: str
    name: str
    before: str
    after: str | None

    def on(self, table: str) -> str:
        return self.before if self.after is None else self.before + table + self.after


@dataclass(frozen=True)
class Definition:
    reference: str
    """Its name as SQL, spelt as in `neighbours`."""
    owner: str
    is_unlogged: bool
    storage: str
    """The clauses that end its CREATE TABLE."""
    forgone: list[str]
    """The privileges that its owner has given up."""
    neighbours: list[str]
    """The tables at both ends of its foreign keys, inbound or outbound, that its owner may lock."""
    grants: tuple[Grant, ...]
    constraints: tuple[Constraint, ...]
    """Its own, and the foreign keys that point at it."""
    sequences: tuple[Sequence, ...]
    views: tuple[View, ...]
    triggers: dict[str, TriggerFunction]
    settings: tuple[Setting, ...]
    obstacles: tuple[Row, ...]
    """The kind, the name and the trouble of each."""

    def identities(self, columns: Collection[str]) -> list[Sequence]:
        """The sequences of the identity columns among some."""
        return [sequence for sequence in self.sequences if sequence.identity and sequence.column in columns]


def regclass(engine: PostgresqlEngine, name: TableName | str) -> str:
    """A table's oid, as SQL. Text is taken as the name already written in SQL."""
    reference = name if isinstance(name, str) else engine.quoted(name)
    return f"{engine.render(sql.literal(reference))}::regclass"


def grants_on(engine: PostgresqlEngine, name: TableName | str) -> tuple[Grant, ...]:
    [grants] = engine.look_up(_GRANTS.format(table=regclass(engine, name)))
    return tuple(starmap(Grant, grants))


def define(engine: PostgresqlEngine, name: TableName) -> Definition:
    oid = regclass(engine, name)
    queries = (_TABLE, _GRANTS, _CONSTRAINTS, _SEQUENCES, _VIEWS, _TRIGGERS, _SETTINGS, _OBSTACLES)
    found = engine.look_up(*(query.format(table=oid) for query in queries))
    [(reference, owner, is_unlogged, storage, forgone, neighbours)] = found[0]
    grants, constraints, sequences, views, triggers, settings, obstacles = found[1:]
    return Definition(
        reference,
        owner,
        is_unlogged,
        storage,
        forgone,
        neighbours,
        tuple(starmap(Grant, grants)),
        tuple(
            Constraint(own, kind, text, TableName(table, schema), is_inbound, tuple(columns), comment)
            for own, kind, text, table, schema, is_inbound, columns, comment in constraints
        ),
        tuple(starmap(Sequence, sequences)),
        tuple(starmap(View, views)),
        {trigger: TriggerFunction(*rest) for trigger, *rest in triggers},
        tuple(starmap(Setting, settings)),
        tuple(obstacles),
    )
