"""Results as JSON.

A dataclass becomes an object of its fields, less those marked `HIDDEN`. A class that needs another shape
defines `to_document()`.
"""

import dataclasses
import json
import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

HIDDEN = {"hidden": True}
"""Field metadata that keeps a field out of the JSON: `field(metadata=HIDDEN)`."""


def document(value: Any) -> Any:
    """Return `value` as plain dictionaries, lists, strings and finite numbers."""
    if isinstance(value, Enum):
        return value.value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if hasattr(value, "to_document"):
        return document(value.to_document())
    if isinstance(value, tuple | list):
        return [document(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): document(item) for key, item in value.items()}
    if isinstance(value, frozenset | set):
        return sorted(document(item) for item in value)
    if dataclasses.is_dataclass(value):
        return document(fields(value))
    if isinstance(value, bytes | memoryview):
        return {"hex": value.hex()}
    return str(value)


def fields(value: Any) -> dict[str, Any]:
    """A dataclass's visible fields, for a `to_document` that only adds to them."""
    return {item.name: getattr(value, item.name) for item in dataclasses.fields(value) if "hidden" not in item.metadata}


def dumps(value: Any) -> str:
    """Return `value` as JSON text, in ASCII so that no name or value can act on a terminal."""
    return json.dumps(document(value), indent=2) + "\n"
