"""repair."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from unjoin.cli.common import DatabaseArgument, FormatOption, MemoryOption, OutputFormat, TablesArgument, finish
from unjoin.cli.reading import SourceOpener, reading

commands = typer.Typer()


@commands.command()
@reading
def repair(
    database: DatabaseArgument,
    tables: TablesArgument = None,
    path: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The script to write or, for a data file, the mended copy."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    majority: Annotated[
        bool, typer.Option("--majority", help="Also correct a value that could be true, if it is clearly outvoted.")
    ] = False,
    assume: Annotated[
        list[str] | None, typer.Option("--assume", metavar="DEP", help='Also vote on this, such as "zip -> city".')
    ] = None,
    settle: Annotated[
        Literal["first", "last"] | None,
        typer.Option(
            "--settle", help="Make each --assume hold: the commonest value wins, and in a tie the first or last row's."
        ),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every correction.")] = False,
    output: FormatOption = OutputFormat.TEXT,
    memory_limit: MemoryOption = None,
    *,
    reader: SourceOpener,
) -> None:
    """Find mistyped cells, and write a script that corrects them or a mended copy of a file.

    It needs no rules, and changes nothing itself. A cell that could be right is only listed.

    \b
    Example:
      unjoin repair shop.db
      unjoin repair shop.db orders -o repair.sql
      unjoin repair export.csv -o mended.csv
    """
    from unjoin.reports.repair import show_repair

    sources, tables = reader.sources(database, tables)
    with reader.connect(sources, memory_limit) as db:
        result = db.repair(
            *tables,
            output=path,
            force=force,
            majority=majority,
            assume=assume or (),
            settle=settle,
            config=reader.config,
        )
    reader.untold = None  # the cells were judged as typed, so none was read as NULL
    finish(result, output, partial(show_repair, everything=everything))
