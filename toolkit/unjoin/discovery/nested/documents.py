"""JSON in a column: the shape that its documents share, and how they are spelled.

A sample is parsed, and then those of the other documents that do not fit what it showed.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from unjoin.discovery.nested.cells import ColumnCells, evenly
from unjoin.discovery.nested.places import Fraction, Place
from unjoin.schema.nesting import Items, Json, Nested, Record, Scalar

_NEARLY_ALL = 0.9
"""The share of a column's texts that must be arrays, or objects."""
_GLANCE = 16
_FIRST_PARSED = 1000
_PARSED = 200
"""Documents in each of `_ROUNDS` further rounds."""
_ROUNDS = 8
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_ESCAPED = re.compile(r"\\u(?!00[0-7])[0-9a-f]{4}")
_DECODER = json.JSONDecoder(parse_float=Fraction)


def holds_json(cells: ColumnCells) -> bool:
    """Whether most of a column's texts are arrays or objects."""
    glanced = evenly(cells.sample, _GLANCE)
    return 2 * sum(parsed(text) is not None for text in glanced) > len(glanced)


def json_in(cells: ColumnCells, *, is_assumed: bool = False) -> Nested | None:
    """The shape of a column's documents, unless they have none that is worth taking apart."""
    documents = {text: parsed(text) for text in evenly(cells.sample, _FIRST_PARSED) if text != "null"}
    kind = max((list, dict), key=[type(document) for document in documents.values()].count)
    fitting = [text for text, document in documents.items() if type(document) is kind]
    if len(fitting) < _NEARLY_ALL * len(documents) and not is_assumed:
        return None
    root = Place()
    _add(root, documents.values(), kind)
    if _shape(root, is_assumed=is_assumed):
        _add_misfits(root, [text for text in cells.texts if text not in documents], kind, is_assumed=is_assumed)
    shape = _shape(root, is_assumed=is_assumed)
    if isinstance(shape, Items):
        shape = replace(shape, is_null_if_empty=cells.is_null_if_empty("".join(shape.brackets)))
    return Nested(cells.name, shape, _spelling(fitting)) if shape else None


def parsed(text: str) -> object:
    """An array or an object, or else None."""
    try:
        return _DECODER.decode(text) if text.lstrip().startswith(("[", "{")) else None
    except (ValueError, RecursionError):
        return None


def _add(root: Place, documents: Iterable[object], kind: type) -> None:
    for document in documents:
        if type(document) is kind:
            root.add(document)


def _shape(root: Place, *, is_assumed: bool) -> Items | Record | None:
    shape = root.shape(is_assumed=is_assumed)
    if isinstance(shape, Record) and not is_assumed and all(member.shape is Scalar.JSON for member in shape.members):
        return None
    return shape if isinstance(shape, Items | Record) else None


def _add_misfits(root: Place, texts: Sequence[str], kind: type, *, is_assumed: bool) -> None:
    opening = "[" if kind is list else "{"
    for _ in range(_ROUNDS):
        if len(texts) > _PARSED and (shape := _shape(root, is_assumed=is_assumed)):
            from unjoin.discovery.nested.misfits import misfits

            texts = [text for text in misfits(texts, shape) if text.lstrip().startswith(opening)]
        taken = set(evenly(texts, _PARSED))
        _add(root, map(parsed, sorted(taken)), kind)
        texts = [text for text in texts if text not in taken]


def _spelling(texts: Sequence[str]) -> Json:
    bare = [_STRING.sub('""', text) for text in evenly(texts, _PARSED)]
    comma, colon = (_usual(mark, bare) for mark in ",:")
    is_spaced = (comma or colon).endswith(" ")
    is_ascii = sum(bool(_ESCAPED.search(text)) for text in texts) > sum(not text.isascii() for text in texts)
    return Json(comma or (", " if is_spaced else ","), colon or (": " if is_spaced else ":"), is_ascii)


def _usual(mark: str, texts: Iterable[str]) -> str:
    found = Counter(match[0] for text in texts if (match := re.search(f" ?{mark} ?", text)))
    return max(found, key=found.__getitem__, default="")
