"""Which entities of a plan are the same one, in several roles or tables. docs/planner.md gives the rule."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from unjoin.changes.split.usual import usual_source
from unjoin.discovery.relation import Relation
from unjoin.discovery.sameness import (
    Agreement,
    Fingerprints,
    agreement,
    is_convincing,
    is_one_type,
    paired,
    paired_by_name,
    terms,
)
from unjoin.engines import Engine
from unjoin.engines.ddl import Ddl, ddl_for
from unjoin.errors import UnjoinError
from unjoin.schema import Decomposition, Part, Role, Table, TableName
from unjoin.text import counted, listed
from unjoin.text.words import KEY_WORDS, singular
from unjoin.theory.dependencies import Columns

_MOST_FINGERPRINTED = 2_000
"""Rows. Small entities often have the same columns, and a query for each pair would take quadratic time."""

Place = tuple[TableName, str]
"""A source, and the name of one of its parts."""


@dataclass(frozen=True)
class RoleMember:
    source: Table
    part: Part
    slots: Mapping[str, str]
    """For each of its columns, that of its group's first member."""

    @property
    def place(self) -> Place:
        return self.source.name, self.part.name

    def columns(self, slots: Iterable[str]) -> Columns | None:
        """Its own for some of the first member's, if it has them all."""
        own = {slot: name for name, slot in self.slots.items()}
        found = tuple(own.get(slot, "") for slot in slots)
        return found if set(found) <= self.slots.keys() else None


@dataclass(frozen=True, eq=False)
class RoleGroup:
    """Parts that are to have one table. Each has some of the columns of every member before it."""

    members: tuple[RoleMember, ...]
    rows: int
    fingerprints: Fingerprints | None
    name: str | None
    """The user's."""

    @property
    def first(self) -> Part:
        return self.members[0].part

    @property
    def is_enforceable(self) -> bool:
        return all(member.part.enforceable for member in self.members)


