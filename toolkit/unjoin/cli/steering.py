"""The options that steer the planner, declared once for every command that takes them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from unjoin.errors import UnjoinError
from unjoin.theory.requests import CHANGE_KINDS

if TYPE_CHECKING:
    from unjoin.planning.options import Options

CONFIG = Path("unjoin.toml")

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The steering file. Default: ./unjoin.toml, if it exists."),
]
NoConfigOption = Annotated[bool, typer.Option("--no-config", help="Read no steering file.")]
Texts = list[str] | None


def config_path(config: Path | None, no_config: bool) -> Path | None:
    if config and no_config:
        raise UnjoinError("--config and --no-config contradict each other; give one")
    return config or (CONFIG if not no_config and CONFIG.exists() else None)


def _options(
    form: Annotated[
        str | None, typer.Option(metavar="3nf|bcnf|4nf|5nf", help="The form to reach. Default: 4nf.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Split on all that holds, coincidences included.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Split only on what holds in every row.")] = False,
    assume: Annotated[
        Texts, typer.Option(metavar="DEP", help='Split on this: "zip -> city", or "orders: zip -> city".')
    ] = None,
    reject: Annotated[Texts, typer.Option(metavar="DEP", help="Do not split on this.")] = None,
    together: Annotated[Texts, typer.Option(metavar="A,B", help="Keep these columns in one table.")] = None,
    lookup: Annotated[
        Texts, typer.Option(metavar="COLUMN", help="Move this column's values to a table, and refer to them by number.")
    ] = None,
    name: Annotated[
        Texts, typer.Option(metavar="NAME=A,B", help="Name the new table with these columns; or NAME=OLD.")
    ] = None,
    keys: Annotated[
        str | None, typer.Option(metavar="natural|surrogate", help="The keys of new entities. Default: natural.")
    ] = None,
    skip: Annotated[Texts, typer.Option(metavar="TABLE", help="Leave this table alone.")] = None,
    only: Annotated[Texts, typer.Option(metavar="KIND,...", help=f"Plan only: {', '.join(CHANGE_KINDS)}.")] = None,
    without: Annotated[Texts, typer.Option(metavar="KIND,...", help="Plan no change of these kinds.")] = None,
    reuse: Annotated[
        Texts, typer.Option(metavar="TABLE", help="Drop the columns whose values this existing table has too.")
    ] = None,
    old_name: Annotated[
        str | None,
        typer.Option(
            metavar="table|view", help="What keeps a split table's name. Default: table for plan, view for normalize."
        ),
    ] = None,
    drop_surrogate: Annotated[
        bool, typer.Option("--drop-surrogate", help="Loses data: drop an id column that hides an MVD or a join.")
    ] = False,
    drop_duplicates: Annotated[
        bool,
        typer.Option("--drop-duplicates", help="Loses data: drop duplicate rows that prevent an MVD or join split."),
    ] = False,
    drop_spelling: Annotated[
        bool, typer.Option("--drop-spelling", help="Loses data: keep only the value of a retyped cell in an odd form.")
    ] = False,
    config: ConfigOption = None,
    no_config: NoConfigOption = False,
) -> "Options":
    return {
        "form": form,
        "strict": strict,
        "exact": exact,
        "assume": assume or (),
        "reject": reject or (),
        "together": together or (),
        "lookup": lookup or (),
        "names": _names(name or []),
        "keys": keys,
        "skip": skip or (),
        "only": only or (),
        "without": without or (),
        "reuse": reuse or (),
        "old_name": old_name,
        "drop_surrogate": drop_surrogate,
        "drop_duplicates": drop_duplicates,
        "drop_spelling": drop_spelling,
        "config": config_path(config, no_config),
    }


def _names(texts: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for text in texts:
        name, _, columns = map(str.strip, text.partition("="))
        if not name or not columns or name in names:
            raise UnjoinError(f'cannot use --name "{text}"; give each name once, as in --name "Where=plant,location"')
        names[name] = columns
    return names


def steered(command: Callable[..., None]) -> Callable[..., None]:
    """Put the steering flags in the place of a command's `options` parameter."""
    shared = inspect.signature(_options).parameters

    @functools.wraps(command)
    def with_flags(**given: Any) -> None:
        options = _options(**{name: given.pop(name) for name in shared})
        command(**given, options=options)

    own = inspect.signature(command).parameters.values()
    parameters = [each for mine in own for each in (shared.values() if mine.name == "options" else [mine])]
    return with_parameters(with_flags, parameters)


def with_parameters(command: Callable[..., None], parameters: list[inspect.Parameter]) -> Callable[..., None]:
    """The command, with the signature that Typer is to see."""
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(command)["__signature__"] = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])
    return command
