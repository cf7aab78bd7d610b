"""What a decomposition changes for those who write to it, and what it loses on request."""

from collections.abc import Iterator, Sequence

from unjoin.changes.link import MISSING_PARENT
from unjoin.discovery.relation import Relation
from unjoin.planning.outline import Outline
from unjoin.planning.parts import is_declared
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Decomposition, Part, Role, Table
from unjoin.text import counted, listed
from unjoin.theory import FD, Dependency, Key, Scheme, closure
from unjoin.theory.dependencies import Columns


def unenforced(decomposition: Decomposition, accepted: Sequence[Dependency]) -> list[Dependency]:
    """The part of each accepted FD or key that follows neither from the parts' keys nor from the others listed."""
    source, dropped = decomposition.source, set(decomposition.dropped_columns)
    columns = tuple(name for name in source.column_names if name not in dropped)
    keyed = [FD(key, part.columns) for part in decomposition.parts for key in _enforced_keys(source, part)]
    lost: list[Dependency] = []
    # The narrowest come first: a wide one is often lost only through them.
    for each in sorted(accepted, key=lambda each: len(columns) if isinstance(each, Key) else len(each.columns)):
        if not isinstance(each, FD | Key) or dropped.intersection(each.columns):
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
    source, required, referring = decomposition.source, set[str](), set[str]()
    for part in (part for part in decomposition.parts if not part.existing or part.shared):
        if _has_new_key(source, part) and not part.surrogate:
            (referring if part.role is Role.ENTITY else required).update(part.key)
        if not part.existing and part in decomposition.by_table and (refused := refused_by(decomposition, part)):
            yield refused
    for names, what in ((required, "NULL as a key"), (referring - required, "values whose key is NULL")):
        if nullable := [column.name for column in source.columns if column.name in names and not column.not_null]:
            yield f"in {source.name}, {what}: {', '.join(nullable)}"
    if any(part.references for part in decomposition.parts):
        yield MISSING_PARENT


def refused_by(decomposition: Decomposition, part: Part) -> str:
    """The rows that one part's new keys refuse, if any."""
    source = decomposition.source
    refused = [f"a repeated {_value(tuple(map(part.spelling, key)))}" for key in part.uniques]
    if _has_new_key(source, part):
        rest = [part.spelling(name) for name in part.columns if name not in part.key]
        key = _value(tuple(map(part.spelling, part.key)))
        if part.role is Role.MAIN or not rest:
            refused.insert(0, f"a repeated {key}")
        else:
            refused.insert(0, f"a second {rest[0] if len(rest) == 1 else 'set of values'} for one {key}")
    return f"in {source.name if part.role is Role.MAIN else part.table}, {' or '.join(refused)}" * bool(refused)


def _has_new_key(source: Table, part: Part) -> bool:
    return bool(part.key) and part.enforceable and not is_declared(source, part.key)


def _value(key: Columns) -> str:
    return key[0] if len(key) == 1 else f"({', '.join(key)})"


def losses(decomposition: Decomposition, relation: Relation) -> Iterator[str]:
    if decomposition.dropped_columns:
        yield f"Every value of {listed(decomposition.dropped_columns)} is dropped, and revert cannot bring them back."
    if decomposition.drops_duplicates:
        kept = [name for name in relation.names if name not in decomposition.dropped_columns]
        duplicates = relation.rows - relation.count(kept)
        yield f"Duplicates are dropped ({counted(duplicates, 'row')}), and revert cannot bring them back."


def steering_notes(steering: Steering, decided: TableSteering, outline: Outline, relation: Relation) -> Iterator[str]:
    """What the user asked for and does not get."""
    if steering.strict and outline.pieces[0].role is Role.MAIN:
        duplicates = relation.rows - relation.distinct(range(len(relation.names)))
        if duplicates:
            yield f"It keeps {counted(duplicates, 'duplicate row')}, so its normal form is that of its distinct rows."
    is_whole = len(outline.pieces) == 1 and not decided.lookups
    if is_whole and decided.assume and not any(each.blocked for each in outline.set_aside):
        yield f"Nothing that is assumed calls for a split to reach {steering.form.upper()}."


def key_notes(decomposition: Decomposition) -> Iterator[str]:
    for part in decomposition.by_table:
        if part.existing and part.shared:
            yield f"{part.table} is made for another table too, and has the rows of both."
        elif part.existing:
            yield f"{part.table} holds these values already, so no second copy of it is made."
        elif part.key and not part.enforceable and not part.is_lookup:
            outcome = (
                f"gets the surrogate key {part.spelling(part.surrogate)}" if part.surrogate else "gets no primary key"
            )
            yield f"{part.table} {outcome}: {_value(part.key)} has NULLs, or values that no key tells apart."
