"""The order in which pieces join, and which of them can be looked up by key."""

from collections.abc import Sequence
from dataclasses import replace

from unjoin.planning.outline import Piece
from unjoin.schema import Role


def in_join_order(pieces: Sequence[Piece]) -> tuple[Piece, ...]:
    """Peel off each entity whose key another piece holds and whose other columns none does. The rest are factors."""
    left = _uncontained(pieces)
    entities: list[Piece] = []
    while peelable := [piece for piece in reversed(left) if _is_looked_up(piece, left)]:
        entities.insert(0, min(peelable, key=lambda piece: len(piece.key)))
        left.remove(entities[0])
    if len(left) == 1:
        return (*left, *entities)
    factors: list[Piece] = []
    while left:
        joined = {name for factor in factors for name in factor.columns}
        factors.append(next((piece for piece in left if joined.intersection(piece.columns)), left[0]))
        left.remove(factors[-1])
    return (*(replace(piece, role=Role.FACTOR, key=piece.key or piece.columns) for piece in factors), *entities)


def _uncontained(pieces: Sequence[Piece]) -> list[Piece]:
    """Both factors of an MVD may yield the same entity. A piece that another one holds whole adds nothing."""
    kept = list(pieces)
    for piece in reversed(pieces):
        if piece.role != Role.MAIN and any(other is not piece and _replaces(other, piece) for other in kept):
            kept = [other for other in kept if other is not piece]
    return kept


def _replaces(holder: Piece, piece: Piece) -> bool:
    """An entity cannot stand in for the piece through which it is reached."""
    key = set(holder.key)
    is_reached = holder.role == Role.ENTITY and key <= set(piece.columns) and not key <= set(piece.key)
    return set(piece.columns) <= set(holder.columns) and not is_reached


def _is_looked_up(piece: Piece, pieces: Sequence[Piece]) -> bool:
    if piece.role != Role.ENTITY:
        return False
    attributes = set(piece.columns) - set(piece.key)
    others = [set(other.columns) for other in pieces if other is not piece]
    return any(other.issuperset(piece.key) for other in others) and all(map(attributes.isdisjoint, others))
