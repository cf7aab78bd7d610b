"""A column and a key whose values match, with all that speaks for the match."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap

from unjoin.discovery.foreign import reasons, references
from unjoin.discovery.foreign.leads import Match
from unjoin.discovery.foreign.reasons import Reason, is_just_the_name
from unjoin.discovery.foreign.sides import Place, Side
from unjoin.schema import TableName
from unjoin.theory.dependencies import Columns

_STALE = 0.25
"""Of a copy's values, those that may be out of date. An independent column has many partners for each value."""


@dataclass(eq=False)
class Candidate:
    child: Side
    key: Side
    match: Match
    leads: Mapping[Reason, int]
    """Each reason that was put forward, with the words by which the names differ."""
    row_number: "Candidate | None" = field(default=None, init=False)
    """The same column with the key that numbers the parent's rows, which has given way to this one."""
    rival: TableName | None = field(default=None, init=False)
    """An unrelated parent that fits about as well."""
    is_pairing: bool = field(default=False, init=False)
    """Whether each column of both ends refers to the same third table, so that the two may only be its children."""

    @property
    def values(self) -> int:
        """The child's that the key has."""
        return self.child.count - self.match.absent

    @property
    def coverage(self) -> float:
        return self.values / self.key.count

    @property
    def has_stand_in(self) -> bool:
        """Whether a column that is named as a reference lacks a parent only for the value that stands for none."""
        match, name = self.match, self.child.words
        is_named = references.is_identifier(name) or references.is_role(name) or references.is_superior(name)
        is_lone = match.absent == 1 == len(self.child.columns) and match.orphans[0][0] in reasons.NO_PARENT
        return is_lone and is_named and self.values > 1

    def tolerates(self, reason: Reason) -> bool:
        """Whether the orphans are too few to speak against a reason."""
        absent = self.match.absent / self.child.count
        orphaned = min(self.match.orphan_rows / self.match.rows, absent)
        return self.has_stand_in or (orphaned <= reason.value.tolerance and absent <= reasons.FEW_ABSENT)

    @property
    def has_many_orphans(self) -> bool:
        return not any(map(self.tolerates, self.scores))

    @cached_property
    def scores(self) -> Mapping[Reason, float]:
        """The reasons that the values bear out, the best first."""
        key, match = self.key, self.match
        flaws = reasons.ORPHANS * bool(match.absent) + reasons.LESSER_KEY * (not key.is_primary)
        flaws += reasons.LESSER_KEY * (not (key.is_primary or key.is_alternate or key.columns in key.table.keys))
        scores = {}
        for reason, steps in self.leads.items():
            is_tolerated = self.tolerates(reason)
            if (is_tolerated or is_just_the_name(reason, steps)) and self.coverage >= reason.value.least_coverage:
                lost = flaws + reasons.ROLE_STEP * steps + reasons.MANY_ORPHANS * (not is_tolerated)
                scores[reason] = reason.value.score + reasons.COVERAGE * self.coverage - lost
        kept = (reason for reason in Reason if scores.get(reason, 0) >= reasons.LEAST_SCORE)
        is_mostly_found = match.absent <= reasons.MOST_ABSENT * self.child.count
        return {reason: scores[reason] for reason in sorted(kept, key=lambda r: -scores[r]) if is_mostly_found}

    @property
    def score(self) -> float:
        return round(min(max(self.scores.values()), 1), 3)

    @property
    def names_its_parent(self) -> bool:
        """Whether more speaks for the parent than that the two ends have the same name or the same values."""
        return not self.scores.keys() <= {Reason.NAMES_KEY, Reason.RARE_VALUES}

    @property
    def is_nameless(self) -> bool:
        """Whether the name of neither end says whose the values are."""
        return not self.names_its_parent and not self.key.is_named_for_its_table

    @property
    def lacks_a_direction(self) -> bool:
        """Whether both ends are unique, and neither the names nor the other columns mark the parent as the owner."""
        child, key = self.child, self.key
        return self.is_nameless and child.count == child.rows and (key.is_borrowed or not child.is_borrowed)

    @property
    def is_backwards(self) -> bool:
        """Whether such a pair is likelier to run the other way, since the child has more values or owns the rows."""
        is_owner = self.key.is_borrowed and not self.child.is_borrowed
        return self.lacks_a_direction and (is_owner or self.match.absent > 0) and not self.is_declared

    @property
    def is_declared(self) -> bool:
        pairs = set(zip(self.child.columns, self.key.columns, strict=True))
        return any(
            known.parent == self.key.table.name and set(zip(known.columns, known.parent_columns, strict=False)) == pairs
            for known in self.child.table.foreign_keys
        )


