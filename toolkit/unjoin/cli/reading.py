"""The options for reading a source, declared once for every command that takes them."""

import functools
import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from unjoin.api import Database, connect
from unjoin.cli.common import OutputFormat, Result, finish
from unjoin.cli.steering import ConfigOption, NoConfigOption, Texts, config_path, with_parameters
from unjoin.documents import document
from unjoin.errors import UnjoinError
from unjoin.text import listed, printable

if TYPE_CHECKING:
    from unjoin.engines import Engine
    from unjoin.reports.terminal import Screen
    from unjoin.sources.report import Reading

PANEL = "Reading data files"


def _flag(*names: str, metavar: str | None = None, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=PANEL)


def _flags(
    types: Annotated[
        Texts, _flag("--type", metavar="COLUMN=TYPE", help="Such as zip=text. '*=text' keeps every cell as typed.")
    ] = None,
    null: Annotated[Texts, _flag(metavar="TEXT", help="Also read this as a missing value.")] = None,
    encoding: Annotated[str | None, _flag(metavar="NAME", help="Default: UTF-8, UTF-16 or Windows-1252.")] = None,
    separator: Annotated[str | None, _flag(metavar="CHARACTER", help="What stands between the cells.")] = None,
    header: Annotated[int | None, _flag(metavar="LINE", help="The line with the column names; 0 for none.")] = None,
    date_order: Annotated[str | None, _flag(metavar="dmy|mdy|ymd", help="How to read 01/02/03.")] = None,
    decimal_mark: Annotated[str | None, _flag(metavar=".|,", help="How to read 1.234 and 1,234.")] = None,
    fill_down: Annotated[Texts, _flag(metavar="A,B", help="Fill these columns' blanks from above.")] = None,
    snake_case: Annotated[bool, _flag("--snake-case", help="Write Order Date as order_date.")] = False,
    file_column: Annotated[str | None, _flag(metavar="NAME", help="Add a column that names each row's file.")] = None,
    sheet_column: Annotated[
        str | None, _flag(metavar="NAME", help="Stack sheets with the same columns, and add one that names the sheet.")
    ] = None,
    keep_totals: Annotated[bool, _flag("--keep-totals", help="Read rows of totals as data.")] = False,
    config: ConfigOption = None,
    no_config: NoConfigOption = False,
) -> "SourceOpener":
    keywords = {
        "types": dict(map(_column_and_type, types or ())),
        "null": null,
        "encoding": encoding,
        "separator": separator,
        "header": header,
        "date_order": date_order,
        "decimal_mark": decimal_mark,
        "fill_down": fill_down,
        "snake_case": snake_case or None,
        "file_column": file_column,
        "sheet_column": sheet_column,
        "keep_totals": keep_totals or None,
    }
    return SourceOpener(
        {name: value for name, value in keywords.items() if value not in (None, {}, [])}, config_path(config, no_config)
    )


def _column_and_type(text: str) -> tuple[str, str]:
    column, _, name = map(str.strip, text.rpartition("="))
    if not column or not name:
        raise UnjoinError(f'cannot use --type "{text}"; give a column and a type, as in --type zip=text')
    return column, name


@dataclass
class SourceOpener:
    """Opens a command's source, and sees that the user is told how it was read."""

    keywords: dict[str, Any]
    config: Path | None
    untold: "Engine | None" = None
    """The source, until its reading has been reported."""

    def sources(self, first: str, others: list[str] | None) -> tuple[list[str], list[str]]:
        """The arguments as sources and tables: a name that is no file is a table."""
        from unjoin.sources import split_sources

        return split_sources([first, *(others or ())])

    def connect(
        self, sources: str | list[str], memory_limit: str | None = None, *, alone: bool = True, plans: bool = False
    ) -> Database:
        """Unless it is opened `alone`, the options may be meant for another source. A plan can retype a database."""
        db = connect(sources, memory_limit=memory_limit, config=self.config, **self.keywords)
        self.untold = db.engine
        idle = [each for each in self.keywords if not (plans and each in ("types", "date_order", "decimal_mark"))]
        if idle and alone and db.reading is None:
            label, flags = db.engine.label, ("--type" if k == "types" else f"--{k}" for k in idle)
            db.close()
            raise UnjoinError(f"{label} is a database, not a data file; leave out {listed(flags).replace('_', '-')}")
        return db

    def finish(
        self, result: Result, output: OutputFormat, show: Callable[["Screen", Result], None], *, redact: bool = False
    ) -> NoReturn:
        """Print how the source was read, which quotes its cells, then the result, and exit."""
        reading = None if redact else self._told()
        if reading is None:
            finish(result, output, show)
        from unjoin.reports.reading import show_reading

        def show_both(screen: "Screen", _: object) -> None:
            show_reading(screen, reading)
            show(screen, result)

        finish(document(result) | {"reading": reading} if output is OutputFormat.JSON else None, output, show_both)

    def _told(self) -> "Reading | None":
        from unjoin.sources import reading_of

        engine, self.untold = self.untold, None
        return reading_of(engine) if engine else None

    def caution(self) -> None:
        """For a command that prints no such report: one line, apart from its result."""
        if cautions := [*told.cautions()] if (told := self._told()) else []:
            print(printable(f"unjoin: {'; '.join(cautions[:4])}; unjoin inspect says more"), file=sys.stderr)


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Put the reading flags in the place of a command's `reader` parameter. It may have --config already."""
    shared, own = inspect.signature(_flags).parameters, inspect.signature(command).parameters

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        reader = _flags(**{name: given[name] if name in own else given.pop(name) for name in shared})
        try:
            command(**given, reader=reader)
        except typer.Exit:
            reader.caution()
            raise
        reader.caution()

    return with_parameters(with_flags, [each for name, each in {**own, **shared}.items() if name != "reader"])
