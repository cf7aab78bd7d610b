"""Entities that need no new table, since the database has them already."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from unjoin import sql
from unjoin.changes.split.usual import usual_source
from unjoin.checks.grouping import Grouping
from unjoin.discovery.dirt.causes import MOST_ODD, is_most
from unjoin.discovery.foreign.references import insides, is_a_copy
from unjoin.engines import Engine
from unjoin.engines.base import Row
from unjoin.engines.ddl import ddl_for
from unjoin.errors import QueryError
from unjoin.planning.design import Design, Unsplit
from unjoin.planning.naming import renamed
from unjoin.schema import Column, Decomposition, Existing, Part, Role, Table, TableName
from unjoin.text import counted, listed
from unjoin.text.words import KEY_WORDS, singular, words
from unjoin.theory.dependencies import Columns

_PROBED_ROWS = 50

Pairs = Sequence[tuple[Column, Column]]
"""Columns of the source, each with its counterpart."""


class Reuse:
    """Names and declared foreign keys nominate a table, a few rows pair up the columns, and SQL proves the match."""

    def __init__(
        self, engine: Engine, asked: Collection[TableName], drafts: Sequence[Design], whole: Iterable[Unsplit]
    ) -> None:
        """No table that the `drafts` split can serve. One that is left `whole` can, by a key that it gains."""
        gained = {each.table: each.new_keys for each in whole}
        self._engine, self._asked = engine, asked
        self._changing = {each.source.name for each in drafts}
        self._splitting = {each.source.name for each in drafts if each.decomposition.parts[1:]}
        self._answered: set[TableName] = set()
        """The tables that have been reused, or have a note to say why not."""
        self._by_noun: dict[str, dict[tuple[TableName, Columns], None]] = {}
        for table in (table for table in engine.catalog.select() if table.name in asked or not is_a_copy(table)):
            for key in (
                each.columns for each in (table.primary_key, *table.uniques, *gained.get(table.name, ())) if each
            ):
                for noun in _nouns((table.name.name, *key)):
                    self._by_noun.setdefault(noun, {})[table.name, key] = None

    def applied(self, design: Design) -> Design:
        """Refer to what exists, with a note wherever an entity is built beside a table that might have served."""
        entities = [part.name for part in design.decomposition.parts if part.role is Role.ENTITY and part.rows]
        for name in reversed(entities):
            if any(part.name == name for part in design.decomposition.parts):
                design = self._from_catalog(design, design.decomposition.part(name))
        return design

    def unanswered(self) -> Iterator[str]:
        """A note for each table that was asked for, and that no entity has led to."""
        for table in sorted(set(self._asked) - self._answered):
            reason = "this plan splits it" if table in self._splitting else "no new table's key is named like its own"
            yield f"--reuse {table} has no effect, since {reason}."

    def _from_catalog(self, design: Design, part: Part) -> Design:
        """An existing table must hold the entity and all that is new below it, or the two could drift apart.

        One that differs for a few keys is still the entity's table, and a second one would mend nothing.
        """
        decomposition = design.decomposition
        source, whole = decomposition.source, _with_descendants(decomposition, part)
        need = _need_of_own_table(design, whole)
        rows = usual_source(ddl_for(self._engine), decomposition, whole) if whole.odd and not need else source
        used = {other.name for other in decomposition.parts}
        new = {other.name for other in decomposition.parts if not other.existing}
        found = [
            (table.name, None if need else self._home(rows, whole, table, key))
            for table, key in self._nominees(source, part)
            if table.name.name not in new
        ]
        homes = (each for _, each in found if isinstance(each, Existing))
        if not (home := min(homes, key=lambda each: bool(each.obstacle), default=None)):
            usual = need or f"it has no columns with the same values as {listed(whole.columns, 6)}"
            reasons = {table: usual for table, _ in found if table in self._asked}
            reasons |= {table: reason for table, reason in found if isinstance(reason, str)}
            self._answered.update(reasons)
            notes = (f"{table} cannot be reused for {listed(part.key)}, since {why}." for table, why in reasons.items())
            return replace(design, notes=(*design.notes, *notes))
        self._answered.add(home.table)
        name = part.name if home.table.name in used else home.table.name  # a second role keeps its own
        reusing = _replaced(decomposition, replace(whole, existing=home), name)
        return replace(design, decomposition=_pruned(reusing, decomposition))

    def _home(self, source: Table, part: Part, table: Table, key: Columns) -> Existing | str | None:
        """A table that has every key of the part and nearly all its values. One that was asked for has no obstacle.

        Or else why it cannot serve, if it seems to hold the same entity.
        """
        pairs = self._paired(source, part, table, key)
        if not pairs or (differing := self._lacking(source, part, table, pairs)) is None:
            return None
        keys = [pair for pair in pairs if pair[0].name in part.key]
        if absent := differing and self._lacking(source, part, table, keys):
            return f"it lacks {absent:,} of the {counted(part.rows, 'key')}; add their rows to it, and plan again"
        home = Existing(table.name, tuple(theirs.name for _, theirs in pairs))
        if differing:
            home = replace(home, obstacle=f"{table.name} has other values for {counted(differing, 'key')}")
        elif table.name in self._changing:
            home = replace(home, obstacle=f"{table.name} is to change first")
        is_unfit = differing > MOST_ODD * part.rows or (home.obstacle and table.name in self._asked)
        return home.obstacle if is_unfit else home

    def _nominees(self, source: Table, part: Part) -> Iterator[tuple[Table, Columns]]:
        found: dict[tuple[TableName, Columns], None] = {}
        for declared in source.foreign_keys:
            if set(declared.columns) == set(part.key) and declared.parent_columns:
                parent_of = dict(zip(declared.columns, declared.parent_columns, strict=True))
                found[declared.parent, tuple(parent_of[name] for name in part.key)] = None
        for noun in (*_nouns(part.key), *sorted(noun for name in part.key for noun in insides(words(name)))):
            found |= self._by_noun.get(noun, {})
        for name, key in found:
            table = self._engine.catalog.by_name.get(name)
            is_usable = table and table.type == "table" and not table.unreadable and name not in self._splitting
            is_whole = table and len(key) == len(part.key) and {*key} <= {*table.column_names}
            if table and is_usable and is_whole and name.schema == source.name.schema:
                yield table, key

    def _paired(self, source: Table, part: Part, table: Table, key: Columns) -> Pairs | None:
        """Pair each column with the one that agrees best with it in a few rows, and then has the closest name."""
        engine, mine = self._engine, [source.column(name) for name in part.columns]
        keys = list(zip(map(source.column, part.key), map(table.column, key), strict=True))
        if len(table.columns) < len(mine) or not all(engine.comparable(*pair) for pair in keys):
            return None
        shown = Grouping(engine, source).shown(part.columns, "s") + Grouping(engine, table).shown(
            table.column_names, "e"
        )
        sample = _present(source, part).limit(_PROBED_ROWS)
        probe = sql.select(*(value.unalias() for value in shown)).from_(sql.subquery(sample, "s"))
        rows = self._answer(probe.join(sql.source(table, "e"), on=self._same(keys)))
        # A key that fills the first rows must not decide alone.
        rows = list({repr(row): row for row in rows}.values())
        if not rows:
            return None
        values = [list(map(repr, column)) for column in zip(*rows, strict=True)]
        found = dict(keys)
        for column, ours in zip(mine, values, strict=False):
            options = {
                c: (agreeing, len(set(words(c.name)) & set(words(column.name))))
                for c, theirs in zip(table.columns, values[len(mine) :], strict=True)
                if is_most(agreeing := sum(map(str.__eq__, ours, theirs)), len(rows))
                and _is_alike(engine, column, c)
                and c not in found.values()
            }
            if column not in found:
                if not options:
                    return None
                found[column] = max(options, key=options.__getitem__)
        return [(column, found[column]) for column in mine]

    def _same(self, pairs: Pairs) -> exp.Expr:
        same = self._engine.same
        return sql.all_of(
            same(ours, sql.column(ours.name, "s"), sql.column(theirs.name, "e")) for ours, theirs in pairs
        )

    def _lacking(self, source: Table, part: Part, table: Table, pairs: Pairs) -> int | None:
        """How many of the part's rows are not in the table, value for value. None if the engine will not say."""
        ours = Grouping(self._engine, source).grouped(sql.subquery(_present(source, part), "t"), part.columns)
        theirs = Grouping(self._engine, table).grouped(sql.source(table, "t"), [pair[1].name for pair in pairs])
        key = next(theirs.name for ours, theirs in pairs if ours.name in part.key)
        lacking = sql.select(sql.count()).from_(sql.subquery(ours, "s")).where(sql.is_null(sql.column(key, "e")))
        lacking = sql.left_join(lacking, sql.subquery(theirs, "e"), self._same(pairs))
        return next((int(count) for (count,) in self._answer(lacking)), None)

    def _answer(self, query: exp.Select) -> list[Row]:
        """No rows where the engine refuses: a table may need a collation or a privilege that we lack."""
        try:
            return self._engine.query(query)
        except QueryError:
            return []


