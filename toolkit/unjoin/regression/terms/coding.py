"""The columns of the design matrix: which groups there are, and which dummies each needs."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from sqlglot import exp

from unjoin import sql
from unjoin.engines.analytics import case, double, real
from unjoin.errors import UnjoinError
from unjoin.regression.results import Estimate, Fit, Levels, Term, TermPart
from unjoin.regression.specification import Product, Specification
from unjoin.regression.terms.design import MOST_TERMS, ModelDesign
from unjoin.regression.terms.rows import cell
from unjoin.regression.terms.variables import in_backticks
from unjoin.text import counted, fresh, listed

MOST_GROUPS = 50_000

_FAN = 32
_MOST_CROSSED = 8
_NUMERAL = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]\d+)?")
"""A number as some engine writes it."""


class Value(NamedTuple):
    """The value that the engine gives at some place or, given a code, whether it is that code."""

    place: int
    code: int | None = None


Line = tuple[Value, ...]
"""A line of the design matrix: the product of some values."""


def find_levels(design: ModelDesign) -> dict[str, Levels]:
    """The levels among the complete rows of each group, by the group's label. Without groups, the label is empty."""
    found: dict[str, dict[str, list[str]]] = {"": {}}
    group = {"label": design.group} if design.by else {}
    if design.by:
        found = {label: {} for (label,) in _distinct(design, MOST_GROUPS, **group)}
        if len(found) > MOST_GROUPS:
            names = listed(design.specification.by)
            raise UnjoinError(f"{names} makes more than {MOST_GROUPS:,} groups; choose a coarser --by")
    for feature in design.features:
        if not feature.categorical:
            continue
        if len(pairs := _distinct(design, MOST_TERMS, level=feature.value)) > MOST_TERMS:
            raise UnjoinError(
                f"{feature.name} has more than {MOST_TERMS:,} values, too many to dummy-code; "
                f"absorb it with a formula like 'y ~ x | {in_backticks(feature.name)}', or leave it out"
            )
        if design.by:
            pairs = _distinct(design, MOST_TERMS * MOST_GROUPS, **group, level=feature.value)
        for *label, level in pairs:
            found["".join(label)].setdefault(feature.name, []).append(level)
    return {
        label: {name: tuple(sorted(values, key=natural_order)) for name, values in found[label].items()}
        for label in sorted(found, key=natural_order)
    }


def _distinct(design: ModelDesign, most: int, **values: exp.Expr) -> list[tuple[str, ...]]:
    query = design.complete(**values).select(*map(cell, values), copy=False)
    found = design.engine.query(query.distinct(copy=False).limit(most + 1, copy=False))
    for text in (text for row in found for text in row if not text.isprintable()):
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
            raise UnjoinError(f"the category '{text}' is not valid text; clean it, or use hex() of its column")
    return found


def natural_order(label: str) -> tuple[bool, float, str]:
    """Numbers by size, then text."""
    is_number = bool(_NUMERAL.fullmatch(label))
    return not is_number, float(label) if is_number else 0.0, label


def _meaning(label: str) -> float | str:
    """What the spellings of one level share: engines differ over 1e-07 and 1.0e-07, and users over TRUE and 1."""
    return float(label) if _NUMERAL.fullmatch(label) else {"false": 0.0, "true": 1.0}.get(label, label)


def with_references(specification: Specification, levels: Mapping[str, Levels]) -> Mapping[str, Levels]:
    """Put each chosen reference level first. A group that lacks it keeps its own first level."""
    ordered = {label: dict(found) for label, found in levels.items()}
    for name, reference in specification.references:
        known = sorted({level for found in levels.values() for level in found.get(name, ())}, key=natural_order)
        alike = [level for level in known if _meaning(level) == _meaning(reference)]
        chosen = alike[0] if len(alike) == 1 else reference
        if known and chosen not in known:
            raise UnjoinError(
                f"{name} is never {reference} in a complete row; choose a reference from {listed(known, 12)}"
            )
        for found in ordered.values():
            if chosen in found.get(name, ()):
                found[name] = tuple(sorted(found[name], key=lambda level: level != chosen))
    return ordered


