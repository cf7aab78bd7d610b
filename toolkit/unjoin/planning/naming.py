"""Names for the new tables: what their keys are called, in the database's style, and never one that is taken."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from unjoin.engines import Engine
from unjoin.engines.ddl import ddl_for
from unjoin.errors import UnjoinError
from unjoin.planning.steering import Naming
from unjoin.schema import Catalog, Decomposition, Part, Role, Table, TableName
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
_PACKAGING = re.compile(
    r"v?\d+|flat|wide|joined|merged|denormali[sz]ed|raw|clean|export|extract|dump|report|data|all|full|tbl|stg|staging"
)
"""Words in a table's name that say how it was made, and not what it holds."""
_SQLITES_OWN = "sqlite_"
_TRIGGER_ROWS = ("old", "new")
"""A table of such a name would hide the row in a trigger that uses it."""


class Namer:
    """Hands out the names of one plan."""

    def __init__(self, engine: Engine, wanted: Sequence[str], children: Iterable[TableName] = ()) -> None:
        """The `children` have their names already."""
        self._engine, self._ddl = engine, ddl_for(engine)
        names = [table.name.name for table in engine.catalog.tables if table.type == "table" and not table.internal]
        self._style, self._is_convention = Style.of(names), len(names) > 1
        self._wanted = {name.casefold() for name in wanted}
        self._taken: dict[str, set[str]] = {}
        self._children = set(children)
        for child in self._children:
            self._taken_in(child.schema).add(child.name.casefold())

    def named(self, decomposition: Decomposition, namings: Sequence[Naming]) -> tuple[Decomposition, frozenset[str]]:
        """The decomposition with its real names, and those among them that the user chose."""
        source, taken = decomposition.source, self._taken_in(decomposition.source.name.schema)
        subjects = {part.name: subject_of(decomposition, part) for part in decomposition.parts}
        style, names = self._style, {}
        if not self._is_convention and any(map(_is_reserved, subjects.values())):
            style = replace(style, is_plural=True)  # `orders` has to be, and the others follow it
        # Entities go first: they have the best claim to the plain nouns.
        for part in sorted(decomposition.parts, key=lambda part: part.role is not Role.ENTITY):
            if part.role is Role.MAIN and source.name in self._children:
                names[part.name] = source.name.name
                continue
            options = _options(style, source, part, subjects[part.name])
            names[part.name] = next(
                n for n in options if n.casefold() not in taken and n.casefold() not in self._wanted
            )
            taken.add(names[part.name].casefold())
        chosen = {_meant(decomposition, names, naming).name: naming.name for naming in namings}
        for name in chosen.values():
            self._claim(name, taken)
        return with_surrogates(renamed(decomposition, names | chosen)), frozenset(chosen.values())

    def child(self, schema: str, owner: Words, what: Words) -> str:
        """`order_tags`, for the tags of an order."""
        own = _one(owner)[-2:] or ("row",)
        subject = (*own, *(what[len(own) :] if what[: len(own)] == own else what[what[:1] == own[-1:] :]))
        style = self._style if self._is_convention else replace(self._style, is_plural=True)
        stem = style.write(subject if subject != own else (*own, "item"))
        stem = f"table_{stem}" if stem.lower().startswith(_SQLITES_OWN) else stem
        taken = self._taken_in(schema)
        return next(n for n in _numbered(stem) if n.casefold() not in taken and n.casefold() not in self._wanted)

    def claimed(self, schema: str, name: str) -> TableName:
        self._claim(name, self._taken_in(schema))
        return TableName(name, schema)

    def _taken_in(self, schema: str) -> set[str]:
        if schema not in self._taken:
            tables = (table for table in self._engine.catalog.tables if table.name.schema == schema)
            known = Catalog(schema, tuple(tables)).object_names
            self._taken[schema] = {*known, *map(str.casefold, self._ddl.taken_names(schema)), *_TRIGGER_ROWS}
        return self._taken[schema]

    def _claim(self, name: str, taken: set[str]) -> None:
        if name.casefold() in taken:
            raise UnjoinError(f'the name "{name}" is taken; choose another')
        if not name.strip() or "\0" in name or len(name.encode(errors="replace")) > _LONGEST:
            raise UnjoinError(f'"{name[:_LONGEST]}" cannot name a table; choose a name of 1 to {_LONGEST} bytes')
        if name.lower().startswith(_SQLITES_OWN):
            raise UnjoinError(f'"{name}" begins with {_SQLITES_OWN}, which is reserved; choose another name')
        taken.add(name.casefold())


