"""The plan: each table's changes with the fate of every object that depends on it, and the scripts."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self

from unjoin.changes import AddKey, AddLink, Change, Move, Reshape
from unjoin.changes.steps import CellStep
from unjoin.documents import dumps, fields
from unjoin.engines import Engine, open_engine
from unjoin.engines.ddl import Ddl, ddl_for
from unjoin.errors import UnjoinError
from unjoin.migration import folders, limits
from unjoin.migration.scripts import Scripts
from unjoin.migration.stages import Life, Stage, Transition
from unjoin.migration.status import is_finished
from unjoin.planning.changes import move_of, with_view_named
from unjoin.planning.declaring import Declaring
from unjoin.planning.design import UNREADABLE, Design, Designs, Skipped, Unsplit
from unjoin.planning.listing import PlannedTable, planned_tables
from unjoin.planning.steering import OldName
from unjoin.results import Report
from unjoin.schema import Catalog, Decomposition, Part, Role, TableName
from unjoin.schema.lineage import Carried, Lineage
from unjoin.schema.tables import WORK_TABLE
from unjoin.theory.requests import CHANGE_KINDS


@dataclass(frozen=True)
class TablePlan:
    design: Design
    """For a table that is not split, one main part."""
    tables: tuple[PlannedTable, ...]
    changes: tuple[Change, ...]
    objects: tuple[Carried, ...]
    limits: tuple[str, ...]
    """What an application cannot do, a sentence each."""

    @property
    def lineage(self) -> Lineage | None:
        return next((change.lineage for change in self.changes if isinstance(change, Move)), None)

    @property
    def parts(self) -> tuple[Change | CellStep, ...]:
        """The changes, each of one kind."""
        return tuple(each for change in self.changes for each in change.parts)

    def to_document(self) -> dict[str, Any]:
        source = self.design.source.name
        own = {"source": source, "schema": ".".join(source.schemas), "changes": self.parts}
        own |= {"tables": list(map(fields, self.tables))}
        return own | self.design.explanation() | {"objects": self.objects, "limits": self.limits}


@dataclass(frozen=True, repr=False)
class Plan(Report):
    designs: Designs
    plans: tuple[TablePlan, ...]
    skipped: tuple[Skipped, ...]
    life: Life = field(repr=False, compare=False)
    engine: Engine = field(repr=False, compare=False)
    catalog: Catalog = field(repr=False, compare=False)
    is_redacted: bool = False
    """Its reports then have no rows and no scripts."""

    @cached_property
    def scripts(self) -> Scripts:
        """They are written when first asked for, since most plans are only read."""
        engine = self.engine
        if not self.plans:
            raise UnjoinError(f"no table of {engine.label} changes, so there is no migration to write")
        if not engine.is_database:
            raise UnjoinError(f"no script can migrate {engine.label}; make a database with normalize -o")
        with self.reopened() as current:
            if current.catalog.tables != self.catalog.tables:
                raise UnjoinError(f"the schema of {engine.label} has changed since this plan was made; plan again")
            return Scripts.of(self.life)

    @contextmanager
    def reopened(self) -> Iterator[Engine]:
        ddl = self.life.ddl
        with _still_open(self.engine) as ddl.engine, ddl.engine.snapshot():
            yield ddl.engine

    @property
    def up(self) -> str:
        return self.scripts.files["up.sql"]

    @property
    def finish(self) -> str:
        return self.scripts.files.get("finish.sql", "")

    @property
    def down(self) -> str:
        return self.scripts.files["down.sql"]

    def write(self, folder: str | PathLike[str], *, name: str | None = None) -> Path:
        """Write `folder/NNNN_name/`."""
        return folders.write(
            Path(folder), self.slug(name), self.to_document() | self.scripts.manifest, self.scripts.files
        )

    def slug(self, name: str | None) -> str:
        return folders.slug(name or self._title)

    @property
    def _title(self) -> str:
        kinds = {plan.design.source.name.name: {each.kind for each in plan.parts} for plan in self.plans}
        kind = next((kind for kind in CHANGE_KINDS if any(kind in own for own in kinds.values())), "")
        sources = [name for name, own in kinds.items() if kind in own]
        return f"{kind} {' '.join(sources) if len(sources) < 4 else f'{len(sources)} tables'}"

    def redacted(self) -> Self:
        """With no value from the data in its text or its JSON. An engine's own words about a row may quote it."""
        skipped = (
            replace(each, reason=UNREADABLE if each.reason.startswith(UNREADABLE) else each.reason, offenders=None)
            for each in self.skipped
        )
        return replace(self, skipped=tuple(skipped), is_redacted=True)

    def rivals(self, written: Path) -> list[Path]:
        """The other migrations beside one that `write` gave which it repeats, and so are out of date."""
        if not folders.is_migration(written):
            return []
        [ours] = folders.read_all(written)
        return [each.path for each in folders.beside(written) if each.is_rival_of(ours)]

    def conflicts(self, written: Path) -> list[Path]:
        """The unfinished migrations beside it, rivals apart, after which it would refuse to run."""
        if not folders.is_migration(written):
            return []
        [ours], rebuilds = folders.read_all(written), not self.life.ddl.alters
        others = [e for e in folders.beside(written) if e.spoils(ours, rebuilds=rebuilds) and not e.is_rival_of(ours)]
        return [each.path for each in others if not is_finished(self.catalog, each)]

    def to_document(self) -> dict[str, Any]:
        designs, changed = self.designs, {plan.design.source.name for plan in self.plans}
        return {
            "format": folders.FORMAT,
            "engine": self.engine.name,
            "form": designs.form,
            "strict": designs.strict,
            "plans": self.plans,
            "skipped": self.skipped,
            "unsplit": [each for each in designs.unsplit if each.table not in changed],
        }


