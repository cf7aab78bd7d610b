"""What a rule may look at: one table with its rows and its design, or all the audited tables without their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from unjoin.audit.remedies import Remedies
from unjoin.discovery.columns.missing import stand_ins
from unjoin.discovery.columns.traits import Traits, traits_of
from unjoin.discovery.columns.values import Values
from unjoin.discovery.foreign.undeclared import UndeclaredForeignKey
from unjoin.discovery.keys import LikelyKey, keys_to_declare
from unjoin.discovery.nested.found import FoundNest, found_in, is_among
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.planning.design import Design, Unsplit
from unjoin.schema import Table, TableName
from unjoin.theory import Request
from unjoin.theory.dependencies import FD, MVD, Columns, Dependency, Key

EXAMPLES = 4
"""Rows shown with one finding."""
FEW = 8
"""Rows below which a dependency or a pattern hardly ever shows."""


@dataclass(frozen=True, eq=False)
class Subject:
    table: Table
    relation: Relation
    design: Design | Unsplit | None
    """None where unjoin.toml keeps the planner away from it."""
    rejected: Sequence[Dependency]
    """What the user has said is not part of the design."""
    remedies: Remedies
    declined: Sequence[Request] = ()
    """The changes that the user has rejected."""

    @property
    def rows(self) -> int:
        return self.relation.rows

    @cached_property
    def values(self) -> Mapping[str, Values]:
        return {column.name: Values(column, self.relation) for column in self.table.columns}

    @cached_property
    def stand_ins(self) -> Mapping[str, list[str]]:
        return stand_ins(self.values.values())

    @cached_property
    def nests(self) -> Sequence[FoundNest]:
        return [found for found in found_in(self.table, self.relation) if not is_among(found.nest, self.declined)]

    @property
    def traits(self) -> Traits:
        return traits_of(self.relation, self.table)

    @property
    def can_declare_keys(self) -> bool:
        return self.remedies.engine.declares_keys and self.table.type == "table"

    @cached_property
    def keys_to_declare(self) -> tuple[LikelyKey, ...]:
        rejected = [{*key.columns} for key in self.rejected if isinstance(key, Key)]
        return keys_to_declare(self.remedies.catalog, self.table, self.relation, rejected)

    def is_rejected(self, dependency: FD | MVD) -> bool:
        return any(
            isinstance(other, FD | MVD)
            and (type(other), {*other.lhs}) == (type(dependency), {*dependency.lhs})
            and ({*other.columns} - {*other.lhs}) & {*dependency.columns}
            for other in self.rejected
        )

    def repeats(self, columns: Columns) -> int:
        """How many rows agree in these columns with an earlier row."""
        return self.rows - self.relation.count(columns)


@dataclass(frozen=True, eq=False)
class Survey:
    engine: Engine
    tables: Sequence[Table]
    """Those that could be read."""
    rows: Mapping[TableName, int]
    undeclared_references: Sequence[UndeclaredForeignKey]
    remedies: Remedies
