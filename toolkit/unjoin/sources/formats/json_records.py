"""JSON and JSON Lines: an object to a row. Nested values stay JSON, and numbers keep their digits."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from unjoin.errors import UnjoinError
from unjoin.sources.decoding import as_utf8, undecodable
from unjoin.sources.formats.json_lines import if_regular
from unjoin.sources.raw import File, RawColumn, RawTable, Spool, Workspace, require_narrow
from unjoin.text import listed

DEEPEST = 100
LARGEST_VALUE = 2**28
"""In characters. An array at the top may be of any length, since it is read an element at a time."""
_CHUNK = 2**20
_BETWEEN = re.compile(r"(?:[\s\ufeff\x1e]|```\w*)*")
_PARSED_SIZE = 10
"""About how many bytes Python needs for each character of a value."""
_encode = json.JSONEncoder(ensure_ascii=False).encode


class NumberText(str):
    """As it was written."""


_TYPES: dict[str, type] = {"OBJECT": dict, "ARRAY": list, "VARCHAR": str, "BOOLEAN": bool}
_TYPES |= dict.fromkeys(("BIGINT", "UBIGINT", "HUGEINT", "DOUBLE"), NumberText)


def read(file: File, workspace: Workspace) -> list[RawTable]:
    path, encoding = as_utf8(file, workspace)
    if regular := if_regular(path, workspace, DEEPEST):
        kinds, query = regular
        columns = tuple(_column(key, {_TYPES[kind] for kind in seen}) for key, seen in kinds.items())
        return [RawTable("", (file.label,), f"JSON, {encoding}", columns, query)]
    largest = min(LARGEST_VALUE, workspace.engine.room // _PARSED_SIZE)
    try:
        with path.open(encoding="utf-8-sig") as text:
            values = JsonValues(text, file.label, largest)
            parts = parts_of(iter(values), values, file, workspace)
            return [_table(name, keyed(records), file, encoding, workspace) for name, records in parts.items()]
    except UnicodeDecodeError:
        raise undecodable(file, encoding) from None
    except RecursionError:
        raise UnjoinError(f"{file.label} is nested more than {DEEPEST} deep; flatten it first") from None


class JsonValues:
    """The elements of an array, or values that follow one another."""

    def __init__(self, text: TextIO, origin: str, largest: int) -> None:
        self._text, self._origin, self._largest = text, origin, largest
        self._buffer, self._place, self._lines = "", 0, 0
        self._decoder = json.JSONDecoder(
            parse_float=NumberText,
            parse_int=NumberText,
            parse_constant=NumberText,
            object_pairs_hook=self._object,
            strict=False,
        )
        self.in_array = False

    def __iter__(self) -> Iterator[Any]:
        # `[1, 2]` at the start of a line of its own is a row of JSON Lines.
        self.in_array = self._peek() == "[" and not re.match(r"\[[^\n{]*\][ \t]*\n\s*\[", self._buffer[self._place :])
        while self.in_array and self._peek() == "[":
            self._place += 1
            while self._peek() != "]":
                yield self._value()
                if self._peek() not in (",", "]"):
                    raise self._fault("Expecting ',' or ']'", self._place)
                self._pass_comma()
            self._place += 1
        while self._peek():
            yield self._value()
            self._pass_comma()

    def _pass_comma(self) -> None:
        if self._peek() == ",":  # which may read on, and so move the place
            self._place += 1

    def _peek(self) -> str:
        while True:
            self._place = found.end() if (found := _BETWEEN.match(self._buffer, self._place)) else self._place
            if self._place < len(self._buffer) or not self._read_on():
                return self._buffer[self._place : self._place + 1]

    def _read_on(self) -> bool:
        held = len(self._buffer) - self._place
        if held > self._largest:
            raise UnjoinError(
                f"{self._origin} has one value of over {self._largest >> 20} MB; write it as JSON Lines, or as an array"
            )
        if not (more := self._text.read(max(_CHUNK, min(3 * held, self._largest + 1 - held)))):
            return False
        self._lines += self._buffer.count("\n", 0, self._place)
        self._buffer, self._place = self._buffer[self._place :] + more, 0
        return True

    def _value(self) -> Any:
        while True:
            try:
                value, end = self._decoder.raw_decode(self._buffer, self._place)
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._buffer) - 16 or error.msg.startswith("Unterminated")
                if not is_cut or not self._read_on():
                    raise self._fault(error.msg, error.pos) from None
            else:
                if not isinstance(value, NumberText) or end < len(self._buffer) - 2 or not self._read_on():
                    self._place = end
                    return value

    def _object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            key = next(key for key, value in pairs if members[key] is not value or [k for k, _ in pairs].count(key) > 1)
            raise self._fault(f'an object has the key "{key}" twice', self._place)
        return members

    def _fault(self, reason: str, place: int) -> UnjoinError:
        line = self._lines + self._buffer.count("\n", 0, place) + 1
        return UnjoinError(
            f"{self._origin}, line {line}, is not valid JSON ({reason.removesuffix(' at')}); mend it there"
        )


def parts_of(rest: Iterator[Any], values: JsonValues, file: File, workspace: Workspace) -> dict[str, Iterable[Any]]:
    """The records of each table, by name. `rest` gives the `values`."""
    if not (head := list(itertools.islice(rest, 2))):
        raise UnjoinError(f"{file.label} has no records; export it again")
    if len(head) == 1 and not values.in_array and not file.name.lower().endswith(("jsonl", "ndjson")):
        return _parts(head[0], file, workspace)
    return {"": itertools.chain(head, rest)}


def _parts(document: Any, file: File, workspace: Workspace) -> dict[str, Iterable[Any]]:
    """The tables in a document that is one object, by name."""
    if not isinstance(document, dict) or not document:
        return {"": [document]}
    members = document.values()
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # pandas's "split"
        return {"": [document["columns"], *document["data"]]}
    if arrays := dict(_arrays(document, 0)):
        if others := [key for key, value in document.items() if not dict(_arrays({key: value}, 0))]:
            workspace.notes.append(f"Passed over in {file.label}, as not arrays of objects: {listed(others, 8)}.")
        return {"": next(iter(arrays.values()))} if len(arrays) == 1 else {**arrays}
    if all(isinstance(each, list) for each in members) and len(set(map(len, members))) == 1:
        return {"": [dict(zip(document, row, strict=True)) for row in zip(*members, strict=True)]}
    if all(isinstance(each, dict) for each in members) and len(document) > 1:
        if all(key.isdigit() for each in members for key in each):  # pandas's "columns"
            index = dict.fromkeys(key for each in members for key in each)
            return {"": [{name: each.get(key) for name, each in document.items()} for key in index]}
        name = "key" if all("key" not in each for each in members) else "object key"
        return {"": [{name: key} | each for key, each in document.items()]}
    return {"": [document]}


def _arrays(document: dict[str, Any], depth: int) -> Iterator[tuple[str, list[Any]]]:
    """Arrays of objects, at the top or inside one envelope such as `{"result": {"records": [...]}}`."""
    for key, value in document.items():
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
            yield key, value
        elif isinstance(value, dict) and not depth and key.lower() in ("data", "result", "results", "response", "hits"):
            yield from _arrays(value, 1)


def keyed(records: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """Arrays as objects, under the names in the first if it has only strings."""
    names: list[str] = []
    for number, record in enumerate(records):
        if isinstance(record, dict):
            yield record
        elif not isinstance(record, list):
            yield {"value": record}
        elif not number and all(map(_is_string, record)) and len(set(record)) == len(record):
            names = record
        else:
            names += [f"column_{i + 1}" for i in range(len(names), len(record))]
            yield dict(zip(names, record, strict=False))


def _is_string(value: Any) -> bool:
    return isinstance(value, str) and not isinstance(value, NumberText)


def _table(name: str, records: Iterable[dict[str, Any]], file: File, encoding: str, workspace: Workspace) -> RawTable:
    places: dict[str, int] = {}
    kinds: list[set[type]] = []

    def rows() -> Iterator[list[str | None]]:
        for record in records:
            row: list[str | None] = [None] * len(places)
            for key, value in record.items():
                if (place := places.get(key)) is None:
                    place = places[key] = len(places)
                    require_narrow(file.label, len(places))
                    kinds.append(set())
                    row.append(None)
                if value is not None:
                    kinds[place].add(type(value))
                    row[place] = value if isinstance(value, str) else written(value, 1)
            yield row

    spool = Spool(workspace, file.label)
    spool.extend(rows())
    if not places:
        raise UnjoinError(f"{file.label} has no records with fields; export it again")
    columns = tuple(map(_column, places, kinds))
    return RawTable(name, (file.label,), f"JSON, {encoding}", columns, spool.query(len(columns), empty_is_null=False))


def _column(key: str, seen: set[type]) -> RawColumn:
    return RawColumn(
        key,
        declared="JSON" if seen and seen <= {dict, list} else "text" if seen & {dict, list} else None,
        mark="." if NumberText in seen else None,
        is_numeric=seen == {NumberText},
    )


def written(value: Any, depth: int) -> str:
    """A value as JSON without spaces. Its numbers are `NumberText`."""
    if depth > DEEPEST:
        raise RecursionError
    if isinstance(value, dict):
        return "{" + ",".join(f"{_encode(key)}:{written(each, depth + 1)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(written(each, depth + 1) for each in value) + "]"
    return value if isinstance(value, NumberText) else _encode(value)
