"""Columns that only restate others: copies, arithmetic and concatenations.

A few rows nominate, and all the rows confirm.
"""

import functools
import itertools
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unjoin.discovery.evidence import collision_chance, same_groups
from unjoin.discovery.memory import MemoryRelation
from unjoin.discovery.relation import Relation
from unjoin.theory.dependencies import Columns

Sample = Mapping[int, Sequence[Any]]
"""Some columns' values in the same few rows."""

_MOSTLY = 0.75
HALF_A_CENT = 0.00501
_FEWEST_CASES = 6
_GLANCED_ROWS = 16
_LARGEST = 1e100
_CROWDED = 1 / 3
"""Of a quantity's values, that hold half its rows. An identifier needs half. Fitted on 355 tables from R packages."""
_PLAIN = frozenset({int, str, type(None)})


@dataclass(frozen=True)
class LikelyFormula:
    """What the values suggest. `calculation.confirmed` turns it into SQL that has been run."""

    operator: str
    """One of `* / + -` between two inputs; `||`; or `line`, a straight-line function of one input."""
    inputs: Columns
    texts: tuple[str, ...] = ()
    """For `||`, the fixed text before, between and after the inputs."""
    line: tuple[float, float] = (1, 0)
    """The slope and the intercept."""


def lookalikes(relation: Relation, sample: Sample) -> Iterator[tuple[int, int, bool]]:
    """The pairs of columns that are equal in most rows, beyond chance, and whether they are in all."""
    columns = _sharing_values(sample)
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


