"""Which columns may refer to which keys, and why. Each source of leads is an index, so none is quadratic."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from unjoin.discovery.foreign import references
from unjoin.discovery.foreign.reasons import Reason
from unjoin.discovery.foreign.sides import Side, Value
from unjoin.discovery.relation import Relation
from unjoin.engines.base import Row
from unjoin.schema import Column, Kind, Table
from unjoin.schema.tables import ROW_NUMBER
from unjoin.theory.dependencies import Columns

_AMBIGUOUS = 8
"""A name or value that more keys than this share points to none of them."""
_WIDEST_UNDECLARED_KEY = 4
_FEW_BLANKS = 0.1
"""Of the rows. An identifier that has more is a reference, such as that to a row's parent."""
_COMPARED_ROWS = 2_000
_FEW_ROOTS = 0.1
"""Of the rows that others refer to. Random references form a hierarchy as often as such a row is a root."""
_COINCIDENCE = 0.003
"""The chance of a fit that is still put down to chance, fitted with the scores in `reasons`."""
_FEWEST_RARE, _FEWEST_SPANNING = 3, 20
"""The values that it takes to propose a parent with no help from the names."""


@dataclass(frozen=True)
class Lead:
    child: Side
    key: Side
    reason: Reason
    steps: int = 0
    """The words by which the names differ."""


@dataclass(frozen=True)
class Match:
    """How far a lead's key holds its child's values."""

    rows: int
    """The child's that have no NULL."""
    absent: int
    """The values that the key lacks."""
    orphan_rows: int
    orphans: Sequence[Row]
    """The first few absent values."""


def is_referable(column: Column) -> bool:
    if column.name == ROW_NUMBER:
        return False
    return column.kind not in (Kind.FLOAT, Kind.BOOLEAN) and (column.kind != Kind.BLOB or is_named_as_key(column))


def is_named_as_key(column: Column) -> bool:
    return references.is_identifier(references.singular_words(column.name))


def parent_keys(table: Table, relation: Relation) -> dict[Columns, bool]:
    """The keys that may be referred to, each with whether it is the primary one.

    They are the declared keys, the columns that are unique in fact, or else the shortest unique run of first columns.
    """

    def is_unique(columns: Columns) -> bool:
        return relation.count(columns) == relation.rows

    names = tuple(name for name in relation.names if is_referable(table.column(name)))
    keys = [key for key in table.keys if set(key) <= set(names)]
    unique = [(name,) for name in names if is_unique((name,))]
    if not table.primary_key or table.primary_key.columns == (ROW_NUMBER,):
        runs = (names[:length] for length in range(1, min(len(names), _WIDEST_UNDECLARED_KEY) + 1))
        keys += [run for run in [next(filter(is_unique, runs), ())] if run]
    found = {key: key == keys[0] for key in keys}
    return found | {key: False for key in unique if key not in found}


def would_be_keys(table: Table, relation: Relation, sides: Mapping[Columns, Side]) -> Iterator[Side]:
    """The filled columns that are named as the table's identifier, whether or not they are unique."""
    bound = (*(key for key in table.keys if key[1:]), *(key.columns for key in table.foreign_keys))
    for name in references.own_identifiers(table):
        side, is_free = sides.get((name,)), not any(name in columns for columns in bound)
        if side and is_free and relation.null_rows(relation.positions([name])) <= _FEW_BLANKS * relation.rows:
            yield replace(side, repeats=0 if (name,) in table.keys else relation.rows - relation.count([name]))


def name_leads(child: Side, key: Side) -> dict[Reason, int]:
    """What the names of one column and one key say, each with the words by which they differ."""
    named = references.names_for(key.entity, key.words)
    if not references.is_own_id(key.entity, key.words):  # `order_id` is no name for a row of order_items
        named = {"".join(key.words): Reason.NAMES_KEY}
    endings = sorted(references.endings(child.words), reverse=True)
    return {named[ending]: steps for steps, ending in endings if ending in named}


