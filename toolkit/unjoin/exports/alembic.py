"""A migration as two revisions of an existing Alembic project: apply, then finish. They run without unjoin."""

import configparser
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from unjoin.errors import UnjoinError, import_extra
from unjoin.exports.hosting import Draft, about
from unjoin.exports.listing import Listing
from unjoin.exports.metadata import declared_source, dialect_of
from unjoin.exports.operations import Calls
from unjoin.migration.folders import Host
from unjoin.migration.moved_columns import moved_columns_of
from unjoin.migration.schedule import schedule_of
from unjoin.migration.stages import Life
from unjoin.schema import Table


def revisions(project: Path, name: str, life: Life) -> Draft:
    """Both follow the project's head. `project` is alembic.ini, or a folder at or below it."""
    folder, head = _head(project)
    _require_comparable(life)
    ddl, schedule, calls, moved_columns = life.ddl, schedule_of(life), Calls(life.ddl), moved_columns_of(life)
    steps = (
        ("apply", list(schedule.up()), schedule.down()),
        ("finish", list(calls.batched(schedule.finish(), life.applied.catalog)), schedule.unfinish()),
    )
    files, chain = {}, [head]
    for verb, forward, backward in steps:
        up, down, listing = ddl.script("", forward), ddl.script("", list(backward)), Listing(ddl, calls)
        revision = hashlib.sha256(f"{chain[-1]}\n{up.text}".encode()).hexdigest()[:12]
        revises = f"Revises: {chain[-1] or ''}".rstrip()
        files[f"{revision}_{verb}_{name}.py"] = listing.module(
            "alembic",
            about=f"{about(verb, name, life, moved_columns)}\nRevision ID: {revision}\n{revises}\n",
            revision=revision,
            parent=chain[-1],
            up=listing.body(up),
            down=listing.body(down),
            begin="".join(map(str, up.begin)),
            vendor=dialect_of(ddl.engine.dialect).name.replace("default", ddl.engine.dialect),
            ours=verb == "apply" and _new_names(life),
            declared=declared_source(),
        )
        chain.append(revision)
    commands = f"alembic upgrade {chain[1]}", f"alembic upgrade {chain[2]}", f"alembic downgrade {head or 'base'}"
    shown = Path(os.path.relpath(folder)) if folder.is_relative_to(Path.cwd()) else folder
    return Draft(shown, files, Host("Alembic", tuple(files), commands), moved_columns)


def _require_comparable(life: Life) -> None:
    """Alembic splits a reflected foreign key's target at its dots, and would fail in every later autogenerate."""
    for key in (key for table in life.finished.catalog.values() for key in table.foreign_keys if key.is_new):
        if dotted := [name for name in key.parent_columns if "." in name]:
            raise UnjoinError(
                f'Alembic cannot compare a foreign key to "{dotted[0]}" of {key.parent}, because of the dot; '
                "give --keys surrogate, or rename the column first"
            )


def _new_names(life: Life) -> list[str]:
    """Of the tables and indexes that `apply` adds."""

    def names(tables: Iterable[Table]) -> set[str]:
        return {name for table in tables for name in (table.name.name, *(index.name for index in table.indexes))}

    return sorted(
        {life.ddl.work_table.name, *names(life.applied.catalog.values()) - names(life.pending.catalog.values())}
    )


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
