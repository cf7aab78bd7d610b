"""What a query that knows no engine must ask of one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from sqlglot import exp

from unjoin.schema import Column, Table, TableName, UniqueKey
from unjoin.sql.cells import Cells
from unjoin.sql.scalars import Scalars
from unjoin.theory.dependencies import Columns

Pair = tuple[Column, exp.Expr, exp.Expr]
"""Two values of one column."""


class Equality(Protocol):
    """Two values are the same only if their types and bytes are, and NULL is the same as NULL."""

    def identity(self, column: Column, value: exp.Expr) -> list[exp.Expr]: ...

    def identities(self, columns: Sequence[tuple[Column, exp.Expr]]) -> list[exp.Expr]: ...

    def unseen(self, column: Column, value: exp.Expr) -> exp.Expr | None: ...

    def same(self, column: Column, left: exp.Expr, right: exp.Expr) -> exp.Expr: ...

    def representative(self, column: Column, value: exp.Expr) -> exp.Expr: ...

    def not_distinct(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """That two values are equal as the engine compares them, or both NULL."""

    def unconverted(self, value: exp.Expr) -> exp.Expr: ...


class Written(Protocol):
    """The rows that were written while a proof ran."""

    def places(self, table: TableName) -> exp.Expr:
        """A query for the row ids of those that a table has now."""

    def is_altered(self, table: TableName) -> exp.Expr:
        """That a row of a table was updated or deleted."""

    def values(self, table: TableName, column: str) -> exp.Expr:
        """A query for the values, old and new, that they had in a column."""

    def among(self, value: exp.Expr, query: exp.Expr) -> exp.Expr:
        """IN, for a query that gives few rows."""


class Dialect(Protocol):
    """What the kinds of change need besides, to write their queries and their tables."""

    @property
    def equality(self) -> Equality: ...

    @property
    def cells(self) -> Cells: ...

    @property
    def scalars(self) -> Scalars: ...

    @property
    def cascades(self) -> bool:
        """Whether foreign keys take actions."""

    @property
    def takes_new_writes(self) -> bool:
        """Whether a new table can be written to before the migration is finished."""

    def is_direct(self, table: TableName, alias: str) -> exp.Expr:
        """That a user, and no trigger, inserted a row of a new table. Only where it `takes_new_writes`."""

    def is_plain(self, column: Column) -> bool:
        """Whether `=` tells the column's values apart exactly."""

    def key_term(self, column: Column, value: exp.Expr) -> exp.Expr:
        """The value as a key compares it."""

    def alike(self, pairs: Sequence[Pair]) -> exp.Expr:
        """That the values of each pair are identical. It filters rows, and is too slow to join on."""

    def finds(self, column: Column, stored: exp.Expr, wanted: exp.Expr) -> exp.Expr:
        """That a stored value is identical to one that is looked for, in a form that an index can serve."""

    def any_value(self, column: Column, value: exp.Expr) -> exp.Expr: ...

    def row_id(self, table: Table, alias: str) -> exp.Expr | None:
        """What tells a table's rows apart within one transaction, if the engine has such a thing."""

    def has_row_id(self, row_id: exp.Expr, chosen: exp.Expr) -> exp.Expr:
        """That a row is one of those whose ids a query gives, in a form that reads no other row."""

    def pairing(self, source: Table, key: Columns, old: exp.Expr, alias: str) -> exp.Join | None:
        """A join that puts one row of the source beside each row of a copy of it, whose `key` is never NULL."""

    def temporary(self, name: str) -> exp.Table: ...

    @property
    def keeps_row_ids(self) -> bool:
        """Whether a copy of a table is given the row ids of the original."""

    def surrogate(self, name: str) -> Column:
        """An integer column that numbers itself."""

    def row_number(self, table: Table, row: Callable[[str], exp.Expr]) -> exp.Expr | None:
        """A row's value in a surrogate that its table is to gain. NULL where only `next_number` can give it one."""

    def next_number(self, table: TableName, current: exp.Expr) -> exp.Expr:
        """What a row gets for its value in such a surrogate, while its table is altered in place."""

    def is_row_id(self, source: Table, name: str, *, keeps_row_ids: bool) -> bool:
        """Whether a column, as the whole primary key of a table made from the source, is to be its row id."""

    def as_child(self, table: Table) -> Table:
        """A new table whose rows are read by the first columns of its key, stored as suits that."""

    def index_terms(self, source: Table, columns: Columns, *, is_exact: bool) -> tuple[str, ...]:
        """For an index that finds rows by some of the source's columns, or by surrogates. Empty if none would help."""

    def use_of_index(self, table: Table, name: str) -> str | None:
        """Why an index cannot be dropped though another could do its work."""

    def use_of_key(self, table: Table, key: UniqueKey) -> str | None:
        """Why a UNIQUE constraint must stay beside a primary key on the same columns."""

    @property
    def alters(self) -> bool:
        """Whether tables are altered in place, so that a foreign key stays tied to the index that it was made with."""

    def quote(self, name: str) -> str: ...

    def respelled(self, text: str, names: Mapping[str, str]) -> str:
        """An expression from the catalog, with other names for some columns."""

    def spare_name(self, wanted: str) -> str:
        """A name for a new index, constraint or view."""
