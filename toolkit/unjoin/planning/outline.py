"""The chosen splits of one table, before its parts have names or a physical design."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unjoin.discovery.evidence import Evidence
from unjoin.discovery.relation import Relation
from unjoin.documents import HIDDEN
from unjoin.schema import Role
from unjoin.theory.dependencies import Columns, Redundancy


@dataclass(frozen=True)
class Guidance:
    """What the user has decided about one table, with its column names resolved."""

    assume: tuple[Redundancy, ...] = ()
    """Known to hold in the rows. They split whatever their evidence."""
    reject: tuple[Redundancy, ...] = ()
    together: tuple[Columns, ...] = ()
    """Column sets that some one part must hold whole."""
    pinned: tuple[tuple[str, Columns], ...] = ()
    """More such sets, each with the trigger that needs it."""
    use_mvds: bool = True
    use_jds: bool = False
    """Whether to split on the join dependencies that the search finds."""
    strict: bool = False
    exact: bool = False
    """Whether one odd cell refutes a dependency."""
    drop_surrogate: bool = False
    drop_duplicates: bool = False


@dataclass(frozen=True)
class Piece:
    columns: Columns
    key: Columns
    role: Role
    rows: int
    alternate_keys: tuple[Columns, ...] = ()
    """Other keys with evidence enough to enforce."""
    is_numbered: bool = field(default=False, metadata=HIDDEN)
    """An entity whose key is no fit thing to refer by: long text, a name with coordinates, or one that is misspelt."""
    odd: Columns = field(default=(), metadata=HIDDEN)
    witnesses: tuple[Columns, ...] = field(default=(), metadata=HIDDEN)
    """Both as in a `Part`."""


@dataclass(frozen=True)
class OutlineSplit:
    """One step: the distinct rows of `before` satisfy the dependency, so they are the join of `after`."""

    dependency: Redundancy
    evidence: Evidence
    before: Piece
    after: tuple[Piece, ...]
    assumed: bool = False


@dataclass(frozen=True)
class SetAside:
    """A dependency that holds and causes no split."""

    dependency: Redundancy
    evidence: Evidence
    reason: str
    """Plain words, with no values from the data."""
    blocked: bool = False
    """It is real, and only duplicate rows, a surrogate, a catalog object or the user's word stops the split."""


@dataclass(frozen=True)
class Outline:
    pieces: tuple[Piece, ...]
    """In the order of `Decomposition.parts`. Just one where nothing splits."""
    splits: tuple[OutlineSplit, ...]
    set_aside: tuple[SetAside, ...]
    dropped_columns: Columns = ()
    drops_duplicates: bool = False
    notes: tuple[str, ...] = ()
    odd: Mapping[str, int] = field(default_factory=dict)
    """For each column that has some, the cells that differ from what the pieces hold."""
    mended: Relation | None = field(default=None, compare=False)
    """The rows whose projections the pieces are, if some cells are odd."""

    @property
    def has_factors(self) -> bool:
        return any(piece.role == Role.FACTOR for piece in self.pieces)
