"""Codes a column of mostly text without making a Python object of each cell.

SQLite joins a range of rows into one string of *tokens*, which Arrow hashes. Plain text is its own token. Any other
value is escaped, with a byte that UTF-8 never holds. Identical values, and no others, get equal tokens.
Where SQL cannot spell a value exactly, `is_whole` says so, and `spell` does that range in Python.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from unjoin import sql
from unjoin.engines import arrow
from unjoin.engines.coded import Codes, Dictionary
from unjoin.engines.sqlite.cells import as_numbers

_END = b"\x1f"
_ESCAPE = b"\xfe"
_NULL = _ESCAPE
_UNSPELT = b"\xff"
_LAST_CHARACTER = "\U0010ffff"
_READERS: dict[bytes, Any] = {
    b"i": int,
    b"r": float.fromhex,
    b"b": bytes.fromhex,
    b"t": lambda digits: bytes.fromhex(digits).decode(errors="surrogateescape"),
}


class TokenCoder:
    def __init__(self, *, may_hold_numbers: bool) -> None:
        self._may_hold_numbers = may_hold_numbers
        self.has_reals = False
        self._coder = arrow.Coder()
        self.buffer = self._coder.buffer

    def aggregate(self, value: exp.Expr) -> exp.Expr:
        """The tokens of a column's rows. `value` must be free of affinity and collation."""
        # Numbers sort before text, and text before blobs. A comparison is far cheaper than a call of typeof.
        is_plain: exp.Expr = value < sql.literal(_LAST_CHARACTER)
        if self._may_hold_numbers:
            is_plain = sql.all_of([is_plain, value >= sql.literal("")])
        cases = [
            exp.If(this=is_plain, true=value.copy()),
            exp.If(this=sql.is_null(value.copy()), true=_blob(_NULL)),
        ]
        joined = sql.call("group_concat", exp.Case(ifs=cases, default=_blob(_UNSPELT)), sql.literal(_END.decode()))
        return sql.cast(joined, "BLOB")

    def is_whole(self, tokens: bytes, rows: int) -> bool:
        """Whether an aggregate spelt every row exactly."""
        if _UNSPELT in tokens:
            return False
        return int(np.count_nonzero(np.frombuffer(tokens, np.uint8) == _END[0])) == rows - 1

    def spell(self, cells: Sequence[Any]) -> bytes:
        return _END.join(map(self._token, cells))

    def _token(self, value: Any) -> bytes:
        if value is None:
            return _NULL
        if isinstance(value, int):
            return _ESCAPE + b"i%d" % value
        if isinstance(value, float):
            self.has_reals = True
            return _ESCAPE + b"r" + value.hex().encode()
        if isinstance(value, bytes):
            return _ESCAPE + b"b" + value.hex().encode()
        text: bytes = value.encode(errors="surrogateescape")
        if text < _LAST_CHARACTER.encode() and _END not in text and _UNSPELT not in text:
            return text
        return _ESCAPE + b"t" + text.hex().encode()

    def add(self, ranges: Sequence[bytes]) -> None:
        tokens = _END.join([*ranges, b""])
        offsets = np.concatenate([[0], np.flatnonzero(np.frombuffer(tokens, np.uint8) == _END[0]) + 1])
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(tokens)]
        self._coder.add(pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers))

    def finish(self) -> tuple[Dictionary, int]:
        """The distinct values, and the code of NULL."""
        distinct = self._coder.distinct()
        _, offsets, tokens = distinct.buffers()
        dictionary = _Tokens(np.frombuffer(offsets, np.int64, len(distinct) + 1), tokens)
        return dictionary, dictionary.null()


def _blob(value: bytes) -> exp.Expr:
    return exp.HexString(this=value.hex())


class _Tokens(Dictionary):
    def __init__(self, offsets: NDArray[np.int64], tokens: Any) -> None:
        self._offsets = offsets
        self._tokens = memoryview(tokens)[: offsets[-1]].cast("B")

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        if codes is None:
            tokens = bytes(self._tokens).split(_END)[:-1]
        else:
            wanted = np.asarray(codes, np.intp)
            spans = zip(self._offsets[wanted].tolist(), self._offsets[wanted + 1].tolist(), strict=True)
            tokens = [bytes(self._tokens[start : end - 1]) for start, end in spans]
        return list(map(self._value, tokens))

    def _value(self, token: bytes) -> Any:
        if token[:1] == _ESCAPE:
            return None if token == _NULL else _READERS[token[1:2]](token[2:].decode())
        return token.decode(errors="surrogateescape")

    def _escaped(self) -> Codes:
        initials = np.frombuffer(self._tokens, np.uint8)[self._offsets[:-1]]
        return np.flatnonzero(initials == _ESCAPE[0]).astype(np.int32)

    def null(self) -> int:
        escaped = self._escaped()
        bare = escaped[self._offsets[escaped + 1] - self._offsets[escaped] == len(_NULL + _END)]
        return int(bare[0]) if len(bare) else -1

    def numbers(self) -> NDArray[np.float64]:
        return self._numbers

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        numbers = np.full(len(self), np.nan)
        escaped = self._escaped()
        numbers[escaped] = as_numbers(self.values(escaped))
        return numbers