def _options(style: Style, source: Table, part: Part, subject: Words) -> Iterator[str]:
    """Names for a part, the best first, without end."""
    own = words(source.name.name) or ("table",)
    if own[0] == "sqlite":
        own = ("table", *own)
    one = _one(own)
    if subject and _one(subject) != one and not subject[0][0].isdigit() and subject[0] != "sqlite":
        yield _clipped(style.write((plural(subject[0]),) if _is_reserved(subject) else subject))
    if news := tuple(word for word in subject if singular(word) not in one):
        stem = style.write(one + news)
    else:
        yield _clipped(style.write((*one, "record")))
        by_key = style.case.write((*own, "by", *words(" ".join(part.key))[:_MOST_WORDS]))
        stem = style.write((*one, "line")) if part.role is Role.MAIN else by_key
    yield from _numbered(stem)


def _numbered(stem: str) -> Iterator[str]:
    yield _clipped(stem)
    for number in itertools.count(2):
        yield f"{_clipped(stem, room=len(str(number)) + 1)}_{number}"


def _one(name: Words) -> Words:
    return (*name[:-1], *map(singular, name[-1:]))


def _is_reserved(subject: Words) -> bool:
    return " ".join(subject) in _RESERVED


def _clipped(name: str, room: int = 0) -> str:
    return name.encode(errors="replace")[: _LONGEST - room].decode(errors="ignore")


def subject_of(decomposition: Decomposition, part: Part) -> Words:
    """What one row of a part is. Its key says so best; failing that, its other columns or the source's name."""
    if part.role is Role.MAIN:
        return _keyed(part) or _main_subject(decomposition, part)
    if not part.key or (part.role is Role.FACTOR and part.rows == 1):
        return ("constant",)
    prefix = _prefix(part)
    if prefix != _one(prefix) and not KEY_WORDS.intersection(words(" ".join(part.key))):
        return _one(prefix)  # a join has put a table's name in front, and the key is named after a role
    return _keyed(part) or prefix or _labelled(part) or _one(topic_of(decomposition.source))


def _keyed(part: Part) -> Words:
    """`customer` for customer_id, `order_line` for (order_id, line_no)."""
    nouns = [_noun(name) for name in part.key]
    subject = tuple(dict.fromkeys(word for noun in nouns for word in noun))
    if len(subject) <= _MOST_WORDS:
        return subject
    ends = tuple(dict.fromkeys(word for noun in nouns for word in noun[-1:]))
    return () if part.role is Role.MAIN and len(ends) > 2 else ends[: _MOST_WORDS - 1]


def _main_subject(decomposition: Decomposition, part: Part) -> Words:
    """For rows with no key, or one such as `id` that names nothing."""
    source, topic = decomposition.source, topic_of(decomposition.source)
    parents = [decomposition.part(name) for name in part.references]
    borrowed = {name for parent in parents for name in parent.key}
    identifiers = (name for name in part.columns if name not in borrowed and KEY_WORDS.intersection(words(name)[-1:]))
    if topic and _one(topic)[-1:] in map(_noun, identifiers):
        return _one(topic)[-1:]
    is_export = not source.primary_key and not (topic and plural(topic[-1]) == topic[-1])
    if is_export and len(nouns := [noun for parent in parents if (noun := _keyed(parent))]) == 2 == len(parents):
        return tuple(dict.fromkeys(nouns[0] + nouns[1]))
    return _one(topic)


def topic_of(source: Table) -> Words:
    """`orders`, for raw_orders_2024."""
    return tuple(word for word in words(source.name.name) if not _PACKAGING.fullmatch(word))


def _prefix(part: Part) -> Words:
    """The word that begins most of the other columns."""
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
    by_name = [part for part in parts if naming.columns in _shown(source, proposed, part)]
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


def _shown(source: Table, proposed: Mapping[str, str], part: Part) -> list[tuple[str, ...]]:
    """The names by which a plan may show a part."""
    return [(proposed[part.name],), *[(source.name.name,)] * (part.role is Role.MAIN)]


def renamed(decomposition: Decomposition, names: Mapping[str, str]) -> Decomposition:
    parts = (
        replace(part, name=names.get(part.name, part.name), references=tuple(names.get(r, r) for r in part.references))
        for part in decomposition.parts
    )
    return replace(decomposition, parts=tuple(parts))


def with_surrogates(decomposition: Decomposition) -> Decomposition:
    """Call each surrogate after its table, as the source would call a column."""
    columns = decomposition.source.column_names
    case, taken, parts = case_of(columns), {name.casefold() for name in columns}, []
    for part in decomposition.parts:
        if part.surrogate is not None:
            noun = words(_clipped(part.name, room=16)) or ("row",)
            endings = itertools.chain([("id",), ("key",)], (("key", str(n)) for n in itertools.count(2)))
            options = (case.write((*_one(noun), *ending)) for ending in endings)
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
