"""The order in which tables are built where foreign keys cannot be put off, as on DuckDB.

A change builds its own tables parents first, but knows nothing of the foreign keys that later changes give them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlglot import exp

from unjoin import sql
from unjoin.sql import operations as ops
from unjoin.sql.operations import Operation

_Place = tuple[str, str, str]


def with_parents_first(operations: Iterable[Operation]) -> list[Operation]:
    """The same operations, with those that build a table's parents, and all that they read, moved ahead of it."""
    given = list(operations)
    targets = list(map(_target, given))
    writers: dict[_Place | None, list[int]] = defaultdict(list)
    parents: dict[_Place | None, set[_Place]] = defaultdict(set)
    for position, (operation, target) in enumerate(zip(given, targets, strict=True)):
        writers[target].append(position)
        if isinstance(operation, ops.CreateTable):
            parents[target] = {_place(sql.table(key.parent)) for key in operation.table.foreign_keys} - {target}

    def with_needs(position: int, *, is_early: bool) -> Iterator[Operation]:
        if position in begun:
            return
        begun.add(position)
        operation, target = given[position], targets[position]
        count = 1 if isinstance(operation, ops.CreateTable) else None
        needed = {other for parent in parents[target] for other in writers[parent][:count]}
        for table in (target, *_read(operation)) if is_early else ():
            needed.update(other for other in writers[table] if other < position)
        for other in sorted(needed):
            yield from with_needs(other, is_early=True)
        yield operation

    begun: set[int] = set()
    return [operation for position in range(len(given)) for operation in with_needs(position, is_early=False)]


def _place(table: exp.Table) -> _Place:
    return table.catalog, table.db, table.name


def _query(operation: Operation) -> exp.Expr | None:
    match operation:
        case ops.Fill(rows=query) | ops.CreateTemporary(rows=query) | ops.Run(statement=exp.Insert() as query):
            return query
    return None


def _read(operation: Operation) -> Iterator[_Place]:
    return map(_place, query.find_all(exp.Table) if (query := _query(operation)) else ())


def _target(operation: Operation) -> _Place | None:
    match operation:
        case ops.CreateTable(table=table) | ops.Fill(table=table) | ops.CreateIndex(table=table):
            return _place(sql.table(table.name))
        case ops.CreateTemporary(table=temporary):
            return _place(temporary)
        case ops.Run(statement=exp.Insert() as insert):
            return _place(insert.this.find(exp.Table))
    return None
