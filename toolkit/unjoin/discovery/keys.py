"""The keys that a designer would declare on a table, and has not."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from unjoin.discovery.columns.shapes import is_part_of_name
from unjoin.discovery.columns.traits import Traits, traits_of
from unjoin.discovery.columns.values import Values
from unjoin.discovery.evidence import TELLING
from unjoin.discovery.ranked.identifiers import alternate_keys, supported_key
from unjoin.discovery.relation import Relation
from unjoin.schema import Catalog, Table
from unjoin.theory.dependencies import Columns

_LONGEST_CODE = 24
_WIDEST_LINK = 4


class KeyGround(Enum):
    """Why some columns are taken for a key."""

    CONSTRAINT = auto()
    """A unique constraint or index enforces them already."""
    EVIDENCE = auto()
    """They look like identifiers, and would not be unique by chance."""
    LINK = auto()
    """They are all the columns of a table that only pairs things up."""


@dataclass(frozen=True)
class LikelyKey:
    """Columns that hold no NULL, and in which no two rows agree."""

    columns: Columns
    is_primary: bool
    """Whether it should be the primary key, or else a unique one."""
    ground: KeyGround
    rows: int
    is_urgent: bool = False
    """Whether the table has no other way to tell its rows apart, so that the audit warns and a plan acts."""


def nullable_in_primary_key(table: Table) -> Columns:
    """Only SQLite has any. A lone INTEGER that is not marked NOT NULL is its row id, which is never NULL."""
    key = table.primary_key.columns if table.primary_key else ()
    return tuple(c.name for c in map(table.column, key) if not c.not_null and not c.identity)


def keys_to_declare(
    catalog: Catalog, table: Table, relation: Relation, rejected: Collection[set[str]] = ()
) -> tuple[LikelyKey, ...]:
    """The primary key, if the table has none and one can be found; then the other keys that nothing enforces."""
    traits = traits_of(relation, table)
    supported = [key for key in dict.fromkeys(_supported(table, relation, traits)) if key and {*key} not in rejected]
    primary = None if table.primary_key else _primary(catalog, table, relation, traits, supported, rejected)
    others = (
        LikelyKey(key, False, KeyGround.EVIDENCE, relation.rows)
        for key in supported
        if not any({*known} <= {*key} for known in table.keys) and not (primary and key == primary.columns)
    )
    return (primary, *others) if primary else tuple(others)


def _primary(
    catalog: Catalog,
    table: Table,
    relation: Relation,
    traits: Traits,
    supported: list[Columns],
    rejected: Collection[set[str]],
) -> LikelyKey | None:
    """A declared key comes before any other: one that forbids NULL, then one that happens to have none.

    Among equals it is the one that most foreign keys refer to, and then the one that is most like an identifier.
    """

    def allows_null(key: Columns) -> bool:
        return not all(table.column(name).not_null for name in key)

    def rank(key: Columns) -> tuple[object, ...]:
        references = sum({*each.parent_columns} == {*key} for _, each in catalog.inbound(table.name))
        return allows_null(key), -references, len(key), key not in supported, sorted(map(traits.rank, key))

    rows = relation.rows
    if declared := [key for key in table.keys if traits.nullable.isdisjoint(key) and {*key} not in rejected]:
        key = min(declared, key=rank)
        return LikelyKey(
            key, True, KeyGround.CONSTRAINT, rows, is_urgent=rows > 1 and all(map(allows_null, table.keys))
        )
    key = next(iter(supported), ()) or _link_key(relation, traits)
    ground = KeyGround.EVIDENCE if supported else KeyGround.LINK
    return LikelyKey(key, True, ground, rows, is_urgent=True) if key and {*key} not in rejected else None


def _supported(table: Table, relation: Relation, traits: Traits) -> Iterator[Columns]:
    """The best key, its aliases and, where only surrogates identify the rows, the natural key. Any may be empty."""
    if relation.rows < 2:
        return
    columns = frozenset(relation.names)
    references = frozenset(name for key in table.foreign_keys for name in key.columns)
    key = table.primary_key.columns if table.primary_key else supported_key(relation, traits, columns, references)
    yield key
    yield from alternate_keys(relation, traits, key, columns)
    if relation.rows >= TELLING and all({*known} <= traits.surrogates for known in (key, *table.keys)):
        natural = supported_key(relation, traits, columns - traits.surrogates, references)
        if len(natural) != 1 or not _is_payload(table, relation, traits, natural[0]):
            yield natural


def _is_payload(table: Table, relation: Relation, traits: Traits, name: str) -> bool:
    """Hashes and tokens are unique without identifying anything."""
    values = Values(table.column(name), relation)
    return not traits.is_identifier(name) and any(len(text) > _LONGEST_CODE for text in values.texts)


def _link_key(relation: Relation, traits: Traits) -> Columns:
    names, rows = relation.names, relation.rows
    if rows < 2 or not 1 < len(names) <= _WIDEST_LINK or traits.nullable or relation.count(names) < rows:
        return ()
    is_minimal = all(relation.count(fewer) < rows for fewer in itertools.combinations(names, len(names) - 1))
    is_unfit = any(traits.unfit_for_key(name, alone=False) or is_part_of_name(name) for name in names)
    return names if is_minimal and not is_unfit else ()
