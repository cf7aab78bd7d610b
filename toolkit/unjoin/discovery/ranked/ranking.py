"""The exact dependencies that are worth a person's attention, strongest first."""

from collections.abc import Iterator
from dataclasses import replace

from unjoin.discovery.basis import Basis
from unjoin.discovery.columns.traits import Traits
from unjoin.discovery.evidence import Evidence, key_surprise
from unjoin.discovery.limits import Limits
from unjoin.discovery.masks import mask_of
from unjoin.discovery.ranked.identifiers import supported_key
from unjoin.discovery.ranked.nominees import narrowed
from unjoin.discovery.ranked.supported import supported_fds, supported_mvds
from unjoin.discovery.relation import Relation
from unjoin.schema import Table
from unjoin.theory.dependencies import FD, MVD, Columns, Key

_WIDEST_KEY = 8


def ranked_fds(relation: Relation, traits: Traits, limits: Limits) -> dict[FD, Evidence]:
    """Each entity's FDs, which share its evidence; then its other keys; then the constant columns."""
    ranked: dict[FD, Evidence] = {}
    reverse: dict[FD, Evidence] = {}
    for judged in supported_fds(relation, traits, limits):
        entity = judged.dependency
        if isinstance(entity, FD) and _allowed(entity.lhs, limits):
            evidence = replace(judged.evidence, repeated_cells=judged.evidence.repeated_cells // len(entity.rhs))
            values = relation.count(entity.lhs)
            for name in entity.rhs:
                ranked[FD(entity.lhs, (name,))] = evidence
                if relation.count([name]) == values and not traits.unfit_for_key(name):
                    reverse |= {FD((name,), (column,)): evidence for column in entity.lhs}
    constant = Evidence(relation.rows, 1, relation.rows, relation.rows - 1, 0.0)
    return ranked | reverse | {FD((), (name,)): constant for name in traits.ordered(traits.constant | traits.empty)}


def ranked_mvds(relation: Relation, traits: Traits, limits: Limits) -> dict[Basis, Evidence]:
    ranked = {}
    for judged in supported_mvds(relation, traits):
        mvd = judged.dependency
        if isinstance(mvd, MVD) and _allowed(mvd.lhs, limits):
            masks = (mask_of(relation.positions(block)) for block in mvd.blocks)
            ranked[Basis.of(relation.positions(mvd.lhs), range(len(relation.names)), masks)] = judged.evidence
    return ranked


def ranked_keys(relation: Relation, table: Table, traits: Traits, limits: Limits) -> dict[Key, Evidence | None]:
    """The declared keys, the unique columns that could identify a row, and a composite key with evidence; or else any.

    Shuffling cannot test a single column, so only a composite key has evidence.
    """

    def is_unique(names: Columns) -> bool:
        return set(names) <= set(relation.names) and relation.count(names) == relation.rows

    fit = sorted((name for name in relation.names if not traits.unfit_for_key(name, alone=False)), key=traits.rank)
    keys = [key for key in (*table.keys, *((name,) for name in fit)) if is_unique(key)]
    if all(len(key) == 1 for key in keys):
        keys += filter(None, [supported_key(relation, traits, frozenset(relation.names).difference(*keys))])
    if not keys and is_unique(relation.names):
        keys += _any_key(relation, sorted(relation.names, key=traits.rank))
    ranked: dict[Key, Evidence | None] = {}
    for key in (key for key in keys if _allowed(key, limits)):
        surprise = key_surprise(relation, relation.positions(key))
        ranked[Key(key)] = Evidence(relation.rows, relation.rows, relation.rows, 0, surprise) if len(key) > 1 else None
    return ranked


def _any_key(relation: Relation, names: list[str]) -> Iterator[Columns]:
    """Add columns, the likeliest first, until the rows differ; then drop those that the others make needless."""
    key: list[int] = []
    for column in relation.positions(names):
        if relation.distinct(key) == relation.rows or len(key) > 2 * _WIDEST_KEY:
            break
        if relation.distinct([*key, column]) > relation.distinct(key):
            key = [*key, column]
    if relation.distinct(key) < relation.rows:
        return
    key = narrowed(key, lambda fewer: relation.distinct(fewer) == relation.rows)
    if 0 < len(key) <= _WIDEST_KEY:
        yield relation.named(key)


def _allowed(lhs: Columns, limits: Limits) -> bool:
    return limits.max_lhs is None or len(lhs) <= limits.max_lhs