def prepare(engine: Engine, designs: Designs, *, is_copy: bool = False) -> Plan:
    """Make each change in turn to the catalog. One that has an obstacle is left out, and the others go ahead."""
    ddl = ddl_for(engine, is_copy=is_copy)
    ddl.reserve(part.table for root in designs.split for each in root.walk() for part in each.decomposition.parts)
    pending = stage = Stage(ddl, dict(engine.catalog.by_name))
    made: list[tuple[Change, Transition]] = []
    blocked: dict[TableName, tuple[Carried, ...]] = {}
    while len(made) < len(designs.split):
        design = designs.split[len(made)]
        split = move_of(ddl, design, designs, OldName.VIEW if is_copy else OldName.TABLE)
        outcome = stage.after(split)
        if outcome.obstacles:  # skipping it may hand its entities to a later design
            blocked[design.source.name] = outcome.fates
            designs = designs.without(design.source.name, _reason(outcome))
        else:
            made.append((split, outcome))
            stage = outcome.stage
    skipped = [replace(each, objects=blocked.get(each.table, ())) for each in designs.skipped]
    declaring = Declaring(ddl, designs, stage.moves, stage.tables)
    for change in chain(designs.unmade, declaring.changes()):
        if isinstance(change, Skipped):
            skipped.append(change)
        elif change.source.name in blocked:
            continue
        elif (outcome := stage.after(change)).obstacles:
            skipped.append(Skipped(change.source.name, _reason(outcome), outcome.fates, str(change)))
        else:
            made.append((change, outcome))
            stage, declaring.tables = outcome.stage, outcome.stage.tables
    life = _life(tuple(change for change, _ in made), pending, stage)
    plans = tuple(_table_plans(ddl, designs, made))
    if plans:
        digest = hashlib.sha256(dumps([(each.source.name, each.kind, each.sign()) for each in life.changes]).encode())
        ddl.work_table = TableName(WORK_TABLE + digest.hexdigest()[:6], plans[0].design.source.name.schema)
    return Plan(designs, plans, tuple(skipped), life, engine, engine.catalog)


def _reason(outcome: Transition) -> str:
    return "; ".join(each.reason for each in outcome.obstacles[:3])


def _life(changes: tuple[Change, ...], pending: Stage, finished: Stage) -> Life:
    if pending.ddl.follows or not pending.ddl.is_transactional or pending.ddl.is_copy:
        return Life(changes, pending, finished)
    return Life(changes, pending, finished, finished.with_views_named(with_view_named, pending, changes))


def _table_plans(ddl: Ddl, designs: Designs, made: list[tuple[Change, Transition]]) -> Iterator[TablePlan]:
    by_table: dict[TableName, list[tuple[Change, Transition]]] = {}
    for change, outcome in made:
        by_table.setdefault(change.source.name, []).append((change, outcome))
    split, whole = {each.source.name: each for each in designs.split}, {each.table: each for each in designs.unsplit}
    for name, own in by_table.items():
        changes = tuple(change for change, _ in own)
        design = split.get(name)
        if design is None:
            source = changes[0].source
            unsplit = whole.get(name) or Unsplit(name, ddl.engine.count(source))
            new = (change.columns for change in changes if isinstance(change, AddKey) and change.is_primary)
            part = Part(name.name, source.column_names, next(new, next(iter(source.keys), ())), Role.MAIN, unsplit.rows)
            design = Design(Decomposition(source, (part,)), unsplit.rows, (), unsplit.set_aside, notes=unsplit.notes)
        refusals = [sentence for each in design.walk() for sentence in each.refuses]
        refusals += (sentence for change in changes for sentence in change.refuses)
        sentences = (*(s for change in changes for s in limits.of(ddl, change)), *(s for _, o in own for s in o.limits))
        yield TablePlan(
            replace(design, refuses=tuple(dict.fromkeys(refusals))),
            tuple(_tables(ddl, design, changes)),
            changes,
            tuple(fate for _, outcome in own for fate in outcome.fates),
            tuple(dict.fromkeys(sentences)),
        )


def _tables(ddl: Ddl, design: Design, changes: tuple[Change, ...]) -> Iterator[PlannedTable]:
    move = next((change for change in changes if isinstance(change, Move)), None)
    main, exceptions = move and move.lineage.main, move.exceptions if isinstance(move, Reshape) else None
    links = [change for change in changes if isinstance(change, AddLink)]
    for table in planned_tables(design, ddl.engine.catalog, main.name if main else None, exceptions):
        parents = (link.parent for link in links if link.holder == table.table)
        yield replace(table, references=(*table.references, *parents))


def _still_open(engine: Engine) -> AbstractContextManager[Engine]:
    """A plan may outlive the `with` block in which it was made."""
    try:
        engine.scalar("SELECT 1")
    except UnjoinError:
        if engine.path is None:
            raise
        return open_engine(engine.path)
    return nullcontext(engine)
