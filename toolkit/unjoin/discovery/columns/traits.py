"""What each column is, apart from its dependencies: constant, copied, computed, a measurement, an identifier."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from weakref import WeakKeyDictionary

from unjoin.discovery.columns import formulas
from unjoin.discovery.columns.formulas import LikelyFormula
from unjoin.discovery.columns.shapes import (
    NUMERIC,
    Shape,
    coordinates,
    identifies,
    is_calendar,
    is_name,
    is_part_of_name,
    named_identifier,
    shape_of,
    stem,
)
from unjoin.discovery.relation import Relation
from unjoin.discovery.scatter import spread
from unjoin.schema import Table
from unjoin.schema.tables import ROW_NUMBER
from unjoin.text.words import words

_SAMPLED_ROWS = 128
_SPARSE = 0.9
"""Of the rows, that are NULL in a sparse column."""


@dataclass(frozen=True)
class Traits:
    """Columns go by name here, so that a table's traits serve its projections too."""

    shapes: Mapping[str, Shape]
    """Of every column, in the table's order."""
    constant: frozenset[str]
    """One value, not NULL, in two rows or more."""
    empty: frozenset[str]
    """NULL in every row."""
    nullable: frozenset[str]
    """NULL in some row."""
    sparse: frozenset[str]
    """One value beside NULL, or NULL in nearly every row. Rows that agree in such a column prove nothing."""
    copies: Mapping[str, str]
    """Each column that is identical to an earlier one in every row, and that one."""
    lookalikes: tuple[tuple[str, str], ...]
    """The pairs of columns that are equal in most rows or in all."""
    computed: Mapping[str, LikelyFormula]
    declared: frozenset[str]
    """In a declared primary or foreign key."""
    foreign_keys: tuple[frozenset[str], ...]
    referring: frozenset[str]
    """In a declared foreign key, and in no declared key of the table's own."""
    surrogates: frozenset[str]
    """Unique, and with no meaning but to number the rows."""
    ordering: frozenset[str]
    """It only keeps the items of a list or map in order, and so says nothing of them even where that never varies."""

    own: frozenset[str]
    """Named as the identifier of what the table is named for, as `customer_id` is in `customers`."""

    @cached_property
    def position(self) -> Mapping[str, int]:
        return {name: i for i, name in enumerate(self.shapes)}

    def ordered(self, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(names, key=self.position.__getitem__))

    @cached_property
    def twins(self) -> Mapping[str, frozenset[str]]:
        """Each column's lookalikes."""
        twins: dict[str, set[str]] = {name: set() for name in self.shapes}
        for one, other in self.lookalikes:
            twins[one].add(other)
            twins[other].add(one)
        return {name: frozenset(own) for name, own in twins.items()}

    def outranks(self, one: str, other: str) -> bool:
        """Whether a column is the likelier key by more than its position."""
        return self.rank(one)[:-1] < self.rank(other)[:-1]

    def is_identifier(self, name: str) -> bool:
        """Whether the catalog or the column's name says so."""
        return name in self.declared or named_identifier(name)

    def is_named_for(self, name: str, key: str) -> bool:
        """As `customer_name` is for `customer_id`."""
        subject = stem(key)
        return bool(subject) and words(name)[: len(subject)] == subject

    def after(self, name: str) -> str | None:
        """The next column of the table."""
        return next(islice(self.shapes, self.position[name] + 1, None), None)

    def adjoins(self, name: str, columns: Collection[str]) -> bool:
        """Whether only constants stand between a column and one of some others. Files keep an entity's together."""
        loud = [each for each in self.shapes if each not in self.constant and each not in self.empty]
        return any(name in pair and not {*pair}.isdisjoint(columns) for pair in pairwise(loud))

    def place(self, names: frozenset[str]) -> frozenset[str]:
        """The two coordinates, if the columns are a name with its coordinates. Together those identify a place."""
        own = names.intersection(self._coordinates)
        is_place = len(own) == 2 and len(names) == 3 and self.shapes[min(names - own)] in (Shape.LABEL, Shape.CODE)
        return own if is_place else frozenset()

    def places(self, among: frozenset[str]) -> list[frozenset[str]]:
        """The names with coordinates among some columns. A name must say that it is one."""
        named = (frozenset([name, *self._coordinates]) for name in self.ordered(among) if is_name(name))
        return [names for names in named if names <= among and self.place(names)]

    @cached_property
    def _coordinates(self) -> tuple[str, ...]:
        return coordinates(list(self.shapes))

    def unfit_for_key(self, name: str, *, alone: bool = True) -> str | None:
        """Why a column cannot identify an entity, alone or with others."""
        shape = self.shapes[name]
        if name in self.ordering:
            return "only keeps the rows in their order"
        if name in self.declared:
            return None
        if name in self.computed and not named_identifier(name):
            return "is computed from other columns"
        if shape == Shape.MEASUREMENT:
            return "is a measurement, not an identifier"
        if shape in (Shape.PROSE, Shape.NESTED):
            return "is long text or a list, not an identifier"
        if shape == Shape.FLAG and not named_identifier(name):
            return "is a flag, not an identifier"
        if shape == Shape.MOMENT and alone:
            return "is a date or time, not an identifier"
        if alone and is_part_of_name(name):
            return "is only a part of a person's name"
        return None

    def rank(self, name: str) -> tuple[int, ...]:
        """Sorts columns that could each be the key, the best first."""
        return self._ranks[name]

    @cached_property
    def _ranks(self) -> Mapping[str, tuple[int, ...]]:
        return {name: self._rank(name) for name in self.shapes}

    def _rank(self, name: str) -> tuple[int, ...]:
        identifier = self.is_identifier(name)
        return (
            name not in self.declared,
            self.unfit_for_key(name, alone=False) is not None,
            not identifier,
            name in self.nullable and not identifier,
            0 if identifier else self.shapes[name],
            self.position[name],
        )


