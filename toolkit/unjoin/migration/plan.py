"""The plan: each design with the fate of every object that depends on its table, and the scripts."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from unjoin.engines import Engine, open_engine
from unjoin.engines.ddl.change import Change
from unjoin.engines.ddl.layout import Layout, lay_out
from unjoin.engines.ddl.placement import Carried, Placement, blocking, place
from unjoin.engines.ddl.script import Script
from unjoin.errors import UnjoinError
from unjoin.migration import folders
from unjoin.planning.design import Design, Designs
from unjoin.schema import Catalog, TableName


@dataclass(frozen=True)
class TablePlan:
    design: Design
    layout: Layout
    objects: tuple[Carried, ...]
    limits: tuple[str, ...]
    """What an application cannot do with the view, a sentence each."""

    def to_document(self) -> dict[str, Any]:
        source = self.design.source.name
        tables = [
            {
                "name": table.alias,
                "columns": table.part.columns,
                "key": table.part.key,
                "role": table.part.role,
                "rows": table.part.rows,
                "references": table.part.references,
                "surrogate": table.part.surrogate,
                "stored_columns": table.all_columns,
                "existing": not table.is_built,
            }
            for table in self.layout.tables
        ]
        extra = {"objects": self.objects, "limits": self.limits}
        return (
            {"source": source, "schema": ".".join(source.schemas), "tables": tables} | self.design.explanation() | extra
        )


@dataclass(frozen=True)
class Skipped:
    """A table that is left as it is."""

    table: TableName
    reason: str
    objects: tuple[Carried, ...] = ()


@dataclass(frozen=True)
class Plan:
    designs: Designs
    plans: tuple[TablePlan, ...]
    skipped: tuple[Skipped, ...]
    change: Change = field(repr=False, compare=False)
    engine: Engine = field(repr=False, compare=False)
    catalog: Catalog = field(repr=False, compare=False)

    @cached_property
    def scripts(self) -> tuple[Script, Script]:
        """Up, then down. They are written when first asked for, since most plans are only read."""
        engine = self.engine
        if not self.plans:
            raise UnjoinError(f"no table of {engine.label} is split, so there is no migration to write")
        if not engine.is_database:
            raise UnjoinError(f"no script can migrate the data file {engine.label}; make a database with normalize -o")
        with _still_open(engine) as current, current.snapshot():
            if current.catalog.tables != self.catalog.tables:
                raise UnjoinError(f"the schema of {engine.label} has changed since this plan was made; plan again")
            return current.ddl.up(self.change), current.ddl.down(self.change)

    @property
    def up(self) -> str:
        return self.scripts[0].text

    @property
    def down(self) -> str:
        return self.scripts[1].text

    def write(self, folder: str | PathLike[str], *, name: str | None = None, style: str = "sql") -> Path:
        """Write `folder/NNNN_name/` or, with `style="alembic"`, a revision of the Alembic project in `folder`."""
        sources = [plan.design.source.name.name for plan in self.plans]
        slug = folders.slug(name or f"split {' '.join(sources) if len(sources) < 4 else f'{len(sources)} tables'}")
        if style == "alembic":
            from unjoin.migration.alembic import write_revision

            return write_revision(Path(folder), slug, *self.scripts, self.engine.ddl.revision_runner)
        if style != "sql":
            raise UnjoinError(f'there is no migration style "{style}"; choose sql or alembic')
        return folders.write(Path(folder), slug, self, self.up, self.down)

    def rivals(self, written: Path) -> list[Path]:
        """The other migrations beside one that `write` gave which split one of its tables, and so are out of date."""
        sources = {plan.design.source.name for plan in self.plans}
        others = (each for each in folders.beside(written) if each.engine == self.engine.name)
        return [each.path for each in others if sources.intersection(each.sources)]

    def to_document(self) -> dict[str, Any]:
        designs = self.designs
        return {
            "format": folders.FORMAT,
            "engine": self.engine.name,
            "form": designs.form,
            "strict": designs.strict,
            "plans": self.plans,
            "skipped": self.skipped,
            "unsplit": designs.unsplit,
        }


def prepare(engine: Engine, designs: Designs) -> Plan:
    """Find a place for every dependent object, and skip each table with one that has none."""
    ddl = engine.ddl
    placed: dict[TableName, Placement] = {}
    blocked: dict[TableName, tuple[Carried, ...]] = {}
    while waiting := [design for design in designs.split if not _is_placed(design, placed)]:
        for design in waiting:
            name = design.source.name
            placed[name] = placement = _place(engine, design)
            if placement.obstacles:
                # Skipping it may hand its entities to a later design, which must then be placed anew.
                blocked[name] = placement.objects
                designs = designs.without(name, "; ".join(each.reason for each in placement.obstacles[:3]))
    placements = tuple(placed[design.source.name] for design in designs.split)
    sources = {design.source.name for design in designs.split}
    rebuilt = {table.name: table for design in designs.split for table in ddl.rebuilt_with(design.source)}
    return Plan(
        designs,
        plans=tuple(
            TablePlan(design, placement.layout, placement.objects, tuple(ddl.limits(placement.layout)))
            for design, placement in zip(designs.split, placements, strict=True)
        ),
        skipped=tuple(Skipped(each.table, each.reason, blocked.get(each.table, ())) for each in designs.skipped),
        change=Change(placements, tuple(table for name, table in sorted(rebuilt.items()) if name not in sources)),
        engine=engine,
        catalog=engine.catalog,
    )


def _still_open(engine: Engine) -> AbstractContextManager[Engine]:
    """A plan may outlive the `with` block in which it was made."""
    try:
        engine.scalar("SELECT 1")
    except UnjoinError:
        if engine.path is None:
            raise
        return open_engine(engine.path)
    return nullcontext(engine)


def _is_placed(design: Design, placed: dict[TableName, Placement]) -> bool:
    placement = placed.get(design.source.name)
    return placement is not None and placement.layout.decomposition.parts == design.decomposition.parts


def _place(engine: Engine, design: Design) -> Placement:
    source = design.source
    layout = lay_out(design.decomposition, engine.catalog)
    if source.type != "table":
        kind = "view" if source.type == "view" else "virtual table"
        return Placement(layout, (blocking(kind, str(source.name), "is not an ordinary table"),))
    return place(engine.ddl, layout)
