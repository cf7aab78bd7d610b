"""The keys and foreign keys that a plan should add, from the facts that the audit's findings rest on."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from unjoin.changes.key import Surrogate
from unjoin.checks.references import resolved_link
from unjoin.discovery.foreign.inclusion import Inclusion, ReferenceSearch
from unjoin.discovery.foreign.sides import Place
from unjoin.discovery.foreign.undeclared import undeclared_among
from unjoin.discovery.keys import KeyGround, keys_to_declare, nullable_in_primary_key
from unjoin.discovery.loading import relation_of
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.planning.design import Design, Designs, NewKey, NewLink, Skipped, Unsplit
from unjoin.planning.link_obstacles import LinkObstacles
from unjoin.planning.parts import has_nulls_in, is_declared
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Catalog, Part, Role, Table, TableName, UniqueKey
from unjoin.theory import Key, Request
from unjoin.theory.dependencies import Columns

_MOST_ROLES = 3


def new_keys(
    catalog: Catalog, table: Table, relation: Relation, decided: TableSteering, *, insists: bool
) -> Iterator[NewKey]:
    """Those that the user assumes or the audit warns of and, if the user `insists`, those that it only notes.

    The primary key is a declared key before an assumed one, and that before one which only has evidence.
    """
    assumed = [each.columns for each in decided.assume if isinstance(each, Key)]
    rejected = [{*each.columns} for each in decided.reject if isinstance(each, Key)]
    is_thorough = insists and not assumed
    likely = keys_to_declare(catalog, table, relation, rejected) if is_thorough or not table.primary_key else ()
    wanted = [*assumed, *(key.columns for key in likely if is_thorough or key.is_urgent)]
    if table.primary_key:
        primary = table.primary_key.columns
        is_asked = {*primary} in map(set, assumed) or (is_thorough and {*primary} not in rejected)
        if is_asked and nullable_in_primary_key(table) and not has_nulls_in(relation, primary):
            yield NewKey(primary, is_primary=True)
    else:
        promoted = [key.columns for key in likely if key.ground is KeyGround.CONSTRAINT and wanted]
        found = [key.columns for key in likely if key.is_primary and key.columns in wanted]
        choices = (*(key for key in assumed if is_declared(table, key)), *promoted, *assumed, *found)
        fit = (key for key in choices if not has_nulls_in(relation, key) and _can_be_key(table, relation, key))
        if primary := next(fit, ()):
            yield NewKey(primary, is_primary=True)
    for key in dict.fromkeys(wanted if is_thorough else assumed):
        if {*key} != {*primary} and not is_declared(table, key) and _can_be_key(table, relation, key):
            yield NewKey(key, is_primary=False)


def _can_be_key(table: Table, relation: Relation, key: Columns) -> bool:
    """The engine's `=` must tell apart all the values that differ."""
    return is_declared(table, key) or relation.is_exact(relation.positions(key))


