"""A script that is safe in the sqlite3 shell, which carries on after an error, and the facts of a schema."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from unjoin import sql
from unjoin.engines.ddl.drift import DETAIL, Facts, Functions
from unjoin.engines.ddl.rewriting import levels
from unjoin.engines.ddl.script import FOR_SHELLS, SIGNATURE, Branch, Effect, Script, Step
from unjoin.engines.ddl.textual import TextualDdl
from unjoin.engines.sqlite.ddl import structure
from unjoin.engines.sqlite.ddl.tables import definition
from unjoin.schema.lineage import OWN_TRIGGER
from unjoin.sql.operations import Expect, Expected

CHECKS = "unjoin_checks"
SAVEPOINT = "SAVEPOINT s; "
_ABOUT = "It is one transaction even in a shell that carries on after an error, since a SAVEPOINT opens one if need be."
_VERSION = "(SELECT * FROM pragma_schema_version)"
FUNCTIONS = Functions(
    "group_concat({}, ', and ')",
    f"substr({{0}}, 1, instr({{0}} || '{DETAIL}', '{DETAIL}') - 1)",
    """replace(replace(replace(replace(replace({}, ' ', ''), char(9), ''), char(10), ''), char(13), ''), '"', '')""",
)


def check(problem: str) -> Step:
    """`problem` is a query for the message, or for NULL if there is none."""
    return Step(f"INSERT INTO {CHECKS} (problem){'' if problem[0].isspace() else ' '}{problem}", effect=Effect.CHECK)


def script(ddl: TextualDdl, heading: str, found: Iterable[Step | Branch], *, drops_tables: bool) -> Script:
    steps = [step for step in found if isinstance(step, Step)]
    if drops_tables:
        failure = ddl.literal("foreign keys are on; run this outside any transaction")
        steps.insert(0, check(f"\nSELECT CASE WHEN foreign_keys THEN {failure} END FROM pragma_foreign_keys"))
    if returns := _line_ends(ddl, steps):
        steps.insert(0, returns)
    checks, changes = (sum(step.effect is effect for step in steps) for effect in (Effect.CHECK, Effect.SCHEMA))
    complete = f"SELECT count(*) = {checks + 1} AND {_VERSION} >= max(version) + {changes} FROM {CHECKS}"
    steps = [
        Step(f"INSERT INTO {CHECKS} (version) VALUES ({_VERSION})"),
        *steps,
        Step(
            f"INSERT OR ROLLBACK INTO {CHECKS} (complete)\n{complete}",
            f"Roll everything back unless every step has run. {FOR_SHELLS}",
        ),
    ]
    # Before version 3.47 a bad JSON path is the only error whose text can be computed.
    problem = f"problem CHECK (json_extract('{{}}', '{SIGNATURE}' || problem) IS NULL)"
    setup = [
        *[Step("PRAGMA foreign_keys = OFF", is_brief=True)] * drops_tables,
        Step("PRAGMA cache_size = -200000", is_brief=True),
        Step(f"DROP TABLE IF EXISTS temp.{CHECKS}", is_brief=True),
        Step(f"CREATE TEMP TABLE {CHECKS} (\n  {problem}, version, complete CHECK (complete))"),
    ]
    body = tuple(replace(step, text=SAVEPOINT + step.text) for step in steps)
    about = _ABOUT + " It leaves foreign keys off." * drops_tables
    return Script(f"{heading} {about}", tuple(setup), (Step("BEGIN IMMEDIATE"),), body, (Step("COMMIT"),))


def _line_ends(ddl: TextualDdl, steps: Sequence[Step]) -> Step | None:
    """A check that nothing has changed the line ends of a script that has one inside quotes."""
    texts = (step.text for step in steps if step.effect is Effect.SCHEMA)
    quoted = [t.text for text in texts for level in levels(ddl.tokens(text)) for t in level if t.kind in _QUOTED]
    ends = "".join(end for end in ("\r\n", "\n") if any(end in text for text in quoted))
    failure = ddl.literal(
        "the shell or an editor has changed line ends inside quotes; restore the file, and use unjoin"
    )
    return check(f"SELECT CASE WHEN length('{ends}') <> {len(ends)} THEN {failure} END") if ends else None


_QUOTED = ("string", "quoted")


def facts(ddl: TextualDdl, expect: Expect) -> Facts:
    """The columns of a table that stays, the whole text of one that is replaced, and whatever uses a lost column."""
    sought, guarded, required, allowed = list[tuple[str, str]](), list[tuple[str, str]](), list[str](), list[str]()

    def names(some: Iterable[Expected]) -> str:
        return f"({', '.join(ddl.literal(each.table.name.name) for each in some)})"

    if staying := [each for each in expect.tables if each.columns and (expect.is_first or not each.is_replaced)]:
        columns = ((each.table.name, column) for each in staying for column in map(each.table.column, each.columns))
        required += (f"column {table}.{c.name} {c.type.upper()}{' NOT NULL' * c.not_null}" for table, c in columns)
        fact = "'column ' || m.name || '.' || c.name || upper(c.type) || iif(c.\"notnull\", 'NOT NULL', '')"
        sought.append(
            (fact, f"FROM sqlite_master AS m, pragma_table_xinfo(m.name) AS c WHERE m.name IN {names(staying)}")
        )
    if indexed := [each for each in expect.tables if each.indexes]:
        required += (_fact("index", index.name, index.sql) for each in indexed for index in each.indexes)
        sought.append((f"'index ' || name || '{DETAIL}' || sql", "FROM sqlite_master WHERE sql NOT NULL"))
    replaced = [each for each in expect.tables if each.is_replaced]
    conditions = [f"tbl_name COLLATE NOCASE IN {names(replaced)}"] * bool(replaced)
    conditions += (_uses(ddl, each) for each in expect.tables if each.lost or each.is_gone)
    worded = [each.table for each in replaced if ddl.is_hosted and each.table.type == "table"]
    guarded += structure.found(ddl, worded, FUNCTIONS.squeezed) if worded else ()
    for table in (each.table for each in replaced):
        text = table.sql or definition(ddl, table)
        required += structure.required(table, text) if table in worded else [_fact(table.type, table.name.name, text)]
        required += (_fact("trigger", trigger.name, trigger.sql) for trigger in table.triggers)
        allowed += (_fact("index", index.name, ddl.index_definition(table, index)) for index in table.indexes)
    allowed += (_fact(kind, name.name, text) for kind, name, text in ddl.users(expect))
    if conditions:
        condition = ddl.line(sql.any_of(map(sql.verbatim, conditions)))
        objects = f"FROM sqlite_master WHERE sql NOT NULL AND name NOT GLOB '{OWN_TRIGGER}*' AND ({condition})"
        objects += " AND (type <> 'table' OR rootpage = 0)" * bool(worded)
        guarded.append((f"type || ' ' || name || '{DETAIL}' || sql", objects))
    if gone := [each for each in expect.tables if each.is_gone]:
        keys = "FROM sqlite_master, pragma_foreign_key_list(name) WHERE rootpage > 0"
        guarded.append(("'foreign key from ' || name", f'{keys} AND "table" COLLATE NOCASE IN {names(gone)}'))
        parents = {each.table.name for each in gone}
        children = (t for t in expect.catalog.values() if any(key.parent in parents for key in t.foreign_keys))
        allowed += (f"foreign key from {child.name.name}" for child in children)
    return Facts(required, allowed, sought, guarded)


def _fact(kind: str, name: str, text: str) -> str:
    return f"{'table' if kind == 'virtual' else kind} {name}{DETAIL}{text}"


def _uses(ddl: TextualDdl, expected: Expected) -> str:
    """A condition for the views and triggers that name a table, and some of the columns that it loses."""

    def has(name: str) -> str:
        word = "".join(c.lower() if c.isascii() else c for c in re.sub(r"""[][*?'"`\s]+""", "*", name))
        return f"lower(sql) || ' ' GLOB {ddl.literal(f'*[^a-z0-9_]{word}[^a-z0-9_]*')}"

    def some(lost: Iterable[str]) -> Iterator[str]:
        yield "sql GLOB '*[*]*'"
        yield from (f"sql LIKE {ddl.literal(f'%{name}%')}" for name in lost)

    is_selective = not expected.is_gone and len(expected.lost) <= 50
    columns = f" AND ({' OR '.join(some(expected.lost))})" * is_selective
    return f"rootpage = 0 AND {has(expected.table.name.name)}{columns}"
