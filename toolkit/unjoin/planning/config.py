"""unjoin.toml: the decisions about one database, in a file that can be reviewed and versioned."""

import re
from collections.abc import Callable
from dataclasses import fields, replace
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any

from unjoin.errors import UnjoinError
from unjoin.planning.steering import (
    TARGETS,
    Ignore,
    KeyStyle,
    OldName,
    Steering,
    TableSteering,
    column_list,
    kinds,
    one_of,
)
from unjoin.storage.settings import parsed, settings_text, within
from unjoin.text import resolve
from unjoin.theory import Dependency, Request, parse
from unjoin.theory.dependencies import Columns
from unjoin.theory.requests import parse_statement

FORMAT = 1

Reader = Callable[[Any], Any]


def load_steering(path: str | PathLike[str] | None) -> Steering:
    """Read a steering file. With no path, nothing is decided."""
    if path is None:
        return Steering()
    with within(str(path)):
        document = parsed(settings_text(Path(path)))
        version = next((value for key, value in document.items() if key.lower() == "format"), FORMAT)
        if re.fullmatch("[0-9]{1,9}", str(version)) and int(version) > FORMAT:
            raise UnjoinError(f"it is in format {version}, and this unjoin reads format {FORMAT}; upgrade unjoin")
        settings = _section(document, _TOP)
    settings.pop("format", None)
    settings.pop("read", None)
    ignores = settings.pop("audit", {}).get("ignore", ())
    return Steering(**settings, ignores=ignores, origin=str(path))


def _section(value: Any, readers: dict[str, Reader]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for written, item in _mapping(value).items():
        key = resolve(written, list(readers), "setting", "it")
        with within(key):
            if key in settings:
                raise UnjoinError("it is set twice; keep one")
            settings[key] = readers[key](item)
    return settings


def _of_type(kind: type, remedy: str) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not kind:
            raise UnjoinError(f"it has the wrong kind of value; {remedy}")
        return value

    return read


_mapping = _of_type(dict, "write it as a [section] with settings under it")
_text = _of_type(str, "write text in quotes")
_flag = _of_type(bool, "write true or false, without quotes")


def _list_of(reader: Reader) -> Reader:
    """One item may stand without brackets."""
    return lambda value: tuple(map(reader, value if isinstance(value, list) else [value]))


def _version(value: Any) -> None:
    if value not in (FORMAT, str(FORMAT)):
        raise UnjoinError(f"it is the version of this file's layout; write format = {FORMAT}")


def _keys(value: Any) -> KeyStyle:
    return one_of(_text(value), KeyStyle, "it")


def _statement(value: Any) -> Dependency | Request:
    table, statement = parse_statement(_text(value))
    return statement if table is None else parse(value)  # which refuses the table's name


def _columns(value: Any) -> Columns:
    return column_list(list(map(_text, value)) if isinstance(value, list) else _text(value))


def _together(value: Any) -> tuple[Columns, ...]:
    groups: tuple[Columns, ...] = _list_of(_columns)(value)
    if any(len(group) < 2 for group in groups):
        raise UnjoinError('a group has only one column; write each group as a list, as in [["zip", "city"]]')
    return groups


def _names(value: Any) -> tuple[TableSteering, ...]:
    named = _mapping(value).items()
    return tuple(TableSteering.naming(None, name, v if isinstance(v, str) else _columns(v)) for name, v in named)


def _table(name: str, section: Any) -> TableSteering:
    settings = _section(section, _TABLE)
    assumed, rejected = settings.pop("assume", ()), settings.pop("reject", ())
    lookups = settings.pop("lookup", ())
    named = reduce(TableSteering.then, settings.pop("names", ()), TableSteering(name))
    return replace(
        named,
        **settings,
        assume=tuple(each for each in assumed if not isinstance(each, Request)),
        reject=tuple(each for each in rejected if not isinstance(each, Request)),
        asked=tuple(each for each in assumed if isinstance(each, Request)),
        declined=tuple(each for each in rejected if isinstance(each, Request)),
        lookups=lookups,
        stored=True,
    )


def _tables(value: Any) -> tuple[TableSteering, ...]:
    tables = []
    for name, section in _mapping(value).items():
        with within(name):
            tables.append(_table(name, section))
    return tuple(tables)


def _ignore(value: Any) -> Ignore:
    ignore = Ignore(**_section(value, {field.name: _text for field in fields(Ignore)}))
    if ignore == Ignore(reason=ignore.reason):
        raise UnjoinError("an entry would ignore every finding; give it a rule, a table or a column")
    return ignore


_SHARED: dict[str, Reader] = {"keys": _keys, "drop_surrogate": _flag, "drop_duplicates": _flag}
_TABLE = _SHARED | {
    "assume": _list_of(_statement),
    "reject": _list_of(_statement),
    "together": _together,
    "lookup": _list_of(_text),
    "names": _names,
}
_TOP = _SHARED | {
    "format": _version,
    "form": lambda value: one_of(_text(value), TARGETS, "it"),
    "strict": _flag,
    "drop_spelling": _flag,
    "exact": _flag,
    "skip": _list_of(_text),
    "only": lambda value: kinds(_list_of(_text)(value)),
    "without": lambda value: kinds(_list_of(_text)(value)),
    "reuse": _list_of(_text),
    "old_name": lambda value: one_of(_text(value), OldName, "it"),
    "tables": _tables,
    "read": _mapping,  # unjoin.sources.options reads it
    "audit": lambda value: _section(value, {"ignore": _list_of(_ignore)}),
}

SETTINGS = frozenset(_TOP)
