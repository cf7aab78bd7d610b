"""Columns that only restate others: copies, arithmetic and concatenations.

A few rows nominate, and all the rows confirm.
"""

import itertools
import operator
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.evidence import collision_chance
from unjoin.discovery.relation import Relation
from unjoin.theory.dependencies import Columns, spell

Sample = Mapping[int, Sequence[Any]]
"""Some columns' values in the same few rows."""

_MOSTLY = 0.75
_HALF_A_CENT = 0.00501
_FEWEST_CASES = 6


@dataclass(frozen=True)
class Formula:
    text: str
    """Such as `price * quantity`. It holds no values."""
    inputs: Columns


def lookalikes(relation: Relation, sample: Sample) -> Iterator[tuple[int, int, bool]]:
    """The pairs of columns that are equal in most rows, beyond chance, and whether they are in all."""
    columns = list(sample)
    numbers: dict[object, int] = defaultdict(itertools.count().__next__)
    cells = np.array([list(map(numbers.__getitem__, _identities(sample[column]))) for column in columns], np.int32)
    original = {column: column for column in columns}
    for i, column in enumerate(columns[:-1]):
        agreement = np.count_nonzero(cells[i + 1 :] == cells[i], axis=1) / cells.shape[1]
        if agreement.max() <= 0.5:
            continue
        by_chance = collision_chance(relation, column)
        for j in np.flatnonzero(agreement >= (1 + by_chance) / 2).tolist():
            other, mostly = columns[i + 1 + j], by_chance + _MOSTLY * (1 - by_chance)
            if agreement[j] == 1 and (original[other] == original[column] or _identical(relation, column, other)):
                original[other] = original[column]
                yield column, other, True
            elif by_chance < _MOSTLY and (
                agreement[j] > mostly + 0.15 or _equal_rows(relation, column, other) >= mostly
            ):
                yield column, other, False


def _identities(values: Sequence[Any]) -> Sequence[object]:
    """Python equates 1 with 1.0 and True, and cannot hash a list."""
    if set(map(type, values)) <= {int, str}:
        return values
    return [value if type(value) in (int, str) else (type(value), repr(value)) for value in values]


def _identical(relation: Relation, one: int, other: int) -> bool:
    one_to_one = relation.distinct([one]) == relation.distinct([other]) == relation.distinct([one, other])
    return one_to_one and _equal_rows(relation, one, other) == 1


def _equal_rows(relation: Relation, one: int, other: int) -> float:
    """The share of all rows in which two columns hold the same value."""
    pairs, sizes = relation.tally([one, other])
    ours, theirs = (column.dictionary.values(codes) for column, codes in zip(pairs.columns, pairs.codes, strict=True))
    equal = np.array(list(map(operator.eq, _identities(ours), _identities(theirs))))
    return int(sizes[equal].sum()) / int(sizes.sum())


def arithmetic(relation: Relation, sample: Sample) -> Iterator[tuple[int, Formula]]:
    """Sums and products of two numeric columns, to the cent. The last column of the three is the computed one."""
    columns = list(sample)
    if len(columns) < 3:
        return
    cells = np.array([[_number(value) for value in sample[column]] for column in columns])
    seen: set[int] = set()
    for symbol, inverse, operate in (("*", "/", np.multiply), ("+", "-", np.add)):
        for trio in _nominated(cells, operate):
            left, right, result = (columns[i] for i in trio)
            last = max(left, right, result)
            if last not in seen and _computes(relation, left, right, result, operate):
                seen.add(last)
                inputs = (left, right) if last == result else (result, left + right - last)
                names = tuple(relation.names[column] for column in inputs)
                sign = symbol if last == result else inverse
                yield last, Formula(f" {sign} ".join(spell([name]) for name in names), names)


