"""What apply and revert print."""

from rich.filesize import decimal

from unjoin.migration import Outcome
from unjoin.reports.terminal import Screen
from unjoin.text import listed


def show_outcome(screen: Screen, outcome: Outcome) -> None:
    if not outcome.migrations:
        screen.paragraph(f"Nothing is pending: every migration is applied to {outcome.database}.")
        return
    if outcome.backup:
        screen.paragraph(f"Copied {outcome.database} to {outcome.backup}.")
    is_up, will = outcome.direction == "up", "Would be " if outcome.dry_run else ""
    for ran in outcome.migrations:
        verb = "Rehearsed" if outcome.dry_run else "Applied" if is_up else "Reverted"
        screen.heading(f"{verb} {ran.name} in {ran.seconds:.2f} s; every row is verified.")
        changes = {
            "turned into views" if is_up else "restored": listed(ran.sources, 8),
            "created" if is_up else "dropped": listed(ran.new_tables, 12),
        }
        for change, names in changes.items():
            screen.paragraph(f"{(will + change).capitalize()}: {names}", indent=2, hang=2)
    if outcome.bytes_before is not None and outcome.bytes_after is not None:
        screen.paragraph(
            f"The file {'would be' if outcome.dry_run else 'is'} {decimal(outcome.bytes_after)}, "
            f"from {decimal(outcome.bytes_before)}; later writes reuse the dropped tables' space."
        )
    if outcome.dry_run:
        screen.paragraph("Nothing has changed: this was a dry run.")
