"""The command line. It parses, calls the API and prints, and imports no engine until a command runs."""

import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, NoReturn

import typer

from unjoin import progress
from unjoin.cli import auditing, checking, discovering, migrating, planning, regressing
from unjoin.errors import UnjoinError
from unjoin.text import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (auditing, planning, migrating, checking, discovering, regressing):
    app.add_typer(module.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"unjoin {version('unjoin')}")
        raise typer.Exit


@app.callback()
def _unjoin(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find the dependencies in a database, migrate it to fourth normal form, and prove that no row changed.

    Exit status: 0 fine; 1 the answer is no; 2 the command could not do its job.

    \b
    Example:
      unjoin audit shop.db
      unjoin normalize shop.db -o shop_4nf.db
    """


def main(arguments: list[str] | None = None) -> None:
    """Run one command and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with progress.shown_by(_bar) if sys.stderr.isatty() else nullcontext():
            app(arguments, prog_name="unjoin")
    except UnjoinError as error:
        _fail(str(error))
    except MemoryError:
        _fail("out of memory; set a lower --memory-limit, or name fewer tables")
    except OSError as error:
        _fail(f"{os.fsdecode(error.filename or 'a file')}: {error.strerror or error}; check the path and the disk")


def _bar(description: str, total: float | None) -> AbstractContextManager[progress.Advance]:
    from unjoin.reports.bars import bar

    return bar(description, total)


def _fail(message: str) -> NoReturn:
    print(f"unjoin: {printable(message)}", file=sys.stderr)
    sys.exit(2)
