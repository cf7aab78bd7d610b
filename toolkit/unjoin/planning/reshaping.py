"""Designs a table together with its children: its cells are taken apart, and what is left of each table is split."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from unjoin import sql
from unjoin.changes.reshape.checks import irregular
from unjoin.changes.reshape.levels import extracted, usual, widened, without
from unjoin.changes.retype import Retype
from unjoin.changes.steps import Extraction
from unjoin.changes.unnest import Unnest
from unjoin.discovery.columns.typed import TypedText
from unjoin.discovery.loading import relation_of
from unjoin.discovery.nested.found import found_in
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.engines.ddl import Ddl, ddl_for
from unjoin.errors import QueryError
from unjoin.planning.blank_objects import flag_blank_objects
from unjoin.planning.changes import level_of
from unjoin.planning.design import ChildDesign, Design, Reshaping
from unjoin.planning.naming import Namer
from unjoin.planning.nesting import chosen_nests
from unjoin.planning.obstacles import obstacle, obstacle_to_retyping
from unjoin.planning.pending import Pending
from unjoin.planning.retyping import Retyping, with_key_types
from unjoin.planning.row_keys import RowKeys
from unjoin.planning.steering import Steering, TableSteering
from unjoin.planning.subjects import owner_of, topic_of
from unjoin.planning.unfolding import ColumnNames, Unfolding, map_words, nested_items
from unjoin.schema import Kind, Part, Role, Table, TableName, UniqueKey
from unjoin.schema.nesting import Delimited, Items, Nest, RepeatingGroup
from unjoin.text import counted, listed
from unjoin.text.words import KEY_WORDS, Case, Words, case_of, one_of, words
from unjoin.theory.dependencies import Columns

_MOST_IRREGULAR = 0.5
"""Of a column's cells. Beyond that the table of exceptions would be the real store."""
_MOST_DISTINCT_ITEMS = 0.8
"""Of a list's items. With fewer repeats than this leaves, a table of the items saves nothing."""
_FEW_ITEMS = 20
"""Fewer get no table of their own."""
_MOST_ODD_LISTS = 0.05
"""Of a column's different lists, that may disagree with their entity's usual one."""

Nests = Sequence[Nest | RepeatingGroup | Retype]


@dataclass(frozen=True)
class Drafted:
    design: Design
    relation: Relation
    """The rows of what is split, but for a surrogate."""
    decided: TableSteering

    @property
    def new_columns(self) -> Columns:
        """Those that come out of cells, but for a child's key."""
        table = self.design.table
        old = table.keys[0] if table.query else table.column_names
        return tuple(name for name in self.relation.names if name not in old)


Draft = Callable[[Table, Relation, TableSteering, bool], Design]
"""Splits one table, or leaves it as one main part. The flag says that it can have no exceptions."""


