"""Reads dependencies as people type them: `a, b -> c`, `a ->> b | c`, `join(a, b | b, c | a, c)`, `key(a, b)`."""

import re

from unjoin.errors import UnjoinError
from unjoin.theory.dependencies import FD, JD, MVD, Columns, Dependency, Key

LONGEST = 100_000
"""Characters in one dependency."""

_QUOTED = r""" "[^"]*(?:""[^"]*)*" | `[^`]*(?:``[^`]*)*` | '[^']*(?:''[^']*)*' | \[[^\]]*\] """
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<mark> ->> | -> | ↠ | → | [,|:] )
      | (?P<quoted> {_QUOTED} ) (?=\s*(?: -> | [,|:↠→] | \Z ))
      | (?P<bare> (?: (?!->) [^,|:↠→] )+ )
    )""",
    re.VERBOSE,
)
_CALL = re.compile(r"(?is)(key|join)\s*\((.*)\)")
_ARROWS = {"→": "->", "↠": "->>"}
_QUOTING = "with double quotes round odd names"
_EXAMPLES = (
    f'write it like "a, b -> c", "a ->> b", "a ->> b | c", "join(a, b | b, c | a, c)" or "key(a, b)", {_QUOTING}'
)

Tokens = list[tuple[str, str]]
"""Each is a mark and "", or "" and a name."""


def parse(text: str) -> Dependency:
    """Read an FD, an MVD, a join dependency or a key. Names with no arrow are a key; a left side may be empty.

    >>> parse('plant ->> location | colour, "scent"')
    MVD(lhs=('plant',), blocks=(('location',), ('colour', 'scent')))
    """
    table, dependency = parse_scoped(text)
    if table is not None:
        raise _malformed(text, "it has a colon outside quotes")
    return dependency


def parse_scoped(text: str) -> tuple[str | None, Dependency]:
    """Read a dependency that may begin with its table: `orders: zip -> city`."""
    table, body = scope_of(text)
    if call := _CALL.fullmatch(body):
        tokens, is_key = _tokens(call[2], text), call[1].lower() == "key"
        if all(mark in ("", ",", "," if is_key else "|") for mark, _ in tokens):
            return table, Key(_names(tokens, text)) if is_key else _join(tokens, text)
    return table, _dependency(_tokens(body, text), text)


def scope_of(text: str) -> tuple[str | None, str]:
    """The table that a statement begins with, if any, and the rest."""
    if len(text) > LONGEST:
        raise UnjoinError(f"a dependency may have at most {LONGEST:,} characters; shorten it")
    body = text.strip()
    first = _TOKEN.match(body)
    rest = body[first.end() :].lstrip() if first and not first["mark"] else ""
    if first and rest.startswith(":") and not _CALL.fullmatch(body):
        return _name(first, text), rest[1:].strip()
    return None, body


def parse_names(text: str) -> Columns:
    """Read a list of names: `plant, "odd, name"`."""
    try:
        if names := _names(_tokens(text, text), text):
            return names
    except UnjoinError:
        pass
    raise UnjoinError(f"cannot read the list '{_clipped(text)}'; write it like \"a, b\", {_QUOTING}")


def _dependency(tokens: Tokens, text: str) -> Dependency:
    arrows = [i for i, (mark, _) in enumerate(tokens) if mark in ("->", "->>")]
    if not tokens:
        raise _malformed(text, "it is empty")
    if len(arrows) > 1:
        raise _malformed(text, "it has more than one arrow")
    if not arrows:
        return Key(_names(tokens, text))
    lhs, right = _names(tokens[: arrows[0]], text), tokens[arrows[0] + 1 :]
    is_multivalued = tokens[arrows[0]][0] == "->>"
    blocks = tuple(_names(block, text) for block in (_split(right, "|") if is_multivalued else [right]))
    if not all(blocks):
        raise _malformed(text, "a column is missing on the right")
    named = [name for block in blocks for name in block if name not in lhs]
    if len(set(named)) < len(named):
        raise _malformed(text, "a column stands on both sides of a |")
    return MVD(lhs, blocks) if is_multivalued else FD(lhs, blocks[0])


def _join(tokens: Tokens, text: str) -> JD:
    parts = tuple(_names(part, text) for part in _split(tokens, "|"))
    if len(parts) < 2 or not all(parts):
        raise _malformed(text, "a join needs two parts or more, with a | between each two")
    return JD(parts)


def _tokens(body: str, text: str) -> Tokens:
    return [
        (_ARROWS.get(match["mark"], match["mark"]), "") if match["mark"] else ("", _name(match, text))
        for match in _TOKEN.finditer(body.strip())
    ]


def _name(match: re.Match[str], text: str) -> str:
    if quoted := match["quoted"]:
        return quoted[1:-1] if quoted[0] == "[" else quoted[1:-1].replace(quoted[0] * 2, quoted[0])
    name = match["bare"].strip()
    if name.startswith(('"', "`")):
        raise _malformed(text, "a quoted name is not closed, or is not followed by a comma")
    if name.startswith(">") or re.search(r"=>|<-|- >", name):
        raise _malformed(text, "its arrow is neither -> nor ->>")
    return name


def _names(tokens: Tokens, text: str) -> Columns:
    if stray := next((mark for mark, _ in tokens if mark not in ("", ",")), None):
        raise _malformed(text, f"{stray} is out of place")
    items = _split(tokens, ",") if tokens else []
    if any(len(item) != 1 for item in items):
        raise _malformed(text, "a comma has no column beside it")
    return tuple(dict.fromkeys(item[0][1] for item in items))


def _split(tokens: Tokens, separator: str) -> list[Tokens]:
    items: list[Tokens] = [[]]
    for token in tokens:
        if token[0] == separator:
            items.append([])
        else:
            items[-1].append(token)
    return items


def _malformed(text: str, reason: str) -> UnjoinError:
    return UnjoinError(f"cannot read the dependency '{_clipped(text)}': {reason}; {_EXAMPLES}")


def _clipped(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."
