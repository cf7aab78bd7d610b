"""apply, status, finish and revert."""

from pathlib import Path
from typing import Annotated

import typer

from unjoin.api import connect
from unjoin.cli.common import DatabaseArgument, FormatOption, OutputFormat
from unjoin.cli.common import finish as conclude

commands = typer.Typer()

MigrationArgument = Annotated[
    Path, typer.Argument(metavar="MIGRATION", help="A folder that plan -o wrote, or the folder that holds those.")
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Rehearse on a copy, or only check on a server. DB stays as it is.")
]
BackupOption = Annotated[Path | None, typer.Option(metavar="FILE", help="First copy DB to this new file.")]


@commands.command()
def apply(
    database: DatabaseArgument,
    migration: MigrationArgument,
    finish: Annotated[bool, typer.Option("--finish", help="Finish it too, by the cheapest way.")] = False,
    dry_run: DryRunOption = False,
    backup: BackupOption = None,
    output: FormatOption = OutputFormat.TEXT,
) -> None:
    """Build and prove a migration's new tables, and leave the old ones as they are.

    Triggers keep the new tables following the old ones until unjoin finish. Given the folder that holds the
    migrations, runs each pending one in order. On PostgreSQL, running it again lets new tables that are behind
    catch up.

    \b
    Example:
      unjoin apply shop.db migrations --dry-run
      unjoin apply shop.db migrations/0001_split_orders --finish --backup shop.bak
    """
    from unjoin.reports.migration import show_outcome

    with connect(database) as db:
        result = db.apply(migration, finish=finish, dry_run=dry_run, backup=backup)
    conclude(result, output, show_outcome)


@commands.command()
def status(database: DatabaseArgument, migration: MigrationArgument, output: FormatOption = OutputFormat.TEXT) -> None:
    """Say whether each migration is pending, applied or finished.

    It also shows the rows that contradict one, which must be mended before it can be finished. On PostgreSQL it
    counts the rows for which the new tables are behind.

    \b
    Example:
      unjoin status shop.db migrations
    """
    from unjoin.reports.migration import show_status

    with connect(database) as db:
        result = db.status(migration)
    conclude(result, output, show_status)


@commands.command()
def finish(
    database: DatabaseArgument,
    migration: MigrationArgument,
    dry_run: DryRunOption = False,
    backup: BackupOption = None,
    output: FormatOption = OutputFormat.TEXT,
) -> None:
    """Prove an applied migration again, then drop the moved columns and declare the keys.

    Afterwards a statement that names a moved column fails, and a read-only view has the old shape.

    \b
    Example:
      unjoin finish shop.db migrations
    """
    from unjoin.reports.migration import show_outcome

    with connect(database) as db:
        result = db.finish(migration, dry_run=dry_run, backup=backup)
    conclude(result, output, show_outcome)


@commands.command()
def revert(
    database: DatabaseArgument,
    migration: MigrationArgument,
    drop_unused: Annotated[
        bool, typer.Option("--drop-unused", help="Loses data: drop the rows of new tables that no old row would have.")
    ] = False,
    dry_run: DryRunOption = False,
    backup: BackupOption = None,
    output: FormatOption = OutputFormat.TEXT,
) -> None:
    """Bring back the original schema, with the rows written since.

    It refuses if the new tables hold anything that the old ones cannot. Given the folder that holds the migrations,
    undoes the last one that is applied or finished.

    \b
    Example:
      unjoin revert shop.db migrations/0001_split_orders
    """
    from unjoin.reports.migration import show_outcome

    with connect(database) as db:
        result = db.revert(migration, drop_unused=drop_unused, dry_run=dry_run, backup=backup)
    conclude(result, output, show_outcome)
