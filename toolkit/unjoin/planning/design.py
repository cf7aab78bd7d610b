"""What the planner hands on: each table's decomposition, and the reasons for it. Its JSON has no data in it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from unjoin.changes.steps import Conversion, Extraction
from unjoin.checks import CheckResult
from unjoin.discovery.evidence import Evidence
from unjoin.documents import HIDDEN, fields
from unjoin.errors import UnjoinError
from unjoin.planning.outline import Piece, SetAside
from unjoin.planning.steering import OldName, Steering, TableSteering
from unjoin.schema import Decomposition, ForeignKey, Part, Role, Table, TableName
from unjoin.schema.lineage import Carried
from unjoin.theory.dependencies import Columns, Dependency, Redundancy
from unjoin.theory.forms import Form

UNREADABLE = "it cannot be read here"
"""Begins the reason for skipping a table, where the engine's own words follow."""


@dataclass(frozen=True)
class ExplainedSplit:
    """One split, explained."""

    dependency: Redundancy
    violates: Form
    """The lowest normal form that the dependency breaks."""
    evidence: Evidence | None
    """None where the table has no rows."""
    assumed: bool
    before: Piece
    after: tuple[Piece, ...]
    odd_cells: int = 0
    """The cells that the evidence takes to have their usual values."""

    def without_absent(self, decomposition: Decomposition) -> "ExplainedSplit":
        """With the rows that are built: an entity gets none for the source's rows that are NULL in all of it."""
        optional = [set(part.key) for part in decomposition.parts if part.optional]
        before, *after = (
            replace(piece, rows=piece.rows - (piece.role is Role.ENTITY and set(piece.key) in optional))
            for piece in (self.before, *self.after)
        )
        return replace(self, before=before, after=tuple(after))

    def to_document(self) -> dict[str, Any]:
        return fields(self) | {"dependency": str(self.dependency)}


@dataclass(frozen=True)
class Claim:
    """A dependency of the source, with the query that lists the rows which break it."""

    dependency: Dependency
    sql: str

    def to_document(self) -> dict[str, Any]:
        return {"dependency": str(self.dependency), "sql": self.sql}


@dataclass(frozen=True)
class ChildDesign:
    """A child table, and what becomes of it in turn."""

    extraction: Extraction
    owner: Columns
    """The columns that say whose its rows are."""
    design: "Design"


@dataclass(frozen=True)
class Reshaping:
    """How a table's cells are taken apart before what is left of it is split."""

    source: Table
    conversions: tuple[Conversion, ...] = ()
    key: Columns = ()
    """That by which other tables refer to a row."""
    branches: tuple[ChildDesign, ...] = ()


@dataclass(frozen=True)
class Design:
    """A table that is split, or whose cells are taken apart, or whose rows are numbered."""

    decomposition: Decomposition
    rows: int
    splits: tuple[ExplainedSplit, ...]
    set_aside: tuple[SetAside, ...] = ()
    relies_on: tuple[Dependency, ...] = ()
    """What must hold in the source for the parts to have their keys and to join to it."""
    unenforced: tuple[Claim, ...] = ()
    """Accepted dependencies that no key of the parts enforces."""
    refuses: tuple[str, ...] = ()
    """The writes that the source accepts and the parts will not, a sentence each."""
    losses: tuple[str, ...] = ()
    """What the lossy options drop, a sentence each."""
    notes: tuple[str, ...] = ()
    chosen: frozenset[str] = field(default=frozenset(), metadata=HIDDEN)
    """The names that the user gave."""
    reshaping: Reshaping | None = field(default=None, metadata=HIDDEN)
    odd: Mapping[str, int] = field(default_factory=dict, metadata=HIDDEN)
    """For each column, the cells that are not what their entity has."""
    irregular: Mapping[str, int] = field(default_factory=dict, metadata=HIDDEN)
    """For each of the table's own columns, the cells that do not come back once they are taken apart."""
    waiting: Columns = field(default=(), metadata=HIDDEN)
    """The columns that only a further plan can take apart, retype or move."""

    @property
    def source(self) -> Table:
        """What is split: the table itself, or what a reshaping leaves of it."""
        return self.decomposition.source

    @property
    def table(self) -> Table:
        """As the database has it."""
        return self.reshaping.source if self.reshaping else self.source

    @property
    def branches(self) -> tuple[ChildDesign, ...]:
        return self.reshaping.branches if self.reshaping else ()

    @property
    def all_notes(self) -> list[str]:
        """Its own and its children's, each once."""
        return list(dict.fromkeys(note for each in self.walk() for note in each.notes))

    def walk(self) -> Iterator["Design"]:
        """Itself and its children's, parents first."""
        yield self
        for branch in self.branches:
            yield from branch.design.walk()

    def mapped(self, change: Callable[["Design"], "Design"]) -> "Design":
        """With a change to each design, parents first."""
        design = change(self)
        if not design.reshaping:
            return design
        branches = tuple(replace(each, design=each.design.mapped(change)) for each in design.branches)
        return replace(design, reshaping=replace(design.reshaping, branches=branches))

    def explanation(self) -> dict[str, Any]:
        """The reasons, as fields of this table's entry in a plan's JSON."""
        return {name: value for name, value in fields(self).items() if name != "decomposition"} | {
            "splits": [step for each in self.walk() for step in each.splits],
            "notes": self.all_notes,
            "odd_cells": {**self.odd, **self.irregular},
            "relies_on": [str(dependency) for dependency in self.relies_on],
            "set_aside": _set_aside(self.set_aside),
        }


