"""A script that is safe in the duckdb shell, which carries on after an error, and the facts of a schema."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from unjoin.engines.ddl.drift import DETAIL, Facts, Functions
from unjoin.engines.ddl.script import FOR_SHELLS, SIGNATURE, Branch, Effect, Script, Step
from unjoin.engines.ddl.textual import TextualDdl
from unjoin.schema import Table
from unjoin.sql.operations import Expect, Expected
from unjoin.theory.dependencies import Columns

_CHECKS, _OBJECTS = "temp.unjoin_checks", "temp.unjoin_objects"
_ABOUT = "It is one transaction, even in a shell that carries on after an error. COMMIT reports success either way."
FUNCTIONS = Functions(
    "string_agg({}, ', and ')",
    f"split_part({{}}, '{DETAIL}', 1)",
    """translate({}, ' ";' || chr(9) || chr(10) || chr(13), '')""",
)
# Version 1 has no triggers, and no function that lists them.
_CATALOG = f"""\
CREATE OR REPLACE TEMP VIEW {_OBJECTS} AS SELECT *, schema_name || '.' || table_name AS owner FROM (
  SELECT 'table' AS kind, table_name AS name, * FROM duckdb_tables()
  UNION ALL BY NAME SELECT 'view' AS kind, view_name AS name, view_name AS table_name, * FROM duckdb_views()
  UNION ALL BY NAME SELECT 'index' AS kind, index_name AS name, * FROM duckdb_indexes()
  UNION ALL BY NAME SELECT 'trigger' AS kind, trigger_name AS name, * FROM query(
    if(version() LIKE 'v1.%', 'SELECT NULL::TEXT AS trigger_name LIMIT 0', 'FROM duckdb_triggers()'))
  UNION ALL BY NAME SELECT 'column' AS kind, concat_ws(' ', table_name || '.' || column_name, data_type,
    if(is_nullable, NULL, 'NOT NULL'), if(column_default <> 'NULL', 'with a default', NULL)) AS name, *
    FROM duckdb_columns()) WHERE database_name = current_database()"""


def check(problem: str) -> Step:
    """`problem` is a query for the message, or for NULL. error() is evaluated only in the outermost select list."""
    return Step(f"INSERT INTO {_CHECKS} SELECT error('{SIGNATURE}' || ({problem}))", effect=Effect.CHECK)


def script(heading: str, found: Iterable[Step | Branch]) -> Script:
    steps = [step for step in found if isinstance(step, Step)]
    checks = sum(step.effect is Effect.CHECK for step in steps)
    gate = check(f"\n  SELECT if(count(*) <> {checks}, 'a step failed, so all is rolled back', NULL) FROM {_CHECKS}")
    body = (
        Step(f"CREATE OR REPLACE TEMP TABLE {_CHECKS} (problem TEXT)"),
        Step(_CATALOG),
        *steps,
        Step(gate.text, f"Each check that passed has left a row, and none may be missing. {FOR_SHELLS}"),
        Step(f"DROP TABLE {_CHECKS}", is_brief=True),
        Step(f"DROP VIEW {_OBJECTS}", is_brief=True),
    )
    return Script(f"{heading} {_ABOUT}", (), (Step("BEGIN"),), body, (Step("COMMIT"),))


def result(ddl: TextualDdl, expect: Expect) -> Step:
    """The check that some tables have just the objects that a script was to leave."""
    present = [each.table for each in expect.tables if not each.is_gone]
    wanted = {f"{table.type} {table.name.name}" for table in present}
    wanted.update(f"index {index.name}" for table in present for index in table.indexes)
    wanted.update(f"trigger {trigger.name}" for table in present for trigger in table.triggers)
    found = "list_sort(coalesce(list(DISTINCT kind || ' ' || name), []))"
    planned = f"list_sort([{', '.join(map(ddl.literal, sorted(wanted)))}])"
    verdict = f"if({found} = {planned}, NULL, 'a step failed; {expect.remedy}')"
    owned = _among(ddl, [each.table for each in expect.tables])
    step = check(f"SELECT {verdict} FROM {_OBJECTS} WHERE kind <> 'column' AND {owned}")
    return replace(step, text=ddl.text(step.text))


def facts(ddl: TextualDdl, expect: Expect) -> Facts:
    """DuckDB keeps a definition in its own words, so only those that it has shown already are compared as text."""
    replaced = [each.table for each in expect.tables if each.is_replaced]
    named, defined = "kind || ' ' || name", f"kind || ' ' || name || '{DETAIL}' || sql"

    def of(kinds: str, tables: Iterable[Table]) -> list[str]:
        """The condition for some tables' objects of some kinds, if there are any tables."""
        return [f"{_is_kind(kinds)} AND {_among(ddl, own)}"] if (own := list(tables)) else []

    known = ddl.engine.catalog.by_name
    shown = [table for table in replaced if table.sql and table.name in known and known[table.name].sql == table.sql]
    unshown = {each.table.name for each in expect.tables} - {table.name for table in shown}
    others = [each for each in expect.tables if expect.is_first or each.table.name in unshown]
    others = [each for each in others if each.table.type == "table"]
    required = [f"trigger {trigger.name}" for table in replaced for trigger in table.triggers]
    required += (f"{table.type} {table.name.name}{DETAIL}{table.sql}" for table in shown)
    required += (fact for each in others for fact in _columns(each))
    required += (f"definition of {i.name}{DETAIL}{i.sql}" for each in expect.tables for i in each.indexes)
    allowed = [f"index {index.name}" for table in replaced for index in table.indexes]
    allowed += (f"{kind} {name.name}" for kind, name, _ in ddl.users(expect))
    allowed += (f"comment in {table.name.name}{DETAIL}{text}" for table in replaced for text in _comments(table))
    indexed = (each.table for each in expect.tables if each.indexes)
    sought = [
        *_listing(f"'definition of ' || name || '{DETAIL}' || sql", of("index", indexed)),
        *_listing(named, of("column", (each.table for each in others if not each.is_replaced))),
    ]
    whole = [each.table for each in others if each.is_replaced]
    names = {table.name for table in whole}
    owned = [*of("index trigger", (t for t in replaced if t.name not in names)), *of("index trigger column", whole)]
    commented = [f"{each} AND comment NOT NULL" for each in of("table column", replaced)]
    guarded = [
        *_listing(named, [*owned, *_uses(ddl, expect)]),
        *_listing(defined, of("table view", shown)),
        *_listing(f"'comment in ' || table_name || '{DETAIL}' || comment", commented),
    ]
    return Facts(required, allowed, sought, guarded)


