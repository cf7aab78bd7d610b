"""A script that is safe in the duckdb shell, which carries on after an error, and the facts of a schema."""

import re
from collections.abc import Iterable, Iterator, Sequence

from unjoin.engines.ddl.drift import DETAIL, Facts
from unjoin.engines.ddl.script import FOR_SHELLS, SIGNATURE, Branch, Effect, Script, Step
from unjoin.engines.ddl.textual import TextualDdl
from unjoin.schema import Table
from unjoin.sql.operations import Expect, Expected

_CHECKS = "temp.unjoin_checks"
_ABOUT = (
    "It is one transaction, even in a shell that carries on after an error: each check that passes leaves a row, and "
    "the last one counts them. COMMIT reports success either way."
)
_COLUMN = (
    "concat_ws(' ', 'column', table_name || '.' || column_name, data_type, if(is_nullable, NULL, 'NOT NULL'), "
    "if(column_default <> 'NULL', 'with a default', NULL))"
)
# Version 1 has no triggers, and no function that lists them.
_TRIGGERS = (
    "query(CASE WHEN version() LIKE 'v1.%' THEN 'SELECT *, view_name AS trigger_name, view_name AS table_name "
    "FROM duckdb_views() LIMIT 0' ELSE 'FROM duckdb_triggers()' END)"
)


def check(problem: str) -> Step:
    """`problem` is a query for the message, or for NULL. error() is evaluated only in the outermost select list."""
    verdict = f"SELECT CASE WHEN problem IS NOT NULL THEN error('{SIGNATURE}' || problem) END"
    return Step(f"INSERT INTO {_CHECKS} {verdict} FROM (\n{problem}) AS found (problem)", effect=Effect.CHECK)


def script(heading: str, found: Iterable[Step | Branch]) -> Script:
    steps = [step for step in found if isinstance(step, Step)]
    checks = sum(step.effect is Effect.CHECK for step in steps)
    gate = check(
        f"SELECT CASE WHEN count(*) <> {checks} THEN 'a step failed, so all is rolled back' END FROM {_CHECKS}"
    )
    body = (
        Step(f"CREATE OR REPLACE TEMP TABLE {_CHECKS} (problem TEXT)"),
        *steps,
        Step(gate.text, f"Every check must have passed. {FOR_SHELLS}"),
        Step(f"DROP TABLE {_CHECKS}"),
    )
    return Script(f"{heading} {_ABOUT}", (), (Step("BEGIN"),), body, (Step("COMMIT"),))


def facts(ddl: TextualDdl, expect: Expect) -> Facts:
    """DuckDB keeps a definition in its own words, so only those that it has shown already are compared as text."""
    replaced = [each.table for each in expect.tables if each.is_replaced]
    owned = _among(ddl, "table_name", replaced)
    losing = [each for each in expect.tables if (each.lost or each.is_gone) and not expect.is_result]
    used = [_uses(ddl, each) for each in losing]
    indexes = [f"index {index.name}" for table in replaced for index in table.indexes]
    required = [f"trigger {trigger.name}" for table in replaced for trigger in table.triggers]
    guarded = [
        _listing("'index ' || index_name", "duckdb_indexes()", owned),
        _listing("'trigger ' || trigger_name", _TRIGGERS, " OR ".join([owned, *used])),
    ]
    if expect.is_result:
        present = (each.table for each in expect.tables if not each.is_gone)
        required += (*indexes, *(f"{table.type} {table.name.name}" for table in present))
        for kind in ("table", "view"):
            names = _among(ddl, f"{kind}_name", (each.table for each in expect.tables))
            guarded.append(_listing(f"'{kind} ' || {kind}_name", f"duckdb_{kind}s()", names))
        return Facts(required, (), (), guarded)
    allowed = [*indexes, *(f"{kind} {name.name}" for kind, name, _ in ddl.users(expect))]
    reading = (_uses(ddl, Expected(each.table, (), ("rowid",)) if each.leaves_view else each) for each in losing)
    guarded += [_listing("'view ' || view_name", "duckdb_views()", " OR ".join(reading))] * bool(losing)
    known = ddl.engine.catalog.by_name
    shown = [table for table in replaced if table.sql and table.name in known and known[table.name].sql == table.sql]
    for kind in dict.fromkeys(table.type for table in shown):
        fact = f"'{kind} ' || {kind}_name || '{DETAIL}' || sql"
        guarded.append(_listing(fact, f"duckdb_{kind}s()", _among(ddl, f"{kind}_name", shown)))
    required += (f"{table.type} {table.name.name}{DETAIL}{table.sql}" for table in shown)
    others = [each for each in expect.tables if expect.is_first or each.table not in shown]
    others = [each for each in others if each.table.type == "table"]
    required += (fact for each in others for fact in _columns(each))
    sought: list[tuple[str, str]] = []
    if indexed := [each for each in expect.tables if each.indexes]:
        required += (f"definition of {index.name}{DETAIL}{index.sql}" for each in indexed for index in each.indexes)
        fact = f"'definition of ' || index_name || '{DETAIL}' || sql"
        sought.append(_listing(fact, "duckdb_indexes()", _among(ddl, "table_name", (e.table for e in indexed))))
    for queries, is_replaced in ((sought, False), (guarded, True)):
        if tables := [each.table for each in others if each.is_replaced == is_replaced]:
            queries.append(_listing(_COLUMN, "duckdb_columns()", _among(ddl, "table_name", tables)))
    for source in ("duckdb_tables()", "duckdb_columns()"):
        guarded.append(
            _listing(f"'comment in ' || table_name || '{DETAIL}' || comment", source, f"comment NOT NULL AND {owned}")
        )
    allowed += (f"comment in {table.name.name}{DETAIL}{text}" for table in replaced for text in _comments(table))
    return Facts(required, allowed, sought, guarded)


