"""Where each moved column's values are in the end, and the joins that lead there.

They are read from the query that gives the old rows back, which every kind of change has.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from unjoin.changes import Move
from unjoin.documents import HIDDEN
from unjoin.engines.ddl import Ddl
from unjoin.migration.stages import Life, Stage
from unjoin.schema import Table, TableName
from unjoin.schema.tables import NESTING
from unjoin.text import fresh
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class JoinStep:
    """From one table to the next."""

    table: TableName
    pairs: tuple[tuple[str, str], ...]
    """Each column of the table before, with the one that it equals here."""


@dataclass(frozen=True)
class MovedColumn:
    source: str
    column: str
    table: str
    """Under its alias in `joins`. Empty for a column that is dropped on request."""
    columns: Columns
    joins: tuple[str, ...] = ()
    condition: str = ""
    """What picks the column's row among several."""
    attribute: str = ""
    """How a model reaches it, where the migration was written for models."""
    type: str = ""
    """That of its new column, if it has another."""
    labels: Mapping[str, object] = field(default_factory=dict, compare=False, metadata=HIDDEN)
    """The values that `condition` asks for."""
    path: tuple[JoinStep, ...] = field(default=(), compare=False, metadata=HIDDEN)
    """From the table that the old rows begin with, which is its first."""

    @property
    def place(self) -> str:
        columns = ", ".join(f"{self.table}.{column}" for column in self.columns) or "dropped, as you asked"
        return columns + f" where {self.condition}" * bool(self.condition) + self.retyped

    @property
    def retyped(self) -> str:
        return f", now {self.type}" * bool(self.type)


def moved_columns_of(life: Life) -> tuple[MovedColumn, ...]:
    if not life.ddl.is_transactional:
        return ()
    return tuple(moved for move, _ in life.finished.flat_views for moved in _Query(life.finished, move).moved_columns())


@dataclass(frozen=True)
class _Query:
    stage: Stage
    move: Move

    @cached_property
    def _rows(self) -> exp.Select:
        return self.move.backward(self.stage.ddl, self.stage.places).copy()

    @cached_property
    def _paths(self) -> dict[int, list[tuple[exp.Table, tuple[tuple[str, str], ...]]]]:
        """For each table in the query, by its node's id, the shortest way to it."""
        first = next(self._rows.args["from_"].find_all(exp.Table, bfs=False))
        ends = (both for both in _equalities(self._rows) if len(self._stored(both)) == 2)  # never by the exceptions
        equal = [pair for one, other in ends for pair in ((one, other), (other, one))]
        paths, queue = {id(first): [(first, tuple[tuple[str, str], ...]())]}, [first]
        for here in queue:
            onward = [(ours, node, theirs) for (own, ours), (node, theirs) in equal if own is here]
            for node in (node for _, node, _ in onward if id(node) not in paths):
                pairs = tuple(dict.fromkeys((ours, theirs) for ours, each, theirs in onward if each is node))
                paths[id(node)] = [*paths[id(here)], (node, pairs)]
                queue.append(node)
        return paths

    @cached_property
    def _cycle(self) -> dict[str, str]:
        """The join of each factor but the first, by its alias, where fewer would give rows that there never were."""
        inner = [join for join in self._rows.args.get("joins") or () if not join.side]
        sides = ({column.table for column in join.args["on"].find_all(exp.Column)} for join in inner)
        is_cycle = any(len(tables) > 2 for tables in sides)
        return {join.this.alias_or_name: self.stage.ddl.line(join) for join in inner if is_cycle}

    def _table(self, node: exp.Table) -> Table:
        *schemas, name = (part.name for part in node.parts)
        return self.stage.catalog[TableName(name, NESTING.join(schemas))]

    def moved_columns(self) -> Iterator[MovedColumn]:
        lineage, items = self.move.lineage, {item.alias_or_name: item for item in self._rows.expressions}
        for name in lineage.moved:
            if name in items and (cells := self._stored(_values(items[name])) or self._stored(_flags(items[name]))):
                yield self._moved(name, items[name], cells)
            else:
                yield MovedColumn(str(lineage.source.name), name, "", ())

    def _stored(self, cells: Iterable[tuple[exp.Table, str]]) -> list[tuple[exp.Table, str]]:
        return [each for each in cells if not self._table(each[0]).holds_odd_cells]

    def _moved(self, name: str, item: exp.Expr, cells: list[tuple[exp.Table, str]]) -> MovedColumn:
        ddl = self.stage.ddl
        node = max((node for node, _ in cells), key=lambda each: len(self._paths.get(id(each), ())))
        path = self._paths.get(id(node), [(node, ())])
        hops = tuple(JoinStep(self._table(each).name, pairs) for each, pairs in path)
        aliases: list[str] = []
        for (each, _), hop in zip(path, hops, strict=True):
            aliases.append(fresh(each.alias_or_name if self._has_roles(hop.table) else hop.table.name, aliases))
        labels = {
            (alias, column): test.expression
            for test in _tests(item)
            if isinstance(test.this, exp.Column) and isinstance(test.expression, exp.Literal)
            for found, column in _values(test.this)
            for alias, (each, _) in zip(aliases, path, strict=True)
            if found is each and not any(own is found and value == column for own, value in cells)
        }
        columns = tuple(dict.fromkeys(column for each, column in cells if each is node))
        was, now = self.move.source.column(name).type, self._table(node).column(columns[0]).type
        onward = (each for each in zip(hops[1:], aliases, aliases[1:], strict=False) if each[2] not in self._cycle)
        return MovedColumn(
            str(self.move.source.name),
            name,
            aliases[-1],
            columns,
            (*self._cycle.values(), *(_join(ddl, *each) for each in onward)),
            " AND ".join(f"{ddl.quote(a)}.{ddl.quote(c)} = {ddl.line(label)}" for (a, c), label in labels.items()),
            type=now * (not columns[1:] and now.casefold() != was.casefold()),
            labels={column: label.to_py() for (_, column), label in labels.items()},
            path=hops,
        )

    @cached_property
    def _aliases(self) -> Counter[str]:
        """How many the query has for each table."""
        return Counter(name for name, _ in {(node.name, node.alias_or_name) for node in self._rows.find_all(exp.Table)})

    def _has_roles(self, name: TableName) -> bool:
        return self._aliases[name.name] > 1