@dataclass
class Roles:
    """Let it `meet` each table while the rows are at hand, then ask for the `groups`."""

    engine: Engine
    prove: bool
    """Without it, small entities are compared by their fingerprints alone."""
    notes: dict[TableName, list[str]] = field(default_factory=dict)
    """Why parts that look like roles stay apart."""
    _fingerprints: dict[tuple[TableName, Columns], Fingerprints] = field(default_factory=dict)
    _counts: dict[TableName, dict[str, int]] = field(default_factory=dict)
    _parts: dict[Place, Part] = field(default_factory=dict)
    _groups: dict[Place, RoleGroup] = field(default_factory=dict)
    _decompositions: dict[TableName, Decomposition] = field(default_factory=dict)
    _takes_narrow: bool = True
    _counterparts: dict[TableName, list[Columns]] = field(default_factory=dict)
    """Lookups that are one column of an entity in several roles."""

    def with_counterparts(self, decomposition: Decomposition, relation: Relation, lookups: Columns) -> Columns:
        """Some columns that are to be lookups, and the same columns in their entities' other roles.

        These share one lookup, since roles that referred to different tables could not be one table.
        """
        found = self._counterparts[decomposition.source.name] = []
        if any(name in part.columns and name not in part.key for part in _entities(decomposition) for name in lookups):
            (trial := Roles(self.engine, prove=False)).meet(decomposition, relation)
            for group in trial.groups([decomposition], {}):
                slots = (slot for slot in group.first.columns if slot not in group.first.key)
                alike = (tuple(name for m in group.members for name in m.columns([slot]) or ()) for slot in slots)
                found += (names for names in alike if not set(names).isdisjoint(lookups))
        return tuple(dict.fromkeys(chain(lookups, *found)))

    def meet(self, decomposition: Decomposition, relation: Relation) -> None:
        name, entities = decomposition.source.name, list(_entities(decomposition))
        self._counts[name] = {column: relation.count([column]) for part in entities for column in part.columns}
        for part in (part for part in entities if 0 < part.rows <= _MOST_FINGERPRINTED):
            self._fingerprints[name, part.columns] = Fingerprints.of(relation, part.key, part.columns)

    def groups(
        self, decompositions: Sequence[Decomposition], names: Mapping[Place, str], *, narrow: bool = True
    ) -> list[RoleGroup]:
        """Those of two parts or more. What an entity refers to is settled before the entity itself.

        Without `narrow`, no member has fewer columns than another.
        """
        self._groups, self.notes, self._takes_narrow = {}, {}, narrow
        self._parts = {(each.source.name, part.name): part for each in decompositions for part in each.parts}
        self._decompositions = {each.source.name: each for each in decompositions}
        depths: dict[Place, int] = {}
        nominees: dict[object, list[Place]] = defaultdict(list)
        for decomposition in decompositions:
            source = decomposition.source
            for part in reversed(decomposition.parts):
                depths[source.name, part.name] = max((depths[source.name, r] + 1 for r in part.references), default=0)
            for part in _entities(decomposition):
                member = RoleMember(source, part, {name: name for name in part.columns})
                prints = self._fingerprints.get((source.name, part.columns))
                self._groups[member.place] = RoleGroup((member,), part.rows, prints, names.get(member.place))
                for clue in _clues(self._groups[member.place]):
                    nominees[clue].append(member.place)
        for place in sorted(self._groups, key=lambda p: (depths[p], -len(self._groups[p].first.columns))):
            if (group := self._groups[place]).members[0].place == place:
                others = (p for clue in _clues(group) for p in nominees[clue] if depths[p] <= depths[place])
                self._gather(group, dict.fromkeys(self._groups[p] for p in others))
        return [group for group in dict.fromkeys(self._groups.values()) if len(group.members) > 1]

    def _gather(self, alone: RoleGroup, others: Iterable[RoleGroup]) -> None:
        group, below = alone, self._below(alone)
        for other in (other for other in others if other is not alone and other not in below):
            group = self._joined(group, other) or group
        if group is not alone and (
            group.fingerprints is None or not self.prove or not self._agreement(group).conflicts
        ):
            self._groups |= dict.fromkeys((member.place for member in group.members), group)
        elif group is not alone and group.first.is_lookup:
            raise UnjoinError(f"{group.name} cannot hold values that its key would not tell apart; give each a name")

    def _below(self, group: RoleGroup) -> set[RoleGroup]:
        source = group.members[0].source.name
        parents = {self._groups[source, name] for name in group.first.references if (source, name) in self._groups}
        return parents.union(*map(self._below, parents))

    def _joined(self, group: RoleGroup, other: RoleGroup) -> RoleGroup | None:
        ours, theirs = group.members[0], other.members[0]
        is_asked = group.name is not None and group.name == other.name
        is_asked |= not (group.name and other.name) and self._are_counterparts(ours, theirs)
        if not is_asked and (ours.part.is_lookup or theirs.part.is_lookup or (group.name and other.name)):
            return None
        pairs = _pairs(ours, theirs)
        if pairs is None:
            if is_asked:
                columns = listed([*ours.part.key, *theirs.part.key])
                raise UnjoinError(f"{columns} differ in type, so {group.name} cannot hold both; give each a name")
            return None
        added = (replace(m, slots={name: pairs[slot] for name, slot in m.slots.items()}) for m in other.members)
        members = tuple(sorted((*group.members, *added), key=lambda member: -len(member.slots)))
        both, conflicts = RoleGroup(members, 0, None, group.name or other.name), 0
        if group.fingerprints and other.fingerprints:
            prints, conflicts = group.fingerprints.beside(ours.part.key, other.fingerprints, pairs)
            shared = len(group.fingerprints.keys) + len(other.fingerprints.keys) - len(prints.keys)
            both = replace(both, rows=group.rows + other.rows - shared, fingerprints=prints)
        elif is_asked or (len(paired_by_name(ours.part.columns, theirs.part.columns)) > 1 and other.rows):
            found = self._agreement(both)
            both, conflicts = replace(both, rows=found.keys), found.conflicts
        else:
            return None
        shared, counts = group.rows + other.rows - both.rows, self._counts[theirs.source.name]
        values = max((counts.get(name, 1) for name in theirs.part.columns if name not in theirs.part.key), default=1)
        if not is_asked and not is_convincing(shared - 2 * conflicts, min(group.rows, other.rows), values):
            return None
        reason = f"they disagree about {counted(conflicts, 'key')} of {shared:,}" if conflicts else None
        if reason := reason or self._obstacle(both, theirs.place):
            if is_asked:
                raise UnjoinError(f"{group.name} cannot be one table for two lookups: {reason}; give each a name")
            note = f"{theirs.part.name} looks like {ours.part.name}, but is kept apart: {reason}."
            self.notes.setdefault(theirs.source.name, []).append(note)
            return None
        return both

    def _are_counterparts(self, ours: RoleMember, theirs: RoleMember) -> bool:
        known = self._counterparts.get(ours.source.name, ()) if ours.source is theirs.source else ()
        return any({*ours.part.columns, *theirs.part.columns} <= set(names) for names in known)

    def _obstacle(self, group: RoleGroup, newcomer: Place) -> str | None:
        """Why one table could not keep all that the source says of each member."""
        first, members = group.members[0], group.members
        [new] = (member for member in members if member.place == newcomer)
        own, is_spread = set(new.slots.values()), len({member.source.name for member in members}) > 1
        others = [set(member.slots.values()) for member in members]
        if not all(own == theirs or (self._takes_narrow and (own < theirs or theirs < own)) for theirs in others):
            return "their columns differ"
        if any(m.source.column(n).not_null for m in members for n, slot in m.slots.items() if slot not in own):
            return "one lacks a column that cannot be NULL"
        if self._parents(new) != {link for link in self._parents(first) if all(slot in own for slot, _ in link[0])}:
            return "they refer to different tables"
        if self._constraints(first) != self._constraints(new):
            return "their constraints differ"
        if is_spread and not group.is_enforceable:
            return "no key could tell their rows apart"
        if is_spread and (_is_indexed(first) or _is_indexed(new)):
            return "an index needs a table of its own"
        if any(set(m.part.columns).intersection(self._ddl.granted_apart(m.source)) for m in (first, new)):
            return "their columns have privileges of their own"
        return None

    @cached_property
    def _ddl(self) -> Ddl:
        return ddl_for(self.engine)

    def _parents(self, member: RoleMember) -> set[tuple[frozenset[tuple[str, str]], object]]:
        """Each table that it refers to, with the slots that pair with that table's."""
        found: set[tuple[frozenset[tuple[str, str]], object]] = set()
        for parent in (self._parts[member.source.name, name] for name in member.part.references):
            place = member.source.name, parent.name
            group = self._groups.get(place)
            theirs = next(m.slots.__getitem__ for m in group.members if m.place == place) if group else parent.spelling
            found.add((frozenset((member.slots[name], theirs(name)) for name in parent.key), group or parent.table))
        return found

    def _constraints(self, member: RoleMember) -> set[object]:
        source, slots, key = member.source, member.slots, member.part.key
        found: set[object] = {
            self._ddl.respelled(check.expression, {name: f"column {slot}" for name, slot in slots.items()})
            for check in source.checks
            if check.columns and slots.keys() >= set(check.columns)
        }
        for each in (each for each in source.foreign_keys if slots.keys() >= set(each.columns)):
            found.add(replace(each, columns=tuple(map(slots.__getitem__, each.columns)), name=None))
        is_row_id = len(key) == 1 and not member.part.surrogate
        return found | {is_row_id and self._ddl.is_row_id(source, key[0], keeps_row_ids=False)} - {False}

    def _agreement(self, group: RoleGroup) -> Agreement:
        """Members with fewer columns are compared on those."""
        first, as_key = group.first, group.is_enforceable
        widths = dict.fromkeys(frozenset(member.slots.values()) for member in group.members)
        found = [
            self._compared(group, first.key, [name for name in first.columns if name in slots], as_key=as_key)
            for slots in widths
        ]
        absent = not as_key and any(member.part.optional for member in group.members)
        return Agreement(found[-1].keys - absent, max(each.conflicts for each in found))

    def _compared(self, group: RoleGroup, key: Columns, rest: Iterable[str], *, as_key: bool) -> Agreement:
        slots = tuple(dict.fromkeys((*key, *rest)))
        sides = [(self._rows_of(member), own) for member in group.members if (own := member.columns(slots))]
        return agreement(self.engine, sides, len(key), as_key=as_key)

    def _rows_of(self, member: RoleMember) -> Table:
        return usual_source(self._ddl, self._decompositions[member.source.name], member.part)

    def uniques(self, group: RoleGroup) -> list[Columns]:
        """Those of the members' alternate keys that hold in all their rows together."""
        wanted = (tuple(m.slots[name] for name in key) for m in group.members for key in m.part.uniques)
        keys = {frozenset(key): key for key in wanted}.values()
        if not self.prove:
            return list(keys)
        return [key for key in keys if not self._compared(group, key, group.first.key, as_key=True).conflicts]


