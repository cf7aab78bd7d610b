"""A migration as a revision of an existing Alembic project. The revision runs without unjoin."""

import configparser
import hashlib
import os
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from unjoin.engines.ddl.script import Script
from unjoin.errors import UnjoinError, import_extra

_TEMPLATE = '''\
"""{title}

Written by unjoin. Each direction checks the schema, proves every row, and changes nothing if either fails.

Revision ID: {revision}
Revises: {parent}
"""

from alembic import op

revision = {revision!r}
down_revision = {down_revision!r}
branch_labels = None
depends_on = None

RAW = {{"no_parameters": True}}


def upgrade() -> None:
    run(**UP)


def downgrade() -> None:
    run(**DOWN)


def run(setup, begin, body, commit, cleanup):
    context = op.get_context()
    if context.as_sql:
        write_out(context, setup, begin, body, commit, cleanup)
        return
    bind = op.get_bind()
{runner}


def write_out(context, setup, begin, body, commit, cleanup):
    """Alembic's record of the revision goes before the last statement, so that a failed check takes it back too."""
    callbacks, is_wrapped = context.on_version_apply_callbacks, context.impl.transactional_ddl

    def finish(**step):
        context.on_version_apply_callbacks = callbacks
        for statement in (body[-1], *([] if is_wrapped else commit), *cleanup):
            context.impl.static_output(statement)

    for statement in (*setup, *([] if is_wrapped else begin), *body[:-1]):
        context.impl.static_output(statement)
    context.on_version_apply_callbacks = (*callbacks, finish)


UP = {up}

DOWN = {down}
'''


def write_revision(project: Path, name: str, up: Script, down: Script, runner: str) -> Path:
    """Add a revision after the project's head. `project` is its alembic.ini, or a folder at or below that file."""
    folder, parent = _head(project)
    revision = hashlib.sha256(f"{parent}\n{up.text}".encode()).hexdigest()[:12]
    source = _TEMPLATE.format(
        title=name.replace("_", " "),
        revision=revision,
        parent=_escaped(parent or ""),
        down_revision=parent,
        runner=textwrap.indent(runner, "    "),
        up=_stretches(up),
        down=_stretches(down),
    )
    path = folder / f"{revision}_{name}.py"
    folder.mkdir(exist_ok=True)
    with path.open("x", encoding="utf-8", newline="\n") as file:
        file.write(source)
    return path


def _head(project: Path) -> tuple[Path, str | None]:
    """The folder for the next revision, and the revision that it follows."""
    script = import_extra("alembic.script", "alembic", "--style alembic")
    failures = import_extra("alembic.util", "alembic", "--style alembic").CommandError, configparser.Error, SyntaxError
    try:
        history = script.ScriptDirectory.from_config(_config(project))
        heads = history.get_heads()
    except (*failures, ImportError, KeyError) as error:
        raise UnjoinError(f"the Alembic project at {project} cannot be read ({error}); check alembic heads") from error
    if len(heads) > 1:
        raise UnjoinError(f"the Alembic project at {project} has {len(heads)} heads; join them with alembic merge")
    if heads:
        return Path(history.get_revision(heads[0]).path).parent, heads[0]
    return Path(next(iter(history.version_locations or ()), Path(history.dir, "versions"))), None


def _config(project: Path) -> Any:
    if not project.exists():
        raise UnjoinError(f"{project} does not exist; name an Alembic project, or start one with alembic init")
    here = project.resolve()
    nearby = [here] if here.is_file() else [folder / "alembic.ini" for folder in (here, *here.parents[:3])]
    ini = next((path for path in nearby if path.is_file()), None)
    if ini is None:
        raise UnjoinError(f"there is no alembic.ini at or above {project}; name that file, or run alembic init first")
    toml = ini.with_name("pyproject.toml")
    config = import_extra("alembic.config", "alembic", "--style alembic").Config(ini, toml if toml.exists() else None)
    # Alembic reads a relative location from the working folder, which for its own command is the project's.
    location = config.get_alembic_option("script_location")
    if location and ":" not in location and not Path(location).is_absolute():
        config.set_main_option("script_location", os.fspath(ini.parent / location).replace("%", "%%"))
    return config


def _stretches(script: Script) -> str:
    stretches = {name: getattr(script, name) for name in ("setup", "begin", "body", "commit", "cleanup")}
    return "{\n" + "".join(f'    "{name}": [\n{_strings(each)}    ],\n' for name, each in stretches.items()) + "}"


def _strings(statements: Iterable[str]) -> str:
    return "".join(f'        """{_escaped(statement)}""",\n' for statement in statements)


def _escaped(text: str) -> str:
    """Text for a triple-quoted string that keeps its lines. A statement ends in `;`, so never in a quote."""
    spelt = (char if char == "\n" or (char.isprintable() and char != "\\") else repr(char)[1:-1] for char in text)
    return "".join(spelt).replace('"""', '\\"\\"\\"')
