"""What SQLite and DuckDB share: a catalog of texts, tables that are built again, and a shell that ignores errors."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace

from unjoin.engines.ddl import dependents, rewriting
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.dependents import Unmovable
from unjoin.engines.ddl.dialect import Lookup, Tables
from unjoin.engines.ddl.rewriting import Edit
from unjoin.engines.lexing import Token, folded
from unjoin.schema import Table, TableName, Trigger
from unjoin.schema.lineage import Carried, Fate, Lineage, blocking
from unjoin.sql.operations import Expect
from unjoin.text import listed


def _path(name: TableName) -> tuple[str, ...]:
    return tuple(map(folded, name.schemas))


class TextualDdl(Ddl):
    def carry(self, tables: Tables, lineage: Lineage, lookup: Lookup) -> Iterator[Carried]:
        source = lineage.source
        for trigger in source.triggers if lineage.main is None else ():
            yield blocking("trigger", trigger.name, "fires for each row, and no new table would have one for each")
        for owner in list(tables.values()):
            if owner.type == "view" and self.mentions(owner.sql, source.name.name):
                text = yield from self._rewritten("view", str(owner.name), owner.sql, self._view_edits(owner, lineage))
                owner = replace(owner, sql=text)
            triggers = []
            for trigger in owner.triggers:
                if owner.name == source.name or self.mentions(trigger.sql, source.name.name):
                    edits = self._trigger_edits(trigger, owner.name, lineage, lookup)
                    text = yield from self._rewritten("trigger", trigger.name, trigger.sql, edits)
                    trigger = replace(trigger, sql=text)
                triggers.append(trigger)
            tables[owner.name] = (
                owner if tuple(triggers) == owner.triggers else replace(owner, triggers=tuple(triggers))
            )

    def _rewritten(self, kind: str, name: str, text: str, edits: Iterable[Edit]) -> Generator[Carried, None, str]:
        try:
            new = rewriting.edited(text, set(edits))
        except Unmovable as why:
            yield blocking(kind, name, str(why))
            return text
        yield Carried(kind, name, Fate.KEPT, note="is rewritten for the new tables" * (new != text))
        return new

    def _view_edits(self, view: Table, lineage: Lineage) -> Iterator[Edit]:
        yield from self.retargeted(self.tokens(view.sql)[3:], view.name, lineage)

    def retargeted(self, statement: Sequence[Token], owner: TableName, lineage: Lineage) -> Iterator[Edit]:
        source = lineage.source.name
        namesakes = [name for name in self.engine.catalog.by_name if folded(name.name) == folded(source.name)]
        schemas = [_path(name) for name in namesakes if name.schema]

        def is_source(use: dependents.Use) -> bool:
            """A bare name is looked for in its owner's schema first. Any other path leads to the default schema."""
            path = use.path or _path(owner)
            return max((each for each in schemas if path[-len(each) :] == each), key=len, default=()) == _path(source)

        return dependents.retargeted(statement, lineage, self.quote, is_source)

    def _trigger_edits(self, trigger: Trigger, owner: TableName, lineage: Lineage, lookup: Lookup) -> Iterator[Edit]:
        tokens = self.tokens(trigger.sql)
        if owner == lineage.source.name:
            assert lineage.main
            if gone := [name for name in self.pinned(lineage.source, trigger) if name in lineage.moved]:
                raise Unmovable(f"needs {listed(gone, 6)} to stay in the table where it fires")
            if lineage.main != lineage.source.name:
                yield rewriting.renamed_after(tokens, "ON", self.table_name(lineage.main))
            yield from self.row_edits(tokens, lineage, lookup)
        for statement in dependents.statements_of(tokens):
            yield from self.retargeted(statement, owner, lineage)

    def row_edits(self, trigger: Sequence[Token], lineage: Lineage, lookup: Lookup) -> Iterable[Edit]:
        """For the moved columns of a trigger's own row."""
        return ()

    def users(self, expect: Expect) -> Iterator[tuple[str, TableName, str]]:
        """The known views and triggers that may name a table which loses columns: the kind, name and text of each."""
        names = [each.table.name.name.lower() for each in expect.tables if each.lost or each.is_gone]
        for table in expect.catalog.values() if names else ():
            own: list[tuple[str, TableName, str]] = (
                [(table.type, table.name, table.sql)] if table.type != "table" else []
            )
            own += (("trigger", TableName(each.name, table.name.schema), each.sql) for each in table.triggers)
            yield from (each for each in own if any(name in each[2].lower() or not name.isalnum() for name in names))
