"""Gives each group of parts that are one entity a table, whose name and columns speak of no role."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from unjoin.discovery.foreign.references import holds_people, is_role
from unjoin.discovery.sameness import role_words, stem, terms
from unjoin.engines import Engine
from unjoin.planning.design import Design
from unjoin.planning.naming import Namer, renamed, with_surrogates
from unjoin.planning.parts import UNNAMED
from unjoin.planning.roles import Place, RoleGroup, RoleMember, Roles
from unjoin.planning.steering import Naming, TableSteering
from unjoin.schema import Column, Decomposition, Existing, Kind, Part, Role, Shared, Table, TableName
from unjoin.text import fresh, listed
from unjoin.text.nouns import ROLES
from unjoin.text.words import KEY_WORDS, PREPOSITIONS, Words, case_of, singular, words

_SHORTEST_GLUED = 4


@dataclass(frozen=True)
class RequestedNames:
    """The user's names, sorted by when they can be given."""

    namer: Namer
    early: Mapping[TableName, tuple[Naming, ...]]
    """Each is of one part."""
    late: tuple[tuple[Table, Naming], ...]
    """Each renames a table that no part is called after, so it must be a shared one."""
    lookups: Mapping[tuple[TableName, str], str]

    @classmethod
    def of(cls, engine: Engine, drafts: Sequence[Design], decided: Sequence[TableSteering]) -> "RequestedNames":
        early: dict[TableName, tuple[Naming, ...]] = {}
        late: list[tuple[Table, Naming]] = []
        lookups: dict[tuple[TableName, str], str] = {}
        wanted = [naming.name for each in decided for naming in each.names]
        children = [branch.design.source.name for draft in drafts for branch in draft.branches]
        namer = Namer(engine, wanted, children) if wanted else None  # a rehearsal, for the proposed names
        proposed = {d.source.name: namer.named(d.decomposition, ())[0].parts if namer else () for d in drafts}
        namings = {draft.source.name: list(each.names) for draft, each in zip(drafts, decided, strict=True)}
        for draft in drafts:  # a name that was proposed for a part of a child is given under the parent
            for child in (each.source.name for each in draft.walk() if each is not draft):
                theirs = [(part.name,) for part in proposed[child]]
                for naming in [
                    n for n in namings[draft.source.name] if n.columns in theirs and not draft.source.has(n.columns)
                ]:
                    namings[draft.source.name].remove(naming)
                    namings[child].append(naming)
        for draft in drafts:
            source, parts = draft.source, proposed[draft.source.name]
            known = {name.casefold() for name in (*source.column_names, source.name.name, *(p.name for p in parts))}
            own = {part.key[0].casefold(): part.key[0] for part in parts if part.is_lookup}
            early[source.name] = ()
            for naming in namings[source.name]:
                if len(naming.columns) == 1 and naming.columns[0].casefold() not in known:
                    late.append((source, naming))
                elif own.keys() >= set(map(str.casefold, naming.columns)):
                    is_first = naming.name not in lookups.values()
                    lookups |= {(source.name, own[name.casefold()]): naming.name for name in naming.columns}
                    early[source.name] += (Naming(naming.name, naming.columns[:1]),) * is_first
                else:
                    early[source.name] += (naming,)
        return cls(Namer(engine, wanted, children), early, tuple(late), lookups)

    def name_of(self, design: Design, part: Part) -> str | None:
        asked = self.lookups.get((design.source.name, part.key[0])) if part.is_lookup else None
        return asked or (part.name if part.name in design.chosen else None)


def shared(designs: Sequence[Design], roles: Roles, requested: RequestedNames) -> list[Design]:
    """The designs in the order to build them. Of those that have an entity, the first builds its table."""
    given = ((d, p, requested.name_of(d, p)) for d in designs for p in d.decomposition.parts)
    names, decompositions = {(d.source.name, p.name): n for d, p, n in given if n}, [d.decomposition for d in designs]
    by_source, late = {design.source.name: design for design in designs}, list(requested.late)
    try:
        order = _order(by_source, groups := roles.groups(decompositions, names))
    except CycleError:  # each of two sources has more of one entity than the other
        order = _order(by_source, groups := roles.groups(decompositions, names, narrow=False))
    parts: dict[Place, Part] = {}
    for group in groups:
        table = _Table.of(group, requested.namer, late)
        builder = min((member.source.name for member in group.members), key=order.__getitem__)
        uniques = roles.uniques(group)
        for member in group.members:
            source = member.source.name
            taken = [p.surrogate for p in by_source[source].decomposition.parts if p.name != member.part.name]
            taken += (part.surrogate for place, part in parts.items() if place[0] == source)
            part = table.part(member, [name for name in taken if name], is_built=source == builder)
            parts[member.place] = replace(part, uniques=tuple(filter(None, map(member.columns, uniques))))
    for source_table, naming in late:
        source_table.column(naming.columns[0])  # which says that there is no such thing
    for group in groups:
        parts |= _with_references(group, parts, by_source)
    return [_rewritten(by_source[name], parts, roles.notes.get(name, ())) for name in order]


