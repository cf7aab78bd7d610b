"""The columns, keys and indexes that a dump's statements declare.

They are read from sqlglot's tokens, since its parser refuses some valid definitions, and one would lose a whole table.
"""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from unjoin.schema import ForeignKey, TableName
from unjoin.sources.declared import DeclaredTable, action, declared_column
from unjoin.sources.formats.dump.terms import NotConstant, SqlTerm, Value, constant, items, source_of

_AFTER_TYPE = frozenset(
    {"CONSTRAINT", "PRIMARY KEY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED"}
    | {"AS", "AUTO_INCREMENT", "AUTOINCREMENT", "COMMENT", "CHARACTER SET", "ON", "IDENTITY"}
)
_NUMBERED = frozenset({"AUTO_INCREMENT", "AUTOINCREMENT", "IDENTITY", "SERIAL", "BIGSERIAL", "SMALLSERIAL"})
_DEFAULT_SCHEMAS = ("public", "main", "dbo")


@dataclass
class Definition(DeclaredTable):
    defaults: dict[int, Value] = field(default_factory=dict)
    """By place, for the columns that an INSERT leaves out."""
    generated: list[str] = field(default_factory=list)
    """Columns whose values a dump leaves out."""
    numbered: int | None = None
    """The place of the column that numbers the rows which give it no value."""
    last_number: int = 0
    has_rows: bool = False
    untyped: set[int] = field(default_factory=set)


def table_name(listed: Sequence[SqlTerm]) -> tuple[TableName, str, Sequence[SqlTerm]]:
    """The name that comes first, folded and as written, and the terms after it."""
    start = next(i for i, term in enumerate(listed) if term.word not in ("IF", "NOT", "EXISTS", "ONLY"))
    while start + 2 < len(listed) and listed[start + 1].word == ".":
        start += 2
    schema = listed[start - 2].text.casefold() if start >= 2 and listed[start - 1].word == "." else ""
    name = listed[start].text
    return TableName(name.casefold(), "" if schema in _DEFAULT_SCHEMAS else schema), name, listed[start + 1 :]


def key_columns(listed: Sequence[SqlTerm]) -> tuple[str, ...]:
    """Those in the first parentheses. An expression has no name; a length after a name is MySQL's prefix."""
    group = next((term.inside for term in listed if term.inside is not None), [])

    def is_plain(part: Sequence[SqlTerm]) -> bool:
        rest = [term for term in part[1:] if not (term.inside and term.inside[0].text.isdigit())]
        return part[0].inside is None and all(term.inside is None and term.text[:1].isalpha() for term in rest)

    return tuple(part[0].text if is_plain(part) else "" for part in items(group))


def define(table: Definition, item: Sequence[SqlTerm], statement: str, dialect: str, passed_over: list[str]) -> None:
    """Take in one column or constraint."""
    if item[0].word == "CONSTRAINT" and len(item) > 2:
        item = item[1 if item[1].word in ("PRIMARY KEY", "FOREIGN KEY", "UNIQUE") else 2 :]
    lead, has_list = item[0].word, any(term.inside is not None for term in item)
    if lead == "PRIMARY KEY":
        table.primary_key = key_columns(item)
    elif lead == "FOREIGN KEY":
        _refer(table, key_columns(item), item)
    elif lead == "UNIQUE" and has_list:
        table.uniques.append(key_columns(item))
    elif lead in ("KEY", "INDEX") and dialect == "mysql" and has_list:
        name = None if item[1].inside is not None else f"{table.name}_{item[1].text}"
        table.indexes.append((name, key_columns(item), False))
    elif lead in ("CHECK", "EXCLUDE", "FULLTEXT", "SPATIAL") and has_list:
        passed_over.append(f"{lead} {'constraint' if lead in ('CHECK', 'EXCLUDE') else 'index'}")
    else:
        _column(table, item, statement, dialect, passed_over)


def _column(table: Definition, item: Sequence[SqlTerm], statement: str, dialect: str, passed_over: list[str]) -> None:
    name, place, words = item[0].text, len(table.columns), [term.word for term in item[1:]]
    type_ = source_of(list(itertools.takewhile(lambda term: term.word not in _AFTER_TYPE, item[1:])), statement)
    if "AS" in words and item[-1].word != "IDENTITY" and "IDENTITY" not in words:
        table.generated.append(name)
    pairs = list(itertools.pairwise(words))
    table.columns.append(declared_column(name, type_.strip('"[]'), not_null=("NOT", "NULL") in pairs))
    if not type_:
        table.untyped.add(place)
    if "PRIMARY KEY" in words:
        table.primary_key = (name,)
    if "UNIQUE" in words:
        table.uniques.append((name,))
    if _NUMBERED.intersection(words) or (dialect == "sqlite" and type_.upper() == "INTEGER" and "PRIMARY KEY" in words):
        table.numbered = place
    if "REFERENCES" in words:
        _refer(table, (name,), item)
    passed_over += ["CHECK constraint"] * words.count("CHECK")
    if "DEFAULT" in words[:-1] and ("SET", "DEFAULT") not in pairs and ("BY", "DEFAULT") not in pairs:
        first, *rest = item[words.index("DEFAULT") + 2 :]
        passed_over += ["column default"] * (first.word != "NULL")
        with suppress(NotConstant):
            value = [first, *itertools.takewhile(lambda term: term.word not in _AFTER_TYPE, rest)]
            table.defaults[place] = constant(value, statement, dialect)


def _refer(table: Definition, columns: tuple[str, ...], item: Sequence[SqlTerm]) -> None:
    words = [term.word for term in item]
    parent, _, rest = table_name(item[words.index("REFERENCES") + 1 :])
    actions = {}
    for i, word in enumerate(words):
        if word in ("DELETE", "UPDATE"):
            actions[word] = action(" ".join(words[i + 1 : i + 2 + (words[i + 1 : i + 2] == ["SET"])]))
    on_delete, on_update = (actions.get(event, "NO ACTION") for event in ("DELETE", "UPDATE"))
    table.foreign_keys.append(ForeignKey(columns, parent, key_columns(rest[:1]), None, on_delete, on_update))
