"""How the new models reach the value of an old field."""

from dataclasses import replace

from unjoin.exports.django.models import snake
from unjoin.exports.django.remodelling import Remodelling
from unjoin.migration.homes import Home


def way_to(plan: Remodelling, home: Home, *, is_lookup: bool = False) -> str | None:
    """Attributes from the old model or, with `is_lookup`, a path for a query, which must lead to one row."""
    modelling, names = plan.modelling, list[str]()
    if not home.path or home.path[0].table != plan.now(plan.source_of(home)).name:
        return None
    for step in plan.steps(home.path):
        if step is None or (step[0].name, step[1].columns) not in modelling.relations:
            return None
        table, key, is_up = step
        if is_lookup and not is_up:
            return None
        forward, reverse = modelling.relations[table.name, key.columns]
        own = modelling.models[table.name].by_column
        labels = ", ".join(f"{own[name]}={value!r}" for name, value in home.labels.items() if name in own)
        picking = f".get({labels})" if labels else ".all()[n]"
        is_single = len(key.columns) == 1 and plan.schema.is_single(table, key)
        names.append(forward if is_up else reverse + picking * (not is_single))
    last = modelling.models[home.path[-1].table].by_column.get(home.columns[-1])
    return last and ("__" if is_lookup else ".").join([*names, last])


def homes_in_models(plan: Remodelling) -> tuple[Home, ...]:
    """With each field that keeps its column and becomes a relation."""
    homes = []
    for name in plan.changed:
        instance = plan.modelling.models[plan.now(name).name].name
        for home in (each for each in plan.homes if each.source == str(name)):
            way = way_to(plan, home)
            homes.append(replace(home, attribute=f"{snake(instance)}.{way}" if way else ""))
        for column, way in plan.renamed(name).items():
            homes.append(
                Home(str(name), column, plan.now(name).name.name, (column,), attribute=f"{snake(instance)}.{way}")
            )
    return tuple(homes)