@dataclass(frozen=True)
class NewKey:
    columns: Columns
    is_primary: bool


@dataclass(frozen=True)
class NewLink:
    table: TableName
    columns: Columns
    parent: TableName
    parent_columns: Columns
    entity: TableName | None = None
    """The table that it will refer to, where the plan takes that out of `parent`."""
    entity_columns: Columns = ()
    """That table's names for `parent_columns`."""
    like: ForeignKey | None = None
    """The declared foreign key that it repeats, for the tables that the plan makes."""


@dataclass(frozen=True)
class Unsplit:
    """A table in which nothing calls for a split."""

    table: TableName
    rows: int
    key: Columns = ()
    """Its best key, declared or not."""
    set_aside: tuple[SetAside, ...] = ()
    notes: tuple[str, ...] = ()
    new_keys: tuple[NewKey, ...] = field(default=(), metadata=HIDDEN)

    def to_document(self) -> dict[str, Any]:
        return fields(self) | {"set_aside": _set_aside(self.set_aside)}


@dataclass(frozen=True)
class Skipped:
    """A table that is left as it is or, given a `change`, that goes without that one."""

    table: TableName
    reason: str
    objects: tuple[Carried, ...] = ()
    change: str | None = None
    offenders: CheckResult | None = field(default=None, metadata=HIDDEN)
    """What keeps a link from being made: the values that its parent lacks, or repeats."""


@dataclass(frozen=True)
class Designs:
    split: tuple[Design, ...]
    """In the order to build them: a part's `existing` table may be a part of an earlier design."""
    unsplit: tuple[Unsplit, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    named: tuple[TableName, ...] = ()
    """The tables that the user asked for by name."""
    form: Form = Form.FOURTH
    strict: bool = False
    steered_by: str = ""
    """The steering file that was read."""
    links: tuple[NewLink, ...] = ()
    old_name: OldName | None = None
    """The user's choice."""
    keys: Mapping[TableName, tuple[NewKey, ...]] = field(default_factory=dict)
    """Those that a table which is split, or that a link refers to, gains besides."""
    unmade: tuple[Skipped, ...] = ()
    decided: Mapping[TableName, TableSteering] = field(default_factory=dict)
    kinds: tuple[str, ...] = ()
    """Those of `key`, `link` and `index` that may be planned."""
    insisted: tuple[str, ...] = ()
    steering: Steering = field(default_factory=Steering)
    """All that the user has decided, from which the same designs would come again."""

    @property
    def rows(self) -> dict[TableName, int]:
        """Of each stored table that was looked at."""
        return {each.table: each.rows for each in self.unsplit} | {each.source.name: each.rows for each in self.split}

    @cached_property
    def levels(self) -> dict[TableName, tuple[Design, Design]]:
        """Each design by its name, a child's included, with that of the stored table that it comes from."""
        return {each.source.name: (each, root) for root in self.split for each in root.walk()}

    @cached_property
    def borrowers(self) -> dict[TableName, list[tuple[Table, Part]]]:
        """For each table that some designs refer to and do not build, their sources and parts."""
        found: dict[TableName, list[tuple[Table, Part]]] = {}
        for design in (each for root in self.split for each in root.walk()):
            for part in design.decomposition.parts:
                if part.existing:
                    found.setdefault(part.existing.table, []).append((design.source, part))
        return found

    def require_named(self) -> None:
        """A table that cannot be split is an error only for a user who asked for it by name."""
        for each in self.skipped:
            if each.table in self.named:
                raise UnjoinError(
                    f"{each.table} cannot be split: {each.reason}; remove what is in the way, or leave it out"
                )

    def without(self, table: TableName, reason: str) -> "Designs":
        """Skip a table after all. An entity that others were to share with it is built by the first of them."""
        dropped = next(design for design in self.split if design.source.name == table)
        own = (part for each in dropped.walk() for part in each.decomposition.parts)
        unbuilt = {TableName(part.table, table.schema) for part in own if not part.existing}

        def adopting(design: Design) -> Design:
            parts = design.decomposition.parts
            adopted = {part.existing.table for part in parts if part.existing} & unbuilt
            parts = tuple(replace(p, existing=None) if p.existing and p.existing.table in adopted else p for p in parts)
            unbuilt.difference_update(adopted)
            return replace(design, decomposition=replace(design.decomposition, parts=parts))

        kept = tuple(design.mapped(adopting) for design in self.split if design is not dropped)
        return replace(self, split=kept, skipped=(*self.skipped, Skipped(table, reason)))


def _set_aside(found: tuple[SetAside, ...]) -> list[dict[str, Any]]:
    return [fields(each) | {"dependency": str(each.dependency)} for each in found]
