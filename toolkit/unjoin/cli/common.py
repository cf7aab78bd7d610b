"""The arguments and the output that all commands share."""

import sys
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeVar

import typer

from unjoin.documents import dumps

if TYPE_CHECKING:
    from unjoin.reports.terminal import Screen

Result = TypeVar("Result")


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    SARIF = "sarif"
    HTML = "html"


DATABASE = "A SQLite or DuckDB file, a database URL, or a data file, folder or glob."
DatabaseArgument = Annotated[str, typer.Argument(metavar="DB", help=DATABASE)]
TablesArgument = Annotated[
    list[str] | None, typer.Argument(metavar="TABLE", help="The tables to work on. Default: all.")
]
MemoryOption = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="Such as 2GB. A table too large for it is sampled, then proved by SQL. Default: the machine's memory.",
    ),
]
ReportOption = Annotated[
    ReportFormat | None, typer.Option("--format", help="Default: by the extension of -o, or else text.")
]
RedactOption = Annotated[bool, typer.Option("--redact", help="Keep every value from the data out of the report.")]
FormatOption = Annotated[OutputFormat, typer.Option("--format", help="How to print the result.")]


def finish(
    result: Result, output: OutputFormat, show: Callable[["Screen", Result], None], *, ok: bool = True
) -> NoReturn:
    """Print a result and exit: with status 0, or 1 where the answer is no."""
    if output is OutputFormat.JSON:
        sys.stdout.write(dumps(result))
    else:
        from unjoin.reports.terminal import Screen

        show(Screen(), result)
    raise typer.Exit(0 if ok else 1)


def finish_with_sql(query: str, output: OutputFormat) -> NoReturn:
    """Print a query and exit. A pipe gets it byte for byte, so that it runs; a terminal gets no raw escapes."""
    if output is OutputFormat.TEXT and not sys.stdout.isatty():
        print(query)
        raise typer.Exit
    finish({"sql": query}, output, lambda screen, result: screen.code(query))
