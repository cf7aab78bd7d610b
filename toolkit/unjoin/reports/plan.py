"""The results of plan and normalize."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from unjoin.checks import CheckResult
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.placement import Carried
from unjoin.migration import Normalized, Plan, TablePlan
from unjoin.planning.design import Step, Unsplit
from unjoin.planning.outline import SetAside
from unjoin.reports.checks import show_check
from unjoin.reports.terminal import Screen
from unjoin.text import counted, listed
from unjoin.theory import FD, MVD
from unjoin.theory.dependencies import Columns

_MOST_SET_ASIDE = 3
_MOST_COLUMNS = 30


def show_plan(screen: Screen, plan: Plan, written: Path | None = None) -> None:
    _show_tables(screen, plan)
    if written:
        screen.line(("Wrote ", "green"), (str(written), "green"))
    elif plan.plans:
        screen.paragraph(
            "Nothing has changed. To go ahead, add -o DIR to write the migration, or run unjoin normalize."
        )


def show_normalized(screen: Screen, result: Normalized) -> None:
    _show_tables(screen, result.plan)
    designs = [each.design for each in result.plan.plans]
    screen.paragraph(f"Wrote {result.output}: {_size(result.bytes_after)}, from {_size(result.bytes_before)}.")
    if any(design.losses for design in designs):
        screen.paragraph("Verified: but for what was dropped on request, no row changed.", style="green")
    elif designs:
        rows = counted(sum(design.rows for design in designs), "row")
        views = listed((design.source.name for design in designs), 3)
        screen.paragraph(f"Verified: {views} read{'s' * (len(designs) == 1)} back the same {rows}.", style="green")


def show_broken(screen: Screen, results: Sequence[CheckResult]) -> None:
    for result in results:
        show_check(screen, result)
        screen.line()


def _size(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} kB"


def _show_tables(screen: Screen, plan: Plan) -> None:
    designs = plan.designs
    if designs.steered_by:
        screen.paragraph(f"Steered by {designs.steered_by}.", style="dim")
        screen.line()
    said: set[str] = set()
    for each in plan.plans:
        _show_table(screen, each, said)
    is_alone = len(designs.unsplit) == 1 and not designs.split
    in_full = bool(designs.named) or is_alone
    explained = [each for each in designs.unsplit if each.notes or _shown(each.set_aside, in_full)]
    for whole in explained:
        _show_unsplit(screen, whole, in_full)
    for skipped in plan.skipped:
        screen.paragraph(f"{skipped.table} is left as it is: {skipped.reason}.", hang=2, style="yellow")
    if quiet := [each.table for each in designs.unsplit if each not in explained]:
        screen.paragraph(f"Nothing to split in {listed(quiet, 12)}.")
    if not (designs.split or designs.unsplit or plan.skipped):
        screen.line("The database has no tables.")
    elif designs.strict and not plan.skipped and not _is_anything_blocked(plan):
        screen.paragraph(f"Each table planned here is in {designs.form.upper()} for its present rows.")


def _is_anything_blocked(plan: Plan) -> bool:
    found = [*(each.set_aside for each in plan.designs.unsplit), *(each.design.set_aside for each in plan.plans)]
    return any(each.blocked for aside in found for each in aside)


def _show_table(screen: Screen, plan: TablePlan, said: set[str]) -> None:
    design = plan.design
    made = sum(not part.existing for part in design.decomposition.parts)
    screen.heading(f"{design.source.name} ({counted(design.rows, 'row')}) becomes {counted(made, 'table')} and a view")
    screen.line()
    for number, step in enumerate(design.splits, 1):
        show_step(screen, step, f"{number}.", indent=2)
    screen.line()
    show_parts(screen, plan.layout)
    _section(screen, "Lost, as you asked", design.losses, "bold red")
    _section(screen, "Notes", design.notes)
    _show_set_aside(screen, _shown(design.set_aside, True))
    _section(screen, "Carried over", _fates(plan.objects))
    if design.unenforced:
        screen.line(("No key enforces these any more; each query lists the rows that break one", "yellow"), indent=2)
        for claim in design.unenforced:
            screen.paragraph(f"- {claim.dependency}", indent=2, hang=2)
            screen.code(_packed(claim.sql, screen.width - 4), indent=4)
        screen.line()
    _section(screen, "The new keys will refuse", design.refuses)
    _section(screen, "Limits of the view", (limit for limit in plan.limits if limit not in said))
    said.update(plan.limits)


def _packed(query: str, width: int) -> str:
    """Fewer lines, broken only where they were: a name may hold spaces."""
    lines: list[str] = []
    for line in map(str.strip, query.split("\n")):
        if lines and len(lines[-1]) + len(line) < width:
            lines[-1] += f" {line}"
        else:
            lines.append(line)
    return "\n".join(lines)


def _fates(objects: Sequence[Carried]) -> Iterator[str]:
    homes: dict[str, list[str]] = {}
    for each in objects:
        home = f"to {each.to}" if each.to else each.fate.value
        homes.setdefault(home, []).append(f"{each.kind} {each.name}" + (f" [{each.note}]" if each.note else ""))
    return (f"{home}: {', '.join(items)}" for home, items in homes.items())


def _show_unsplit(screen: Screen, whole: Unsplit, in_full: bool) -> None:
    screen.heading(f"{whole.table} ({counted(whole.rows, 'row')}) is not split")
    screen.line()
    _section(screen, "Notes", whole.notes)
    _show_set_aside(screen, _shown(whole.set_aside, in_full))


def _shown(found: Sequence[SetAside], with_coincidences: bool) -> list[SetAside]:
    """All that is real but blocked, and perhaps the strongest of the rest."""
    weak = [each for each in found if not each.blocked] if with_coincidences else []
    return [*(each for each in found if each.blocked), *weak[:_MOST_SET_ASIDE]]


def _show_set_aside(screen: Screen, found: Sequence[SetAside]) -> None:
    _section(screen, "Holds, but set aside", (f"{_brief(each.dependency)}: {each.reason}" for each in found))


def _section(screen: Screen, title: str, items: Iterable[str], style: str = "dim") -> None:
    if items := list(items):
        screen.line((title, style), indent=2)
        for item in items:
            screen.paragraph(f"- {item}", indent=2, hang=2)
        screen.line()


def show_step(screen: Screen, step: Step, label: str, indent: int = 0) -> None:
    hang = 2 + bool(indent)
    screen.paragraph(f"{label} {_brief(step.dependency)}", indent=indent, hang=hang, style="cyan")
    after = " + ".join(f"{piece.rows:,}" for piece in step.after)
    rows = f" {counted(step.before.rows, 'row')} become {after}." if step.evidence else ""
    screen.paragraph(f"{_meaning(step.dependency)} (breaks {step.violates.upper()}).{rows}", indent=indent + hang)
    screen.paragraph(_evidence(step), indent=indent + hang, style="dim")


def _brief(dependency: FD | MVD) -> str:
    """The dependency, with its long sides cut short: the table of parts has every column."""

    def cut(names: Columns) -> Columns:
        return names if len(names) <= 6 else (*names[:4], f"and {len(names) - 4} more")

    if isinstance(dependency, FD):
        return str(FD(dependency.lhs, cut(dependency.rhs)))
    return str(MVD(dependency.lhs, tuple(map(cut, dependency.blocks))))


def _meaning(dependency: FD | MVD) -> str:
    lhs = _unit(dependency.lhs) if dependency.lhs else ""
    if isinstance(dependency, FD):
        return f"Repeats facts about each {lhs}" if lhs else "Repeats the same values in every row"
    first, *others = map(_unit, dependency.blocks)
    return f"Pairs every {first} with every {listed(others)}" + (f" of the same {lhs}" if lhs else "")


def _unit(columns: Columns) -> str:
    return columns[0] if len(columns) == 1 else f"({listed(columns, 2)})"


def _evidence(step: Step) -> str:
    if step.evidence is None:
        return "It follows from the keys and your assumptions."
    return f"{'Assumed, and it holds' if step.assumed else 'Evidence'}: {step.evidence}."


def show_parts(screen: Screen, layout: Layout) -> None:
    rows = [(t.alias, f"{t.part.rows:,}" if t.is_built else "exists", *_contents(t)) for t in layout.tables]
    screen.table(["table", "rows", "key", "other columns"], rows, right=[1], indent=2)
    screen.line()


def _contents(table: Stored) -> tuple[str, str]:
    key = table.primary_key or (table.part.key if table.part.enforceable else ())
    others = [name for name in table.all_columns if name not in key]
    text = ", ".join(others) if len(others) <= _MOST_COLUMNS else listed(others, _MOST_COLUMNS)
    refers = f"refers to {listed(table.part.references)}" if table.part.references else ""
    return ", ".join(key) or "none", "; ".join(filter(None, [text, refers]))
