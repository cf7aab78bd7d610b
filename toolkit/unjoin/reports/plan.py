"""What plan and normalize print."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rich.filesize import decimal

from unjoin.changes import DropIndex, Move
from unjoin.changes.key import Surrogate
from unjoin.changes.steps import CellStep
from unjoin.checks import CheckResult
from unjoin.discovery.foreign.reasons import NO_PARENT
from unjoin.migration import Normalized, Plan, TablePlan, folders
from unjoin.migration.proposal import Proposal
from unjoin.planning.design import Design, ExplainedSplit, Unsplit
from unjoin.planning.listing import PlannedTable
from unjoin.planning.outline import SetAside
from unjoin.reports import diagrams
from unjoin.reports import plan_wording as wording
from unjoin.reports.checks import show_check
from unjoin.reports.next_steps import show_hosted, show_moved_columns, show_next_plan
from unjoin.reports.terminal import Screen, packed
from unjoin.text import command_line, counted, listed
from unjoin.theory import Form, Key

_UNENFORCED = "No key enforces these any more"


def show_plan(screen: Screen, plan: Plan, written: Path | None = None) -> None:
    _show_origin(screen, plan)
    proposal = Proposal.of(plan)
    for each in plan.plans:
        _show_in_full(screen, each, proposal)
    refusals = [refusal for each in plan.plans for refusal in each.design.refuses]
    # One that several tables share stands last, where it was last said.
    _section(screen, "The new keys will refuse", [*dict.fromkeys(refusals[::-1])][::-1], indent=0)
    if plan.engine.is_database:
        _section(screen, "Once it is finished", _limits(plan), indent=0)
    _show_unchanged(screen, plan)
    if written and written.is_file():
        show_hosted(screen, written, plan.engine.label)
    elif written:
        if moved := folders.read_all(written)[0].moved_columns:
            show_moved_columns(screen, moved, is_first=True)
            screen.line()
        screen.line((f"Wrote {written}", "green"))
        if rivals := plan.rivals(written):
            screen.line((f"It replaces {listed(rivals)}: remove that before you apply the folder.", "yellow"))
        if conflicts := plan.conflicts(written):
            remedy = "remove both and plan their tables together, or finish that and plan again"
            screen.line((f"It cannot run after {listed(conflicts)}, which is not finished: {remedy}.", "yellow"))
        screen.paragraph(f"{plan.engine.label} has not changed: review the migration, then run unjoin apply.")
    elif plan.plans:
        screen.hint("--name NEW=OLD renames a table; -i asks about each split and name.")
        screen.hint("-o plan.html writes a page to review and steer.")
        ways = ["add -o DIR to write the migration"] * plan.engine.is_database
        ways += ["run unjoin normalize"] * (plan.engine.path is not None)
        screen.hint(f"Nothing has changed. To go ahead, {', or '.join(ways)}.", style="")
    else:
        screen.paragraph("There is no migration to write.")
    show_next_plan(screen, plan)


def _limits(plan: Plan) -> Iterator[str]:
    """A sentence that differs only in its table's name is said once."""
    tables: dict[tuple[str, str], list[str]] = {}
    for each in plan.plans:
        for sentence in each.limits:
            before, name, after = sentence.partition(f" {each.design.source.name}")
            tables.setdefault((before, after), []).extend([name[1:]] * bool(name))
    return (f"{before}{f' {listed(names)}' * bool(names)}{after}" for (before, after), names in tables.items())


def show_normalized(screen: Screen, result: Normalized) -> None:
    plan = result.plan
    _show_origin(screen, plan)
    proposal = Proposal.of(plan)
    for each in plan.plans:
        _show_in_brief(screen, each, proposal)
    _show_unchanged(screen, plan)
    designs = [each.design for each in plan.plans]
    if flat := [each.lineage.flat for each in plan.plans if each.lineage and each.lineage.moved]:
        screen.paragraph(
            f"{listed(flat, 3)} {'are read-only views' if flat[1:] else 'is a read-only view'} with the old shape."
        )
    if designs:
        screen.hint("unjoin plan gives the evidence, and all that the new keys refuse.")
    sizes = decimal(result.bytes_after) + (f", from {decimal(result.bytes_before)}" if result.bytes_before else "")
    screen.paragraph(f"Wrote {result.output} ({plan.engine.name}): {sizes}.")
    if result.uncompacted:
        screen.paragraph(f"It is whole but keeps free space, which later writes will use: {result.uncompacted}.")
    if any(design.losses for design in designs):
        screen.paragraph("Verified: but for what was dropped on request, no row changed.", style="green")
    elif designs:
        rows, views = counted(result.rows_verified, "row"), listed((_reader(each) for each in plan.plans), 3)
        screen.paragraph(f"Verified: {views} read{'s' * (len(designs) == 1)} back the same {rows}.", style="green")
    else:
        rows = counted(result.rows_verified, "row")
        screen.paragraph(f"Verified by counting: the copy has the same {rows}.", style="green")
    show_next_plan(screen, plan, result.output)