def _number(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return number if abs(number) < 1e100 else 0.0


def _nominated(cells: NDArray[np.float64], operate: np.ufunc) -> Iterator[tuple[int, int, int]]:
    """Look up each pair's result among the columns by a weighted sum of the rows, then compare row by row."""
    weights = np.sqrt(np.arange(2, cells.shape[1] + 2)) % 1 + 0.5
    sums = cells @ weights
    order = np.argsort(sums)
    left, right = np.triu_indices(len(cells), 1)
    wanted = ((cells * weights) @ cells.T)[left, right] if operate is np.multiply else sums[left] + sums[right]
    slack = _HALF_A_CENT * 2 * cells.shape[1] ** 0.5 + 1e-9 * np.abs(wanted)
    low, high = (np.searchsorted(sums[order], wanted + side * slack) for side in (-1, 1))
    for offset in range(min(4, int((high - low).max()))):
        pairs = np.flatnonzero(low + offset < high)
        trios = np.stack([left[pairs], right[pairs], order[low[pairs] + offset]])
        trios = trios[:, (trios[2] != trios[0]) & (trios[2] != trios[1])]
        for row in cells.T:
            if not trios.size:
                break
            trios = trios[:, _close(operate(row[trios[0]], row[trios[1]]), row[trios[2]])]
        yield from map(tuple, trios.T.tolist())


def _close(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.abs(ours - theirs) <= _HALF_A_CENT + 1e-9 * np.abs(theirs)


def _computes(relation: Relation, left: int, right: int, result: int, operate: np.ufunc) -> bool:
    a, b, c = (_numbers(relation, i) for i in (left, right, result))
    with np.errstate(all="ignore"):
        expected = operate(a, b)
        if not np.all(_close(expected, c) | (np.isnan(expected) & np.isnan(c))):
            return False
        telling = ~np.isnan(c) & ~_close(c, a) & ~_close(c, b)
    return len(set(c[telling][:4096].round(2).tolist())) >= _FEWEST_CASES


def conversions(relation: Relation, sample: Sample) -> Iterator[tuple[int, Formula]]:
    """Straight-line functions of an earlier column, such as another unit or the years since a date."""
    columns = [column for column, values in sample.items() if len(set(map(_number, values))) >= _FEWEST_CASES]
    if len(columns) < 2:
        return
    with np.errstate(all="ignore"):
        straight = np.abs(np.corrcoef([list(map(_number, sample[column])) for column in columns])) > 1 - 1e-6
    for i, column in enumerate(columns):
        for earlier in np.flatnonzero(straight[i, :i])[:1]:
            name = relation.names[columns[earlier]]
            if _in_line(_numbers(relation, columns[earlier]), _numbers(relation, column)):
                yield column, Formula(f"a linear function of {spell([name])}", (name,))


def _in_line(x: NDArray[np.float64], y: NDArray[np.float64]) -> bool:
    known = np.isfinite(x)
    if not known.any() or not np.array_equal(known, np.isfinite(y)):
        return False
    x, y = x[known], y[known]
    ends = [x.argmin(), x.argmax()]
    # The two ends are rounded as well.
    return bool(_close(np.interp(x, x[ends], y[ends]) / 2, y / 2).all())


def _numbers(relation: Relation, column: int) -> NDArray[np.float64]:
    return np.asarray(relation.columns[column].dictionary.numbers()[relation.codes[column]], np.float64)


def concatenations(relation: Relation, sample: Sample) -> Iterator[tuple[int, Formula]]:
    """Text made of two or more other columns and the same fixed text in every row."""
    texts = {column: [_text(value) for value in values] for column, values in sample.items()}
    for column, own in texts.items():
        longest = max(range(len(own)), key=lambda row: len(own[row]))
        if not isinstance(sample[column][longest], str) or relation.distinct([column]) < _FEWEST_CASES:
            continue
        whole = own[longest]
        inputs = [other for other, theirs in texts.items() if theirs[longest] in whole and theirs[longest] != whole]
        inputs = [other for other in inputs if texts[other][longest] and all(map(str.__contains__, own, texts[other]))]
        inputs.sort(key=lambda other: -len(texts[other][longest]))
        template = _template(whole, {other: texts[other][longest] for other in inputs})
        used = [piece for piece in template if isinstance(piece, int)]
        if (
            len(used) > 1
            and _spells(template, texts, column)
            and _spells(template, _texts(relation, [column, *used]), column)
        ):
            names = tuple(relation.names[other] for other in used)
            yield column, Formula(" || ".join(spell([name]) for name in names), names)


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else ""


def _texts(relation: Relation, columns: Sequence[int]) -> dict[int, list[str]]:
    rows = relation.groups(columns).first_rows
    return {c: list(map(_text, relation.columns[c].dictionary.values(relation.codes[c][rows]))) for c in columns}


def _template(whole: str, parts: Mapping[int, str]) -> list[str | int]:
    """Cut a text into fixed pieces and the columns whose values it holds."""
    pieces: list[str | int] = [whole]
    for column, part in parts.items():
        for i, piece in enumerate(pieces):
            if isinstance(piece, str) and part in piece:
                before, _, after = piece.partition(part)
                pieces[i : i + 1] = [before, column, after]
                break
    return pieces


def _spells(template: Sequence[str | int], texts: Mapping[int, Sequence[str]], column: int) -> bool:
    return all(
        not text or text == "".join(piece if isinstance(piece, str) else texts[piece][row] for piece in template)
        for row, text in enumerate(texts[column])
    )


def is_truncation(relation: Relation, column: int, source: int, rows: NDArray[np.int32]) -> bool:
    """Whether, in some rows, a column is the first digits of another, each less the text that begins all its values."""

    def varying(own: int) -> list[str]:
        texts = list(map(_text, relation.columns[own].dictionary.values(relation.codes[own][rows])))
        fixed = len(os.path.commonprefix(texts))  # noqa: RUF071
        return [text[fixed:] for text in texts]

    starts, wholes = varying(column), varying(source)
    if len(set(map(len, wholes))) > 1 or not wholes[0].isdigit():
        return False
    return all(
        start and start != whole and whole.startswith(start) for start, whole in zip(starts, wholes, strict=True)
    )
