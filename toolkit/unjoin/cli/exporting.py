"""models."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from unjoin.cli.common import DatabaseArgument, FormatOption, OutputFormat, finish
from unjoin.cli.reading import SourceOpener, reading
from unjoin.text import listed

commands = typer.Typer()


@commands.command()
@reading
def models(
    database: DatabaseArgument,
    migration: Annotated[
        Path | None,
        typer.Argument(metavar="MIGRATION", help="What plan -o was given: a folder, alembic.ini or a Django app."),
    ] = None,
    style: Annotated[
        str | None,
        typer.Option(metavar="sqlalchemy|django|dbml|mermaid", help="Default: sqlalchemy, or django for an app."),
    ] = None,
    file: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    output: FormatOption = OutputFormat.TEXT,
    *,
    reader: SourceOpener,
) -> None:
    """Write models or a diagram of the tables, or of those that a migration leaves.

    Given a Django app, it makes the migration's changes to the app's own models, and keeps all else in them.

    \b
    Example:
      unjoin models shop.db migrations -o models.py
      unjoin models db.sqlite3 shop -o shop/models.py
      unjoin models shop.db --style mermaid
    """
    with reader.connect(database) as db:
        result = db.models(migration, style=style)
    if file:
        written = result.write(file, force=force)
        finish(
            {"style": result.style, "written": written},
            output,
            lambda screen, _: screen.line(f"Wrote {listed(written)}"),
        )
    if output is OutputFormat.TEXT and not sys.stdout.isatty():
        sys.stdout.write(result.text)
        raise typer.Exit
    finish(result, output, lambda screen, _: screen.lines(result.text.splitlines()))
