"""The Python API: the command line's verbs, returning typed and immutable results."""

from __future__ import annotations

from os import PathLike
from typing import Self

from unjoin.api.arguments import checked, require
from unjoin.api.auditing import Auditing
from unjoin.api.checking import Checking
from unjoin.api.discovering import Discovering
from unjoin.api.migrating import Migrating
from unjoin.api.planning import Planning
from unjoin.api.regressing import Regressing


@checked
class Database(Checking, Discovering, Planning, Migrating, Auditing, Regressing):
    """An open database. Only `apply`, `revert` and keeping or dropping a model write to it."""

    def close(self) -> None:
        """Release the database. Leaving a `with` block does this."""
        if self._engine is not None:
            self._engine.close()
        self._engine = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(target: str | PathLike[str] | object, *, memory_limit: str | int | None = None) -> Database:
    """Open a SQLite, DuckDB, CSV or Parquet file, a SQLAlchemy or Spark Connect URL, or a live SparkSession.

    `memory_limit` is a size such as `"2GB"`, or a number of bytes. A table too large for it is searched by samples
    and proved by SQL. By default it is the machine's memory, and 80 MB on Spark.
    """
    from unjoin.engines import open_engine
    from unjoin.memory import parse_size

    require("memory_limit", memory_limit, str | int | None)
    return Database(open_engine(target, None if memory_limit is None else parse_size(memory_limit)))
