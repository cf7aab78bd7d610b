"""The operations of a migration, and the phases that they run in. The scheduler writes them and an engine renders them.

A statement that only moves rows is a syntax tree. Everything about the schema is a typed value.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from sqlglot import exp

from unjoin.schema import Check, Column, ForeignKey, Index, Table, TableName, Trigger, UniqueKey
from unjoin.theory.dependencies import Columns

Constraint = UniqueKey | ForeignKey | Check


@dataclass(frozen=True)
class Operation:
    comment: str = field(default="", kw_only=True)


# Checks


@dataclass(frozen=True)
class Expected:
    """What a script relies on in one table."""

    table: Table
    columns: Columns
    """Those that must be as they are here."""
    lost: Columns = ()
    """Those that the script drops, so that nothing else may depend on them."""
    is_replaced: bool = False
    """The script drops the table or builds it again, so it may have nothing that is not known here."""
    is_gone: bool = False
    """Afterwards no table has its name."""
    gains: tuple[Column | Constraint, ...] = field(default=(), kw_only=True)
    """The constraints and NOT NULLs that the migration adds. It must lack them, or a revert would take away its own."""
    leaves_view: bool = False
    """But a view with its columns has."""
    indexes: tuple[Index, ...] = field(default=(), kw_only=True)
    """Those that must be as they are here."""


@dataclass(frozen=True)
class Expect(Operation):
    """Refuse, saying what differs, unless the schema is one that the script was written for."""

    tables: tuple[Expected, ...]
    catalog: Mapping[TableName, Table]
    """The whole schema, as the script knows it."""
    remedy: str
    is_result: bool = False
    """It follows the script's work, and asks only that every object is there."""
    is_first: bool = False
    """No earlier script has checked this database, so the refusal names each column that differs."""
    split: tuple[TableName, ...] = ()
    """The tables whose values are about to be copied to others."""


@dataclass(frozen=True)
class Refuse(Operation):
    """Refuse if a query gives any row, or an IS test holds."""

    offenders: exp.Expr
    failure: str
    """The cause and the remedy."""
    catch_up: tuple[exp.Expr, ...] = ()
    """Statements that mend what following a write may have left undone."""
    waiver: str = ""
    """The command line's flag that leaves the check out."""


# Tables and rows


@dataclass(frozen=True)
class CreateTable(Operation):
    """With its constraints and comments, and without its indexes and triggers."""

    table: Table


@dataclass(frozen=True)
class CreateTemporary(Operation):
    table: exp.Table
    rows: exp.Expr


@dataclass(frozen=True)
class Drop(Operation):
    kind: str
    target: TableName | exp.Table
    """A tree for a temporary table."""
    if_exists: bool = False
    owner: TableName | None = None
    """A trigger's table."""


@dataclass(frozen=True)
class Fill(Operation):
    table: Table
    rows: exp.Select
    """Each item is named as the column that it fills."""
    origin: Table | None = None
    """The table whose place it takes, as it stands in the database that was planned on."""


@dataclass(frozen=True)
class Run(Operation):
    statement: exp.Expr | str


@dataclass(frozen=True)
class InBatches(Operation):
    """Fill the new tables from each stretch of a source in turn. A second run goes on where the first ended."""

    table: TableName
    values: Mapping[str, exp.Expr] = field(default_factory=dict)
    """If given, set these columns of the source instead, which the table's own triggers do not notice."""


@dataclass(frozen=True)
class CreateIndex(Operation):
    table: Table
    index: Index
    concurrently: bool = False


@dataclass(frozen=True)
class CreateTrigger(Operation):
    trigger: Trigger


@dataclass(frozen=True)
class CreateView(Operation):
    view: Table
    rows: exp.Expr | None = None
    """None for a view of the user's, which has its own text."""


# Following


@dataclass(frozen=True)
class Reach:
    """What a direct write to a new table means for the old ones. The statements read the rows OLD and NEW."""

    table: Table
    source: TableName
    columns: Columns
    """Those that the migration gave it."""
    is_used: exp.Expr
    """That an old row has the row OLD."""
    insert: tuple[exp.Expr, ...] = ()
    update: tuple[exp.Expr, ...] = ()
    delete: tuple[exp.Expr, ...] | None = None
    """None where a row that is used cannot be deleted."""
    is_unreached: exp.Expr | None = None
    """That an old row still differs from NEW, as it does when the key has changed or a trigger has vetoed a write."""
    is_closed: bool = False
    """Every direct write to it is refused."""


@dataclass(frozen=True)
class Follow(Operation):
    """Keep the new tables following an old one. The statements read the rows OLD and NEW, and none can fail."""

    source: Table
    is_changed: exp.Expr
    """That an update has touched what the new tables hold."""
    is_held: Callable[[str], exp.Expr]
    """That the new tables already have the old row of some alias, such as NEW."""
    add: tuple[exp.Expr, ...]
    remove: tuple[exp.Expr, ...]
    clear: tuple[exp.Expr, ...]
    """For TRUNCATE."""
    lookup: exp.Select | None
    """The moved columns of the row NEW, found by those that stay. No row if it refers to an entity that is missing."""
    sources_of_lookup: tuple[exp.Select, ...] = ()
    """Each row of a new table that the row NEW has its values from."""
    to_entities: int | None = None
    """How many of `add` write the tables that the row refers to, if the later ones write tables that refer to it."""


