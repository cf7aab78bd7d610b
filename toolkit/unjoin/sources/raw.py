"""What a format hands to the loader: tables that DuckDB can read, whose text has no types yet."""

import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.errors import QueryError, UnjoinError
from unjoin.schema import ForeignKey, Index, UniqueKey
from unjoin.sources.cells.spelling import quoted
from unjoin.sources.options import ReadOptions
from unjoin.sources.report import SetAsideLine
from unjoin.text import in_quotes

MOST_COLUMNS = 2000
LONGEST_ROW = 2**24
"""In characters."""
COLUMNS_AT_ONCE = 250
"""A wider table is read in slices, since DuckDB sets aside 32 kB for each step of each column's expression."""


@dataclass(frozen=True)
class RawColumn:
    name: str
    """Empty where it has none."""
    type: str | None = None
    """DuckDB's, if its cells have one already. Otherwise they are text."""
    declared: str | None = None
    """What a schema says of that text: one of `options.TYPES`, or in capitals a type for DuckDB to cast to."""
    scale: int = 0
    not_null: bool = False
    mark: str | None = None
    """The decimal mark, where the format fixes it."""
    is_numeric: bool = False


@dataclass(frozen=True)
class DeclaredKeys:
    primary_key: UniqueKey | None = None
    uniques: tuple[UniqueKey, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    indexes: tuple[Index, ...] = ()


@dataclass(frozen=True)
class RawTable:
    name: str
    """Empty for a table that is called after its file."""
    origins: tuple[str, ...]
    format: str
    columns: tuple[RawColumn, ...]
    query: str
    """Gives the rows in order, as `c0`, `c1`..., and can be run again."""
    separator: str = ","
    keys: DeclaredKeys | None = None
    """None where the format has no schema."""
    set_aside: tuple[SetAsideLine, ...] = ()
    notes: tuple[str, ...] = ()
    stays: bool = False
    """Whether the query is quick, and good for as long as the source is open, so that its rows need no copy."""
    unchecked: tuple[str, ...] = ()
    """The labels of files that the query takes to be regular. If it fails, they are read again with care."""


@dataclass(frozen=True)
class File:
    path: Path
    """Where its bytes are, once unpacked."""
    label: str
    name: str
    """Without the suffix of its compression."""
    collection: str | None = None
    """The name of the folder, glob or archive by which it came."""
    folders: tuple[str, ...] = ()
    """Those between that and the file."""


class Irregular(Exception):
    """The reading must begin again, now that more files are known to be irregular."""


@dataclass
class Workspace:
    """What the readers of one source share."""

    engine: DuckdbEngine
    folder: Path
    """Private, and removed with the engine."""
    options: ReadOptions
    keeps_blanks: bool = False
    """Whether the spaces after a separator may be part of a cell."""
    irregular: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    _numbers: Iterable[int] = field(default_factory=itertools.count)

    @contextmanager
    def trusting(self, unchecked: Sequence[str]) -> Iterator[None]:
        """Take a query's failure to mean that these files are not regular."""
        try:
            yield
        except QueryError as error:
            if self.irregular.issuperset(unchecked):
                raise
            self.irregular.update(unchecked)
            raise Irregular from error

    def fresh_name(self) -> str:
        """For a scratch file, or for a scratch table: no table that comes from a file has a slash."""
        return f"unjoin/{next(iter(self._numbers))}"

    def scratch(self) -> Path:
        return self.folder / self.fresh_name().replace("/", "-")

    def location(self, path: Path) -> str:
        """A file as DuckDB's readers take it: in UTF-8, and with no *, ? or [ that could be read as a pattern."""
        if not str(path := path.resolve()).isprintable():
            (link := self.scratch()).symlink_to(path)
            path = link
        return quoted(re.sub(r"[*?\[]", r"[\g<0>]", str(path)))


@dataclass(frozen=True)
class Source:
    label: str
    read: Callable[[Workspace], Sequence[RawTable]]
    files: tuple[Path, ...] = ()
    arguments: tuple[str, ...] = ()
    """What a command is given to read it, where that is not its label."""


class Spool:
    """Rows that Python has read, kept in a scratch file for DuckDB. Short rows end in NULLs.

    Each line is an object of slices, so that a query for some columns need not hold the others.
    """

    def __init__(self, workspace: Workspace, origin: str) -> None:
        self._path, self._origin, self._longest = workspace.scratch(), origin, 0
        self._location = workspace.location(self._path)
        self._path.touch()

    def extend(self, rows: Iterable[Sequence[str | None]]) -> None:
        encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
        with self._path.open("ab") as file:
            for row in rows:
                slices = {i: row[i : i + COLUMNS_AT_ONCE] for i in range(0, len(row), COLUMNS_AT_ONCE)}
                try:
                    line = (encode(slices) + "\n").encode()
                except UnicodeEncodeError:
                    raise UnjoinError(f"{self._origin} has text that is not valid Unicode; mend that value") from None
                if len(line) > self._longest:
                    self._longest = len(line)
                file.write(line)

    def rows(self) -> Iterator[list[str]]:
        with self._path.open("rb") as file:
            yield from ([*itertools.chain(*json.loads(line).values())] for line in file)

    def drop(self, positions: Collection[int]) -> None:
        """Take out some rows, counted from 0."""
        if positions:
            with self._path.open("rb") as rows, (kept := self._path.with_suffix(".kept")).open("wb") as file:
                file.writelines(line for i, line in enumerate(rows) if i not in positions)
            kept.replace(self._path)

    def query(self, width: int, *, empty_is_null: bool) -> str:
        if not self._longest:
            return f"SELECT {', '.join(f'CAST(NULL AS VARCHAR) AS c{i}' for i in range(width))} WHERE false"
        cell = """nullif("{}"[{}], '')""" if empty_is_null else '"{}"[{}]'
        cells = (f"{cell.format(i - i % COLUMNS_AT_ONCE, i % COLUMNS_AT_ONCE + 1)} AS c{i}" for i in range(width))
        slices = ", ".join(f"'{i}': 'VARCHAR[]'" for i in range(0, width, COLUMNS_AT_ONCE))
        return (
            f"SELECT {', '.join(cells)} FROM read_json({self._location}, format = 'newline_delimited', records = true, "
            f"hive_partitioning = false, columns = {{{slices}}}, "
            f"maximum_object_size = {max(self._longest + 16, 2**20)})"
        )


def require_narrow(origin: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise UnjoinError(f"{origin} has more than {MOST_COLUMNS:,} columns; export fewer")


def typed_table(workspace: Workspace, name: str, origin: str, format_: str, source: str) -> RawTable:
    """A table of something that DuckDB reads with its types."""
    described = workspace.engine.query(f"DESCRIBE FROM {source}")
    columns = tuple(RawColumn(column, declared) for column, declared, *_ in described)
    require_narrow(origin, len(columns))
    cells = ", ".join(f"{in_quotes(column.name)} AS c{i}" for i, column in enumerate(columns))
    return RawTable(name, (origin,), format_, columns, f"SELECT {cells} FROM {source}")
