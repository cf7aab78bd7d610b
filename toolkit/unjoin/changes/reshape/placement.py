"""The tables that each level leaves in the catalog."""

from collections.abc import Iterator
from dataclasses import replace

from unjoin.changes.base import Tables, altered
from unjoin.changes.key import Surrogate, keyed
from unjoin.changes.reshape.exceptions import Exceptions
from unjoin.changes.reshape.levels import Level, derived, is_carried
from unjoin.schema import Check, ForeignKey, Table, TableName, UniqueKey
from unjoin.schema.lineage import Carried, blocking
from unjoin.sql.dialect import Dialect
from unjoin.text import listed
from unjoin.theory.dependencies import Columns


def dependents(table: Table, columns: Columns) -> Iterator[tuple[str, str]]:
    """The kind and the name of each constraint, index and column that needs one of some columns as it is."""
    names = set(columns)
    kinds = {UniqueKey: "key", Check: "check", ForeignKey: "foreign key"}
    for each in (each for each in table.constraints if names.intersection(each.columns)):
        yield kinds[type(each)], each.name or f"({', '.join(each.columns)})"
    yield from (("index", index.name) for index in table.indexes if names.intersection(index.mentions))
    for column in (column for column in table.columns if column.generated):
        yield from [("generated column", column.name)] if names.intersection((column.name, *column.inputs)) else ()


def place(dialect: Dialect, root: Level, exceptions: Exceptions | None, tables: Tables) -> Iterator[Carried]:
    left = tuple(index for index in root.source.indexes if not is_carried(index, root.steps))
    for kind, name in dependents(replace(root.source, indexes=left), root.rebuilt):
        yield blocking(kind, name, f"needs {listed(root.rebuilt, 6, last='or')} as it is")
    for level in root.walk():
        table = _stored(dialect, level.split.source)
        is_new = level is not root or any(isinstance(each, Surrogate) and each.is_first for each in level.conversions)
        tables[table.name] = replace(table, sql="", origin="") if is_new else altered(table)
        is_keyed = level is root and level.key and level.split.layout.main and not level.surrogate
        if is_keyed and set(level.key) not in map(set, level.source.keys):
            bare = replace(tables[table.name], primary_key=None)
            tables[table.name] = keyed(dialect, bare, level.split.source, level.key, is_primary=True)
        fates = list(level.split.after(dialect, tables))
        is_old = level.source.primary_key is not None
        yield from (each for each in fates if level is root and (is_old or each.kind != "primary key"))
    for level in root.walk():
        for child in level.children:
            tables[child.name] = dialect.as_child(tables[child.name])
            if parent := owner_of(level, child.owner, tables):
                _refer(dialect, tables, child.name, child.reference, parent)
    if exceptions:
        tables[exceptions.name] = _stored(dialect, exceptions.table(dialect, root.split.source))
        parents = {side.name: side.part.key for side in root.split.layout.factors} or {root.source.name: root.key}
        for parent, key in parents.items():
            _refer(dialect, tables, exceptions.name, {name: exceptions.reference[name] for name in key}, parent)


def _stored(dialect: Dialect, table: Table) -> Table:
    key = table.primary_key
    if key and key.is_new and not key.name:
        key = replace(key, name=dialect.spare_name(f"{table.name.name}_pkey"))
    uniques = tuple(
        replace(each, name=dialect.spare_name(f"{table.name.name}_key")) if each.is_new and not each.name else each
        for each in table.uniques
    )
    return replace(derived(table, None), primary_key=key, uniques=uniques)


def owner_of(level: Level, owner: Columns, tables: Tables) -> TableName | None:
    """The table that has some columns for a key, if the split has left one."""
    own = (table.name for table in level.split.layout.tables if table.is_built)
    return next((name for name in own if set(owner) in map(set, tables[name].keys)), None)


def _refer(dialect: Dialect, tables: Tables, child: TableName, names: dict[str, str], parent: TableName) -> None:
    """The child's rows were part of the parent's, so they go with it."""
    theirs = next(key for key in tables[parent].keys if set(key) == set(names))
    action = "CASCADE" if dialect.cascades else "NO ACTION"
    name = dialect.spare_name(f"{child.name}_{parent.name}_fkey")
    ours = tuple(map(names.__getitem__, theirs))
    key = ForeignKey(ours, parent, theirs, name, action, action, is_owner=True, is_new=True)
    tables[child] = replace(tables[child], foreign_keys=(key, *tables[child].foreign_keys))