def displaces(other: Candidate, numbered: Candidate) -> bool:
    """Whether a column is a better match than its table's row number, which any small number fits."""
    ours, theirs = other.key, numbered.key
    is_closer = other.match.absent <= numbered.match.absent and (ours.span, ours.count) != (theirs.span, theirs.count)
    is_named = Reason.NAMES_PARENT in other.scores or Reason.NAMES_KEY in other.scores
    return bool(other.scores) and (is_named or is_closer or ours.repeats > 0)


def chosen(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Keep one parent for each column, one direction for each pair, and nothing that another reference implies."""
    candidates = [each for each in candidates if not each.is_backwards]
    referring = {each.child.place for each in candidates}

    def rank(each: Candidate) -> float:
        lost = reasons.SECOND_HAND * (each.key.place in referring)
        if each.is_nameless:  # coverage would favour a table that has a part of the owner's values
            lost += reasons.BORROWED_KEY * each.key.is_borrowed + reasons.COVERAGE * each.coverage
        return lost - each.score

    best: dict[Place, Candidate] = {}
    for each in sorted(candidates, key=lambda c: (not c.is_declared, rank(c), *_spelled(c.child), *_spelled(c.key))):
        reverse = best.get(each.key.place)
        if reverse and reverse.key.place == each.child.place:
            if not reverse.is_declared and rank(each) - rank(reverse) < reasons.RIVALRY:
                reverse.rival = reverse.child.table.name
            continue
        first = best.setdefault(each.child.place, each)
        if each.key.table is not first.key.table and rank(each) - rank(first) < reasons.RIVALRY:
            first.rival = first.rival or each.key.table.name
    implied: set[Candidate] = set()
    for each in (each for each in best.values() if len(each.child.columns) > 1):
        onward = [best.get((each.key.table.name, frozenset([column]))) for column in each.key.columns]
        direct = [best.get((each.child.table.name, frozenset([column]))) for column in each.child.columns]
        pairs = zip(direct, onward, strict=True)
        shared = [ours for ours, theirs in pairs if ours and theirs and ours.key.table is theirs.key.table]
        each.is_pairing = len(shared) == len(direct) and not each.is_declared
        implied.update(ours for ours in shared if not ours.is_declared and not each.is_pairing)
    implied.update(_copied(list(best.values())))
    return [each for each in best.values() if each not in implied]


def _copied(references: Sequence[Candidate]) -> Iterator[Candidate]:
    """Those that only repeat a fact of the parent beside its key, as `home_team_name` does beside `home_team_id`."""
    beside = defaultdict[tuple[TableName, TableName], list[Candidate]](list)
    for each in references:
        beside[each.child.table.name, each.key.table.name].append(each)
    for each in (each for each in references if not each.key.is_primary and not each.is_declared):
        child, key, role = each.child, each.key, each.child.words[:-1]
        others = [other.child for other in beside[child.table.name, key.table.name] if _outranks(other.key, key)]
        declared = (known.columns for known in child.table.foreign_keys if known.parent == key.table.name)
        pairs = [*((other, child.columns) for other in others), *((child, columns) for columns in declared)]
        pairs += ((child, other.columns) for other in others if not other.table.has(child.columns))
        if (role and any(other.words[:-1] == role for other in others)) or any(starmap(_goes_with, pairs)):
            yield each


def _outranks(key: Side, other: Side) -> bool:
    return key.is_primary or (key.columns in key.table.keys and other.columns not in other.table.keys)


def _goes_with(side: Side, columns: Columns) -> bool:
    """Whether some other columns of its table pick the same rows of a parent, so that few values have two partners."""
    both = tuple(dict.fromkeys(side.columns + columns))
    if not side.table.has(columns):
        return False
    relation = side.read(both)
    pairs, theirs = (Side.of(side.table, relation, own, side.read).count for own in (both, columns))
    return pairs <= (1 + _STALE) * max(side.count, theirs)


def _spelled(side: Side) -> tuple[str, ...]:
    return str(side.table.name), " ".join(side.columns)
