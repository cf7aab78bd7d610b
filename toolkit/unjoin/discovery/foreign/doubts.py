"""Why a reference whose values match may still be the wrong one to declare.

Only one that passes every test is a warning in an audit and a change in a plan. A missed foreign key costs the user one
`--assume`, and a wrong one refuses good writes, so the tests lean towards doubt.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from unjoin.checks.references import orphan_default
from unjoin.discovery.foreign import references
from unjoin.discovery.foreign.candidates import Candidate
from unjoin.discovery.foreign.reasons import Reason
from unjoin.discovery.foreign.sides import Side
from unjoin.engines import Engine
from unjoin.schema import Kind, Table
from unjoin.text.words import shortens

# These were set from the chance of a fit, and checked by benchmarks/bench_links.py.
_SEVERAL = 10
"""Fewer numbers than this are in any key that counts from 1."""
_NEARLY_ALL = 0.9
"""Of a key's values. Another table's numbers would stop short of its end, or run past it."""
_LOW_END, _UNLIKELY = 0.25, 0.01
"""Values huddle if they are all in this first part of a key's range, and a fair draw would be so this seldom."""
_LONG_CODE = re.compile(r"(?=.*\d)(?=.*[A-Za-z]).{5}")
"""Two unrelated lists seldom share several codes of five characters that mix letters and digits."""
_SHORT_CODE = 2
"""Characters. Grades, classes, states, countries and languages all draw on the same few such codes."""
_ON_DELETE = re.compile(r"\bDELETE\s+(ON|OR)\b", re.IGNORECASE)

_EXPLICIT = frozenset({Reason.NAMES_PARENT, Reason.NAMES_OWN_PARENT, Reason.NAMES_PARENT_LOOSELY})
_HINTS = frozenset({Reason.HINTS_AT_TABLE, Reason.ROLE, Reason.HIERARCHY, Reason.SPAN})


