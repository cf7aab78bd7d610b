"""Finds the JSON documents that a shape does not describe, without parsing any.

A shape has a fixed depth, so its documents are a regular language, and RE2 matches those in one pass over the bytes.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unjoin.engines.arrow import view
from unjoin.schema.nesting import Items, Record, Scalar, Shape

_BATCH = 1 << 14
_STRING = r'"(?:[^"\\]|\\.)*"'
_NUMBER = r"-?\d[-+.\deE]*"
_LEVELS = 6
"""Of what stays JSON. A document with more is only looked at in vain."""
_BRACKETED = rf'[\[{{](?:[^"\[\]{{}}]|{_STRING}|' * _LEVELS + r" )*[\]}]" + r")*[\]}]" * (_LEVELS - 1)
_LEAVES: dict[Shape, str] = {
    Scalar.TEXT: _STRING,
    Scalar.INTEGER: r"-?\d{1,18}\b",
    Scalar.BOOLEAN: "true|false",
    Scalar.JSON: f"{_STRING}|{_NUMBER}|true|false|{_BRACKETED}",
}


def misfits(texts: Sequence[str], shape: Shape) -> Iterator[str]:
    """Those with a member or a type that the shape lacks. Order and spacing do not count."""
    pattern = rf"^\s*{_value(shape)}\s*$"
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        try:
            fits = pc.match_substring_regex(_array(batch), pattern)
        except pa.ArrowInvalid:  # the pattern is more than RE2 compiles
            yield from batch
        else:
            yield from compress(batch, view(pc.invert(fits).cast(pa.uint8()), np.bool_).tolist())


def _value(shape: Shape) -> str:
    if isinstance(shape, Items) and shape.keys:
        return _object(rf"{_STRING}\s*:\s*{_value(shape.item)}")
    if isinstance(shape, Items):
        return rf"(?:null|\[\s*(?:{_value(shape.item)}[\s,]*)*\])"
    if isinstance(shape, Record):
        return _object("|".join(rf"{_key(member.name)}\s*:\s*{_value(member.shape)}" for member in shape.members))
    return f"(?:null|{_LEAVES.get(shape, _NUMBER)})"


def _object(member: str) -> str:
    return rf"(?:null|\{{\s*(?:(?:{member})[\s,]*)*\}})"


def _key(name: str) -> str:
    written = dict.fromkeys([json.dumps(name), json.dumps(name, ensure_ascii=False)])
    return f"(?:{'|'.join(map(re.escape, written))})"


def _array(texts: Sequence[str]) -> pa.Array:
    """By its buffers, since `pa.array` would import pandas."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)
