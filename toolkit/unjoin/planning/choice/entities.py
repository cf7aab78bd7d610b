"""The entities to take out of a piece. Each is yielded once the one before it has left."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.complete.fds import minimal_fds
from unjoin.discovery.limits import Limits
from unjoin.discovery.ranked.judgement import Determinant, Names
from unjoin.discovery.ranked.products import Product
from unjoin.discovery.ranked.supported import fd_of
from unjoin.discovery.relation import Relation
from unjoin.planning.choice.remainder import Remainder
from unjoin.planning.choice.rules import equivalent
from unjoin.planning.outline import SetAside
from unjoin.schema import Role
from unjoin.theory import FD, Scheme, closure
from unjoin.theory.dependencies import Columns

_NOTABLE_BITS = 1
"""A dependency with less surprise is not worth listing as set aside."""


@dataclass(frozen=True)
class Entity:
    key: Names
    attributes: Names
    judged: Determinant | None = None
    """Where it was chosen for its evidence."""
    assumed: bool = False


def assumed_entities(rest: Remainder, *, outermost_only: bool) -> Iterator[Entity]:
    """Each takes along what the evidence would have given it, to make one table of it.

    With `outermost_only`, an FD that lies within a supported entity waits until that is divided.
    """
    fds = [fd for fd in rest.rules.guidance.assume if isinstance(fd, FD)]
    keys = [key for key in (rest.key, *rest.rules.keys) if key]
    supported = _outermost(rest) if fds and outermost_only else []
    for fd in sorted(fds, key=lambda fd: (-len(_implied(fd.lhs, fds)), len(fd.lhs))):
        lhs = frozenset(fd.lhs)
        moving = (_implied(lhs, fds) & rest.columns) - lhs
        if not lhs <= rest.columns or moving.isdisjoint(fd.rhs):
            continue
        same = next((one for one in supported if equivalent(rest.relation, one.lhs, fd.lhs)), None)
        if same:
            moving |= (same.lhs | same.dependents | _enclosed(rest, same, same.dependents)) - lhs - rest.fixed
        elif any(lhs | moving <= one.lhs | one.dependents - rest.fixed for one in supported):
            continue
        if any(map((lhs | moving).issuperset, [rest.columns, *keys])):
            continue  # the left side is a key of the piece
        if moving := rest.movable(lhs, moving & rest.columns, forced=True):
            yield Entity(lhs, moving, rest.search.judge(lhs) if same else None, assumed=True)


def _implied(lhs: Iterable[str], fds: list[FD]) -> Names:
    columns = tuple(dict.fromkeys(name for fd in fds for name in fd.columns))
    return closure(Scheme(columns, tuple(fds)), lhs)


def supported_entities(rest: Remainder) -> Iterator[Entity]:
    """The outermost entities with evidence. Where one of them leaves columns behind, those are searched again."""
    while (free := rest.columns - rest.fixed) and (found := _outermost(rest)):
        for determinant in found:
            one = _allowed(rest, determinant.only(rest.columns - rest.fixed))
            if one.lhs <= rest.columns - rest.fixed and not one.doubt:
                yield Entity(one.lhs, rest.movable(one.lhs, one.dependents | _enclosed(rest, one, one.dependents)), one)
        left = rest.columns - rest.fixed
        if left == free or all(left.isdisjoint(one.dependents) for one in found):
            break
    for doubted in rest.search.doubted.values():
        one = doubted.only(rest.columns)
        if one.lhs <= rest.columns and one.doubt and one.evidence.surprise >= _NOTABLE_BITS:
            rest.set_aside.append(SetAside(fd_of(one), one.evidence, one.doubt))


def partial_entities(rest: Remainder, key: Columns) -> Iterator[Entity]:
    """Those of the columns of a key that has only now been found. It shows them to be identifiers."""
    if rest.key or rest.role is not Role.MAIN or len(key) < 2:
        return
    search, relation, free = rest.search.knowing(key), rest.relation, rest.columns - rest.fixed - {*key}
    others = sorted(relation.positions(free))
    for name in (name for name in key if relation.determined(relation.positions([name]), others)):
        if (found := search.judge(frozenset([name]))) and not found.only(free).doubt:
            one = _allowed(rest, found.only(free))
            if not one.doubt:
                yield Entity(one.lhs, one.dependents, one)


def _outermost(rest: Remainder) -> list[Determinant]:
    return _uncontested(rest, rest.search.outermost(rest.columns - rest.fixed, lambda one: _allowed(rest, one)))


def _allowed(rest: Remainder, one: Determinant) -> Determinant:
    """An entity most of which must stay is not worth making."""
    moving = rest.movable(one.lhs, one.dependents)
    wanted = one.dependents - rest.rules.rejected(rest.relation, one.lhs)
    if 2 * len(moving) <= len(wanted):
        moving = rest.hold(one.lhs, moving, moving, "most of what goes with it has to stay in the table")
    return one.only(moving)


def _uncontested(rest: Remainder, found: list[Determinant]) -> list[Determinant]:
    """A measurement or flag that two unrelated entities determine is a fact of neither, but of the piece itself.

    A link has no facts of its own, so there it goes with the finest of them.
    """
    is_link = not rest.key and rest.columns.isdisjoint(rest.traits.surrogates)
    claims: dict[str, list[Determinant]] = defaultdict(list)
    for one in sorted(found, key=lambda one: -one.count):
        for name in one.dependents:
            if rest.traits.shapes[name] in (Shape.MEASUREMENT, Shape.FLAG):
                claims[name].append(one)
    for name, rivals in list(claims.items()):
        if len(rivals) > 1 and _is_shared(rest, name, rivals):
            del claims[name]
    if is_link:
        return [one.only(n for n in one.dependents if claims.get(n, [one])[0] is one) for one in found]
    contested = frozenset(name for name, rivals in claims.items() if len(rivals) > 1)
    rest.fixed |= contested
    for one in (one.only(contested) for one in found):
        if one.dependents:
            rest.set_aside.append(SetAside(fd_of(one), one.evidence, "unrelated columns determine it just as well"))
    return found


def _is_shared(rest: Remainder, name: str, rivals: list[Determinant]) -> bool:
    """Whether a column describes a third entity that lies within all the rivals, which are then related."""
    common = rest.columns.intersection(*(one.dependents for one in rivals))
    inner = (rest.search.judge(frozenset([other])) for other in common)
    return any(one and not one.doubt and name in one.dependents for one in inner)


def _enclosed(rest: Remainder, one: Determinant | None, attributes: Names) -> Names:
    """The constant and nearly constant columns that stand between an entity's attributes, and so go with them."""
    silent = rest.traits.constant | rest.traits.empty | (one.determined - attributes if one else frozenset())
    loud = [name for name in rest.traits.shapes if name not in silent]
    position, names = rest.traits.position, list(rest.traits.shapes)
    gaps = (pair for pair in itertools.pairwise(loud) if attributes.issuperset(pair))
    between = {name for first, last in gaps for name in names[position[first] + 1 : position[last]]}
    return rest.columns & between - rest.fixed


