"""What apply, status, finish and revert print."""

from collections.abc import Sequence
from itertools import groupby

from rich.filesize import decimal

from unjoin.migration import Outcome, State, Status
from unjoin.migration.applying import MigrationRun
from unjoin.migration.status import KeptCells, MigrationStatus
from unjoin.reports.next_steps import show_moved_columns
from unjoin.reports.terminal import Screen
from unjoin.text import counted, listed


def show_outcome(screen: Screen, outcome: Outcome) -> None:
    if not outcome.migrations and not outcome.waiting:
        state = "applied" if outcome.direction == "up" else "finished"
        screen.paragraph(f"Nothing is pending: every migration is {state} in {outcome.database}.")
    if outcome.backup:
        screen.paragraph(f"Copied {outcome.database} to {outcome.backup}.")
    for ran in outcome.migrations:
        _show_ran(screen, outcome, ran)
    if outcome.migrations and outcome.bytes_before is not None and outcome.bytes_after is not None:
        sizes = f"{decimal(outcome.bytes_after)}, from {decimal(outcome.bytes_before)}"
        screen.paragraph(f"The database {'would take' if outcome.dry_run else 'takes'} {sizes}.")
    _show_kept(screen, [kept for ran in outcome.migrations for kept in ran.exceptions])
    if outcome.waiting:
        screen.paragraph(f"Waiting until an earlier migration is finished: {listed(outcome.waiting)}.", style="yellow")
    if outcome.dry_run:
        screen.paragraph("Nothing has changed: this was a dry run.")
    elif any(ran.state is State.APPLIED for ran in outcome.migrations):
        now = (
            "The old tables work as before, and unjoin status shows any write that contradicts the plan."
            if outcome.is_followed
            else "The keys are in force, and the name of each table that was split is on a read-only view."
        )
        screen.paragraph(f"{now} When the application is ready for the new tables, run unjoin finish.")
        show_moved_columns(screen, [moved for ran in outcome.migrations for moved in ran.moved])


def _show_ran(screen: Screen, outcome: Outcome, ran: MigrationRun) -> None:
    verb = {State.APPLIED: "Applied", State.FINISHED: "Finished", State.PENDING: "Reverted"}[ran.state]
    if outcome.direction == "up" and ran.state is State.FINISHED:
        verb = "Applied and finished"
    screen.heading(f"{'Rehearsed' if outcome.dry_run else verb} {ran.name} in {ran.seconds:.2f} s; every check passed.")
    if ran.caught_up:
        has = "would catch" if outcome.dry_run else "have caught"
        screen.paragraph(f"The new tables {has} up with {counted(ran.caught_up, 'row')}.", indent=2, hang=2)
        return
    changes = {
        "up": {"created": ran.new_tables, "changed": ran.sources * (ran.state is State.FINISHED)},
        "finish": {"changed": ran.sources},
        "down": {"restored": ran.sources, "dropped": ran.new_tables},
    }
    for change, names in changes[outcome.direction].items():
        if names:
            screen.paragraph(
                f"{('would be ' * outcome.dry_run + change).capitalize()}: {listed(names, 12)}", indent=2, hang=2
            )


def show_status(screen: Screen, status: Status) -> None:
    rows = [(each.name, each.state.value, f"{each.contradictions:,}") for each in status.migrations]
    screen.table(["migration", "state", "contradictions"], rows, right=[2])
    for each in status.migrations:
        if each.interrupted:
            screen.line()
            command = (each.commands or ("unjoin apply", "unjoin finish"))[each.state is not State.PENDING]
            remedy = f"run {command} again{'' if each.commands else ', or revert'}"
            screen.paragraph(f"{each.name} stopped part of the way: {remedy}.", style="yellow")
        for breach in each.breaches:
            screen.line()
            screen.heading(f"In {breach.table}, {counted(breach.rows, 'row')} must change for {breach.rule}")
            screen.rows(breach.examples, indent=2)
            if breach.unused:
                screen.paragraph(f"No row of the old table uses them, so you can delete them from {breach.table}.")
        for breach in each.overridden:
            screen.line()
            screen.heading(f"In {breach.table}, {counted(breach.rows, 'cell')} of {breach.rule} changed afterwards")
            screen.rows(breach.examples, indent=2)
            screen.paragraph(
                "The flat view no longer shows the parts that only the exception has. Save what you need of them, "
                "and delete the exception before you revert."
            )
        if each.exceptions:
            screen.line()
            _show_kept(screen, each.exceptions)
        if each.behind != 0:
            screen.line()
            screen.paragraph(_lag(each), style="yellow")
    breaches = [breach for each in status.migrations for breach in each.breaches]
    if not all(breach.unused for breach in breaches):
        screen.line()
        screen.paragraph(
            "Mend those rows in the old table. If they are right, revert and plan again: "
            "the new plan allows for them, and --reject leaves a change out."
        )
    elif not breaches:
        show_moved_columns(screen, [moved for each in status.migrations for moved in each.moved])


def _show_kept(screen: Screen, cells: Sequence[KeptCells]) -> None:
    for table, group in groupby(cells, lambda each: each.table):
        own = list(group)
        counts = (f"{e.rows:,} of {e.column}" + f" ({e.planned:,} in the plan)" * (e.rows > e.planned) for e in own)
        screen.paragraph(
            f"{table} keeps {counted(sum(each.rows for each in own), 'odd cell')}: {listed(counts, 12)}. "
            "The other new tables may lack the value of such a cell, or a part of it.",
            style="yellow" if any(each.rows > each.planned for each in own) else "",
        )


def _lag(migration: MigrationStatus) -> str:
    if migration.behind is None:
        return f"Whether the new tables of {migration.name} are behind is unknown: run this as the tables' owner."
    command = migration.commands[1] if migration.commands else "unjoin apply"
    remedy = f"{'Once no row contradicts the plan, run' if migration.contradictions else 'Run'} {command} to catch up."
    return (
        f"The new tables of {migration.name} are behind the old ones for {counted(migration.behind, 'row')}. {remedy}"
    )
