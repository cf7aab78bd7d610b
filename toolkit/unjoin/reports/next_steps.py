"""What an application's code must change before `finish`."""

import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from unjoin.migration import Plan, folders
from unjoin.migration.moved_columns import MovedColumn
from unjoin.reports.terminal import Screen
from unjoin.text import command_line, listed


def show_moved_columns(screen: Screen, moved_columns: Sequence[MovedColumn], *, is_first: bool = False) -> None:
    """`is_first` where a blank line stands before it already."""
    for number, (source, own) in enumerate(groupby(moved_columns, lambda moved: moved.source)):
        if number or not is_first:
            screen.line()
        screen.heading(f"Before finish, change the code that uses these columns of {source}")
        by_joins: dict[tuple[str, ...], list[MovedColumn]] = {}
        for moved in own:
            by_joins.setdefault(moved.joins, []).append(moved)
        width = max(len(moved.column) for group in by_joins.values() for moved in group)
        for joins, group in sorted(by_joins.items(), key=lambda each: bool(each[0])):
            screen.line()
            for join in joins:
                screen.code(join, indent=2)
            for moved in group:
                screen.line(f"{moved.column:<{width}}  {moved.place}", indent=4)
                if moved.attribute:
                    screen.line((f"{'':<{width}}  {moved.attribute}", "dim"), indent=4)


def show_next_plan(screen: Screen, plan: Plan, output: Path | None = None) -> None:
    """The command for the columns that this plan has to leave to another. `output` is what `normalize` wrote."""
    if not (waiting := [name for each in plan.plans for own in each.design.walk() for name in own.waiting]):
        return
    left = f"{listed(waiting, 6)} need{'s' * (len(waiting) == 1)} a second step"
    if output:
        screen.paragraph(f"{left}:", style="yellow")
        second = output.with_stem(f"{output.stem}-2")
        screen.command(command_line("normalize", [str(output)], ["-o", str(second)]), indent=2)
    elif plan.engine.is_database:
        screen.paragraph(f"{left}, once this migration is finished:", style="yellow")
        screen.command(command_line("plan", plan.engine.arguments), indent=2)
    else:
        screen.paragraph(f"{left}, and unjoin normalize ends with the command for it.", style="yellow")


def show_hosted(screen: Screen, written: Path, database: str) -> None:
    """The files that `plan` has added to a project, and the commands that come next."""
    [migration] = folders.hosted(written)
    host = migration.host
    assert host
    for file in (*host.files, migration.path.name):
        screen.line((f"Wrote {written.with_name(file)}", "green"))
    show_moved_columns(screen, migration.moved_columns)
    edited = {written.parent / edit["file"] for edit in host.models or ()}
    target = os.path.normpath(os.path.commonpath(edited)) if edited else "models.py"
    arguments = [database, str(written.parent)]
    steps = [
        ("Build the new tables. The old models go on working.", host.commands[0]),
        ("See whether any write contradicts the plan.", command_line("status", arguments)),
        ("Write the new models, and change your code to use them.", command_line("models", arguments, ["-o", target])),
        ("Drop the moved columns.", host.commands[1]),
    ]
    screen.line()
    screen.paragraph(f"{database} has not changed. Review the migrations, and then:")
    for number, (sentence, command) in enumerate(steps, 1):
        screen.paragraph(f"{number}. {sentence}", indent=2, hang=3)
        screen.command(command, indent=5)
