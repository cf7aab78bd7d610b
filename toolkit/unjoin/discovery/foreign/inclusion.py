"""Inclusion dependencies between tables, ranked as likely foreign keys.

Every column of small integers is included in some `id`, so inclusion alone proposes nothing: the names must agree,
or the values must be unlikely to fit by accident. Candidates come from indexes of the keys, never from all pairs of
columns, and each is then tested on all its values.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from unjoin.discovery.foreign import references
from unjoin.discovery.foreign.candidates import Candidate, chosen, displaces
from unjoin.discovery.foreign.doubts import Doubts
from unjoin.discovery.foreign.leads import (
    Lead,
    Match,
    is_named_as_key,
    is_referable,
    leads,
    name_leads,
    parent_keys,
    would_be_keys,
)
from unjoin.discovery.foreign.matching import matched
from unjoin.discovery.foreign.reasons import MOST_ABSENT, Reason, is_just_the_name
from unjoin.discovery.foreign.sides import Place, Reader, Side, Value
from unjoin.discovery.limits import Limits
from unjoin.discovery.loading import relation_of
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.errors import QueryError
from unjoin.runtime import progress
from unjoin.schema import Kind, Table, TableName
from unjoin.theory.dependencies import Columns, spell

_WITNESSES = 5
_KEPT_CELLS = 4_000_000
_CELL_BYTES = 400
"""Of room for each cell that is kept, so that they take about a tenth of it."""


@dataclass(frozen=True)
class Inclusion:
    """The values of some columns are those of a key. Rows with a NULL in them do not count, as in SQL."""

    table: TableName
    columns: Columns
    parent: TableName
    parent_columns: Columns
    score: float
    """From 0.5 to 1. It ranks proposals, and is not a probability."""
    reasons: tuple[str, ...]
    declared: bool
    values: int
    """The distinct values that refer to the parent."""
    coverage: float
    """The share of the parent's rows that are referred to."""
    orphan_rows: int
    """The rows whose value the parent lacks. The dependency is exact only where this is 0."""
    orphans: tuple[Mapping[str, Any], ...]
    doubt: str | None = field(default=None, kw_only=True)
    """Why it may be the wrong foreign key to declare. A plan declares only those that have none."""
    parent_repeats: int = field(default=0, kw_only=True)
    """The parent's rows that have the value of an earlier one. No foreign key can be declared unless this is 0."""
    has_stand_in: bool = field(default=False, kw_only=True)
    """Whether the orphans all have one value, such as 0, that seems to stand for none."""

    def __str__(self) -> str:
        return f"{self.table}({spell(self.columns)}) -> {self.parent}({spell(self.parent_columns)})"


def foreign_keys(
    engine: Engine,
    tables: Sequence[Table] | None = None,
    relations: Mapping[TableName, Relation] | None = None,
    limits: Limits | None = None,
) -> tuple[Inclusion, ...]:
    """The likely foreign keys from some tables, or all, to any table, best first and declared ones included.

    `relations` holds tables that are read already. Those that cannot be read are passed over.
    """
    search = ReferenceSearch(engine)
    asked = engine.catalog.select() if tables is None else tables
    with progress.task("Reading keys", len(asked)) as advance:
        for table in itertools.takewhile(lambda _: not (limits and limits.expired), asked):
            if relation := (relations or {}).get(table.name) or _readable(engine, table, table.column_names):
                search.add(table, relation)
            advance(1)
    return search.found(limits)


