"""A migration as two revisions of an existing Alembic project: apply, then finish. They run without unjoin."""

import configparser
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from unjoin.engines.ddl.script import Branch, Script, Step
from unjoin.errors import UnjoinError, import_extra
from unjoin.migration.scripts import Scripts
from unjoin.migration.stages import Life

_TEMPLATE = '''\
"""{title}

Written by unjoin. Each direction checks the schema, and drops nothing until it has proved every row.

Revision ID: {revision}
Revises: {parent}
"""

{imports}

revision = {revision!r}
down_revision = {down_revision!r}
branch_labels = None
depends_on = None


def upgrade() -> None:
    run(**UP)


def downgrade() -> None:
    run(**DOWN)


def execute(statement):
    return op.get_bind().exec_driver_sql(statement, execution_options={{"no_parameters": True}})


{runner}
{hook}

UP = {up}

DOWN = {down}
'''

_HOOK = '''
LAST = {{"priority": 10}} if "priority" in signature(comparators.dispatch_for).parameters else {{}}


@comparators.dispatch_for("schema", **LAST)
def leave_alone(context, operations, schemas):
    """Until the next revision, the models know only the old tables. Autogenerate must not drop the new ones."""

    def is_wanted(operation):
        if hasattr(operation, "ops"):
            operation.ops = [each for each in operation.ops if is_wanted(each)]
            return bool(operation.ops)
        is_drop = type(operation).__name__.startswith("Drop")
        return not (is_drop and OURS & {{getattr(operation, kind, None) for kind in ("table_name", "index_name")}})

    if context.inspector.has_table({work_table!r}, {schema!r}):
        is_wanted(operations)


OURS = {ours}
'''


def write_revisions(project: Path, name: str, scripts: Scripts, life: Life) -> Path:
    """Add both after the project's head, and return the first. `project` is alembic.ini, or a folder at or below it."""
    if not (scripts.finish and scripts.unfinish):
        raise UnjoinError(f"Alembic cannot migrate {life.ddl.engine.name}; leave out --style")
    folder, parent = _head(project)
    folder.mkdir(exist_ok=True)
    steps = (("apply", scripts.up, scripts.down, _hook(life)), ("finish", scripts.finish, scripts.unfinish, ""))
    paths = []
    for verb, up, down, hook in steps:
        revision = hashlib.sha256(f"{parent}\n{up.text}".encode()).hexdigest()[:12]
        imports = ["from inspect import signature\n"] * bool(hook) + ["from alembic import op"]
        source = _TEMPLATE.format(
            title=f"{verb} {name.replace('_', ' ')}",
            revision=revision,
            parent=_escaped(parent or ""),
            down_revision=parent,
            imports="\n".join(imports + ["from alembic.autogenerate import comparators"] * bool(hook)),
            runner=life.ddl.revision_runner,
            hook=hook,
            up=_stretches(up),
            down=_stretches(down),
        )
        paths.append(folder / f"{revision}_{verb}_{name}.py")
        with paths[-1].open("x", encoding="utf-8", newline="\n") as file:
            file.write(source)
        parent = revision
    return paths[0]


def _hook(life: Life) -> str:
    work, old = (
        life.ddl.work_table,
        {name for t in life.pending.catalog.values() for name in (t.name.name, *(i.name for i in t.indexes))},
    )
    now = {
        name for table in life.applied.catalog.values() for name in (table.name.name, *(i.name for i in table.indexes))
    }
    ours = ", ".join(map(repr, sorted({work.name, *now - old})))
    return _HOOK.format(work_table=work.name, schema=work.schema or None, ours=f"{{{ours}}}")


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
    stretches = {name: getattr(script, name) for name in ("setup", "begin", "body", "commit")}
    return "{\n" + "".join(f'    "{name}": [\n{_strings(each, 8)}    ],\n' for name, each in stretches.items()) + "}"


def _strings(steps: Iterable[Step | Branch], indent: int) -> str:
    """A branch is its condition and a list."""
    margin = " " * indent
    return "".join(
        f'{margin}("""SELECT {_escaped(step.condition)} AS due""", [\n{_strings(step.steps, indent + 4)}{margin}]),\n'
        if isinstance(step, Branch)
        else f'{margin}"""{_escaped(str(step))}""",\n'
        for step in steps
    )


def _escaped(text: str) -> str:
    """Text for a triple-quoted string that keeps its lines. A statement ends in `;`, so never in a quote."""
    spelt = (char if char == "\n" or (char.isprintable() and char != "\\") else repr(char)[1:-1] for char in text)
    return "".join(spelt).replace('"""', '\\"\\"\\"')
