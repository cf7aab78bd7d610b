"""The steps of a migration's life, and what their orders have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from unjoin.changes import Move
from unjoin.migration.stages import Life
from unjoin.schema import Table
from unjoin.sql import operations as ops
from unjoin.sql.operations import Operation
from unjoin.text import listed


@dataclass(frozen=True)
class Schedule(ABC):
    life: Life

    @abstractmethod
    def up(self) -> Iterable[Operation]:
        """From pending to applied."""

    @abstractmethod
    def finish(self) -> Iterable[Operation]:
        """From applied to finished."""

    @abstractmethod
    def up_and_finish(self) -> Iterable[Operation]:
        """From pending to finished, for which one proof is enough."""

    @abstractmethod
    def unfinish(self) -> Iterable[Operation]:
        """From finished back to applied."""

    @abstractmethod
    def down(self) -> Iterable[Operation]:
        """From applied back to pending."""

    def down_from_finished(self) -> Iterable[Operation]:
        """From finished back to pending. It is empty where that is no less work than `unfinish` and `down`."""
        return ()

    @cached_property
    def _trial(self) -> ops.Trial:
        life, ddl = self.life, self.life.ddl
        reaches = (m.reach(ddl, life.applied.tables[name]) for name in life.created for m in life.users(name))
        return ops.Trial(tuple(move.follow(ddl) for move in life.moves), tuple(reaches), ())

    @cached_property
    def _overtaken(self) -> list[Move]:
        """The changes whose proof a later one can undo as it catches up, by giving a shared entity its own values."""
        life = self.life
        shared = {move.source.name for name in life.created for move in life.users(name)[:-1]}
        return [move for move in life.moves if move.source.name in shared]

    def _on_trial(self, *operations: Operation) -> Sequence[Operation]:
        return operations if self.life.moves and self.life.ddl.follows else ()

    def _mark(self) -> Operation:
        return ops.Mark(comment="This table shows that the migration is applied.")


def described(table: Table) -> str:
    key = next((key for key in table.keys if key != table.column_names[:1] or len(table.keys) == 1), ())
    return f"{table.name}: one row for each {listed(key)}." if key else f"The new table {table.name}."
