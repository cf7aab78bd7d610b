"""Which splits to make, and on which keys. docs/planner.md gives the rule."""

from dataclasses import replace

from unjoin.discovery.columns.traits import traits_of
from unjoin.discovery.ranked.products import products
from unjoin.discovery.ranked.supported import mvd_of
from unjoin.discovery.relation import Relation, distinct_rows
from unjoin.planning.choice.dividing import divide
from unjoin.planning.choice.joining import in_join_order
from unjoin.planning.choice.joins import hidden_join
from unjoin.planning.choice.mending import outline_despite_dirt
from unjoin.planning.choice.rules import Restrictions, rules_for
from unjoin.planning.outline import Guidance, Outline, Piece, SetAside
from unjoin.schema import Catalog, Role, Table
from unjoin.text import listed
from unjoin.theory.dependencies import FD, MVD, Redundancy

_MOST_DOUBTED = 5


def choose(relation: Relation, table: Table, catalog: Catalog, guidance: Guidance) -> Outline:
    """Divide a table, all of whose rows and columns `relation` holds, into pieces whose join it is."""
    if guidance.exact or guidance.strict:
        return _exact(relation, table, catalog, guidance)
    return outline_despite_dirt(relation, table, guidance, lambda rows, own: _exact(rows, table, catalog, own))


def _exact(relation: Relation, table: Table, catalog: Catalog, guidance: Guidance) -> Outline:
    rules = rules_for(table, catalog, guidance, traits_of(relation, table))
    outline = _outline(relation, rules)
    hidden = _hidden_by_surrogate(relation, rules, outline)
    hidden = hidden or (None if outline.has_factors else hidden_join(relation, rules))
    surrogates = rules.traits.surrogates
    wanted = hidden or (not outline.has_factors and any(not isinstance(one, FD) for one in guidance.assume))
    if wanted and guidance.drop_surrogate and surrogates and not rules.needs(surrogates):
        kept = [i for i, name in enumerate(relation.names) if name not in surrogates]
        freed = _outline(relation.only(kept), rules.without(surrogates))
        if freed.has_factors:
            return replace(freed, dropped_columns=rules.traits.ordered(surrogates))
        hidden = next(
            (aside for aside in freed.set_aside if aside.blocked and not isinstance(aside.dependency, FD)), hidden
        )
    return replace(outline, set_aside=(hidden, *outline.set_aside)) if hidden else outline


def _outline(relation: Relation, rules: Restrictions) -> Outline:
    """Repeated rows are dropped only where that lets an MVD split."""
    distinct = distinct_rows(relation)
    duplicates = relation.rows - distinct.rows
    if duplicates and rules.guidance.drop_duplicates:
        outline = _divided(distinct, rules)
        if outline.has_factors:
            return replace(outline, drops_duplicates=True)
    return _divided(distinct, replace(rules, duplicates=duplicates))


def _divided(distinct: Relation, rules: Restrictions) -> Outline:
    division = divide(distinct, rules)
    pieces = in_join_order(division.pieces)
    standing = {one.dependency: one for one in division.set_aside if _stands(one.dependency, pieces)}
    aside = sorted(standing.values(), key=lambda one: (not one.blocked, -one.evidence.surprise, str(one.dependency)))
    most = sum(one.blocked for one in aside) + _MOST_DOUBTED
    return Outline(pieces, tuple(division.splits), tuple(aside[:most]), notes=tuple(division.notes))


def _stands(dependency: Redundancy, pieces: tuple[Piece, ...]) -> bool:
    """What was set aside at one step may have been split at a later one."""
    if isinstance(dependency, MVD) and not any(piece.role == Role.FACTOR for piece in pieces):
        return True
    holders = (piece for piece in pieces if set(dependency.columns) <= set(piece.columns))
    return any(not piece.key or set(piece.key) != set(dependency.lhs) for piece in holders)


def _hidden_by_surrogate(relation: Relation, rules: Restrictions, outline: Outline) -> SetAside | None:
    """A column that numbers the rows keeps the others from forming a product."""
    surrogates = rules.traits.surrogates
    if not surrogates or not rules.guidance.use_mvds or outline.has_factors:
        return None
    others = frozenset(relation.names) - surrogates
    for product in products(relation, rules.traits, others):
        if not product.doubt and not rules.rejects_product(relation, product):
            ids = listed(rules.traits.ordered(surrogates))
            remedy = rules.needs(surrogates) or "--drop-surrogate gives it up and splits"
            reason = f"it holds only without {ids}, which numbers the rows; {remedy}"
            return SetAside(mvd_of(product, rules.traits), product.evidence, reason, blocked=True)
    return None