def left_in_place(decomposition: Decomposition, part: Part) -> Decomposition | None:
    """Without an entity that an existing table holds: what referred to it keeps its columns. None if nothing can."""
    others = [other for other in decomposition.parts if other is not part]
    holders = [
        *(other for other in others if part.name in other.references),
        *(o for o in others if o.role is Role.MAIN),
    ]
    if not holders:
        return None

    def without(other: Part) -> Part:
        references = tuple(name for name in other.references if name != part.name)
        if other is not holders[0]:
            return replace(other, references=references)
        held = dict.fromkeys((*other.columns, *part.columns))
        columns = (
            [name for name in decomposition.source.column_names if name in held] if other.role is Role.MAIN else held
        )
        existing = other.existing and Existing(other.existing.table, tuple(columns))
        references = tuple(dict.fromkeys((*references, *part.references)))
        odd = () if other.role is Role.MAIN else tuple(name for name in held if name in (*other.odd, *part.odd))
        return replace(other, columns=tuple(columns), references=references, existing=existing, odd=odd)

    return replace(decomposition, parts=tuple(map(without, others)))


def _need_of_own_table(design: Design, part: Part) -> str | None:
    """Why an entity is built whatever tables exist."""
    if part.name in design.chosen:
        return f"you have asked for a table called {part.name}"
    if not part.enforceable or part.surrogate is not None:
        return "the new table is to have a surrogate key"
    if _is_constrained(design.source, part):
        return "a constraint or an index on its other columns needs a new table to go to"
    return None


