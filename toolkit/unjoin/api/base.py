"""What every group of verbs shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

from unjoin.errors import UnjoinError

if TYPE_CHECKING:
    from unjoin.engines import Engine
    from unjoin.sources.options import ReadOptions
    from unjoin.sources.report import Reading


class Verbs:
    """A group of `Database` methods. Each imports its feature when called, so that start-up stays short."""

    def __init__(self, engine: Engine, options: ReadOptions | None = None) -> None:
        self._engine: Engine | None = engine
        self._options = options

    @property
    def reading(self) -> Reading | None:
        """How a source such as a CSV file was read. None for a database that is used as it is."""
        from unjoin.sources import reading_of

        return reading_of(self.engine)

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            raise UnjoinError("the database is closed; use it inside its with block, or connect again")
        return self._engine

    def _named(self, table: str | None) -> str:
        """Inside a snapshot."""
        return self.engine.catalog.spelling(self.engine.catalog.only_table().name) if table is None else table
