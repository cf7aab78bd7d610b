"""Design without data: declared keys and assumed dependencies alone decide the parts of an empty table."""

from collections.abc import Iterator

from unjoin.errors import UnjoinError
from unjoin.planning.choice.joining import in_join_order
from unjoin.planning.design import ExplainedSplit
from unjoin.planning.outline import Guidance, Outline, Piece
from unjoin.schema import Role, Table
from unjoin.theory import FD, JD, MVD, Key, Scheme, closure, keys, violations
from unjoin.theory.dependencies import Columns, Redundancy
from unjoin.theory.forms import broken_form


def stated_scheme(table: Table, guidance: Guidance) -> Scheme:
    """The table's keys and the assumptions. An embedded MVD or join takes in the columns that its sides determine."""
    stated: tuple[Key | FD, ...] = (*map(Key, table.keys), *(d for d in guidance.assume if isinstance(d, FD)))
    functional = Scheme(table.column_names, stated)
    mvds = (_widened(functional, each) for each in guidance.assume if isinstance(each, MVD | JD))
    try:
        return Scheme.of(table.column_names, (*stated, *mvds))
    except UnjoinError as error:
        raise UnjoinError(f"{table.name} has no rows to go by: {error}") from None


def _widened(scheme: Scheme, dependency: MVD | JD) -> MVD | JD:
    placed, blocks = set(dependency.columns), []
    for block in dependency.parts if isinstance(dependency, JD) else dependency.blocks:
        blocks.append(block + scheme.ordered(closure(scheme, dependency.lhs + block) - placed))
        placed.update(blocks[-1])
    if isinstance(dependency, JD):
        return JD(tuple(blocks))
    return MVD(dependency.lhs, tuple(blocks)) if len(blocks) > 1 else dependency


def deduce(table: Table, scheme: Scheme, guidance: Guidance) -> tuple[Outline, tuple[ExplainedSplit, ...]]:
    """Split on one violation after another until none is left that the guidance allows."""
    pending = [_piece(scheme, frozenset(table.column_names), Role.MAIN, next(iter(table.keys), ()))]
    done, steps = [], []
    while pending:
        piece = pending.pop(0)
        if step := next(_steps(scheme, piece, guidance), None):
            steps.append(step)
            pending[:0] = step.after
        else:
            done.append(piece)
    return Outline(in_join_order(done), (), ()), tuple(steps)


def _piece(scheme: Scheme, columns: frozenset[str], role: Role, key: Columns) -> Piece:
    """A piece with the given key, or a part of it, where that still is one."""
    found = keys(scheme, columns)
    best = next((each for each in found if set(each) <= set(key)), found[0])
    others = tuple(each for each in found if each != best)
    return Piece(scheme.ordered(columns), key if set(best) == set(key) else best, role, 0, others)


def _steps(scheme: Scheme, piece: Piece, guidance: Guidance) -> Iterator[ExplainedSplit]:
    """The splits that are allowed. FDs that reach furthest come first, so that no entity is left stranded."""
    columns = frozenset(piece.columns)
    stated = {frozenset(fd.lhs) for fd in scheme.fds} | {frozenset(mvd.lhs) for mvd in scheme.mvds}

    def rank(each: Redundancy) -> tuple[bool, bool, int]:
        is_stated = isinstance(each, JD) or frozenset(each.lhs) in stated
        return not is_stated, not isinstance(each, FD), -len(each.columns) if is_stated else len(each.lhs)

    for violation in sorted(violations(scheme, columns), key=rank):
        for dependency in _allowed(violation, columns, guidance):
            if isinstance(dependency, FD):
                rest = _piece(scheme, columns.difference(dependency.rhs), piece.role, piece.key)
                after = [rest, _piece(scheme, frozenset(dependency.columns), Role.ENTITY, dependency.lhs)]
            elif isinstance(dependency, JD):
                after = [_piece(scheme, frozenset(part), Role.FACTOR, ()) for part in dependency.parts]
            else:
                after = [_piece(scheme, frozenset(dependency.lhs + b), Role.FACTOR, ()) for b in dependency.blocks]
            form = broken_form(dependency, (piece.key, *piece.alternate_keys))
            yield ExplainedSplit(dependency, form, None, True, piece, tuple(after))


def _allowed(violation: Redundancy, columns: frozenset[str], guidance: Guidance) -> Iterator[Redundancy]:
    """As much of a violation as keeps together the columns that must stay so."""
    bound = (*guidance.together, *(names for _, names in guidance.pinned))
    groups = [set(group) for group in bound if columns.issuperset(group)]
    if isinstance(violation, FD):
        moving = set(violation.rhs)
        while held := {n for g in groups if not g <= moving.union(violation.lhs) for n in g & moving}:
            moving -= held
        if moving:
            yield FD(violation.lhs, tuple(name for name in violation.rhs if name in moving))
    elif isinstance(violation, JD):
        if all(any(group.issubset(part) for part in violation.parts) for group in groups):
            yield violation
    elif guidance.use_mvds:
        # What the left side determines, and may not move out, stays with the first side.
        rest = tuple(sorted(columns.difference(violation.columns)))
        blocks = (violation.blocks[0] + rest, *violation.blocks[1:])
        if all(any(group <= {*violation.lhs, *block} for block in blocks) for group in groups):
            yield MVD(violation.lhs, blocks)
