"""The definition of a table that several parts share, under its own names and not those of one role."""

from collections.abc import Sequence
from dataclasses import replace

from unjoin.changes.split.layout import Stored
from unjoin.schema import Column, ForeignKey, Index, Table, UniqueKey
from unjoin.sql.dialect import Dialect
from unjoin.theory.dependencies import Columns


def respelled(dialect: Dialect, table: Table, role: Stored, indexes: Sequence[tuple[Stored, Index]]) -> Table:
    """`table` is as one role would have it, and `indexes` are those of the others. Their constraints are the same."""
    assert role.part.shared
    names, own = role.part.shared.names, {column.name: column for column in role.part.shared.columns}

    def column(old: Column) -> Column:
        name = role.spelling(old.name)
        new = replace(own.get(name, old), name=name, identity=old.identity)
        is_key = old.name in role.primary_key or (role.part.is_lookup and old.not_null)
        return replace(new, not_null=new.not_null or is_key, definition="", not_null_name=None)

    def key(old: UniqueKey) -> UniqueKey:
        return replace(old, columns=role.spelled(old.columns), name=_name(dialect, role, old.name or "", old.columns))

    def reference(old: ForeignKey) -> ForeignKey:
        head, word, tail = old.clause.partition(") REFERENCES ")
        clause = dialect.respelled(head + word[:1], names) + word[1:] + tail
        return replace(old, columns=role.spelled(old.columns), clause=clause)

    checks = (
        replace(
            check,
            expression=dialect.respelled(check.expression, names),
            columns=role.spelled(check.columns),
            clause=dialect.respelled(check.clause, names),
        )
        for check in table.checks
    )
    every = [_index(dialect, *each) for each in (*((role, index) for index in table.indexes), *indexes)]
    return replace(
        table,
        columns=tuple(map(column, table.columns)),
        primary_key=table.primary_key and key(table.primary_key),
        uniques=tuple(map(key, table.uniques)),
        foreign_keys=tuple(map(reference, table.foreign_keys)),
        checks=tuple(checks),
        indexes=tuple({(index.terms, index.where): index for index in reversed(every)}.values())[::-1],
    )


def _index(dialect: Dialect, role: Stored, index: Index) -> Index:
    assert role.part.shared
    names = role.part.shared.names
    return replace(
        index,
        name=index.name if index.sql else _name(dialect, role, index.name, index.mentions),
        terms=tuple(dialect.respelled(term, names) for term in index.terms),
        columns=tuple(name and role.spelling(name) for name in index.columns),
        mentions=role.spelled(index.mentions),
        where=index.where and dialect.respelled(index.where, names),
        sql=dialect.respelled(index.sql, names),
    )


def _name(dialect: Dialect, role: Stored, made_up: str, columns: Columns) -> str:
    """A name that was made of some columns' names, made again."""
    head, found, tail = made_up.rpartition("_".join(columns))
    name = f"{head}{'_'.join(role.spelled(columns))}{tail}"
    return dialect.spare_name(name) if head and found and name != made_up else made_up
