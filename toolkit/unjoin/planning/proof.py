"""What a decomposition relies on, and its confirmation by SQL on the whole table."""

from collections.abc import Iterator, Sequence

from unjoin import checks, sql
from unjoin.checks.grouping import Grouping
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.planning.design import ExplainedSplit
from unjoin.planning.parts import is_declared
from unjoin.schema import Decomposition, Part, Role, Table
from unjoin.theory import FD, MVD, Dependency, Key
from unjoin.theory.dependencies import Columns

_COUNTS_AT_ONCE = 16
_FEW_CELLS = 1_000_000
"""A round trip can cost more than counting in such a table. In a larger one, counts side by side take much memory."""


def premises(decomposition: Decomposition, steps: Sequence[ExplainedSplit]) -> tuple[Dependency, ...]:
    """The dependencies that make the join exact and each key a key. Each names as few columns as it can."""
    source, parts = decomposition.source, decomposition.parts
    factors = [part for part in parts if part.role is Role.FACTOR]
    found: list[Dependency] = [*_independence(factors)] if _is_chain(factors) else [s.dependency for s in steps]
    found = [each for each in found if set(decomposition.odd).isdisjoint(each.columns)]
    if factors and not decomposition.drops_duplicates:
        columns = {name for part in factors for name in part.key}
        if not any(columns.issuperset(key) for key in _sure_keys(source)):
            found.append(Key(tuple(name for name in source.column_names if name in columns)))
    for part in parts:
        if part.role is Role.MAIN:
            found += [Key(key) for key in (part.key, *part.uniques) if key and not is_declared(source, key)]
            continue
        for key, goal in ((part.key, part.columns), *((unique, part.key) for unique in part.uniques)):
            if rest := tuple(name for name in goal if name not in key and name not in part.odd):
                found.append(FD(key, rest))
    return tuple(dict.fromkeys(found))


def _is_chain(factors: Sequence[Part]) -> bool:
    """Whether all that each factor shares with those before it is in one of them. Only then is each join lossless."""
    sets = [set(factor.columns) for factor in factors]
    shared = [own & set().union(*sets[:i]) for i, own in enumerate(sets)]
    return all(any(shared[i] <= earlier for earlier in sets[:i]) for i in range(1, len(sets)))


def _sure_keys(table: Table) -> list[Columns]:
    """A declared key lets rows with NULLs repeat."""
    return [key for key in table.keys if all(table.column(name).not_null for name in key)]


def _independence(factors: Sequence[Part]) -> Iterator[MVD]:
    """Each factor is independent of those before it, given the columns that they share. Keys stand for the rest."""
    mvd = None
    for position, factor in enumerate(factors[1:], 1):
        earlier = factors[:position]
        shared = tuple(name for name in factor.columns if any(name in other.columns for other in earlier))
        if mvd and mvd.lhs != shared:
            yield mvd
            mvd = None
        before = tuple(dict.fromkeys(name for other in earlier for name in other.key if name not in shared))
        own = tuple(name for name in factor.key if name not in shared)
        if before and own:
            mvd = MVD(shared, (*(mvd.blocks if mvd else (before,)), own))
    if mvd:
        yield mvd


def confirm(engine: Engine, table: Table, relation: Relation, dependencies: Sequence[Dependency]) -> None:
    """With no witnesses to find, two counts settle an FD or a key."""
    counted = [each for each in dependencies if isinstance(each, Key) or (isinstance(each, FD) and each.lhs)]
    sets = [*(each.columns for each in counted), *(each.lhs for each in counted if isinstance(each, FD))]
    distinct = _distinct_counts(engine, table, relation, list(dict.fromkeys(sets)))
    for dependency in dependencies:
        if dependency in counted:
            expected = distinct[dependency.lhs] if isinstance(dependency, FD) else engine.count(table)
            holds = distinct[dependency.columns] == expected
        else:
            holds = checks.check(engine, table, dependency, witnesses=0).holds
        if not holds:
            raise UnjoinError(
                f"{dependency} held in the rows read from {table.name}, but SQL finds rows that break it; "
                "plan again while nothing writes to the table"
            )


def _distinct_counts(engine: Engine, table: Table, relation: Relation, sets: Sequence[Columns]) -> dict[Columns, int]:
    if proved := relation.proved_counts(sets):
        return proved
    grouping, source = Grouping(engine, table), sql.source(table, "t")
    size = _COUNTS_AT_ONCE if relation.rows * len(table.columns) <= _FEW_CELLS else 1
    counts = (n for i in range(0, len(sets), size) for n in grouping.distinct_counts(source, sets[i : i + size]))
    return dict(zip(sets, counts, strict=True))
