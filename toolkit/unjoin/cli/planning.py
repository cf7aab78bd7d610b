"""normalize and plan."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from unjoin.api import Database
from unjoin.cli.common import (
    DatabaseArgument,
    FormatOption,
    MemoryOption,
    OutputFormat,
    RedactOption,
    ReportFormat,
    ReportOption,
    TablesArgument,
)
from unjoin.cli.reading import SourceOpener, reading
from unjoin.cli.steering import steered
from unjoin.documents import dumps
from unjoin.errors import UnjoinError, import_extra

if TYPE_CHECKING:
    from unjoin.planning.options import Options

commands = typer.Typer()

RepairOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="If the rows break an assumption, write a script that mends them, for review."),
]


@commands.command()
@reading
@steered
def normalize(
    database: DatabaseArgument,
    tables: TablesArgument = None,
    *,
    new: Annotated[Path, typer.Option("--output", "-o", metavar="NEW", help="The database file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace NEW if it exists.")] = False,
    options: "Options",
    reader: SourceOpener,
    repair: RepairOption = None,
    memory_limit: MemoryOption = None,
    output: FormatOption = OutputFormat.TEXT,
) -> None:
    """Write a normalized copy, and prove that no row changed.

    Each table that is split stays readable under its old name, as a view. DB is only read, and NEW appears only
    once it is verified.

    \b
    Example:
      unjoin normalize shop.db -o shop_4nf.db
      unjoin normalize sales.csv -o sales.duckdb --assume "zip -> city"
    """
    from unjoin.reports.plan import show_normalized

    sources, tables = reader.sources(database, tables)
    with reader.connect(sources, memory_limit, plans=True) as db, _showing_broken_assumptions(db, repair, output):
        result = db.normalize(new, *tables, force=force, **options)
    reader.finish(result, output, show_normalized)


@commands.command()
@reading
@steered
def plan(
    database: DatabaseArgument,
    tables: TablesArgument = None,
    *,
    destination: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR|FILE",
            help="Write the migration to DIR/NNNN_name/, or a report to a .html, .md, .json or .sarif file.",
        ),
    ] = None,
    style: Annotated[
        str, typer.Option(metavar="sql|alembic|django", help="Write two migrations of the project or app at DIR.")
    ] = "sql",
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="The migration's name.")] = None,
    interactive: Annotated[
        bool, typer.Option("--interactive", "-i", help="Ask about each split, and keep the answers in unjoin.toml.")
    ] = False,
    options: "Options",
    reader: SourceOpener,
    repair: RepairOption = None,
    memory_limit: MemoryOption = None,
    report: ReportOption = None,
    redact: RedactOption = False,
) -> None:
    """Show how the tables would be split, and why.

    Nothing in DB changes. With -o, the migration is written for review and for unjoin apply. Where several tables
    are in play, begin --assume, --reject, --together and --name with the table and a colon.

    \b
    Example:
      unjoin plan shop.db -o plan.html
      unjoin plan shop.db -o migrations
      unjoin plan db.sqlite3 --style django -o shop
      unjoin plan shop.db --reject "orders: zip -> city"
      unjoin plan garden.db garden --name Where=location --name Flowers=colour
    """
    from unjoin.exports.styles import style_of
    from unjoin.reports.files import check_destination, render, report_format, save_report
    from unjoin.reports.plan import show_plan
    from unjoin.reports.plan_wording import extent
    from unjoin.reports.terminal import Screen

    style = style_of(style)
    is_report = destination and report_format(destination) != ReportFormat.TEXT and not destination.is_dir()
    file, folder = (destination, None) if is_report else (None, destination)
    report = report or ReportFormat(report_format(file))
    output = OutputFormat.JSON if report is ReportFormat.JSON and not file else OutputFormat.TEXT
    if report is ReportFormat.HTML:
        import_extra("pygraphviz", "html", "the HTML report")
    if not folder and (style != "sql" or title):
        raise UnjoinError("--style and --title describe the files to write; add -o DIR")
    sources, tables = reader.sources(database, tables)
    with (
        reader.connect(sources, memory_limit, plans=True) as db,
        _showing_broken_assumptions(db, repair, output, redact=redact),
    ):
        if file:
            check_destination(file, [*db.engine.files, reader.config])
        app = folder if style == "django" else None
        if interactive:
            from unjoin.cli.interview import interview

            tables, options = interview(db, tables, options, app)
        result = db.plan(*tables, app=app, **options)
        result.designs.require_named()
        written = result.write(folder, name=title, style=style) if folder and result.plans else None
        result = result.redacted() if redact else result
        if file:
            save_report(result, file, report)
            Screen().line(f"{extent(result)} Wrote {file}.")
            raise typer.Exit
        if report not in (ReportFormat.TEXT, ReportFormat.JSON):
            sys.stdout.buffer.write(render(result, report).encode())
            raise typer.Exit
    reader.finish(result, output, lambda screen, plan: show_plan(screen, plan, written), redact=redact)


@contextmanager
def _showing_broken_assumptions(
    db: Database, repair: Path | None, output: OutputFormat, *, redact: bool = False
) -> Iterator[None]:
    from unjoin.planning import BrokenAssumption
    from unjoin.reports.plan import show_broken
    from unjoin.reports.terminal import Screen

    if repair and repair.exists():
        raise UnjoinError(f"{repair} exists; give --repair a new file")
    try:
        yield
    except BrokenAssumption as error:
        results = [replace(each, witnesses=(), witness_counts=()) if redact else each for each in error.results]
        if output is OutputFormat.JSON:
            sys.stdout.write(dumps({"broken_assumptions": results}))
        else:
            show_broken(Screen(), results)
        if not repair:
            raise
        table = str(error.results[0].table)
        repair.write_text(
            db.repair_sql(table, *(str(each.dependency) for each in error.results)), encoding="utf-8", newline="\n"
        )
        raise UnjoinError(f"the rows of {table} break what is assumed; review {repair}, run it and try again") from None