def _sharing_values(sample: Sample) -> list[int]:
    """The columns that equal some other in a third of a few rows. Most tables have none, and need no closer look."""
    shared = dict.fromkeys(sample, 0)
    rows = list(zip(*(values[:: len(values) // _GLANCED_ROWS + 1] for values in sample.values()), strict=True))
    for row in map(_identities, rows):
        if len(set(row)) < len(row):
            occurrences = Counter(row)
            for column, value in zip(sample, row, strict=True):
                shared[column] += occurrences[value] > 1
    return [column for column, count in shared.items() if 3 * count >= len(rows)]


def _identities(values: Sequence[Any]) -> Sequence[object]:
    """Python equates 1 with 1.0 and True, and cannot hash a list."""
    return [value if type(value) in _PLAIN else (type(value), repr(value)) for value in values]


def _identical(relation: Relation, one: int, other: int) -> bool:
    return same_groups(relation, [one], [other]) and _equal_rows(relation, one, other) == 1


def _equal_rows(relation: Relation, one: int, other: int) -> float:
    """The share of all rows in which two columns hold the same value."""
    pairs, sizes = relation.tally([one, other])
    ours, theirs = (column.dictionary.values(codes) for column, codes in zip(pairs.columns, pairs.codes, strict=True))
    equal = np.array(list(map(operator.eq, _identities(ours), _identities(theirs))))
    return int(sizes[equal].sum()) / int(sizes.sum())


def calculations(relation: MemoryRelation, sample: Sample) -> Iterator[tuple[int, LikelyFormula]]:
    """The numeric columns that others among them give. `sample` has the likeliest originals first."""
    columns = list(sample)
    if len(columns) < 2:
        return
    cells = np.array(list(map(_floats, sample.values())))
    cells[~(np.abs(cells) < _LARGEST)] = 0
    yield from _arithmetic(relation, columns, cells) if len(columns) > 2 else ()
    yield from _conversions(relation, columns, cells)


def _arithmetic(
    relation: MemoryRelation, columns: Sequence[int], cells: NDArray[np.float64]
) -> Iterator[tuple[int, LikelyFormula]]:
    """Sums and products of two columns, to the cent. The last column of the three is the computed one."""
    # Columns that are blank in all the rows sampled would seem to be the product of any two, so each adds a row.
    blank = (column for column, own in zip(columns, cells, strict=True) if not own.any())
    if rows := sorted({int((np.abs(_numbers(relation, column)) > 0).argmax()) for column in blank}):
        more = np.array([_numbers(relation, column)[rows] for column in columns])
        cells = np.hstack([cells, np.where(np.abs(more) < _LARGEST, more, 0)])
    seen: set[int] = set()
    for symbol, inverse, operate in (("*", "/", np.multiply), ("+", "-", np.add)):
        for trio in _nominated(cells, operate):
            left, right, result = (columns[i] for i in trio)
            last = max(left, right, result)
            if last not in seen and _computes(relation, left, right, result, operate):
                seen.add(last)
                inputs = sorted((left, right)) if last == result else (result, left + right - last)
                names = tuple(relation.names[column] for column in inputs)
                sign = symbol if last == result else inverse
                yield last, LikelyFormula(sign, names)


def _floats(values: Sequence[Any]) -> NDArray[np.float64]:
    try:
        return np.array(values, np.float64)
    except (TypeError, ValueError, OverflowError):
        return np.array(list(map(_number, values)))


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return 0.0


def _nominated(cells: NDArray[np.float64], operate: np.ufunc) -> Iterator[tuple[int, int, int]]:
    """Look up each pair's result among the columns by a weighted sum of the rows, then compare row by row."""
    weights = np.sqrt(np.arange(2, cells.shape[1] + 2)) % 1 + 0.5
    sums = cells @ weights
    order = np.argsort(sums)
    left, right = np.triu_indices(len(cells), 1)
    wanted = ((cells * weights) @ cells.T)[left, right] if operate is np.multiply else sums[left] + sums[right]
    slack = HALF_A_CENT * 2 * cells.shape[1] ** 0.5 + 1e-9 * np.abs(wanted)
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
    return np.abs(ours - theirs) <= HALF_A_CENT + 1e-9 * np.abs(theirs)


def _computes(relation: MemoryRelation, left: int, right: int, result: int, operate: np.ufunc) -> bool:
    a, b, c = (_numbers(relation, i) for i in (left, right, result))
    with np.errstate(all="ignore"):
        expected = operate(a, b)
        if not np.all(_close(expected, c) | (np.isnan(expected) & np.isnan(c))):
            return False
        telling = ~np.isnan(c) & ~_close(c, a) & ~_close(c, b)
    return len(set(c[telling][:4096].round(2).tolist())) >= _FEWEST_CASES


def _conversions(
    relation: MemoryRelation, columns: Sequence[int], cells: NDArray[np.float64]
) -> Iterator[tuple[int, LikelyFormula]]:
    """Straight-line functions of an earlier column, such as another unit or the years since a date."""
    centred = cells - cells.sum(axis=1, keepdims=True) / cells.shape[1]
    products = centred @ centred.T
    lengths = np.sqrt(products.diagonal())
    straight = np.abs(products) > (1 - 1e-6) * lengths * lengths[:, None]
    is_varied = functools.cache(lambda i: len(set(cells[i].tolist())) >= _FEWEST_CASES)
    for i, own in enumerate(straight.tolist()):
        earlier = next(filter(is_varied, itertools.compress(range(i), own)), None)
        if earlier is not None and is_varied(i):
            name = relation.names[columns[earlier]]
            if line := _line(_numbers(relation, columns[earlier]), _numbers(relation, columns[i])):
                yield columns[i], LikelyFormula("line", (name,), line=line)


def _line(x: NDArray[np.float64], y: NDArray[np.float64]) -> tuple[float, float] | None:
    known = np.isfinite(x)
    if not known.any() or not np.array_equal(known, np.isfinite(y)):
        return None
    x, y = x[known], y[known]
    ends = [x.argmin(), x.argmax()]
    # The two ends are rounded as well.
    if np.ptp(x) == 0 or not _close(np.interp(x, x[ends], y[ends]) / 2, y / 2).all():
        return None
    slope = float(np.diff(y[ends])[0] / np.ptp(x))
    return slope, float(y[ends[0]] - slope * x[ends[0]])


def _numbers(relation: MemoryRelation, column: int) -> NDArray[np.float64]:
    return np.asarray(relation.columns[column].dictionary.numbers()[relation.codes[column]], np.float64)


def concatenations(relation: MemoryRelation, sample: Sample) -> Iterator[tuple[int, LikelyFormula]]:
    """Text made of two or more other columns and the same fixed text in every row."""
    texts = functools.cache(lambda column: list(map(_text, sample[column])))
    for column, values in sample.items():
        whole = max([value for value in values if type(value) is str], key=len, default="")
        if not whole or relation.counts[column] < _FEWEST_CASES:
            continue
        row = values.index(whole)
        parts = {other: _text(theirs[row]) for other, theirs in sample.items()}
        inputs = [other for other, part in parts.items() if part and part in whole and part != whole]
        if len(inputs) < 2:
            continue
        inputs = [other for other in inputs if all(map(str.__contains__, texts(column), texts(other)))]
        template = _template(whole, {other: parts[other] for other in sorted(inputs, key=lambda c: -len(parts[c]))})
        used = [piece for piece in template if isinstance(piece, int)]
        if (
            len(used) > 1
            and _spells(template, {own: texts(own) for own in (column, *used)}, column)
            and _spells(template, _texts(relation, [column, *used]), column)
        ):
            names = tuple(relation.names[other] for other in used)
            yield column, LikelyFormula("||", names, tuple(piece for piece in template if isinstance(piece, str)))


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else ""


def _texts(relation: MemoryRelation, columns: Sequence[int]) -> dict[int, list[str]]:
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


def is_monotone(
    relation: MemoryRelation, column: int, source: int, fixed: Sequence[int], rows: NDArray[np.int32]
) -> bool:
    """Whether a number only rises or only falls with another, as a square, ratio or band does.

    It is judged on some rows, each against those that agree with it in the `fixed` columns.
    """
    numbers = [_numbers(relation, own)[rows] for own in (column, source)]
    cells = np.array([*numbers, *(relation.codes[own][rows] for own in fixed)])
    cells = cells[:, np.isfinite(cells).all(axis=0)]
    steps = np.diff(cells[:, np.lexsort(cells[1:])])
    along = steps[0, ~steps[2:].any(axis=0)]
    return bool((along > 0).any() != (along < 0).any())


def has_usual_value(relation: Relation, column: int) -> bool:
    """Whether half the rows of a number lie in a few neighbouring values, as those of a score or a count do."""
    values, sizes = relation.tally([column])
    numbers = _numbers(values, 0)
    known = np.isfinite(numbers)
    running = np.cumsum(np.append(0, sizes[known][np.argsort(numbers[known])]))
    few = int(_CROWDED * np.count_nonzero(known))
    return bool(few and 2 * (running[few:] - running[:-few]).max() > running[-1])


def is_band(relation: MemoryRelation, column: int, source: int, rows: NDArray[np.int32]) -> bool:
    """Whether, in some rows, each value of a column stands for one stretch of a number, as "adult" does of an age."""
    numbers = _numbers(relation, source)[rows]
    known = np.isfinite(numbers)
    codes = relation.codes[column][rows][known][np.argsort(numbers[known])]
    return bool(np.count_nonzero(np.diff(codes)) < len(np.unique(codes)))


def is_truncation(relation: MemoryRelation, column: int, source: int, rows: NDArray[np.int32]) -> bool:
    """Whether, in some rows, a column is the first digits of another, each less the text that begins all its values."""

    def varying(own: int) -> list[str]:
        texts = list(map(_text, relation.columns[own].dictionary.values(relation.codes[own][rows])))
        fixed = len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))
        return [text[fixed:] for text in texts]

    starts, wholes = varying(column), varying(source)
    if len(set(map(len, wholes))) > 1 or not wholes[0].isdigit():
        return False
    return all(
        start and start != whole and whole.startswith(start) for start, whole in zip(starts, wholes, strict=True)
    )
