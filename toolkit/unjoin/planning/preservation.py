"""Third normal form: undo the splits that only BCNF needs, and put back the FDs that the rest leave across pieces."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from unjoin.planning.design import ExplainedSplit
from unjoin.planning.outline import Piece
from unjoin.planning.parts import lookup_order
from unjoin.schema import Role
from unjoin.theory import FD, Form, Scheme, closure, minimal_cover, normal_form, preserves
from unjoin.theory.dependencies import Columns


def preserving(
    scheme: Scheme, pieces: Sequence[Piece], steps: Sequence[ExplainedSplit], count: Callable[[Columns], int]
) -> tuple[tuple[Piece, ...], tuple[ExplainedSplit, ...]]:
    """Give each lost FD of a minimal cover a piece, as synthesis would, and drop the splits that this undoes."""
    cover = minimal_cover(scheme)
    kept = _rejoined(scheme, cover, list(pieces), steps)
    for fd in cover:
        lost = tuple(n for n in fd.rhs if not preserves(scheme, [p.columns for p in kept], FD(fd.lhs, (n,))))
        if lost:
            kept = _with_fd(scheme, kept, FD(fd.lhs, lost), count)
    for piece in kept[:0:-1]:
        others = [other for other in kept if other is not piece]
        if any(set(piece.columns) <= set(other.columns) for other in others) and lookup_order(others):
            kept = others
    gone = [set(piece.columns) for piece in pieces if piece.role is Role.ENTITY and _is_inside(piece, kept)]
    standing = (s for s in steps if not any(set(s.before.columns) <= set(piece.columns) for piece in kept))
    return tuple(kept), tuple(step for step in standing if set(step.after[-1].columns) not in gone)


def _is_inside(entity: Piece, pieces: Sequence[Piece]) -> bool:
    """Whether an entity has become part of a piece with another key, and is no piece of its own."""
    holders = [piece for piece in pieces if set(entity.columns) <= set(piece.columns)]
    return all(set(piece.key) != set(entity.key) for piece in holders)


def _rejoined(scheme: Scheme, cover: Sequence[FD], pieces: list[Piece], steps: Sequence[ExplainedSplit]) -> list[Piece]:
    """Put each entity back in the one piece that refers to it, if that stays in 3NF: its attributes are in keys."""
    determining = {name for fd in cover for name in fd.lhs}
    shown = [set(step.dependency.columns) for step in steps if step.violates is Form.BOYCE_CODD]

    def is_third(columns: Columns, dependents: Iterable[str]) -> bool:
        """A dependent that determines nothing is in no key, which spares the search for keys."""
        return determining.issuperset(dependents) and normal_form(scheme, columns) not in (Form.FIRST, Form.SECOND)

    def widened(holder: Piece, columns: Columns) -> Piece:
        # A main piece with no key may hold duplicate rows.
        keys = (fd.lhs for fd in cover if holder.key and set(fd.lhs) <= set(columns) <= closure(scheme, fd.lhs))
        others = (key for key in keys if set(key) not in map(set, (holder.key, *holder.alternate_keys)))
        return replace(holder, columns=columns, alternate_keys=(*holder.alternate_keys, *others))

    whole = steps[0].before
    if is_third(whole.columns, (name for s in steps for name in s.dependency.columns if name not in s.dependency.lhs)):
        return [widened(whole, whole.columns)]
    for entity in [piece for piece in pieces if piece.role is Role.ENTITY]:
        holders = [p for p in pieces if p is not entity and set(entity.key) <= set(p.columns)]
        if entity in pieces and len(holders) == 1:
            columns = scheme.ordered({*holders[0].columns, *entity.columns})
            if set(entity.columns) in shown or is_third(columns, set(entity.columns).difference(entity.key)):
                pieces = [widened(p, columns) if p is holders[0] else p for p in pieces if p is not entity]
    return pieces


def _with_fd(scheme: Scheme, pieces: list[Piece], fd: FD, count: Callable[[Columns], int]) -> list[Piece]:
    """Widen a piece that has no other columns and the same rows, or else add an entity."""
    columns = scheme.ordered(fd.columns)
    for piece in pieces:
        if set(piece.columns) <= set(columns) <= closure(scheme, piece.columns):
            # A main piece with no key may hold duplicate rows.
            keys = (*piece.alternate_keys, fd.lhs) if piece.key and set(piece.key) != set(fd.lhs) else ()
            wider = replace(piece, columns=columns, alternate_keys=keys or piece.alternate_keys)
            return [wider if other is piece else other for other in pieces]
    return [*pieces, Piece(columns, fd.lhs, Role.ENTITY, count(columns))]
