"""The chosen splits of one table, before its parts have names or a physical design."""

from dataclasses import dataclass

from unjoin.discovery.evidence import Evidence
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
    is_numbered: bool = False
    """An entity whose key is no fit thing to refer by: long text, or a name with coordinates."""


@dataclass(frozen=True)
class Split:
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
    splits: tuple[Split, ...]
    set_aside: tuple[SetAside, ...]
    dropped_columns: Columns = ()
    drops_duplicates: bool = False
    notes: tuple[str, ...] = ()

    @property
    def has_factors(self) -> bool:
        return any(piece.role == Role.FACTOR for piece in self.pieces)
