"""Migration folders: `NNNN_name/` with plan.json and the scripts."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from unjoin.documents import dumps
from unjoin.errors import UnjoinError
from unjoin.migration.moved_columns import MovedColumn
from unjoin.schema import TableName
from unjoin.schema.tables import NESTING
from unjoin.storage.scratch import Scratch
from unjoin.theory.dependencies import Columns

FORMAT = 2
STAGES = ("pending", "applied", "finished")
LARGEST_FILE = 256 * 2**20
HOSTED = ".plan.json"
"""Ends the name of the plan of a migration that Alembic or Django runs."""
_NUMBERED = re.compile(r"([0-9]{4,9})_.*", re.DOTALL)


@dataclass(frozen=True)
class Sign:
    """What the schema shows once one change is finished."""

    kind: str
    table: TableName
    subject: Columns
    """The columns that have left the table, or that its new constraint is on."""
    tables: tuple[TableName, ...] = ()
    columns: Columns = ()
    """All that the table had at planning."""
    detail: str = ""
    """`primary` for such a key, and `dropped` for an index that goes, whose name is then the subject.

    `was TEXT` for a column that stays, with another type.
    """


@dataclass(frozen=True)
class StoredRule:
    table: str
    says: str
    columns: Columns
    sql: str


@dataclass(frozen=True)
class Host:
    """The tool whose history has a migration. The migration's path is then that of its plan, beside its files."""

    tool: str
    files: Columns
    """The one for `apply`, and the one for `finish`."""
    commands: Columns
    """Those that apply, finish and revert it."""
    models: Any = None
    """The changes to a Django app's models."""


@dataclass(frozen=True)
class Versions:
    """A table that is built again."""

    names: tuple[TableName, ...]
    """One for each of `STAGES`."""
    columns: Columns
    """All that it has at some stage."""
    lasting: Columns
    """Those that it has at every stage."""


@dataclass(frozen=True)
class Migration:
    """What the commands need to know of a folder. One of format 1 is finished as soon as it is applied."""

    path: Path
    format: int
    engine: str
    signs: tuple[Sign, ...]
    work_table: TableName | None = None
    rules: tuple[StoredRule, ...] = ()
    uses: frozenset[str] = frozenset()
    """The tables that it reads."""
    rebuilt: Mapping[TableName, Columns] = field(default_factory=dict)
    """The tables that are built again under their own names, each with the indexes and triggers that are known."""
    digest: str = ""
    """Of up.sql and finish.sql as they were written."""
    moved_columns: tuple[MovedColumn, ...] = ()
    target: Any = None
    """The tables that it leaves, for `unjoin.migration.target` to read."""
    host: Host | None = None
    trial_rules: tuple[StoredRule, ...] = ()
    """What stands for `rules` while it is applied."""
    versions: tuple[Versions, ...] = ()
    down_digest: str = ""
    """Of down.sql as it was written, where down_from_finished.sql does the work of its two parts."""
    exceptions: Mapping[TableName, Mapping[str, int]] = field(default_factory=dict)
    """Its tables of exceptions, each with the cells of each column that it was planned to have."""
    overridden: Mapping[str, tuple[StoredRule, ...]] = field(default_factory=dict)
    """For some of `STAGES`, the queries for the exceptions that stand in the way of a revert."""

    @property
    def name(self) -> str:
        return self.path.resolve().name.removesuffix(HOSTED)

    @cached_property
    def sources(self) -> tuple[TableName, ...]:
        return tuple(dict.fromkeys(sign.table for sign in self.signs))

    @cached_property
    def new_tables(self) -> tuple[TableName, ...]:
        return tuple(name for sign in self.signs for name in sign.tables)

    @property
    def moved(self) -> Columns:
        return tuple(name for sign in self.signs if sign.kind == "split" for name in sign.subject)

    def script(self, file: str) -> str:
        return _read(self.path / file)

    def builds_on(self, earlier: "Migration") -> bool:
        changed = {*map(str, (*earlier.sources, *earlier.new_tables, *earlier.rebuilt))}
        return not changed.isdisjoint({*self.uses, *map(str, (*self.sources, *self.rebuilt))})

    def is_rival_of(self, later: "Migration") -> bool:
        """Whether the later one was planned on a table to which this one had not been applied."""

        def clash(ours: Sign, theirs: Sign) -> bool:
            if ours.kind == "split":
                return set(ours.subject) <= set(theirs.columns) and bool(ours.subject or theirs.kind == "split")
            return (ours.kind, set(ours.subject)) == (theirs.kind, set(theirs.subject))

        by_table = defaultdict[TableName, list[Sign]](list)
        for sign in later.signs:
            by_table[sign.table].append(sign)
        pairs = ((ours, theirs) for ours in self.signs for theirs in by_table[ours.table])
        return self.engine == later.engine and any(clash(*pair) for pair in pairs)

    def spoils(self, later: "Migration", *, rebuilds: bool) -> bool:
        """Whether the later one, if it was planned before this one was finished, would refuse to follow it."""

        def replaced(migration: Migration) -> set[TableName]:
            return {*migration.rebuilt, *(sign.table for sign in migration.signs if sign.kind == "split" and rebuilds)}

        moved = {(sign.table, name) for sign in self.signs if sign.kind == "split" for name in sign.subject}
        needed = {(sign.table, name) for sign in later.signs for name in sign.subject}
        shared = moved & needed or replaced(self) & replaced(later) or {*self.new_tables} & {*later.new_tables}
        return self.engine == later.engine and bool(shared)


