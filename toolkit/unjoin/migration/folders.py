"""Migration folders: `NNNN_name/` with plan.json, up.sql and down.sql."""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unjoin.documents import dumps
from unjoin.errors import UnjoinError
from unjoin.schema import TableName

FORMAT = 1
LARGEST_FILE = 256 * 2**20
_NUMBERED = re.compile(r"([0-9]{4,9})_.*", re.DOTALL)


@dataclass(frozen=True)
class Migration:
    """What `apply` and `revert` need to know of a folder."""

    path: Path
    engine: str
    sources: tuple[TableName, ...]
    new_tables: tuple[TableName, ...]

    def script(self, direction: str) -> str:
        return _read(self.path / f"{direction}.sql")


def slug(words: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", words.lower())[:60].strip("_") or "split"


def _numbered(folder: Path) -> list[tuple[int, Path]]:
    matches = ((_NUMBERED.fullmatch(path.name), path) for path in folder.iterdir() if path.is_dir())
    return sorted((int(match[1]), path) for match, path in matches if match)


def write(folder: Path, name: str, plan: object, up: str, down: str) -> Path:
    """Add the next numbered migration, whole or not at all. The same one is never written twice in a row."""
    files = {"plan.json": dumps(plan).encode(), "up.sql": up.encode(), "down.sql": down.encode()}
    if folder.exists() and not folder.is_dir():
        raise UnjoinError(f"{folder} is a file; name a folder for the migrations")
    folder.mkdir(parents=True, exist_ok=True)
    number, last = max(_numbered(folder), default=(0, folder))
    if number and all((last / file).is_file() and (last / file).read_bytes() == text for file, text in files.items()):
        return last
    path = folder / f"{number + 1:04}_{name}"
    draft = path.with_name(f".{path.name}.partial")
    draft.mkdir(exist_ok=True)
    try:
        for file, text in files.items():
            (draft / file).write_bytes(text)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return path


def is_migration(path: Path) -> bool:
    return any((path / file).exists() for file in ("plan.json", "up.sql"))


def read_all(folder: Path) -> list[Migration]:
    """The migration in a folder, or those below it in order."""
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise UnjoinError(f"{folder} {problem}; name a folder that plan -o wrote, such as migrations/0001_split_orders")
    paths = [folder] if is_migration(folder) else [path for _, path in _numbered(folder)]
    if not paths:
        raise UnjoinError(f"{folder} holds no migration; write one with plan -o")
    return [_migration(path) for path in paths]


def beside(written: Path) -> Iterator[Migration]:
    """The other migrations in the same folder. `apply` tells of any that cannot be read."""
    for _, path in _numbered(written.parent):
        with suppress(UnjoinError):
            yield from [_migration(path)] if path != written else ()


def _read(path: Path) -> str:
    if not path.is_file():
        raise UnjoinError(f"{path} is missing; restore it, or plan again")
    if path.stat().st_size > LARGEST_FILE:
        raise UnjoinError(f"{path} is larger than {LARGEST_FILE >> 20} MB; plan fewer tables at a time")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeError:
        raise UnjoinError(f"{path} is not UTF-8 text; restore it, or plan again") from None


def _migration(folder: Path) -> Migration:
    path = folder / "plan.json"

    def field(value: Any, name: str, kind: type) -> Any:
        if not isinstance(value, dict) or type(value.get(name)) is not kind:
            raise UnjoinError(f'{path} has no valid "{name}"; restore it, or plan again')
        return value[name]

    try:
        document = json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise UnjoinError(f"{path} is not valid JSON ({error}); restore it, or plan again") from None
    version = field(document, "format", int)
    if version != FORMAT:
        raise UnjoinError(f"{path} has format {version} and this unjoin reads format {FORMAT}; upgrade unjoin")
    sources, new_tables = [], []
    for plan in field(document, "plans", list):
        schema = field(plan, "schema", str)
        sources.append(TableName(field(plan, "source", str).removeprefix(f"{schema}." if schema else ""), schema))
        tables = (table for table in field(plan, "tables", list) if not field(table, "existing", bool))
        new_tables += [TableName(field(table, "name", str), schema) for table in tables]
    if not sources:
        raise UnjoinError(f"{path} splits no table; plan again")
    return Migration(folder, field(document, "engine", str), tuple(sources), tuple(new_tables))
