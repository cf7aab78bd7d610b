"""The corrections for one table: first from its dependencies that nearly hold, then from each column's spellings."""

import math
from collections.abc import Iterable, Sequence
from datetime import date, time
from decimal import Decimal
from uuid import UUID

import numpy as np

from unjoin.discovery.columns.shapes import Shape
from unjoin.discovery.columns.traits import traits_of
from unjoin.discovery.dirt.facts import Cause, Mending
from unjoin.discovery.dirt.search import dirt_in
from unjoin.discovery.dirt.votes import Vote
from unjoin.discovery.memory import MemoryRelation
from unjoin.planning.steering import TableSteering
from unjoin.repair.corrections import Correction, Side, TableRepair, Verdict
from unjoin.repair.spelling import respelt
from unjoin.repair.voting import settled, voted
from unjoin.schema import Catalog, Table
from unjoin.theory import FD
from unjoin.theory.dependencies import Columns


def searched(
    catalog: Catalog,
    table: Table,
    relation: MemoryRelation,
    decided: TableSteering,
    *,
    majority: bool,
    settle: Side | None,
) -> TableRepair:
    search = _Search(table, relation, _spared(catalog, table))
    traits = traits_of(relation, table)
    assumed = [(fd.lhs, name) for fd in decided.assume if isinstance(fd, FD) for name in fd.rhs if name not in fd.lhs]
    votes = [*assumed]
    rejected = {(frozenset(fd.lhs), name) for fd in decided.reject if isinstance(fd, FD) for name in fd.rhs}
    keys: list[Correction] = []
    for cells in dirt_in(relation, traits, search.spared).found:
        if (frozenset(cells.by), cells.column) in rejected or cells.cause is Cause.FILLED_ONCE:
            continue
        if cells.cause is Cause.MISSPELT_KEY:
            vote = search.vote(cells.by, cells.column)
            keys += search.make(voted(vote, np.isin(vote.first_rows, cells.rows), majority=majority))
        else:
            votes.append((cells.by, cells.column))
    votes = [(by, name) for by, name in dict.fromkeys(votes) if name not in search.spared]
    for by, name in votes:
        search.make(voted(search.vote(by, name), majority=majority))
    spelt = [
        column
        for column, name in enumerate(relation.names)
        if name not in search.spared and traits.shapes[name] is not Shape.MOMENT and relation.counts[column] > 1
    ]
    # A value that only a majority has overruled is no sign of careless typing.
    typos = sum(not majority or each.verdict is Verdict.MISSPELT for each in search.made)
    doubtful = [each for column in spelt for each in search.make(respelt(search.mending.relation, column, typos))]
    # A key that has just been mended brings its row to the right group.
    doubtful[:0] = [each for by, name in votes for each in search.make(voted(search.vote(by, name), majority=majority))]
    for by, name in assumed:
        if settle and not table.column(name).generated:
            search.make(settled(search.vote(by, name), settle))
    return TableRepair(table.name, relation.rows, tuple(search.made), tuple(search.still_open(keys + doubtful)))


def _spared(catalog: Catalog, table: Table) -> frozenset[str]:
    """The columns that the engine computes, or whose values a constraint vouches for or relies on."""
    bound = [*table.keys, *(key.columns for key in table.foreign_keys)]
    bound += (key.parent_columns for _, key in catalog.inbound(table.name))
    bound += (index.mentions for index in table.indexes if index.unique)
    return frozenset(column.name for column in table.columns if column.generated).union(*bound)


class _Search:
    """The rows as they are after the corrections so far. A cell is corrected only once."""

    def __init__(self, table: Table, relation: MemoryRelation, spared: frozenset[str]) -> None:
        self._table, self.spared, self.mending = table, spared, Mending(relation)
        self.made: list[Correction] = []
        self._codes: dict[int, dict[tuple[type, object], int]] = {}
        self._done: set[tuple[str, int]] = set()

    def vote(self, by: Columns, name: str) -> Vote:
        relation = self.mending.relation
        return Vote(relation, relation.positions(by), relation.names.index(name))

    def make(self, corrections: Iterable[Correction]) -> list[Correction]:
        """Make those of one column that are sure, and return the others."""
        usable = [each for each in corrections if self._is_usable(each)]
        usable.sort(key=lambda each: (*map(str, each.where.values()), str(each.new), str(each.old)))
        sure = [each for each in usable if each.verdict.is_mended]
        self.made += sure
        self._done.update((each.column, row) for each in sure for row in each.positions.tolist())
        if sure:
            column = self.mending.relation.names.index(sure[0].column)
            known = [(each.positions, self._code(column, each.new)) for each in sure]
            rows = [own for own, code in known if code is not None]
            codes = [np.full(len(own), code, np.int32) for own, code in known if code is not None]
            if rows:
                self.mending.write(column, np.concatenate(rows), np.concatenate(codes))
        return [each for each in usable if not each.verdict.is_mended]

    def still_open(self, doubtful: Sequence[Correction]) -> Iterable[Correction]:
        """One suggestion for each cell that was not corrected after all."""
        for each in filter(self._is_usable, doubtful):
            self._done.update((each.column, row) for row in each.positions.tolist())
            yield each

    def _is_usable(self, correction: Correction) -> bool:
        values, datatype = [correction.new, *correction.where.values()], self._table.column(correction.column).datatype
        values += [correction.old] * (correction.old is not None)
        if not all(
            _can_be_written(each) or (correction.verdict is Verdict.SETTLED and _is_exact(each)) for each in values
        ):
            return False
        is_too_long = datatype.length and not datatype.affinity and len(str(correction.new)) > datatype.length
        return not is_too_long and self._done.isdisjoint((correction.column, r) for r in correction.positions.tolist())

    def _code(self, column: int, value: object) -> int | None:
        """None for a spelling that the column did not have."""
        if column not in self._codes:
            values = self.mending.relation.columns[column].dictionary.values()
            self._codes[column] = {(type(each), each): code for code, each in enumerate(values)}
        return self._codes[column].get((type(value), value))


def _is_exact(value: object) -> bool:
    """Whether a script can name a value of a kind that is never taken for mistyped."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, date | time | UUID)


def _can_be_written(value: object) -> bool:
    """Whether a script can name the value exactly."""
    if isinstance(value, str):
        return "\0" not in value and value.encode(errors="replace").decode() == value
    return isinstance(value, int) or (isinstance(value, Decimal) and value.is_finite())