def terms_of(design: ModelDesign, levels: Levels) -> tuple[Term, ...]:
    """The intercept, then each product's dummies, less those that earlier terms or the fixed effects span."""
    specification = design.specification
    terms = [Term(fresh("intercept", specification.features))] if specification.intercept else []
    spanned = {frozenset(part) for effect in specification.absorbed for part in _subsets(effect)}
    spanned = {part for part in spanned if part <= set(specification.categorical)}
    spanned |= {frozenset()} if specification.intercept else set()
    for features in specification.products:
        categories = [name for name in features if name in specification.categorical]
        for coding in _codings(categories, frozenset(features).difference(categories), spanned):
            choices = [
                [TermPart(name, level) for level in levels.get(name, ())[not coding[name] :]]
                if name in coding
                else [TermPart(name)]
                for name in features
                if name in coding or name not in categories
            ]
            if (count := len(terms) + math.prod(map(len, choices))) > MOST_TERMS:
                raise UnjoinError(
                    f"with {':'.join(features)} the model has {count:,} terms, and at most {MOST_TERMS:,} fit; "
                    "leave out a category, or absorb it after a | in a formula"
                )
            crossed = (parts[::-1] for parts in product(*reversed(choices)))  # the first varies fastest, as in R
            terms += [Term(":".join(map(str, parts)), parts) for parts in crossed]
    return tuple(terms)


def _codings(categories: Sequence[str], numbers: frozenset[str], spanned: set[frozenset[str]]) -> list[dict[str, bool]]:
    """Which categories to cross, and whether each keeps its first level, so as to add just what is not yet spanned.

    Crossing some categories without their first levels spans one piece for each subset. Two pieces that differ by one
    category merge into one in which it keeps its first level. This is the coding of statsmodels' formulas.
    """
    pieces = [dict.fromkeys(subset, False) for subset in _subsets(categories) if numbers.union(subset) not in spanned]
    spanned.update(numbers.union(piece) for piece in pieces)
    while pair := next(
        ((a, b) for a, b in combinations(pieces, 2) if len(b) == len(a) + 1 and a.items() <= b.items()), None
    ):
        shorter, longer = pair
        pieces.remove(shorter)
        longer |= dict.fromkeys(longer.keys() - shorter.keys(), True)
    return pieces


def _subsets(names: Sequence[str]) -> list[Product]:
    if len(names) > _MOST_CROSSED:
        raise UnjoinError(f"{':'.join(names)} crosses too many categories; cross at most {_MOST_CROSSED}")
    return [subset for size in range(len(names) + 1) for subset in combinations(names, size)]


def given_fit(terms: Sequence[Term], theta: Sequence[float], levels: Levels) -> Fit:
    if len(theta) != len(terms):
        raise UnjoinError(
            f"--theta has {counted(len(theta), 'value')} but the model has {counted(len(terms), 'term')}; "
            f"give one each for {listed([term.name for term in terms], 12)}"
        )
    if not all(map(math.isfinite, theta)):
        raise UnjoinError("--theta has a value that is not finite; give ordinary numbers")
    return Fit(tuple(map(Estimate, terms, map(float, theta))), 0, None, levels=levels)


class Coding:
    """Each feature leaves the engine as one double: a categorical one as the number of its level."""

    def __init__(self, design: ModelDesign, levels: Iterable[Levels]) -> None:
        self._places = {feature.name: place for place, feature in enumerate(design.features)}
        self._codes: dict[str, dict[str, int]] = {f.name: {} for f in design.features if f.categorical}
        for name, found in (item for group in levels for item in group.items()):
            for level in found:
                self._codes[name].setdefault(level, len(self._codes[name]))
        self.values = [
            double(looked_up(f.value, {level: real(code) for level, code in self._codes[f.name].items()}))
            if f.categorical
            else f.value
            for f in design.features
        ]

    def lines(self, terms: Sequence[Term]) -> list[Line]:
        """How to make each term but the intercept."""
        return [
            tuple(
                Value(self._places[name], None if level is None else self._codes[name][level])
                for name, level in term.parts
            )
            for term in terms
            if term.parts
        ]


def looked_up(label: exp.Expr, values: Mapping[str, exp.Expr]) -> exp.Expr:
    """A CASE. A long one is a search tree, if its labels sort alike in every encoding."""
    keys = sorted(values)
    if len(keys) <= _FAN or not all(map(str.isascii, keys)):
        return case(((sql.literal(key), values[key]) for key in keys), of=label) if keys else exp.Null()
    size = -(-len(keys) // _FAN) if len(keys) > _FAN**2 else _FAN
    runs = [keys[i : i + size] for i in range(0, len(keys), size)]
    return case((label <= sql.literal(run[-1]), looked_up(label, {key: values[key] for key in run})) for run in runs)