def _entities(decomposition: Decomposition) -> Iterator[Part]:
    """The new ones that some part refers to."""
    source, referred_to = decomposition.source, {name for part in decomposition.parts for name in part.references}
    for part in decomposition.parts:
        is_new = part.role is Role.ENTITY and part.name in referred_to and not part.existing
        if is_new and not any(source.column(name).generated for name in part.columns):
            yield part


def _clues(group: RoleGroup) -> list[object]:
    """Two entities are compared if they are in one source, or their keys have a noun in common, or one name."""
    source, key = group.members[0].source.name, group.first.key
    nouns = sorted({singular(word) for name in key for word in terms(name)} - KEY_WORDS) or list(key)
    return [source, *((source.schema, noun) for noun in nouns), *[(source.schema, (group.name,))] * bool(group.name)]


def _pairs(ours: RoleMember, theirs: RoleMember) -> dict[str, str] | None:
    """Keys pair with keys. Roles in one source have no other column in common."""
    mine, other = ([m.source.column(name) for name in m.part.columns] for m in (ours, theirs))
    if len(other) > len(mine) or len(ours.part.key) != len(theirs.part.key):
        return None
    if ours.source is theirs.source and {*ours.part.columns} & {*theirs.part.columns} - {*ours.part.key}:
        return None
    if len(mine) == 1:
        return {other[0].name: mine[0].name} if is_one_type(mine[0], other[0]) else None
    pairs = paired(mine, other)
    return pairs if pairs and {pairs[name] for name in theirs.part.key} == set(ours.part.key) else None


def _is_indexed(member: RoleMember) -> bool:
    moved = set(member.part.columns).difference(member.part.key)
    return any(not moved.isdisjoint(index.mentions) for index in member.source.indexes)
