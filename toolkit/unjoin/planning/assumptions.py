"""Testing all that unjoin.toml assumes, so that a scheduled job notices when the data has drifted from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from unjoin import checks
from unjoin.checks import CheckResult
from unjoin.checks.references import check_link, resolved_link
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.planning.steering import Steering
from unjoin.results import Result
from unjoin.schema import Catalog, Table
from unjoin.text import listed
from unjoin.theory import FD, Dependency, Key, Request


@dataclass(frozen=True, repr=False)
class Assumptions(Result):
    config: str
    holds: bool
    results: tuple[CheckResult, ...]


def check_assumed(engine: Engine, steering: Steering, names: Sequence[str], witnesses: int) -> Assumptions:
    """Of the changes that can be assumed, only a link to a named parent says anything about the rows."""
    catalog, results = engine.catalog, []
    wanted = {catalog.table(name).name for name in names}
    for decided in steering.tables:
        links = (each for each in decided.asks("link") if each.parent)
        statements: list[Dependency | Request] = [*decided.assume, *links]
        if not statements or (names and steering.find(catalog, decided.table or "").name not in wanted):
            continue
        for statement in statements:
            table = _holder(catalog, steering.find(catalog, decided.table or ""), statement)
            if isinstance(statement, Request):
                results.append(check_link(engine, table, resolved_link(catalog, table, statement), witnesses=witnesses))
            else:
                results.append(checks.check(engine, table, statement, witnesses=witnesses))
    if not results:
        subject = f" of {listed(names)}" * bool(names)
        raise UnjoinError(
            f"{steering.origin} assumes no dependency{subject}; add one to it, or give one after the table"
        )
    return Assumptions(steering.origin, all(result.holds for result in results), tuple(results))


def _holder(catalog: Catalog, table: Table, statement: Dependency | Request) -> Table:
    """The table or, where a migration has moved columns out of it, its flat view. An MVD speaks of every column."""
    view = catalog.flat_view(table.name)
    stays = {name.casefold() for name in statement.columns} <= {name.casefold() for name in table.column_names}
    return view if view and not (stays and isinstance(statement, Request | FD | Key)) else table
