"""plan --interactive: a question for each split and each name. The answers go to unjoin.toml."""

import sys
from dataclasses import replace
from pathlib import Path

import typer

from unjoin.api import Database
from unjoin.cli.steering import CONFIG
from unjoin.errors import UnjoinError
from unjoin.planning import Design, Steering, design_tables
from unjoin.planning.config import record
from unjoin.planning.listing import planned_tables
from unjoin.planning.naming import naming_of
from unjoin.planning.options import Options, steering_from
from unjoin.planning.samples import sample_rows
from unjoin.planning.steering import TableSteering
from unjoin.reports.plan import show_step, show_tables
from unjoin.reports.terminal import Screen
from unjoin.text import printable
from unjoin.theory import Dependency

_ANSWERS = "[Y]es, [n]o, [l]ater, [s]kip the table, [q]uit"


def interview(db: Database, tables: list[str], options: Options) -> tuple[list[str], Options]:
    """Ask, save the answers, and return the tables and options to plan with. The dialogue is on standard error."""
    path = Path(options.get("config") or CONFIG)
    if path.exists() and not options.get("config"):
        raise UnjoinError(f"--interactive writes {path}, which --no-config hides; choose a file with --config")
    options = options | {"config": path if path.exists() else None}
    talk = _Interview(db, steering_from(options))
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
        asked: set[Dependency] = set()
        while step := next((s for s in design.splits if not s.assumed and s.dependency not in asked), None):
            asked.add(step.dependency)
            show_step(self.screen, step, f"{table}:", whole=True)
            self.screen.rows(sample_rows(self._engine, design.source, step.dependency), indent=2)
            answer = self._choose()
            if answer == "s":
                self.skipped.append(table)
                return
            if answer == "y":
                self.decisions.append(TableSteering(table, assume=(step.dependency,)))
            elif answer == "n":
                self.decisions.append(TableSteering(table, reject=(step.dependency,)))
                if not (again := self._designed(table)):
                    return
                design = again[0]
        self._name_parts(design)

    def _designed(self, table: str, *proposed: TableSteering) -> tuple[Design, ...]:
        decided = (replace(each, stored=True) for each in (*self.steering.tables, *self.decisions, *proposed))
        steering = replace(self.steering, tables=tuple(decided))
        return design_tables(self._engine, [table], steering, prove=False).split

    def _choose(self) -> str:
        while (answer := _ask(f"Is it always so? {_ANSWERS}: ").lower()[:1] or "y") not in "ynlsq":
            self.screen.line("Type y, n, l, s or q.")
        if answer == "q":
            raise EOFError
        self.screen.line()
        return answer

    def _name_parts(self, design: Design) -> None:
        table = str(design.source.name)
        show_tables(self.screen, planned_tables(design, self._engine.catalog))
        for part in design.decomposition.by_table:
            while not part.existing and (name := _ask(f"Name for {part.name} (Enter keeps it): ")):
                if name == part.name:
                    break
                decision = TableSteering(table, names=(naming_of(design.decomposition, part, name),))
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
