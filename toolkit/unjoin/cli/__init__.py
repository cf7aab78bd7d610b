"""The command line. It parses, calls the API and prints, and imports no engine until a command runs."""

import io
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Annotated, NoReturn

import typer

from unjoin import progress
from unjoin.cli import auditing, checking, discovering, migrating, planning, regressing
from unjoin.cli.help import tidy_help
from unjoin.errors import UnjoinError, masked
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
tidy_help(app)

_INTERRUPTED, _PIPE_CLOSED = 130, 141
"""The statuses that a shell gives to a program which SIGINT or SIGPIPE ended."""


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


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(_run(sys.argv[1:] if arguments is None else arguments))
    except UnjoinError as error:
        _fail(str(error))
    except typer.TyperException as error:
        _fail_usage(error)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more on exit
        sys.exit(_PIPE_CLOSED)
    except MemoryError:
        _fail("out of memory; set a lower --memory-limit, or name fewer tables")
    except OSError as error:
        subject = os.fsdecode(error.filename or "cannot read or write")
        _fail(f"{subject}: {error.strerror or error}; check the path and the disk")


def _run(arguments: list[str]) -> int:
    """Not through `app()`, which gives a closed pipe the status that means "no"."""
    program = typer.main.get_command(app)
    # A dependency with an empty left side would pass for an option.
    arguments = [f" {each}" if each.startswith("->") else each for each in arguments]
    try:
        with (
            progress.shown_by(_bar) if sys.stderr.isatty() else nullcontext(),
            program.make_context("unjoin", arguments) as context,
        ):
            program.invoke(context)
    except typer.Exit as stop:
        return stop.exit_code
    finally:
        sys.stdout.flush()
    return 0


def _bar(description: str, total: float | None) -> AbstractContextManager[progress.Advance]:
    from unjoin.reports.bars import bar

    return bar(description, total)


def _fail_usage(error: typer.TyperException) -> NoReturn:
    message, context = error.format_message(), getattr(error, "ctx", None)
    if context and message == context.get_help():  # a group, called with no command
        print(message, file=sys.stderr)
        sys.exit(2)
    cause = message.replace("Value error, ", "").removesuffix(".")
    remedy = f"{context.command_path if context else 'unjoin'} --help"
    _fail(cause[:1].lower() + cause[1:] + ("" if cause.endswith("?") else f"; see {remedy}"))


def _fail(message: str) -> NoReturn:
    print(f"unjoin: {printable(masked(message))}", file=sys.stderr)
    sys.exit(2)
