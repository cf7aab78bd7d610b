"""What the names of a column and of a key say about whether one refers to the other."""

import functools
from collections.abc import Iterator

from unjoin.schema import Table
from unjoin.theory.dependencies import Columns
from unjoin.words import KEY_WORDS, Words, singular, words

_PLAIN_WORDS = KEY_WORDS | {"name", "title", "value", "type", "date", "day", "year", "index", "row", "version"}
_TABLE_PREFIXES = frozenset({"t", "tb", "tbl", "dim", "lu", "lkp", "lookup", "ref"})
_AMOUNTS = frozenset({"count", "cnt", "total", "qty", "quantity", "amount", "sum", "size", "age", "level", "rank"})
_SUPERIORS = frozenset({"parent", "manager", "mgr", "supervisor", "boss", "report", "reply", "previous", "prev"})
_ROLES = frozenset(
    {"rep", "representative", "agent", "owner", "author", "assignee", "assigned", "approver", "reviewer", "creator"}
    | {"sender", "recipient", "manager", "mgr", "supervisor", "clerk", "salesperson", "by"}
)
_PEOPLE = frozenset({"employee", "staff", "user", "person", "people", "member", "worker", "emp"})
_COPY_WORDS = frozenset(
    {"backup", "bak", "bkp", "copy", "old", "archive", "archived", "snapshot", "tmp", "temp", "staging"}
)


@functools.lru_cache(maxsize=65536)
def singular_words(name: str) -> Words:
    return tuple(map(singular, words(name)))


@functools.lru_cache(maxsize=4096)
def column_words(columns: Columns) -> dict[str, Words]:
    """Each column's words, less a tag such as `o_` that begins every column of the table."""
    found = {name: singular_words(name) for name in columns}
    tags = {own[0] if len(own) > 1 and len(own[0]) <= 3 else "" for own in found.values()}
    tagged = len(found) > 2 and len(tags) == 1 and "" not in tags
    return {name: own[1:] for name, own in found.items()} if tagged else found


def table_words(name: str) -> Words:
    found = singular_words(name)
    return found[1:] if len(found) > 1 and found[0] in _TABLE_PREFIXES else found


def names_for(table: Words, key: Words) -> dict[str, float]:
    """The endings that a column referring to this key would have, each with how surely it points here."""
    entity, own = "".join(table), "".join(key)
    endings = {}
    if own not in _PLAIN_WORDS:
        endings[own] = 0.8
    if len(table) > 1 and own in KEY_WORDS:  # an application's prefix, as in auth_user
        endings |= {"".join(table[start:]) + own: 0.75 for start in range(1, len(table))}
    if is_identifier(key) or own in ("name", entity):
        endings |= {entity + suffix: 0.85 for suffix in ("", "id", "fk", "key", "code")}
    if stem(key) in ("", entity):
        endings[entity + "id"] = 0.9
    endings[own if own.startswith(entity) else entity + own] = 0.95
    return endings


def endings(column: Words) -> Iterator[tuple[int, str]]:
    """The name, then the name without each leading word, which may give a role: `original_language_id`.

    Each comes with the number of steps by which it differs from the name.
    """
    is_turned = column[:1] in (("fk",), ("id",)) and len(column) > 1
    if is_turned:
        yield 0, "".join(column)
        column = (*column[1:], column[0]) if column[-1] not in KEY_WORDS else column[1:]
    # A number may tell several references apart, as in `tip_id2`, `tip2_id` and `tip_2_id`.
    plain = tuple(filter(None, (word.rstrip("0123456789") for word in column)))
    for steps, name in enumerate(dict.fromkeys([column, plain]), is_turned):
        for start in range(len(name)):
            if start == 0 or name[-1] in KEY_WORDS or name[0] not in _AMOUNTS | {"num", "number", "n", "max", "min"}:
                yield steps + start, "".join(name[start:])


def stem(column: Words) -> str:
    return "".join(word for word in column if word not in KEY_WORDS)


def is_identifier(column: Words) -> bool:
    return bool(column) and (column[-1] in KEY_WORDS or column[0] == "id" or column[-1].endswith(("id", "key")))


def is_amount(column: Words) -> bool:
    return not _AMOUNTS.isdisjoint(column) or column[:1] in (("num",), ("number",), ("n",))


def abbreviations(table: Words) -> set[str]:
    """Shortened forms of a table's name: `ship` for `shippers`."""
    entity = "".join(table)
    return {entity[:length] for length in range(3, len(entity) + 1)}


def is_superior(column: Words) -> bool:
    """Whether the name is that of a row's parent in a hierarchy."""
    return not _SUPERIORS.isdisjoint(column)


def is_role(column: Words) -> bool:
    """Whether the name is that of a part which a person plays."""
    named = [word for word in column if word not in KEY_WORDS]
    return bool(named) and (named[-1] in _ROLES or named[0] == "assigned")


def is_a_copy(table: Table) -> bool:
    """Whether its name says that it may be emptied or dropped one day."""
    return len(own := words(table.name.name)) > 1 and not _COPY_WORDS.isdisjoint(own)


def holds_people(table: Words) -> bool:
    return bool(table) and table[-1] in _PEOPLE
