"""The command line. It parses, calls the API and prints, and imports no engine until a command runs."""

import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any, NoReturn

import typer

from unjoin.cli import auditing, checking, discovering, exporting, migrating, planning, regressing, repairing, theory
from unjoin.cli.help import tidy_help
from unjoin.errors import LimitTooLow, UnjoinError, is_out_of_memory, masked
from unjoin.runtime import progress
from unjoin.storage.scratch import sweep
from unjoin.text import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in (auditing, repairing, planning, migrating, exporting, checking, discovering, theory, regressing):
    app.add_typer(module.commands)
tidy_help(app)

_INTERRUPTED, _PIPE_CLOSED = 130, 141
"""The statuses that a shell gives to a program which SIGINT or SIGPIPE ended."""
_STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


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
    sweep()


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run one command and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # On Windows a pipe or a file would get a code page that lacks most names, and changed line breaks.
            piped: dict[str, Any] = {} if stream.isatty() else {"encoding": "utf-8", "newline": "\n"}
            stream.reconfigure(errors="backslashreplace", **piped)
    try:
        with _stopped_by_signals():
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
    except Exception as error:
        if is_out_of_memory(error):
            way = "higher" if isinstance(error, LimitTooLow) else "lower"
            _fail(f"out of memory; set a {way} --memory-limit, or name fewer tables")
        if not isinstance(error, OSError):
            raise
        subject = os.fsdecode(error.filename or "cannot read or write")
        _fail(f"{subject}: {error.strerror or error}; check the path and the disk")


@contextmanager
def _stopped_by_signals() -> Iterator[None]:
    """Unwind on a signal to stop as on Ctrl-C, and exit as a shell would report it, whatever a driver made of that."""
    received, is_running = [], True

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if is_running:
            raise KeyboardInterrupt

    known = [getattr(signal, name) for name in _STOPPING_SIGNALS if hasattr(signal, name)]
    heeded = [number for number in known if signal.getsignal(number) not in (signal.SIG_IGN, None)]  # not under nohup
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.signal(number, stop) for number in heeded if is_main}
    try:
        yield
    finally:
        is_running = False
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            sys.exit(128 + received[0])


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
