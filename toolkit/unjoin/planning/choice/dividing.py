"""Top-down division: split a piece, then judge what lies within each new piece on that piece's own rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.evidence import Evidence
from unjoin.discovery.joins import Join, Names
from unjoin.discovery.ranked.identifiers import alternate_keys, link_key, supported_key
from unjoin.discovery.ranked.products import Product
from unjoin.discovery.relation import Relation
from unjoin.planning.choice import entities, factors, joins
from unjoin.planning.choice.entities import Entity
from unjoin.planning.choice.records import records_in
from unjoin.planning.choice.remainder import Remainder
from unjoin.planning.choice.rules import Restrictions
from unjoin.planning.outline import OutlineSplit, Piece, SetAside
from unjoin.schema import Role
from unjoin.theory.dependencies import FD, JD, MVD, Columns
from unjoin.theory.hypergraph import shared


@dataclass
class Division:
    whole: Piece
    """What was divided, with its key."""
    pieces: list[Piece] = field(default_factory=list)
    splits: list[OutlineSplit] = field(default_factory=list)
    set_aside: list[SetAside] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def extend(self, inner: "Division") -> None:
        self.pieces += inner.pieces
        self.splits += inner.splits
        self.set_aside += inner.set_aside
        self.notes += inner.notes


@dataclass(frozen=True)
class _Extraction:
    fd: FD
    evidence: Evidence
    assumed: bool
    within: Division


def divide(distinct: Relation, rules: Restrictions) -> Division:
    """Divide a table, given its distinct rows."""
    return _divided(Remainder(distinct, rules, Role.MAIN, next(iter(rules.keys), ()), rules.recorded))


def _divided(rest: Remainder) -> Division:
    strict = rest.rules.guidance.strict
    taken = _extracted(rest, entities.constant_entity(rest)) if strict else []
    if join := joins.assumed_join(rest, early=True):
        return _assembled(rest, taken, _joined(rest, join, assumed=True))
    # An MVD goes first: after the FDs of both its sides, a link table as long as the product would remain.
    assumed = factors.assumed_product(rest)
    product = assumed or factors.supported_product(rest)
    if not product:
        taken += _extracted(rest, entities.assumed_entities(rest, outermost_only=True))
        taken += _extracted(rest, entities.supported_entities(rest))
        taken += _extracted(rest, entities.assumed_entities(rest, outermost_only=False))
        product = assumed = factors.assumed_product(rest) if taken else None
    if not assumed and (join := joins.assumed_join(rest, early=False)):
        return _assembled(rest, taken, _joined(rest, join, assumed=True))
    if not product and strict:
        taken += _extracted(rest, entities.violating_entities(rest))
        product = factors.violating_product(rest)
    if not assumed and (join := joins.supported_join(rest, product)):
        return _assembled(rest, taken, _joined(rest, join, assumed=False))
    if not product:
        piece = _keyed(rest)
        if parts := _extracted(rest, entities.partial_entities(rest, piece.key)):
            taken, piece = taken + parts, rest.piece(rest.columns, piece.key)
        return _assembled(rest, taken, Division(piece, [piece]))
    taken += _extracted(rest, entities.common_entity(rest, product))
    return _assembled(rest, taken, _factored(rest, product, assumed=assumed is not None))


def _extracted(rest: Remainder, found: Iterable[Entity]) -> list[_Extraction]:
    return [_extract(rest, entity) for entity in found]


def _extract(rest: Remainder, entity: Entity) -> _Extraction:
    key, moving, judged = rest.traits.ordered(entity.key), entity.attributes, entity.judged
    relation = rest.search.entity(entity.key, entity.key | moving)
    within = _divided(Remainder(relation, rest.rules, Role.ENTITY, key, rest.fixed, [*rest.references]))
    if judged and not rest.rules.guidance.strict:
        # Only now is it known which lookalikes belong to this entity, and not to one within it.
        records = records_in(
            rest.traits, entity.key, frozenset(within.pieces[0].columns) - entity.key, judged.determined, relation.rows
        )
        records = records.difference(*(dependency.columns for dependency in rest.rules.guidance.assume))
        if records and rest.movable(entity.key, moving - records) == moving - records:
            reason = "it is a copy of another column, and may be a record of the past"
            rest.set_aside.append(SetAside(rest.fd(entity.key, records), judged.only(records).evidence, reason))
            rest.fixed |= records
            return _extract(rest, replace(entity, attributes=moving - records))
    evidence = judged.evidence_for(moving) if judged else rest.evidence(entity.key, moving)
    rest.references.append(key)
    rest.columns -= moving
    within.whole = Piece(relation.names, key, Role.ENTITY, relation.rows)
    return _Extraction(rest.fd(entity.key, moving), evidence, entity.assumed, within)


def _factored(rest: Remainder, product: Product, *, assumed: bool) -> Division:
    lhs, blocks = rest.traits.ordered(product.lhs), factors.all_blocks(rest, product)
    mvd = MVD(lhs, tuple(map(rest.traits.ordered, blocks)))
    return _parted(rest, mvd, product.evidence, [(product.lhs | block, lhs) for block in blocks], assumed=assumed)


def _joined(rest: Remainder, join: Join, *, assumed: bool) -> Division:
    parts = list(map(frozenset, join.dependency.parts))
    sides = [(part, rest.traits.ordered(part & shared(parts))) for part in parts]
    return _parted(rest, join.dependency, join.evidence, sides, assumed=assumed)


def _parted(
    rest: Remainder, dependency: MVD | JD, evidence: Evidence, sides: list[tuple[Names, Columns]], *, assumed: bool
) -> Division:
    """`sides` has each factor's columns, and those of them on which it joins the others."""
    inherited = rest.key if {name for _, on in sides for name in on} <= set(rest.key) <= rest.columns else ()
    inner = []
    for columns, on in sides:
        relation = rest.projection(columns)
        key = tuple(name for name in inherited if name in relation.names)
        references = [*rest.references, on]
        inner.append(_divided(Remainder(relation, rest.rules, Role.FACTOR, key, rest.fixed, references, frozenset(on))))
    whole = rest.piece(rest.columns, rest.key if rest.columns.issuperset(rest.key) else ())
    division = Division(
        whole, splits=[OutlineSplit(dependency, evidence, whole, tuple(i.whole for i in inner), assumed)]
    )
    for factor in inner:
        division.extend(factor)
    return division


