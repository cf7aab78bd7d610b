"""`discover`: reads one table, and runs the searches that were asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import MappingProxyType

from unjoin.discovery.basis import Basis
from unjoin.discovery.columns.traits import traits_of
from unjoin.discovery.complete.cover import mvd_cover
from unjoin.discovery.complete.fds import minimal_fds, minimal_keys
from unjoin.discovery.evidence import Evidence
from unjoin.discovery.foreign.inclusion import foreign_keys
from unjoin.discovery.limits import Limits
from unjoin.discovery.loading import relation_of
from unjoin.discovery.near.fds import near_fds
from unjoin.discovery.near.mvds import near_mvds, near_mvds_behind
from unjoin.discovery.ranked import ranking
from unjoin.discovery.ranked.hidden import hidden_mvds
from unjoin.discovery.relation import Relation
from unjoin.discovery.result import Discovery
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.runtime import progress
from unjoin.schema import Table
from unjoin.text import listed, matches, resolve
from unjoin.theory.dependencies import MVD, Columns, Dependency

KINDS = ("fd", "key", "mvd", "fk")
_USUAL_KINDS = ("fd", "key", "mvd")


def discover(
    engine: Engine,
    name: str,
    *,
    kinds: Iterable[str] = (),
    complete: bool = False,
    limits: Limits | None = None,
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> Discovery:
    """Find a table's dependencies: those with evidence, ranked, or with `complete` every one."""
    asked = {resolve(kind, KINDS, "kind", "discover") for kind in kinds} or _USUAL_KINDS
    limits = limits or Limits()
    table = (engine.bare_catalog if complete and "fk" not in asked else engine.catalog).table(name)
    table.require_readable()
    relation = relation_of(engine, table, _chosen_columns(table, include, exclude))
    found = Discovery(table.name, relation.rows, relation.names, tuple(k for k in KINDS if k in asked), not complete)
    found = _everything(found, relation, limits) if complete else _ranked(found, relation, table, limits)
    if relation.caveat and (not complete or "fk" in asked):
        found = replace(found, sampled=f"{table.name} {relation.caveat}")
    if "fk" in asked:
        found = replace(found, foreign_keys=foreign_keys(engine, [table], {table.name: relation}, limits))
        found = _noting_time(found, limits, ["foreign keys"])
    return found


def _chosen_columns(table: Table, include: Iterable[str], exclude: Iterable[str]) -> Columns:
    included, excluded = _matching(table, include), _matching(table, exclude)
    chosen = tuple(name for name in table.column_names if name not in excluded and (name in included or not included))
    if not chosen:
        raise UnjoinError(f"no column of {table.name} is left to search; exclude fewer, or include more")
    return chosen


def _matching(table: Table, patterns: Iterable[str]) -> set[str]:
    """The columns meant by names, by lists with commas, or by patterns with `*`. A column's own name comes first."""
    matched = set()
    for text in patterns:
        is_name = text.casefold() in map(str.casefold, table.column_names)
        for part in [text] if is_name else map(str.strip, text.split(",")):
            names = [name for name in table.column_names if matches(part, name)]
            matched.update(names if names and "*" in part and not is_name else [table.column(part).name])
    return matched


def _everything(found: Discovery, relation: Relation, limits: Limits) -> Discovery:
    left = []
    if "key" in found.kinds:
        keys = minimal_keys(relation, limits)
        found = replace(found, keys=keys)
        left.append(keys.unsearched)
    if "fd" in found.kinds:
        fds = minimal_fds(relation, limits)
        found = replace(found, fds=fds)
        left.append(fds.unsearched)
    if "mvd" in found.kinds:
        cover = mvd_cover(relation, limits)
        found = _with_mvds(found, relation, cover.bases)
        left.append(cover.unsearched)
    return replace(found, unsearched=tuple(filter(None, left)))


def _with_mvds(found: Discovery, relation: Relation, bases: Sequence[Basis]) -> Discovery:
    determined = {}
    for basis in bases:
        blocks = sorted([*basis.blocks, *(frozenset([column]) for column in basis.determined)], key=min)
        mvd = MVD(relation.named(basis.lhs), tuple(map(relation.named, blocks)))
        determined[mvd] = relation.named(basis.determined)
    return replace(found, mvds=tuple(determined), determined=MappingProxyType(determined))


def _ranked(found: Discovery, relation: Relation, table: Table, limits: Limits) -> Discovery:
    if found.kinds == ("fk",) or not relation.rows:
        return found
    traits = traits_of(relation, table)
    evidence: dict[Dependency, Evidence] = {}

    def fds(found: Discovery) -> Discovery:
        ranked = ranking.ranked_fds(relation, traits, limits)
        evidence.update(ranked.items())
        return replace(found, fds=tuple(ranked))

    def keys(found: Discovery) -> Discovery:
        ranked = ranking.ranked_keys(relation, table, traits, limits)
        evidence.update((key, own) for key, own in ranked.items() if own)
        return replace(found, keys=tuple(ranked))

    def mvds(found: Discovery) -> Discovery:
        ranked = ranking.ranked_mvds(relation, traits, limits)
        found = _with_mvds(found, relation, list(ranked))
        evidence.update(zip(found.mvds, ranked.values(), strict=True))
        return found

    def nearly_mvds(found: Discovery) -> Discovery:
        behind = traits.ordered(traits.surrogates)
        misses = near_mvds_behind(relation, behind, limits) if behind else near_mvds(relation, limits)
        return replace(found, near_mvds=misses)

    every_step = {
        "FDs": ("fd", fds),
        "MVDs": ("mvd", mvds),
        "keys": ("key", keys),
        "near FDs": ("fd", lambda found: replace(found, near_fds=near_fds(relation, limits))),
        "near MVDs": ("mvd", nearly_mvds),
        "hidden MVDs": ("mvd", lambda found: replace(found, hidden_mvds=hidden_mvds(relation, table, limits))),
    }
    steps = {name: step for name, (kind, step) in every_step.items() if kind in found.kinds}
    with progress.task(f"Ranking the dependencies of {table.name}", len(steps)) as advance:
        for place, step in enumerate(steps.values()):
            found = step(found)
            advance(1)
            if limits.expired:
                found = _noting_time(found, limits, list(steps)[place:])
                break
    return replace(found, evidence=MappingProxyType(evidence))


def _noting_time(found: Discovery, limits: Limits, searches: Sequence[str]) -> Discovery:
    note = f"{listed(searches)} were not all searched: the time limit was reached"
    return replace(found, unsearched=(*found.unsearched, note)) if limits.expired else found
