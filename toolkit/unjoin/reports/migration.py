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
    is_up = outcome.direction == "up"
    for ran in outcome.migrations:
        verb = "Rehearsed" if outcome.dry_run else "Applied" if is_up else "Reverted"
        screen.heading(f"{verb} {ran.name} in {ran.seconds:.2f} s; every row is verified.")
        sources, tables = listed(ran.sources, 8), listed(ran.new_tables, 12)
        screen.paragraph(f"{'Now views' if is_up else 'Tables again'}: {sources}", indent=2, hang=2)
        screen.paragraph(f"{'New tables' if is_up else 'Dropped'}: {tables}", indent=2, hang=2)
    if outcome.bytes_before is not None and outcome.bytes_after is not None:
        before, after = decimal(outcome.bytes_before), decimal(outcome.bytes_after)
        screen.paragraph(
            f"{outcome.database} {'would go' if outcome.dry_run else 'went'} from {before} to {after}, "
            "which includes the space that the dropped tables have left for reuse."
        )
    if outcome.dry_run:
        screen.paragraph("Nothing has changed: this was a dry run.")
