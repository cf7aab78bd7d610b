"""What a table has here and did not have at planning. The bare script refuses it, and a command carries it over."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.ddl import Ddl
from unjoin.engines.ddl.running import parts_of
from unjoin.engines.ddl.script import FOR_SHELLS, Step
from unjoin.migration.folders import Migration, Versions
from unjoin.migration.status import State
from unjoin.schema import Column, Table, TableName
from unjoin.schema.lineage import OWN_TRIGGER
from unjoin.sql.operations import Refuse

_BEGIN, _COMMIT = ("BEGIN;", "BEGIN IMMEDIATE;"), "COMMIT;"
_FACTS = re.compile(r"(?s)(WITH facts \(fact, side\).*FROM\s+)facts\b")
"""Where the check of a schema reads its facts."""


def transactions(ddl: Ddl, migration: Migration, statements: Sequence[str], goal: State) -> Iterator[list[str]]:
    """The statements, a transaction at a time. Run each before asking for the next, which looks at the catalog anew."""
    if not migration.versions and not migration.rebuilt:
        yield list(statements)
        return
    ends = [place for place, each in enumerate(statements[:-1], 1) if each == _COMMIT]
    for start, end in zip([0, *ends], [*ends, len(statements)], strict=True):
        own, state = list(statements[start:end]), goal if end == len(statements) else State.APPLIED
        with ddl.engine.snapshot():
            tables = ddl.engine.catalog.by_name
        for versions in migration.versions:
            present = (tables[name] for name in versions.names if name in tables and tables[name].type == "table")
            table, successor = next(present, None), versions.names[list(State).index(state)]
            # If the old name passes to a view, `SELECT *` would lose the columns unsaid.
            if table and (goal is State.PENDING or versions.names[0] != table.name or successor == table.name):
                own = _AddedColumns(ddl, table, versions, successor).carried(own)
        yield _with_objects(ddl, migration, tables, own)


def _with_objects(
    ddl: Ddl, migration: Migration, tables: Mapping[TableName, Table], statements: list[str]
) -> list[str]:
    """Indexes and triggers. One that uses a moved column stays where it is, for the script to refuse by name."""
    unplanned = [
        (kind, each)
        for name, known in migration.rebuilt.items()
        if name in tables and ddl.follows
        for kind, own in (("INDEX", tables[name].indexes), ("TRIGGER", tables[name].triggers))
        for each in own
        if each.name not in known and not each.name.startswith(OWN_TRIGGER)
        if not any(ddl.mentions(each.sql, column) for column in migration.moved)
    ]
    after = dict.fromkeys(_BEGIN, tuple(f"DROP {kind} {ddl.quote(each.name)}" for kind, each in unplanned))
    before = {_COMMIT: [each.sql for _, each in unplanned]}
    return [each for own in statements for each in (*before.get(own, ()), own, *after.get(own, ()))]


@dataclass(frozen=True)
class _AddedColumns:
    """Those at the end of a table. Their values are set aside by key, and put back once the table is built again."""

    ddl: Ddl
    table: Table
    versions: Versions
    successor: TableName

    @cached_property
    def _added(self) -> tuple[Column, ...]:
        known = set(map(lexing.folded, self.versions.columns))
        places = (i for i, name in enumerate(self.table.column_names, 1) if lexing.folded(name) in known)
        return self.table.columns[max(places, default=len(self.table.columns)) :]

    @cached_property
    def _key(self) -> tuple[str, ...]:
        """Where there is only a row id, the lasting columns show that no row has been given another's."""
        if self.table.primary_key and set(self.table.primary_key.columns) <= set(self.versions.lasting):
            return self.table.primary_key.columns
        row_id = self.ddl.keeps_row_ids and self.ddl.row_id(self.table, "t")
        return (row_id.name, *self.versions.lasting) if row_id else ()

    def carried(self, statements: list[str]) -> list[str]:
        if not self._added or not self._key:
            return statements
        texts, drop = [parts_of(each) for each in statements], f"DROP TABLE {self.ddl.table_name(self.table.name)};"
        dropped = next((i for i, (_, text) in enumerate(texts) if text == drop), None)
        begun = next((i + 1 for i, (_, text) in enumerate(texts) if text in _BEGIN), None)
        if dropped is None or begun is None:
            return statements
        # The values must be back before any trigger could see them come.
        ends = (
            i
            for i, (comment, text) in enumerate(texts[dropped:], dropped)
            if text.upper().startswith("CREATE TRIGGER") or comment.endswith(FOR_SHELLS) or text == _COMMIT
        )
        end, own = next(ends, len(texts)), [_FACTS.sub(self._without_added, each) for each in statements]
        return [*own[:begun], self._set_aside, *own[begun:end], *self._put_back(), *own[end:]]

    @cached_property
    def _items(self) -> list[list[lexing.Token]]:
        """The definitions of all its columns."""
        body = next(token for token in self.ddl.tokens(self.table.sql) if token.kind == "group")
        return list(lexing.split(body.children))[: len(self.table.columns)]

    def _without_added(self, check: re.Match[str]) -> str:
        """The same check, of the table as it would be without them."""
        literal, text, items = self.ddl.literal, self.table.sql, self._items
        planned = text[: items[-len(self._added) - 1][-1].end] + text[items[-1][-1].end :]
        labels = (f"column {self.table.name.name}.{column.name} {column.type}" for column in self._added)
        others = " AND ".join(f"instr(fact, {literal(label)}) <> 1" for label in labels)
        fact = f"replace(fact, {literal(text)}, {literal(planned)})"
        return f"{check[1]}(SELECT {fact} AS fact, side FROM facts WHERE {others}) AS planned_facts"

    @cached_property
    def _aside(self) -> str:
        return self.ddl.line(self.ddl.temporary(f"unjoin added {self.table.name}"))

    @cached_property
    def _stored(self) -> list[str]:
        return [column.name for column in self._added if not column.generated]

    @property
    def _set_aside(self) -> str:
        ddl = self.ddl
        values = (ddl.line(ddl.equality.unconverted(sql.column(name, "t"))) for name in (*self._key, *self._stored))
        items = ", ".join(f"{value} AS c{place}" for place, value in enumerate(values))
        return f"CREATE TEMPORARY TABLE {self._aside} AS SELECT {items} FROM {ddl.table_name(self.table.name)} AS t"

    def _put_back(self) -> Iterator[str]:
        ddl, successor, aside = self.ddl, self.ddl.table_name(self.successor), self._aside
        yield from (
            f"ALTER TABLE {successor} ADD COLUMN {lexing.span(item)}" for item in self._items[-len(self._added) :]
        )
        equals = "IS" if ddl.keeps_row_ids else "="
        match = " AND ".join(f"t.{ddl.quote(name)} {equals} kept.c{place}" for place, name in enumerate(self._key))
        pairs = f"(SELECT count(*) FROM {aside} AS kept JOIN {successor} AS t ON {match})"
        unmatched = (f"{pairs} <> (SELECT count(*) FROM {each})" for each in (aside, successor))
        failure = (
            f"the rows of {self.successor} could not be matched with their values of {self._added[0].name}; drop that"
        )
        refusal = Refuse(sql.verbatim(f"SELECT 1 WHERE {' OR '.join(unmatched)}"), f"{failure} column first")
        yield from (step.text for step in ddl.render(refusal) if isinstance(step, Step))
        if values := [f"{ddl.quote(name)} = kept.c{place}" for place, name in enumerate(self._stored, len(self._key))]:
            yield f"UPDATE {successor} AS t SET {', '.join(values)} FROM {aside} AS kept WHERE {match}"
        yield f"DROP TABLE {aside}"
