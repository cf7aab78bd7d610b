"""Designs tables one at a time, then settles what concerns them all: names and shared entities."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce

from unjoin.checks.dependency import query_text
from unjoin.discovery.loading import relation_of
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.errors import QueryError, UnjoinError
from unjoin.planning import consequences
from unjoin.planning.children import with_children
from unjoin.planning.choice import choose
from unjoin.planning.constraints import Constraints, new_keys
from unjoin.planning.deduction import deduce, stated_scheme
from unjoin.planning.design import UNREADABLE, Claim, Design, Designs, ExplainedSplit, NewKey, NewLink, Skipped, Unsplit
from unjoin.planning.guidance import guidance_for, require_assumptions, with_assumed_keys, with_decided_keys
from unjoin.planning.lookups import lookup_notes, with_lookup
from unjoin.planning.mirrors import mirrored
from unjoin.planning.naming import Namer
from unjoin.planning.outline import Guidance, Outline, OutlineSplit, Piece
from unjoin.planning.parts import draw_parts, is_declared
from unjoin.planning.pending import Pending
from unjoin.planning.preservation import preserving
from unjoin.planning.proof import confirm, premises
from unjoin.planning.reshaping import Reshaper
from unjoin.planning.reuse import Reuse, left_in_place
from unjoin.planning.roles import Roles
from unjoin.planning.sharing import RequestedNames, shared
from unjoin.planning.steering import Steering, TableSteering
from unjoin.runtime import progress
from unjoin.schema import Catalog, Decomposition, Part, Role, Table, TableName
from unjoin.schema.lineage import OWN_TRIGGER
from unjoin.text import listed
from unjoin.theory import FD, Dependency, Form, Key, Scheme, is_lossless
from unjoin.theory.dependencies import Columns, Redundancy
from unjoin.theory.forms import broken_form


def design_tables(engine: Engine, names: Sequence[str], steering: Steering, *, prove: bool = True) -> Designs:
    """Design the tables named, or all. With `prove`, SQL confirms what each design relies on."""
    with engine.snapshot():
        tables = engine.catalog.own(names)
        if steering.scope is not None and not names:
            tables = tuple(table for table in tables if table.name in steering.scope)
        for table in tables if names else ():
            _require_plannable(table)
        while True:
            planner = Planner(engine, tables, steering, named=bool(names), prove=prove)
            engine.count_ahead(planner.tables)
            with progress.task("Planning", len(planner.tables)) as advance:
                for table in planner.tables:
                    planner.read(table)
                    advance(1)
            designs = planner.constraints.completed(planner.designs())
            if steering.referring or not (referring := planner.constraints.obstacles.referring):
                return designs
            # Links are found last, and these bear on how their columns are designed.
            steering = replace(steering, referring=referring)


def _require_plannable(table: Table) -> None:
    table.require_readable()
    if table.type != "table" or table.internal:
        what = {"table": "an internal table", "view": "a view", "virtual": "a virtual table"}[table.type]
        raise UnjoinError(f"{table.name} is {what}, which cannot be split; name an ordinary table")


class Planner:
    """Give it each of its `tables`, by `read` or `add`, then ask for the `designs`. It keeps no rows."""

    def __init__(
        self, engine: Engine, tables: Sequence[Table], steering: Steering, *, named: bool = False, prove: bool = True
    ) -> None:
        self._engine, self._steering, self._prove = engine, steering, prove
        self._named = tuple(table.name for table in tables) if named else ()
        skip = {steering.find(engine.catalog, name).name for name in steering.skip}.difference(self._named)
        self.tables = tuple(table for table in tables if table.name not in skip)
        self._typed = steering.by_table(engine.catalog, self.tables)
        self._decided = {table.name: Pending(self._typed[table.name]).take(table) for table in self.tables}
        self._skipped = [Skipped(table.name, "skipped on request") for table in tables if table.name in skip]
        self._reused = {steering.find(engine.catalog, name).name for name in steering.reuse}
        self.constraints = Constraints(engine, steering, self._decided, prove=prove)
        self._roles = Roles(engine, prove)
        self._unsplit: list[Unsplit] = []
        self._wholes: dict[TableName, Unsplit] = {}
        self._drafts: list[Design] = []
        """Each child's stands by itself too, after its parent's."""
        self._accepted: dict[TableName, tuple[Dependency, ...]] = {}
        self._mended: dict[TableName, Relation | None] = {}
        """The rows that the entities are drawn from, if some cells are odd. They are kept for one table at a time."""
        self._confirmations: dict[TableName, Callable[[], None]] = {}
        """The proof of each table's latest draft. It waits, since a draft may be given up."""

    def read(self, table: Table) -> None:
        """Design a table from its rows. Planning reads them nowhere else."""
        reason = table.unreadable
        if reason is None:
            try:
                relation = relation_of(self._engine, table)
            except QueryError as error:
                if self._named:
                    raise
                reason = error.reason
            else:
                if design := self.add(table, relation):
                    is_split, is_last = isinstance(design, Design), table is self.tables[-1]
                    self.constraints.add(table, relation, is_split=is_split, is_last=is_last)
                return
        self._skipped.append(Skipped(table.name, f"{UNREADABLE} ({reason})"))

    def add(self, table: Table, relation: Relation) -> Design | Unsplit | None:
        """Design a table from rows already read. Its parts get their names in `designs`. None if steering skips it."""
        if (typed := self._typed.get(table.name)) is None:
            return None
        if any(trigger.name.startswith(OWN_TRIGGER) for trigger in table.triggers):
            self._skipped.append(Skipped(table.name, "a migration of it is applied; finish or revert that first"))
            return None
        typed = with_children(table, relation, self._steering, typed)
        mended = self._mended.__getitem__
        reshaper = Reshaper(self._engine, self._steering, self._namer, self._draft, mended, table, relation, typed)
        drafted = reshaper.designs()
        confirmations, self._confirmations = self._confirmations, {}
        for each in drafted:
            confirmations.get(each.design.source.name, lambda: None)()
        design, decided = drafted[0].design, drafted[0].decided
        self._decided[table.name] = decided
        if not design.reshaping and not design.decomposition.parts[1:]:
            unused = [f"There is no new table to call {listed(n.name for n in decided.names)}."] * bool(decided.names)
            self._unsplit.append(replace(self._wholes[table.name], notes=(*design.notes, *unused)))
            return self._unsplit[-1]
        for each in drafted:
            self._drafts.append(each.design)
            self._decided[each.design.source.name] = each.decided
            self._roles.meet(each.design.decomposition, self._mended.pop(each.design.source.name) or each.relation)
            self.constraints.add_derived(each.design.source, each.relation, each.new_columns)
        return design

    def _namer(self) -> Namer:
        wanted = [naming.name for decided in self._typed.values() for naming in decided.names]
        return Namer(self._engine, wanted, (b.design.source.name for draft in self._drafts for b in draft.branches))

    def _draft(self, table: Table, relation: Relation, decided: TableSteering, is_exact: bool) -> Design:
        """Split a table, stored or derived. One that calls for no split has just its main part."""
        require_assumptions(self._engine, table, decided)
        self._accepted[table.name] = ()
        self._confirmations.pop(table.name, None)
        whole = Piece(table.column_names, next(iter(table.keys), ()), Role.MAIN, relation.rows)
        outline, steps, notes = Outline((whole,), (), ()), tuple[ExplainedSplit, ...](), tuple[str, ...]()
        if self._steering.allows("split"):
            outline, steps, accepted = self._outline(with_assumed_keys(table, decided), relation, decided, is_exact)
            self._accepted[table.name] = accepted
            notes = (*outline.notes, *consequences.steering_notes(self._steering, decided, outline, relation))
            if relation.caveat:
                notes += (f"The table {relation.caveat}.",)
        self._mended[table.name], usual = outline.mended, outline.mended or relation
        if len(outline.pieces) == 1 and not (decided.lookups and self._steering.allows("split")):
            unsplit = Unsplit(table.name, relation.rows, outline.pieces[0].key, outline.set_aside, notes)
            return self._whole(table, relation, decided, unsplit)
        parts = draw_parts(table, usual, outline.pieces, decided.keys)
        if parts[0].role is Role.MAIN and not self._steering.allows("key"):
            parts = (replace(parts[0], key=next(iter(table.keys), ()), uniques=()), *parts[1:])
        lookups = self._roles.with_counterparts(Decomposition(table, parts), usual, decided.lookups)
        parts = reduce(partial(with_lookup, table, usual), lookups, parts)
        decomposition = Decomposition(table, parts, outline.dropped_columns, outline.drops_duplicates)
        relies_on = premises(decomposition, steps)
        if self._prove and relation.rows:
            unproved = [each for each in relies_on if each not in decided.assume]
            self._confirmations[table.name] = partial(confirm, self._engine, table, relation, unproved)
        losses = tuple(consequences.losses(decomposition, relation))
        design = Design(decomposition, relation.rows, steps, outline.set_aside, relies_on, losses=losses, notes=notes)
        return replace(design, odd=outline.odd)

    def _whole(self, table: Table, relation: Relation, decided: TableSteering, whole: Unsplit) -> Design:
        insists = self._steering.insists("key")
        found = new_keys(self._engine.catalog, table, relation, decided, insists=insists)
        keys = tuple(found) if self.constraints.allows("key") else ()
        self._wholes[table.name] = replace(whole, new_keys=keys)
        key = next((each.columns for each in keys if each.is_primary), next(iter(table.keys), ()))
        uniques = tuple(each.columns for each in keys if not each.is_primary)
        main = Part("0", table.column_names, key, Role.MAIN, whole.rows, uniques=uniques)
        return Design(Decomposition(table, (main,)), whole.rows, (), whole.set_aside, notes=whole.notes)

    def _outline(
        self, table: Table, relation: Relation, decided: TableSteering, is_exact: bool
    ) -> tuple[Outline, tuple[ExplainedSplit, ...], tuple[Dependency, ...]]:
        """The pieces, the steps that lead to them, and every dependency that they treat as design."""
        guidance = guidance_for(self._engine, table, self._steering, decided)
        if table.name not in self._engine.catalog.by_name:  # a child keeps a row for each item
            functional = tuple(each for each in guidance.assume if isinstance(each, FD))
            guidance = replace(guidance, assume=functional, use_mvds=False, use_jds=False)
        guidance = replace(guidance, exact=is_exact or guidance.exact)
        if relation.rows:
            outline = _chosen(relation, table, self._engine.catalog, guidance)
            if twins := mirrored(table, outline.mended or relation, outline, guidance):
                outline = _chosen(relation, table, self._engine.catalog, guidance, twins)
            steps = tuple(_explained(split, outline.mended or relation, outline.odd) for split in outline.splits)
        else:
            scheme = stated_scheme(table, guidance)
            outline, steps = deduce(table, scheme, guidance)
            assert is_lossless(scheme, [piece.columns for piece in outline.pieces])
        accepted = (*decided.assume, *map(Key, table.keys), *(step.dependency for step in steps))
        if self._steering.form is Form.THIRD and steps:
            keyed = (FD(p.key, p.columns) for p in outline.pieces if p.key)
            scheme = Scheme(table.column_names, (*(each for each in accepted if isinstance(each, FD | Key)), *keyed))
            pieces, steps = preserving(scheme, outline.pieces, steps, relation.count)
            if outline.odd and pieces != outline.pieces:  # a column in two tables would have two usual values
                return self._outline(table, relation, decided, is_exact=True)
            outline = replace(outline, pieces=pieces)
        return with_decided_keys(outline, decided), steps, accepted

    @cached_property
    def _wishes(self) -> RequestedNames:
        return RequestedNames.of(
            self._engine, self._drafts, [self._decided[draft.source.name] for draft in self._drafts]
        )

    @cached_property
    def named(self) -> tuple[Design, ...]:
        """The splits with their names, each referring to any table that has one of its entities already."""
        reuse, named = Reuse(self._engine, self._reused, self._drafts, self._unsplit), []
        for draft in self._drafts:
            decomposition, chosen = self._wishes.namer.named(draft.decomposition, self._wishes.early[draft.source.name])
            steps = tuple(step.without_absent(draft.decomposition) for step in draft.splits)
            named.append(reuse.applied(replace(draft, decomposition=decomposition, splits=steps, chosen=chosen)))
        if named:
            named[0] = replace(named[0], notes=(*named[0].notes, *reuse.unanswered()))
        elif self._unsplit:
            self._unsplit[0] = replace(self._unsplit[0], notes=(*self._unsplit[0].notes, *reuse.unanswered()))
        return tuple(named)

    def designs(self) -> Designs:
        """An existing table becomes the only store of another's values only if the user has asked."""
        named = self.named
        split, unsplit, skipped, known = [], list(self._unsplit), list(self._skipped), self._engine.catalog.by_name
        links: tuple[NewLink, ...] = ()
        for design in named:
            source, parts = design.source, design.decomposition.parts
            homes = [p.name for p in parts if p.existing and p.existing.table in known.keys() - self._reused]
            for part in (design.decomposition.part(name) for name in homes):
                if (rest := left_in_place(design.decomposition, part)) is None:
                    skipped.append(
                        Skipped(source.name, f"{part.name} has some of its values; allow --reuse {part.name}")
                    )
                    break
                design, link = _without(design, rest, part)
                is_declared_link = any({*key.columns} == {*link.columns} for key in source.foreign_keys)
                others = (each for each in links if (each.table, {*each.columns}) != (link.table, {*link.columns}))
                links = (*others, *[link] * (self.constraints.allows("link") and not is_declared_link))
            else:
                main, *others_parts = design.decomposition.parts
                if others_parts or design.reshaping:
                    split.append(design)
                    continue
                is_new = main.key and main.enforceable and not source.primary_key and not is_declared(source, main.key)
                keys = (NewKey(main.key, True),) if is_new and self.constraints.allows("key") else ()
                unsplit.append(Unsplit(source.name, design.rows, main.key, design.set_aside, design.notes, keys))
        left = {each.table for each in skipped}
        left |= {own.source.name for design in self.named if design.source.name in left for own in design.walk()}
        split = [design for design in split if design.source.name not in left]
        finished = {each.source.name: self._finished(each) for each in shared(split, self._roles, self._wishes)}
        split = [d.mapped(lambda each: finished[each.source.name]) for name, d in finished.items() if name in known]
        steering = self._steering
        settings = self._named, steering.form, steering.strict, steering.origin, links, steering.old_name
        return Designs(tuple(split), tuple(unsplit), tuple(skipped), *settings, steering=steering)

    def _finished(self, draft: Design) -> Design:
        decomposition = draft.decomposition
        engine, source = self._engine, draft.source
        made = {step.dependency for step in draft.splits} | {*self._decided[source.name].assume}
        accepted = [each for each in self._accepted[source.name] if isinstance(each, Key) or each in made]
        unenforced = consequences.unenforced(decomposition, accepted)
        return replace(
            draft,
            unenforced=tuple(Claim(d, query_text(engine, source, d)) for d in unenforced),
            refuses=tuple(consequences.refused_writes(decomposition)) if engine.may_gain_keys else (),
            notes=(*consequences.key_notes(decomposition), *lookup_notes(decomposition), *draft.notes),
        )


