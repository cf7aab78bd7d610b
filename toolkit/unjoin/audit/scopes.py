"""What a rule may look at: one table with its rows and its design, or all the audited tables without their rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from unjoin.audit.missing import stand_ins
from unjoin.audit.remedies import Remedies
from unjoin.audit.values import Values
from unjoin.discovery.columns.traits import Traits, traits_of
from unjoin.discovery.foreign.inclusion import Inclusion
from unjoin.discovery.ranked.identifiers import alternate_keys, supported_key
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.planning.design import Design, Unsplit
from unjoin.schema import Table, TableName
from unjoin.theory.dependencies import FD, MVD, Columns, Dependency

EXAMPLES = 4
"""Rows shown with one finding."""
LARGE = 1000
"""Rows from which the speed of a table is worth a warning."""
TELLING = 30
"""Rows from which a pattern in all of them says something about the design."""
_LONGEST_CODE = 24


@dataclass(frozen=True, eq=False)
class Subject:
    table: Table
    relation: Relation
    design: Design | Unsplit | None
    """None where unjoin.toml keeps the planner away from it."""
    rejected: Sequence[Dependency]
    """What the user has said is not part of the design."""
    remedies: Remedies

    @property
    def rows(self) -> int:
        return self.relation.rows

    @cached_property
    def values(self) -> Mapping[str, Values]:
        return {column.name: Values(column, self.relation, i) for i, column in enumerate(self.table.columns)}

    @cached_property
    def stand_ins(self) -> Mapping[str, list[str]]:
        return stand_ins(self.values.values())

    @property
    def traits(self) -> Traits:
        return traits_of(self.relation, self.table)

    @property
    def can_declare_keys(self) -> bool:
        return self.remedies.engine.declares_keys and self.table.type == "table"

    @cached_property
    def likely_keys(self) -> tuple[Columns, ...]:
        """The declared primary key and the keys with evidence, best first."""
        if self.rows < 2:
            return ()
        relation, traits, table = self.relation, self.traits, self.table
        columns = frozenset(table.column_names)
        references = frozenset(name for key in table.foreign_keys for name in key.columns)
        key = table.primary_key.columns if table.primary_key else supported_key(relation, traits, columns, references)
        keys = [key, *alternate_keys(relation, traits, key, columns)]
        if self.rows >= TELLING and all({*known} <= traits.surrogates for known in (key, *table.keys)):
            natural = supported_key(relation, traits, columns - traits.surrogates, references)
            if len(natural) != 1 or not self._is_payload(natural[0]):
                keys.append(natural)
        return tuple(dict.fromkeys(filter(None, keys)))

    def _is_payload(self, name: str) -> bool:
        """Hashes and tokens are unique without identifying anything."""
        texts = self.values[name].texts
        return not self.traits.is_identifier(name) and any(len(text) > _LONGEST_CODE for text in texts)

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
    undeclared_references: Sequence[Inclusion]
    remedies: Remedies