@dataclass
class Reshaper:
    """For one table of the database."""

    engine: Engine
    steering: Steering
    new_namer: Callable[[], Namer]
    draft: Draft
    mended: Callable[[TableName], Relation | None]
    """Gives the rows of a table's latest draft with the usual values, if some cells are odd."""
    table: Table
    relation: Relation
    decided: TableSteering
    """As the user typed it."""
    _pending: Pending = field(init=False)
    _namer: Namer | None = None
    _is_exact: bool = False
    _notes: list[str] = field(default_factory=list)
    _waiting: Columns = ()
    _drafted: list[Drafted] = field(default_factory=list)

    @cached_property
    def _ddl(self) -> Ddl:
        return ddl_for(self.engine)

    @cached_property
    def _case(self) -> Case:
        return case_of(self.table.column_names)

    def designs(self) -> list[Drafted]:
        """The table's, and then its children's. What cannot be taken apart stays as it is, with a note."""
        design, nests = self._settled(list(self._possible()))
        if retypes := list(self._retypes_once_mended(design, nests)):
            before = self._is_exact, self._waiting, [*self._notes]
            typed, taken = self._settled([*nests, *retypes])
            if _tables(typed) == _tables(design) and len(taken) == len(nests) + len(retypes):
                design, nests = typed, taken
            else:  # a typo is NULL in the new type, and may no longer be known for one
                self._is_exact, self._waiting, self._notes = before
                design, nests = self._settled(nests)
        self._pending.require_taken(self.table, self.relation, {name for nest in nests for name in nest.columns})
        designs = list(replace(design, notes=(*design.notes, *self._notes), waiting=self._waiting).walk())
        names = self._pending.names([each.source for each in designs])
        drafted = zip(designs, self._drafted, names, strict=True)
        return [Drafted(each, own.relation, replace(own.decided, names=named)) for each, own, named in drafted]

    def _settled(self, nests: Nests) -> tuple[Design, Nests]:
        """The design, and those of the nests that it undoes."""
        if nests:
            self.engine.provide_row_ids(self.table)
        while True:
            self._pending, self._drafted, self._namer = Pending(self.decided), [], None
            try:
                design, left = self._attempt(nests)
            except QueryError:
                if not nests:
                    raise
                left = self._leave(nests, f"{self.engine.name} cannot read some of the values")
            if not left and not (self._is_exact and design.odd):
                return design, nests
            nests = [nest for nest in nests if nest not in left]

    def _retypes_once_mended(self, design: Design, nests: Nests) -> Iterator[Retype]:
        """For the entities' columns that only their odd cells keep from being numbers, dates or flags."""
        parts = design.decomposition.parts
        if parts[0].role is not Role.MAIN or not design.odd or not (rows := self.mended(design.source.name)):
            return
        taken = set(self.table.column_names).difference(design.odd)
        taken = taken.union(*(part.key for part in parts), *(nest.columns for nest in nests))
        for found in replace(self._retyping, relation=rows).chosen(taken):
            if isinstance(change := self._retype(found), Retype):
                yield change

    def _retype(self, found: TypedText) -> Retype | str:
        return obstacle_to_retyping(self._ddl, self.table, found.column.name) or self._retyping.retype(found)

    def _leave(self, nests: Nests, reason: str) -> Nests:
        self._notes += (f"{each.old.name} stays text: {reason}." for each in nests if isinstance(each, Retype))
        if names := [name for nest in nests if not isinstance(nest, Retype) for name in nest.columns]:
            self._notes.append(f"{listed(names, 6)} {'stay whole' if names[1:] else 'stays whole'}: {reason}.")
        return nests

    @cached_property
    def _retyping(self) -> Retyping:
        return Retyping(self._ddl, self.table, self.relation, self.steering, Pending(self.decided).take(self.table))

    def _possible(self) -> Iterator[Nest | RepeatingGroup | Retype]:
        table, taken = self.table, set[str]()
        for nest in self._nests(table, self.relation, Pending(self.decided).take(table)):
            taken.update(nest.columns)
            if reason := obstacle(self._ddl, table, nest.columns):
                self._leave([nest], reason)
            else:
                yield nest
        for each in found_in(table, self.relation) if self.steering.allows("unnest") else ():
            if each.doubt and each.is_refused and taken.isdisjoint(each.nest.columns):
                self._leave([each.nest], each.doubt)
        for found in self._retyping.chosen(taken):
            if isinstance(change := self._retype(found), Retype):
                yield change
            else:
                self._notes.append(f"{found.column.name} stays text: {change}.")

    def _nests(self, table: Table, relation: Relation, decided: TableSteering) -> Iterator[Nest | RepeatingGroup]:
        """A column that the user's other decisions speak of stays as it is, unless one of them takes it apart."""
        held = {name for each in decided.assume for name in each.columns}.union(*decided.together, decided.lookups)
        held -= {name for each in decided.asked for name in each.columns}
        return (nest for nest in chosen_nests(table, relation, self.steering, decided) if held.isdisjoint(nest.columns))

    def _attempt(self, nests: Nests) -> tuple[Design, Nests]:
        """The design, unless some of the nests turn out to be in the way."""
        unfolding, relation = self._unfolded(Unfolding(self._ddl, self.table, self._case), self.relation, nests)
        design = self._split(unfolding, relation)
        if design.decomposition.parts[0].role is not Role.MAIN and (nests or not design.odd):
            self._waiting += tuple(name for nest in nests for name in nest.columns)
            return design, self._leave(nests, "the table is divided first")
        keys = RowKeys(self._ddl, self.steering, self._pending, self._case)
        design, why_not = keys.keyed(design, self._drafted[0].relation, self._drafted[0].decided)
        if why_not and design.odd:
            self._is_exact, odd_ones = True, counted(sum(design.odd.values()), "odd cell")
            self._notes.append(f"A split is held up by {odd_ones} in {listed(design.odd, 6)}: {why_not}.")
            return design, ()
        if why_not:  # only children and exceptions need a key
            lists: Nests = [nest for nest in nests if not isinstance(nest, Retype)]
            if left := lists or [nest for name in self._odd_cells(design) for nest in nests if name in nest.columns]:
                return design, self._leave(left, why_not)
        design = self._with_children(design, unfolding, relation)
        odd = self._odd_cells(design)
        asked = {name.casefold() for each in self.decided.asked for name in each.columns}
        messy = {
            name for name in odd if name.casefold() not in asked and odd[name] > self._most_irregular(design, name)
        }
        left = [nest for nest in nests if messy.intersection(nest.columns) and not isinstance(nest, Retype)]
        lossy = (nest for nest in nests if isinstance(nest, Retype) and nest.stand_ins is not None)
        design = replace(design, losses=(*design.losses, *map(self._retyping.loss, lossy)))
        return replace(design, irregular=odd), self._leave(left, "most of the cells are too irregular to rebuild")

    def _most_irregular(self, design: Design, column: str) -> float:
        """A row that is blank where its entity has a list is an exception too, and no sign of disorder."""
        blanks = self.relation.null_rows(self.relation.positions([column]))
        key = design.reshaping and design.reshaping.key
        is_shared = any(column in each.extraction.columns and each.owner != key for each in design.branches)
        return _MOST_IRREGULAR * (self.relation.rows - blanks) + blanks * is_shared

    def _odd_cells(self, design: Design) -> dict[str, int]:
        if not design.reshaping or not (level := level_of(self._ddl, design)).doubtful:
            return {}
        found = irregular(self._ddl, level)
        column = sql.column(found.named_selects[-3], "t")
        counts = sql.rows_of(sql.subquery(found, "t"), None, column, sql.count()).group_by(column.copy(), copy=False)
        odd: dict[str, int] = dict(self.engine.query(counts))
        return {name: odd[name] for name in level.doubtful if name in odd}

    def _unfolded(
        self, unfolding: Unfolding, relation: Relation | None, nests: Nests, whole: Columns = ()
    ) -> tuple[Unfolding, Relation]:
        """With the rows of its wide table. A column that is made here may hold a list in turn.

        Those in `whole` are cut only on request: a second separator among the items of a text is seldom a second level.
        """
        for nest in nests:
            if isinstance(nest, Retype):
                unfolding.conversions.append(nest)
            else:
                unfolding.add(nest, is_item=relation is None)
        if relation and not unfolding.conversions:
            return unfolding, relation
        seen, relation = set(relation.names if relation else ()), relation_of(self.engine, unfolding.wide)
        if flag_blank_objects(unfolding, relation):
            relation = relation_of(self.engine, unfolding.wide)
        seen.update(each.new.name for each in nests if isinstance(each, Retype))
        narrow = unfolding.narrow
        seen.update(*narrow.keys)
        if new := without(narrow, seen).columns:
            table = replace(narrow, columns=new, primary_key=None)
            rows = relation.only(relation.positions(table.column_names))
            decided = Pending(self._pending.left).take(table)
            uncut = set(whole).difference(*(each.columns for each in decided.asked))
            found = (nest for nest in self._nests(table, rows, decided) if uncut.isdisjoint(nest.columns))
            unfolding.lists += (
                nest for nest in found if isinstance(nest, RepeatingGroup) or isinstance(nest.parts[0].shape, Items)
            )
            if retypes := list(self._retypes_of_items(table, rows, unfolding)):
                unfolding.conversions += retypes
                relation = relation_of(self.engine, unfolding.wide)
        return unfolding, relation

    def _retypes_of_items(self, table: Table, relation: Relation, unfolding: Unfolding) -> Iterator[Retype]:
        """For the columns that come out of cells."""
        retyping = Retyping(self._ddl, table, relation, self.steering, Pending(self._pending.left).take(table))
        for found in retyping.chosen({name for nest in unfolding.lists for name in nest.columns}):
            if found.column.name in unfolding.keys and (found.odd or found.missing is not None):
                continue  # an entry whose key is NULL could not be found
            if isinstance(change := retyping.retype(found), Retype):
                yield change

    def _split(self, unfolding: Unfolding, relation: Relation, items: Columns = ()) -> Design:
        """Those of `items` that repeat get a table of their own, unless they describe an entity that has one."""
        narrow = unfolding.narrow
        decided = self._pending.take(narrow)
        for table in (unfolding.source, unfolding.wide):  # the decisions that took their cells apart
            self._pending.take(table)
        if unfolding.lists:
            relation = relation.only(relation.positions(narrow.column_names))
        kept = (name for name in items if name in narrow.column_names and _repeats(narrow, relation, name))
        kept = (name for name in kept if (narrow.name, name) not in self.steering.referring)
        lookups = tuple(kept) if self.steering.allows("split") else ()
        is_exact = self._is_exact or not self._ddl.is_transactional

        def drafted(lookups: Iterable[str]) -> Drafted:
            """A child can have no exceptions until it is stored, so a split that needs some waits for the next plan."""
            own = replace(decided, lookups=tuple(dict.fromkeys([*decided.lookups, *lookups])))
            design = self.draft(narrow, relation, own, is_exact)
            if design.odd and unfolding.source.query:
                design = replace(self.draft(narrow, relation, own, True), waiting=tuple(design.odd))
            return Drafted(design, relation, own)

        first = drafted(lookups)
        described = _attributes(first.design).intersection(lookups)
        self._drafted.append(drafted(name for name in lookups if name not in described) if described else first)
        design = self._drafted[-1].design
        if not unfolding.conversions and not unfolding.lists and not unfolding.source.query:
            return design
        return replace(design, reshaping=Reshaping(unfolding.source, tuple(unfolding.conversions)))

    def _with_children(self, design: Design, unfolding: Unfolding, relation: Relation) -> Design:
        if not unfolding.lists:
            return design
        assert design.reshaping
        reshaping, branches = design.reshaping, []
        wide = widened(self._ddl, reshaping.source, reshaping.conversions)
        for nest in unfolding.lists:
            entity = None if reshaping.source.query else _owner(design, relation, nest.columns)
            owner = entity.key if entity else reshaping.key
            part = entity or design.decomposition.parts[0]
            noun = topic_of(wide) if reshaping.source.query else owner_of(design.decomposition, part)
            names = ColumnNames.beside(self._case, ())
            reference = {names.copy_of(name, noun): name for name in owner}
            extraction = unfolding.extraction(nest, relation, names)
            child = self._name(noun, extraction)
            extraction = with_key_types(self._ddl, extraction, child, self.steering)
            parents = usual(self._ddl, wide, extraction, owner) if entity else wide
            rows = replace(extracted(self._ddl, parents, extraction, reference), name=child)
            branches.append(ChildDesign(extraction, owner, self._child(rows, extraction)))
        return replace(design, reshaping=replace(reshaping, branches=tuple(branches)))

    def _child(self, rows: Table, extraction: Extraction) -> Design:
        lists = extraction.lists if isinstance(extraction, Unnest) else ()
        cut = tuple(each.item.name for each in lists if isinstance(each.nested.spelling, Delimited))
        keys = tuple(each.key.name for each in lists if each.key)
        rows = replace(rows, primary_key=UniqueKey(rows.keys[0], is_new=True, numbers_items=bool(lists)))
        unfolding = Unfolding(self._ddl, rows, self._case, keys)
        unfolding, relation = self._unfolded(unfolding, None, nested_items(extraction), (*cut, *keys))
        entry = (*rows.keys[0][:-1], *keys)
        if keys and set(entry) <= set(relation.names) and relation.count(entry) == relation.rows:
            unfolding.source = replace(rows, uniques=(UniqueKey(entry, is_new=True),))
        design = self._split(unfolding, relation, tuple(each.item.name for each in lists if not each.key))
        assert design.reshaping
        design = replace(design, reshaping=replace(design.reshaping, key=rows.keys[0]))
        return self._with_children(design, unfolding, relation)

    def _name(self, owner: Words, extraction: Extraction) -> TableName:
        label, first, *others = (one_of(words(column.name)) for column in extraction.produced)
        starts = (first[:end] for end in range(len(first), 0, -1))  # `option`, of option_name and option_value
        shared = next((start for start in starts if all(other[: len(start)] == start for other in others)), first)
        what = label if first == ("value",) else shared
        if isinstance(extraction, Unnest) and extraction.lists[0].key:
            what, _ = map_words(extraction.columns[0])
        what = what[:-1] if what[1:] and what[-1] == "id" else what  # the ids of editors are a post's editors
        schema = self.table.name.schema
        namer = self._namer = self._namer or self.new_namer()
        proposed = namer.child(schema, owner, what)
        wanted = self._pending.name_of(extraction.kind, extraction.columns, proposed)
        return namer.claimed(schema, wanted or proposed)