def common_entity(rest: Remainder, product: Product) -> Iterator[Entity]:
    """An MVD shows its left side to be an entity, so what that determines needs no evidence of its own."""
    moving = rest.columns.difference(product.lhs, *product.blocks, rest.fixed, rest.traits.constant, rest.traits.empty)
    if product.lhs and moving and (moving := rest.movable(product.lhs, moving | _enclosed(rest, None, moving))):
        yield Entity(product.lhs, moving, rest.search.judge(product.lhs))


def constant_entity(rest: Remainder) -> Iterator[Entity]:
    """A constant depends on nothing at all, which even BCNF forbids."""
    constants = rest.columns & (rest.traits.constant | rest.traits.empty)
    if constants != rest.columns and (moving := rest.movable(frozenset(), constants, forced=True)):
        yield Entity(frozenset(), moving)


def violating_entities(rest: Remainder) -> Iterator[Entity]:
    """Every FD that keeps the piece from BCNF, coincidences included."""
    while True:
        violations = _violations(rest.projection(rest.columns), rest.traits)
        entities = (Entity(lhs, rest.movable(lhs, determined, forced=True)) for lhs, determined in violations)
        if not (entity := next((entity for entity in entities if entity.attributes), None)):
            return
        yield entity


def _violations(relation: Relation, traits: Traits) -> Iterator[tuple[Names, Names]]:
    """Left sides that are no key, with all that they determine: the narrowest first, then the most repetitive."""
    for width in range(len(relation.names) - 1 if relation.rows > 1 else 0):
        determined: dict[Names, int] = defaultdict(int)
        for fd in minimal_fds(relation, Limits(max_lhs=width)):
            if len(fd.lhs) == width:
                determined[frozenset(fd.lhs)] += 1
        cells = {lhs: n * (relation.rows - relation.count(lhs)) for lhs, n in determined.items()}
        for lhs in sorted(filter(cells.get, cells), key=lambda lhs: (-cells[lhs], sorted(map(traits.rank, lhs)))):
            yield lhs, frozenset(relation.named(relation.closure(relation.positions(lhs)))) - lhs
