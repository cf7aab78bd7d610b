"""What `discover` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from unjoin.discovery.complete.found import Found
from unjoin.discovery.evidence import Evidence
from unjoin.discovery.foreign.inclusion import Inclusion
from unjoin.discovery.near.conflicts import NearFD
from unjoin.discovery.near.mvds import NearMVD
from unjoin.discovery.ranked.hidden import HiddenMVD
from unjoin.documents import fields
from unjoin.results import Result
from unjoin.schema import TableName
from unjoin.theory.dependencies import FD, MVD, Columns, Dependency, Key


@dataclass(frozen=True, repr=False)
class Discovery(Result):
    """The dependencies of one table. The kinds that were not asked for are empty."""

    table: TableName
    rows: int
    columns: Columns
    """Those that were searched."""
    kinds: tuple[str, ...]
    ranked: bool
    """Whether these are the dependencies with evidence, strongest first, or else all of them."""
    fds: Sequence[FD] = ()
    """Each has one column on the right."""
    keys: Sequence[Key] = ()
    mvds: tuple[MVD, ...] = ()
    """Each has its whole dependency basis, in which a column that the left side determines is a block."""
    near_fds: tuple[NearFD, ...] = ()
    near_mvds: tuple[NearMVD, ...] = ()
    hidden_mvds: tuple[HiddenMVD, ...] = ()
    foreign_keys: tuple[Inclusion, ...] = ()
    evidence: Mapping[Dependency, Evidence] = field(default_factory=dict, repr=False)
    """For each of `fds`, `mvds` and the composite `keys`, if they are ranked."""
    determined: Mapping[MVD, Columns] = field(default_factory=dict, repr=False)
    """For each of `mvds`, the blocks that are only there because of an FD."""
    unsearched: tuple[str, ...] = ()
    """What was left, and why, if a limit cut the search short."""
    sampled: str | None = None
    """What was judged on a sample only, if the table was too large to read."""

    @property
    def complete(self) -> bool:
        """Whether every dependency of the kinds asked for is here."""
        return not self.ranked and not self.unsearched

    def varying(self, mvd: MVD) -> MVD:
        """One of `mvds`, less the columns that its left side determines."""
        determined = set(self.determined[mvd])
        return MVD(mvd.lhs, tuple(block for block in mvd.blocks if block[0] not in determined))

    def to_document(self) -> dict[str, Any]:
        document = fields(self) | {"complete": self.complete}
        del document["evidence"], document["determined"]
        document["mvds"] = [fields(mvd) | {"determined": self.determined[mvd]} | self._why(mvd) for mvd in self.mvds]
        if not isinstance(self.fds, Found):
            document["fds"] = [{"lhs": fd.lhs, "rhs": fd.rhs[0]} | self._why(fd) for fd in self.fds]
        if not isinstance(self.keys, Found):
            document["keys"] = [key.columns for key in self.keys]
            document["key_evidence"] = [self._why(key).get("evidence") for key in self.keys]
        return document

    def _why(self, dependency: Dependency) -> dict[str, Any]:
        evidence = self.evidence.get(dependency)
        return {"evidence": fields(evidence) | {"chance": evidence.chance}} if evidence else {}
