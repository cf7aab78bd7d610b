"""Codes columns that arrive as Arrow arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from unjoin.engines.coded import CodedColumn, Codes, Dictionary
from unjoin.schema import Column


class ArrowDictionary(Dictionary):
    def __init__(self, values: pa.Array, *, numeric: bool) -> None:
        self._values = values
        self._numeric = numeric

    def __len__(self) -> int:
        return len(self._values)

    def values(self, codes: Sequence[int] | Codes | None = None) -> list[Any]:
        values = self._values if codes is None else self._values.take(np.asarray(codes, np.int32))
        if pa.types.is_temporal(values.type):  # Python's own types hold neither nanoseconds nor infinity
            values = values.cast(pa.string())
        return list(values.to_pylist())

    def numbers(self) -> NDArray[np.float64]:
        if not self._numeric:
            return np.full(len(self), np.nan)
        return np.asarray(self._values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False), np.float64)


def code(column: Column, values: pa.ChunkedArray, codes: Codes, *, exact: bool) -> CodedColumn:
    """Fill `codes` from flat values whose bytes tell them apart. `exact` is as in `CodedColumn`, floats aside."""
    is_float = pa.types.is_floating(values.type)
    array = values.combine_chunks()
    encoded = pc.dictionary_encode(array.cast(pa.float64()).view(pa.int64()) if is_float else array, "encode")
    codes[:] = encoded.indices.to_numpy()
    distinct = encoded.dictionary.view(pa.float64()) if is_float else encoded.dictionary
    if is_float:
        numbers = distinct.drop_null().to_numpy()
        exact = exact and len(np.unique(numbers)) == len(numbers)
    null = pc.index(distinct.is_null(), True).as_py()
    return CodedColumn(column.name, ArrowDictionary(distinct, numeric=column.kind.numeric), null, exact)
