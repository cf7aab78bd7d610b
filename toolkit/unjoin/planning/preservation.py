"""Third normal form: put back the accepted FDs that splitting to BCNF left across several pieces."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from unjoin.planning.design import Step
from unjoin.planning.outline import Piece
from unjoin.planning.parts import lookup_order
from unjoin.schema import Role
from unjoin.theory import FD, Scheme, closure, minimal_cover, preserves
from unjoin.theory.dependencies import Columns


def preserving(
    scheme: Scheme, pieces: Sequence[Piece], steps: Sequence[Step], count: Callable[[Columns], int]
) -> tuple[tuple[Piece, ...], tuple[Step, ...]]:
    """Give each lost FD of a minimal cover a piece, as synthesis would, and drop the splits that this undoes."""
    kept = list(pieces)
    for fd in minimal_cover(scheme):
        lost = tuple(n for n in fd.rhs if not preserves(scheme, [p.columns for p in kept], FD(fd.lhs, (n,))))
        if lost:
            kept = _with_fd(scheme, kept, FD(fd.lhs, lost), count)
    for piece in kept[:0:-1]:
        others = [other for other in kept if other is not piece]
        if any(set(piece.columns) <= set(other.columns) for other in others) and lookup_order(others):
            kept = others
    standing = (s for s in steps if not any(set(s.before.columns) <= set(piece.columns) for piece in kept))
    return tuple(kept), tuple(standing)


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