@dataclass(frozen=True)
class Proof:
    """A proof that is kept in the database for as long as a trial, to be run beside an application."""

    source: TableName
    unproved: exp.Select
    failure: str
    fill: Callable[[Callable[[str], exp.Expr]], Iterable[exp.Expr]]
    """The statements that add what the new tables lack, given a condition for some of the source's rows."""
    mend: Callable[[Callable[[str], exp.Expr] | None], Iterable[exp.Expr]]
    """Those that then correct them, for all the source's rows or at least for some."""
    is_repeated: bool = False
    """It must hold again once the others have caught up, since they write some of its tables."""
    is_stepwise: bool = False
    """`mend` alone serves, for just the unproved rows. Each step commits, or its locks would cause misses."""
    extracted: tuple[TableName, ...] = ()
    """The tables for which `fill` makes no row twice, so that it can meet only those that a trigger has added."""


@dataclass(frozen=True)
class Prove(Operation):
    """Run the trial's proofs."""

    is_locked: bool = False
    """It is part of a transaction."""


@dataclass(frozen=True)
class Trial(Operation):
    """Begin the time between `apply` and `finish`: keep old and new tables together."""

    follows: tuple[Follow, ...]
    reaches: tuple[Reach, ...]
    watched: tuple[TableName, ...]
    """Every table that the proof reads."""
    proofs: tuple[Proof, ...] = ()


@dataclass(frozen=True)
class EndTrial(Operation):
    trial: Trial


@dataclass(frozen=True)
class Mark(Operation):
    """Create the work table or, given a state, have it show that the migration has got so far."""

    state: str = ""


@dataclass(frozen=True)
class Unmark(Operation):
    if_exists: bool = False


# On an engine that alters tables in place


@dataclass(frozen=True)
class ShareAccess(Operation):
    """Give a new table or view the owner of some old tables, and the privileges that they all grant when this runs."""

    target: TableName
    sources: tuple[TableName, ...]
    visible: exp.Expr | None = None
    """That a row is in a row of an old table that the reader may see."""
    columns: Columns = ()
    """If given, only the privileges on these columns are added, and nothing else changes."""
    is_private: bool = False
    """It gets only the owner."""
    has_old_columns: bool = True
    """If not, it gets no privilege on a column, even where one has the name of an old one."""


@dataclass(frozen=True)
class AddColumns(Operation):
    """Without their NOT NULL."""

    table: Table
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class DropColumns(Operation):
    table: TableName
    columns: Columns
    if_exists: bool = False


@dataclass(frozen=True)
class Assign(Operation):
    """Until the trial ends, give every row that is written these values, once the new tables have followed it."""

    table: TableName
    follow: Follow
    values: Mapping[str, exp.Expr]
    unproved: exp.Select
    """The table's proof from now on."""


@dataclass(frozen=True)
class Restore(Operation):
    """Fill the columns that were added again and put all in order, in one write that fires none of its triggers."""

    table: TableName
    columns: Columns
    """In their old order."""
    rows: exp.Select
    """Each row's id, as `unjoin place`, and then the values, each named as the column that it fills."""
    leaving: Columns
    """The columns that are dropped afterwards, and so need no place in the order."""


@dataclass(frozen=True)
class DetachSequences(Operation):
    """Keep the sequences of some columns that are about to go or, with `is_undone`, give them back."""

    table: TableName
    columns: tuple[Column, ...]
    is_undone: bool = False


@dataclass(frozen=True)
class SetNotNull(Operation):
    table: TableName
    columns: tuple[Column, ...]
    is_set: bool = True


@dataclass(frozen=True)
class AddConstraint(Operation):
    table: Table
    constraint: Constraint
    is_deferred: bool = False
    """Reads no row: a key takes over the index of its name, and any other holds only for new rows until validated."""


@dataclass(frozen=True)
class Validate(Operation):
    table: TableName
    constraint: str


@dataclass(frozen=True)
class DropConstraint(Operation):
    table: TableName
    constraint: str


@dataclass(frozen=True)
class Rename(Operation):
    kind: str
    name: TableName
    to: str


@dataclass(frozen=True)
class RenameColumn(Operation):
    table: TableName
    name: str
    to: str


@dataclass(frozen=True)
class Rebind(Operation):
    """Have the views that read some columns of one relation read another, which has those columns too."""

    old: TableName
    new: TableName
    columns: Columns = ()
    """Empty for every view that reads it."""


@dataclass(frozen=True)
class Switch(Operation):
    """Prove without a lock, take the locks, prove again for the rows written meanwhile, and then change the schema."""

    suspects: Mapping[TableName, exp.Expr]
    """For each source, the condition for the rows of its proof that a write may have changed."""
    locked: tuple[TableName, ...]
    operations: tuple[Operation, ...]


class PhaseSign(Enum):
    """What the schema shows when a phase is done."""

    BEGUN = auto()
    ON_TRIAL = auto()
    """Begun, and no column has been dropped."""
    SWITCHED = auto()
    UNSWITCHED = auto()
    HAS_CONSTRAINT = auto()
    HAS_COLUMN = auto()


@dataclass(frozen=True)
class Done:
    sign: PhaseSign
    table: TableName | None = None
    name: str = ""


@dataclass(frozen=True)
class Phase(Operation):
    """Operations that are left out if the schema shows that they are done."""

    operations: tuple[Operation, ...]
    locked: tuple[TableName, ...] = ()
    """The tables on which it takes a lock that keeps an application waiting. If it has any, it is one transaction."""
    unless: Done | None = None