def _is_alike(engine: Engine, ours: Column, theirs: Column) -> bool:
    """The view must compare and convert its values as the table did."""
    return engine.comparable(ours, theirs) and (ours.kind, ours.collation) == (theirs.kind, theirs.collation)


def _is_constrained(source: Table, part: Part) -> bool:
    """Whether the source has a constraint or an index that only a table of the entity's own could take over."""
    objects = [
        *source.keys,
        *(check.columns for check in source.checks),
        *(key.columns for key in source.foreign_keys),
        *(index.mentions for index in source.indexes),
    ]
    return not set(part.columns).difference(part.key).isdisjoint(name for columns in objects for name in columns)


def _nouns(names: Sequence[str]) -> list[str]:
    return sorted({singular(word) for name in names for word in words(name)} - KEY_WORDS)


def _present(source: Table, part: Part) -> exp.Select:
    """The source's rows that have this entity."""
    query = sql.select(*(sql.column(name, "t") for name in part.columns)).from_(sql.source(source, "t"))
    return query.where(sql.is_null(sql.column(part.key[0], "t")).not_())


def _with_descendants(decomposition: Decomposition, part: Part) -> Part:
    """The part with the columns of the new entities that it leads to. It still refers to those that exist."""
    columns, reached, existing = list(part.columns), set(part.references), []
    for other in decomposition.parts:
        if other.name in reached and other.existing:
            existing.append(other.name)
        elif other.name in reached:
            columns += other.columns
            reached.update(other.references)
    own = tuple(dict.fromkeys(columns))
    odd = tuple(name for name in own if name in decomposition.odd)
    return replace(part, columns=own, references=tuple(existing), uniques=(), odd=odd)


def _replaced(decomposition: Decomposition, part: Part, name: str) -> Decomposition:
    parts = tuple(part if other.name == part.name else other for other in decomposition.parts)
    return renamed(replace(decomposition, parts=parts), {part.name: name})


def _pruned(decomposition: Decomposition, before: Decomposition) -> Decomposition:
    """Without the entities that nothing refers to any more."""
    was_referred_to = {name for part in before.parts for name in part.references}
    kept: list[Part] = []
    for part in decomposition.parts:
        if part.name not in was_referred_to or any(part.name in other.references for other in kept):
            kept.append(part)
    return replace(decomposition, parts=tuple(kept))
