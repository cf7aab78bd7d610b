"""A script that is safe in the duckdb shell, which carries on after an error."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.fingerprints import gives
from unjoin.engines.ddl.layout import Layout, Stored
from unjoin.engines.ddl.script import SIGNATURE, Action, Guard, Script, terminated
from unjoin.schema import Index, TableName, Trigger
from unjoin.text import printable

if TYPE_CHECKING:
    from unjoin.engines.ddl import Ddl

_ABOUT = (
    "It is one transaction, which changes nothing unless every check passes, even in a shell that carries on after "
    "errors. Not every error need abort a transaction, so each check that passes leaves a row, and the last one "
    "counts them. COMMIT reports success either way."
)
_PASSED = 'temp."unjoin passed"'


def script(ddl: Ddl, heading: str, actions: Sequence[Action]) -> Script:
    def check(guard: Guard) -> str:
        # error() is evaluated only in the outermost select list.
        failure = ddl.text(SIGNATURE + printable(guard.failure))
        condition = ddl.render(guard.condition)
        return f"INSERT INTO {_PASSED} SELECT CASE WHEN {condition}\nTHEN true ELSE error({failure}) END"

    guards = sum(isinstance(action, Guard) for action in actions)
    gate = Guard(
        f"(SELECT count(*) FROM {_PASSED}) = {guards}",
        "a check failed, so all is rolled back",
        "Commit only if every check has passed.",
    )
    body = (
        terminated(check(each) if isinstance(each, Guard) else ddl.render(each.statement), each.comment)
        for each in (*actions, gate)
    )
    marks = f"CREATE OR REPLACE TEMP TABLE {_PASSED} (passed BOOLEAN);"
    return Script(f"{heading} {_ABOUT}", (), ("BEGIN;",), (marks, *body, f"DROP TABLE {_PASSED};"), ("COMMIT;",), ())


def _label(name: TableName) -> str:
    return f"{name.schemas[-1] if name.schema else 'main'}.{name.name}"


def _among(ddl: Ddl, column: str, names: Iterable[TableName]) -> str:
    labels = ", ".join(f"lower({ddl.text(label)})" for label in sorted(map(_label, names)))
    return f"lower(schema_name || '.' || {column}) IN ({labels})" if labels else "false"


def _matches(ddl: Ddl, before: str, names: Iterable[TableName]) -> str:
    words = "|".join(sorted({re.sub(r"[\W\s]+", r"\\W+", name.name, flags=re.ASCII) for name in names}))
    pattern = rf"(?i){before}({words})\W"
    return f"regexp_matches(sql, {ddl.text(pattern)})" if words else "false"


def _catalog(*parts: tuple[str, str, str]) -> str:
    """Line ends are left out, since shells and version control change them."""
    rows = (
        f"SELECT translate({item}, chr(10) || chr(13), ' ') AS item FROM duckdb_{kind}()\n"
        f"  WHERE database_name = current_database() AND ({condition})"
        for kind, item, condition in parts
    )
    return "\nUNION\n".join(rows)


def _flat(item: str) -> str:
    return item.replace("\r", "").replace("\n", " ")


def _children(ddl: Ddl, parents: Iterable[TableName], touched: Sequence[TableName]) -> tuple[str, str, str]:
    condition = f"{_among(ddl, 'referenced_table', parents)} AND NOT {_among(ddl, 'table_name', touched)}"
    return "constraints", "'key from ' || table_name", condition


def _owned(ddl: Ddl, change: Change) -> list[tuple[str, str, str]]:
    touched = change.touched
    owned, described = _among(ddl, "table_name", touched), "concat_ws(' ', sql, comment)"
    return [
        ("tables", described, owned),
        ("indexes", described, owned),
        ("triggers", "sql", owned),
        ("columns", "concat_ws(' ', table_name, column_name, comment)", f"comment IS NOT NULL AND {owned}"),
        ("views", "sql", _among(ddl, "view_name", touched)),
    ]


def _unchanged(ddl: Ddl, parts: Iterable[tuple[str, str, str]]) -> str:
    query = _catalog(*parts)
    return gives(query, [item for [item] in ddl.engine.query(query)], ddl.text)


def as_planned(ddl: Ddl, change: Change) -> str:
    mentions = _matches(ddl, r"\W", (source.name for source in change.sources))
    foreign = [table.name for layout in change.layouts for table in layout.tables if table.is_foreign]
    related = [
        ("views", "sql", f"NOT internal AND {mentions}"),
        ("triggers", "sql", mentions),
        _children(ddl, change.touched, change.touched),
        *([("tables", "sql", _among(ddl, "table_name", foreign))] if foreign else []),
    ]
    return _unchanged(ddl, [*_owned(ddl, change), *related])


def restored(ddl: Ddl, change: Change) -> str:
    return _unchanged(ddl, _owned(ddl, change))


def as_migrated(ddl: Ddl, change: Change) -> Iterator[str]:
    """DuckDB stores definitions in its own words, so the new tables are known by their columns and objects."""
    parts, touched = [table.name for table in change.new_tables], change.touched
    owned = _among(ddl, "table_name", touched)
    traits = "is_nullable, coalesce(column_default, 'NULL') <> 'NULL', comment"
    shape = [
        ("columns", f"concat_ws(' ', table_name, column_name, data_type, {traits})", _among(ddl, "table_name", parts)),
        ("tables", "concat_ws(' ', 'table', table_name, comment)", owned),
        ("tables", "replace(sql, '\"', '')", _among(ddl, "table_name", (table.name for table in change.rebuilt))),
        ("indexes", "'index ' || index_name", owned),
        ("triggers", "'trigger ' || trigger_name", owned),
        ("views", "'view ' || view_name", _among(ddl, "view_name", touched)),
    ]
    yield gives(_catalog(*shape), set(map(_flat, _shape(ddl, change))), ddl.text)
    uses = _matches(ddl, r'\b(FROM|JOIN|INTO|UPDATE) (\S+\.)?"?', parts)
    users = ("views", "'view ' || view_name", f"NOT internal AND {uses} AND NOT {_among(ddl, 'view_name', touched)}")
    yield _unchanged(ddl, [users, _children(ddl, touched, touched)])


def _words(*words: str | bool | None) -> str:
    """As concat_ws joins them."""
    return " ".join(str(word).lower() if isinstance(word, bool) else word for word in words if word is not None)


def _columns(ddl: Ddl, layout: Layout, table: Stored) -> Iterator[str]:
    for column in map(layout.source.column, table.columns):
        has_default = (column.generated or column.default or "NULL") != "NULL"
        yield _words(column.name, column.type, not layout.is_required(table, column.name), has_default, column.comment)
    for entity in (table, *layout.references(table)):
        if entity.part.surrogate:
            is_nullable = (
                entity is not table and entity.part.optional and entity.part.surrogate not in table.primary_key
            )
            yield _words(entity.part.surrogate, ddl.surrogate_type, is_nullable, False)


def _shape(ddl: Ddl, change: Change) -> Iterator[str]:
    for placement in change.placements:
        source = placement.layout.source
        yield f"view {source.name.name}"
        for table in placement.layout.built:
            yield _words("table", table.alias, source.comment if table is placement.layout.main else None)
            yield from (f"{table.alias} {column}" for column in _columns(ddl, placement.layout, table))
        for each in placement.objects:
            if isinstance(each.item, Index | Trigger):
                yield f"{'index' if isinstance(each.item, Index) else 'trigger'} {each.item.name}"
    for rebuilt in change.rebuilt:
        yield _words("table", rebuilt.name.name, rebuilt.comment)
        yield ddl.repointed(rebuilt, change).replace('"', "")
        yield from (f"index {index.name}" for index in rebuilt.indexes)
        yield from (f"trigger {trigger.name}" for trigger in rebuilt.triggers)
