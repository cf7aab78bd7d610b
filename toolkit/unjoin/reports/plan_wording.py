"""The sentences about a plan that its terminal report, its page and its documents share."""

from collections.abc import Iterable, Iterator, Sequence

from unjoin.discovery.evidence import TELLING
from unjoin.migration import Plan, TablePlan
from unjoin.migration.items import Item
from unjoin.planning.design import ChildDesign, ExplainedSplit, Skipped
from unjoin.planning.outline import SetAside
from unjoin.schema import TableName
from unjoin.schema.lineage import Carried, Fate
from unjoin.text import counted, listed
from unjoin.theory import FD, JD
from unjoin.theory.dependencies import Columns, Redundancy
from unjoin.theory.requests import CHANGE_KINDS

_MOST_SET_ASIDE = 3


def nothing_to_do(plan: Plan) -> str:
    """How a sentence on some of the `unsplit_reasons` begins."""
    return "Nothing to split" if plan.designs.steering.allows("split") else "Nothing to change"


def unsplit_reasons(plan: Plan, leaving_out: Sequence[TableName] = ()) -> list[tuple[list[TableName], str]]:
    """The tables that do not change or, where the plan divides none, all of them: grouped by what stands in the way."""
    whole = [(each.table, each.rows, each.set_aside) for each in plan.designs.unsplit]
    whole += ((each.source.name, each.rows, each.set_aside) for each in plan.designs.split)
    may_split = plan.designs.steering.allows("split")
    is_told = any(map(is_divided, plan.plans)) or not may_split
    changed = {each.design.source.name for each in plan.plans} if is_told else set()
    omitted = changed.union(leaving_out, (each.table for each in plan.skipped if not (each.change and may_split)))
    grouped: dict[str, list[TableName]] = {}
    for name, rows, set_aside in whole:
        if name not in omitted:
            grouped.setdefault(_obstacle(plan, rows, set_aside), []).append(name)
    return [(names, reason) for reason, names in grouped.items()]


def _obstacle(plan: Plan, rows: int, set_aside: Sequence[SetAside]) -> str:
    if not plan.designs.steering.allows("split"):
        kinds = listed((kind for kind in CHANGE_KINDS if plan.designs.steering.allows(kind)), last="or")
        found = f"no {kinds} is called for; unjoin audit --all shows any that are in doubt"
        return found if kinds else "every kind of change is left out"
    if not rows:
        return "there are no rows to go by, and --assume can state the dependencies"
    if any(each.blocked for each in set_aside):
        return "what holds is set aside, for the reasons given"
    if set_aside:
        return "what holds is too weak to be design, and --assume splits on it all the same"
    if rows < TELLING:
        return "so few rows show no dependency beyond doubt, and --assume can state one"
    return "keys apart, no dependency has evidence; unjoin audit shows any that nearly hold"


def unsplit_remarks(plan: Plan) -> Iterator[tuple[TableName, list[str]]]:
    changed = {each.design.source.name for each in plan.plans}
    for whole in (each for each in plan.designs.unsplit if each.table not in changed):
        set_aside = (f"{each.dependency} holds, but {each.reason}" for each in worth_showing(whole.set_aside, True))
        if sentences := [*whole.notes, *set_aside]:
            yield whole.table, sentences


def extent(plan: Plan) -> str:
    if not plan.plans:
        return "No table changes."
    rows = counted(sum(each.design.rows for each in plan.plans), "row")
    return f"{counted(len(plan.plans), 'table')} with {rows} would change."


def remarks(plan: TablePlan, is_database: bool, items: Iterable[Item]) -> list[tuple[str, list[str], str]]:
    """What is said of a table besides its changes: each title, with its sentences and how grave they are."""
    design, said = plan.design, {each for item in items for each in item.refuses}
    return [
        ("Lost, as you asked", [*design.losses], "error"),
        ("The new keys will also refuse", [each for each in design.refuses if each not in said], ""),
        ("Once it is finished", [*plan.limits] * is_database, ""),
        ("Notes", design.all_notes, ""),
        ("Holds, but set aside", [f"{e.dependency}: {e.reason}" for e in worth_showing(design.set_aside, True)], ""),
        ("Carried over", [*fates(plan.objects)], ""),
    ]


