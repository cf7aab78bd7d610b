"""From the paths, folders, globs and archives that a user names to the files that are read."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from unjoin.errors import UnjoinError
from unjoin.sources import formats, unpacking
from unjoin.sources.patterns import MAGIC, is_pattern
from unjoin.sources.raw import File, Workspace
from unjoin.text import listed

MOST_FILES = 100_000
_HIDDEN = re.compile(r"\.[^.].*|~\$.*|__MACOSX|_(SUCCESS|temporary|(common_)?metadata|(started|committed)_\d+)")
_PROSE = re.compile(r"(?i)(read_?me|licen[cs]e|copying|notice|changes|changelog|citation)\b.*")


@dataclass(frozen=True)
class FoundFiles:
    files: tuple[File, ...]
    passed_over: tuple[str, ...]


def find(names: Sequence[str]) -> FoundFiles:
    """The files in the order given, and those of a folder or a glob in the order of their names."""
    files: dict[Path, File] = {}
    passed_over: list[str] = []
    for name in names:
        if not is_pattern(name) and not Path(name).is_dir():
            files.setdefault(Path(name).resolve(), File(Path(name), name, Path(name).name))
            continue
        root, paths = _matching(name) if is_pattern(name) else (Path(name), _below(Path(name)))
        members = []
        for count, path in enumerate(paths):
            _require_few(count, name)
            if _is_data(path.name, path.stat().st_size) or (
                is_pattern(name) and path.match(name) and not name.endswith("*") and path.stat().st_size
            ):
                members.append(
                    File(path, str(path), path.name, root.resolve().name or "data", path.relative_to(root).parts[:-1])
                )
            else:
                passed_over.append(str(path))
        if not members:
            raise _nothing_in(name, passed_over)
        for member in sorted(members, key=lambda each: _natural(each.label)):
            files.setdefault(member.path.resolve(), member)
    return FoundFiles(tuple(files.values()), tuple(sorted(passed_over)))


def _matching(pattern: str) -> tuple[Path, Iterator[Path]]:
    parts = Path(pattern).parts
    root = Path(*parts[: next(i for i, part in enumerate(parts) if MAGIC.search(part))])
    matches = (Path(each) for each in glob.iglob(pattern, recursive=True))  # noqa: PTH207
    shown = (path for path in matches if not _HIDDEN.fullmatch(path.name))
    return root, (file for path in shown for file in (_below(path) if path.is_dir() else [path] * path.is_file()))


def _below(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UnjoinError(f"{error.filename} cannot be read; check its permissions")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _HIDDEN.fullmatch(name)]
        if "_delta_log" in folders:
            raise UnjoinError(f"{parent} is a Delta table, whose folder also holds deleted rows; export it as Parquet")
        yield from (path for name in names if not _HIDDEN.fullmatch(name) and (path := Path(parent, name)).is_file())


def _is_data(name: str, size: int) -> bool:
    suffix = formats.suffix_of(unpacking.SUFFIX.sub("", name))
    return size > 0 and (suffix in formats.SUFFIXES or suffix == "zip") and not _PROSE.fullmatch(name)


def _natural(name: str) -> list[tuple[int, str]]:
    """part2 comes before part10."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split("([0-9]+)", name)]


def _require_few(count: int, name: str) -> None:
    if count >= MOST_FILES:
        raise UnjoinError(f"{name} has more than {MOST_FILES:,} files; name a folder or a glob with fewer")


def _nothing_in(name: str, others: Sequence[str]) -> UnjoinError:
    if is_pattern(name) and not others:
        return UnjoinError(f"no file matches {name}; check the path")
    only = f", only {listed((Path(each).name for each in others), 3)}" if others else ""
    return UnjoinError(f"{name} has no data files{only}; name a database, or CSV, JSON, Parquet, SQL or a workbook")


def unpacked(file: File, workspace: Workspace) -> Iterator[File]:
    """A file with its compression undone or, for a zip archive, each data file in it."""
    file = unpacking.decompressed(file, workspace)
    if not unpacking.is_archive(file):
        yield file
        return
    members, others = [], []
    with unpacking.opened_zip(file) as archive:
        _require_few(len(archive.infolist()), file.label)
        for member in sorted(archive.infolist(), key=lambda each: _natural(each.filename)):
            path = PurePosixPath(member.filename.replace("\\", "/"))
            if member.is_dir() or any(map(_HIDDEN.fullmatch, path.parts)):
                continue
            if not _is_data(path.name, member.file_size) or path.suffix.lower() == ".zip":
                others.append(member.filename)
                continue
            copy, collection = (
                unpacking.extracted(archive, member, file, workspace),
                file.collection or Path(file.name).stem,
            )
            members.append(File(copy, f"{file.label}/{path}", path.name, collection, (*file.folders, *path.parts[:-1])))
    if not members:
        raise _nothing_in(file.label, others)
    if others:
        workspace.notes.append(f"Passed over in {file.label}: {listed(others, 8)}.")
    yield from (unpacking.decompressed(member, workspace) for member in members)
