"""A few real rows for each change of a plan, before and after. Only the first rows of a table are read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sqlglot import exp

from unjoin import sql
from unjoin.changes.base import alias_of
from unjoin.changes.reshape.checks import irregular
from unjoin.changes.reshape.levels import converted, derived, extracted, widened
from unjoin.changes.split.queries import row
from unjoin.changes.split.usual import usual_source
from unjoin.changes.steps import Conversion, Values
from unjoin.engines.ddl import Ddl
from unjoin.migration.items import Item, part_for
from unjoin.planning.changes import level_of
from unjoin.planning.design import ChildDesign, Design, ExplainedSplit
from unjoin.planning.outline import Piece
from unjoin.schema import Column, Part, Role, Table, TableName
from unjoin.text import clipped, fresh
from unjoin.theory import FD, MVD
from unjoin.theory.dependencies import Columns

_SHOWN, _MOST_CHILDREN, _PARENTS = 6, 9, 3
_MOST_ROWS, _MOST_CELLS = 3000, 200_000
"""That are read of one table, to choose from."""
_PARENTS_READ = 40

Row = Mapping[str, Any]


@dataclass(frozen=True)
class Rows:
    table: TableName | None
    """By its name in the changes. None for one that is divided further."""
    rows: Sequence[Row]
    key: Columns = ()


@dataclass(frozen=True)
class Preview:
    before: Rows
    after: tuple[Rows, ...]


@dataclass
class Previews:
    ddl: Ddl
    _heads: dict[TableName, list[Row]] = field(default_factory=dict)

    def of(self, item: Item) -> Preview | None:
        """None where no value changes, or there are no rows."""
        match item.what:
            case ExplainedSplit():
                found = self._split(item.design, item.what)
            case Part():
                found = self._lookup(item.design, item.what)
            case ChildDesign():
                found = self._extraction(item.design, item.what)
            case Conversion() if item.what.consumed:
                found = self._conversion(item.design, item.what)
            case _:
                return None
        return found if found.before.rows else None

    def odd_cells(self, item: Item) -> list[Row]:
        """Some of a change's cells that go to the table of exceptions, each with its row's key."""
        if isinstance(item.what, ExplainedSplit):
            return [cell for part in item.parts if part.odd for cell in self._unusual(item.design, part)]
        design = item.design
        if not (wanted := [name for name in item.odd if name in design.irregular]):
            return []
        query = irregular(self.ddl, level_of(self.ddl, design))
        *names, _ = query.named_selects
        among = exp.In(this=sql.column(names[-2], "t"), expressions=[*map(self.ddl.cells.text, wanted)])
        values = (sql.column(name, "t") for name in names)
        return self._read(sql.rows_of(sql.subquery(query, "t"), among, *values).limit(_SHOWN), names)

    def _unusual(self, design: Design, part: Part) -> Iterator[Row]:
        """The cells that differ from their entity's, and then the keys that are misspelt."""
        source, engine, ours, theirs = design.source, self.ddl.engine, row("t"), row("u")
        usual = sql.source(usual_source(self.ddl, design.decomposition, part), "u")
        key = tuple(dict.fromkeys([*design.decomposition.parts[0].key, *part.key]))
        column, value, norm = (fresh(word, key) for word in ("column", "value", "usual value"))

        def same(names: Iterable[str]) -> exp.Expr:
            return sql.all_of(engine.same(source.column(name), ours(name), theirs(name)) for name in names)

        def shown(values: Values, names: Iterable[str]) -> list[exp.Expr]:
            return [engine.portable(source.column(name), values(name)) for name in names]

        def first(query: exp.Select) -> exp.Select:
            return sql.ordered(query, engine.identities([(source.column(n), ours(n)) for n in key])).limit(_SHOWN)

        if facts := [name for name in part.odd if name not in part.key]:
            query = sql.rows_of(
                sql.source(source, "t"), sql.negated(same(facts)), *shown(ours, (*key, *facts)), *shown(theirs, facts)
            )
            query.append("joins", exp.Join(this=usual.copy(), on=same(part.key)))
            cells = [
                dict(zip(key, found, strict=False)) | {column: name, value: odd, norm: expected}
                for found in (tuple(map(clipped, each)) for each in engine.query(first(query)))
                for name, odd, expected in zip(facts, found[len(key) :], found[-len(facts) :], strict=False)
                if repr(odd) != repr(expected)
            ]
            yield from cells[:_SHOWN]
        if part.witnesses:
            is_unknown = sql.all_of([sql.not_null(ours(part.key[0])), sql.is_null(theirs(part.key[0]))])
            query = sql.left_join(
                sql.rows_of(sql.source(source, "t"), is_unknown, *shown(ours, key)), usual, same(part.key)
            )
            for each in map(dict, self._read(first(query), key)):
                typed = each.pop(part.key[0])
                yield each | {column: part.key[0], value: typed}

    def _read(self, query: exp.Select, names: Sequence[str]) -> list[Row]:
        batches = self.ddl.engine.stream(query, 64)
        return [dict(zip(names, map(clipped, each), strict=True)) for batch in batches for each in batch]

    def _select(
        self, table: Table, values: Sequence[tuple[Column, exp.Expr]], where: exp.Expr | None, most: int
    ) -> list[Row]:
        portable = (self.ddl.engine.portable(column, value) for column, value in values)
        query = sql.rows_of(sql.source(table, alias_of(table.name)), where, *portable).limit(most)
        return self._read(query, [column.name for column, _ in values])

    def _head(self, table: Table, columns: Iterable[str], most: int) -> list[Row]:
        values = [(table.column(name), row(alias_of(table.name))(name)) for name in dict.fromkeys(columns)]
        return self._select(table, values, None, most)

    def _first_rows(self, table: Table) -> list[Row]:
        if table.name not in self._heads:
            most = min(_MOST_ROWS, _MOST_CELLS // len(table.columns))
            self._heads[table.name] = self._head(table, table.column_names, most)
        return self._heads[table.name]

    def _split(self, design: Design, step: ExplainedSplit) -> Preview:
        dependency, before = step.dependency, step.before
        own = _name(design, before)
        main = design.decomposition.parts[0]
        key = main.key if before.role is main.role is Role.MAIN else before.key
        others = [name for name in before.columns if name not in dependency.columns]
        shown = tuple(dict.fromkeys([*(key or others[:1]), *dependency.columns]))
        rows = self._first_rows(design.source)
        rows = _cut(rows, shown) if before.role is Role.MAIN else _distinct(rows, shown)
        if isinstance(dependency, FD):
            rows = _repeating(rows, dependency, has_typos=bool(design.odd))
        else:
            rows = _product(rows, dependency) if isinstance(dependency, MVD) else rows[:_SHOWN]

        def after(piece: Piece) -> Rows:
            is_main = piece.role is Role.MAIN
            columns = [name for name in shown if name in piece.columns or (is_main and name in key)]
            part, kept = part_for(design, piece), (_cut if is_main else _distinct)(rows, columns)
            spelled = part.spelling if part and part.shared else str
            own = [{spelled(name): value for name, value in each.items()} for each in kept]
            return Rows(_name(design, piece), own, key if is_main else tuple(map(spelled, piece.key)))

        return Preview(Rows(own or design.source.name, rows, key), tuple(map(after, step.after)))

    def _lookup(self, design: Design, part: Part) -> Preview:
        """The numbers are an example, since they depend on all the rows."""
        [column], number, key = part.key, str(part.surrogate), design.decomposition.parts[0].key
        filled = [each for each in self._first_rows(design.source) if each[column] is not None]
        rows = _cut(filled[:_SHOWN], dict.fromkeys([*key, column]))
        values = _distinct(rows, [column])
        kept = [
            {n: each[n] for n in key if n != column} | {number: values.index({column: each[column]}) + 1}
            for each in rows
        ]
        numbered = [{number: n, **each} for n, each in enumerate(values, 1)]
        name = design.source.name
        lookup = Rows(TableName(part.table, name.schema), numbered, (number,))
        return Preview(Rows(name, rows, key), (Rows(name, kept, key), lookup))

    def _conversion(self, design: Design, step: Conversion) -> Preview:
        assert design.reshaping
        table, steps = design.table, design.reshaping.conversions
        stored = row(alias_of(table.name))
        old, new = (converted(self.ddl, steps[: steps.index(step) + n], stored) for n in (0, 1))
        key = design.reshaping.key if table.has(design.reshaping.key) else ()
        keys = [(table.column(name), stored(name)) for name in key if name not in step.columns]
        is_filled = sql.not_null(old(step.columns[0]))
        before, after = (
            self._select(table, [*keys, *((column, value(column.name)) for column in columns)], is_filled.copy(), 4)
            for value, columns in ((old, step.consumed), (new, step.produced))
        )
        return Preview(Rows(table.name, before, key), (Rows(table.name, after, key),))

    def _extraction(self, design: Design, branch: ChildDesign) -> Preview:
        assert design.reshaping
        step, owner, child = branch.extraction, branch.owner, branch.design.table
        wide = widened(self.ddl, design.table, design.reshaping.conversions)
        value, reference = row(alias_of(wide.name)), dict(zip(child.column_names, owner, strict=False))
        is_filled = sql.any_of(sql.not_null(value(name)) for name in step.columns)
        own = (sql.named(value(name), name) for name in dict.fromkeys((*owner, *step.columns)))
        first = derived(wide, sql.rows_of(sql.source(wide, alias_of(wide.name)), is_filled, *own).limit(_PARENTS_READ))
        made = replace(extracted(self.ddl, first, step, reference), name=child.name)
        parents = _distinct(self._head(first, (*owner, *step.columns), _PARENTS_READ), (*owner, *step.columns))
        children = _grouped(_distinct(self._head(made, made.column_names, _MOST_ROWS), made.column_names), [*reference])

        def of(parent: Row) -> list[Row]:
            return children.get(repr([parent[name] for name in owner]), [])

        # Those with a few children show it best.
        chosen = sorted(parents, key=lambda each: not 1 < len(of(each)) <= _MOST_CHILDREN // _PARENTS + 1)[:_PARENTS]
        rows = [each for parent in chosen for each in of(parent)[: _MOST_CHILDREN // _PARENTS + 1]]
        return Preview(Rows(design.source.name, chosen, owner), (Rows(child.name, rows, made.keys[0]),))


def _name(design: Design, piece: Piece) -> TableName | None:
    part, source = part_for(design, piece), design.source.name
    if part is None or part.role is Role.MAIN:
        return source if part else None
    return part.existing.table if part.existing else TableName(part.table, source.schema)


def _cut(rows: Iterable[Row], columns: Iterable[str]) -> list[Row]:
    return [{name: each[name] for name in columns} for each in rows]


def _grouped(rows: Iterable[Row], columns: Sequence[str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for each in rows:
        groups.setdefault(repr([each[name] for name in columns]), []).append(each)
    return groups


def _distinct(rows: Iterable[Row], columns: Sequence[str]) -> list[Row]:
    return _cut((group[0] for group in _grouped(rows, columns).values()), columns)


def _repeating(rows: Sequence[Row], fd: FD, *, has_typos: bool) -> list[Row]:
    """Two or three groups, at best of several rows and with no NULL on the left. A small group may be a typo's."""

    def rank(group: Sequence[Row]) -> tuple[bool, int]:
        return any(group[0][name] is None for name in fd.lhs), -(len(group) if has_typos else min(len(group), 2))

    usual = (max(_grouped(group, fd.rhs).values(), key=len) for group in _grouped(rows, fd.lhs).values())
    return [each for group in sorted(usual, key=rank)[:3] for each in group[: _SHOWN // 2]][:_SHOWN]


def _product(rows: Sequence[Row], mvd: MVD) -> list[Row]:
    """Of the group that varies most evenly, the rows that pair the first two values of each side."""
    groups = _grouped(rows, mvd.lhs).values()
    chosen = max(groups, key=lambda group: min(min(len(_grouped(group, b)), 2) for b in mvd.blocks), default=[])
    for block in mvd.blocks:
        chosen = [each for same in list(_grouped(chosen, block).values())[:2] for each in same]
    return chosen[:8]
