"""What unjoin asks of a Django project. It runs in the project's own process, and imports nothing of unjoin's."""

import json
import sys
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connection, models
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.questioner import MigrationQuestioner
from django.db.migrations.state import ModelState, ProjectState
from django.db.migrations.writer import MigrationWriter, OperationWriter

LISTS = ("indexes", "constraints")


def answer(path: str) -> None:
    """Replace the question in a file with its answer."""
    question = json.loads(Path(path).read_text(encoding="utf-8"))
    folder, loader = Path(question["folder"]), MigrationLoader(None, ignore_no_migrations=True)
    places = (folder, folder.parent) if folder.name == "migrations" else (folder,)
    app = next((each for each in apps.get_app_configs() if Path(each.path).resolve() in places), None)
    found = app and (operations(app, loader, question["edits"]) if "edits" in question else description(app, loader))
    Path(path).write_text(json.dumps({"answer": found}), encoding="utf-8")


def description(app: Any, loader: Any) -> dict[str, Any]:
    state, leaves = loader.project_state(), loader.graph.leaf_nodes()
    ours = [name for label, name in leaves if label == app.label]
    return {
        "label": app.label,
        "folder": app.path,
        "history": ours
        and str(Path(sys.modules[loader.graph.nodes[app.label, ours[0]].__module__].__file__ or "").parent),
        "clock": {"local": settings.TIME_ZONE, "stored": connection.timezone_name, "is_aware": settings.USE_TZ},
        "leaves": leaves,
        "replaced": [name for each in ours for _, name in loader.graph.nodes[app.label, each].replaces],
        "is_behind": len(ours) == 1 and app.label in Detector(state, ProjectState.from_apps(apps)).found(loader),
        "models": [described(each, each._meta.app_label == app.label) for each in apps.get_models()],
    }


def described(model: Any, is_ours: bool) -> dict[str, Any]:
    meta, module = model._meta, sys.modules[model.__module__]
    own = ModelState.from_model(model).options if is_ours else {}
    options = {name: MigrationWriter.serialize(value) for name, value in own.items() if value or name not in LISTS}
    return {
        "name": meta.object_name,
        "label": meta.app_label,
        "setting": meta.swappable,
        "table": meta.db_table,
        "has_table": not meta.proxy,
        "is_managed": meta.managed,
        "module": module.__name__,
        "file": module.__file__,
        "globals": list(vars(module)) if is_ours else [],
        "taken": [*dir(model), *(each.name for each in meta.get_fields())],
        "fields": [field(each, is_ours) for each in meta.local_concrete_fields],
        "options": {name: text for name, (text, _) in options.items()},
        "imports": sorted({line for _, lines in options.values() for line in lines}),
        "entries": {
            name: [[each.name, MigrationWriter.serialize(each)[0]] for each in own.get(name, ())] for name in LISTS
        },
    }


def field(own: Any, is_ours: bool) -> dict[str, Any]:
    found = {"name": own.name, "column": own.column}
    if not is_ours:
        return found
    _, path, positional, arguments = own.deconstruct()
    module, _, kind = path.rpartition(".")
    written = {
        name: MigrationWriter.serialize(value) for name, value in {**dict(enumerate(positional)), **arguments}.items()
    }
    imports = {line for _, lines in written.values() for line in lines} | {f"import {module}"} - {
        "import django.db.models"
    }
    return found | {
        "kind": f"models.{kind}" if module == "django.db.models" else path,
        "positional": [text for name, (text, _) in written.items() if isinstance(name, int)],
        "arguments": {name: text for name, (text, _) in written.items() if isinstance(name, str)},
        "imports": sorted(imports),
    }


class Silent(MigrationQuestioner):
    def ask_not_null_addition(self, field_name: str, model_name: str) -> Any:
        return models.NOT_PROVIDED  # the scripts fill the column

    ask_not_null_alteration = ask_auto_now_add_addition = ask_not_null_addition


class Detector(MigrationAutodetector):
    def __init__(self, before: Any, after: Any) -> None:
        super().__init__(before, after, Silent())

    def found(self, loader: Any) -> Any:
        return self.changes(loader.graph)


def operations(app: Any, loader: Any, edits: list[dict[str, Any]]) -> dict[str, Any]:
    """What makemigrations would write for the edited models, which are made of the very same source."""
    before = loader.project_state()
    after, label = before.clone(), app.label
    for edit in edits:
        names: dict[str, Any] = {}
        exec("\n".join(edit["imports"]), names)
        key = label, edit["model"].lower()
        if key not in after.models:
            after.add_model(ModelState(label, edit["model"], []))
        state = after.models[key]
        for name in edit["removed"]:
            del state.fields[name]
        state.fields |= {name: qualified(eval(each["source"], names), label) for name, each in edit["fields"].items()}
        for name, source in edit["options"].items():
            value = eval(source, names)
            state.options[name] = list(value) if name in LISTS else set(value) if name == "unique_together" else value
    found = Detector(before, after).found(loader).get(label, [])
    steps = [step for migration in found for step in migration.operations]
    for step in (each for each in steps if hasattr(each, "preserve_default")):
        step.preserve_default, step._constructor_args[1]["preserve_default"] = True, True
    written = [OperationWriter(step, indentation=0).serialize() for step in steps]
    return {
        "operations": [text for text, _ in written],
        "imports": sorted({line for _, lines in written for line in lines}),
        "dependencies": [list(each) for migration in found for each in migration.dependencies if each[0] != label],
    }


def qualified(own: Any, label: str) -> Any:
    """A field of a real model learns from that which app a bare name is in, and that a key is not serialized."""
    own.serialize = own.serialize and not own.primary_key
    for name in ("model", "through"):
        if isinstance(target := getattr(own.remote_field, name, None), str) and "." not in target:
            setattr(own.remote_field, name, f"{label}.{target}")
    return own
