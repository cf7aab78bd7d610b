"""discover."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from unjoin.cli.common import DatabaseArgument, FormatOption, MemoryOption, OutputFormat, finish
from unjoin.cli.reading import SourceOpener, reading
from unjoin.errors import UnjoinError

commands = typer.Typer()


class Kind(StrEnum):
    FD = "fd"
    KEY = "key"
    MVD = "mvd"
    FK = "fk"


@commands.command()
@reading
def discover(
    database: DatabaseArgument,
    table: Annotated[
        str | None,
        typer.Argument(metavar="TABLE", help="A table or view. Not needed if there is one table, or for --kind fk."),
    ] = None,
    kinds: Annotated[
        list[Kind] | None,
        typer.Option("--kind", case_sensitive=False, help="What to find; repeat for more. Default: fd, key and mvd."),
    ] = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="List every minimal key and FD, and a cover of the MVDs.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Print the whole ranking, with the offending rows.")
    ] = False,
    max_lhs: Annotated[int | None, typer.Option(metavar="N", help="The most columns in a left side or key.")] = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop searching then, and say what was left.")
    ] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="Default: one for each processor.")] = None,
    include: Annotated[
        list[str] | None, typer.Option(metavar="COLUMNS", help="Search only these: names with commas, or with *.")
    ] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="COLUMNS", help="Leave these columns out.")] = None,
    memory_limit: MemoryOption = None,
    output: FormatOption = OutputFormat.TEXT,
    *,
    reader: SourceOpener,
) -> None:
    """Find a table's keys, FDs, MVDs and likely foreign keys.

    By default it ranks the dependencies that have evidence, and adds those that would hold but for a few rows and the
    MVDs that a surrogate key hides. Most dependencies hold by accident; --complete lists those too.

    \b
    Example:
      unjoin discover shop.db orders
      unjoin discover shop.db orders --complete --kind fd --max-lhs 2
      unjoin discover shop.db --kind fk
    """
    from unjoin.reports import discovery as report

    with reader.connect(database, memory_limit) as db:
        if table is None and set(kinds or ()) == {Kind.FK}:
            if include or exclude or time_limit is not None:
                raise UnjoinError(
                    "--include, --exclude and --time-limit apply to one table; name it after the database"
                )
            finish({"foreign_keys": db.foreign_keys()}, output, report.show_foreign_keys)
        result = db.discover(
            table,
            kinds=kinds or (),
            complete=complete,
            max_lhs=max_lhs,
            time_limit=time_limit,
            threads=threads,
            include=include or (),
            exclude=exclude or (),
        )
    if output is OutputFormat.JSON:
        sys.stdout.writelines(report.json_text(result))
    else:
        finish(result, output, lambda screen, found: report.show_discovery(screen, found, everything=everything))
