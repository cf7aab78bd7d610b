"""A script that is safe in the sqlite3 shell, which carries on after an error."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.fingerprints import gives
from unjoin.engines.ddl.script import SIGNATURE, Action, Guard, Script, commented, terminated
from unjoin.engines.sqlite.ddl import full_text
from unjoin.text import printable

if TYPE_CHECKING:
    from unjoin.engines.ddl import Ddl

ASIDE = "unjoin old "
"""Begins the name under which a table is dropped. It exists only inside the transaction."""

_ABOUT = (
    "It is one transaction, which changes nothing unless every check passes, even in a shell that carries on after "
    "errors: a SAVEPOINT before each write opens a transaction if an error has ended ours, each check that passes "
    "leaves a row, and the last INSERT rolls everything back unless all those rows are there. "
    "It leaves PRAGMA foreign_keys off for the connection that runs it."
)
_GATE = '"unjoin gate"'
_SAVEPOINT = "SAVEPOINT unjoin;"
_GUARDS_A_TABLE = 100
"""Each INSERT compiles all of its table's CHECKs, so one table for all would take quadratic time."""

SETTINGS = Guard(
    "(SELECT foreign_keys FROM pragma_foreign_keys) = 0 AND (SELECT * FROM pragma_legacy_alter_table) = 1",
    "foreign keys could not be turned off; run this outside any transaction",
    "With foreign keys on, DROP TABLE would empty the tables that cascade from it.",
)

REVISION_RUNNER = """\
driver = bind.connection.driver_connection
[enforced] = driver.execute("PRAGMA foreign_keys").fetchone()
driver.commit()  # the setup has no effect inside a transaction
try:
    for statement in (*setup, *begin, *body):
        driver.execute(statement)
    # Left open, the transaction also takes in Alembic's record of the revision. Foreign keys
    # can be turned on again only after it ends.
    for statement in (*commit, *cleanup) if enforced else cleanup:
        driver.execute(statement)
except BaseException:
    driver.rollback()
    raise
finally:
    driver.execute(f"PRAGMA foreign_keys = {enforced}")"""


def script(ddl: Ddl, heading: str, actions: Sequence[Action]) -> Script:
    guards = [action for action in actions if isinstance(action, Guard)]
    rules: dict[str, str] = defaultdict(str)
    for number, guard in enumerate(guards, 1):
        name = ddl.quote(SIGNATURE + printable(guard.failure))
        rules[_passed(number)] += f",\n  CONSTRAINT {name} CHECK (step <> {number} OR holds IS 1)"
    gate = f'passed CONSTRAINT "{SIGNATURE}a check failed, so all is rolled back" CHECK (passed = {len(guards)})'
    forget = [f"DROP TABLE IF EXISTS temp.{name};" for name in (*rules, _GATE)]
    setup = (
        "PRAGMA foreign_keys = OFF;",
        "PRAGMA legacy_alter_table = ON;",
        "PRAGMA cache_size = -200000;",
        *forget,
        *(f"CREATE TEMP TABLE {name} (\n  step INTEGER PRIMARY KEY,\n  holds{own}\n);" for name, own in rules.items()),
        f"CREATE TEMP TABLE {_GATE} ({gate});",
    )
    passed = " + ".join(f"(SELECT count(*) FROM temp.{name})" for name in rules)
    body = (*_body(ddl, actions), f"INSERT OR ROLLBACK INTO temp.{_GATE} SELECT {passed};")
    cleanup = ("PRAGMA legacy_alter_table = OFF;", *forget)
    return Script(f"{heading} {_ABOUT}", setup, ("BEGIN IMMEDIATE;",), body, ("COMMIT;",), cleanup)


def _passed(number: int) -> str:
    """The table in which a guard leaves its row."""
    return f'"unjoin passed {(number - 1) // _GUARDS_A_TABLE + 1}"'


def _body(ddl: Ddl, actions: Sequence[Action]) -> Iterator[str]:
    number = 0
    for action in actions:
        yield f"{commented(action.comment)}\n{_SAVEPOINT}" if action.comment else _SAVEPOINT
        if isinstance(action, Guard):
            number += 1
            condition = ddl.render(action.condition)
            yield f"INSERT INTO temp.{_passed(number)} SELECT {number}, {condition};"
        else:
            yield terminated(ddl.render(action.statement))
    yield f"-- Commit only if every check has passed.\n{_SAVEPOINT}"


# Line ends are left out of definitions, since shells and version control change them.
_FLAT = "trim(replace(replace(m.sql, char(13), ''), char(10), ' '), '; ')"


