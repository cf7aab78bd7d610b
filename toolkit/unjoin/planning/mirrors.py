"""An entity that is found in one role is evidence for the same in another, whose own rows may be too few to show it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from unjoin.discovery.relation import Relation
from unjoin.discovery.sameness import Fingerprints, is_convincing, is_one_type, terms
from unjoin.planning.outline import Guidance, Outline, Piece
from unjoin.schema import Role, Table
from unjoin.text.words import Words
from unjoin.theory import FD


def mirrored(table: Table, relation: Relation, outline: Outline, guidance: Guidance) -> tuple[FD, ...]:
    """The FDs that would divide every role alike. Empty if the outline does so already."""
    entities = [piece for piece in outline.pieces if piece.role is Role.ENTITY and piece.key and piece.rows]
    drawn = {frozenset(piece.key): set(piece.columns) for piece in entities}
    decided = {frozenset(each.lhs) for each in (*guidance.assume, *guidance.reject) if isinstance(each, FD)}
    words = {name: Counter(terms(name)) for name in table.column_names if entities}
    found: list[FD] = []
    for piece in sorted(entities, key=lambda piece: -len(piece.columns)):
        if any(set(piece.key) <= set(fd.columns) and set(piece.columns) <= set(fd.columns) for fd in found):
            continue
        for pairs in _namesakes(table, words, piece):
            key = tuple(name for name, own in pairs.items() if own in piece.key)
            fd = FD(key, tuple(name for name in pairs if name not in key))
            is_new = frozenset(key) not in decided and not drawn.get(frozenset(key), set()).issuperset(pairs)
            if is_new and fd not in found and _agrees(relation, piece, fd, pairs):
                found += [*_enclosing(entities, fd), fd]
    return tuple(found)


def _enclosing(entities: Sequence[Piece], fd: FD) -> Iterator[FD]:
    """The entities that have a role among their columns. Each keeps its key, even if no two of its rows share one."""
    for piece in entities:
        if set(fd.columns) <= set(piece.columns).difference(piece.key):
            yield FD(piece.key, tuple(name for name in piece.columns if name not in piece.key))


def _namesakes(table: Table, words: Mapping[str, Counter[str]], piece: Piece) -> Iterator[dict[str, str]]:
    """For each other role that has the piece's key and more: its columns, each with the piece's own."""
    by_words = {frozenset(own.items()): name for name, own in words.items()}

    @cache
    def stems(role: Words) -> dict[str, Counter[str]]:
        """The piece's columns that have all the words of a role, each with its other words."""
        own = Counter(role)
        return {name: words[name] - own for name in piece.columns if own <= words[name]}

    for lead in piece.key:
        for other in (name for name in table.column_names if name not in piece.columns):
            ours = stems(tuple((words[lead] - words[other]).elements()))
            if ours.keys() <= {*piece.key}:
                continue
            theirs = words[other] - words[lead]
            pairs = {
                twin: name
                for name, stem in ours.items()
                if (twin := by_words.get(frozenset((stem + theirs).items())))
                and twin not in piece.columns
                and is_one_type(table.column(name), table.column(twin))
            }
            pairs |= {name: name for name in piece.key if name not in ours}
            if set(piece.key) < set(pairs.values()):
                yield pairs


def _agrees(relation: Relation, piece: Piece, fd: FD, pairs: dict[str, str]) -> bool:
    if len(relation.determined(relation.positions(fd.lhs), relation.positions(fd.rhs))) < len(fd.rhs):
        return False
    ours = Fingerprints.of(relation, piece.key, piece.columns)
    theirs = Fingerprints.of(relation, fd.lhs, fd.columns)
    both, conflicts = ours.beside(piece.key, theirs, pairs)
    shared, values = len(ours.keys) + len(theirs.keys) - len(both.keys), max(relation.count([n]) for n in fd.rhs)
    return not conflicts and is_convincing(shared, min(len(ours.keys), len(theirs.keys)), values)
