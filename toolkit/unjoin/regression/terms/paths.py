"""Columns of other tables, found by following declared foreign keys. No path may multiply the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from unjoin.errors import UnjoinError
from unjoin.schema import Catalog, Column, Table, TableName
from unjoin.text import listed
from unjoin.theory.dependencies import Columns

_MOST_ROUTES = 5000


@dataclass(frozen=True)
class PathStep:
    """One foreign key, followed either way."""

    origin: TableName
    columns: Columns
    name: TableName
    far_columns: Columns
    table: Table = field(compare=False)
    is_forward: bool

    @property
    def is_to_one(self) -> bool:
        return any(set(key) <= set(self.far_columns) for key in self.table.keys)


Route = tuple[PathStep, ...]


@dataclass(frozen=True)
class Reached:
    route: Route
    column: Column


def find_column(catalog: Catalog, table: Table, text: str) -> Reached | None:
    """The column of `customers.segment`, `ship_to.regions.name` or plain `segment`, if a key leads to one.

    Before each dot stands a table, however many keys away, or the column of the next foreign key.
    """
    if not table.foreign_keys and not catalog.inbound(table.name):
        return None
    found = list(dict.fromkeys(_matches(catalog, table, (), text)))
    single = [each for each in found if all(step.is_to_one for step in each.route)]
    single = [each for each in single if not (each.route and any(_repeats(each, other) for other in single))]
    if len(single) == 1:
        return single[0]
    if single:
        choices = listed((_spelling(catalog, table, each) for each in single), 8, last="or")
        raise UnjoinError(f"{text} can be reached from {table.name} in {len(single)} ways; write {choices}")
    if found:
        step = next(step for step in found[0].route if not step.is_to_one)
        remedy = f"declare {listed(step.far_columns)} unique" if step.is_forward else f"fit on {step.name} instead"
        raise UnjoinError(
            f"{text} would multiply the rows, since one row of {step.origin} can match many of {step.name}; "
            f"{remedy}, or sum them up in a SELECT"
        )
    return None


def _repeats(far: Reached, near: Reached) -> bool:
    """Whether one is only the key by which the other's table leads on."""
    step = far.route[-1]
    pairs = zip(step.columns, step.far_columns, strict=True)
    return far.route[:-1] == near.route and (near.column.name, far.column.name) in pairs


def _matches(catalog: Catalog, table: Table, route: Route, text: str) -> Iterator[Reached]:
    if own := [Reached(route, column) for column in table.columns if _same(column.name, text)]:
        yield next((each for each in own if each.column.name == text), own[0])
        return
    routes = _routes(catalog, table)
    named = [
        (way, text[dot + 1 :])
        for dot in (place for place, char in enumerate(text) if char == ".")
        for way in _called(catalog, table, routes, text[:dot])
    ]
    for way, rest in named:
        yield from _matches(catalog, way[-1].table, route + way, rest)
    if named and not route and is_plain(named[0][1]):
        named[0][0][-1].table.column(named[0][1])  # if it is misspelt, this suggests another
    for way in () if named or route else routes:
        yield from (Reached(way, column) for column in way[-1].table.columns if _same(column.name, text))


def _called(catalog: Catalog, table: Table, routes: Sequence[Route], name: str) -> list[Route]:
    steps = _steps(catalog, table)
    by_key: list[Route] = [
        (step,) for step in steps if step.is_forward and any(_same(name, each) for each in step.columns)
    ]
    if by_key or _same(name, table.name.name):
        return by_key
    return [route for route in routes if _same(name, route[-1].name.name) or _same(name, str(route[-1].name))]


def _routes(catalog: Catalog, table: Table) -> list[Route]:
    """The ways that visit no table twice, shortest first. One that multiplies rows is kept only to be refused."""
    routes: list[Route] = [()]
    seen = {table.name}
    for route in routes:
        visited = {table.name, *(step.name for step in route)}
        for step in _steps(catalog, route[-1].table if route else table):
            is_single = step.is_to_one and all(each.is_to_one for each in route)
            if step.name not in (visited if is_single else seen):
                routes.append((*route, step))
                seen.add(step.name)
        if len(routes) > _MOST_ROUTES:
            break
    return routes[1:]


def _steps(catalog: Catalog, table: Table) -> list[PathStep]:
    forward = (
        PathStep(table.name, key.columns, key.parent, key.parent_columns, catalog.by_name[key.parent], True)
        for key in table.foreign_keys
        if key.parent in catalog.by_name and key.parent_columns and not key.period
    )
    backward = (
        PathStep(table.name, key.parent_columns, child.name, key.columns, child, False)
        for child, key in catalog.inbound(table.name)
        if key.parent_columns and not key.period and not child.internal
    )
    return list(dict.fromkeys((*forward, *backward)))


def _spelling(catalog: Catalog, table: Table, reached: Reached) -> str:
    """By the columns of the keys, each of which names one step."""
    words = []
    for step in reached.route:
        shared = {
            name for other in _steps(catalog, table) if other != step and other.is_forward for name in other.columns
        }
        own = [name for name in step.columns if name not in shared and step.is_forward]
        words.append(own[0] if own else step.name.name)
        table = step.table
    return ".".join(word if word.isidentifier() else f"`{word}`" for word in (*words, reached.column.name))


def is_plain(name: str) -> bool:
    """Whether it can only be meant as a column's name, and not as arithmetic."""
    return name.replace(" ", "_").isidentifier()


def _same(name: str, typed: str) -> bool:
    return name.casefold() == typed.casefold()