def _flat(statement: str) -> str:
    return statement.replace("\r", "").replace("\n", " ").strip("; ")


def _names(ddl: Ddl, names: Iterable[str]) -> str:
    return f"({', '.join(map(ddl.text, sorted(set(names))))})"


def _owned(ddl: Ddl, change: Change) -> str:
    """The objects of the tables that the migration touches, and whatever has one of their names."""
    indexes = (index.name for index, _ in full_text.moved(ddl, change))
    names = _names(ddl, (table.name for table in (*change.touched, *indexes)))
    return f"m.tbl_name COLLATE NOCASE IN {names} OR m.tbl_name GLOB '{ASIDE}*'"


def _definitions(condition: str) -> str:
    return f"SELECT {_FLAT} AS item FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND ({condition})"


def _children(ddl: Ddl, names: Iterable[str]) -> str:
    keys = f'SELECT 1 FROM pragma_foreign_key_list(m.name) WHERE "table" COLLATE NOCASE IN {_names(ddl, names)}'
    return f"(m.type = 'table' AND EXISTS ({keys}))"


def _pattern(name: str) -> str:
    """A GLOB for a name in lower case, however it is quoted. SQLite's lower() knows only ASCII."""
    return "".join(char.lower() if char.isascii() else char for char in re.sub(r"""[][*?'"`\s]+""", "*", name))


def _any_glob(ddl: Ddl, text: str, patterns: Iterable[str]) -> str:
    rows = ", ".join(f"({ddl.text(pattern)})" for pattern in patterns)
    return f"EXISTS (SELECT 1 FROM (VALUES {rows}) WHERE {text} GLOB column1)"


def _unchanged(ddl: Ddl, condition: str) -> str:
    query = _definitions(condition)
    return gives(query, [item for [item] in ddl.engine.query(query)], ddl.text)


def as_planned(ddl: Ddl, change: Change) -> str:
    sources = [source.name.name for source in change.sources]
    foreign = [table.name.name for layout in change.layouts for table in layout.tables if table.is_foreign]
    mentions = _any_glob(ddl, "lower(m.sql) || ' '", (f"*[^a-z0-9_]{_pattern(name)}[^a-z0-9_]*" for name in sources))
    related = [
        _owned(ddl, change),
        _children(ddl, sources),
        f"(m.rootpage = 0 AND {mentions})",
        *([f"(m.type = 'table' AND m.name IN {_names(ddl, foreign)})"] if foreign else []),
    ]
    return _unchanged(ddl, "\n  OR ".join(related))


def restored(ddl: Ddl, change: Change) -> str:
    return _unchanged(ddl, _owned(ddl, change))


def counted(ddl: Ddl, change: Change, created: Sequence[str]) -> str:
    condition = f"count(*) = {len(created)} AND total(m.tbl_name GLOB '{ASIDE}*') = 0"
    return f"(SELECT {condition} FROM main.sqlite_master AS m WHERE m.sql NOT NULL AND ({_owned(ddl, change)}))"


def as_migrated(ddl: Ddl, change: Change, created: Sequence[str]) -> str:
    """Views of the source's name may come and go, since that name stays."""
    parts, owned = [table.name.name for table in change.new_tables], _owned(ddl, change)
    children, users = _children(ddl, parts), f"m.name IN ({_users(ddl, parts, owned)})"
    strangers = ddl.engine.query(_definitions(f"({children} OR {users}) AND NOT ({owned})"))
    expected = {*map(_flat, created), *(item for [item] in strangers)}
    return gives(_definitions("\n  OR ".join([owned, children, users])), expected, ddl.text)


def _users(ddl: Ddl, names: Iterable[str], owned: str) -> str:
    """A query for the views and triggers, other than those `owned`, that read or write some tables."""
    words = "lower(m.sql) || ' '"
    for mark in ("'\"'", "'`'", "'['", "']'", "char(9)", "char(10)", "char(13)", "'    '", "'  '", "'  '"):
        words = f"replace({words}, {mark}, ' ')"
    patterns = (f"* {verb} {_pattern(name)}[ ,;()]*" for name in names for verb in ("from", "join", "into", "update"))
    others = f"SELECT m.name, {words} AS words FROM main.sqlite_master AS m WHERE m.rootpage = 0 AND NOT ({owned})"
    # With a LIMIT, SQLite works out `words` once for each object, and not again for each pattern.
    return f"SELECT m.name FROM ({others} LIMIT -1) AS m WHERE {_any_glob(ddl, 'm.words', patterns)}"
