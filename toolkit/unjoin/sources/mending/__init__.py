"""Copies of data files in which some cells differ, and all else is as it was.

A file is read again with its cells as they were typed, since the loader would set `1x019` aside as no number. A copy is
read back and compared with the cells that were meant, before it takes its name.
"""

import bz2
import gzip
import importlib
import lzma
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedIOBase
from itertools import zip_longest
from pathlib import Path
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.errors import UnjoinError
from unjoin.schema import Table, TableName
from unjoin.sources import formats, unpacking
from unjoin.sources.engine import SourceEngine
from unjoin.sources.finding import find
from unjoin.sources.gathering import gathered
from unjoin.sources.mending.edits import Edits
from unjoin.sources.options import ReadOptions
from unjoin.sources.raw import File, Workspace
from unjoin.storage.paths import copy_permissions
from unjoin.storage.scratch import Scratch

_COMPRESSORS: Mapping[str, Callable[[Path], BufferedIOBase]] = {
    "gz": partial(gzip.GzipFile, mode="wb", mtime=0),
    "bz2": partial(bz2.BZ2File, mode="wb"),
    "xz": partial(lzma.LZMAFile, mode="wb"),
}
_AS_A_DATABASE = "make a database of it with unjoin normalize --only key, and repair that"


@dataclass(frozen=True)
class Original:
    """One of the user's files."""

    file: File
    options: ReadOptions
    memory_limit: int | None
    names: Mapping[tuple[str, int], TableName]
    """The tables that are wanted, each by its file or sheet and its place among the tables there."""
    place: tuple[str, ...]
    """Its path in the folder of copies. Empty where it is the only file."""

    @property
    def label(self) -> str:
        return self.file.label

    @contextmanager
    def opened(self) -> Iterator["Opened"]:
        with _as_typed(self.file.path, self.options, self.memory_limit) as engine, Scratch() as folder:
            yield Opened(self, engine, Workspace(engine, folder, engine.options, keeps_blanks=True))


def originals(engine: SourceEngine, tables: Sequence[Table], *, must: bool) -> list[Original]:
    """The files behind some tables. Nothing, or an error if they `must` be, where no copy can be mended."""
    has_keys = engine.declares_keys or not engine.files
    files = [] if has_keys else list(find(engine.arguments).files)
    archive = next((file for file in files if unpacking.is_archive(file)), None)
    if must and archive:
        raise UnjoinError(f"{archive.label} is a zip file; unpack it, and repair the folder")
    if must and has_keys:
        raise _not_mendable(engine.label)
    wanted, names = {table.name for table in tables}, dict[str, dict[tuple[str, int], TableName]]()
    for name, (origin, number) in _places(engine):
        label = next((file.label for file in files if f"{origin}, sheet ".startswith(f"{file.label}, sheet ")), "")
        if name in wanted:
            names.setdefault(label, {})[origin.removeprefix(label), number] = name
    is_single = len(files) == 1 and files[0].collection is None
    found = [
        Original(
            file, engine.options.settled(), engine.memory_limit, names[file.label], () if is_single else _path_of(file)
        )
        for file in files
        if file.label in names and not archive
    ]
    if must and len({each.place for each in found}) < len(found):
        raise UnjoinError("two of these files have the same name; repair them one at a time")
    return found


def _not_mendable(label: str) -> UnjoinError:
    return UnjoinError(f"{label} is no data file that can be copied with corrections; {_AS_A_DATABASE}")


def _path_of(file: File) -> tuple[str, ...]:
    return (*file.folders, file.name)


def _places(engine: SourceEngine) -> Iterator[tuple[TableName, tuple[str, int]]]:
    seen: dict[str, int] = {}
    for table in engine.reading.tables:
        for origin in table.origins:
            seen[origin] = seen.get(origin, -1) + 1
            yield TableName(table.table), (origin, seen[origin])


def _as_typed(path: Path, options: ReadOptions, memory_limit: int | None) -> SourceEngine:
    plain = replace(options, types=(("*", "text"),), null=(), fill_down=(), file_column=None, sheet_column=None)
    return SourceEngine(gathered([str(path)]), memory_limit, plain)


@dataclass(frozen=True)
class Opened:
    original: Original
    engine: SourceEngine
    workspace: Workspace

    @property
    def tables(self) -> list[tuple[Table, TableName]]:
        """Those that are wanted, each with its name in the whole source."""
        names, own = self.original.names, str(self.original.file.path)
        places = ((name, (origin.removeprefix(own), number)) for name, (origin, number) in _places(self.engine))
        return [(self.engine.catalog.by_name[name], names[place]) for name, place in places if place in names]

    def write(self, path: Path, cells: Mapping[TableName, Iterable[tuple[int, str, Any]]]) -> None:
        """`cells` has a row, a column and a new value for each cell that changes."""
        file = unpacking.decompressed(self.original.file, self.workspace)
        found = formats.format_of(file, self.workspace)
        if not found.mender:
            raise _not_mendable(file.label)
        _require_same_format(file, path, found.suffixes.split())
        changed = {table.name.name: cells.get(name, ()) for table, name in self.tables}
        edits = [Edits(self.engine, table, changed.get(table.table, ())) for table in self.engine.reading.tables]
        copy = self.workspace.folder / "copy" / file.name
        copy.parent.mkdir()
        if any(each.by_row for each in edits):
            importlib.import_module(f"{__name__}.{found.mender}").write(file, edits, copy, self.workspace)
            self._prove(copy, edits)
        else:
            shutil.copyfile(file.path, copy)
        path.parent.mkdir(parents=True, exist_ok=True)
        compressor = _COMPRESSORS.get(formats.suffix_of(path.name))
        with copy.open("rb") as plain, compressor(path) if compressor else path.open("wb") as packed:
            shutil.copyfileobj(plain, packed)
        copy_permissions(self.original.file.path, path, extra=0o200)

    def _prove(self, copy: Path, edits: Sequence[Edits]) -> None:
        with _as_typed(copy, self.original.options, self.original.memory_limit) as engine:
            for ours, theirs in zip_longest(edits, engine.reading.tables):
                if not (ours and theirs) or not ours.gives(engine.stream(_everything(theirs.table))):
                    raise UnjoinError(
                        f"a mended copy of {self.original.label} would not read back as it should; {_AS_A_DATABASE}"
                    )


def _everything(table: str) -> exp.Select:
    return sql.rows_of(sql.table(table), None, exp.Star())


def _require_same_format(file: File, path: Path, own: Sequence[str]) -> None:
    ours, theirs = (formats.suffix_of(unpacking.SUFFIX.sub("", name)) for name in (file.name, path.name))
    if theirs != ours and theirs in formats.SUFFIXES.difference(own).union(formats.DATABASE_SUFFIXES):
        raise UnjoinError(
            f"a mended copy has the format of {file.label}; give -o a name that ends in .{ours or own[0]}"
        )