_known: WeakKeyDictionary[Relation, tuple[Table, Traits]] = WeakKeyDictionary()


def traits_of(relation: Relation, table: Table) -> Traits:
    """The traits of a whole table's columns. They are worked out once for each relation."""
    if relation not in _known or _known[relation][0] is not table:
        _known[relation] = table, _traits(relation, table)
    return _known[relation][1]


def _traits(relation: Relation, table: Table) -> Traits:
    names = relation.names
    shapes = {column.name: shape_of(column, table.column(column.name).kind) for column in relation.profiles}
    nullable = frozenset(column.name for column in relation.profiles if column.has_nulls)
    held = relation.held
    rows = spread(held.rows, _SAMPLED_ROWS)
    sample = {
        i: column.dictionary.values(held.codes[i][rows])
        for i, column in enumerate(held.columns)
        if relation.counts[i] > 1
    }
    single = frozenset(name for i, name in enumerate(names) if relation.rows > 1 and i not in sample)
    alike = list(formulas.lookalikes(relation, sample))
    copies = {names[later]: names[first] for first, later, identical in reversed(alike) if identical}
    original = {i: values for i, values in sample.items() if names[i] not in copies}
    quantities = {
        i: values for i, values in original.items() if shapes[names[i]] in NUMERIC and not named_identifier(names[i])
    }
    likeliest = sorted(quantities, key=lambda i: (not is_calendar(names[i]), shapes[names[i]] != Shape.COUNTER))
    originals_first = {i: quantities[i] for i in likeliest}
    computed = [*formulas.calculations(held, originals_first), *formulas.concatenations(held, original)]
    keys = [key.columns for key in (table.primary_key, *table.foreign_keys) if key and key.columns != (ROW_NUMBER,)]
    return Traits(
        shapes=shapes,
        constant=single - nullable,
        empty=single & nullable,
        nullable=nullable,
        sparse=frozenset(
            name
            for i, name in enumerate(names)
            if name in nullable and (relation.counts[i] == 2 or relation.null_rows([i]) > _SPARSE * relation.rows)
        ),
        copies={name: copies[name] for name in names if name in copies},
        lookalikes=tuple((names[first], names[later]) for first, later, _ in alike),
        computed={names[column]: formula for column, formula in computed},
        declared=frozenset(name for key in keys for name in key),
        foreign_keys=tuple(frozenset(key.columns) for key in table.foreign_keys),
        referring=frozenset(name for key in table.foreign_keys for name in key.columns).difference(*table.keys),
        surrogates=frozenset(names[i] for i in sample if _is_surrogate(relation, table, i, shapes[names[i]])),
        own=frozenset(name for name in names if identifies(name, table.name.name)),
        ordering=frozenset(table.item_order),
    )


def _is_surrogate(relation: Relation, table: Table, column: int, shape: Shape) -> bool:
    name = relation.names[column]
    if relation.counts[column] < relation.rows or relation.profiles[column].has_nulls:
        return False
    if any(name in key.columns for key in table.foreign_keys):
        return False
    return shape <= (Shape.NUMBER if named_identifier(name) or (name,) in table.keys else Shape.COUNTER)
