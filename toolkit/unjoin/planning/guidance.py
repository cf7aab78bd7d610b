"""The user's decisions about one table, checked against its columns and its rows."""

from collections.abc import Iterator
from dataclasses import replace

from unjoin import checks
from unjoin.checks import CheckResult
from unjoin.checks.dependency import resolved
from unjoin.engines import Engine
from unjoin.engines.ddl import ddl_for
from unjoin.errors import UnjoinError
from unjoin.planning.outline import Guidance, Outline
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Role, Table, UniqueKey
from unjoin.text import counted
from unjoin.theory import FD, Dependency, Form, Key
from unjoin.theory.dependencies import Columns


class BrokenAssumption(UnjoinError):
    """The rows contradict what the user assumed of one table. Each of `results` has some of them as `witnesses`."""

    def __init__(self, results: tuple[CheckResult, ...]) -> None:
        result = results[0]
        harm = (
            f"it implies {result.lack}"
            if result.missing_rows
            else f"{counted(result.conflicting_rows, 'row')} conflict"
        )
        super().__init__(
            f"{result.dependency} is assumed, but it fails in {result.table}: {harm}; "
            "mend the rows (--repair FILE drafts a script) or drop the assumption"
        )
        self.results = results


def spelled(table: Table, decided: TableSteering) -> TableSteering:
    """The decisions with each column named as the table does, or an error with a suggestion."""
    assume, reject = (tuple(resolved(table, each) for each in side) for side in (decided.assume, decided.reject))

    def own(name: str) -> str:
        return table.column(name).name

    asked, declined = (tuple(each.renamed(own) for each in side) for side in (decided.asked, decided.declined))
    if both := [each for each in (*assume, *asked) if each in (*reject, *declined)]:
        raise UnjoinError(f"{both[0]} is both assumed and rejected in {table.name}; keep one of the two")
    together = tuple(tuple(map(own, columns)) for columns in decided.together)
    decided = replace(decided, lookups=tuple(dict.fromkeys(map(own, decided.lookups))))
    labels = tuple((name, each.renamed(own)) for name, each in decided.labels)
    return replace(
        decided, assume=assume, reject=reject, together=together, asked=asked, declined=declined, labels=labels
    )


def require_assumptions(engine: Engine, table: Table, decided: TableSteering) -> None:
    results = (checks.check(engine, table, dependency) for dependency in decided.assume)
    if broken := tuple(result for result in results if not result.holds):
        raise BrokenAssumption(broken)


def guidance_for(engine: Engine, table: Table, steering: Steering, decided: TableSteering) -> Guidance:
    use_mvds = steering.form in (Form.FOURTH, Form.FIFTH)
    return Guidance(
        assume=tuple(d for d in decided.assume if not isinstance(d, Key) and (use_mvds or isinstance(d, FD))),
        reject=tuple(each for each in decided.reject if not isinstance(each, Key)),
        together=decided.together,
        pinned=tuple(_pinned(engine, table, decided)),
        use_mvds=use_mvds,
        use_jds=steering.form is Form.FIFTH,
        strict=steering.strict,
        exact=steering.exact,
        drop_surrogate=decided.drop_surrogate,
        drop_duplicates=decided.drop_duplicates,
    )


def _pinned(engine: Engine, table: Table, decided: TableSteering) -> Iterator[tuple[str, Columns]]:
    """What each trigger needs beside the key. Where an assumption would move it, the trigger blocks the split."""
    moved = {name for each in decided.assume if isinstance(each, FD) for name in each.rhs}
    for trigger in table.triggers if table.keys else ():
        if pinned := [name for name in ddl_for(engine).pinned(table, trigger) if name not in moved]:
            yield trigger.name, tuple(dict.fromkeys([*table.keys[0], *pinned]))


def with_assumed_keys(table: Table, decided: TableSteering) -> Table:
    """The table as if it declared the keys that the user assumed."""
    assumed = tuple(UniqueKey(each.columns) for each in decided.assume if isinstance(each, Key))
    return replace(table, uniques=table.uniques + assumed) if assumed else table


def with_decided_keys(outline: Outline, decided: TableSteering) -> Outline:
    """Give each piece the assumed keys that it holds, and take away the rejected ones that no join needs."""
    rejected = _keys(decided.reject)
    pieces = []
    for piece in outline.pieces:
        assumed = [key for key in _keys(decided.assume).values() if set(key) <= set(piece.columns)]
        wanted = {frozenset(key): key for key in (piece.key, *assumed, *piece.alternate_keys) if key}
        kept = [key for members, key in wanted.items() if members not in rejected]
        key = next(iter(kept), ()) if piece.role is Role.MAIN else piece.key
        pieces.append(replace(piece, key=key, alternate_keys=tuple(k for k in kept if set(k) != set(key))))
    return replace(outline, pieces=tuple(pieces))


def _keys(dependencies: tuple[Dependency, ...]) -> dict[frozenset[str], Columns]:
    return {frozenset(each.columns): each.columns for each in dependencies if isinstance(each, Key)}
