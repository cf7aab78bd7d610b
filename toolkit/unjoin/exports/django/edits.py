"""What a migration changes in an app's models. The same edits make its state operations and its new models.py."""

import os
from typing import Any

from unjoin.exports.django.fields import Field
from unjoin.exports.django.meta import Meta
from unjoin.exports.django.models import DjangoModel, imports_of
from unjoin.exports.django.remodelling import Remodelling
from unjoin.schema import TableName


def edits_of(plan: Remodelling) -> list[dict[str, Any]]:
    """One for each model that is new or changes, parents first."""
    for name in plan.changed:
        Meta(plan, name).carry()
    sources, models = {plan.now(name).name: name for name in plan.known}, plan.modelling.models
    ours = (models[table.name] for table in plan.schema.parents_first if table.name in models)
    edits = (_edit(plan, model, sources.get(model.table)) for model in ours if not model.is_foreign)
    return [edit for edit in edits if edit["fields"] or edit["options"] or edit["removed"]]


def _edit(plan: Remodelling, model: DjangoModel, was: TableName | None) -> dict[str, Any]:
    """A new model goes in the file of the one that it comes of."""
    facts = plan.known[was or _source(plan, model.table)]
    had = [each["name"] for each in facts["fields"]] if was else []
    return {
        "model": model.name,
        "file": os.path.relpath(facts["file"], plan.app.facts["history"]).replace(os.sep, "/"),
        "module": facts["module"],
        "imports": sorted({*imports_of(model.fields.values()), *facts["imports"]}),
        "removed": [name for name in had if name not in model.by_column.values()],
        "added": [name for name in model.fields if name not in had],
        "fields": {name: _described(field) for name, field in model.fields.items()},
        "options": model.options,
        "inherited": facts["options"] if was else None,
        "about": model.about,
        "is_guarded": model.is_guarded,
    }


def _source(plan: Remodelling, table: TableName) -> TableName:
    """The old table that a new table or view comes of."""
    return next(move.source.name for move in plan.life.moves if table in (*move.created, move.lineage.flat))


def _described(field: Field) -> dict[str, Any]:
    changed = {name: field.arguments.get(name) for name in field.changed}
    return {"source": field.source} | ({"origin": field.origin, "changed": changed} if field.origin else {})
