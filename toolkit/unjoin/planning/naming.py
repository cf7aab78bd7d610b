"""Names for the new tables: what their keys are called, in the database's style, and never one that is taken."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from unjoin.engines import Engine
from unjoin.engines.ddl import ddl_for
from unjoin.errors import UnjoinError
from unjoin.planning.steering import Naming
from unjoin.planning.subjects import MOST_WORDS, subject_of, topic_of
from unjoin.schema import Catalog, Decomposition, Part, Role, Table, TableName
from unjoin.sql.keywords import is_keyword
from unjoin.text import listed
from unjoin.text.nouns import is_noun
from unjoin.text.words import Style, Words, case_of, one_of, plural, singular, words

_LONGEST = 63
"""Bytes in a name that we make up: PostgreSQL's limit, the lowest of any engine."""
_SURROGATE_ROOM = 16
"""Bytes left for the ending of a surrogate's name."""
_SQLITES_OWN = "sqlite_"
_DOCUMENTS = frozenset({"bill", "invoice", "order", "purchase", "quote", "receipt", "sale", "shipment", "transaction"})
"""The things that have lines."""
_TRIGGER_ROWS = ("old", "new")
"""A table of such a name would hide the row in a trigger that uses it."""


class Namer:
    """Hands out the names of one plan."""

    def __init__(self, engine: Engine, wanted: Sequence[str], children: Iterable[TableName] = ()) -> None:
        """The `children` have their names already."""
        self._engine, self._ddl = engine, ddl_for(engine)
        names = [table.name.name for table in engine.catalog.tables if _is_users(table)]
        self._style, self._is_convention = Style.of(names), len(names) > 1
        if engine.is_from_files and not (self._is_convention and 2 * sum(map(_is_singular, names)) > len(names)):
            self._style = replace(self._style, is_plural=True)  # `Jan 2025` says nothing of how tables are named
        self._wanted = {name.casefold() for name in wanted}
        self._taken: dict[str, set[str]] = {}
        self._children = set(children)
        for child in self._children:
            self._taken_in(child.schema).add(child.name.casefold())

    def named(self, decomposition: Decomposition, namings: Sequence[Naming]) -> tuple[Decomposition, frozenset[str]]:
        """The decomposition with its real names, and those among them that the user chose."""
        source, taken = decomposition.source, self._taken_in(decomposition.source.name.schema)
        subjects = {part.name: self._subject(decomposition, part) for part in decomposition.parts}
        style, names = self._style, {}
        if not self._is_convention and any(_is_reserved("_".join(subject)) for subject in subjects.values()):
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

    def _subject(self, decomposition: Decomposition, part: Part) -> Words:
        """A file's main table is named for the file: `orders` for orders_2024, and `shop_records` for shop_2024."""
        topic = topic_of(decomposition.source)
        if part.role is Role.MAIN and topic and self._engine.is_from_files:
            return one_of(topic) if topic != one_of(topic) else ()
        return subject_of(decomposition, part)

    def child(self, schema: str, owner: Words, what: Words) -> str:
        """`order_tags`, for the tags of an order. More of a long owner's words are used if the name is taken."""
        stems = [
            self._child_name(one_of(owner)[-width:] or ("row",), what) for width in range(2, max(len(owner), 2) + 1)
        ]
        options, taken = itertools.chain(map(_clipped, stems), _numbered(stems[0])), self._taken_in(schema)
        return next(n for n in options if n.casefold() not in taken and n.casefold() not in self._wanted)

    def _child_name(self, own: Words, what: Words) -> str:
        subject = (*own, *(what[len(own) :] if what[: len(own)] == own else what[what[:1] == own[-1:] :]))
        style = self._style if self._is_convention else replace(self._style, is_plural=True)
        stem = style.write(subject if subject != own else (*own, "item"))
        return f"table_{stem}" if stem.lower().startswith(_SQLITES_OWN) else stem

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


def _is_singular(name: str) -> bool:
    last = "".join(words(name)[-1:])
    return is_noun(last) and plural(last) != last


def _is_users(table: Table) -> bool:
    return table.type == "table" and not table.internal and not table.holds_odd_cells


def _options(style: Style, source: Table, part: Part, subject: Words) -> Iterator[str]:
    """Names for a part, the best first, without end."""
    own = words(source.name.name) or ("table",)
    if own[0] == "sqlite":
        own = ("table", *own)
    one, topic = one_of(own), one_of(topic_of(source))
    is_keyed = part.role is Role.ENTITY and set(subject) <= set(words(" ".join(part.key)))
    if subject and (subject != one or is_keyed) and not subject[0][0].isdigit() and subject[0] != "sqlite":
        written = (style.write(subject), replace(style, is_plural=True).write(subject))
        yield from [_clipped(name) for name in written if not _is_reserved(name)][:1]
    if part.is_lookup and source.query and subject == one:  # the child has the name of its items
        written = (style.write(subject[-1:]), style.write((*subject, "value")))
        yield from (_clipped(name) for name in written if name[0].isalpha() and not _is_reserved(name))
    if part.is_lookup and source.query and is_keyed and subject and one[-1].isdigit() and is_noun(subject[0]):
        yield from _numbered(style.write(subject))  # the child has a number too
    if part.role is Role.MAIN and subject in ((), topic) and topic and topic[0][0].isalpha() and topic[0] != "sqlite":
        one = topic
    if news := tuple(word for word in subject if singular(word) not in one):
        stem = style.write(one + news)
    else:
        yield _clipped(style.write((*one, "record")))
        by_key = style.case.write((*own, "by", *words(" ".join(part.key))[:MOST_WORDS]))
        row = "line" if _DOCUMENTS.intersection(one) else "entry"
        stem = style.write((*one, row)) if part.role is Role.MAIN else by_key
    yield from _numbered(stem)


def _numbered(stem: str) -> Iterator[str]:
    yield _clipped(stem)
    for number in itertools.count(2):
        yield f"{_clipped(stem, room=len(str(number)) + 1)}_{number}"


def _is_reserved(name: str) -> bool:
    """Whether it would need quotes in every query, however it were capitalized."""
    return is_keyword(name.casefold())


def _clipped(name: str, room: int = 0) -> str:
    return name.encode(errors="replace")[: _LONGEST - room].decode(errors="ignore")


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
            noun = words(_clipped(part.name, room=_SURROGATE_ROOM)) or ("row",)
            endings = itertools.chain([("id",), ("key",)], (("key", str(n)) for n in itertools.count(2)))
            options = (case.write((*one_of(noun), *ending)) for ending in endings)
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
