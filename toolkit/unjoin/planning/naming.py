"""Names for the new tables: what their keys are called, in the database's style, and never one that is taken."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.planning.steering import Naming
from unjoin.schema import Catalog, Decomposition, Part, Role, Table
from unjoin.text import listed
from unjoin.words import KEY_WORDS, Style, Words, case_of, plural, singular, words

_MOST_WORDS = 4
_LONGEST = 63
"""Bytes in a name that we make up: PostgreSQL's limit, the lowest of any engine."""
_RESERVED = frozenset(
    {"case", "check", "column", "default", "end", "from", "group", "index", "order", "table", "to", "user", "where"}
    | {"transaction", "constraint", "grant", "limit", "select", "union", "window"}
)
"""Nouns that would need quotes in every query."""
_EMPTY_WORDS = frozenset({"name", "row", "rowid", "index", "idx"})
_COMPOUNDS = (("postal", "code"), ("post", "code"), ("phone", "number"))
"""Their last word is part of the noun."""
_GLUED_ENDING = re.compile(r"(?<=.{4})(key|number)$")
_LABELS = frozenset({"name", "title", "label"})
_SQLITES_OWN = "sqlite_"


class Namer:
    """Hands out the names of one plan."""

    def __init__(self, engine: Engine, wanted: Sequence[str]) -> None:
        self._engine = engine
        tables = engine.catalog.tables
        self._style = Style.of([t.name.name for t in tables if t.type == "table" and not t.internal])
        self._wanted = {name.casefold() for name in wanted}
        self._taken: dict[str, set[str]] = {}

    def named(self, decomposition: Decomposition, namings: Sequence[Naming]) -> tuple[Decomposition, frozenset[str]]:
        """The decomposition with its real names, and those among them that the user chose."""
        source, taken = decomposition.source, self._taken_in(decomposition.source.name.schema)
        names: dict[str, str] = {}
        # Entities go first: they have the best claim to the plain nouns.
        for part in sorted(decomposition.parts, key=lambda part: part.role is not Role.ENTITY):
            options = self._options(source, part, _subject(part))
            names[part.name] = next(
                n for n in options if n.casefold() not in taken and n.casefold() not in self._wanted
            )
            taken.add(names[part.name].casefold())
        chosen = {_meant(decomposition, names, naming).name: naming.name for naming in namings}
        for name in chosen.values():
            self._claim(name, taken)
        return _with_surrogates(renamed(decomposition, names | chosen)), frozenset(chosen.values())

    def _taken_in(self, schema: str) -> set[str]:
        if schema not in self._taken:
            tables = (table for table in self._engine.catalog.tables if table.name.schema == schema)
            known = Catalog(schema, tuple(tables)).object_names
            self._taken[schema] = {*known, *map(str.casefold, self._engine.ddl.taken_names(schema))}
        return self._taken[schema]

    def _claim(self, name: str, taken: set[str]) -> None:
        if name.casefold() in taken:
            raise UnjoinError(f'the name "{name}" is taken (a split table keeps its name, as a view); choose another')
        if not name.strip() or "\0" in name or len(name.encode(errors="replace")) > _LONGEST:
            raise UnjoinError(f'"{name[:_LONGEST]}" cannot name a table; choose a name of 1 to {_LONGEST} bytes')
        if name.lower().startswith(_SQLITES_OWN):
            raise UnjoinError(f'"{name}" begins with {_SQLITES_OWN}, which is reserved; choose another name')
        taken.add(name.casefold())

    def _options(self, source: Table, part: Part, subject: Words) -> Iterator[str]:
        """Names for a part, the best first, without end."""
        style, own = self._style, words(source.name.name) or ("table",)
        if own[0] == "sqlite":
            own = ("table", *own)
        one = (*own[:-1], singular(own[-1]))
        if subject and subject != one and not subject[0][0].isdigit() and subject[0] != "sqlite":
            yield _clipped(style.write((plural(subject[0]),) if " ".join(subject) in _RESERVED else subject))
        if news := tuple(word for word in subject if singular(word) not in one):
            stem = style.write(one + news)
        else:
            key = words(" ".join(part.key))[:_MOST_WORDS]
            stem = style.case.write((*own, "base") if part.role is Role.MAIN else (*own, "by", *key))
        yield _clipped(stem)
        for number in itertools.count(2):
            yield f"{_clipped(stem, room=len(str(number)) + 1)}_{number}"


def _clipped(name: str, room: int = 0) -> str:
    return name.encode(errors="replace")[: _LONGEST - room].decode(errors="ignore")


