"""Writes decisions into unjoin.toml, keeping its comments and its layout."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from enum import Enum
from pathlib import Path
from typing import Any

import tomlkit

from unjoin.planning.config import FORMAT, SETTINGS, load_steering
from unjoin.planning.design import Designs
from unjoin.planning.steering import TableSteering
from unjoin.schema import Catalog, TableName
from unjoin.sources.options import ReadOptions
from unjoin.storage.paths import copy_permissions, replacing
from unjoin.storage.settings import settings_text
from unjoin.theory.requests import parse_statement


def record(path: Path, decisions: Sequence[TableSteering], skip: Sequence[str] = ()) -> None:
    """Add decisions and skipped tables to a steering file."""
    document = tomlkit.parse(settings_text(path)) if path.exists() else tomlkit.document()
    entry(document, "format", FORMAT)
    _extend(document, "skip", skip)
    for each in decisions:
        _add(entry(_tables(document), str(each.table), {}), each)
    with replacing(path) as draft:
        draft.write_bytes(tomlkit.dumps(document).encode())
        load_steering(draft)
        if path.exists():
            copy_permissions(path, draft)


def with_steering(text: str, designs: Designs, catalog: Catalog, reading: ReadOptions | None) -> tomlkit.TOMLDocument:
    """The file that some designs were steered by, or an empty one, with what flags and keywords have added."""
    document, steering = tomlkit.parse(text), designs.steering
    entry(document, "format", FORMAT)
    stored = load_steering(steering.origin or None)
    for key in (each.name for each in fields(steering) if each.name in SETTINGS and each.name != "tables"):
        if getattr(steering, key) != getattr(stored, key):
            document[_spelling(document, key)] = _plain(getattr(steering, key))
    if reading:
        known, read = ReadOptions(config=reading.config).settled(), reading.settled()
        for key in (each.name for each in fields(read) if getattr(read, each.name) != getattr(known, each.name)):
            section, value = entry(document, "read", {}), getattr(read, key)
            section[_spelling(section, key)] = dict(value) if key == "types" else _plain(value)
    only = next(iter(designs.decided), None)
    for each in (each for each in steering.tables if not each.stored):
        if table := only if each.table is None else catalog.table(each.table).name:
            _add(section_for(document, catalog, table), each)
    return document


def section_for(document: Any, catalog: Catalog, table: TableName) -> Any:
    """A table's last section, however the user has spelled its name; or a new one."""
    tables = _tables(document)
    own = [written for written in tables if catalog.table(written).name == table] or [catalog.spelling(table)]
    if own[-1] not in tables:
        tables[own[-1]] = tomlkit.table()
    return tables[own[-1]]


def entry(section: Any, key: str, default: object) -> Any:
    """The item under a key as the user spelled it, made if there is none. One text may stand for a list of it."""
    if (key := _spelling(section, key)) not in section:
        section[key] = default
    elif isinstance(default, list) and isinstance(section[key], str):
        section[key] = [str(section[key])]
    return section[key]


def _spelling(section: Any, key: str) -> str:
    return next((written for written in (key, *section) if written in section and written.lower() == key.lower()), key)


def _tables(document: Any) -> Any:
    return entry(document, "tables", tomlkit.table(is_super_table=True))


def _plain(value: object) -> object:
    return value.value if isinstance(value, Enum) else list(value) if isinstance(value, tuple) else value


def _add(section: Any, decided: TableSteering) -> None:
    """A decision takes the place of its opposite."""
    assumed, rejected = (*decided.assume, *decided.asked), (*decided.reject, *decided.declined)
    for key, own, opposite in (("assume", assumed, rejected), ("reject", rejected, assumed)):
        if opposite and _spelling(section, key) in section:
            array = entry(section, key, [])
            for text in [text for text in array if parse_statement(text)[1] in opposite]:
                array.remove(text)
        _extend(section, key, map(str, own))
    _extend(section, "together", map(list, decided.together))
    _extend(section, "lookup", decided.lookups)
    for naming in decided.names:
        entry(section, "names", {})[naming.name] = list(naming.columns)
    for name, request in decided.labels:
        entry(section, "names", {})[name] = str(request)


def _extend(section: Any, key: str, items: Iterable[object]) -> None:
    for item in items:
        if item not in (array := entry(section, key, [])):
            array.append(item)
            array.multiline(len(array) > 1)
