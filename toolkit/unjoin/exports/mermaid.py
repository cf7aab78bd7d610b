"""Mermaid's entity-relationship diagrams, of a catalog or of any boxes and lines."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from unjoin.exports.schema import Schema
from unjoin.schema import Table
from unjoin.text import fresh, printable


class Attribute(NamedTuple):
    name: str
    type: str
    is_key: bool
    refers: bool
    is_unique: bool = False


class Relationship(NamedTuple):
    child: str
    ends: str
    """In Mermaid's own signs, such as `}o--||`."""
    parent: str
    label: str


def er_diagram(entities: Mapping[str, Iterable[Attribute]], lines: Iterable[Relationship]) -> str:
    nodes = {name: f"t{number}" for number, name in enumerate(entities)}
    text = ["erDiagram"]
    for name, attributes in entities.items():
        text += [f'  {nodes[name]}["{_quotable(name)}"] {{', *map(_attribute, attributes), "  }"]
    text += (f'  {nodes[line.child]} {line.ends} {nodes[line.parent]} : "{_quotable(line.label)}"' for line in lines)
    return "\n".join(text)


def mermaid(schema: Schema) -> str:
    def attributes(table: Table) -> Iterable[Attribute]:
        key = table.primary_key.columns if table.primary_key else ()
        referring = {name for each in table.foreign_keys for name in each.columns}
        for column in table.columns:
            name = column.name
            is_unique = (name,) in table.keys and (name,) != key
            yield Attribute(name, column.type or "any", name in key, name in referring, is_unique)

    def lines(table: Table) -> Iterable[Relationship]:
        for key in schema.references(table):
            is_required = all(table.column(name).not_null or name in schema.key_of(table) for name in key.columns)
            ends = f"{'|o' if schema.is_single(table, key) else '}o'}--{'||' if is_required else 'o|'}"
            yield Relationship(str(table.name), ends, str(key.parent), ", ".join(key.columns))

    tables = schema.parents_first
    return er_diagram({str(t.name): attributes(t) for t in tables}, (line for t in tables for line in lines(t))) + "\n"


def _attribute(attribute: Attribute) -> str:
    marks = (("PK", attribute.is_key), ("FK", attribute.refers), ("UK", attribute.is_unique))
    name = _word(attribute.name)
    comment = f'"{_quotable(attribute.name)}"' if name != attribute.name else ""
    words = (
        _word(attribute.type.partition("(")[0]),
        name,
        ", ".join(mark for mark, applies in marks if applies),
        comment,
    )
    return "    " + " ".join(filter(None, words))


def _word(text: str) -> str:
    """Mermaid's attributes are bare words, so a name that is not one is repeated in a comment."""
    word = re.sub(r"\W", "_", text, flags=re.ASCII)
    return fresh(word, ["PK", "FK", "UK"]) if re.match("[A-Za-z_]", word) else f"_{word}"


def _quotable(text: str) -> str:
    return re.sub(r"[^\w .,/?()-]|(?<=direction) ", lambda match: f"#{ord(match[0])};", printable(text)) or " "
