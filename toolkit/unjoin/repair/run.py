"""One repair, from choosing the tables to writing the result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from unjoin.discovery.loading import relation_of
from unjoin.discovery.memory import MemoryRelation
from unjoin.engines import Engine
from unjoin.errors import QueryError, UnjoinError
from unjoin.planning.guidance import spelled
from unjoin.planning.steering import Steering, TableSteering
from unjoin.repair.corrections import Repair, Side, TableRepair
from unjoin.repair.script import script_of
from unjoin.repair.search import searched
from unjoin.runtime import progress
from unjoin.schema import Table, TableName
from unjoin.sources.engine import SourceEngine
from unjoin.sources.mending import Original, originals
from unjoin.storage.paths import copy_permissions, replacing
from unjoin.theory import FD


def repair(
    engine: Engine,
    names: Sequence[str],
    steering: Steering,
    output: Path | None,
    *,
    force: bool,
    majority: bool,
    settle: Side | None = None,
) -> Repair:
    """Search the tables named, or all. `output` is the script or the mended copy to write."""
    if output:
        _require_free(output, engine, force)
    with engine.snapshot():
        tables = engine.catalog.select(names)
        decided = steering.by_table(engine.catalog, tables)
        if settle and not any(isinstance(each, FD) for own in decided.values() for each in own.assume):
            raise UnjoinError('there is no dependency to settle; name one, as in --assume "zip -> city"')
        run = _Run({table.name: spelled(table, decided[table.name]) for table in tables}, majority, settle)
        skip = set() if names else {steering.find(engine.catalog, name).name for name in steering.skip}
        run.skipped |= {str(table.name): f"{steering.origin} skips it" for table in tables if table.name in skip}
        tables = tuple(table for table in tables if table.name not in skip)
        if isinstance(engine, SourceEngine) and (files := originals(engine, tables, must=output is not None)):
            return run.of_files(engine.label, files, output)
        return run.of_database(engine, tables, output)


class _Run:
    def __init__(self, decided: dict[TableName, TableSteering], majority: bool, settle: Side | None) -> None:
        self._decided, self._search = decided, partial(searched, majority=majority, settle=settle)
        self.skipped: dict[str, str] = {}

    def of_database(self, engine: Engine, tables: Sequence[Table], output: Path | None) -> Repair:
        repairs = tuple(self._searched(engine, [(table, table.name) for table in tables]))
        self._require_some(repairs)
        wanting = [each for each in repairs if each.corrections or each.left]
        script = script_of(engine, wanting) if wanting and engine.is_database else None
        if output and script:
            with replacing(output) as draft:
                draft.touch(0o600)
                draft.write_text(script, encoding="utf-8", newline="\n")
                if engine.path:
                    copy_permissions(engine.path, draft, extra=0o200)
        return Repair(engine.label, repairs, self.skipped, output if script else None, script)

    def of_files(self, label: str, files: Sequence[Original], output: Path | None) -> Repair:
        """Each file is judged by itself. Several are written to a folder, which appears whole or not at all."""
        repairs: list[TableRepair] = []
        with ExitStack() as stack:
            draft = stack.enter_context(replacing(output)) if output else None
            if output and output.exists() and files[0].place:
                raise UnjoinError(f"{output} already exists; name a new folder for the mended files")
            for file in files:
                with file.opened() as opened:
                    found = list(self._searched(opened.engine, opened.tables, file.label))
                    if draft:
                        opened.write(draft.joinpath(*file.place), {each.table: each.edits() for each in found})
                repairs += found
            self._require_some(repairs)
        return Repair(label, tuple(repairs), self.skipped, output)

    def _searched(
        self, engine: Engine, tables: Sequence[tuple[Table, TableName]], file: str | None = None
    ) -> Iterator[TableRepair]:
        """Each table comes with the name under which the user knows it."""
        with progress.task("Looking for mistakes", len(tables)) as advance:
            for table, name in tables:
                if isinstance(relation := _rows(engine, table), str):
                    self.skipped[str(name)] = relation
                else:
                    found = self._search(engine.catalog, table, relation, self._decided[name])
                    yield TableRepair(name, found.rows, found.corrections, found.left, file)
                advance(1)

    def _require_some(self, repairs: Sequence[TableRepair]) -> None:
        for name, reason in () if repairs else self.skipped.items():
            raise UnjoinError(f"{name} cannot be repaired: {reason}")


def _rows(engine: Engine, table: Table) -> MemoryRelation | str:
    """The table in memory, or why not."""
    if table.type != "table" and engine.is_database:
        return "it is not an ordinary table; name the tables that it reads"
    try:
        relation = table.unreadable or relation_of(engine, table)
    except QueryError as error:
        return error.reason
    if isinstance(relation, MemoryRelation | str):
        return relation
    return "every row must vote, and they do not fit in memory; raise --memory-limit"


def _require_free(output: Path, engine: Engine, force: bool) -> None:
    if output.exists() and any(map(output.samefile, engine.files)):
        raise UnjoinError(f"{output} is the input itself; name a new file")
    if not output.parent.is_dir():
        raise UnjoinError(f"{output.parent} is not a folder; create it, or give -o another path")
    if output.exists() and not output.is_file():
        raise UnjoinError(f"{output} already exists, and is not a file; give -o a new name")
    if output.exists() and not force:
        raise UnjoinError(f"{output} already exists; name a new file, or pass --force")