def slug(words: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", words.lower())[:60].strip("_") or "split"


def _numbered(folder: Path) -> list[tuple[int, Path]]:
    matches = ((_NUMBERED.fullmatch(path.name), path) for path in folder.iterdir() if path.is_dir())
    return sorted((int(match[1]), path) for match, path in matches if match)


def write(folder: Path, name: str, plan: object, scripts: Mapping[str, str]) -> Path:
    """Add the next numbered migration, whole or not at all. The same one is never written twice in a row."""
    files = {"plan.json": dumps(plan).encode()} | {file: text.encode() for file, text in scripts.items()}
    if folder.exists() and not folder.is_dir():
        raise UnjoinError(f"{folder} is a file; name a folder for the migrations")
    folder.mkdir(parents=True, exist_ok=True)
    number, last = max(_numbered(folder), default=(0, folder))
    if number and all((last / file).is_file() and (last / file).read_bytes() == text for file, text in files.items()):
        return last
    path = folder / f"{number + 1:04}_{name}"
    with Scratch(folder) as scratch:
        (draft := scratch / path.name).mkdir()
        for file, text in files.items():
            (draft / file).write_bytes(text)
        draft.rename(path)
    return path


def is_migration(path: Path) -> bool:
    return any((path / file).exists() for file in ("plan.json", "up.sql"))


def read_all(folder: Path) -> list[Migration]:
    """The migration in a folder, or those below it in order, or else those of an Alembic project or a Django app."""
    if not (folder.is_dir() and (is_migration(folder) or _numbered(folder))) and (found := hosted(folder)):
        return found
    if folder.is_file() and folder.name == "alembic.ini":
        raise UnjoinError(f"the project of {folder} has no migration by unjoin; write one with plan --style alembic")
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise UnjoinError(f"{folder} {problem}; name a folder that plan -o wrote, such as migrations/0001_split_orders")
    paths = [folder] if is_migration(folder) else [path for _, path in _numbered(folder)]
    if not paths:
        raise UnjoinError(f"{folder} holds no migration; write one with plan -o")
    return [_migration(path) for path in paths]


def hosted(place: Path) -> list[Migration]:
    """Those in or a little below a folder or the one that has alembic.ini, or the one that has some file."""
    if not place.is_dir() and not (place.is_file() and place.suffix in (".py", ".json", ".ini", ".toml")):
        return []
    folder = place if place.is_dir() else place.parent
    paths = (path for depth in range(4) for path in folder.glob(f"{'*/' * depth}[0-9]*{HOSTED}"))
    found = [_migration(path) for path in sorted(paths, key=lambda path: path.name)]
    kept = [each for each in found if each.host and each.path.with_name(each.host.files[0]).exists()]
    is_one = place.is_file() and place.suffix in (".py", ".json")
    return [each for each in kept if each.host and (not is_one or place.name in (each.path.name, *each.host.files))]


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
    path = folder if folder.name.endswith(HOSTED) and folder.is_file() else folder / "plan.json"

    def get(value: Any, name: str, kind: type) -> Any:
        if not isinstance(value, dict) or type(value.get(name)) is not kind:
            raise UnjoinError(f'{path} has no valid "{name}"; restore it, or plan again')
        return value[name]

    def texts(value: Any, name: str) -> Columns:
        return tuple(get({name: each}, name, str) for each in get(value, name, list))

    def table(value: Any, name: str) -> TableName:
        """The outermost schema first, and the table's own name last."""
        *schemas, own = texts(value, name) or get(None, name, str)
        return TableName(own, NESTING.join(schemas))

    def first_format(plan: Any) -> Sign:
        schema = get(plan, "schema", str)
        source = TableName(get(plan, "source", str).removeprefix(f"{schema}." if schema else ""), schema)
        tables = [each for each in get(plan, "tables", list) if not get(each, "existing", bool)]
        columns = tuple(name for each in get(plan, "tables", list) for name in texts(each, "columns"))
        return Sign(
            "split", source, columns, tuple(TableName(get(each, "name", str), schema) for each in tables), columns
        )

    def sign(each: Any) -> Sign:
        source = table(each, "table")
        tables = tuple(TableName(name, source.schema) for name in texts(each, "tables"))
        detail = get({"detail": ""} | each, "detail", str)
        return Sign(get(each, "kind", str), source, texts(each, "subject"), tables, texts(each, "columns"), detail)

    def moved_column(each: Any) -> MovedColumn:
        source, column, holder, condition, attribute, kind = (
            get(each, name, str) for name in ("source", "column", "table", "condition", "attribute", "type")
        )
        return MovedColumn(
            source, column, holder, texts(each, "columns"), texts(each, "joins"), condition, attribute, kind
        )

    def stored_rules(value: Any, name: str) -> tuple[StoredRule, ...]:
        return tuple(
            StoredRule(get(each, "table", str), get(each, "says", str), texts(each, "columns"), get(each, "sql", str))
            for each in get(value, name, list)
        )

    def odd_cells(plan: Any) -> dict[str, int]:
        counts = get({"odd_cells": {}} | plan, "odd_cells", dict)
        return {name: get(counts, name, int) for name in counts}

    def host(each: Any) -> Host:
        files, commands = texts(each, "files"), texts(each, "commands")
        if (len(files), len(commands)) != (2, 3) or not all(Path(file).name == file != "" for file in files):
            get(None, "host", dict)
        return Host(get(each, "tool", str), files, commands, each.get("models"))

    try:
        document = json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise UnjoinError(f"{path} is not valid JSON ({error}); restore it, or plan again") from None
    version = get(document, "format", int)
    if version not in (1, FORMAT):
        raise UnjoinError(f"{path} has format {version} and this unjoin reads formats 1 and {FORMAT}; upgrade unjoin")
    engine, own = get(document, "engine", str), get(document, "migration", dict) if version > 1 else {}
    signs = tuple(
        map(sign, get(own, "signs", list)) if version > 1 else map(first_format, get(document, "plans", list))
    )
    if not signs:
        raise UnjoinError(f"{path} changes no table; plan again")
    if version == 1:
        return Migration(folder, version, engine, signs)
    rules, trial_rules = (stored_rules(own, name if name in own else "rules") for name in ("rules", "trial_rules"))
    rebuilt = {table(each, "table"): texts(each, "objects") for each in get(own, "rebuilt", list)}
    versions = tuple(
        Versions(tuple(table(each, stage) for stage in STAGES), texts(each, "columns"), texts(each, "lasting"))
        for each in get({"versions": []} | own, "versions", list)
    )
    planned = ((plan, each) for plan in get(document, "plans", list) for each in get(plan, "tables", list))
    counts = {get(t, "name", str): odd_cells(plan) for plan, t in planned if get(t, "role", str) == "exceptions"}
    overridden = get({"overridden": {}} | own, "overridden", dict)
    uses, digest = frozenset(texts(own, "uses")), get(own, "digest", str)
    return Migration(
        *(folder, version, engine, signs, table(own, "work_table"), rules, uses, rebuilt, digest),
        moved_columns=tuple(map(moved_column, get({"moved": []} | own, "moved", list))),
        target=own.get("target"),
        host=host(own["host"]) if "host" in own else None,
        versions=versions,
        trial_rules=trial_rules,
        down_digest=get({"down_digest": ""} | own, "down_digest", str),
        exceptions={name: counts[name.name] for each in signs for name in each.tables if name.name in counts},
        overridden={state: stored_rules(overridden, state) for state in overridden},
    )
