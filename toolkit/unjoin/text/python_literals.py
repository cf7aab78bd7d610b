"""Lists and dicts as Python prints them, which is how pandas writes such cells to a file. Nothing is evaluated."""

import codecs
import json
import re
from collections.abc import Sequence

_GLANCE = 50
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
_TOKEN = re.compile(
    r"""u?(?P<string>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
    rf"|(?P<key>{_NUMBER})(?=:)|{_NUMBER}|[\[\]{{}}:\s]|,(?!\))|(?P<word>,\)|\w+|.)"
)
_ESCAPE = re.compile(r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})""")
_WORDS = {"None": "null", "nan": "null", "True": "true", "False": "false", "(": "[", ")": "]", ",)": "]"}


def as_json(text: str) -> str | None:
    r"""The JSON that a literal means, with each number as it was written. None if it is no such literal.

    >>> print(as_json("[{'id': 1.10, 'name': \"it's\\xa0\", 7: (None,)}]"))
    [{"id": 1.10, "name": "it's\u00a0", "7": [null]}]
    """
    try:
        json.loads(written := _TOKEN.sub(_token, text))
    except (KeyError, ValueError, RecursionError):
        return None
    return written


def are_python_records(texts: Sequence[str]) -> bool:
    """Whether most of some cells are literals and no JSON, and hold dicts. A list of plain items is a delimited one."""
    filled = [text for text in texts if text.strip() not in ("", "[]", "{}")]
    glanced = filled[:: len(filled) // _GLANCE + 1]
    literals = [text for text in glanced if text.startswith(("[", "{")) and not _is_json(text) and as_json(text)]
    has_dict = any(token[0] == "{" for text in literals for token in _TOKEN.finditer(text))
    return has_dict and 2 * len(literals) > len(glanced)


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
