"""A source as a read-only database: its tables, loaded into a DuckDB of their own in memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import duckdb

from unjoin.engines.duckdb.connection import LEAST_MEMORY, SETTINGS
from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.errors import QueryError, UnjoinError
from unjoin.runtime import progress
from unjoin.schema import Catalog, Table, TableName
from unjoin.sources import writing
from unjoin.sources.cells.spelling import quoted
from unjoin.sources.loading import Loaded, load
from unjoin.sources.naming import column_names, named, require_known, snake_cased
from unjoin.sources.options import ReadOptions
from unjoin.sources.raw import DeclaredKeys, Irregular, RawTable, Source, Workspace
from unjoin.sources.report import A_TOTAL, Reading
from unjoin.storage.scratch import Scratch
from unjoin.text import fresh, in_quotes, listed

_LEAST_TO_COPY = 200 * 10**6
_TO_COPY_A_COLUMN = 300_000
"""Bytes that DuckDB holds while it fills a table, and cannot spill: a block for each column."""
_SMALL_BLOCKS = "BLOCK_SIZE 16384, ROW_GROUP_SIZE 8192"
"""For a table too wide for that. Only a file can have them."""
_LEAST_IN_SMALL_BLOCKS = 270 * 10**6


class SourceEngine(DuckdbEngine):
    is_database = False

    def __init__(self, source: Source, memory_limit: int | None, options: ReadOptions, like: Catalog | None = None):
        """With `like`, each column of text takes the type of its namesake there."""
        self._source, self.options = source, options
        self._folder, self._has_small_blocks = Scratch(), False
        (private := self._folder.path / "private").touch(0o600)
        # What is written from it gets the permissions of `path`.
        super().__init__(min(source.files, key=_readers, default=private), memory_limit)
        self.label = source.label
        try:
            with progress.task(f"Reading {source.label}"), self._within_room():
                self._load(like)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def _within_room(self) -> Iterator[None]:
        """Copying rows needs less than the least memory that DuckDB gets for a query, and would fill all of that."""
        if self.memory_limit is None:
            yield
            return
        self._make_room()
        try:
            with self.limited_to(1) if self.room < LEAST_MEMORY else nullcontext():
                yield
        finally:
            self._limit_memory(self.driver)

    def _make_room(self) -> None:
        if self.memory_limit is not None:
            room = max(int(0.7 * self.room), _LEAST_IN_SMALL_BLOCKS) if self._has_small_blocks else self._room_to_copy
            self.execute(f"SET memory_limit = '{room}B'")

    @property
    def _room_to_copy(self) -> int:
        return max(self.room, _LEAST_TO_COPY)

    def _make_room_for(self, width: int) -> None:
        if self.memory_limit and width * _TO_COPY_A_COLUMN > self._room_to_copy and not self._has_small_blocks:
            location = quoted(str(self._folder.path / "wide.duckdb"))
            self.execute(f'ATTACH {location} AS "unjoin wide" ({_SMALL_BLOCKS}); USE "unjoin wide"')
            self._has_small_blocks = True
            self._make_room()

    def _load(self, like: Catalog | None) -> None:
        options = self.options.settled()
        workspace = Workspace(self, self._folder.path, options, keeps_blanks=options.keeps_text or like is not None)
        while True:
            try:
                raws = self._source.read(workspace)
                require_known(self.options, raws := named(raws, options), options, self.label)
                taken = {raw.name for raw in raws}
                self._make_room_for(max((len(raw.columns) for raw in raws), default=0))
                loaded = [self._loaded(raw, workspace, taken, like) for raw in raws]
                break
            except Irregular:
                self._empty(workspace)
        self._keys: Mapping[str, DeclaredKeys] = {name: keys for each in loaded for name, keys in each.keys.items()}
        self.headers = {raw.name: column_names(raw, options) for raw in raws}
        """Each table's columns as its file has them, the empty ones that were left out included."""
        self._not_null = {each.reading.table: each.not_null for each in loaded}
        self.name = listed(dict.fromkeys(raw.format.partition(",")[0] for raw in raws))
        self.declares_keys = self.has_btrees = any(raw.keys is not None for raw in raws)
        self.reading = Reading(tuple(each.reading for each in loaded), tuple(workspace.notes))
        if not any(raw.stays for raw in raws):
            for scratch in workspace.folder.glob("unjoin-*"):
                scratch.unlink()

    def _loaded(self, raw: RawTable, workspace: Workspace, taken: set[str], like: Catalog | None) -> Loaded:
        twins = [] if like is None else like.select() if len(taken) == 1 else ()
        twin = like.by_name.get(TableName(raw.name), twins[0] if len(twins) == 1 else None) if like else None
        try:
            return load(raw, workspace, taken, twin)
        except QueryError as error:
            raise UnjoinError(
                f"{listed(raw.origins, 2)} cannot be read ({error.reason}); mend that, or the --type"
            ) from error

    def _empty(self, workspace: Workspace) -> None:
        workspace.notes.clear()
        for name, kind in self.query("SELECT table_name, table_type FROM information_schema.tables"):
            self.execute(f"DROP {'VIEW' if kind == 'VIEW' else 'TABLE'} {in_quotes(name)}")

    def provide_row_ids(self, table: Table) -> None:
        """A Parquet file is read in place, through a view, which has none. So its rows are copied."""
        if self.query(f"FROM duckdb_views() WHERE NOT internal AND view_name = {quoted(table.name.name)}"):
            name, copy = in_quotes(table.name.name), in_quotes(fresh("unjoin copy", self.catalog.object_names))
            with self._within_room():
                self.execute(
                    f"CREATE TABLE {copy} AS FROM {name}; DROP VIEW {name}; ALTER TABLE {copy} RENAME TO {name}"
                )

    def readings_like(self, database: Catalog) -> Iterator["SourceEngine"]:
        """The source again, in the ways that the database may have been made from it.

        Those are with names in snake case, with cells as they were typed wherever it has text, and with the totals.
        """
        theirs = {name for table in database.tables for name in table.column_names}
        if any(name not in theirs and snake_cased(name) in theirs for own in self.headers.values() for name in own):
            yield SourceEngine(self._source, self.memory_limit, replace(self.options, snake_case=True))
        yield SourceEngine(self._source, self.memory_limit, self.options, database)
        if any(line.what == A_TOTAL for table in self.reading.tables for line in table.set_aside):
            yield SourceEngine(self._source, self.memory_limit, replace(self.options, keep_totals=True), database)

    @property
    def arguments(self) -> tuple[str, ...]:
        return self._source.arguments or super().arguments

    @property
    def files(self) -> tuple[Path, ...]:
        return self._source.files

    def _open(self, *, read_only: bool) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(":memory:", config=SETTINGS)

    def close(self) -> None:
        super().close()
        self._folder.close()

    def writing(self) -> NoReturn:
        what = "a data file, which is only read" if self.files else "only read"
        raise UnjoinError(f"{self.label} is {what}; make a database of it with normalize -o")

    def _introspect(self) -> Sequence[Table]:
        """The keys are only said here: DuckDB's own are costly, and a dump's foreign keys may be broken."""
        tables = []
        for table in super()._introspect():
            keys = self._keys.get(table.name.name, DeclaredKeys())
            required = {
                *self._not_null.get(table.name.name, ()),
                *(keys.primary_key.columns if keys.primary_key else ()),
            }
            columns = tuple(replace(each, governed=True, not_null=each.name in required) for each in table.columns)
            tables.append(Table(table.name, columns, **vars(keys)))
        return tables

    def require_settled(self) -> None:
        if doubts := [column.doubt for table in self.reading.tables for column in table.columns if column.doubt]:
            raise UnjoinError(f"{self.label}: {doubts[0]}, or give it a --type")

    def copy_to(self, path: Path) -> None:
        """Write a SQLite or a DuckDB file, as the path's extension says."""
        self.require_settled()
        # The index of a key cannot spill.
        with nullcontext() if any(table.keys for table in self.catalog.tables) else self._within_room():
            notes = writing.write(self, path, storage=_SMALL_BLOCKS if self._has_small_blocks else "")
        self.reading = replace(self.reading, notes=tuple(dict.fromkeys([*self.reading.notes, *notes])))


def _readers(path: Path) -> int:
    return (path.stat().st_mode & 0o044).bit_count()
