"""The SQL functions that unjoin adds to its own connections to SQLite."""

import hashlib
import math
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache, partial

from unjoin.engines.sqlite.identity import likelihood

_OF_ONE = (
    "sqrt",
    "exp",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "tanh",
    "atanh",
    "floor",
    "ceil",
)
_MATH: dict[tuple[str, int], Callable[..., float]] = {
    **{(name, 1): getattr(math, name) for name in _OF_ONE},
    ("ln", 1): math.log,
    ("log", 1): math.log10,
    ("log", 2): lambda base, value: math.log(value, base),
    ("pow", 2): math.pow,
    ("power", 2): math.pow,
    ("atan2", 2): math.atan2,
}
"""For a build without the math functions. Regressions call them, and so do the scripts of format 1."""


def add_functions(driver: sqlite3.Connection) -> None:
    driver.create_function("unjoin_digest", -1, _digest, deterministic=True)
    driver.create_function("likelihood", 2, likelihood, deterministic=True)
    for (name, count), function in () if _has_math() else _MATH.items():
        driver.create_function(name, count, partial(_as_in_sqlite, function), deterministic=True)


def _digest(*values: object) -> int:
    return int.from_bytes(hashlib.blake2s(repr(values).encode(), digest_size=8).digest()) >> 2


@cache
def _has_math() -> bool:
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(":memory:")) as probe:
        return bool(probe.execute("SELECT exp(0)"))
    return False


def _as_in_sqlite(function: Callable[..., float], *values: float | str | None) -> float | None:
    """NULL for NULL, for text that is no number, and outside the function's domain."""
    try:
        return function(*(float(value) if isinstance(value, str) else value for value in values))
    except (TypeError, ValueError, ZeroDivisionError):
        return None
    except OverflowError:
        return math.inf
