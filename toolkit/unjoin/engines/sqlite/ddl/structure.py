"""A table's definition as facts that do not depend on how it was written.

Alembic and Django word a table in their own ways, and differently from one version or history to the next.
"""

from collections.abc import Iterator, Sequence

from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.drift import DETAIL
from unjoin.schema import Table

_WORDS = (
    *("CHECK(", "COLLATENOCASE", "COLLATERTRIM", "ONCONFLICT"),
    *("AUTOINCREMENT", "INITIALLYDEFERRED", "WITHOUTROWID", ")STRICT"),
)
"""Those for what no pragma shows, without spaces. None is like a name, which one wording repeats more than another."""


def _upper(text: str) -> str:
    """As SQLite's, which knows only ASCII."""
    return "".join(char.upper() if char.isascii() else char for char in text)


def _squeezed(text: str) -> str:
    return _upper("".join(char for char in text if char not in ' \t\r\n"'))


def required(table: Table, text: str) -> Iterator[str]:
    name, key = table.name.name, table.primary_key.columns if table.primary_key else ()
    for column in table.columns:
        place = key.index(column.name) + 1 if column.name in key else 0
        traits = (
            _upper(column.type),
            int(column.not_null),
            _upper(column.default or ""),
            place,
            int(bool(column.generated)),
        )
        yield f"column {name}.{column.name}{DETAIL}{'/'.join(map(str, traits))}"
    for each in table.foreign_keys:
        target = _upper(f"{each.parent.name}/{each.on_delete}/{each.on_update}")
        yield from (f"foreign key on {name}.{column}{DETAIL}{target}" for column in each.columns)
    unique = {each.columns for each in table.uniques} - {key}
    yield from (f"unique key on {name}.{column}{DETAIL}{len(each)}" for each in unique for column in each)
    counts = (_squeezed(text).count(word) for word in _WORDS)
    yield f"table {name}{DETAIL}{'/'.join(map(str, (*counts, *[1] * len(_expressions(table)))))}"


def _expressions(table: Table) -> list[str]:
    generated = (column.generated for column in table.columns if column.generated)
    collations = (column.collation for column in table.columns if column.collation)
    return [_squeezed(each) for each in (*(check.expression for check in table.checks), *generated, *collations)]


def found(ddl: Ddl, tables: Sequence[Table], squeezed: str) -> Iterator[tuple[str, str]]:
    """Queries for the same facts, each as its one item and the rest."""
    among = f"WHERE m.type = 'table' AND m.name IN ({', '.join(ddl.literal(table.name.name) for table in tables)})"

    def fact(kind: str, column: str, *details: str) -> str:
        return f"""'{kind} ' || m.name || '.' || {column} || '{DETAIL}' || {" || '/' || ".join(details)}"""

    yield (
        fact(
            "column",
            "c.name",
            "upper(c.type)",
            'c."notnull"',
            "upper(coalesce(c.dflt_value, ''))",
            "c.pk",
            "(c.hidden > 0)",
        ),
        f"FROM sqlite_master AS m, pragma_table_xinfo(m.name) AS c {among}",
    )
    yield (
        fact("foreign key on", 'k."from"', 'upper(k."table")', "k.on_delete", "k.on_update"),
        f"FROM sqlite_master AS m, pragma_foreign_key_list(m.name) AS k {among}",
    )
    yield (
        fact("unique key on", "c.name", "(SELECT count(*) FROM pragma_index_info(i.name))"),
        f"FROM sqlite_master AS m, pragma_index_list(m.name) AS i, pragma_index_info(i.name) AS c "
        f"{among} AND origin = 'u'",
    )
    for table in tables:
        counts = (f"((length(t) - length(replace(t, '{word}', ''))) / {len(word)})" for word in _WORDS)
        present = (f"(instr(t, {ddl.literal(each)}) > 0)" for each in _expressions(table))
        text = f"SELECT name, upper({squeezed.format('sql')}) AS t FROM sqlite_master"
        yield (
            f"""'table ' || name || '{DETAIL}' || {" || '/' || ".join([*counts, *present])}""",
            f"FROM ({text} WHERE type = 'table' AND name = {ddl.literal(table.name.name)})",
        )
