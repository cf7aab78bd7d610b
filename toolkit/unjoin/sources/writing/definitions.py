"""The statements that SQLite and DuckDB share."""

from collections.abc import Iterator, Sequence

from unjoin.schema import Table
from unjoin.text import in_quotes


def _names(columns: Sequence[str | None]) -> str:
    return ", ".join(in_quotes(name or "") for name in columns)


def definition(table: Table, types: Sequence[str]) -> str:
    items = [
        f"{in_quotes(c.name)} {own}{' NOT NULL' * c.not_null}" for c, own in zip(table.columns, types, strict=True)
    ]
    items += [f"PRIMARY KEY ({_names(table.primary_key.columns)})"] if table.primary_key else []
    items += [f"UNIQUE ({_names(key.columns)})" for key in table.uniques]
    for key in table.foreign_keys:
        actions = {"DELETE": key.on_delete, "UPDATE": key.on_update}
        items.append(
            f"FOREIGN KEY ({_names(key.columns)}) "
            f"REFERENCES {in_quotes(key.parent.name)} ({_names(key.parent_columns)})"
            + "".join(f" ON {event} {action}" for event, action in actions.items() if action != "NO ACTION")
        )
    return f"CREATE TABLE {in_quotes(table.name.name)} (\n  " + ",\n  ".join(map(str.rstrip, items)) + "\n)"


def indexes(table: Table) -> Iterator[str]:
    for index in table.indexes:
        kind = "UNIQUE INDEX" if index.unique else "INDEX"
        yield f"CREATE {kind} {in_quotes(index.name)} ON {in_quotes(table.name.name)} ({_names(index.columns)})"