def show_broken(screen: Screen, results: Sequence[CheckResult]) -> None:
    for result in results:
        show_check(screen, result)
        screen.line()


def _show_origin(screen: Screen, plan: Plan) -> None:
    if plan.designs.steered_by:
        screen.paragraph(f"Steered by {plan.designs.steered_by}.", style="dim")
        screen.line()


def _show_unchanged(screen: Screen, plan: Plan) -> None:
    designs = plan.designs
    changed = {each.design.source.name for each in plan.plans}
    unsplit = [each for each in designs.unsplit if each.table not in changed]
    is_alone = len(unsplit) == 1 and not plan.plans
    in_full = bool(designs.named) or is_alone
    explained = [each for each in unsplit if each.notes or wording.worth_showing(each.set_aside, in_full)]
    for whole in explained:
        _show_unsplit(screen, whole, in_full)
    for skipped in plan.skipped:
        screen.paragraph(wording.fate(skipped), hang=2, style="yellow")
        if skipped.offenders:
            _show_offenders(screen, plan, skipped.offenders)
    told = [each.table for each in explained if each.set_aside]
    for names, reason in wording.unsplit_reasons(plan, leaving_out=told):
        screen.paragraph(f"{wording.nothing_to_do(plan)} in {listed(names, 12)}: {reason}.", hang=2)
    if not (designs.split or designs.unsplit or plan.skipped):
        screen.line("The database has no tables.")
    elif designs.strict and not plan.skipped and not _is_anything_blocked(plan):
        form, limit = designs.form.upper(), ""
        if designs.form is Form.FIFTH:  # no search tries every join dependency
            form, limit = "4NF", ", and the search for join dependencies finds nothing more"
        screen.paragraph(f"Each table planned here is in {form} for its present rows{limit}.")


def _show_offenders(screen: Screen, plan: Plan, found: CheckResult) -> None:
    screen.rows(found.counted_witnesses, indent=4)
    remedy = "Remove or renumber the repeats" if isinstance(found.dependency, Key) else _for_orphans(found)
    screen.paragraph(f"They stay as they are. {remedy} and plan again; this lists them:", indent=2)
    arguments = [*plan.engine.arguments, plan.catalog.spelling(found.table), str(found.dependency)]
    screen.command(command_line("check", arguments, ["--rows", str(min(found.failing_groups, 10_000))]), indent=4)


def _for_orphans(found: CheckResult) -> str:
    means_none = [len(row) == 1 and next(iter(row.values())) in NO_PARENT for row in found.witnesses]
    if means_none.count(True) == found.failing_groups:
        return "Their value seems to stand for none. Store NULL in its place, as unjoin audit shows,"
    return (
        "Store NULL where the value stands for none, give the others parents,"
        if any(means_none)
        else "Give them parents"
    )


def _is_anything_blocked(plan: Plan) -> bool:
    found = [*(each.set_aside for each in plan.designs.unsplit), *(each.design.set_aside for each in plan.plans)]
    return any(each.blocked for aside in found for each in aside)


def _show_in_full(screen: Screen, plan: TablePlan, proposal: Proposal) -> None:
    design = plan.design
    _show_heading(screen, plan, proposal)
    for number, step in enumerate(_steps(design), 1):
        if isinstance(step, ExplainedSplit):
            show_step(screen, step, f"{number}.", indent=2)
        else:
            screen.listing(f"{number}. {step[0]}", indent=2, hang=3, style="cyan")
            screen.paragraph(step[1], indent=5)
    _show_outcome(screen, plan, with_coincidences=True)
    _section(screen, "Carried over", wording.fates(plan.objects))
    if design.unenforced:
        screen.line((f"{_UNENFORCED}; each query lists the rows that break one", "yellow"), indent=2)
        for claim in design.unenforced:
            screen.paragraph(f"- {claim.dependency}", indent=2, hang=2)
            screen.code("\n".join(packed(map(str.strip, claim.sql.split("\n")), screen.width - 4)), indent=4)
        screen.line()


