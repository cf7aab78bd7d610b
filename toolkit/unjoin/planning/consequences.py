"""What a decomposition changes for those who write to it, and what it loses on request."""

from collections.abc import Iterator, Sequence

from unjoin.discovery.relation import Relation
from unjoin.planning.parts import is_declared
from unjoin.schema import Decomposition, Part, Role, Table
from unjoin.text import counted, listed
from unjoin.theory import FD, MVD, Dependency, Key, Scheme, closure
from unjoin.theory.dependencies import Columns


def unenforced(decomposition: Decomposition, accepted: Sequence[Dependency]) -> list[Dependency]:
    """The part of each accepted FD or key that follows neither from the parts' keys nor from the others listed."""
    source, dropped = decomposition.source, set(decomposition.dropped_columns)
    columns = tuple(name for name in source.column_names if name not in dropped)
    keyed = [FD(key, part.columns) for part in decomposition.parts for key in _enforced_keys(source, part)]
    lost: list[Dependency] = []
    # The narrowest come first: a wide one is often lost only through them.
    for each in sorted(accepted, key=lambda each: len(columns) if isinstance(each, Key) else len(each.columns)):
        if isinstance(each, MVD) or dropped.intersection(each.columns):
            continue
        fd = FD(each.columns, columns) if isinstance(each, Key) else each
        known = Scheme(columns, (*keyed, *lost))
        if missing := set(fd.rhs) - closure(known, fd.lhs):
            lost.append(each if isinstance(each, Key) else FD(fd.lhs, known.ordered(missing)))
    return lost


def _enforced_keys(source: Table, part: Part) -> list[Columns]:
    declared = [key for key in source.keys if set(key) <= set(part.columns)]
    return [*([part.key] if part.key and part.enforceable else []), *part.uniques, *declared]


def refused_writes(decomposition: Decomposition) -> Iterator[str]:
    """For each part with a new key, the rows that the source would have taken."""
    source = decomposition.source
    for part in decomposition.parts:
        refused = []
        if part.key and part.enforceable and not is_declared(source, part.key):
            rest = [name for name in part.columns if name not in part.key]
            if part.role is Role.MAIN or not rest:
                refused.append(f"a repeated {_value(part.key)}")
            else:
                refused.append(f"a second {listed(rest, 2).replace(' and ', ' or ')} for one {_value(part.key)}")
            if nullable := [name for name in part.key if not source.column(name).not_null]:
                refused.append(f"NULL in {listed(nullable)}")
        refused += [f"a repeated {_value(key)}" for key in part.uniques]
        if refused:
            yield f"{part.name}: {'; '.join(refused)}"


def _value(key: Columns) -> str:
    return key[0] if len(key) == 1 else f"({', '.join(key)})"


def losses(decomposition: Decomposition, relation: Relation) -> Iterator[str]:
    if decomposition.dropped_columns:
        yield f"Every value of {listed(decomposition.dropped_columns)} is dropped, and revert cannot bring them back."
    if decomposition.drops_duplicates:
        kept = [name for name in relation.names if name not in decomposition.dropped_columns]
        duplicates = relation.rows - relation.distinct(relation.positions(kept))
        yield f"Duplicates are dropped ({counted(duplicates, 'row')}), and revert cannot bring them back."


def key_notes(decomposition: Decomposition) -> Iterator[str]:
    for part in decomposition.parts:
        if part.existing:
            yield f"{part.name} holds these values already, so no second copy of it is made."
        elif part.key and not part.enforceable:
            outcome = f"gets the surrogate key {part.surrogate}" if part.surrogate else "gets no primary key"
            yield f"{part.name} {outcome}: {_value(part.key)} holds NULLs, or values that the engine calls equal."
