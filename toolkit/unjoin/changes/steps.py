"""The two ways in which a table's cells are taken apart before it is split. `reshape` puts them together.

Each is a pair of queries, one the inverse of the other. A cell that does not come back is kept as an exception.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Protocol

from sqlglot import exp

from unjoin.schema import Column, Index, Table
from unjoin.sql.cells import Named, Spread
from unjoin.sql.dialect import Dialect
from unjoin.theory.dependencies import Columns

Values = Callable[[str], exp.Expr]
"""A row: a new tree for its value in each column."""


class CellStep(ABC):
    kind: ClassVar[str]

    @property
    @abstractmethod
    def consumed(self) -> tuple[Column, ...]: ...

    @property
    @abstractmethod
    def produced(self) -> tuple[Column, ...]: ...

    @property
    def columns(self) -> Columns:
        return tuple(column.name for column in self.consumed)

    @property
    def is_exact(self) -> bool:
        """Whether every cell is sure to come back."""
        return False

    @property
    def meaning(self) -> str:
        """What is wrong with the cells as they are, as a sentence with no full stop."""
        return ""

    def to_document(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": self.columns, "into": [column.name for column in self.produced]}


class Conversion(CellStep):
    """Some columns of a row become others of the same row."""

    @abstractmethod
    def forward(self, dialect: Dialect, row: Values) -> Named: ...

    @abstractmethod
    def backward(self, dialect: Dialect, row: Values) -> Named: ...

    def for_regular_cells(self) -> "Conversion":
        """A faster one, which may make anything of a cell that `backward` would not give back."""
        return self

    def expected(self, dialect: Dialect, row: Values) -> Named:
        """What some old cells are to come back as, where the user has allowed a loss."""
        return {}

    def carried(self, dialect: Dialect, table: Table) -> Table:
        """A table with the indexes and checks that the new columns are to have."""
        return table

    def carries(self, index: Index) -> bool:
        return False


class ChildRows(Protocol):
    """Those of one parent, in order."""

    def value(self, column: str) -> exp.Expr:
        """In each of them, for the arguments of the others."""

    def aggregated(self, aggregate: exp.Expr) -> exp.Expr:
        """NULL where there are none."""

    def joined(self, text: exp.Expr, joiner: str) -> exp.Expr:
        """A text of each, one after another. NULL where there are none."""

    def picked(self, column: str, label: exp.Expr) -> exp.Expr:
        """A column of the one with some label."""


class Extraction(CellStep):
    """Some columns of a row become child rows. The first of `produced` tells those of one parent apart."""

    @abstractmethod
    def forward(self, dialect: Dialect, source: exp.Expr, row: Values, kept: Named) -> Spread:
        """The child rows of a source, each with the `kept` values of its parent."""

    @abstractmethod
    def backward(self, dialect: Dialect, children: ChildRows) -> Named: ...

    def is_read(self, label: exp.Expr) -> exp.Expr:
        """That `backward` has a place for a child row."""
        return exp.true()
