"""A script that changes everything or nothing, whichever client runs it, and the checks that open it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.script import SIGNATURE, Action, Guard, Script, Step, commented, headed, terminated
from unjoin.engines.postgresql.connection import SETTINGS
from unjoin.engines.postgresql.ddl.conditions import for_all_rows
from unjoin.schema import TableName
from unjoin.text import printable

if TYPE_CHECKING:
    from unjoin.engines.postgresql.ddl import PostgresqlDdl

LOCK_TIMEOUT = "10s"

_ABOUT = (
    "All the work is one DO statement, so it changes nothing unless every check passes, even in a client that "
    "carries on after errors, such as psql with ON_ERROR_ROLLBACK."
)
# No oids and no column numbers, so that a restored dump has the same digest. Nor the casts to text and the output
# names that PostgreSQL writes differently once it has read its own words back. Each catalog is reached by its index
# and not by a join, which the script's settings would turn into a scan for each table.
_DIGEST = r"""(SELECT md5(string_agg(format('%s %s', c.relname, fact), ';' ORDER BY c.relname, fact COLLATE "C"))
FROM pg_class c, LATERAL (
  WITH dependents AS (SELECT DISTINCT classid, objid, objsubid, deptype
    FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = c.oid)
  SELECT concat_ws(' ', relkind, relowner::regrole, relpersistence, reloptions, relreplident, reloftype::regtype,
    relrowsecurity, relforcerowsecurity, obj_description(c.oid, 'pg_class'))
  UNION SELECT concat_ws(' ', grantee::regrole, privilege_type, is_grantable)
    FROM aclexplode(nullif(coalesce(relacl, acldefault('r', relowner)), '{{}}'))
  UNION SELECT concat_ws(' ', row_number() OVER (ORDER BY attnum), attname, format_type(atttypid, atttypmod),
      attnotnull, attcollation::regcollation, attidentity, attgenerated, attstorage, attcompression, attstattarget,
      attoptions, col_description(c.oid, attnum), ARRAY(SELECT DISTINCT concat(grantee::regrole, privilege_type,
      is_grantable) FROM aclexplode(nullif(attacl, '{{}}')) ORDER BY 1))
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
  UNION SELECT concat_ws(' ', type, identity)
    FROM dependents, pg_identify_object(classid, objid, objsubid) WHERE deptype <> 'i'
  UNION SELECT regexp_replace(definition, '::text(\[\])?| AS \w+', '', 'g') FROM (
    SELECT pg_get_expr(adbin, adrelid, true) || attname
      FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum) WHERE adrelid = c.oid
    UNION SELECT concat(conname, pg_get_constraintdef(oid, true), obj_description(oid, 'pg_constraint'))
      FROM pg_constraint WHERE c.oid IN (conrelid, confrelid)
    UNION SELECT concat(pg_get_indexdef(indexrelid, 0, true), indisclustered, obj_description(indexrelid, 'pg_class'))
      FROM pg_index WHERE indrelid = c.oid
    UNION SELECT concat(pg_get_triggerdef(t.oid, true), tgenabled, (SELECT prosrc FROM pg_proc WHERE oid = tgfoid),
        obj_description(t.oid, 'pg_trigger'))
      FROM pg_trigger t WHERE tgrelid = c.oid AND NOT tgisinternal
    UNION SELECT (SELECT concat(pg_get_viewdef(ev_class, true), (SELECT reloptions FROM pg_class WHERE oid = ev_class))
        FROM pg_rewrite WHERE oid = objid)
      FROM dependents WHERE classid = 'pg_rewrite'::regclass
    UNION SELECT concat_ws(' ', seqrelid::regclass, seqincrement, seqmin, seqmax, seqcache, seqcycle)
      FROM pg_sequence WHERE seqrelid = ANY (ARRAY(SELECT objid FROM dependents WHERE classid = 'pg_class'::regclass))
    UNION SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid
    UNION SELECT pubname FROM pg_publication_tables WHERE tablename = c.relname
  ) definitions (definition)
) facts (fact)
WHERE c.oid IN ({}))"""


def touched(change: Change) -> list[TableName]:
    return [*(source.name for source in change.sources), *(table.name for table in change.new_tables)]


def digest(ddl: PostgresqlDdl, change: Change) -> str:
    """A query for the digest of the definitions of the tables that a change touches, and of their dependents."""
    return _DIGEST.format(", ".join(f"to_regclass({ddl.text(ddl.table_name(name))})" for name in touched(change)))


def locks(ddl: PostgresqlDdl, change: Change, more: Iterable[TableName] = ()) -> Iterator[Action]:
    """Everything that will be altered is locked at once: a lock taken later could deadlock with a waiting client."""
    definitions = [ddl.definition(source) for source in change.sources]
    views = {view.name: view for definition in definitions for view in definition.views}
    own = [ddl.table_name(name) for name in (*(source.name for source in change.sources), *more)]
    neighbours = {name for each in definitions for name in each.neighbours} - {each.reference for each in definitions}
    yield Guard(
        "current_setting('transaction_isolation') = 'read committed'",
        "this transaction could miss rows committed while it waits for its locks; run it at READ COMMITTED",
        "The rows must be read as they are once the locks are held.",
    )
    timeout = f"coalesce(nullif(current_setting('lock_timeout'), '0'), '{LOCK_TIMEOUT}')"
    statements = [
        f"PERFORM set_config('lock_timeout', {timeout}, true)",
        # LOCK on a view would lock all the tables that it reads. This changes nothing, and locks only the view.
        *(f"ALTER VIEW {view.name} SET SCHEMA {view.schema}" for view in views.values()),
        f"LOCK TABLE {', '.join([*own, *sorted(neighbours)])} IN ACCESS EXCLUSIVE MODE",
    ]
    comment = f"Lock the tables, their views and their neighbours, waiting at most lock_timeout or {LOCK_TIMEOUT}."
    yield from headed(comment, statements)


def dollar_quoted(tag: str, body: str) -> str:
    marks = (f"${tag}{number or ''}$" for number in itertools.count())
    mark = next(mark for mark in marks if mark not in body)
    return f"{mark}\n{body}\n{mark}"


def refusal(ddl: PostgresqlDdl, condition: str, message: str, code: str = "") -> str:
    errcode = f"ERRCODE = '{code}', " if code else ""
    return f"IF {condition} THEN\n  RAISE USING {errcode}MESSAGE = {ddl.text(printable(message))};\nEND IF"


def script(ddl: PostgresqlDdl, heading: str, actions: Sequence[Action]) -> Script:
    def written(action: Action) -> str:
        if isinstance(action, Step):
            text = ddl.render(action.statement)
        else:
            condition = action.condition if isinstance(action.condition, str) else for_all_rows(action.condition)
            text = refusal(ddl, f"({ddl.render(condition)}) IS NOT TRUE", SIGNATURE + action.failure)
        return ("\n" if action.comment else "") + terminated(text, action.comment)

    settings = {"client_encoding": "'UTF8'", **SETTINGS, "search_path": ddl.search_path}
    block = dollar_quoted("unjoin", "\n".join(["BEGIN", *map(written, actions), "\nEND"]))
    body = (
        *(f"SET LOCAL {name} = {value};" for name, value in settings.items()),
        f"{commented('Move the rows and prove the result.')}\nDO {block};",
    )
    return Script(f"{heading} {_ABOUT}", (), ("BEGIN ISOLATION LEVEL READ COMMITTED;",), body, ("COMMIT;",), ())