def _subject(part: Part) -> Words:
    """What one row of a part is: `customer` for customer_id, `order_line` for (order_id, line_no)."""
    if part.role is not Role.MAIN and (not part.key or (part.role is Role.FACTOR and part.rows == 1)):
        return ("constant",)
    nouns = [_noun(name) for name in part.key]
    subject = tuple(dict.fromkeys(word for noun in nouns for word in noun))
    if len(subject) > _MOST_WORDS:
        ends = tuple(dict.fromkeys(word for noun in nouns for word in noun[-1:]))
        return () if part.role is Role.MAIN and len(ends) > 2 else ends[: _MOST_WORDS - 1]
    return subject or (() if part.role is Role.MAIN else _prefix(part) or _labelled(part))


def _prefix(part: Part) -> Words:
    """The word that begins most of the other columns, for a key such as `id` that names nothing."""
    others = [words(name)[:-1][:1] for name in part.columns if name not in part.key]
    return next((first for first, times in Counter(others).most_common(1) if 2 * times > len(others)), ())


def _labelled(part: Part) -> Words:
    """`city`, where the first column that holds a name is `city_name`."""
    labels = (name for name in map(words, part.columns) if _LABELS.intersection(name[-1:]))
    return next(labels, ())[:-1][:_MOST_WORDS]


def _noun(column: str) -> Words:
    """The thing that a column identifies: `Customer_CustomerId` and `c_customerkey` both give `customer`."""
    name = words(column)
    if len(name) > 1 and len(name[0]) == 1 and len(name[1]) > 2:
        name = name[1:]
    while name and name[-1] in KEY_WORDS | _EMPTY_WORDS and name[-2:] not in _COMPOUNDS:
        name = name[:-1]
    name = (*name[:-1], *(_GLUED_ENDING.sub("", word) for word in name[-1:]))
    return tuple({singular(word): word for word in name}.values())


def _meant(decomposition: Decomposition, proposed: Mapping[str, str], naming: Naming) -> Part:
    """The part with that proposed name, or that key, or just those columns, or the only one that holds them."""
    source, parts = decomposition.source, decomposition.parts
    by_name = [part for part in parts if (proposed[part.name],) == naming.columns]
    if by_name and naming.columns[0] not in source.column_names:
        return by_name[0]
    columns = {source.column(name).name for name in naming.columns}
    holders = [part for part in parts if columns <= set(part.columns)]
    for found in ([p for p in holders if columns in (set(p.key), set(p.columns))], holders):
        if len(found) == 1:
            return found[0]
    problem = f"{listed(proposed[part.name] for part in holders)} each hold" if holders else "no new table holds"
    raise UnjoinError(
        f'cannot give the name "{naming.name}" in {source.name}: {problem} {listed(naming.columns)}; '
        f"give the key of one of {listed(proposed[part.name] for part in parts)}, or that name"
    )


def renamed(decomposition: Decomposition, names: Mapping[str, str]) -> Decomposition:
    parts = (
        replace(part, name=names.get(part.name, part.name), references=tuple(names.get(r, r) for r in part.references))
        for part in decomposition.parts
    )
    return replace(decomposition, parts=tuple(parts))


def _with_surrogates(decomposition: Decomposition) -> Decomposition:
    """Call each surrogate after its table, as the source would call a column."""
    columns = decomposition.source.column_names
    case, taken, parts = case_of(columns), {name.casefold() for name in columns}, []
    for part in decomposition.parts:
        if part.surrogate is not None:
            noun = words(_clipped(part.name, room=16)) or ("row",)
            endings = itertools.chain([("id",), ("key",)], (("key", str(n)) for n in itertools.count(2)))
            options = (case.write((*noun[:-1], singular(noun[-1]), *ending)) for ending in endings)
            if any(name.endswith("ID") for name in columns):
                options = (re.sub("Id$", "ID", name) for name in options)
            surrogate = next(name for name in options if name.casefold() not in taken)
            taken.add(surrogate.casefold())
            part = replace(part, surrogate=surrogate)
        parts.append(part)
    return replace(decomposition, parts=tuple(parts))


def naming_of(decomposition: Decomposition, part: Part, name: str) -> Naming:
    """The shortest way to give a part a name that outlasts changes to its other columns."""
    is_telling = part.key and not any(set(p.key) == set(part.key) for p in decomposition.parts if p is not part)
    return Naming(name, part.key if is_telling else part.columns)
