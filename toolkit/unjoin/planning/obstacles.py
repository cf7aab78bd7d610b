"""Why some columns of a table must stay as they are. Unless that is seen early, it blocks the table's splits too."""

from dataclasses import replace

from unjoin import sql
from unjoin.changes.reshape.placement import dependents
from unjoin.changes.retype import is_portable
from unjoin.engines.ddl import Ddl
from unjoin.schema import Table
from unjoin.schema.lineage import Fate, Lineage
from unjoin.text import listed
from unjoin.theory.dependencies import Columns


def obstacle(ddl: Ddl, table: Table, columns: Columns) -> str | None:
    triggers = (t for t in table.triggers if any(ddl.mentions(t.sql, name) for name in columns))
    users = [*dependents(table, columns), *(("trigger", trigger.name) for trigger in triggers)]
    if not ddl.is_transactional:
        return "on Spark only a split can be written; normalize a Parquet copy instead"
    if set(columns).intersection(ddl.granted_apart(table)):
        return "a privilege on one column could not be carried to its items, or back"
    if users:
        return f"first drop {listed(' '.join(each) for each in users)}"
    if not ddl.engine.is_database:
        return None
    name, tables = table.name, dict(ddl.engine.catalog.by_name)
    lineage = Lineage(table, name, replace(name, name=f"{name.name}_flat"), columns)
    fates = ddl.carry(tables, lineage, lambda alias, column: sql.column(column, alias))
    return next((each.reason for each in fates if each.fate is Fate.BLOCKING), None)


def obstacle_to_retyping(ddl: Ddl, table: Table, column: str) -> str | None:
    if "ROW LEVEL SECURITY" in table.options:
        return "the table has row-level security"
    if column in ddl.granted_apart(table):
        return "it has privileges of its own"
    others = tuple(index for index in table.indexes if not is_portable(index, column))
    return obstacle(ddl, replace(table, indexes=others), (column,))
