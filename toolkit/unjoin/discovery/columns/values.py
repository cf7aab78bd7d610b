"""One column's distinct values and their counts. Judgements of values see the rows only through this."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.relation import Relation
from unjoin.engines.coded import CodedColumn
from unjoin.schema import Column, Kind


class Values:
    def __init__(self, column: Column, relation: Relation) -> None:
        self.column = column
        self.name = column.name
        self._relation, self._position = relation, relation.names.index(column.name)

    @cached_property
    def _tally(self) -> tuple[CodedColumn, NDArray[np.intp]]:
        """The values, or a sample of them where they are too many, and the rows of each code."""
        values, sizes = self._relation.tally([self._position])
        [coded], [codes] = values.columns, values.codes
        return coded, np.bincount(codes, sizes, len(coded.dictionary)).astype(np.intp)

    @property
    def counted(self) -> int:
        """The rows, not NULL, whose values were looked at."""
        coded, counts = self._tally
        return int(counts.sum() - (counts[coded.null] if coded.null >= 0 else 0))

    @cached_property
    def nulls(self) -> int:
        return self._relation.null_rows([self._position])

    @property
    def filled(self) -> int:
        """The rows that are not NULL."""
        return self._relation.rows - self.nulls

    @property
    def distinct(self) -> int:
        """The different values, NULL apart."""
        return self._relation.distinct([self._position]) - bool(self.nulls)

    @cached_property
    def _is_number(self) -> NDArray[np.bool_]:
        is_text = self.column.kind is Kind.TEXT and self.column.governed
        is_spelled = self.column.type == "VARCHAR" and self.column.kind is not Kind.TEXT  # a file's numbers, as typed
        dictionary = self._tally[0].dictionary
        return np.zeros(len(dictionary), np.bool_) if is_text or is_spelled else ~np.isnan(dictionary.numbers())

    @cached_property
    def number_rows(self) -> int:
        return int(self._tally[1] @ self._is_number)

    def _with_rows(self, chosen: NDArray[np.bool_]) -> Iterator[tuple[Any, int]]:
        codes, (coded, counts) = chosen.nonzero()[0].astype(np.int32), self._tally
        values = coded.dictionary.values(None if len(codes) == len(chosen) else codes) if len(codes) else ()
        return zip(values, counts.take(codes).tolist(), strict=True)

    @cached_property
    def texts(self) -> Mapping[str, int]:
        """Each text value, with its number of rows."""
        return {value: rows for value, rows in self._with_rows(~self._is_number) if type(value) is str}

    @cached_property
    def blobs(self) -> Mapping[bytes, int]:
        if np.count_nonzero(self._is_number) + len(self.texts) + (self._tally[0].null >= 0) == len(self._is_number):
            return {}
        return {value: rows for value, rows in self._with_rows(~self._is_number) if type(value) is bytes}

    @cached_property
    def numbers(self) -> Mapping[Any, int]:
        return dict(self._with_rows(self._is_number))

    def some(self, most: int) -> list[Any]:
        """A few of the different values, evenly spaced."""
        dictionary = self._relation.profiles[self._position].some
        return dictionary.values(np.arange(0, len(dictionary), len(dictionary) // most + 1, dtype=np.int32))

    def rows_with(self, texts: Iterable[str]) -> int:
        return sum(self.texts[text] for text in texts)


def commonest(counts: Mapping[Any, int], most: int) -> list[Any]:
    """The values with the most rows, in an order that does not depend on the order of the rows."""
    return heapq.nsmallest(most, counts, key=lambda value: (-counts[value], value))
