"""Lists and dicts as Python and PostgreSQL print them, which is how they reach a file. Nothing is evaluated."""

import codecs
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_GLANCE = 50
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(
    r"""u?(?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
    rf"|(?P<key>{_NUMBER})(?=:)|{_NUMBER}|[\[\]{{}}:\s]|,(?!\))|(?P<word>,\)|\w+|.)"
)
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})""")
_WORDS = {"None": "null", "nan": "null", "True": "true", "False": "false", "(": "[", ")": "]", ",)": "]"}
_CLOSING = {"(": ")", "[": "]"}
_ELEMENT = re.compile(r'"((?:[^"\\]|\\.)*+)"|([^\s"\\{},]++)', re.DOTALL)
_ARRAY = re.compile(rf"\{{(?:(?:{_ELEMENT.pattern})(?:,(?!\}})|(?=\}})))*+\}}", re.DOTALL)


@dataclass(frozen=True)
class Notation:
    name: str
    as_json: Callable[[str], str | None]
    """The JSON that a literal means. None if it is no such literal."""


def notation_of(texts: Sequence[str]) -> Notation | None:
    """That of most of some cells, unless they are JSON. Braces with no quote in them are only a delimited list."""
    filled = [text for text in texts if text.strip() not in ("", "[]", "{}")]
    glanced = filled[:: len(filled) // _GLANCE + 1]
    literals = [text for text in glanced if text.startswith(("[", "{")) and not _is_json(text)]
    for notation in _NOTATIONS:
        if 2 * sum(map(bool, map(notation.as_json, literals))) > len(glanced):
            return notation if notation.as_json is not _from_array or any('"' in text for text in filled) else None
    return None


def _from_python(text: str) -> str | None:
    r"""Each number stays as it was written.

    >>> print(_from_python("[{'id': 1.10, 'name': \"it's\\xa0\", 7: (None,)}]"))
    [{"id": 1.10, "name": "it's\u00a0", "7": [null]}]
    """
    if not _brackets_pair(text):
        return None
    try:
        json.loads(written := _TOKEN.sub(_token, text))
    except (KeyError, ValueError, RecursionError):
        return None
    return written


def _brackets_pair(text: str) -> bool:
    """They do not in an interval, such as `[18, 25)`."""
    awaited = []
    for token in _TOKEN.finditer(text) if "(" in text or ")" in text else ():
        if token[0] in _CLOSING:
            awaited.append(_CLOSING[token[0]])
        elif token[0] in (")", ",)", "]") and (not awaited or awaited.pop() != token[0][-1]):
            return False
    return True


def _from_set(text: str) -> str | None:
    return _from_python(f"[{text[1:-1]}]") if text.startswith("{") and text.endswith("}") and "'" in text else None


def _from_array(text: str) -> str | None:
    r"""An array of one dimension.

    >>> print(_from_array(r'{TV,"a, \"b\"",NULL,"NULL"}'))
    ["TV", "a, \"b\"", null, "NULL"]
    """
    if not _ARRAY.fullmatch(text):
        return None
    elements = _ELEMENT.findall(text)
    return json.dumps([None if bare == "NULL" else bare or re.sub(r"(?s)\\(.)", r"\1", own) for own, bare in elements])


_NOTATIONS = (
    Notation("Python's literals", _from_python),
    Notation("Python's sets", _from_set),
    Notation("PostgreSQL's array text", _from_array),
)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _token(token: re.Match[str]) -> str:
    if string := token["string"]:
        return json.dumps(_ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), string[1:-1]))
    if token["key"]:
        return json.dumps(token["key"])
    return _WORDS[token["word"]] if token["word"] else token[0]
