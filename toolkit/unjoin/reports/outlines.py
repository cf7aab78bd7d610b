"""A migration's scripts for a page, each cut at its comments so that it has an outline; or why there are none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unjoin.engines.ddl.script import Script, commented
from unjoin.errors import UnjoinError
from unjoin.migration import Plan
from unjoin.migration.scripts import DOWN, FINISH, UP

MOST_TABLES = 30
"""That lose columns, past which nobody reads the scripts in a page."""
REDACTED = "The scripts are left out, since defaults, checks and triggers can quote values. To carry out the plan:"


@dataclass(frozen=True)
class ScriptSection:
    title: str
    comment: str
    statements: str


@dataclass(frozen=True)
class ScriptFile:
    name: str
    purpose: str
    text: str
    pieces: tuple[ScriptSection, ...]


@dataclass(frozen=True)
class Sql:
    note: str
    command: str | None = None
    files: tuple[ScriptFile, ...] = ()


def sql_of(plan: Plan, migrate: str, normalize: str) -> Sql:
    """`migrate` and `normalize` are the commands that carry the plan out."""
    if not plan.plans:
        return Sql("Nothing changes, so there is no migration.")
    if not plan.engine.is_database:
        return Sql("No script can change this source. This makes a proved, normalized database of it:", normalize)
    if plan.is_redacted:
        return Sql(REDACTED, migrate)
    if len(plan.life.moves) > MOST_TABLES:
        return Sql(f"The scripts are shown for at most {MOST_TABLES} tables that are divided. To write them:", migrate)
    try:
        scripts = plan.scripts
    except UnjoinError as error:
        return Sql(f"The scripts cannot be shown: {error}. To write them:", migrate)
    described = (
        (UP, "builds the new tables and proves them", [scripts.up]),
        (FINISH, "proves them again, drops the moved columns and declares the keys", [scripts.finish]),
        (DOWN, "goes back, with the rows written since", [scripts.unfinish, scripts.down]),
    )
    files = (
        ScriptFile(name, purpose, text, tuple(_pieces(text, [*filter(None, own)])))
        for name, purpose, own in described
        if (text := scripts.files.get(name))
    )
    return Sql("To write the migration as a folder for unjoin apply:", migrate, tuple(files))


def _pieces(text: str, scripts: Sequence[Script]) -> Iterator[ScriptSection]:
    title, comment, start = "", "", 0
    for script in scripts:
        steps = (*script.setup, *script.begin, *script.body, *script.commit)
        for words in filter(None, (script.heading, *(step.comment for step in steps))):
            end = text.index(written := commented(words), start)
            yield from [ScriptSection(title, comment, text[start:end])] * bool(end)
            title, comment, start = re.split(r"(?<=\.) ", words)[0].removesuffix("."), written, end + len(written)
    yield ScriptSection(title, comment, text[start:])
