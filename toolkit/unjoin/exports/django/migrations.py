"""A migration as two of a Django app's own: apply, and then finish, which carries the state operations."""

import re
from dataclasses import replace

from unjoin.errors import UnjoinError
from unjoin.exports.django.accessors import moved_to_models
from unjoin.exports.django.edits import edits_of
from unjoin.exports.django.project import App, ask
from unjoin.exports.django.remodelling import Remodelling
from unjoin.exports.hosting import Draft, about
from unjoin.exports.listing import Listing
from unjoin.exports.metadata import dialect_of
from unjoin.migration.folders import Host
from unjoin.migration.schedule import schedule_of
from unjoin.migration.stages import Life
from unjoin.schema import Table


def migrations(app: App, name: str, life: Life) -> Draft:
    life = life if life.ddl.alters else _with_deferred_keys(life)
    ddl, schedule, plan = life.ddl, schedule_of(life), Remodelling(app, life)
    if not ddl.follows:
        raise UnjoinError(f"Django cannot migrate {ddl.engine.name}; leave out --style")
    app.require_current(ddl.engine)
    edits, moved_columns = edits_of(plan), moved_to_models(plan)
    state = ask(app.given, edits=edits)
    numbers = (re.match(r"[0-9]+", path.name) for path in app.history.glob("*.py"))
    number = max((int(each[0]) for each in numbers if each), default=0)
    first, second = f"{number + 1:04}_apply_{name}", f"{number + 2:04}_finish_{name}"
    others = [(label, leaf) for label in sorted(plan.others) for leaf in app.leaves.get(label, ())]
    steps = (
        ("apply", first, schedule.up(), schedule.down(), [(app.label, app.last), *others]),
        ("finish", second, schedule.finish(), schedule.unfinish(), [(app.label, first), *state["dependencies"]]),
    )
    files = {}
    for verb, file, forward, backward, dependencies in steps:
        operations = state["operations"] * (verb == "finish")
        listing = Listing(ddl, opening="Script({}) as script", owner="script.")
        files[f"{file}.py"] = listing.module(
            "django",
            about=about(verb, name, life, moved_columns),
            imports=[*state["imports"], "from django.conf import settings", "from django.db import models"]
            * bool(operations),
            up=listing.body(ddl.script("", list(forward))),
            down=listing.body(ddl.script("", list(backward))),
            dependencies=list(dict.fromkeys(_dependency(*each) for each in dependencies)),
            operations=operations,
            has_views=verb == "finish" and bool(life.finished.flat_views) and not ddl.alters,
            vendor=dialect_of(ddl.engine.dialect).name,
        )
    commands = tuple(f"python manage.py migrate {app.label} {each}" for each in (first, second, app.last))
    return Draft(app.history, files, Host("Django", tuple(files), commands, edits), moved_columns)


def _with_deferred_keys(life: Life) -> Life:
    """As Django's own are. Where it cannot truncate, it empties the tables in any order, as it does after each test."""

    def deferred(table: Table) -> Table:
        keys = tuple(replace(key, deferred=True) if key.is_new else key for key in table.foreign_keys)
        return table if keys == table.foreign_keys else replace(table, foreign_keys=keys)

    tables = {name: deferred(table) for name, table in life.finished.tables.items()}
    return replace(life, finished=replace(life.finished, tables=tables))


def _dependency(label: str, name: str) -> str:
    return f"migrations.swappable_dependency(settings.{name})" if label == "__setting__" else repr((label, name))
