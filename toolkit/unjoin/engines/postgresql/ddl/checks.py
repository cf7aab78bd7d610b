"""The check that a schema is one that a script was written for: a routine, and what a script passes to it."""

import re
from collections.abc import Iterable, Iterator

from unjoin import sql
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.drift import LACKS, UNPLANNED
from unjoin.engines.ddl.script import SIGNATURE
from unjoin.engines.postgresql.ddl.dependents import LETS_WRITE
from unjoin.schema import TableName
from unjoin.schema.lineage import OWN_TRIGGER
from unjoin.sql.operations import Expect, Expected, Refuse

# PostgreSQL drops a column that a trigger's function reads from its row, and every write then fails.
_FIELD = r'\m(new|old)\."?', r"(?!\w)"
_BEFORE, _AFTER = (each.replace("\\", "\\\\") for each in _FIELD)
_TRIGGERS = f"pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal AND tgname !~ '^{OWN_TRIGGER}'"
# So it does one that the function reads from the table: bare, or after the table's name or alias.
_READ = '[^[:alnum:]_.]"?((%s|%s)"?[.]"?)?%s[[:>:]]'
_WORD = "regexp_replace({}, '[^[:alnum:]_]', '.', 'g')"

# `lost` has the columns that a script drops, or their whole tables, and `known` what is planned to go with them. A
# table that is `gone` may have no other columns, one that is `split` no policy for writes, and none its `gains` yet.
EXPECT = rf"""CREATE OR REPLACE PROCEDURE pg_temp.expect(tables text[], planned text[], remedy text, lost text[] = NULL,
  known text[] = '{{}}', gone text[] = NULL, split text[] = NULL, gains text[] = NULL) LANGUAGE plpgsql AS $$
DECLARE problem text := (WITH a AS (
    SELECT *, relname || '.' || attname AS name, ARRAY[t, t || '.' || attname] && lost AS is_lost
    FROM unnest(tables) t, pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 WHERE c.oid = to_regclass(t)
  ), facts (fact, matters) AS (
    SELECT concat('column ', name, ' ', format_type(atttypid, atttypmod),
      ' COLLATE ' || nullif(nullif(attcollation, 0), 100)::regcollation), t = ANY (gone) FROM a WHERE NOT attisdropped
    UNION SELECT 'NOT NULL on ' || name, is_lost OR t || '.' || attname = ANY (gains) FROM a WHERE attnotnull
    UNION SELECT 'default on ' || name, is_lost FROM a WHERE atthasdef
    UNION SELECT coalesce('constraint ' || conname, type || ' ' || object_names[2]),
      is_lost OR t || '.' || conname = ANY (gains) FROM a JOIN pg_depend ON (refobjid, refobjsubid) = (attrelid, attnum)
      LEFT JOIN pg_constraint k ON k.oid = objid, pg_identify_object_as_address(classid, objid, 0)
      WHERE deptype = 'a' AND (type IN ('index', 'statistics object') OR contype <> 'n')
    UNION SELECT 'trigger ' || tgname, t = ANY (lost) OR is_lost
      AND prosrc ~* (E'{_BEFORE}' || regexp_replace(attname, E'\\W', E'\\\\\\&', 'g') || E'{_AFTER}')
      FROM a, {_TRIGGERS} AND tgrelid = a.oid
    UNION SELECT 'trigger ' || tgname, prosrc ~* format('{_READ}', r,
      coalesce(substring(prosrc, '(?i)' || r || '"? +(?:as +)?([[:alnum:]_]+)'), r),
      {_WORD.format("attname")}) FROM a, {_WORD.format("relname")} r,
      {_TRIGGERS} AND t || '.' || attname = ANY (lost) AND prosrc ~* ('[[:<:]]' || r || '[[:>:]]')
    UNION SELECT 'policy ' || polname, t = ANY (split) FROM a JOIN pg_policy ON polrelid = attrelid
      WHERE {LETS_WRITE})
  SELECT string_agg(DISTINCT coalesce('{LACKS}' || p, '{UNPLANNED}' || fact), ', and ')
  FROM facts FULL JOIN unnest(planned) p ON p = fact WHERE fact IS NULL OR matters AND fact <> ALL (planned || known));
BEGIN IF problem IS NOT NULL THEN RAISE '{SIGNATURE}the database %; %', problem, remedy; END IF; END $$"""


