"""The join dependency on which to split a piece, if there is one."""

from collections.abc import Sequence

from unjoin.discovery.joins import Join, Names, holds, jd_of, join_dependency, join_evidence
from unjoin.discovery.ranked.products import Product
from unjoin.discovery.relation import Relation
from unjoin.planning.choice.remainder import DUPLICATES, REJECTED, Remainder
from unjoin.planning.choice.rules import Restrictions
from unjoin.planning.outline import SetAside
from unjoin.schema import Role
from unjoin.text import listed
from unjoin.theory.dependencies import JD
from unjoin.theory.hypergraph import cyclic_core, maximal, shared

BEYOND_FOURTH = "it breaks only 5NF, and --form 5nf splits on it"


def assumed_join(rest: Remainder, *, early: bool) -> Join | None:
    """One that names all the piece's columns goes `early`. Any other waits for the entities to leave."""
    relation = rest.relation
    for jd in rest.rules.guidance.assume if rest.role != Role.ENTITY else ():
        if not isinstance(jd, JD) or (early and not rest.columns <= set(jd.columns)):
            continue
        parts = maximal(map(rest.columns.intersection, jd.parts))
        if len(parts) < 2 or not (rest.columns.issuperset(shared(jd.parts)) or holds(relation, parts)):
            continue
        evidence, unnamed = join_evidence(relation, parts), rest.columns.difference(jd.columns)
        for number, part in enumerate(parts):
            parts[number] |= unnamed.intersection(relation.named(relation.closure(relation.positions(part))))
            unnamed -= parts[number]
        if unnamed and rest.columns.issuperset(jd.columns):
            reason = f"it leaves out {listed(rest.traits.ordered(unnamed), 3)}"
            rest.set_aside.append(SetAside(jd, evidence, reason, blocked=True))
        elif not unnamed and (allowed := _allowed(rest, Join(jd_of(parts, rest.traits), evidence, True), forced=True)):
            return allowed
    return None


def supported_join(rest: Remainder, product: Product | None) -> Join | None:
    """An MVD goes first, unless it would cut the cycle, and so leave a table for the pairs on which it was cut."""
    guidance = rest.rules.guidance
    if rest.role == Role.ENTITY or not guidance.use_mvds or (product and not guidance.use_jds):
        return None
    join = join_dependency(rest.relation, rest.traits, rest.columns)
    if not join or not (join.is_supported or (guidance.strict and guidance.use_jds and not product)):
        return None
    cycle = shared(cyclic_core(join.dependency.parts))
    if product and any(cycle <= product.lhs | block for block in product.blocks):
        return None
    allowed = _allowed(rest, join, forced=not join.is_supported)
    if allowed and not guidance.use_jds:
        rest.set_aside.append(SetAside(allowed.dependency, allowed.evidence, BEYOND_FOURTH, blocked=True))
    return allowed if guidance.use_jds else None


def hidden_join(relation: Relation, rules: Restrictions) -> SetAside | None:
    """One that holds only without the columns that number the rows."""
    surrogates = rules.traits.surrogates
    if not surrogates or not rules.guidance.use_mvds:
        return None
    join = join_dependency(relation, rules.traits, frozenset(relation.names) - surrogates)
    if not join or not join.is_supported or _is_rejected(rules, join.dependency):
        return None
    flags = "--drop-surrogate" if rules.guidance.use_jds else "--form 5nf --drop-surrogate"
    remedy = rules.needs(surrogates) or f"{flags} gives it up and splits"
    reason = f"it holds only without {listed(rules.traits.ordered(surrogates))}, which numbers the rows; {remedy}"
    return SetAside(join.dependency, join.evidence, reason, blocked=True)


def _is_rejected(rules: Restrictions, jd: JD) -> bool:
    """The cycle is what counts, whichever part has the other columns."""

    def cycle(parts: Sequence[Sequence[str]]) -> set[Names]:
        return set(cyclic_core(parts) or maximal(parts))

    return any(isinstance(other, JD) and cycle(other.parts) == cycle(jd.parts) for other in rules.guidance.reject)


def _allowed(rest: Remainder, join: Join, *, forced: bool) -> Join | None:
    """Columns that must stay together become a part, or widen one. A key that has all the shared columns need not."""
    parts, obstacle = maximal(join.dependency.parts), None
    for needed in rest.inseparable(forced=forced):
        if len(parts) > 1 and not (needed.implied_by_factors and shared(parts) <= needed.columns):
            own = needed.columns - shared(parts)
            parts = maximal([*(part | needed.columns if part & own else part for part in parts), needed.columns])
            obstacle = needed.reason if len(parts) < 2 else None
    if _is_rejected(rest.rules, join.dependency):
        obstacle = REJECTED
    elif rest.rules.duplicates:
        obstacle = obstacle or DUPLICATES
    if obstacle:
        rest.set_aside.append(SetAside(join.dependency, join.evidence, obstacle, blocked=True))
        return None
    return Join(jd_of(parts, rest.traits), join.evidence, join.is_supported)