class ReferenceSearch:
    """`add` each table whose references are wanted, then ask what is `found`.

    It keeps the likeliest columns of small tables, and reads any other column again when a lead calls for it.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._added: set[TableName] = set()
        self._children: list[Side] = []
        self._derived: dict[TableName, list[Side]] = {}
        self._keys: list[Side] = []
        self._room = min(_KEPT_CELLS, engine.room // _CELL_BYTES)

    def add(self, table: Table, relation: Relation, *, is_last: bool = False) -> None:
        """No other table needs the last one's memory. It is kept whole if it is small, or else its likely columns."""
        cells = relation.rows * len(relation.names)
        is_kept = is_last and cells <= self._room
        self._room += cells * is_last
        self._children += self._columns(table, relation, is_kept=is_kept)

    def add_derived(self, table: Table, relation: Relation) -> None:
        """One that is yet to be made, and that nothing can refer to."""
        names = [name for name in relation.names if relation.rows and is_referable(table.column(name))]
        read = self._reader(table, relation, [name for name in names if is_named_as_key(table.column(name))])
        self._derived[table.name] = [Side.of(table, relation, (name,), read) for name in names]

    def found(self, limits: Limits | None = None) -> tuple[Inclusion, ...]:
        others = [table for table in self._engine.catalog.select() if table.name not in self._added]
        codes = {child.columns[0] for child in self._children if child.count and child.has_codes}
        with progress.task("Looking for foreign keys", len(others)) as advance:
            for table in itertools.takewhile(lambda _: not (limits and limits.expired), others):
                keyed = set(references.own_identifiers(table)).union(codes, *table.keys)
                wanted = keyed if table.primary_key else table.column_names
                if relation := _readable(self._engine, table, wanted):
                    self._columns(table, relation)
                advance(1)
            return _inclusions(self._engine, self._leads(self._keys))

    def found_in(
        self, entities: Sequence[tuple[Table, Table, str]], settled: Collection[Place]
    ) -> tuple[Inclusion, ...]:
        """The references to tables that are yet to be made, but for `settled` ones.

        Each table comes after the one that it is made from, and before the name that its key will have.
        """
        readers = {child.table.name: child.read for child in self._children}
        has_others = len(readers.keys() | self._derived.keys()) > 1
        keys = []
        for source, entity, name in entities:
            columns, read = entity.keys[0], readers.get(source.name)
            new_name = None if name == columns[0] else name
            # Its keys may have to be read again.
            is_wanted = has_others or _is_named_in(source, entity, new_name, settled)
            if read and is_wanted and all(map(is_referable, map(source.column, columns))):
                side = Side.of(entity, read(columns), columns, read)
                keys.append(replace(side, rows=side.count, is_primary=True, origin=source, new_name=new_name))
        found = self._leads(keys) if keys else ()
        return _inclusions(self._engine, (lead for lead in found if lead.child.place not in settled))

    def _leads(self, keys: Sequence[Side]) -> Iterator[Lead]:
        """A derived table may have the name of the one that it comes from, but not its columns."""
        yield from leads(self._children, keys)
        for name, own in self._derived.items():
            yield from leads(own, [key for key in keys if key.table.name != name])

    def _columns(self, table: Table, relation: Relation, *, is_kept: bool = False) -> list[Side]:
        """Take note of a table's keys, and return a side for each column that might refer to some key."""
        self._added.add(table.name)
        if not relation.rows:
            return []
        keys = parent_keys(table, relation)
        names = [name for name in relation.names if is_referable(table.column(name))]
        keyed = {name for key, is_primary in keys.items() if is_primary for name in key}
        likely = [name for name in names if name in keyed or is_named_as_key(table.column(name))]
        read = (lambda _: relation) if is_kept else self._reader(table, relation, likely)
        sides = {key: Side.of(table, relation, key, read) for key in dict.fromkeys([*zip(names), *keys])}
        named = list(would_be_keys(table, relation, sides))
        number = next((key for key in keys if sides[key].is_row_number), None)
        for key, is_primary in keys.items():
            contenders = tuple(each for each in named if each.columns != key == number)
            self._keys.append(replace(sides[key], is_primary=is_primary, contenders=contenders))
        spoilt = (each for each in named if each.repeats and each.is_nearly_unique)
        self._keys += (each for each in spoilt if references.is_own_id(each.entity, each.words))
        return [sides[name,] for name in names]

    def _reader(self, table: Table, relation: Relation, likely: Sequence[str]) -> Reader:
        engine, cells = self._engine, relation.rows * len(likely)
        positions = list(relation.positions(likely)) if cells <= self._room else []
        self._room -= relation.rows * len(positions)
        kept = relation.only(positions)
        return lambda columns: kept if {*columns} <= {*kept.names} else relation_of(engine, table, columns)