def _join(ddl: Ddl, hop: JoinStep, before: str, alias: str) -> str:
    quote = ddl.quote
    on = " AND ".join(f"{quote(alias)}.{quote(theirs)} = {quote(before)}.{quote(ours)}" for ours, theirs in hop.pairs)
    return f"LEFT JOIN {ddl.table_name(hop.table)}{f' AS {quote(alias)}' * (alias != hop.table.name)} ON {on}"


def _equalities(query: exp.Select) -> Iterator[tuple[tuple[exp.Table, str], tuple[exp.Table, str]]]:
    for test in query.find_all(exp.EQ, exp.Is, exp.NullSafeEQ):
        sides = (side.expressions if isinstance(side, exp.Tuple) else [side] for side in (test.this, test.expression))
        for terms in zip(*sides, strict=False):
            ours, theirs = (list(_values(term)) for term in terms)
            if ours and theirs and ours[0][0] is not theirs[0][0]:
                yield ours[0], theirs[0]


def _only_chooses(node: exp.Expr) -> bool:
    is_test = isinstance(node.parent, exp.If) and node.arg_key == "this"
    is_test = is_test or (isinstance(node.parent, exp.Order) and node.arg_key == "expressions")
    return (
        is_test
        or node.arg_key in ("from_", "joins", "where", "group", "order")
        or isinstance(node, exp.Where | exp.Ordered)
    )


def _values(value: exp.Expr) -> Iterator[tuple[exp.Table, str]]:
    """The stored columns that a value is made of, each with its table's node."""
    for node in value.walk(bfs=False, prune=lambda each: each is not value and _only_chooses(each)):
        if isinstance(node, exp.Column) and (node is value or not _only_chooses(node)):
            source = _source(node)
            if isinstance(source, exp.Table):
                yield from [(source, node.name)] if source.name else ()
            elif source and isinstance(inner := source.this, exp.Select):
                yield from (
                    cell for item in inner.expressions if item.alias_or_name == node.name for cell in _values(item)
                )


def _tests(value: exp.Expr) -> Iterator[exp.EQ]:
    """The equalities that choose a value: its own, and those of the joined queries that it is read from."""
    yield from value.find_all(exp.EQ)
    for column in value.find_all(exp.Column):
        source = _source(column)
        if isinstance(source, exp.Subquery) and isinstance(join := source.parent, exp.Join) and join.args.get("on"):
            read = (item for item in source.this.expressions if item.alias_or_name == column.name)
            yield from (test for each in (join.args["on"], *read) for test in each.find_all(exp.EQ))


def _flags(value: exp.Expr) -> Iterator[tuple[exp.Table, str]]:
    """The stored columns that choose between texts, as a retyped flag chooses between `yes` and `no`."""
    for choice in value.find_all(exp.If):
        if isinstance(choice.args.get("true"), exp.Literal):
            yield from _values(choice.this)


def _source(column: exp.Column) -> exp.Expr | None:
    query = column.find_ancestor(exp.Select)
    while query:
        clauses = filter(None, [query.args.get("from_"), *(query.args.get("joins") or ())])
        if found := next((each.this for each in clauses if each.this.alias_or_name == column.table), None):
            assert isinstance(found, exp.Expr)
            return found
        query = query.find_ancestor(exp.Select)
    return None
