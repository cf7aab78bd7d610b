"""The Python API: the command line's verbs, returning typed and immutable results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Self

from unjoin.api.arguments import checked, with_checks
from unjoin.api.auditing import Auditing
from unjoin.api.checking import Checking, witness_count
from unjoin.api.discovering import Discovering
from unjoin.api.displays import connect_displays
from unjoin.api.exporting import Exporting
from unjoin.api.migrating import Migrating
from unjoin.api.planning import Planning
from unjoin.api.regressing import Regressing
from unjoin.api.repairing import Repairing
from unjoin.text import printable, several

if TYPE_CHECKING:
    from unjoin.checks import Verification

connect_displays()


@checked
class Database(Checking, Discovering, Planning, Migrating, Exporting, Auditing, Repairing, Regressing):
    """An open database. Only `apply`, `finish`, `revert` and keeping or dropping a model write to it."""

    def verify(self, new: str | PathLike[str] | Database, *tables: str, witnesses: int = 5) -> Verification:
        """Compare some tables, or all, row for row with the tables or views of the same names in another database.

        A data file on either side is read with this connection's options.
        """
        from unjoin.checks.sources import compare
        from unjoin.sources import open_source

        if isinstance(new, Database):
            return compare(self.engine, new.engine, tables, witnesses=witness_count(witnesses))
        with open_source(new, self.engine.memory_limit, self._options) as other:
            return compare(self.engine, other, tables, witnesses=witness_count(witnesses))

    def close(self) -> None:
        """Release the database. Leaving a `with` block does this."""
        if self._engine is not None:
            self._engine.close()
        self._engine = None

    def __repr__(self) -> str:
        return printable(f"<Database: {f'{self._engine.label} ({self._engine.name})' if self._engine else 'closed'}>")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@with_checks
def connect(
    target: str | PathLike[str] | object,
    *,
    memory_limit: str | int | None = None,
    types: Mapping[str, str] | None = None,
    null: str | Sequence[str] = (),
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    date_order: str | None = None,
    decimal_mark: str | None = None,
    fill_down: str | Sequence[str] = (),
    snake_case: bool = False,
    file_column: str | None = None,
    sheet_column: str | None = None,
    keep_totals: bool = False,
    config: str | PathLike[str] | None = None,
) -> Database:
    """Open a database, or read a [source](files.md) as one.

    `target` is one of these:

    - the path of a SQLite or DuckDB file, a SQLAlchemy or Spark Connect URL;
    - the path of a data file or a folder, a glob, or a list of those;
    - a pandas, Polars or Arrow table, or a dictionary of them by name;
    - an open sqlite3 or DuckDB connection, a SQLAlchemy Engine or a SparkSession, which stays open.

    `memory_limit` is a size such as `"2GB"`, or a number of bytes. A table too large for it is searched by samples
    and proved by SQL. By default it is the machine's memory, and 80 MB on Spark.

    The other keywords are the [options for reading](files.md#options), as in `types={"zip": "text"}`. They add to the
    `[read]` section of the unjoin.toml at `config`. Afterwards `db.reading` says how each table and column was read.
    """
    from unjoin.runtime.memory import parse_size
    from unjoin.sources import open_source
    from unjoin.sources.options import ReadOptions

    options = ReadOptions(
        types=tuple((types or {}).items()),
        null=several(null),
        encoding=encoding,
        separator=separator,
        header=header,
        date_order=date_order,
        decimal_mark=decimal_mark,
        fill_down=several(fill_down),
        snake_case=snake_case,
        file_column=file_column,
        sheet_column=sheet_column,
        keep_totals=keep_totals,
        config=config,
    )
    return Database(open_source(target, None if memory_limit is None else parse_size(memory_limit), options), options)
