"""A copy of a JSON file with its layout, in which only the mended values differ."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from unjoin.sources.formats.json_records import JsonValues, NumberText, keyed, parts_of
from unjoin.sources.mending.delimited import exact_encoding
from unjoin.sources.mending.edits import Edits
from unjoin.sources.raw import File, Workspace

_SCALAR = re.compile(r'"(?:[^"\\]|\\.)*+"|```\w*|-?\d[-+.\deE]*|true|false|null|NaN|-?Infinity', re.DOTALL)


class _Placed(str):
    """A string, a number or a truth value as the loader spells it, with its place in the file."""

    token: re.Match[str]


def write(file: File, tables: Sequence[Edits], path: Path, workspace: Workspace) -> None:
    encoding = exact_encoding(file, workspace)
    with file.path.open(encoding=encoding, newline="") as stream:
        text = stream.read()
        stream.seek(0)
        tokens = (token for token in _SCALAR.finditer(text) if not token[0].startswith("`"))
        values = JsonValues(stream, file.label, len(text))
        parts = parts_of((_placed(value, tokens) for value in values), values, file, workspace)
        changes = [
            change
            for table, part in zip(tables, parts.values(), strict=True)
            for change in _changes(table, keyed(part))
        ]
    with path.open("w", encoding=encoding, newline="") as copy:
        kept = 0
        for (start, end), written in sorted(changes):
            copy.write(text[kept:start] + written)
            kept = end
        copy.write(text[kept:])


def _placed(value: Any, tokens: Iterator[re.Match[str]]) -> Any:
    """A parsed value has its scalars in the order of the text, and its keys are among them."""
    if isinstance(value, dict):
        return {key: _placed(each, tokens) for (key, each), _ in zip(value.items(), tokens, strict=False)}
    if isinstance(value, list):
        return [_placed(each, tokens) for each in value]
    token = next(tokens)
    if value is None:
        return None
    placed = (_Placed if type(value) is str else _PlacedNumber)(value if isinstance(value, str) else token[0])
    placed.token = token
    return placed


class _PlacedNumber(_Placed, NumberText):
    pass


def _changes(table: Edits, records: Iterator[dict[str, Any]]) -> Iterator[tuple[tuple[int, int], str]]:
    """A new value is written as the file has it elsewhere, so that a number stays a number."""
    wanted = {edit for edits in table.by_row.values() for edit in edits.items()}
    places: dict[str, int] = {}
    written: dict[tuple[int, str], str] = {}
    spans: list[tuple[tuple[int, int], tuple[int, str]]] = []
    for number, record in enumerate(records):
        edits = table.by_row.get(number, {})
        for key, value in record.items():
            place = places.setdefault(key, len(places))
            if isinstance(value, _Placed):
                if (place, value) in wanted:
                    written.setdefault((place, value), value.token[0])
                if place in edits:
                    spans.append((value.token.span(), (place, edits[place])))
    return ((span, written.get(edit) or json.dumps(edit[1])) for span, edit in spans)