def _tables(design: Design) -> list[tuple[Columns, Columns, int]]:
    """The key, columns and rows of each part."""
    return [(part.key, part.columns, part.rows) for part in design.decomposition.parts]


def _attributes(design: Design) -> set[str]:
    entities = (part for part in design.decomposition.parts if part.role is Role.ENTITY)
    return {name for part in entities for name in part.columns if name not in part.key}


def _repeats(table: Table, relation: Relation, item: str) -> bool:
    """Whether a list's items are worth a table of their own."""
    position = relation.positions([item])
    is_reference = KEY_WORDS.intersection(words(item)[-1:])
    is_fit = table.column(item).kind is Kind.TEXT and relation.is_exact(position) and not is_reference
    return (
        is_fit and relation.rows >= _FEW_ITEMS and relation.distinct(position) <= _MOST_DISTINCT_ITEMS * relation.rows
    )


def _is_filled_once(relation: Relation, entity: Part, columns: Columns) -> bool:
    """Whether most of the entities have the cells in just one of their rows, as they may have their other columns."""
    filled = relation.rows - relation.null_rows(relation.positions(columns))
    if not entity.odd or not entity.rows < 2 * filled <= 2 * entity.rows:
        return False
    rows = relation.held
    is_filled = np.any([rows.codes[c] != rows.columns[c].null for c in rows.positions(columns)], axis=0)
    return rows.take(np.flatnonzero(is_filled)).count(entity.key) == filled


def _owner(design: Design, relation: Relation, columns: Columns) -> Part | None:
    """The smallest entity that some cells belong to, if they do not belong to the row."""
    decomposition = design.decomposition

    def is_owner(part: Part) -> bool:
        has_key = (
            part.enforceable
            and set(part.odd).isdisjoint(part.key)
            and not any(
                decomposition.part(name).surrogate
                for name in part.references
                if {*decomposition.part(name).key} & {*part.key}
            )
        )
        odd = relation.count((*part.key, *columns)) - relation.count(part.key)
        key, first = (relation.positions(names[:1]) for names in (part.key, columns))
        may_lack_both = not part.optional or relation.null_rows(key) <= relation.null_rows(first)
        is_its_own = odd <= _MOST_ODD_LISTS * relation.count(columns) or _is_filled_once(relation, part, columns)
        return has_key and may_lack_both and is_its_own

    entities = (part for part in decomposition.parts if part.role is Role.ENTITY and part.key)
    owners = filter(is_owner, entities) if relation.count(columns) > 1 else ()
    return min(owners, key=lambda part: part.rows, default=None)
