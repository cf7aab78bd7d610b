"""The SQL functions that unjoin adds to its own connections to SQLite."""

import hashlib
import math
import sqlite3
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import cache, partial

from sqlglot import exp

from unjoin import sql
from unjoin.engines.sqlite.identity import likelihood

_PRIME = 2**31 - 1
_MULTIPLIER = 1_327_217_885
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
    driver.create_function("unjoin_crc", -1, zlib.crc32, deterministic=True)
    driver.create_function("likelihood", 2, likelihood, deterministic=True)
    for (name, count), function in () if _has_math() else _MATH.items():
        driver.create_function(name, count, partial(_as_in_sqlite, function), deterministic=True)


def packed(drivers: Iterable[sqlite3.Connection], values: Sequence[exp.Expr], formats: str) -> exp.Expr:
    """An aggregate of all the rows' numbers as one blob, each in its format of `struct`. It fails on any other value.

    The driver takes and gives up the GIL for each cell that it fetches, but only once for all the arguments of a call.
    """
    name = f"unjoin_pack_{hashlib.blake2s(formats.encode(), digest_size=8).hexdigest()}"
    for driver in drivers:
        with suppress(sqlite3.Error):  # it is in use, so it is there already
            driver.create_function(name, -1, struct.Struct(formats).pack)
    return sql.cast(sql.call("group_concat", sql.call(name, *values), sql.literal("")), "BLOB")


def checksum(values: Sequence[exp.Expr]) -> exp.Expr:
    """A hash of 31 bits, spread below 2^62. It runs no Python code, and takes a third of the time of a digest."""
    texts = [part for value in values for part in (sql.literal(","), sql.call("ifnull", value, sql.literal("")))]
    crc = sql.call("unjoin_crc", sql.cast(sql.concatenated(texts[1:]), "BLOB"))
    # A CRC is linear in the bits of its input, and a product modulo a prime is not.
    return exp.paren(exp.paren(crc + 1) * _MULTIPLIER % _PRIME) * _PRIME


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