class Doubts:
    """Judges the references among the tables of a database."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._called: dict[str, list[Table]] = defaultdict(list)
        self._people: list[Table] = []
        for table in engine.catalog.select():
            entity = references.table_words(table.name.name)
            if not table.primary_key or len(table.primary_key.columns) == 1:
                self._called["".join(entity)].append(table)
            self._people += [table] * references.holds_people(entity)

    def about(self, found: Candidate) -> str | None:
        """The first doubt, as a clause that can follow "since"."""
        case = _Case(found, self._better_named(found), _deleting_trigger(found), self._orphan_default(found))
        names = {"table": found.child.table.name, "parent": found.key.table.name, "rival": found.rival}
        names["better"] = case.better_named.name if case.better_named else None
        number = found.row_number.key.columns[0] if found.row_number else None
        return next((wording.format(**names, number=number, case=case) for test, wording in _TESTS if test(case)), None)

    def _orphan_default(self, found: Candidate) -> str | None:
        """Where rows have it for none already, they stop the link, and their remedy drops the default."""
        child, key = found.child, found.key
        if len(child.columns) > 1 or found.has_stand_in:
            return None
        return orphan_default(
            self._engine, child.table.column(child.columns[0]), key.origin or key.table, key.columns[0]
        )

    def _better_named(self, found: Candidate) -> Table | None:
        """A table that the column's name fits better than the parent's. It may be empty, or lack the values."""
        child, parent = found.child, found.key.table
        if len(child.columns) > 1:
            return None
        if Reason.NAMES_SUPERIOR in found.scores and references.is_role(child.words):
            return None if references.holds_people(child.entity) else next(iter(self._people), None)
        for name in references.meanings(child.entity, child.words):
            if name == "".join(found.key.entity):
                break
            for table in self._called.get(name, ()):
                if table.name != child.table.name and table.name.schema == parent.name.schema:
                    return table
        return None


def _deleting_trigger(found: Candidate) -> str | None:
    """The name of a trigger that writes to the child when a row of the parent is deleted."""
    name = re.escape(found.child.table.name.name)
    writes = rf"""(?i)\b(INTO|UPDATE( OR \w+)?|DELETE\s+FROM)\s+(ONLY\s+)?([^\s.]+\.)?["'`\[]?{name}(?!\w)"""
    triggers = (each for each in found.key.table.triggers if _ON_DELETE.search(each.sql))
    return next((each.name for each in triggers if re.search(writes, each.function or each.sql)), None)


def _is_lookup(side: Side) -> bool:
    """Whether its table only gives each of its values a number."""
    table = side.table
    others = tuple(name for name in table.column_names if name not in side.columns)
    return table.primary_key is not None and table.primary_key.columns == others and not table.foreign_keys


@dataclass(frozen=True)
class _Case:
    found: Candidate
    better_named: Table | None
    trigger: str | None
    default: str | None

    @property
    def is_explicit(self) -> bool:
        """Whether the column's whole name says which table is meant."""
        found = self.found
        is_link = {*found.key.entity} < {*found.child.entity}  # as `book` in `book_authors`
        reasons = _EXPLICIT.union([Reason.NAMES_TABLE] * is_link)
        return any(found.leads[reason] == 0 for reason in reasons.intersection(found.scores))

    def has_a_copy(self) -> bool:
        return references.is_a_copy(self.found.key.table) or references.is_a_copy(self.found.child.table)

    def is_written_on_delete(self) -> bool:
        return self.trigger is not None

    def is_a_log(self) -> bool:
        return references.is_log_of(self.found.child.entity, self.found.key.entity)

    def defaults_to_an_orphan(self) -> bool:
        """Dumps from MySQL give every column that requires text a default, mostly empty, which no program means."""
        required = [each for each in self.found.child.table.columns if each.not_null and each.kind is Kind.TEXT]
        blank = {each.name for each in required if each.default and each.default.partition("::")[0] == "''"}
        is_blanket = len(blank) > 1 and all(each.default for each in required) and self.found.child.columns[0] in blank
        return self.default is not None and not is_blanket

    def lacks_a_key(self) -> bool:
        """One that a few repeats spoil, or that a row number stands in for, could not be declared so far."""
        key = self.found.key
        if key.repeats or self.found.row_number:
            return not key.is_nearly_unique
        return bool(key.table.keys) and not key.is_alternate and {*key.columns} not in map(set, key.table.keys)

    def may_mean_the_row_number(self) -> bool:
        """With repeats there is no link to get wrong, and they are worth showing."""
        found, numbered = self.found, self.found.row_number
        if not numbered or found.key.repeats:
            return False
        return Reason.NAMES_PARENT in numbered.scores or Reason.NAMES_PARENT not in found.scores

    def are_siblings(self) -> bool:
        """Two tables of facts about the same things often share a key, and neither is the other's parent."""
        child, key = self.found.child, self.found.key
        ours, theirs = (
            {each.parent for each in side.table.foreign_keys if {*each.columns} < {*side.columns}}
            for side in (child, key)
        )
        return self.found.is_pairing or bool(ours & theirs) or (not key.table.keys and len(child.columns) > 2)

    def are_alike(self) -> bool:
        """As `sales_2023` is beside `sales`, or one lookup beside another. One that extends a table has own columns."""
        child, key = self.found.child, self.found.key
        fewer, more = sorted(({*side.table.column_names} for side in (child, key)), key=len)
        is_alike = (len(fewer) > 2 and fewer <= more) or (_is_lookup(child) and _is_lookup(key))
        return child.columns == key.columns and child.count == child.rows and is_alike

    def is_hinted(self) -> bool:
        return _HINTS.union([Reason.RARE_VALUES] * (not self._has_telling_values)).issuperset(self.found.scores)

    @property
    def _has_telling_values(self) -> bool:
        """Whether rare values are more than a hint: as long codes, under an identifier's name, or using up the key."""
        found, child = self.found, self.found.child
        is_named = references.is_identifier(child.words) and not found.key.is_numbered
        is_used_up = found.coverage >= _NEARLY_ALL
        if shortens(references.stem(child.words), "".join(found.key.entity)) and (is_named or is_used_up):
            return True
        is_short = all(isinstance(value, str) and len(value) <= _SHORT_CODE for value in child.glimpse)
        return self._has_long_codes or (not is_short and (is_named or (is_used_up and found.values >= _SEVERAL)))

    @property
    def _has_long_codes(self) -> bool:
        child = self.found.child
        is_long = self.found.values >= _SEVERAL and all(_LONG_CODE.match(str(value)) for value in child.glimpse)
        return (is_long and child.has_codes) or child.has_tokens

    def has_many_orphans(self) -> bool:
        return self.found.has_many_orphans

    def has_a_rival(self) -> bool:
        return self.found.rival not in (None, self.found.child.table.name)

    def may_be_reversed(self) -> bool:
        return self.found.rival == self.found.child.table.name

    def lacks_a_direction(self) -> bool:
        return self.found.lacks_a_direction

    def may_be_anyone_s(self) -> bool:
        """Invitations, messages and failed logins have the addresses of strangers, whatever the parent declares."""
        found, key = self.found, self.found.key
        is_address = references.is_contact(key.words) or all("@" in str(value) for value in key.glimpse)
        return is_address and not found.names_its_parent

    def lacks_an_owner(self) -> bool:
        """A second key that nothing declares may be unique by chance, in a table that only mentions the values."""
        found = self.found
        is_meant = found.key.is_owned and (Reason.NAMES_KEY in found.scores or self._has_long_codes)
        return found.key.is_alternate and not found.names_its_parent and not is_meant

    def is_misnamed(self) -> bool:
        return self.better_named is not None

    def is_polymorphic(self) -> bool:
        child = self.found.child
        return not self.is_explicit and references.is_polymorphic(child.words, child.table)

    def is_from_elsewhere(self) -> bool:
        child, key = self.found.child, self.found.key
        is_small = key.is_numbered and not key.is_offset
        return is_small and references.is_from_elsewhere(child.words, key.entity + key.words)

    def only_mentions_its_table(self) -> bool:
        """A table's columns often end in its own name, as `days_to_exam` does in `exams`."""
        found = self.found
        is_own = found.child.table is found.key.table and not references.is_identifier(found.child.words)
        return is_own and set(found.scores) == {Reason.NAMES_TABLE}

    def both_count_their_rows(self) -> bool:
        child, key = self.found.child, self.found.key
        is_counter = child.count == child.rows and child.density == key.density == 1
        return is_counter and not self._is_named and child.span is not None and child.table is not key.table

    def fits_by_chance(self) -> bool:
        """Few numbers, or those at the low end of a key, are in it whatever they mean."""
        found, ours, theirs = self.found, self.found.child.span, self.found.key.span
        if not (ours and theirs and found.key.is_numbered) or self.is_explicit or found.coverage >= _NEARLY_ALL:
            return False
        if Reason.NAMES_SUPERIOR in found.scores:  # the first rows are the likeliest to have others under them
            return False
        reach = (ours[1] - theirs[0] + 1) / (theirs[1] - theirs[0] + 1)
        is_huddled = reach <= _LOW_END and reach**found.values < _UNLIKELY
        return is_huddled or (found.values < _SEVERAL and not self._is_named)

    @property
    def _is_named(self) -> bool:
        """Whether the column has the parent's name in it, if only for short."""
        found = self.found
        return not _EXPLICIT.isdisjoint(found.scores) or (Reason.NAMES_KEY in found.scores and found.key.is_own_key)


_TESTS: tuple[tuple[Callable[[_Case], bool], str], ...] = (
    (_Case.has_a_copy, "one of the tables is named as a copy, which may be emptied or dropped"),
    (_Case.is_written_on_delete, "the trigger {case.trigger} writes to {table} when a row of {parent} is deleted"),
    (_Case.is_a_log, "{table} is named as a log, whose rows may outlive those of {parent}"),
    (_Case.lacks_a_key, "these columns are no declared key of {parent}"),
    (_Case.may_mean_the_row_number, "{number}, which numbers the rows of {parent}, fits as well"),
    (_Case.are_siblings, "the two tables may only describe the same things"),
    (_Case.are_alike, "the two tables have the same columns, and each may have its own rows"),
    (_Case.is_hinted, "the names do not say so, and the values could fit by chance"),
    (_Case.has_many_orphans, "so many values have no parent that it may mean something else"),
    (_Case.has_a_rival, "{rival} fits as well"),
    (_Case.may_be_reversed, "{parent} could as well refer to {table}"),
    (_Case.is_misnamed, "its name points to {better}"),
    (_Case.is_polymorphic, "it may refer to other tables in other rows"),
    (_Case.is_from_elsewhere, "its name marks it as another system's, whose numbers may overlap by chance"),
    (_Case.only_mentions_its_table, "its name may only mention its own table"),
    (_Case.both_count_their_rows, "each table may only be numbering its own rows"),
    (_Case.lacks_a_direction, "both ends are unique, and nothing says that {parent} owns the values"),
    (_Case.may_be_anyone_s, "such an address or number may be that of someone who is not in {parent}"),
    (_Case.lacks_an_owner, "the names do not say that {parent} owns these values"),
    (_Case.fits_by_chance, "such small numbers fit any key that counts from the same start"),
    (
        _Case.defaults_to_an_orphan,
        "its default, {case.default}, has no parent, so an INSERT that leaves it out would fail",
    ),
)