def _without(design: Design, rest: Decomposition, part: Part) -> tuple[Design, NewLink]:
    """A design that leaves an entity's columns where they are, and the foreign key to the table that has them too."""
    assert part.existing
    home, copied = part.existing.table, [name for name in part.columns if name not in part.key]
    theirs = dict(zip(part.columns, part.existing.columns, strict=True))

    def is_kept(dependency: Dependency) -> bool:
        return not (isinstance(dependency, FD) and set(dependency.columns) <= set(part.columns))

    note = f"{home} has {listed(copied, 6)} too. They may be history, so they stay; --reuse {home} drops them."
    if obstacle := part.existing.obstacle:
        note = f"{home} has {listed(copied, 6)} too, so no new table is made. Nothing moves, since {obstacle}."
    steps, relies_on = (step for step in design.splits if is_kept(step.dependency)), filter(is_kept, design.relies_on)
    design = replace(
        design, decomposition=rest, splits=tuple(steps), relies_on=tuple(relies_on), notes=(*design.notes, note)
    )
    design = replace(design, odd={name: cells for name, cells in design.odd.items() if name in rest.odd})
    if (reshaping := design.reshaping) and not (design.odd or reshaping.conversions or reshaping.branches):
        design = replace(design, decomposition=replace(rest, source=design.table), reshaping=None)
    return design, NewLink(design.source.name, part.key, home, tuple(theirs[name] for name in part.key))


