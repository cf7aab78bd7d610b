"""The notation of textbooks: `R(ABCD)`, `{A->BC, C->->D}` and `*(AB, BC, AC)`, beside unjoin's own."""

import re
from collections.abc import Iterable, Iterator

from unjoin.errors import UnjoinError
from unjoin.theory.dependencies import FD, JD, MVD, Columns, Dependency, Key, spell
from unjoin.theory.scheme import Names, Scheme
from unjoin.theory.syntax import parse, parse_names

_LETTER = re.compile(r"[^\W\d_]\d*")
_ARROW = re.compile(r"->>|->")
_SPELLINGS = {r"(?:->|→)\s*(?:->|→)|↠|-->>": "->>", r"→|⟶|-->": "->", r"∅|\{\s*\}": ""}
_RELATION = re.compile(r"(?s)(?:\w*\s*=?\s*)[({](.*)[)}]")
_JOIN = re.compile(r"(?is)(?:\*|⋈|join)\s*[(\[{](.*)[)\]}]")
_STATEMENT = re.compile(r'(?:"[^"]*"|[^;\n])+')
_ITEM = re.compile(r'(?:"[^"]*"|\((?:[^()]|\([^()]*\))*\)|\{[^{}]*\}|\[[^\[\]]*\]|[^,])+')


def read_attributes(names: Names) -> Columns:
    """
    >>> read_attributes("R(ABC)"), read_attributes("A1 A2"), read_attributes("zip code, city")
    (('A', 'B', 'C'), ('A1', 'A2'), ('zip code', 'city'))
    """
    if not isinstance(names, str):
        return tuple(dict.fromkeys(names))
    if _ARROW.search(_unquoted(_plain(names))):
        raise UnjoinError('the attributes come before the dependencies; write them like ABC or "a, b, c"')
    wrapped = _RELATION.fullmatch(names.strip())
    text = wrapped[1] if wrapped else names
    found = parse_names(text)
    if len(found) > 1 or '"' in text:
        return found
    words = text.split()
    letters = _LETTER.findall(text)
    return tuple(dict.fromkeys(letters if len(words) == 1 and "".join(letters) == words[0] else words))


def read_dependencies(columns: Columns, given: Iterable[str | Dependency]) -> Iterator[Dependency]:
    """Each text may hold several: between semicolons or, where that is not ambiguous, between commas.

    >>> [str(each) for each in read_dependencies(tuple("ABC"), ["{A->BC, B->->C}; *(AB, BC)"])]
    ['A -> B, C', 'B ->> C', 'join(A, B | B, C)']
    """
    for each in given:
        if isinstance(each, str):
            yield from (_spread(columns, _parsed(columns, text)) for text in _statements(_plain(each)))
        else:
            yield each


def read_names(columns: Columns, names: Names) -> Columns:
    """Some of the attributes, in their order."""
    scheme = Scheme(columns)
    if isinstance(names, str):
        text = _bare(_plain(names).strip().removesuffix("+"))
        names = _names(columns, parse_names(text)) if text.strip() else ()
    return scheme.ordered(scheme.subset(names))


def read_parts(columns: Columns, parts: str | Iterable[Names]) -> tuple[Columns, ...]:
    """`AB, BC`, `R1(A, B), R2(B, C)` or `a, b | b, c`."""
    if isinstance(parts, str):
        pieces = re.split("[|;]", parts) if re.search("[|;]", parts) else _ITEM.findall(parts)
        parts = [found[1] if (found := _RELATION.fullmatch(piece.strip())) else piece for piece in pieces]
    return tuple(read_names(columns, part) for part in parts)


def write(columns: Columns, value: Dependency | Iterable[str]) -> str:
    """Attributes or a dependency, run together where each of the scheme's attributes is a letter.

    >>> write(tuple("ABC"), FD(("A", "B"), ("C",))), write(("zip", "city"), ["city", "zip"])
    ('AB -> C', 'zip, city')
    """

    def side(names: Iterable[str]) -> str:
        ordered = Scheme(columns).ordered(names)
        return ("".join(ordered) if is_lettered(columns) else spell(ordered)) or "{}"

    match value:
        case FD():
            return f"{side(value.lhs)} -> {side(value.rhs)}"
        case MVD():
            return f"{side(value.lhs)} ->> {' | '.join(map(side, value.blocks))}"
        case JD():
            return f"join({' | '.join(map(side, value.parts))})"
        case Key():
            return f"key({side(value.columns)})"
    return side(value)


def is_lettered(columns: Columns) -> bool:
    return all(map(_LETTER.fullmatch, columns))


def _plain(text: str) -> str:
    """With unjoin's arrows, outside quoted names."""
    pieces = text.split('"')
    for pattern, replacement in _SPELLINGS.items():
        pieces[::2] = (re.sub(pattern, replacement, piece) for piece in pieces[::2])
    return '"'.join(pieces)


def _unquoted(text: str) -> str:
    return "".join(text.split('"')[::2])


def _bare(text: str) -> str:
    pieces = text.split('"')
    pieces[::2] = (re.sub("[{}]", "", piece) for piece in pieces[::2])
    return '"'.join(pieces)


def _statements(text: str) -> Iterator[str]:
    if (whole := re.fullmatch(r"(?s)\s*(?:\w+\s*=\s*)?\{((?:[^{}]|\{[^{}]*\})*)\}\s*", text)) and "->" in text:
        text = whole[1]
    for statement in filter(str.strip, _STATEMENT.findall(text)):
        if (whole := re.fullmatch(r"\s*\{([^{}]*->[^{}]*)\}\s*", statement)) is not None:
            statement = whole[1]
        items = [item for item in _ITEM.findall(statement) if item.strip()]
        if all(_ARROW.search(_unquoted(item)) or _JOIN.fullmatch(item.strip()) for item in items):
            yield from items
        elif len(_ARROW.findall(_unquoted(statement))) > 1:
            raise UnjoinError(f"cannot tell where each dependency of '{statement.strip()}' ends; put ; between them")
        else:
            yield statement


def _parsed(columns: Columns, text: str) -> Dependency:
    if join := _JOIN.fullmatch(text.strip()):
        return parse(f"join({' | '.join(map(spell, read_parts(columns, join[1])))})")
    if not re.search(r"->|(?i:key)\s*\(", text):
        raise UnjoinError(f"'{text.strip()}' has no arrow; put each dependency in quotes, as in \"A -> BC\"")
    return parse(_bare(text))


def _spread(columns: Columns, dependency: Dependency) -> Dependency:
    """With each run of letters, or of words, taken apart."""
    match dependency:
        case FD(lhs, rhs):
            return FD(_names(columns, lhs), _names(columns, rhs))
        case MVD(lhs, blocks):
            # Read again, since only now can it be seen whether a column stands on both sides of a |.
            return parse(str(MVD(_names(columns, lhs), tuple(_names(columns, block) for block in blocks))))
        case Key(names):
            return Key(_names(columns, names))
    return dependency


def _names(columns: Columns, written: Columns) -> Columns:
    known = {name.casefold() for name in columns}
    found: list[str] = []
    for name in written:
        pieces = _LETTER.findall(name) if is_lettered(columns) else name.split()
        is_run = "".join(pieces) == "".join(name.split()) and any(piece.casefold() in known for piece in pieces)
        found += pieces if is_run and name.casefold() not in known else [name]
    return tuple(dict.fromkeys(found))
