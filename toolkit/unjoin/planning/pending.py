"""The user's decisions about a table, handed to it and to the tables that are derived from it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from unjoin.discovery.nested import nests_of
from unjoin.discovery.relation import Relation
from unjoin.planning.guidance import spelled
from unjoin.planning.steering import Naming, TableSteering
from unjoin.schema import Table
from unjoin.theory.dependencies import Columns
from unjoin.theory.requests import DROP_INDEX

_COLUMNS_OF: dict[str, Callable[[Any], Columns]] = {
    **dict.fromkeys(("assume", "reject"), lambda dependency: dependency.columns),
    **dict.fromkeys(("asked", "declined"), lambda request: () if request.kind == DROP_INDEX else request.columns),
    "together": lambda columns: columns,
    "lookups": lambda column: (column,),
}
"""The fields of a `TableSteering` that speak of columns."""


def _has(table: Table, columns: Iterable[str]) -> bool:
    return {name.casefold() for name in table.column_names}.issuperset(map(str.casefold, columns))


@dataclass
class Pending:
    """Each decision goes to the first table that has its columns, since an object's members have names too."""

    left: TableSteering

    def take(self, table: Table) -> TableSteering:
        """Those about a table, spelled as it spells its columns."""
        taken: dict[str, Any] = {}
        rest: dict[str, Any] = {}
        for name, columns in _COLUMNS_OF.items():
            taken[name] = tuple(each for each in getattr(self.left, name) if _has(table, columns(each)))
            rest[name] = tuple(each for each in getattr(self.left, name) if each not in taken[name])
        labels = tuple(each for each in self.left.labels if _has(table, each[1].columns))
        own, self.left = replace(self.left, **taken, labels=labels), replace(self.left, **rest)
        return spelled(table, own)

    def name_of(self, kind: str, columns: Columns, proposed: str) -> str | None:
        """The user's name for a child table, given by its change, by some of its columns, or by the proposed name."""
        own = set(map(str.casefold, columns))

        def is_meant(named: Columns) -> bool:
            return named == (proposed,) or own.issuperset(map(str.casefold, named))

        labels = (name for name, each in self.left.labels if each.kind == kind and is_meant(each.columns))
        names = [naming for naming in self.left.names if is_meant(naming.columns)]
        self.left = replace(self.left, names=tuple(naming for naming in self.left.names if naming not in names))
        return next(reversed([*labels, *(naming.name for naming in names)]), None)

    def names(self, tables: Sequence[Table]) -> list[tuple[Naming, ...]]:
        """For each table, those of its parts. The first gets the ones that name no columns."""
        homes = [next((i for i, t in enumerate(tables) if _has(t, each.columns)), 0) for each in self.left.names]
        pairs = list(zip(self.left.names, homes, strict=True))
        return [tuple(naming for naming, home in pairs if home == place) for place in range(len(tables))]

    def require_taken(self, table: Table, relation: Relation, undone: Collection[str]) -> None:
        """Refuse a column that no table has, unless it may be inside a cell that this plan leaves whole."""
        is_left = any(getattr(self.left, name) for name in _COLUMNS_OF)
        if is_left and all(nest.columns[0] in undone for nest in nests_of(table, relation)):
            spelled(table, self.left)