def _order(designs: Mapping[TableName, Design], groups: Sequence[RoleGroup]) -> dict[TableName, int]:
    """A source with more of an entity's columns goes first, so that its rows need no second visit.

    A table's children follow it at once, since one change makes them all.
    """
    families: dict[TableName, list[TableName]] = {}
    for name, design in designs.items():
        families.setdefault(name, family := [each.source.name for each in design.walk()])
        families |= {child: family for child in family if child not in families}
    before: dict[TableName, list[TableName]] = {families[name][0]: [] for name in designs}
    for members in (group.members for group in groups):
        for member in members:
            family = families[member.source.name]
            for wider in (other.source.name for other in members if len(other.slots) > len(member.slots)):
                if wider not in family[: family.index(member.source.name) + 1]:
                    before[family[0]].append(families[wider][0])
    ordered = (name for head in TopologicalSorter(before).static_order() for name in families[head])
    return {name: position for position, name in enumerate(ordered)}


@dataclass(frozen=True)
class _Table:
    group: RoleGroup
    name: str
    columns: Mapping[str, Column]
    """By slot."""
    surrogate: str | None

    @classmethod
    def of(cls, group: RoleGroup, namer: Namer, late: list[tuple[Table, Naming]]) -> "_Table":
        """A member that speaks of no role lends its name. A name in `late` that is used is taken out."""
        model, names = _column_names(group)
        columns = {slot: _column(group, slot, name) for slot, name in names.items()}
        has_surrogate = not group.is_enforceable or any(m.part.surrogate for m in group.members)
        key, source = tuple(names[slot] for slot in group.first.key), group.members[0].source
        part = Part(
            "0", tuple(names.values()), key, Role.ENTITY, group.rows, surrogate=UNNAMED if has_surrogate else None
        )
        alone = Decomposition(Table(source.name, tuple(columns.values())), (part,))
        lenders = group.members if model else [member for member in group.members if member.part.key == key]
        name = group.name or (_plainest(lenders) if lenders else namer.named(alone, ())[0].parts[0].name)
        if wish := next((each for each in late if each[1].columns == (name,)), None):
            late.remove(wish)
            name = namer.named(alone, [Naming(wish[1].name, key)])[0].parts[0].name
        return cls(group, name, columns, with_surrogates(renamed(alone, {"0": name})).parts[0].surrogate)

    def part(self, member: RoleMember, taken: Sequence[str], *, is_built: bool) -> Part:
        group, source, part = self.group, member.source, member.part
        names = {name: self.columns[slot].name for name, slot in member.slots.items()}
        existing = Existing(TableName(self.name, source.name.schema), tuple(names[name] for name in part.columns))
        if self.surrogate:
            role = _role(group, member) if _has_roles(group, member) else ()
            wanted = _written(source, (*role, *terms(self.surrogate))) if role else self.surrogate
            is_own = part.is_lookup and part.name != self.name and not role
            surrogate = part.surrogate if is_own and part.surrogate else wanted
            optional = any(other.part.optional for other in group.members)
            part = replace(part, surrogate=fresh(surrogate, (*source.column_names, *taken)), optional=optional)
            names[part.surrogate or ""] = self.surrogate
        return replace(
            part,
            enforceable=group.is_enforceable,
            existing=None if is_built else existing,
            shared=Shared(self.name, tuple(self.columns.values()), names, group.rows),
        )


def _has_roles(group: RoleGroup, member: RoleMember) -> bool:
    return sum(other.source is member.source for other in group.members) > 1


def _plainest(members: Sequence[RoleMember]) -> str:
    """`customers`, where a later source's part has had to be `order_customers`."""
    return min((member.part.name for member in members), key=lambda name: len(terms(name)))


def _role(group: RoleGroup, member: RoleMember) -> Words:
    """A preposition goes with it, where nothing else is left to name the thing: `born in`, beside `lives in`."""
    own = member.part.columns
    role = role_words(own, *(other.part.columns for other in group.members if other is not member))
    return terms(own[0]) if role and not own[1:] and PREPOSITIONS.issuperset(stem(own[0], role)) else role


def _column_names(group: RoleGroup) -> tuple[RoleMember | None, dict[str, str]]:
    """The table's name for each slot, and the member whose names those are, if any."""
    first = group.members[0]
    widest = [member for member in group.members if len(member.slots) == len(first.slots)]
    model = min(widest, key=lambda member: len(_role(group, member)))
    role, own = _role(group, model), {slot: name for name, slot in model.slots.items()}
    has_roles = any(_has_roles(group, member) for member in group.members)
    if has_roles and not role:
        plain = {slot: _unglued([name for m in widest for name in m.columns([slot]) or ()]) for slot in first.slots}
        if all(plain.values()):
            return None, {slot: _written(model.source, name) for slot, name in plain.items()}
    if not role or not has_roles:
        return model, {slot: own[slot] for slot in first.slots}
    names: dict[str, str] = {}
    for slot in first.slots:
        name = stem(own[slot], role)
        if name[:1] == ("by",):  # created_by, approved_by
            is_number = first.part.key == (slot,) and model.source.column(own[slot]).kind is Kind.INTEGER
            name = ("person", *(name[1:] or ("id",) * is_number))
        if not name or (first.part.key == (slot,) and KEY_WORDS.issuperset(name)):
            name = (*_noun(group), *name)
        names[slot] = fresh(_written(model.source, name), names.values())
    return None, names


