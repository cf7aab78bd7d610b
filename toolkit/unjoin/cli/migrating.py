"""apply and revert."""

from pathlib import Path
from typing import Annotated

import typer

from unjoin.api import connect
from unjoin.cli.common import DatabaseArgument, Format, FormatOption, finish

commands = typer.Typer()

MigrationArgument = Annotated[
    Path, typer.Argument(metavar="MIGRATION", help="A folder that plan -o wrote, or the folder that holds those.")
]
DryRunOption = Annotated[bool, typer.Option("--dry-run", help="Rehearse on a copy, and leave DB as it is.")]
BackupOption = Annotated[Path | None, typer.Option(metavar="FILE", help="First copy DB to this new file.")]


@commands.command()
def apply(
    database: DatabaseArgument,
    migration: MigrationArgument,
    dry_run: DryRunOption = False,
    backup: BackupOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Run a migration's up.sql, which verifies itself before it commits.

    Given the folder that holds the migrations, runs each pending one in order.

    \b
    Example:
      unjoin apply shop.db migrations --dry-run
      unjoin apply shop.db migrations/0001_split_orders --backup shop.bak
    """
    from unjoin.reports.migration import show_outcome

    with connect(database) as db:
        result = db.apply(migration, dry_run=dry_run, backup=backup)
    finish(result, output, show_outcome)


@commands.command()
def revert(
    database: DatabaseArgument,
    migration: MigrationArgument,
    dry_run: DryRunOption = False,
    backup: BackupOption = None,
    output: FormatOption = Format.TEXT,
) -> None:
    """Run a migration's down.sql, which keeps the rows written since.

    It refuses if the new tables hold anything that the old one cannot. Given the folder that holds the migrations,
    undoes the last one applied.

    \b
    Example:
      unjoin revert shop.db migrations/0001_split_orders
    """
    from unjoin.reports.migration import show_outcome

    with connect(database) as db:
        result = db.revert(migration, dry_run=dry_run, backup=backup)
    finish(result, output, show_outcome)
