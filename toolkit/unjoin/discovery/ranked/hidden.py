"""MVDs hidden behind a surrogate key or a row-level timestamp.

An MVD must cut every key in two, so one unique column is enough to break it, although the rows repeat as before.
"""

from dataclasses import dataclass

from unjoin.discovery.basis import dependency_basis
from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.traits import Traits, traits_of
from unjoin.discovery.evidence import Evidence
from unjoin.discovery.limits import Limits
from unjoin.discovery.ranked.supported import supported_mvds
from unjoin.discovery.relation import Relation
from unjoin.schema import Table
from unjoin.text.words import words
from unjoin.theory.dependencies import MVD, Columns

_BOOKKEEPING = ("creat", "updat", "modif", "insert", "load", "import", "ingest", "chang", "added", "timestamp", "etl")


@dataclass(frozen=True)
class HiddenMVD:
    """An embedded MVD: it holds once the columns in `behind` are left out."""

    lhs: Columns
    blocks: tuple[Columns, ...]
    """The columns that the left side determines are in none."""
    behind: Columns
    evidence: Evidence

    @property
    def dependency(self) -> MVD:
        return MVD(self.lhs, self.blocks)


def hidden_mvds(relation: Relation, table: Table, limits: Limits | None = None) -> tuple[HiddenMVD, ...]:
    """The MVDs with evidence that show without the surrogates or, failing that, without the timestamps too."""
    limits = limits or Limits()
    traits = traits_of(relation, table)
    stamps = {name for name in relation.names if _is_stamp(relation, traits, name)}
    for behind in dict.fromkeys(map(traits.ordered, [traits.surrogates, traits.surrogates | stamps])):
        judged = supported_mvds(relation, traits, behind) if behind and not limits.expired else ()
        found = tuple(
            HiddenMVD(mvd.lhs, mvd.blocks, behind, one.evidence)
            for one in judged
            if isinstance(mvd := one.dependency, MVD)
            and (limits.max_lhs is None or len(mvd.lhs) <= limits.max_lhs)
            and len(dependency_basis(relation, relation.positions(mvd.lhs)).blocks) < len(mvd.blocks)
        )
        if found:
            return found
    return ()


def _is_stamp(relation: Relation, traits: Traits, name: str) -> bool:
    """A time that is named as bookkeeping, or that differs in most rows. It may be kept as a number."""
    values = relation.count([name])
    named = any(word.startswith(_BOOKKEEPING) for word in words(name))
    if traits.shapes[name] == Shape.MOMENT:
        return values > 1 and (named or 2 * values > relation.rows)
    return named and 2 * values > relation.rows
