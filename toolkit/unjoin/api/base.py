"""What every group of verbs shares."""

from __future__ import annotations

from typing import TYPE_CHECKING

from unjoin.errors import UnjoinError

if TYPE_CHECKING:
    from unjoin.engines import Engine


class Verbs:
    """A group of `Database` methods. Each imports its feature when called, so that start-up stays short."""

    def __init__(self, engine: Engine) -> None:
        self._engine: Engine | None = engine

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            raise UnjoinError("the database is closed; use it inside its with block, or connect again")
        return self._engine