def _is_kind(kinds: str) -> str:
    return f"kind IN {tuple(kinds.split())}" if " " in kinds else f"kind = '{kinds}'"


def _listing(fact: str, conditions: Sequence[str]) -> list[tuple[str, str]]:
    return [(fact, f"FROM {_OBJECTS} WHERE {' OR '.join(conditions)}")] if conditions else []


def _among(ddl: TextualDdl, tables: Sequence[Table]) -> str:
    """Where schemas are nested, their own names do not tell them apart."""
    names = [table.name for table in tables]
    if any(len(name.schemas) > 1 for name in ddl.engine.catalog.by_name):
        pairs = (f"({_oid(ddl, name.schemas or ('main',))}, {ddl.literal(name.name)})" for name in names)
        return f"(schema_oid, table_name) IN ({', '.join(pairs)})"
    labels = (ddl.literal(f"{name.schema or 'main'}.{name.name}") for name in names)
    return f"owner IN ({', '.join(labels)})"


def _oid(ddl: TextualDdl, path: Sequence[str]) -> str:
    parent = f"= {_oid(ddl, path[:-1])}" if path[1:] else "IS NULL"
    is_it = f"schema_name = {ddl.literal(path[-1])} AND parent_schema_oid {parent}"
    return f"(SELECT oid FROM duckdb_schemas() WHERE database_name = current_database() AND {is_it})"


def _comments(table: Table) -> Iterator[str]:
    return (text for text in (table.comment, *(column.comment for column in table.columns)) if text is not None)


def _columns(expected: Expected) -> Iterator[str]:
    table = expected.table
    for column in table.columns if expected.is_replaced else map(table.column, expected.columns):
        has_default = (column.generated or column.default or "NULL") != "NULL"
        traits = " NOT NULL" * column.not_null + " with a default" * has_default
        yield f"column {table.name.name}.{column.name} {column.type}{traits}"


def _uses(ddl: TextualDdl, expect: Expect) -> Iterator[str]:
    """Conditions for the views and triggers that name a table, and some of the columns that it loses."""

    def has(before: str, names: Iterable[str], others: str = "") -> str:
        words = "|".join(re.sub(r"\W+", r"\\W+", name, flags=re.ASCII) for name in names)
        pattern = rf"(?i){before}({words})\W{others}"
        return f"regexp_matches(sql, {ddl.literal(pattern)})"

    tables = defaultdict[tuple[str, Columns], list[str]](list)
    for each in (each for each in expect.tables if each.lost or each.is_gone):
        lost = () if each.is_gone else each.lost
        for users in [("trigger", lost), ("view", ("rowid",))] if each.leaves_view else [("trigger view", lost)]:
            tables[users].append(each.table.name.name)
    for (kinds, lost), names in tables.items():
        columns = [has(r"\W", lost, r"|[ .]\*" * (lost != ("rowid",)))] if lost else []
        yield " AND ".join([_is_kind(kinds), has(r'(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?', names), *columns])
