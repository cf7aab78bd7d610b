"""The table in which a following trigger notes the rows that it has had to skip, and from which later ones take them.

A note only names a row. What is followed later is that row as it is then, so no old value can overwrite a newer one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.base import Ddl
from unjoin.schema import TableName
from unjoin.sql.operations import Follow
from unjoin.theory.dependencies import Columns

_ALIAS = "t"
_CANDIDATES = 100
"""A note is drawn at random from the first so many, so that one that is still held up does not hold up the rest."""


@dataclass(frozen=True)
class SkippedRows:
    ddl: Ddl
    follow: Follow

    @property
    def table(self) -> TableName:
        """Its name begins with the work table's, so no command takes it for the user's."""
        work = self.ddl.work_table
        return TableName(self.ddl.fitted(f"{work.name}_skipped_{self.follow.source.name}"), work.schema)

    @cached_property
    def _key(self) -> Columns:
        source = self.follow.source
        return next((key for key in source.keys if all(source.column(name).not_null for name in key)), ())

    @cached_property
    def _columns(self) -> Columns:
        """Those that find the row again, and those that tell what it has left behind."""
        trees = (*self.follow.remove, *[self.follow.is_changed] * (not self._key))
        read = {column.name for tree in trees for column in tree.find_all(exp.Column) if column.table == "OLD"}
        return tuple(name for name in self.follow.source.column_names if name in read or name in self._key)

    @cached_property
    def _indexed(self) -> Columns:
        """The noted columns that `=` compares exactly, if an index begins with one of them."""
        source = self.follow.source
        plain = tuple(name for name in self._columns if self.ddl.is_plain(source.column(name)))
        indexes = (*source.keys, *(index.columns for index in source.indexes if not index.where))
        return plain if any(columns[0] in plain for columns in indexes) else ()

    @property
    def is_kept(self) -> bool:
        """Whether a row can be found again without a scan, for which the application would have to wait."""
        return bool(self.follow.add and (self._key or self._indexed))

    def _of(self, alias: str) -> str:
        return ", ".join(f"{alias}.{self.ddl.quote(name)}" for name in self._columns)

    @property
    def definition(self) -> str:
        """It has no key, so adding a note waits for nobody."""
        name, source = map(self.ddl.table_name, (self.table, self.follow.source.name))
        return f"CREATE TABLE {name} AS SELECT {', '.join(map(self.ddl.quote, self._columns))} FROM {source} LIMIT 0"

    def note(self, rows: str) -> str:
        """The statement that notes the rows of a FROM item."""
        return f"INSERT INTO {self.ddl.table_name(self.table)} SELECT {self._of(_ALIAS)} FROM {rows} AS {_ALIAS}"

    def take(self) -> Iterator[str]:
        """The statements that move a note into OLD, or leave the loop if there is none."""
        name, work = map(self.ddl.table_name, (self.table, self.ddl.work_table))
        if not self._key:  # the index may be one that up.sql has yet to build
            yield f"EXIT WHEN obj_description({self.ddl.literal(work)}::regclass, 'pg_class') IS NULL"
        first = f"ctid = ANY (ARRAY(SELECT ctid FROM {name} LIMIT {_CANDIDATES}))"
        drawn = f"SELECT ctid FROM {name} WHERE {first} ORDER BY random() LIMIT 1 FOR UPDATE SKIP LOCKED"
        moving = f"RETURNING {self._of(_ALIAS)} INTO {self._of('OLD')}"
        yield f"DELETE FROM {name} AS {_ALIAS} WHERE ctid = ({drawn}) {moving}"
        yield "EXIT WHEN NOT FOUND"

    @property
    def noted_row(self) -> str:
        """The query for the row that OLD names. With no key, that is any which still has the values to be followed."""
        source, now = self.follow.source, partial(sql.column, table=_ALIAS)

        def noted(name: str) -> exp.Expr:
            return sql.verbatim(f"OLD.{self.ddl.quote(name)}")

        if self._key:
            found = [sql.equal(now(name), noted(name)) for name in self._key]
        else:
            found = [self.ddl.finds(source.column(name), now(name), noted(name)) for name in self._indexed]
            others = [(source.column(n), now(n), noted(n)) for n in self._columns if n not in self._indexed]
            found += [self.ddl.alike(others)] if others else []
        return self.ddl.line(sql.rows_of(sql.located(source.name, _ALIAS), sql.all_of(found), exp.Star()).limit(1))