def _chosen(
    relation: Relation, table: Table, catalog: Catalog, guidance: Guidance, twins: tuple[FD, ...] = ()
) -> Outline:
    """Assuming a split that would be made anyway changes nothing, so only the other assumptions are pressed."""
    pressed: tuple[Redundancy, ...] = ()
    while True:
        outline = choose(relation, table, catalog, replace(guidance, assume=(*pressed, *twins)))
        followed = {*pressed, *(split.dependency for split in outline.splits)}
        if followed.issuperset(guidance.assume):
            own = (
                replace(s, assumed=False) if any(s.dependency.lhs == fd.lhs for fd in twins) else s
                for s in outline.splits
            )
            splits = (replace(s, assumed=s.assumed or s.dependency in guidance.assume) for s in own)
            return replace(outline, splits=tuple(splits))
        pressed += tuple(each for each in guidance.assume if each not in followed)


def _explained(split: OutlineSplit, relation: Relation, odd: Mapping[str, int]) -> ExplainedSplit:
    keys = (split.before.key, *split.before.alternate_keys, *_overlapping_key(split, relation))
    form = broken_form(split.dependency, keys)
    cells = sum(odd.get(name, 0) for name in split.dependency.columns)
    return ExplainedSplit(split.dependency, form, split.evidence, split.assumed, split.before, split.after, cells)


def _overlapping_key(split: OutlineSplit, relation: Relation) -> list[Columns]:
    """If `tutor -> subject` and (student, tutor) is the key, (student, subject) may be one too. 3NF allows that."""
    found, piece = split.dependency, split.before
    key = piece.key or piece.columns
    if not isinstance(found, FD) or len(found.rhs) > 1 or not set(found.lhs) < set(key):
        return []
    rest = tuple(name for name in key if name not in found.columns)
    coarse, fine, alone, together = map(relation.count, (found.rhs, found.lhs, rest, rest + found.rhs))
    return [rest + found.rhs] if coarse < fine and alone < together == piece.rows else []