class Constraints:
    """`add` each table with its rows. It then has the designs `completed` with what concerns several tables."""

    def __init__(
        self, engine: Engine, steering: Steering, decided: Mapping[TableName, TableSteering], *, prove: bool
    ) -> None:
        self._engine, self._steering, self._decided, self._prove = engine, steering, decided, prove
        self._search = ReferenceSearch(engine) if self.allows("link") else None
        self._keys: dict[TableName, tuple[NewKey, ...]] = {}
        self._unmade: list[Skipped] = []
        self._derived: dict[TableName, Table] = {}
        self.obstacles = LinkObstacles(engine, steering, decided, self._derived, prove)

    def allows(self, kind: str) -> bool:
        return self._steering.allows(kind) and self._engine.may_gain_keys

    def add(self, table: Table, relation: Relation, *, is_split: bool, is_last: bool) -> None:
        decided = self._decided[table.name]
        if self._search:
            self._search.add(table, relation, is_last=is_last)
        if is_split and table.keys and self.allows("key"):  # a split finds the undeclared ones itself
            keys = new_keys(self._engine.catalog, table, relation, decided, insists=self._steering.insists("key"))
            self._keys[table.name] = tuple(key for key in keys if is_declared(table, key.columns))
        for key in (each for each in decided.assume if isinstance(each, Key) and not is_split):
            if self.allows("key") and not _can_be_key(table, relation, key.columns):
                why = "it has values that differ and that the engine calls equal, or cannot index"
                self._unmade.append(Skipped(table.name, why, change=str(key)))

    def add_derived(self, table: Table, relation: Relation, new: Columns) -> None:
        """What is left of a table whose cells are taken apart, or a child of it. The `new` columns may refer too."""
        self._derived[table.name] = table
        if self._search and new:
            self._search.add_derived(table, relation.only(relation.positions(new)))

    def completed(self, designs: Designs) -> Designs:
        """Of two links from the same columns the later prevails, and what is assumed comes last."""
        wanted = [*self._found(designs), *designs.links, *self._asked()] if self._search else []
        links = {(link.table, frozenset(link.columns)): link for link in wanted}.values()
        sound = tuple(link for link in links if self._is_wanted(link) and self._holds(link))
        for link in (link for link in sound if _is_looked_up(designs, link)):
            self.obstacles.note(link, link.columns[0])
        inherited = tuple(link for design in designs.split for link in self._inherited(design)) if self._search else ()
        kinds = tuple(kind for kind in ("key", "link", "index") if self.allows(kind))
        self._unmade += self._refused()
        return replace(
            self._without_needless_surrogates(designs),
            links=(*sound, *inherited),
            keys=self._keys,
            unmade=tuple(self._unmade),
            decided=self._decided,
            kinds=kinds,
            insisted=tuple(filter(self._steering.insists, kinds)),
        )

    def _refused(self) -> Iterator[Skipped]:
        """What the user has asked for, of a kind that the plan cannot have."""
        for name, decided in self._decided.items():
            asked = [(each.change_kind, str(each)) for each in decided.asked]
            asked += (("split", f"a lookup for {column}") for column in decided.lookups)
            asked += (("split", f"a split on {each}") for each in decided.assume if not isinstance(each, Key))
            for kind, change in asked:
                if not self._steering.allows(kind):
                    yield Skipped(name, f"the kind {kind} is left out", change=change)
                elif kind in ("link", "index") and not self.allows(kind):
                    yield Skipped(name, "this engine has none", change=change)

    def _without_needless_surrogates(self, designs: Designs) -> Designs:
        """A table that was only to be numbered has a key of its own after all, if a link refers to one."""

        def is_keyed(design: Design) -> bool:
            steps = design.reshaping.conversions if design.reshaping else ()
            is_numbered = bool(steps) and all(isinstance(step, Surrogate) for step in steps)
            is_whole = not (design.decomposition.parts[1:] or design.branches or design.odd)
            return is_numbered and is_whole and any(key.is_primary for key in self._keys.get(design.source.name, ()))

        keyed = {each.source.name: each for each in designs.split if is_keyed(each)}
        whole = (Unsplit(n, d.rows, self._keys[n][0].columns, d.set_aside, d.notes) for n, d in keyed.items())
        split = tuple(each for each in designs.split if each.source.name not in keyed)
        return replace(designs, split=split, unsplit=(*designs.unsplit, *whole))

    def _found(self, designs: Designs) -> Iterator[NewLink]:
        """Where links are asked for by name, a table that has some assumed gets just those."""
        for each in undeclared_among(self._inclusions, {**self._derived, **self._engine.catalog.by_name}):
            is_due = (
                not self._decided[each.table].asks("link") if self._steering.insists("link") else not each.is_guarded
            )
            if each.is_sure and is_due:
                yield NewLink(each.table, each.columns, each.parent, each.parent_columns)
        yield from self._to_new_tables(designs)

    @cached_property
    def _inclusions(self) -> tuple[Inclusion, ...]:
        return self._search.found() if self._search else ()

    def _asked(self) -> Iterator[NewLink]:
        for name, decided in self._decided.items():
            table = self._derived.get(name) or self._engine.catalog.by_name[name]
            yield from (self._assumed(table, each) for each in decided.asks("link"))

    def _assumed(self, table: Table, link: Request) -> NewLink:
        catalog = self._engine.catalog
        if not link.parent:
            for each in self._inclusions:
                if (each.table, {*each.columns}) == (table.name, {*link.columns}):
                    return NewLink(table.name, each.columns, each.parent, each.parent_columns)
            raise UnjoinError(f'no parent was found for {link} in {table.name}; write "{link} -> parent(column)"')
        link = resolved_link(catalog, table, link)
        return NewLink(table.name, link.columns, catalog.table(link.parent).name, link.parent_columns)

    def _to_new_tables(self, designs: Designs) -> Iterator[NewLink]:
        """From the columns that refer to nothing yet, to the entities that the plan makes.

        An entity with several roles has the keys of each, so the search is made once for each of its largest roles.
        """
        roles: dict[TableName, list[tuple[Table, Part]]] = {}
        possible = [
            each for each in self._inclusions if not each.parent_repeats and not (each.orphan_rows and each.doubt)
        ]
        parents = {(e.table, frozenset(e.columns)): (e.parent, frozenset(e.parent_columns)) for e in possible}
        settled = set(parents)
        for design in designs.split:
            source = design.source
            for part in (part for part in design.decomposition.parts if part.role is Role.ENTITY):
                settled.add(own := (source.name, frozenset(part.key)))
                settled.add(parents.get(own, own))  # if each key referred to the other, neither could take a row
                if design.decomposition.roles(part.table)[1:]:  # the code of one role is no reference to another
                    settled.update((source.name, frozenset([name])) for name in part.columns)
                is_keyed = part.enforceable and not part.surrogate and (part.shared or not part.existing)
                if is_keyed and self._engine.catalog.by_name[source.name].has(part.key):
                    roles.setdefault(TableName(part.table, source.name.schema), []).append((source, part))
        roles = {name: heapq.nlargest(_MOST_ROLES, own, key=lambda role: role[1].rows) for name, own in roles.items()}
        for place in range(max(map(len, roles.values()), default=0)):
            for link in self._to_entities({name: own[place] for name, own in roles.items() if own[place:]}, settled):
                settled.add((link.table, frozenset(link.columns)))
                yield link

    def _to_entities(self, parts: Mapping[TableName, tuple[Table, Part]], settled: set[Place]) -> list[NewLink]:
        assert self._search
        entities = {
            name: Table(name, tuple(map(source.column, part.columns)), primary_key=UniqueKey(part.key))
            for name, (source, part) in parts.items()
        }
        made = [(source, entities[name], part.spelling(part.key[0])) for name, (source, part) in parts.items()]
        found = self._search.found_in(made, settled)
        links = []
        for each in undeclared_among(found, {**self._derived, **self._engine.catalog.by_name, **entities}):
            source, part = parts[each.parent]
            is_own = each.table == source.name and not set(each.columns).isdisjoint(part.columns)
            if each.is_sure and not each.orphan_rows and not each.is_guarded and not is_own:
                own = tuple(map(part.spelling, each.parent_columns))
                links.append(NewLink(each.table, each.columns, source.name, each.parent_columns, each.parent, own))
        return links

    def _inherited(self, design: Design) -> Iterator[NewLink]:
        """The declared foreign keys whose columns an entity has as part of its own key."""
        source, tables = design.source, self._engine.catalog.by_name
        keys = [{*part.key} for part in design.decomposition.parts if part.role is Role.ENTITY and not part.existing]
        for key in (key for key in source.foreign_keys if any({*key.columns} <= each for each in keys)):
            parent = tables.get(key.parent)
            link = NewLink(source.name, key.columns, key.parent, key.parent_columns, like=key)
            is_sound = parent and not key.period and is_declared(parent, key.parent_columns)
            if is_sound and self._is_wanted(link) and not self.obstacles.first(link):
                yield link

    def _is_wanted(self, link: NewLink) -> bool:
        return not self._decided[link.table].declines("link", link.columns)

    def _holds(self, link: NewLink) -> bool:
        """Take note of why not, and of the key that its parent must gain."""
        parent = self._engine.catalog.by_name[link.parent]
        if unmade := self.obstacles.first(link):
            self._unmade.append(unmade)
        elif not link.entity and not is_declared(parent, link.parent_columns):
            relation, columns = relation_of(self._engine, parent, link.parent_columns), link.parent_columns
            decided = self._decided.get(parent.name, TableSteering())
            is_allowed = "key" not in self._steering.without and Key(columns) not in decided.reject
            if relation.count(columns) < relation.rows and (unmade := self.obstacles.repeats(link, parent)):
                self._unmade.append(unmade)
            elif is_allowed and _can_be_key(parent, relation, columns):
                key = NewKey(columns, not has_nulls_in(relation, columns) and not parent.keys)
                self._keys[parent.name] = (*self._keys.get(parent.name, ()), key)
        return not unmade


def _is_looked_up(designs: Designs, link: NewLink) -> bool:
    """Whether the items of a list were given a table of their own, although they refer to one that has them."""
    design, root = designs.levels.get(link.table, (None, None))
    parts = design.decomposition.parts if design and design is not root else ()
    return any(part.is_lookup and part.key == link.columns for part in parts)