def leads(children: Sequence[Side], keys: Sequence[Side]) -> Iterator[Lead]:
    """Every reason to test a column against a key. A pair may come more than once."""
    single = [key for key in keys if len(key.columns) == 1]
    primary = [key for key in single if key.is_primary]
    identities = {(key.table.name, key.columns) for key in primary}
    children = [child for child in children if child.count]
    others = [child for child in children if (child.table.name, child.columns) not in identities]
    named = list(_by_name(children, single, {id(child) for child in others}))
    yield from named
    yield from _by_other_references(others, primary, named)
    yield from _by_own_name(others, primary)
    yield from _by_hint(others, primary)
    yield from _by_rare_values(children, [key for key in single if key.is_primary or _is_own_code(key)])
    yield from _by_span(others, primary)
    yield from _composite(children, [key for key in keys if len(key.columns) > 1])


def _is_own_code(key: Side) -> bool:
    return key.is_alternate and key.has_codes and references.is_identifier(key.words)


def _by_name(children: Sequence[Side], keys: Sequence[Side], ordinary: set[int]) -> Iterator[Lead]:
    """A column that is only unique in fact needs its whole name, or else text that looks like the child's."""
    index: dict[str, dict[tuple[Reason, bool], list[Side]]] = defaultdict(lambda: defaultdict(list))
    for key in keys:
        is_meant = key.is_primary or key.columns in key.table.keys or key.repeats > 0
        is_code = key.is_alternate and key.has_codes
        for ending, reason in references.names_for(key.entity, key.words, is_code=is_code).items():
            if is_meant or reason is Reason.NAMES_PARENT:
                index[ending][reason, False].append(key)
            elif is_code or (reason is Reason.NAMES_TABLE and not references.is_identifier(key.words)):
                index[ending][reason, True].append(key)
    for child in children:
        is_count = child.span is not None and references.is_plural(child.columns[0])
        for steps, ending in references.endings(child.words):
            for (reason, needs_text), named in index.get(ending, {}).items():
                if len(named) > _AMBIGUOUS or (is_count and reason is Reason.NAMES_TABLE):
                    continue
                for key in (key for key in named if not needs_text or _is_like_text(child, key)):
                    if key.table is child.table and (key.columns == child.columns or not key.is_primary):
                        continue
                    if id(child) in ordinary or _extends(child, key, reason):
                        yield Lead(child, key, reason, steps)


def _is_like_text(child: Side, key: Side) -> bool:
    """Whether the first values of both are text of one sort, which spares reading most keys that cannot match."""
    is_text = all(isinstance(side.glimpse[0], str) for side in (child, key) if side.glimpse)
    return is_text and child.has_tokens == key.has_tokens and (child.has_codes or not key.is_alternate)


def _by_own_name(children: Sequence[Side], keys: Sequence[Side]) -> Iterator[Lead]:
    """Tables that are named after the column and its own table, however many others end in the same word."""
    called: dict[str, list[Side]] = defaultdict(list)
    for key in (key for key in keys if references.is_identifier(key.words)):
        called["".join(key.entity)].append(key)
    for child in children:
        own = references.stem(child.words)
        for name in takewhile(own.__ne__, references.meanings(child.entity, child.words)):
            named = [key for key in called.get(name, ())[:_AMBIGUOUS] if key.table is not child.table]
            yield from (Lead(child, key, Reason.NAMES_OWN_PARENT) for key in named)


def _by_other_references(children: Sequence[Side], keys: Sequence[Side], named: Sequence[Lead]) -> Iterator[Lead]:
    """Columns that pick, in each row, one of their table's several references to a key."""
    places = {key.place: key for key in keys}
    tables: dict[int, dict[str, Side]] = defaultdict(dict)
    roles: dict[tuple[int, Side], set[str]] = defaultdict(set)
    for child in children:
        tables[id(child.table)][child.columns[0]] = child
        for known in (each for each in child.table.foreign_keys if each.columns == child.columns):
            if key := places.get((known.parent, frozenset(known.parent_columns))):
                roles[id(child.table), key].update(child.columns)
    for child, key in ((lead.child, lead.key) for lead in named if lead.key.is_primary):
        if child.columns[0] in tables[id(child.table)] and bool(child.span) == bool(key.span):
            roles[id(child.table), key].update(child.columns)
    for (table, key), names in ((place, sorted(names)) for place, names in roles.items() if len(names) > 1):
        sides = tables[table]
        others = (side for name, side in sides.items() if name not in names and _FEWEST_RARE <= side.count <= key.count)
        likely = [side for side in others if not side.span or references.is_identifier(side.words)]
        known_values = set(sides[names[0]].values()[0]) if likely else set()
        for child in (side for side in likely if not known_values.isdisjoint(side.glimpse)):
            if _is_one_of(child, names):
                yield Lead(child, key, Reason.REPEATS_REFERENCES)