def _show_in_brief(screen: Screen, plan: TablePlan, proposal: Proposal) -> None:
    _show_heading(screen, plan, proposal)
    for number, step in enumerate(_steps(plan.design), 1):
        screen.listing(
            f"{number}. {step.dependency if isinstance(step, ExplainedSplit) else step[0]}",
            indent=2,
            hang=3,
            style="cyan",
        )
    _show_outcome(screen, plan, with_coincidences=False)
    _section(screen, _UNENFORCED, (str(claim.dependency) for claim in plan.design.unenforced), "yellow")


def _steps(design: Design) -> Iterator[ExplainedSplit | tuple[CellStep, str]]:
    """The splits, and the steps that take cells apart, each with what it does."""
    for each in design.walk():
        conversions = each.reshaping.conversions if each.reshaping else ()
        yield from ((step, f"{step.meaning}.") for step in conversions if step.consumed)
        yield from each.splits
        for branch in each.branches:
            yield branch.extraction, wording.extraction(branch)


def _reader(plan: TablePlan) -> object:
    """What has a table's old shape."""
    return plan.lineage.flat if plan.lineage and plan.lineage.moved else plan.design.source.name


def _show_heading(screen: Screen, plan: TablePlan, proposal: Proposal) -> None:
    name = plan.design.source.name
    screen.heading(f"{name} ({counted(plan.design.rows, 'row')}) {wording.outcome(plan)}")
    screen.line()
    if wording.is_divided(plan):
        screen.diagram(diagrams.after(proposal, name))


def _show_outcome(screen: Screen, plan: TablePlan, *, with_coincidences: bool) -> None:
    if wording.is_divided(plan):
        if any(_steps(plan.design)):
            screen.line()
        show_tables(screen, plan.tables)
    declared = (c for c in plan.parts if isinstance(c, Surrogate) or not isinstance(c, Move | DropIndex | CellStep))
    _section(screen, "Declared", map(str, declared))
    for table in (table for table in plan.tables if table.role == "exceptions"):
        advice = f"Deleting a row of {table.name} accepts what the other tables say."
        _section(
            screen,
            "Kept as they were",
            [*wording.odd_cells(plan, (*plan.design.odd, *plan.design.irregular)), advice],
            "yellow",
        )
    _section(screen, "Dropped", (str(change) for change in plan.changes if isinstance(change, DropIndex)))
    _section(screen, "Lost, as you asked", plan.design.losses, "bold red")
    _section(screen, "Notes", plan.design.all_notes)
    _show_set_aside(screen, wording.worth_showing(plan.design.set_aside, with_coincidences))


def _show_unsplit(screen: Screen, whole: Unsplit, in_full: bool) -> None:
    screen.heading(f"{whole.table} ({counted(whole.rows, 'row')}) is not split")
    screen.line()
    _section(screen, "Notes", whole.notes)
    _show_set_aside(screen, wording.worth_showing(whole.set_aside, in_full))


def _show_set_aside(screen: Screen, found: Sequence[SetAside]) -> None:
    _section(screen, "Holds, but set aside", (f"{each.dependency}: {each.reason}" for each in found))


def _section(screen: Screen, title: str, items: Iterable[str], style: str = "dim", indent: int = 2) -> None:
    if items := list(items):
        screen.line((title, style), indent=indent)
        for item in items:
            screen.paragraph(f"- {item}", indent=indent, hang=2)
        screen.line()


def show_step(screen: Screen, step: ExplainedSplit, label: str, indent: int = 0) -> None:
    hang = 2 + bool(indent)
    screen.listing(f"{label} {step.dependency}", indent=indent, hang=hang, style="cyan")
    screen.paragraph(wording.meaning(step), indent=indent + hang)
    screen.paragraph(wording.evidence(step), indent=indent + hang, style="dim")


def show_tables(screen: Screen, tables: Iterable[PlannedTable]) -> None:
    rows: list[tuple[str, str, str, str]] = []
    for table in tables:
        if table.existing and any(row[0] == table.name for row in rows):  # a child shares it with its parent
            continue
        others = [name for name in table.stored_columns if name not in table.stored_key]
        text = ", ".join(others)
        refers = f"(refers to {listed(table.references)})" if table.references else ""
        size = "exists" if table.existing else f"{table.rows:,}"
        rows.append((table.name, size, ", ".join(table.stored_key) or "none", text or refers))
        if text and refers:
            rows.append(("", "", "", refers))
    screen.table(["table", "rows", "key", "other columns"], rows, right=[1], indent=2)
    screen.line()
