"""The tables that a migration leaves, as plan.json keeps them, so that models can be written before it is finished."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.migration.stages import Life
from unjoin.schema import Check, Column, ForeignKey, Identity, Index, Table, TableName, UniqueKey
from unjoin.schema.tables import NESTING

Tables = dict[TableName, Table]

_KEPT: Mapping[type, Sequence[str]] = {
    Table: (
        "name",
        "type",
        "columns",
        "primary_key",
        "uniques",
        "foreign_keys",
        "checks",
        "indexes",
        "options",
        "comment",
    ),
    Column: ("name", "type", "not_null", "default", "collation", "generated", "stored", "comment", "identity"),
    UniqueKey: ("columns", "name"),
    ForeignKey: ("columns", "parent", "parent_columns", "name", "on_delete", "on_update", "deferred"),
    Check: ("expression", "columns", "name"),
    Index: ("name", "terms", "columns", "mentions", "unique", "where", "sql"),
}


def path_of(name: TableName) -> list[str]:
    """The outermost schema first, and the table's own name last."""
    return [*name.schemas, name.name]


def finished_tables(life: Life) -> Tables:
    """The finished catalog, without the names that a migration makes up for constraints and does not write."""
    ddl = life.ddl

    def written(table: Table) -> Table:
        def named(key: Any) -> Any:
            return (
                key
                if not key or not key.is_new or key.is_named or ddl.is_named(table, key)
                else replace(key, name=None)
            )

        uniques, foreign_keys = (tuple(map(named, keys)) for keys in (table.uniques, table.foreign_keys))
        return replace(table, primary_key=named(table.primary_key), uniques=uniques, foreign_keys=foreign_keys)

    old = life.pending.catalog
    return {name: table if table == old.get(name) else written(table) for name, table in life.finished.catalog.items()}


def stored(life: Life) -> dict[str, Any]:
    """Only what changes. `had` names the columns and indexes that a table loses."""
    earlier, now = (life.pending.catalog, life.applied.catalog), finished_tables(life)

    def entry(table: Table) -> dict[str, Any]:
        versions = [stage[table.name] for stage in earlier if table.name in stage]
        had = {name for each in versions for name in _parts(each)} - {*_parts(table)}
        return dict(_document(table), had=sorted(had))

    return {
        "tables": [entry(table) for name, table in now.items() if any(stage.get(name) != table for stage in earlier)],
        "gone": [path_of(name) for name in sorted({name for stage in earlier for name in stage} - now.keys())],
    }


def _parts(table: Table) -> Iterator[str]:
    yield from table.column_names
    yield from (index.name for index in table.indexes)


def _document(value: Any) -> Any:
    if isinstance(value, TableName):
        return path_of(value)
    if isinstance(value, tuple):
        return list(map(_document, value))
    if type(value) not in _KEPT:
        return value
    defaults = {each.name: each.default for each in fields(value)}
    kept = ((name, getattr(value, name)) for name in _KEPT[type(value)])
    return {name: _document(item) for name, item in kept if item != defaults[name]}


def restored(engine: Engine, tables: Tables, target: Any, where: object) -> Tables:
    """A catalog as a migration would leave it. A table keeps any column or index that it has gained since."""
    try:
        gone = set(map(_name, target["gone"]))
        after = {name: table for name, table in tables.items() if name not in gone}
        for entry in target["tables"]:
            table = _table(engine, entry)
            if (now := tables.get(table.name)) and now.type == table.type == "table":
                known = {*_parts(table), *entry["had"]}
                columns = (*table.columns, *(column for column in now.columns if column.name not in known))
                names = {column.name for column in columns}
                others = (
                    index for index in now.indexes if index.name not in known and names.issuperset(index.mentions)
                )
                table = replace(table, columns=columns, indexes=(*table.indexes, *others))
            after[table.name] = table
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UnjoinError(f"{where} does not say which tables it leaves; plan again, or finish it first") from None
    return after


def _name(path: Sequence[str]) -> TableName:
    *schemas, name = path
    return TableName(name, NESTING.join(schemas))


def _table(engine: Engine, entry: Mapping[str, Any]) -> Table:
    def typed(each: Mapping[str, Any]) -> dict[str, Any]:
        return {name: tuple(item) if isinstance(item, list) else item for name, item in each.items()}

    def column(each: dict[str, Any]) -> Column:
        datatype, identity = engine.datatype(each["type"]), each.get("identity") and Identity(each["identity"])
        return replace(Column(**each, kind=datatype.kind, datatype=datatype), identity=identity)

    def reference(each: dict[str, Any]) -> ForeignKey:
        return replace(ForeignKey(**typed(each)), parent=_name(each["parent"]))

    return Table(
        _name(entry["name"]),
        tuple(map(column, entry["columns"])),
        entry.get("type", "table"),
        UniqueKey(**typed(entry["primary_key"])) if "primary_key" in entry else None,
        tuple(UniqueKey(**typed(each)) for each in entry.get("uniques", ())),
        tuple(map(reference, entry.get("foreign_keys", ()))),
        tuple(Check(**typed(each)) for each in entry.get("checks", ())),
        tuple(Index(**typed(each)) for each in entry.get("indexes", ())),
        options=tuple(entry.get("options", ())),
        comment=entry.get("comment"),
    )