def _is_one_of(child: Side, others: Sequence[str]) -> bool:
    """Whether a column is equal to one of some others wherever it has a value, in enough of the first rows."""
    columns = (*child.columns, *others)
    held = child.read(columns).held
    cells = (held.columns[i].dictionary.values(held.codes[i][:_COMPARED_ROWS]) for i in held.positions(columns))
    picks = [own in theirs for own, *theirs in zip(*cells, strict=True) if own is not None]
    return len(picks) >= _FEWEST_SPANNING and all(picks)


def _extends(child: Side, key: Side, reason: Reason) -> bool:
    """Whether a table's own key may refer to another's: not if it is named after its own table."""
    if _is_copy(child.table, key.table):
        return False
    if references.stem(child.words) == "".join(key.entity) != "".join(child.entity):
        return True
    names_table = reason not in (Reason.NAMES_KEY, Reason.NAMES_END_OF_TABLE)
    is_own = references.is_own_name(child.entity, child.words)
    is_lesser = child.count < key.count or (child.is_borrowed and not key.is_borrowed)
    return not is_own and (key.is_primary or key.is_alternate) and (names_table or is_lesser)


def _is_copy(table: Table, other: Table) -> bool:
    """Whether one is an archive or a shard of the other."""
    return len(table.columns) > 1 and table.column_names == other.column_names


def _by_hint(children: Sequence[Side], keys: Sequence[Side]) -> Iterator[Lead]:
    """Names that only suggest a parent: a shortened table name, a person's role, a row's superior."""
    shortened: dict[str, list[Side]] = defaultdict(list)
    for key in keys:
        for form in references.abbreviations(key.entity):
            if len(form) > len("".join(key.entity[:-2])):  # `order` may mean order_header, but not order_line_note
                shortened[form].append(key)
    people = [key for key in keys if references.holds_people(key.entity)][:_AMBIGUOUS]
    own_keys = {key.table.name: key for key in keys}
    for child in children:
        name, own = child.words, own_keys.get(child.table.name)
        if references.is_amount(name):
            continue
        is_named = references.is_superior(name) or references.is_identifier(name)
        if own and is_named and _is_hierarchy(child, own) and not _is_joined_in(child, own, children):
            yield Lead(child, own, Reason.NAMES_SUPERIOR if references.is_superior(name) else Reason.HIERARCHY)
        if references.is_role(name):
            yield from (Lead(child, key, Reason.ROLE) for key in people if key is not own)
        for word in name:
            named = [key for key in shortened.get(word, [])[: _AMBIGUOUS + 1] if key is not own]
            for key in named if len(named) <= _AMBIGUOUS else ():
                sure = references.stem(name) == word and references.is_identifier(name)
                sure = sure and not references.is_part(key.entity, word)
                yield Lead(child, key, Reason.SHORTENS_TABLE if sure else Reason.HINTS_AT_TABLE)
        for inside in sorted(references.insides(name)):
            named = [key for key in shortened.get(inside, []) if "".join(key.entity) == inside and key is not own]
            yield from (Lead(child, key, Reason.CONTAINS_TABLE) for key in named[:_AMBIGUOUS])


def _is_hierarchy(child: Side, key: Side) -> bool:
    """Whether following the column from any row ends at a root, and some row is two steps from one."""
    if not child.has_nulls and not references.is_superior(child.words):
        return False
    relation = child.read(child.columns + key.columns).held
    if relation.rows < child.rows:  # too large to follow, so the name must decide
        return references.is_superior(child.words)
    ours, theirs = relation.positions(child.columns + key.columns)
    row_of = dict(
        zip(relation.columns[theirs].dictionary.values(relation.codes[theirs]), range(relation.rows), strict=True)
    )
    parents = np.array([row_of.get(value, -1) for value in relation.columns[ours].dictionary.values()])
    rows = np.arange(relation.rows)
    step = np.where(parents[relation.codes[ours]] < 0, rows, parents[relation.codes[ours]])
    end = step
    for _ in range(relation.rows.bit_length()):
        end = end[end]
    above = parents[parents >= 0]
    is_deep = (step[step] != step).any() and child.count > 2
    is_telling = is_deep and ((step <= rows).all() or (step[above] == above).mean() <= _FEW_ROOTS)
    is_forest = (step[end] == end).all() and (step != rows).any()
    return bool(is_forest and (is_telling or references.is_superior(child.words)))


