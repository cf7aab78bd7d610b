"""A piece while it is being divided, and what may leave it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import Evidence, fd_evidence
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.ranked.determinants import Determinants
from unjoin.discovery.ranked.judgement import Names
from unjoin.discovery.relation import Relation
from unjoin.planning.choice.rules import Inseparable, Restrictions
from unjoin.planning.outline import Piece, SetAside
from unjoin.schema import Role
from unjoin.text import listed
from unjoin.theory.dependencies import FD, Columns

REJECTED = "it was rejected"
DUPLICATES = "the table has duplicate rows, which this split cannot keep; --drop-duplicates gives them up"

_MOST_DOUBLED = 0.1
"""Of the rows. Where more differ only in their number, the table is narrow and each of them is an event of its own."""
_MOST_COMPARED_ROWS = 100_000
"""Beyond this it would slow planning to compare whole rows."""


@dataclass
class Remainder:
    """Taking an entity out leaves the rows as they are, so one relation serves while the columns dwindle."""

    relation: Relation
    """The piece's distinct rows."""
    rules: Restrictions
    role: Role
    key: Columns
    """Empty until one is known."""
    fixed: Names
    """Columns that neither leave nor identify anything, unless a dependency is forced."""
    references: list[Columns] = field(default_factory=list)
    """The keys on which other pieces join it."""
    shared: Names = frozenset()
    """Of a factor: the left side of its MVD."""
    set_aside: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: Names = field(init=False)

    def __post_init__(self) -> None:
        self.columns = frozenset(self.relation.names)

    @property
    def traits(self) -> Traits:
        return self.rules.traits

    @cached_property
    def search(self) -> Determinants:
        return Determinants(_without_double_entries(self.relation, self.traits), self.traits)

    def projection(self, columns: Names) -> Relation:
        return self.relation.project(self.relation.positions(columns))

    def piece(self, columns: Names, key: Columns) -> Piece:
        duplicates = self.rules.duplicates if self.role == Role.MAIN else 0
        return Piece(self.traits.ordered(columns), key, self.role, self.relation.rows + duplicates)

    def fd(self, lhs: Names, rhs: Names) -> FD:
        return FD(self.traits.ordered(lhs), self.traits.ordered(rhs))

    def evidence(self, lhs: Names, rhs: Names) -> Evidence:
        return fd_evidence(self.relation, self.relation.positions(lhs), self.relation.positions(rhs))

    def inseparable(self, *, forced: bool) -> Iterator[Inseparable]:
        """Those within the piece. A forced dependency may cut a new key, at the price of a natural join."""
        inseparable = list(self.rules.inseparable)
        if self.rules.duplicates or not forced:
            reason = "a new table needs {} together as its key" + (f", since {DUPLICATES}" if forced else "")
            inseparable.append(
                Inseparable(frozenset(self.key), reason.format(listed(self.key)), implied_by_factors=True)
            )
            inseparable.extend(Inseparable(frozenset(key), reason.format(listed(key))) for key in self.references)
        return (needed for needed in inseparable if needed.columns <= self.columns)

    def movable(self, lhs: Names, wanted: Names, *, forced: bool = False) -> Names:
        """What is left of some dependents once the rejected and the bound have been set aside."""
        moving = self.hold(lhs, wanted, self.rules.rejected(self.relation, lhs), REJECTED)
        inseparable = list(self.inseparable(forced=forced))
        while cut := next((b for b in inseparable if b.columns & moving and not b.columns <= lhs | moving), None):
            moving = self.hold(lhs, moving, cut.columns, cut.reason)
        return moving

    def hold(self, lhs: Names, moving: Names, staying: Names, reason: str) -> Names:
        if held := moving & staying:
            self.set_aside.append(SetAside(self.fd(lhs, held), self.evidence(lhs, held), reason, blocked=True))
        return moving - staying


def _without_double_entries(relation: Relation, traits: Traits) -> Relation:
    """The rows, less a few that only a surrogate tells from another. Those would bear out any dependency."""
    others = [column for column, name in enumerate(relation.names) if name not in traits.surrogates]
    if len(others) == len(relation.names) or relation.rows > _MOST_COMPARED_ROWS:
        return relation
    if isinstance(relation, MemoryRelation) and 0 < 1 - relation.distinct(others) / relation.rows <= _MOST_DOUBLED:
        return relation.take(relation.groups(others).first_rows)
    return relation
