"""What the catalog and the user allow."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import same_groups
from unjoin.discovery.ranked.judgement import Names
from unjoin.discovery.ranked.products import Product
from unjoin.discovery.relation import Relation
from unjoin.planning.choice.records import recorded_from_parents
from unjoin.planning.outline import Guidance
from unjoin.schema import Catalog, Table
from unjoin.text import listed
from unjoin.theory.dependencies import FD, MVD, Columns


@dataclass(frozen=True)
class Inseparable:
    """Columns that some one piece must hold whole."""

    columns: Names
    reason: str
    implied_by_factors: bool = False
    """A key: where it holds an MVD's left side, the factors' shares of it enforce it."""


@dataclass(frozen=True)
class Restrictions:
    traits: Traits
    guidance: Guidance
    keys: tuple[Columns, ...]
    """Those declared, the primary key first."""
    inseparable: tuple[Inseparable, ...]
    recorded: Names
    """Columns that keep what a parent table once said."""
    duplicates: int = 0
    """The rows that repeat another, and must be kept."""

    def needs(self, columns: Names) -> str | None:
        """Why some columns cannot be dropped."""
        needing = (needed for needed in self.inseparable if needed.columns & columns)
        return next((b.reason for b in needing if not (b.implied_by_factors and b.columns <= columns)), None)

    def without(self, columns: Names) -> "Restrictions":
        return replace(self, keys=tuple(filter(columns.isdisjoint, self.keys)))

    def rejected(self, relation: Relation, lhs: Names) -> Names:
        """The columns that the user says do not depend on a left side, under any of its names."""
        fds = (fd for fd in self.guidance.reject if isinstance(fd, FD) and equivalent(relation, lhs, fd.lhs))
        return frozenset(name for fd in fds for name in fd.rhs)

    def rejects_product(self, relation: Relation, product: Product) -> bool:
        return any(isinstance(mvd, MVD) and equivalent(relation, product.lhs, mvd.lhs) for mvd in self.guidance.reject)


def rules_for(table: Table, catalog: Catalog, guidance: Guidance, traits: Traits) -> Restrictions:
    together = (
        Inseparable(frozenset(names), f"{listed(names)} are to be kept together") for names in guidance.together
    )
    pinned = (
        Inseparable(frozenset(names), f"trigger {by} needs {listed(names)} together") for by, names in guidance.pinned
    )
    inseparable = (*together, *pinned, *_declared(table, catalog))
    return Restrictions(traits, guidance, table.keys, inseparable, recorded_from_parents(table, catalog))


def _declared(table: Table, catalog: Catalog) -> Iterator[Inseparable]:
    def needed_by(what: str, columns: Iterable[str]) -> Inseparable:
        names = tuple(columns)
        return Inseparable(frozenset(names), f"{what} needs {listed(names)} in one table")

    for child, reference in catalog.inbound(table.name):
        yield needed_by(f"a foreign key of {child.name}", reference.parent_columns)
    for key in table.keys:
        yield replace(needed_by("a declared key", key), implied_by_factors=True)
    for reference in table.foreign_keys:
        yield needed_by(f"the foreign key to {reference.parent}", reference.columns)
    for check in table.checks:
        if len(check.columns) > 1:
            yield needed_by("a CHECK constraint", check.columns)
    for index in table.indexes:
        if index.unique and (index.where or None in index.columns):
            yield needed_by(f"the unique index {index.name}", index.mentions)
    for column in table.columns:
        if column.generated:
            yield needed_by(f"the generated column {column.name}", (*column.inputs, column.name))


def equivalent(relation: Relation, ours: Names, theirs: Columns) -> bool:
    """Whether two left sides make the same groups."""
    is_here = set(theirs) <= set(relation.names)
    return is_here and same_groups(relation, relation.positions(ours), relation.positions(theirs))