def _is_joined_in(child: Side, key: Side, children: Sequence[Side]) -> bool:
    """Whether a superior is that of something else in the row, as a sales agent's manager is in a table of sales.

    In a table of people, the head of a department is still one of its rows.
    """
    if references.holds_people(key.entity) or references.holds_people((references.stem(key.words),)):
        return False
    neighbours = (each for each in children if each.table is child.table and each is not child)
    for other in (each for each in neighbours if references.is_identifier(each.words)):
        if child.count <= other.count <= other.rows / 2 and not references.is_superior(other.words):
            relation = child.read(other.columns + child.columns)
            if relation.determined(relation.positions(other.columns), relation.positions(child.columns)):
                return True
    return False


def _by_rare_values(children: Sequence[Side], keys: Sequence[Side]) -> Iterator[Lead]:
    """Text, and integers that are not just 1, 2, 3..., are not in a key by accident."""
    probes: dict[Value, list[Side]] = defaultdict(list)
    for child in children:
        is_enough = child.count >= _FEWEST_RARE or child.has_tokens
        if is_enough and child.table.column(child.columns[0]).kind not in (Kind.TEMPORAL, Kind.DECIMAL):
            probes[child.glimpse[0]].append(child)
    holders: dict[Value, list[Side]] = defaultdict(list)
    for key in keys:
        if not key.is_numbered or key.is_offset:
            for value in probes.keys() & key.values()[0]:
                holders[value].append(key)
    for value, held in holders.items():
        for key in held if len(held) <= _AMBIGUOUS else ():
            for child in probes[value]:
                offset = key.is_offset and not references.is_amount(child.words)
                unlikely = offset or key.density**child.count < _COINCIDENCE**2
                identity = child.count == child.rows and references.is_own_name(child.entity, child.words)
                if unlikely and not identity and child.table is not key.table and not _is_copy(child.table, key.table):
                    yield Lead(child, key, Reason.RARE_VALUES)


def _by_span(children: Sequence[Side], keys: Sequence[Side]) -> Iterator[Lead]:
    """Many integers that reach almost exactly as far as one key does."""
    ends = sorted((key.span[1], number) for number, key in enumerate(keys) if key.span)
    for child in children:
        if not child.span or child.count < _FEWEST_SPANNING or references.is_amount(child.words):
            continue
        reach = child.span[1]
        place = bisect_left(ends, (reach, 0))
        near = [keys[number] for end, number in ends[place : place + 2] if end - reach + 1 <= _COINCIDENCE * end]
        if len(near) == 1 and near[0].table is not child.table and child.count < child.rows:
            yield Lead(child, near[0], Reason.SPAN)


def _composite(children: Sequence[Side], keys: Sequence[Side]) -> Iterator[Lead]:
    """A table that has a column named after each of a key's."""
    index: dict[str, dict[int, Side]] = defaultdict(dict)
    for child in children:
        index["".join(child.words)][id(child.table)] = child
    for child in children:
        for _, ending in references.endings(child.words):
            index[ending].setdefault(id(child.table), child)
    by_names: dict[frozenset[str], list[tuple[Side, list[str]]]] = defaultdict(list)
    for key in keys:
        names = ["".join(references.column_words(key.table.column_names)[name]) for name in key.columns]
        by_names[frozenset(names)].append((key, names))
    own_keys = {(id(key.table), frozenset(key.columns)) for key in keys}
    for alike in by_names.values():
        for key, names in alike if len(alike) <= _AMBIGUOUS else ():
            for table in min((index[name] for name in names), key=len).keys() - {id(key.table)}:
                found = [index[name][table] for name in names if table in index[name]]
                columns = tuple(side.columns[0] for side in found)
                if len(set(columns)) == len(names) and (table, frozenset(columns)) not in own_keys:
                    child = Side.of(found[0].table, found[0].read(columns), columns, found[0].read)
                    yield Lead(child, key, Reason.NAMES_EVERY_COLUMN)