def arguments(ddl: Ddl, expect: Expect) -> str:
    """Those of `EXPECT`."""

    def array(items: Iterable[str]) -> str:
        listed = ", ".join(map(ddl.literal, dict.fromkeys(items)))
        return f"ARRAY[{listed}]" if listed else "'{}'"

    tables = [(ddl.table_name(each.table.name), each) for each in expect.tables]
    planned = (
        f"column {each.table.name.name}.{c.name} {c.type}{f' COLLATE {c.collation}' * bool(c.collation)}"
        for each in expect.tables
        for c in map(each.table.column, each.columns)
    )
    optional = {
        "lost": [name if each.is_replaced else f"{name}.{column}" for name, each in tables for column in each.lost],
        "known": [fact for each in expect.tables if each.lost for fact in _known(ddl, each)],
        "gone": [name for name, each in tables if each.is_gone and each.columns],
        "split": [name for name, each in tables if each.table.name in expect.split],
        "gains": [f"{name}.{gain.name}" for name, each in tables for gain in each.gains],
    }
    named = [f"{name} => {array(items)}" for name, items in optional.items() if items]
    if optional["gains"]:  # a second run finds what the first has added
        work = ddl.literal(ddl.table_name(ddl.work_table))
        named[-1] = f"gains => CASE WHEN to_regclass({work}) IS NULL THEN {array(optional['gains'])} END"
    return ", ".join([array(name for name, _ in tables), array(planned), ddl.literal(expect.remedy), *named])


def indexes(ddl: Ddl, expect: Expect) -> Iterator[Refuse]:
    """That the indexes which a script relies on are there, whole, and as they were planned on."""
    for table, index in ((each.table, index) for each in expect.tables for index in each.indexes):
        oid = f"to_regclass({ddl.literal(ddl.table_name(TableName(index.name, table.name.schema)))})"
        found = "(indisunique AND indisvalid, indisvalid, substring(pg_get_indexdef(indexrelid) FROM ' USING (.*)'))"
        planned = f"({index.unique}, {index.is_valid}, {ddl.literal(index.sql.partition(' USING ')[2])})"
        lacking = f"SELECT WHERE NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = {oid} AND {found} = {planned})"
        yield Refuse(sql.verbatim(lacking), f"the database {LACKS}index {index.name}; {expect.remedy}")


def _known(ddl: Ddl, expected: Expected) -> Iterator[str]:
    table, lost = expected.table, set(expected.lost)
    yield from (f"index {index.name}" for index in table.indexes if lost.intersection(index.mentions))
    yield from (f"constraint {each.name}" for each in table.constraints if lost.intersection(each.columns))
    for column in map(table.column, expected.lost):
        traits = {"NOT NULL": column.not_null, "default": column.default or column.generated}
        yield from (f"{trait} on {table.name.name}.{column.name}" for trait, is_set in traits.items() if is_set)
    if not expected.is_replaced:  # one that did not block the plan has the name only in a comment or a string
        field = ddl.literal(f"({'|'.join(map(re.escape, expected.lost))})".join(_FIELD))
        uses = f"tgrelid = to_regclass({ddl.literal(ddl.table_name(table.name))}) AND prosrc ~* {field}"
        uses = f"({uses} OR strpos(lower(prosrc), lower({ddl.literal(table.name.name)})) > 0)"
        found = ddl.engine.query(f"SELECT tgname FROM {_TRIGGERS} AND {uses} ORDER BY 1")
        yield from (f"trigger {name}" for (name,) in found)
