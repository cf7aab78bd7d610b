"""From pieces to parts: their order, who refers to whom, and which keys the engine can enforce."""

from collections.abc import Sequence
from dataclasses import replace

from unjoin.discovery.relation import Relation
from unjoin.planning.outline import Piece
from unjoin.planning.steering import KeyStyle
from unjoin.schema import Kind, Part, Role, Table
from unjoin.theory.dependencies import Columns

UNNAMED = ""
"""Stands for the name of a surrogate until its part has one."""


def lookup_order(pieces: Sequence[Piece]) -> list[Piece] | None:
    """The main piece or the factors, then each entity once its key is known and after those that hold that key."""
    ordered = [piece for piece in pieces if piece.role is not Role.ENTITY]
    pending = [piece for piece in pieces if piece.role is Role.ENTITY]
    while pending:
        known = {name for piece in ordered for name in piece.columns}
        ready = [piece for piece in pending if known.issuperset(piece.key)]
        if not ready:
            return None
        unheld = (p for p in ready if not any(other is not p and _holds(other, p) for other in pending))
        ordered.append(next(unheld, ready[0]))
        pending.remove(ordered[-1])
    return ordered


def _holds(piece: Piece, entity: Piece) -> bool:
    """Nothing refers to the one row of constants, whose key is empty."""
    return bool(entity.key) and set(entity.key) <= set(piece.columns)


def draw_parts(table: Table, relation: Relation, pieces: Sequence[Piece], keys: KeyStyle | None) -> tuple[Part, ...]:
    """The parts, each named by its position for now."""
    ordered = lookup_order(pieces)
    assert ordered, "an entity's key is in no other piece"
    ordered = [_key_first(piece, ordered) for piece in ordered]
    references = [_references(ordered, position) for position in range(len(ordered))]
    parts = []
    for position, piece in enumerate(ordered):
        part = Part(
            str(position),
            piece.columns,
            piece.key,
            piece.role,
            piece.rows,
            references=tuple(map(str, references[position])),
            uniques=tuple(k for k in piece.alternate_keys if not is_declared(table, k) and _is_exact(relation, k)),
            odd=piece.odd,
            witnesses=piece.witnesses,
        )
        if piece.role is Role.ENTITY:
            is_referred_to = any(position in targets for targets in references)
            part = _entity(part, relation, _reach(ordered[position:]) if is_referred_to else None)
            is_asked = keys is KeyStyle.SURROGATE and not _is_id(table, piece.key)
            if is_referred_to and (not part.enforceable or piece.is_numbered or is_asked):
                part = replace(part, surrogate=UNNAMED)
        else:
            is_sound = _is_exact(relation, piece.key) and not has_nulls_in(relation, piece.key)
            part = replace(part, enforceable=is_sound or is_declared(table, piece.key))
        if not part.enforceable and part.key and _is_exact(relation, part.key):
            # UNIQUE still holds for every value but NULL.
            part = replace(part, uniques=(part.key, *part.uniques))
        parts.append(part)
    return tuple(parts)


def _key_first(piece: Piece, pieces: Sequence[Piece]) -> Piece:
    """Lead with the key, and a factor's key with the columns that it joins on, so that its index serves the join."""
    if piece.role is Role.MAIN:
        return piece
    key = piece.key
    if piece.role is Role.FACTOR:
        shared = {n for other in pieces if other.role is Role.FACTOR and other is not piece for n in other.columns}
        key = tuple(sorted(key, key=lambda name: name not in shared))
    return replace(piece, key=key, columns=tuple(dict.fromkeys(key + piece.columns)))


def _references(ordered: Sequence[Piece], position: int) -> list[int]:
    """The later entities whose keys a piece holds, less those that it reaches through a wider key."""
    later = range(position + 1, len(ordered))
    held = [i for i in later if ordered[i].role is Role.ENTITY and _holds(ordered[position], ordered[i])]
    return [i for i in held if not any(j < i and set(ordered[i].key) < set(ordered[j].key) for j in held)]


def _reach(pieces: Sequence[Piece]) -> set[str]:
    """The columns of the first piece, and of the entities that are looked up from it."""
    reach = set(pieces[0].columns)
    for piece in pieces[1:]:
        if piece.key and reach.issuperset(piece.key):
            reach.update(piece.columns)
    return reach


def _entity(part: Part, relation: Relation, reach: set[str] | None) -> Part:
    """Rows that are NULL in everything that an entity leads to need no row in it."""
    absent = relation.null_rows(relation.positions(reach)) if reach else 0
    optional = absent > 0
    has_nulls = any(relation.null_rows([column]) > absent for column in relation.positions(part.key))
    enforceable = bool(part.key) and _is_exact(relation, part.key) and not has_nulls
    return replace(part, rows=part.rows - optional, optional=optional, enforceable=enforceable)


def has_nulls_in(relation: Relation, names: Columns) -> bool:
    return any(relation.profiles[position].has_nulls for position in relation.positions(names))


def _is_exact(relation: Relation, names: Columns) -> bool:
    return relation.is_exact(relation.positions(names))


def _is_id(table: Table, key: Columns) -> bool:
    return len(key) == 1 and table.column(key[0]).kind is Kind.INTEGER


def is_declared(table: Table, key: Columns) -> bool:
    return set(key) in map(set, table.keys)