def _keyed(rest: Remainder) -> Piece:
    """The finished piece. Only a main part may go without a key: the others hold distinct rows by their making."""
    relation, traits = rest.relation, rest.traits
    key = rest.key if rest.columns.issuperset(rest.key) else ()
    if not key and not (rest.role == Role.MAIN and rest.rules.duplicates):
        key = supported_key(relation, traits, rest.columns, frozenset().union(*rest.references), rest.shared)
    if not key and rest.role == Role.MAIN and not rest.rules.duplicates:
        key = link_key(relation, traits, rest.columns, rest.references)
    if not key and rest.role != Role.MAIN and (relation.rows > 1 or rest.role == Role.FACTOR):
        key = traits.ordered(rest.columns - traits.constant - traits.empty or rest.columns)
    piece = rest.piece(rest.columns, key)
    if rest.role == Role.ENTITY:
        is_long = any(traits.shapes[name] is Shape.PROSE and name not in traits.declared for name in key)
        is_numbered = is_long or bool(traits.place(frozenset(key)))
        return replace(
            piece, alternate_keys=alternate_keys(relation, traits, key, rest.columns), is_numbered=is_numbered
        )
    return piece


def _assembled(rest: Remainder, taken: list[_Extraction], remaining: Division) -> Division:
    """Tell the splits in the order in which they apply. What remains has the key of every stage before it."""
    key, columns = remaining.whole.key, frozenset(rest.relation.names)
    division = Division(rest.piece(columns, key), set_aside=rest.set_aside, notes=rest.notes)
    for step in taken:
        before, columns = rest.piece(columns, key), columns.difference(step.fd.rhs)
        after = rest.piece(columns, key), step.within.whole
        division.splits.append(OutlineSplit(step.fd, step.evidence, before, after, step.assumed))
        division.extend(step.within)
    division.pieces[:0] = remaining.pieces
    division.extend(replace(remaining, pieces=[]))
    return division
