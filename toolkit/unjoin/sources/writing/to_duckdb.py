"""A source as a DuckDB file, in the oldest storage version that holds its types."""

import stat
from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from unjoin import sql
from unjoin.engines.duckdb.engine import DuckdbEngine
from unjoin.errors import QueryError
from unjoin.runtime import progress
from unjoin.schema import ForeignKey, Table, TableName
from unjoin.sources.writing.definitions import definition, indexes
from unjoin.storage.paths import copy_permissions
from unjoin.text import in_quotes, listed

_OLDEST_STORAGE = "v1.0.0"
_STORAGE_SINCE = {
    "time_ns": "v1.4.0",
    "variant": "v1.5.0",
    "geometry": "v1.5.0",
    "tuple": "latest",
    "timestamptz_ns": "latest",
}
_MOST_LEVELS = 200


def write(source: DuckdbEngine, path: Path, storage: str) -> Iterator[str]:
    catalog = source.catalog
    kinds = {inner.name for table in catalog.tables for column in table.columns for inner in column.datatype.walk()}
    needed = [_OLDEST_STORAGE, *(_STORAGE_SINCE[name] for name in kinds if name in _STORAGE_SINCE)]
    version = "latest" if "latest" in needed else max(needed)
    home = in_quotes(source.scalar("SELECT current_database()"))
    left_out: list[str] = []
    tables = _parents_first([_declarable(source, table, left_out) for table in catalog.tables], left_out)
    options = ", ".join(filter(None, (f"STORAGE_VERSION '{version}'", storage)))
    with source.attached(sql.literal(str(path.resolve())), f"({options})") as alias:
        copy_permissions(source.path, path, extra=stat.S_IWUSR)
        source.execute(f"USE {in_quotes(alias)}")
        try:
            for table in tables:
                with progress.task(f"Copying {table.name}"):
                    _fill(source, table, f"{home}.main.{in_quotes(table.name.name)}", left_out)
        finally:
            source.execute(f"USE {home}")
    if left_out:
        yield f"DuckDB cannot declare these foreign keys, as SQLite can: {listed(left_out, 6)}."
    declared = (key for table in catalog.tables for key in table.foreign_keys if not key.is_owner)
    if any({key.on_delete, key.on_update} - {"NO ACTION", "RESTRICT"} for key in declared):
        yield "DuckDB has no ON DELETE or ON UPDATE actions, so its foreign keys refuse such writes."


def _described(table: Table, key: ForeignKey, reason: str) -> str:
    return f"{table.name} ({', '.join(key.columns)}), which {reason}"


def _declarable(source: DuckdbEngine, table: Table, left_out: list[str]) -> Table:
    """With only the foreign keys that DuckDB takes: to a key of the same types, and with no orphans."""
    keys = []
    for key in table.foreign_keys:
        parent = source.catalog.by_name[key.parent]
        pairs = list(zip(key.columns, key.parent_columns, strict=True))
        if key.parent_columns not in [each.columns for each in (parent.primary_key, *parent.uniques) if each]:
            left_out.append(_described(table, key, "refers to no key"))
        elif any(table.column(ours).type != parent.column(theirs).type for ours, theirs in pairs):
            left_out.append(_described(table, key, "has other types than its parent"))
        elif source.query(f"SELECT 1 FROM {source.quoted(table.name)} AS t WHERE NOT {_has_parent(key)} LIMIT 1"):
            left_out.append(_described(table, key, "has orphans"))
        else:
            keys.append(replace(key, on_delete="NO ACTION", on_update="NO ACTION"))
    return replace(table, foreign_keys=tuple(keys))


def _has_parent(key: ForeignKey) -> str:
    pairs = [
        (f"t.{in_quotes(ours)}", f"p.{in_quotes(theirs)}")
        for ours, theirs in zip(key.columns, key.parent_columns, strict=True)
    ]
    found = f"EXISTS (FROM {in_quotes(key.parent.name)} AS p WHERE {' AND '.join(map(' = '.join, pairs))})"
    return f"({' OR '.join(f'{ours} IS NULL' for ours, _ in pairs)} OR {found})"


def _parents_first(tables: Sequence[Table], left_out: list[str]) -> list[Table]:
    by_name: dict[TableName, Table] = {table.name: table for table in tables}
    while True:
        parents = {name: [key.parent for key in t.foreign_keys if key.parent != name] for name, t in by_name.items()}
        try:
            return [by_name[name] for name in TopologicalSorter(parents).static_order()]
        except CycleError as error:
            parent, child = error.args[1][0], by_name[error.args[1][1]]
            left_out += [
                _described(child, key, "closes a circle") for key in child.foreign_keys if key.parent == parent
            ]
            kept = tuple(key for key in child.foreign_keys if key.parent != parent)
            by_name[child.name] = replace(child, foreign_keys=kept)


def _fill(source: DuckdbEngine, table: Table, rows: str, left_out: list[str]) -> None:
    name, types = in_quotes(table.name.name), [column.type for column in table.columns]
    source.execute(definition(table, types))
    try:
        source.execute(f"INSERT INTO {name} FROM {rows}")
    except QueryError:
        own = [key for key in table.foreign_keys if key.parent == table.name]
        if not own:
            raise
        if not _fill_by_level(source, table, own, rows):
            left_out += [_described(table, key, "closes a circle") for key in own]
            source.execute(f"DROP TABLE {name}")
            kept = tuple(key for key in table.foreign_keys if key not in own)
            return _fill(source, replace(table, foreign_keys=kept), rows, left_out)
    for statement in indexes(table):
        source.execute(statement)
    return None


def _fill_by_level(source: DuckdbEngine, table: Table, own: Sequence[ForeignKey], rows: str) -> bool:
    """DuckDB looks for a row's parent only among the rows of earlier statements."""
    if not table.primary_key:
        return False
    name, key = in_quotes(table.name.name), table.primary_key.columns
    is_ready = " AND ".join([f"NOT {_has_parent(ForeignKey(key, table.name, key))}", *map(_has_parent, own)])
    for _ in range(_MOST_LEVELS):
        if not source.scalar(f"INSERT INTO {name} FROM {rows} AS t WHERE {is_ready}"):
            break
    return bool(source.scalar(f"SELECT (SELECT count(*) FROM {name}) = (SELECT count(*) FROM {rows})"))
