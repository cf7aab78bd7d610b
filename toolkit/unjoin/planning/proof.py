"""What a decomposition relies on, and its confirmation by SQL on the whole table."""

from collections.abc import Callable, Iterator, Sequence

from unjoin import checks
from unjoin.checks.grouping import Grouping
from unjoin.discovery.relation import Relation
from unjoin.engines import Engine, sql
from unjoin.errors import UnjoinError
from unjoin.planning.design import Step
from unjoin.planning.parts import is_declared
from unjoin.schema import Decomposition, Part, Role, Table
from unjoin.theory import FD, MVD, Dependency, Key
from unjoin.theory.dependencies import Columns


def premises(decomposition: Decomposition, steps: Sequence[Step]) -> tuple[Dependency, ...]:
    """The dependencies that make the join exact and each key a key. Each names as few columns as it can."""
    source, parts = decomposition.source, decomposition.parts
    factors = [part for part in parts if part.role is Role.FACTOR]
    found: list[Dependency] = [*_independence(factors)] if _is_chain(factors) else [s.dependency for s in steps]
    if factors and not decomposition.drops_duplicates:
        columns = {name for part in factors for name in part.key}
        if not any(columns.issuperset(key) for key in _sure_keys(source)):
            found.append(Key(tuple(name for name in source.column_names if name in columns)))
    for part in parts:
        if part.role is Role.MAIN:
            found += [Key(key) for key in (part.key, *part.uniques) if key and not is_declared(source, key)]
            continue
        for key, goal in ((part.key, part.columns), *((unique, part.key) for unique in part.uniques)):
            if rest := tuple(name for name in goal if name not in key):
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
    def distinct(names: Columns) -> int:
        if relation.is_sampled:  # its counts come from SQL, and most are known by now
            return relation.count(names)
        return Grouping(engine, table).distinct(sql.table(table.name, "t"), names)

    for dependency in dependencies:
        if not _holds(engine, table, dependency, distinct):
            raise UnjoinError(
                f"{dependency} held in the rows read from {table.name}, but SQL finds rows that break it; "
                "plan again while nothing writes to the table"
            )


def _holds(engine: Engine, table: Table, dependency: Dependency, distinct: Callable[[Columns], int]) -> bool:
    """With no witnesses to find, two counts settle an FD or a key."""
    if isinstance(dependency, MVD) or (isinstance(dependency, FD) and not dependency.lhs):
        return checks.check(engine, table, dependency, witnesses=0).holds
    expected = distinct(dependency.lhs) if isinstance(dependency, FD) else engine.count(table)
    return distinct(dependency.columns) == expected