def _is_named_in(source: Table, entity: Table, new_name: str | None, settled: Collection[Place]) -> bool:
    """Whether a column that stays out of an entity, and refers to nothing yet, is named as a reference to it.

    If the entity has roles, any text or identifier may pick one of them.
    """
    words, key = references.column_words(source.column_names), entity.keys[0][0]
    called = references.singular_words(new_name) if new_name else words[key]
    noun = references.table_words(entity.name.name)
    names = {"".join(noun), *references.names_for(noun, called)}
    alike = (column.name for column in source.columns if column.kind is source.column(key).kind)
    unsettled = (name for name in alike if (source.name, frozenset([name])) not in settled)
    others = (words[name] for name in unsettled if name not in entity.column_names)
    is_text = source.column(key).kind is Kind.TEXT
    return any(
        (new_name and (is_text or references.is_identifier(own)))
        or any(ending in names for _, ending in references.endings(own))
        for own in others
    )


def _readable(engine: Engine, table: Table, wanted: Collection[str]) -> Relation | None:
    columns = [column.name for column in table.columns if column.name in wanted and is_referable(column)]
    if table.unreadable or not columns:
        return None
    try:
        return relation_of(engine, table, columns)
    except QueryError:
        return None


def _inclusions(engine: Engine, proposed: Iterable[Lead]) -> tuple[Inclusion, ...]:
    doubts = Doubts(engine)
    tested = [_unless_displaced(engine, each) for each in _tested(engine, proposed) if each.scores]
    displacing = {(each.child.place, each.key.place) for each in tested if each.row_number}
    tested = [each for each in tested if each.row_number or (each.child.place, each.key.place) not in displacing]
    found = (_described(each, doubts) for each in chosen(tested))
    return tuple(sorted(found, key=lambda each: (-each.score, str(each))))


def _tested(engine: Engine, proposed: Iterable[Lead]) -> Iterator[Candidate]:
    """Test the leads one parent at a time, so that only one key's values are Python objects at once."""
    by_key: dict[Side, dict[Side, dict[Reason, int]]] = defaultdict(lambda: defaultdict(dict))
    for lead in proposed:
        room = 1 / (1 - MOST_ABSENT) if is_just_the_name(lead.reason, lead.steps) else 1 + lead.reason.value.tolerance
        if 0 < lead.child.count <= lead.key.count * room + 1:
            own = by_key[lead.key][lead.child.as_numbers if lead.key.span else lead.child]
            own[lead.reason] = min(lead.steps, own.get(lead.reason, lead.steps))
    for key, children in by_key.items():
        present = set(key.values()[0])
        for child, reasons in children.items():
            if match := _match(engine, child, key, present):
                yield Candidate(child, key, match, reasons)


def _unless_displaced(engine: Engine, found: Candidate) -> Candidate:
    """A reference to a row number or, if another column of that table is the better match, to that column."""
    child, keys = found.child, () if found.is_declared else found.key.contenders
    others = (key for key in keys if key.place != child.place)
    named = (Lead(child, key, reason, steps) for key in others for reason, steps in name_leads(child, key).items())
    better = [other for other in _tested(engine, named) if displaces(other, found)]
    if not better:
        return found
    best = max(better, key=lambda other: other.score)
    best.row_number = found
    return best


def _match(engine: Engine, child: Side, key: Side, present: set[Value]) -> Match | None:
    """In memory where all the values of both ends are there, and otherwise by SQL."""
    if len(present) == key.count:
        values, rows = child.values()
        absent = [] if present.issuperset(values) else [i for i, value in enumerate(values) if value not in present]
        if len(absent) > MOST_ABSENT * child.count:
            return None
        if len(values) == child.count:
            lacking = (values[i] if len(child.columns) > 1 else (values[i],) for i in absent)
            orphans = heapq.nsmallest(_WITNESSES, lacking, key=str)
            return Match(int(rows.sum()), len(absent), int(rows[absent].sum()), orphans)
    return matched(engine, child, key, _WITNESSES)


def _described(found: Candidate, doubts: Doubts) -> Inclusion:
    child, key, match = found.child, found.key, found.match
    return Inclusion(
        child.table.name,
        child.columns,
        key.table.name,
        key.columns,
        score=found.score,
        reasons=tuple(dict.fromkeys(reason.value.wording for reason in found.scores)),
        declared=found.is_declared,
        values=found.values,
        coverage=found.coverage,
        orphan_rows=match.orphan_rows,
        orphans=tuple(dict(zip(child.columns, orphan, strict=True)) for orphan in match.orphans),
        doubt=None if found.is_declared else doubts.about(found),
        parent_repeats=key.repeats,
        has_stand_in=found.has_stand_in,
    )