def _among(ddl: TextualDdl, column: str, tables: Iterable[Table]) -> str:
    """Where schemas are nested, their own names do not tell them apart."""
    names = [table.name for table in tables]
    if names and any(len(name.schemas) > 1 for name in ddl.engine.catalog.by_name):
        pairs = (f"({_oid(ddl, name.schemas or ('main',))}, {ddl.literal(name.name)})" for name in names)
        return f"(schema_oid, {column}) IN ({', '.join(pairs)})"
    labels = (ddl.literal(f"{name.schema or 'main'}.{name.name}") for name in names)
    return f"schema_name || '.' || {column} IN ({', '.join(labels) or ddl.literal('')})"


def _oid(ddl: TextualDdl, path: Sequence[str]) -> str:
    parent = f"= {_oid(ddl, path[:-1])}" if path[1:] else "IS NULL"
    is_it = f"schema_name = {ddl.literal(path[-1])} AND parent_schema_oid {parent}"
    return f"(SELECT oid FROM duckdb_schemas() WHERE database_name = current_database() AND {is_it})"


def _listing(fact: str, source: str, condition: str) -> tuple[str, str]:
    return fact, f"FROM {source} WHERE database_name = current_database() AND ({condition})"


def _comments(table: Table) -> Iterator[str]:
    return (text for text in (table.comment, *(column.comment for column in table.columns)) if text is not None)


def _columns(expected: Expected) -> Iterator[str]:
    table = expected.table
    for column in table.columns if expected.is_replaced else map(table.column, expected.columns):
        has_default = (column.generated or column.default or "NULL") != "NULL"
        traits = " NOT NULL" * column.not_null + " with a default" * has_default
        yield f"column {table.name.name}.{column.name} {column.type}{traits}"


def _uses(ddl: TextualDdl, expected: Expected) -> str:
    """A condition for the views and triggers that name a table, and some of the columns that it loses."""

    def has(before: str, names: Iterable[str], others: str = "") -> str:
        words = "|".join(re.sub(r"\W+", r"\\W+", name, flags=re.ASCII) for name in names)
        pattern = rf"(?i){before}({words})\W{others}"
        return f"regexp_matches(sql, {ddl.literal(pattern)})"

    table = has(r'(FROM|JOIN|INTO|UPDATE|,) (\S+\.)?"?', [expected.table.name.name])
    star = r"|[ .]\*" * (expected.lost != ("rowid",))
    return table if expected.is_gone else " AND ".join([table, has(r"\W", expected.lost, star)])
