"""plan --interactive: a question for each split and each name. The answers go to unjoin.toml."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import typer

from unjoin.api import Database
from unjoin.changes.steps import CellStep
from unjoin.cli.steering import CONFIG
from unjoin.errors import UnjoinError
from unjoin.exports.django.project import App
from unjoin.planning import Design, Steering, design_tables
from unjoin.planning.design import ExplainedSplit
from unjoin.planning.listing import planned_tables
from unjoin.planning.naming import naming_of
from unjoin.planning.options import Options, steering_from
from unjoin.planning.recording import record
from unjoin.planning.samples import sample_rows
from unjoin.planning.steering import Naming, TableSteering
from unjoin.reports.plan import show_step, show_tables
from unjoin.reports.terminal import Screen
from unjoin.schema import Role, Table
from unjoin.text import printable
from unjoin.theory import FD, Dependency, Request

_ANSWERS = "[Y]es, [n]o, [l]ater, [s]kip the table, [q]uit"


def interview(db: Database, tables: list[str], options: Options, app: Path | None = None) -> tuple[list[str], Options]:
    """Ask, save the answers, and return the tables and options to plan with. The dialogue is on standard error."""
    path = Path(options.get("config") or CONFIG)
    if path.exists() and not options.get("config"):
        raise UnjoinError(f"--interactive writes {path}, which --no-config hides; choose a file with --config")
    options = options | {"config": path if path.exists() else None}
    steering = steering_from(options)
    if app:
        steering = App.at(app).steered(steering, db.engine.catalog)
    talk = _Interview(db, steering)
    try:
        for design in design_tables(db.engine, tables, talk.steering, prove=False).split:
            talk.review(design)
    except EOFError:
        talk.screen.line()
    if not (talk.decisions or talk.skipped):
        return tables, options
    record(path, talk.decisions, talk.skipped)
    talk.screen.paragraph(f"Saved your answers in {path}.", style="green")
    talk.screen.line()
    left = [name for name in tables if str(db.engine.catalog.table(name).name) not in talk.skipped]
    if tables and not left:
        raise typer.Exit
    return left, options | {"config": path}


class _Interview:
    def __init__(self, db: Database, steering: Steering) -> None:
        self._engine = db.engine
        self.steering = steering
        self.screen = Screen(sys.stderr)
        self.decisions: list[TableSteering] = []
        self.skipped: list[str] = []

    def review(self, first: Design) -> None:
        """A rejection can change what else is proposed, so the table is designed again after each."""
        table, design = str(first.source.name), first
        asked: set[Dependency | Request] = set()
        while question := next((each for each in self._questions(design) if each[0] not in asked), None):
            statement, show = question
            asked.add(statement)
            show()
            answer = self._choose("Take it apart?" if isinstance(statement, Request) else "Is it always so?")
            if answer == "s":
                self.skipped.append(table)
                return
            if answer == "y":
                self.decisions.append(TableSteering.assuming(table, statement))
            elif answer == "n":
                self.decisions.append(TableSteering.rejecting(table, statement))
                if not (again := self._designed(table)):
                    return
                design = again[0]
        self._name_parts(design)

    def _questions(self, design: Design) -> Iterator[tuple[Dependency | Request, Callable[[], None]]]:
        """First the cells, since what comes out of them is split too."""
        table, known = design.table, {each for decided in self.steering.tables for each in decided.asked}
        conversions = design.reshaping.conversions if design.reshaping else ()
        for cells in (*conversions, *(branch.extraction for branch in design.branches)):
            request = Request(cells.kind, cells.columns)
            if cells.columns and table.has(cells.columns) and request not in known:
                yield request, partial(self._show_cells, table, cells)
        for each in design.walk():
            own = (step for step in each.splits if not step.assumed)
            yield from ((step.dependency, partial(self._show_split, each.source, step)) for step in own)

    def _show_cells(self, table: Table, cells: CellStep) -> None:
        self.screen.listing(f"{table.name}: {cells}", hang=2, style="cyan")
        self.screen.paragraph(f"{cells.meaning}.", indent=2)
        self.screen.rows(sample_rows(self._engine, table, FD((), cells.columns)), indent=2)

    def _show_split(self, table: Table, step: ExplainedSplit) -> None:
        show_step(self.screen, step, f"{table.name}:")
        self.screen.rows(sample_rows(self._engine, table, step.dependency), indent=2)

    def _designed(self, table: str, *proposed: TableSteering) -> tuple[Design, ...]:
        decided = (replace(each, stored=True) for each in (*self.steering.tables, *self.decisions, *proposed))
        steering = replace(self.steering, tables=tuple(decided))
        return design_tables(self._engine, [table], steering, prove=False).split

    def _choose(self, question: str) -> str:
        while (answer := _ask(f"{question} {_ANSWERS}: ").lower()[:1] or "y") not in "ynlsq":
            self.screen.line("Type y, n, l, s or q.")
        if answer == "q":
            raise EOFError
        self.screen.line()
        return answer

    def _name_parts(self, design: Design) -> None:
        table = str(design.source.name)
        tables = list(planned_tables(design, self._engine.catalog))
        if not tables[1:]:
            return
        show_tables(self.screen, tables)
        parts = ((each, part) for each in design.walk() for part in each.decomposition.by_table if not part.existing)
        for each, part in parts:
            while name := _ask(f"Name for {part.name} (Enter keeps it): "):
                if name == part.name:
                    break
                is_child = each is not design and part.role is Role.MAIN
                naming = Naming(name, (part.name,)) if is_child else naming_of(each.decomposition, part, name)
                decision = TableSteering(table, names=(naming,))
                try:
                    self._designed(table, decision)
                except UnjoinError as error:
                    self.screen.paragraph(str(error), style="red")
                else:
                    self.decisions.append(decision)
                    break
        self.screen.line()


def _ask(question: str) -> str:
    print(printable(question), end="", file=sys.stderr, flush=True)
    return input().strip()
