"""How the new models reach the value of an old field."""

from dataclasses import replace

from unjoin.exports.django.models import snake
from unjoin.exports.django.remodelling import Remodelling
from unjoin.migration.moved_columns import MovedColumn


def way_to(plan: Remodelling, moved: MovedColumn, *, is_lookup: bool = False) -> str | None:
    """Attributes from the old model or, with `is_lookup`, a path for a query, which must lead to one row."""
    modelling, names = plan.modelling, list[str]()
    if not moved.path or moved.path[0].table != plan.now(plan.source_of(moved)).name:
        return None
    for step in plan.steps(moved.path):
        if step is None or (step[0].name, step[1].columns) not in modelling.relations:
            return None
        table, key, is_up = step
        if is_lookup and not is_up:
            return None
        forward, reverse = modelling.relations[table.name, key.columns]
        own = modelling.models[table.name].by_column
        labels = ", ".join(f"{own[name]}={value!r}" for name, value in moved.labels.items() if name in own)
        picking = f".get({labels})" if labels else ".all()[n]"
        is_single = len(key.columns) == 1 and plan.schema.is_single(table, key)
        names.append(forward if is_up else reverse + picking * (not is_single))
    last = modelling.models[moved.path[-1].table].by_column.get(moved.columns[-1])
    return last and ("__" if is_lookup else ".").join([*names, last])


def moved_to_models(plan: Remodelling) -> tuple[MovedColumn, ...]:
    """With each field that keeps its column and becomes a relation."""
    moved_columns = []
    for name in plan.changed:
        instance = plan.modelling.models[plan.now(name).name].name
        for moved in (each for each in plan.moved_columns if each.source == str(name)):
            way = way_to(plan, moved)
            moved_columns.append(replace(moved, attribute=f"{snake(instance)}.{way}" if way else ""))
        for column, way in plan.renamed(name).items():
            moved_columns.append(
                MovedColumn(
                    str(name), column, plan.now(name).name.name, (column,), attribute=f"{snake(instance)}.{way}"
                )
            )
    return tuple(moved_columns)
