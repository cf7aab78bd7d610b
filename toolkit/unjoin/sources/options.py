"""What a user may say about how a source is read: by flag, by keyword, or under `[read]` in unjoin.toml."""

import codecs
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any

from unjoin.errors import UnjoinError
from unjoin.storage.settings import parsed, settings_text, within
from unjoin.text import listed, matches, resolve

TYPES = ("text", "integer", "decimal", "float", "boolean", "date", "time", "timestamp", "auto")
DATE_ORDERS = ("dmy", "mdy", "ymd")
_SYNONYMS = {
    "varchar": "text",
    "string": "text",
    "str": "text",
    "int": "integer",
    "bigint": "integer",
    "numeric": "decimal",
    "number": "decimal",
    "money": "decimal",
    "double": "float",
    "real": "float",
    "bool": "boolean",
    "datetime": "timestamp",
}
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_SETTINGS: dict[str, tuple[type, str]] = {
    "types": (dict, 'write it as a section, with lines such as zip = "text"'),
    "null": (list, "write a list of texts in quotes"),
    "fill_down": (list, "write a list of columns in quotes"),
    "header": (int, "write the number of a row, without quotes"),
    **dict.fromkeys(("snake_case", "keep_totals"), (bool, "write true or false, without quotes")),
    **dict.fromkeys(
        ("encoding", "separator", "date_order", "decimal_mark", "file_column", "sheet_column"),
        (str, "write text in quotes"),
    ),
}


@dataclass(frozen=True)
class ReadOptions:
    types: tuple[tuple[str, str], ...] = ()
    """Patterns for `column` or `table.column`, each with one of `TYPES` or a strptime format."""
    null: tuple[str, ...] = ()
    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    """The line or row that has the names, counted from 1, or 0 where there is none."""
    date_order: str | None = None
    decimal_mark: str | None = None
    fill_down: tuple[str, ...] = ()
    snake_case: bool = False
    file_column: str | None = None
    sheet_column: str | None = None
    keep_totals: bool = False
    config: str | PathLike[str] | None = field(default=None, compare=False)

    def settled(self) -> "ReadOptions":
        """These options, checked, over those of the settings file."""
        given = self._checked()
        if self.config is None:
            return given
        with within(str(self.config)):
            document = parsed(settings_text(Path(self.config)))
            with within("read"):
                stored = _stored(next((value for key, value in document.items() if key.lower() == "read"), {}))
        merged: dict[str, Any] = {}
        for each in fields(self):
            ours, theirs = getattr(given, each.name), getattr(stored, each.name)
            merged[each.name] = theirs + ours if isinstance(ours, tuple) else theirs if ours is each.default else ours
        return replace(ReadOptions(**merged), config=None)

    def _checked(self) -> "ReadOptions":
        separator = self.separator and _SEPARATORS.get(self.separator.lower(), self.separator)
        if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
            raise UnjoinError(f'"{separator}" cannot be the separator; give one character, or the word tab')
        if self.header is not None and self.header < 0:
            raise UnjoinError(f"the header cannot be row {self.header}; count from 1, or give 0 if there is none")
        if self.date_order is not None and self.date_order.lower() not in DATE_ORDERS:
            raise UnjoinError(f'"{self.date_order}" is no order of a date; choose {listed(DATE_ORDERS, last="or")}')
        if self.decimal_mark not in (None, ".", ","):
            raise UnjoinError(f'"{self.decimal_mark}" cannot be the decimal mark; give "." or ","')
        return replace(
            self,
            types=tuple((pattern, _type(pattern, name)) for pattern, name in self.types),
            separator=separator,
            date_order=self.date_order and self.date_order.lower(),
            encoding=self.encoding and _encoding(self.encoding),
        )

    def words(self) -> list[str]:
        """The flags that give these options, each as one word. The settings file is left out."""
        words = [f"--type={pattern}={name}" for pattern, name in self.types]
        for each in (each for each in fields(self) if each.name not in ("types", "config")):
            value, flag = getattr(self, each.name), "--" + each.name.replace("_", "-")
            values = value if isinstance(value, tuple) else () if value is each.default else (value,)
            words += (flag if one is True else f"{flag}={one}" for one in values)
        return words

    def type_of(self, table: str, *names: str) -> str | None:
        """The type given for a column that goes by these names. A name overrules a pattern; else the last wins."""
        given = [(pattern, name) for pattern, name in self.types if covers(pattern, table, *names)]
        return max(reversed(given), key=lambda each: "*" not in each[0])[1] if given else None

    @property
    def keeps_text(self) -> bool:
        return ("*", "text") in self.types


def covers(pattern: str, table: str, *names: str) -> bool:
    """Whether an option's pattern means a column that goes by these names."""
    return any(matches(pattern, name) or matches(pattern, f"{table}.{name}") for name in names)


def _type(pattern: str, name: str) -> str:
    if "%" in name:
        return name
    if (known := _SYNONYMS.get(name.lower(), name.lower())) not in TYPES:
        raise UnjoinError(f'{pattern} cannot be of type "{name}"; choose {", ".join(TYPES)} or a format like %d/%m/%Y')
    return known


def _encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise UnjoinError(f'there is no encoding "{name}"; give a name such as utf-8, cp1252 or shift_jis') from None


def _stored(section: object) -> ReadOptions:
    if not isinstance(section, dict):
        raise UnjoinError("it has the wrong kind of value; write it as a [section] with settings under it")
    settings: dict[str, Any] = {}
    for written, value in section.items():
        key = resolve(written, list(_SETTINGS), "setting", "it")
        kind, remedy = _SETTINGS[key]
        value = [value] if kind is list and isinstance(value, str) else value
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if type(value) is not kind or not all(isinstance(item, str) for item in items):
            raise UnjoinError(f"{key}: it has the wrong kind of value; {remedy}")
        settings[key] = tuple(value.items()) if isinstance(value, dict) else tuple(items) if kind is list else value
    return ReadOptions(**settings)._checked()