def _unglued(names: Sequence[str]) -> Words:
    """What some names all are without a role that is run onto one of their words, if they are then the same.

    >>> _unglued(["startdockid", "enddockid"]), _unglued(["dockid", "portid"])
    (('dockid',), ())
    """
    roles = " ".join(ROLES.values()).split()

    def readings(own: Words) -> set[Words]:
        cuts = ((i, word.removeprefix(role)) for i, word in enumerate(own) for role in roles if word.startswith(role))
        return {(*own[:i], rest, *own[i + 1 :]) for i, rest in cuts if len(rest) >= _SHORTEST_GLUED}

    return min(set.intersection(*(readings(terms(name)) for name in names)), default=()) if len(set(names)) > 1 else ()


def _noun(group: RoleGroup) -> Words:
    """What the members are, where their keys say only what role they have."""
    if group.name:
        return (*terms(group.name)[:-1], *map(singular, terms(group.name)[-1:])) or ("value",)
    roles = list(dict.fromkeys(" ".join(_role(group, member)) for member in group.members))
    endings = (roles[0][start:] for start in range(len(roles[0]) + 1))
    ending = next(each for each in endings if all(role.endswith(each) for role in roles))  # hometeam, awayteam
    if all(is_role(words(role)) or holds_people(words(role)) for role in roles):
        return next(filter(holds_people, map(words, roles)), ("person",))
    known = (noun for noun, own in ROLES.items() if set(" ".join(roles).split()) <= set(own.split()))
    either = " ".join(_role_of_all(group)) or " or ".join(roles[:2])
    return terms(next(known, ending if len(ending) >= _SHORTEST_GLUED else either))


def _role_of_all(group: RoleGroup) -> Words:
    """That of the only member which has every key and column, as doctors do where each referrer is one."""
    whole = [m for m in group.members if m.part.rows >= group.rows and len(m.slots) == len(group.first.columns)]
    return _role(group, whole[0]) if len(whole) == 1 else ()


def _written(source: Table, name: Words) -> str:
    text = case_of(source.column_names).write(name)
    is_shouted = text.endswith("Id") and any(column.endswith("ID") for column in source.column_names)
    return f"{text[:-2]}ID" if is_shouted else text


def _column(group: RoleGroup, slot: str, name: str) -> Column:
    """It allows what any member's does. A default belongs to a role, and not to the entity."""
    own = [member.source.column(found[0]) for member in group.members if (found := member.columns([slot]))]
    is_required = len(own) == len(group.members) and all(column.not_null for column in own)
    comment = own[0].comment if all(column.comment == own[0].comment for column in own) else None
    return replace(own[0], name=name, not_null=is_required, default=None, comment=comment, identity=None)


def _with_references(
    group: RoleGroup, parts: Mapping[Place, Part], designs: Mapping[TableName, Design]
) -> Iterator[tuple[Place, Part]]:
    """The members, with one name in their table for each surrogate that they refer by."""
    names: dict[frozenset[str], str] = {}
    for member in group.members:
        part, source = parts[member.place], member.source
        assert part.shared
        decomposition, more = designs[source.name].decomposition, {}
        parents = [parts.get((source.name, name), decomposition.part(name)) for name in part.references]
        for parent in parents:
            if parent.surrogate:
                is_twice = sum(other.table == parent.table for other in parents) > 1
                own = _written(source, stem(parent.surrogate, _role(group, member)))
                wanted = own if is_twice else parent.spelling(parent.surrogate)
                spare = fresh(wanted, (*part.shared.names.values(), *names.values()))
                more[parent.surrogate] = names.setdefault(frozenset(member.slots[n] for n in parent.key), spare)
        yield member.place, replace(part, shared=replace(part.shared, names={**part.shared.names, **more}))


def _rewritten(design: Design, parts: Mapping[Place, Part], notes: Sequence[str]) -> Design:
    """A part that has no other role beside it goes by its table's name."""
    source, old = design.source.name, design.decomposition
    new = replace(old, parts=tuple(parts.get((source, part.name), part) for part in old.parts))
    tables = {part.table: new.roles(part.table) for part in new.parts if part.shared}
    said = (
        f"{name} is one table for {listed(', '.join(role.key) for role in roles)}, which agree on every key they share."
        for name, roles in tables.items()
        if len(roles) > 1 and not roles[0].is_lookup
    )
    alone = {roles[0].name: name for name, roles in tables.items() if len(roles) == 1}
    return replace(design, decomposition=renamed(new, alone), notes=(*said, *notes, *design.notes))