def fate(skipped: Skipped) -> str:
    what = f"does not get {skipped.change}" if skipped.change else "is left as it is"
    return f"{skipped.table} {what}: {skipped.reason}."


def extraction(branch: ChildDesign) -> str:
    rows = f"{counted(branch.design.rows, 'row')} of {branch.design.source.name.name}"
    return f"{branch.extraction.meaning}. They become {rows}."


def odd_cells(plan: TablePlan, columns: Columns) -> Iterator[str]:
    design = plan.design
    for name in (name for name in design.odd if name in columns):
        key = next(part.key for part in design.decomposition.parts if name in part.odd)
        how = "misspelt" if name in key else f"unlike the usual value for the {listed(key)}"
        yield f"{name}: {counted(design.odd[name], 'cell')} {how}"
    others = {name: count - design.odd.get(name, 0) for name, count in design.irregular.items() if name in columns}
    yield from (f"{name}: {counted(count, 'cell')} in another form" for name, count in others.items() if count > 0)


def is_divided(plan: TablePlan) -> bool:
    return bool(plan.lineage and (plan.lineage.moved or plan.tables[1:]))


def outcome(plan: TablePlan) -> str:
    if not plan.lineage or not is_divided(plan):
        return "keeps its columns"
    made = counted(sum(not table.existing for table in plan.tables), "table")
    return f"becomes {made}{' and a view' * bool(plan.lineage.moved)}"


def fates(objects: Sequence[Carried]) -> Iterator[str]:
    homes: dict[str, list[str]] = {}
    for each in objects:
        home = f"to {each.to}" if each.fate is Fate.MOVED else each.fate.value
        homes.setdefault(home, []).append(f"{each.kind} {each.name}" + (f" [{each.note}]" if each.note else ""))
    return (f"{home}: {', '.join(items)}" for home, items in homes.items())


def worth_showing(found: Sequence[SetAside], with_coincidences: bool) -> list[SetAside]:
    """All that is real but blocked, and perhaps the strongest of the rest."""
    weak = [each for each in found if not each.blocked] if with_coincidences else []
    return [*(each for each in found if each.blocked), *weak[:_MOST_SET_ASIDE]]


def meaning(step: ExplainedSplit) -> str:
    after = " + ".join(f"{piece.rows:,}" for piece in step.after)
    rows = f" {counted(step.before.rows, 'row')} become {after}." if step.evidence else ""
    return f"{_meaning(step.dependency)} (breaks {step.violates.upper()}).{rows}"


def _meaning(dependency: Redundancy) -> str:
    lhs = _unit(dependency.lhs) if dependency.lhs else ""
    if isinstance(dependency, FD):
        return f"Repeats facts about each {lhs}" if lhs else "Repeats the same values in every row"
    if isinstance(dependency, JD):
        return f"Stores every combination that {listed(map(_unit, dependency.parts))} allow"
    first, *others = map(_unit, dependency.blocks)
    return f"Pairs every {first} with every {listed(others)}" + (f" of the same {lhs}" if lhs else "")


def _unit(columns: Columns) -> str:
    return columns[0] if len(columns) == 1 else f"({', '.join(columns)})"


def evidence(step: ExplainedSplit, label: str = "Evidence: ") -> str:
    if step.evidence is None:
        return "It follows from the keys and your assumptions."
    odd = f"but for {counted(step.odd_cells, 'odd cell')}, " * bool(step.odd_cells)
    lead = "Assumed, and it holds: " if step.assumed else label
    return f"{lead}{odd if lead else odd.capitalize()}{step.evidence}."
