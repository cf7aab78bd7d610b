"""What a decomposition relies on, and its confirmation by SQL on the whole table."""

from collections.abc import Iterator, Sequence

from unjoin import checks
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.planning.design import Step
from unjoin.planning.parts import is_declared
from unjoin.schema import Decomposition, Part, Role, Table
from unjoin.theory import FD, MVD, Dependency, Key


def premises(decomposition: Decomposition, steps: Sequence[Step]) -> tuple[Dependency, ...]:
    """The dependencies that make the join exact and each key a key. Each names as few columns as it can."""
    source, parts = decomposition.source, decomposition.parts
    factors = [part for part in parts if part.role is Role.FACTOR]
    found: list[Dependency] = [*_independence(factors)] if _is_chain(factors) else [s.dependency for s in steps]
    if factors and not decomposition.drops_duplicates:
        columns = {name for part in factors for name in part.columns}
        if not any(columns.issuperset(key) for key in _sure_keys(source)):
            found.append(Key(tuple(name for name in source.column_names if name in columns)))
    for part in parts:
        for key in (part.key, *part.uniques):
            if part.role is Role.MAIN and not decomposition.drops_duplicates:
                found += [Key(key)] if key and not is_declared(source, key) else []
            elif (key or part.role is Role.ENTITY) and (rest := tuple(n for n in part.columns if n not in key)):
                found.append(FD(key, rest))
    return tuple(dict.fromkeys(found))


def _is_chain(factors: Sequence[Part]) -> bool:
    """Whether all that each factor shares with those before it is in one of them. Only then is each join lossless."""
    sets = [set(factor.columns) for factor in factors]
    shared = [own & set().union(*sets[:i]) for i, own in enumerate(sets)]
    return all(any(shared[i] <= earlier for earlier in sets[:i]) for i in range(1, len(sets)))


def _sure_keys(table: Table) -> list[tuple[str, ...]]:
    """A declared key lets rows with NULLs repeat."""
    return [key for key in table.keys if all(table.column(name).not_null for name in key)]


def _independence(factors: Sequence[Part]) -> Iterator[MVD]:
    """Each factor is independent of those before it, given the columns that they share."""
    joined, mvd = factors[0].columns if factors else (), None
    for factor in factors[1:]:
        shared = tuple(name for name in joined if name in factor.columns)
        own = tuple(name for name in factor.columns if name not in shared)
        if mvd and mvd.lhs != shared:
            yield mvd
            mvd = None
        blocks = mvd.blocks if mvd else (tuple(name for name in joined if name not in shared),)
        joined, mvd = joined + own, MVD(shared, (*blocks, own))
    if mvd:
        yield mvd


def confirm(engine: Engine, table: Table, dependencies: Sequence[Dependency]) -> None:
    for dependency in dependencies:
        if not checks.check(engine, table, dependency, witnesses=0).holds:
            raise UnjoinError(
                f"{dependency} held in the rows read from {table.name}, but SQL finds rows that break it; "
                "plan again while nothing writes to the table"
            )
